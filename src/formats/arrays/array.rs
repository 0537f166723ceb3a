//! `Array`, a data set of the rows of `.npy`, IDX, safetensors or `.npz` files.

use std::fmt;
use std::marker::PhantomData;
use std::path::PathBuf;
use std::sync::Arc;

use super::header::{Header, fortran_position};
use super::number_file::{NumberFile, locate};
use super::stored::{self, Options};
use super::{MAX_UNPACKED_BYTES, Number, as_batch, mapping};
use crate::checkpoint::FileList;
use crate::dataset::{AnyDataset, BatchOf, Dataset, EarlierRule, Lineage, Loading, out_of_bounds};
use crate::error::{BoxError, Result, unreadable};
use crate::formats::FileFormat;
use crate::formats::folder::{Files, IntoFiles, Origin, Reopened};
use crate::tensor::prefetch::fetching;
use crate::tensor::{Buffers, Collate, Shape, Tensor};

/// The rows of `.npy` or IDX (MNIST) files, read as `T`. Several files are joined.
///
/// It also opens safetensors and `.npz` files that hold one array. From a folder, it takes those
/// only if there is no `.npy` or IDX file. If one holds several arrays, the error lists their
/// names, and [`Arrays`](super::Arrays) chooses among them.
///
/// It reads `.npy` versions 1 to 3, and the result is the same for any byte order and memory order.
/// Integers can be read as any type, and floats, including bfloat16, as any float type. Booleans
/// are 0 and 1. A number beyond the type's range, such as 1e300 for `f32`, is a bad sample. Object,
/// structured, complex and 8-bit float arrays are refused, and so is a `.npy` header of over
/// 16 MiB.
///
/// ```no_run
/// use feedrail::formats::Array;
/// use feedrail::prelude::*;
///
/// let images = Array::<f32>::open("train-images-idx3-ubyte.gz")?;
/// let labels = Array::<i64>::open("train-labels-idx1-ubyte.gz")?;
/// let (x, y) = images.zip(labels)?.shuffle().batches(64).blocking_next().unwrap()?;
/// assert_eq!((x.shape(), y.shape()), (&[64, 28, 28][..], &[64][..]));
/// # Ok::<(), feedrail::Error>(())
/// ```
///
/// # Mapped files
///
/// On Linux, a plain local file is mapped, unless you call [`unmapped`](Self::unmapped). A
/// compressed file is unpacked into memory, and a remote one takes a request for each sample. The
/// same holds for token files.
///
/// After each load, every mapped file that was read is [checked](Files#files-that-change) with one
/// system call. So a file that is rewritten or cut is an error before any of its new data is
/// delivered. A mapped file that is removed is read on. To survive a cut in the middle of a load,
/// feedrail handles `SIGBUS` for its own mappings. It passes any other on to the handler that was
/// there before.
///
/// A pipeline checks once for each batch or chunk of rows, which is much faster than a `get` for
/// each. These are nanoseconds of CPU time for a random row of `u16`, read as `i64` in batches of
/// 32 rows. They are from a bare loop over 256 MiB in the page cache, on one core of an AMD EPYC:
///
/// | Row | Mapped | Checked for each batch | Checked for each row | `pread`, unchecked | Opened, read and checked |
/// |---|---|---|---|---|---|
/// | 128 bytes | 133 | 144 | 834 | 683 | 3,373 |
/// | 4 KiB | 1,155 | 1,156 | 1,639 | 1,661 | 4,378 |
/// | 16 KiB | 3,707 | 3,680 | 4,331 | 5,660 | 8,901 |
///
/// The kernel limits how many mappings a process may have, commonly to 65,530 (`vm.max_map_count`).
/// feedrail uses at most half of them. Each data set takes at most half of what is left of that,
/// for its largest files. Its other files take plain reads, and hold no descriptor. Up to 16 mapped
/// files in a process hold one each.
#[derive(Clone)]
pub struct Array<T> {
    /// Each file, and whether it is in Fortran order.
    parts: Arc<[(NumberFile, bool)]>,
    /// For each file, the number of rows in it and in all the files before it.
    ends: Arc<[usize]>,
    shape: Vec<usize>,
    loading: Loading,
    identity: String,
    origin: Origin,
    pub(super) earlier: Reopened<Self>,
    element: PhantomData<T>,
}

