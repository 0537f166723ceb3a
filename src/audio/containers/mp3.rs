//! MP3, without the silence that its encoder has added.

use std::ops::Range;
use std::sync::Arc;

use nanomp3::{DecodeError, Decoder, MAX_SAMPLES_PER_FRAME};

use super::mp3_frame::{Frame, Tag, walk};
use super::opened::{Container, Header, Opened};
use crate::audio::content::Content;
use crate::audio::damage::damaged;
use crate::audio::sink::Sink;
use crate::error::Result;

/// The samples by which a decoder's filters delay the sound.
const DECODER_DELAY: u64 = 529;
/// A frame's data may begin so many bytes back, in the frames before it.
const RESERVOIR: usize = 511;
/// The most bytes of a frame that are not such data.
const SIDE_BYTES: usize = 38;
/// How far the first frame is looked for.
const SEARCHED: u64 = 16 << 10;
/// The size of an ID3 tag at the end.
const LAST_TAG: u64 = 128;

struct Mp3 {
    /// Where the first frame with sound is.
    start: u64,
    first: Frame,
    frames: Option<u64>,
    /// The samples before the sound.
    delay: u64,
}

/// It is `None` if the content is no MP3.
pub(super) fn open(content: &Content, start: u64) -> Result<Option<Opened>> {
    let head = content.read(start..start + SEARCHED)?;
    let at_start = Frame::at(&head).filter(|frame| content.len() - start < 4 * frame.size as u64);
    let Some((at, first)) = Frame::find(&head).or(at_start.map(|frame| (0, frame))) else {
        return Ok(None);
    };
    let tag = head.get(at..at + first.size).and_then(Tag::of);
    let (size, skipped) = (
        content.len() - start - at as u64,
        tag.map_or(0, |_| first.size),
    );
    let (start, tag) = (start + (at + skipped) as u64, tag.unwrap_or_default());
    // The stated length holds if the file has the stated size, and that size could hold it.
    let is_right = |&frames: &u64| {
        let has_size = tag
            .size
            .is_some_and(|it| size == it || size == it + LAST_TAG);
        has_size && frames <= size / 24
    };
    let frames = match tag.frames.filter(is_right) {
        Some(frames) => frames,
        None => walk(&content.read(start..content.len())?, first, tag.frames)?.len() as u64,
    };
    let (before, after) = match (tag.padding, tag.frames) {
        (Some((before, after)), _) => (u64::from(before) + DECODER_DELAY, u64::from(after)),
        (None, Some(_)) => (DECODER_DELAY, 0),
        (None, None) => (0, 0),
    };
    let header = Header {
        rate: first.rate,
        channels: first.channels,
        len: (frames * first.len).saturating_sub(before + after.saturating_sub(DECODER_DELAY)),
    };
    let (frames, delay) = (tag.frames, before);
    Ok(Some((
        header,
        Arc::new(Mp3 {
            start,
            first,
            frames,
            delay,
        }),
    )))
}

impl Container for Mp3 {
    fn decode(&self, content: &Content, sink: &mut Sink) -> Result<()> {
        let stream = content.read(self.start..content.len())?;
        let frames = walk(&stream, self.first, self.frames)?;
        let Frame { channels, len, .. } = self.first;
        let wanted = ((sink.wanted().start + self.delay) / len) as usize;
        let first = first_needed(&frames[..wanted.min(frames.len())]);
        let (mut decoder, mut samples) = (Decoder::new(), [0.0; MAX_SAMPLES_PER_FRAME]);
        let mut has_begun = false;
        for (index, frame) in frames.into_iter().enumerate().skip(first) {
            match decoder.decode(&stream[frame], &mut samples).1 {
                Ok(_) => has_begun = true,
                // So it is after a seek, and in a file that was cut out of a longer one.
                Err(DecodeError::ReservoirUnavailable(_)) if !has_begun => {}
                Err(cause) => return Err(damaged(format!("frame {index}: {cause}"))),
            }
            let position = (index as u64 * len) as i64 - self.delay as i64;
            sink.push(position, channels, &samples[..len as usize * channels])?;
            if sink.is_full() {
                break;
            }
        }
        Ok(())
    }
}

/// Where to start, so that the frame after these comes out as in a decode of the whole stream.
/// It overlaps the two before it, and those need their reservoir.
fn first_needed(before: &[Range<usize>]) -> usize {
    let (mut first, mut reservoir) = (before.len().saturating_sub(2), 0);
    while first > 0 && reservoir < RESERVOIR {
        first -= 1;
        reservoir += before[first].len().saturating_sub(SIDE_BYTES);
    }
    first
}
