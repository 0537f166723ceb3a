//! Divides counted blocks into windows, and those of a window into tasks.

use std::ops::Range;

use super::census::Seek;
use super::counted::Span;
use super::rounds::Rounds;
use super::sizes::Sizes;
use super::task::{Job, Wanted};
use crate::exec::cores;
use crate::formats::shards::scale;
use crate::rank::Deal;
use crate::rng::Rng;

/// A task takes no more neighbours once it has this much, or a quarter of a core's share.
const FULL_TASK: u64 = 4 << 20;
/// A small window of records is divided among the cores, down to tasks of this size.
const SMALL_TASK: u64 = 256 << 10;

/// The windows of one pass, each of which is known without reading the others.
pub(super) struct Schedule {
    /// The blocks that can be read in any order.
    free: Vec<Span>,
    rounds: Rounds,
    /// The blocks of files that are read from their start. Each window takes the next of each track.
    tracks: Vec<Vec<Span>>,
    pub(super) windows: u64,
}

impl Schedule {
    /// `spans` are in the files' order, which they keep unless there is a `key`.
    pub(super) fn new(spans: Vec<Span>, sizes: Sizes, key: Option<u64>) -> Self {
        let bytes: u64 = spans.iter().map(|span| span.bytes).sum();
        let windows = bytes.div_ceil(sizes.window).max(1).min(spans.len() as u64);
        let is_free = |span: &Span| key.is_none() || span.census().seek != Seek::Start;
        let (free, streams): (Vec<_>, Vec<_>) = spans.into_iter().partition(is_free);
        let mut files = Vec::from_iter(streams.chunk_by(|a, b| a.listed() == b.listed()));
        // Neighbouring files go to one track, so that the tracks are spread over the data.
        let (count, mut rng) = (
            sizes.streams.min(files.len() as u64),
            Rng::new(key.unwrap_or(0)),
        );
        let bound = |track, len: usize| scale(len as u64, track, count) as usize;
        let track = |track| {
            let ours = bound(track, files.len())..bound(track + 1, files.len());
            rng.shuffle(&mut files[ours.clone()]);
            files[ours].concat()
        };
        let mut tracks = Vec::from_iter((0..count).map(track));
        rng.shuffle(&mut tracks);
        Self {
            rounds: Rounds::new(free.len() as u64, windows, key),
            free,
            tracks,
            windows,
        }
    }

    pub(super) fn staggered(mut self, deal: Option<Deal>) -> Self {
        self.rounds = self.rounds.staggered(deal);
        self
    }

    pub(super) fn window(&self, number: u64) -> Vec<Span> {
        let of_tracks = self.tracks.iter().flat_map(|track| {
            let bound = |window| scale(track.len() as u64, window, self.windows) as usize;
            &track[bound(number)..bound(number + 1)]
        });
        let places = number * self.rounds.width()..(number + 1) * self.rounds.width();
        let free = places.filter_map(|place| Some(&self.free[self.rounds.get(place)? as usize]));
        of_tracks
            .chain(free)
            .filter(|span| span.len() > 0)
            .cloned()
            .collect()
    }
}

/// The members of `spans` that have these numbers, if they are laid end to end.
pub(super) fn part_of(spans: &[Span], wanted: Range<u64>) -> Vec<Span> {
    let mut start = 0;
    let part = |span: &Span| {
        let (from, len) = (start, span.len());
        start += len;
        let within = |number: u64| number.saturating_sub(from).min(len);
        let ours = within(wanted.start)..within(wanted.end);
        (!ours.is_empty()).then(|| span.part(ours))
    };
    spans.iter().filter_map(part).collect()
}

/// For each block, the index of the task that reads it, and which of that task's records it has.
pub(super) type Blocks = Vec<(usize, Range<usize>)>;

/// Has one task read blocks that lie close together. That changes no order.
pub(super) fn tasks_of(spans: &[Span]) -> (Vec<(usize, Job)>, Blocks) {
    let bytes: u64 = spans.iter().map(|span| span.bytes).sum();
    let share = bytes / cores() as u64;
    let mut sorted = Vec::from_iter(spans.iter().enumerate());
    sorted.sort_by_key(|(_, span)| (span.listed(), span.records.start));
    let (mut tasks, mut blocks) = (Vec::<(usize, Wanted)>::new(), vec![(0, 0..0); spans.len()]);
    let mut given = 0;
    for (index, span) in sorted {
        match tasks.last_mut() {
            Some((file, wanted))
                if *file == span.listed() && is_worth_joining(wanted, span, share) =>
            {
                wanted.add(span)
            }
            _ => {
                given = 0;
                tasks.push((span.listed(), Wanted::of(span)));
            }
        }
        blocks[index] = (tasks.len() - 1, given..given + span.len() as usize);
        given += span.len() as usize;
    }
    let jobs = tasks
        .into_iter()
        .map(|(file, wanted)| (file, Job::Records(wanted)));
    (jobs.collect(), blocks)
}

/// `share` is a core's part of the window.
fn is_worth_joining(wanted: &Wanted, next: &Span, share: u64) -> bool {
    let full = FULL_TASK.max(share / 4);
    let (census, last) = (next.census(), wanted.end() - 1);
    let gap = next.records.start - wanted.end();
    let shares_mark = census.mark_before(next.records.start) == census.mark_before(last);
    match census.seek {
        Seek::Start => true,
        Seek::Marks => {
            wanted.bytes < share.clamp(SMALL_TASK, FULL_TASK) && (gap == 0 || shares_mark)
        }
        Seek::Rows if shares_mark => {
            let (unit, rows) = (
                next.counted.grain.unit,
                next.records.end - next.records.start,
            );
            let spanned = scale(next.bytes, wanted.end() - wanted.start(), rows);
            scale(next.bytes, gap, rows) < unit && spanned < (2 * full).max(unit)
        }
        Seek::Rows => gap == 0 && wanted.bytes < full / 2,
    }
}
