//! `Input`, which buffers and decompresses a file's bytes, and tracks the offset in them.

use std::io::{self, BufRead, Read};

use flate2::bufread::MultiGzDecoder;

use crate::error::{Error, FilePlace, Place, Result};
use crate::error::{bad_sample, unreadable};

/// The size of the buffer, and so the most bytes that a caller can peek at.
pub(crate) const HEAD: usize = 64 << 10;

/// A source of bytes that are read in order. An error that is not the data's fault, such as a
/// failed read, is an `io::Error` that wraps this crate's [`Error`].
pub trait ByteSource: Read + Send {
    /// Moves to `offset` if that needs no reading, and returns whether it did.
    fn jump(&mut self, _offset: u64) -> bool {
        false
    }

    /// Starts fetching the first bytes, if they take long to come.
    fn start_fetching(&mut self) {}
}

impl ByteSource for io::Empty {}
impl ByteSource for Input {}
impl ByteSource for MultiGzDecoder<Input> {}
#[cfg(feature = "zstd")]
impl ByteSource for zstd::Decoder<'static, Input> {}
#[cfg(feature = "bzip2")]
impl ByteSource for bzip2::bufread::MultiBzDecoder<Input> {}
#[cfg(feature = "xz")]
impl ByteSource for lzma_rust2::XzReader<Input> {}

pub(crate) struct Input {
    source: Box<dyn ByteSource>,
    buffer: Box<[u8]>,
    start: usize,
    end: usize,
    /// The offset of `buffer[start]`.
    position: u64,
    /// An error that `peek` met. It is reported once the buffered bytes have been consumed.
    deferred: Option<io::Error>,
    is_decoded: bool,
}

impl Input {
    pub(crate) fn raw(source: Box<dyn ByteSource>) -> Self {
        let buffer = vec![0; HEAD].into();
        Self {
            source,
            buffer,
            start: 0,
            end: 0,
            position: 0,
            deferred: None,
            is_decoded: false,
        }
    }

    /// The bytes that a file has from `position` on, which are in memory already.
    pub(crate) fn of(bytes: Vec<u8>, position: u64) -> Self {
        Self {
            source: Box::new(io::empty()),
            start: 0,
            end: bytes.len(),
            buffer: bytes.into(),
            position,
            deferred: None,
            is_decoded: false,
        }
    }

    pub(crate) fn decoded(decoder: impl ByteSource + 'static) -> Self {
        Self {
            is_decoded: true,
            ..Self::raw(Box::new(decoder))
        }
    }

    /// Whether the bytes are decompressed or transcoded, and so differ from those in the file.
    pub(crate) fn is_decoded(&self) -> bool {
        self.is_decoded
    }

    pub(crate) fn open(source: Box<dyn ByteSource>) -> Result<Self> {
        Self::raw(source).unpacked()
    }

    /// Decompresses every member, frame or stream, if the content is compressed.
    pub(crate) fn unpacked(mut self) -> Result<Self> {
        let refuse = |name: &str| {
            Err(unreadable(format!(
                "this is {name}; unpack it, or use gzip or zstd"
            )))
        };
        match self.peek(32) {
            [0x1f, 0x8b, ..] => Ok(Self::decoded(MultiGzDecoder::new(self))),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => self.unzstd(),
            // The first block, or the end of an empty stream.
            [b'B', b'Z', b'h', _, 0x31, 0x41, 0x59, 0x26, ..]
            | [b'B', b'Z', b'h', _, 0x17, 0x72, 0x45, 0x38, ..] => self.unbzip2(),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => self.unxz(),
            [0x04, 0x22, 0x4d, 0x18, ..] => refuse("an LZ4 file"),
            [b'P', b'K', 3, 4, ..] => refuse("a zip archive (as .npz and .xlsx are)"),
            head if head.starts_with(b"version ")
                && memchr::memmem::find(head, b"git-lfs").is_some() =>
            {
                Err(unreadable(
                    "this is a Git LFS pointer, and not the data; run `git lfs pull`",
                ))
            }
            _ => Ok(self),
        }
    }

    #[cfg(feature = "zstd")]
    fn unzstd(self) -> Result<Self> {
        let mut decoder = zstd::Decoder::with_buffer(self).map_err(unreadable)?;
        // Accept the windows that `zstd --long=31` writes. Their memory is touched only as they
        // fill.
        decoder
            .window_log_max(if usize::BITS < 64 { 30 } else { 31 })
            .map_err(unreadable)?;
        Ok(Self::decoded(decoder))
    }

    #[cfg(not(feature = "zstd"))]
    fn unzstd(self) -> Result<Self> {
        Err(needs_feature("zstd"))
    }

