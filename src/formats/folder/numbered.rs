//! Shards that are numbered as in `train-00003-of-00010.parquet`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::name_of;
use crate::error::{Error, Result};
use crate::io::{DataFile, Found};

/// A `state.json` takes about 60 bytes for each of at most 100,000 shards.
const MAX_STATE_BYTES: u64 = 16 << 20;

/// What comes before the numbers, which the hub takes for the split, and the number of shards.
pub(super) fn shard_of(name: &str) -> Option<(&str, &str)> {
    let (prefix, rest) = name.split_once('-')?;
    let (number, rest) = rest.split_once("-of-")?;
    let is_number = number.len() == 5 && number.bytes().all(|digit| digit.is_ascii_digit());
    is_number.then_some((prefix, rest.get(..5)?))
}

/// Whether Hugging Face's `save_to_disk` gives its shards such names.
pub(super) fn is_saved(name: &str) -> bool {
    matches!(shard_of(name), Some(("data", _))) && name.ends_with(".arrow")
}

/// A data set that is saved again, in another number of shards, leaves its old shards in the folder.
/// This drops them if a `state.json` lists the new ones, and otherwise fails.
pub(super) fn drop_stale(files: &mut Vec<Arc<DataFile>>) -> Result<()> {
    let mut sets = BTreeMap::<_, BTreeMap<String, Vec<usize>>>::new();
    for (index, file) in files.iter().enumerate() {
        if let Some((prefix, count)) = shard_of(&name_of(file))
            && file.found != Found::ByName
        {
            let counts = sets.entry(file.path.with_file_name(prefix)).or_default();
            counts.entry(count.into()).or_default().push(index);
        }
    }
    let mut stale = BTreeSet::<usize>::new();
    for (prefix, counts) in sets.iter().filter(|(_, counts)| counts.len() > 1) {
        let mut old = Vec::new();
        for set in counts.values() {
            if is_replaced(&files[set[0]])? {
                old.push(set);
            }
        }
        if old.len() + 1 != counts.len() {
            return Err(Error::config(format!(
                "the shards {}-* were saved in sets of {:?}, so rows would be repeated; choose one \
                 set with a wildcard, or name the files with `Files::from_paths`",
                prefix.display(),
                counts.keys()
            )));
        }
        stale.extend(old.into_iter().flatten());
    }
    let mut indices = 0..;
    files.retain(|_| indices.next().is_some_and(|index| !stale.contains(&index)));
    Ok(())
}

/// Whether the shard has a `state.json` beside it that does not list it.
fn is_replaced(shard: &DataFile) -> Result<bool> {
    let name = name_of(shard);
    let Some(state) = shard.sibling("state.json")?.filter(|_| is_saved(&name)) else {
        return Ok(false);
    };
    let all = 0..state.size.min(MAX_STATE_BYTES);
    let state = state.read_ranges(&[all])?.remove(0);
    Ok(memchr::memmem::find(&state, name.as_bytes()).is_none())
}
