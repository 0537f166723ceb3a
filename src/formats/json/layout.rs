//! Tells JSON Lines, whose records may be arrays too, from an array and from a run of objects.

use std::collections::HashMap;
use std::io::BufRead;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use serde::de::IgnoredAny;

use super::nesting::{Nesting, skip_space};
use super::wrapper::{Sign, Survey};
use crate::error::{Result, unreadable};
use crate::formats::detect::plain_name;
use crate::formats::fields::json;
use crate::formats::shards::USUAL_RECORD_BYTES;
use crate::formats::text::{Label, Text, first_line};
use crate::io::{DataFile, HEAD, Input};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Layout {
    Lines,
    Array,
    ArrayOnOneLine,
    /// An array on one line that the record type would take as a whole too.
    ArrayOrRecord,
    /// Objects that follow each other, and are not one on each line.
    Objects,
}

impl Layout {
    /// What the earlier framing takes such a file for.
    pub(super) fn as_earlier(self) -> Self {
        match self {
            Self::ArrayOrRecord | Self::Objects => Self::Lines,
            other => other,
        }
    }
}

/// Whether the record type takes a text, as far as that goes.
type Fits = fn(&[u8]) -> bool;

/// What the program says of its files and their records.
pub(super) struct Expected<'a> {
    pub(super) encoding: &'a Label,
    pub(super) max_record_bytes: usize,
    pub(super) fits: Fits,
    pub(super) fields: &'static [&'static str],
    /// Whether the record type does without any of its `fields`.
    pub(super) needs_no_field: bool,
    /// Whether the first records of any of the reader's files have one of them.
    pub(super) is_any_filled: &'a dyn Fn() -> Result<bool>,
    /// Whether an object is a record, whatever it holds.
    pub(super) is_as_written: bool,
    /// Whether the reader has no other file.
    pub(super) is_alone: bool,
    /// Whether a stored run reads by the [earlier](Layout::as_earlier) framing.
    pub(super) is_earlier: bool,
}

/// What a file may have to be scanned for.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
enum Question {
    Layout,
    Fields,
}

/// A file's layout, once it is known. It is locked while one reader finds that out for all.
type Verdict = Arc<Mutex<Option<Layout>>>;

/// The layouts of the files whose first bytes do not show them. Clones share them, so that such a
/// file is scanned once, and not for each block, lane and epoch.
#[derive(Clone, Debug, Default)]
pub(super) struct Layouts(Arc<Mutex<HashMap<(PathBuf, Question), Verdict>>>);

impl Layouts {
    /// The layout of `file`. `text` stands at its start, and stays there.
    pub(super) fn of(
        &self,
        file: &Arc<DataFile>,
        text: &mut Text,
        expected: &Expected<'_>,
    ) -> Result<Layout> {
        let limit = expected.max_record_bytes.max(USUAL_RECORD_BYTES) as u64;
        let line = text.charset.preview(first_line(&mut text.input));
        if line.trim_ascii_start().starts_with(b"{") {
            return match is_line_of_many(line.trim_ascii()) {
                true => Ok(Layout::Lines),
                false => self.of_objects(file, text, expected),
            };
        }
        if let Some(layout) = scan(&mut Input::of(line.into_owned(), 0), limit)? {
            return Ok(layout);
        }
        self.once(Question::Layout, file, text, expected, |mut whole| {
            let head = whole.peek(HEAD).to_vec();
            match scan(&mut whole, limit) {
                Ok(Some(layout)) => Ok(layout),
                Err(error) if !error.is_skippable() => Err(error),
                // If the file is cut short, its reader says so after the records before the cut.
                _ => Ok(of_only_line(
                    head.trim_ascii_start(),
                    expected.fits,
                    &file.path,
                )),
            }
        })
    }

