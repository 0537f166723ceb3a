//! Divides files into shares of equal bytes, which stay the same in every pass.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::block::Piece;
use crate::formats::shards::share::{Share, scale};

/// Whether the smallest load is within 5% of the largest.
fn is_even(loads: &[u64]) -> bool {
    let (least, most) = (loads.iter().min(), loads.iter().max());
    least
        .zip(most)
        .is_none_or(|(least, most)| most - least <= most / 21)
}

#[derive(Clone, Copy)]
pub(super) struct Extent {
    /// The file's size. An empty file counts as one byte, so that some lane opens it.
    pub(super) bytes: u64,
    pub(super) can_be_cut: bool,
}

/// Equal bytes for each lane.
///
/// Files that cannot be cut go whole to the lane that has least, the largest first. If that comes
/// out uneven, only those that fit in an equal share do. All the others are laid end to end, and
/// each lane takes the run of them that fills its share.
pub(super) struct BySize<'a> {
    files: &'a [Extent],
    /// The lane of each file that is dealt whole.
    owners: Vec<Option<usize>>,
    /// Where each lane's run ends.
    run_ends: Vec<u64>,
}

impl<'a> BySize<'a> {
    pub(super) fn new(files: &'a [Extent], lanes: usize) -> Self {
        let total: u64 = files.iter().map(|file| file.bytes).sum();
        let equal = total.div_ceil(lanes as u64);
        let (mut owners, mut loads) = place_whole(files, lanes, u64::MAX);
        if owners.contains(&None) || !is_even(&loads) {
            (owners, loads) = place_whole(files, lanes, equal);
        }
        let rest = total - loads.iter().sum::<u64>();
        let gaps = loads.iter().map(|&load| equal.saturating_sub(load));
        let all_gaps = gaps.clone().sum();
        let run_ends = gaps.scan(0, |filled, gap| {
            *filled += gap;
            Some(scale(rest, *filled, all_gaps))
        });
        let run_ends = run_ends.collect();
        Self {
            files,
            owners,
            run_ends,
        }
    }

    /// The files that are laid end to end, each with its index and its start.
    fn laid(&self) -> impl Iterator<Item = (usize, Extent, u64)> {
        let files = self.files.iter().enumerate();
        let laid = files.filter(|&(index, _)| self.owners[index].is_none());
        laid.scan(0, |end, (index, &file)| {
            *end += file.bytes;
            Some((index, file, *end - file.bytes))
        })
    }

    /// A lane's pieces, in the order of the files.
    pub(super) fn pieces(&self, lane: usize) -> Vec<Piece> {
        let from = lane
            .checked_sub(1)
            .map_or(0, |before| self.run_ends[before]);
        let parts = self.laid().filter_map(|(index, file, start)| {
            let within = |at: u64| at.saturating_sub(start).min(file.bytes);
            let part = within(from)..within(self.run_ends[lane]);
            (!part.is_empty()).then(|| match file.can_be_cut {
                true => Piece {
                    bytes: Some(part),
                    ..Piece::uncut(index, Share::All)
                },
                false => Piece::uncut(index, Share::spread(&part, file.bytes)),
            })
        });
        let whole = (0..self.files.len()).filter(|&file| self.owners[file] == Some(lane));
        let whole = whole.map(|file| Piece::uncut(file, Share::All));
        let mut pieces = Vec::from_iter(whole.chain(parts));
        pieces.sort_by_key(|piece| piece.file);
        pieces
    }

    /// How many times the data all lanes together read. Each lane that shares a file which cannot
    /// be cut reads all of it.
    pub(super) fn times_read(&self) -> f64 {
        let uncut = self.laid().filter(|(_, file, _)| !file.can_be_cut);
        let again = uncut.map(|(_, file, start)| {
            let lane_of = |at: u64| self.run_ends.partition_point(|&end| end <= at);
            (lane_of(start + file.bytes - 1) - lane_of(start)) as f64 * file.bytes as f64
        });
        1.0 + again.sum::<f64>() / self.files.iter().map(|file| file.bytes).sum::<u64>() as f64
    }
}

/// Gives whole files to lanes while no load goes over `most`. Returns their owners, and the loads.
fn place_whole(files: &[Extent], lanes: usize, most: u64) -> (Vec<Option<usize>>, Vec<u64>) {
    let mut largest_first = Vec::from_iter((0..files.len()).filter(|&at| !files[at].can_be_cut));
    largest_first.sort_by_key(|&file| Reverse(files[file].bytes));
    let (mut owners, mut loads) = (vec![None; files.len()], vec![0; lanes]);
    let mut lightest = BinaryHeap::from_iter((0..lanes).map(|lane| Reverse((0, lane))));
    for file in largest_first {
        if let Some(mut top) = lightest.peek_mut()
            && let Reverse((load, lane)) = *top
            && files[file].bytes <= most - load
        {
            (owners[file], loads[lane]) = (Some(lane), load + files[file].bytes);
            *top = Reverse((loads[lane], lane));
        }
    }
    (owners, loads)
}
