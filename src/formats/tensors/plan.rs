//! Finds the selected columns in a file, and checks their types.

use std::fmt::Write;

use glob::{MatchOptions, Pattern};

use super::cast::{Cast, Target};
use crate::error::{Error, Result, unreadable};
use crate::formats::folder::Partitions;
use crate::formats::spelling::is_same_name;
use crate::rng::digest;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::formats) enum Shape {
    Column,
    Matrix,
    Lists,
}

/// One tensor of a batch, or one pair of values and offsets.
#[derive(Clone, Debug)]
pub struct Output {
    /// Its columns. Until it is in a `Plan`, they may be patterns.
    pub(super) names: Vec<String>,
    pub(in crate::formats) shape: Shape,
    pub(in crate::formats) cast: Cast,
}

/// What a file says about one of its columns.
pub struct Column {
    pub(in crate::formats) name: String,
    pub(in crate::formats) kind: Kind,
    /// It is `None` if the file does not say.
    pub(in crate::formats) is_list: Option<bool>,
    /// About how many values it has in a row.
    pub(in crate::formats) values_per_row: u64,
}

#[cfg_attr(not(feature = "arrow"), allow(dead_code))]
pub(in crate::formats) enum Kind {
    /// Whole numbers, or cells that may be anything.
    Any,
    Float,
    Text,
    /// A type that has no place in a tensor, by its name.
    Other(String),
}

#[cfg(feature = "arrow")]
impl Kind {
    pub(in crate::formats) fn of_decimal(digits: i32, scale: i32) -> Self {
        match (digits, scale) {
            (39.., _) => Self::Other(format!("decimal of {digits} digits")),
            (_, 0) => Self::Any,
            _ => Self::Float,
        }
    }
}

/// Where a file has one of the plan's columns.
pub(super) enum Source<'a> {
    /// At this index of its schema.
    Stored(usize),
    /// In its path, with this value.
    Partition(Option<&'a str>),
}

/// The outputs, with their columns named in full.
#[derive(Debug, Default)]
pub struct Plan {
    pub(super) outputs: Vec<Output>,
    /// About how many bytes of words a slice should have.
    pub(super) slice_bytes: u64,
}

impl Plan {
    /// Expands the patterns of `outputs`, as they match `schema`.
    pub(super) fn new(
        mut outputs: Vec<Output>,
        schema: &[Column],
        partitions: &Partitions,
        slice_bytes: u64,
    ) -> Result<Self> {
        for output in &mut outputs {
            check_settings(output)?;
            let mut names = Vec::new();
            for name in &output.names {
                let found = match find(schema, name) {
                    Some(index) => vec![schema[index].name.clone()],
                    None if partitions.get(name).is_some() => vec![name.clone()],
                    None if output.shape == Shape::Matrix => matching(schema, name),
                    None => Vec::new(),
                };
                if found.is_empty() {
                    return Err(missing(schema, name));
                }
                names.extend(found);
            }
            output.names = names;
        }
        Ok(Self {
            outputs,
            slice_bytes,
        })
    }

    /// Each selected column's name, and the output that it goes into.
    pub(super) fn columns(&self) -> impl Iterator<Item = (&str, &Output)> {
        let outputs = self.outputs.iter();
        outputs.flat_map(|output| output.names.iter().map(move |name| (&**name, output)))
    }