    /// The layout of a file that starts with an object. It fails if that only holds the records.
    fn of_objects(
        &self,
        file: &Arc<DataFile>,
        text: &mut Text,
        expected: &Expected<'_>,
    ) -> Result<Layout> {
        let head = text.input.peek(HEAD);
        let (is_whole, head) = (head.len() < HEAD, text.charset.preview(head).into_owned());
        if text.input.has_failed_read() {
            text.input.check_deferred()?;
        }
        let layout = match is_run_of_objects(head.trim_ascii()) {
            true => Layout::Objects,
            false => Layout::Lines,
        };
        let takes_any = expected.fields.is_empty() && (expected.fits)(b"{");
        let is_line = layout == Layout::Lines && is_named_lines(&file.path);
        if expected.is_as_written || (takes_any && is_line) {
            return Ok(layout);
        }
        let sign = match (takes_any, expected.is_alone) {
            (true, is_alone) => Sign::Form { is_alone },
            (false, _) => Sign::Fields(expected.fields),
        };
        let verdict = |survey: Survey| match survey.list() {
            None => Ok(layout),
            Some(path) => Err(unreadable(format!(
                "the file is one object, and its records seem to lie in a list inside it; read \
                 them with `{}`, or the object as one record with `as_written`",
                calls_for(path)
            ))),
        };
        let survey = Survey::of(&mut Input::of(head, 0), sign)?;
        if is_whole || survey.is_record() {
            return verdict(survey);
        }
        self.once(Question::Layout, file, text, expected, |mut whole| {
            verdict(Survey::of(&mut whole, sign)?)
        })
    }

    /// Fails if none of the first records has any of a struct's fields, where all files would give rows
    /// of only `None`, or where they are pages around the records.
    pub(super) fn check_fields(
        &self,
        file: &Arc<DataFile>,
        text: &mut Text,
        (layout, path): (Layout, &[String]),
        expected: &Expected<'_>,
    ) -> Result<()> {
        let fields = expected.fields;
        let is_outermost = matches!(layout, Layout::Lines | Layout::Objects);
        if fields.is_empty() || expected.is_as_written || !(is_outermost || expected.needs_no_field)
        {
            return Ok(());
        }
        let survey_of = |start: Vec<u8>| Survey::of_records(&mut Input::of(start, 0), fields, path);
        let line = text
            .charset
            .preview(first_line(&mut text.input))
            .into_owned();
        if survey_of(line)?.0.has_a_field() {
            return Ok(());
        }
        let verdict = |(survey, is_done): (Survey, bool)| match survey.list() {
            _ if !is_done || survey.has_a_field() || survey.keys.is_empty() => Ok(layout),
            Some(path) if is_outermost => Err(unreadable(format!(
                "its objects have none of the fields {fields:?}, and the records seem to lie in a \
                 list inside each; read them with `{}`, or the objects with `as_written`",
                calls_for(path)
            ))),
            _ if expected.needs_no_field && !(expected.is_any_filled)()? => {
                Err(unreadable(format!(
                    "its first records have none of the fields {fields:?}, so they would be empty; they \
                 have {:?}; if that is meant, use `as_written`",
                    survey.keys
                )))
            }
            _ => Ok(layout),
        };
        let head = text.input.peek(HEAD);
        let (is_whole, head) = (head.len() < HEAD, text.charset.preview(head).into_owned());
        let survey = survey_of(head)?;
        let checked = match survey.0.has_a_field() || (is_whole && !text.input.has_failed_read()) {
            true => verdict(survey),
            false => self.once(Question::Fields, file, text, expected, |mut whole| {
                verdict(Survey::of_records(&mut whole, fields, path)?)
            }),
        };
        checked.map(drop)
    }

    /// Has `judge` read the file from its start, unless the `question` has its answer.
    fn once(
        &self,
        question: Question,
        file: &Arc<DataFile>,
        text: &mut Text,
        expected: &Expected<'_>,
        judge: impl FnOnce(Input) -> Result<Layout>,
    ) -> Result<Layout> {
        // The read has had its retries, and another would wait out the same outage again.
        if text.input.has_failed_read() {
            text.input.check_deferred()?;
        }
        let verdict = {
            let mut verdicts = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            verdicts
                .entry((file.path.clone(), question))
                .or_default()
                .clone()
        };
        let mut verdict = verdict.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(layout) = *verdict {
            return Ok(layout);
        }
        let whole = Text::open(file, file.stream(true), expected.encoding)?;
        Ok(*verdict.insert(judge(whole.transcoded().input)?))
    }
}

