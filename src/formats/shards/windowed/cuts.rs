//! Files that are cut by their sizes, so that nothing has to be read before their blocks are.

use std::ops::Range;
use std::sync::Arc;

use super::census::Census;
use super::counting::in_parallel;
use super::sizes::{Grain, LARGE, Sizes};
use super::task::{Job, Stretch, Task};
use crate::error::Result;
use crate::formats::shards::reading::Reading;
use crate::formats::shards::{FileOffset, Kept, Share, scale};

/// How many times its size a compressed file is taken to have once it is unpacked.
pub(super) const UNPACKED: u64 = 6;
/// A lane has at least this many blocks in a pass, if that costs little, and this many records.
const FEWEST_BLOCKS: u64 = 16;
const FEWEST_RECORDS: u64 = 64;
/// The records are sampled at this many places, in ever more bytes until there are enough.
const PROBES: u64 = 8;
const PROBE_BYTES: [u64; 3] = [64 << 10, 512 << 10, 4 << 20];
const ENOUGH_RECORDS: u64 = 32;

/// What a few reads show of the files that can be cut.
#[derive(Clone, Copy, Default)]
pub(super) struct Survey {
    /// Their size as they are stored, and in a window.
    stored: u64,
    bytes: u64,
    /// About how many records they have.
    records: u64,
    /// The mean size of a stored record, where that is largest.
    record_bytes: u64,
    grain: Grain,
}

impl Survey {
    pub(super) fn new(
        reading: &Arc<Reading>,
        files: Range<usize>,
        kept: &Arc<Kept>,
        is_inline: bool,
    ) -> Result<Self> {
        let size = |&file: &usize| reading.files.0[file].size;
        let files =
            Vec::from_iter(files.filter(|&file| !reading.is_stream(&reading.files.0[file])));
        let stored = files.iter().map(size).sum();
        let Some(largest) = files
            .iter()
            .copied()
            .max_by_key(size)
            .filter(|_| stored > 0)
        else {
            return Ok(Self::default());
        };
        if !reading.traits.is_sequential {
            let file = &reading.files.0[largest];
            let census =
                Census::of_columns(reading, file, kept).map_err(|error| file.annotate(error))?;
            let FileOffset {
                records, offset, ..
            } = census.end();
            return Ok(Self {
                stored,
                bytes: scale(reading.weigh(records, offset), stored, file.size),
                records: scale(records, stored, file.size),
                record_bytes: 0,
                grain: Grain::of(reading, file, &census, stored, kept)?,
            });
        }
        let (mut places, mut before) = (Vec::new(), 0);
        for file in files {
            let next = |done: usize| scale(stored, 2 * done as u64 + 1, 2 * PROBES);
            while next(places.len()) < before + size(&file) {
                places.push((file, next(places.len()) - before));
            }
            before += size(&file);
        }
        let mut found = Vec::new();
        for width in PROBE_BYTES {
            let probe = |&(file, offset): &(usize, u64)| {
                // At its start, a file that only seems plain would give all its records.
                let start = if size(&file) <= width {
                    0
                } else {
                    offset.clamp(1, size(&file) - width)
                };
                let bytes = start..size(&file).min(start + width);
                let job = Job::Stretch(Stretch::of(bytes.clone(), width / 8));
                let records = Task::new(reading, kept, file, job, None, true)
                    .finish()?
                    .picks
                    .len();
                Ok((bytes.end - bytes.start, records as u64))
            };
            found = in_parallel(reading, &places, is_inline, probe)?;
            if found.iter().map(|&(_, records)| records).sum::<u64>() >= ENOUGH_RECORDS {
                break;
            }
        }
        let records = found
            .iter()
            .map(|&(bytes, records)| scale(stored / PROBES, records, bytes))
            .sum();
        let record_bytes = found
            .iter()
            .map(|&(bytes, records)| bytes / records.max(1))
            .max();
        let (bytes, record_bytes) = (
            reading.weigh(records, stored).max(1),
            record_bytes.unwrap_or(0),
        );
        // A block also reads about three records of the next.
        let unit = scale(16 * record_bytes, bytes, stored);
        Ok(Self {
            stored,
            bytes,
            records,
            record_bytes,
            grain: Grain {
                unit,
                page_rows: None,
            },
        })
    }

    /// Whether cuts by bytes would give so many lanes unequal numbers of records.
    ///
    /// That takes few records for each lane or, in data that is cheap to count, few blocks.
    pub(super) fn is_too_coarse(&self, lanes: u64) -> bool {
        let has_few_blocks = self.bytes / lanes / FEWEST_BLOCKS < self.grain.unit;
        self.records < FEWEST_RECORDS * lanes.max(4)
            || (lanes > 1 && self.stored < LARGE && has_few_blocks)
    }
}

pub(super) struct Cuts {
    /// The index of the first file in the reader's list.
    pub(super) first: usize,
    /// For each file, the number of blocks in it and in those before it.
    ends: Vec<u64>,
    survey: Survey,
    pub(super) sizes: Sizes,
    pub(super) has_streams: bool,
}

