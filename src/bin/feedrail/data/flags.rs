//! The flags that say which files to read, and how.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use feedrail::formats::{FileFormat, Files, TokenWidth};
use feedrail::{ErrorKind, Place, Result};

use super::image_options::ImageOptions;
use super::options::Options;
use crate::failure::wrong_call;

/// What follows a prefix in the name of an index, as Megatron writes one and as `tokenize` does.
const INDEX_ENDINGS: [&str; 2] = [".idx", "-[0-9][0-9][0-9][0-9][0-9].idx"];

#[derive(Args, Clone)]
pub struct DataFlags {
    /// A file, a folder, a pattern, a URL, or the prefix of token shards
    #[arg(value_name = "DATA")]
    pub pattern: PathBuf,

    /// More files or folders, as a shell makes of a pattern
    #[arg(value_name = "MORE")]
    more: Vec<PathBuf>,

    /// Read this config of the data set's README, and not the default one
    #[arg(long, value_name = "NAME")]
    pub config: Option<String>,

    /// Read only this split, such as train or val
    #[arg(long, value_name = "NAME")]
    pub split: Option<String>,

    /// The format, if the content and the name do not tell
    #[arg(long, value_name = "F", ignore_case = true)]
    format: Option<Format>,

    /// The list that holds the records of a JSON object; repeat it for one that lies deeper
    #[arg(long, value_name = "NAME")]
    pub field: Vec<String>,

    /// The array to read from safetensors or .npz files
    #[arg(long, value_name = "NAME", conflicts_with = "dtype")]
    pub array: Option<String>,

    /// The width of token ids, which are then read in windows
    #[arg(long)]
    pub dtype: Option<Dtype>,

    /// Tokens in a window; the last may have fewer
    #[arg(long, value_name = "N", default_value_t = 2048)]
    pub window: usize,

    #[command(flatten)]
    pub options: Options,

    #[command(flatten)]
    pub images: ImageOptions,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    #[value(alias = "tar")]
    Webdataset,
    #[value(alias = "json", alias = "ndjson")]
    Jsonl,
    #[value(alias = "txt", alias = "lines")]
    Text,
    #[value(alias = "tsv")]
    Csv,
    Parquet,
    #[value(alias = "feather")]
    Arrow,
    #[value(alias = "idx", alias = "npz", alias = "safetensors")]
    Npy,
    Tokens,
    Megatron,
    #[value(alias = "images")]
    Image,
    #[value(alias = "sound")]
    Audio,
}

/// Each format that can be detected, and the flag for it. The first for a flag is the usual one.
const FORMATS: [(FileFormat, Format); 13] = [
    (FileFormat::WebDataset, Format::Webdataset),
    (FileFormat::JsonLines, Format::Jsonl),
    (FileFormat::Text, Format::Text),
    (FileFormat::Csv, Format::Csv),
    (FileFormat::Parquet, Format::Parquet),
    (FileFormat::Arrow, Format::Arrow),
    (FileFormat::Array, Format::Npy),
    (FileFormat::Npz, Format::Npy),
    (FileFormat::Safetensors, Format::Npy),
    (FileFormat::Tokens, Format::Tokens),
    (FileFormat::Megatron, Format::Megatron),
    (FileFormat::Image, Format::Image),
    (FileFormat::Audio, Format::Audio),
];

#[derive(Clone, Copy, ValueEnum)]
pub enum Dtype {
    U8,
    U16,
    U32,
    U64,
    I16,
    I32,
    I64,
}

impl Dtype {
    pub fn width(self) -> TokenWidth {
        match self {
            Self::U8 => TokenWidth::U8,
            Self::U16 => TokenWidth::U16,
            Self::U32 => TokenWidth::U32,
            Self::U64 => TokenWidth::U64,
            Self::I16 => TokenWidth::I16,
            Self::I32 => TokenWidth::I32,
            Self::I64 => TokenWidth::I64,
        }
    }
}

impl DataFlags {
    /// All the paths, if more than one is given.
    pub fn several(&self) -> Option<impl Iterator<Item = &PathBuf>> {
        (!self.more.is_empty()).then(|| [&self.pattern].into_iter().chain(&self.more))
    }

    /// Lists all the files, of any config and split. A prefix becomes the pattern of its indices.
    pub fn list(&mut self) -> Result<Files> {
        if let Some(paths) = self.several() {
            let paths = Vec::from_iter(paths);
            if let Some(url) = paths.iter().find(|it| it.to_string_lossy().contains("://")) {
                let url = Place::file(url);
                return Err(wrong_call(format!(
                    "{url}: join a URL to others with `::`, in one argument"
                )));
            }
            return Files::from_paths(paths).map_err(|error| wrong_call(error.to_string()));
        }
        Files::find(&self.pattern).or_else(|error| {
            // A server that is out of reach says nothing of the name.
            let is_url = self.pattern.to_string_lossy().contains("://");
            if is_url && error.kind() == ErrorKind::Io {
                return Err(error);
            }
            let found = INDEX_ENDINGS.iter().find_map(|ending| {
                let mut index = self.pattern.clone().into_os_string();
                index.push(ending);
                Some((Files::find(&index).ok()?, index))
            });
            let (files, index) = found.ok_or_else(|| match is_url {
                true => error,
                false => wrong_call(error.to_string()),
            })?;
            self.pattern = index.into();
            Ok(files)
        })
    }

    /// Keeps the files of the config and the split, where those are given.
    pub fn narrow(&self, listed: &Files) -> Result<Files> {
        let mut files = listed.clone();
        if let Some(config) = &self.config {
            files = files.config(config)?;
        }
        if let Some(split) = &self.split {
            files = files.split(split)?;
        }
        if self.config.is_some() || self.split.is_some() {
            // This fails if it is open which files those are.
            files.splits()?;
        }
        Ok(files)
    }

    pub fn format_of(&self, files: &Files) -> Result<FileFormat> {
        let implied =
            (self.dtype.map(|_| Format::Tokens)).or(self.array.as_ref().map(|_| Format::Npy));
        let Some(stated) = self.format.or(implied) else {
            let is_named = |path| FileFormat::detect(path, &[]).is_some();
            return files.format().map_err(|error| match error.kind() {
                ErrorKind::Source if !files.paths().any(is_named) => {
                    wrong_call(format!("{error}; give --format"))
                }
                _ => error,
            });
        };
        let meant = FORMATS.iter().filter(|(_, flag)| *flag == stated);
        let meant = Vec::from_iter(meant.map(|&(format, _)| format));
        let detected = (meant.len() > 1).then(|| files.format().ok()).flatten();
        Ok(detected.filter(|it| meant.contains(it)).unwrap_or(meant[0]))
    }
}
