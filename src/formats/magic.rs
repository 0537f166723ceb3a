//! Recognises binary formats by their first bytes.
//!
//! The `file-format` crate knows the general ones. Written out here are those of machine learning,
//! which it lacks, and those that it tells by four bytes or fewer. Token ids can be any bytes, so
//! such a short magic number counts only with the fields that follow it.

/// How much of a file's start shows its format.
pub(super) const HEAD: usize = 4096;

pub(super) const NPY: &[u8] = b"\x93NUMPY";
pub(super) const MEGATRON: &[u8] = b"MMIDIDX\0\0";
pub(super) const ZIP: &[u8] = b"PK\x03\x04";
const LZ4: &[u8] = b"\x04\x22\x4d\x18";

/// Starts that are too long to occur by chance.
const SIGNATURES: &[(&[u8], &str)] = &[
    (MEGATRON, "a Megatron index"),
    (b"TNTIDX\0\0", "an index in Megatron's old TNTIDX format"),
    (b"FEA1\0\0\0\0", "a Feather file"),
    (b"\x89HDF\r\n\x1a\n", "an HDF5 file"),
    (b"MATLAB 5.0 ", "a MATLAB file"),
    (b"MATLAB 7.3 ", "a MATLAB file"),
    (b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46", "a PyTorch file"),
    (b"PK\x05\x06\0\0\0\0\0\0\0\0", "an empty zip archive"),
    (b"fLaC\0\0\0\x22", "a FLAC recording"),
];

/// Names the format of a file that starts with `head`, as in "an HDF5 file".
pub(crate) fn name_of(head: &[u8]) -> Option<String> {
    special_name(head)
        .map(str::to_owned)
        .or_else(|| general_name(head))
}

fn general_name(head: &[u8]) -> Option<String> {
    // Text has no zero byte, and may be meant as token ids whatever it starts with.
    let format = Some(file_format::FileFormat::from_bytes(head))
        .filter(|&format| format != file_format::FileFormat::default() && head.contains(&0))?;
    // The crate does not say how long a signature is, so see which bytes its answer rests on.
    let decides = |&at: &usize| {
        let mut changed = head.to_vec();
        changed[at] = !head[at];
        head[at] != 0 && file_format::FileFormat::from_bytes(changed) != format
    };
    let short = (format.short_name()).map_or(String::new(), |short| format!(" ({short})"));
    ((0..head.len().min(16)).filter(decides).count() > 4)
        .then(|| format!("in the format {}{short}", format.name()))
}

fn special_name(head: &[u8]) -> Option<&'static str> {
    if let Some((_, name)) = SIGNATURES.iter().find(|(start, _)| head.starts_with(start)) {
        return Some(name);
    }
    let has = |offset: usize, part: &[u8]| head.get(offset..offset + part.len()) == Some(part);
    Some(match head {
        _ if is_safetensors(head) => "a safetensors file",
        _ if is_arrow_stream(head) => "an Arrow stream",
        _ if is_tar_header(head) => "a tar archive",
        _ if is_tfrecord(head) => "a TFRecord file",
        _ if is_npz(head) => "a .npz archive",
        _ if head.starts_with(ZIP) => match first_zip_member(head)? {
            name if name.ends_with(b"/data.pkl") => "a PyTorch file",
            _ => "a zip archive",
        },
        // In Thrift, the start of a page's header, or of the footer of a file with no rows.
        [b'P', b'A', b'R', b'1', 0x15, 0 | 2 | 4 | 6, 0x15 | 0x19, ..] => "a Parquet file",
        [b'G', b'G', b'U', b'F', 1..=3, 0, 0, 0, ..] => "a GGUF file",
        [b'O', b'b', b'j', 1, _, _, rest @ ..] if rest.starts_with(b"avro.") => "an Avro file",
        [0xff, 0xd8, 0xff, ..] if has(6, b"JFIF\0") || has(6, b"Exif\0") => "a JPEG image",
        _ if has(0, b"II*\0\x08\0\0\0") || has(0, b"MM\0*\0\0\0\x08") => "a TIFF image",
        [b'P', b'5' | b'6', b'\n', rest @ ..] if has_image_size(rest) => "a PGM or PPM image",
        _ => return None,
    })
}

/// The format that a file of `size` bytes may have, where its start alone is not enough to tell,
/// and the bytes that the file must also end with.
pub(super) fn suspect(head: &[u8], size: u64) -> Option<(&'static str, &'static [u8])> {
    let is_at = |offset: usize, number: u64| u32_at(head, offset).map(u64::from) == Some(number);
    let is_near_end = |offset: u32| (1..HEAD as u64).contains(&size.wrapping_sub(offset.into()));
    Some(match *head {
        [b'P', b'A', b'R', b'1', ..] => ("a Parquet file", b"\0PAR1"),
        [0xff, 0xd8, 0xff, 0xc0..=0xfe, ..] => ("a JPEG image", b"\xff\xd9"),
        [0x80, 2..=5, ref rest @ ..] if opens_a_pickle(rest) => ("a pickle", b"."),
        // The version, the flags and the size of a block.
        [_, _, _, _, 0x40..0x80, 0x40 | 0x50 | 0x60 | 0x70, ..] if head.starts_with(LZ4) => {
            ("an LZ4 file", b"")
        }
        [b'B', b'M', ..] if is_at(2, size) && is_at(6, 0) => ("a BMP image", b""),
        // libtiff puts the directory after the pixels.
        [b'I', b'I', b'*', 0, ..] if u32_at(head, 4).is_some_and(is_near_end) => {
            ("a TIFF image", b"")
        }
        _ if idx_size(head) == Some(size) => ("an IDX array", b""),
        _ => return None,
    })
}

