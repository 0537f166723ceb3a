//! What one file's columns need from the other files of its reader.
//!
//! The answers follow from the list of files alone, and so not from the order or the share that is
//! read. Another file is opened only if there is such a question, and once in a process.

use std::collections::HashSet;
use std::fmt;
use std::hash::BuildHasher;
use std::sync::{Arc, Mutex, PoisonError};

use serde::de::DeserializeOwned;

use super::outline::Outline;
use super::probe::{absent_options, optional_fields};
use crate::error::{Error, Result, unreadable};
use crate::formats::folder::Partitions;
use crate::io::DataFile;

/// Reads a file's outline.
pub(in crate::formats) type Load<'a> = &'a dyn Fn(&Arc<DataFile>) -> Result<Outline>;

/// The files of a reader, and the outlines that have been read of them. Clones share those.
#[derive(Clone, Default)]
pub(in crate::formats) struct Schemas {
    files: Arc<[Arc<DataFile>]>,
    seen: Arc<Mutex<Seen>>,
}

#[derive(Default)]
struct Seen {
    /// How many files have been looked at, from the first on.
    count: usize,
    /// The different outlines among them, each behind the first file that has it.
    outlines: Vec<(Arc<DataFile>, Outline)>,
    known: HashSet<u64>,
    /// The last file's outline, once it has been looked at.
    last: Option<Outline>,
}

impl Schemas {
    pub(in crate::formats) fn of(files: &Arc<[Arc<DataFile>]>) -> Self {
        Self {
            files: files.clone(),
            seen: Arc::default(),
        }
    }

    /// The same files, for a reader that will find other outlines in them.
    pub(in crate::formats) fn afresh(&self) -> Self {
        Self::of(&self.files)
    }

    /// Fails if `T` has an `Option` that no file has a column for, as it would be `None` for ever,
    /// or if no file has a column for any of its fields.
    pub(in crate::formats) fn check_options<T: DeserializeOwned>(
        &self,
        file: &DataFile,
        own: &Outline,
        load: Load<'_>,
    ) -> Result<()> {
        if own.parts.is_empty() {
            return Ok(());
        }
        let own = with_partitions(file, own.clone());
        for absent in absent_options::<T>(&own) {
            let has_it = |row: &Outline| {
                let outer = row.at(&absent.path);
                outer.is_some_and(|outer| outer.has_any_of(&absent.names))
            };
            if self.in_any(load, has_it)? {
                continue;
            }
            let there = own
                .at(&absent.path)
                .into_iter()
                .flat_map(|outer| &outer.parts);
            let there = Vec::from_iter(there.map(|part| &part.name));
            let name = [&absent.path[..], &absent.names[..1]].concat().join(".");
            let beside = match absent.path.is_empty() {
                true => "the columns are".to_owned(),
                false => format!("{:?} has", absent.path.join(".")),
            };
            return Err(unreadable(format!(
                "no file has a column for the field `{name}`, so it would always be `None`; \
                 {beside} {there:?}; if that is meant, give the field `#[serde(default)]`"
            )));
        }
        let Some(fields) = optional_fields::<T>() else {
            return Ok(());
        };
        let has_one = |row: &Outline| row.has_any_of(fields);
        if has_one(&own) || self.in_any(load, has_one)? {
            return Ok(());
        }
        let there = Vec::from_iter(own.parts.iter().map(|part| &part.name));
        Err(unreadable(format!(
            "no file has a column for any of the fields {fields:?}; the columns are {there:?}"
        )))
    }

    /// Gives each time in `read` the unit that it has in the first file that has it. Fails if that
    /// has plain numbers for times, or the reverse, or if a label has other classes than in the first
    /// file that names them.
    ///
    /// `read` has the columns of one file that are read.
    pub(in crate::formats) fn agree(&self, read: &mut Outline, load: Load<'_>) -> Result<()> {
        let mut has_numbers = false;
        read.walk(&mut Vec::new(), &mut |path, part| {
            has_numbers |= part.is_number;
            if part.unit.is_some() {
                let unit = |file: &DataFile, row: &Outline| match row.at(path)? {
                    theirs if theirs.is_number => Some(Err(mixed_with_times(&theirs.name, file))),
                    theirs => theirs.unit.map(Ok),
                };
                part.unit = self.first(load, unit)?.transpose()?.or(part.unit);
            }
            self.compare_classes(path, part, load)
        })?;
        let compare = |file: &DataFile, row: &Outline| {
            let error = read
                .number_for_time_in(row)
                .map(|name| mixed_with_times(name, file));
            (!row.parts.is_empty()).then_some(error)
        };
        match has_numbers {
            true => self.first(load, compare)?.flatten().map_or(Ok(()), Err),
            false => Ok(()),
        }
    }

