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
//! | To start from | Use |
//! |---|---|
//! | a data set, with good defaults | [`Loader`] |
//! | data with random access | [`Dataset`], [`InMemory`], [`from_fn`] |
//! | a request for each sample | [`AsyncDataset`] |
//! | sequential data that can seek | [`Source`] |
//! | shards, tables, arrays and token files | the `formats` module |
//! | images | the `vision` module, with its feature |
//! | any stream or iterator | [`StreamPipelineExt`], [`IteratorPipelineExt`] |
//! | a tokio channel | `Pipeline::from(receiver)` |
//! | other pipelines | [`zip`], [`chain`], [`interleave`], [`merge`], [`mix`], [`lanes`] |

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
mod outlined;
mod pipeline;
mod protocol;
mod rank;
mod rng;
mod sequence;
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
pub use checkpoint::Checkpoint;
pub use combinator::{Combinator, Held};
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
    BatchedDataset, DeferredRows, Document, Jagged, JaggedRows, Packed, PackedBatch, PackedDataset,
    Padded, PaddedRows, TooLong,
};
pub use source::{Source, SourceStream};
pub use stages::ReplayBuffer;
pub use stats::{StageStats, Stats, Timeline};
pub use tensor::{Buffers, Collate, Element, Row, Tensor};
#[cfg(feature = "tokenize")]
pub use tokenizer::Tokenizer;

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
