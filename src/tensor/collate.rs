//! The [`Collate`] trait, and its implementations for numbers, lists, strings and tuples.

use std::fmt;

use bytes::Bytes;

use super::dense::Dense;
use super::{Buffers, Shape, Tensor};
use crate::error::{Error, ErrorKind, Place, Result};

/// Stacks samples into a batch.
///
/// | Sample | Batch |
/// |---|---|
/// | a number | a [`Tensor`] of shape `[n]` |
/// | `bool` | a `Tensor<u8>` of zeros and ones |
/// | an array, a `Vec` or a `Tensor` of those, nested to any depth | a `Tensor` of shape `[n, ..]` |
/// | `String`, [`Bytes`], [`Place`] | a `Vec` of them |
/// | an `Option` of a number, an array, a `Vec` or a `Tensor` | a pair: the tensor, with zeros for `None`, and a `Tensor<u8>` of shape `[n]` that is 1 for `Some` |
/// | an `Option` of a `String` or of `Bytes` | a `Vec` of them |
/// | [`Padded`](crate::Padded), [`PaddedRows`](crate::PaddedRows), [`JaggedRows`](crate::JaggedRows) | lists of uneven lengths, padded or end to end |
/// | a tuple | a tuple of batches |
///
/// An `Option` takes its shape from the first `Some` in its batch. If there is none, an array keeps its
/// shape, a `Vec` has the length 0 and a `Tensor` no dimensions.
///
/// For a struct of your own, use [`sample!`](crate::sample). Or collate each field by hand:
///
/// ```
/// use feedrail::prelude::*;
/// use feedrail::{Buffers, Result};
///
/// struct Example { pixels: Vec<f32>, label: u8 }
/// struct Examples { pixels: Tensor<f32>, labels: Tensor<u8> }
///
/// impl Collate for Example {
///     type Batch = Examples;
///
///     fn collate<'a>(
///         samples: impl ExactSizeIterator<Item = &'a Self> + Clone,
///         buffers: &Buffers,
///     ) -> Result<Examples> {
///         Ok(Examples {
///             pixels: Collate::collate(samples.clone().map(|s| &s.pixels), buffers)?,
///             labels: Collate::collate(samples.map(|s| &s.label), buffers)?,
///         })
///     }
/// }
///
/// let examples = (0..8).map(|label| Example { pixels: vec![0.5; 64], label });
/// let batch = examples.pipeline().batch(4).collate().blocking_next().unwrap()?;
/// assert_eq!(batch.pixels.shape(), [4, 64]);
/// assert_eq!(*batch.labels, [0, 1, 2, 3]);
/// # Ok::<(), feedrail::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "samples of the type `{Self}` cannot be stacked into a batch",
    label = "needs `Collate`",
    note = "for a struct of your own, put its definition inside `feedrail::sample! {{ ... }}`",
    note = "otherwise `map` each sample to a number, an array, a `Vec`, a `String` or a tuple of those, or implement `Collate`"
)]
pub trait Collate: Sized + 'static {
    /// Many samples, stacked.
    type Batch: Send + 'static;

    /// Stacks `samples`, in memory from `buffers`.
    ///
    /// # Errors
    ///
    /// If the samples differ in shape.
    fn collate<'a>(
        samples: impl ExactSizeIterator<Item = &'a Self> + Clone,
        buffers: &Buffers,
    ) -> Result<Self::Batch>;

    /// Stacks the part of each of `samples` that `part` and `part_mut` choose. It may take what it
    /// would have to copy. This is not part of the API.
    #[doc(hidden)]
    fn collate_taking<S>(
        samples: &mut [S],
        part: impl Fn(&S) -> &Self + Copy,
        _part_mut: impl Fn(&mut S) -> &mut Self + Copy,
        buffers: &Buffers,
    ) -> Result<Self::Batch> {
        Self::collate(samples.iter().map(part), buffers)
    }

    /// Makes a batch of tuples from a batch of each field. This is not part of the API.
    // Code that knows only that a tuple collates cannot tell that its fields do. The tuple's own
    // implementation can, so it makes the calls.
    #[doc(hidden)]
    fn collate_fields(_fields: &impl Fields, _buffers: &Buffers) -> Result<Self::Batch> {
        Err(Error::config("only a tuple has fields to collate"))
    }
}

/// Makes the batch of each field of a tuple.
pub trait Fields {
    /// The batch of the field with this number, whose type is `T`.
    fn batch<T: Collate>(&self, field: usize, buffers: &Buffers) -> Result<T::Batch>;
}

/// A sample whose shape is not that of the first in its batch.
#[derive(Debug)]
pub(crate) struct Ragged {
    row: usize,
    found: Shape,
    /// The row that gave the shape.
    first: usize,
    expected: Shape,
}

impl Ragged {
    pub(crate) fn error(row: usize, found: Shape, expected: Shape) -> Error {
        Self::error_beside(row, found, 0, expected)
    }

    fn error_beside(row: usize, found: Shape, first: usize, expected: Shape) -> Error {
        let ragged = Self {
            row,
            found,
            first,
            expected,
        };
        Error::new(ErrorKind::BadBatch, ragged)
    }

    /// The row at fault, if that is what `error` is about.
    pub(crate) fn row_of(error: &Error) -> Option<usize> {
        error
            .get_ref()
            .downcast_ref::<Self>()
            .map(|ragged| ragged.row)
    }
}

