//! Which streams use a block, and the waits that let one more do so.

use std::cell::RefCell;
use std::sync::{Arc, Weak};

use smallvec::SmallVec;

use super::event::GpuEvent;
use super::stream::Stream;
use crate::error::Result;
use crate::sync::Mutex;

thread_local! {
    /// The loans that this thread has asked for in its capture, if it is in one.
    static NOTED: RefCell<Option<Vec<Loan>>> = const { RefCell::new(None) };
}

pub(super) struct Uses {
    /// An event that follows the last write. It is out of date while `is_open`.
    pub(super) ready: GpuEvent,
    /// The stream of the last write.
    pub(super) writer: Stream,
    /// Whether the writer may have submitted writes since `ready`. It is in `streams` then.
    is_open: bool,
    /// The streams that were given the block. Each is ordered after its last write.
    pub(super) streams: SmallVec<[Stream; 2]>,
}

impl Uses {
    pub(super) fn new(ready: GpuEvent, writer: &Stream) -> Self {
        Self {
            ready,
            writer: writer.clone(),
            is_open: false,
            streams: SmallVec::new(),
        }
    }

    pub(super) fn written(&mut self) -> Result<&GpuEvent> {
        if self.is_open {
            self.ready = self.writer.record_event()?;
            self.is_open = false;
        }
        Ok(&self.ready)
    }

    fn lend(&mut self, stream: &Stream, writes: bool) -> Result<()> {
        if !self.streams.contains(stream) {
            stream.wait(self.written()?)?;
            self.streams.push(stream.clone());
        }
        if writes {
            for other in self.streams.iter().filter(|other| *other != stream) {
                stream.wait(&other.record_event()?)?;
            }
            self.streams.retain(|other| other == stream);
            (self.writer, self.is_open) = (stream.clone(), true);
        }
        Ok(())
    }
}

/// A use of a block, which a graph asks for again at each launch.
#[derive(Clone)]
pub(super) struct Loan {
    uses: Weak<Mutex<Uses>>,
    writes: bool,
}

impl Loan {
    pub(super) fn new(uses: &Arc<Mutex<Uses>>, writes: bool) -> Self {
        let uses = Arc::downgrade(uses);
        Self { uses, writes }
    }

    /// Lets `stream` use the block. Under capture, it only notes that.
    pub(super) fn make(&self, stream: &Stream) -> Result<()> {
        let note = |noted: &RefCell<Option<Vec<_>>>| {
            let mut noted = noted.borrow_mut();
            noted.as_mut().map(|noted| noted.push(self.clone()))
        };
        match (NOTED.try_with(note), self.uses.upgrade()) {
            (Ok(Some(())), _) => stream.require_capture(),
            (_, Some(uses)) => uses.lock().lend(stream, self.writes),
            (_, None) => Ok(()),
        }
    }

    /// Runs a step under capture, and returns one loan for each block that it has asked for.
    pub(super) fn noted_in(step: &mut dyn FnMut() -> Result<()>) -> Result<Vec<Self>> {
        struct Noting;
        impl Drop for Noting {
            fn drop(&mut self) {
                NOTED.set(None);
            }
        }
        NOTED.set(Some(Vec::new()));
        let _noting = Noting;
        step()?;
        let mut loans = NOTED.take().unwrap_or_default();
        loans.sort_by_key(|loan| (loan.uses.as_ptr(), !loan.writes));
        loans.dedup_by_key(|loan| loan.uses.as_ptr());
        Ok(loans)
    }

    pub(super) fn is_alive(&self) -> bool {
        self.uses.strong_count() > 0
    }

    pub(super) fn is_of_same_block(&self, other: &Self) -> bool {
        self.uses.ptr_eq(&other.uses)
    }
}

impl PartialEq for Loan {
    fn eq(&self, other: &Self) -> bool {
        self.is_of_same_block(other) && self.writes == other.writes
    }
}
