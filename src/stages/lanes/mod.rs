//! A fixed number of independent sub-pipelines, of which this rank runs some.
//!
//! With `L` lanes and `W` ranks, global place `p` comes from lane `p mod L`, and belongs to rank
//! `p mod W`. As `W` divides `L`, a rank just cycles through its own lanes.

mod overlap;
mod position;
mod runner;

use std::sync::Arc;
use std::task::{Context, Poll, ready};

use overlap::Overlap;
use position::{LanePosition, LanesPosition, Layout, digest_of};
use runner::{Chunk, LaneRunner, SpareChunks};

use crate::checkpoint::{Adopter, Part, Table, TableWriter};
use crate::error::Result;
use crate::exec::{BranchScheduler, SharedThreads, cores_for};
use crate::protocol::{
    Event, LaneThreads, Name, Properties, RankSharing, Remaining, Resume, Run, Scope, Sealed,
    Stage, Tag, Threads, is_drain_marker, named,
};
use crate::rank::Rank;
use crate::rng::Purpose;
use crate::stats::{Queue, Role};

pub struct Lanes<S> {
    name: Name,
    /// Lane 0, whose fingerprint stands for all, on every rank.
    first: Arc<S>,
    ours: Vec<Arc<S>>,
    count: usize,
    rank: Rank,
    /// Those of all this rank's lanes.
    adopters: Vec<Adopter>,
    /// Which two lanes read the same data, unless the program allows that.
    pub(crate) overlap: Option<String>,
}

/// A lane's number, its stages, and whether the program looked at that number.
type BuiltLane<S> = (usize, Arc<S>, bool);

impl<S: Stage> Lanes<S> {
    /// `built` starts with lane 0. Besides this rank's lanes, it may have others to compare with.
    pub(crate) fn new(count: usize, rank: Rank, built: Vec<BuiltLane<S>>) -> Self {
        let (first, mut overlap) = (built[0].1.clone(), Overlap::default());
        let (mut ours, mut adopters) = (Vec::new(), Vec::new());
        let is_by_hand = built.iter().any(|&(.., is_by_hand)| is_by_hand);
        for (index, stage, _) in built {
            let properties = stage.properties();
            overlap.add(index, &properties, is_by_hand);
            if index % rank.world_size() == rank.index() {
                adopters.extend(properties.adopters);
                ours.push(stage);
            }
        }
        Self {
            name: "lanes".into(),
            adopters,
            overlap: overlap.found,
            first,
            ours,
            count,
            rank,
        }
    }

    /// A restore may change the lanes' fingerprints, so each start works this out afresh.
    fn layout(&self) -> Arc<Layout> {
        let digest = |lane: &Arc<S>| digest_of(&lane.properties().fingerprint);
        let stages = Vec::from_iter(self.ours.iter().map(Arc::downgrade));
        Arc::new(Layout {
            count: self.count,
            rank: self.rank,
            digests: self.ours.iter().map(digest).collect(),
            properties: Box::new(move |local| Some(stages[local].upgrade()?.properties())),
        })
    }
}

impl<S> Sealed for Lanes<S> {}

impl<S: Stage> Stage for Lanes<S> {
    type Item = S::Item;
    type Position = LanesPosition<S::Position>;
    type Run = LanesRun<S>;

    named!();

    fn properties(&self) -> Properties {
        let mut properties = self
            .first
            .properties()
            .then(Part::new("lanes").with("count", self.count))
            .parted_if(self.count > 1, "lanes");
        properties.adopters.extend_from_slice(&self.adopters);
        (properties.readings.iter_mut()).for_each(|reading| reading.has_share = true);
        let sharing = RankSharing {
            rank: self.rank.index(),
            world_size: self.rank.world_size(),
            is_batched: false,
            has_lanes: true,
        };
        let is_shared_twice = properties.sharing.replace(sharing).is_some();
        let endless = properties.epochs.take().map(|epochs| {
            format!(
                "`epochs({epochs})` would not end a lane, which starts pass after pass for ever: \
                 leave it out, and end the run with `steps_per_epoch(n).epochs({epochs})` after \
                 `lanes`. For exact epochs, use `shard(rank)` in place of lanes"
            )
        });
        let mut properties = properties.config_error_if(is_shared_twice, || {
            "a lane is a share already; use `lane(lane)` in it, and not `shard`".to_owned()
        });
        properties.config_error = (properties.config_error.or(endless)).or(self.overlap.clone());
        properties
    }

    fn start_position(&self) -> Self::Position {
        let lanes = self.ours.iter().map(|lane| lane.start_position().into());
        LanesPosition {
            layout: self.layout(),
            place: 0,
            lanes: Table::new(lanes.collect()),
        }
    }

    fn remaining(&self, _: &Scope, _: &Self::Position) -> Remaining {
        Remaining::unending()
    }

