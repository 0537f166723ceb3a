//! The headers of `.npy` and IDX files.

use std::cmp::Ordering;
use std::io::Read;

use super::dtype::Dtype;
use crate::error::{Result, unreadable};
use crate::formats::magic;
use crate::io::Input;

const MAX_NPY_HEADER: usize = 16 << 20;

pub(super) struct Header {
    pub(super) dtype: Dtype,
    pub(super) shape: Vec<usize>,
    pub(super) is_fortran: bool,
}

fn take(input: &mut Input, len: usize) -> Result<Vec<u8>> {
    let mut bytes = vec![0; len];
    input
        .read_exact(&mut bytes)
        .map_err(|cause| input.explain(cause))?;
    Ok(bytes)
}

impl Header {
    /// Reads the header, and leaves `input` at the first value.
    pub(super) fn read(input: &mut Input) -> Result<Self> {
        match *input.peek(8) {
            [0x93, b'N', b'U', b'M', b'P', b'Y', version, _] => Self::npy(input, version),
            [0, 0, code @ (8 | 9 | 11..=14), dimensions, ..] => Self::idx(input, code, dimensions),
            _ => {
                input.available()?;
                Err(unreadable(match magic::name_of(input.peek(magic::HEAD)) {
                    Some(name) => format!("this is {name}, and has no .npy or IDX header"),
                    None => "it has no .npy or IDX header; raw token ids need `Tokens`".to_owned(),
                }))
            }
        }
    }

    /// Splits a `.npy` file that is in memory into its header and its values.
    pub(super) fn split_npy(bytes: &[u8]) -> Result<(Self, &[u8])> {
        let len = match bytes.strip_prefix(magic::NPY) {
            Some(&[1, _, a, b, ..]) => 10 + u64::from(u16::from_le_bytes([a, b])),
            Some(&[_, _, a, b, c, d, ..]) => 12 + u64::from(u32::from_le_bytes([a, b, c, d])),
            _ => return Err(unreadable("it has no .npy header")),
        };
        let (head, values) = bytes.split_at(len.min(bytes.len() as u64) as usize);
        Ok((Self::read(&mut Input::of(head.to_vec(), 0))?, values))
    }

    /// Fails unless the values take exactly `found` bytes.
    pub(super) fn check_bytes(&self, found: u64) -> Result<()> {
        let (shape, bytes) = (&self.shape, self.bytes()? as u64);
        let verdict = match found.cmp(&bytes) {
            Ordering::Equal => return Ok(()),
            Ordering::Less => "is cut short",
            Ordering::Greater => "has more after the array",
        };
        Err(unreadable(format!(
            "the file {verdict}: the shape {shape:?} takes {bytes} bytes, and it has {found}"
        )))
    }

    /// The size of the values in bytes.
    pub(super) fn bytes(&self) -> Result<usize> {
        let mut lens = self.shape.iter().filter(|&&len| len > 0);
        let bytes = lens
            .try_fold(self.dtype.size, |bytes, &len| bytes.checked_mul(len))
            .ok_or_else(|| unreadable(format!("the shape {:?} overflows", self.shape)))?;
        Ok(if self.shape.contains(&0) { 0 } else { bytes })
    }

    fn idx(input: &mut Input, code: u8, dimensions: u8) -> Result<Self> {
        let (kind, size) = match code {
            8 => (b'u', 1),
            9 => (b'i', 1),
            11 => (b'i', 2),
            12 => (b'i', 4),
            13 => (b'f', 4),
            _ => (b'f', 8),
        };
        let header = take(input, 4 + 4 * usize::from(dimensions))?;
        let shape = header[4..]
            .as_chunks()
            .0
            .iter()
            .map(|&len| u32::from_be_bytes(len) as usize);
        Ok(Self {
            dtype: Dtype {
                kind,
                size,
                is_big_endian: true,
            },
            shape: shape.collect(),
            is_fortran: false,
        })
    }

    /// No crate does this for us. `npyz` and `ndarray-npy` both parse with `py_literal`, which lacks
    /// the `3L` of files from Python 2, and tries each nested list twice, so that a short header can
    /// take exponential time. A header is parsed for each `.npy` member of a tar shard.
    fn npy(input: &mut Input, version: u8) -> Result<Self> {
        let prefix = match version {
            1 => take(input, 10)?,
            2 | 3 => take(input, 12)?,
            _ => {
                return Err(unreadable(format!(
                    ".npy version {version} is not supported"
                )));
            }
        };
        let len = prefix[8..]
            .iter()
            .rfold(0, |len, &byte| len << 8 | usize::from(byte));
        if len > MAX_NPY_HEADER {
            return Err(unreadable(format!(
                "the .npy header has {len} bytes, over the limit of 16 MiB"
            )));
        }
        let text = String::from_utf8_lossy(&take(input, len)?)
            .replace('"', "'")
            .replace(char::is_whitespace, "");
        let malformed = |key: &str| unreadable(format!("the .npy header has no valid {key:?}"));
        let value = |key: &str| {
            Ok(text
                .split_once(&format!("'{key}':"))
                .ok_or_else(|| malformed(key))?
                .1)
        };
        let descr: Result<&str> = value("descr");
        let dtype = dtype(descr?)?;
        let shape = value("shape")?
            .strip_prefix('(')
            .and_then(|rest| rest.split_once(')'))
            .and_then(|(lens, _)| {
                // Python 2 wrote `3L`.
                lens.split_terminator(',')
                    .map(|len| len.trim_end_matches('L').parse().ok())
                    .collect()
            });
        let is_fortran = match value("fortran_order")? {
            order if order.starts_with("True") => true,
            order if order.starts_with("False") => false,
            _ => return Err(malformed("fortran_order")),
        };
        Ok(Self {
            dtype,
            shape: shape.ok_or_else(|| malformed("shape"))?,
            is_fortran,
        })
    }
}

/// Where Fortran order puts the value that C order has at `index`, for `len` values that end in the
/// dimensions `shape`.
pub(super) fn fortran_position(mut index: usize, shape: &[usize], len: usize) -> usize {
    // Each dimension's stride is the product of the lengths before it.
    let (mut stride, mut position) = (len, 0);
    for &len in shape.iter().rev() {
        stride /= len;
        position += index % len * stride;
        index /= len;
    }
    position
}

/// Reads a numpy type string, such as `'<f4'`, from the start of `text`.
fn dtype(text: &str) -> Result<Dtype> {
    let descr = text
        .strip_prefix('\'')
        .and_then(|rest| rest.split('\'').next());
    let descr = descr.ok_or_else(|| {
        unreadable("structured arrays are not supported; save each field on its own")
    })?;
    let code = descr.trim_start_matches(['<', '>', '|', '=']);
    let found = match code.as_bytes() {
        b"b1" | b"?" => Dtype::new(b'u', 1, false),
        [kind, size] => Dtype::new(
            *kind,
            usize::from(size.wrapping_sub(b'0')),
            descr.starts_with('>'),
        ),
        _ => None,
    };
    found.ok_or_else(|| {
        let name = match code.bytes().next() {
            Some(b'O') => "object",
            Some(b'c') => "complex",
            Some(b'S' | b'U') => "string",
            Some(b'M' | b'm') => "date and time",
            Some(b'V') => "structured",
            _ => "such",
        };
        unreadable(format!(
            "the dtype is {descr:?}, and {name} arrays are not supported"
        ))
    })
}
