//! Tells a file that is one array from JSON Lines, whose records may be arrays too.

use std::collections::HashMap;
use std::io::BufRead;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use super::nesting::{Nesting, skip_space};
use crate::error::{Result, warning};
use crate::formats::shards::USUAL_RECORD_BYTES;
use crate::formats::text::{first_line, open_text};
use crate::io::{DataFile, HEAD, Input};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Layout {
    Lines,
    Array,
    ArrayOnOneLine,
}

/// Whether the record type takes a text, as far as that goes.
type Fits = fn(&[u8]) -> bool;

/// A file's layout, once it is known. It is locked while one reader finds that out for all.
type Verdict = Arc<Mutex<Option<Layout>>>;

/// The layouts of the files whose first bytes do not show them. Clones share them, so that such a
/// file is scanned once, and not for each block, lane and epoch.
#[derive(Clone, Debug, Default)]
pub(super) struct Layouts(Arc<Mutex<HashMap<PathBuf, Verdict>>>);

impl Layouts {
    /// The layout of `file`. `input` stands at its start, and stays there.
    pub(super) fn of(
        &self,
        file: &Arc<DataFile>,
        input: &mut Input,
        max_record_bytes: usize,
        fits: Fits,
    ) -> Result<Layout> {
        let limit = max_record_bytes.max(USUAL_RECORD_BYTES) as u64;
        if let Some(layout) = scan(&mut Input::of(first_line(input).to_vec(), 0), limit)? {
            return Ok(layout);
        }
        // The read has had its retries, and another would wait out the same outage again.
        if input.has_failed_read() {
            input.check_deferred()?;
        }
        let verdict = {
            let mut verdicts = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            verdicts.entry(file.path.clone()).or_default().clone()
        };
        let mut verdict = verdict.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(layout) = *verdict {
            return Ok(layout);
        }
        let (mut whole, _) = open_text(file.stream(true))?;
        let head = whole.peek(HEAD).to_vec();
        let layout = match scan(&mut whole, limit) {
            Ok(Some(layout)) => layout,
            Err(error) if !error.is_skippable() => return Err(error),
            // If the file is cut short, its reader says so after the records before the cut.
            _ => of_only_line(head.trim_ascii_start(), fits, &file.path),
        };
        Ok(*verdict.insert(layout))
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

/// A list on a file's only line may be one record or many, so the record type decides.
fn of_only_line(head: &[u8], fits: Fits, path: &Path) -> Layout {
    let Some(inside) = head.strip_prefix(b"[").map(<[u8]>::trim_ascii_start) else {
        return Layout::Lines;
    };
    let first = &inside[..Nesting::default().find_end(inside).unwrap_or(inside.len())];
    match (fits(head), fits(first), first) {
        (false, _, _) | (true, true, [b'{', ..]) => Layout::ArrayOnOneLine,
        (true, true, []) if fits(b"{}") => Layout::ArrayOnOneLine,
        (true, false, _) | (true, true, []) => Layout::Lines,
        (true, true, _) => {
            warning!(
                "{} is one list on one line, and is read as one record; for a record from each \
                 element, read it as the elements' type, or break the line after its `[`",
                path.display()
            );
            Layout::Lines
        }
    }
}
