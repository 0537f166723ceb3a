//! The protocol between stages.
//!
//! A [`Stage`] is an immutable recipe. Opening it at a position gives a [`Run`], which holds all
//! the moving parts, and yields [`Event`]s. To reset or restore, a pipeline drops its run and opens
//! another, so no stage has to undo work that is under way.
//!
//! Before anything runs, [`Properties`] and [`Remaining`] flow from the source towards the
//! consumer. When a run is opened, a [`Scope`] flows the other way.

mod batch_tags;
mod budget;
mod drain;
mod empty_pass;
mod event;
mod last_steps;
mod macros;
mod matching;
mod metered;
mod neighbours;
mod properties;
mod reading;
mod remaining;
mod run_gate;
mod scope;
mod shared_state;
mod stage;
mod threads;

pub(crate) use batch_tags::BatchTags;
pub(crate) use budget::{Growth, MemoryBudget};
pub(crate) use drain::{drain_marker, is_drain_marker};
pub(crate) use empty_pass::EmptyPassGuard;
pub(crate) use event::{Event, Name, Origin, SharedOrigin, Tag};
pub(crate) use last_steps::{BatchSizes, Division, LastSteps};
pub(crate) use macros::{adaptor, named};
pub(crate) use matching::{blank_in_one, misordered};
pub(crate) use metered::Input;
#[cfg(feature = "formats")]
pub(crate) use neighbours::Neighbours;
pub(crate) use properties::{Properties, RankSharing, ShareRule};
pub(crate) use reading::Reading;
pub(crate) use remaining::Remaining;
pub(crate) use run_gate::RunGate;
pub(crate) use scope::{Common, Need, Scope};
pub(crate) use stage::{
    Exact, Inexact, Request, Run, Sealed, Substitutes, replay_differs, replay_fell_short,
};
pub use stage::{RandomAccess, Resume, Stage};
pub(crate) use threads::{Executor, LaneThreads, Threads};
