//! Devices, streams and events, and the thread that runs their work.

use std::collections::{HashMap, VecDeque};
use std::sync::{Condvar, LazyLock, Mutex, MutexGuard};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use crate::memory::{Memory, Span};

pub const DEVICES: usize = 128;
pub const ILLEGAL_ADDRESS: i32 = 700;
const LATENESS: Duration = Duration::from_micros(100);

pub type Outcome<T = ()> = Result<T, i32>;
pub type Action = Box<dyn FnOnce(&mut World) + Send>;

/// For each stream, how many of its operations are known to come before.
#[derive(Clone, Default)]
pub struct Clock(HashMap<usize, u64>);

/// An operation: its stream, and its number there, from 1.
pub type Tick = (usize, u64);

impl Clock {
    pub fn follows(&self, (stream, tick): Tick) -> bool {
        self.0.get(&stream).is_some_and(|&known| known >= tick)
    }

    fn join(&mut self, other: &Self) {
        for (&stream, &tick) in &other.0 {
            let known = self.0.entry(stream).or_default();
            *known = tick.max(*known);
        }
    }
}

/// Counters and settings, by name.
#[derive(Default)]
pub struct Device(pub HashMap<String, i64>);

impl Device {
    pub fn get(&self, name: &str) -> i64 {
        self.0.get(name).copied().unwrap_or(0)
    }

    pub fn add(&mut self, name: &str, amount: i64) {
        *self.0.entry(name.to_owned()).or_default() += amount;
    }

    /// Takes one off a setting that is above zero, and returns whether that was its last.
    pub fn count_down(&mut self, name: &str) -> bool {
        let left = self.get(name);
        self.add(name, -left.min(1));
        left == 1
    }
}

#[derive(Default)]
pub struct Operation {
    /// The setting that holds this kind back.
    pub hold: &'static str,
    /// What it touches, and whether it writes.
    pub accesses: Vec<(Span, bool)>,
    pub after: Vec<Tick>,
    pub lasts: Duration,
    pub action: Option<Action>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Legacy,
    PerThread(ThreadId),
    NonBlocking,
}

pub struct Stream {
    pub device: usize,
    kind: Kind,
    clock: Clock,
    submitted: u64,
    finished: u64,
    queue: VecDeque<Operation>,
    /// When the operation in front may end.
    due: Option<Instant>,
}

/// A point in a stream, with all that comes before it.
#[derive(Clone)]
pub struct Point(Tick, Clock);

#[derive(Default)]
pub struct World {
    pub devices: Vec<Device>,
    pub streams: Vec<Stream>,
    /// Each event's device, and where it was last recorded.
    pub events: HashMap<usize, (usize, Option<Point>)>,
    pub memory: Memory,
    /// What the host has seen finish. Everything that it submits later follows that.
    pub observed: Clock,
}

pub static CHANGED: Condvar = Condvar::new();

pub fn lock() -> MutexGuard<'static, World> {
    static WORLD: LazyLock<Mutex<World>> = LazyLock::new(|| {
        thread::spawn(run);
        let devices = (0..DEVICES).map(|_| Device::default()).collect();
        Mutex::new(World {
            devices,
            ..World::default()
        })
    });
    WORLD.lock().unwrap()
}

/// Blocks for as long as a setting is not zero.
pub fn wait_out(device: usize, setting: &str) -> MutexGuard<'static, World> {
    let is_set = |world: &mut World| world.devices[device].get(setting) != 0;
    CHANGED.wait_while(lock(), is_set).unwrap()
}

fn run() {
    let mut world = lock();
    loop {
        let now = Instant::now();
        let next = (0..world.streams.len())
            .filter_map(|id| world.advance(id, now))
            .min();
        CHANGED.notify_all();
        let wait = next.map_or(Duration::from_secs(3600), |next| next - now);
        world = CHANGED.wait_timeout(world, wait).unwrap().0;
    }
}

impl World {
    pub fn health(&self, device: usize) -> Outcome {
        match self.devices[device].get("fault") {
            0 => Ok(()),
            code => Err(code as i32),
        }
    }

    pub fn violation(&mut self, device: usize, kind: &str) -> i32 {
        eprintln!("stand-in driver: {kind} on device {device}");
        self.devices[device].add(kind, 1);
        self.devices[device].add("violations", 1);
        self.devices[device]
            .0
            .insert("fault".into(), ILLEGAL_ADDRESS.into());
        ILLEGAL_ADDRESS
    }

