//! Divides files among lanes.

use crate::rank::Lane;

/// The records of a file whose number, modulo `of`, is in `from..to`.
#[derive(Clone, Copy, Debug)]
pub(in crate::formats) struct Share {
    from: u64,
    to: u64,
    of: u64,
}

impl Share {
    const ALL: Self = Self {
        from: 0,
        to: 1,
        of: 1,
    };

    #[inline]
    pub(in crate::formats) fn has(self, record: u64) -> bool {
        self.of == 1 || (self.from..self.to).contains(&(record % self.of))
    }
}

/// Returns the index of each file that a lane reads, with the lane's share of its records.
pub(super) fn deal(files: usize, lane: Option<Lane>) -> Vec<(usize, Share)> {
    let Lane { index, count } = lane.unwrap_or(Lane { index: 0, count: 1 });
    let left_over = files % count;
    let whole = files - left_over;
    let mut dealt: Vec<_> = (index..whole)
        .step_by(count)
        .map(|file| (file, Share::ALL))
        .collect();

    // Cut each leftover file into equal slices, lay the slices end to end, and give each lane an
    // equal run of them. `common` ends up as the greatest common divisor of the two counts.
    let (mut common, mut rest) = (count, left_over);
    while rest > 0 {
        (common, rest) = (rest, common % rest);
    }
    let (per_file, per_lane) = (count / common, left_over / common);
    let (mut slice, end) = (index * per_lane, (index + 1) * per_lane);
    while slice < end {
        let from = slice % per_file;
        let len = (end - slice).min(per_file - from);
        let share = Share {
            from: from as u64,
            to: (from + len) as u64,
            of: per_file as u64,
        };
        dealt.push((whole + slice / per_file, share));
        slice += len;
    }
    dealt
}
