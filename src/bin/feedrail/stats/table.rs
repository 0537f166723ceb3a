//! Sums up the numbers of Parquet and Arrow column by column, which is many times faster than by rows.

use feedrail::formats::{ColumnHeader, ColumnType, FileFormat, Select, Selection};
use feedrail::prelude::*;
use feedrail::{BoxPipeline, Jagged, Result};
use indicatif::ProgressBar;
use serde::de::IgnoredAny;

use super::column::{Column, Measure};
use super::numbers::Numbers;
use crate::data::Data;
use crate::scan;
use crate::shape::{Kind, Shape};

/// A batch takes about so many bytes of a file, and has up to so many rows.
const BATCH_BYTES: u64 = 256 << 10;
const BATCH_ROWS: u64 = 1 << 14;
/// A file is read in a group of columns for each so many bytes, up to so many groups.
const GROUP_BYTES: u64 = 1 << 20;
const MOST_GROUPS: u64 = 64;

/// The columns that are read here.
#[derive(Clone, Default)]
pub struct Table {
    plain: Vec<Numeric>,
    lists: Vec<Numeric>,
}

#[derive(Clone)]
struct Numeric {
    name: String,
    is_whole: bool,
    /// Its nulls in all the files, if they say.
    nulls: Option<u64>,
}

impl Table {
    /// Finds the columns of numbers, if there are any and all the files have the same columns.
    pub fn of(data: &Data, shape: &Shape) -> Option<Self> {
        // A bad image takes its whole row out of the figures, and only a pass by rows can do that.
        if !data.is_columnar() || shape.has_bytes() {
            return None;
        }
        let mut table = Self::default();
        for ColumnHeader {
            name, kind, nulls, ..
        } in shared_columns(data)?
        {
            let (columns, number, field) = match (&kind, shape.field(&name)?) {
                (
                    ColumnType::List(item),
                    Shape {
                        kind: Kind::List(items),
                        ..
                    },
                ) => (&mut table.lists, &**item, &**items),
                (other, field) => (&mut table.plain, other, field),
            };
            if let ColumnType::Number(number) = *number
                && number != "u64"
                && field.classes.is_empty()
            {
                let is_whole = !number.starts_with('f');
                columns.push(Numeric {
                    name,
                    is_whole,
                    nulls,
                });
            }
        }
        Some(table).filter(|table| table.plain.len() + table.lists.len() > 0)
    }

    /// Divides the columns into groups that are read apart. One column's pages, its dictionary and
    /// its values then stay in a core's cache, which those of a whole table do not.
    fn groups(&self, data: &Data) -> Vec<Self> {
        // Each group reads the footers again, and in Arrow it would read all the columns.
        let mean_bytes = data.files.sizes().sum::<u64>() / data.files.sizes().len() as u64;
        let is_worth_it = data.format == FileFormat::Parquet && !data.is_remote();
        let most = if is_worth_it {
            mean_bytes / GROUP_BYTES
        } else {
            1
        };
        let count = (self.plain.len() + self.lists.len()).min(most.clamp(1, MOST_GROUPS) as usize);
        // Lists take the longest, so they come first.
        let mut groups = vec![Self::default(); count];
        let mut turns = (0..count).cycle();
        for (numeric, group) in self.lists.iter().zip(&mut turns) {
            groups[group].lists.push(numeric.clone());
        }
        for (numeric, group) in self.plain.iter().zip(turns) {
            groups[group].plain.push(numeric.clone());
        }
        groups
    }

    pub fn read(&self, data: &Data, bar: &ProgressBar) -> Result<Column> {
        let groups = self.groups(data);
        let (count, first) = (groups.len() as u64, data.slice(0..1));
        let row_bytes = first.files.sizes().sum::<u64>() / first.count().unwrap_or(1).max(1);
        let rows = (BATCH_BYTES * count / row_bytes.max(1)).clamp(1, BATCH_ROWS) as usize;
        // Many groups take a core each, and few take all the cores in turn.
        let are_many = groups.len() >= scan::depth();
        let (data, bar) = (data.clone(), bar.clone());
        let read = move |group: Self| {
            group.read_together(&data, rows, are_many, &|rows| bar.inc(rows / count))
        };
        let parts: Vec<Column> = match are_many {
            true => groups
                .into_iter()
                .pipeline()
                .try_par_map(read)
                .into_iter()
                .collect::<Result<_>>(),
            false => groups.into_iter().map(read).collect(),
        }?;
        let mut all = Column::default();
        for part in parts {
            (all.values, all.records) = (part.values, part.records);
            all.fields.extend(part.fields);
        }
        Ok(all)
    }

