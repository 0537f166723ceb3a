//! What a saved run does that a new one would not. It must go on so, or its order would change.

use std::path::Path;

use feedrail::Checkpoint;
use feedrail::formats::Files;
use serde_json::Value;

use crate::common::{Result, about};

#[derive(Clone, Copy, Default)]
pub struct Earlier {
    /// Its records pass a shuffle buffer of this size.
    pub buffer: Option<usize>,
    /// It has no `tokenize` stage, but encodes in a map, and parses special tokens.
    pub encodes_in_map: bool,
    /// It cuts token files into pieces as long as its rows.
    pub cuts_by_rows: bool,
}

impl Earlier {
    /// Reads the stages of a run, as the docs of `Checkpoint` describe them.
    pub fn of(checkpoint: &Checkpoint, has_built_in_text: bool) -> Result<Self> {
        let stages = serde_json::to_value(checkpoint)?["contents"]["fingerprint"].take();
        let stages: Vec<Value> = serde_json::from_value(stages)?;
        let find = |name: &str| stages.iter().find(|part| part["stage"] == name);
        let has_text = has_built_in_text || find("shards").is_some();
        Ok(Self {
            buffer: find("shuffle").and_then(|part| part["size"].as_str()?.parse().ok()),
            encodes_in_map: has_text && find("tokenize").is_none(),
            cuts_by_rows: find("mix").is_some_and(|part| part["algorithm"] == "1"),
        })
    }
}

/// Joins a folder's `.ckpt` files, which each rank wrote with `Checkpoint::save`.
pub fn loose_checkpoints(folder: &Path) -> Result<Checkpoint> {
    let files = Files::from_paths([folder])?;
    let paths = files.paths();
    let paths = paths.filter(|path| path.extension().is_some_and(|end| end == "ckpt"));
    let ranks: feedrail::Result<Vec<Checkpoint>> = paths.map(Checkpoint::load).collect();
    Ok(Checkpoint::merge(ranks?).map_err(about(folder))?)
}
