//! Readers for the files that trainers have, on disk or in an object store.
//!
//! | Data | Reader | It is a |
//! |---|---|---|
//! | tar shards | [`WebDataset`] | [`Shards`] |
//! | JSON Lines, text, CSV | [`JsonLines`], [`TextLines`], [`Csv`] | `Shards` |
//! | Parquet | `Parquet`, with the `parquet` feature | `Shards` |
//! | `.npy`, IDX (MNIST) | [`Array`] | [`Dataset`](crate::Dataset) |
//! | token ids | [`Tokens`] | `Dataset`, of windows or documents |
//!
//! Each opens a path, a folder or a pattern: see [`Files`].
//! `docs/formats.md` has each format's rules and limits.
//!
//! ```
//! use feedrail::formats::JsonLines;
//!
//! #[derive(serde::Deserialize)]
//! struct Review { stars: u8 }
//!
//! # let folder = tempfile::tempdir()?;
//! # std::fs::write(folder.path().join("a.jsonl"), "{\"stars\": 4}\n{\"stars\": 5}\n")?;
//! # let pattern = folder.path().join("*.jsonl");
//! let reviews = JsonLines::<Review>::open(pattern)?.shuffle().epochs(2);
//! let mut stars = reviews.pipeline().shuffle(1000).map(|review| review.stars);
//! assert_eq!(stars.blocking().sum::<Result<u8, _>>()?, 18);
//! # Ok::<(), feedrail::BoxError>(())
//! ```

mod arrays;
mod cell;
mod csv;
mod detect;
mod files;
mod input;
mod json;
#[cfg(feature = "parquet")]
mod parquet;
#[cfg(feature = "remote")]
mod remote;
mod shards;
mod text;
mod webdataset;

pub use arrays::{Array, Documents, Number, TokenWidth, Tokens, Windows};
pub use csv::Csv;
pub use detect::FileFormat;
pub use files::{Files, IntoFiles};
#[cfg(feature = "vision")]
pub(crate) use files::{entries, walk};
pub use json::JsonLines;
#[cfg(feature = "remote")]
pub use object_store;
#[cfg(feature = "parquet")]
pub use parquet::Parquet;
pub use shards::{Format, Shards};
pub use text::TextLines;
pub use webdataset::{Sample, WebDataset};

use crate::error::{BoxError, Error, ErrorKind};

/// One record is bad, and the rest can be read.
pub(crate) fn bad_sample(cause: impl Into<BoxError>) -> Error {
    Error::new(ErrorKind::BadSample, cause)
}

/// What follows cannot be read either, so this cannot be skipped.
fn unreadable(cause: impl Into<BoxError>) -> Error {
    Error::new(ErrorKind::Source, cause)
}
