//! FLAC. Its last frame confirms the header's length, and a crop is found by bisection.

use std::sync::Arc;

use symphonia::core::codecs::audio::well_known::CODEC_ID_FLAC;
use symphonia::core::codecs::audio::{AudioCodecParameters, AudioDecoder};
use symphonia::core::packet::PacketRef;
use symphonia::core::units::{Duration, Timestamp};
use symphonia::default::codecs::FlacDecoder;

use super::flac_frame::{Frame, Framing, is_whole};
use super::opened::{Container, Header, Opened};
use crate::audio::content::Content;
use crate::audio::damage::{cut, cut_or_copied, damaged};
use crate::audio::sink::Sink;
use crate::error::Result;

/// How many bytes are read at a time.
const STEP: u64 = 1 << 18;
const MOST_BLOCKS: usize = 1 << 10;
const MOST_TAG_BYTES: u64 = 1 << 20;

struct Flac {
    info: [u8; 34],
    framing: Framing,
    /// The first frame and the last, each with its offset.
    first: (u64, Frame),
    last: (u64, Frame),
    /// Where the last frame ends.
    end: u64,
}

pub(super) fn open(content: &Content, start: u64) -> Result<Opened> {
    let info: [u8; 34] = content.fields(start + 8)?;
    let packed = u64::from_be_bytes(content.fields(start + 18)?);
    let (rate, stated) = ((packed >> 44) as u32, packed & ((1 << 36) - 1));
    let (channels, bits) = ((packed >> 41 & 7) + 1, (packed >> 36 & 31) + 1);
    let mut header = Header {
        rate,
        channels: channels as usize,
        len: 0,
    };
    let start = after_metadata(content, start + 4)?;
    if start == content.len() && stated == 0 {
        header.check()?;
    }

    // Samples that are stored as they are take this much, and an encoder may state that it took more.
    let longest_block = u64::from(u16::from_be_bytes([info[2], info[3]]));
    let longest = u64::from(u32::from_be_bytes([0, info[7], info[8], info[9]]));
    let longest = longest.max(longest_block * channels * (bits + 1) / 8 + 64);
    let head = content.read(start..start + 16)?;
    let no_frame = || match head.len() {
        16 => damaged("no frame follows its header"),
        _ => cut("no frame follows its header"),
    };
    let framing = Framing::new(&head, longest).ok_or_else(no_frame)?;
    let first = framing.header(&head).ok_or_else(no_frame)?;
    let (last, end) = last_frame(content, &framing, start)?;
    header.len = last.1.end.saturating_sub(first.start);
    match stated {
        _ if stated > header.len => Err(cut_or_copied(format!(
            "its header claims {stated} samples, and its frames have {}",
            header.len
        ))),
        _ if stated != 0 && stated < header.len => {
            Err(damaged("it has more sound than its header claims"))
        }
        _ => {
            let first = (start, first);
            Ok((
                header,
                Arc::new(Flac {
                    info,
                    framing,
                    first,
                    last,
                    end,
                }),
            ))
        }
    }
}

fn after_metadata(content: &Content, mut at: u64) -> Result<u64> {
    for _ in 0..MOST_BLOCKS {
        let block = u32::from_be_bytes(content.fields(at)?);
        at += 4 + u64::from(block & 0xff_ffff);
        if block >> 31 == 1 {
            return Ok(at);
        }
    }
    Err(damaged("its header has no end"))
}

/// The last frame with its offset, and its end. Tags may follow it.
fn last_frame(content: &Content, framing: &Framing, first: u64) -> Result<((u64, Frame), u64)> {
    for tag_bytes in [0, MOST_TAG_BYTES] {
        let start = (content.len().saturating_sub(framing.longest + tag_bytes)).max(first);
        let tail = content.read(start..content.len())?;
        let tail = if tag_bytes == 0 {
            &tail
        } else {
            nanomp3::strip_trailing_tags(&tail)
        };
        let mut headers = Vec::from_iter(framing.headers(tail))
            .into_iter()
            .rev()
            .take(4);
        if let Some((at, frame)) = headers.find(|&(at, _)| is_whole(&tail[at..])) {
            return Ok(((start + at as u64, frame), start + tail.len() as u64));
        }
    }
    Err(cut("its last frame is not whole"))
}

impl Flac {
    /// A frame that lies shortly before the sample `wanted`, with its offset.
    fn seek(&self, content: &Content, wanted: u64) -> Result<(u64, Frame)> {
        let (framing, mut low, mut high) = (&self.framing, self.first, self.last.0);
        while high - low.0 > 4 * framing.longest && wanted >= low.1.end {
            let middle = low.0.midpoint(high);
            let bytes = content.read(middle..middle + 2 * framing.longest + 16)?;
            let mut headers = framing.headers(&bytes).take(4);
            match headers.find(|&(at, frame)| framing.size(&bytes[at..], frame).is_some()) {
                Some((at, frame)) if frame.start <= wanted && middle + (at as u64) < high => {
                    low = (middle + at as u64, frame);
                }
                _ => high = middle,
            }
        }
        Ok(low)
    }
}

impl Container for Flac {
    fn decode(&self, content: &Content, sink: &mut Sink) -> Result<()> {
        let mut settings = AudioCodecParameters::new();
        settings
            .for_codec(CODEC_ID_FLAC)
            .with_extra_data(self.info.into());
        let mut decoder = FlacDecoder::try_new(&settings, &Default::default()).map_err(damaged)?;
        let (origin, reach) = (self.first.1.start, self.framing.longest + 16);
        let (mut at, _) = self.seek(content, origin + sink.wanted().start)?;
        let (mut bytes, mut samples) = (bytes::Bytes::new(), Vec::new());
        while !sink.is_full() && at < self.end {
            if (bytes.len() as u64) < reach.min(self.end - at) {
                bytes = content.read(at..self.end.min(at + STEP + reach))?;
            }
            let broken = || damaged(format!("the frame at byte {at} fails its checksum"));
            let frame = self.framing.header(&bytes).ok_or_else(broken)?;
            let size = match at == self.last.0 {
                true => bytes.len(),
                false => self.framing.size(&bytes, frame).ok_or_else(broken)?,
            };
            let data = bytes.split_to(size);
            at += size as u64;
            if frame.end > origin + sink.wanted().start {
                let packet = PacketRef::new(0, Timestamp::ZERO, Duration::ZERO, &data);
                let decoded = decoder.decode_ref(&packet).map_err(damaged)?;
                decoded.copy_to_vec_interleaved(&mut samples);
                sink.push(
                    frame.start as i64 - origin as i64,
                    decoded.num_planes(),
                    &samples,
                )?;
            }
        }
        Ok(())
    }
}
