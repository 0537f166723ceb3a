//! Reads a block of a CSV file as slices of columns.

use std::collections::VecDeque;
use std::sync::Arc;

use super::CsvFormat;
use super::cells::Cells;
use super::header::Header;
use super::numbers::{is_ambiguous_list, is_null, list_items, number, word};
use super::table::Table;
use crate::error::Result;
use crate::formats::decimals::Decimals;
use crate::formats::shards::{FileOffset, Frames, OpenFile, Reader, Record};
use crate::formats::tensors::{
    Cast, Column, FileSlicer, Kind, Shape, Slice, Slicer, Stored, Tabular, Words,
};

/// How many rows are looked at, to see what the columns hold.
const SAMPLED_ROWS: usize = 100;

impl Tabular for CsvFormat<()> {
    type SliceReader = CsvSlices;

    fn expect(&mut self, names: &mut dyn Iterator<Item = &String>) {
        self.options.asked = names.cloned().collect();
    }

    fn schema(&self, open_file: OpenFile) -> Result<Option<Vec<Column>>> {
        let mut table = Table::open(open_file, &self.options)?;
        let (header, mut row, mut cells) = (table.header.clone(), Vec::new(), Cells::default());
        // For each column, its values, and those of them that are numbers and that are words.
        let (mut counts, mut rows) = (vec![(0, 0, 0); header.columns.len()], 0);
        while rows < SAMPLED_ROWS {
            row.clear();
            match table.next(&mut row) {
                Ok(None) => break,
                // Reading meets the error again, in its place among the rows.
                Err(_) => rows = SAMPLED_ROWS,
                Ok(Some(_)) => rows += 1,
            }
            if header.split(&row, &mut cells).is_err() {
                continue;
            }
            for (((values, numbers, words), (_, cell)), &decimals) in counts
                .iter_mut()
                .zip(header.named_cells(&cells))
                .zip(&header.decimals)
            {
                let is_number = |text| {
                    number(text, decimals).is_some() || number(text, Decimals::Point).is_some()
                };
                let has_numbers = is_number(cell) || list_items(cell).all(is_number);
                *values += list_items(cell).count();
                *numbers += usize::from(has_numbers && !is_null(cell));
                *words += usize::from(!has_numbers && !is_null(cell));
            }
        }
        let columns = untyped(&header).into_iter().zip(counts);
        let columns = columns.map(|(column, (values, numbers, words))| Column {
            kind: if numbers == 0 && words > 0 {
                Kind::Text
            } else {
                Kind::Any
            },
            values_per_row: values.div_ceil(rows.max(1)).max(1) as u64,
            ..column
        });
        Ok((rows > 0).then(|| columns.collect()))
    }

    fn open_slices(&self, open_file: OpenFile, slicer: &Arc<Slicer>) -> Result<CsvSlices> {
        let file = open_file.file.clone();
        let mut table = Table::open(open_file, &self.options)?;
        // An empty file has no header.
        let schema = Some(untyped(&table.header)).filter(|columns| !columns.is_empty());
        let slicer = slicer.for_file(&file, schema.as_deref())?;
        let is_asked = |index| slicer.stored.iter().any(|column| column.index == index);
        table
            .header
            .repeats
            .check(&table.header.columns, is_asked)?;
        let takes_nulls =
            |column: &Stored| column.cast.null.is_some() || column.shape == Shape::Lists;
        table.rows.keeps_empty_cells = !slicer.is_split() && slicer.stored.iter().all(takes_nulls);
        let decoder = Arc::new(SliceDecoder {
            header: table.header.clone(),
            slicer,
        });
        Ok(CsvSlices {
            table,
            decoder,
            pause: u64::MAX,
        })
    }
}

fn untyped(header: &Header) -> Vec<Column> {
    let column = |name: &String| Column {
        name: name.clone(),
        kind: Kind::Any,
        is_list: None,
        dims: Vec::new(),
        values_per_row: 1,
    };
    header.columns.iter().map(column).collect()
}

pub struct CsvSlices {
    table: Table,
    decoder: Arc<SliceDecoder>,
    /// The record before which a slice ends.
    pause: u64,
}

