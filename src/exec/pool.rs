//! The process-wide pool of threads that run CPU closures.
//!
//! A task never queues: it gets the thread that went idle last, or a new one. Each stage limits its
//! own workers. So a stage that blocks cannot starve another, and `workers(n)` gives `n` threads
//! even if there are fewer cores.

use std::cell::Cell;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use crate::sync::{Mutex, time_slice};
use threads::{Receiver, Sender, ThreadId};

pub(super) trait Task: Send + Sync {
    /// Runs the task. It must not panic.
    fn run(self: Arc<Self>);
}

thread_local! {
    static IS_POOL_THREAD: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn is_pool_thread() -> bool {
    IS_POOL_THREAD.get()
}

/// Runs `task` on a thread of the pool.
pub(super) fn spawn(task: Arc<dyn Task>) {
    threads::pool().spawn(task);
}

/// Runs `task` on a thread of this name, which is no worker. The thread then waits a moment for
/// another such task, as starting it takes longer than a small pipeline does.
pub(super) fn spawn_named(name: String, task: impl FnOnce() + Send + 'static) -> io::Result<()> {
    threads::pool_named(name).hand_over(Arc::new(Mutex::new(Some(task))))
}

impl<F: FnOnce() + Send> Task for Mutex<Option<F>> {
    fn run(self: Arc<Self>) {
        let task = self.lock().take();
        task.into_iter().for_each(|task| task());
    }
}

struct Pool {
    /// The name of its threads, unless they are workers.
    name: Option<String>,
    /// The threads that wait for a task, with the one that went idle last at the end.
    idle: Mutex<Vec<(ThreadId, Sender)>>,
    /// This many idle threads stay for good. Any more exit after a while.
    kept: usize,
}

impl Pool {
    fn new(name: Option<String>, kept: usize) -> Arc<Self> {
        let idle = Mutex::default();
        Arc::new(Self { name, idle, kept })
    }

    fn hand_over(self: &Arc<Self>, task: Arc<dyn Task>) -> io::Result<()> {
        let idle = self.idle.lock().pop().map(|(_, sender)| sender);
        let sender = idle.map_or_else(|| self.start_thread(), Ok)?;
        sender
            .send(task)
            .map_err(|_| io::Error::other("the thread has gone"))
    }

    fn spawn(self: &Arc<Self>, task: Arc<dyn Task>) {
        // If no thread can be started, the task runs here. That slows the caller, but loses
        // nothing.
        if self.hand_over(task.clone()).is_err() {
            time_slice::unlimited(|| task.run());
        }
    }

    fn start_thread(self: &Arc<Self>) -> io::Result<Sender> {
        let (sender, tasks) = threads::channel();
        let (pool, own_sender) = (self.clone(), sender.clone());
        let name = self.name.as_deref().unwrap_or("feedrail-worker");
        (threads::Builder::new().name(name.to_owned()))
            .spawn(move || pool.serve(&tasks, &own_sender))?;
        Ok(sender)
    }

    fn serve(&self, tasks: &Receiver, own_sender: &Sender) {
        IS_POOL_THREAD.set(self.name.is_none());
        let patience = Duration::from_millis(if self.name.is_none() { 10_000 } else { 20 });
        let id = threads::current().id();
        let mut next = tasks.recv().ok();
        while let Some(task) = next {
            task.run();
            self.idle.lock().push((id, own_sender.clone()));
            next = match threads::recv_within(patience, tasks) {
                None if self.retire(id) => None,
                None => tasks.recv().ok(),
                task => task,
            };
        }
    }

    /// Leaves the pool, unless it has no thread to spare, or a task is on its way to this one.
    fn retire(&self, id: ThreadId) -> bool {
        let mut idle = self.idle.lock();
        let before = idle.len();
        if before > self.kept {
            idle.retain(|(other, _)| *other != id);
        }
        idle.len() < before
    }
}

#[cfg(not(all(test, loom)))]
mod threads {
    use std::collections::HashMap;
    use std::sync::{Arc, Weak, mpsc};
    pub(super) use std::thread::{Builder, ThreadId, current};
    use std::time::Duration;

    use super::{Pool, Task};
    use crate::exec::machine::cores;
    use crate::sync::{Mutex, PerProcess};

    pub(super) type Sender = mpsc::SyncSender<Arc<dyn Task>>;
    pub(super) type Receiver = mpsc::Receiver<Arc<dyn Task>>;

    pub(super) fn pool() -> &'static Arc<Pool> {
        static POOL: PerProcess<Arc<Pool>> = PerProcess::new();
        POOL.get_or_init(|| Pool::new(None, cores()))
    }

    /// A named pool lasts as long as its threads.
    pub(super) fn pool_named(name: String) -> Arc<Pool> {
        static POOLS: PerProcess<Mutex<HashMap<String, Weak<Pool>>>> = PerProcess::new();
        let mut pools = POOLS.get_or_init(Mutex::default).lock();
        pools.get(&name).and_then(Weak::upgrade).unwrap_or_else(|| {
            let pool = Pool::new(Some(name.clone()), 0);
            pools.retain(|_, other| other.strong_count() > 0);
            pools.insert(name, Arc::downgrade(&pool));
            pool
        })
    }

    pub(super) fn channel() -> (Sender, Receiver) {
        mpsc::sync_channel(1)
    }

    pub(super) fn recv_within(patience: Duration, tasks: &Receiver) -> Option<Arc<dyn Task>> {
        tasks.recv_timeout(patience).ok()
    }
}

/// In a model, no thread is kept, and every wait times out at once. That is the timing in which a
/// task could be lost.
#[cfg(all(test, loom))]
mod threads {
    use std::sync::Arc;

    use loom::sync::mpsc;
    pub(super) use loom::sync::mpsc::channel;
    pub(super) use loom::thread::{Builder, ThreadId, current};

    use super::{Pool, Task};

    pub(super) type Sender = mpsc::Sender<Arc<dyn Task>>;
    pub(super) type Receiver = mpsc::Receiver<Arc<dyn Task>>;

    pub(super) fn pool() -> &'static Arc<Pool> {
        loom::lazy_static! {
            static ref POOL: Arc<Pool> = Pool::new(None, 0);
        }
        &POOL
    }

    pub(super) fn pool_named(name: String) -> Arc<Pool> {
        Pool::new(Some(name), 0)
    }

    pub(super) fn recv_within(_: super::Duration, _: &Receiver) -> Option<Arc<dyn Task>> {
        None
    }
}
