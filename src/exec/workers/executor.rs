//! Runs many tasks that may block, on a limited number of the pool's threads.
//!
//! A window's driver usually has a thread to itself. In a thousand lanes, the drivers share these.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::task::{Context, Wake};

use futures::future::BoxFuture;

use super::running::RunningWorkers;
use crate::error::{catch_panic, drop_catching_panic};
use crate::exec::pool::Task;
use crate::exec::runtime;
use crate::protocol::Executor;
use crate::sync::Mutex;

pub(crate) struct SharedThreads {
    limit: usize,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    runnable: VecDeque<(Arc<Spawned>, BoxFuture<'static, ()>)>,
    running: RunningWorkers,
}

/// One task. Its waker keeps it alive, so whoever holds that must wake it until it ends.
struct Spawned {
    threads: Arc<SharedThreads>,
    state: Mutex<State>,
}

enum State {
    Idle(BoxFuture<'static, ()>),
    /// It is queued, is being polled, or has ended.
    Taken {
        is_woken: bool,
    },
}

impl SharedThreads {
    pub(crate) fn new(limit: usize) -> Arc<Self> {
        let queue = Mutex::default();
        Arc::new(Self { limit, queue })
    }

    fn enqueue(self: &Arc<Self>, task: Arc<Spawned>, future: BoxFuture<'static, ()>) {
        let mut queue = self.queue.lock();
        queue.runnable.push_back((task, future));
        let new_workers = queue.running.add(1, self.limit);
        drop(queue);
        new_workers.spawn(self);
    }

    fn poll(self: &Arc<Self>, task: Arc<Spawned>, mut future: BoxFuture<'static, ()>) {
        let waker = task.clone().into();
        let polled = catch_panic(|| Ok(future.as_mut().poll(&mut Context::from_waker(&waker))));
        if !polled.is_ok_and(|polled| polled.is_pending()) {
            return drop_catching_panic(future);
        }
        let mut state = task.state.lock();
        if let State::Taken { is_woken: true } = *state {
            *state = State::Taken { is_woken: false };
            drop(state);
            self.enqueue(task, future);
        } else {
            *state = State::Idle(future);
        }
    }
}

impl Executor for SharedThreads {
    fn spawn(self: Arc<Self>, future: BoxFuture<'static, ()>) {
        let task = Spawned {
            threads: self.clone(),
            state: Mutex::new(State::Taken { is_woken: false }),
        };
        self.enqueue(Arc::new(task), future);
    }
}

impl Task for SharedThreads {
    fn run(self: Arc<Self>) {
        let _runtime = runtime::enter();
        let mut queue = self.queue.lock();
        while let Some((task, future)) = queue.runnable.pop_front() {
            drop(queue);
            self.poll(task, future);
            queue = self.queue.lock();
        }
        queue.running.leave();
    }
}

impl Wake for Spawned {
    fn wake(self: Arc<Self>) {
        let mut state = self.state.lock();
        let is_woken = matches!(*state, State::Taken { .. });
        let before = std::mem::replace(&mut *state, State::Taken { is_woken });
        drop(state);
        if let State::Idle(future) = before {
            self.threads.clone().enqueue(self, future);
        }
    }
}

impl fmt::Debug for SharedThreads {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SharedThreads").field(&self.limit).finish()
    }
}
