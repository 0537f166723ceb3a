//! Detects a file's format from its name and its content.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::magic;
use crate::error::{Result, unreadable};
use crate::io::{ByteSource, DataFile, Input};

/// A format that feedrail reads. See [`Files::format`](super::Files::format).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FileFormat {
    /// Text, named `.txt`, `.text`, `.md` or `.log`.
    Text,
    /// JSON Lines, named `.jsonl`, `.ndjson`, `.jsonlines` or `.json`.
    JsonLines,
    /// A table, named `.csv`, `.tsv` or `.tab`.
    Csv,
    /// Raw token ids, named `.bin`, `.ds`, `.tokens`, `.tok`, `.u16` or `.u32`, or `.npy` with no header.
    Tokens,
    /// A `.npy` or IDX array.
    Array,
    /// A Parquet table.
    Parquet,
    /// A tar shard.
    WebDataset,
    /// An image.
    Image,
    /// An Arrow IPC stream or file, named `.arrow`, `.arrows`, `.feather` or `.ipc`.
    Arrow,
    /// Named arrays in a `.safetensors` file.
    Safetensors,
    /// Named arrays in a `.npz` file.
    Npz,
    /// Megatron's index, a `.idx`. The `.bin` that it describes is [`Tokens`](Self::Tokens).
    Megatron,
    /// A sound file.
    Audio,
}

/// The extensions of images that cannot be decoded, or that are seldom used.
pub(crate) const RARE_IMAGES: &str =
    "apng avif dcm dib exr hdp heic heif j2c j2k jfi jif jls jp2 jpf jpx jxl jxr pam qoi tga wdp";

/// The extensions of sound, whether or not it can be decoded.
pub(crate) const SOUNDS: &str = "flac mp3 oga ogg opus rf64 wav wave \
    aac ac3 aif aifc aiff amr ape au caf m4a mka mp2 sph spx w64 weba webm wma wv";

/// Returns the file's name in lower case without a compression extension, and whether it had one.
pub(super) fn plain_name(path: &Path) -> (String, bool) {
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    let plain = [".gz", ".gzip", ".zst", ".zstd", ".xz", ".bz2", ".lz4"]
        .iter()
        .find_map(|end| name.strip_suffix(end));
    // Only the readers of text unpack a zip archive.
    let is_text = |inner: &&str| {
        let format = FileFormat::of_name(inner.as_ref());
        matches!(
            format,
            Some(FileFormat::Text | FileFormat::JsonLines | FileFormat::Csv)
        )
    };
    let plain = plain.or_else(|| name.strip_suffix(".zip").filter(is_text));
    (plain.unwrap_or(&name).to_owned(), plain.is_some())
}

pub(super) fn is_named_compressed(path: &Path) -> bool {
    plain_name(path).1
}

/// Opens a file whose own bytes can start with gzip's short magic number by chance. They will hardly
/// form a valid stream. So if decoding fails, and the name does not say compressed, it is read as
/// it is.
pub(super) fn open_binary(
    file: &Arc<DataFile>,
    bytes: Box<dyn ByteSource>,
    low_memory: bool,
) -> Result<Input> {
    let mut input = Input::open(bytes)?;
    let is_mistaken = input.is_decoded()
        && !is_named_compressed(&file.path)
        && input.peek(1).is_empty()
        && !input.has_failed_read()
        && input.check_deferred().is_err();
    Ok(match is_mistaken {
        true => Input::raw(file.stream(low_memory)),
        false => input,
    })
}

impl FileFormat {
    /// The format that a file's first bytes show, or else its name, as for a member of a tar sample.
    ///
    /// Either may be empty. A bare extension counts as a name, and 512 bytes are enough.
    ///
    /// ```
    /// use feedrail::formats::FileFormat;
    ///
    /// assert_eq!(FileFormat::detect("left.jpg", b""), Some(FileFormat::Image));
    /// assert_eq!(FileFormat::detect("", b"fLaC\0"), Some(FileFormat::Audio));
    /// assert_eq!(FileFormat::detect("cls", b"7"), None);
    /// ```
    pub fn detect(name: impl AsRef<Path>, head: &[u8]) -> Option<Self> {
        Self::of_any_content(head).or_else(|| Self::of_any_name(name.as_ref()))
    }

    /// Like [`of_name`](Self::of_name), with the names that no reader of a list goes by.
    pub(super) fn of_any_name(path: &Path) -> Option<Self> {
        Self::of_name(path).or_else(|| {
            let (name, _) = plain_name(path);
            let extension = name.rsplit('.').next()?;
            let kinds = [(RARE_IMAGES, Self::Image), (SOUNDS, Self::Audio)].into_iter();
            let mut kinds = kinds.filter(|(all, _)| all.split(' ').any(|one| one == extension));
            kinds.next().map(|(_, format)| format)
        })
    }

