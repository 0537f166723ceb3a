//! `feedrail checkpoint`: what a checkpoint holds, in words. It reads the JSON that `Checkpoint` documents.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use feedrail::{Checkpoint, CheckpointFolder, Error, ErrorKind, Place, Rank, Result};
use indicatif::HumanCount;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::failure::{at_file, wrong_call};
use crate::terminal::Output;
use crate::words::{counted, listed};

/// The stages that give a pipeline its records.
const SOURCES: [&str; 4] = ["data set", "shards", "source", "stream"];
/// A file that holds a checkpoint beside other state is read only if it is no larger than this.
const MOST_BYTES: u64 = 256 << 20;

#[derive(clap::Args)]
pub struct Flags {
    /// A checkpoint, a JSON object that has one, or a folder of checkpoints, of which the newest is read
    file: PathBuf,
}

#[derive(Deserialize)]
struct Contents {
    fingerprint: Vec<Stage>,
    position: Position,
}

/// A stage that decides the order.
#[derive(Deserialize, Serialize)]
struct Stage {
    stage: String,
    #[serde(flatten)]
    settings: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Position {
    stages: Vec<Value>,
    errors: Vec<u64>,
    mixed: Vec<Vec<u64>>,
    lanes: Vec<Lane>,
    changes: Vec<History>,
}

#[derive(Deserialize)]
struct Lane {
    of: usize,
    pass: u64,
    position: Position,
}

/// The earlier values of a setting, each with the number of items or passes that it still holds for.
#[derive(Deserialize)]
struct History {
    stage: usize,
    name: Option<String>,
    #[serde(default)]
    earlier: Vec<(u64, Value)>,
}

#[derive(Serialize)]
struct Report {
    step: u64,
    epoch: u64,
    /// For a folder: the steps that it has, and how many ranks saved the newest.
    #[serde(skip_serializing_if = "Option::is_none")]
    folder: Option<Folder>,
    sources: Vec<Stage>,
    stages: Vec<Stage>,
    lanes: Option<Lanes>,
    mixed: Vec<Mixed>,
    bad_samples: u64,
    changes: Vec<String>,
}

#[derive(Serialize)]
struct Folder {
    steps: Vec<u64>,
    ranks: usize,
}

#[derive(Serialize)]
struct Lanes {
    count: usize,
    /// The pass that each of the saved lanes is in.
    passes: Vec<u64>,
}

/// A source of a mix, over all the saved lanes.
#[derive(Serialize)]
struct Mixed {
    source: String,
    items: u64,
    /// What `weigh_by` has counted.
    size: Option<u64>,
    /// Its pass in each lane, or null where it has run out.
    passes: Vec<Option<u64>>,
}

pub fn run(flags: &Flags, out: &mut Output) -> Result<()> {
    let path = &*flags.file;
    let (checkpoint, folder) = load(path)?;
    let json = serde_json::to_value(&checkpoint).map_err(at_file(path))?;
    let Contents {
        fingerprint,
        position,
    } = Contents::deserialize(&json["contents"]).map_err(at_file(path))?;
    let lanes = position.lanes.iter().map(|lane| &lane.position);
    let positions = Vec::from_iter([&position].into_iter().chain(lanes));
    let mut changes = Vec::from_iter(
        positions
            .iter()
            .flat_map(|it| it.changes_in_words(&fingerprint)),
    );
    changes.sort();
    changes.dedup();
    let (sources, stages) = fingerprint
        .into_iter()
        .partition(|it| SOURCES.contains(&&*it.stage));
    let report = Report {
        step: checkpoint.step(),
        epoch: checkpoint.epoch(),
        folder,
        sources,
        stages,
        lanes: position.lanes.first().map(|first| Lanes {
            count: first.of,
            passes: position.lanes.iter().map(|lane| lane.pass).collect(),
        }),
        mixed: mixed(&positions),
        bad_samples: positions.iter().flat_map(|it| &it.errors).sum(),
        changes,
    };
    match out.is_json {
        true => out.json(&report),
        false => report.print(out),
    }
}

fn load(path: &Path) -> Result<(Checkpoint, Option<Folder>)> {
    let found = path
        .metadata()
        .map_err(|cause| wrong_call(at_file(path)(cause).to_string()))?;
    if found.is_dir() {
        let folder = CheckpointFolder::new(path, Rank::default());
        let none = || {
            wrong_call(format!(
                "{}: no step has been saved in this folder",
                Place::file(path)
            ))
        };
        let saved = folder.newest()?.ok_or_else(none)?;
        let (steps, ranks) = (folder.steps()?, saved.world_size());
        let first_rank = CheckpointFolder::new(path, Rank::new(0, ranks)?)
            .newest()?
            .ok_or_else(none)?;
        // Positions that cannot be merged cannot be written either.
        let merged = Some(saved.checkpoint()).filter(|it| serde_json::to_value(it).is_ok());
        return Ok((
            merged.unwrap_or(first_rank.checkpoint()),
            Some(Folder { steps, ranks }),
        ));
    }
    let checkpoint = Checkpoint::load(path).or_else(|error| {
        let text = (found.len() <= MOST_BYTES)
            .then(|| std::fs::read(path).ok())
            .flatten();
        let outer =
            text.and_then(|text| serde_json::from_slice::<BTreeMap<String, Value>>(&text).ok());
        let mut fields = outer.into_iter().flat_map(BTreeMap::into_values);
        let inner = fields
            .find(|field| field["format"] == "feedrail-checkpoint")
            .ok_or(error)?;
        let damaged = |cause| Error::new(ErrorKind::Checkpoint, at_file(path)(cause).to_string());
        Checkpoint::deserialize(inner).map_err(damaged)
    })?;
    Ok((checkpoint, None))
}

/// Sums up each source of each mix over the lanes, which all have the same mixes.
fn mixed(positions: &[&Position]) -> Vec<Mixed> {
    let mut all = indexmap::IndexMap::new();
    for (outer, position) in positions.iter().enumerate() {
        let mut totals = position.mixed.iter();
        for (index, state) in position.stages.iter().enumerate() {
            let Ok(passes) = Vec::<Option<u64>>::deserialize(&state["passes"]) else {
                continue;
            };
            // A mix by name stores the names just before, and the sizes before the counts.
            let names = position.stages[..index]
                .last()
                .and_then(|it| Vec::<String>::deserialize(&it["names"]).ok());
            let (sizes, counts) = (names.as_ref().and_then(|_| totals.next()), totals.next());
            for (source, pass) in passes.into_iter().enumerate() {
                let name = names.as_ref().and_then(|names| names.get(source).cloned());
                let mixed = all
                    .entry((outer > 0, index, source))
                    .or_insert_with(|| Mixed {
                        source: name.unwrap_or_else(|| format!("#{source}")),
                        items: 0,
                        size: None,
                        passes: Vec::new(),
                    });
                mixed.items += counts.and_then(|it| it.get(source)).unwrap_or(&0);
                let size = sizes.and_then(|it| it.get(source));
                mixed.size = size.map(|size| size + mixed.size.unwrap_or(0));
                mixed.passes.push(pass);
            }
        }
    }
    all.into_values().collect()
}

impl Position {
    /// The changes that a restore has made, and that have not fully taken effect.
    fn changes_in_words(&self, fingerprint: &[Stage]) -> Vec<String> {
        let packs_whole = fingerprint.iter().any(|it| it.stage == "pack_whole");
        let mut changes = Vec::new();
        for History {
            stage,
            name,
            earlier,
        } in &self.changes
        {
            let state = self.stages.get(*stage).unwrap_or(&Value::Null);
            let has = |key: &str| state.get(key).is_some();
            for (left, was) in earlier {
                let (what, unit) = match name {
                    Some(_) => ("there was no rule for long documents".to_owned(), "group"),
                    None if has("credits") => (format!("the mix's weights were {was}"), "item"),
                    None if has("tokens") => (format!("rows had {was} tokens"), "row"),
                    None if has("strands") => {
                        (format!("files were appended to a list of {was}"), "epoch")
                    }
                    None if *stage == 0 || !packs_whole => (
                        format!("files were appended to a data set of {was} samples"),
                        "epoch",
                    ),
                    // Both keep a bare number, so the position does not tell them apart.
                    None => (
                        format!("the rows of `pack_whole`, or a data set, had the length {was}"),
                        "group",
                    ),
                };
                changes.push(match left {
                    0 => what,
                    _ => format!(
                        "{what}, which holds for {}",
                        counted(*left, &format!("more {unit}"))
                    ),
                });
            }
        }
        changes
    }
}

impl Stage {
    fn in_words(&self) -> String {
        let is_shown = |(name, value): &(&String, &String)| {
            !value.is_empty() && !["in source", "replays"].contains(&name.as_str())
        };
        let settings = self.settings.iter().filter(is_shown);
        let settings = Vec::from_iter(settings.map(|(name, value)| format!("{name} {value}")));
        let source = self
            .settings
            .get("in source")
            .map(|name| format!("{name}: "));
        let colon = if settings.is_empty() { "" } else { ": " };
        format!(
            "{}{}{colon}{}",
            source.unwrap_or_default(),
            self.stage,
            settings.join(", ")
        )
    }
}

/// Such as `in pass 2` or `in passes 0 to 1`.
fn passes_in_words(passes: impl Iterator<Item = u64> + Clone) -> String {
    match passes.clone().min().zip(passes.max()) {
        None => "used up".to_owned(),
        Some((first, last)) if first == last => format!("in pass {first}"),
        Some((first, last)) => format!("in passes {first} to {last}"),
    }
}

impl Report {
    fn print(&self, out: &mut Output) -> Result<()> {
        out.fact("step", HumanCount(self.step))?;
        out.fact("epoch", self.epoch)?;
        if let Some(Folder { steps, ranks }) = &self.folder {
            let (steps, ranks) = (
                listed(steps.iter().map(u64::to_string)),
                counted(*ranks as u64, "rank"),
            );
            out.fact(
                "folder",
                format_args!("has the steps {steps}; the newest is of {ranks}"),
            )?;
        }
        out.facts("sources", self.sources.iter().map(Stage::in_words))?;
        out.facts("stages", self.stages.iter().map(Stage::in_words))?;
        if let Some(Lanes { count, passes }) = &self.lanes {
            let (saved, passes) = (passes.len(), passes_in_words(passes.iter().copied()));
            out.fact("lanes", format_args!("{saved} of {count}, {passes}"))?;
        }
        let mixed = self.mixed.iter().map(
            |Mixed {
                 source,
                 items,
                 size,
                 passes,
             }| {
                let size = size
                    .filter(|size| size != items && *size > 0)
                    .map(|it| format!(" of size {}", HumanCount(it)));
                let passes = passes_in_words(passes.iter().flatten().copied());
                format!(
                    "{source} has given {}{}, and is {passes}",
                    counted(*items, "item"),
                    size.unwrap_or_default()
                )
            },
        );
        out.facts("mixed", mixed)?;
        if self.bad_samples > 0 {
            out.fact("skipped", counted(self.bad_samples, "bad sample"))?;
        }
        let none = self
            .changes
            .is_empty()
            .then(|| "none is under way".to_owned());
        out.facts("changes", self.changes.iter().cloned().chain(none))
    }
}
