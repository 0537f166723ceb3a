//! One of the interleaved sequences of files, read chunk by chunk.

use std::sync::Arc;
use std::task::{Context, Poll};

use super::deal::Share;
use super::{FileOffset, Format, OpenFile, Reader, Record, RecordPlace, Shards};
use crate::error::{Place, Result, catch_panic, unreadable};
use crate::exec::Branch;
use crate::io::{ByteSource, DataFile};
use crate::protocol::Origin;

const CHUNK_RECORDS: usize = 1024;
const CHUNK_BYTES: usize = 256 << 10;

/// Some records from one file, which may be followed by the file's end.
pub(super) struct Chunk<T> {
    pub(super) file: Arc<DataFile>,
    pub(super) records: std::vec::IntoIter<Record<T>>,
    bytes: usize,
    /// This is set if the file ends after these records, whether cleanly or with an error.
    pub(super) end: Option<Result<()>>,
}

/// Reads its files one after another. It is one branch of a `BranchScheduler`.
pub(super) struct FileSequence<F: Format> {
    shards: Arc<Shards<F>>,
    /// The files that have not been finished, the current one last.
    files: Vec<(usize, Share)>,
    /// Where to start reading the current file.
    start: FileOffset,
    reader: Option<F::Reader>,
    /// The next file's bytes. If it is remote, they are already being fetched.
    upcoming: Option<Box<dyn ByteSource>>,
    /// Whether it runs on its consumer's thread. There may be many such sequences, so each reads
    /// one record at a time and holds little memory.
    is_inline: bool,
}

impl<F: Format> FileSequence<F> {
    pub(super) fn new(
        shards: &Arc<Shards<F>>,
        mut files: Vec<(usize, Share)>,
        start: FileOffset,
        is_inline: bool,
    ) -> Self {
        files.reverse();
        Self {
            shards: shards.clone(),
            files,
            start,
            reader: None,
            upcoming: None,
            is_inline,
        }
    }

    fn open(&mut self, file: &Arc<DataFile>, share: Share) -> Result<F::Reader> {
        let bytes = self
            .upcoming
            .take()
            .unwrap_or_else(|| file.stream(self.is_inline));
        if let (true, [.., (next, _), _]) = (F::IS_SEQUENTIAL && !self.is_inline, &self.files[..]) {
            self.upcoming
                .insert(self.shards.files.0[*next].stream(false))
                .start_fetching();
        }
        let (file, start) = (file.clone(), std::mem::take(&mut self.start));
        let max_record_bytes = self.shards.max_record_bytes;
        let opened = self.shards.format.open(OpenFile {
            file,
            bytes,
            start,
            share,
            max_record_bytes,
            low_memory: self.is_inline,
        });
        // The file was readable up to `start` when the checkpoint was taken. To skip it now would
        // lose samples, so make the error fatal.
        opened.map_err(
            |error| match error.is_skippable() && start != FileOffset::default() {
                true => unreadable("the file has changed since the checkpoint was taken"),
                false => error,
            },
        )
    }

    /// Reads one chunk into `records`, and returns whether the file has ended.
    fn read(
        &mut self,
        file: &Arc<DataFile>,
        share: Share,
        records: &mut Vec<Record<F::Item>>,
    ) -> Result<bool> {
        let reader = match self.reader.take() {
            Some(reader) => reader,
            None => self.open(file, share)?,
        };
        let (reader, mut bytes) = (self.reader.insert(reader), 0);
        let most = if self.is_inline { 1 } else { CHUNK_RECORDS };
        while records.len() < most && bytes < CHUNK_BYTES {
            let Some(record) = reader.next()? else {
                return Ok(true);
            };
            bytes += record.bytes;
            records.push(record);
        }
        Ok(false)
    }
}

impl<F: Format> Branch for FileSequence<F> {
    type Chunk = Chunk<F::Item>;

    fn bytes(chunk: &Self::Chunk) -> usize {
        chunk.bytes
    }

    fn poll_chunk(&mut self, _: &mut Context<'_>) -> Poll<(Self::Chunk, bool)> {
        // The scheduler starts every sequence, even one with no file left. The consumer never asks
        // that one for a chunk, so it can stay pending.
        let Some(&(index, share)) = self.files.last() else {
            return Poll::Pending;
        };
        let (file, mut records) = (self.shards.files.0[index].clone(), Vec::new());
        let end = match catch_panic(|| self.read(&file, share, &mut records)) {
            Ok(false) => None,
            ended => {
                (self.reader, _) = (None, self.files.pop());
                Some(ended.map(drop))
            }
        };
        let is_fatal = matches!(&end, Some(Err(error)) if !error.is_skippable());
        let bytes = records.iter().map(|record| record.bytes).sum();
        let records = records.into_iter();
        Poll::Ready((
            Chunk {
                file,
                records,
                bytes,
                end,
            },
            !is_fatal && !self.files.is_empty(),
        ))
    }
}

/// Turns a record's number or key into the `Place` that an error reports.
pub(super) struct InFile(pub(super) Arc<DataFile>, pub(super) RecordPlace);

impl Origin for InFile {
    fn place(&self, index: u64) -> Place {
        let place = match &self.1 {
            RecordPlace::Line(_) => RecordPlace::Line(index).place(),
            RecordPlace::Row(_) => RecordPlace::Row(index).place(),
            key @ RecordPlace::Key(_) => key.place(),
        };
        place.or(Place::file(&self.0.path))
    }
}
