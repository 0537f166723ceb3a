//! The process-wide pool of threads that run CPU closures.
//!
//! A task never queues: it gets the thread that went idle last, or a new one. Each stage limits its
//! own workers. So a stage that blocks cannot starve another, and `workers(n)` gives `n` threads
//! even if there are fewer cores.

use std::cell::Cell;
use std::sync::Arc;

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

struct Pool {
    /// The threads that wait for a task, with the one that went idle last at the end.
    idle: Mutex<Vec<(ThreadId, Sender)>>,
    /// This many idle threads stay for good. Any more exit after a while.
    kept: usize,
}

impl Pool {
    fn new(kept: usize) -> Arc<Self> {
        let idle = Mutex::default();
        Arc::new(Self { idle, kept })
    }

    fn spawn(self: &Arc<Self>, task: Arc<dyn Task>) {
        let idle = self.idle.lock().pop().map(|(_, sender)| sender);
        // If no thread can be started, the task runs here. That slows the caller, but loses
        // nothing.
        match idle.or_else(|| self.start_thread()) {
            Some(sender) => sender.send(task).unwrap_or_else(|unsent| unsent.0.run()),
            None => time_slice::unlimited(|| task.run()),
        }
    }

    fn start_thread(self: &Arc<Self>) -> Option<Sender> {
        let (sender, tasks) = threads::channel();
        let (pool, own_sender) = (self.clone(), sender.clone());
        let builder = threads::Builder::new().name("feedrail-worker".to_owned());
        builder
            .spawn(move || pool.serve(&tasks, &own_sender))
            .ok()?;
        Some(sender)
    }

    fn serve(&self, tasks: &Receiver, own_sender: &Sender) {
        IS_POOL_THREAD.set(true);
        let id = threads::current().id();
        let mut next = tasks.recv().ok();
        while let Some(task) = next {
            task.run();
            self.idle.lock().push((id, own_sender.clone()));
            next = match threads::recv_for_a_while(tasks) {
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
    use std::sync::{Arc, mpsc};
    pub(super) use std::thread::{Builder, ThreadId, current};
    use std::time::Duration;

    use super::{Pool, Task};
    use crate::exec::machine::cores;
    use crate::sync::PerProcess;

    pub(super) type Sender = mpsc::SyncSender<Arc<dyn Task>>;
    pub(super) type Receiver = mpsc::Receiver<Arc<dyn Task>>;

    pub(super) fn pool() -> &'static Arc<Pool> {
        static POOL: PerProcess<Arc<Pool>> = PerProcess::new();
        POOL.get_or_init(|| Pool::new(cores()))
    }

    pub(super) fn channel() -> (Sender, Receiver) {
        mpsc::sync_channel(1)
    }

    pub(super) fn recv_for_a_while(tasks: &Receiver) -> Option<Arc<dyn Task>> {
        tasks.recv_timeout(Duration::from_secs(10)).ok()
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
            static ref POOL: Arc<Pool> = Pool::new(0);
        }
        &POOL
    }

    pub(super) fn recv_for_a_while(_: &Receiver) -> Option<Arc<dyn Task>> {
        None
    }
}
