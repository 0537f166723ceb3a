//! Refuses a folder in which a file that the reader would leave out may be data too.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use super::descriptions::{
    describes, has_a_name_of_data_too, is_about_the_project, is_never_data, is_note,
};
use super::numbered::shard_of;
use super::{Fits, contents, depth_of, last_part, name_of};
use crate::error::{Error, Result, warning};
use crate::formats::detect::{FileFormat, plain_name};
use crate::io::DataFile;

/// How many files with an unknown extension are looked into, of each extension and in all.
const MOST_LOOKS: (usize, usize) = (4, 32);

/// Fails if one of `others` may be data like those that are kept, and warns of the rest.
pub(super) fn check(
    kept: &[Arc<DataFile>],
    others: &[Arc<DataFile>],
    listed: &[Arc<DataFile>],
    fits: Fits,
) -> Result<()> {
    let may_count =
        |path: &Path| !is_note(path) && !is_never_data(path) && (fits(path) || !describes(path));
    let others = Vec::from_iter(others.iter().filter(|file| may_count(&file.path)));
    let are_json = kept.iter().any(|file| name_of(file).ends_with(".json"));
    let may_be_data = |file: &&Arc<DataFile>| {
        let path = &*file.path;
        let is_plain = !describes(path) || (are_json && has_a_name_of_data_too(path));
        fits(path) && is_plain && !is_about_the_project(path)
    };
    let mut alike = Vec::from_iter(others.iter().copied().filter(may_be_data));
    alike.extend(with_unknown_names(kept, &others, fits)?);
    if let Some(first) = alike.first() {
        return Err(Error::config(format!(
            "{} may be data like the folder's other files, or not; to leave it out, {}, and to read \
             it too, {}",
            first.path.display(),
            way_to_read(kept.iter(), listed),
            way_to_read(kept.iter().chain(alike.iter().copied()), listed)
        )));
    }
    if let Some(path) = in_another_format(kept, &others) {
        return Err(Error::config(format!(
            "{} may be more of the data, in a format that this reader does not take; for the \
             reader's files, {}, and give any others a reader of their own",
            path.display(),
            way_to_read(kept.iter(), listed)
        )));
    }
    if let Some(first) = others.first() {
        warning!(
            "leaving out files of other kinds: {} in all, such as {}",
            others.len(),
            first.path.display()
        );
    }
    Ok(())
}

/// Advice that gives just these files. It has a wildcard only if that matches no other, such as one
/// of another config.
fn way_to_read<'a>(
    files: impl Iterator<Item = &'a Arc<DataFile>>,
    listed: &[Arc<DataFile>],
) -> String {
    match wildcard_for(&Vec::from_iter(files), listed) {
        Some(wildcard) => format!("open `{wildcard}` with no config or split"),
        None => "name the files with `Files::from_paths`".to_owned(),
    }
}

fn wildcard_for(files: &[&Arc<DataFile>], listed: &[Arc<DataFile>]) -> Option<String> {
    let first = files.first()?;
    let mut folders = first.path.ancestors().skip(1).take(depth_of(first));
    let folder = folders.find(|folder| files.iter().all(|file| file.path.starts_with(folder)))?;
    let is_flat = files.iter().all(|file| file.path.parent() == Some(folder));
    let ends = files.iter().map(|file| file.path.extension()?.to_str());
    let ends = Vec::from_iter(ends.collect::<Option<BTreeSet<_>>>()?);
    let is_matched = |path: &&Path| {
        (path.parent() == Some(folder) || !is_flat && path.starts_with(folder))
            && (path.extension()).is_some_and(|end| ends.iter().any(|ours| end == *ours))
            && !is_never_data(path)
    };
    let listed = contents::without_scratch(listed).ok()?;
    let matched = listed.iter().map(|file| &*file.path).filter(is_matched);
    let wanted = HashSet::<&Path>::from_iter(files.iter().map(|file| &*file.path));
    let ends = match ends[..] {
        [only] => only.to_owned(),
        _ => format!("{{{}}}", ends.join(",")),
    };
    let wildcard = folder.join(format!("{}*.{ends}", if is_flat { "" } else { "**/" }));
    (wanted == matched.collect()).then(|| wildcard.display().to_string())
}

