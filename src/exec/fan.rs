//! Runs many independent branches ahead, on a few threads of the pool.
//!
//! A window has one upstream and a thread. Shards and lanes come by the hundred,
//! and their consumer picks which to take from, so timing never affects the order.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Wake, Waker, ready};

use super::budget::Charge;
use super::pool::{self, Task};
use super::runtime;
use crate::control::Resident;
use crate::error::{Result, discard, guard};
use crate::stage::{Budget, Scope, Valve};
use crate::stats::{Activity, Meter, Queue};
use crate::sync::{Mutex, MutexGuard, remember, wake};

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

/// The consumer's end.
pub(crate) enum Fan<B: Branch> {
    Inline(Vec<B>),
    Background(Arc<Shared<B>>),
}

pub(crate) struct Shared<B: Branch> {
    state: Mutex<State<B>>,
    wakers: Vec<Waker>,
    workers: usize,
    valve: Valve,
    meter: Meter,
    budget: Arc<Budget>,
    _resident: Resident,
}

struct State<B: Branch> {
    seats: Vec<Seat<B>>,
    runnable: VecDeque<(usize, B)>,
    running: usize,
    /// The chunks that are ready in all the seats, and their size.
    chunks: usize,
    bytes: usize,
    is_started: bool,
    /// The branch that the consumer waits for.
    awaited: usize,
    consumer: Option<Waker>,
}

struct Seat<B: Branch> {
    /// `None` while it is runnable or running, and after its end.
    resting: Option<B>,
    /// It has not returned `Pending` since it was last woken.
    is_awake: bool,
    ready: VecDeque<Result<B::Chunk>>,
}

impl<B: Branch> Fan<B> {
    /// With no `workers`, a branch runs on the thread that asks for its chunk.
    /// `valve` is the branches' own, and is cancelled when the fan is dropped.
    pub(crate) fn new(
        branches: Vec<B>,
        workers: Option<usize>,
        valve: Valve,
        scope: &Scope,
    ) -> Self {
        let Some(workers) = workers else {
            return Self::Inline(branches);
        };
        let seat = |branch| Seat {
            resting: Some(branch),
            is_awake: true,
            ready: VecDeque::new(),
        };
        Self::Background(Arc::new_cyclic(|shared| Shared {
            wakers: (0..branches.len())
                .map(|index| Arc::new(Nudge(shared.clone(), index)).into())
                .collect(),
            state: Mutex::new(State {
                seats: branches.into_iter().map(seat).collect(),
                runnable: VecDeque::new(),
                running: 0,
                chunks: 0,
                bytes: 0,
                is_started: false,
                awaited: 0,
                consumer: None,
            }),
            workers,
            _resident: Resident::new(&valve.gate),
            valve,
            meter: scope.meter.clone(),
            budget: scope.budget.clone(),
        }))
    }

    /// Polls for the next chunk of one branch. An error is a panic, and ends that branch.
    pub(crate) fn poll(&mut self, index: usize, cx: &mut Context<'_>) -> Poll<Result<B::Chunk>> {
        let shared = match self {
            Self::Inline(branches) => {
                return guard(|| Ok(branches[index].poll_chunk(cx)))?.map(|made| Ok(made.0));
            }
            Self::Background(shared) => shared,
        };
        let mut state = shared.state.lock();
        let chunk = state.seats[index].ready.pop_front();
        if let Some(chunk) = &chunk {
            state.chunks -= 1;
            state.bytes -= chunk.as_ref().map_or(0, B::bytes);
        } else {
            state.awaited = index;
            remember(&mut state.consumer, cx.waker());
        }
        let (count, is_started) = (
            state.seats.len(),
            std::mem::replace(&mut state.is_started, true),
        );
        for next in index..index + if is_started { 1 } else { count } {
            state.enqueue(next % count);
        }
        shared.muster(state);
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
            depth: (state.seats.len() * DEPTH) as u64,
            bytes: Some(state.bytes as u64),
        })
    }
}

impl<B: Branch> Drop for Fan<B> {
    fn drop(&mut self) {
        if let Self::Background(shared) = self {
            shared.valve.cancel();
            // That worker frees the branches, so that this returns at once.
            shared.state.lock().running += 1;
            pool::spawn(shared.clone());
        }
    }
}

impl<B: Branch> State<B> {
    fn file(&mut self, index: usize, chunk: Result<B::Chunk>) {
        self.chunks += 1;
        self.bytes += chunk.as_ref().map_or(0, B::bytes);
        self.seats[index].is_awake = true;
        self.seats[index].ready.push_back(chunk);
    }

    fn enqueue(&mut self, index: usize) {
        let seat = &mut self.seats[index];
        let can_run = seat.is_awake && seat.ready.len() < DEPTH;
        self.runnable.extend(
            seat.resting
                .take_if(|_| can_run)
                .map(|branch| (index, branch)),
        );
    }
}

impl<B: Branch> Shared<B> {
    fn muster(self: &Arc<Self>, mut state: MutexGuard<'_, State<B>>) {
        let starting = state
            .runnable
            .len()
            .min(self.workers.saturating_sub(state.running));
        state.running += starting;
        drop(state);
        (0..starting).for_each(|_| pool::spawn(self.clone()));
    }

    fn step(&self, index: usize, branch: &mut B) -> Poll<Result<(B::Chunk, bool)>> {
        let mut cx = Context::from_waker(&self.wakers[index]);
        let _permit = ready!(self.valve.gate.poll_enter(&mut cx));
        let _books = (Activity::work(&self.meter), Charge::to(&self.budget));
        guard(|| Ok(branch.poll_chunk(&mut cx)))?.map(Ok)
    }
}

impl<B: Branch> Task for Shared<B> {
    fn run(&self) {
        let _runtime = runtime::handle().map(|handle| handle.enter());
        let _shift = self.meter.shift(1.0 / self.workers as f64);
        let mut state = self.state.lock();
        while !self.valve.is_cancelled()
            && let Some((index, mut branch)) = state.runnable.pop_front()
        {
            state.seats[index].is_awake = false;
            drop(state);
            let stepped = self.step(index, &mut branch);
            let goes_on = matches!(stepped, Poll::Pending | Poll::Ready(Ok((_, true))));
            let mut branch = Some(branch);
            discard(branch.take_if(|_| !goes_on));

            state = self.state.lock();
            state.seats[index].resting = branch;
            if let Poll::Ready(made) = stepped {
                state.file(index, made.map(|(chunk, _)| chunk));
            }
            let is_awaited = !state.seats[index].ready.is_empty() && state.awaited == index;
            state.enqueue(index);
            if let Some(consumer) = state.consumer.take_if(|_| is_awaited) {
                drop(state);
                wake(Some(consumer));
                state = self.state.lock();
            }
        }
        state.running -= 1;
    }
}

/// The waker of one branch.
struct Nudge<B: Branch>(Weak<Shared<B>>, usize);

impl<B: Branch> Wake for Nudge<B> {
    fn wake(self: Arc<Self>) {
        if let Some(shared) = self.0.upgrade() {
            let mut state = shared.state.lock();
            state.seats[self.1].is_awake = true;
            state.enqueue(self.1);
            shared.muster(state);
        }
    }
}