    fn open(&self, scope: Scope, at: &Self::Position) -> Result<LanesRun<S>> {
        let (count, cores) = (self.ours.len(), cores_for(&scope));
        let (inside, starts) = (self.scope_inside(&scope), at.lanes.to_vec());
        let chunk_len = (256 / count).clamp(4, 32);
        let heads = Vec::from_iter((0..count).map(|_| (Chunk::new(), SpareChunks::default())));
        let runner = |(local_lane, index): (usize, usize)| {
            let LanePosition {
                own: pass,
                upstream: start,
            } = starts[local_lane].clone();
            let scope = Scope {
                min_epochs: Remaining::ENDLESS,
                ..inside.branch(Purpose::Lane, index as u64, pass)
            };
            let spare = heads[local_lane].1.clone();
            LaneRunner::new(&self.ours[local_lane], scope, start, chunk_len, spare)
        };
        let runners = at.layout.lanes().enumerate().map(runner).collect();
        let workers = (!scope.threads.are_inline()).then(|| cores.min(count));
        scope.meter.describe(Role::Lanes, workers.unwrap_or(1));
        Ok(LanesRun {
            name: self.name.clone(),
            layout: at.layout.clone(),
            scheduler: BranchScheduler::new(runners, workers, inside.gate, &scope),
            chunk_len: chunk_len as u64,
            heads,
            place: at.place,
            local_lane: at.layout.local_lane(at.place),
            positions: TableWriter::new(starts),
            drained: Vec::new(),
            scope,
        })
    }
}

impl<S> Lanes<S> {
    /// What the scopes of all the lanes have in common.
    fn scope_inside(&self, scope: &Scope) -> Scope {
        let (count, cores) = (self.ours.len(), cores_for(scope));
        // With a lane for each core, threads for each lane would add nothing.
        let is_crowded = count >= cores;
        let share_threads = || LaneThreads {
            drivers: SharedThreads::new(cores),
            futures: SharedThreads::new(cores),
        };
        let mut inside = scope.clone().with_unknown_ratio();
        inside.threads = match inside.threads {
            Threads::Own if is_crowded => Threads::Shared(share_threads()),
            Threads::Shared(_) => Threads::Inline,
            threads => threads,
        };
        inside.copies.lanes *= count;
        inside.copies.all_lanes *= self.count;
        (inside.gate, inside.need.is_direct) = (scope.gate.apart(), false);
        inside
    }
}

impl<S: Resume> Resume for Lanes<S> {}

pub struct LanesRun<S: Stage> {
    name: Name,
    layout: Arc<Layout>,
    scheduler: BranchScheduler<LaneRunner<S>>,
    chunk_len: u64,
    /// What is left of each lane's current chunk, and where that goes when it is empty.
    heads: Vec<(Chunk<S>, SpareChunks<S>)>,
    place: u64,
    /// Which of this rank's lanes gives the next item.
    local_lane: usize,
    positions: TableWriter<LanePosition<S::Position>>,
    /// For each lane, whether a drain has ended it. It is empty until one has ended.
    drained: Vec<bool>,
    scope: Scope,
}

impl<S: Stage> LanesRun<S> {
    #[inline]
    fn next_lane(&mut self) {
        let is_last_lane = self.local_lane + 1 == self.heads.len();
        self.local_lane = if is_last_lane { 0 } else { self.local_lane + 1 };
    }

    /// Notes that the current lane is drained. Returns whether another still has items to give.
    #[cold]
    fn leave_drained_lane(&mut self) -> bool {
        self.drained.resize(self.heads.len(), false);
        self.drained[self.local_lane] = true;
        // Where the order must be kept, it ends with the first lane that has nothing.
        !self.scope.common.is_exact && self.drained.contains(&false)
    }

    #[inline]
    fn poll_lane(&mut self, cx: &mut Context<'_>) -> Poll<Result<(Tag, S::Item)>> {
        while self.drained.get(self.local_lane) == Some(&true) {
            self.next_lane();
        }
        let local_lane = self.local_lane;
        let (head, spare) = &mut self.heads[local_lane];
        loop {
            let note = |position: &mut _| {
                self.positions
                    .set(local_lane, |row| std::mem::swap(row, position))
            };
            if let Some(item) = head.next(note) {
                return Poll::Ready(item);
            }
            let chunk = ready!(self.scheduler.poll(local_lane, cx))?;
            spare.lock().push(std::mem::replace(head, chunk));
        }
    }
}

impl<S: Stage> Run for LanesRun<S> {
    type Item = S::Item;
    type Position = LanesPosition<S::Position>;

    fn poll(&mut self, cx: &mut Context<'_>, _: u64) -> Poll<Event<S::Item>> {
        ready!(self.scope.gate.poll_open(cx));
        let rank = self.layout.rank;
        loop {
            return Poll::Ready(match ready!(self.poll_lane(cx)) {
                Ok((tag, item)) => {
                    self.place += rank.world_size() as u64;
                    self.next_lane();
                    Event::Item(tag, item)
                }
                Err(error) if is_drain_marker(&error) => match self.leave_drained_lane() {
                    true => continue,
                    false => self.scope.drained(),
                },
                Err(error) => {
                    let lane = self.local_lane * rank.world_size() + rank.index();
                    Event::Error(error.in_stage(&self.name).context(format!("lane {lane}")))
                }
            });
        }
    }

    #[inline]
    fn save(&self, into: &mut Self::Position) {
        into.place = self.place;
        into.lanes.clone_from(self.positions.table());
    }

    fn queue(&self) -> Option<Queue> {
        self.scheduler.queue().map(|chunks| Queue {
            len: chunks.len * self.chunk_len,
            depth: chunks.depth * self.chunk_len,
            bytes: None,
        })
    }
}
