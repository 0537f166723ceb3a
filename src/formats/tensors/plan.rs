//! Finds the selected columns in a file, and checks their types.

use std::fmt::Write;

use super::cast::{Cast, Target};
use super::column::{Column, Kind, finder, matching, missing};
use crate::error::{Error, Result, unreadable};
use crate::formats::folder::Partitions;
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
    /// The shape of each row, if its one column has lists of a fixed size.
    pub(super) dims: Vec<usize>,
    pub(in crate::formats) cast: Cast,
}

impl Output {
    pub(super) fn takes_lists(&self) -> bool {
        self.shape == Shape::Lists || !self.dims.is_empty()
    }

    /// How many values each row has, if it has `dims`.
    pub(super) fn row_len(&self) -> usize {
        (self.dims.iter()).fold(1, |len, &dim| len.saturating_mul(dim))
    }

    /// Whether it would take its `dims` from a column that has some.
    fn is_open_to_dims(&self) -> bool {
        self.names.len() == 1 && !self.takes_lists()
    }
}

/// Where a file has one of the plan's columns.
pub(super) enum Source<'a> {
    /// At this index of its schema.
    Stored(usize),
    /// The same, but with a type that does not fit, for the given reason. That is harmless while
    /// the column has no value, as writers give any type to one that has only nulls.
    Misfit(usize, String),
    /// In its path, with this value.
    Partition(&'a str),
    /// Nowhere, or as a partition that is null.
    Null,
}

/// What all the files must agree with, in one of the plan's columns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Model {
    /// No file that has been seen has the column.
    Absent,
    /// None has it with a type that fits.
    Unfit,
    /// For times, it has the nanoseconds in the unit that they are given in.
    Found(Option<u64>),
}

impl Model {
    pub(super) fn unit(self) -> Option<u64> {
        match self {
            Self::Found(unit) => unit,
            _ => None,
        }
    }
}

/// The outputs, with their columns named in full.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub(super) outputs: Vec<Output>,
    /// One for each of `columns()`.
    pub(super) models: Vec<Model>,
    /// For each, about how many values it has in a row.
    values_per_row: Vec<Option<u64>>,
    /// The patterns that were expanded.
    patterns: Vec<String>,
    /// About how many bytes of words a slice should have.
    pub(super) slice_bytes: u64,
}

impl Plan {
    /// Expands the patterns of `outputs`, as they match the first file's `schema`.
    pub(super) fn new(
        mut outputs: Vec<Output>,
        schema: &[Column],
        partitions: &Partitions,
        slice_bytes: u64,
    ) -> Result<Self> {
        let (mut patterns, find) = (Vec::new(), finder(schema));
        for output in &mut outputs {
            let mut names = Vec::new();
            for name in &output.names {
                let is_pattern = output.shape == Shape::Matrix && name.contains(['*', '?', '[']);
                match find(name) {
                    Some(index) => names.push(schema[index].name.clone()),
                    None if partitions.get(name).is_some() => names.push(name.clone()),
                    None if !is_pattern && output.cast.null.is_some() => names.push(name.clone()),
                    None => {
                        let found = matching(schema, name);
                        if found.is_empty() || !is_pattern {
                            return Err(unreadable(missing(schema, name)));
                        }
                        names.extend(found.iter().map(|&index| schema[index].name.clone()));
                        patterns.push(name.clone());
                    }
                }
            }
            output.names = names;
            check_settings(output)?;
        }
        let columns = outputs.iter().map(|output| output.names.len()).sum();
        let mut plan = Self {
            outputs,
            models: vec![Model::Absent; columns],
            values_per_row: vec![None; columns],
            patterns,
            slice_bytes,
        };
        plan.learn(schema, partitions);
        Ok(plan)
    }

    /// Takes a file's columns as the models of those that have none yet.
    pub(super) fn learn(&mut self, schema: &[Column], partitions: &Partitions) {
        let find = finder(schema);
        let mut known = self.models.iter_mut().zip(&mut self.values_per_row);
        for output in &mut self.outputs {
            for (place, (model, values_per_row)) in (0..output.names.len()).zip(&mut known) {
                let name = &output.names[place];
                if matches!(model, Model::Found(_)) {
                    continue;
                }
                let Some(column) = find(name).map(|index| &schema[index]) else {
                    if partitions.get(name).is_some() {
                        *model = Model::Found(None);
                    }
                    continue;
                };
                if output.is_open_to_dims() {
                    output.dims.clone_from(&column.dims);
                }
                if column.is_list != Some(!output.takes_lists()) {
                    values_per_row.get_or_insert(column.values_per_row);
                }
                *model = match misfit(column, output) {
                    Some(_) => Model::Unfit,
                    None => Model::Found(column.kind.unit()),
                };
            }
        }
    }

    /// The name of a column that no file has had so far.
    pub(super) fn absent_column(&self) -> Option<&str> {
        let place = self
            .models
            .iter()
            .position(|&model| model == Model::Absent)?;
        self.columns().nth(place).map(|(name, _)| name)
    }

    /// Each selected column's name, and the output that it goes into.
    pub(super) fn columns(&self) -> impl Iterator<Item = (&str, &Output)> {
        let outputs = self.outputs.iter();
        outputs.flat_map(|output| output.names.iter().map(move |name| (&**name, output)))
    }

