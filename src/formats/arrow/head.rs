//! Finds a file's schema, and where its batches lie.

use std::ops::Range;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use bytes::{Buf, Bytes};

use super::message::{
    CONTINUATION, Content, MAX_HEADER_BYTES, Message, ReadAt, cut_short, damaged,
};
use super::schema::schema_of;
use crate::error::{Result, unreadable};
use crate::formats::FileFormat;
use crate::io::{DataFile, Input};

/// The file format, unlike the stream, starts and ends with this.
const MAGIC: &[u8] = b"ARROW1";
/// Most headers fit in this many bytes, so that each takes one read or request.
const SMALL_READ: u64 = 4 << 10;

pub(super) struct Head {
    pub(super) schema: SchemaRef,
    /// The bytes that hold the batches. A stream's marker may end them sooner.
    pub(super) messages: Range<u64>,
    /// The offsets of the dictionaries, if a footer lists them. They then hold for every batch.
    pub(super) dictionaries: Option<Vec<u64>>,
    /// The bytes of each batch, if a footer lists them.
    pub(super) listed: Vec<Range<u64>>,
}

impl Head {
    pub(super) fn read(file: &Arc<DataFile>) -> Result<Self> {
        let mut bytes = Scattered::new(file);
        let start = bytes.read_at(0, file.size.min(512) as usize)?;
        if start.starts_with(MAGIC) {
            return Self::from_footer(file);
        }
        refuse_others(&start)?;
        match Message::read(&mut bytes, 0, file.size)? {
            Some(first) if first.content == Content::Schema => Ok(Self {
                schema: schema_of(first.parsed()?.header_as_schema())?,
                messages: first.end..file.size,
                dictionaries: None,
                listed: Vec::new(),
            }),
            _ => Err(damaged("it does not start with a schema")),
        }
    }

    fn from_footer(file: &Arc<DataFile>) -> Result<Self> {
        let end = file.size.checked_sub(10).ok_or_else(cut_short)?;
        let mut last = Scattered::new(file).read_at(end, 10)?;
        let len = u64::from(last.get_u32_le());
        if last != MAGIC {
            return Err(cut_short());
        }
        let start = end.checked_sub(len).filter(|_| len <= MAX_HEADER_BYTES);
        let start = start.ok_or_else(|| damaged(format!("its footer claims {len} bytes")))?;
        let footer = Scattered::new(file).read_at(start, len as usize)?;
        let footer = arrow_ipc::root_as_footer(&footer).map_err(damaged)?;
        let range_of = |block: &arrow_ipc::Block| {
            let [from, header, body] = [
                block.offset(),
                block.metaDataLength().into(),
                block.bodyLength(),
            ]
            .map(|number| u64::try_from(number).unwrap_or(u64::MAX));
            Some(from..from.saturating_add(header).saturating_add(body))
                .filter(|range| range.end <= start)
                .ok_or_else(|| damaged("its footer points outside it"))
        };
        let batches = footer.recordBatches().into_iter().flatten().map(range_of);
        let batches = batches.collect::<Result<Vec<_>>>()?;
        if !batches.is_sorted_by(|a, b| a.end <= b.start) {
            return Err(damaged("its batches are out of order"));
        }
        let dictionaries = footer.dictionaries().into_iter().flatten();
        let dictionaries = dictionaries.map(range_of).collect::<Result<Vec<_>>>()?;
        let listed_end = batches
            .iter()
            .chain(&dictionaries)
            .map(|block| block.end)
            .max();
        // If the footer lists nothing, a schema of about its own size comes before any batch.
        check_has_no_message(file, listed_end.unwrap_or(0)..start, 2 * len + SMALL_READ)?;
        let ends = batches.first().zip(batches.last());
        Ok(Self {
            schema: schema_of(footer.schema())?,
            messages: ends.map_or(0..0, |(first, last)| first.start..last.end),
            dictionaries: Some(dictionaries.iter().map(|block| block.start).collect()),
            listed: batches,
        })
    }

