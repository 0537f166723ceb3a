//! Data pipelines for ML trainers, which never lose or repeat a sample.
//!
//! A [`Pipeline`] is a [`futures::Stream`] of batches. It is read ahead in the
//! background, steered by a [`Controller`], and saved and restored exactly with a
//! [`Checkpoint`]. It works under any async runtime, or none.
//!
//! ```
//! use feedrail::prelude::*;
//!
//! let samples = InMemory::from_iter((0..100u8).map(|label| ([0.5f32; 8], label)));
//! let mut train = samples
//!     .shuffle().epochs(3)
//!     .pipeline().seed(7)
//!     .with_rng().par_map(|((x, label), mut rng)| (x.map(|x| x + rng.f32()), label))
//!     .batch(32).collate()
//!     .prefetch(4);
//!
//! // In async code: `train.next().await`.
//! while let Some(batch) = train.blocking_next() {
//!     let (x, labels) = batch?;
//!     assert_eq!(x.shape(), [labels.len(), 8]);
//! }
//! assert_eq!(train.checkpoint().step(), 12);
//! # Ok::<(), feedrail::Error>(())
//! ```
//!
//! # A tour by task
//!
//! Every name is at the crate's root, and stands below under its task. The [`prelude`] has the
//! common ones. The manual, which starts at `docs/README.md` in the repository, has a program for
//! each task.
//!
//! A badge such as <span class="stab portability"><code>cuda</code></span> names the
//! [feature](#features) that an item needs.
//!
//! ## Starting from your data
//!
//! - [`Loader`] makes shuffled batches of a data set in one call, as torch's `DataLoader` does.
//!   [`LoaderOptions`] reads its settings from a file.
//! - [`formats`] <span class="stab portability"><code>formats</code></span> reads text, JSON, CSV,
//!   Parquet, Arrow, tar shards, arrays and token files. Raw content comes as [`Bytes`].
//! - [`vision`] <span class="stab portability"><code>vision</code></span> decodes and augments
//!   images.
//! - [`audio`] <span class="stab portability"><code>audio</code></span> decodes sound, and makes
//!   log-mel frames of it.
//! - [`Dataset`] is for data whose samples can be loaded by index. Implement it, or use
//!   [`InMemory`], or [`from_fn`], which makes a [`FromFn`].
//! - [`AsyncDataset`] is the same, for data that takes a request for each sample.
//! - [`Source`] is for sequential data that can seek. It opens a [`SourceStream`].
//! - [`StreamPipelineExt`] and [`IteratorPipelineExt`] start from any stream or iterator, and
//!   `Pipeline::from` from a tokio channel. Such a pipeline has no checkpoints.
//!
//! ## Choosing and ordering samples
//!
//! - A [`Plan`] says in what order a data set is read, and for how many epochs.
//! - A data set's methods make other data sets: a [`Subset`], a [`Concat`], a [`Zip`] or a
//!   [`Mapped`].
//! - A [`Cache`] keeps samples that are costly to load.
//!
//! ## Building a pipeline
//!
//! - [`Pipeline`] has the adaptors, such as [`par_map`](Pipeline::par_map),
//!   [`batch`](Pipeline::batch) and [`prefetch`](Pipeline::prefetch).
//! - [`Rng`] is a sample's own random generator, from [`with_rng`](Pipeline::with_rng). It can draw
//!   from any [`UniformRange`].
//! - [`mix`] draws from several pipelines by weight. [`zip`] pairs two, and [`chain`],
//!   [`interleave`] and [`merge`] join any number.
//! - [`group_by`](Pipeline::group_by) gathers neighbours by a key, and
//!   [`windows`](Pipeline::windows) slides over them.
//! - A [`ReplayBuffer`] keeps the newest items of a live feed, to learn from.
//!
//! ## Holding a pipeline in a struct
//!
//! - [`ResumablePipeline`] and [`BoxPipeline`] name any pipeline, with checkpoints or without.
//! - [`Stage`] is the bound for a function that takes any pipeline. Add [`Resume`] if it needs
//!   checkpoints, or [`RandomAccess`] if it replaces bad samples.
//!
//! ## Writing a stage
//!
//! - A [`Combinator`] takes any number of items and gives any number. The pipeline keeps its items
//!   in a [`Held`], and so can resume it.
//! - [`assert_resumes_everywhere`] tests that, by restoring a pipeline at every position.
//!
//! ## Making batches
//!
//! - [`Collate`] stacks samples into a [`Tensor`] of any [`Element`]. With [`half`]
//!   <span class="stab portability"><code>half</code></span>, that may be `f16` or `bf16`.
//! - [`sample!`] defines a struct whose batches keep the names of its fields. [`HostBatch`] is the
//!   type of a sample's batch, and [`BatchOf`] that of a data set's.
//! - [`Padded`] and [`PaddedRows`] pad samples of uneven length. [`JaggedRows`] puts them end to
//!   end, in a [`Jagged`].
//! - [`pack_by`](Pipeline::pack_by) fills each batch up to a cost. A [`BatchedDataset`] plans such
//!   batches ahead, for exact epochs.
//! - [`Buffers`] is the pool that batches are allocated from. A [`Row`] is a sample that is written
//!   straight into its batch.
//!
//! ## Tokenising and packing text
//!
//! - [`Tokenizer`] <span class="stab portability"><code>tokenize</code></span> turns text into
//!   token ids. It puts a [`Chat`] or a [`Preference`] through the model's template, and makes a
//!   [`Pair`] of two texts, which a [`Truncation`] cuts.
//! - [`Labelled`] pads a row of tokens and its labels.
//! - [`pack`](Pipeline::pack) joins documents into [`Packed`] rows, which collate to a
//!   [`PackedBatch`]. A [`Document`] brings a loss mask along.
//! - A [`PackedDataset`] packs whole documents for exact epochs. [`TooLong`] says what becomes of
//!   one that does not fit in a row.
//!
//! ## Taking and steering batches
//!
//! - [`Blocking`] is a pipeline as an iterator, and a [`View`] borrows one epoch of it, or some
//!   steps.
//! - A [`Controller`] pauses, limits, drains or stops it, and a [`ControllerGroup`] steers several.
//!   A [`Status`] says why it has ended.
//! - A [`Task`] runs a pipeline in the background, into any sink. [`ChannelSink`] makes a sink of a
//!   tokio channel.
//!
//! ## Saving and resuming
//!
//! - A [`Checkpoint`] is the position just after the last batch that was delivered.
//! - A [`CheckpointFolder`] keeps the checkpoints of all ranks, with bytes of your own, and finds
//!   the newest [`SavedStep`] that is whole.
//!
//! ## Sharing data among processes
//!
//! - A [`Rank`] is one process of a job, and [`Plan::shard`] gives it its share. [`MarkPads`] flags
//!   the samples that only fill a last step.
//! - [`lanes`] shares a pipeline that filters or packs, by building it once for each [`Lane`].
//!
//! ## Feeding a GPU
//!
//! These also run on the host, with no feature. A real GPU needs
//! <span class="stab portability"><code>cuda</code></span>.
//!
//! - A [`Device`] is a GPU or the host. [`to_device`](Pipeline::to_device) copies each batch there,
//!   as [`DeviceTensor`]s, and [`DeviceBatch`] is the type of the result.
//! - A [`DeviceSink`] runs your step on each batch. A [`Readback`] brings a result back, and a
//!   [`Fence`] waits for work to end.
//! - [`CudaRef`] and [`CudaMut`] <span class="stab portability"><code>cuda</code></span> lend a
//!   tensor to a kernel that you launch with [`cudarc`].
//! - [`Transfer`] sends a batch type of your own, through an [`Upload`]. [`scatter`] and
//!   [`broadcast`] send one to several devices.
//! - A [`Resident`] data set lives on the device, which gathers each [`ResidentSample`] of a
//!   [`ResidentBatch`]. [`DeferredRows`] get their labels there.
//! - A [`GraphStep`] replays a step as a CUDA graph, on a [`FixedBatch`]. For that, a batch type of
//!   your own implements [`ListTensors`], which fills a [`TensorList`].
//!
//! ## Handing batches to a framework
//!
//! - [`MapTensors`] converts a batch to the tensors of a [`Framework`], and [`FrameworkBatch`] is
//!   the type of the result. The packages `feedrail-candle` and `feedrail-burn` each have a
//!   `Framework`.
//! - [`Dlpack`] <span class="stab portability"><code>dlpack</code></span> makes a [`DlpackTensor`],
//!   for torch or numpy.
//!
//! ## Handling errors
//!
//! - An [`Error`] has an [`ErrorKind`], and the [`Place`] of the sample at fault. [`Result`]
//!   defaults to it.
//! - A closure may return any [`BoxError`], and [`ok`] spells that type out. A [`Retry`] tries it
//!   again.
//! - [`warnings`] lists what did not stop the run, and [`print_warnings`] says whether to print
//!   those.
//!
//! ## Finding the bottleneck
//!
//! - [`Stats`] names the stage that holds the trainer up, and has [`StageStats`] for each.
//! - A [`ProgressBar`] <span class="stab portability"><code>progress</code></span> shows it as the
//!   run goes, with the rate and the time left.
//! - A [`Timeline`] records what each thread does.
//! - [`set_cores`] sets how many cores feedrail plans for.
//!
//! # Features
//!
//! `cuda`, `formats` and `zstd` are on by default. Every feature that reads files turns `formats`
//! on.
//!
//! - `arrow`: Arrow IPC streams and files.
//! - `audio`: WAV, FLAC, MP3, Ogg Vorbis and Opus, resampling and log-mel frames.
//! - `bzip2`, `xz`, `zstd`: files that are compressed in that way.
//! - `cli`: the `feedrail` command. It turns on every feature that reads files.
//! - `cuda`: NVIDIA GPUs. It loads the driver at run time, so it builds with no toolkit and runs
//!   with no GPU.
//! - `dlpack`: exporting tensors through DLPack.
//! - `formats`: WebDataset, JSON, text, CSV, arrays and token files, plain or gzipped. It turns
//!   `half` on.
//! - `half`: tensors of `f16` and `bf16`.
//! - `parquet`: Parquet files. It turns `arrow` on.
//! - `progress`: a progress bar, drawn with indicatif.
//! - `remote`: files at `s3://`, `hf://` and `http(s)://`, or in any store of `object_store`.
//! - `tokenize`: texts and chats to token ids, by a Hugging Face model's files.
//! - `vision`: JPEG, PNG, WebP, BMP, GIF, TIFF and PPM, and augmentation.
//!
// Where a feature is off, the links to its items lead to the list of features.
#![cfg_attr(not(feature = "audio"), doc = "[`audio`]: #features")]
#![cfg_attr(not(feature = "cuda"), doc = "[`CudaMut`]: #features")]
#![cfg_attr(not(feature = "cuda"), doc = "[`CudaRef`]: #features")]
#![cfg_attr(not(feature = "cuda"), doc = "[`cudarc`]: #features")]
#![cfg_attr(not(feature = "dlpack"), doc = "[`Dlpack`]: #features")]
#![cfg_attr(not(feature = "dlpack"), doc = "[`DlpackTensor`]: #features")]
#![cfg_attr(not(feature = "formats"), doc = "[`formats`]: #features")]
#![cfg_attr(not(feature = "half"), doc = "[`half`]: #features")]
#![cfg_attr(not(feature = "progress"), doc = "[`ProgressBar`]: #features")]
#![cfg_attr(not(feature = "tokenize"), doc = "[`Chat`]: #features")]
#![cfg_attr(not(feature = "tokenize"), doc = "[`Pair`]: #features")]
#![cfg_attr(not(feature = "tokenize"), doc = "[`Preference`]: #features")]
#![cfg_attr(not(feature = "tokenize"), doc = "[`Tokenizer`]: #features")]
#![cfg_attr(not(feature = "tokenize"), doc = "[`Truncation`]: #features")]
#![cfg_attr(not(feature = "vision"), doc = "[`vision`]: #features")]
#![cfg_attr(docsrs, feature(doc_cfg))]