impl<T: Number> Array<T> {
    /// Reads the files' headers.
    ///
    /// # Errors
    ///
    /// If a file is damaged, holds no plain numbers, holds floats while `T` is an integer type, has
    /// rows of a different shape from the first file's, holds several arrays, or unpacks to over
    /// 4 GiB.
    pub fn open(files: impl IntoFiles) -> Result<Self> {
        Self::open_within(files, MAX_UNPACKED_BYTES)
    }

    /// Like [`open`](Self::open), with another limit on what a compressed file unpacks to.
    pub fn open_within(files: impl IntoFiles, max_bytes: usize) -> Result<Self> {
        let files = files.into_files()?;
        let is_plain = |path| FileFormat::of_name(path) == Some(FileFormat::Array);
        let formats = match files.0.iter().map(|file| &*file.path).any(is_plain) {
            true => &[FileFormat::Array],
            false => stored::CONTAINERS,
        };
        Self::of_files(
            &files.keep_formats(formats)?,
            None,
            Options::within(max_bytes),
        )
    }

    /// Joins the array called `name` in each file, or else each file's only one.
    pub(super) fn of_files(files: &Files, name: Option<&str>, options: Options) -> Result<Self> {
        let owned = name.map(str::to_owned);
        let reopen = move |files: &Files| Self::of_files(files, owned.as_deref(), options);
        let arrays = files.0.iter().map(|file| {
            stored::open::<T>(file, name, options).map_err(|error| file.annotate(error))
        });
        let identity = match name {
            Some(name) => format!("the array {name:?} in {}", files.identity()),
            None => files.identity(),
        };
        let mut arrays: Vec<_> = arrays.collect::<Result<_>>()?;
        NumberFile::map_largest(arrays.iter_mut().map(|(number_file, _)| number_file))?;
        let joined = Self::join(arrays, identity, &files.1);
        Ok(Self {
            earlier: Reopened::over(files.clone(), reopen),
            ..joined.map_err(|error| files.1.explain(error))?
        })
    }

    pub(super) fn join(
        arrays: Vec<(NumberFile, Header)>,
        identity: String,
        origin: &Origin,
    ) -> Result<Self> {
        let (mut parts, mut ends, mut shape) = (Vec::new(), Vec::new(), Vec::new());
        for (number_file, header) in arrays {
            // An array with no dimensions counts as one row.
            let (rows, row) = header.shape.split_first().unwrap_or((&1, &[]));
            if shape.is_empty() {
                shape = [&[0], row].concat();
            } else if shape[1..] != *row {
                let cause = format!(
                    "its rows have the shape {row:?}, and the first file's {:?}",
                    &shape[1..]
                );
                return Err(number_file.file.annotate(unreadable(cause)));
            }
            shape[0] = rows.saturating_add(shape[0]);
            ends.push(shape[0]);
            parts.push((
                number_file,
                header.is_fortran && row.iter().any(|&len| len > 1),
            ));
        }
        Ok(Self {
            loading: NumberFile::loading(parts.iter().map(|(numbers, _)| numbers)),
            parts: parts.into(),
            ends: ends.into(),
            shape,
            identity,
            origin: origin.clone(),
            earlier: Reopened::default(),
            element: PhantomData,
        })
    }

    /// Uses plain reads, which suit network file systems. A large array in Fortran order then takes a read for each value.
    #[must_use]
    pub fn unmapped(self) -> Self {
        let parts: Arc<[_]> = self
            .parts
            .iter()
            .map(|(number_file, is_fortran)| (number_file.unmapped(), *is_fortran))
            .collect();
        let earlier = self.earlier.then(|array| Ok(array.unmapped()));
        Self {
            loading: NumberFile::loading(parts.iter().map(|(numbers, _)| numbers)),
            parts,
            earlier,
            ..self
        }
    }

    /// The number of rows, and then the shape of each.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// How the first file stores its numbers, such as `u8` or `f32`.
    pub fn dtype(&self) -> String {
        self.parts[0].0.dtype.name()
    }

