//! Random access to the rows of Arrow files, which are used where they lie.

use std::collections::VecDeque;
use std::fmt::Debug;
use std::marker::PhantomData;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use bytes::Bytes;
use serde::de::DeserializeOwned;

use super::head::{Head, Scattered};
use super::index::{Index, read_dictionaries};
use super::message::{ReadAt, damaged};
use super::{Arrow, ArrowFormat};
use crate::checkpoint::FileList;
use crate::dataset::{Dataset, Lineage, Loading, out_of_bounds};
use crate::error::{BoxError, Result, warning};
use crate::formats::arrays::mapping::{self, Mapping};
use crate::formats::arrays::{ends_of, locate};
use crate::formats::columnar::{Fields, Prepared};
use crate::formats::folder::{Files, Origin};
use crate::formats::shards::RecordPlace;
use crate::io::DataFile;

/// How much is kept of the batches that had to be read or unpacked. The last one always is.
const COPIED_BYTES: u64 = 256 << 20;

impl<T: DeserializeOwned + Send + 'static> Arrow<T> {
    /// Maps the files, and returns their rows as a [`Dataset`], which can be shuffled as a whole.
    ///
    /// It reads each batch's header, and blocks meanwhile. A batch is checked when its first row is
    /// loaded. Loading fails once a file has been written to or replaced.
    ///
    /// A file that is remote or compressed cannot be used where it lies. A row of such a file takes
    /// its whole batch, unless that is among the last 256 MiB, and so a larger one warns.
    ///
    /// ```
    /// use feedrail::formats::{Arrow, Files};
    /// use feedrail::prelude::*;
    ///
    /// # let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/fixtures/saved");
    /// let files = Files::find(folder)?.split("train")?;
    /// let reviews = Arrow::<(String,)>::open(files)?.columns(["text"]).memory_mapped()?;
    /// assert_eq!((reviews.len(), &*reviews.load(17)?.0), (30, "review 17"));
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a file is cut short, has a damaged header or lacks a column. If an order or a share has
    /// been set, which the data set's own methods do.
    pub fn memory_mapped(self) -> Result<impl Dataset<Item = T> + Debug + use<T>> {
        self.check_is_whole("memory_mapped")?;
        self.into_dataset(|shards, list| shards.map_files(list))
    }

    fn map_files(&self, list: &Files) -> Result<Mapped<T>> {
        let (mut files, mut spare) = (Vec::new(), mapping::allowance());
        for file in list.0.iter() {
            let is_mapped = file.is_local() && spare > 0;
            spare -= usize::from(is_mapped);
            let opened = MappedFile::open(file, is_mapped, &self.format);
            files.push(opened.map_err(|error| file.annotate(error))?);
        }
        let mut copied = files.iter().filter(|file| file.in_place.is_empty());
        if copied.clone().map(|file| file.file.size).sum::<u64>() > COPIED_BYTES
            && let Some(first) = copied.next()
        {
            warning!(
                "{} is remote, compressed or not mapped, so a row in random order takes its whole \
                 batch; `shuffle()` on the reader is much faster",
                first.file.path.display()
            );
        }
        let ends = ends_of(files.iter().map(|file| file.index.rows() as usize));
        let bytes = files.iter().map(|file| file.file.size).sum();
        Ok(Mapped {
            row_bytes: bytes as usize / ends.last().map_or(1, |&rows| rows.max(1)),
            loading: match files.iter().all(|file| file.map.is_some()) {
                true => Loading::of_memory(bytes),
                false => Loading::Singly,
            },
            ends,
            files,
            copies: Mutex::default(),
            limit: self.max_record_bytes,
            identity: Self::dataset_identity(list, false),
            origin: list.1.clone(),
            row: PhantomData,
        })
    }
}

struct MappedFile {
    file: Arc<DataFile>,
    /// It is `None` if batches take memory of their own.
    map: Option<Arc<Mapping>>,
    head: Head,
    index: Index,
    fields: Arc<Fields>,
    /// Each batch once it has been checked. It is empty if batches take memory of their own.
    in_place: Vec<OnceLock<Prepared>>,
}

impl ReadAt for Bytes {
    fn read_at(&mut self, offset: u64, len: usize) -> Result<Bytes> {
        Ok(self.slice(offset as usize..offset as usize + len))
    }
}

impl MappedFile {
    fn open<T: DeserializeOwned>(
        file: &Arc<DataFile>,
        is_mapped: bool,
        format: &ArrowFormat<T>,
    ) -> Result<Self> {
        let (head, mut index, mut bytes) =
            (Head::read(file)?, Index::default(), Scattered::new(file));
        index.extend(&head, &mut bytes, |_| false)?;
        head.message(&mut bytes, index.next)?;
        let is_mapped = is_mapped && !index.needs_copies;
        let map = if is_mapped { Mapping::of(file)? } else { None };
        let is_in_place = map.is_some();
        Ok(Self {
            file: file.clone(),
            fields: format.fields(file, &head.schema, index.rows() > 0)?.into(),
            in_place: Vec::from_iter(
                index
                    .batches
                    .iter()
                    .filter(|_| is_in_place)
                    .map(|_| OnceLock::new()),
            ),
            map,
            head,
            index,
        })
    }

