//! A column's bytes, in the form that the `parquet` crate reads.

use std::io::{self, Read};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::{Buf, Bytes};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::reader::{ChunkReader, Length};

use super::faults::check_size;
use super::thrift::page_bytes;
use crate::error::{Error, Result};
use crate::io::Section;

#[derive(Clone)]
pub(super) struct ColumnBytes {
    state: Arc<Mutex<State>>,
    limit: usize,
    /// Whether `get_bytes` is asked for each page together with its header.
    pub(super) is_indexed: bool,
}

struct State {
    section: Section,
    unpacked_bytes: usize,
    /// Why a read has failed. The crate would reduce that to its text.
    failure: Option<Error>,
}

impl ColumnBytes {
    /// `limit` bounds a page's size.
    pub(super) fn new(section: Section, limit: usize, is_indexed: bool) -> Self {
        let state = State {
            section,
            unpacked_bytes: 0,
            failure: None,
        };
        Self {
            state: Arc::new(Mutex::new(state)),
            limit,
            is_indexed,
        }
    }

    /// The size that the header which was read last gives its page, once that is unpacked.
    pub(super) fn unpacked_bytes(&self) -> usize {
        self.state().unpacked_bytes
    }

    /// Puts the failure of a read in place of the error that the crate has made of it.
    pub(super) fn explain(&self, cause: ParquetError) -> ParquetError {
        let failure = self.state().failure.take();
        failure.map_or(cause, |ours| ParquetError::External(ours.into()))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn with<T>(&self, read: impl FnOnce(&mut Section) -> Result<T>) -> ParquetResult<T> {
        let mut state = self.state();
        read(&mut state.section).map_err(|error| {
            state.failure = Some(error);
            ParquetError::General("stopped".into())
        })
    }

    /// Refuses the page whose header is at `offset`, if it would unpack to over the limit.
    fn check_header(&self, offset: u64) -> ParquetResult<()> {
        // No header is shorter than this, and it covers the size.
        const PREFIX: usize = 8;
        let bytes = self.with(|section| {
            let bytes = page_bytes(&section.peek(offset, PREFIX)?).unwrap_or(0);
            check_size("a page", bytes, self.limit).map(|()| bytes)
        })?;
        self.state().unpacked_bytes = bytes as usize;
        Ok(())
    }
}

impl Length for ColumnBytes {
    /// A page reader takes its bounds from the footer, and never asks for this.
    fn len(&self) -> u64 {
        u64::MAX
    }
}

impl ChunkReader for ColumnBytes {
    type T = HeaderBytes;

    fn get_read(&self, start: u64) -> ParquetResult<HeaderBytes> {
        Ok(HeaderBytes {
            column: self.clone(),
            start,
            offset: start,
            buffered: Bytes::new(),
        })
    }

    fn get_bytes(&self, start: u64, len: usize) -> ParquetResult<Bytes> {
        if self.is_indexed {
            self.check_header(start)?;
        }
        self.with(|section| {
            check_size("a page", len as u64, self.limit)?;
            section.take(start, len)
        })
    }
}

/// Reads a page's header. It does nothing until it is read from, as the crate also makes one where
/// it has the header already.
pub(super) struct HeaderBytes {
    column: ColumnBytes,
    start: u64,
    /// The offset just after `buffered`.
    offset: u64,
    buffered: Bytes,
}

impl HeaderBytes {
    fn refill(&mut self) -> ParquetResult<()> {
        if self.offset == self.start {
            self.column.check_header(self.start)?;
        }
        self.buffered = self.column.with(|section| section.peek(self.offset, 1))?;
        self.offset += self.buffered.len() as u64;
        Ok(())
    }
}

impl Read for HeaderBytes {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.buffered.is_empty() && !out.is_empty() {
            self.refill().map_err(io::Error::other)?;
        }
        (&mut self.buffered).reader().read(out)
    }
}