impl Reader for CsvSlices {
    type Item = Slice;
    type Frames = SliceFrame;

    fn frames(&self, _: usize) -> SliceFrame {
        SliceFrame {
            decoder: self.decoder.clone(),
            text: Vec::new(),
            rows: Vec::new(),
        }
    }

    fn frame(&mut self, into: &mut SliceFrame) -> Result<bool> {
        let slicer = &self.decoder.slicer;
        // Text takes about a quarter of the memory of its words, at the least.
        let most_bytes = slicer.slice_bytes() / 4;
        let most_rows = slicer.rows_for(slicer.stored.len() as u64) as usize;
        into.text.reserve(most_bytes + most_bytes / 8);
        while into.rows.len() < most_rows
            && into.text.len() < most_bytes
            && self.table.cursor.records < self.pause
        {
            match self.table.next(&mut into.text)? {
                Some(row) => into.rows.push(row),
                None => return Ok(false),
            }
        }
        Ok(true)
    }

    fn pause_at(&mut self, record: u64) {
        self.pause = record;
    }

    fn can_seek(&self) -> bool {
        self.table.can_seek()
    }

    fn cursor(&self) -> FileOffset {
        self.table.cursor
    }
}

/// The text of one slice.
pub struct SliceFrame {
    decoder: Arc<SliceDecoder>,
    text: Vec<u8>,
    rows: Vec<Record<usize>>,
}

impl Frames for SliceFrame {
    crate::formats::tensors::frames_of_one_slice!();

    fn size(&self) -> (usize, usize) {
        (1, self.text.len())
    }

    fn decode_next(&mut self, into: &mut VecDeque<Record<Slice>>) -> bool {
        let mut rows = std::mem::take(&mut self.rows);
        let Some((first, last)) = rows.first().zip(rows.last()) else {
            return false;
        };
        let (at, after) = (first.at.clone(), last.after);
        let item = self.decoder.decode(&self.text, &mut rows);
        into.push_back(Record { item, at, after });
        true
    }
}

struct SliceDecoder {
    header: Arc<Header>,
    slicer: FileSlicer,
}

impl SliceDecoder {
    fn decode(&self, mut text: &[u8], rows: &mut [Record<usize>]) -> Result<Slice> {
        let (mut columns, mut cells, mut faults) = (
            self.slicer.columns(rows.len()),
            Cells::default(),
            Vec::new(),
        );
        columns.iter_mut().for_each(Words::clear);
        for (row, record) in rows.iter_mut().enumerate() {
            let split = std::mem::replace(&mut record.item, Ok(0)).and_then(|len| {
                let row = text.split_off(..len).unwrap_or_default();
                self.header.split(row, &mut cells)
            });
            faults.extend(split.err().map(|error| (row, error)));
            for (Stored { index, cast, shape }, column) in
                self.slicer.stored.iter().zip(&mut columns)
            {
                let cell = self.header.unspace(cells.get(*index));
                let decimals = self
                    .header
                    .decimals
                    .get(*index)
                    .copied()
                    .unwrap_or(Decimals::Point);
                if *shape == Shape::Lists {
                    column.starts.push(column.words.len());
                    if is_ambiguous_list(cell, cast, decimals) {
                        let cause = "a comma in this list could be a decimal comma; put a space after each that is not";
                        column.faults.push((row, cause.to_owned()));
                    }
                    let items = list_items(cell).filter(|_| cast.hash.is_some() || !is_null(cell));
                    items.for_each(|item| push(item, cast, decimals, row, column));
                } else {
                    push(cell, cast, decimals, row, column);
                }
            }
        }
        self.slicer
            .assemble(columns, rows.len(), faults, |row| rows[row].at.clone())
    }
}

#[inline(always)]
fn push(text: &[u8], cast: &Cast, decimals: Decimals, row: usize, column: &mut Words) {
    let word = word(text, cast, decimals).unwrap_or_else(|cause| {
        column.faults.push((row, cause));
        0
    });
    column.words.extend(&[word]);
}
