//! Runs the tasks of a pipeline that has no threads, inside its consumer's polls.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::StreamExt;
use futures::channel::mpsc::{self, UnboundedReceiver, UnboundedSender};
use futures::future::BoxFuture;

use crate::protocol::Executor;

type Task = BoxFuture<'static, ()>;

/// Owns the tasks, so that they end with the run, though their stages hold its `Executor`.
pub(crate) struct CallerTasks {
    spawned: UnboundedReceiver<Task>,
    running: VecDeque<Task>,
}

impl Executor for UnboundedSender<Task> {
    fn spawn(self: Arc<Self>, task: Task) {
        // If the run has been dropped, the task is not needed.
        let _ = self.unbounded_send(task);
    }
}

impl CallerTasks {
    pub(crate) fn new() -> (Self, Arc<dyn Executor>) {
        let (executor, spawned) = mpsc::unbounded();
        let running = VecDeque::new();
        (Self { spawned, running }, Arc::new(executor))
    }

    /// Polls every task, woken or not: a source whose time slice ran out has woken nobody.
    pub(crate) fn poll(&mut self, cx: &mut Context<'_>) {
        self.running
            .retain_mut(|task| task.as_mut().poll(cx).is_pending());
        while let Poll::Ready(Some(mut task)) = self.spawned.poll_next_unpin(cx) {
            if task.as_mut().poll(cx).is_pending() {
                self.running.push_back(task);
            }
        }
        // Taking turns to go first keeps one task from using up every slice.
        self.running.rotate_left(self.running.len().min(1));
    }
}
