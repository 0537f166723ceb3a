//! Random access to the records of plain files, through an index of their offsets.

use std::collections::VecDeque;
use std::fmt::Debug;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use super::windowed::Scattered;
use super::{FileOffset, Format, Frames, OpenFile, Reader, Reopener, Shards};
use crate::checkpoint::{BlankLines, FileList};
use crate::dataset::{Dataset, Lineage, Loading, out_of_bounds};
use crate::error::{BoxError, Result, unreadable};
use crate::formats::folder::Files;
use crate::io::DataFile;

impl<F: Format> Shards<F> {
    /// Finds every record, and returns them as a [`Dataset`], which can be shuffled as a whole.
    ///
    /// It reads all the files once, without decoding, and blocks meanwhile. It keeps 12 bytes for
    /// each record. Loading a record then takes one read or request. A bad record keeps its index,
    /// and is a bad sample when it is loaded.
    ///
    /// Of Parquet and Arrow it reads only the footers or headers. Loading a row then unpacks the
    /// pages or the batch that it lies in, unless they are among the last 128 MiB. So for an epoch
    /// of more data than that, [`shuffle`](Self::shuffle) is much faster.
    ///
    /// ```
    /// use feedrail::formats::JsonLines;
    /// use feedrail::prelude::*;
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("a.jsonl");
    /// std::fs::write(&path, "[1]\n[2, 3]\n\n[4]\n")?;
    /// let documents = JsonLines::<Vec<u32>>::open(&path)?.indexed()?;
    /// assert_eq!((documents.len(), documents.load(1)?), (3, vec![2, 3]));
    /// assert_eq!(documents.shuffle().epochs(2).pipeline().blocking().count(), 6);
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a file cannot be read, or is compressed as a whole or UTF-16: [`loaded`](Self::loaded)
    /// takes those. If an order or a share has been set, which the data set's own methods do.
    pub fn indexed(self) -> Result<impl Dataset<Item = F::Item> + Debug + use<F>> {
        self.check_is_whole("indexed")?;
        if !F::IS_SEQUENTIAL {
            // No run that could go on over a refused list has indexed a file of columns.
            self.files.check()?;
        }
        self.into_dataset(|shards, list| {
            Ok(match F::IS_SEQUENTIAL {
                true => Box::new(shards.index(list)?) as Box<dyn Dataset<Item = F::Item>>,
                false => Box::new(Scattered::new(shards, list)?),
            })
        })
    }

    fn index(self: &Arc<Self>, list: &Files) -> Result<Indexed<F>> {
        let (mut ends, mut files, mut is_reframed) = (Vec::new(), Vec::new(), false);
        for file in list.0.iter() {
            let scanned = self.scan(file, &mut ends);
            let (reader, reopener) = scanned.map_err(|error| file.annotate(error))?;
            is_reframed |= reader.differs_from_earlier();
            files.push((ends.len(), reopener));
        }
        ends.shrink_to_fit();
        Ok(Indexed {
            shards: self.clone(),
            list: list.clone(),
            is_local: list.is_local(),
            identity: Self::dataset_identity(list, is_reframed),
            ends,
            files,
        })
    }

    /// Notes where each record of `file` ends.
    fn scan(
        &self,
        file: &Arc<DataFile>,
        ends: &mut Vec<End>,
    ) -> Result<(F::Reader, Reopener<F::Reader>)> {
        let whole = OpenFile::whole(file, FileOffset::default(), self.max_record_bytes);
        let mut reader = self.format.open(whole)?;
        let reopener = reader.reopener().ok_or_else(|| {
            unreadable("a compressed or UTF-16 file cannot be indexed; use `shuffle()` or `loaded`")
        })?;
        let mut frames = reader.frames(0);
        loop {
            match reader.frame(&mut frames) {
                Ok(true) => ends.push(End::new(reader.cursor())),
                Ok(false) => return Ok((reader, reopener)),
                // The file is cut short, which counts as one more bad record.
                Err(error) if error.is_skippable() => {
                    let is_partway = true;
                    ends.push(End::new(FileOffset {
                        is_partway,
                        ..reader.cursor()
                    }));
                    return Ok((reader, reopener));
                }
                Err(error) => return Err(error),
            }
            if frames.size().0 > 256 || frames.size().1 > 64 << 10 {
                frames = reader.frames(80 << 10);
            }
        }
    }
}

/// The position after a record: 56 bits of offset, 39 of lines, and whether it is partway.
#[derive(Clone, Copy)]
struct End([u8; 12]);

impl End {
    fn new(at: FileOffset) -> Self {
        let bits =
            u128::from(at.offset) | u128::from(at.lines << 1 | u64::from(at.is_partway)) << 56;
        Self(std::array::from_fn(|byte| bits.to_le_bytes()[byte]))
    }

    fn offset(self, records: u64) -> FileOffset {
        let mut bytes = [0; 16];
        bytes[..12].copy_from_slice(&self.0);
        let bits = u128::from_le_bytes(bytes);
        FileOffset {
            offset: bits as u64 & ((1 << 56) - 1),
            lines: (bits >> 57) as u64,
            records,
            is_partway: bits >> 56 & 1 == 1,
        }
    }
}

