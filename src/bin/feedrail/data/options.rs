//! The readers' own settings. Each flag has the name of the method that an error would name.

use clap::Args;
use feedrail::Result;
use feedrail::formats::{
    Arrow, Csv, FileFormat, Files, Format, JsonLines, Parquet, Shards, TextLines, WebDataset,
};

use crate::failure::wrong_call;

#[derive(Args, Clone)]
#[command(next_help_heading = "Settings of the reader, which an error names where one is needed")]
pub struct Options {
    /// The encoding of text, JSON or CSV that is not UTF-8, such as windows-1252
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,

    /// Read JSON, CSV or tar that is valid but looks like a mistake
    #[arg(long)]
    as_written: bool,

    /// CSV: what stands between cells; \t is a tab
    #[arg(long, value_name = "CHARACTER", value_parser = one_byte)]
    delimiter: Option<u8>,

    /// CSV: the names of the columns, if no header has them
    #[arg(long, value_name = "A,B,C", value_delimiter = ',')]
    without_header: Option<Vec<String>>,

    /// CSV: the line of the header, from 1
    #[arg(long, value_name = "N")]
    header_line: Option<u64>,

    /// CSV: whether a point or a comma comes before a number's decimals
    #[arg(long, value_name = "CHARACTER", value_parser = one_byte)]
    pub decimal_mark: Option<u8>,

    /// CSV: quotes are ordinary text
    #[arg(long)]
    without_quoting: bool,

    /// CSV: a backslash escapes a quote
    #[arg(long)]
    backslash_escapes: bool,

    /// CSV: each row starts with a name that the header has no cell for
    #[arg(long)]
    row_names: bool,

    /// The size above which a record is refused
    #[arg(long, value_name = "N")]
    max_record_bytes: Option<usize>,
}

fn one_byte(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        &[byte] => Ok(byte),
        br"\t" => Ok(b'\t'),
        _ => Err("give one ASCII character"),
    }
}

/// Calls a reader's method, if its flag is given.
fn with<R, A>(reader: R, argument: Option<A>, method: impl FnOnce(R, A) -> R) -> R {
    match argument {
        Some(argument) => method(reader, argument),
        None => reader,
    }
}

fn when<R>(reader: R, is_given: bool, method: impl FnOnce(R) -> R) -> R {
    if is_given { method(reader) } else { reader }
}

impl Options {
    /// Opens a reader with the settings that all have.
    fn open<F: Format>(&self, files: &Files) -> Result<Shards<F>> {
        let reader = Shards::open(files.clone())?;
        Ok(with(
            reader,
            self.max_record_bytes,
            Shards::max_record_bytes,
        ))
    }

    pub fn parquet<T: Record>(&self, files: &Files) -> Result<Parquet<T>> {
        self.open(files)
    }

    pub fn arrow<T: Record>(&self, files: &Files) -> Result<Arrow<T>> {
        self.open(files)
    }

    pub fn text(&self, files: &Files) -> Result<TextLines> {
        let encoding = self.encoding.as_deref();
        Ok(with(self.open(files)?, encoding, TextLines::encoding))
    }

    pub fn tar(&self, files: &Files) -> Result<WebDataset> {
        let shards = self.open(files)?;
        Ok(when(shards, self.as_written, WebDataset::as_written))
    }

    /// Reads the list that `fields` lead to.
    pub fn json<T: Record>(&self, files: &Files, fields: &[String]) -> Result<JsonLines<T>> {
        let mut json = fields.iter().fold(self.open(files)?, JsonLines::field);
        json = with(json, self.encoding.as_deref(), JsonLines::encoding);
        Ok(when(json, self.as_written, JsonLines::as_written))
    }

    pub fn csv<T: Record>(&self, files: &Files) -> Result<Csv<T>> {
        let mut csv = with(self.open(files)?, self.encoding.as_deref(), Csv::encoding);
        csv = with(csv, self.delimiter, Csv::delimiter);
        csv = with(csv, self.without_header.as_ref(), Csv::without_header);
        csv = with(csv, self.header_line, Csv::header_line);
        csv = with(csv, self.decimal_mark, Csv::decimal_mark);
        csv = when(csv, self.without_quoting, Csv::without_quoting);
        csv = when(csv, self.backslash_escapes, Csv::backslash_escapes);
        csv = when(csv, self.row_names, Csv::row_names);
        Ok(when(csv, self.as_written, Csv::as_written))
    }

    /// The same settings in Rust, such as `.delimiter(b';')`. One that `format` lacks is an error.
    pub fn in_rust(&self, format: FileFormat) -> Result<String> {
        use FileFormat::{Arrow, Csv, JsonLines, Parquet, Text, WebDataset};
        let switch = |is_given: bool| is_given.then(String::new);
        let byte = |byte: Option<u8>| byte.map(|byte| format!("b'{}'", byte.escape_ascii()));
        fn literal(value: Option<impl std::fmt::Debug>) -> Option<String> {
            value.map(|value| format!("{value:?}"))
        }
        let all = [Arrow, Csv, JsonLines, Parquet, Text, WebDataset];
        let calls = [
            (
                "encoding",
                literal(self.encoding.as_ref()),
                &[Csv, JsonLines, Text][..],
            ),
            (
                "as_written",
                switch(self.as_written),
                &[Csv, JsonLines, WebDataset],
            ),
            ("delimiter", byte(self.delimiter), &[Csv]),
            (
                "without_header",
                literal(self.without_header.as_ref()),
                &[Csv],
            ),
            ("header_line", literal(self.header_line), &[Csv]),
            ("decimal_mark", byte(self.decimal_mark), &[Csv]),
            ("without_quoting", switch(self.without_quoting), &[Csv]),
            ("backslash_escapes", switch(self.backslash_escapes), &[Csv]),
            ("row_names", switch(self.row_names), &[Csv]),
            ("max_record_bytes", literal(self.max_record_bytes), &all),
        ];
        let call =
            |(method, argument, formats): (&str, Option<String>, &[FileFormat])| match argument {
                None => Ok(String::new()),
                Some(argument) if formats.contains(&format) => Ok(format!(".{method}({argument})")),
                Some(_) => Err(wrong_call(format!(
                    "--{} is for {formats:?}, and the data is {format:?}",
                    method.replace('_', "-")
                ))),
            };
        calls.into_iter().map(call).collect()
    }
}

/// What a reader can fill.
pub trait Record: serde::de::DeserializeOwned + Send + 'static {}

impl<T: serde::de::DeserializeOwned + Send + 'static> Record for T {}
