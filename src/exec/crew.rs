//! Runs a closure on a window's items, on the pool.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::task::{Context, Wake, Waker};
use std::time::{Duration, Instant};

use super::budget::Charge;
use super::pool::{self, Task};
use super::routine::{Call, Routine, Scratch};
use super::{Done, Job, Outlet, Staff, Work};
use crate::stage::{Budget, Event, Name, Scope, Valve};
use crate::stats::{Activity, Meter};
use crate::sync::{Isolated, Mutex};
use crate::tensor::Buffers;

/// A chunk is sized to take about this long: enough to dwarf a wake-up.
const CHUNK_TIME: Duration = Duration::from_micros(800);
const MAX_CHUNK: usize = 1024;
/// Inside a chunk, the clock is read after this many items.
const CLOCK_STRIDE: usize = 16;

/// The workers of one parallel stage.
pub(crate) struct Crew<In, Out, W, P> {
    name: Name,
    routine: Routine<In, Out, W>,
    staff: Arc<Staff>,
    meter: Meter,
    budget: Arc<Budget>,
    queue: Isolated<Mutex<Queue<In, Out, P>>>,
    valve: Valve,
    buffers: Buffers,
    /// Calls the workers back when the gate opens.
    recall: Waker,
    outlet: Outlet<Out, P>,
}

struct Queue<In, Out, P> {
    jobs: VecDeque<Job<In, P>>,
    running: usize,
    /// A moving average of the time that an item takes.
    cost: Duration,
    /// The epoch of the last job handed out.
    epoch: u64,
    desks: Vec<Desk<In, Out, P>>,
}

/// A worker's chunk, before and after.
struct Desk<In, Out, P> {
    todo: VecDeque<Job<In, P>>,
    done: Vec<Done<Out, P>>,
    /// The time that an item of it is expected to take.
    cost: Duration,
}

