//! Readers for the files that trainers have, on disk or in an object store.
//!
//! | Data | Reader | It is a |
//! |---|---|---|
//! | tar shards | [`WebDataset`] | [`Shards`] |
//! | JSON Lines, text, CSV | [`JsonLines`], [`TextLines`], [`Csv`] | `Shards` |
//! | Parquet | `Parquet`, with the `parquet` feature | `Shards` |
//! | Arrow IPC, `save_to_disk` folders | `Arrow`, with the `arrow` feature | `Shards` |
//! | a format of your own | [`Custom`], with a [`RecordFormat`] | `Shards` |
//! | `.npy`, IDX (MNIST) | [`Array`] | [`Dataset`](crate::Dataset) |
//! | safetensors, `.npz` | [`Arrays`] | `Array` for each name |
//! | token ids | [`Tokens`] | `Dataset`, of windows or documents |
//! | Megatron's `.bin` and `.idx` | [`Megatron`]; [`TokenWriter`] writes them | `Dataset`, of documents or windows |
//!
//! `Shards` also make a `Dataset`, with [`Shards::indexed`], and tables make batches directly, with
//! [`Shards::tensors`].
//!
//! Each opens a path, a folder or a pattern: see [`Files`].
//! `docs/formats.md` has the limits, and leads to each format's rules.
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
//! let mut stars = reviews.pipeline().map(|review| review.stars);
//! assert_eq!(stars.blocking().sum::<Result<u8, _>>()?, 18);
//! # Ok::<(), feedrail::BoxError>(())
//! ```

#![allow(
    missing_debug_implementations,
    reason = "the types of readers and stages cannot be named outside the crate"
)]

mod arrays;
#[cfg(feature = "arrow")]
mod arrow;
#[cfg(feature = "arrow")]
mod columnar;
mod csv;
mod custom;
mod decimals;
mod detect;
mod fields;
pub(crate) mod folder;
mod grouping;
mod json;
pub(crate) mod magic;
#[cfg(feature = "parquet")]
mod parquet;
mod shards;
mod spelling;
mod tensors;
mod text;
mod webdataset;

pub use arrays::{
    Array, Arrays, Documents, Megatron, Number, TokenWidth, TokenWriter, Tokens, Windows,
};
#[cfg(feature = "arrow")]
pub use arrow::Arrow;
pub use csv::Csv;
pub use custom::{Custom, RecordFormat};
pub use detect::FileFormat;
pub use folder::{Files, IntoFiles};
pub use json::JsonLines;
#[cfg(feature = "remote")]
pub use object_store;
#[cfg(feature = "parquet")]
pub use parquet::Parquet;
pub use shards::{Format, Shards};
pub use tensors::{Select, SelectAt, Selection, WindowSelection};
pub use text::TextLines;
pub use webdataset::{Sample, WebDataset};

#[cfg(feature = "remote")]
pub use crate::io::RemoteOptions;
