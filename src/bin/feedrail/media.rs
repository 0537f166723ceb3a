//! Decodes images and sound, and keeps what the reports need of them.

use feedrail::audio::Clip;
use feedrail::formats::FileFormat;
use feedrail::vision::{Decoder, Transform};
use feedrail::{Result, Rng};
use serde::Serialize;

/// A longer clip is decoded in pieces of so many seconds, to bound the memory.
const PIECE_SECONDS: f64 = 60.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Medium {
    Image,
    Sound,
}

/// Why a file is decoded.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// To see that it can be. Nothing is measured but its size.
    Check,
    Measure,
}

impl Medium {
    /// What a file is, by its bytes or else by its name.
    pub fn of(name: &str, bytes: &[u8]) -> Option<Self> {
        match FileFormat::detect(name, bytes)? {
            FileFormat::Image => Some(Self::Image),
            FileFormat::Audio => Some(Self::Sound),
            _ => None,
        }
    }
}

#[derive(Clone, Default, Serialize)]
pub struct ImageFacts {
    pub width: usize,
    pub height: usize,
    /// The sum of each channel's values, and that of their squares.
    pub sums: [u64; 3],
    pub squares: [u64; 3],
}

impl ImageFacts {
    pub fn of(bytes: &[u8], purpose: Purpose) -> Result<Self> {
        let mut facts = Self::default();
        if purpose == Purpose::Check {
            let header = Decoder::new().header(bytes)?;
            (facts.width, facts.height) = (header.width, header.height);
            Transform::resize(8, 8).apply::<u8>(bytes, &mut Rng::new(0))?;
            return Ok(facts);
        }
        let image = Decoder::new().decode(bytes)?;
        (facts.width, facts.height) = (image.width(), image.height());
        for pixel in image.pixels() {
            for (channel, value) in pixel.map(u64::from).into_iter().enumerate() {
                facts.sums[channel] += value;
                facts.squares[channel] += value * value;
            }
        }
        Ok(facts)
    }

    pub fn pixels(&self) -> u64 {
        (self.width * self.height) as u64
    }
}

#[derive(Clone, Serialize)]
pub struct SoundFacts {
    pub seconds: f64,
    pub rate: u32,
    pub channels: usize,
}

impl SoundFacts {
    pub fn of(bytes: &[u8], purpose: Purpose) -> Result<Self> {
        let clip = Clip::new(bytes.to_vec())?;
        let seconds = clip.seconds();
        if purpose == Purpose::Check {
            let pieces = (seconds / PIECE_SECONDS).ceil();
            let start_of = |piece: u64| seconds * piece as f64 / pieces;
            for piece in 0..pieces as u64 {
                let piece = clip.clone().crop(start_of(piece)..start_of(piece + 1))?;
                piece.decode()?;
            }
        }
        Ok(Self {
            seconds,
            rate: clip.rate(),
            channels: clip.channels(),
        })
    }
}
