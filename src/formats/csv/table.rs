//! The rows of one block of a CSV file, before they are split into cells.

use std::sync::Arc;

use super::doubts::is_several_rows;
use super::header::Header;
use super::options::Options;
use super::rows::Rows;
use super::totals::{Sums, Terms, looks_like_a_total};
use crate::error::{Error, Result, bad_sample, unreadable};
use crate::formats::shards::{FileOffset, Kept, OpenFile, Record, Share, misplaced_cut};
use crate::formats::text::{Span, Text};
use crate::io::{DataFile, HEAD, Input};
use crate::rng::digest;

/// The most bytes of notes below a row of sums.
const NOTES: usize = 1024;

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
                    let fault = self.fault_of_last_row(&out[start..]);
                    item = fault.map_err(|error| at.annotate(error))?.map_or(item, Err);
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
        match self.terms_of(&self.header.texts_of(row))? {
            None => Ok(None),
            Some(Terms::All) => Ok(Some(bad_sample(
                "the last row has the sums of the others; leave it out with `skip_errors`, or keep \
                 it with `as_written`",
            ))),
            // To skip this row would leave the subtotals among the samples.
            Some(Terms::AllButSubtotals) => Err(unreadable(
                "the last row has the sums of the others, and some of those are subtotals; delete \
                 them all, or keep them with `as_written`",
            )),
        }
    }

    /// Which rows before the `last` one it has the sums of. It reads the file again, but only for as
    /// long as that can be so.
    fn terms_of(&self, last: &[String]) -> Result<Option<Terms>> {
        let whole = self.whole.as_ref();
        let Some((file, options)) = whole.filter(|_| looks_like_a_total(last)) else {
            return Ok(None);
        };
        let again = OpenFile::whole(file, FileOffset::default(), self.header.syntax.limit);
        let (mut table, mut sums, mut row) = (Self::open(again, options)?, Sums::new(), Vec::new());
        table.whole = None;
        while table.next(&mut row)?.is_some() && table.cursor.offset < self.cursor.offset {
            sums.add(&self.header.texts_of(&row));
            row.clear();
            if table.cursor.records.is_multiple_of(128) && !sums.may_lead_to(last) {
                return Ok(None);
            }
        }
        Ok(sums.terms_of(last))
    }

    /// Whether only blank rows, or a few notes, follow `row`. The next byte and the length of what is
    /// left nearly always show that they do not.
    #[inline]
    fn is_at_end(&mut self, row: &[u8]) -> bool {
        let (header, mut len) = (&*self.header, NOTES);
        let is_blank = |byte: &u8| header.syntax.is_blank(*byte);
        loop {
            let rest = self.input.peek(len);
            let is_all_blank = rest.iter().all(is_blank);
            if rest.len() < len {
                let is_last = is_all_blank || (!row.iter().all(is_blank) && header.are_notes(rest));
                return is_last && !self.input.has_failed_read();
            }
            // Each row of a long run of blank ones would otherwise look far ahead.
            if !is_all_blank || len >= HEAD || row.iter().all(is_blank) {
                return false;
            }
            len *= 2;
        }
    }
}
