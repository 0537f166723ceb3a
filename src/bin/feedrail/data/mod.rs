//! Opens whatever the flags name, and gives its records in one type.

mod arrays;
mod flags;
mod image_options;
mod media_files;
mod options;
mod order;
mod splits;
pub mod tar;

use std::collections::HashSet;
use std::sync::Arc;

use feedrail::formats::{Arrow, FileFormat, Files, Format, Parquet, Shards};
use feedrail::prelude::*;
use feedrail::{ErrorKind, Result, ResumablePipeline};

pub use arrays::{AnyArray, VALUES, choose_one};
use arrays::{AnyDataset, Columns};
pub use flags::DataFlags;
pub use media_files::{LABEL, MediaFiles};
pub use order::Order;
pub use splits::open_each_split;

use crate::failure::{misplaced_field, names_call, wrong_call};
use crate::media::Medium;
use crate::value::Value;
use crate::{terminal, words};

/// Records are counted by reading them if their files are on disk and have no more bytes than this.
const COUNTED_BYTES: u64 = 64 << 20;
/// Parquet and Arrow say how many rows they have, which takes a read or more for each file.
const COUNTED_TABLES: usize = 1024;

#[derive(Clone)]
pub struct Data {
    pub flags: DataFlags,
    pub format: FileFormat,
    /// The files that are read.
    pub files: Files,
    pub source: Source,
    /// If any are given, only these columns of Parquet or Arrow are read.
    columns: Option<Vec<String>>,
}

#[derive(Clone)]
pub enum Source {
    /// Records that are read from one file after another.
    Stream,
    Arrays(Arc<[AnyArray]>),
    /// Documents, or windows if a width is given.
    Tokens(Arc<AnyDataset>),
    Media(Arc<MediaFiles>),
}

impl Data {
    pub fn open(flags: &DataFlags) -> Result<Self> {
        let mut flags = flags.clone();
        let listed = flags.list()?;
        let data = Self::among(&listed, flags)?;
        if let (Source::Media(media), None) = (&data.source, &data.flags.split)
            && media.folder.is_some()
            && media.classes.is_empty()
            && let Ok(splits @ [_, _, ..]) = data.files.splits().as_deref()
        {
            let splits = words::listed(splits);
            let warning = format!(
                "the splits {splits} are taken together, with no labels; choose one with --split NAME"
            );
            terminal::tell("warning", &warning);
        }
        Ok(data)
    }

    /// Opens those of the `listed` files that the flags choose.
    pub fn among(listed: &Files, flags: DataFlags) -> Result<Self> {
        use FileFormat::*;
        let files = flags.narrow(listed)?;
        let format = flags.format_of(&files)?;
        flags.options.in_rust(format)?;
        if !flags.field.is_empty() && format != JsonLines {
            return Err(misplaced_field(format_args!("the data is {format:?}")));
        }
        let root = Some(&*flags.pattern).filter(|it| it.is_dir() && flags.several().is_none());
        let media = |medium| MediaFiles::open(medium, root, &files, listed).map(Arc::new);
        let source = match (format, flags.dtype) {
            (Image, _) => Source::Media(media(Medium::Image)?),
            (Audio, _) => Source::Media(media(Medium::Sound)?),
            (Array | Npz | Safetensors, _) => {
                Source::Arrays(AnyArray::all(&files, format, flags.array.as_deref())?.into())
            }
            (Tokens, Some(dtype)) => {
                Source::Tokens(arrays::windows(&files, dtype.width(), flags.window)?.into())
            }
            (Tokens, None) => {
                Source::Tokens(arrays::documents(&files).map_err(lacks_width)?.into())
            }
            (Megatron, _) => Source::Tokens(arrays::documents(&files)?.into()),
            _ => Source::Stream,
        };
        Ok(Self {
            files: match source {
                Source::Media(_) => files,
                _ => files.for_format(format)?,
            },
            flags,
            format,
            source,
            columns: None,
        })
    }

    pub fn is_stream(&self) -> bool {
        matches!(self.source, Source::Stream)
    }

    pub fn is_columnar(&self) -> bool {
        matches!(self.format, FileFormat::Parquet | FileFormat::Arrow)
    }

    pub fn is_for_training(&self) -> bool {
        (self.flags.split.as_ref()).is_some_and(|name| name.starts_with("train"))
    }

    pub fn is_remote(&self) -> bool {
        (self.files.paths()).any(|path| path.to_string_lossy().contains("://"))
    }

