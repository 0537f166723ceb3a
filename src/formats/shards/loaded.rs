//! Random access to the records of any files, by keeping them all in memory.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::Debug;
use std::path::PathBuf;
use std::sync::Arc;

use super::{FileOffset, Format, Frames, OpenFile, Reader, Shards};
use crate::checkpoint::{BlankLines, FileList};
use crate::dataset::{self, Dataset, Lineage, out_of_bounds};
use crate::error::{BoxError, Error, Place, Result, bad_sample};
use crate::formats::arrays::locate;
use crate::formats::folder::Files;
use crate::io::DataFile;

impl<F: Format<Item: Clone + Sync>> Shards<F> {
    /// Decodes every record into memory, and returns them as a [`Dataset`], which can be shuffled
    /// as a whole. It blocks meanwhile.
    ///
    /// This suits small compressed files, which cannot be [`indexed`](Self::indexed).
    /// A record counts as its unpacked bytes and the size of its type. A bad record keeps its
    /// index, and is a bad sample when it is loaded.
    ///
    /// ```no_run
    /// use feedrail::formats::JsonLines;
    /// use feedrail::prelude::*;
    ///
    /// let chats = JsonLines::<Vec<String>>::open("chats.jsonl.gz")?.loaded(1 << 30)?;
    /// let (train, held_out) = chats.split(0.9, 7)?;
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As soon as the records take over `max_bytes`, or a file cannot be read. If an order or a
    /// share has been set, which the data set's own methods do.
    pub fn loaded(self, max_bytes: usize) -> Result<impl Dataset<Item = F::Item> + Debug + use<F>> {
        self.check_is_whole("loaded")?;
        self.into_dataset(move |shards, files| shards.load_all(files, max_bytes))
    }

    fn load_all(&self, files: &Files, max_bytes: usize) -> Result<Loaded<F::Item>> {
        let mut loaded = Loaded {
            records: Vec::new(),
            faults: BTreeMap::new(),
            files: files.clone(),
            ends: Vec::new(),
            blank_lines: Vec::new(),
            is_reframed: false,
            identity: String::new(),
        };
        let mut bytes = 0;
        for file in files.0.iter() {
            let read = self.load_file(file, &mut loaded, (&mut bytes, max_bytes));
            let read = read.or_else(|error| loaded.add_fault(error));
            read.map_err(|error| file.annotate(error))?;
            loaded.ends.push(loaded.records.len());
        }
        loaded.records.shrink_to_fit();
        loaded.identity = Self::dataset_identity(files, loaded.is_reframed);
        Ok(loaded)
    }

    fn load_file(
        &self,
        file: &Arc<DataFile>,
        into: &mut Loaded<F::Item>,
        (bytes, max_bytes): (&mut usize, usize),
    ) -> Result<()> {
        let whole = OpenFile::whole(file, FileOffset::default(), self.max_record_bytes);
        let (mut reader, mut decoded) = (self.format.open(whole)?, VecDeque::new());
        loop {
            let (mut frames, last_line) = (reader.frames(0), reader.cursor().lines);
            let has_more = reader.frame(&mut frames);
            into.is_reframed |= reader.differs_from_earlier();
            if !has_more? {
                return Ok(());
            }
            if F::PAIRS_BY_LINE {
                let (line, file, next) =
                    (reader.cursor().lines, into.ends.len(), into.records.len());
                into.blank_lines
                    .extend(BlankLines::between(last_line, line, file, next));
            }
            let (records, size) = frames.size();
            *bytes = bytes.saturating_add(size + records * size_of::<F::Item>());
            if *bytes > max_bytes {
                return Err(Error::config(format!(
                    "the records take over {max_bytes} bytes; raise the limit of `loaded`, or \
                     stream them with `shuffle()`"
                )));
            }
            while frames.decode_next(&mut decoded) {}
            for record in decoded.drain(..) {
                match record.item {
                    Ok(item) => into.records.push(Some(item)),
                    Err(error) => into.add_fault(record.at.annotate(error))?,
                }
            }
        }
    }
}

struct Loaded<T> {
    records: Vec<Option<T>>,
    /// What is wrong with each record that is `None`.
    faults: BTreeMap<usize, (String, Place)>,
    files: Files,
    /// For each file, the number of records in it and in those before it.
    ends: Vec<usize>,
    blank_lines: Vec<BlankLines>,
    is_reframed: bool,
    identity: String,
}

impl<T> Loaded<T> {
    /// Adds a bad record, or passes on an error that is worse than that.
    fn add_fault(&mut self, error: Error) -> Result<()> {
        if !error.is_skippable() {
            return Err(error);
        }
        let place = error.place().cloned().unwrap_or_default();
        let fault = (error.get_ref().to_string(), place);
        self.faults.insert(self.records.len(), fault);
        self.records.push(None);
        Ok(())
    }
}

impl<T: Clone + Send + Sync + 'static> Dataset for Loaded<T> {
    type Item = T;

    fn len(&self) -> usize {
        self.records.len()
    }

    fn load(&self, index: usize) -> Result<T, BoxError> {
        let record = self.records.get(index);
        let record = record.ok_or_else(|| out_of_bounds(index, self.len()))?;
        record.clone().ok_or_else(|| {
            let (cause, place) = self.faults[&index].clone();
            bad_sample(cause)
                .at(place)
                .at(dataset::place(self, index))
                .into()
        })
    }

    fn is_in_memory(&self) -> bool {
        true
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        Some(self.files.0.get(locate(&self.ends, index).0)?.path.clone())
    }

    fn lineage(&self) -> &dyn Lineage<Self::Item> {
        self
    }

    fn identity(&self) -> String {
        self.identity.clone()
    }
}

impl<T: Clone + Send + Sync + 'static> Lineage<T> for Loaded<T> {
    fn row_in_file(&self, index: usize) -> Option<u64> {
        Some(locate(&self.ends, index).1 as u64)
    }

    fn before_appending(&self, was: &str) -> Option<(usize, String)> {
        let (files, identity) = self.files.before_appending(&self.identity, was)?;
        Some((self.ends[files - 1], identity))
    }

    fn file_lists(&self) -> Vec<FileList> {
        vec![FileList::new(self.files.clone()).leaving_out(self.blank_lines[..].into())]
    }
}
