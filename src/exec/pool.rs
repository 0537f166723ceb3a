//! The process-wide pool of threads that run CPU closures.
//!
//! A task never queues: it gets the thread that went idle last, or a new one.
//! Each stage limits its own workers, so a stage that blocks cannot starve
//! another, and `workers(n)` above the core count really gives `n`.

use std::cell::Cell;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};
use std::time::Duration;

use super::cores;

/// How long a thread beyond the core count stays idle before it exits.
const LINGER: Duration = Duration::from_secs(10);

pub(super) trait Task: Send + Sync {
    /// Must not panic.
    fn run(&self);
}

type Mailbox = SyncSender<Arc<dyn Task>>;

static IDLE: Mutex<Vec<(ThreadId, Mailbox)>> = Mutex::new(Vec::new());

thread_local! {
    static IS_POOL_THREAD: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn is_pool_thread() -> bool {
    IS_POOL_THREAD.get()
}

fn idle() -> MutexGuard<'static, Vec<(ThreadId, Mailbox)>> {
    IDLE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn spawn(task: Arc<dyn Task>) {
    let sleeper = idle().pop();
    let mailbox = sleeper.map(|(_, mailbox)| mailbox).or_else(hire);
    // With no thread to be had, the caller is slow but nothing is lost.
    match mailbox {
        Some(mailbox) => mailbox.send(task).unwrap_or_else(|unsent| unsent.0.run()),
        None => task.run(),
    }
}

fn hire() -> Option<Mailbox> {
    let (mailbox, inbox) = mpsc::sync_channel(1);
    let address = mailbox.clone();
    let builder = thread::Builder::new().name("feedrail-worker".to_owned());
    builder.spawn(move || serve(&inbox, &address)).ok()?;
    Some(mailbox)
}

fn serve(inbox: &Receiver<Arc<dyn Task>>, address: &Mailbox) {
    IS_POOL_THREAD.set(true);
    let id = thread::current().id();
    let mut next = inbox.recv().ok();
    while let Some(task) = next {
        task.run();
        drop(task);
        idle().push((id, address.clone()));
        next = match inbox.recv_timeout(LINGER) {
            Err(RecvTimeoutError::Timeout) if retire(id) => None,
            Err(_) => inbox.recv().ok(),
            Ok(task) => Some(task),
        };
    }
}

/// Leaves the pool, if it has threads to spare and none has been asked for.
fn retire(id: ThreadId) -> bool {
    let mut idle = idle();
    let before = idle.len();
    if before > cores() {
        idle.retain(|(sleeper, _)| *sleeper != id);
    }
    idle.len() < before
}
