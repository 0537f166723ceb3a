//! Refuses a table whose log says which of its files count. Its old files stay beside the new ones.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use super::{depth_of, last_part, name_of};
use crate::error::{Error, Place, Result, is_given_up};
use crate::formats::detect::FileFormat;
use crate::io::{DataFile, Found};

/// Lists a pattern on a server.
pub(super) type Search = Arc<dyn Fn(&str) -> Result<Vec<DataFile>> + Send + Sync>;

/// A kind of table, the folder of its log, and a part of the name of a file that the log always has.
const LOGS: [(&str, &str, &str); 3] = [
    ("a Delta", "_delta_log", ""),
    ("an Iceberg", "metadata", ".metadata.json"),
    ("a Hudi", ".hoodie", "hoodie.properties"),
];

/// In how many of a server's folders a log is looked for. Each takes a request for each kind.
const MOST_SEARCHED: usize = 4;

/// Fails if one of `files`, which were chosen from `listed`, is part of such a table.
pub(super) fn check(
    files: &[Arc<DataFile>],
    listed: &[Arc<DataFile>],
    search: Option<&Search>,
) -> Result<()> {
    let files = || files.iter().filter(|file| file.found != Found::ByName);
    let mut seen = HashSet::new();
    for (kind, table) in listed.iter().filter_map(|file| log_of(file)) {
        if seen.insert(table) && files().any(|file| file.path.starts_with(table)) {
            return Err(refusal(kind, table));
        }
    }
    let mut searched = 0;
    for file in files().filter(|file| may_have_log(file)) {
        for table in unlisted_tables(file).filter(|&table| seen.insert(table)) {
            for (kind, folder, part) in LOGS {
                let has_log = match search {
                    _ if file.is_local() => has_local_file(&table.join(folder), part),
                    Some(search) if searched < MOST_SEARCHED => {
                        has_remote_file(search, &table.join(folder), part)?
                    }
                    _ => false,
                };
                if has_log {
                    return Err(refusal(kind, table));
                }
            }
            searched += usize::from(!file.is_local());
        }
    }
    Ok(())
}

/// The kind and the folder of the table whose log has this file, if that was not asked for.
fn log_of(file: &DataFile) -> Option<(&'static str, &Path)> {
    let log = file.path.parent().filter(|_| depth_of(file) > 1)?;
    let is_it = |&(_, folder, part): &(_, &str, &str)| {
        last_part(log) == folder && name_of(file).contains(part)
    };
    Some((LOGS.into_iter().find(is_it)?.0, log.parent()?))
}

/// A server is asked only about names such as these tables' writers give, which start with `part-`
/// or have a UUID.
fn may_have_log(file: &DataFile) -> bool {
    let name = name_of(file);
    let has_uuid = || {
        let lengths = Vec::from_iter(name.split('-').map(str::len));
        lengths.windows(3).any(|lengths| lengths == [4, 4, 4])
    };
    FileFormat::of_name(&file.path) == Some(FileFormat::Parquet)
        && (file.is_local() || name.starts_with("part-") || has_uuid())
}

/// The folders above `file` that may be its table's, and whose log the listing would not show.
/// Above the folder that was named, only partitions and Iceberg's `data` lead further up.
fn unlisted_tables(file: &DataFile) -> impl Iterator<Item = &Path> {
    let is_partition = |folder: &Path| last_part(folder).contains('=');
    let steps = file.path.ancestors().zip(file.path.ancestors().skip(1));
    let steps = steps.enumerate().take_while(move |&(height, (inner, _))| {
        height < depth_of(file) || is_partition(inner) || last_part(inner) == "data"
    });
    // A local listing leaves out Hudi's hidden folder, and it costs little to look for it.
    let is_seen = |height| file.is_from_folder() && !file.is_local() && height < depth_of(file);
    steps.filter_map(move |(height, (_, folder))| {
        (!is_seen(height) && !is_partition(folder)).then_some(folder)
    })
}

fn has_local_file(folder: &Path, part: &str) -> bool {
    let mut entries = folder.read_dir().into_iter().flatten().flatten();
    entries.any(|entry| entry.file_name().to_string_lossy().contains(part))
}

/// A folder that may not be listed counts as empty, but an outage says nothing of it.
fn has_remote_file(search: &Search, folder: &Path, part: &str) -> Result<bool> {
    match search(&folder.join(format!("*{part}")).to_string_lossy()) {
        Err(error) if is_given_up(&error) => Err(error),
        found => Ok(found.is_ok()),
    }
}

fn refusal(kind: &str, table: &Path) -> Error {
    let cause = format!(
        "this is {kind} table, whose log feedrail does not read, so deleted or replaced rows would \
         come back; give the table's current files to `Files::from_paths`"
    );
    Error::config(cause).at(Place::file(table))
}