    fn read_row(&self, index: usize, out: &mut [T]) -> Result<()> {
        self.origin.check()?;
        if index >= self.len() {
            return Err(out_of_bounds(index, self.len()));
        }
        let (part, row) = locate(&self.ends, index);
        let (number_file, is_fortran) = &self.parts[part];
        if !is_fortran {
            return number_file.read(row * out.len(), out);
        }
        let loaded = number_file.loaded_for(out.len())?;
        let number_file = loaded.as_ref().unwrap_or(number_file);
        for (index, value) in out.chunks_mut(1).enumerate() {
            let position = fortran_position(index, &self.shape[1..], number_file.len());
            number_file.read(row + position, value)?;
        }
        Ok(())
    }

    fn prefetch(&self, index: usize) {
        let (part, row) = locate(&self.ends, index);
        if let Some((number_file, false)) = self.parts.get(part) {
            number_file.prefetch(row * self.row_len(), self.row_len());
        }
    }

    fn read_rows(&self, indices: &[usize], out: &mut [T]) -> Result<()> {
        self.origin.check()?;
        let width = self.row_len().max(1);
        if let [(only, false)] = &*self.parts
            && !out.is_empty()
            && indices.iter().all(|&index| index < self.len())
            && only.gather(indices, width, out)
        {
            return Ok(());
        }
        let indices = fetching(indices, self.row_bytes(), |&later| self.prefetch(later));
        indices
            .zip(out.chunks_mut(width))
            .try_for_each(|(&index, row)| {
                let read = self.read_row(index, row);
                read.map_err(|error| error.at(crate::dataset::place(self, index)))
            })
    }

    fn files(&self) -> Files {
        let files = self.parts.iter().map(|(numbers, _)| numbers.file.clone());
        Files(files.collect(), self.origin.clone())
    }

    fn row_bytes(&self) -> usize {
        self.row_len() * self.parts[0].0.dtype.size
    }

    fn row_len(&self) -> usize {
        self.shape[1..].iter().product()
    }
}

impl<T: Number> Dataset for Array<T> {
    type Item = Tensor<T>;

    fn len(&self) -> usize {
        self.shape[0]
    }

    fn load(&self, index: usize) -> Result<Tensor<T>, BoxError> {
        let mut row = bytemuck::zeroed_vec(if index < self.len() {
            self.row_len()
        } else {
            0
        });
        mapping::checked(|| self.read_row(index, &mut row))?;
        Ok(Tensor::from_vec(row, &self.shape[1..])?)
    }

    fn load_batch(&self, indices: &[usize], buffers: &Buffers) -> Result<BatchOf<Self>>
    where
        Self::Item: Collate,
    {
        let mut shape = Shape::from_slice(&self.shape);
        shape[0] = indices.len();
        let mut batch = buffers.tensor(&shape)?;
        mapping::checked(|| self.read_rows(indices, &mut batch))?;
        Ok(as_batch::<Self::Item, T>(batch))
    }

    fn is_in_memory(&self) -> bool {
        self.parts
            .iter()
            .all(|(number_file, _)| number_file.is_unpacked())
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        Some(
            self.parts
                .get(locate(&self.ends, index).0)?
                .0
                .file
                .path
                .clone(),
        )
    }

    fn lineage(&self) -> &dyn Lineage<Self::Item> {
        self
    }

    fn identity(&self) -> String {
        self.identity.clone()
    }
}

impl<T: Number> Lineage<Tensor<T>> for Array<T> {
    fn as_earlier(&self, rule: EarlierRule) -> Option<AnyDataset<Tensor<T>>> {
        Some(Box::new(self.earlier.instead_of(
            self,
            rule,
            Self::files,
        )?))
    }

    fn file_lists(&self) -> Vec<FileList> {
        self.files().content()
    }

    fn loading(&self) -> Loading {
        self.loading
    }

    fn load_together(&self, indices: &[usize]) -> Option<Vec<Tensor<T>>> {
        mapping::load_all(
            indices,
            self.row_bytes(),
            |&later| self.prefetch(later),
            |&index| self.load(index),
        )
    }
}

impl<T> fmt::Debug for Array<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Array{:?}", self.shape)
    }
}
