//! Tells a folder's data from the markers, scratch files and descriptions that lie beside it.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use super::descriptions::{describes, is_never_data};
use super::{Fits, List, last_part, listed_folders, listed_paths, name_of};
use crate::error::{Error, Result, unreadable};
use crate::formats::detect::plain_name;
use crate::io::{DataFile, Found};

/// Files and folders that Spark, Hive, Hadoop and their kin write beside a table.
const SCRATCH: [&str; 14] = [
    "_SUCCESS",
    "_FAILED",
    "_DONE",
    "_metadata",
    "_common_metadata",
    "_temporary",
    "_logs",
    "_spark_metadata",
    "_delta_log",
    "_change_data",
    "_symlink_format_manifest",
    "_impala_insert_staging",
    "_orc_acid_version",
    "_metadata_acid",
];
const SCRATCH_STARTS: [&str; 8] = [
    "_committed_",
    "_started_",
    "_temporary-",
    "_temporary_",
    "_tmp.",
    "_task_tmp.",
    "_SCRATCH",
    "__magic",
];
const SCRATCH_ENDS: [&str; 3] = ["_$folder$", "._COPYING_", ".crc"];

/// How likely a file in a folder is to be a reader's data, by its name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fitness {
    Describes,
    OtherKind,
    /// Its extension fits, but is one that notes often have.
    Weak,
    Strong,
}

fn is_scratch(file: &DataFile) -> bool {
    let is_scratch = |name: &str| {
        SCRATCH.contains(&name)
            || SCRATCH_STARTS.iter().any(|start| name.starts_with(start))
            || SCRATCH_ENDS.iter().any(|end| name.ends_with(end))
    };
    let name = name_of(file);
    // Hugging Face's `map` and `shuffle` leave their results beside the data that they came from.
    let hash = name.strip_prefix("cache-").and_then(|rest| rest.get(..16));
    let is_cached = name.ends_with(".arrow")
        && hash.is_some_and(|hash| hash.bytes().all(|digit| digit.is_ascii_hexdigit()));
    file.found != Found::ByName
        && (is_cached || is_scratch(&name) || listed_folders(file).any(|name| is_scratch(&name)))
}

fn fitness(path: &Path, fits: Fits) -> Fitness {
    let (name, _) = plain_name(path);
    match name.rsplit('.').next() {
        _ if describes(path) => Fitness::Describes,
        _ if !fits(path) => Fitness::OtherKind,
        Some("md" | "log" | "json") => Fitness::Weak,
        _ => Fitness::Strong,
    }
}

fn is_compressed_json(path: &Path) -> bool {
    matches!(plain_name(path), (name, true) if name.ends_with(".json"))
}

/// Fails if the file belongs to another loader, whose format feedrail does not read.
fn check_is_not_foreign(file: &DataFile) -> Result<()> {
    let (name, _) = plain_name(&file.path);
    let is_chunk = name.starts_with("chunk-") && name.ends_with(".bin");
    let format = match name
        .split('.')
        .skip(1)
        .find(|end| ["mds", "lance"].contains(end))
    {
        Some("mds") => "Mosaic's MDS",
        Some(_) => "Lance",
        None if is_chunk && is_indexed_by_litdata(file)? => "LitData",
        None => return Ok(()),
    };
    Err(file.annotate(unreadable(format!(
        "this is {format}, which feedrail does not read; export it as Parquet, Arrow or tar shards"
    ))))
}

fn is_indexed_by_litdata(chunk: &DataFile) -> Result<bool> {
    let Some(index) = chunk.sibling("index.json")? else {
        return Ok(false);
    };
    let head = 0..index.size.min(4 << 10);
    let head = index.read_ranges(&[head])?.remove(0);
    Ok(memchr::memmem::find(&head, b"\"chunk_bytes\"").is_some())
}

/// Leaves out markers and scratch files, unless a wildcard has matched nothing else.
pub(super) fn without_scratch(files: &[Arc<DataFile>]) -> Result<List> {
    let kept = Vec::from_iter(files.iter().filter(|file| !is_scratch(file)).cloned());
    match (kept.is_empty(), files[0].is_from_folder()) {
        (false, _) => Ok(kept),
        (true, false) => Ok(files.to_vec()),
        (true, true) => Err(files[0].annotate(Error::config(
            "the folder has no data, but only markers and scratch files such as this one",
        ))),
    }
}