fn calls_for(path: &[String]) -> String {
    Vec::from_iter(path.iter().map(|name| format!("field({name:?})"))).join(".")
}

fn has_break(text: &[u8]) -> bool {
    memchr::memchr2(b'\n', b'\r', text).is_some()
}

/// Splits a text that starts with an object after that object, or else at its own end.
fn split_object(text: &[u8]) -> (&[u8], &[u8]) {
    let (mut nesting, mut len) = (Nesting::default(), 1);
    while let Some(end) = nesting.find_end(&text[len..]) {
        len += end + 1;
        if text[len - 1] != b',' {
            return text.split_at(len);
        }
    }
    (text, &[])
}

/// Whether a trimmed text has an object on its first line, and more lines.
fn is_line_of_many(text: &[u8]) -> bool {
    let (object, rest) = split_object(text);
    !has_break(object) && has_break(rest)
}

/// Whether the first object of a trimmed text spans lines, or the only line has several. A line of
/// JSON Lines that was cut seems to span lines too, but is not valid with those that follow.
fn is_run_of_objects(text: &[u8]) -> bool {
    let (object, rest) = split_object(text);
    let is_indented = matches!(object, [b'{', b'\r' | b'\n', inside @ ..]
        if inside.trim_ascii_start().starts_with(b"\""));
    match has_break(object) {
        true => is_indented || json::fits::<IgnoredAny>(object),
        false => rest.trim_ascii_start().starts_with(b"{") && !has_break(rest),
    }
}

/// Reads a little past the first line, if that starts a list. Returns `None` if the input ends
/// first. A line of over `limit` bytes cannot be a record.
fn scan(input: &mut Input, limit: u64) -> Result<Option<Layout>> {
    match skip_space(input, |_| {})? {
        Some(b'[') => input.consume(1),
        other => return Ok(other.map(|_| Layout::Lines)),
    }
    let (mut nesting, mut last) = (Nesting::default(), b'[');
    while input.position() <= limit {
        let buffered = input.available()?;
        let line_end = memchr::memchr2(b'\n', b'\r', buffered);
        let line = &buffered[..line_end.unwrap_or(buffered.len())];
        let mut rest = line;
        while let Some(end) = nesting.find_end(rest) {
            let closer = rest[end];
            rest = &rest[end + 1..];
            if closer != b',' {
                let used = line.len() - rest.len();
                input.consume(used);
                return Ok(skip_space(input, |_| {})?.map(|_| Layout::Lines));
            }
        }
        last = line.trim_ascii_end().last().copied().unwrap_or(last);
        let used = line.len();
        input.consume(used);
        if line_end.is_some() || used == 0 {
            // The list goes on in the next line if the break is where a writer would put one.
            // Otherwise this is a record that was cut.
            return Ok(skip_space(input, |_| {})?.map(|next| {
                match !nesting.is_in_string && (b"[{,:".contains(&last) || b",]}".contains(&next)) {
                    true => Layout::Array,
                    false => Layout::Lines,
                }
            }));
        }
    }
    Ok(Some(Layout::ArrayOnOneLine))
}

/// A list on a file's only line may be one record or many. The record type decides, or else the name.
fn of_only_line(head: &[u8], fits: Fits, path: &Path) -> Layout {
    let Some(inside) = head.strip_prefix(b"[").map(<[u8]>::trim_ascii_start) else {
        return Layout::Lines;
    };
    let first = &inside[..Nesting::default().find_end(inside).unwrap_or(inside.len())];
    match (fits(head), fits(first), first) {
        (false, _, _) | (true, true, [b'{', ..]) => Layout::ArrayOnOneLine,
        (true, true, []) if fits(b"{}") => Layout::ArrayOnOneLine,
        (true, false, _) | (true, true, []) => Layout::Lines,
        (true, true, _) if is_named_lines(path) => Layout::Lines,
        (true, true, _) => Layout::ArrayOrRecord,
    }
}

fn is_named_lines(path: &Path) -> bool {
    let (name, _) = plain_name(path);
    matches!(
        name.rsplit('.').next(),
        Some("jsonl" | "ndjson" | "jsonlines")
    )
}