    fn unbzip2(self) -> Result<Self> {
        #[cfg(feature = "bzip2")]
        return Ok(Self::decoded(bzip2::bufread::MultiBzDecoder::new(self)));
        #[cfg(not(feature = "bzip2"))]
        Err(needs_feature("bzip2"))
    }

    fn unxz(self) -> Result<Self> {
        // The limit is in KiB, and allows the largest dictionary that `xz` writes.
        #[cfg(feature = "xz")]
        return Ok(Self::decoded(lzma_rust2::XzReader::new_mem_limit(
            self,
            true,
            2 << 20,
        )));
        #[cfg(not(feature = "xz"))]
        Err(needs_feature("xz"))
    }

    pub(crate) fn position(&self) -> u64 {
        self.position
    }

    /// Returns the next `len` bytes without consuming them. `len` must not exceed [`HEAD`]. There
    /// are fewer bytes only if the end or an error comes first.
    pub(crate) fn peek(&mut self, len: usize) -> &[u8] {
        if self.end - self.start < len {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        while self.end - self.start < len && self.deferred.is_none() {
            match self.source.read(&mut self.buffer[self.end..]) {
                Ok(0) => break,
                Ok(read) => self.end += read,
                Err(error) => self.deferred = Some(error),
            }
        }
        &self.buffer[self.start..self.end.min(self.start + len)]
    }

    /// Returns the error that cut a `peek` short, if one did.
    pub(crate) fn check_deferred(&mut self) -> Result<()> {
        match self.deferred.take() {
            Some(cause) => Err(self.explain(cause)),
            None => Ok(()),
        }
    }

    /// Whether a `peek` was cut short because the file could not be read, and not by its content.
    pub(crate) fn has_failed_read(&self) -> bool {
        let cause = self.deferred.as_ref().and_then(io::Error::get_ref);
        cause.is_some_and(|cause| cause.is::<Error>())
    }

    /// Returns the buffered bytes, and reads more if there are none. It is empty only at the end.
    #[inline]
    pub(crate) fn available(&mut self) -> Result<&[u8]> {
        if self.start == self.end
            && let Err(cause) = self.fill_buf()
        {
            return Err(self.explain(cause));
        }
        Ok(&self.buffer[self.start..self.end])
    }

    /// Moves forward to `offset`, by seeking if the source can, and otherwise by reading.
    pub(crate) fn skip_to(&mut self, offset: u64) -> Result<()> {
        let buffered = self.position + (self.end - self.start) as u64;
        if offset > buffered && self.deferred.is_none() && self.source.jump(offset - 1) {
            // The last byte is read, to see that it exists.
            (self.start, self.position) = (self.end, offset - 1);
        }
        while self.position < offset {
            let left = offset - self.position;
            match self.available()?.len() {
                0 => return Err(self.explain(io::ErrorKind::UnexpectedEof.into())),
                len => self.consume(left.min(len as u64) as usize),
            }
        }
        Ok(())
    }

    /// Turns a read error into ours, with the offset. A truncated file is a bad sample, which can
    /// be skipped because nothing follows it. Damage in the middle is fatal.
    #[cold]
    pub(crate) fn explain(&self, cause: io::Error) -> Error {
        Self::explain_cause(cause).at(Place::from(FilePlace {
            offset: Some(self.position),
            ..FilePlace::default()
        }))
    }

    /// The same, without the offset.
    pub(crate) fn explain_cause(cause: io::Error) -> Error {
        match cause.downcast::<Error>() {
            Ok(ours) => ours,
            Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => {
                bad_sample("the file is cut short")
            }
            Err(cause) => unreadable(format!("the file is damaged: {cause}")),
        }
    }
}

#[cfg(not(all(feature = "bzip2", feature = "xz", feature = "zstd")))]
fn needs_feature(name: &str) -> Error {
    Error::config(format!(
        "this is packed with {name}, which needs feedrail's `{name}` feature"
    ))
}

impl Read for Input {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.start == self.end && out.len() >= HEAD / 4 && self.deferred.is_none() {
            return self
                .source
                .read(out)
                .inspect(|&read| self.position += read as u64);
        }
        let read = self.fill_buf()?.read(out)?;
        self.consume(read);
        Ok(read)
    }
}

impl BufRead for Input {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.start == self.end {
            self.deferred.take().map_or(Ok(()), Err)?;
            (self.start, self.end) = (0, self.source.read(&mut self.buffer)?);
        }
        Ok(&self.buffer[self.start..self.end])
    }

    #[inline]
    fn consume(&mut self, len: usize) {
        self.start += len;
        self.position += len as u64;
    }
}
