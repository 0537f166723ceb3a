//! The rules for shuffling and for lanes that only a stored checkpoint reaches.
//!
//! Under them, a shuffle reorders whole files or blocks and takes a record from each of a few in
//! turn, and a lane keeps one share for ever: equal numbers of files, or one run of equal bytes.

use super::block::{Order, Piece};
use crate::checkpoint::Part;
use crate::error::warning;
use crate::formats::shards::settings::{DEALING, STRATIFIED, Settings};
use crate::formats::shards::share::Share;
use crate::rank::Lane;
use crate::rng::{Permutation, Rng};

/// The settings that `saved` was written under, if that was under these rules.
///
/// The checkpoint supplies those that a program no longer needs to give.
pub(super) fn settings(ours: &Settings, saved: &Part) -> Option<Settings> {
    let dealing = saved.setting(DEALING);
    let could_be_ours = ours.sharded.is_none() && ours.splits.is_empty() && ours.groups.is_none();
    if !could_be_ours || saved.stage() != "shards" || dealing == Some(STRATIFIED) {
        return None;
    }
    let width = saved.setting("interleave");
    Some(Settings {
        is_in_blocks: dealing.is_some(),
        interleave: (ours.interleave).or(width.and_then(|text| text.parse().ok())),
        ..ours.clone()
    })
}

pub(in crate::formats::shards) fn warn() {
    warning!(
        "this run goes on in the order that it began with, which shuffles files only coarsely and \
         lets lanes of long records repeat them sooner; `Checkpoint::upgrade_order` moves it to \
         today's order at its next pass"
    );
}

/// A shuffled order of `len` blocks, or of whole files.
pub(super) fn shuffled(len: u64, key: u64, is_in_blocks: bool) -> Order {
    if is_in_blocks {
        return Order::Computed(Permutation::new(len, key));
    }
    let mut order = Vec::from_iter(0..len);
    Rng::new(key).shuffle(&mut order);
    Order::Listed(order.into())
}

/// Gives each lane an equal number of files, whatever their sizes.
pub(super) fn by_count(files: usize, Lane { index, count }: Lane) -> Vec<Piece> {
    let left_over = files % count;
    let whole = files - left_over;
    let ours = (index..whole).step_by(count);
    let mut dealt = Vec::from_iter(ours.map(|file| Piece::uncut(file, Share::All)));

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
        let share = Share::InTurns {
            from: from as u64,
            to: (from + len) as u64,
            of: per_file as u64,
        };
        dealt.push(Piece::uncut(whole + slice / per_file, share));
        slice += len;
    }
    dealt
}