    /// Decodes the batch at `place`, and returns its size too.
    fn decode(&self, place: usize, limit: usize) -> Result<(Prepared, u64)> {
        let (head, offset) = (&self.head, self.index.batches[place].bytes.start);
        let bytes: &mut dyn ReadAt = match &self.map {
            Some(map) => &mut map.view(),
            None => &mut Scattered::new(&self.file),
        };
        let needed = self.index.dictionaries_at(head, offset);
        let dictionaries = read_dictionaries(head, (bytes, self.file.size), &needed, limit)?;
        let message = head
            .message(bytes, offset)?
            .ok_or_else(|| damaged("a batch is missing"))?;
        let chosen = (&head.schema, &self.fields.indices()[..]);
        let (batch, size) = message.batch(bytes, chosen, &dictionaries, limit)?;
        Ok((
            Prepared::new(self.fields.arrange(batch)?, self.fields.clone())?,
            size,
        ))
    }
}

/// A batch that takes memory of its own, behind its file and its place there.
struct Copied {
    key: (usize, usize),
    batch: Arc<Prepared>,
    size: u64,
}

/// A file, a batch of it, and a row of that.
type Spot = (usize, usize, usize);

struct Mapped<T> {
    files: Vec<MappedFile>,
    /// For each file, the number of rows in it and in those before it.
    ends: Arc<[usize]>,
    /// The newest comes first.
    copies: Mutex<VecDeque<Copied>>,
    limit: usize,
    identity: String,
    origin: Origin,
    loading: Loading,
    /// The size of an average row in the files.
    row_bytes: usize,
    row: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned> Mapped<T> {
    fn find(&self, index: usize) -> Option<Spot> {
        let (part, row) = locate(&self.ends, index);
        let batches = &self.files.get(part)?.index;
        let place = batches.place_of(row as u64);
        Some((
            part,
            place,
            row - batches.batches[place].rows.start as usize,
        ))
    }

    /// Calls `read`, which may look at a file's mapped bytes.
    fn within<R>(&self, part: usize, mut read: impl FnMut() -> Result<R>) -> Result<R> {
        match &self.files[part].map {
            Some(map) => map.read(|_| read()),
            None => read(),
        }
    }

    /// Has `fetch` start to load a row, if its batch has been checked.
    fn prefetch(&self, &(part, place, row): &Spot, fetch: impl Fn(&Prepared, usize)) {
        let file = &self.files[part];
        if let Some((map, batch)) = file.map.as_ref().zip(file.in_place[place].get()) {
            map.peek(|| fetch(batch, row));
        }
    }

    fn read(&self, (part, place, row): Spot) -> Result<T> {
        let file = &self.files[part];
        let batch = match file.in_place.get(place).map(|slot| (slot, slot.get())) {
            Some((_, Some(batch))) => batch,
            Some((slot, None)) => {
                let (batch, _) = file.decode(place, self.limit)?;
                slot.get_or_init(|| batch)
            }
            None => &*self.copy(part, place)?,
        };
        batch.row(row)
    }

    fn copies(&self) -> MutexGuard<'_, VecDeque<Copied>> {
        self.copies.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn copy(&self, part: usize, place: usize) -> Result<Arc<Prepared>> {
        let key = (part, place);
        if let Some(copy) = self.copies().iter().find(|copy| copy.key == key) {
            return Ok(copy.batch.clone());
        }
        let (batch, size) = self.files[part].decode(place, self.limit)?;
        let (batch, mut copies, mut total) = (Arc::new(batch), self.copies(), size);
        copies.retain(|copy| {
            total += copy.size;
            total <= COPIED_BYTES
        });
        copies.push_front(Copied {
            key,
            batch: batch.clone(),
            size,
        });
        Ok(batch)
    }
}

impl<T: DeserializeOwned + Send + 'static> Dataset for Mapped<T> {
    type Item = T;

    fn len(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }

    fn load(&self, index: usize) -> Result<T, BoxError> {
        let spot = self
            .find(index)
            .ok_or_else(|| out_of_bounds(index, self.len()))?;
        let annotate = |error| {
            let row = RecordPlace::Row(locate(&self.ends, index).1 as u64);
            self.files[spot.0].file.annotate(row.annotate(error))
        };
        Ok(self.within(spot.0, || self.read(spot)).map_err(annotate)?)
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        Some(
            self.files
                .get(locate(&self.ends, index).0)?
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

impl<T: DeserializeOwned + Send + 'static> Lineage<T> for Mapped<T> {
    fn file_lists(&self) -> Vec<FileList> {
        let files = self.files.iter().map(|mapped| mapped.file.clone());
        Files(files.collect(), self.origin.clone()).content()
    }

    fn loading(&self) -> Loading {
        self.loading
    }

    fn load_together(&self, indices: &[usize]) -> Option<Vec<T>> {
        let spots = indices.iter().map(|&index| self.find(index));
        let spots: Vec<_> = spots.collect::<Option<_>>()?;
        (spots.iter()).for_each(|spot| self.prefetch(spot, Prepared::prefetch_offsets));
        let load = |&spot: &Spot| self.within(spot.0, || self.read(spot));
        mapping::load_all(
            &spots,
            self.row_bytes,
            |later| self.prefetch(later, Prepared::prefetch),
            load,
        )
    }
}
