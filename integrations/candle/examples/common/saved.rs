//! One safetensors file, with the data position in its metadata, so that the two cannot drift apart.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use candle_core::Var;
use candle_core::safetensors::Load;
use feedrail::Checkpoint;
use safetensors::SafeTensors;

use super::Result;

const KEY: &str = "feedrail";

/// Sets the model's weights and returns the position, if there is a file.
pub fn load(path: &Path, weights: &[(&str, Var)]) -> Result<Option<Checkpoint>> {
    let read = || -> Result<Option<Checkpoint>> {
        if !path.try_exists()? {
            return Ok(None);
        }
        let bytes = fs::read(path)?;
        let (_, header) = SafeTensors::read_metadata(&bytes)?;
        let position = header
            .metadata()
            .as_ref()
            .and_then(|entries| entries.get(KEY));
        let position = serde_json::from_str(position.ok_or("it holds no data position")?)?;
        let tensors = SafeTensors::deserialize(&bytes)?;
        for (name, var) in weights {
            var.set(&tensors.tensor(name)?.load(var.device())?)?;
        }
        Ok(Some(position))
    };
    read().map_err(|cause| format!("cannot restore {}: {cause}", path.display()).into())
}

/// Writes a new file and renames it, so that a kill leaves the old one whole.
pub fn save(path: &Path, weights: &[(&str, Var)], position: &Checkpoint) -> Result {
    let write = || -> Result {
        let metadata = HashMap::from([(KEY.to_owned(), serde_json::to_string(position)?)]);
        let tensors = weights.iter().map(|(name, var)| (name, var.as_tensor()));
        let draft = path.with_added_extension("part");
        let mut file = File::create(&draft)?;
        file.write_all(&safetensors::serialize(tensors, Some(metadata))?)?;
        file.sync_all()?;
        Ok(fs::rename(draft, path)?)
    };
    write().map_err(|cause| format!("cannot save {}: {cause}", path.display()).into())
}
