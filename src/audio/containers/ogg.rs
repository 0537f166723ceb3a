//! Ogg, with one stream of Vorbis or Opus.

use std::io::Cursor;
use std::sync::Arc;

use bytes::Bytes;
use symphonia::core::codecs::audio::well_known::{CODEC_ID_OPUS, CODEC_ID_VORBIS};
use symphonia::core::codecs::audio::{AudioCodecParameters, AudioDecoder};
use symphonia::core::formats::{FormatReader, SeekMode, SeekTo, Track};
use symphonia::core::io::MediaSourceStream;
use symphonia::core::units::Timestamp;
use symphonia::default::codecs::VorbisDecoder;
use symphonia::default::formats::OggReader;

use super::opened::{Container, Header, Opened};
use super::opus::Opus;
use crate::audio::content::Content;
use crate::audio::damage::{cut, cut_or_copied, damaged, unsupported};
use crate::audio::sink::Sink;
use crate::error::Result;

/// How many samples before a crop its decoding starts. Vorbis needs one packet, and Opus nears the
/// samples of a whole decode over some dozens.
const RUN_UP: i64 = 24_000;
/// A page ends 255 packets at most, of 120 ms at most.
const MOST_IN_PAGE: i64 = 255 * 5760;

struct Ogg {
    start: u64,
    /// The stream's time at the first sample of sound.
    origin: i64,
}

pub(super) fn open(content: &Content, start: u64) -> Result<Opened> {
    let stream = content.read(start..content.len())?;
    let end = check_pages(&stream)?;
    let (_, track, settings) = read_headers(stream)?;
    let origin = match settings.codec {
        CODEC_ID_VORBIS | CODEC_ID_OPUS => track
            .start_ts
            .get()
            .saturating_add(track.delay.unwrap_or(0).into())
            .max(0),
        _ => return Err(unsupported("a codec in Ogg other than Vorbis and Opus")),
    };
    let header = Header {
        rate: settings.sample_rate.unwrap_or(0),
        channels: settings.channels.map_or(0, |channels| channels.count()),
        len: end.saturating_sub(origin).max(0) as u64,
    };
    Ok((header, Arc::new(Ogg { start, origin })))
}

/// Checks that the pages are those of one whole stream, and returns its time at the end.
fn check_pages(mut rest: &[u8]) -> Result<i64> {
    let (mut time, mut is_first) = (None, true);
    loop {
        let lost = || cut("it lacks its last page");
        let (header, body) = rest.split_first_chunk::<27>().ok_or_else(lost)?;
        let (sizes, body) = body.split_at_checked(header[26].into()).ok_or_else(lost)?;
        if !header.starts_with(b"OggS") {
            return Err(damaged("a page is lost"));
        }
        let size = sizes.iter().map(|&size| usize::from(size)).sum();
        rest = body.get(size..).ok_or_else(lost)?;
        let (begins, ends) = (header[5] & 2 != 0, header[5] & 4 != 0);
        if begins != std::mem::take(&mut is_first) || ends && rest.starts_with(b"OggS") {
            return Err(unsupported("Ogg with several streams"));
        }
        // The headers' pages have a time of zero, and one that ends no packet has -1.
        if let now @ 1.. = bytemuck::pod_read_unaligned::<i64>(&header[6..14]).to_le()
            && time
                .replace(now)
                .is_some_and(|then| now - then > MOST_IN_PAGE)
        {
            return Err(damaged("a page claims more sound than one can hold"));
        }
        if ends {
            return Ok(time.unwrap_or(0));
        }
        if rest.is_empty() {
            return Err(cut_or_copied("its last page is not marked as the end"));
        }
    }
}

fn read_headers(stream: Bytes) -> Result<(OggReader<'static>, Track, AudioCodecParameters)> {
    let source = MediaSourceStream::new(Box::new(Cursor::new(stream)), Default::default());
    let reader = OggReader::try_new(source, Default::default()).map_err(damaged)?;
    let track = reader.tracks().first().cloned();
    let settings = track
        .as_ref()
        .and_then(|track| track.codec_params.as_ref()?.audio().cloned());
    let (track, settings) = (track.zip(settings))
        .ok_or_else(|| unsupported("a codec in Ogg other than Vorbis and Opus"))?;
    Ok((reader, track, settings))
}

enum Codec {
    Vorbis(Box<VorbisDecoder>),
    Opus(Box<Opus>),
}

impl Container for Ogg {
    fn decode(&self, content: &Content, sink: &mut Sink) -> Result<()> {
        let (mut reader, track, settings) = read_headers(content.read(self.start..content.len())?)?;
        let channels = settings.channels.as_ref().map_or(1, |it| it.count());
        let mut codec = match settings.codec {
            CODEC_ID_OPUS => Codec::Opus(Opus::new(&settings, channels)?.into()),
            _ => Codec::Vorbis(
                VorbisDecoder::try_new(&settings, &Default::default())
                    .map_err(damaged)?
                    .into(),
            ),
        };
        if let before @ 1.. = sink.wanted().start as i64 - RUN_UP {
            let (ts, track_id) = (Timestamp::new(self.origin + before), track.id);
            (reader.seek(SeekMode::Accurate, SeekTo::Timestamp { ts, track_id }))
                .map_err(damaged)?;
        }
        let (mut samples, mut next) = (Vec::new(), None);
        while !sink.is_full()
            && let Some(packet) = reader.next_packet().map_err(damaged)?
        {
            match &mut codec {
                Codec::Opus(opus) => opus.decode(&packet.data, &mut samples)?,
                Codec::Vorbis(vorbis) => {
                    (vorbis.decode(&packet).map_err(damaged)?)
                        .copy_to_vec_interleaved(&mut samples);
                }
            }
            // The reader passes over a page whose checksum is wrong, and its times hide the gap.
            let stated = packet.pts.get() + packet.trim_start.get() as i64 - self.origin;
            if !samples.is_empty() {
                let position = *next.get_or_insert(stated);
                sink.push(position, channels, &samples)?;
                next = Some(position + (samples.len() / channels) as i64);
            }
        }
        Ok(())
    }
}
