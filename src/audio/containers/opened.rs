//! What each format gives when it is opened.

use std::sync::Arc;

use crate::audio::content::Content;
use crate::audio::damage::damaged;
use crate::audio::sink::Sink;
use crate::error::{Result, bad_sample};

pub(in crate::audio) const RATES: std::ops::RangeInclusive<u32> = 1_000..=768_000;
const MOST_CHANNELS: usize = 64;

#[derive(Clone, Copy, Debug)]
pub(in crate::audio) struct Header {
    pub(in crate::audio) rate: u32,
    pub(in crate::audio) channels: usize,
    /// The samples of one channel.
    pub(in crate::audio) len: u64,
}

/// What a format needs to know to decode any part of one clip.
pub(in crate::audio) trait Container: Send + Sync {
    fn decode(&self, content: &Content, sink: &mut Sink) -> Result<()>;
}

pub(super) type Opened = (Header, Arc<dyn Container>);

impl Header {
    pub(in crate::audio) fn check(self) -> Result<()> {
        let Self {
            rate,
            channels,
            len,
        } = self;
        if !(1..=MOST_CHANNELS).contains(&channels) {
            let cause = format!("it claims {channels} channels, and the limit is {MOST_CHANNELS}");
            Err(damaged(cause))
        } else if !RATES.contains(&rate) {
            let cause = format!("it claims {rate} samples a second, and the limits are {RATES:?}");
            Err(damaged(cause))
        } else if len == 0 {
            Err(bad_sample(
                "the clip is empty: it has a header, and no sound",
            ))
        } else {
            Ok(())
        }
    }
}

/// Samples of one channel that are decoded already.
impl Container for Vec<f32> {
    fn decode(&self, _: &Content, sink: &mut Sink) -> Result<()> {
        sink.push(0, 1, self)
    }
}
