//! Sizes a window by how fast items pass through it.

use std::time::{Duration, Instant};

use super::Depth;
use crate::tensor::Buffers;

/// Keeps a window at about 30 ms of throughput, or at its minimum.
///
/// Cheap items need a deep window, to spread the cost of waking threads, and
/// uneven ones need it to keep working behind a slow item. Large items cannot
/// pass quickly, so they never make it grow. A window grows only while its
/// consumer is kept waiting.
#[derive(Debug)]
pub(super) struct Tuner {
    depth: u64,
    /// `None` for a fixed depth.
    lap: Option<Lap>,
    last_starved: Option<Instant>,
}

/// How often the consumer runs out of items.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Hunger {
    Occasional,
    Frequent,
}

/// One pass of a window's worth of items.
#[derive(Debug)]
struct Lap {
    min_depth: u64,
    began: Instant,
    first_slot: u64,
    starved: bool,
    buffers: Buffers,
}

impl Tuner {
    const MAX_DEPTH: u64 = 8192;
    const FREQUENT: Duration = Duration::from_micros(50);
    const GROW_UNDER: Duration = Duration::from_millis(16);
    /// Batches that are gathered from memory pass quickly, and more of them only spill the cache.
    const GROW_UNDER_BYTES: usize = 16 << 20;
    const SHRINK_OVER: Duration = Duration::from_millis(64);

    pub(super) fn new(depth: Depth, buffers: &Buffers) -> Self {
        let (Depth::Fixed(slots) | Depth::AtLeast(slots)) = depth;
        let lap = matches!(depth, Depth::AtLeast(_)).then(|| Lap {
            min_depth: slots as u64,
            began: Instant::now(),
            first_slot: 0,
            starved: false,
            buffers: buffers.clone(),
        });
        let depth = slots as u64;
        Self {
            depth,
            lap,
            last_starved: None,
        }
    }

    pub(super) fn depth(&self) -> u64 {
        self.depth
    }

    /// Notes that the consumer found nothing ready.
    pub(super) fn starved(&mut self) -> Hunger {
        if let Some(lap) = &mut self.lap {
            lap.starved = true;
        }
        let now = Instant::now();
        match self.last_starved.replace(now) {
            Some(last) if now - last < Self::FREQUENT => Hunger::Frequent,
            _ => Hunger::Occasional,
        }
    }

    /// The depth to use now that `taken` events have passed.
    pub(super) fn retune(&mut self, taken: u64) -> u64 {
        if let Some(lap) = self
            .lap
            .as_mut()
            .filter(|lap| taken - lap.first_slot >= self.depth)
        {
            let now = Instant::now();
            let took = now - std::mem::replace(&mut lap.began, now);
            lap.first_slot = taken;
            if std::mem::take(&mut lap.starved)
                && took < Self::GROW_UNDER
                && lap.buffers.lent_bytes() < Self::GROW_UNDER_BYTES
            {
                self.depth = (self.depth * 2).min(Self::MAX_DEPTH);
            } else if took > Self::SHRINK_OVER {
                self.depth /= 2;
            }
            self.depth = self.depth.max(lap.min_depth);
        }
        self.depth
    }
}
