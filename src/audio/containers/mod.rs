//! Finds a clip's format from its content, and its length without decoding it.
//!
//! The codecs are those of `symphonia`, `nanomp3` and `ropus`. Frames are found here, as those crates'
//! own readers pass over damage in silence, and cannot tell a cut file without reading all of it.

mod flac;
mod flac_frame;
mod mp3;
mod mp3_frame;
mod ogg;
mod opened;
mod opus;
mod wav;

use self::opened::Opened;
pub(super) use self::opened::{Container, Header, RATES};
use super::content::Content;
use super::damage::{contained, unsupported};
use crate::error::{Result, bad_sample};
use crate::formats::magic;

pub(super) fn open(content: &Content) -> Result<Opened> {
    let (header, container) = contained(|| open_by_content(content))?;
    header.check()?;
    Ok((header, container))
}

fn open_by_content(content: &Content) -> Result<Opened> {
    // Taggers put ID3 before FLAC too, and some add a second tag.
    let mut start = 0;
    while let tag @ 1.. = nanomp3::id3v2_len(&content.read(start..start + 10)?) {
        start += tag as u64;
    }
    let head = content.read(start..start + 4096)?;
    let named = |kind: &str| Err(unsupported(kind));
    match &head[..] {
        [] if start == 0 => Err(bad_sample("the clip is an empty file")),
        _ if is_wav(&head) => wav::open(content, start),
        [b'f', b'L', b'a', b'C', ..] => flac::open(content, start),
        [b'O', b'g', b'g', b'S', ..] => ogg::open(content, start),
        [_, _, _, _, b'f', b't', b'y', b'p', ..] => named("MP4 or M4A"),
        [0xff, 0xf0 | 0xf1 | 0xf8 | 0xf9, ..] => named("AAC"),
        [0x1a, 0x45, 0xdf, 0xa3, ..] => named("WebM or Matroska"),
        [b'F', b'O', b'R', b'M', ..] => named("AIFF"),
        _ if head.starts_with(b"NIST_1A") => named("NIST SPHERE"),
        _ if head.starts_with(b"version https://git-lfs") => Err(bad_sample(
            "the file is a pointer of Git LFS, and no sound: run `git lfs pull`",
        )),
        // Frames of MP3 also lie inside other containers, so its search comes last.
        _ => match magic::name_of(&head).filter(|_| start == 0 && head[0] != 0xff) {
            Some(name) => Err(bad_sample(format!("{NO_SOUND}: it is {name}"))),
            None => mp3::open(content, start)?.ok_or_else(|| bad_sample(NO_SOUND)),
        },
    }
}

const NO_SOUND: &str = "the file is not WAV, FLAC, MP3 or Ogg";

fn is_wav(head: &[u8]) -> bool {
    (head.starts_with(b"RIFF") || head.starts_with(b"RF64")) && head.get(8..12) == Some(b"WAVE")
}
