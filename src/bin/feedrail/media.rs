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
    /// To see that it can be. An image's facts are then all zero.
    Check,
    /// To learn its facts. A clip's header has those, so its samples are then not decoded.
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

pub struct Decoding {
    decoder: Decoder,
    /// A file is bad for every crop or for none. For this one, all the codes of a JPEG are decoded,
    /// but few of its pixels are worked out.
    patch: Transform,
    purpose: Purpose,
}

impl Decoding {
    pub fn new(decoder: Decoder, purpose: Purpose) -> Self {
        let patch = Transform::center_crop(8).decoder(decoder);
        Self {
            decoder,
            patch,
            purpose,
        }
    }

    pub fn image(&self, bytes: &[u8]) -> Result<ImageFacts> {
        let mut facts = ImageFacts::default();
        if self.purpose == Purpose::Check {
            self.patch.apply::<u8>(bytes, &mut Rng::new(0))?;
            return Ok(facts);
        }
        let image = self.decoder.decode(bytes)?;
        (facts.width, facts.height) = (image.width(), image.height());
        for pixel in image.pixels() {
            for (channel, value) in pixel.map(u64::from).into_iter().enumerate() {
                facts.sums[channel] += value;
                facts.squares[channel] += value * value;
            }
        }
        Ok(facts)
    }

    pub fn sound(&self, bytes: &[u8]) -> Result<SoundFacts> {
        let clip = Clip::new(bytes.to_vec())?;
        let seconds = clip.seconds();
        if self.purpose == Purpose::Check {
            let pieces = (seconds / PIECE_SECONDS).ceil();
            let start_of = |piece: u64| seconds * piece as f64 / pieces;
            for piece in 0..pieces as u64 {
                let piece = clip.clone().crop(start_of(piece)..start_of(piece + 1))?;
                piece.decode()?;
            }
        }
        Ok(SoundFacts {
            seconds,
            rate: clip.rate(),
            channels: clip.channels(),
        })
    }
}