/// One of the blocks of [`Cuts`].
pub(super) struct Block {
    pub(super) file: usize,
    /// Its number among the file's, and the number of those.
    number: u64,
    of: u64,
    pub(super) is_stream: bool,
    /// About how much of a window it would take.
    pub(super) bytes: u64,
}

impl Cuts {
    /// With no `survey`, each file is one block.
    pub(super) fn new(
        reading: &Reading,
        files: Range<usize>,
        survey: Option<Survey>,
        sources: u64,
    ) -> Self {
        let (first, files) = (files.start, &reading.files.0[files]);
        let (lanes, total) = (
            reading.settings.share().count as u64,
            files.iter().map(|file| file.size).sum::<u64>(),
        );
        let is_cut = survey.is_some();
        let survey = survey.unwrap_or_default();
        let bytes = survey
            .bytes
            .saturating_add((total - survey.stored).saturating_mul(UNPACKED));
        let mut sizes = Sizes::new(&reading.settings, bytes, survey.grain.unit, sources);
        sizes.block = sizes.block.min(
            (bytes / lanes / FEWEST_BLOCKS)
                .max(survey.grain.unit)
                .max(1),
        );
        if !reading.traits.is_sequential {
            survey.grain.warn_if_coarse(reading, bytes, sizes);
        }
        let stored_block = scale(sizes.block, survey.stored, survey.bytes).max(1);
        // Each lane that shares a stream reads all of it. So it is shared only as far as it takes
        // for every lane to have a block, or as far as small data can afford.
        let (affordable, is_scarce) = (LARGE / total.max(1), (files.len() as u64) < lanes);
        let shares = |size: u64| {
            let rounding = if is_scarce {
                total.saturating_sub(1)
            } else {
                total / 2
            };
            let needed = (u128::from(size) * u128::from(lanes) + u128::from(rounding))
                / u128::from(total.max(1));
            let even = scale(lanes * FEWEST_BLOCKS, size, total);
            (needed as u64).max(even.min(affordable)).min(lanes)
        };
        let (mut ends, mut end, mut read) = (Vec::with_capacity(files.len()), 0, 0u64);
        for file in files {
            let is_stream = reading.is_stream(file);
            let blocks = match is_stream {
                true => shares(file.size).max(1),
                false if is_cut => (file.size / stored_block).max(1),
                false => 1,
            };
            read =
                read.saturating_add(file.size.saturating_mul(if is_stream { blocks } else { 1 }));
            end += blocks;
            ends.push(end);
        }
        reading.warn_if_read_often(files.len(), read as f64 / total.max(1) as f64);
        Self {
            first,
            ends,
            survey,
            sizes,
            has_streams: !is_cut || survey.stored < total,
        }
    }

    pub(super) fn len(&self) -> u64 {
        self.ends[self.ends.len() - 1]
    }

    /// How much of a window the files that can be cut would take.
    pub(super) fn cut_bytes(&self) -> u64 {
        self.survey.bytes
    }

    /// How much of a window so many stored bytes of a plain file take.
    fn held(&self, stored: u64) -> u64 {
        match self.survey.stored {
            0 => stored,
            all => scale(stored, self.survey.bytes, all),
        }
    }

    pub(super) fn get(&self, reading: &Reading, number: u64) -> Block {
        let index = self.ends.partition_point(|&end| end <= number);
        let before = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        let (file, of) = (
            &reading.files.0[self.first + index],
            self.ends[index] - before,
        );
        let is_stream = reading.is_stream(file);
        Block {
            file: self.first + index,
            number: number - before,
            of,
            is_stream,
            bytes: match is_stream {
                true => file.size.saturating_mul(UNPACKED) / of,
                false => self.held(file.size / of),
            },
        }
    }

    /// The job that reads `block` from `start` on, and stops once it holds about `most` bytes.
    pub(super) fn job(
        &self,
        reading: &Reading,
        block: &Block,
        start: FileOffset,
        most: u64,
    ) -> Job {
        let (&Block { number, of, .. }, size) = (block, reading.files.0[block.file].size);
        if !reading.traits.is_sequential {
            let (size, grain) = (self.sizes.block, self.survey.grain);
            return Job::Rows {
                number,
                of,
                size,
                grain,
            };
        }
        let most = match self.survey.stored {
            0 => most,
            all => scale(most, all, self.survey.bytes),
        };
        let bytes = scale(size, number, of)..scale(size, number + 1, of);
        Job::Stretch(match block.is_stream {
            true => Stretch {
                share: Share::InTurns {
                    from: number,
                    to: number + 1,
                    of,
                },
                start,
                quota: most.saturating_mul(of),
                ..Stretch::of(0..size, 0)
            },
            false => Stretch {
                start,
                quota: most,
                ..Stretch::of(bytes, 3 * self.survey.record_bytes)
            },
        })
    }
}
