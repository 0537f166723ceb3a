//! Notices separate reads that follow each other in a file, and serves them from growing requests.
//!
//! Parquet's row groups and a data set's samples are read one range at a time, by readers that do
//! not know what comes next. A run of such reads is fetched ahead by a quarter of its length so far,
//! so a run that ends has wasted little, and random reads waste nothing.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use tokio::sync::OnceCell;

use super::fault::Outcome;

const MOST_AHEAD: u64 = 16 << 20;
/// The runs that were used longest ago are forgotten, to keep within these.
const MOST_RUNS: usize = 256;
const MOST_HELD: u64 = 256 << 20;
/// A run keeps this much of what lies behind it. So the start of a file, which the reader of each
/// block looks at, is fetched once.
const KEPT: u64 = 128 << 10;

/// The range of one request. Whoever needs it first fetches it, so none outlives its readers.
pub(super) struct Window {
    pub(super) range: Range<u64>,
    pub(super) bytes: OnceCell<Outcome<Bytes>>,
}

impl Window {
    fn new(range: Range<u64>) -> Arc<Self> {
        let bytes = OnceCell::new();
        Arc::new(Self { range, bytes })
    }
}

struct Run {
    object: u64,
    /// From the first read to the end of the last window.
    span: Range<u64>,
    /// How many bytes its reads have asked for.
    asked: u64,
    /// Windows with no gap between them, up to the end of `span`.
    windows: VecDeque<Arc<Window>>,
}

impl Run {
    fn held(&self) -> Range<u64> {
        let first = self.windows.front();
        first.map_or(self.span.end, |window| window.range.start)..self.span.end
    }

    fn ahead(&self) -> u64 {
        (self.asked.min(self.span.end - self.span.start) / 4).min(MOST_AHEAD)
    }

    /// A gap is allowed, for columns that are left out and for workers that overtake each other.
    fn goes_on_with(&self, object: u64, range: &Range<u64>) -> bool {
        let gap = self.ahead().max(range.end - range.start).min(MOST_AHEAD);
        let has_failed = |window: &Arc<Window>| matches!(window.bytes.get(), Some(Err(_)));
        self.object == object
            && (self.held().start..=self.span.end.saturating_add(gap)).contains(&range.start)
            && !self.windows.iter().any(has_failed)
    }

    fn read(&mut self, range: &Range<u64>, size: u64) -> Vec<Arc<Window>> {
        if range.end > self.span.end {
            let end = size.min(range.end.saturating_add(self.ahead()));
            self.windows.push_back(Window::new(self.span.end..end));
            self.span.end = end;
        }
        self.asked = self.asked.saturating_add(range.end - range.start);
        let behind = range.start.saturating_sub(KEPT.max(self.ahead() / 2));
        self.windows.retain(|window| window.range.end > behind);
        let overlaps = |window: &&Arc<Window>| {
            window.range.start < range.end && range.start < window.range.end
        };
        self.windows.iter().filter(overlaps).cloned().collect()
    }
}

/// The runs in a list of files, with the latest first.
#[derive(Default)]
pub(super) struct Runs(Mutex<VecDeque<Run>>);

impl Runs {
    /// Returns the windows that cover `range`, in order. It must not be empty.
    pub(super) fn plan(&self, object: u64, size: u64, range: &Range<u64>) -> Vec<Arc<Window>> {
        let mut runs = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = runs.iter().position(|run| run.goes_on_with(object, range));
        let known = known.and_then(|index| runs.remove(index));
        let is_kept = known.is_some() || range.end <= KEPT;
        let mut run = known.unwrap_or_else(|| Run {
            object,
            span: range.start..range.start,
            asked: 0,
            windows: VecDeque::new(),
        });
        let windows = run.read(range, size);
        run.windows.retain(|_| is_kept);
        runs.push_front(run);
        let mut held = 0;
        let fitting = runs.iter().take(MOST_RUNS).take_while(|run| {
            held += run.held().end - run.held().start;
            held <= MOST_HELD
        });
        let fitting = fitting.count();
        runs.truncate(fitting);
        windows
    }
}
