//! Runs many independent branches ahead, on a few threads of the pool.
//!
//! A window has one upstream and a thread. Shards and lanes come by the hundred,
//! and their consumer picks which to take from, so timing never affects the order.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Wake, Waker, ready};

use super::pool::Task;
use super::running::RunningWorkers;
use crate::control::CloseGuard;
use crate::error::{Result, catch_panic, drop_catching_panic};
use crate::exec::busy::BusyTimer;
use crate::exec::runtime;
use crate::protocol::{RunGate, Scope};
use crate::stats::Queue;
use crate::sync::{Mutex, MutexGuard, store_waker, wake};

/// How many chunks of each branch may be ready.
const DEPTH: usize = 2;

/// Makes chunks of items, one after another. It may block.
pub(crate) trait Branch: Send + 'static {
    type Chunk: Send + 'static;

    /// Returns the next chunk, and whether another may follow.
    fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<(Self::Chunk, bool)>;

    /// The size of a chunk, if it is known.
    fn bytes(_chunk: &Self::Chunk) -> usize {
        0
    }
}

/// The consumer's handle on a set of branches, which run either inline or on the pool.
pub(crate) enum BranchScheduler<B: Branch> {
    Inline(Vec<B>),
    Background(Arc<Shared<B>>),
}

pub(crate) struct Shared<B: Branch> {
    state: Mutex<State<B>>,
    wakers: Vec<Waker>,
    workers: usize,
    gate: RunGate,
    timer: BusyTimer,
    _close_guard: CloseGuard,
}

struct State<B: Branch> {
    branches: Vec<BranchState<B>>,
    runnable: VecDeque<(usize, B)>,
    running: RunningWorkers,
    /// The chunks that are ready in all the branches, and their size.
    chunks: usize,
    bytes: usize,
    is_started: bool,
    /// The branch that the consumer waits for.
    awaited: usize,
    consumer: Option<Waker>,
}

struct BranchState<B: Branch> {
    /// The branch itself, while it waits. It is `None` while runnable or running, and after its
    /// end.
    idle: Option<B>,
    /// It has not returned `Pending` since it was last woken.
    is_awake: bool,
    ready: VecDeque<Result<B::Chunk>>,
}

impl<B: Branch> BranchScheduler<B> {
    /// With no `workers`, a branch runs on the thread that asks for its chunk.
    /// `gate` is the branches' own, and is cancelled when the scheduler is dropped.
    pub(crate) fn new(
        branches: Vec<B>,
        workers: Option<usize>,
        gate: RunGate,
        scope: &Scope,
    ) -> Self {
        let Some(workers) = workers else {
            return Self::Inline(branches);
        };
        let state_of = |branch| BranchState {
            idle: Some(branch),
            is_awake: true,
            ready: VecDeque::new(),
        };
        Self::Background(Arc::new_cyclic(|shared| Shared {
            wakers: (0..branches.len())
                .map(|index| Arc::new(BranchWaker(shared.clone(), index)).into())
                .collect(),
            state: Mutex::new(State {
                branches: branches.into_iter().map(state_of).collect(),
                runnable: VecDeque::new(),
                running: RunningWorkers::default(),
                chunks: 0,
                bytes: 0,
                is_started: false,
                awaited: 0,
                consumer: None,
            }),
            workers,
            _close_guard: CloseGuard::new(&gate.pause),
            gate,
            timer: BusyTimer::new(scope),
        }))
    }

    /// Polls for the next chunk of one branch. An error is a panic, and ends that branch.
    pub(crate) fn poll(&mut self, index: usize, cx: &mut Context<'_>) -> Poll<Result<B::Chunk>> {
        let shared = match self {
            Self::Inline(branches) => {
                return catch_panic(|| Ok(branches[index].poll_chunk(cx)))?.map(|made| Ok(made.0));
            }
            Self::Background(shared) => shared,
        };
        let mut state = shared.state.lock();
        let chunk = state.branches[index].ready.pop_front();
        if let Some(chunk) = &chunk {
            state.chunks -= 1;
            state.bytes -= chunk.as_ref().map_or(0, B::bytes);
        } else {
            state.awaited = index;
            store_waker(&mut state.consumer, cx.waker());
        }
        let (count, is_started) = (
            state.branches.len(),
            std::mem::replace(&mut state.is_started, true),
        );
        for next in index..index + if is_started { 1 } else { count } {
            state.enqueue(next % count);
        }
        shared.spawn_workers(state);
        chunk.map_or(Poll::Pending, Poll::Ready)
    }

