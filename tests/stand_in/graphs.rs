//! Stream capture, by the rules in `cuda.h`.
//!
//! A graph's nodes are replayed in the order of their capture, on one stream. So a race between two
//! branches of one graph is not found. Memory nodes are refused, though a real driver has them.

use std::cell::Cell;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::thread::{self, ThreadId};

use crate::world::{Kind, Outcome, World};

const ILLEGAL_STATE: i32 = 401;
const UNSUPPORTED: i32 = 900;
const INVALIDATED: i32 = 901;
const MERGE: i32 = 902;
const UNMATCHED: i32 = 903;
const UNJOINED: i32 = 904;
const ISOLATION: i32 = 905;
const IMPLICIT: i32 = 906;
const CAPTURED_EVENT: i32 = 907;
const WRONG_THREAD: i32 = 908;

const GLOBAL: u32 = 0;
pub const RELAXED: u32 = 2;

thread_local! {
    pub static MODE: Cell<u32> = const { Cell::new(GLOBAL) };
}

#[derive(Clone)]
pub struct Node {
    /// Submits one operation to the stream with the given handle.
    pub submit: Arc<dyn Fn(usize) -> Outcome + Send + Sync>,
    /// For a copy, the `CUmemorytype` of its source and of its destination.
    pub ends: Option<[u32; 2]>,
}

pub type Graph = Vec<Node>;

/// The nodes that a stream's next one, or an event, would follow.
type Ancestors = BTreeSet<usize>;

struct Capture {
    device: usize,
    origin: usize,
    thread: ThreadId,
    mode: u32,
    is_valid: bool,
    nodes: Graph,
    streams: HashMap<usize, Ancestors>,
}

#[derive(Default)]
pub struct Captures {
    /// Those under way, by a number that is never used twice.
    open: HashMap<usize, Capture>,
    begun: usize,
    /// The events that were last recorded in a capture.
    events: HashMap<usize, (usize, Ancestors)>,
}

impl Captures {
    fn of(&self, stream: usize) -> Option<usize> {
        let mut open = self.open.iter();
        let found = open.find(|(_, capture)| capture.streams.contains_key(&stream));
        found.map(|(&number, _)| number)
    }

    /// Invalidates every capture that a call conflicts with, and fails if there is one.
    fn forbid(&mut self, code: i32, conflicts: impl Fn(usize, &Capture) -> bool) -> Outcome {
        let mut outcome = Ok(());
        for (&number, capture) in &mut self.open {
            if conflicts(number, capture) {
                (capture.is_valid, outcome) = (false, Err(code));
            }
        }
        outcome
    }

    /// The valid capture that a stream is in, if it is in any.
    fn active(&mut self, stream: usize) -> Outcome<Option<&mut Capture>> {
        match self
            .of(stream)
            .and_then(|number| self.open.get_mut(&number))
        {
            Some(capture) if !capture.is_valid => Err(INVALIDATED),
            capture => Ok(capture),
        }
    }

    /// 0 for none, 1 for an active one, and 2 for one that was invalidated.
    pub fn status(&mut self, stream: usize) -> u32 {
        self.active(stream)
            .map_or(2, |capture| capture.is_some().into())
    }

    /// Returns whether the stream captured the node.
    pub fn add(&mut self, stream: usize, node: &Node) -> Outcome<bool> {
        let Some(capture) = self.active(stream)? else {
            return Ok(false);
        };
        let ancestors = capture.streams.entry(stream).or_default();
        ancestors.insert(capture.nodes.len());
        capture.nodes.push(node.clone());
        Ok(true)
    }

    /// Returns whether the stream captured the event.
    pub fn record(&mut self, stream: usize, event: usize) -> Outcome<bool> {
        let ancestors = self
            .active(stream)?
            .map(|capture| capture.streams[&stream].clone());
        self.events.remove(&event);
        let captured = self.of(stream).zip(ancestors);
        self.events
            .extend(captured.map(|captured| (event, captured)));
        Ok(self.events.contains_key(&event))
    }

