//! What each thread did and when: as `tracing` spans, and in Chrome's trace format.

use std::collections::HashMap;
use std::fmt;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, ThreadId};
use std::time::Instant;

use serde_json::{Value, json};
use tracing::Span;

use super::{Meter, lock};
use crate::error::{Error, ErrorKind, Place, Result};

/// A timeline that is being written. It ends when this is finished or dropped.
///
/// See [`Controller::record_timeline`](crate::Controller::record_timeline).
#[must_use = "the recording ends when this is dropped"]
pub struct Timeline {
    /// `None` once it is finished.
    meter: Option<Meter>,
    path: PathBuf,
}

impl Timeline {
    pub(crate) fn start(meter: &Meter, path: &Path) -> Result<Self> {
        let recorder = meter.recorder();
        let mut writer = lock(&recorder.writer);
        if writer.is_some() {
            let message = "this pipeline is recording a timeline already; finish that one first";
            return Err(Error::config(message));
        }
        *writer = Some(Writer::create(path).map_err(|cause| failed(path, cause))?);
        recorder.is_on.store(true, Ordering::Relaxed);
        Ok(Self {
            meter: Some(meter.clone()),
            path: path.to_owned(),
        })
    }

    /// Stops recording, and completes the file.
    ///
    /// # Errors
    ///
    /// If any of it could not be written. Dropping the timeline only logs that.
    pub fn finish(mut self) -> Result<()> {
        self.close()
    }

    fn close(&mut self) -> Result<()> {
        let writer = self.meter.take().and_then(|meter| {
            let mut writer = lock(&meter.recorder().writer);
            meter.recorder().is_on.store(false, Ordering::Relaxed);
            writer.take()
        });
        let finished = writer.map_or(Ok(()), Writer::finish);
        finished.map_err(|cause| failed(&self.path, cause))
    }
}

impl Drop for Timeline {
    fn drop(&mut self) {
        if let Err(error) = self.close() {
            tracing::warn!(target: "feedrail", "{error}");
        }
    }
}

impl fmt::Debug for Timeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Timeline").field(&self.path).finish()
    }
}

fn failed(path: &Path, cause: io::Error) -> Error {
    Error::new(ErrorKind::Io, cause)
        .context("cannot write the timeline")
        .at(Place::file(path))
}

/// A stretch of one stage's work on this thread, which ends when it is dropped.
pub(crate) struct Activity {
    recorded: Option<(Meter, &'static str, Instant)>,
    /// Entered by hand, as tracing's guard would keep a run that holds this from being `Send`.
    span: Span,
}

impl Activity {
    /// The next stage is asking for an item.
    pub(super) fn poll(meter: &Meter) -> Self {
        let span = tracing::trace_span!(target: "feedrail", "poll", stage = meter.name());
        Self::new(meter, "poll", span)
    }

    /// Work in the background.
    pub(crate) fn work(meter: &Meter) -> Self {
        let span = tracing::debug_span!(target: "feedrail", "work", stage = meter.name());
        Self::new(meter, "work", span)
    }

    fn new(meter: &Meter, category: &'static str, span: Span) -> Self {
        let is_on = meter.recorder().is_on();
        span.with_subscriber(|(id, subscriber)| subscriber.enter(id));
        Self {
            span,
            recorded: is_on.then(|| (meter.clone(), category, Instant::now())),
        }
    }
}

impl Drop for Activity {
    fn drop(&mut self) {
        self.span
            .with_subscriber(|(id, subscriber)| subscriber.exit(id));
        if let Some((meter, category, began)) = &self.recorded {
            meter.recorder().record(meter.name(), category, *began);
        }
    }
}

/// A pipeline's timeline, if it has one.
#[derive(Default)]
pub(super) struct Recorder {
    is_on: AtomicBool,
    writer: Mutex<Option<Writer>>,
}

impl Recorder {
    pub(super) fn is_on(&self) -> bool {
        self.is_on.load(Ordering::Relaxed)
    }

    /// Records a slice of this thread's time, from `began` to now.
    pub(super) fn record(&self, name: &str, category: &str, began: Instant) {
        let ended = Instant::now();
        if let Some(writer) = &mut *lock(&self.writer)
            && writer.outcome.is_ok()
        {
            writer.outcome = writer.slice(name, category, began, ended);
        }
    }
}

/// Writes a JSON array of events. Viewers accept one that lacks its end, as after a crash.
struct Writer {
    file: BufWriter<File>,
    origin: Instant,
    rows: HashMap<ThreadId, usize>,
    outcome: io::Result<()>,
}

impl Writer {
    fn create(path: &Path) -> io::Result<Self> {
        let mut file = BufWriter::with_capacity(1 << 16, File::create(path)?);
        let process =
            json!({ "ph": "M", "pid": 1, "name": "process_name", "args": { "name": "feedrail" } });
        write!(file, "[{process}")?;
        Ok(Self {
            file,
            origin: Instant::now(),
            rows: HashMap::new(),
            outcome: Ok(()),
        })
    }

    fn slice(
        &mut self,
        name: &str,
        category: &str,
        began: Instant,
        ended: Instant,
    ) -> io::Result<()> {
        let (thread, new_row) = (thread::current(), self.rows.len() + 1);
        let row = *self.rows.entry(thread.id()).or_insert(new_row);
        if row == new_row {
            let args = json!({ "name": thread.name().unwrap_or("unnamed") });
            self.event(
                &json!({ "ph": "M", "pid": 1, "tid": row, "name": "thread_name", "args": args }),
            )?;
        }
        let micros = |from: Instant, to: Instant| (to - from).as_nanos() as f64 / 1e3;
        let (at, took) = (micros(self.origin, began), micros(began, ended));
        self.event(&json!({
            "ph": "X", "pid": 1, "tid": row, "name": name, "cat": category, "ts": at, "dur": took,
        }))
    }

    /// In one write, so that the buffer is never flushed in mid-event.
    fn event(&mut self, event: &Value) -> io::Result<()> {
        self.file.write_all(format!(",\n{event}").as_bytes())
    }

    fn finish(mut self) -> io::Result<()> {
        self.outcome?;
        self.file.write_all(b"]\n")?;
        self.file.flush()
    }
}