    /// Like [`of_content`](Self::of_content), with sound.
    fn of_any_content(head: &[u8]) -> Option<Self> {
        let is_wav =
            matches!(head.get(..4), Some(b"RIFF" | b"RF64")) && head.get(8..12) == Some(b"WAVE");
        // The byte after each of these tells it from text.
        let is_sound = matches!(
            head,
            [b'f', b'L', b'a', b'C', 0 | 0x80, ..]
                | [b'O', b'g', b'g', b'S', 0, ..]
                | [b'I', b'D', b'3', 2..=4, ..]
        );
        Self::of_content(head).or((is_wav || is_sound).then_some(Self::Audio))
    }

    pub(crate) fn of_name(path: &Path) -> Option<Self> {
        Some(match plain_name(path).0.rsplit(['.', '-']).next()? {
            "txt" | "text" | "md" | "log" => Self::Text,
            "jsonl" | "ndjson" | "jsonlines" | "json" => Self::JsonLines,
            "csv" | "tsv" | "tab" => Self::Csv,
            "bin" | "ds" | "tokens" | "tok" | "u16" | "u32" => Self::Tokens,
            "npy" | "idx" | "ubyte" => Self::Array,
            "parquet" | "parq" | "pq" => Self::Parquet,
            "tar" | "tgz" | "tzst" | "txz" | "tbz2" => Self::WebDataset,
            "jpg" | "jpeg" | "jpe" | "jfif" | "mpo" | "png" | "webp" => Self::Image,
            "bmp" | "gif" | "tif" | "tiff" | "pbm" | "pgm" | "ppm" | "pnm" => Self::Image,
            "arrow" | "arrows" | "feather" | "ipc" => Self::Arrow,
            "safetensors" => Self::Safetensors,
            "npz" => Self::Npz,
            _ => return None,
        })
    }

    pub(super) fn of_content(head: &[u8]) -> Option<Self> {
        Some(match head {
            _ if magic::is_tar_header(head) => Self::WebDataset,
            _ if head.starts_with(magic::NPY) => Self::Array,
            _ if head.starts_with(magic::MEGATRON) => Self::Megatron,
            _ if magic::is_safetensors(head) => Self::Safetensors,
            // IDX: two zeros, the element type, and the number of dimensions.
            [0, 0, 8 | 9 | 11..=14, 1..=8, 0, ..] => Self::Array,
            [b'P', b'A', b'R', b'1', 0..0x20, ..] => Self::Parquet,
            _ if magic::is_arrow(head) => Self::Arrow,
            [0xff, 0xd8, 0xff, ..] | [0x89, b'P', b'N', b'G', ..] => Self::Image,
            _ if magic::webp_size(head).is_some() => Self::Image,
            _ => return None,
        })
    }

    fn of_file(file: &Arc<DataFile>) -> Result<Self> {
        let named = Self::of_any_name(&file.path);
        let mut input = match Input::open(file.stream(true)) {
            Err(_) if magic::is_npz(Input::raw(file.stream(true)).peek(magic::HEAD)) => {
                return Ok(Self::Npz);
            }
            // Token ids can be any bytes, and text can be zipped.
            Err(error) => {
                let is_own = |named: &Self| {
                    matches!(
                        named,
                        Self::Tokens | Self::Text | Self::JsonLines | Self::Csv
                    )
                };
                return named.filter(is_own).ok_or(error);
            }
            Ok(input) => input,
        };
        let found = Self::of_any_content(input.peek(512));
        let is_npy = || plain_name(&file.path).0.ends_with(".npy");
        match (named, found) {
            (Some(Self::Tokens), Some(Self::Array | Self::Image | Self::Audio))
                if input.peek(1) != [0x93] =>
            {
                Ok(Self::Tokens)
            }
            (Some(Self::Array), None) if is_npy() => Ok(Self::Tokens),
            (_, Some(format)) | (Some(format), None) => Ok(format),
            (None, None) => input.available().and(Err(unreadable(
                "neither its content nor its name tells its format",
            ))),
        }
    }

    /// The format of the first of the files whose names suggest the commonest one.
    pub(super) fn of_most(files: &[Arc<DataFile>]) -> Result<Self> {
        let is_index = |file: &&Arc<DataFile>| file.path.extension() == Some("idx".as_ref());
        if let Some(index) = files.iter().find(is_index)
            && let Ok(Self::Megatron) = Self::of_file(index)
        {
            return Ok(Self::Megatron);
        }
        let mut kinds = BTreeMap::new();
        for file in files {
            kinds
                .entry(Self::of_any_name(&file.path).map(|format| format as u8))
                .or_insert((0, file))
                .0 += 1;
        }
        // In a tie the later `FileFormat` wins, as it is less likely to be a note about the data.
        let (_, file) = kinds
            .into_values()
            .max_by_key(|(count, _)| *count)
            .unwrap_or((0, &files[0]));
        Self::of_file(file).map_err(|error| file.annotate(error))
    }
}
