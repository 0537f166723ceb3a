//! `Resident`, a data set that lives on a device.

use std::fmt;
use std::sync::Arc;

use super::columns::{AnyColumn, Column, Visit, not_a_table};
use super::failure::failure;
use super::{Device, DeviceBatch, DeviceTensor, Transfer, Upload};
use crate::checkpoint::FileList;
use crate::dataset::{BatchOf, Dataset, Lineage, out_of_bounds};
use crate::error::{BoxError, Error, ErrorKind, Result};
use crate::sync::Mutex;
use crate::tensor::{Buffers, Collate, Element, Tensor};

/// The samples are loaded in batches of about this size.
const CHUNK_BYTES: usize = 4 << 20;

/// A data set that is uploaded once, and whose batches are then gathered on the device.
///
/// It stands in for the data set that it was made from, with the same order, the same batches and
/// the same checkpoints. But its samples are only numbers of rows, and `to_device` copies those, at
/// four bytes each. For images, `augment_resident` also pads, crops and flips on the device.
///
/// Its clones share the device's memory, which is freed with the last of them. The host keeps a copy
/// of each field that is a single number, to check labels with.
///
/// ```
/// use feedrail::Resident;
/// use feedrail::prelude::*;
///
/// let device = Device::auto()?;
/// let samples = InMemory::from_iter((0..100u8).map(|label| ([f32::from(label); 8], label)));
/// let mut train = Resident::new(samples, &device)?.shuffle().batches(32).to_device(&device);
/// let (x, labels) = train.blocking_next().unwrap()?;
/// let (x, labels) = (x.readback()?.blocking_wait()?, labels.readback()?.blocking_wait()?);
/// assert_eq!(x.row(5), [f32::from(labels[5]); 8]);
/// # Ok::<(), feedrail::Error>(())
/// ```
///
/// # Which samples it takes
///
/// - Numbers and arrays of one shape, also in tuples or a [`sample!`](crate::sample), work as
///   above.
/// - `(Image, label)` pairs must all have one size. `augment_resident` then pads, crops, flips,
///   normalises and erases them, but does not resize, and takes no `Step`.
/// - Image files must be decoded first, with `Decoder::decode` in a [`try_map`](Dataset::try_map)
///   of the data set.
/// - Names, and lists of uneven length, cannot be resident. Keep those in a data set on the host,
///   and [`zip`](Dataset::zip) it to this one.
///
/// Each rank uploads all of the data, as its share differs from epoch to epoch.
pub struct Resident<T: Collate>(Arc<Table<T>>);

pub(crate) struct Table<T: Collate> {
    device: Device,
    len: usize,
    columns: Vec<AnyColumn>,
    /// A batch of one sample. Its `Transfer` builds each batch from the columns.
    pattern: Mutex<T::Batch>,
    identity: String,
    overlap: usize,
    files: Vec<FileList>,
}

impl<T: Collate<Batch: Transfer> + Send> Resident<T> {
    /// Loads all of `dataset` on every core, and copies it to `device`. It blocks until then.
    ///
    /// A sample is a number, an array or an `Image`, or a tuple or a [`sample!`](crate::sample) of
    /// those. All must have one shape.
    ///
    /// # Errors
    ///
    /// If the data does not fit on the device, which is known from its first sample. Also if there
    /// is no sample or over 2³² of them, one is bad, or they are not of that kind.
    pub fn new(dataset: impl Dataset<Item = T>, device: &Device) -> Result<Self> {
        let len = dataset.len();
        if len == 0 || u32::try_from(len - 1).is_err() {
            let cause = format!("a resident data set has from 1 to 2³² samples, not {len}");
            return Err(Error::config(cause));
        }
        let mut pattern = dataset.load_batch(&[0], &Buffers::new())?;
        let (mut columns, row_bytes) = allocate(&mut pattern, len, device)?;
        let (identity, overlap) = (dataset.identity(), dataset.lineage().overlap());
        let files = dataset.lineage().file_lists();
        let rows = (CHUNK_BYTES / row_bytes.max(1)).clamp(1, 1 << 14);
        for (chunk, start) in
            (dataset.in_order().batches(rows).into_iter()).zip((0..).step_by(rows))
        {
            let store = Visit::Store(columns.iter_mut(), start..len.min(start + rows));
            Upload::new(device, true).visit(&mut chunk?, store)?;
        }
        Ok(Self(Arc::new(Table {
            device: device.clone(),
            len,
            columns,
            pattern: Mutex::new(pattern),
            identity,
            overlap,
            files,
        })))
    }
}

/// Makes the columns for `len` samples like that of `pattern`, and returns a sample's size.
fn allocate(
    pattern: &mut impl Transfer,
    len: usize,
    device: &Device,
) -> Result<(Vec<AnyColumn>, usize)> {
    let (host, mut columns) = (Device::host(), Vec::new());
    let mut weighed = Upload::new(&host, false);
    pattern.transfer(&mut weighed)?;
    let bytes = weighed.bytes.saturating_mul(len);
    let too_large = |cause: String| {
        failure(format!(
            "the data set does not fit on {device}: its {len} samples take {bytes} bytes ({cause}); \
             leave `Resident` out, and `to_device` will upload each batch"
        ))
    };
    // The host would promise more memory than it has.
    if device.is_host() && bytes > crate::exec::usable_memory() {
        return Err(too_large("this process has less memory".into()));
    }
    match Upload::new(device, true).visit(pattern, Visit::Allocate(&mut columns, len)) {
        // A device that has failed cannot record a fence either.
        Err(error) if error.kind() == ErrorKind::Device && device.fence().is_ok() => {
            Err(too_large(error.to_string()))
        }
        allocated => allocated.map(|_| (columns, weighed.bytes)),
    }
}

