//! Lets several threads decode consecutive slices of one table at once.
//!
//! Each column must be decoded in order, but the columns are independent. So a column is handed from
//! each slice to the next. A thread takes a column through all the slices that are open, as it has
//! that column's pages in its cache. It then takes one that has arrived at its own slice. If none has,
//! it helps an earlier slice, as the one that turns the pages has most of the work.
//!
//! Every slice must be run, and without delay, because the later ones wait for it.

use std::collections::BTreeMap;
use std::sync::PoisonError;

use crate::error::{Error, ErrorKind, Result, catch_panic};
use crate::sync::{Condvar, Mutex, MutexGuard};

pub(crate) struct Relay<Column, Job> {
    state: Mutex<State<Column, Job>>,
    handed_on: Condvar,
}

struct State<Column, Job> {
    /// Each column, unless it is in use, behind the number of the slice that has it next.
    columns: Vec<(u64, Option<Column>)>,
    slices: BTreeMap<u64, OpenSlice<Job>>,
    /// The first slice that has failed, and so will hand on no more.
    failed: u64,
    waiting: usize,
}

struct OpenSlice<Job> {
    /// One for each column, unless it is being worked on.
    jobs: Vec<Option<Job>>,
    left: usize,
    error: Option<Error>,
}

/// The number of a slice and the index of a column, with that column and its job.
type Turn<Column, Job> = (u64, usize, Column, Job);

impl<Column, Job> State<Column, Job> {
    /// Takes a column that is free, with its job: the column `last` for any slice, or else one for
    /// `slice`, or else one for an earlier slice.
    fn take(&mut self, slice: u64, last: usize) -> Option<Turn<Column, Job>> {
        let mut indices = (last..self.columns.len()).chain(0..last);
        let next = |&index: &usize| {
            let (next, column) = self.columns.get(index)?;
            column.as_ref().map(|_| *next)
        };
        let is_open = |next| next < self.failed && self.slices.contains_key(&next);
        let is_earlier = |next| next < slice && is_open(next);
        let index = (Some(last).filter(|last| next(last).is_some_and(is_open)))
            .or_else(|| indices.clone().find(|index| next(index) == Some(slice)))
            .or_else(|| indices.rfind(|index| next(index).is_some_and(is_earlier)))?;
        let (next, column) = &mut self.columns[index];
        let job = self.slices.get_mut(next)?.jobs[index].take()?;
        Some((*next, index, column.take()?, job))
    }
}

impl<Column, Job> Relay<Column, Job> {
    pub(crate) fn new(columns: impl Iterator<Item = Column>) -> Self {
        let state = State {
            columns: columns.map(|column| (0, Some(column))).collect(),
            slices: BTreeMap::new(),
            failed: u64::MAX,
            waiting: 0,
        };
        Self {
            state: Mutex::new(state),
            handed_on: Condvar::default(),
        }
    }

    /// Has each column do its job, after that of the slice before, and returns the jobs. `work`
    /// may be given jobs of other slices too. `invite` is called once they can be [helped](Self::help) with.
    pub(crate) fn run<Helpers>(
        &self,
        slice: u64,
        jobs: impl Iterator<Item = Job>,
        invite: impl FnOnce() -> Helpers,
        mut work: impl FnMut(&mut Column, &mut Job) -> Result<()>,
    ) -> Result<Vec<Job>> {
        let jobs = Vec::from_iter(jobs.map(Some));
        let (left, error, mut last) = (jobs.len(), None, 0);
        (self.state.lock().slices).insert(slice, OpenSlice { jobs, left, error });
        let _helpers = invite();
        let mut state = self.state.lock();
        while state.failed > slice && state.slices[&slice].left > 0 {
            if let Some(turn) = state.take(slice, last) {
                drop(state);
                (last, state) = (turn.1, self.take_turn(turn, &mut work));
                continue;
            }
            state.waiting += 1;
            state = (self.handed_on.wait(state)).unwrap_or_else(PoisonError::into_inner);
            state.waiting -= 1;
        }
        match state.slices.remove(&slice) {
            Some(OpenSlice { jobs, left: 0, .. }) => Ok(jobs.into_iter().flatten().collect()),
            open => Err(open.and_then(|open| open.error).unwrap_or_else(|| {
                Error::new(ErrorKind::Source, "earlier rows could not be read")
            })),
        }
    }

    /// Does jobs of `slice` or of those around it, for as long as that takes no waiting.
    pub(crate) fn help(
        &self,
        slice: u64,
        mut work: impl FnMut(&mut Column, &mut Job) -> Result<()>,
    ) {
        let (mut state, mut last) = (self.state.lock(), 0);
        while state.failed > slice
            && let Some(turn) = state.take(slice, last)
        {
            drop(state);
            (last, state) = (turn.1, self.take_turn(turn, &mut work));
        }
    }

    /// Does one job, and hands its column on.
    fn take_turn(
        &self,
        (slice, index, mut column, mut job): Turn<Column, Job>,
        work: &mut impl FnMut(&mut Column, &mut Job) -> Result<()>,
    ) -> MutexGuard<'_, State<Column, Job>> {
        let worked = catch_panic(|| work(&mut column, &mut job));
        let mut state = self.state.lock();
        match (worked, state.slices.get_mut(&slice)) {
            (Ok(()), Some(open)) => {
                (open.jobs[index], open.left) = (Some(job), open.left - 1);
                state.columns[index] = (slice + 1, Some(column));
            }
            (Err(error), Some(open)) => {
                open.error.get_or_insert(error);
                state.failed = state.failed.min(slice);
            }
            (_, None) => {}
        }
        if state.waiting > 0 {
            self.handed_on.notify_all();
        }
        state
    }
}
