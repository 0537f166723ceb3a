//! The rows of one block of a CSV file, before they are split into cells.

use std::path::PathBuf;
use std::sync::Arc;

use super::dialect::Options;
use super::doubts::is_several_rows;
use super::header::Header;
use super::rows::Rows;
use crate::error::{Result, warning};
use crate::formats::shards::{
    FileOffset, Kept, OpenFile, Record, RecordPlace, Share, misplaced_cut,
};
use crate::formats::text::Span;
use crate::io::{DataFile, Input};
use crate::rng::digest;

pub(super) struct Table {
    pub(super) header: Arc<Header>,
    pub(super) cursor: FileOffset,
    input: Input,
    pub(super) rows: Rows,
    share: Share,
    /// The file, for as long as a warning of rows that have run together is still due.
    watched: Option<PathBuf>,
}

/// What a file's start says, and where its first row of data may begin.
pub(super) struct Start {
    pub(super) header: Arc<Header>,
    rows: Rows,
    pub(super) data: u64,
}

impl Start {
    /// Reads it from `input`, unless it is `kept` for that file.
    pub(super) fn of(
        input: &mut Input,
        is_unicode: bool,
        options: &Options,
        limit: usize,
        kept: Option<(&Kept, &Arc<DataFile>)>,
    ) -> Result<Arc<Self>> {
        let mut read = || {
            let (header, rows) = Header::read(input, is_unicode, options, limit)?;
            let (bytes, data) = (
                header.columns.iter().map(|name| 32 + name.len()).sum(),
                input.position(),
            );
            Ok((
                Self {
                    header: Arc::new(header),
                    rows,
                    data,
                },
                bytes,
            ))
        };
        match kept {
            Some((kept, file)) => kept.get_or_make(
                file,
                digest(limit as u64, format!("{options:?}").as_bytes()),
                read,
            ),
            None => read().map(|(start, _)| Arc::new(start)),
        }
    }
}

impl Table {
    pub(super) fn open(open_file: OpenFile, options: &Options) -> Result<Self> {
        let (cursor, limit) = (open_file.start, open_file.max_record_bytes);
        let (file, kept) = (open_file.file.clone(), open_file.access.kept().cloned());
        let (mut input, is_unicode, Span { bytes, share }) = Span::open(open_file)?;
        let start = Start::of(
            &mut input,
            is_unicode,
            options,
            limit,
            kept.as_deref().zip(Some(&file)),
        )?;
        let (header, mut rows, path) = (start.header.clone(), start.rows, file.path.clone());
        let is_numbered = bytes.start <= start.data;
        if let Some(doubt) = header
            .doubt
            .as_ref()
            .filter(|_| is_numbered && cursor.records == 0)
        {
            warning!("{}: {doubt}", path.display());
        }
        rows.lines = rows
            .lines
            .filter(|_| is_numbered)
            .map(|lines| lines.max(cursor.lines));
        rows.end = bytes.end;
        // Each seek reads from where it lands, so there is only one.
        input.skip_to(
            start
                .data
                .max(cursor.offset)
                .max(bytes.start.saturating_sub(1)),
        )?;
        if input.position() < bytes.start {
            // The row that has the byte before the block belongs to an earlier one.
            rows.append_line(&mut input, &mut Vec::new(), 0)?;
        }
        Ok(Self {
            header,
            cursor,
            input,
            rows,
            share,
            watched: Some(path),
        })
    }

    pub(super) fn can_seek(&self) -> bool {
        !self.input.is_decoded()
    }

    /// A way to read single rows of a plain file.
    pub(super) fn reopener(&self) -> Option<impl Fn(Vec<u8>, FileOffset) -> Self + use<>> {
        let header = self.header.clone();
        (!self.input.is_decoded()).then_some(move |bytes, cursor: FileOffset| {
            let mut rows = Rows::new(header.syntax);
            rows.lines = Some(cursor.lines);
            let input = Input::of(bytes, cursor.offset);
            Self {
                header: header.clone(),
                cursor,
                input,
                rows,
                share: Share::All,
                watched: None,
            }
        })
    }

    /// Appends the next row of our share to `out`, and returns its length.
    #[inline]
    pub(super) fn next(&mut self, out: &mut Vec<u8>) -> Result<Option<Record<usize>>> {
        let start = out.len();
        while let Some(at) = self.rows.read(&mut self.input, out)? {
            if self.input.position() > self.rows.end && self.header.syntax.is_quoted {
                return Err(at.annotate(misplaced_cut()));
            }
            if self.rows.spans_lines {
                self.warn_if_merged(&out[start..], &at);
            }
            if self.cursor.claim(self.share) {
                self.cursor.offset = self.input.position();
                self.cursor.lines = self.rows.lines.unwrap_or(0);
                let (item, after) = (Ok(out.len() - start), self.cursor);
                return Ok(Some(Record { item, at, after }));
            }
            out.truncate(start);
        }
        Ok(None)
    }

    fn warn_if_merged(&mut self, row: &[u8], at: &RecordPlace) {
        let is_merged =
            |_: &mut PathBuf| is_several_rows(row, &self.header.syntax, self.header.columns.len());
        if let RecordPlace::Line(line) = at
            && let Some(path) = self.watched.take_if(is_merged)
        {
            warning!(
                "{}, line {line}: quotes join several lines into one row, though each has the \
                 cells of a whole row; if quotes are text, use `without_quoting`",
                path.display()
            );
        }
    }
}
