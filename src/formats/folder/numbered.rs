//! Shards that are numbered as in `train-00003-of-00010.parquet`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Fits, List, last_part, name_of};
use crate::error::{Error, Result};
use crate::formats::detect::plain_name;
use crate::io::{DataFile, Found};

/// A `state.json` takes about 60 bytes for each of at most 100,000 shards.
const MAX_STATE_BYTES: u64 = 16 << 20;
/// A larger number after `-of-` is no number of shards.
const MOST_SHARDS: u32 = 1_000_000;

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
/// This drops them if a `state.json` lists the new ones, and otherwise keeps all.
pub(super) fn drop_stale(files: &mut List) -> Result<()> {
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
    for counts in sets.values().filter(|counts| counts.len() > 1) {
        let mut old = Vec::new();
        for set in counts.values() {
            if is_replaced(&files[set[0]])? {
                old.push(set);
            }
        }
        if old.len() + 1 == counts.len() {
            stale.extend(old.into_iter().flatten());
        }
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

/// A file whose name says which of how many it is, as `c4-train.00003-of-01024.json.gz` does.
struct Shard<'a> {
    path: &'a Path,
    /// What comes before the number, and after it.
    start: &'a str,
    end: &'a str,
    number: u32,
    digits: usize,
    count: u32,
    is_padded: bool,
    /// What follows the count, without the hash that the hub once added, and without a compression.
    kind: String,
}

impl<'a> Shard<'a> {
    fn of(file: &'a DataFile) -> Option<Self> {
        let (path, name) = (&*file.path, file.path.file_name()?.to_str()?);
        let (before, end) = name.split_at(name.rfind("-of-").or_else(|| name.rfind("_of_"))?);
        let is_digit = |c: char| c.is_ascii_digit();
        let (start, after) = (before.trim_end_matches(is_digit), &end["-of-".len()..]);
        let rest = after.trim_start_matches(is_digit);
        let (number, count) = (&before[start.len()..], &after[..after.len() - rest.len()]);
        let is_hash = |hash: &str| hash.bytes().all(|digit| digit.is_ascii_hexdigit());
        let hashed = rest
            .strip_prefix('-')
            .and_then(|rest| rest.split_at_checked(16));
        let kind = hashed.filter(|(hash, _)| is_hash(hash));
        let shard = Self {
            path,
            start,
            end,
            number: number.parse().ok()?,
            digits: number.len(),
            count: count.parse().ok()?,
            is_padded: number.starts_with('0'),
            kind: plain_name(kind.map_or(rest, |(_, kind)| kind).as_ref()).0,
        };
        (shard.number <= shard.count && shard.count <= MOST_SHARDS).then_some(shard)
    }

    /// The path of another shard of the same set.
    fn sibling(&self, number: u32, digits: usize) -> PathBuf {
        let Self { start, end, .. } = self;
        (self.path).with_file_name(format!("{start}{number:0digits$}{end}"))
    }
}

/// The shards of each folder that are named alike, sorted by their numbers. A lone name such as
/// `top-10-of-50.csv` is no shard.
fn sets<'a>(
    files: impl Iterator<Item = &'a Arc<DataFile>>,
) -> impl Iterator<Item = Vec<Shard<'a>>> {
    let mut sets = BTreeMap::<_, Vec<_>>::new();
    for shard in files.filter_map(|file| Shard::of(file)) {
        let key = (shard.path.parent(), shard.start, shard.kind.clone());
        sets.entry(key).or_default().push(shard);
    }
    sets.into_values().filter_map(|mut set| {
        set.sort_by_key(|shard| (shard.count, shard.number, shard.path));
        set.dedup_by_key(|shard| shard.path);
        let is_one = |shard: &Shard| shard.is_padded || shard.number == 1 || shard.digits >= 5;
        let has_pair = set.windows(2).any(|pair| pair[0].count == pair[1].count);
        (has_pair || set.iter().any(is_one)).then_some(set)
    })
}

