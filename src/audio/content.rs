//! The bytes of a clip, of which only the parts that are needed are read.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;

use super::damage::cut;
use crate::error::Result;
use crate::media::ListedFiles;

/// How much of a file's start is kept. It has the header, and all of a spoken word or two.
const HEAD: u64 = 32 << 10;

type ReadAt = dyn Fn(&Path, u64, &mut [u8]) -> Result<()> + Send + Sync;

#[derive(Clone)]
pub(super) struct Content {
    head: Bytes,
    len: u64,
    file: Option<(Arc<Path>, Arc<ReadAt>)>,
}

impl Content {
    pub(super) fn of_bytes(bytes: Bytes) -> Self {
        Self {
            len: bytes.len() as u64,
            head: bytes,
            file: None,
        }
    }

    pub(super) fn of_file<L>(listed: &ListedFiles<L>, index: usize) -> Result<Self>
    where
        L: Send + Sync + 'static,
    {
        let (files, file) = (listed.files.clone(), &listed.files[index].0);
        let (path, len) = (file.path(&listed.root), file.size().unwrap_or(0));
        let mut head = vec![0; len.min(HEAD) as usize];
        file.read_at(&path, 0, &mut head)?;
        let read_at =
            move |path: &Path, offset, out: &mut [u8]| files[index].0.read_at(path, offset, out);
        Ok(Self {
            head: head.into(),
            len,
            file: Some((path.into(), Arc::new(read_at))),
        })
    }

    pub(super) fn len(&self) -> u64 {
        self.len
    }

    pub(super) fn path(&self) -> Option<PathBuf> {
        self.file.as_ref().map(|(path, _)| path.to_path_buf())
    }

    /// As many of these bytes as there are.
    pub(super) fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let end = range.end.min(self.len);
        let start = range.start.min(end);
        match &self.file {
            Some((path, read_at)) if end > self.head.len() as u64 => {
                let mut bytes = vec![0; (end - start) as usize];
                read_at(path, start, &mut bytes)?;
                Ok(bytes.into())
            }
            _ => Ok(self.head.slice(start as usize..end as usize)),
        }
    }

    /// The `N` bytes of a header at `offset`.
    pub(super) fn fields<const N: usize>(&self, offset: u64) -> Result<[u8; N]> {
        let bytes = self.read(offset..offset + N as u64)?;
        (bytes[..].try_into()).map_err(|_| cut("it ends inside its header"))
    }
}
