//! CSV, as people and spreadsheets save it.

mod boundary;
mod cells;
mod dialect;
mod doubts;
mod escapes;
mod header;
mod names;
mod numbers;
mod options;
mod rows;
mod sample;
mod short_numbers;
mod slices;
mod table;
mod totals;

use std::marker::PhantomData;
use std::ops::{Range, RangeInclusive};
use std::path::Path;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::FileFormat;
use super::fields::{Outline, Schemas, cell, fields_of};
use super::folder::Partitions;
use super::shards::{ByteFrames, Decode, FileOffset, Format, OpenFile, Reader, Reopener, Shards};
use super::text::Label;
use crate::checkpoint::Part;
use crate::error::{Error, ErrorKind, Result};
use crate::io::DataFile;
use cells::Cells;
use header::Header;
pub(super) use numbers::word;
use options::Options;
use table::Table;

/// CSV files, as one `T` a row.
///
/// The delimiter and the header are detected from each file's first 100 rows, within 64 KiB. A
/// struct's fields match columns in any order and case, and a tuple takes them in order. A cell
/// stays text unless its field asks for a number, so a `String` keeps `007`, `NA` and `null`. The
/// [module](super#filling-a-struct) has the rules for values.
///
/// ```
/// #[derive(Debug, PartialEq, serde::Deserialize)]
/// struct Price { code: String, unit_price: Option<f32> }
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("a.csv");
/// std::fs::write(&path, "Price list\nCode;Unit price\n007;1,5\nNA;NA\n")?;
/// let mut rows = feedrail::formats::Csv::<Price>::open(&path)?.pipeline();
/// assert_eq!(rows.blocking_next().unwrap()?, Price { code: "007".into(), unit_price: Some(1.5) });
/// assert_eq!(rows.blocking_next().unwrap()?, Price { code: "NA".into(), unit_price: None });
/// # Ok::<(), feedrail::BoxError>(())
/// ```
///
/// # What is detected
///
/// | In the file | Result |
/// |---|---|
/// | a comma, a semicolon, a tab, `\|`, or a `sep=` line | it is the delimiter, unless you call [`delimiter`](Self::delimiter) |
/// | `::`, `\|\|` or `\|\|\|`, as in MovieLens | it is the delimiter if none of those fits. Quotes are then text |
/// | a `.tsv` with no tab, under a header of one name | it has one column, whatever commas it has |
/// | a title above the header | it is skipped if it is much narrower than the table |
/// | `# f1,f2`, as `numpy.savetxt` writes | the names are `f1` and `f2`. The names `#` and `# of legs` keep their sign, and so does one that a field asks for with it |
/// | a second column called `x` | it is `x.1`, as in pandas. To ask for `x` without `x.1` is an error, as either may be meant |
/// | row names that the header has no cell for, as R's `write.table` writes | they are `column 1`. They are detected if they are quoted, or in a TSV if they count from 1 or stand before numbers. Otherwise call [`row_names`](Self::row_names) |
/// | `1,5` beside semicolons | it is 1.5 |
/// | `3.0` or `3e+00` for an integer | it is 3. In a record, `3.000` is an error, as it may mean 3000 |
/// | a stray quote | it is an error: call [`without_quoting`](Self::without_quoting) |
/// | a row of only delimiters | it is left out, unless every column of `tensors` takes nulls |
/// | a row of units below the header | it is a row like any other |
///
/// # Files that can be read in two ways
///
/// Each of these is an error, which names the call that settles it.
///
/// | In the file | Settle it with |
/// |---|---|
/// | a first row that [looks like data](#the-first-row) | [`without_header`](Self::without_header), or [`header_line`](Self::header_line) |
/// | one column, whose rows all have the same other signs or spaces, unless you ask for it by its name | `delimiter` |
/// | `1,250` or `1.250` beside semicolons, where no number in the column, such as `1,5` or `0.125`, shows which mark is meant | [`decimal_mark`](Self::decimal_mark) |
/// | separators of thousands, with any delimiter | `decimal_mark` |
/// | `"a 5\" nail"` | [`backslash_escapes`](Self::backslash_escapes) |
/// | two quotes that join lines, each of which has the cells of a whole row | `without_quoting` |
/// | a last row of totals | `skip_errors`, as it is a bad sample |
/// | a row of totals below subtotals | deleting them all |
/// | last rows of only delimiters, which `tensors` would make nulls | deleting them |
///
/// A last row counts as totals in two cases. Either it is called `Total` or the like, and has the
/// sum of a column. Or it has a blank for its name, and at least half of its numbers are sums. Up
/// to 1 KiB of notes may follow it. To confirm the sums, the file is read once more.
///
/// [`as_written`](#method.as_written) settles all but the two about numbers. The first row is then
/// the header, one column is one, a backslash is text, the joined lines are one row, and the last
/// rows are samples.
///
/// # The first row
///
/// The first row is a header if it has any of these:
///
/// - A name that your struct or a [`Select`](super::Select) asks for.
/// - A word above numbers, or a usual name such as `type` or `model`.
/// - Years or dates above other numbers, as in `state,2022`.
/// - pandas' `0,1,2`, or rising whole numbers above fractions.
///
/// Otherwise it looks like data, and so is an error, if it has any of these:
///
/// - A number or a date above others of its kind.
/// - A label that comes again in its column.
/// - A file name, a URL, an e-mail address or a hash above others of its kind.
/// - A sentence above text of a like length. A sentence has five words or more, or ends as those
///   below it do.
///
/// A first row cannot always show what it is. Short text such as `red kite` cannot be told from a
/// name, and is taken as the header. With no names to look for, `Alice,2000` above `Bob,1500` is
/// lost as a header unless you call `without_header`. And a real header such as `store,1,2,3` above
/// whole numbers needs `header_line(1)`.
pub type Csv<T> = Shards<CsvFormat<T>>;

