//! Takes the rows of windows one by one, and makes batches of an exact size of them.

use std::sync::Arc;
use std::task::{Context, Poll, ready};

use super::gather::{BatchRows, RowRun};
use super::regroup::{Cursor, Options};
use super::slice::{HeldSlice, Slice};
use crate::checkpoint::Layer;
use crate::formats::shards::{Delivery, Feed, Pick, Progress, ShardsPosition, Window};
use crate::protocol::{BatchSizes, Event, Name, Run, Tag};
use crate::rng::Purpose;

pub struct Picking {
    name: Name,
    options: Options,
    feed: Feed,
    progress: Progress,
    current: Option<Current>,
    /// After `shard`, the sizes of an epoch's last batches.
    sizes: Option<BatchSizes>,
    draft: BatchRows,
    /// How many rows end the draft, its tag, and the index there of the current window's first slice.
    limit: usize,
    tag: Tag,
    first_slice: u32,
    /// The epoch's end to give next, and whether it is the last.
    owed: Option<bool>,
}

struct Current {
    window: Arc<Window>,
    slices: Arc<Vec<Arc<Slice>>>,
    /// Whether any row is bad. If none is, no slice has to be asked.
    has_faults: bool,
    next: usize,
}

impl Picking {
    pub(super) fn new(
        name: &Name,
        options: Options,
        (feed, progress): (Feed, Progress),
        sizes: Option<BatchSizes>,
        owed: Option<bool>,
    ) -> Self {
        Self {
            name: name.clone(),
            options,
            feed,
            progress,
            current: None,
            sizes,
            draft: BatchRows::default(),
            limit: options.batch,
            tag: Tag::new(0, 0),
            first_slice: 0,
            owed,
        }
    }

    #[cold]
    fn poll_window(&mut self, cx: &mut Context<'_>) -> Poll<Option<Event<BatchRows>>> {
        self.current = None;
        Poll::Ready(match ready!(self.feed.poll(cx)) {
            Err(error) => Some(Event::Error(error.in_stage(&self.name))),
            Ok(Delivery::EpochEnd { .. }) => self.progress.end_epoch(),
            Ok(Delivery::Window(..)) if self.progress.is_ahead() => None,
            Ok(Delivery::Window(window, next)) => {
                let held = (0..window.pieces()).map(|piece| window.piece::<HeldSlice>(piece));
                let has_faults = held.clone().any(|held| !held.faults.is_empty());
                let slices = Arc::new(Vec::from_iter(held.map(|held| held.slice.clone())));
                if self.draft.rows > 0 {
                    self.first_slice = self.draft.slices.len() as u32;
                    Arc::make_mut(&mut self.draft.slices).extend_from_slice(&slices);
                }
                self.progress.enter(&window, next);
                self.current = Some(Current {
                    window,
                    slices,
                    has_faults,
                    next,
                });
                None
            }
        })
    }

    /// Adds a row to the draft, or returns the event that comes first.
    #[inline]
    fn poll_row(&mut self, cx: &mut Context<'_>) -> Poll<Option<Event<BatchRows>>> {
        if let Some(event) = ready!(self.progress.poll_turn(cx)) {
            return Poll::Ready(Some(event));
        }
        let has_rows = |current: &&mut Current| current.next < current.window.picks.len();
        let Some(current) = self
            .current
            .as_mut()
            .filter(has_rows)
            .filter(|_| !self.progress.is_ahead())
        else {
            return self.poll_window(cx);
        };
        let (window, pick) = (&current.window, current.window.picks[current.next]);
        current.next += 1;
        let (key, place) = self.progress.take();
        let fault = match pick.piece {
            Pick::CUT_SHORT => Some(window.cut_short(pick)),
            piece if current.has_faults => (window.piece::<HeldSlice>(piece).faults.take(pick.row))
                .map(|error| window.file_of(pick).annotate(error)),
            _ => None,
        };
        if let Some(error) = fault {
            return Poll::Ready(Some(Event::Error(error.in_stage(&self.name))));
        }
        if self.draft.rows == 0 {
            self.limit = self
                .sizes
                .as_mut()
                .map_or(self.options.batch, BatchSizes::next);
            self.tag = Tag::new(
                Purpose::Group.key(key, 0),
                place / self.options.batch as u64,
            );
            (self.draft.slices, self.first_slice) = (current.slices.clone(), 0);
            self.draft.runs.reserve(self.limit.min(window.picks.len()));
        }
        let (slice, first) = (self.first_slice + pick.piece, pick.row);
        match self.draft.runs.last_mut() {
            Some(last) if last.slice == slice && last.first + last.len == first => last.len += 1,
            _ => self.draft.runs.push(RowRun {
                slice,
                first,
                len: 1,
            }),
        }
        self.draft.rows += 1;
        Poll::Ready(None)
    }
}

impl Run for Picking {
    type Item = BatchRows;
    type Position = Layer<Cursor, ShardsPosition>;

    fn poll(&mut self, cx: &mut Context<'_>, _: u64) -> Poll<Event<BatchRows>> {
        if let Some(last) = self.owed.take() {
            return Poll::Ready(Event::EpochEnd { last });
        }
        while self.draft.rows < self.limit {
            match ready!(self.poll_row(cx)) {
                None => {}
                Some(Event::EpochEnd { last }) => {
                    self.sizes.iter_mut().for_each(BatchSizes::end_epoch);
                    if self.options.drop_last || self.draft.rows == 0 {
                        self.draft = BatchRows::default();
                        return Poll::Ready(Event::EpochEnd { last });
                    }
                    self.owed = Some(last);
                    break;
                }
                Some(event) => return Poll::Ready(event),
            }
        }
        Poll::Ready(Event::Item(
            self.tag.clone(),
            std::mem::take(&mut self.draft),
        ))
    }

    fn save(&self, into: &mut Self::Position) {
        into.own = Cursor::default();
        into.own.owes_end = self.owed.is_some();
        self.progress.save(&mut into.upstream);
    }
}
