//! A fixed number of independent sub-pipelines, of which this rank runs some.
//!
//! With `L` lanes and `W` ranks, global place `p` comes from lane `p mod L`, and belongs to rank
//! `p mod W`. As `W` divides `L`, a rank just cycles through its own lanes.

mod position;
mod runner;

use std::sync::Arc;
use std::task::{Context, Poll, ready};

use position::{LanesPosition, Layout};
use runner::{Entry, LaneRunner};

use crate::checkpoint::Part;
use crate::error::Result;
use crate::exec::{BranchScheduler, cores};
use crate::protocol::{
    Event, Name, Properties, RankSharing, Remaining, Resume, Run, RunGate, Scope, Stage, named,
};
use crate::rank::Rank;
use crate::rng::Purpose;
use crate::stats::{Queue, Role};

pub struct Lanes<S> {
    name: Name,
    /// Lane 0, whose fingerprint stands for all, on every rank.
    first: Arc<S>,
    ours: Vec<Arc<S>>,
    layout: Arc<Layout>,
}

impl<S: Stage> Lanes<S> {
    pub(crate) fn new(count: usize, rank: Rank, first: Arc<S>, ours: Vec<Arc<S>>) -> Self {
        let digest = |lane: &Arc<S>| format!("{:016x}", lane.properties().fingerprint.digest());
        let layout = Arc::new(Layout {
            count,
            rank,
            digests: ours.iter().map(digest).collect(),
        });
        Self {
            name: "lanes".into(),
            first,
            ours,
            layout,
        }
    }
}

impl<S: Stage> Stage for Lanes<S> {
    type Item = S::Item;
    type Position = LanesPosition<S::Position>;
    type Run = LanesRun<S>;

    named!();

    fn properties(&self) -> Properties {
        let mut properties = self
            .first
            .properties()
            .then(Part::new("lanes").with("count", self.layout.count));
        let sharing = RankSharing {
            world_size: self.layout.rank.world_size(),
            is_batched: false,
            has_lanes: true,
        };
        let is_shared_twice = properties.sharing.replace(sharing).is_some();
        properties.config_error_if(is_shared_twice, || {
            "a lane is a share already; use `lane(lane)` in it, and not `shard`".to_owned()
        })
    }

    fn start_position(&self) -> Self::Position {
        let lane_positions = self
            .ours
            .iter()
            .map(|lane| Arc::new((0, lane.start_position())))
            .collect();
        LanesPosition {
            layout: self.layout.clone(),
            place: 0,
            lane_positions,
        }
    }

    fn remaining(&self, _: &Scope, _: &Self::Position) -> Remaining {
        Remaining::unending()
    }

    fn open(&self, scope: Scope, at: &Self::Position) -> Result<LanesRun<S>> {
        let (count, gate) = (self.ours.len(), RunGate::new(&scope.gate.pause));
        let chunk_len = (256 / count).clamp(4, 32);
        let runner = |(local_lane, index): (usize, usize)| {
            let (stage, lane_position) = (&self.ours[local_lane], &at.lane_positions[local_lane]);
            let scope = Scope {
                min_epochs: Remaining::ENDLESS,
                // With a lane for each core, threads inside the lanes would add nothing.
                inline: scope.inline || count >= cores(),
                gate: gate.clone(),
                faces_consumer: false,
                ..scope
                    .branch(Purpose::Lane, index, lane_position.0)
                    .with_unknown_ratio()
            };
            LaneRunner::new(stage, scope, &lane_position.1, chunk_len)
        };
        let runners = self.layout.lanes().enumerate().map(runner).collect();
        let workers = (!scope.inline).then(|| cores().min(count));
        scope.meter.describe(Role::Lanes, workers.unwrap_or(1));
        Ok(LanesRun {
            name: self.name.clone(),
            scheduler: BranchScheduler::new(runners, workers, gate, &scope),
            chunk_len: chunk_len as u64,
            heads: (0..count).map(|_| Vec::new().into_iter()).collect(),
            position: at.clone(),
            gate: scope.gate,
        })
    }
}

impl<S: Resume> Resume for Lanes<S> {}

pub struct LanesRun<S: Stage> {
    name: Name,
    scheduler: BranchScheduler<LaneRunner<S>>,
    chunk_len: u64,
    /// What is left of each lane's current chunk.
    heads: Vec<std::vec::IntoIter<Entry<S>>>,
    position: LanesPosition<S::Position>,
    gate: RunGate,
}

impl<S: Stage> Run for LanesRun<S> {
    type Item = S::Item;
    type Position = LanesPosition<S::Position>;

    fn poll(&mut self, cx: &mut Context<'_>, _: u64) -> Poll<Event<S::Item>> {
        ready!(self.gate.poll_open(cx));
        let LanesPosition {
            layout,
            place,
            lane_positions,
        } = &mut self.position;
        let world_size = layout.rank.world_size();
        let local_lane = (*place % layout.count as u64) as usize / world_size;
        let entry = loop {
            match self.heads[local_lane].next() {
                Some(entry) => break entry,
                None => match ready!(self.scheduler.poll(local_lane, cx)) {
                    Ok(chunk) => self.heads[local_lane] = chunk.into_iter(),
                    Err(panic) => break Err(panic),
                },
            }
        };
        Poll::Ready(match entry {
            Ok((tag, item, lane_position)) => {
                (*place, lane_positions[local_lane]) = (*place + world_size as u64, lane_position);
                Event::Item(tag, item)
            }
            Err(error) => {
                let lane = local_lane * world_size + layout.rank.index();
                Event::Error(error.in_stage(&self.name).context(format!("lane {lane}")))
            }
        })
    }

    fn save(&self, into: &mut Self::Position) {
        into.clone_from(&self.position);
    }

    fn queue(&self) -> Option<Queue> {
        self.scheduler.queue().map(|chunks| Queue {
            len: chunks.len * self.chunk_len,
            depth: chunks.depth * self.chunk_len,
            bytes: None,
        })
    }
}