impl<T> Csv<T> {
    /// Sets the delimiter, in place of choosing among comma, semicolon, tab, `|` and `::`.
    pub fn delimiter(mut self, delimiter: u8) -> Self {
        self.format.options.delimiter = Some(delimiter);
        self
    }

    /// Takes the first row from `line` on as the header, counting from 1.
    pub fn header_line(mut self, line: u64) -> Self {
        self.format.options.header_line = Some(line);
        self
    }

    /// Treats quotes as ordinary text, as many tab-separated files need. Every line is then a row.
    pub fn without_quoting(mut self) -> Self {
        self.format.options.is_unquoted = true;
        self
    }

    /// Takes `\"` as a quote within a cell, as Spark, MySQL and Python's `escapechar` write it.
    ///
    /// A backslash also escapes a delimiter, a line break and itself. Before anything else it is
    /// text. Such a file cannot be cut by bytes, so a shuffle reads it from its start unless it has
    /// been counted.
    pub fn backslash_escapes(mut self) -> Self {
        self.format.options.has_escapes = true;
        self
    }

    /// Says that each row starts with a name that the header has no cell for, as R writes it. That
    /// column is called `column 1`.
    pub fn row_names(mut self) -> Self {
        self.format.options.has_row_names = true;
        self
    }

    /// Says whether `b'.'` or `b','` comes before a number's decimals. The other may then separate
    /// thousands, so `1,250` is 1250 with a point as the mark, and 1.25 with a comma.
    pub fn decimal_mark(mut self, mark: u8) -> Self {
        self.format.options.decimal_mark = Some(mark);
        self
    }

    /// Reads files that have no byte-order mark in this encoding, and not as UTF-8.
    ///
    /// It takes the same labels as [`TextLines::encoding`](super::TextLines#method.encoding).
    pub fn encoding(mut self, label: &str) -> Self {
        self.format.options.encoding = Label::new(label);
        self
    }

    /// Reads what is valid but looks like a mistake, and is otherwise an error.
    ///
    /// That is a header that looks like data, one column that looks like several, a last row of sums or of nulls, a quoted cell whose
    /// lines look like rows, and a backslash before a quote. It can be added to a run that has a
    /// checkpoint.
    pub fn as_written(mut self) -> Self {
        self.format.options.is_as_written = true;
        self
    }

    /// Names the columns of files that have no header.
    pub fn without_header(mut self, columns: impl IntoIterator<Item: Into<String>>) -> Self {
        self.format.options.columns = Some(columns.into_iter().map(Into::into).collect());
        self
    }
}

#[derive(Debug)]
pub struct CsvFormat<T> {
    options: Options,
    schemas: Schemas,
    record: PhantomData<fn() -> T>,
}

impl<T> Default for CsvFormat<T> {
    fn default() -> Self {
        Self {
            options: Options::default(),
            schemas: Schemas::default(),
            record: PhantomData,
        }
    }
}

impl<T> Clone for CsvFormat<T> {
    fn clone(&self) -> Self {
        Self {
            options: self.options.clone(),
            schemas: self.schemas.clone(),
            record: PhantomData,
        }
    }
}

impl<T: DeserializeOwned> CsvFormat<T> {
    fn typed_options(&self) -> Options {
        Options {
            asked: fields_of::<T>()
                .into_iter()
                .flatten()
                .map(|&field| field.into())
                .collect(),
            ..self.options.clone()
        }
    }
}