// Rustdoc lists methods in the order of their modules, so the basic ones of `Pipeline` come first.
mod pipeline;

mod sequence;

#[cfg(feature = "audio")]
pub mod audio;
mod checkpoint;
mod combinator;
mod control;
mod dataset;
mod device;
mod error;
mod exec;
#[cfg(feature = "formats")]
pub mod formats;
#[cfg(feature = "formats")]
mod io;
mod kernels;
mod loader;
#[cfg(doctest)]
mod manual;
#[cfg(any(feature = "audio", feature = "vision"))]
mod media;
mod outlined;
mod protocol;
mod rank;
mod rng;
mod source;
mod stages;
mod stats;
mod sync;
mod tensor;
#[cfg(feature = "tokenize")]
mod tokenizer;
#[cfg(feature = "vision")]
pub mod vision;

pub use bytes::Bytes;
pub use checkpoint::{Checkpoint, CheckpointFolder, SavedStep};
pub use combinator::{Combinator, Held};
#[cfg(feature = "progress")]
pub use control::ProgressBar;
pub use control::{Controller, ControllerGroup, Status};
#[cfg(feature = "cuda")]
pub use cudarc;
pub use dataset::{
    AsyncDataset, BatchOf, Cache, Concat, Dataset, FromFn, InMemory, Mapped, MarkPads, Plan,
    Subset, Zip, from_fn,
};
#[cfg(feature = "cuda")]
pub use device::{CudaMut, CudaRef};
pub use device::{
    Device, DeviceBatch, DeviceSink, DeviceTensor, Fence, HostBatch, Readback, Resident,
    ResidentBatch, ResidentSample, Transfer, Upload, broadcast, scatter,
};
#[cfg(feature = "dlpack")]
pub use device::{Dlpack, DlpackTensor};
pub use device::{FixedBatch, GraphStep, ListTensors, TensorList};
pub use device::{Framework, FrameworkBatch, MapField, MapTensors};
pub use error::{BoxError, Error, ErrorKind, Place, Result, ok, print_warnings, warnings};
pub use exec::{Retry, set_cores};
#[cfg(feature = "half")]
pub use half;
pub use loader::{Loader, LoaderOptions};
pub use pipeline::{
    Blocking, BoxPipeline, ChannelSink, IteratorPipelineExt, Pipeline, ResumablePipeline,
    StreamPipelineExt, Task, View, assert_resumes_everywhere, chain, interleave, lanes, merge, mix,
    zip,
};
pub use protocol::{RandomAccess, Resume, Stage};
pub use rank::{Lane, Rank};
pub use rng::{Rng, UniformRange};
pub use sequence::{
    BatchedDataset, DeferredRows, Document, Jagged, JaggedRows, Labelled, Packed, PackedBatch,
    PackedDataset, Padded, PaddedRows, TooLong,
};
pub use source::{Source, SourceStream};
pub use stages::ReplayBuffer;
pub use stats::{StageStats, Stats, Timeline};
pub use tensor::{Buffers, Collate, Element, Row, Tensor};
#[cfg(feature = "tokenize")]
pub use tokenizer::{Chat, Pair, Preference, Tokenizer, Truncation};

/// The traits and types that most programs need: `use feedrail::prelude::*`.
///
/// It leaves out `Result`, `Error` and `Rng`, which other crates export too.
pub mod prelude {
    pub use crate::{
        Checkpoint, Collate, Controller, Dataset, Device, DeviceSink, DeviceTensor, InMemory,
        IteratorPipelineExt, Loader, Pipeline, Rank, Resume, Source, Stage, Status,
        StreamPipelineExt, Tensor, Transfer,
    };
}
