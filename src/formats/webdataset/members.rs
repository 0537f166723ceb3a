//! Walks a tar archive's regular files and links.
//!
//! The `tar` crate decodes the headers, but its `Archive` is not used to walk them. It cannot stop
//! and resume, it mistakes some truncated archives for whole ones, and it reads long names of any
//! size.

use std::fmt::Write;
use std::io::{self, Read};
use std::ops::Range;

use tar::{EntryType, GnuExtSparseHeader, GnuSparseHeader, Header, PaxExtensions};

use crate::error::Result;
use crate::formats::magic::is_tar_header;
use crate::io::Input;

const BLOCK: u64 = 512;
/// The most that a long name, a pax header or a sparse map may take.
const MAX_HEADER: u64 = 16 << 20;

pub(super) struct Member {
    pub(super) name: String,
    pub(super) size: u64,
    /// The offset of its first header.
    pub(super) start: u64,
    /// For a hard or symbolic link, which has no content, the name that it points to.
    pub(super) link: Option<String>,
    /// For a sparse file, where the stored bytes belong.
    pieces: Option<Vec<Range<u64>>>,
}

pub(super) struct Members {
    input: Input,
    /// The offset of the next header.
    next: u64,
    /// Whether the archive may end here, because the last block was all zeros.
    is_closed: bool,
}

fn damage(cause: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}

/// Decodes a name. Bytes that are not UTF-8 are escaped, so that different names stay different.
fn name_of(bytes: &[u8]) -> String {
    let mut name = String::with_capacity(bytes.len());
    for chunk in bytes
        .split(|&byte| byte == 0)
        .next()
        .unwrap_or_default()
        .utf8_chunks()
    {
        name.push_str(chunk.valid());
        chunk
            .invalid()
            .iter()
            .for_each(|byte| _ = write!(name, "\\x{byte:02x}"));
    }
    name
}

impl Members {
    pub(super) fn new(input: Input) -> Self {
        let next = input.position();
        // A restore at the very end of the archive finds nothing more, which must not count as a
        // truncated file.
        Self {
            input,
            next,
            is_closed: next > 0,
        }
    }

    pub(super) fn position(&self) -> u64 {
        self.input.position()
    }

    pub(super) fn is_plain(&self) -> bool {
        !self.input.is_decoded()
    }

    pub(super) fn next(&mut self) -> Result<Option<Member>> {
        let mut extended = Extended::default();
        loop {
            self.input.skip_to(self.next)?;
            if self.is_closed && self.input.available()?.is_empty() {
                return Ok(None);
            }
            let member = self
                .read_header(&mut extended)
                .map_err(|cause| self.input.explain(cause))?;
            if member.is_some() {
                return Ok(member);
            }
        }
    }

    fn read_header(&mut self, extended: &mut Extended) -> io::Result<Option<Member>> {
        let block = self.input.peek(BLOCK as usize);
        self.is_closed = !block.is_empty() && block.iter().all(|&byte| byte == 0);
        if self.is_closed {
            self.next += block.len() as u64;
            return if extended.start.is_some() {
                Err(damage("a long name has no member"))
            } else {
                Ok(None)
            };
        }
        if block.len() == BLOCK as usize && !is_tar_header(block) {
            return Err(damage(if self.next == 0 {
                "it is not a tar archive"
            } else {
                "a tar header's checksum is wrong"
            }));
        }
        let (mut header, start) = (Header::new_old(), *extended.start.get_or_insert(self.next));
        self.input.read_exact(header.as_mut_bytes())?;
        let kind = header.entry_type();
        let pieces = kind
            .is_gnu_sparse()
            .then(|| self.read_sparse_map(&header))
            .transpose()?;
        let describes_next = matches!(
            kind,
            EntryType::GNULongName | EntryType::GNULongLink | EntryType::XHeader
        );
        let stored = extended
            .size
            .filter(|_| !describes_next)
            .map_or_else(|| header.entry_size(), Ok)?;
        let has_body = !matches!(
            kind,
            EntryType::Directory | EntryType::Link | EntryType::Symlink
        );
        let end = (stored * u64::from(has_body))
            .checked_next_multiple_of(BLOCK)
            .and_then(|len| len.checked_add(self.position()));
        self.next = end.ok_or_else(|| damage("a member's size overflows"))?;
        if describes_next {
            if stored > MAX_HEADER {
                return Err(damage("an extended header is over 16 MiB"));
            }
            return extended
                .absorb(kind, &self.read_exactly(stored)?)
                .map(|()| None);
        }
        let Extended { name, link, .. } = std::mem::take(extended);
        let name = name.unwrap_or_else(|| name_of(&header.path_bytes()));
        let link = matches!(kind, EntryType::Link | EntryType::Symlink).then(|| {
            link.unwrap_or_else(|| name_of(&header.link_name_bytes().unwrap_or_default()))
        });
        let size = if pieces.is_some() {
            header.size()?
        } else {
            stored
        };
        let is_file = matches!(
            kind,
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse
        );
        let counts = (is_file || link.is_some()) && !name.ends_with('/');
        Ok(counts.then_some(Member {
            name,
            size,
            start,
            link,
            pieces,
        }))
    }

