//! The rows of one block of a CSV file, before they are split into cells.

use std::sync::Arc;

use super::doubts::is_several_rows;
use super::header::Header;
use super::options::Options;
use super::rows::Rows;
use super::totals::Sums;
use crate::error::{Error, Result, bad_sample, unreadable};
use crate::formats::shards::{FileOffset, Kept, OpenFile, Record, Share, misplaced_cut};
use crate::formats::text::{Span, Text};
use crate::io::{DataFile, HEAD, Input};
use crate::rng::digest;

pub(super) struct Table {
    pub(super) header: Arc<Header>,
    pub(super) cursor: FileOffset,
    input: Input,
    pub(super) rows: Rows,
    share: Share,
    /// The file, if the end of `input` is its end, where a spreadsheet leaves rows that are no data.
    whole: Option<(Arc<DataFile>, Options)>,
}

/// What a file's start says, and where its first row of data may begin.
pub(super) struct Start {
    pub(super) header: Arc<Header>,
    rows: Rows,
    pub(super) data: u64,
}

impl Start {
    /// Reads it from `text`, unless it is `kept` for that file.
    pub(super) fn of(
        text: &mut Text,
        options: &Options,
        limit: usize,
        kept: Option<(&Kept, &Arc<DataFile>)>,
    ) -> Result<Arc<Self>> {
        let mut read = || {
            let (header, rows) = Header::read(text, options, limit)?;
            let (bytes, data) = (
                header.columns.iter().map(|name| 40 + name.len()).sum(),
                text.input.position(),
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
        let (mut text, Span { bytes, share }) = Span::open(open_file, &options.encoding)?;
        if options.has_escapes {
            text = text.transcoded();
        }
        let options = &*options.for_file(&file.path, text.input.peek(HEAD));
        let start = Start::of(&mut text, options, limit, kept.as_deref().zip(Some(&file)))?;
        let (header, mut rows, mut input) = (start.header.clone(), start.rows, text.input);
        let is_numbered = bytes.start <= start.data;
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
            whole: (!options.is_as_written).then(|| (file, options.clone())),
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
                whole: None,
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
            let (row, syntax) = (&out[start..], &self.header.syntax);
            if self.rows.spans_lines
                && syntax.is_wary
                && is_several_rows(row, syntax, self.header.columns.len())
            {
                return Err(at.annotate(unreadable(
                    "quotes join several lines into one row, though each has the cells of a whole \
                     row; use `without_quoting` if quotes are text, and `as_written` if it is one row",
                )));
            }
            if self.cursor.claim(self.share) {
                self.cursor.offset = self.input.position();
                self.cursor.lines = self.rows.lines.unwrap_or(0);
                let mut item = Ok(out.len() - start);
                if self.whole.is_some() && self.is_at_end(&out[start..]) {
                    item = self.fault_of_last_row(&out[start..])?.map_or(item, Err);
                    // An index then opens the file at this row, and so finds it to be the last.
                    self.cursor.is_partway = item.is_err();
                    out.truncate(start + *item.as_ref().unwrap_or(&0));
                }
                let after = self.cursor;
                return Ok(Some(Record { item, at, after }));
            }
            out.truncate(start);
        }
        Ok(None)
    }

    /// What is wrong with the file's last row, if it is blank or has the sums of the others.
    #[cold]
    fn fault_of_last_row(&self, row: &[u8]) -> Result<Option<Error>> {
        if row.iter().all(|&byte| self.header.syntax.is_blank(byte)) {
            return Ok(Some(bad_sample(
                "the file ends with rows of only delimiters, as a spreadsheet leaves them; delete \
                 them or, if they are rows of nulls, use `as_written`",
            )));
        }
        Ok(self.are_sums(&self.header.texts_of(row))?.then(|| {
            bad_sample(
                "the last row has the sums of the others; leave it out with `skip_errors`, or keep \
                 it with `as_written`",
            )
        }))
    }

    /// Whether the `last` row has the sums of those before it. It reads the file again, but only for as
    /// long as that can be so.
    fn are_sums(&self, last: &[String]) -> Result<bool> {
        let whole = self.whole.as_ref();
        let Some((file, options)) = whole.filter(|_| self.header.sums.may_lead_to(last)) else {
            return Ok(false);
        };
        let again = OpenFile::whole(file, FileOffset::default(), self.header.syntax.limit);
        let (mut table, mut sums, mut row) =
            (Self::open(again, options)?, Sums::default(), Vec::new());
        table.whole = None;
        while table.next(&mut row)?.is_some() && table.cursor.offset < self.cursor.offset {
            sums.add(&self.header.texts_of(&row));
            row.clear();
            if table.cursor.records.is_multiple_of(1024) && !sums.may_lead_to(last) {
                return Ok(false);
            }
        }
        Ok(sums.are_in(last))
    }

    /// Whether only blank rows follow `row`. The next byte or two nearly always show that they do not.
    #[inline]
    fn is_at_end(&mut self, row: &[u8]) -> bool {
        let (syntax, mut len) = (&self.header.syntax, 2);
        let is_blank = |byte: &u8| syntax.is_blank(*byte);
        // Each row of a long run of blank ones would otherwise look far ahead.
        while len <= 256 || (len <= HEAD && !row.iter().all(is_blank)) {
            match self.input.peek(len) {
                rest if !rest.iter().all(is_blank) => break,
                rest if rest.len() < len => return !self.input.has_failed_read(),
                _ => len *= 2,
            }
        }
        false
    }
}