/// Returns the files that are data, and the other files of a folder.
pub(super) fn sort_out(files: List, fits: Fits) -> Result<[List; 2]> {
    let listed = files.iter().filter(|file| file.is_from_folder());
    let best = listed.map(|file| fitness(&file.path, fits)).max();
    let (kept, others): (List, List) = files.into_iter().partition(|file| {
        !file.is_from_folder()
            || Some(fitness(&file.path, fits)) == best
            || (is_compressed_json(&file.path) && fits(&file.path))
    });
    // Lance notes its deleted rows in Arrow files, and the others have a JSON index.
    let is_data = |file: &Arc<DataFile>| listed_folders(file).all(|name| name != "_deletions");
    let has_data = best == Some(Fitness::Strong) && kept.iter().any(is_data);
    let suspects = kept.iter().chain(others.iter().filter(|_| !has_data));
    // One file of each folder tells its format, and each LitData chunk would cost a request.
    let kind = |file: &'_ DataFile| {
        file.path
            .with_file_name(file.path.extension().unwrap_or_default())
    };
    let mut suspects = Vec::from_iter(suspects);
    suspects.dedup_by_key(|file| kind(file));
    for file in suspects {
        check_is_not_foreign(file)?;
    }
    Ok([kept, others])
}

/// The same for files that a README has named, which are data whatever extension of the reader's they have.
pub(super) fn sort_out_named(files: List, fits: Fits) -> [List; 2] {
    let has_fit = files.iter().any(|file| fits(&file.path));
    let is_kept = |file: &Arc<DataFile>| !has_fit || fits(&file.path);
    let (kept, others) = files.into_iter().partition(is_kept);
    [kept, others]
}

/// Leaves out what a folder or a wildcard has given that is never data, unless there is nothing else.
pub(super) fn drop_never_data(files: &mut List) {
    let is_data = |file: &Arc<DataFile>| file.found == Found::ByName || !is_never_data(&file.path);
    if files.iter().any(is_data) {
        files.retain(is_data);
    }
}

/// The listed folders of this name that have one of `files`, and lie beside a `data` that has another.
fn beside_data<'a>(files: &'a [Arc<DataFile>], name: &str) -> Vec<&'a Path> {
    let folders = files.iter().flat_map(|file| listed_paths(file));
    let folders = folders.filter(|folder| [name, "data"].contains(&last_part(folder)));
    let folders = HashSet::<&Path>::from_iter(folders);
    let has_data = |folder: &&Path| {
        last_part(folder) == name && folders.contains(&*folder.with_file_name("data"))
    };
    let mut found = Vec::from_iter(folders.iter().copied().filter(has_data));
    found.sort();
    found
}

/// LeRobot keeps tables of its tasks and episodes in `meta`, in the format of its samples.
pub(super) fn drop_lerobot_meta(files: &mut List) {
    const MARKS: [&str; 3] = ["info.json", "tasks.parquet", "tasks.jsonl"];
    let folders = beside_data(files, "meta");
    let marks = files.iter().filter(|file| MARKS.contains(&&*name_of(file)));
    let marked = marks.filter_map(|file| file.path.parent());
    let marked = marked.filter(|folder| folders.binary_search(folder).is_ok());
    let marked = HashSet::<_>::from_iter(marked.map(Path::to_owned));
    if !marked.is_empty() {
        files.retain(|file| !listed_paths(file).any(|folder| marked.contains(folder)));
    }
}

/// Fails if some of the files are in a `data`, and others in a folder beside it that may describe those.
pub(super) fn check_has_no_metadata(files: &[Arc<DataFile>]) -> Result<()> {
    let mut found = (["meta", "metadata"].into_iter()).flat_map(|name| beside_data(files, name));
    found.next().map_or(Ok(()), |folder| {
        Err(Error::config(format!(
            "the files in {} may only describe those in `data` beside it; open one of the two \
             folders, or both as in `{{data,{}}}`",
            folder.display(),
            last_part(folder)
        )))
    })
}
