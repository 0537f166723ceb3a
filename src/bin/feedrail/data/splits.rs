//! Opens the splits of a data set side by side, for the subcommands that compare them.

use std::collections::HashSet;
use std::path::Path;

use feedrail::Result;
use feedrail::formats::Files;

use super::{Data, DataFlags, Source};
use crate::terminal;
use crate::words::counted;

/// Opens each split, or all the data as one if it has no splits or the flags choose one.
pub fn open_each_split(listed: &Files, flags: &DataFlags) -> Result<Vec<Data>> {
    let whole = || Data::among(listed, flags.clone());
    let files = flags.narrow(listed)?;
    let names = files.splits()?;
    if flags.split.is_some() || names.len() < 2 {
        return Ok(vec![whole()?]);
    }
    // Classes may be called `train` and `test tube`.
    let whole = whole();
    if let Ok(Data {
        source: Source::Media(media),
        ..
    }) = &whole
        && !media.classes.is_empty()
    {
        return Ok(vec![whole?]);
    }
    let open = |name: String| {
        let mut flags = flags.clone();
        flags.split = Some(name);
        Data::among(listed, flags)
    };
    let splits = names.into_iter().map(open).collect::<Result<Vec<_>>>()?;
    if !listed.configs()?.is_empty() {
        return Ok(splits);
    }
    match (&in_none(&files, &splits)[..], whole) {
        ([], _) => {}
        (_, Ok(whole)) => return Ok(vec![whole]),
        (left @ [first, ..], Err(_)) => {
            let (count, first) = (counted(left.len() as u64, "file"), first.display());
            terminal::tell(
                "warning",
                &format!("leaving out {count} in no split, such as {first}"),
            );
        }
    }
    Ok(splits)
}

/// The files that look like those of the `splits`, but whose names put them in none.
fn in_none<'a>(files: &'a Files, splits: &[Data]) -> Vec<&'a Path> {
    let taken = HashSet::<_>::from_iter(splits.iter().flat_map(|split| split.files.paths()));
    let kinds = HashSet::<_>::from_iter(taken.iter().map(|path| path.extension()));
    let is_in_none = |&(index, path): &(usize, &Path)| {
        let splits = || files.slice(index..index + 1).splits();
        kinds.contains(&path.extension())
            && !taken.contains(path)
            && splits().is_ok_and(|it| it.is_empty())
    };
    Vec::from_iter(
        files
            .paths()
            .enumerate()
            .filter(is_in_none)
            .map(|(_, path)| path),
    )
}
