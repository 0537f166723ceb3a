//! The controller's rules, as a plain state machine.

/// The demand of a consumer that will take whatever comes.
pub(crate) const UNLIMITED: u64 = u64::MAX;

/// What a pipeline is doing, and so why its stream returned `None`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Status {
    /// Delivering items, or ready to.
    Running,
    /// Held by [`pause`](crate::Controller::pause).
    Paused,
    /// The [`limit`](crate::Controller::limit) is used up.
    LimitReached,
    /// An [`epoch`](crate::Pipeline::epoch) view has ended, and more epochs follow.
    EpochEnd,
    /// Every item of the last epoch has been delivered.
    Finished,
    /// Ended by [`stop`](crate::Controller::stop), or dropped.
    Stopped,
    /// Ended by an error.
    Failed,
    /// Ended by [`drain`](crate::Controller::drain).
    Drained,
}

impl Status {
    /// Whether the pipeline has finished, stopped, failed or been drained.
    pub fn is_over(self) -> bool {
        matches!(
            self,
            Self::Finished | Self::Stopped | Self::Failed | Self::Drained
        )
    }
}

/// What the consumer may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PollDecision {
    /// Poll the stages, which owe this many items.
    Go(u64),
    Wait,
    AtLimit,
    Over,
}

/// What the consumer is about to hand to its caller.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Delivery {
    Item { epoch: u64 },
    EpochEnd { next: u64 },
    Finish { epochs: u64 },
    Failure,
    Drained,
}

#[derive(Debug, Default)]
pub(super) struct State {
    pub(super) step: u64,
    pub(super) epoch: u64,
    pub(super) paused: bool,
    over: Option<Status>,
    /// The limit that the user set. Each grant allows this many more items to be delivered.
    limit: Option<u64>,
    /// What is left of the current grant. At zero, only `resume` changes it.
    left: Option<u64>,
    /// A limit was reached, and the consumer has not seen its `None`.
    owes_none: bool,
    pub(super) at_epoch_end: bool,
}

impl State {
    pub(super) fn status(&self) -> Status {
        match self.over {
            Some(status) => status,
            None if self.paused => Status::Paused,
            None if self.at_limit() => Status::LimitReached,
            None if self.at_epoch_end => Status::EpochEnd,
            None => Status::Running,
        }
    }

    #[inline]
    pub(super) fn is_halted(&self) -> bool {
        self.over.is_some() || self.paused || self.at_limit()
    }

    #[inline]
    pub(super) fn demand(&self) -> u64 {
        self.left.unwrap_or(UNLIMITED)
    }

    #[inline]
    fn at_limit(&self) -> bool {
        self.left == Some(0)
    }

    #[inline]
    fn grant(&mut self, left: Option<u64>) {
        self.left = left;
        self.owes_none |= self.at_limit();
    }

    pub(super) fn set_limit(&mut self, limit: Option<u64>) {
        self.limit = limit;
        if !self.at_limit() {
            self.grant(limit);
        }
    }

    /// Returns whether this began a new grant.
    pub(super) fn resume(&mut self) -> bool {
        let renews = !std::mem::take(&mut self.paused) && self.at_limit();
        if renews {
            self.grant(self.limit);
        }
        renews
    }

    /// Takes on the pause, limit or stop of a pipeline that has not started.
    pub(super) fn adopt_commands(&mut self, other: &Self) {
        self.paused |= other.paused;
        self.over = self.over.or(other.over);
        if other.limit.is_some() {
            self.set_limit(other.limit);
        }
    }

    pub(super) fn stop(&mut self) {
        self.over.get_or_insert(Status::Stopped);
    }

    /// Forgets any pause, limit or failure. A stop is permanent.
    pub(super) fn restart(&mut self, step: u64, epoch: u64, stopped: bool) {
        *self = Self {
            step,
            epoch,
            over: stopped.then_some(Status::Stopped),
            ..Self::default()
        };
    }

    #[inline]
    pub(super) fn decide(&mut self) -> PollDecision {
        if self.over.is_some() {
            PollDecision::Over
        } else if self.paused {
            PollDecision::Wait
        } else if std::mem::take(&mut self.owes_none) || self.at_limit() {
            PollDecision::AtLimit
        } else {
            self.at_epoch_end = false;
            PollDecision::Go(self.demand())
        }
    }

    /// Records a delivery, unless a command has come in since the poll began.
    #[inline]
    pub(super) fn deliver(&mut self, delivery: Delivery) -> bool {
        if self.is_halted() || self.owes_none {
            return false;
        }
        match delivery {
            Delivery::Item { epoch } => {
                self.step += 1;
                self.epoch = epoch;
                self.grant(self.left.map(|left| left - 1));
            }
            Delivery::EpochEnd { next } => {
                self.epoch = next;
                self.at_epoch_end = true;
            }
            Delivery::Finish { epochs } => self.finish(epochs),
            Delivery::Failure => self.over = Some(Status::Failed),
            Delivery::Drained => self.over = Some(Status::Drained),
        }
        true
    }

    pub(super) fn finish(&mut self, epochs: u64) {
        if self.over.is_none() {
            self.over = Some(Status::Finished);
            self.epoch = epochs;
        }
    }
}
