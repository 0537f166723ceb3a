//! The implementations of `Stage`: sources, adaptors, and the two that join several pipelines.

// These types cannot be named outside the crate, and `Pipeline` prints its own summary.
#![allow(missing_debug_implementations)]

mod adaptors;
mod lanes;
mod mix;
mod sources;

pub(crate) use adaptors::{
    AnyPosition, Arrange, Batch, Boxed, Collated, Filter, FlatMap, Map, MapAsync, ParMap, Prefetch,
    Regroup, ReplaceErrors, SkipErrors, StallTimeout, StepsPerEpoch, Take, Unchanged, WithRng,
    WithRow,
};
pub(crate) use lanes::Lanes;
pub(crate) use mix::Mix;
pub(crate) use sources::{FromSource, FromStream, Indices};