    fn read_together(
        &self,
        data: &Data,
        rows: usize,
        is_on_one_core: bool,
        advance: &dyn Fn(u64),
    ) -> Result<Column> {
        let plain = self
            .plain
            .iter()
            .map(|it| Select::column(&it.name).rounded().nulls(f64::NAN));
        let lists = self
            .lists
            .iter()
            .map(|it| Select::lists(&it.name).rounded().nulls(f64::NAN));
        let batches = tensors(data, rows, (Vec::from_iter(plain), Vec::from_iter(lists)))?;
        let (table, mut all) = (self.clone(), Column::default());
        let parts = batches.par_map(move |(plain, lists)| table.sum_up(&plain, &lists));
        let parts = match is_on_one_core {
            true => parts.without_threads(),
            false => parts.depth(scan::depth()),
        };
        for part in parts {
            let part = part?;
            advance(part.records);
            all.merge_records(part);
        }
        if all.records > 0 {
            self.add_empty_lists(data, &mut all)?;
        }
        // A pass by rows keeps the exact range of numbers that are too large for a float, as hashes are.
        all.fields.retain(|_, column| {
            let measures = &column.items.as_deref().unwrap_or(column).measures;
            !measures.values().any(Numbers::is_rounded)
        });
        Ok(all)
    }

    /// It leaves out the empty lists, as a tensor does not tell them from nulls.
    fn sum_up(&self, plain: &[Tensor<f64>], lists: &[Jagged<Tensor<f64>>]) -> Column {
        let mut all = Column::default();
        for (numeric, values) in self.plain.iter().zip(plain) {
            all.records = values.len() as u64;
            all.fields
                .insert(numeric.name.clone(), numeric.sum_up(values));
        }
        for (numeric, lists) in self.lists.iter().zip(lists) {
            let lengths = lists
                .offsets
                .windows(2)
                .map(|ends| (ends[1] - ends[0]) as f64);
            all.records = lengths.len() as u64;
            let lengths = Vec::from_iter(lengths.map(|len| if len > 0.0 { len } else { f64::NAN }));
            let mut column = Column::default();
            column.values = column.measure(Measure::Items).add_all(&lengths, true);
            column.listed = lists.values.len() as u64;
            column.items = Some(numeric.sum_up(&lists.values).into());
            all.fields.insert(numeric.name.clone(), column);
        }
        all.values = all.records;
        all
    }

    fn add_empty_lists(&self, data: &Data, all: &mut Column) -> Result<()> {
        for Numeric { name, nulls, .. } in &self.lists {
            let column = &mut all.fields[name];
            let nulls = match *nulls {
                _ if column.values == all.records => 0,
                Some(nulls) if column.values.saturating_add(nulls) <= all.records => nulls,
                _ => count_nulls(data, name)?,
            };
            let lists = all.records - nulls;
            (column.values..lists).for_each(|_| column.measure(Measure::Items).add_count(0));
            column.values = lists;
        }
        Ok(())
    }
}

impl Numeric {
    fn sum_up(&self, values: &[f64]) -> Column {
        let mut column = Column::default();
        column.values = column
            .measure(Measure::Numbers)
            .add_all(values, self.is_whole);
        column
    }
}

/// The columns that every file has, with their nulls summed. It is `None` if the files differ.
fn shared_columns(data: &Data) -> Option<Vec<ColumnHeader>> {
    let mut files =
        (0..data.files.paths().len()).map(|file| data.files.slice(file..file + 1).columns().ok());
    let first = files.next()??;
    files.try_fold(first, |mut all, columns| {
        let columns = columns.filter(|columns| columns.len() == all.len())?;
        for (all, column) in all.iter_mut().zip(columns) {
            if (&all.name, &all.kind) != (&column.name, &column.kind) {
                return None;
            }
            all.nulls = all
                .nulls
                .zip(column.nulls)
                .and_then(|(a, b)| a.checked_add(b));
        }
        Some(all)
    })
}

fn tensors<S: Selection>(data: &Data, rows: usize, selection: S) -> Result<BoxPipeline<S::Batch>> {
    let (options, files) = (&data.flags.options, &data.files);
    Ok(match data.format {
        FileFormat::Parquet => options
            .parquet::<()>(files)?
            .tensors(rows, selection)?
            .boxed(),
        _ => options
            .arrow::<()>(files)?
            .tensors(rows, selection)?
            .boxed(),
    })
}

/// Reads a column by rows, for files that do not say how many nulls it has.
fn count_nulls(data: &Data, column: &str) -> Result<u64> {
    let (options, files) = (&data.flags.options, &data.files);
    let rows: BoxPipeline<(Option<IgnoredAny>,)> = match data.format {
        FileFormat::Parquet => options.parquet(files)?.columns([column]).pipeline().boxed(),
        _ => options.arrow(files)?.columns([column]).pipeline().boxed(),
    };
    rows.into_iter()
        .map(|row| Ok(u64::from(row?.0.is_none())))
        .sum()
}
