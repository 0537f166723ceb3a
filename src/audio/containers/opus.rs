//! Decodes the packets of Opus, at 48 kHz. It computes with integers, so it is the same everywhere.

use ropus::{Channels, DecodeMode, Decoder};
use symphonia::core::codecs::audio::AudioCodecParameters;

use crate::audio::damage::{damaged, unsupported};
use crate::error::Result;

/// The samples of one channel in the longest packet.
const LONGEST: usize = 5760;

pub(super) struct Opus {
    decoder: Decoder,
    channels: usize,
}

impl Opus {
    pub(super) fn new(settings: &AudioCodecParameters, channels: usize) -> Result<Self> {
        // The header ends with a gain, and the rule by which channels make up streams.
        let header = settings.extra_data.as_deref().unwrap_or_default();
        let (gain, layout) = match (header.get(16..19), channels) {
            (Some(&[low, high, 0]), 1) => ([low, high], Channels::Mono),
            (Some(&[low, high, 0]), 2) => ([low, high], Channels::Stereo),
            _ => return Err(unsupported("Opus with surround sound")),
        };
        let mut decoder = Decoder::new(48_000, layout).map_err(damaged)?;
        (decoder.set_gain(i16::from_le_bytes(gain).into())).map_err(damaged)?;
        Ok(Self { decoder, channels })
    }

    pub(super) fn decode(&mut self, packet: &[u8], samples: &mut Vec<f32>) -> Result<()> {
        samples.resize(LONGEST * self.channels, 0.0);
        let len = self
            .decoder
            .decode_float(packet, samples, DecodeMode::Normal);
        samples.truncate(len.map_err(damaged)? * self.channels);
        Ok(())
    }
}
