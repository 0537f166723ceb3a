//! The messages of an Arrow stream: a length, a header of that length, and a body.

use std::collections::HashMap;
use std::fmt::Display;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_buffer::Buffer;
use arrow_ipc::reader::{read_dictionary, read_record_batch};
use arrow_schema::SchemaRef;
use bytes::Bytes;

use crate::error::{Error, Result, bad_sample, catch_panic, unreadable};
use crate::formats::columnar::check_size;

/// What stands before a header's length, since Arrow 0.15.
pub(super) const CONTINUATION: [u8; 4] = [0xff; 4];
/// The most bytes in a schema, a footer or a batch's header.
pub(super) const MAX_HEADER_BYTES: u64 = 64 << 20;

/// The values of each dictionary, by its id.
pub(super) type Dictionaries = HashMap<i64, ArrayRef>;

pub(super) fn damaged(cause: impl Display) -> Error {
    let cause = cause.to_string();
    let cause = cause.lines().next().unwrap_or_default();
    unreadable(format!("the file is damaged, or is not Arrow: {cause}"))
}

pub(super) fn cut_short() -> Error {
    bad_sample("the file is cut short")
}

/// A file's bytes. Each read lies within the file, and after those before it.
pub(super) trait ReadAt {
    fn read_at(&mut self, offset: u64, len: usize) -> Result<Bytes>;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Content {
    Schema,
    Rows(u64),
    Dictionary { id: i64, is_delta: bool },
}

pub(super) struct Message {
    header: Bytes,
    pub(super) content: Content,
    /// The offsets of the body's first byte and of the next message.
    body: u64,
    pub(super) end: u64,
}

impl Message {
    /// Reads the header of the message at `offset`, or returns `None` at the stream's end marker.
    /// The whole message must lie before `size`.
    pub(super) fn read(bytes: &mut dyn ReadAt, mut offset: u64, size: u64) -> Result<Option<Self>> {
        let mut next = |len: u64| {
            offset = offset
                .checked_add(len)
                .filter(|&end| end <= size)
                .ok_or_else(cut_short)?;
            bytes.read_at(offset - len, len as usize)
        };
        let mut len = next(4)?;
        if *len == CONTINUATION {
            len = next(4)?;
        }
        let header = match u64::from(bytes::Buf::get_u32_le(&mut len)) {
            0 => return Ok(None),
            len if len > MAX_HEADER_BYTES => {
                return Err(damaged(format!("a header claims {len} bytes")));
            }
            len => next(len)?,
        };
        let parsed = arrow_ipc::root_as_message(&header).map_err(damaged)?;
        let count =
            |number: i64| u64::try_from(number).map_err(|_| damaged("a length is negative"));
        let content = match (
            parsed.header_as_record_batch(),
            parsed.header_as_dictionary_batch(),
        ) {
            (Some(batch), _) => {
                // Rows are counted and skipped by this number alone, so a column must bear it out.
                let first = batch.nodes().and_then(|columns| columns.iter().next());
                match first {
                    Some(column) if column.length() == batch.length() => {}
                    None if parsed.bodyLength() == 0 => {}
                    _ => return Err(damaged("a batch and its columns differ in length")),
                }
                Content::Rows(count(batch.length())?)
            }
            (_, Some(values)) => Content::Dictionary {
                id: values.id(),
                is_delta: values.isDelta(),
            },
            _ if parsed.header_as_schema().is_some() => Content::Schema,
            _ => return Err(damaged(format!("it holds a {:?}", parsed.header_type()))),
        };
        if matches!(content, Content::Rows(rows) if rows > u32::MAX.into()) {
            return Err(damaged("a batch claims over 4 billion rows"));
        }
        let end = offset.checked_add(count(parsed.bodyLength())?);
        let end = end.filter(|&end| end <= size).ok_or_else(cut_short)?;
        Ok(Some(Self {
            header,
            content,
            body: offset,
            end,
        }))
    }