    /// Reads the header of the message at `offset`, unless the batches end there.
    pub(super) fn message(&self, bytes: &mut dyn ReadAt, offset: u64) -> Result<Option<Message>> {
        let (end, has_footer) = (self.messages.end, self.dictionaries.is_some());
        if has_footer && offset == end {
            return Ok(None);
        }
        match Message::read(bytes, offset, end) {
            Ok(Some(message)) if message.content == Content::Schema => {
                Err(damaged("it has two schemas"))
            }
            Ok(Some(message)) if !self.has_use_for(message.content) => {
                Err(damaged("it has a dictionary that belongs to no column"))
            }
            Ok(Some(message)) if has_footer && !self.agrees_with(offset, &message) => {
                Err(damaged("a batch is not where its footer says"))
            }
            Ok(None) if has_footer => Err(damaged("it has fewer batches than its footer lists")),
            Err(error) if has_footer && error.is_skippable() => {
                Err(damaged("a batch overruns its footer"))
            }
            // The marker takes at most 8 bytes. Reading on is safe, but the schema could change.
            Ok(None) if offset + 8 < end => Err(unreadable(
                "more follows the end of the Arrow stream; give each stream a file of its own",
            )),
            read => read,
        }
    }

    #[expect(
        deprecated,
        reason = "the decoder finds a dictionary's column in the same way"
    )]
    fn has_use_for(&self, content: Content) -> bool {
        !matches!(content, Content::Dictionary { id, .. } if self.schema.fields_with_dict_id(id).is_empty())
    }

    /// Whether the footer lists the message at `offset` as the batch that it is, or lists no batch
    /// in its bytes if it is none.
    fn agrees_with(&self, offset: u64, message: &Message) -> bool {
        let next = (self.listed).get(self.listed.partition_point(|batch| batch.end <= offset));
        match message.content {
            Content::Rows(_) => next == Some(&(offset..message.end)),
            _ => next.is_none_or(|batch| batch.start >= message.end),
        }
    }
}

/// Fails if a batch or a dictionary starts in the first `reach` bytes of a `gap` before the footer.
///
/// It searches, as writers differ in how they pad and frame the schema at the start of a file.
fn check_has_no_message(file: &DataFile, gap: Range<u64>, reach: u64) -> Result<()> {
    /// The end marker and its padding.
    const USUAL_GAP: u64 = 64;
    const MOST_TRIED: usize = 64;
    if gap.end - gap.start <= USUAL_GAP {
        return Ok(());
    }
    let mut bytes = Scattered::new(file);
    let searched = bytes.read_at(gap.start, reach.min(gap.end - gap.start) as usize)?;
    let words = (gap.start..).step_by(4).zip(searched.as_chunks().0);
    let starts = words.filter(|&(at, word)| at == gap.start || *word == CONTINUATION);
    for (at, _) in starts.take(MOST_TRIED) {
        if let Ok(Some(message)) = Message::read(&mut bytes, at, gap.end)
            && message.content != Content::Schema
        {
            return Err(damaged("it has more batches than its footer lists"));
        }
    }
    Ok(())
}

/// Names a file that is something else, as its first bytes would pass for a length.
fn refuse_others(start: &Bytes) -> Result<()> {
    let is_packed =
        || Input::open(Box::new(Input::of(start.to_vec(), 0))).map(|input| input.is_decoded());
    let cause = match FileFormat::of_content(start) {
        _ if start.starts_with(&[0xff; 4]) => return Ok(()),
        _ if start.starts_with(b"FEA1") => {
            "this is Feather version 1; write it again as version 2".into()
        }
        Some(other) if other != FileFormat::Arrow => format!("this is {other:?}, and not Arrow"),
        _ if is_packed()? => {
            "it is compressed as a whole; unpack it, or have Arrow's writer compress its batches"
                .into()
        }
        _ => return Ok(()),
    };
    Err(unreadable(cause))
}

/// Reads small parts of a file that lie far apart.
pub(super) struct Scattered<'a> {
    file: &'a DataFile,
    /// The bytes that were read last, behind their offset.
    held: (u64, Bytes),
}

impl<'a> Scattered<'a> {
    pub(super) fn new(file: &'a DataFile) -> Self {
        Self {
            file,
            held: (0, Bytes::new()),
        }
    }
}

impl ReadAt for Scattered<'_> {
    fn read_at(&mut self, offset: u64, len: usize) -> Result<Bytes> {
        let end = offset + len as u64;
        if offset < self.held.0 || end > self.held.0 + self.held.1.len() as u64 {
            let range = offset..end.max(offset + SMALL_READ).min(self.file.size);
            self.held = (offset, self.file.read_ranges(&[range])?.remove(0));
        }
        let from = (offset - self.held.0) as usize;
        Ok(self.held.1.slice(from..from + len))
    }
}
