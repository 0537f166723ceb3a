//! The loss masks and tags of a shard's documents, which follow Megatron's tables in its `.idx`.
//!
//! Megatron reads no further than its tables. And the masks, with no file of their own, cannot be
//! left behind by a copy, be stale or be taken for tokens. All numbers are little-endian.
//!
//! | Part | Holds |
//! |---|---|
//! | header | the magic, a `u64` for the version, and a `u64` for the [`seal`] of the `.bin` |
//! | entries | for each document, an `i64` for its tag, and a byte that is 1 if it has a mask |
//! | bits | one for each token of the `.bin`, the lowest first: 0 if the token has no loss |

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bytes::Buf;
use twox_hash::XxHash3_64;

use crate::error::{Result, unreadable};
use crate::formats::arrays::dtype::Dtype;
use crate::formats::arrays::number_file::NumberFile;
use crate::io::DataFile;

/// The modes of a multimodal index lie in the same place, but none is negative.
const MAGIC: &[u8] = b"\x89FRMASKS";
const VERSION: u64 = 1;
const HEADER_BYTES: usize = 24;
const ENTRY_BYTES: usize = 9;

/// The first and the last 4 KiB of a `.bin` of `bytes`.
fn sealed_parts(bytes: usize) -> [Range<usize>; 2] {
    let len = bytes.min(4096);
    [0..len, bytes - len..bytes]
}

/// Tells a `.bin` from another of the same size, by its [`sealed_parts`].
fn seal(start: &[u8], end: &[u8]) -> u64 {
    XxHash3_64::oneshot(&[start, end].concat())
}

/// Where the masks lie in an index.
#[derive(Clone, Copy)]
pub(super) struct Masks {
    start: usize,
    documents: usize,
}

impl Masks {
    /// The masks, if the index goes on from `start` as they do. They may be cut short.
    pub(super) fn find(index: &NumberFile, start: usize, documents: usize) -> Result<Option<Self>> {
        let magic = start..index.bytes.min(start + MAGIC.len());
        let is_there = !magic.is_empty() && MAGIC.starts_with(&index.read_range(magic)?);
        Ok(is_there.then_some(Self { start, documents }))
    }

    /// Checks that they are whole, and were written with `tokens`, whose ids are of `dtype`.
    pub(super) fn check(
        self,
        index: &NumberFile,
        tokens: &Arc<DataFile>,
        dtype: Dtype,
    ) -> Result<()> {
        let refuse = |cause: String| Err(index.file.annotate(unreadable(cause)));
        let tokens = NumberFile::whole(tokens, dtype);
        let header = index.read_range(self.start..index.bytes.min(self.entry(0)))?;
        let Some(mut fields) = header.get(MAGIC.len()..HEADER_BYTES) else {
            return refuse("the index is cut short in the header of its loss masks".to_owned());
        };
        let (version, sealed) = (fields.get_u64_le(), fields.get_u64_le());
        if version != VERSION {
            return refuse(format!(
                "its loss masks are of version {version}, which needs a newer feedrail"
            ));
        }
        let whole = self.bits(0..tokens.len()).end;
        if whole != index.bytes {
            return refuse(format!(
                "the index is cut short or damaged: with its loss masks it takes {whole} bytes, and it has {}",
                index.bytes
            ));
        }
        let [start, end] = tokens.read_ranges(sealed_parts(tokens.bytes))?;
        if seal(&start, &end) != sealed {
            return refuse(format!(
                "its loss masks were written for other tokens than those in {}: they are not a pair",
                tokens.file.path.display()
            ));
        }
        Ok(())
    }

    /// The tag and the mask of a document that has these tokens of the `.bin`.
    pub(super) fn read(
        self,
        index: &NumberFile,
        document: usize,
        tokens: Range<usize>,
    ) -> Result<(i64, Option<Vec<bool>>)> {
        let at = self.entry(document);
        let ranges = [at..at + ENTRY_BYTES, self.bits(tokens.clone())];
        let [mut entry, bits] = index.read_ranges(ranges)?;
        match (entry.get_i64_le(), entry.get_u8()) {
            (tag, 0) => Ok((tag, None)),
            (tag, 1) => Ok((tag, Some(unpack(&bits, tokens.start % 8, tokens.len())))),
            (_, kind) => {
                let cause =
                    format!("the index is damaged: document {document} has a mask of kind {kind}");
                Err(index.annotate(at, unreadable(cause)))
            }
        }
    }

