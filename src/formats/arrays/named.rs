//! `Arrays`, the named arrays of safetensors and `.npz` files.

use super::stored::{self, Options};
use super::{Array, MAX_UNPACKED_BYTES, Number};
use crate::error::Result;
use crate::formats::{Files, IntoFiles};

/// The named arrays of safetensors or `.npz` files. Each is read as an [`Array`], which joins the
/// rows that the files have under that name.
///
/// Safetensors files and those of `numpy.savez` are mapped, as for any
/// `Array`. From those of `numpy.savez_compressed`, the chosen array is unpacked into memory.
///
/// A `.npz` may be stored or deflated, with or without zip64. A safetensors header may have up to
/// 100 MB, which is the format's own limit.
///
/// ```no_run
/// use feedrail::formats::Arrays;
/// use feedrail::prelude::*;
///
/// let mnist = Arrays::open("mnist.npz")?;
/// let samples = mnist.get::<f32>("x_train")?.zip(mnist.get::<i64>("y_train")?)?;
/// let (x, y) = samples.shuffle().batches(64).blocking_next().unwrap()?;
/// assert_eq!((x.shape(), y.shape()), (&[64, 28, 28][..], &[64][..]));
/// # Ok::<(), feedrail::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Arrays {
    files: Files,
    options: Options,
}

impl Arrays {
    /// Lists the files, and reads none of them.
    ///
    /// # Errors
    ///
    /// If no file matches.
    pub fn open(files: impl IntoFiles) -> Result<Self> {
        Ok(Self {
            files: files.into_files()?.keep_formats(stored::CONTAINERS)?,
            options: Options::within(MAX_UNPACKED_BYTES),
        })
    }

    /// Sets the most that one compressed array or file may unpack to. The default is 4 GiB.
    #[must_use]
    pub fn max_unpacked_bytes(mut self, max_bytes: usize) -> Self {
        self.options.max_bytes = max_bytes;
        self
    }

    /// Does not read an array of `numpy.savez` through to verify its checksum, as [`get`](Self::get)
    /// otherwise does. That suits one that is huge or remote, but damage then goes unnoticed.
    #[must_use]
    pub fn unverified(mut self) -> Self {
        self.options.verifies = false;
        self
    }

    /// The names of the first file's arrays, sorted. It blocks to read them.
    ///
    /// # Errors
    ///
    /// If that file is damaged.
    pub fn names(&self) -> Result<Vec<String>> {
        let first = &self.files.0[0];
        let mut names = stored::names(first).map_err(|error| first.annotate(error))?;
        names.sort_unstable();
        Ok(names)
    }

    /// Opens the array called `name` in each file, to be read as `T`.
    ///
    /// # Errors
    ///
    /// If a file lacks the name, in which case the error lists those that it has, and wherever
    /// [`Array::open`] fails.
    pub fn get<T: Number>(&self, name: &str) -> Result<Array<T>> {
        Array::of_files(&self.files, Some(name), self.options)
    }
}
