//! Says which blocks make up each window of one pass over some files.

use std::ops::Range;
use std::sync::Arc;

use super::counted::{Counted, Span};
use super::cuts::{Block, Cuts};
use super::rounds::Rounds;
use super::runs::{BITS, Runs};
use super::sizes::{Mixing, Sizes, WINDOW};
use super::spans::{Schedule, part_of};
use super::task::Job;
use crate::formats::shards::reading::Reading;
use crate::formats::shards::{FileOffset, scale};
use crate::rank::Deal;
use crate::rng::derive;

/// One lane's share of counted files.
pub(super) fn of_counted(
    reading: &Reading,
    parts: &[Arc<Counted>],
    deal: Deal,
    sources: u64,
    key: u64,
) -> Schedule {
    let (mut spans, mut widest) = (Vec::new(), None::<Sizes>);
    for counted in parts {
        let sizes = counted.sizes(reading, sources);
        counted.grain.warn_if_coarse(reading, counted.bytes, sizes);
        for members in counted.share(deal, sizes.block) {
            let records = counted.members.records_of(members);
            counted.cut(reading, records, sizes.block.min(sizes.window), &mut spans);
        }
        widest = widest
            .filter(|widest| widest.window >= sizes.window)
            .or(Some(sizes));
    }
    let sizes = widest.unwrap_or_else(|| Sizes::new(&reading.settings, 0, 0, sources));
    Schedule::new(spans, sizes, reading.settings.shuffle.then_some(key))
        .staggered(reading.settings.lane.and(Some(deal)))
}

/// The places that some counted files have in an epoch, which ranks share.
pub(super) struct Places {
    schedule: Schedule,
    bits: u32,
    key: Option<u64>,
    /// The next window's number, and its first place.
    number: u64,
    pub(super) start: u64,
}

impl Places {
    pub(super) fn new(
        reading: &Reading,
        counted: Arc<Counted>,
        start: u64,
        sources: u64,
        key: u64,
    ) -> Self {
        let (settings, bytes) = (&reading.settings, counted.bytes);
        let schedule = of_counted(reading, &[counted], settings.fixed_deal(), sources, key);
        // Every rank reads all of small data, which then gets a true shuffle.
        let is_small = schedule.windows <= 1 && bytes <= WINDOW;
        Self {
            bits: if settings.is_mixed() && !is_small {
                BITS
            } else {
                0
            },
            schedule,
            key: settings.is_mixed().then_some(key),
            number: 0,
            start,
        }
    }

    /// What a rank reads of the window that has its place `first`, if one has.
    pub(super) fn window(&mut self, first: u64, ranks: u64) -> Option<(Vec<Span>, Runs)> {
        while self.number < self.schedule.windows {
            let spans = self.schedule.window(self.number);
            let places = self.start..self.start + spans.iter().map(Span::len).sum::<u64>();
            let key = self.key.map(|key| derive(key, self.number));
            (self.number, self.start) = (self.number + 1, places.end);
            if first < places.end {
                let runs = Runs::new(self.bits, places, first, ranks, key);
                return Some((part_of(&spans, runs.needed()), runs));
            }
        }
        None
    }
}

/// One lane's share of files that are cut by their sizes.
pub(super) struct Dealt {
    /// Each part's blocks and their deal, behind the numbers of those that are this lane's.
    parts: Vec<(Range<u64>, Arc<Cuts>, Deal)>,
    rounds: Rounds,
    sizes: Sizes,
}

/// What a window reads of [`Dealt`] blocks.
pub(super) struct Chosen {
    /// Each block's place in the order, its file, and its job.
    pub(super) jobs: Vec<(u64, usize, Job)>,
    /// The place of the first block that is left.
    pub(super) next: u64,
    pub(super) bytes: u64,
}

