//! Finds the frames of a FLAC stream, which state no length.
//!
//! A frame ends where the header of the next one begins, and its checksum comes out right.

use memchr::memmem::Finder;
use symphonia::core::checksum::{Crc8Ccitt, Crc16Ansi};
use symphonia::core::io::Monitor;

pub(super) struct Framing {
    /// The two bytes that each frame begins with.
    sync: Finder<'static>,
    /// The samples of each frame but the last, if the frames are numbered by count and not by sample.
    fixed_len: Option<u64>,
    /// The most bytes that a frame takes.
    pub(super) longest: u64,
}

/// The samples that a frame has, numbered as in the stream.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub(super) start: u64,
    pub(super) end: u64,
}

impl Framing {
    /// `first` begins with the stream's first frame.
    pub(super) fn new(first: &[u8], longest: u64) -> Option<Self> {
        let sync @ [0xff, 0xf8 | 0xf9] = *first.first_chunk()? else {
            return None;
        };
        let (_, len) = number_and_len(first)?;
        Some(Self {
            sync: Finder::new(&sync).into_owned(),
            fixed_len: (sync[1] == 0xf8).then_some(len),
            longest,
        })
    }

    /// The frame that `bytes` begins with, if its header is sound.
    pub(super) fn header(&self, bytes: &[u8]) -> Option<Frame> {
        let (number, len) = number_and_len(bytes)?;
        let start = number * self.fixed_len.unwrap_or(1);
        let end = start + len;
        Some(Frame { start, end })
    }

    /// All that looks like a header, with its offset. Sound can look like one by chance.
    pub(super) fn headers(&self, bytes: &[u8]) -> impl Iterator<Item = (usize, Frame)> {
        let offsets = self.sync.find_iter(bytes);
        offsets.filter_map(|at| Some((at, self.header(&bytes[at..])?)))
    }

    /// The size of the `frame` that `bytes` begins with, if another follows it and it is not damaged.
    pub(super) fn size(&self, bytes: &[u8], frame: Frame) -> Option<usize> {
        let bytes = &bytes[..bytes.len().min(2 * self.longest as usize)];
        let ends = self
            .headers(bytes)
            .filter(|(_, next)| next.start == frame.end);
        ends.map(|(at, _)| at)
            .take(4)
            .find(|&at| is_whole(&bytes[..at]))
    }
}

/// Whether these are the bytes of one frame, by the checksum that they end with.
pub(super) fn is_whole(bytes: &[u8]) -> bool {
    // The 64th power of the checksum's polynomial is x^1024 + x^960 + x^128 + 1. So a word leaves the
    // same remainder as its copies 1, 14 and 16 words on, and only the last 16 need the slow table.
    let (words, tail) = bytes.as_chunks();
    let mut words = Vec::from_iter(words.iter().map(|&word| u64::from_ne_bytes(word)));
    let (folded, mut last) = (words.len().saturating_sub(16), 0);
    for at in 0..folded {
        last ^= words[at];
        words[at + 14] ^= last;
        words[at + 16] ^= last;
    }
    words
        .get_mut(folded)
        .into_iter()
        .for_each(|next| *next ^= last);
    let mut sum = Crc16Ansi::new(0);
    sum.process_buf_bytes(bytemuck::cast_slice(&words[folded..]));
    sum.process_buf_bytes(tail);
    sum.crc() == 0
}

fn number_and_len(header: &[u8]) -> Option<(u64, u64)> {
    let [_, _, sizes, _, lead, ..] = *header else {
        return None;
    };
    // The number is written as UTF-8 writes a character.
    let ones = lead.leading_ones() as usize;
    let (digits, rest) = header[5..].split_at_checked(ones.saturating_sub(1))?;
    let lead = u64::from(lead) & (0x7f >> ones);
    let number = (digits.iter()).fold(lead, |number, digit| number << 6 | u64::from(digit & 0x3f));
    let (len, len_bytes) = match sizes >> 4 {
        0 => return None,
        1 => (192, 0),
        code @ 2..=5 => (144 << code, 0),
        6 => (u64::from(*rest.first()?) + 1, 1),
        7 => (u64::from(u16::from_be_bytes(*rest.first_chunk()?)) + 1, 2),
        code => (1 << code, 0),
    };
    let rate_bytes = match sizes & 15 {
        12 => 1,
        13 | 14 => 2,
        _ => 0,
    };
    let mut sum = Crc8Ccitt::new(0);
    sum.process_buf_bytes(header.get(..=5 + digits.len() + len_bytes + rate_bytes)?);
    (sum.crc() == 0 && ones < 8).then_some((number, len))
}
