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
}

impl<T: Send + 'static, P: Send + 'static> AnyJobs for Jobs<T, P> {
    fn front(&self) -> Option<Label> {
        let &Job { number, epoch, .. } = self.0.front()?;
        Some(Label { number, epoch })
    }

    fn give(&mut self, count: usize, chunk: &mut dyn AnyJobs) -> u64 {
        let (chunk, epoch) = (typed::<Self>(chunk), self.0[count - 1].epoch);
        for job in std::iter::from_fn(|| self.0.pop_front()).take(count) {
            chunk.0.push_back(job);
        }
        epoch
    }

    fn take_back(&mut self, rest: &mut dyn AnyJobs) -> usize {
        let rest = typed::<Self>(rest);
        let count = rest.0.len();
        // Each goes round to the back of `rest`, after those of ours that come before it.
        let mut left = count;
        while left > 0 {
            let is_ours = (self.0.front()).is_some_and(|ours| ours.number < rest.0[0].number);
            left -= usize::from(!is_ours);
            let list = if is_ours { &mut self.0 } else { &mut rest.0 };
            if let Some(job) = list.pop_front() {
                rest.0.push_back(job);
            }
        }
        while let Some(job) = rest.0.pop_back() {
            self.0.push_front(job);
        }
        count
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::Tag;

    fn jobs(numbers: impl Iterator<Item = u64>) -> Jobs<(), ()> {
        let job = |number| Job {
            number,
            ticket: number,
            epoch: 0,
            tag: Tag::new(0, number),
            item: (),
            position: (),
        };
        Jobs(numbers.map(job).collect())
    }

    #[test]
    fn any_jobs_that_come_back_take_their_places_in_order() {
        for away in 0..1u64 << 6 {
            let is_away = |number: &u64| away >> number & 1 == 1;
            let mut queue = jobs((0..6).filter(|number| !is_away(number)));
            let mut rest = jobs((0..6).filter(is_away));
            assert_eq!(queue.take_back(&mut rest), away.count_ones() as usize);
            assert!(queue.0.iter().map(|job| job.number).eq(0..6) && rest.0.is_empty());
        }
    }
}