    /// The chunks that are ready.
    pub(crate) fn queue(&self) -> Option<Queue> {
        let Self::Background(shared) = self else {
            return None;
        };
        let state = shared.state.lock();
        Some(Queue {
            len: state.chunks as u64,
            depth: (state.branches.len() * DEPTH) as u64,
            bytes: Some(state.bytes as u64),
        })
    }
}

impl<B: Branch> Drop for BranchScheduler<B> {
    fn drop(&mut self) {
        if let Self::Background(shared) = self {
            shared.gate.cancel();
            // Start one more worker to hold the branches and free them, so that this returns at
            // once.
            let last_worker = shared.state.lock().running.add(1, usize::MAX);
            last_worker.spawn(shared);
        }
    }
}

impl<B: Branch> State<B> {
    fn store_chunk(&mut self, index: usize, chunk: Result<B::Chunk>) {
        self.chunks += 1;
        self.bytes += chunk.as_ref().map_or(0, B::bytes);
        self.branches[index].is_awake = true;
        self.branches[index].ready.push_back(chunk);
    }

    fn enqueue(&mut self, index: usize) {
        let state = &mut self.branches[index];
        let can_run = state.is_awake && state.ready.len() < DEPTH;
        self.runnable.extend(
            state
                .idle
                .take_if(|_| can_run)
                .map(|branch| (index, branch)),
        );
    }
}

impl<B: Branch> Shared<B> {
    fn spawn_workers(self: &Arc<Self>, mut state: MutexGuard<'_, State<B>>) {
        let wanted = state.runnable.len();
        let new_workers = state.running.add(wanted, self.workers);
        drop(state);
        new_workers.spawn(self);
    }

    fn step(&self, index: usize, branch: &mut B) -> Poll<Result<(B::Chunk, bool)>> {
        let mut cx = Context::from_waker(&self.wakers[index]);
        let _permit = ready!(self.gate.pause.poll_enter(&mut cx));
        let _busy = self.timer.start(self.workers);
        catch_panic(|| Ok(branch.poll_chunk(&mut cx)))?.map(Ok)
    }
}

impl<B: Branch> Task for Shared<B> {
    fn run(self: Arc<Self>) {
        let _runtime = runtime::enter();
        let mut state = self.state.lock();
        while !self.gate.is_cancelled()
            && let Some((index, mut branch)) = state.runnable.pop_front()
        {
            state.branches[index].is_awake = false;
            drop(state);
            let stepped = self.step(index, &mut branch);
            let goes_on = matches!(stepped, Poll::Pending | Poll::Ready(Ok((_, true))));
            let mut branch = Some(branch);
            drop_catching_panic(branch.take_if(|_| !goes_on));

            state = self.state.lock();
            state.branches[index].idle = branch;
            if let Poll::Ready(made) = stepped {
                state.store_chunk(index, made.map(|(chunk, _)| chunk));
            }
            let is_awaited = !state.branches[index].ready.is_empty() && state.awaited == index;
            state.enqueue(index);
            if let Some(consumer) = state.consumer.take_if(|_| is_awaited) {
                drop(state);
                wake(Some(consumer));
                state = self.state.lock();
            }
        }
        state.running.leave();
    }
}

/// The waker of one branch.
struct BranchWaker<B: Branch>(Weak<Shared<B>>, usize);

impl<B: Branch> Wake for BranchWaker<B> {
    fn wake(self: Arc<Self>) {
        if let Some(shared) = self.0.upgrade() {
            let mut state = shared.state.lock();
            state.branches[self.1].is_awake = true;
            state.enqueue(self.1);
            shared.spawn_workers(state);
        }
    }
}
