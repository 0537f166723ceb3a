//! What each stage is told when it is opened.

use std::fmt::Debug;
use std::sync::Arc;

use futures::future::BoxFuture;

use super::budget::MemoryBudget;
use super::event::Event;
use super::last_steps::LastSteps;
use super::remaining::Remaining;
use super::run_gate::RunGate;
use super::shared_state::SharedState;
use crate::control::{Control, UNLIMITED};
use crate::rng::{Purpose, derive};
use crate::stats::Meter;
use crate::tensor::Buffers;

/// What a stage learns from those after it. It flows from the consumer up.
#[derive(Clone, Debug)]
pub struct Scope {
    pub(crate) control: Arc<Control>,
    pub(crate) gate: RunGate,
    /// The meter of the stage that has this scope.
    pub(crate) meter: Meter,
    /// Whether this is still the trainer's own scope. `new` sets it, and opening the last stage
    /// clears it.
    pub(crate) is_trainer: bool,
    /// Whether the whole pipeline can be resumed exactly.
    pub(crate) is_exact: bool,
    /// Whether the sources go on in a drain, as the partners of a zip's other input.
    pub(crate) ignores_drain: bool,
    pub(crate) seed: u64,
    /// Like `seed`, but the same in every lane and on every rank. With `epoch`, it names one pass of
    /// one source, whenever each lane reaches that pass.
    pub(crate) shared_seed: u64,
    /// The epoch that the position lies in.
    pub(crate) epoch: u64,
    /// A later stage is past its first epoch, and so has given this one another seed than it had.
    pub(crate) is_reseeded: bool,
    /// Run at least this many epochs, whatever the source was told.
    pub(crate) min_epochs: u64,
    /// Do the work on the polling thread, and read nothing ahead.
    pub(crate) inline: bool,
    /// How many lanes run a copy of this stage in this process, and so divide the cores.
    pub(crate) lanes: usize,
    /// How many lanes run a copy of this stage, over all ranks.
    pub(crate) all_lanes: usize,
    /// The product of the numbers of sources of the mixes that this stage stands in.
    pub(crate) sources: usize,
    /// Whether a later stage asks which documents each packed row holds.
    pub(crate) lists_documents: bool,
    /// Set where the lanes are too many for each to have threads. Then `inline` is set too, but a
    /// stage that the user asked to read ahead does so, on these.
    pub(crate) lane_threads: Option<LaneThreads>,
    /// Set if the pipeline must start no thread. Then `inline` is set too, and the consumer's poll
    /// runs the tasks of the stages that cannot do without any.
    pub(crate) caller: Option<Arc<dyn Executor>>,
    /// Where batches get their memory.
    pub(crate) buffers: Buffers,
    pub(crate) shared: SharedState,
    pub(crate) budget: Arc<MemoryBudget>,
    /// How many of this stage's items are needed for each item that the pipeline delivers.
    pub(crate) per_step: u64,
    /// The product of the sizes of the batches that are made after this stage.
    pub(crate) batch: u64,
    pub(crate) last_steps: LastSteps,
    /// A later stage drops, adds or reads again a number of items that is no multiple of `batch`.
    /// So this stage's position need not lie between two batches, even if the consumer's does.
    pub(crate) is_shifted: bool,
    /// The most items that will ever be needed from this stage.
    pub(crate) most: u64,
    /// No read-ahead stage lies between here and the consumer.
    pub(crate) faces_consumer: bool,
}

/// Runs tasks on a limited number of threads.
pub(crate) trait Executor: Debug + Send + Sync {
    fn spawn(self: Arc<Self>, task: BoxFuture<'static, ()>);
}

/// The threads that the windows of many lanes share.
#[derive(Clone, Debug)]
pub(crate) struct LaneThreads {
    pub(crate) drivers: Arc<dyn Executor>,
    /// These are apart, so that futures keep moving while a driver's upstream blocks.
    pub(crate) futures: Arc<dyn Executor>,
}

impl Scope {
    pub(crate) fn new(control: &Arc<Control>, seed: u64, epoch: u64, min_epochs: u64) -> Self {
        Self {
            control: control.clone(),
            gate: RunGate::new(&control.gate),
            meter: control.meter.clone(),
            is_trainer: true,
            is_exact: true,
            ignores_drain: false,
            seed,
            shared_seed: seed,
            epoch,
            is_reseeded: false,
            min_epochs,
            inline: false,
            lanes: 1,
            all_lanes: 1,
            sources: 1,
            lists_documents: false,
            lane_threads: None,
            caller: None,
            buffers: Buffers::new(),
            shared: SharedState::default(),
            budget: Arc::default(),
            per_step: 1,
            batch: 1,
            last_steps: LastSteps::default(),
            is_shifted: false,
            most: UNLIMITED,
            faces_consumer: true,
        }
    }

    /// Whether a stage may read ahead because the user asked for that.
    pub(crate) fn honours_settings(&self) -> bool {
        !self.inline || self.lane_threads.is_some()
    }

    /// Where a task runs, if it gets no thread of its own.
    pub(crate) fn executor(
        &self,
        in_lanes: impl FnOnce(&LaneThreads) -> &Arc<dyn Executor>,
    ) -> Option<Arc<dyn Executor>> {
        let shared = self.lane_threads.as_ref().map(in_lanes);
        self.caller.as_ref().or(shared).cloned()
    }

    /// The scope for the input of a stage that makes one item from every `size`.
    pub(crate) fn grouped(mut self, size: u64) -> Self {
        self.per_step = self.per_step.saturating_mul(size);
        self.most = self.most.saturating_mul(size);
        self
    }

    /// The scope for the input of a stage that may need any number of items to make one.
    pub(crate) fn with_unknown_ratio(self) -> Self {
        self.shifted().grouped(UNLIMITED)
    }

    /// The scope for the input of a stage that leaves items out.
    pub(crate) fn shifted(mut self) -> Self {
        self.is_shifted = true;
        self
    }

    /// The scope for the input of a stage that counts items through the ends of epochs.
    pub(crate) fn counted(mut self) -> Self {
        self.last_steps = self.last_steps.counted();
        self
    }

    /// The scope of one of several inputs, which has a seed and epochs of its own.
    pub(crate) fn branch(&self, purpose: Purpose, id: u64, epoch: u64) -> Self {
        let seed = derive(self.epoch_key(purpose), id);
        let shared_id = match purpose {
            Purpose::Lane => 0,
            _ => id,
        };
        Self {
            seed,
            shared_seed: derive(purpose.key(self.shared_seed, self.epoch), shared_id),
            epoch,
            is_reseeded: self.is_reseeded || self.epoch > 0,
            min_epochs: 0,
            batch: 1,
            last_steps: self.last_steps.counted(),
            ..self.clone()
        }
    }

    /// The scope of one of several inputs, which has a seed of its own, but this stage's epochs.
    pub(crate) fn input(&self, index: usize) -> Self {
        Self {
            seed: Purpose::Input.key(self.seed, index as u64),
            shared_seed: Purpose::Input.key(self.shared_seed, index as u64),
            last_steps: self.last_steps.counted(),
            ..self.clone()
        }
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
        purpose.key(self.seed, self.epoch)
    }
}
