#![doc = include_str!("../README.md")]

mod checkpoint;
mod control;
mod dataset;
mod error;
mod exec;
mod park;
mod pipeline;
mod rng;
mod source;
mod stage;
mod stages;
mod sync;
mod tensor;

pub use checkpoint::Checkpoint;
pub use control::{Controller, Status};
pub use dataset::{BatchOf, Concat, Dataset, FromFn, InMemory, Plan, Subset, from_fn};
pub use error::{BoxError, Error, ErrorKind, Place, Result, ok};
pub use pipeline::{
    Blocking, BoxPipeline, IteratorPipelineExt, Pipeline, ResumablePipeline, StreamPipelineExt,
    Task, View,
};
pub use rng::{Rng, UniformRange};
pub use source::{Source, SourceStream};
pub use stage::{RandomAccess, Resume, Stage};
pub use tensor::{Buffers, Collate, Element, Tensor};

/// The traits and types that most programs need: `use feedrail::prelude::*`.
///
/// It leaves out `Result`, `Error` and `Rng`, which other crates export too.
pub mod prelude {
    pub use crate::{
        Checkpoint, Collate, Controller, Dataset, InMemory, IteratorPipelineExt, Pipeline, Resume,
        Source, Stage, Status, StreamPipelineExt, Tensor,
    };
}
