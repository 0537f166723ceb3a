//! A list of jobs, which the code that schedules them can hold without knowing their type.

use std::any::Any;
use std::collections::VecDeque;

use crate::exec::window::{Job, typed};

/// Jobs, in the order in which they were read.
pub(super) struct Jobs<T, P>(pub(super) VecDeque<Job<T, P>>);

/// The number and the epoch of a job.
pub(super) struct Label {
    pub(super) number: u64,
    pub(super) epoch: u64,
}

/// [`Jobs`] of any type. The two lists of a call must have the same.
pub(super) trait AnyJobs: Any + Send {
    fn front(&self) -> Option<Label>;

    /// Moves the first `count` jobs to `chunk`, and returns the epoch of the last.
    fn give(&mut self, count: usize, chunk: &mut dyn AnyJobs) -> u64;

    /// Puts all of `rest` back in their places, and returns how many they were.
    fn take_back(&mut self, rest: &mut dyn AnyJobs) -> usize;
}

impl<T: Send + 'static, P: Send + 'static> Jobs<T, P> {
    pub(super) fn new() -> Self {
        Self(VecDeque::new())
    }

    /// Moves the first job to the end of `other`.
    #[inline]
    fn pass_to(&mut self, other: &mut Self) {
        if let Some(job) = self.0.pop_front() {
            other.0.push_back(job);
        }
    }
}

impl<T: Send + 'static, P: Send + 'static> AnyJobs for Jobs<T, P> {
    fn front(&self) -> Option<Label> {
        let &Job { number, epoch, .. } = self.0.front()?;
        Some(Label { number, epoch })
    }

    fn give(&mut self, count: usize, chunk: &mut dyn AnyJobs) -> u64 {
        let (chunk, epoch) = (typed::<Self>(chunk), self.0[count - 1].epoch);
        for _ in 0..count {
            self.pass_to(chunk);
        }
        epoch
    }

    fn take_back(&mut self, rest: &mut dyn AnyJobs) -> usize {
        let rest = typed::<Self>(rest);
        let (count, mut merged) = (rest.0.len(), Self::new());
        while let Some(next) = rest.0.front() {
            let first = match self.0.front() {
                Some(ours) if ours.number < next.number => &mut *self,
                _ => &mut *rest,
            };
            first.pass_to(&mut merged);
        }
        while let Some(job) = merged.0.pop_back() {
            self.0.push_front(job);
        }
        count
    }
}
