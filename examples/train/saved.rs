//! The model and the data position, in one file, so that they cannot drift apart.

use std::io::Write;
use std::path::Path;

use feedrail::Checkpoint;
use serde::{Deserialize, Serialize};

use crate::common::{Result, about};
use crate::model::Model;

#[derive(Serialize, Deserialize)]
struct Saved<M> {
    data: Checkpoint,
    model: M,
    checksum: u64,
}

pub fn load(path: &Path, inputs: usize) -> Result<Option<(Checkpoint, Model)>> {
    if !path.try_exists().map_err(about(path))? {
        return Ok(None);
    }
    let json = std::fs::read(path).map_err(about(path))?;
    let damaged = |cause: &dyn std::fmt::Display| about(path)(format!("cannot restore: {cause}"));
    let saved: Saved<Model> = serde_json::from_slice(&json).map_err(|cause| damaged(&cause))?;
    if !saved.model.fits(inputs) {
        return Err(damaged(&"the model has another shape").into());
    }
    if saved.model.checksum() != saved.checksum {
        return Err(damaged(&"the model is damaged: its checksum does not match").into());
    }
    Ok(Some((saved.data, saved.model)))
}

/// Writes a new file and renames it, so that a kill leaves the old one whole.
pub fn save(path: &Path, data: Checkpoint, model: &Model) -> Result {
    let checksum = model.checksum();
    let json = serde_json::to_vec(&Saved {
        data,
        model,
        checksum,
    })?;
    let mut draft = path.as_os_str().to_owned();
    draft.push(".part");
    let write = || {
        path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        let mut file = std::fs::File::create(&draft)?;
        file.write_all(&json)?;
        file.sync_all()?;
        std::fs::rename(&draft, path)
    };
    Ok(write().map_err(about(path))?)
}