    /// Returns whether the wait is part of a capture, which the stream then joins.
    pub fn wait(&mut self, stream: usize, event: usize, was_recorded: bool) -> Outcome<bool> {
        let ours = self.of(stream);
        let Some((theirs, ancestors)) = self.events.get(&event).cloned() else {
            self.forbid(ISOLATION, |number, _| was_recorded && Some(number) == ours)?;
            return Ok(ours.is_some());
        };
        if let Some(ours) = ours.filter(|&ours| ours != theirs) {
            self.forbid(MERGE, |number, _| [ours, theirs].contains(&number))?;
        }
        let capture = self.open.get_mut(&theirs).ok_or(CAPTURED_EVENT)?;
        capture.streams.entry(stream).or_default().extend(ancestors);
        Ok(true)
    }

    /// The host asks about an event.
    pub fn ask(&mut self, event: usize) -> Outcome {
        let Some(&(captured, _)) = self.events.get(&event) else {
            return Ok(());
        };
        eprintln!("stand-in driver: a query of an event that was recorded under capture");
        self.forbid(CAPTURED_EVENT, |number, _| number == captured)?;
        Err(CAPTURED_EVENT)
    }

    /// A call that a capture may depend on, and cannot record. A real driver looks at the captures of
    /// all devices, but here those belong to other tests.
    pub fn unsafe_call(&mut self, device: usize) -> Outcome {
        let (here, mode) = (thread::current().id(), MODE.get());
        self.forbid(UNSUPPORTED, |_, capture| {
            let is_ours = capture.thread == here && capture.mode != RELAXED && mode != RELAXED;
            capture.device == device && (is_ours || capture.mode == GLOBAL && mode == GLOBAL)
        })
    }
}

impl World {
    /// Something is submitted that no capture can hold.
    pub fn outside_captures(&mut self, stream: usize) -> Outcome {
        let ours = self.captures.of(stream);
        (self.captures).forbid(UNSUPPORTED, |number, _| Some(number) == ours)?;
        let is_legacy = self.streams[stream].kind == Kind::Legacy;
        self.captures.forbid(IMPLICIT, |_, capture| {
            let is_blocking = |&other: &usize| self.streams[other].kind != Kind::NonBlocking;
            is_legacy
                && capture.device == self.streams[stream].device
                && capture.streams.keys().any(is_blocking)
        })
    }

    pub fn begin_capture(&mut self, stream: usize, mode: u32) -> Outcome {
        let device = self.streams[stream].device;
        self.health(device)?;
        if self.streams[stream].kind == Kind::Legacy {
            return Err(UNSUPPORTED);
        }
        if self.captures.of(stream).is_some() {
            return Err(ILLEGAL_STATE);
        }
        let capture = Capture {
            device,
            origin: stream,
            thread: thread::current().id(),
            mode,
            is_valid: true,
            nodes: Graph::new(),
            streams: [(stream, Ancestors::new())].into(),
        };
        self.devices[device].add("captures", 1);
        self.captures.begun += 1;
        self.captures.open.insert(self.captures.begun, capture);
        Ok(())
    }

    pub fn end_capture(&mut self, stream: usize) -> Outcome<Graph> {
        let number = self.captures.of(stream).ok_or(ILLEGAL_STATE)?;
        self.captures.forbid(UNMATCHED, |other, capture| {
            other == number && capture.origin != stream
        })?;
        let capture = self.captures.open.remove(&number).ok_or(ILLEGAL_STATE)?;
        if capture.mode != RELAXED && capture.thread != thread::current().id() {
            Err(WRONG_THREAD)
        } else if !capture.is_valid {
            Err(INVALIDATED)
        } else if capture.streams[&stream].len() < capture.nodes.len() {
            Err(UNJOINED)
        } else {
            Ok(capture.nodes)
        }
    }
}
