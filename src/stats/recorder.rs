//! Writes the slices of a timeline, in Chrome's trace format.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, ThreadId};
use std::time::Instant;

use serde_json::{Value, json};

use super::lock::lock;

/// A pipeline's timeline, if it has one.
#[derive(Default)]
pub(super) struct Recorder {
    is_on: AtomicBool,
    writer: Mutex<Option<Writer>>,
}

impl Recorder {
    /// Starts to record into a new file. Returns `false` if it is recording already.
    pub(super) fn start(&self, path: &Path) -> io::Result<bool> {
        let mut writer = lock(&self.writer);
        if writer.is_some() {
            return Ok(false);
        }
        *writer = Some(Writer::create(path)?);
        self.is_on.store(true, Ordering::Relaxed);
        Ok(true)
    }

    pub(super) fn finish(&self) -> io::Result<()> {
        let mut writer = lock(&self.writer);
        self.is_on.store(false, Ordering::Relaxed);
        let finished = writer.take();
        drop(writer);
        finished.map_or(Ok(()), Writer::finish)
    }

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

    /// Writes the event in one call, so that the buffer is never flushed in the middle of it.
    fn event(&mut self, event: &Value) -> io::Result<()> {
        self.file.write_all(format!(",\n{event}").as_bytes())
    }

    fn finish(mut self) -> io::Result<()> {
        self.outcome?;
        self.file.write_all(b"]\n")?;
        self.file.flush()
    }
}