    pub(super) fn parsed(&self) -> Result<arrow_ipc::Message<'_>> {
        arrow_ipc::root_as_message(&self.header).map_err(damaged)
    }

    /// Decodes some `columns` of a batch. Also returns the size of all its columns, unpacked.
    pub(super) fn batch(
        &self,
        bytes: &mut dyn ReadAt,
        (schema, columns): (&SchemaRef, &[usize]),
        dictionaries: &Dictionaries,
        limit: usize,
    ) -> Result<(RecordBatch, u64)> {
        let parsed = self.parsed()?;
        let batch = parsed.header_as_record_batch();
        let batch = batch.ok_or_else(|| damaged("a batch is not where it was"))?;
        let (body, size) = self.body(bytes, batch, limit)?;
        let (schema, version) = (schema.clone(), parsed.version());
        let decode =
            || read_record_batch(&body, batch, schema, dictionaries, Some(columns), &version);
        Ok((contained(decode)?, size))
    }

    /// Decodes a dictionary, which replaces or extends the one with its id.
    pub(super) fn add_to(
        &self,
        bytes: &mut dyn ReadAt,
        schema: &SchemaRef,
        dictionaries: &mut Dictionaries,
        limit: usize,
    ) -> Result<()> {
        let parsed = self.parsed()?;
        let values = parsed.header_as_dictionary_batch();
        let values = values.and_then(|values| Some((values, values.data()?)));
        let (values, batch) = values.ok_or_else(|| damaged("a dictionary is missing"))?;
        let (body, _) = self.body(bytes, batch, limit)?;
        contained(|| read_dictionary(&body, values, schema, dictionaries, &parsed.version()))
    }

    /// Reads the body, and checks the sizes that it and the header claim. Returns their sum too.
    fn body(
        &self,
        bytes: &mut dyn ReadAt,
        batch: arrow_ipc::RecordBatch<'_>,
        limit: usize,
    ) -> Result<(Buffer, u64)> {
        check_size("a batch", self.end - self.body, limit)?;
        let body = bytes.read_at(self.body, (self.end - self.body) as usize)?;
        let mut size = 0u64;
        for buffer in batch.buffers().into_iter().flatten() {
            let stored = body.get(buffer.offset() as usize..);
            let stored = stored.and_then(|rest| rest.get(..buffer.length() as usize));
            let stored = stored.ok_or_else(|| damaged("a column lies outside its batch"))?;
            if buffer.offset() % 8 != 0 && !stored.is_empty() {
                return Err(damaged("a column does not start at a multiple of 8 bytes"));
            }
            // A compressed buffer starts with its unpacked size, or with -1 if it was left as it is.
            let claimed = stored
                .first_chunk()
                .filter(|_| batch.compression().is_some());
            let claimed = claimed.and_then(|&size| u64::try_from(i64::from_le_bytes(size)).ok());
            size = size.saturating_add(claimed.unwrap_or(stored.len() as u64));
        }
        // Nulls and runs take no room in the file, so each value counts as at least a byte.
        for column in batch.nodes().into_iter().flatten() {
            if !(0..=column.length()).contains(&column.null_count()) {
                return Err(damaged("a column has more nulls than values"));
            }
            size = size.max(column.length() as u64);
        }
        check_size("a batch, unpacked,", size, limit)?;
        Ok((body.into(), size))
    }

    pub(super) fn is_compressed(&self) -> Result<bool> {
        let parsed = self.parsed()?;
        let values = || parsed.header_as_dictionary_batch()?.data();
        let batch = parsed.header_as_record_batch().or_else(values);
        Ok(batch.is_some_and(|batch| batch.compression().is_some()))
    }
}

/// The decoder checks its input, but reports some faults by panicking.
pub(super) fn contained<T, E: Display>(decode: impl FnOnce() -> Result<T, E>) -> Result<T> {
    catch_panic(|| Ok(decode()))
        .map_err(damaged)?
        .map_err(damaged)
}
