//! Supplies the end marker of a PNG that lacks it.

use std::borrow::Cow;

const SIGNATURE_LEN: usize = 8;
const END: &[u8] = b"\0\0\0\0IEND\xae\x42\x60\x82";

/// Returns the file's whole chunks and an end marker. If that leaves out any pixels, the decoder
/// finds too few.
pub(super) fn with_end_marker(png: &[u8]) -> Cow<'_, [u8]> {
    let mut whole = SIGNATURE_LEN.min(png.len());
    while let Some((len, rest)) = png[whole..].split_first_chunk()
        && let Some((kind, rest)) = rest.split_first_chunk::<4>()
        && kind.iter().all(u8::is_ascii_alphabetic)
        && let len = u32::from_be_bytes(*len) as usize
        && rest.len().checked_sub(4) >= Some(len)
    {
        if kind == b"IEND" {
            return Cow::Borrowed(png);
        }
        whole += 12 + len;
    }
    Cow::Owned([&png[..whole], END].concat())
}
