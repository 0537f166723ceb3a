//! Recognises binary formats by their first bytes.

pub(super) const NPY: &[u8] = b"\x93NUMPY";

/// Whether `head` starts with a tar header. It goes by the checksum, because old archives have no
/// magic number.
pub(super) fn is_tar_header(head: &[u8]) -> bool {
    let Some(block) = head.get(..512) else {
        return false;
    };
    // The checksum counts its own field as spaces, and some writers add signed bytes.
    let counted = || block[..148].iter().chain(&[b' '; 8]).chain(&block[156..]);
    let sums = [
        counted().map(|&byte| i64::from(byte)).sum(),
        counted().map(|&byte| i64::from(byte as i8)).sum(),
    ];
    tar::Header::from_byte_slice(block)
        .cksum()
        .is_ok_and(|sum| sums.contains(&i64::from(sum)))
}

/// The size that a WebP file says it has, if `head` is the start of one.
pub(crate) fn webp_size(head: &[u8]) -> Option<u64> {
    let (size, rest) = head.strip_prefix(b"RIFF")?.split_first_chunk()?;
    rest.starts_with(b"WEBP")
        .then(|| 8 + u64::from(u32::from_le_bytes(*size)))
}

/// Whether `head` is the start of an Arrow file or stream.
pub(super) fn is_arrow(head: &[u8]) -> bool {
    head.starts_with(b"ARROW1\0\0") || head.starts_with(&[0xff; 4])
}
