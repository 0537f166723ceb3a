//! `Clip`, a recording whose header has been read.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::containers::{self, Container, Header};
use super::content::Content;
use super::damage::contained;
use super::sink::{Channels, Sink};
use crate::error::{Error, Place, Result, bad_sample};
use crate::tensor::Tensor;

/// The most values that are decoded at once, which take 1 GiB.
const MOST_VALUES: u64 = 1 << 28;
/// How many seconds a crop may end after its clip does. Lists of segments round their times.
const ROUNDING: f64 = 0.05;

/// A recording, or a part of one, that is not decoded yet. Clones share its bytes.
///
/// The format is detected from the content, whatever the file's name.
///
/// | Format | Its samples, beside those of libsndfile |
/// |---|---|
/// | WAV and RF64: integers of 8 to 32 bits, floats, A-law and µ-law | are equal |
/// | FLAC | are equal |
/// | MP3, at any bit rate but a free one | are aligned, and within 0.00001 |
/// | Ogg Vorbis | are aligned, and within 0.00001. Three channels or more come in WAV's order |
/// | Ogg Opus, with one or two channels | are always at 48 kHz, and within 0.001 |
///
/// A clip can be a field of a [record](crate::formats). It is read from a file's bytes, or from the
/// struct in which the Hugging Face hub keeps sound: `bytes`, or else `array` and `sampling_rate`.
///
/// ```
/// use feedrail::audio::Clip;
///
/// let clip = Clip::from_samples(vec![0.25; 16_000], 8_000)?.crop(0.5..1.0)?;
/// assert_eq!((clip.seconds(), clip.decode()?.shape()), (0.5, &[4_000, 1][..]));
/// # Ok::<(), feedrail::Error>(())
/// ```
#[derive(Clone)]
pub struct Clip {
    content: Content,
    container: Arc<dyn Container>,
    header: Header,
    /// The samples of the file that this clip has.
    span: Range<u64>,
}

impl Clip {
    /// Reads the header of a file's bytes, and checks that the file is as long as that claims.
    ///
    /// # Errors
    ///
    /// A bad sample, if the file is empty, cut short or of another format. So is one that claims
    /// over 64 channels, or a rate outside 1 to 768 kHz.
    pub fn new(bytes: impl Into<Bytes>) -> Result<Self> {
        Self::open(Content::of_bytes(bytes.into()))
    }

    /// Takes the samples of one channel, from -1 to 1, and how many make a second.
    ///
    /// # Errors
    ///
    /// If there is no sample, or the rate is outside 1 to 768 kHz.
    pub fn from_samples(samples: Vec<f32>, rate: u32) -> Result<Self> {
        let len = samples.len() as u64;
        let header = Header {
            rate,
            channels: 1,
            len,
        };
        header.check()?;
        Ok(Self {
            content: Content::of_bytes(Bytes::new()),
            container: Arc::new(samples),
            header,
            span: 0..len,
        })
    }

    pub(super) fn open(content: Content) -> Result<Self> {
        let (header, container) = containers::open(&content)?;
        Ok(Self {
            content,
            container,
            header,
            span: 0..header.len,
        })
    }

    /// How many samples of each channel make a second.
    pub fn rate(&self) -> u32 {
        self.header.rate
    }

    /// How many channels it has.
    pub fn channels(&self) -> usize {
        self.header.channels
    }

    /// How long it is.
    pub fn seconds(&self) -> f64 {
        self.len() as f64 / f64::from(self.rate())
    }

    /// The part between two times in seconds, such as one sentence of a long recording. Only that
    /// part is decoded. An end of `f64::INFINITY` is the clip's own.
    ///
    /// # Errors
    ///
    /// A bad sample, if the part is empty or lies outside the clip by over 50 ms.
    pub fn crop(self, seconds: Range<f64>) -> Result<Self> {
        let (Range { start, end }, own) = (seconds, self.seconds());
        let is_inside = start >= 0.0 && (end <= own + ROUNDING || end == f64::INFINITY);
        match self.within(start..end) {
            span if is_inside && !span.is_empty() => Ok(Self { span, ..self }),
            _ => Err(self.placed(bad_sample(format!(
                "a clip of {own:.3} s has no part from {start} to {end} s"
            )))),
        }
    }

    /// The samples as they are stored, in the shape `[samples, channels]`. Integers are scaled to
    /// run from -1 to 1.
    ///
    /// # Errors
    ///
    /// A bad sample, if the clip is damaged or its samples would take over 1 GiB.
    pub fn decode(&self) -> Result<Tensor<f32>> {
        let samples = self.read(self.span(), Channels::Interleaved)?;
        Tensor::from_vec(samples, &[self.len() as usize, self.channels()])
    }

    pub(super) fn len(&self) -> u64 {
        self.span.end - self.span.start
    }

    pub(super) fn span(&self) -> Range<u64> {
        self.span.clone()
    }

    /// The samples of the file that lie between two times of this clip, as far as it goes.
    pub(super) fn within(&self, seconds: Range<f64>) -> Range<u64> {
        let at = |time: f64| ((time * f64::from(self.rate())).round() as u64).min(self.len());
        self.span.start + at(seconds.start)..self.span.start + at(seconds.end)
    }

    pub(super) fn read(&self, span: Range<u64>, channels: Channels) -> Result<Vec<f32>> {
        let decode = || {
            let width = if let Channels::Interleaved = channels {
                self.channels()
            } else {
                1
            };
            check_size((span.end - span.start).saturating_mul(width as u64))?;
            let mut sink = Sink::new(span, channels);
            self.container.decode(&self.content, &mut sink)?;
            sink.finish()
        };
        contained(decode).map_err(|error| self.placed(error))
    }

    /// Names the file, which the place of a whole batch would not.
    pub(super) fn placed(&self, error: Error) -> Error {
        match self.content.path() {
            Some(path) => error.at(Place::file(path)),
            None => error,
        }
    }
}

/// Refuses so many values before any room is made for them.
pub(super) fn check_size(values: u64) -> Result<()> {
    match values <= MOST_VALUES {
        true => Ok(()),
        false => Err(bad_sample(format!(
            "the clip would take {values} values, and the limit is {MOST_VALUES}: take a part of \
             it, with `crop` or `random_crop`"
        ))),
    }
}

impl fmt::Debug for Clip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Clip")
            .field("seconds", &self.seconds())
            .field("rate", &self.rate())
            .field("channels", &self.channels())
            .finish_non_exhaustive()
    }
}
