//! The implementations of `Stage`: sources, adaptors, and those that join several pipelines.

// These types cannot be named outside the crate, and `Pipeline` prints its own summary.
#![allow(missing_debug_implementations)]

mod adaptors;
mod lanes;
mod mix;
mod replay;
mod sources;
mod turns;
mod zip;

#[cfg(any(feature = "audio", feature = "vision"))]
pub(crate) use adaptors::RowAllocator;
pub(crate) use adaptors::with_budget_of;
pub(crate) use adaptors::{
    AnyPosition, Arrange, Batch, Boxed, Collated, Filter, FlatMap, InBatches, KeepErrors, Kept,
    Map, MapAsync, ParMap, Prefetch, RateLimit, Regroup, ReplaceErrors, SampleRows, Shuffle,
    SkipErrors, SkipFirst, StallTimeout, StateKind, StepsPerEpoch, Take, Through, WithIndex,
    WithPlace, WithRng, WithRow, WithState, group_part,
};
pub(crate) use lanes::Lanes;
pub(crate) use mix::{End, Entry, MIXED, Mix, Recipe, Weight};
pub(crate) use replay::Replay;
pub use replay::ReplayBuffer;
pub(crate) use sources::{Before, Data, FromSource, FromStream, Indices};
pub(crate) use turns::{Rule, Turns};
pub(crate) use zip::Zipped;
