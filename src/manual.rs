//! The manual's pages, so that their snippets are doctests. `tests/programs/manual.rs` checks that
//! none is left out.

#[doc = include_str!("../README.md")]
struct Readme;

#[doc = include_str!("../CHANGELOG.md")]
struct Changelog;

#[doc = include_str!("../docs/README.md")]
struct Index;

#[cfg(feature = "formats")]
#[doc = include_str!("../docs/architecture.md")]
struct Architecture;

#[cfg(all(feature = "formats", feature = "tokenize"))]
#[doc = include_str!("../docs/arrays.md")]
struct Arrays;

#[cfg(all(feature = "audio", feature = "parquet", feature = "tokenize"))]
#[doc = include_str!("../docs/audio.md")]
struct Audio;

#[doc = include_str!("../docs/checkpoints.md")]
struct Checkpoints;

#[cfg(feature = "formats")]
#[doc = include_str!("../docs/command.md")]
struct Command;

#[doc = include_str!("../docs/controller.md")]
struct Controller;

#[cfg(feature = "parquet")]
#[doc = include_str!("../docs/episodes.md")]
struct Episodes;

#[cfg(feature = "vision")]
#[doc = include_str!("../docs/kernels.md")]
struct Kernels;

#[cfg(feature = "parquet")]
#[doc = include_str!("../docs/folders.md")]
struct Folders;

#[cfg(feature = "parquet")]
#[doc = include_str!("../docs/fields.md")]
struct Fields;

#[cfg(feature = "parquet")]
#[doc = include_str!("../docs/formats.md")]
struct Formats;

#[cfg(feature = "dlpack")]
#[doc = include_str!("../docs/frameworks.md")]
struct Frameworks;

#[doc = include_str!("../docs/gpu.md")]
struct Gpu;

#[cfg(feature = "cuda")]
#[doc = include_str!("../docs/graphs.md")]
struct Graphs;

#[cfg(all(feature = "parquet", feature = "tokenize", feature = "vision"))]
#[doc = include_str!("../docs/images.md")]
struct Images;

#[cfg(all(feature = "formats", feature = "tokenize"))]
#[doc = include_str!("../docs/language-models.md")]
struct LanguageModels;

#[doc = include_str!("../docs/performance.md")]
struct Performance;

#[doc = include_str!("../docs/pytorch.md")]
struct PyTorch;

#[cfg(feature = "parquet")]
#[doc = include_str!("../docs/ranks.md")]
struct Ranks;

#[cfg(all(feature = "parquet", feature = "remote"))]
#[doc = include_str!("../docs/remote.md")]
struct Remote;

#[doc = include_str!("../docs/sources.md")]
struct Sources;

#[doc = include_str!("../docs/stages.md")]
struct Stages;

#[doc = include_str!("../docs/stats.md")]
struct Stats;

#[cfg(feature = "parquet")]
#[doc = include_str!("../docs/tables.md")]
struct Tables;

#[cfg(feature = "formats")]
#[doc = include_str!("../docs/tar.md")]
struct Tar;

#[cfg(feature = "formats")]
#[doc = include_str!("../docs/text.md")]
struct Text;

#[doc = include_str!("../docs/tokio.md")]
struct Tokio;

#[cfg(feature = "formats")]
#[doc = include_str!("../docs/tour.md")]
struct Tour;
