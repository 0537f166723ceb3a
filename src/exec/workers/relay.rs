//! Lets several threads decode consecutive slices of one table at once.
//!
//! Each column must be decoded in order, but the columns are independent. So a column is handed from
//! each slice to the next, and a thread works on whichever of its slice's columns has arrived. If
//! none has, it helps an earlier slice, as the one that turns the pages has most of the work.
//!
//! Every slice must be run, and without delay, because the later ones wait for it.

use std::collections::BTreeMap;
use std::sync::PoisonError;

use crate::error::{Error, ErrorKind, Result, catch_panic};
use crate::sync::{Condvar, Mutex};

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

impl<Column, Job> State<Column, Job> {
    /// Takes a column that is free, with its job: for `slice` if there is one, or else for an
    /// earlier slice. The search starts at `from`.
    fn take(&mut self, slice: u64, from: usize) -> Option<(u64, usize, Column, Job)> {
        let mut indices = (from..self.columns.len()).chain(0..from);
        let next = |&index: &usize| {
            self.columns[index]
                .1
                .as_ref()
                .map(|_| self.columns[index].0)
        };
        let is_earlier = |next| next < slice && self.slices.contains_key(&next);
        let index = (indices.clone().find(|index| next(index) == Some(slice)))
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
    /// may be given jobs of earlier slices too.
    pub(crate) fn run(
        &self,
        slice: u64,
        jobs: impl Iterator<Item = Job>,
        mut work: impl FnMut(&mut Column, &mut Job) -> Result<()>,
    ) -> Result<Vec<Job>> {
        let jobs = Vec::from_iter(jobs.map(Some));
        let (left, error, mut from) = (jobs.len(), None, 0);
        let mut state = self.state.lock();
        state.slices.insert(slice, OpenSlice { jobs, left, error });
        while state.failed > slice && state.slices[&slice].left > 0 {
            let Some((owner, index, mut column, mut job)) = state.take(slice, from) else {
                state.waiting += 1;
                state = self
                    .handed_on
                    .wait(state)
                    .unwrap_or_else(PoisonError::into_inner);
                state.waiting -= 1;
                continue;
            };
            drop(state);
            let worked = catch_panic(|| work(&mut column, &mut job));
            (state, from) = (self.state.lock(), index);
            match (worked, state.slices.get_mut(&owner)) {
                (Ok(()), Some(open)) => {
                    (open.jobs[index], open.left) = (Some(job), open.left - 1);
                    state.columns[index] = (owner + 1, Some(column));
                }
                (Err(error), Some(open)) => {
                    open.error.get_or_insert(error);
                    state.failed = state.failed.min(owner);
                }
                (_, None) => {}
            }
            if state.waiting > 0 {
                self.handed_on.notify_all();
            }
        }
        match state.slices.remove(&slice) {
            Some(OpenSlice { jobs, left: 0, .. }) => Ok(jobs.into_iter().flatten().collect()),
            open => Err(open.and_then(|open| open.error).unwrap_or_else(|| {
                Error::new(ErrorKind::Source, "earlier rows could not be read")
            })),
        }
    }
}