/// Whether `head` starts with the four bytes of a zip or an LZ4 file.
pub(super) fn has_short_archive_magic(head: &[u8]) -> bool {
    head.starts_with(ZIP) || head.starts_with(LZ4)
}

/// Whether `head` has the length of a header, and then the text of a JSON object.
pub(super) fn is_safetensors(head: &[u8]) -> bool {
    let Some((len @ [_, _, _, _, 0, 0, 0, 0], rest)) = head.split_first_chunk::<8>() else {
        return false;
    };
    let text = &rest[..rest.len().min(u64::from_le_bytes(*len) as usize)];
    let is_text = |byte: &u8| *byte >= b' ' || byte.is_ascii_whitespace();
    let opens = match text {
        [b'{', rest @ ..] => matches!(rest.trim_ascii_start(), [b'"', ..] | [b'}', ..]),
        _ => false,
    };
    opens && text.iter().all(is_text)
}

/// Whether `head` is the start of a zip archive whose first member is a `.npy` file.
pub(super) fn is_npz(head: &[u8]) -> bool {
    first_zip_member(head).is_some_and(|name| name.ends_with(b".npy"))
}

fn first_zip_member(head: &[u8]) -> Option<&[u8]> {
    // The version that unpacks it, which PyTorch leaves at zero, the flags, and the method.
    let [0..=63, _, _, _, 0..=99, 0, ..] = head.strip_prefix(ZIP)? else {
        return None;
    };
    let name = head.get(30..30 + usize::from(u32_at(head, 26)? as u16))?;
    (!name.is_empty() && name.iter().all(|&byte| byte >= b' ')).then_some(name)
}

/// Whether `head` has Arrow's continuation mark, a length, and a flatbuffer that fits in it.
fn is_arrow_stream(head: &[u8]) -> bool {
    let fields = || Some((u32_at(head, 0)?, u32_at(head, 4)?, u32_at(head, 8)?));
    fields().is_some_and(|(mark, len, root)| {
        mark == u32::MAX && len % 8 == 0 && root % 4 == 0 && (4..len.min(64)).contains(&root)
    })
}

/// Whether `rest`, which follows the protocol, starts a frame, a container, a string or a class.
fn opens_a_pickle(rest: &[u8]) -> bool {
    match rest {
        [0x95, _, _, _, _, 0, 0, 0, 0, ..] | [b'}' | b']', b'q', 0 | 1, ..] => true,
        [b'X', _, _, 0, 0, ..] | [b'(', b'K' | b'X' | b'c' | b']' | b'}', ..] => true,
        [b'c', name @ ..] => name.iter().take(5).all(u8::is_ascii_graphic),
        _ => false,
    }
}

/// Whether `text` starts with a width, a height and a highest value, or with a comment.
fn has_image_size(text: &[u8]) -> bool {
    let is_comment =
        |line: &[u8; 8]| line[0] == b'#' && line.iter().all(|byte| (32..127).contains(byte));
    let is_number = |word: &&[u8]| !word.is_empty() && word.iter().all(u8::is_ascii_digit);
    let words = text.split(u8::is_ascii_whitespace).take(3);
    text.first_chunk().is_some_and(is_comment) || words.filter(is_number).count() == 3
}

/// Whether `head` has a record's length, and then the masked CRC-32C of that length.
fn is_tfrecord(head: &[u8]) -> bool {
    let Some(len @ [_, _, _, _, 0, 0, 0, 0]) = head.first_chunk::<8>() else {
        return false;
    };
    let shift = |crc: u32, _| (crc >> 1) ^ ((crc & 1) * 0x82f6_3b78);
    let crc = !(len.iter()).fold(!0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), shift));
    u32_at(head, 8) == Some(crc.rotate_right(15).wrapping_add(0xa282_ead8))
}

/// The size that an IDX file has, if `head` is the start of one.
fn idx_size(head: &[u8]) -> Option<u64> {
    let [0, 0, code, dimensions @ 1..=8, ref rest @ ..] = *head else {
        return None;
    };
    let size = match code {
        8 | 9 => 1,
        11 => 2,
        12 | 13 => 4,
        14 => 8,
        _ => return None,
    };
    let lens = rest.as_chunks().0.get(..dimensions.into())?;
    let grow = |bytes: u64, &len: &[u8; 4]| bytes.checked_mul(u32::from_be_bytes(len).into());
    let bytes = lens
        .iter()
        .try_fold(size, grow)
        .filter(|&bytes| bytes > 0)?;
    bytes.checked_add(4 + 4 * u64::from(dimensions))
}

fn u32_at(head: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*head.get(offset..)?.first_chunk()?))
}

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
    head.starts_with(b"ARROW1\0\0") || is_arrow_stream(head)
}
