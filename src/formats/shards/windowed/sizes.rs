//! The sizes of windows and blocks, in bytes of unpacked records.

use std::sync::Arc;

use super::census::Census;
use crate::error::{Result, warning};
use crate::formats::shards::reading::Reading;
use crate::formats::shards::settings::Settings;
use crate::formats::shards::{Access, Kept, scale};
use crate::io::DataFile;

pub(super) const WINDOW: u64 = 256 << 20;
/// Data of this size or more is read with an eye to its cost: little of it twice, and in requests of
/// a MiB or more.
pub(super) const LARGE: u64 = 1 << 30;
/// A block is a little over a MiB, so that the odd further request leaves the average above that.
const BLOCK: u64 = 5 << 18;
const LARGEST_BLOCK: u64 = 8 << 20;
/// With fewer blocks in a window, a batch from sorted data would lack many classes.
const FEWEST_BLOCKS: u64 = 128;
/// Neither a mix nor lanes divide a default size below this.
const LEAST: u64 = 64 << 10;
/// The window of a reader that keeps its records' order, and needs one only to read in parallel.
const ORDERED_WINDOW: u64 = 8 << 20;

/// How the records of a window's blocks are put in order.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mixing {
    InOrder,
    InTurns,
    Shuffled,
}

impl Mixing {
    pub(super) fn of(settings: &Settings) -> Self {
        let may_take_turns = settings.may_take_turns();
        match settings.is_mixed() {
            true if settings.keeps_blocks && may_take_turns => Self::InTurns,
            true => Self::Shuffled,
            false if settings.interleave > Some(1) && may_take_turns => Self::InTurns,
            false => Self::InOrder,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Sizes {
    /// One lane's window.
    pub(super) window: u64,
    pub(super) block: u64,
    /// How many files that cannot be cut feed one lane's window.
    pub(super) streams: u64,
}

impl Sizes {
    /// The sizes for data of `bytes`, in which smaller blocks than `unit` would read much twice.
    pub(super) fn new(settings: &Settings, bytes: u64, unit: u64, sources: u64) -> Self {
        let lanes = settings.share().count as u64;
        let (window, block, least) = match settings.window_bytes {
            Some(window) => (window, unit.clamp(window / 256, window / FEWEST_BLOCKS), 1),
            None => {
                let usual = if bytes < LARGE { bytes / 1024 } else { BLOCK };
                let block = usual.max(unit).clamp(16 << 10, LARGEST_BLOCK);
                (WINDOW.max(FEWEST_BLOCKS * block), block, LEAST)
            }
        };
        let window = window / sources;
        let block = block.min((window / 16).max(unit.min(window)).max(LEAST));
        let block = settings.block_bytes.unwrap_or(block).max(1);
        let mixing = Mixing::of(settings);
        let usual_streams = match mixing {
            Mixing::InOrder => 1,
            Mixing::InTurns => 16u64.div_ceil(lanes),
            Mixing::Shuffled => 64u64.div_ceil(lanes * sources),
        };
        let streams = settings
            .interleave
            .map_or(usual_streams, |files| files as u64);
        let window = match mixing {
            Mixing::InOrder => block.max(ORDERED_WINDOW / lanes / sources),
            Mixing::InTurns => block.saturating_mul(streams),
            Mixing::Shuffled => (window / lanes).max(least),
        };
        Self {
            window,
            block,
            streams,
        }
    }
}

/// What a file of columns lets blocks be.
#[derive(Clone, Copy, Default)]
pub(super) struct Grain {
    /// The least size of a block that reads little besides its own rows.
    pub(super) unit: u64,
    /// If a group's pages all have this many rows, cuts between them read nothing twice.
    pub(super) page_rows: Option<u64>,
}

impl Grain {
    /// Judges a list that takes `stored` bytes by one of its files.
    pub(super) fn of(
        reading: &Reading,
        file: &Arc<DataFile>,
        census: &Census,
        stored: u64,
        kept: &Arc<Kept>,
    ) -> Result<Self> {
        let (end, groups) = (census.end(), census.marks.len() as u64 - 1);
        if end.records == 0 {
            return Ok(Self::default());
        }
        let bytes = reading.weigh(end.records, end.offset);
        let access = Access::Scattered {
            kept: kept.clone(),
            end: u64::MAX,
        };
        let pages = reading.format.page_length(&reading.whole(file, access));
        let pages = pages.map_err(|error| file.annotate(error))?;
        // A block that starts and ends within pages reads about one page more than its own.
        let rows = pages.map_or(u64::MAX, |pages| {
            pages.rows * if pages.is_regular { 1 } else { 4 }
        });
        let unit = scale(bytes, rows.min(end.records.div_ceil(groups)), end.records);
        let for_requests = scale(BLOCK, bytes, file.size).min(LARGEST_BLOCK / 2);
        Ok(Self {
            unit: unit.max(if stored < LARGE { 0 } else { for_requests }),
            page_rows: pages
                .filter(|pages| pages.is_regular)
                .map(|pages| pages.rows),
        })
    }

    /// How many rows the blocks of `size` have, in a group of `rows` that takes `bytes`.
    pub(super) fn step(self, rows: u64, bytes: u64, size: u64) -> u64 {
        if bytes <= size.saturating_add(size / 2) {
            return rows.max(1);
        }
        let step = scale(rows, size, bytes).max(1);
        match self.page_rows.filter(|&page| 4 * step >= 3 * page) {
            Some(page) => (step + page / 2) / page * page,
            None => rows.div_ceil((rows / step).max(1)),
        }
    }

    pub(super) fn warn_if_coarse(self, reading: &Reading, bytes: u64, sizes: Sizes) {
        let lanes = reading.settings.share().count as u64;
        if Mixing::of(&reading.settings) == Mixing::Shuffled
            && self.unit > 4 * sizes.block
            && bytes / lanes > sizes.window
        {
            warning!(
                "the pages or batches of {:?} are so large that a shuffle reads each several times; \
                 write smaller ones, or raise `window_bytes` to {} MiB",
                reading.files,
                (FEWEST_BLOCKS * self.unit).div_ceil(1 << 20)
            );
        }
    }
}

impl Reading {
    /// How much of a window `records` take, which have `bytes` once they are unpacked.
    pub(super) fn weigh(&self, records: u64, bytes: u64) -> u64 {
        (self.traits.held_bytes).map_or(bytes, |each| each.saturating_mul(records))
    }
}
