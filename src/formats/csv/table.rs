//! The rows of one block of a CSV file, before they are split into cells.

use std::path::PathBuf;
use std::sync::Arc;

use super::dialect::Options;
use super::doubts::is_several_rows;
use super::header::Header;
use super::rows::Rows;
use crate::error::{Result, warning};
use crate::formats::shards::{FileOffset, OpenFile, Record, RecordPlace, Share};
use crate::formats::text::Span;
use crate::io::Input;

pub(super) struct Table {
    pub(super) header: Arc<Header>,
    pub(super) cursor: FileOffset,
    input: Input,
    pub(super) rows: Rows,
    share: Share,
    /// The file, for as long as a warning of rows that have run together is still due.
    watched: Option<PathBuf>,
}

impl Table {
    pub(super) fn open(open_file: OpenFile, options: &Options) -> Result<Self> {
        let (cursor, limit) = (open_file.start, open_file.max_record_bytes);
        let path = open_file.file.path.clone();
        let (mut input, is_unicode, Span { bytes, share }) = Span::open(open_file)?;
        let (header, mut rows) = Header::read(&mut input, is_unicode, options, limit)?;
        let is_numbered = bytes.start <= input.position();
        if let Some(doubt) = header.doubt.as_ref().filter(|_| is_numbered) {
            warning!("{}: {doubt}", path.display());
        }
        rows.lines = rows
            .lines
            .filter(|_| is_numbered)
            .map(|lines| lines.max(cursor.lines));
        rows.end = bytes.end;
        input.skip_to(cursor.offset)?;
        if input.position() < bytes.start {
            // The row that has the byte before the block belongs to an earlier one.
            input.skip_to(bytes.start - 1)?;
            rows.append_line(&mut input, &mut Vec::new(), 0)?;
        }
        let header = Arc::new(header);
        Ok(Self {
            header,
            cursor,
            input,
            rows,
            share,
            watched: Some(path),
        })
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
