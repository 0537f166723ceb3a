//! A source's weight, which may change as the run goes on.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// It is stored as the number alone, or as the points.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Weight {
    Fixed(f64),
    /// Straight lines join these points, whose first is at 0. After the last, it stays level.
    Points(Vec<(u64, f64)>),
}

impl Weight {
    #[inline]
    pub(super) fn at(&self, time: u64) -> f64 {
        let points = match self {
            Self::Fixed(weight) => return *weight,
            Self::Points(points) => points,
        };
        let (before, after) = points.split_at(points.partition_point(|&(at, _)| at <= time));
        match (before.last(), after.first()) {
            (Some(&(start, from)), Some(&(end, to))) => {
                from + (to - from) * ((time - start) as f64 / (end - start) as f64)
            }
            (last, _) => last.map_or(0.0, |&(_, weight)| weight),
        }
    }

    pub(super) fn peak(&self) -> f64 {
        let weights = self.points().into_iter().map(|(_, weight)| weight);
        weights.fold(0.0, f64::max)
    }

    pub(super) fn points(&self) -> Vec<(u64, f64)> {
        match self {
            Self::Fixed(weight) => vec![(0, *weight)],
            Self::Points(points) => points.clone(),
        }
    }

    /// Returns `false` if the ramp runs backwards, or starts before the last one has ended.
    pub(super) fn ramp(&mut self, over: &Range<u64>, to: f64) -> bool {
        let mut points = self.points();
        let (last, from) = points[points.len() - 1];
        points.extend([(over.start, from), (over.end, to)]);
        *self = Self::Points(points);
        last <= over.start && over.start <= over.end
    }
}