/// Those of `others` whose names show no format, but that are numbered as Hive's and Hadoop's parts
/// are, or start as the kept files' format does. A copy such as `a.parquet.bak` is not among them.
fn with_unknown_names<'a>(
    kept: &[Arc<DataFile>],
    others: &[&'a Arc<DataFile>],
    fits: Fits,
) -> Result<Vec<&'a Arc<DataFile>>> {
    let is_unknown = |path: &Path| FileFormat::of_name(path).is_none() && !fits(path);
    let unknown = Vec::from_iter(others.iter().filter(|file| is_unknown(&file.path)));
    let Some(first) = kept.first().filter(|_| !unknown.is_empty()) else {
        return Ok(Vec::new());
    };
    let paths = HashSet::<&Path>::from_iter(kept.iter().map(|file| &*file.path));
    let format = FileFormat::of_name(&first.path).filter(|format| {
        use FileFormat::{Array, Arrow, Parquet, Safetensors, WebDataset};
        [Array, Arrow, Parquet, Safetensors, WebDataset].contains(format)
    });
    let (mut found, mut looks, mut all_looks) = (Vec::new(), HashMap::new(), 0);
    for &file in unknown {
        if file.size == 0 || paths.contains(&*file.path.with_extension("")) {
            continue;
        }
        let (name, _) = plain_name(&file.path);
        // The number stands apart, which it does not in `md5`.
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let is_part = stem != name && !stem.contains('.') && !stem.ends_with(char::is_alphabetic);
        let (count, is_alike) = looks.entry(file.path.extension()).or_insert((0, false));
        let may_look = *count < MOST_LOOKS.0 && all_looks < MOST_LOOKS.1;
        if !is_part && !*is_alike && format.is_some() && may_look {
            let head = 0..file.size.min(512);
            *is_alike = FileFormat::of_content(&file.read_ranges(&[head])?[0]) == format;
            (*count, all_looks) = (*count + 1, all_looks + 1);
        }
        found.extend((is_part || *is_alike).then_some(file));
    }
    Ok(found)
}

/// The first of `others` that is a table beside tables or an array beside arrays, unless it has the
/// name of a kept file, and so is the same data in another format.
fn in_another_format<'a>(kept: &[Arc<DataFile>], others: &[&'a Arc<DataFile>]) -> Option<&'a Path> {
    use FileFormat::{Array, Arrow, Csv, JsonLines, Npz, Parquet, Safetensors};
    let is_in = |kind: &[_], path: &Path| match FileFormat::of_name(path) {
        Some(format) if kind.contains(&format) => true,
        _ => kind.contains(&Parquet) && is_another_table(path, kept),
    };
    let kinds = [
        &[Arrow, Csv, JsonLines, Parquet][..],
        &[Array, Npz, Safetensors],
    ];
    let kind = (kinds.into_iter()).find(|kind| kept.iter().all(|file| is_in(kind, &file.path)))?;
    let as_json = |path: &Path| {
        path.with_file_name(plain_name(path).0)
            .with_extension("json")
    };
    // Shards that say how many they are show that a file with no such number is not one of them.
    let is_numbered = |path: &Path| shard_of(last_part(path)).is_some();
    let are_numbered = kept.iter().all(|file| is_numbered(&file.path));
    // Plain JSON beside another format is nearly always a vocabulary, a list of labels or the like.
    let is_aside = |path: &Path| {
        path.extension() == Some("json".as_ref())
            || describes(&as_json(path))
            || is_never_data(&as_json(path))
            || are_numbered && !is_numbered(path)
    };
    let others = others.iter().map(|file| &*file.path);
    let mut suspects = others
        .filter(|path| is_in(kind, path) && !is_aside(path))
        .peekable();
    suspects.peek()?;
    let names = HashSet::<_>::from_iter(kept.iter().map(|file| as_json(&file.path)));
    suspects.find(|path| !names.contains(&as_json(path)))
}

/// Whether a file is in a format for tables that no reader takes, or is text whose name differs from
/// a kept table's only in its number, as `2021.txt` does from `2020.csv`.
fn is_another_table(path: &Path, kept: &[Arc<DataFile>]) -> bool {
    let series = |path: &Path| {
        let name = plain_name(path).0;
        let stem = name.rsplit_once('.').map_or(&*name, |(stem, _)| stem);
        path.with_file_name(stem.replace(|c: char| c.is_ascii_digit(), "") + "#")
    };
    match plain_name(path).0.rsplit_once('.') {
        Some((_, "avro" | "ods" | "orc" | "xls" | "xlsx")) => true,
        Some((_, "dat" | "txt")) => {
            let is_table = |file: &Arc<DataFile>| file.path.extension() != path.extension();
            (kept.first()).is_some_and(|file| is_table(file) && series(&file.path) == series(path))
        }
        _ => false,
    }
}
