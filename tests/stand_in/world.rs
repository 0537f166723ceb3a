//! Devices, streams and events, and the thread that runs their work.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Condvar, LazyLock, Mutex, MutexGuard};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use crate::graphs::Captures;
use crate::kernels::Launch;
use crate::memory::{Memory, Span};

pub const DEVICES: usize = 512;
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

/// An operation, and all that comes before it: in the streams, and in the host's eyes when it was submitted.
#[derive(Clone)]
pub struct Stamp {
    pub tick: Tick,
    before: Arc<Clock>,
}

impl Stamp {
    pub fn follows(&self, other: &Self) -> bool {
        self.before.follows(other.tick)
    }
}

/// Counters and settings, by name.
#[derive(Default)]
pub struct Device(HashMap<String, i64>);

impl Device {
    pub fn get(&self, name: &str) -> i64 {
        self.0.get(name).copied().unwrap_or(0)
    }

    pub fn add(&mut self, name: &str, amount: i64) {
        *self.0.entry(name.to_owned()).or_default() += amount;
    }

    pub fn set(&mut self, name: &str, value: i64) {
        self.0.insert(name.to_owned(), value);
    }

    /// Fails with the code that a test has put into this setting, cut to 32 bits.
    pub fn refusal(&self, name: &str) -> Outcome {
        match self.get(name) {
            0 => Ok(()),
            code => Err(code as i32),
        }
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
    pub action: Option<Action>,
    pub launch: Option<Launch>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Legacy,
    PerThread(ThreadId),
    NonBlocking,
}

pub struct Stream {
    pub device: usize,
    pub kind: Kind,
    clock: Clock,
    submitted: u64,
    finished: u64,
    queue: VecDeque<Operation>,
    /// Those of its kernels that have not ended, and whether the first has begun.
    launches: VecDeque<Stamp>,
    is_running: bool,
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
    pub captures: Captures,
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
        self.devices[device].refusal("fault")
    }

    pub fn violation(&mut self, device: usize, kind: &str) -> i32 {
        eprintln!("stand-in driver: {kind} on device {device}");
        self.devices[device].add(kind, 1);
        self.devices[device].add("violations", 1);
        self.devices[device].set("fault", ILLEGAL_ADDRESS.into());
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
            launches: VecDeque::new(),
            is_running: false,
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
        self.outside_captures(id)?;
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
        if !operation.accesses.is_empty() || operation.launch.is_some() {
            let mut before = self.observed.clone();
            before.join(&stream.clock);
            let stamp = Stamp {
                tick: (id, stream.submitted),
                before: Arc::new(before),
            };
            for &(span, writes) in &operation.accesses {
                let checked = match self.memory.is_live(span.0) {
                    true => self.access(span, writes, &stamp),
                    false => Err("use after free"),
                };
                checked.map_err(|kind| self.violation(device, kind))?;
            }
            let stamp = operation.launch.is_some().then_some(stamp);
            self.streams[id].launches.extend(stamp);
        }
        self.streams[id].queue.push_back(operation);
        CHANGED.notify_all();
        Ok(self.tail(id))
    }

    pub fn access(&mut self, span: Span, writes: bool, stamp: &Stamp) -> Result<(), &'static str> {
        // A kernel that has not ended may still race with what the host has seen finish.
        let is_settled = |device, earlier: &Stamp| {
            let streams = self.streams.iter().filter(|stream| stream.device == device);
            let mut launches = streams.filter_map(|stream| stream.launches.front());
            self.observed.follows(earlier.tick) && launches.all(|launch| launch.follows(earlier))
        };
        self.memory.access(span, writes, stamp, is_settled)
    }

    /// Ends the operation that a stream is running.
    pub fn finish(&mut self, id: usize) {
        let stream = &mut self.streams[id];
        if std::mem::take(&mut stream.is_running) {
            stream.launches.pop_front();
        }
        stream.due = None;
        stream.finished += 1;
    }

    /// Runs what is due on one stream. Returns when to look again.
    fn advance(&mut self, id: usize, now: Instant) -> Option<Instant> {
        let stream = &self.streams[id];
        let (operation, device) = (stream.queue.front()?, &self.devices[stream.device]);
        let holds = [operation.hold, &format!("hold {}", id + 16), "fault"];
        let is_behind = |&(other, tick): &Tick| self.streams[other].finished < tick;
        if stream.is_running
            || holds.iter().any(|hold| device.get(hold) != 0)
            || operation.after.iter().any(is_behind)
        {
            return None;
        }
        let lateness = if operation.action.is_some() || operation.launch.is_some() {
            LATENESS
        } else {
            Duration::ZERO
        };
        let due = *self.streams[id].due.get_or_insert(now + lateness);
        if due > now {
            return Some(due);
        }
        let stream = &mut self.streams[id];
        let operation = stream.queue.pop_front()?;
        if let Some(launch) = operation.launch {
            stream.is_running = true;
            launch.start(stream.device, stream.launches[0].clone());
            return None;
        }
        if let Some(action) = operation.action {
            action(self);
        }
        self.finish(id);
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
