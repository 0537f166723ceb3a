//! A shard that is being written, under hidden names.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::Path;

use tempfile::NamedTempFile;

use super::index::{self, HEADER_BYTES};
use super::masks::MaskDraft;

const BUFFER_BYTES: usize = 1 << 20;

/// Dropping it removes its files.
#[derive(Debug)]
pub(super) struct Draft {
    tokens: BufWriter<NamedTempFile>,
    /// Until `publish`, it has a blank header and the documents' lengths.
    index: BufWriter<NamedTempFile>,
    /// There are none until a document has a mask or a tag.
    masks: Option<MaskDraft>,
    code: u8,
    /// The bytes of one id.
    size: usize,
    documents: u64,
    token_bytes: u64,
}

impl Draft {
    pub(super) fn new(folder: &Path, code: u8, size: usize) -> io::Result<Self> {
        let hidden = || {
            let mut builder = tempfile::Builder::new();
            let file = (builder.prefix(PREFIX)).make_in(folder, |path| File::create_new(path));
            file.map(|file| BufWriter::with_capacity(BUFFER_BYTES, file))
        };
        let (tokens, mut index) = (hidden()?, hidden()?);
        index.write_all(&[0; HEADER_BYTES])?;
        Ok(Self {
            tokens,
            index,
            masks: None,
            code,
            size,
            documents: 0,
            token_bytes: 0,
        })
    }

    pub(super) fn token_bytes(&self) -> u64 {
        self.token_bytes
    }

    /// Adds a document. Its ids must fit the width, and their number an `i32`.
    pub(super) fn add(
        &mut self,
        mut ids: impl ExactSizeIterator<Item = u64>,
        mask: Option<&[bool]>,
        tag: i64,
    ) -> io::Result<()> {
        if self.masks.is_none() && (mask.is_some() || tag != 0) {
            let folder = self.index.get_ref().path().with_file_name(".");
            let tokens = self.token_bytes / self.size as u64;
            self.masks = Some(MaskDraft::after(&folder, self.documents, tokens)?);
        }
        if let Some(masks) = &mut self.masks {
            masks.add(ids.len(), mask, tag)?;
        }
        self.documents += 1;
        self.token_bytes += (ids.len() * self.size) as u64;
        self.index.write_all(&(ids.len() as i32).to_le_bytes())?;
        ids.try_for_each(|id| self.tokens.write_all(&id.to_le_bytes()[..self.size]))
    }

    /// Completes both files, and gives them their names. The index gets its name last.
    pub(super) fn publish(mut self, tokens_path: &Path, index_path: &Path) -> io::Result<()> {
        self.complete_index()?;
        let (tokens, index) = (self.tokens.into_inner()?, self.index.into_inner()?);
        tokens.as_file().sync_all()?;
        index.as_file().sync_all()?;
        let folder = index.path().with_file_name("");
        tokens.persist_noclobber(tokens_path)?;
        index.persist_noclobber(index_path)?;
        // Not every file system can sync a folder. On the others, the names now outlast a power cut.
        let _ = File::open(folder).and_then(|folder| folder.sync_all());
        Ok(())
    }

    /// Works out the pointers from the lengths on the disk, so that neither is held in memory.
    fn complete_index(&mut self) -> io::Result<()> {
        self.index.flush()?;
        let mut lengths = BufReader::new(self.index.get_ref().reopen()?);
        lengths.seek(SeekFrom::Start(HEADER_BYTES as u64))?;
        let (mut pointer, mut length) = (0u64, [0; 4]);
        for _ in 0..self.documents {
            self.index.write_all(&pointer.to_le_bytes())?;
            lengths.read_exact(&mut length)?;
            pointer += u64::from(u32::from_le_bytes(length)) * self.size as u64;
        }
        for bound in 0..=self.documents {
            self.index.write_all(&bound.to_le_bytes())?;
        }
        if let Some(masks) = self.masks.take() {
            self.tokens.flush()?;
            masks.append_to(&mut self.index, &self.tokens.get_ref().reopen()?)?;
        }
        self.index.rewind()?;
        self.index
            .write_all(&index::header(self.code, self.documents))
    }
}

/// How the hidden names of a shard's files start, until it is published.
const PREFIX: &str = ".feedrail-";

/// Whether a writer has left a draft in the folder of `path`, as it does when it is killed.
pub(super) fn lies_beside(path: &Path) -> bool {
    let entries = std::fs::read_dir(path.with_file_name("."));
    let mut entries = entries.into_iter().flatten().flatten();
    entries.any(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX))
}
