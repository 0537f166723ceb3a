//! Where each of a rank's lanes stands.

use std::sync::Arc;

use serde::de::Error as _;

use crate::checkpoint::{LaneRecord, OwnState, Position, Record};
use crate::rank::Rank;

/// A lane's pass, and its position in that pass.
pub(super) type LanePosition<P> = Arc<(u64, P)>;

/// What the positions of one stage have in common.
pub(super) struct Layout {
    pub(super) count: usize,
    pub(super) rank: Rank,
    /// The digest of the fingerprint of each of this rank's lanes.
    pub(super) digests: Vec<String>,
}

impl Layout {
    /// The numbers of this rank's lanes.
    pub(super) fn lanes(&self) -> impl Iterator<Item = usize> + use<> {
        (self.rank.index()..self.count).step_by(self.rank.world_size())
    }
}

pub struct LanesPosition<P> {
    pub(super) layout: Arc<Layout>,
    /// The next place in the global order, which is the same on every rank.
    pub(super) place: u64,
    pub(super) lane_positions: Vec<LanePosition<P>>,
}

impl<P> Clone for LanesPosition<P> {
    fn clone(&self) -> Self {
        Self {
            layout: self.layout.clone(),
            place: self.place,
            lane_positions: self.lane_positions.clone(),
        }
    }

    fn clone_from(&mut self, source: &Self) {
        self.place = source.place;
        for (ours, theirs) in self.lane_positions.iter_mut().zip(&source.lane_positions) {
            if !Arc::ptr_eq(ours, theirs) {
                *ours = theirs.clone();
            }
        }
    }
}

impl<P: Position> Position for LanesPosition<P> {
    fn encode(&self, record: &mut Record) -> serde_json::Result<()> {
        for ((lane, lane_position), digest) in self
            .layout
            .lanes()
            .zip(&self.lane_positions)
            .zip(&self.layout.digests)
        {
            let mut position = Record::default();
            lane_position.1.encode(&mut position)?;
            record.lanes.push(LaneRecord {
                lane,
                of: self.layout.count,
                pass: lane_position.0,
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
        if !self.place.is_multiple_of(layout.rank.world_size() as u64) {
            return refuse(format!(
                "{} items were delivered, which the ranks could not have shared evenly",
                self.place
            ));
        }
        for ((saved, lane_position), digest) in saved
            .into_iter()
            .zip(&mut self.lane_positions)
            .zip(&layout.digests)
        {
            if saved.digest != *digest {
                return refuse(format!(
                    "the data or the stages of lane {} have changed",
                    saved.lane
                ));
            }
            let mut position = lane_position.1.clone();
            saved.position.restore(&mut position)?;
            *lane_position = Arc::new((saved.pass, position));
        }
        Ok(())
    }
}
