//! Says which columns make up a window, and at which offsets.

use super::column::Gathering;
use crate::error::{Error, Result};
use crate::formats::Number;
use crate::formats::tensors::plan::Output;
use crate::formats::tensors::select::{Select, Selection};
use crate::tensor::{Collate, Tensor};

const MOST_OFFSETS: usize = 1 << 20;
/// How many seconds a time may lie from a frame's. It is LeRobot's default.
pub(super) const TOLERANCE: f64 = 1e-4;

/// A [`Select`] at some offsets from a row. See [`Select::at`].
#[derive(Clone, Debug)]
#[must_use = "a selection does nothing until it is passed to `windows_within`"]
pub struct SelectAt<T> {
    select: Select<T>,
    /// The offsets in rows, or what is wrong with them.
    offsets: Result<Vec<i64>, String>,
    fps: Option<f64>,
}

impl<T: Number> Select<T> {
    /// Takes the rows at these offsets, for [`windows_within`](crate::formats::Shards::windows_within).
    /// The row itself is 0, and the one before it -1.
    ///
    /// A batch has the values as `[batch, offsets, ..]`, and a mask as `[batch, offsets]`, which is 1
    /// where they are padding. There may be up to 1,048,576 offsets, in any order.
    pub fn at(self, offsets: impl IntoIterator<Item = i64>) -> SelectAt<T> {
        SelectAt::new(self, offsets.into_iter().map(Ok), None)
    }

    /// Like [`at`](Self::at), for times in a table of `fps` rows a second.
    ///
    /// As with LeRobot's `delta_timestamps`, each must be within 0.0001 s of a row's time.
    pub fn at_seconds(self, seconds: impl IntoIterator<Item = f64>, fps: f64) -> SelectAt<T> {
        let offsets = seconds.into_iter().map(|time| rows_in(time, fps));
        SelectAt::new(self, offsets, Some(fps))
    }
}

fn rows_in(seconds: f64, fps: f64) -> Result<i64, String> {
    if !(fps > 0.0 && fps.is_finite()) {
        return Err(format!("at_seconds: `fps` must be above zero, not {fps}"));
    }
    let rows = (seconds * fps).round_ties_even();
    match (seconds * fps - rows).abs() / fps <= TOLERANCE {
        true => Ok(rows as i64),
        false => Err(format!(
            "at_seconds: {seconds} s is no whole number of rows at {fps} a second; give a multiple \
             of 1/{fps}"
        )),
    }
}

impl<T> SelectAt<T> {
    fn new(
        select: Select<T>,
        offsets: impl Iterator<Item = Result<i64, String>>,
        fps: Option<f64>,
    ) -> Self {
        let offsets: Result<Vec<_>, _> = offsets.take(MOST_OFFSETS + 1).collect();
        let offsets = offsets.and_then(|offsets| match offsets.len() {
            1..=MOST_OFFSETS => Ok(offsets),
            _ => Err(format!("a window needs from 1 to {MOST_OFFSETS} offsets")),
        });
        Self {
            select,
            offsets,
            fps,
        }
    }
}

/// One selection, without its type.
pub struct Wanted {
    pub(super) output: Output,
    /// It is `None` for the row alone.
    pub(super) offsets: Option<Vec<i64>>,
    pub(super) fps: Option<f64>,
}

pub(super) fn output_of<T: Number>(select: Select<T>) -> Output {
    let mut outputs = Vec::new();
    Selection::list(&select, &mut outputs);
    outputs.remove(0)
}

/// A [`SelectAt`], a [`Select`] for the row alone, or a tuple of up to six such selections.
///
/// This trait is sealed, and its hidden items are not part of the API.
#[diagnostic::on_unimplemented(
    note = "a window takes `Select::column` and `Select::matrix`, and lists only with `shaped`"
)]
pub trait WindowSelection: 'static {
    /// A sample, or a batch: a tensor for each `Select`, and the values and the mask for each
    /// `SelectAt`, in the same tuples.
    type Item: Collate<Batch = Self::Item> + Send;

    #[doc(hidden)]
    fn list(self, into: &mut Vec<Wanted>) -> Result<()>;

    #[doc(hidden)]
    fn gather(from: &mut Gathering<'_>) -> Result<Self::Item>;
}

impl<T: Number> WindowSelection for Select<T> {
    type Item = Tensor<T>;

    fn list(self, into: &mut Vec<Wanted>) -> Result<()> {
        into.push(Wanted {
            output: output_of(self),
            offsets: None,
            fps: None,
        });
        Ok(())
    }

    fn gather(from: &mut Gathering<'_>) -> Result<Self::Item> {
        from.values()
    }
}

impl<T: Number> WindowSelection for SelectAt<T> {
    type Item = (Tensor<T>, Tensor<u8>);

    fn list(self, into: &mut Vec<Wanted>) -> Result<()> {
        into.push(Wanted {
            output: output_of(self.select),
            offsets: Some(self.offsets.map_err(Error::config)?),
            fps: self.fps,
        });
        Ok(())
    }

    fn gather(from: &mut Gathering<'_>) -> Result<Self::Item> {
        let mask = from.mask()?;
        Ok((from.values()?, mask))
    }
}

macro_rules! tuples {
    ($(($($field:tt $type:ident),*))*) => {$(
        impl<$($type: WindowSelection),*> WindowSelection for ($($type,)*) {
            type Item = ($($type::Item,)*);

            fn list(self, into: &mut Vec<Wanted>) -> Result<()> {
                $(self.$field.list(into)?;)*
                Ok(())
            }

            fn gather(from: &mut Gathering<'_>) -> Result<Self::Item> {
                Ok(($($type::gather(from)?,)*))
            }
        }
    )*};
}

crate::tensor::for_each_tuple!(tuples);