impl fmt::Display for Ragged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            row,
            found,
            first,
            expected,
        } = self;
        if found == expected {
            write!(f, "row {row} of the batch holds lists of different lengths")?;
        } else {
            write!(
                f,
                "row {row} of the batch has shape {found:?}, but row {first} has {expected:?}"
            )?;
        }
        f.write_str("; pad or crop the samples to one shape")
    }
}

impl std::error::Error for Ragged {}

/// Stacks samples, with zeros for those that are missing.
fn stack<'a, T: Dense + 'a>(
    samples: impl ExactSizeIterator<Item = Option<&'a T>> + Clone,
    buffers: &Buffers,
) -> Result<Tensor<T::Element>> {
    let mut shape = Shape::from_slice(&[samples.len()]);
    let first = (samples.clone().enumerate()).find_map(|(row, sample)| Some((row, sample?)));
    match first {
        Some((_, first)) => first.shape(&mut shape),
        None => T::shape_of_none(&mut shape),
    }
    let mut batch = buffers.tensor(&shape)?;
    let (width, values) = (batch.rows_and_width().1, &mut *batch);
    for (row, sample) in samples.enumerate() {
        let values = &mut values[row * width..][..width];
        match sample {
            None => bytemuck::fill_zeroes(values),
            Some(sample) if sample.write(&shape[1..], values) => {}
            Some(sample) => {
                let (mut found, expected) = (Shape::new(), Shape::from_slice(&shape[1..]));
                sample.shape(&mut found);
                let first = first.map_or(0, |(row, _)| row);
                return Err(Ragged::error_beside(row, found, first, expected));
            }
        }
    }
    Ok(batch)
}

impl<T: Dense + 'static> Collate for Option<T> {
    type Batch = (Tensor<T::Element>, Tensor<u8>);

    fn collate<'a>(
        samples: impl ExactSizeIterator<Item = &'a Self> + Clone,
        buffers: &Buffers,
    ) -> Result<Self::Batch> {
        let is_some = |sample: &Self| Some(if sample.is_some() { &true } else { &false });
        let values = stack(samples.clone().map(Option::as_ref), buffers)?;
        Ok((values, stack(samples.map(is_some), buffers)?))
    }
}

/// Implements `Collate` for each listed type. The docs would not show the types if there were one
/// implementation for every `Dense`.
macro_rules! stacked {
    ($($(#[$attribute:meta])* {$($generics:tt)*} $sample:ty => $element:ty,)*) => {$(
        $(#[$attribute])*
        impl<$($generics)*> Collate for $sample {
            type Batch = Tensor<$element>;

            fn collate<'a>(
                samples: impl ExactSizeIterator<Item = &'a Self> + Clone,
                buffers: &Buffers,
            ) -> Result<Self::Batch> {
                stack(samples.map(Some), buffers)
            }
        }
    )*};
}

stacked! {
    // Otherwise the compiler would tell the author of a struct that it is no `Element`.
    #[diagnostic::do_not_recommend]
    {T: super::Element} T => T,
    {} bool => u8,
    {T: Dense + 'static, const N: usize} [T; N] => T::Element,
    {T: Dense + 'static} Vec<T> => T::Element,
    {T: super::Element} Tensor<T> => T,
}

macro_rules! listed {
    ($($sample:ty)*) => {$(
        impl Collate for $sample {
            type Batch = Vec<Self>;

            fn collate<'a>(
                samples: impl ExactSizeIterator<Item = &'a Self> + Clone,
                _: &Buffers,
            ) -> Result<Vec<Self>> {
                Ok(samples.cloned().collect())
            }

            fn collate_taking<S>(
                samples: &mut [S],
                _: impl Fn(&S) -> &Self + Copy,
                part_mut: impl Fn(&mut S) -> &mut Self + Copy,
                _: &Buffers,
            ) -> Result<Vec<Self>> {
                Ok(samples.iter_mut().map(part_mut).map(std::mem::take).collect())
            }
        }
    )*};
}

listed!(String Bytes Place Option<String> Option<Bytes>);

macro_rules! tuples {
    ($(($($field:tt $type:ident),*))*) => {$(
        impl<$($type: Collate),*> Collate for ($($type,)*) {
            type Batch = ($($type::Batch,)*);

            fn collate<'a>(
                samples: impl ExactSizeIterator<Item = &'a Self> + Clone,
                buffers: &Buffers,
            ) -> Result<Self::Batch> {
                Ok(($($type::collate(samples.clone().map(|sample| &sample.$field), buffers)?,)*))
            }

            fn collate_taking<S>(
                samples: &mut [S],
                part: impl Fn(&S) -> &Self + Copy,
                part_mut: impl Fn(&mut S) -> &mut Self + Copy,
                buffers: &Buffers,
            ) -> Result<Self::Batch> {
                Ok(($($type::collate_taking(
                    samples,
                    move |sample| &part(sample).$field,
                    move |sample| &mut part_mut(sample).$field,
                    buffers,
                )?,)*))
            }

            fn collate_fields(fields: &impl Fields, buffers: &Buffers) -> Result<Self::Batch> {
                Ok(($(fields.batch::<$type>($field, buffers)?,)*))
            }
        }
    )*};
}

/// Calls a macro with the fields of each tuple that can be a batch.
macro_rules! for_each_tuple {
    ($implement:ident) => {
        $implement! {
            (0 A)
            (0 A, 1 B)
            (0 A, 1 B, 2 C)
            (0 A, 1 B, 2 C, 3 D)
            (0 A, 1 B, 2 C, 3 D, 4 E)
            (0 A, 1 B, 2 C, 3 D, 4 E, 5 F)
        }
    };
}
pub(crate) use for_each_tuple;

for_each_tuple!(tuples);
