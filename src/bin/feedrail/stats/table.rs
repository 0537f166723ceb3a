//! Sums up the numbers of Parquet and Arrow column by column, which is many times faster than by rows.

use feedrail::formats::{ColumnType, FileFormat, Select};
use feedrail::prelude::*;
use feedrail::{BoxPipeline, Jagged, Result};
use indicatif::ProgressBar;
use serde::de::IgnoredAny;

use super::column::{Column, Measure};
use super::numbers::{NULL, Numbers};
use crate::data::Data;
use crate::shape::{Kind, Shape};

/// A batch has about so many values, and up to so many rows.
const BATCH_VALUES: usize = 1 << 19;
const BATCH_ROWS: usize = 1 << 14;

/// The names of the columns that have each of the types that are read here.
#[derive(Clone, Default)]
pub struct Table {
    wholes: Vec<String>,
    floats: Vec<String>,
    lists_of_wholes: Vec<String>,
    lists_of_floats: Vec<String>,
}

type Lists<T> = Vec<Jagged<Tensor<T>>>;
type Batch = (Vec<Tensor<i64>>, Vec<Tensor<f64>>, Lists<i64>, Lists<f64>);

impl Table {
    /// Finds the columns of numbers, if there are any and all the files have the same columns.
    pub fn of(data: &Data, shape: &Shape) -> Option<Self> {
        let types_in = |file| data.files.slice(file..file + 1).column_types().ok();
        let types = data.is_columnar().then(|| types_in(0))??;
        let mut table = Self::default();
        for (name, stated) in &types {
            let (number, is_list) = match stated {
                ColumnType::List(item) => (&**item, true),
                other => (other, false),
            };
            let field = shape.field(name)?;
            let has_classes = match &field.kind {
                Kind::List(items) => !items.classes.is_empty(),
                _ => !field.classes.is_empty(),
            };
            // A bad image takes its whole row out of the figures, and only rows can do that.
            if field.has_bytes() {
                return None;
            }
            let names = match (number, is_list) {
                _ if has_classes => continue,
                (ColumnType::Number("f16" | "f32" | "f64"), false) => &mut table.floats,
                (ColumnType::Number("f16" | "f32" | "f64"), true) => &mut table.lists_of_floats,
                (ColumnType::Number("u64"), _) => continue,
                (ColumnType::Number(_), false) => &mut table.wholes,
                (ColumnType::Number(_), true) => &mut table.lists_of_wholes,
                _ => continue,
            };
            names.push(name.clone());
        }
        let mut others = 1..data.files.paths().len();
        let is_uniform = others.all(|file| types_in(file).as_ref() == Some(&types));
        Some(table).filter(|table| is_uniform && table.names().next().is_some())
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        let lists = self.lists_of_wholes.iter().chain(&self.lists_of_floats);
        self.wholes.iter().chain(&self.floats).chain(lists)
    }

    /// `row_values` is about how many numbers a row has.
    pub fn read(&self, data: &Data, row_values: usize, bar: &ProgressBar) -> Result<Column> {
        let selection = (
            Vec::from_iter(
                self.wholes
                    .iter()
                    .map(|name| Select::column(name).nulls(NULL)),
            ),
            Vec::from_iter(
                self.floats
                    .iter()
                    .map(|name| Select::column(name).nulls(f64::NAN)),
            ),
            Vec::from_iter(
                self.lists_of_wholes
                    .iter()
                    .map(|name| Select::lists(name).nulls(NULL)),
            ),
            Vec::from_iter(
                self.lists_of_floats
                    .iter()
                    .map(|name| Select::lists(name).nulls(f64::NAN)),
            ),
        );
        let rows = (BATCH_VALUES / row_values.max(1)).clamp(1, BATCH_ROWS);
        let (options, files) = (&data.flags.options, &data.files);
        let batches: BoxPipeline<Batch> = match data.format {
            FileFormat::Parquet => options
                .parquet::<()>(files)?
                .tensors(rows, selection)?
                .boxed(),
            _ => options
                .arrow::<()>(files)?
                .tensors(rows, selection)?
                .boxed(),
        };
        let (table, mut all) = (self.clone(), Column::default());
        for part in batches
            .par_map(move |batch| table.sum_up(batch))
            .depth(crate::scan::depth())
        {
            let part = part?;
            bar.inc(part.records);
            all.merge_records(part);
        }
        count_null_lists(data, &mut all)?;
        Ok(all)
    }

    fn sum_up(&self, (wholes, floats, lists_of_wholes, lists_of_floats): Batch) -> Column {
        let plain = (wholes
            .iter()
            .map(|it| (it.len(), of_numbers(it, Numbers::add_wholes))))
        .chain(
            floats
                .iter()
                .map(|it| (it.len(), of_numbers(it, Numbers::add_floats))),
        );
        let lists = (lists_of_wholes
            .iter()
            .map(|it| of_lists(it, Numbers::add_wholes)))
        .chain(
            lists_of_floats
                .iter()
                .map(|it| of_lists(it, Numbers::add_floats)),
        );
        let mut all = Column::default();
        for (name, (rows, column)) in self.names().zip(plain.chain(lists)) {
            (all.values, all.records) = (rows as u64, rows as u64);
            all.fields.insert(name.clone(), column);
        }
        all
    }
}

fn of_numbers<T>(values: &[T], add: fn(&mut Numbers, &[T]) -> u64) -> Column {
    let mut column = Column::default();
    column.values = add(column.measure(Measure::Numbers), values);
    column
}

/// It leaves out the empty lists, as a tensor does not tell them from nulls.
fn of_lists<T: feedrail::Element>(
    lists: &Jagged<Tensor<T>>,
    add: fn(&mut Numbers, &[T]) -> u64,
) -> (usize, Column) {
    let lengths = lists.offsets.windows(2).map(|ends| ends[1] - ends[0]);
    let lengths = Vec::from_iter(lengths.map(|len| if len == 0 { NULL } else { len }));
    let mut column = Column::default();
    column.values = column.measure(Measure::Items).add_wholes(&lengths);
    column.listed = lists.values.len() as u64;
    column.items = Some(of_numbers(&lists.values, add).into());
    (lengths.len(), column)
}

/// Reads again the columns that have empty or null lists, and adds those that are empty.
fn count_null_lists(data: &Data, all: &mut Column) -> Result<()> {
    type Row = Vec<Option<IgnoredAny>>;
    let rows = all.records;
    let open = (all.fields.iter_mut()).filter(|(_, it)| it.items.is_some() && it.values < rows);
    let (names, columns): (Vec<_>, Vec<_>) = open.unzip();
    if names.is_empty() {
        return Ok(());
    }
    let (options, files, mut counts) = (&data.flags.options, &data.files, vec![0; names.len()]);
    let rows: BoxPipeline<Row> = match data.format {
        FileFormat::Parquet => options.parquet(files)?.columns(names).pipeline().boxed(),
        _ => options.arrow(files)?.columns(names).pipeline().boxed(),
    };
    for row in rows {
        (counts.iter_mut().zip(row?)).for_each(|(count, list)| *count += u64::from(list.is_some()));
    }
    for (column, lists) in columns.into_iter().zip(counts) {
        (column.values..lists).for_each(|_| column.measure(Measure::Items).add_count(0));
        column.values = lists;
    }
    Ok(())
}
