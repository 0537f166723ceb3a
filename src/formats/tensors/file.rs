//! Makes the slices of one file, some of whose columns may stand in its path or be absent.

use std::sync::Arc;

use super::cast::{Cast, NULL, Target};
use super::column::Column;
use super::plan::{Output, Shape, Source};
use super::slice::{Slice, Slicer};
use super::words::Words;
use crate::error::{Error, Result, unreadable};
use crate::formats::csv;
use crate::formats::decimals::Decimals;
use crate::formats::folder::Partitions;
use crate::formats::shards::RecordPlace;
use crate::io::DataFile;

/// A column of the plan that the file holds itself.
pub(in crate::formats) struct Stored {
    /// Its place in the file's schema.
    pub(in crate::formats) index: usize,
    pub(in crate::formats) cast: Cast,
    pub(in crate::formats) shape: Shape,
}

pub(in crate::formats) struct FileSlicer {
    slicer: Arc<Slicer>,
    pub(in crate::formats) stored: Vec<Stored>,
    /// The stored columns whose types do not fit, by their places in `stored`.
    misfits: Vec<(usize, Misfit)>,
    /// The other columns, by their places in the plan.
    constants: Vec<(usize, Constant)>,
}

struct Misfit {
    cause: String,
    /// What takes its place, if it has lists and its output does not, or the other way round.
    stand_in: Option<Constant>,
}

/// What every row has in a column.
struct Constant {
    /// A word, or else the reason for none. It is `None` for an empty list.
    word: Option<Result<u64, String>>,
    cast: Cast,
}

impl Constant {
    fn null_of(output: &Output) -> Self {
        let null = || output.cast.null.ok_or_else(|| NULL.to_owned());
        Self {
            word: (!output.takes_lists()).then(null),
            cast: output.cast,
        }
    }

    fn words(&self, rows: usize) -> Words {
        let mut column = Words::new(&self.cast);
        match &self.word {
            None => column.starts.resize(rows, 0),
            Some(Ok(word)) => column.words.extend(&vec![*word; rows]),
            Some(Err(cause)) => {
                column.words.extend(&vec![0; rows]);
                column.faults = (0..rows).map(|row| (row, cause.clone())).collect();
            }
        }
        column
    }
}

impl Slicer {
    /// Finds the plan's columns in a file. One that has no rows needs no `schema`.
    pub(in crate::formats) fn for_file(
        self: &Arc<Self>,
        file: &DataFile,
        schema: Option<&[Column]>,
    ) -> Result<FileSlicer> {
        let mut made = FileSlicer {
            slicer: self.clone(),
            stored: Vec::new(),
            misfits: Vec::new(),
            constants: Vec::new(),
        };
        let (Some(schema), partitions) = (schema, Partitions::of(file)) else {
            return Ok(made);
        };
        let sources = self.plan.locate(schema, &partitions)?.into_iter();
        for (place, (source, (_, output))) in sources.zip(self.plan.columns()).enumerate() {
            let mut cast = output.cast;
            let shape = match output.takes_lists() {
                true => Shape::Lists,
                false => output.shape,
            };
            match source {
                Source::Stored(index) => {
                    let units = (schema[index].kind.unit()).zip(self.plan.models[place].unit());
                    cast.units = units.filter(|(from, to)| from != to);
                    made.stored.push(Stored { index, cast, shape });
                }
                Source::Misfit(index, cause) => {
                    let is_alike = schema[index].is_list == Some(output.takes_lists());
                    let stand_in = (!is_alike).then(|| Constant::null_of(output));
                    (made.misfits).push((made.stored.len(), Misfit { cause, stand_in }));
                    (cast.target, cast.hash) = (Target::Nothing, None);
                    made.stored.push(Stored { index, cast, shape });
                }
                Source::Null => made.constants.push((place, Constant::null_of(output))),
                Source::Partition(text) => {
                    let word = Some(csv::word(text.as_bytes(), &cast, Decimals::Point));
                    made.constants.push((place, Constant { word, cast }));
                }
            }
        }
        Ok(made)
    }
}

impl FileSlicer {
    /// About how many bytes of words a slice should have.
    pub(in crate::formats) fn slice_bytes(&self) -> usize {
        self.slicer.plan.slice_bytes as usize
    }

    pub(in crate::formats) fn is_split(&self) -> bool {
        self.slicer.is_split
    }

    /// How many rows a slice has, if the stored columns have so many values in each.
    pub(in crate::formats) fn rows_for(&self, values_per_row: u64) -> u64 {
        self.slicer
            .rows_for(values_per_row.saturating_add(self.constants.len() as u64))
    }

    /// The same for a slice of a window, whose size is no part of the order. Each slice brings every
    /// column's pages back into the cache, so a wide table gets larger ones than a shuffle usually has.
    #[cfg(feature = "parquet")]
    pub(in crate::formats) fn rows_in_window_for(&self, values_per_row: u64) -> u64 {
        match self.slicer.is_shuffled {
            true => self.rows_for(values_per_row / (self.stored.len() as u64 / 64).clamp(1, 16)),
            false => self.rows_for(values_per_row),
        }
    }

    /// Words for each stored column. They may hold those of an earlier slice.
    pub(in crate::formats) fn columns(&self, rows: usize) -> Vec<Words> {
        let mut columns = self.slicer.columns(rows);
        for &(place, _) in self.constants.iter().rev() {
            columns.remove(place);
        }
        columns
    }

    /// Makes a slice of the stored `columns`. `faults` has the rows that are bad as a whole.
    pub(in crate::formats) fn assemble(
        &self,
        mut columns: Vec<Words>,
        rows: usize,
        faults: Vec<(usize, Error)>,
        place: impl Fn(usize) -> RecordPlace,
    ) -> Result<Slice> {
        for (index, Misfit { cause, stand_in }) in &self.misfits {
            let column = &mut columns[*index];
            if column.faults.iter().any(|(_, fault)| fault != NULL) {
                return Err(unreadable(cause.clone()));
            }
            if let Some(constant) = stand_in {
                *column = constant.words(rows);
            }
        }
        for (index, constant) in &self.constants {
            columns.insert(*index, constant.words(rows));
        }
        self.slicer.assemble(columns, rows, faults, place)
    }
}
