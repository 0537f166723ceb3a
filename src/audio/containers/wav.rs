//! WAV and RF64, with samples that are integers, floats, A-law or µ-law.

use std::ops::Range;
use std::sync::Arc;

use super::opened::{Container, Header, Opened};
use crate::audio::content::Content;
use crate::audio::damage::{cut, damaged, unsupported};
use crate::audio::sink::Sink;
use crate::error::Result;

/// A program that writes to a pipe cannot go back to fill in the length, and leaves one of these.
/// SoX rounds its own down to whole samples.
const UNKNOWN_LENS: [Range<u64>; 2] = [0x7fff_0000..0x8000_0001, 0xffff_0000..1 << 32];
const MOST_CHUNKS: usize = 1 << 10;
/// How many samples of each channel are read at a time.
const STEP: u64 = 1 << 14;

type Convert = fn(&[u8], &mut Vec<f32>);

struct Wav {
    /// Where the samples begin.
    start: u64,
    channels: usize,
    /// The bytes of one sample of each channel.
    stride: u64,
    convert: Convert,
}

pub(super) fn open(content: &Content, start: u64) -> Result<Opened> {
    let (mut at, mut format, mut long_len) = (start + 12, None, None);
    for _ in 0..MOST_CHUNKS {
        let [name @ .., a, b, c, d] = content.fields::<8>(at)?;
        let (body, len) = (at + 8, u64::from(u32::from_le_bytes([a, b, c, d])));
        match (&name, format) {
            (b"fmt ", _) => format = Some(body),
            (b"ds64", _) => long_len = Some(u64::from_le_bytes(content.fields(body + 8)?)),
            (b"data", Some(format)) => {
                let len = data_len(content, start, body, long_len.unwrap_or(len))?;
                return with_format(content, format, body..body + len);
            }
            _ => {}
        }
        at = body + len + len % 2;
    }
    Err(damaged("it has no `data` chunk after its `fmt` chunk"))
}

fn data_len(content: &Content, start: u64, body: u64, stated: u64) -> Result<u64> {
    let left = content.len() - body;
    let whole = u64::from(u32::from_le_bytes(content.fields(start + 4)?));
    // If the outer length is right, then an empty chunk is meant, and other chunks follow it.
    let is_unfinished = stated == 0 && start + 8 + whole != content.len();
    let is_unknown = stated > left && UNKNOWN_LENS.iter().any(|lens| lens.contains(&stated));
    match stated {
        _ if is_unfinished || is_unknown => Ok(left),
        _ if stated <= left => Ok(stated),
        _ => Err(cut(format!(
            "its header claims {stated} bytes of sound, and it has {left}"
        ))),
    }
}

fn with_format(content: &Content, format: u64, data: Range<u64>) -> Result<Opened> {
    let short = |offset| content.fields(format + offset).map(u16::from_le_bytes);
    let rate = u32::from_le_bytes(content.fields(format + 4)?);
    let (channels, width) = (usize::from(short(2)?), short(14)?.div_ceil(8));
    let codec = match short(0)? {
        0xfffe => short(24)?,
        codec => codec,
    };
    let convert: Convert = match (codec, width) {
        (1, 1) => |bytes, out| each(bytes, out, |[byte]| f32::from(byte) / 128.0 - 1.0),
        (1, 2) => |bytes, out| each(bytes, out, |[low, high]| scaled([0, 0, low, high])),
        (1, 3) => |bytes, out| each(bytes, out, |[low, mid, high]| scaled([0, low, mid, high])),
        (1, 4) => |bytes, out| each(bytes, out, scaled),
        (3, 4) => |bytes, out| each(bytes, out, f32::from_le_bytes),
        (3, 8) => |bytes, out| each(bytes, out, |bytes| f64::from_le_bytes(bytes) as f32),
        (6, 1) => |bytes, out| each(bytes, out, a_law),
        (7, 1) => |bytes, out| each(bytes, out, mu_law),
        _ => {
            let name = match codec {
                0x02 | 0x11 => "ADPCM".to_owned(),
                0x31 => "GSM".to_owned(),
                0x55 => "MP3".to_owned(),
                _ => format!("the codec {codec:#06x} with samples of {width} bytes"),
            };
            return Err(unsupported(format!("{name} in WAV")));
        }
    };
    let stride = channels as u64 * u64::from(width);
    let len = (data.end - data.start).checked_div(stride).unwrap_or(0);
    let header = Header {
        rate,
        channels,
        len,
    };
    header.check()?;
    if u64::from(short(12)?) != stride {
        return Err(damaged("its header gives two sizes for a sample"));
    }
    let start = data.start;
    Ok((
        header,
        Arc::new(Wav {
            start,
            channels,
            stride,
            convert,
        }),
    ))
}

impl Container for Wav {
    fn decode(&self, content: &Content, sink: &mut Sink) -> Result<()> {
        let (wanted, mut samples) = (sink.wanted(), Vec::new());
        let offset = |position: u64| self.start + position.min(wanted.end) * self.stride;
        for position in wanted.clone().step_by(STEP as usize) {
            samples.clear();
            (self.convert)(
                &content.read(offset(position)..offset(position + STEP))?,
                &mut samples,
            );
            sink.push(position as i64, self.channels, &samples)?;
        }
        Ok(())
    }
}

fn each<const N: usize>(bytes: &[u8], out: &mut Vec<f32>, convert: impl Fn([u8; N]) -> f32) {
    out.extend(bytes.as_chunks().0.iter().map(|&sample| convert(sample)));
}

fn scaled(bytes: [u8; 4]) -> f32 {
    i32::from_le_bytes(bytes) as f32 / (1u32 << 31) as f32
}

/// A byte of G.711 is a small float: a sign, three bits of exponent and four of mantissa.
fn companded(byte: u8) -> (f32, u8, u16) {
    let sign = if byte < 0x80 { 1.0 } else { -1.0 };
    (sign / 32768.0, (byte >> 4) & 7, u16::from(byte & 15))
}

fn a_law([byte]: [u8; 1]) -> f32 {
    let (scale, exponent, mantissa) = companded(byte ^ 0xd5);
    let step = 2 * mantissa + if exponent == 0 { 1 } else { 33 };
    scale * f32::from(step << (exponent.max(1) + 2))
}

fn mu_law([byte]: [u8; 1]) -> f32 {
    let (scale, exponent, mantissa) = companded(!byte);
    scale * f32::from(((2 * mantissa + 33) << (exponent + 2)) - 132)
}