    /// Finds each of `columns()` in a file, if all are there and have fitting types.
    pub(super) fn locate<'a>(
        &self,
        schema: &[Column],
        partitions: &'a Partitions,
    ) -> Result<Vec<Source<'a>>> {
        let locate = |(name, output): (&str, &Output)| {
            let Some(index) = find(schema, name) else {
                let partition = partitions
                    .get(name)
                    .filter(|_| output.shape != Shape::Lists);
                let source =
                    partition.map(|partition| Source::Partition(partition.value.as_deref()));
                return source.ok_or_else(|| missing(schema, name));
            };
            match misfit(&schema[index], output) {
                Some(cause) => Err(unreadable(format!("the column {name:?} {cause}"))),
                None => Ok(Source::Stored(index)),
            }
        };
        self.columns().map(locate).collect()
    }

    /// About how much memory a row takes in a window, where only matrices have their own type.
    pub(super) fn row_bytes(&self, schema: &[Column], partitions: &Partitions) -> Result<u64> {
        let columns = self
            .locate(schema, partitions)?
            .into_iter()
            .zip(self.columns());
        let bytes = columns.map(|(source, (_, output))| {
            let values = match source {
                Source::Stored(index) => schema[index].values_per_row,
                Source::Partition(_) => 1,
            };
            values.saturating_mul(if output.names.len() > 1 {
                output.cast.size as u64
            } else {
                8
            })
        });
        Ok(bytes.fold(0, u64::saturating_add).max(1))
    }

    /// Names the selection in a checkpoint. It decides how rows are sliced, and which are bad.
    pub(super) fn identity(&self) -> String {
        let mut text = String::new();
        for (name, Output { shape, cast, .. }) in self.columns() {
            let flags = [
                *shape == Shape::Lists,
                cast.null.is_some(),
                cast.is_rounded,
                cast.hash.is_some(),
            ];
            let flags = flags.iter().fold(0, |all, &flag| 2 * all + u8::from(flag));
            let _ = write!(text, "{name}\0{}\0{flags}\0", cast.name);
        }
        format!(
            "{} ({:016x})",
            self.columns().count(),
            digest(0, text.as_bytes())
        )
    }
}

fn check_settings(Output { names, cast, .. }: &Output) -> Result<()> {
    let cause = match (cast.hash, cast.target) {
        _ if names.is_empty() => return Err(Error::config("a matrix needs at least one column")),
        (Some((_, 0)), _) => "need more than zero buckets".to_owned(),
        (Some((_, buckets)), Target::Whole { max, .. }) if buckets - 1 > max => {
            format!("have {buckets} buckets, which do not fit in {}", cast.name)
        }
        (None, _) | (_, Target::Whole { .. }) => return Ok(()),
        (Some(_), _) => format!("need a type of whole numbers, and not {}", cast.name),
    };
    Err(Error::config(format!(
        "the hashed ids of {names:?} {cause}"
    )))
}

/// The column with this name, or else the only one that has it in another spelling.
fn find(schema: &[Column], name: &str) -> Option<usize> {
    schema
        .iter()
        .position(|column| column.name == name)
        .or_else(|| {
            let mut alike =
                (0..schema.len()).filter(|&index| is_same_name(&schema[index].name, name));
            alike.next().filter(|_| alike.next().is_none())
        })
}

/// The columns that a pattern matches, in another case if none does as it is written.
fn matching(schema: &[Column], pattern: &str) -> Vec<String> {
    let Ok(pattern) = Pattern::new(pattern) else {
        return Vec::new();
    };
    let matches = |case_sensitive| {
        let options = MatchOptions {
            case_sensitive,
            ..MatchOptions::new()
        };
        let names = schema.iter().map(|column| column.name.clone());
        Vec::from_iter(names.filter(|name| pattern.matches_with(name, options)))
    };
    Some(matches(true))
        .filter(|names| !names.is_empty())
        .unwrap_or_else(|| matches(false))
}

fn missing(schema: &[Column], name: &str) -> Error {
    let names = Vec::from_iter(schema.iter().map(|column| &column.name));
    unreadable(format!(
        "there is no column {name:?}; the columns are {names:?}"
    ))
}

/// Why a column cannot go into an output.
fn misfit(column: &Column, Output { shape, cast, .. }: &Output) -> Option<String> {
    Some(
        match (&column.kind, column.is_list, *shape == Shape::Lists) {
            (Kind::Other(kind), ..) => format!("has the type {kind}, which no tensor can hold"),
            (_, Some(true), false) => "holds lists; take it with `Select::lists`".to_owned(),
            (_, Some(false), true) => "holds no lists; take it with `Select::column`".to_owned(),
            (Kind::Text, ..) if cast.hash.is_none() => {
                format!(
                    "holds text, and not {}; `hashed` turns text into ids",
                    cast.name
                )
            }
            (Kind::Float, ..) if cast.hash.is_some() => {
                "holds floats, which cannot be hashed".to_owned()
            }
            _ => return None,
        },
    )
}
