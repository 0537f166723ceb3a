//! Readers for the files that trainers have, on disk or in an object store.
//!
//! | Data | Reader | It is a |
//! |---|---|---|
//! | tar shards | [`WebDataset`] | [`Shards`] |
//! | JSON Lines, text, CSV | [`JsonLines`], [`TextLines`], [`Csv`] | `Shards` |
//! | Parquet | `Parquet`, with the `parquet` feature | `Shards` |
//! | a format of your own | [`Custom`], with a [`RecordFormat`] | `Shards` |
//! | `.npy`, IDX (MNIST) | [`Array`] | [`Dataset`](crate::Dataset) |
//! | token ids | [`Tokens`] | `Dataset`, of windows or documents |
//!
//! `Shards` also make a `Dataset`, with [`Shards::indexed`], and tables make batches directly, with
//! [`Shards::tensors`].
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
//! let reviews = JsonLines::<Review>::open(pattern)?.blocks().shuffle().epochs(2);
//! let mut stars = reviews.pipeline().shuffle(1000).map(|review| review.stars);
//! assert_eq!(stars.blocking().sum::<Result<u8, _>>()?, 18);
//! # Ok::<(), feedrail::BoxError>(())
//! ```

#![allow(
    missing_debug_implementations,
    reason = "the types of readers and stages cannot be named outside the crate"
)]

mod arrays;
mod cell;
mod csv;
mod custom;
mod detect;
mod json;
pub(crate) mod magic;
#[cfg(feature = "parquet")]
mod parquet;
mod shards;
pub(crate) mod splits;
mod tensors;
mod text;
mod webdataset;

pub use arrays::{Array, Documents, Number, TokenWidth, Tokens, Windows};
pub use csv::Csv;
pub use custom::{Custom, RecordFormat};
pub use detect::FileFormat;
pub use json::JsonLines;
#[cfg(feature = "remote")]
pub use object_store;
#[cfg(feature = "parquet")]
pub use parquet::Parquet;
pub use shards::{Format, Shards};
pub use tensors::{Select, Selection};
pub use text::TextLines;
pub use webdataset::{Sample, WebDataset};

#[cfg(feature = "remote")]
pub use crate::io::RemoteOptions;
pub use crate::io::{Files, IntoFiles};
