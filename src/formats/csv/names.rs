//! Gives each column of a CSV file a name of its own.

use std::collections::{HashMap, HashSet};

use crate::error::{Result, unreadable};
use crate::formats::spelling::is_same_name;

/// Strips the `#` that `numpy.savetxt` puts before a header, unless it is meant as "number".
pub(super) fn uncomment(first: &mut String, asked: &[String]) {
    let name = first.strip_prefix('#').unwrap_or_default().trim_start();
    let is_meant = name.starts_with("of ") || asked.iter().any(|field| is_same_name(field, first));
    if !name.is_empty() && !is_meant {
        *first = name.to_owned();
    }
}

/// Fails if the name of a table's only column has among its words one that is `asked` for.
pub(super) fn check_unsplit(name: &str, asked: &[String]) -> Result<()> {
    let mut words = name.split(|c: char| !c.is_alphanumeric() && !"_-.".contains(c));
    let word = words.find(|word| asked.iter().any(|field| is_same_name(field, word)));
    word.map_or(Ok(()), |word| {
        Err(unreadable(format!(
            "there is no column {word:?}, but only {name:?}; if that is several names, pass what \
             separates them to `delimiter`"
        )))
    })
}

/// The columns that had the name of an earlier one, each behind the first of that name.
#[derive(Default)]
pub(super) struct Repeats(Vec<(usize, usize)>);

impl Repeats {
    /// Names a column that has no name by its number. A second `x` becomes `x.1`, as in pandas.
    pub(super) fn rename(columns: &mut [String]) -> Self {
        let mut taken: HashSet<String> = columns.iter().cloned().collect();
        let (mut firsts, mut repeats) = (HashMap::new(), Vec::new());
        for (index, name) in columns.iter_mut().enumerate() {
            if name.is_empty() {
                *name = format!("column {}", index + 1);
            }
            let (first, copies) = firsts.entry(name.clone()).or_insert((index, 0));
            if *first == index {
                continue;
            }
            *name = loop {
                *copies += 1;
                let numbered = format!("{name}.{copies}");
                if taken.insert(numbered.clone()) {
                    break numbered;
                }
            };
            repeats.push((*first, index));
        }
        Self(repeats)
    }

    /// Fails if a repeated name is asked for, unless the program shows that it knows of the others.
    pub(super) fn check(&self, columns: &[String], is_asked: impl Fn(usize) -> bool) -> Result<()> {
        let is_unclear = |&&(first, other): &&(usize, usize)| is_asked(first) && !is_asked(other);
        self.0.iter().find(is_unclear).map_or(Ok(()), |&(first, other)| {
            let (name, other) = (&columns[first], &columns[other]);
            Err(unreadable(format!(
                "two columns are named {name:?}; ask for {other:?} to get the later one, or for both \
                 names to get both"
            )))
        })
    }
}
