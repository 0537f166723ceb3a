//! What each stage is told when it is opened.

use std::sync::Arc;

use super::budget::MemoryBudget;
use super::event::Event;
use super::last_steps::LastSteps;
use super::remaining::Remaining;
use super::run_gate::RunGate;
use super::shared_state::SharedState;
use super::threads::Threads;
use crate::control::{Control, UNLIMITED};
use crate::rng::{Purpose, derive};
use crate::stats::Meter;
use crate::tensor::Buffers;

/// What a stage learns from those after it. It flows from the consumer up.
///
/// What only two kinds of stage tell each other goes through [`Common::shared`].
#[derive(Clone, Debug)]
pub struct Scope {
    pub(crate) common: Arc<Common>,
    pub(crate) gate: RunGate,
    /// The meter of the stage that has this scope.
    pub(crate) meter: Meter,
    /// Where batches get their memory.
    pub(crate) buffers: Buffers,
    pub(crate) seeds: Seeds,
    /// The epoch that the position lies in.
    pub(crate) epoch: u64,
    /// Run at least this many epochs, whatever the source was told.
    pub(crate) min_epochs: u64,
    pub(crate) threads: Threads,
    pub(crate) copies: Copies,
    pub(crate) need: Need,
    pub(crate) batching: Batching,
}

/// What is the same for every stage of a run.
#[derive(Debug)]
pub(crate) struct Common {
    pub(crate) control: Arc<Control>,
    /// Whether the whole pipeline can be resumed exactly.
    pub(crate) is_exact: bool,
    pub(crate) budget: Arc<MemoryBudget>,
    pub(crate) shared: SharedState,
}

impl Common {
    /// That of an exact run with no memory budget.
    pub(crate) fn of(control: &Arc<Control>) -> Self {
        Self {
            control: control.clone(),
            is_exact: true,
            budget: Arc::default(),
            shared: SharedState::default(),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Seeds {
    pub(crate) own: u64,
    /// Like `own`, but the same in every lane and on every rank. With the epoch, it names one pass
    /// of one source, whenever each lane reaches that pass.
    pub(crate) shared: u64,
    /// A later stage is past its first epoch, and so has given this one other seeds than it had.
    pub(crate) are_renewed: bool,
}

/// How many stages stand beside this one, and so divide the cores, the memory and the data.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Copies {
    /// How many lanes run a copy of this stage in this process.
    pub(crate) lanes: usize,
    /// How many do so over all ranks.
    pub(crate) all_lanes: usize,
    /// The product of the numbers of sources of the mixes that this stage stands in.
    pub(crate) sources: usize,
}

/// How the consumer's demand turns into a demand on this stage.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Need {
    /// How many of this stage's items are needed for each item that the pipeline delivers.
    pub(crate) per_step: u64,
    /// The most items that will ever be needed from this stage.
    pub(crate) most: u64,
    /// No read-ahead stage lies between here and the consumer.
    pub(crate) is_direct: bool,
}

/// The batches that are made after this stage.
#[derive(Clone, Debug)]
pub(crate) struct Batching {
    /// The product of their sizes.
    pub(crate) size: u64,
    pub(crate) last_steps: LastSteps,
    /// A later stage drops, adds or reads again a number of items that is no multiple of `size`.
    /// So this stage's position need not lie between two batches, even if the consumer's does.
    pub(crate) is_shifted: bool,
}

impl Scope {
    pub(crate) fn new(common: Common, seed: u64, epoch: u64, min_epochs: u64) -> Self {
        Self {
            gate: RunGate::new(&common.control.gate),
            meter: common.control.meter.clone(),
            common: Arc::new(common),
            buffers: Buffers::new(),
            seeds: Seeds {
                own: seed,
                shared: seed,
                are_renewed: false,
            },
            epoch,
            min_epochs,
            threads: Threads::Own,
            copies: Copies {
                lanes: 1,
                all_lanes: 1,
                sources: 1,
            },
            need: Need {
                per_step: 1,
                most: UNLIMITED,
                is_direct: true,
            },
            batching: Batching {
                size: 1,
                last_steps: LastSteps::default(),
                is_shifted: false,
            },
        }
    }

    /// The scope for the input of a stage that makes one item from every `size`.
    pub(crate) fn grouped(mut self, size: u64) -> Self {
        self.need.per_step = self.need.per_step.saturating_mul(size);
        self.need.most = self.need.most.saturating_mul(size);
        self
    }

    /// The scope for the input of a stage that may need any number of items to make one.
    pub(crate) fn with_unknown_ratio(self) -> Self {
        self.shifted().grouped(UNLIMITED)
    }

    /// The scope for the input of a stage that leaves items out.
    pub(crate) fn shifted(mut self) -> Self {
        self.batching.is_shifted = true;
        self
    }

    /// The scope for the input of a stage that counts items through the ends of epochs.
    pub(crate) fn counted(mut self) -> Self {
        self.batching.last_steps = self.batching.last_steps.counted();
        self
    }

    /// The scope of one of several inputs, which has a seed and epochs of its own.
    pub(crate) fn branch(&self, purpose: Purpose, id: u64, epoch: u64) -> Self {
        let shared_id = match purpose {
            Purpose::Lane => 0,
            _ => id,
        };
        let mut branch = self.clone().counted();
        branch.seeds = Seeds {
            own: derive(self.epoch_key(purpose), id),
            shared: derive(purpose.key(self.seeds.shared, self.epoch), shared_id),
            are_renewed: self.seeds.are_renewed || self.epoch > 0,
        };
        (branch.epoch, branch.min_epochs, branch.batching.size) = (epoch, 0, 1);
        branch
    }

    /// The scope of one of several inputs, which has a seed of its own, but this stage's epochs.
    pub(crate) fn input(&self, index: usize) -> Self {
        let mut input = self.clone().counted();
        input.seeds.own = Purpose::Input.key(self.seeds.own, index as u64);
        input.seeds.shared = Purpose::Input.key(self.seeds.shared, index as u64);
        input
    }

    /// How many epochs are left, including the current one, for a source set to run `epochs`.
    pub(crate) fn epochs_left(&self, epochs: u64) -> u64 {
        match epochs.max(self.min_epochs) {
            Remaining::ENDLESS => Remaining::ENDLESS,
            epochs => epochs.saturating_sub(self.epoch),
        }
    }

    /// Moves a source that is set to run `epochs` on to the next.
    pub(crate) fn end_epoch<T>(&mut self, epochs: u64) -> Event<T> {
        self.epoch += 1;
        let last = self.epochs_left(epochs) == 0;
        Event::EpochEnd { last }
    }

    /// The key from which a source derives what it draws in the current epoch.
    pub(crate) fn epoch_key(&self, purpose: Purpose) -> u64 {
        purpose.key(self.seeds.own, self.epoch)
    }
}