/// Fails if a folder or a wildcard has given shards that were saved twice.
pub(super) fn check_is_one_set(files: &[Arc<DataFile>]) -> Result<()> {
    for set in sets(files.iter().filter(|file| file.found != Found::ByName)) {
        let clash = |pair: &&[Shard]| {
            // Two compressions of one shard are reported as that.
            let is_twin = plain_name(pair[0].path).0 == plain_name(pair[1].path).0;
            pair[0].count != pair[1].count || pair[0].number == pair[1].number && !is_twin
        };
        if let Some([first, second]) = set.windows(2).find(clash) {
            return Err(Error::config(format!(
                "{} and {} are of two saved sets of shards, so rows would be repeated; choose one \
                 set with a wildcard, or name the files with `Files::from_paths`",
                first.path.display(),
                second.path.display()
            )));
        }
    }
    Ok(())
}

/// Fails if a folder has given only some shards of a set, unless the others lie in other folders of
/// `listed`. `is_due` says which shards are wanted at all.
pub(super) fn check_none_is_missing(
    files: &[Arc<DataFile>],
    listed: &[Arc<DataFile>],
    is_due: Fits,
) -> Result<()> {
    let mut everywhere = None;
    for set in sets(files.iter().filter(|file| file.is_from_folder())) {
        let (first, last) = (&set[0], &set[set.len() - 1]);
        // Numbers start at 0, unless one is as large as the count.
        let all = match (first.number, last.number == last.count) {
            (0, true) => 0..last.count + 1,
            (_, true) => 1..last.count + 1,
            (_, false) => 0..last.count,
        };
        let is_absent =
            |number: &u32| (set.binary_search_by_key(number, |shard| shard.number)).is_err();
        let digits = if first.is_padded { first.digits } else { 0 };
        let missing = (all.filter(is_absent)).map(|number| first.sibling(number, digits));
        let mut missing = missing.filter(|path| is_due(path));
        let Some(path) = missing.next() else {
            continue;
        };
        let key = |shard: &Shard| (shard.start.to_owned(), shard.kind.clone(), shard.count);
        let everywhere = everywhere.get_or_insert_with(|| {
            let mut numbers = BTreeMap::<_, Vec<_>>::new();
            for shard in listed.iter().filter_map(|file| Shard::of(file)) {
                numbers.entry(key(&shard)).or_default().push(shard.number);
            }
            let is_whole = |((.., count), numbers): &((_, _, u32), Vec<u32>)| {
                numbers.len() == *count as usize
                    && BTreeSet::from_iter(numbers).len() == numbers.len()
            };
            BTreeSet::from_iter(numbers.into_iter().filter(is_whole).map(|(key, _)| key))
        });
        if !everywhere.contains(&key(first)) {
            let names = missing.by_ref().take(2);
            let mut names = Vec::from_iter(names.map(|path| format!(", {}", last_part(&path))));
            names.extend(missing.next().map(|_| " and more".to_owned()));
            return Err(Error::config(format!(
                "shards are missing: {}{}; fetch them, or choose those that are there with a wildcard",
                path.display(),
                names.concat()
            )));
        }
    }
    Ok(())
}

/// Fails if `save_to_disk` has left a folder among these, and none of its shards is there.
pub(super) fn check_no_split_is_empty(
    kept: &[Arc<DataFile>],
    others: &[Arc<DataFile>],
) -> Result<()> {
    let saved = kept.iter().filter(|file| is_saved(&name_of(file)));
    let filled = BTreeSet::from_iter(saved.filter_map(|file| file.path.parent()));
    let states = others.iter().filter(|file| name_of(file) == "state.json");
    let is_beside = |folder: &Path| filled.iter().any(|other| other.parent() == folder.parent());
    let mut folders = states.filter_map(|file| file.path.parent());
    match folders.find(|folder| !filled.contains(folder) && is_beside(folder)) {
        Some(folder) => Err(Error::config(format!(
            "shards are missing: {} has a `state.json` and none of its data; fetch that, or choose \
             another split with `Files::split`",
            folder.display()
        ))),
        None => Ok(()),
    }
}
