//! One file's raw bytes.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;

use super::local::failed;
use crate::error::{Error, ErrorKind, Place, Result, retrying};
use crate::formats::input::ByteSource;
#[cfg(feature = "remote")]
use crate::formats::remote::{Object, ReadAhead};
use crate::formats::unreadable;

#[derive(Debug)]
pub struct DataFile {
    pub(in crate::formats) path: PathBuf,
    /// As it was when the file was listed.
    pub(in crate::formats) size: u64,
    pub(in crate::formats) is_from_folder: bool,
    pub(in crate::formats) backing: Backing,
}

#[derive(Debug)]
pub(in crate::formats) enum Backing {
    Local,
    #[cfg(feature = "remote")]
    Remote(Arc<Object>),
}

impl DataFile {
    pub(in crate::formats) fn blame(&self, error: Error) -> Error {
        error.at(Place::file(&self.path))
    }

    pub(in crate::formats) fn open_local(&self) -> Result<File> {
        let file = File::open(&self.path).map_err(failed(&self.path))?;
        match file.metadata().map_err(failed(&self.path))?.len() {
            size if size == self.size => Ok(file),
            size => Err(self.blame(unreadable(format!(
                "the file had {} bytes, and now has {size}",
                self.size
            )))),
        }
    }

    /// Fills `out` from `offset` on. `handle` is opened if need be.
    fn read_local(&self, handle: &mut Option<File>, offset: u64, out: &mut [u8]) -> Result<()> {
        retrying(|| {
            let mut file = handle.take().map_or_else(|| self.open_local(), Ok)?;
            let read = file
                .seek(SeekFrom::Start(offset))
                .and_then(|_| file.read_exact(out));
            *handle = read.is_ok().then_some(file);
            read.map_err(|cause| match cause.kind() {
                io::ErrorKind::UnexpectedEof => {
                    self.blame(unreadable("the file shrank while it was read"))
                }
                _ => self.blame(Error::new(ErrorKind::Io, cause)),
            })
        })
    }

    /// Reads parts of the file. Remote ones are fetched at the same time.
    pub(in crate::formats) fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        if let Some(range) = ranges
            .iter()
            .find(|range| range.start > range.end || range.end > self.size)
        {
            return Err(self.blame(unreadable(format!(
                "the bytes {range:?} lie outside the file"
            ))));
        }
        match &self.backing {
            #[cfg(feature = "remote")]
            Backing::Remote(object) => object
                .read_ranges(ranges)
                .map_err(|error| self.blame(error)),
            Backing::Local => {
                let mut handle = None;
                let read = |range: &Range<u64>| {
                    let mut bytes = vec![0; (range.end - range.start) as usize];
                    self.read_local(&mut handle, range.start, &mut bytes)
                        .map(|()| bytes.into())
                };
                ranges.iter().map(read).collect()
            }
        }
    }

    /// Reads from the start. A `frugal` reader is one of thousands: it
    /// holds no descriptor, and reads less far ahead.
    pub(in crate::formats) fn stream(self: &Arc<Self>, frugal: bool) -> Box<dyn ByteSource> {
        match &self.backing {
            #[cfg(feature = "remote")]
            Backing::Remote(object) => Box::new(ReadAhead::new(object, frugal)),
            Backing::Local => Box::new(LocalStream {
                file: self.clone(),
                handle: None,
                offset: 0,
                frugal,
            }),
        }
    }
}

struct LocalStream {
    file: Arc<DataFile>,
    handle: Option<File>,
    offset: u64,
    frugal: bool,
}

impl Read for LocalStream {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = self
            .file
            .size
            .saturating_sub(self.offset)
            .min(out.len() as u64);
        if len > 0 {
            let read =
                self.file
                    .read_local(&mut self.handle, self.offset, &mut out[..len as usize]);
            read.map_err(io::Error::other)?;
        }
        self.handle.take_if(|_| self.frugal);
        self.offset += len;
        Ok(len as usize)
    }
}

impl ByteSource for LocalStream {
    fn jump(&mut self, offset: u64) -> bool {
        self.offset = offset;
        true
    }
}