impl Dealt {
    pub(super) fn new(reading: &Reading, all: Vec<Arc<Cuts>>, deal: Deal, key: u64) -> Self {
        let sizes = all
            .iter()
            .map(|cuts| cuts.sizes)
            .max_by_key(|sizes| sizes.window);
        let sizes = sizes.unwrap_or_else(|| Sizes::new(&reading.settings, 0, 0, 1));
        let (mut parts, mut len) = (Vec::new(), 0);
        for cuts in all {
            let deal = deal.starting_at(cuts.first);
            let ours = deal.share_of(cuts.len());
            parts.push((len..len + ours, cuts, deal));
            len += ours;
        }
        let mut dealt = Self {
            parts,
            rounds: Rounds::new(len, 1, None),
            sizes,
        };
        let weigh = |(ours, cuts, deal): &(Range<u64>, Arc<Cuts>, Deal)| match cuts.has_streams {
            true => ours
                .clone()
                .map(|number| dealt.weight(&dealt.block(reading, number).1))
                .sum(),
            false => cuts.cut_bytes() / deal.lanes,
        };
        let bytes: u64 = dealt.parts.iter().map(weigh).sum();
        let rounds = bytes.div_ceil(sizes.window).min(len);
        dealt.rounds = Rounds::new(len, rounds, reading.settings.shuffle.then_some(key))
            .staggered(reading.settings.lane.and(Some(deal)));
        dealt
    }

    fn block(&self, reading: &Reading, number: u64) -> (&Cuts, Block) {
        let (ours, cuts, deal) =
            &self.parts[self.parts.partition_point(|(ours, ..)| ours.end <= number)];
        let run = number - ours.start;
        (cuts, cuts.get(reading, deal.index(run)))
    }

    /// What one of the streams that feed a window gives to it.
    fn stream_share(&self) -> u64 {
        (self.sizes.window / self.sizes.streams).max(1)
    }

    fn weight(&self, block: &Block) -> u64 {
        block.bytes.min(if block.is_stream {
            self.stream_share()
        } else {
            self.sizes.window
        })
    }

    /// The window that goes on with the `unfinished` blocks, and then with those from `next` on.
    ///
    /// It is a whole round, as long as blocks turn out to be about as large as they seemed.
    pub(super) fn window(
        &self,
        reading: &Reading,
        unfinished: &[[u64; 4]],
        mut next: u64,
    ) -> Option<Chosen> {
        let at = |place| Some(self.block(reading, self.rounds.get(place)?));
        let resume = |&packed| {
            let (place, start) = FileOffset::unpack(packed);
            let (cuts, block) = at(place)?;
            Some((
                place,
                cuts,
                self.weight(&block).max(self.stream_share()),
                block,
                start,
            ))
        };
        let mut chosen = Vec::from_iter(unfinished.iter().filter_map(resume));
        let (window, mut bytes) = (
            self.sizes.window,
            chosen.iter().map(|chosen| chosen.2).sum::<u64>(),
        );
        let is_in_order = Mixing::of(&reading.settings) == Mixing::InOrder;
        let most = match unfinished.is_empty() {
            true => window + window / 2,
            false if is_in_order => 0,
            false => window,
        };
        while next < self.rounds.places() {
            if let Some((cuts, block)) = at(next) {
                let weight = self.weight(&block);
                if !chosen.is_empty() && bytes + weight > most {
                    break;
                }
                bytes += weight;
                chosen.push((next, cuts, weight, block, FileOffset::default()));
            }
            next += 1;
            if unfinished.is_empty()
                && !chosen.is_empty()
                && next.is_multiple_of(self.rounds.width())
            {
                break;
            }
        }
        let job = |(place, cuts, weight, block, start): (u64, &Cuts, u64, Block, FileOffset)| {
            // A block may be larger than it seemed, up to a point, before its rest has to wait.
            let due = scale(weight, window.max(bytes), bytes);
            let most = match block.is_stream {
                true => due.max(self.stream_share().min(3 * block.bytes)),
                false => (2 * due).max(self.stream_share()).min(window),
            };
            (
                place,
                block.file,
                cuts.job(reading, &block, start, most.max(1)),
            )
        };
        let jobs = Vec::from_iter(chosen.into_iter().map(job));
        (!jobs.is_empty()).then_some(Chosen { jobs, next, bytes })
    }
}