struct Indexed<F: Format> {
    shards: Arc<Shards<F>>,
    list: Files,
    is_local: bool,
    identity: String,
    ends: Vec<End>,
    /// For each file, the number of records in it and in those before it, and how to read one.
    files: Vec<(usize, Reopener<F::Reader>)>,
}

impl<F: Format> Indexed<F> {
    fn file_of(&self, index: usize) -> usize {
        self.files.partition_point(|&(end, _)| end <= index)
    }

    fn number_in(&self, part: usize, index: usize) -> usize {
        index - part.checked_sub(1).map_or(0, |before| self.files[before].0)
    }

    /// Where a record starts, and its bytes if they are all that it takes. A file's first record follows a
    /// header, and the bytes of a refused one have no clear end.
    fn find(&self, part: usize, index: usize) -> (FileOffset, Option<Range<u64>>) {
        let number @ 1.. = self.number_in(part, index) else {
            return (FileOffset::default(), None);
        };
        let (start, end) = (
            self.ends[index - 1].offset(number as u64),
            self.ends[index].offset(0),
        );
        (
            start,
            (!start.is_partway && !end.is_partway).then_some(start.offset..end.offset),
        )
    }

    fn read(&self, part: usize, index: usize) -> Result<F::Item> {
        let (file, shards) = (&self.list.0[part], &self.shards);
        first_of(match self.find(part, index) {
            (start, None) => {
                (shards.format).open(OpenFile::whole(file, start, shards.max_record_bytes))?
            }
            (start, Some(span)) => {
                self.files[part].1(file.read_ranges(&[span])?.remove(0).into(), start)
            }
        })
    }

    /// Reads records of one file, which is opened and checked once.
    fn read_all(
        &self,
        part: usize,
        indices: impl Iterator<Item = usize> + Clone,
    ) -> Result<Vec<F::Item>> {
        let spans = Vec::from_iter(indices.clone().filter_map(|index| self.find(part, index).1));
        let mut bytes = self.list.0[part].read_ranges(&spans)?.into_iter();
        let read = |index| match self.find(part, index) {
            (_, None) => self.read(part, index),
            (start, Some(_)) => first_of(self.files[part].1(
                bytes.next().unwrap_or_default().into(),
                start,
            )),
        };
        indices.map(read).collect()
    }
}

fn first_of<R: Reader>(mut reader: R) -> Result<R::Item> {
    let (mut frames, mut decoded) = (reader.frames(0), VecDeque::new());
    reader.frame(&mut frames)?;
    frames.decode_next(&mut decoded);
    let changed = || unreadable("the file has changed since it was indexed");
    let record = decoded.pop_front().ok_or_else(changed)?;
    record.item.map_err(|error| record.at.annotate(error))
}

impl<F: Format> Dataset for Indexed<F> {
    type Item = F::Item;

    fn len(&self) -> usize {
        self.ends.len()
    }

    fn load(&self, index: usize) -> Result<F::Item, BoxError> {
        let part = self.file_of(index);
        let file = self.list.0.get(part);
        let file = file.ok_or_else(|| out_of_bounds(index, self.len()))?;
        Ok(self
            .read(part, index)
            .map_err(|error| file.annotate(error))?)
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        Some(self.list.0.get(self.file_of(index))?.path.clone())
    }

    fn lineage(&self) -> &dyn Lineage<Self::Item> {
        self
    }

    fn identity(&self) -> String {
        self.identity.clone()
    }
}

impl<F: Format> Lineage<F::Item> for Indexed<F> {
    fn row_in_file(&self, index: usize) -> Option<u64> {
        Some(self.number_in(self.file_of(index), index) as u64)
    }

    fn loading(&self) -> Loading {
        match self.is_local {
            true => Loading::InBatches,
            false => Loading::Singly,
        }
    }

    fn load_together(&self, indices: &[usize]) -> Option<Vec<F::Item>> {
        let mut sorted = Vec::from_iter(indices.iter().copied().zip(0..));
        sorted.sort_unstable();
        if sorted.last().is_some_and(|&(index, _)| index >= self.len()) {
            return None;
        }
        let mut samples = Vec::from_iter(indices.iter().map(|_| None));
        for run in sorted.chunk_by(|a, b| self.file_of(a.0) == self.file_of(b.0)) {
            let read = self.read_all(self.file_of(run[0].0), run.iter().map(|it| it.0));
            (run.iter().zip(read.ok()?)).for_each(|(&(_, at), sample)| samples[at] = Some(sample));
        }
        samples.into_iter().collect()
    }

    fn before_appending(&self, was: &str) -> Option<(usize, String)> {
        let (files, identity) = self.list.before_appending(&self.identity, was)?;
        Some((self.files[files - 1].0, identity))
    }

    fn file_lists(&self) -> Vec<FileList> {
        let blank_lines = (0..if F::PAIRS_BY_LINE { self.len() } else { 0 }).filter_map(|index| {
            let (file, line) = (self.file_of(index), |index: usize| {
                self.ends[index].offset(0).lines
            });
            let last_line = if self.number_in(file, index) == 0 {
                0
            } else {
                line(index - 1)
            };
            BlankLines::between(last_line, line(index), file, index)
        });
        vec![FileList::new(self.list.clone()).leaving_out(blank_lines.collect())]
    }
}