    /// Finds each of `columns()` in a file.
    pub(super) fn locate<'a>(
        &self,
        schema: &[Column],
        partitions: &'a Partitions,
    ) -> Result<Vec<Source<'a>>> {
        let (mut is_taken, find) = (vec![false; schema.len()], finder(schema));
        let locate = |((name, output), &model): ((&str, &Output), &Model)| {
            let Some(index) = find(name) else {
                return match partitions.get(name).filter(|_| !output.takes_lists()) {
                    Some(found) => Ok(found
                        .value
                        .as_deref()
                        .map_or(Source::Null, Source::Partition)),
                    None if output.cast.null.is_some() => Ok(Source::Null),
                    None => Err(unreadable(
                        missing(schema, name) + "; `nulls` gives it a value where it is absent",
                    )),
                };
            };
            is_taken[index] = true;
            let column = &schema[index];
            let Some(cause) = misfit(column, output).or_else(|| disagreement(column, model)) else {
                return Ok(Source::Stored(index));
            };
            let cause = format!("the column {name:?} {cause}");
            match column.is_list {
                Some(_) => Ok(Source::Misfit(index, cause)),
                None => Err(unreadable(cause)),
            }
        };
        let sources = self.columns().zip(&self.models).map(locate);
        let sources = sources.collect::<Result<_>>()?;
        for pattern in &self.patterns {
            let mut found = matching(schema, pattern).into_iter();
            if let Some(extra) = found.find(|&index| !is_taken[index]) {
                return Err(unreadable(format!(
                    "{pattern:?} matches the column {:?}, which the first file lacks; name the \
                     columns to leave it out, or add its name and `nulls` to take it",
                    schema[extra].name
                )));
            }
        }
        Ok(sources)
    }

    /// About how much memory a row takes in a window, at most. Checkpoints depend on this count.
    pub(super) fn row_bytes(&self) -> u64 {
        let columns = self.columns().zip(&self.values_per_row);
        let bytes = columns.map(|((_, output), values)| {
            // A damaged file may state any shape.
            let stated = output.row_len().min(u32::MAX as usize) as u64;
            let values = values.unwrap_or(1).max(stated);
            values.saturating_mul(if output.names.len() > 1 {
                output.cast.size as u64
            } else {
                8
            })
        });
        bytes.fold(0, u64::saturating_add).max(1)
    }

    /// Names the selection in a checkpoint. It decides how rows are sliced, and which are bad.
    pub(super) fn identity(&self) -> String {
        let mut text = String::new();
        for (name, output) in self.columns() {
            let Output { cast, dims, .. } = output;
            let flags = [
                output.shape == Shape::Lists,
                cast.null.is_some(),
                cast.is_rounded,
                cast.hash.is_some(),
            ];
            let flags = flags.iter().fold(0, |all, &flag| 2 * all + u8::from(flag));
            let _ = write!(text, "{name}\0{}\0{flags}\0", cast.name);
            text.extend(dims.iter().map(|dim| format!("{dim}\0")));
        }
        format!(
            "{} ({:016x})",
            self.columns().count(),
            digest(0, text.as_bytes())
        )
    }
}

fn check_settings(output: &Output) -> Result<()> {
    let Output { names, cast, .. } = output;
    let cause = match (cast.hash, cast.target) {
        _ if names.is_empty() => return Err(Error::config("a matrix needs at least one column")),
        _ if names.len() > 1 && !output.dims.is_empty() => {
            let cause = format!("`shaped` takes one column of lists, and not {names:?}");
            return Err(Error::config(cause));
        }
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

/// Why a column cannot go into an output.
fn misfit(column: &Column, output: &Output) -> Option<String> {
    let (Output { dims, cast, .. }, theirs) = (output, &column.dims);
    Some(match (&column.kind, column.is_list, output.takes_lists()) {
        (Kind::Other(kind), ..) => format!("has the type {kind}, which no tensor can hold"),
        (_, Some(true), false) if theirs.is_empty() => {
            "holds lists; give their size to `shaped`, or in `tensors` take it with `Select::lists`"
                .to_owned()
        }
        (_, Some(true), false) => "holds lists; take it alone, with `Select::column`".to_owned(),
        (_, Some(false), true) => "holds no lists; take it with `Select::column`".to_owned(),
        // Lists of one dimension may be given any shape, and each row's length is checked.
        _ if theirs.len() > 1 && !dims.is_empty() && dims != theirs => {
            format!("has rows of the shape {theirs:?}, and not {dims:?}")
        }
        (Kind::Text, ..) if cast.hash.is_none() => {
            let name = cast.name;
            format!("holds text or bytes, and not {name}; `hashed` turns them into ids")
        }
        _ => return None,
    })
}

/// Why a column's numbers would not mean what those of the other files do.
fn disagreement(column: &Column, model: Model) -> Option<String> {
    let Model::Found(unit) = model else {
        let cause = "holds times, and the files that were checked first give no unit for them";
        return column.kind.unit().map(|_| cause.to_owned());
    };
    let cause = "holds times in only some of the files; give it one type in all, or list a file \
                 that has its values first";
    (column.kind.unit().is_some() != unit.is_some()).then(|| cause.to_owned())
}
