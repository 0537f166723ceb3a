//! A saved run, and the choices that the example made for it, with which it must go on.

use std::path::Path;

use feedrail::Checkpoint;
use feedrail::formats::Files;
use serde_json::Value;

use crate::common::{Result, about};

pub struct Saved {
    pub checkpoint: Checkpoint,
    /// The stages and their settings, as `docs/checkpoints.md` describes them.
    fingerprint: Vec<Value>,
}

impl Saved {
    /// Merges the checkpoints of all ranks.
    pub fn load(folder: &Path) -> Result<Self> {
        let files = Files::from_paths([folder])?;
        let paths = files.paths();
        let paths = paths.filter(|path| path.extension().is_some_and(|end| end == "ckpt"));
        let ranks: feedrail::Result<Vec<Checkpoint>> = paths.map(Checkpoint::load).collect();
        let checkpoint = Checkpoint::merge(ranks?).map_err(about(folder))?;
        let fingerprint = serde_json::to_value(&checkpoint)?["contents"]["fingerprint"].take();
        Ok(Self {
            checkpoint,
            fingerprint: serde_json::from_value(fingerprint)?,
        })
    }

    /// Whether the text source of that name, or those without one, were read in blocks. It is
    /// `None` for a source that the run did not have.
    pub fn was_in_blocks(&self, name: Option<&str>) -> Option<bool> {
        let mut readers = self.stages("shards");
        let reader = readers.find(|reader| reader["in source"].as_str() == name)?;
        Some(reader.get("dealing").is_some())
    }

    pub fn has(&self, stage: &str) -> bool {
        self.stages(stage).next().is_some()
    }

    fn stages(&self, name: &str) -> impl Iterator<Item = &Value> {
        self.fingerprint
            .iter()
            .filter(move |part| part["stage"] == name)
    }
}
