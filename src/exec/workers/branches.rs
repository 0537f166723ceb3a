//! Runs many independent branches ahead, on a few threads of the pool.
//!
//! A window has one upstream and a thread. Shards and lanes come by the hundred,
//! and their consumer picks which to take from, so timing never affects the order.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Wake, Waker, ready};
use std::time::Instant;

use super::branch::{AnyChunk, BoxBranch, BoxChunk, Branch, contents};
use super::finisher::Finisher;
use super::running::RunningWorkers;
use crate::control::CloseGuard;
use crate::error::{Result, catch_panic, drop_catching_panic};
use crate::exec::busy::BusyTimer;
use crate::exec::pool::Task;
use crate::exec::runtime;
use crate::protocol::{RunGate, Scope};
use crate::stats::Queue;
use crate::sync::{Mutex, MutexGuard, store_waker, wake};

/// How many chunks of each branch may be ready.
const DEPTH: usize = 2;
/// Branches whose chunks are finished apart may have more, while all chunks together take less than
/// this for each worker.
const SPARE_BYTES: usize = 32 << 20;

/// The consumer's handle on a set of branches, which run either inline or on the pool.
pub(crate) enum BranchScheduler<B: Branch> {
    Inline(Vec<B>),
    Background(Background),
}

/// The handle on branches that run on the pool.
pub(crate) struct Background(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    wakers: Vec<Waker>,
    workers: usize,
    finishes_apart: bool,
    lets_consumer_finish: bool,
    gate: RunGate,
    timer: BusyTimer,
    _close_guard: CloseGuard,
}

struct State {
    branches: Vec<BranchState>,
    runnable: VecDeque<(usize, BoxBranch)>,
    spare_boxes: Vec<BoxChunk>,
    running: RunningWorkers,
    /// The chunks that are ready in all the branches, and their size.
    chunks: usize,
    bytes: usize,
    /// How many chunks a branch may have, while `bytes` is below `spare_bytes`.
    depth: usize,
    spare_bytes: usize,
    is_started: bool,
    /// The branch that the consumer waits for.
    awaited: usize,
    consumer: Option<Waker>,
    finisher: Finisher,
}

struct BranchState {
    /// The branch itself, while it waits. It is `None` while runnable or running, and after its
    /// end.
    idle: Option<BoxBranch>,
    /// It has not returned `Pending` since it was last woken.
    is_awake: bool,
    /// Its chunks with their sizes, in order. One that is being finished is `None`.
    ready: VecDeque<(Option<Result<BoxChunk>>, usize)>,
    /// How many chunks the consumer has taken.
    taken: u64,
}

impl BranchState {
    fn has_next(&self) -> bool {
        matches!(self.ready.front(), Some((Some(_), _)))
    }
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
        let boxed = branches.into_iter().map(|branch| Box::new(branch) as _);
        let background = Background::new(
            boxed.collect(),
            (B::FINISHES_APART, B::LETS_CONSUMER_FINISH),
            workers,
            gate,
            scope,
        );
        Self::Background(background)
    }

    /// Polls for the next chunk of one branch. An error is a panic, and ends that branch.
    pub(crate) fn poll(&mut self, index: usize, cx: &mut Context<'_>) -> Poll<Result<B::Chunk>> {
        match self {
            Self::Inline(branches) => {
                catch_panic(|| Ok(branches[index].poll_chunk(cx)))?.map(|made| Ok(made.0))
            }
            Self::Background(background) => {
                let mut chunk = None;
                let mut take = |boxed: &mut dyn AnyChunk| chunk = contents::<B>(boxed).take();
                ready!(background.poll(index, cx, &mut take))?;
                Poll::Ready(Ok(chunk.expect("a box that is ready has a chunk")))
            }
        }
    }

    /// The chunks that are ready.
    pub(crate) fn queue(&self) -> Option<Queue> {
        match self {
            Self::Inline(_) => None,
            Self::Background(background) => Some(background.queue()),
        }
    }
}

impl Background {
    fn new(
        branches: Vec<BoxBranch>,
        (finishes_apart, lets_consumer_finish): (bool, bool),
        workers: usize,
        gate: RunGate,
        scope: &Scope,
    ) -> Self {
        let state_of = |branch| BranchState {
            idle: Some(branch),
            is_awake: true,
            ready: VecDeque::new(),
            taken: 0,
        };
        // Few branches keep many workers busy only if each has many chunks under way.
        let depth = match finishes_apart {
            true => DEPTH.max((DEPTH * workers).div_ceil(branches.len().max(1))),
            false => DEPTH,
        };
        Self(Arc::new_cyclic(|shared| Shared {
            wakers: (0..branches.len())
                .map(|index| Arc::new(BranchWaker(shared.clone(), index)).into())
                .collect(),
            state: Mutex::new(State {
                branches: branches.into_iter().map(state_of).collect(),
                runnable: VecDeque::new(),
                spare_boxes: Vec::new(),
                running: RunningWorkers::default(),
                chunks: 0,
                bytes: 0,
                depth,
                spare_bytes: SPARE_BYTES.saturating_mul(workers),
                is_started: false,
                awaited: 0,
                consumer: None,
                finisher: Finisher::default(),
            }),
            workers,
            finishes_apart,
            lets_consumer_finish,
            _close_guard: CloseGuard::new(&gate.pause),
            gate,
            timer: BusyTimer::new(scope),
        }))
    }

