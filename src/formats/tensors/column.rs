//! What a file says about its columns, and finding one by name.

use std::collections::HashMap;

use glob::{MatchOptions, Pattern};

use crate::formats::spelling::is_same_name;

/// What a file says about one of its columns.
pub struct Column {
    pub(in crate::formats) name: String,
    pub(in crate::formats) kind: Kind,
    /// It is `None` if the file does not say, and its kind was judged by its values.
    pub(in crate::formats) is_list: Option<bool>,
    /// The shape of each row's lists. It is empty unless the file fixes one.
    pub(in crate::formats) dims: Vec<usize>,
    /// About how many values it has in a row.
    pub(in crate::formats) values_per_row: u64,
}

#[cfg_attr(not(feature = "arrow"), allow(dead_code))]
pub(in crate::formats) enum Kind {
    /// Numbers, or cells that may be anything.
    Any,
    /// Dates, times or durations, in a unit of so many nanoseconds.
    Time(u64),
    Text,
    /// A type that has no place in a tensor, by its name.
    Other(String),
}

impl Kind {
    pub(super) fn unit(&self) -> Option<u64> {
        match *self {
            Self::Time(unit) => Some(unit),
            _ => None,
        }
    }
}

/// Returns what finds the column with a name, or else the only one that has it in another spelling.
/// Each block of a file looks up every selected column, and there may be thousands.
pub(super) fn finder(schema: &[Column]) -> impl Fn(&str) -> Option<usize> {
    let names = schema.iter().map(|column| &*column.name).enumerate();
    let first_of: HashMap<_, _> = names.rev().map(|(index, name)| (name, index)).collect();
    move |name| {
        first_of.get(name).copied().or_else(|| {
            let mut alike =
                (0..schema.len()).filter(|&index| is_same_name(&schema[index].name, name));
            alike.next().filter(|_| alike.next().is_none())
        })
    }
}

/// The columns that a pattern matches, in another case if none does as it is written.
pub(super) fn matching(schema: &[Column], pattern: &str) -> Vec<usize> {
    let Ok(pattern) = Pattern::new(pattern) else {
        return Vec::new();
    };
    let matches = |case_sensitive| {
        let options = MatchOptions {
            case_sensitive,
            ..MatchOptions::new()
        };
        let is_match = |&index: &usize| pattern.matches_with(&schema[index].name, options);
        Vec::from_iter((0..schema.len()).filter(is_match))
    };
    Some(matches(true))
        .filter(|found| !found.is_empty())
        .unwrap_or_else(|| matches(false))
}

pub(super) fn missing(schema: &[Column], name: &str) -> String {
    let names = Vec::from_iter(schema.iter().map(|column| &column.name));
    format!("there is no column {name:?}; the columns are {names:?}")
}
