//! The frames of an MP3 stream, and the tag that an encoder may put in the first.

use std::ops::Range;

use nanomp3::VbrTag;

use crate::audio::damage::{cut, damaged};
use crate::error::Result;

/// In kilobits a second, for MPEG-1 and for the later versions.
const BIT_RATES: [[u16; 14]; 2] = [
    [
        32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320,
    ],
    [8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160],
];
/// So many headers in a row do not occur by chance.
const CONVINCING: usize = 3;

#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub(super) rate: u32,
    pub(super) channels: usize,
    /// The samples of one channel.
    pub(super) len: u64,
    pub(super) size: usize,
}

impl Frame {
    pub(super) fn at(bytes: &[u8]) -> Option<Self> {
        let [0xff, kind, rates, mode, ..] = *bytes else {
            return None;
        };
        // Each later version of layer III halves the sample rates.
        let halvings = match kind & 0xfe {
            0xfa => 0,
            0xf2 => 1,
            0xe2 => 2,
            _ => return None,
        };
        let rate = [44_100, 48_000, 32_000].get(usize::from(rates >> 2 & 3))? >> halvings;
        let kilobits = BIT_RATES[halvings.min(1)].get(usize::from(rates >> 4).checked_sub(1)?)?;
        let len = 1152 >> halvings.min(1);
        Some(Self {
            rate,
            channels: if mode >> 6 == 3 { 1 } else { 2 },
            len,
            size: (len * 125 * u64::from(*kilobits) / u64::from(rate)) as usize
                + usize::from(rates >> 1 & 1),
        })
    }

    /// The first frame that others follow, or that the stream ends with, and its offset.
    pub(super) fn find(bytes: &[u8]) -> Option<(usize, Self)> {
        memchr::memchr_iter(0xff, bytes).find_map(|start| {
            let (first, mut at) = (Self::at(&bytes[start..])?, start);
            for _ in 0..CONVINCING {
                if at == bytes.len() {
                    break;
                }
                at += Self::at(bytes.get(at..)?)
                    .filter(|next| next.rate == first.rate)?
                    .size;
            }
            Some((start, first))
        })
    }
}

/// What LAME and FFmpeg write in a first frame that has no sound.
#[derive(Clone, Copy, Default)]
pub(super) struct Tag {
    pub(super) frames: Option<u64>,
    /// The stream's size, with this frame.
    pub(super) size: Option<u64>,
    /// The samples that the encoder has added before the sound, and after it.
    pub(super) padding: Option<(u16, u16)>,
}

impl Tag {
    pub(super) fn of(frame: &[u8]) -> Option<Self> {
        // Encoders leave the tag where it would be if the frame had no checksum.
        let unchecked = || {
            let [sync, kind, rates, mode, _, _, ref rest @ ..] = *frame else {
                return None;
            };
            VbrTag::parse(&[&[sync, kind | 1, rates, mode, 0, 0], rest].concat())
        };
        let tag = VbrTag::parse(frame).or_else(unchecked)?;
        let name = frame
            .windows(4)
            .position(|name| name == b"Xing" || name == b"Info")?;
        let size = match frame[name + 4..] {
            [_, _, _, flags, _, _, _, _, a, b, c, d, ..] if flags & 3 == 3 => Some([a, b, c, d]),
            _ => None,
        };
        Some(Self {
            frames: tag.frames.filter(|&frames| frames > 0).map(u64::from),
            size: size.map(|size| u32::from_be_bytes(size).into()),
            padding: tag.encoder_delay_padding,
        })
    }
}

/// The bytes of each frame of a stream that has `stated` frames, if that is known.
pub(super) fn walk(stream: &[u8], first: Frame, stated: Option<u64>) -> Result<Vec<Range<usize>>> {
    let stream = nanomp3::strip_trailing_tags(stream);
    let (mut frames, mut at) = (Vec::new(), 0);
    while let Some(rest @ [_, ..]) = stream.get(at..) {
        let is_complete = stated.is_some_and(|stated| frames.len() as u64 >= stated);
        match (Frame::at(rest), nanomp3::id3v2_len(rest)) {
            (Some(frame), _) if (frame.rate, frame.channels) != (first.rate, first.channels) => {
                return Err(damaged("its rate or its channels change midway"));
            }
            (Some(frame), _) if frame.size <= rest.len() => {
                frames.push(at..at + frame.size);
                at += frame.size;
            }
            (Some(_), _) if is_complete => break,
            (Some(_), _) => return Err(cut("its last frame is not whole")),
            // Files that were joined end to end have tags between them.
            (None, tag @ 1..) => at += tag,
            (None, _) if rest.starts_with(b"TAG") => at += 128,
            (None, _) if Frame::find(rest).is_none() => break,
            (None, _) => return Err(damaged(format!("frame {} is lost", frames.len()))),
        }
    }
    match stated.filter(|&stated| stated > frames.len() as u64) {
        Some(stated) => Err(cut(format!(
            "its header claims {stated} frames, and it has {}",
            frames.len()
        ))),
        None => Ok(frames),
    }
}