    fn entry(self, document: usize) -> usize {
        self.start + HEADER_BYTES + ENTRY_BYTES * document
    }

    /// The bytes that have the bits of these tokens.
    fn bits(self, tokens: Range<usize>) -> Range<usize> {
        let start = self.entry(self.documents);
        start + tokens.start / 8..start + tokens.end.div_ceil(8)
    }
}

/// The `len` bits that follow the first `skipped`.
fn unpack(bits: &[u8], skipped: usize, len: usize) -> Vec<bool> {
    static FLAGS: [[bool; 8]; 256] = {
        let (mut flags, mut at) = ([[false; 8]; 256], 0);
        while at < 256 * 8 {
            flags[at / 8][at % 8] = (at / 8) >> (at % 8) & 1 == 1;
            at += 1;
        }
        flags
    };
    let flags = bits.iter().map(|&byte| FLAGS[usize::from(byte)]);
    let mut flags = Vec::from_iter(flags).into_flattened();
    flags.truncate(skipped + len);
    flags.drain(..skipped);
    flags
}

/// The masks of a shard that is being written. They wait in files that have no name.
#[derive(Debug)]
pub(super) struct MaskDraft {
    entries: BufWriter<File>,
    bits: BufWriter<File>,
    /// The byte that is being filled, and how many of its bits are.
    byte: u8,
    filled: u8,
}

impl MaskDraft {
    /// Starts after so many documents and tokens, which have no mask and no tag.
    pub(super) fn after(folder: &Path, documents: u64, tokens: u64) -> io::Result<Self> {
        let file = |byte, len| {
            let mut file = BufWriter::with_capacity(64 << 10, tempfile::tempfile_in(folder)?);
            io::copy(&mut io::repeat(byte).take(len), &mut file).map(|_| file)
        };
        let filled = (tokens % 8) as u8;
        Ok(Self {
            entries: file(0, documents * ENTRY_BYTES as u64)?,
            bits: file(u8::MAX, tokens / 8)?,
            byte: (1 << filled) - 1,
            filled,
        })
    }

    /// Adds a document of `len` tokens. Its mask must be as long.
    pub(super) fn add(&mut self, len: usize, mask: Option<&[bool]>, tag: i64) -> io::Result<()> {
        self.entries.write_all(&tag.to_le_bytes())?;
        self.entries.write_all(&[mask.is_some().into()])?;
        for token in 0..len {
            self.byte |= u8::from(mask.is_none_or(|mask| mask[token])) << self.filled;
            self.filled += 1;
            if self.filled == 8 {
                self.bits.write_all(&[self.byte])?;
                (self.byte, self.filled) = (0, 0);
            }
        }
        Ok(())
    }

    /// Writes them at the end of the index of `tokens`.
    pub(super) fn append_to(mut self, index: &mut impl Write, mut tokens: &File) -> io::Result<()> {
        let [start, end] = sealed_parts(tokens.metadata()?.len() as usize).map(|part| {
            let mut bytes = vec![0; part.len()];
            tokens.seek(SeekFrom::Start(part.start as u64))?;
            tokens.read_exact(&mut bytes).map(|()| bytes)
        });
        let fields = [VERSION, seal(&start?, &end?)].map(u64::to_le_bytes);
        index.write_all(&[MAGIC, fields.as_flattened()].concat())?;
        if self.filled > 0 {
            self.bits.write_all(&[self.byte])?;
        }
        for part in [self.entries, self.bits] {
            let mut part = part.into_inner()?;
            part.rewind()?;
            io::copy(&mut part, index)?;
        }
        Ok(())
    }
}
