//! Says which columns make up a batch, and as what.

use std::fmt;
use std::marker::PhantomData;

use super::cast::Cast;
use super::gather::Gather;
use super::plan::{Output, Shape};
use crate::error::Result;
use crate::formats::Number;
use crate::sequence::Jagged;
use crate::tensor::Tensor;

/// One tensor of a table's batches, with elements of type `T`. See [`Shards::tensors`](crate::formats::Shards::tensors).
///
/// A value that is no exact `T` makes its row a bad sample: 300 is no `u8`, 2.5 no `i64`, and the
/// `f64` 0.1 no `f32`. Booleans are 0 and 1, and dates and times are numbers in the unit of
/// the first file. A decimal fraction in CSV is read as the nearest float.
#[must_use = "a selection does nothing until it is passed to `tensors`"]
pub struct Select<T, Batch = Tensor<T>> {
    output: Output,
    types: PhantomData<fn() -> (T, Batch)>,
}

impl<T: Number, Batch> Select<T, Batch> {
    fn new(names: Vec<String>, shape: Shape) -> Self {
        let (cast, types) = (Cast::to::<T>(), PhantomData);
        let output = Output {
            names,
            shape,
            dims: Vec::new(),
            cast,
        };
        Self { output, types }
    }

    /// Puts `value` in place of each null. Without this, a null makes its row a bad sample.
    ///
    /// It also stands for NaN, and for the column in a file that lacks it. In CSV, an empty cell is
    /// null, and so are words like `NA` and `nan` unless it is hashed. With `lists`, a list that is
    /// null is always empty.
    pub fn nulls(mut self, value: T) -> Self {
        self.output.cast.null = Some(Cast::word_of(value));
        self
    }

    /// Takes the nearest value of a float type, as for `f64` columns that are read as `f32`. A
    /// number beyond the type's range is still a bad sample.
    ///
    /// It also takes the nearest time, where a file has a finer unit than the first.
    pub fn rounded(mut self) -> Self {
        self.output.cast.is_rounded = true;
        self
    }

    /// Turns text into ids from 0 up to `buckets`, and whole numbers as their decimal text.
    ///
    /// An id is the 64-bit XXH3 hash of the bytes with `seed`, modulo `buckets`. That never
    /// changes, so a server can compute the same ids.
    pub fn hashed(mut self, seed: u64, buckets: u64) -> Self {
        self.output.cast.hash = Some((seed, buckets));
        self
    }
}

impl<T: Number> Select<T> {
    /// One column, as a tensor of the shape `[rows]`. A field of a Parquet struct is `outer.inner`.
    ///
    /// Lists of a fixed size add their own dimensions: embeddings give `[rows, size]`, and an
    /// `Array2D` of `datasets` gives `[rows, height, width]`.
    pub fn column(name: impl Into<String>) -> Self {
        Self::new(vec![name.into()], Shape::Column)
    }

    /// Several columns, as a row-major tensor of the shape `[rows, columns]`.
    ///
    /// They stand in the order given. A pattern, with `*`, `?` or `[0-9]`, stands for the columns
    /// that it matches in the first file, in that file's order. It is an error if it matches
    /// another column in a later file.
    pub fn matrix(names: impl IntoIterator<Item: Into<String>>) -> Self {
        Self::new(names.into_iter().map(Into::into).collect(), Shape::Matrix)
    }

    /// Takes a column of lists as a tensor of the shape `[rows, ..shape]`, where the file does not
    /// say that they have one size. A list with another number of values is a bad sample, and one
    /// that is empty counts as null.
    pub fn shaped(mut self, shape: impl IntoIterator<Item = usize>) -> Self {
        self.output.dims = shape.into_iter().collect();
        self
    }

    /// A column of lists, as values and offsets.
    ///
    /// In CSV, a list's values are separated by commas or spaces, and may stand in brackets.
    pub fn lists(name: impl Into<String>) -> Select<T, Jagged<Tensor<T>>> {
        Select::new(vec![name.into()], Shape::Lists)
    }
}

impl<T, Batch> Clone for Select<T, Batch> {
    fn clone(&self) -> Self {
        let (output, types) = (self.output.clone(), PhantomData);
        Self { output, types }
    }
}

impl<T, Batch> fmt::Debug for Select<T, Batch> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Output {
            names, shape, cast, ..
        } = &self.output;
        write!(f, "{shape:?} of {} from {names:?}", cast.name)
    }
}

/// A [`Select`], or a tuple of up to six selections.
///
/// This trait is sealed, and its hidden items are not part of the API.
pub trait Selection: 'static {
    /// A batch: a tensor for each `Select`, in the same tuples.
    type Batch: Send + 'static;

    #[doc(hidden)]
    fn list(self, into: &mut Vec<Output>);

    #[doc(hidden)]
    fn gather(from: &mut Gather<'_>) -> Result<Self::Batch>;
}

impl<T: Number> Selection for Select<T> {
    type Batch = Tensor<T>;

    fn list(self, into: &mut Vec<Output>) {
        into.push(self.output);
    }

    fn gather(from: &mut Gather<'_>) -> Result<Self::Batch> {
        from.dense()
    }
}

impl<T: Number> Selection for Select<T, Jagged<Tensor<T>>> {
    type Batch = Jagged<Tensor<T>>;

    fn list(self, into: &mut Vec<Output>) {
        into.push(self.output);
    }

    fn gather(from: &mut Gather<'_>) -> Result<Self::Batch> {
        from.lists()
    }
}

macro_rules! tuples {
    ($(($($field:tt $type:ident),*))*) => {$(
        impl<$($type: Selection),*> Selection for ($($type,)*) {
            type Batch = ($($type::Batch,)*);

            fn list(self, into: &mut Vec<Output>) {
                $(self.$field.list(into);)*
            }

            fn gather(from: &mut Gather<'_>) -> Result<Self::Batch> {
                Ok(($($type::gather(from)?,)*))
            }
        }
    )*};
}

crate::tensor::for_each_tuple!(tuples);