impl<T: DeserializeOwned + Send + 'static> Format for CsvFormat<T> {
    type Item = T;
    type Reader = CsvReader<T>;

    const NAME: &str = "CSV";
    const LOOKAHEAD: u64 = crate::io::HEAD as u64;

    fn set_files(&mut self, files: &Arc<[Arc<DataFile>]>) {
        self.schemas = Schemas::of(files);
    }

    fn fits_name(path: &Path) -> bool {
        FileFormat::of_name(path) == Some(FileFormat::Csv)
    }

    /// A line break inside quotes looks like any other, so a stream cuts only files without quoting.
    /// Each of its blocks reads the file's first 64 KiB too.
    fn block_sizes(&self, _: usize) -> Option<RangeInclusive<u64>> {
        (self.options.is_unquoted && self.can_be_cut()).then_some(1 << 20..=4 << 20)
    }

    fn can_be_cut(&self) -> bool {
        !self.options.has_escapes
    }

    fn boundary(&self, open_file: OpenFile, bytes: Range<u64>) -> Result<Option<u64>> {
        match self.options.is_unquoted {
            true => Ok(Some(bytes.start)),
            false => boundary::find(open_file, &self.typed_options(), bytes.start),
        }
    }

    fn describe(&self, part: Part) -> Part {
        let Options {
            delimiter,
            header_line,
            columns,
            is_unquoted,
            has_escapes,
            encoding,
            ..
        } = &self.options;
        (encoding.describe(part, *has_escapes))
            .with_some("delimiter", delimiter.map(|byte| format!("byte {byte}")))
            .with_some("header line", *header_line)
            .with_some("header", columns.as_ref().map(|_| "absent"))
            .with_some("quoting", is_unquoted.then_some("off"))
            .with_some("escapes", has_escapes.then_some("backslashes"))
    }

    fn open(&self, open_file: OpenFile) -> Result<CsvReader<T>> {
        let (file, limit) = (open_file.file.clone(), open_file.max_record_bytes);
        let options = self.typed_options();
        let open = |open_file| Table::open(open_file, &options);
        let outline = |table: &Table| Outline::of_names(&table.header.columns);
        let load = |other: &_| {
            Ok(outline(&open(OpenFile::whole(
                other,
                FileOffset::default(),
                limit,
            ))?))
        };
        let table = open(open_file)?;
        self.schemas
            .check_options::<T>(&file, &outline(&table), &load)?;
        Ok(CsvReader {
            partitions: Arc::new(Partitions::of(&file)),
            table,
            record: PhantomData,
        })
    }
}

pub struct CsvReader<T> {
    table: Table,
    partitions: Arc<Partitions>,
    record: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned + 'static> Reader for CsvReader<T> {
    type Item = T;
    type Frames = ByteFrames<RowDecoder<T>>;

    fn frames(&self, bytes: usize) -> Self::Frames {
        let decoder = RowDecoder {
            header: self.table.header.clone(),
            partitions: self.partitions.clone(),
            record: PhantomData,
        };
        ByteFrames::new(decoder, bytes)
    }

    #[inline]
    fn frame(&mut self, into: &mut Self::Frames) -> Result<bool> {
        self.table.next(&mut into.bytes).map(|row| into.push(row))
    }

    fn cursor(&self) -> FileOffset {
        self.table.cursor
    }

    fn reopener(&self) -> Option<Reopener<Self>> {
        let (reopen, partitions) = (self.table.reopener()?, self.partitions.clone());
        Some(Box::new(move |bytes, at| Self {
            table: reopen(bytes, at),
            partitions: partitions.clone(),
            record: PhantomData,
        }))
    }
}

pub struct RowDecoder<T> {
    header: Arc<Header>,
    partitions: Arc<Partitions>,
    record: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned + 'static> Decode for RowDecoder<T> {
    type Item = T;
    type Scratch = Cells;

    fn decode(&self, row: &[u8], cells: &mut Cells) -> Result<T> {
        let count = self.header.split(row, cells)?;
        let cells = self.header.named_cells(cells).zip(&self.header.decimals);
        let cells = cells
            .take(count)
            .map(|((name, bytes), &decimals)| cell::Stored {
                name,
                bytes,
                decimals,
                is_json: false,
            });
        cell::decode(cells, "column", &self.partitions).map_err(fatal_if_column_is_missing)
    }
}

/// Makes a missing column fatal. It would fail every row, so it is not a bad sample.
fn fatal_if_column_is_missing(error: Error) -> Error {
    match error.get_ref().to_string().starts_with("missing field") {
        true => error.with_kind(ErrorKind::Source),
        false => error,
    }
}