    /// Checks the classes of the columns in `own` that have one of these dotted `names`.
    pub(in crate::formats) fn check_classes<'a>(
        &self,
        mut own: Outline,
        names: impl Iterator<Item = &'a str> + Clone,
        load: Load<'_>,
    ) -> Result<()> {
        own.walk(&mut Vec::new(), &mut |path, part| {
            // Parquet's names may have the levels of a list between these.
            let is_read = |name: &str| {
                let is_level = |step: &&str| ["list", "element", "item"].contains(step);
                name == path.join(".") || name.split('.').filter(|step| !is_level(step)).eq(path)
            };
            match part.classes.is_some() && names.clone().any(is_read) {
                true => self.compare_classes(path, part, load),
                false => Ok(()),
            }
        })
    }

    fn compare_classes(&self, path: &[String], part: &Outline, load: Load<'_>) -> Result<()> {
        let Some(ours) = &part.classes else {
            return Ok(());
        };
        let compare = |file: &DataFile, row: &Outline| {
            let theirs = row.at(path)?.classes.as_ref()?;
            Some((theirs != ours).then(|| differ(&path.join("."), ours, theirs, file)))
        };
        (self.first(load, compare)?.flatten()).map_or(Ok(()), |cause| Err(unreadable(cause)))
    }

    /// The names of a column's classes, in the first file that has them.
    pub(in crate::formats) fn class_names(
        &self,
        column: &str,
        load: Load<'_>,
    ) -> Result<Vec<String>> {
        let path = Vec::from_iter(column.split('.'));
        let of_row = |_: &DataFile, row: &Outline| {
            let column = row.part(column).or_else(|| row.at(&path))?;
            column.classes.clone()
        };
        self.first(load, of_row)?.ok_or_else(|| {
            unreadable(format!(
                "no file names the classes of a column {column:?}; `datasets` stores those of a \
                 `ClassLabel`"
            ))
        })
    }

    /// The answer of the first file that has one.
    fn first<A>(
        &self,
        load: Load<'_>,
        answer: impl Fn(&DataFile, &Outline) -> Option<A>,
    ) -> Result<Option<A>> {
        let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        let mut found = (seen.outlines.iter()).find_map(|(file, outline)| answer(file, outline));
        while found.is_none()
            && let Some(file) = self.files.get(seen.count)
        {
            let outline = look_at(file, load)?;
            found = answer(file, &outline);
            seen.count += 1;
            let digest = seen.known.hasher().hash_one(&outline);
            if seen.known.insert(digest) {
                seen.outlines.push((file.clone(), outline));
            }
        }
        Ok(found)
    }

    /// A column that was added later is in the last file, so that is looked at first.
    pub(in crate::formats) fn in_any(
        &self,
        load: Load<'_>,
        has_it: impl Fn(&Outline) -> bool,
    ) -> Result<bool> {
        Ok(self.in_last(load, &has_it)?
            || (self.first(load, |_, row| has_it(row).then_some(()))?).is_some())
    }

    fn in_last(&self, load: Load<'_>, has_it: impl Fn(&Outline) -> bool) -> Result<bool> {
        let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        if seen.last.is_none() {
            seen.last = (self.files.last().map(|file| look_at(file, load))).transpose()?;
        }
        Ok(seen.last.as_ref().is_some_and(has_it))
    }
}

impl fmt::Debug for Schemas {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Schemas").finish_non_exhaustive()
    }
}

/// A file that is cut short has no columns here. It is a bad sample when its own turn comes.
fn look_at(file: &Arc<DataFile>, load: Load<'_>) -> Result<Outline> {
    match load(file) {
        Ok(outline) => Ok(with_partitions(file, outline)),
        Err(error) if error.is_skippable() => Ok(Outline::default()),
        Err(error) => Err(file.annotate(error)),
    }
}

fn with_partitions(file: &DataFile, mut row: Outline) -> Outline {
    let partitions = Partitions::of(file).0.into_iter();
    row.parts
        .extend(partitions.map(|partition| Outline::named(&partition.name)));
    row
}

fn mixed_with_times(column: &str, first: &DataFile) -> Error {
    unreadable(format!(
        "of this file and {}, one has times in the column {column:?}, and the other has numbers with \
         no unit; leave the column out, or open the files apart",
        first.path.display()
    ))
}

fn differ(column: &str, ours: &[String], theirs: &[String], first: &DataFile) -> String {
    let number = ours.iter().zip(theirs).take_while(|(a, b)| a == b).count();
    let name = |names: &[String]| {
        names
            .get(number)
            .map_or("no class".into(), |name| format!("{name:?}"))
    };
    format!(
        "the column {column:?} numbers its classes differently: {number} is {} here, and {} in {}; \
         leave the column out, or open the files apart and map each one's `classes`",
        name(ours),
        name(theirs),
        first.path.display()
    )
}
