//! Files whose records have been counted, so that any range of them can be dealt and read.

use std::ops::Range;
use std::sync::Arc;

use super::census::{Census, Seek};
use super::members::Members;
use super::sizes::{Grain, Sizes, WINDOW};
use crate::error::Result;
use crate::formats::shards::Kept;
use crate::formats::shards::reading::Reading;
use crate::formats::shards::scale;
use crate::rank::Deal;

/// A lane has at least this many stretches of the data, if that costs little.
const FEWEST_STRETCHES: u64 = 16;

pub(in crate::formats::shards) struct Counted {
    /// The index of the first file in the reader's list.
    pub(super) first: usize,
    pub(super) files: Arc<Vec<Census>>,
    /// The number of records before each file, and of all.
    starts: Vec<u64>,
    pub(super) members: Members,
    /// How much of a window all the records would take.
    pub(super) bytes: u64,
    pub(super) grain: Grain,
    /// The mean size of the files that are read from their start, if there are any.
    stream_bytes: u64,
}

/// Consecutive records of one file.
#[derive(Clone)]
pub(super) struct Span {
    pub(super) counted: Arc<Counted>,
    /// The file's index among those of `counted`.
    pub(super) file: usize,
    pub(super) records: Range<u64>,
    pub(super) bytes: u64,
}

impl Counted {
    pub(super) fn new(
        reading: &Reading,
        first: usize,
        files: Arc<Vec<Census>>,
        kept: &Arc<Kept>,
    ) -> Result<Self> {
        let weigh = |census: &Census| reading.weigh(census.end().records, census.end().offset);
        let mut starts = vec![0];
        for census in files.iter() {
            starts.push(starts[starts.len() - 1] + census.end().records);
        }
        let listed = &reading.files.0[first..first + files.len()];
        let largest = listed.iter().zip(&*files).max_by_key(|(file, _)| file.size);
        let grain = match largest.filter(|_| !reading.traits.is_sequential) {
            Some((file, census)) => Grain::of(
                reading,
                file,
                census,
                listed.iter().map(|file| file.size).sum(),
                kept,
            )?,
            None => Grain::default(),
        };
        let streams = files.iter().filter(|census| census.seek == Seek::Start);
        Ok(Self {
            first,
            members: Members::new(starts[files.len()], reading.settings.splits_of_records()),
            starts,
            bytes: files.iter().map(weigh).fold(0, u64::saturating_add),
            grain,
            stream_bytes: streams.clone().map(weigh).sum::<u64>() / streams.count().max(1) as u64,
            files,
        })
    }

    /// The number of records that the reader keeps.
    pub(in crate::formats::shards) fn len(&self) -> u64 {
        self.members.len()
    }

    pub(in crate::formats::shards) fn records_before(&self, file: usize) -> u64 {
        self.starts[file]
    }

    /// The index of the file that has `record`.
    pub(super) fn file_of(&self, record: u64) -> usize {
        self.starts.partition_point(|&start| start <= record) - 1
    }

    /// How many files it takes to have `records`.
    pub(super) fn files_for(&self, records: u64) -> usize {
        self.starts.partition_point(|&start| start < records)
    }

    pub(super) fn sizes(&self, reading: &Reading, sources: u64) -> Sizes {
        Sizes::new(&reading.settings, self.bytes, self.grain.unit, sources)
    }

    /// A lane's members, by their numbers. Lanes differ by one member at most, so they stay in step,
    /// and every record comes once in each pass however long it is.
    pub(super) fn share(&self, deal: Deal, block: u64) -> Vec<Range<u64>> {
        self.share_of(self.len(), deal, block)
    }

    /// The same, for any `len` things that are spread over the files.
    pub(super) fn share_of(&self, len: u64, deal: Deal, block: u64) -> Vec<Range<u64>> {
        let (deal, lanes) = (deal.starting_at(self.first), deal.lanes);
        let (each, left_over) = (len / lanes, len % lanes);
        // Each stretch has this much read twice.
        let waste = self.grain.unit.max(self.stream_bytes).max(1);
        let affordable = (WINDOW / lanes / waste).min(FEWEST_STRETCHES);
        let stretches = match lanes {
            1 => 1,
            _ => affordable.max(self.bytes / lanes / 4 / block.max(waste)),
        };
        let stretches = stretches.max(1).min(each);
        let range = |stretch| {
            let (from, to) = (
                scale(each, stretch, stretches),
                scale(each, stretch + 1, stretches),
            );
            let start = from * lanes + deal.slot(stretch) * (to - from);
            start..start + to - from
        };
        let last = Some(deal.slot(stretches)).filter(|&slot| slot < left_over);
        let last = last.map(|slot| each * lanes + slot..each * lanes + slot + 1);
        (0..stretches).map(range).chain(last).collect()
    }

    /// Cuts `records` into blocks of about `size`, at the files' marks or pages where it can.
    pub(super) fn cut(
        self: &Arc<Self>,
        reading: &Reading,
        records: Range<u64>,
        size: u64,
        into: &mut Vec<Span>,
    ) {
        for file in self.file_of(records.start)..=self.file_of(records.end - 1) {
            let (census, base, first) = (&self.files[file], self.starts[file], into.len());
            let wanted =
                records.start.saturating_sub(base)..(records.end - base).min(census.end().records);
            let marks = census.marks[census.mark_before(wanted.start)..].windows(2);
            for pair in marks.take_while(|pair| pair[0].records < wanted.end) {
                let (from, rows) = (pair[0].records, pair[1].records - pair[0].records);
                let bytes = reading.weigh(rows, pair[1].offset - pair[0].offset);
                let step = self.grain.step(rows, bytes, size);
                let (mut start, end) = (wanted.start.max(from), wanted.end.min(from + rows));
                while start < end {
                    let next = end.min(start + step - (start - from) % step);
                    let bytes = scale(bytes, next - start, rows);
                    match into[first..]
                        .last_mut()
                        .filter(|last| last.bytes < size - size / 5)
                    {
                        Some(last) => (last.records.end, last.bytes) = (next, last.bytes + bytes),
                        None => into.push(Span {
                            counted: self.clone(),
                            file,
                            records: start..next,
                            bytes,
                        }),
                    }
                    start = next;
                }
            }
        }
    }
}

impl Span {
    pub(super) fn census(&self) -> &Census {
        &self.counted.files[self.file]
    }

    /// The file's index in the reader's list.
    pub(super) fn listed(&self) -> usize {
        self.counted.first + self.file
    }

    /// The numbers of its members.
    pub(super) fn members(&self) -> Range<u64> {
        let (members, base) = (&self.counted.members, self.counted.starts[self.file]);
        members.before(base + self.records.start)..members.before(base + self.records.end)
    }

    pub(super) fn len(&self) -> u64 {
        let members = self.members();
        members.end - members.start
    }

    /// The part that has these of its members, counted from its first.
    pub(super) fn part(&self, wanted: Range<u64>) -> Self {
        let (first, base) = (self.members().start, self.counted.starts[self.file]);
        let records = (self.counted.members).records_of(first + wanted.start..first + wanted.end);
        Self {
            bytes: scale(self.bytes, wanted.end - wanted.start, self.len()),
            records: records.start - base..records.end - base,
            ..self.clone()
        }
    }
}
