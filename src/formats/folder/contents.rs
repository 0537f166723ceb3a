//! Tells a folder's data from the markers, scratch files and descriptions that lie beside it.

use std::path::Path;
use std::sync::Arc;

use super::descriptions::{describes, is_note};
use super::{listed_folders, name_of, numbered, splits};
use crate::error::{Error, Result, unreadable, warning};
use crate::formats::FileFormat;
use crate::formats::detect::plain_name;
use crate::io::{DataFile, Files, Found};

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

fn fitness(path: &Path, fits: impl Fn(&Path) -> bool) -> Fitness {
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

/// Fails for a table whose log, which feedrail does not read, says which of its files count.
fn check_has_no_log(files: &[Arc<DataFile>]) -> Result<()> {
    let log_of = |file: &DataFile| match listed_folders(file).last().as_deref() {
        Some("_delta_log") => Some("a Delta"),
        Some("metadata") if name_of(file).ends_with(".metadata.json") => Some("an Iceberg"),
        _ => None,
    };
    let log = files.iter().find_map(|file| Some((file, log_of(file)?)));
    log.map_or(Ok(()), |(file, kind)| {
        Err(file.annotate(unreadable(format!(
            "this is part of {kind} table's log, which feedrail does not read, so deleted or replaced \
             rows would come back; give the table's current files to `Files::from_paths`"
        ))))
    })
}

impl Files {
    /// Leaves out markers and scratch files, unless a wildcard has matched nothing else.
    pub(super) fn without_scratch(&self) -> Result<Vec<Arc<DataFile>>> {
        check_has_no_log(&self.0)?;
        let kept = Vec::from_iter(self.0.iter().filter(|file| !is_scratch(file)).cloned());
        match (kept.is_empty(), self.0[0].is_from_folder()) {
            (false, _) => Ok(kept),
            (true, false) => Ok(self.0.to_vec()),
            (true, true) => Err(self.0[0].annotate(Error::config(
                "the folder has no data, but only markers and scratch files such as this one",
            ))),
        }
    }

    /// Returns the files that are data, and those of a folder that are of other kinds.
    pub(in crate::formats) fn sort_out(
        &self,
        fits: impl Fn(&Path) -> bool,
    ) -> Result<[Vec<Arc<DataFile>>; 2]> {
        let files = self.without_scratch()?;
        let listed = files.iter().filter(|file| file.is_from_folder());
        let best = listed.map(|file| fitness(&file.path, &fits)).max();
        let (kept, others): (Vec<_>, Vec<_>) = files.into_iter().partition(|file| {
            !file.is_from_folder()
                || Some(fitness(&file.path, &fits)) == best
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

    /// Keeps the data, as [`keep_named`](Self::keep_named) does, for a reader of `formats`.
    pub(in crate::formats) fn keep_formats(self, formats: &[FileFormat]) -> Result<Self> {
        self.keep_named(|path| FileFormat::of_name(path).is_some_and(|of| formats.contains(&of)))
    }

    /// Keeps the data. Of a folder, that is the files whose names fit, if there are any.
    pub(in crate::formats) fn keep_named(self, fits: impl Fn(&Path) -> bool) -> Result<Self> {
        self.keep_fitting(&fits)
    }

    /// This is not generic, so that it is not compiled again for each type of row.
    fn keep_fitting(self, fits: &dyn Fn(&Path) -> bool) -> Result<Self> {
        let [mut kept, mut others] = self.sort_out(fits)?;
        numbered::drop_stale(&mut kept)?;
        others.retain(|file| !is_note(&file.path) && (fits(&file.path) || !describes(&file.path)));
        if let Some(first) = others.first() {
            warning!(
                "leaving out {} files of other kinds, such as {}",
                others.len(),
                first.path.display()
            );
        }
        let Self(_, is_one_split) = self;
        if !is_one_split {
            splits::check_is_one(&kept)?;
        }
        Ok(Self(kept.into(), is_one_split))
    }
}
