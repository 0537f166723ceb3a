//! Keeps each good record's digest and place, and gives them back sorted by the digest.
//!
//! It is an external sort: what does not fit in memory lies in sorted runs in a temporary file.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use feedrail::{Error, Result};
use tempfile::SpooledTempFile;

use crate::failure::at_file;
use crate::spot::{Spot, Within};

/// A run has so many entries, which take 16 MiB. The merge reads as many at a time, from all runs.
const RUN: usize = if cfg!(test) { 64 } else { 1 << 19 };
/// The names of files and the keys of tar samples stay in memory up to so many bytes.
const TEXT_BYTES: usize = 4 << 20;

/// The order of the fields is that of the sort, so equal records follow in the order of the data.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub struct Entry {
    pub digest: [u64; 2],
    /// Where the path lies among the texts.
    path: u64,
    /// A line, a row, an offset, or where a key lies among the texts. Its last three bits say which.
    within: u64,
}

impl Entry {
    /// It grows from each record to the next.
    pub fn place(self) -> (u64, u64) {
        (self.path, self.within)
    }
}

pub struct Ledger {
    run: Vec<Entry>,
    runs: SpooledTempFile,
    /// How many entries those have. Only the last run is short.
    spilled: usize,
    texts: BufWriter<SpooledTempFile>,
    text_bytes: u64,
    /// The path of the last entry, and where it lies.
    path: Option<(String, u64)>,
    /// Where the first text of each split lies.
    split_starts: Vec<u64>,
}

fn unwritable(cause: io::Error) -> Error {
    at_file(&std::env::temp_dir())(format!(
        "cannot keep the records' digests here: {cause}; set TMPDIR to another folder"
    ))
}

impl Ledger {
    pub fn new() -> Self {
        Self {
            run: Vec::new(),
            runs: SpooledTempFile::new(0),
            spilled: 0,
            texts: BufWriter::new(SpooledTempFile::new(TEXT_BYTES)),
            text_bytes: 0,
            path: None,
            split_starts: Vec::new(),
        }
    }

    pub fn start_split(&mut self) {
        self.split_starts.push(self.text_bytes);
        self.path = None;
    }

    pub fn add(&mut self, digest: u128, spot: Spot) -> Result<()> {
        self.try_add(digest, spot).map_err(unwritable)
    }

    fn try_add(&mut self, digest: u128, spot: Spot) -> io::Result<()> {
        let name = spot.path.unwrap_or_default();
        let path = match &self.path {
            Some((last, at)) if *last == name => *at,
            _ => self.keep_text(&name)?,
        };
        self.path = Some((name, path));
        let within = match spot.within {
            None => 0,
            Some(Within::Line(line)) => line << 3 | 1,
            Some(Within::Row(row)) => row << 3 | 2,
            Some(Within::Offset(offset)) => offset << 3 | 3,
            Some(Within::Key(key)) => self.keep_text(&key)? << 3 | 4,
        };
        if self.run.len() == RUN {
            self.run.sort_unstable();
            self.runs.write_all(bytemuck::cast_slice(&self.run))?;
            self.spilled += RUN;
            self.run.clear();
        }
        let digest = bytemuck::cast(digest);
        self.run.push(Entry {
            digest,
            path,
            within,
        });
        Ok(())
    }

    fn keep_text(&mut self, text: &str) -> io::Result<u64> {
        self.texts.write_all(&text.len().to_le_bytes())?;
        self.texts.write_all(text.as_bytes())?;
        let at = self.text_bytes;
        self.text_bytes += (size_of::<usize>() + text.len()) as u64;
        Ok(at)
    }

    /// Calls `visit` on each entry in sorted order, with the number of its split.
    pub fn for_each_sorted(&mut self, visit: impl FnMut(Entry, usize)) -> Result<()> {
        self.merge(visit).map_err(unwritable)
    }

    fn merge(&mut self, mut visit: impl FnMut(Entry, usize)) -> io::Result<()> {
        let mut last = std::mem::take(&mut self.run);
        last.sort_unstable_by(|a, b| b.cmp(a));
        let on_disk = (0..self.spilled).step_by(RUN).map(|start| Run {
            unread: start..start + RUN,
            next: Vec::new(),
        });
        let mut runs = Vec::from_iter(on_disk.chain([Run {
            unread: 0..0,
            next: last,
        }]));
        let at_a_time = (RUN / runs.len()).max(16);
        let mut firsts = BinaryHeap::new();
        for (index, run) in runs.iter_mut().enumerate() {
            firsts.extend(
                run.pop(&mut self.runs, at_a_time)?
                    .map(|entry| Reverse((entry, index))),
            );
        }
        while let Some(Reverse((entry, index))) = firsts.pop() {
            visit(
                entry,
                self.split_starts
                    .partition_point(|&start| start <= entry.path)
                    - 1,
            );
            let next = runs[index].pop(&mut self.runs, at_a_time)?;
            firsts.extend(next.map(|entry| Reverse((entry, index))));
        }
        Ok(())
    }

    /// Where an entry's record lies. No entry may be added after this.
    pub fn spot_of(&mut self, entry: Entry) -> Result<Spot> {
        let number = entry.within >> 3;
        Ok(Spot {
            path: Some(self.text_at(entry.path).map_err(unwritable)?).filter(|it| !it.is_empty()),
            within: match entry.within & 7 {
                0 => None,
                1 => Some(Within::Line(number)),
                2 => Some(Within::Row(number)),
                3 => Some(Within::Offset(number)),
                _ => Some(Within::Key(self.text_at(number).map_err(unwritable)?)),
            },
        })
    }

    fn text_at(&mut self, at: u64) -> io::Result<String> {
        self.texts.seek(SeekFrom::Start(at))?;
        let (file, mut len) = (self.texts.get_mut(), [0; size_of::<usize>()]);
        file.read_exact(&mut len)?;
        io::read_to_string(file.take(usize::from_le_bytes(len) as u64))
    }
}

struct Run {
    /// Its entries that are still in the file.
    unread: Range<usize>,
    /// Those that have been read, the last first.
    next: Vec<Entry>,
}

impl Run {
    fn pop(&mut self, file: &mut SpooledTempFile, at_a_time: usize) -> io::Result<Option<Entry>> {
        if self.next.is_empty() && !self.unread.is_empty() {
            self.next
                .resize(self.unread.len().min(at_a_time), Entry::zeroed());
            file.seek(SeekFrom::Start(
                (self.unread.start * size_of::<Entry>()) as u64,
            ))?;
            file.read_exact(bytemuck::cast_slice_mut(&mut self.next))?;
            self.unread.start += self.next.len();
            self.next.reverse();
        }
        Ok(self.next.pop())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_of_many_runs_come_back_sorted_with_their_places() {
        let mut ledger = Ledger::new();
        for line in 0..1000 {
            if line % 400 == 0 {
                ledger.start_split();
            }
            let (path, within) = (Some("a".to_owned()), Some(Within::Line(line)));
            ledger
                .add((line * 7 % 300).into(), Spot { path, within })
                .unwrap();
        }
        let mut found = Vec::new();
        ledger
            .for_each_sorted(|entry, split| found.push((entry, split)))
            .unwrap();
        let mut lines = Vec::from_iter(0..1000);
        lines.sort_by_key(|line| line * 7 % 300);
        assert_eq!(found.len(), lines.len());
        for ((entry, split), line) in found.into_iter().zip(lines) {
            let spot = ledger.spot_of(entry).unwrap().to_string();
            assert_eq!((spot, split), (format!("a, line {line}"), line / 400));
        }
    }
}