    /// Handles 0 to 2 have their own meanings, so those of other streams start at 16.
    pub fn new_stream(&mut self, device: usize, kind: Kind) -> usize {
        let (clock, queue) = Default::default();
        self.streams.push(Stream {
            device,
            kind,
            clock,
            submitted: 0,
            finished: 0,
            queue,
            due: None,
        });
        self.streams.len() + 15
    }

    pub fn stream(&mut self, device: usize, handle: usize) -> Outcome<usize> {
        let kind = match handle {
            0 | 1 => Kind::Legacy,
            2 => Kind::PerThread(thread::current().id()),
            _ if self.streams[handle - 16].device == device => return Ok(handle - 16),
            _ => return Err(self.violation(device, "wrong context")),
        };
        let known = self
            .streams
            .iter()
            .position(|s| (s.device, s.kind) == (device, kind));
        Ok(known.unwrap_or_else(|| self.new_stream(device, kind) - 16))
    }

    pub fn tail(&self, id: usize) -> Point {
        Point(
            (id, self.streams[id].submitted),
            self.streams[id].clock.clone(),
        )
    }

    /// Queues `operation` behind `points`, and checks its accesses.
    pub fn submit(
        &mut self,
        id: usize,
        mut operation: Operation,
        mut points: Vec<Point>,
    ) -> Outcome<Point> {
        let Stream { device, kind, .. } = self.streams[id];
        self.health(device)?;
        for (other, stream) in self.streams.iter().enumerate() {
            let kinds = [kind, stream.kind];
            if stream.device == device
                && kinds.contains(&Kind::Legacy)
                && !kinds.contains(&Kind::NonBlocking)
            {
                points.push(self.tail(other));
            }
        }
        let stream = &mut self.streams[id];
        for Point(tick, clock) in points {
            operation.after.push(tick);
            stream.clock.join(&clock);
        }
        stream.submitted += 1;
        stream.clock.0.insert(id, stream.submitted);
        let (tick, clock, observed) = ((id, stream.submitted), &stream.clock, &self.observed);
        let mut accesses = operation.accesses.iter();
        if let Err(kind) = accesses
            .try_for_each(|&(span, writes)| self.memory.access(span, writes, tick, clock, observed))
        {
            return Err(self.violation(device, kind));
        }
        stream.queue.push_back(operation);
        CHANGED.notify_all();
        Ok(self.tail(id))
    }

    /// Runs what is due on one stream. Returns when to look again.
    fn advance(&mut self, id: usize, now: Instant) -> Option<Instant> {
        let stream = &self.streams[id];
        let (operation, device) = (stream.queue.front()?, &self.devices[stream.device]);
        let holds = [operation.hold, &format!("hold {}", id + 16), "fault"];
        let is_behind = |&(other, tick): &Tick| self.streams[other].finished < tick;
        if holds.iter().any(|hold| device.get(hold) != 0) || operation.after.iter().any(is_behind) {
            return None;
        }
        let lateness = if operation.action.is_some() {
            LATENESS
        } else {
            Duration::ZERO
        };
        let end = now + lateness + operation.lasts;
        let due = *self.streams[id].due.get_or_insert(end);
        if due > now {
            return Some(due);
        }
        if let Some(action) = self.streams[id].queue.pop_front()?.action {
            action(self);
        }
        self.streams[id].due = None;
        self.streams[id].finished += 1;
        Some(now)
    }

    /// Whether `point` has been passed. If so, the host now knows.
    pub fn observe(&mut self, Point((stream, tick), clock): &Point) -> Outcome<bool> {
        self.health(self.streams[*stream].device)?;
        let is_passed = self.streams[*stream].finished >= *tick;
        if is_passed {
            self.observed.join(clock);
        }
        Ok(is_passed)
    }
}

/// Blocks the host, and counts that.
pub fn synchronize(device: usize, points: Vec<Point>) -> Outcome {
    let mut world = lock();
    world.devices[device].add("synchronizing calls", 1);
    for point in points {
        while !world.observe(&point)? {
            world = CHANGED.wait(world).unwrap();
        }
    }
    Ok(())
}
