//! Unpacks pages of the usual codecs, into memory that is used again.
//!
//! The `parquet` crate takes fresh memory for each page, and faulting that in takes as long as Snappy
//! does. It also cannot leave the work to another thread.

use std::cell::RefCell;
use std::io::{self, Read};

use flate2::bufread::MultiGzDecoder;
use parquet::basic::Compression;
use parquet::column::page::Page;
use zstd::bulk::Decompressor;

use super::faults::damaged;
use crate::error::Result;
use crate::tensor::Buffers;

#[derive(Clone, Copy)]
pub(super) enum Codec {
    Gzip,
    Snappy,
    Zstd,
}

impl Codec {
    pub(super) fn of(compression: Compression) -> Option<Self> {
        match compression {
            Compression::GZIP(_) => Some(Self::Gzip),
            Compression::SNAPPY => Some(Self::Snappy),
            Compression::ZSTD(_) => Some(Self::Zstd),
            _ => None,
        }
    }

    /// Unpacks a page whose header gives it `size` bytes.
    pub(super) fn unpack(self, mut page: Page, size: usize, buffers: &Buffers) -> Result<Page> {
        // The levels of a page of version 2 are never packed.
        let (body, plain) = match &mut page {
            Page::DataPageV2 {
                is_compressed: false,
                ..
            } => return Ok(page),
            Page::DataPageV2 {
                buf,
                def_levels_byte_len,
                rep_levels_byte_len,
                ..
            } => (
                buf,
                *def_levels_byte_len as usize + *rep_levels_byte_len as usize,
            ),
            Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => (buf, 0),
        };
        if plain > body.len().min(size) {
            return Err(damaged("a page's levels are longer than the page"));
        }
        *body = buffers.bytes(size, |unpacked| {
            let (levels, values) = unpacked.split_at_mut(plain);
            levels.copy_from_slice(&body[..plain]);
            match values.is_empty() || self.decompress(&body[plain..], values)? == values.len() {
                true => Ok(()),
                false => Err(damaged("a page is shorter than its header says")),
            }
        })?;
        Ok(page)
    }

    fn decompress(self, packed: &[u8], out: &mut [u8]) -> Result<usize> {
        thread_local!(static ZSTD: RefCell<Decompressor<'static>> = RefCell::default());
        match self {
            Self::Gzip => gunzip(packed, out).map_err(damaged),
            Self::Snappy => snap::raw::Decoder::new()
                .decompress(packed, out)
                .map_err(damaged),
            Self::Zstd => ZSTD
                .with_borrow_mut(|zstd| zstd.decompress_to_buffer(packed, out))
                .map_err(damaged),
        }
    }
}

/// Fills `out`, and reads on to the stream's end, where its checksum is.
fn gunzip(packed: &[u8], out: &mut [u8]) -> io::Result<usize> {
    let mut stream = MultiGzDecoder::new(packed);
    stream.read_exact(out)?;
    match stream.read(&mut [0])? {
        0 => Ok(out.len()),
        _ => Err(io::Error::other("a page is longer than its header says")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gzip_page_must_have_its_stated_length_and_its_checksum() {
        let mut packed = Vec::new();
        let mut encoder = flate2::read::GzEncoder::new(&b"values"[..], Default::default());
        encoder.read_to_end(&mut packed).unwrap();
        let mut out = [0; 6];
        assert_eq!(gunzip(&packed, &mut out).unwrap(), 6);
        assert_eq!(&out, b"values");
        assert!(gunzip(&packed, &mut [0; 5]).is_err() && gunzip(&packed, &mut [0; 7]).is_err());

        let checksum = packed.len() - 8;
        packed[checksum] ^= 1;
        assert!(gunzip(&packed, &mut out).is_err());
    }
}
