//! Reads ids from a file, and finds the one that is not valid.

use num_traits::NumCast;

use crate::error::{Result, bad_sample};
use crate::formats::arrays::dtype::{Dtype, Number};
use crate::formats::arrays::number_file::NumberFile;

/// Which numbers are ids.
#[derive(Clone, Copy)]
pub(super) struct ValidIds {
    /// Whether each number must be seen to be whole, and from 0 to `u32::MAX`.
    is_checked: bool,
    pub(super) vocabulary: Option<u32>,
}

impl ValidIds {
    /// The rule for files that were stated to hold these types.
    pub(super) fn of(mut dtypes: impl Iterator<Item = Dtype>) -> Self {
        Self {
            is_checked: dtypes.any(|dtype| dtype.kind != b'u' || dtype.size > 4),
            vocabulary: None,
        }
    }

    pub(super) fn at_any_vocabulary(self) -> Self {
        Self {
            vocabulary: None,
            ..self
        }
    }

    /// Fills `out` with the ids from `first` on.
    #[inline]
    pub(super) fn read<T: Number>(
        self,
        part: &NumberFile,
        first: usize,
        out: &mut [T],
    ) -> Result<()> {
        match part.read(first, out) {
            Ok(()) if !self.is_checked && self.vocabulary.is_none() => Ok(()),
            // Converting a float to `T` may have hidden a fraction.
            Ok(()) if !part.dtype.is_float() && self.are_in_range(out) => Ok(()),
            Err(error) if !error.is_skippable() => Err(error),
            read => self.check_each::<T>(part, first, out.len()).and(read),
        }
    }

    /// The loop has no early exit, so that it is vectorised.
    #[inline]
    fn are_in_range<T: Number>(self, ids: &[T]) -> bool {
        let size = self.vocabulary.unwrap_or(u32::MAX);
        let is_in_range = |id: &T| id.to_u32().is_some_and(|id| id < size);
        ids.iter().fold(true, |all, id| all & is_in_range(id))
    }

    /// Reads the numbers again, and fails at the first that is no id or does not fit in `T`.
    #[cold]
    fn check_each<T: Number>(self, part: &NumberFile, first: usize, len: usize) -> Result<()> {
        let mut ids = vec![0f64; len];
        part.read(first, &mut ids)?;
        let faults = ids.into_iter().map(|id| self.fault::<T>(id, part.dtype));
        match (first..)
            .zip(faults)
            .find_map(|(at, fault)| Some((at, fault?)))
        {
            Some((at, fault)) => {
                let cause = format!("the id {} {fault}", exactly(part, at)?);
                Err(part.annotate(at, bad_sample(cause)))
            }
            None => Ok(()),
        }
    }

    fn fault<T: Number>(self, id: f64, dtype: Dtype) -> Option<String> {
        let question = || format!("is the width {} right?", dtype.name());
        let is_held = <T as NumCast>::from(id)
            .and_then(|id| id.to_i64())
            .is_some();
        Some(match self.vocabulary {
            _ if id.fract() != 0.0 => "is not a whole number".to_owned(),
            Some(size) if id < 0.0 || id >= size.into() => {
                format!("is outside the vocabulary of {size}; {}", question())
            }
            _ if self.is_checked && id < 0.0 => format!("is negative; {}", question()),
            _ if id > u32::MAX.into() => format!("is too large; {}", question()),
            _ if !is_held => format!("does not fit in {}", std::any::type_name::<T>()),
            _ => return None,
        })
    }
}

/// The number at `index`, with all its digits.
fn exactly(part: &NumberFile, index: usize) -> Result<String> {
    fn read<T: Number>(part: &NumberFile, index: usize) -> Result<String> {
        let mut number: [T; 1] = bytemuck::Zeroable::zeroed();
        part.read(index, &mut number)?;
        Ok(format!("{:?}", number[0]))
    }
    match part.dtype.kind {
        b'u' => read::<u64>(part, index),
        b'i' => read::<i64>(part, index),
        _ => read::<f64>(part, index),
    }
}