    /// Has `take` empty the box of the branch's next chunk.
    fn poll(
        &self,
        index: usize,
        cx: &mut Context<'_>,
        take: &mut dyn FnMut(&mut dyn AnyChunk),
    ) -> Poll<Result<()>> {
        let shared = &self.0;
        let mut state = shared.state.lock();
        let chunk = state.take_chunk(index).map(|chunk| {
            let mut boxed = chunk?;
            take(&mut *boxed);
            state.spare_boxes.push(boxed);
            Ok(())
        });
        if chunk.is_none() {
            state.awaited = index;
            state.finisher.note_wait();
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

    fn queue(&self) -> Queue {
        let state = self.0.state.lock();
        Queue {
            len: state.chunks as u64,
            depth: (state.branches.len() * state.depth) as u64,
            bytes: Some(state.bytes as u64),
        }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.0.gate.cancel();
        // Start one more worker to hold the branches and free them, so that this returns at once.
        let last_worker = self.0.state.lock().running.add(1, usize::MAX);
        last_worker.spawn(&self.0);
    }
}

impl State {
    /// Keeps a place for a branch's next chunk, and returns that chunk's number.
    fn reserve(&mut self, index: usize, bytes: usize) -> u64 {
        let state = &mut self.branches[index];
        self.bytes += bytes;
        state.is_awake = true;
        state.ready.push_back((None, bytes));
        state.taken + state.ready.len() as u64 - 1
    }

    fn store_chunk(&mut self, index: usize, number: u64, chunk: Result<BoxChunk>) {
        let state = &mut self.branches[index];
        self.chunks += 1;
        state.ready[(number - state.taken) as usize].0 = Some(chunk);
    }

    fn take_chunk(&mut self, index: usize) -> Option<Result<BoxChunk>> {
        let state = &mut self.branches[index];
        let (chunk, bytes) = state.has_next().then(|| state.ready.pop_front())??;
        (self.chunks, self.bytes) = (self.chunks - 1, self.bytes - bytes);
        state.taken += 1;
        chunk
    }

    fn enqueue(&mut self, index: usize) {
        let state = &mut self.branches[index];
        let depth = if self.bytes < self.spare_bytes {
            self.depth
        } else {
            DEPTH
        };
        let can_run = state.is_awake && state.ready.len() < depth;
        self.runnable.extend(
            state
                .idle
                .take_if(|_| can_run)
                .map(|branch| (index, branch)),
        );
    }
}

impl Shared {
    fn spawn_workers(self: &Arc<Self>, mut state: MutexGuard<'_, State>) {
        let wanted = state.runnable.len();
        let new_workers = state.running.add(wanted, self.workers);
        drop(state);
        new_workers.spawn(self);
    }

    /// Has `branch` make a chunk, and puts both in their places. It takes the `spare` box for that.
    fn step(
        self: &Arc<Self>,
        index: usize,
        mut branch: BoxBranch,
        spare: &mut Option<BoxChunk>,
    ) -> MutexGuard<'_, State> {
        let mut cx = Context::from_waker(&self.wakers[index]);
        let Poll::Ready(permit) = self.gate.pause.poll_enter(&mut cx) else {
            return self.put_back(index, Some(branch));
        };
        let at_work = (self.timer.start(self.workers), permit);
        let mut boxed = spare.take().unwrap_or_else(|| branch.new_box());
        let polled = catch_panic(|| Ok(branch.poll_into(&mut cx, &mut *boxed)));
        let (mut chunk, goes_on) = match polled {
            Ok(Poll::Ready(goes_on)) => (Ok(boxed), goes_on),
            Err(panic) => (Err(panic), false),
            Ok(Poll::Pending) => {
                *spare = Some(boxed);
                drop(at_work);
                return self.put_back(index, Some(branch));
            }
        };
        let mut branch = Some(branch);
        drop_catching_panic(branch.take_if(|_| !goes_on));
        let at_work = self.finishes_apart.then_some(at_work);

        let bytes = chunk.as_ref().map_or(0, |chunk| chunk.bytes());
        let mut state = self.put_back(index, branch);
        let number = state.reserve(index, bytes);
        if self.finishes_apart && !state.finisher.leaves_to_consumer(bytes) {
            state.enqueue(index);
            self.spawn_workers(state);
            let items = chunk.as_ref().map_or(0, |chunk| chunk.owning_items());
            let began = self.lets_consumer_finish.then(Instant::now);
            chunk = catch_panic(|| {
                chunk.map(|mut chunk| {
                    chunk.finish();
                    chunk
                })
            });
            drop(at_work);
            let took = began.map(|began| began.elapsed());
            state = self.state.lock();
            if let Some(took) = took {
                state.finisher.note_finished(took, items);
            }
        }
        state.store_chunk(index, number, chunk);
        state
    }

    fn put_back(&self, index: usize, branch: Option<BoxBranch>) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        state.branches[index].idle = branch;
        state
    }
}

impl Task for Shared {
    fn run(self: Arc<Self>) {
        let _runtime = runtime::enter();
        let _run = self.gate.claim_thread();
        let mut state = self.state.lock();
        while !self.gate.is_cancelled()
            && let Some((index, branch)) = state.runnable.pop_front()
        {
            state.branches[index].is_awake = false;
            let mut spare = state.spare_boxes.pop();
            drop(state);
            state = self.step(index, branch, &mut spare);
            state.spare_boxes.extend(spare);
            let is_awaited = state.branches[index].has_next() && state.awaited == index;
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
struct BranchWaker(Weak<Shared>, usize);

impl Wake for BranchWaker {
    fn wake(self: Arc<Self>) {
        if let Some(shared) = self.0.upgrade() {
            let mut state = shared.state.lock();
            state.branches[self.1].is_awake = true;
            state.enqueue(self.1);
            shared.spawn_workers(state);
        }
    }
}
