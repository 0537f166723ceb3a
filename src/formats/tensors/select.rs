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

/// One tensor of a table's batches, with elements of type `T`. See
/// [`Shards::tensors`](crate::formats::Shards::tensors).
///
/// Columns are found by name in each file, so files may order them differently. A name in another
/// case matches if no column has the exact one. A field of a struct is `outer.inner`, and a
/// [partition](crate::formats::Files#partitions) is a column too.
///
/// # Values
///
/// A value that is no exact `T` makes its row a bad sample: 300 is no `u8`, 2.5 no `i64`, and the
/// `f64` 0.1 no `f32`.
///
/// | In the file | In the tensor |
/// |---|---|
/// | an `f64` or a large integer, with [`rounded`](Self::rounded) | the nearest float |
/// | a decimal fraction, in CSV or in a column of decimals | the nearest float |
/// | a Boolean | 0 or 1 |
/// | a date or a time, in Parquet or Arrow | its count of units, in the unit of the first file |
/// | a null | the value given to [`nulls`](Self::nulls). With none, the row is a bad sample |
/// | NaN, in Parquet or Arrow | the value given to `nulls`. With none, a float stays NaN |
/// | text, with [`hashed`](Self::hashed) | an id |
///
/// `tensors` returns an error for text without `hashed`, for `INT96`, for a decimal of over 38
/// digits, and for a list of lists that has no fixed shape.
///
/// A CSV row whose cells are all empty is a row of nulls if every column in the selection takes
/// nulls. Otherwise it is left out, like the blank rows below a spreadsheet's table.
///
/// # Files that differ
///
/// | Difference | Result |
/// |---|---|
/// | some files lack a column | nulls there if it has `nulls`, and otherwise an error. A column that no file has is always an error |
/// | a later file has another match for a pattern | an error. For a new column `f9`, `matrix(["f*", "f9"]).nulls(0.0)` takes it, and a list of names leaves it out |
/// | a file has only nulls or empty lists in a column | nulls or empty lists, whatever type its writer chose |
/// | times have different units | all are converted to the first file's. One that falls between two of those units is a bad sample, or the nearest with `rounded` |
/// | a column has times in one file and plain numbers in another | an error |
///
/// If the first file lacks a column of times, or gives it a type that does not fit, the unit comes
/// from the next file that has it.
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
    /// null. So are `NA`, `N/A`, `#N/A`, `null`, `None` and `nan`, unless the column is hashed.
    /// With `lists`, a list that is null is always empty.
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
    ///
    /// `7.0` is hashed as `7`. A fraction such as `7.5` in Parquet or Arrow is a bad sample.
    pub fn hashed(mut self, seed: u64, buckets: u64) -> Self {
        self.output.cast.hash = Some((seed, buckets));
        self
    }
}

impl<T: Number> Select<T> {
    /// One column, as a tensor of the shape `[rows]`. A field of a Parquet struct is `outer.inner`.
    ///
    /// Lists of a fixed size add their own dimensions, so embeddings give `[rows, size]`. So do
    /// Arrow's fixed-shape tensors, and `Array2D` to `Array5D` of `datasets`, as in
    /// `[rows, 28, 28]`. A row of these that is null is filled with the value given to
    /// [`nulls`](Self::nulls).
    pub fn column(name: impl Into<String>) -> Self {
        Self::new(vec![name.into()], Shape::Column)
    }

    /// Several columns, as a row-major tensor of the shape `[rows, columns]`.
    ///
    /// They stand in the order given. A pattern, with `*`, `?` or `[0-9]`, stands for the columns
    /// that it matches in the first file that has rows, in that file's order. It is an error if it
    /// matches another column in a later file.
    pub fn matrix(names: impl IntoIterator<Item: Into<String>>) -> Self {
        Self::new(names.into_iter().map(Into::into).collect(), Shape::Matrix)
    }

    /// Takes a column of lists as a tensor of the shape `[rows, ..shape]`, where the file does not
    /// say that they have one size. A list with another number of values is a bad sample, and one
    /// that is empty counts as null.
    ///
    /// pandas writes embeddings as such lists.
    pub fn shaped(mut self, shape: impl IntoIterator<Item = usize>) -> Self {
        self.output.dims = shape.into_iter().collect();
        self
    }

    /// A column of lists, as values and offsets. A list that is null is empty.
    ///
    /// In CSV, a list may be written as `[1, 2]`, `1,2` or `1 2`. Beside semicolons, `1,2` is taken
    /// for a decimal comma, so use one of the other two there.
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

/// A [`Select`], a tuple of up to six selections, or a `Vec` of any number.
///
/// This trait is sealed, and its hidden items are not part of the API.
pub trait Selection: Send + Sync + 'static {
    /// A batch: a tensor for each `Select`, in the same tuples and lists.
    type Batch: Send + 'static;

    #[doc(hidden)]
    fn list(&self, into: &mut Vec<Output>);

    #[doc(hidden)]
    fn gather(&self, from: &mut Gather<'_>) -> Result<Self::Batch>;
}

impl<T: Number> Selection for Select<T> {
    type Batch = Tensor<T>;

    fn list(&self, into: &mut Vec<Output>) {
        into.push(self.output.clone());
    }

    fn gather(&self, from: &mut Gather<'_>) -> Result<Self::Batch> {
        from.dense()
    }
}

impl<T: Number> Selection for Select<T, Jagged<Tensor<T>>> {
    type Batch = Jagged<Tensor<T>>;

    fn list(&self, into: &mut Vec<Output>) {
        into.push(self.output.clone());
    }

    fn gather(&self, from: &mut Gather<'_>) -> Result<Self::Batch> {
        from.lists()
    }
}

impl<S: Selection> Selection for Vec<S> {
    type Batch = Vec<S::Batch>;

    fn list(&self, into: &mut Vec<Output>) {
        self.iter().for_each(|selection| selection.list(into));
    }

    fn gather(&self, from: &mut Gather<'_>) -> Result<Self::Batch> {
        self.iter().map(|each| each.gather(from)).collect()
    }
}

macro_rules! tuples {
    ($(($($field:tt $type:ident),*))*) => {$(
        impl<$($type: Selection),*> Selection for ($($type,)*) {
            type Batch = ($($type::Batch,)*);

            fn list(&self, into: &mut Vec<Output>) {
                $(self.$field.list(into);)*
            }

            fn gather(&self, from: &mut Gather<'_>) -> Result<Self::Batch> {
                Ok(($(self.$field.gather(from)?,)*))
            }
        }
    )*};
}

crate::tensor::for_each_tuple!(tuples);
