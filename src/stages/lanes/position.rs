//! Where each of a rank's lanes stands.

use std::sync::Arc;

use serde::de::Error as _;

use crate::checkpoint::{
    Fingerprint, LaneRecord, Layer, OwnState, Position, Record, Table, undo_changes,
};
use crate::protocol::Properties;
use crate::rank::Rank;

/// A lane's pass, and its position in that pass.
pub(super) type LanePosition<P> = Layer<u64, P>;

/// What the positions of one stage have in common.
pub(super) struct Layout {
    pub(super) count: usize,
    pub(super) rank: Rank,
    /// The digest of the fingerprint of each of this rank's lanes.
    pub(super) digests: Vec<String>,
    /// The properties of each of this rank's lanes, for as long as the stage exists.
    pub(super) properties: Box<dyn Fn(usize) -> Option<Properties> + Send + Sync>,
}

pub(super) fn digest_of(lane: &Fingerprint) -> String {
    format!("{:016x}", lane.digest())
}

impl Layout {
    /// Whether one of this rank's lanes is the saved one, but for changes that `whole` allows. If
    /// it has any, `saved` is told of them.
    fn fits(&self, local: usize, saved: &mut LaneRecord, whole: &Record) -> bool {
        if saved.digest == self.digests[local] {
            return true;
        }
        let (Some(then), Some(mut lane)) = (&whole.restoring.saved, (self.properties)(local))
        else {
            return false;
        };
        let changes = undo_changes(&mut lane.fingerprint, &lane.changeable, then);
        let mut made = changes.iter().flatten();
        let are_allowed = made.all(|change| change.refusal(&whole.restoring.allowed).is_none());
        saved.position.restoring.changes = changes;
        are_allowed && saved.digest == digest_of(&lane.fingerprint)
    }

    /// The numbers of this rank's lanes.
    pub(super) fn lanes(&self) -> impl Iterator<Item = usize> + use<> {
        (self.rank.index()..self.count).step_by(self.rank.world_size())
    }

    /// Which of this rank's lanes has the first of its places from `place` on.
    ///
    /// After a restore on more ranks, `place` need not be a multiple of their number.
    pub(super) fn local_lane(&self, place: u64) -> usize {
        let (rank, world_size) = (self.rank.index(), self.rank.world_size());
        let lane = (place % self.count as u64) as usize;
        let ours = lane + (rank + world_size - lane % world_size) % world_size;
        ours % self.count / world_size
    }
}

pub struct LanesPosition<P> {
    pub(super) layout: Arc<Layout>,
    /// The next place in the global order, which is the same on every rank.
    pub(super) place: u64,
    pub(super) lanes: Table<LanePosition<P>>,
}

impl<P> Clone for LanesPosition<P> {
    fn clone(&self) -> Self {
        Self {
            layout: self.layout.clone(),
            place: self.place,
            lanes: self.lanes.clone(),
        }
    }

    #[inline]
    fn clone_from(&mut self, source: &Self) {
        self.place = source.place;
        self.lanes.clone_from(&source.lanes);
    }
}

impl<P: Position> Position for LanesPosition<P> {
    fn encode(&self, record: &mut Record) -> serde_json::Result<()> {
        for ((lane, lane_position), digest) in self
            .layout
            .lanes()
            .zip(self.lanes.to_vec())
            .zip(&self.layout.digests)
        {
            let mut position = Record::default();
            lane_position.upstream.encode(&mut position)?;
            record.lanes.push(LaneRecord {
                lane,
                of: self.layout.count,
                pass: lane_position.own,
                digest: digest.clone(),
                position,
            });
        }
        self.place.store(record)
    }

    fn decode(&mut self, record: &mut Record) -> serde_json::Result<()> {
        let (layout, mut saved) = (&*self.layout, std::mem::take(&mut record.lanes));
        let refuse = |cause: String| Err(serde_json::Error::custom(cause));
        if saved.len() == layout.count {
            saved.retain(|saved| saved.lane % layout.rank.world_size() == layout.rank.index());
        }
        if !saved.iter().map(|saved| saved.lane).eq(layout.lanes()) {
            return refuse(format!(
                "it holds the lanes of another rank than {}; use `Checkpoint::merge` on those of all ranks",
                layout.rank
            ));
        }
        self.place = u64::fetch(record)?;
        let mut lanes = self.lanes.to_vec();
        for (local, (mut saved, lane_position)) in saved.into_iter().zip(&mut lanes).enumerate() {
            if !layout.fits(local, &mut saved, record) {
                return refuse(format!(
                    "the data or the stages of lane {} have changed",
                    saved.lane
                ));
            }
            lane_position.own = saved.pass;
            saved.position.restore(&mut lane_position.upstream)?;
        }
        self.lanes = Table::new(lanes);
        Ok(())
    }
}
