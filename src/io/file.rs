//! Reads the raw bytes of one file, local or remote.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bytes::Bytes;

use super::input::ByteSource;
#[cfg(feature = "remote")]
use super::remote::{Object, Pace, ReadAhead};
use super::version::{Part, Version};
use crate::checkpoint::Sample;
use crate::error::{Error, ErrorKind, Place, Result, retrying, unreadable};
use crate::sync::PerProcess;

#[derive(Debug)]
pub struct DataFile {
    pub(crate) path: PathBuf,
    /// The size in bytes when the file was listed.
    pub(crate) size: u64,
    pub(crate) found: Found,
    pub(crate) backing: Backing,
}

/// How a file came to be in a list. The number says how many of the last parts of its path were
/// listed, and so were not spelled out by the user.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Found {
    ByName,
    ByWildcard(usize),
    InFolder(usize),
}

#[derive(Debug)]
pub(crate) enum Backing {
    Local(Version),
    #[cfg(feature = "remote")]
    Remote(Arc<Object>),
}

impl DataFile {
    pub(crate) fn annotate(&self, error: Error) -> Error {
        error.at(Place::file(&self.path))
    }

    pub(crate) fn is_from_folder(&self) -> bool {
        matches!(self.found, Found::InFolder(_))
    }

    /// The file of this name in the same folder, if there is one. It blocks.
    pub(crate) fn sibling(&self, name: &str) -> Result<Option<Arc<Self>>> {
        let path = self.path.with_file_name(name);
        let (size, backing) = match &self.backing {
            Backing::Local(_) => match path.metadata() {
                Ok(metadata) => (metadata.len(), Backing::Local(Version::of(&metadata))),
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
                Err(cause) => return Err(failed(&path)(cause)),
            },
            #[cfg(feature = "remote")]
            Backing::Remote(object) => {
                let found = object.sibling(name);
                match found.map_err(|error| error.at(Place::file(&path)))? {
                    Some(object) => (object.size, Backing::Remote(Arc::new(object))),
                    None => return Ok(None),
                }
            }
        };
        Ok(Some(Arc::new(Self {
            path,
            size,
            found: self.found,
            backing,
        })))
    }

    pub(crate) fn is_local(&self) -> bool {
        matches!(self.backing, Backing::Local(_))
    }

    /// Opens a local file, which must not have changed since it was listed.
    pub(crate) fn open_local(&self) -> Result<File> {
        let mut file = File::open(&self.path).map_err(failed(&self.path))?;
        self.read_checked(&mut file, &mut []).map(|()| file)
    }

    /// Fails if `handle`, which `open_local` gave, is of a file that has changed since.
    pub(crate) fn check_open(&self, handle: &File) -> Result<()> {
        // A copy of a handle shares its cursor.
        static TURN: PerProcess<Mutex<()>> = PerProcess::new();
        let _turn = TURN.get_or_init(Mutex::default).lock();
        let mut file = handle.try_clone().map_err(failed(&self.path))?;
        self.read_checked(&mut file, &mut [])
    }

    /// What stands for the content in a checkpoint. A file that has been read is not read again.
    pub(crate) fn sample(&self) -> Result<Sample> {
        match &self.backing {
            Backing::Local(version) => {
                if version.first_sum().is_none() {
                    self.read_local(&mut None, &mut [])?;
                }
                let sum = version.first_sum().unwrap_or(0).into();
                Ok(Sample { basis: 0, sum })
            }
            #[cfg(feature = "remote")]
            Backing::Remote(object) => Ok(object.sample()),
        }
    }

    fn read_checked(&self, file: &mut File, parts: &mut [Part<'_>]) -> Result<()> {
        let failed = |cause: io::Error| match cause.kind() {
            io::ErrorKind::UnexpectedEof => unreadable("the file shrank while it was read"),
            _ => Error::new(ErrorKind::Io, cause),
        };
        match &self.backing {
            Backing::Local(version) => version
                .read_parts(file, &self.path, parts, failed)
                .map_err(|error| self.annotate(error)),
            #[cfg(feature = "remote")]
            Backing::Remote(_) => Ok(()),
        }
    }

    /// Fills `parts`, and fails if the file has changed since it was listed.
    /// `handle` is opened if need be.
    pub(super) fn read_local(
        &self,
        handle: &mut Option<File>,
        parts: &mut [Part<'_>],
    ) -> Result<()> {
        retrying(|| {
            let file = handle.take().map_or_else(|| File::open(&self.path), Ok);
            let mut file = file.map_err(failed(&self.path))?;
            self.read_checked(&mut file, parts)?;
            *handle = Some(file);
            Ok(())
        })
    }

    pub(super) fn check_ranges(&self, ranges: &[Range<u64>]) -> Result<()> {
        let is_outside = |range: &&Range<u64>| range.start > range.end || range.end > self.size;
        match ranges.iter().find(is_outside) {
            Some(range) => Err(self.annotate(unreadable(format!(
                "the bytes {range:?} lie outside the file"
            )))),
            None => Ok(()),
        }
    }

    /// Reads parts of the file. Remote ones are fetched at the same time, and near ones together.
    pub(crate) fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.check_ranges(ranges)?;
        match &self.backing {
            #[cfg(feature = "remote")]
            Backing::Remote(object) => object
                .read_ranges(ranges)
                .map_err(|error| self.annotate(error)),
            Backing::Local(_) => {
                let room = |range: &Range<u64>| vec![0; (range.end - range.start) as usize];
                let mut read = Vec::from_iter(ranges.iter().map(room));
                let parts = ranges
                    .iter()
                    .zip(&mut read)
                    .map(|(range, out)| (range.start, &mut out[..]));
                self.read_local(&mut None, &mut Vec::from_iter(parts))?;
                Ok(read.into_iter().map(Bytes::from).collect())
            }
        }
    }

    /// Returns a reader that begins at the file's start. Set `low_memory` where there may be
    /// thousands of readers: it then holds no file descriptor between reads, and reads less far
    /// ahead.
    pub(crate) fn stream(self: &Arc<Self>, low_memory: bool) -> Box<dyn ByteSource> {
        self.stream_of(0..self.size, low_memory)
    }

    /// Like [`stream`](Self::stream), for only a part of the file.
    pub(crate) fn stream_of(
        self: &Arc<Self>,
        range: Range<u64>,
        low_memory: bool,
    ) -> Box<dyn ByteSource> {
        match &self.backing {
            #[cfg(feature = "remote")]
            Backing::Remote(object) => {
                Box::new(ReadAhead::new(object, range, Pace::of_stream(low_memory)))
            }
            Backing::Local(_) => Box::new(LocalStream {
                file: self.clone(),
                handle: None,
                offset: range.start,
                end: range.end,
                low_memory,
            }),
        }
    }
}

struct LocalStream {
    file: Arc<DataFile>,
    handle: Option<File>,
    offset: u64,
    end: u64,
    low_memory: bool,
}

impl Read for LocalStream {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = self.end.saturating_sub(self.offset).min(out.len() as u64);
        if len > 0 {
            let read = self.file.read_local(
                &mut self.handle,
                &mut [(self.offset, &mut out[..len as usize])],
            );
            read.map_err(io::Error::other)?;
        }
        self.handle.take_if(|_| self.low_memory);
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

pub(super) fn failed(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::new(ErrorKind::Io, cause).at(Place::file(path))
}
