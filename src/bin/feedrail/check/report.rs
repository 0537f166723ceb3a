//! What `check` prints.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};

use feedrail::Result;
use indicatif::HumanCount;
use serde::Serialize;
use serde_json::json;
use tempfile::SpooledTempFile;

use super::repeats::{Example, Repeats, RepeatsBySplits};
use super::sorting::Sorting;
use crate::failure::{at_file, flags_for, hint_of};
use crate::spot::Bad;
use crate::terminal::{self, Output, to_json};
use crate::words::counted;

/// The bad records. As text, each is printed at once. As JSON they wait, on disk if they are many,
/// so that a run which fails prints no part of an object.
pub struct BadList {
    pub count: u64,
    json: BufWriter<SpooledTempFile>,
    hints: BTreeSet<String>,
}

impl BadList {
    pub fn new() -> Self {
        Self {
            count: 0,
            json: BufWriter::new(SpooledTempFile::new(1 << 20)),
            hints: BTreeSet::new(),
        }
    }

    pub fn add(&mut self, bad: &Bad, out: &mut Output) -> Result<()> {
        self.count += 1;
        self.hints.extend(flags_for(&bad.error));
        if !out.is_json {
            return out.line_now(bad);
        }
        let comma = if self.count > 1 { "," } else { "" };
        write!(self.json, "{comma}{}", to_json(bad)?).map_err(unkept)
    }

    fn print_json(&mut self, out: &mut Output) -> Result<()> {
        self.json.rewind().map_err(unkept)?;
        let mut list = BufReader::new(self.json.get_mut());
        while let piece @ [_, ..] = list.fill_buf().map_err(unkept)? {
            out.own_text(piece)?;
            let len = piece.len();
            list.consume(len);
        }
        Ok(())
    }
}

fn unkept(cause: io::Error) -> feedrail::Error {
    at_file(&std::env::temp_dir())(cause)
}

#[derive(Default)]
pub struct Report {
    pub records: u64,
    pub images: u64,
    pub clips: u64,
    pub splits: Vec<Split>,
    pub repeats: RepeatsBySplits,
}

#[derive(Serialize)]
pub struct Split {
    pub name: Option<String>,
    pub records: u64,
    pub labels: Option<Sorting>,
}

impl Report {
    pub fn print(&self, bad: &mut BadList, out: &mut Output) -> Result<()> {
        match out.is_json {
            true => self.print_json(bad, out)?,
            false => self.print_text(bad.count, out)?,
        }
        out.flush()?;
        if let Some(hint) = hint_of(bad.hints.iter().cloned()) {
            terminal::tell("hint", &hint);
        }
        Ok(())
    }

    fn name(&self, split: usize) -> Option<&str> {
        self.splits.get(split)?.name.as_deref()
    }

    fn duplicates(&self) -> impl Iterator<Item = (usize, &Repeats)> {
        let within = self
            .repeats
            .iter()
            .filter(|((first, second), _)| first == second);
        within.map(|(&(split, _), repeats)| (split, repeats))
    }

    fn shared(&self) -> impl Iterator<Item = (&(usize, usize), &Repeats)> {
        self.repeats
            .iter()
            .filter(|((first, second), _)| first != second)
    }

    fn print_json(&self, bad: &mut BadList, out: &mut Output) -> Result<()> {
        let shared = self.shared().map(|(&(first, second), Repeats { count, examples })| {
            json!({ "splits": [self.name(first), self.name(second)], "records": count, "examples": examples })
        });
        let labels = self.splits.iter().filter_map(|split| split.labels.as_ref());
        let rest = to_json(&json!({
            "duplicates": self.duplicates().map(|(_, it)| it.count).sum::<u64>(),
            "duplicate_examples": Vec::from_iter(self.duplicates().flat_map(|(_, it)| &it.examples)),
            "shared": Vec::from_iter(shared),
            "sorted_by_label": labels.map(|labels| labels.is_sorted).max(),
            "splits": self.splits,
            "images": self.images,
            "clips": self.clips,
        }))?;
        out.own_text(format!("{{\"records\":{},\"bad\":[", self.records).as_bytes())?;
        bad.print_json(out)?;
        out.own_text(format!("],{}\n", &rest[1..]).as_bytes())
    }

    fn print_text(&self, bad: u64, out: &mut Output) -> Result<()> {
        if bad > 0 {
            out.line("")?;
        }
        out.fact(
            "records",
            format_args!("{} good, {} bad", HumanCount(self.records), HumanCount(bad)),
        )?;
        for (count, noun) in [(self.images, "image"), (self.clips, "clip")] {
            if count > 0 {
                out.fact("decoded", counted(count, noun))?;
            }
        }
        let within = |split| {
            self.name(split)
                .map(|name| format!(" in {name}"))
                .unwrap_or_default()
        };
        if self.duplicates().next().is_none() {
            out.fact("duplicates", "none")?;
        }
        for (split, repeats) in self.duplicates() {
            out.fact(
                "duplicates",
                format_args!("{}{}", HumanCount(repeats.count), within(split)),
            )?;
            print_examples(repeats, out)?;
        }
        if self.splits.len() > 1 && self.shared().next().is_none() {
            let names = crate::words::listed(self.splits.iter().flat_map(|split| &split.name));
            out.fact("shared", format_args!("none among {names}"))?;
        }
        for (&(first, second), repeats) in self.shared() {
            let count = counted(repeats.count, "record");
            out.fact(
                "shared",
                format_args!("{count}{}, and also{}", within(second), within(first)),
            )?;
            print_examples(repeats, out)?;
        }
        if self.splits.iter().all(|split| split.labels.is_none()) {
            out.fact(
                "order",
                "not checked, as no label was found; --label NAME names one",
            )?;
        }
        for (index, split) in self.splits.iter().enumerate() {
            if let Some(Sorting {
                field,
                is_sorted,
                changes,
                changes_if_shuffled,
            }) = &split.labels
            {
                let (not, shuffled) = (
                    if *is_sorted { "" } else { "not " },
                    HumanCount(*changes_if_shuffled),
                );
                let (split, changes) = (within(index), counted(*changes, "time"));
                out.fact("order", format_args!("{not}sorted by {field}{split}: it changes {changes}, and about {shuffled} if shuffled"))?;
            }
        }
        Ok(())
    }
}

fn print_examples(repeats: &Repeats, out: &mut Output) -> Result<()> {
    for Example { record, first } in &repeats.examples {
        out.fact("", format_args!("  {record} repeats {first}"))?;
    }
    Ok(())
}