impl<T: Collate> Table<T> {
    /// The values of the first column.
    #[cfg_attr(not(feature = "vision"), expect(dead_code))]
    pub(crate) fn first<E: Element>(&self) -> Result<&DeviceTensor<E>> {
        let column = self.columns[0].downcast_ref::<Column<E>>();
        Ok(&column.ok_or_else(not_a_table)?.values)
    }
}

impl<T: Collate> Dataset for Resident<T> {
    type Item = ResidentSample<T>;

    fn len(&self) -> usize {
        self.0.len
    }

    fn load(&self, index: usize) -> Result<Self::Item, BoxError> {
        let (table, index) = (self.0.clone(), self.row(index)?);
        Ok(ResidentSample { table, index })
    }

    fn load_batch(&self, indices: &[usize], buffers: &Buffers) -> Result<BatchOf<Self>> {
        let (table, mut rows) = (self.0.clone(), buffers.tensor(&[indices.len()])?);
        for (row, &index) in rows.iter_mut().zip(indices) {
            *row = self.row(index)?;
        }
        Ok(ResidentBatch { table, rows })
    }

    fn is_in_memory(&self) -> bool {
        true
    }

    fn lineage(&self) -> &dyn Lineage<Self::Item> {
        self
    }

    fn identity(&self) -> String {
        self.0.identity.clone()
    }
}

impl<T: Collate> Lineage<ResidentSample<T>> for Resident<T> {
    fn overlap(&self) -> usize {
        self.0.overlap
    }

    fn file_lists(&self) -> Vec<FileList> {
        self.0.files.clone()
    }
}

impl<T: Collate> Resident<T> {
    fn row(&self, index: usize) -> Result<u32> {
        match index < self.0.len {
            true => Ok(index as u32),
            false => Err(out_of_bounds(index, self.0.len)),
        }
    }
}

impl<T: Collate> Clone for Resident<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// A sample of a [`Resident`] data set. Its batch becomes a [`DeviceBatch<T>`] in `to_device`.
pub struct ResidentSample<T: Collate> {
    pub(crate) table: Arc<Table<T>>,
    index: u32,
}

/// The rows of a batch that is still to be gathered.
pub struct ResidentBatch<T: Collate> {
    pub(crate) table: Arc<Table<T>>,
    rows: Tensor<u32>,
}

impl<T: Collate> Collate for ResidentSample<T> {
    type Batch = ResidentBatch<T>;

    fn collate<'a>(
        samples: impl ExactSizeIterator<Item = &'a Self> + Clone,
        buffers: &Buffers,
    ) -> Result<Self::Batch> {
        let first = samples.clone().next().map(|first| &first.table);
        let is_shared = |table: &&_| (samples.clone()).all(|each| Arc::ptr_eq(&each.table, table));
        let table = first.filter(is_shared).cloned().ok_or_else(|| {
            Error::config(
                "a batch must come from one resident data set; `concat` the data sets before \
                 `Resident::new`, and take a `subset` for each source of a mix",
            )
        })?;
        let rows = Collate::collate(samples.map(|sample| &sample.index), buffers)?;
        Ok(ResidentBatch { table, rows })
    }
}

impl<T: Collate> ResidentBatch<T> {
    /// Uploads the rows' numbers, and gathers a `part` of the batch, which starts at the column
    /// `first`. It returns both.
    pub(crate) fn gather<P: Transfer>(
        &mut self,
        part: fn(&mut T::Batch) -> &mut P,
        first: usize,
        to: &mut Upload<'_>,
    ) -> Result<(DeviceTensor<u32>, P::OnDevice)> {
        let table = &self.table;
        if *to.device != table.device {
            return Err(Error::config(format!(
                "the data set is resident on {}, so its batches cannot go to {}",
                table.device, to.device
            )));
        }
        let share = to.share_of(Some(self.rows.len()))?;
        let rows = self.rows.transfer(to)?;
        let on_host = &self.rows[share.unwrap_or(0..rows.len())];
        let gather = Visit::Gather(table.columns[first..].iter(), &rows, on_host);
        let gathered = to.visit(part(&mut table.pattern.lock()), gather)?;
        Ok((rows, gathered))
    }
}

impl<T: Collate<Batch: Transfer>> Transfer for ResidentBatch<T> {
    type OnDevice = DeviceBatch<T>;

    fn transfer(&mut self, to: &mut Upload<'_>) -> Result<Self::OnDevice> {
        Ok(self.gather(|all| all, 0, to)?.1)
    }
}

impl<T: Collate> fmt::Debug for Resident<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Resident({} samples on {})", self.0.len, self.0.device)
    }
}

impl<T: Collate> fmt::Debug for ResidentSample<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ResidentSample").field(&self.index).finish()
    }
}

impl<T: Collate> fmt::Debug for ResidentBatch<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ResidentBatch").field(&self.rows).finish()
    }
}