    /// What a report calls the one column of records that have no fields.
    pub fn name_of_whole(&self) -> &'static str {
        if self.format == FileFormat::Text {
            "text"
        } else {
            "value"
        }
    }

    /// The size of each file that is read.
    pub fn sizes(&self) -> Vec<u64> {
        let size = |path: &std::path::PathBuf| path.metadata().map_or(0, |found| found.len());
        match &self.source {
            Source::Media(media) => media.paths.iter().map(size).collect(),
            // An index that is named alone stands for its tokens too.
            _ if self.format == FileFormat::Megatron => {
                let listed = HashSet::<_>::from_iter(self.files.paths());
                let tokens = self.files.paths().map(|path| path.with_extension("bin"));
                let tokens = tokens.filter(|path| !listed.contains(&**path) && path.is_file());
                self.files
                    .sizes()
                    .chain(tokens.map(|path| size(&path)))
                    .collect()
            }
            _ => self.files.sizes().collect(),
        }
    }

    /// A stream's records from some of its files.
    pub fn slice(&self, files: std::ops::Range<usize>) -> Self {
        Self {
            files: self.files.slice(files),
            ..self.clone()
        }
    }

    /// The same records, which need have no other fields than these.
    pub fn with_only(&self, columns: Vec<String>) -> Self {
        Self {
            columns: Some(columns),
            ..self.clone()
        }
    }

    pub fn records(&self) -> Result<ResumablePipeline<Value>> {
        self.records_in(Order::default(), tar::whole)
    }

    pub fn records_in(&self, order: Order, view: tar::View) -> Result<ResumablePipeline<Value>> {
        if let Some(dataset) = self.dataset()? {
            return Ok(order.of_dataset(dataset).boxed_resumable());
        }
        let (options, files, columns) = (&self.flags.options, &self.files, self.columns.iter());
        Ok(match self.format {
            FileFormat::Parquet => {
                let rows = columns.fold(options.parquet(files)?, Parquet::columns);
                order.of_stream(rows).boxed_resumable()
            }
            FileFormat::Arrow => {
                let rows = columns.fold(options.arrow(files)?, Arrow::columns);
                order.of_stream(rows).boxed_resumable()
            }
            FileFormat::JsonLines => {
                let records = options.json(files, &self.flags.field)?;
                order.of_stream(records).boxed_resumable()
            }
            FileFormat::Csv => order.of_stream(options.csv(files)?).boxed_resumable(),
            FileFormat::WebDataset => {
                let samples = order.of_stream(options.tar(files)?);
                samples.try_par_map(view).boxed_resumable()
            }
            _ => {
                let lines = order.of_stream(options.text(files)?);
                lines.map(Value::Text).boxed_resumable()
            }
        })
    }

    fn dataset(&self) -> Result<Option<AnyDataset>> {
        Ok(Some(match &self.source {
            Source::Stream => return Ok(None),
            Source::Tokens(tokens) => Box::new(tokens.clone()),
            Source::Media(media) => Box::new(media.clone()),
            Source::Arrays(arrays) => {
                let columns = Columns(arrays.clone());
                columns.check()?;
                Box::new(columns)
            }
        }))
    }

    /// The number of records, good or bad, if that is quickly found.
    pub fn count(&self) -> Option<u64> {
        fn counted<F: Format>(reader: Result<Shards<F>>) -> Option<u64> {
            reader.ok()?.shard(Rank::default()).pipeline().remaining()
        }
        if let Some(dataset) = self.dataset().ok()? {
            return Some(dataset.len() as u64);
        }
        let (options, files) = (&self.flags.options, &self.files);
        let is_cheap = match self.is_columnar() {
            true => files.paths().len() <= COUNTED_TABLES,
            false => !self.is_remote() && files.sizes().sum::<u64>() <= COUNTED_BYTES,
        };
        match self.format {
            _ if !is_cheap => None,
            FileFormat::Parquet => counted(options.parquet::<Value>(files)),
            FileFormat::Arrow => counted(options.arrow::<Value>(files)),
            FileFormat::JsonLines => counted(options.json::<Value>(files, &self.flags.field)),
            FileFormat::Csv => counted(options.csv::<Value>(files)),
            FileFormat::WebDataset => counted(options.tar(files)),
            _ => counted(options.text(files)),
        }
    }
}

/// Raw ids have no index, and their files do not say how wide they are.
fn lacks_width(error: feedrail::Error) -> feedrail::Error {
    let message = error.to_string();
    match error.kind() != ErrorKind::Io && names_call(&message, "Tokens") {
        true => wrong_call(format!(
            "{message}; here, give the width of raw ids, such as --dtype u16"
        )),
        false => error,
    }
}
