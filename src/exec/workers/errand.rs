//! Short work that spare cores may do ahead of the thread that will need its result.
//!
//! That thread does the work itself if no other has begun, so it never waits for a queue. The work
//! must run none of the program's code and wait for no other thread, as no pause holds it back.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use super::running::RunningWorkers;
use crate::error::{Result, catch_panic};
use crate::exec::machine::cores;
use crate::exec::pool::Task;
use crate::sync::PerProcess;

/// Dropping it cancels the work, unless that has begun.
pub(crate) struct Errand<T>(Arc<Mutex<State<T>>>);

/// Whoever does the work holds the lock meanwhile.
struct State<T> {
    work: Option<Box<dyn FnOnce() -> Result<T> + Send>>,
    result: Option<Result<T>>,
}

trait AnyErrand: Send + Sync {
    fn finish(&self);
}

impl<T: Send> AnyErrand for Mutex<State<T>> {
    fn finish(&self) {
        let mut state = lock(self);
        if let Some(work) = state.work.take() {
            state.result = Some(catch_panic(work));
        }
    }
}

impl<T: Send + 'static> Errand<T> {
    pub(crate) fn new(work: impl FnOnce() -> Result<T> + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new(State {
            work: Some(Box::new(work)),
            result: None,
        })))
    }

    /// Lets the pool do the work.
    pub(crate) fn offer(&self) {
        static RUNNERS: PerProcess<Arc<Runners>> = PerProcess::new();
        let runners = RUNNERS.get_or_init(Arc::default);
        let mut queue = lock(&runners.0);
        queue.errands.push_back(Arc::downgrade(&self.0) as _);
        let new_runner = queue.running.add(1, cores());
        drop(queue);
        new_runner.spawn(runners);
    }

    pub(crate) fn result(self) -> Result<T> {
        self.0.finish();
        lock(&self.0).result.take().expect("the work is done")
    }
}

#[derive(Default)]
struct Runners(Mutex<Queue>);

#[derive(Default)]
struct Queue {
    errands: VecDeque<Weak<dyn AnyErrand>>,
    running: RunningWorkers,
}

impl Task for Runners {
    fn run(self: Arc<Self>) {
        let mut queue = lock(&self.0);
        while let Some(errand) = queue.errands.pop_front() {
            drop(queue);
            errand.upgrade().inspect(|errand| errand.finish());
            queue = lock(&self.0);
        }
        queue.running.leave();
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