impl<In, Out, W, P> Crew<In, Out, W, P>
where
    In: Send + 'static,
    Out: Send + 'static,
    W: Send + 'static,
    P: Send + 'static,
{
    pub(crate) fn new(
        name: &Name,
        routine: &Routine<In, Out, W>,
        staff: Arc<Staff>,
        outlet: Outlet<Out, P>,
        scope: &Scope,
    ) -> Arc<Self> {
        let queue = Queue {
            jobs: VecDeque::new(),
            running: 0,
            cost: Duration::MAX,
            epoch: scope.epoch,
            desks: Vec::new(),
        };
        Arc::new_cyclic(|crew| Self {
            name: name.clone(),
            routine: routine.clone(),
            staff,
            meter: scope.meter.clone(),
            budget: scope.budget.clone(),
            queue: Isolated(Mutex::new(queue)),
            valve: scope.valve.clone(),
            buffers: scope.buffers.clone(),
            recall: Arc::new(Recall(crew.clone())).into(),
            outlet,
        })
    }

    /// Works until the queue is empty, the gate shuts, or the crew is too large.
    fn work(&self) {
        let permit = self.valve.gate.enter();
        let mut desk = self.queue.lock().desks.pop().unwrap_or_else(|| Desk {
            todo: VecDeque::new(),
            done: Vec::new(),
            cost: Duration::MAX,
        });
        if permit.is_some() {
            let (mut scratch, mut cost) = (self.routine.scratch(), None);
            let mut shift = self.meter.shift(0.0);
            while self.next_chunk(&mut desk, cost) {
                shift.set(1.0 / self.staff.workers() as f64);
                cost = Some(self.run_chunk(&mut desk, &mut scratch));
            }
        }
        self.queue.lock().desks.push(desk);
    }

    /// Records the last chunk's cost, and puts the next on the desk.
    fn next_chunk(&self, desk: &mut Desk<In, Out, P>, cost: Option<Duration>) -> bool {
        if self.valve.is_cancelled() {
            desk.todo.clear();
            return false;
        }
        let mut queue = self.queue.lock();
        if let Some(cost) = cost {
            queue.cost = match queue.cost {
                Duration::MAX => cost,
                average => (average * 3 + cost) / 4,
            };
        }
        // Share what an interrupted chunk left, unless that would send another
        // worker back an epoch, to run its hook twice.
        match desk.todo.front() {
            Some(job) if job.epoch != queue.epoch => return true,
            _ => desk
                .todo
                .drain(..)
                .rev()
                .for_each(|job| queue.jobs.push_front(job)),
        }
        let workers = self.staff.workers();
        if self.valve.gate.is_halted() || queue.running > workers {
            return false;
        }
        desk.cost = queue.cost;
        let by_cost = (CHUNK_TIME.as_nanos() / queue.cost.as_nanos().max(1)) as usize;
        let len = by_cost
            .clamp(1, MAX_CHUNK)
            .min(queue.jobs.len().div_ceil(workers));
        desk.todo.extend(queue.jobs.drain(..len));
        desk.todo
            .back()
            .map(|job| queue.epoch = job.epoch)
            .is_some()
    }

    /// Returns the time that an item took.
    fn run_chunk(&self, desk: &mut Desk<In, Out, P>, scratch: &mut Scratch<W>) -> Duration {
        let books = (Activity::work(&self.meter), Charge::to(&self.budget));
        let look = self.staff.begin_chunk(desk.cost);
        let began = Instant::now();
        while let Some(mut job) = desk.todo.pop_front() {
            let call = Call {
                tag: &mut job.tag,
                buffers: &self.buffers,
            };
            let result = self.routine.call(scratch, job.epoch, call, job.item);
            let event = Event::of(&self.name, job.tag, result);
            desk.done.push(Done::new(job.ticket, event, job.position));
            let overran = || began.elapsed() > CHUNK_TIME * 4;
            let is_shut = self.valve.gate.is_halted() || self.valve.is_cancelled();
            if is_shut || (desk.done.len().is_multiple_of(CLOCK_STRIDE) && overran()) {
                break;
            }
        }
        let took = began.elapsed();
        self.staff.end_chunk(took, look);
        drop(books);
        let cost = took / desk.done.len() as u32;
        self.outlet.complete(desk.done.drain(..));
        cost
    }

    /// Starts a worker for each job, as far as there are workers left.
    #[inline]
    fn muster(self: &Arc<Self>, job: Option<Job<In, P>>) {
        let mut queue = self.queue.lock();
        let wanted = if job.is_some() { 1 } else { queue.jobs.len() };
        if let Some(job) = job {
            queue.jobs.push_back(job);
        }
        let starting = wanted.min(self.staff.workers().saturating_sub(queue.running));
        queue.running += starting;
        drop(queue);
        (0..starting).for_each(|_| pool::spawn(self.clone()));
    }
}

impl<In, Out, W, P> Task for Crew<In, Out, W, P>
where
    In: Send + 'static,
    Out: Send + 'static,
    W: Send + 'static,
    P: Send + 'static,
{
    fn run(&self) {
        loop {
            self.work();
            // Deciding under the lock means that no job or recall can slip past.
            let mut queue = self.queue.lock();
            let mut cx = Context::from_waker(&self.recall);
            let is_needed = !queue.jobs.is_empty() && queue.running <= self.staff.workers();
            if !is_needed || self.valve.poll_open(&mut cx).is_pending() {
                queue.running -= 1;
                return;
            }
        }
    }
}

impl<In, Out, W, P> Work<In, Out, P> for Arc<Crew<In, Out, W, P>>
where
    In: Send + 'static,
    Out: Send + 'static,
    W: Send + 'static,
    P: Send + 'static,
{
    #[inline]
    fn submit(&mut self, job: Job<In, P>) -> Option<Done<Out, P>> {
        self.muster(Some(job));
        None
    }
}

/// Weak, so that a gate which never opens again keeps nothing alive.
struct Recall<In, Out, W, P>(Weak<Crew<In, Out, W, P>>);

impl<In, Out, W, P> Wake for Recall<In, Out, W, P>
where
    In: Send + 'static,
    Out: Send + 'static,
    W: Send + 'static,
    P: Send + 'static,
{
    fn wake(self: Arc<Self>) {
        if let Some(crew) = self.0.upgrade() {
            crew.muster(None);
        }
    }
}