    fn read_sparse_map(&mut self, header: &Header) -> io::Result<Vec<Range<u64>>> {
        let gnu = header
            .as_gnu()
            .ok_or_else(|| damage("a sparse member has no GNU header"))?;
        let (size, mut left, mut pieces) = (gnu.real_size()?, header.entry_size()?, Vec::new());
        let mut add = |entries: &[GnuSparseHeader]| {
            entries
                .iter()
                .filter(|entry| !entry.is_empty())
                .try_for_each(|entry| {
                    let (start, len) = (entry.offset()?, entry.length()?);
                    if len > left
                        || start.saturating_add(len) > size
                        || pieces.len() as u64 > MAX_HEADER / 24
                    {
                        return Err(damage("a sparse member's map is out of range"));
                    }
                    left -= len;
                    pieces.push(start..start + len);
                    Ok(())
                })
        };
        add(&gnu.sparse)?;
        let (mut more, mut is_extended) = (GnuExtSparseHeader::new(), gnu.is_extended());
        while is_extended {
            self.input.read_exact(more.as_mut_bytes())?;
            add(&more.sparse)?;
            is_extended = more.is_extended();
        }
        Ok(pieces)
    }

    /// Reads `len` bytes. A damaged header may claim any length, so beyond 16 MiB the buffer grows
    /// only as bytes arrive.
    fn read_exactly(&mut self, len: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; len.min(MAX_HEADER) as usize];
        self.input.read_exact(&mut bytes)?;
        (&mut self.input)
            .take(len - bytes.len() as u64)
            .read_to_end(&mut bytes)?;
        bytes.shrink_to_fit();
        if bytes.len() as u64 == len {
            Ok(bytes)
        } else {
            Err(io::ErrorKind::UnexpectedEof.into())
        }
    }

    /// The content of the member that `next` returned last.
    pub(super) fn body(&mut self, member: &Member) -> Result<Vec<u8>> {
        let body = match &member.pieces {
            None => self.read_exactly(member.size),
            Some(pieces) => {
                pieces
                    .iter()
                    .try_fold(vec![0; member.size as usize], |mut body, piece| {
                        self.input
                            .read_exact(&mut body[piece.start as usize..piece.end as usize])
                            .map(|()| body)
                    })
            }
        };
        body.map_err(|cause| self.input.explain(cause))
    }
}

/// What the headers before a member say about it.
#[derive(Default)]
struct Extended {
    start: Option<u64>,
    name: Option<String>,
    link: Option<String>,
    size: Option<u64>,
}

impl Extended {
    fn absorb(&mut self, kind: EntryType, body: &[u8]) -> io::Result<()> {
        match kind {
            EntryType::GNULongName => self.name = Some(name_of(body)),
            EntryType::GNULongLink => self.link = Some(name_of(body)),
            _ => {}
        }
        for field in PaxExtensions::new(body).take_while(|_| kind == EntryType::XHeader) {
            // An attribute with a line break in its value reads as malformed. We need none of
            // those.
            let Ok(field) = field else { continue };
            match field.key_bytes() {
                b"path" => self.name = Some(name_of(field.value_bytes())),
                b"linkpath" => self.link = Some(name_of(field.value_bytes())),
                b"size" => {
                    let size = field.value().ok().and_then(|size| size.parse().ok());
                    self.size = Some(size.ok_or_else(|| damage("a pax size is not a number"))?);
                }
                key if key.starts_with(b"GNU.sparse.") => {
                    return Err(damage(
                        "a member is sparse in the pax way; pack it without `--sparse`",
                    ));
                }
                _ => {}
            }
        }
        Ok(())
    }
}
