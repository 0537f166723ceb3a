//! The stages that have one upstream, one to a file. Each is documented on its `Pipeline` method.

mod batch;
mod boxed;
mod collate;
mod error_limit;
mod filter;
mod flat_map;
mod map;
mod map_async;
mod par_map;
mod prefetch;
mod regroup;
mod replace_errors;
mod skip_errors;
mod stall_timeout;
mod steps_per_epoch;
mod take;
mod with_rng;
mod with_row;

pub(crate) use batch::Batch;
pub(crate) use boxed::{AnyPosition, Boxed};
pub(crate) use collate::Collated;
pub(crate) use filter::Filter;
pub(crate) use flat_map::FlatMap;
pub(crate) use map::Map;
pub(crate) use map_async::MapAsync;
pub(crate) use par_map::ParMap;
pub(crate) use prefetch::Prefetch;
pub(crate) use regroup::{Arrange, Regroup, Unchanged};
pub(crate) use replace_errors::ReplaceErrors;
pub(crate) use skip_errors::SkipErrors;
pub(crate) use stall_timeout::StallTimeout;
pub(crate) use steps_per_epoch::StepsPerEpoch;
pub(crate) use take::Take;
pub(crate) use with_rng::WithRng;
pub(crate) use with_row::WithRow;
