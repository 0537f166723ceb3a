//! The earlier values of a setting that a restore has changed.
//!
//! A later stage may restore by reading its last items again, and those must come out as they did.
//! So a stage with such a setting keeps a clock, which ticks with each item, row, group or pass.
//! A checkpoint notes how many ticks a replay reaches beyond the saved position, and a new value
//! takes effect only after them.

use std::sync::Arc;

use serde::Serialize;
use serde::de::{DeserializeOwned, Error as _};

use super::record::{HistoryRecord, Record};

/// A stage's clock, and the values that hold before its current one does.
#[derive(Debug)]
pub struct History<T> {
    clock: u64,
    /// Every tick before this one has had an effect on an item that was delivered.
    reach: u64,
    /// Each value holds for the ticks before its own, unless one before it in the list does.
    earlier: Option<Arc<[(u64, T)]>>,
}

impl<T> Default for History<T> {
    fn default() -> Self {
        Self {
            clock: 0,
            reach: 0,
            earlier: None,
        }
    }
}

impl<T> Clone for History<T> {
    #[inline]
    fn clone(&self) -> Self {
        let earlier = self.earlier.clone();
        Self { earlier, ..*self }
    }
}

impl<T> History<T> {
    #[inline]
    pub(crate) fn tick(&mut self) {
        self.clock += 1;
        if self.earlier.is_some() && self.value().is_none() {
            self.earlier = None;
        }
    }

    /// Like [`tick`](Self::tick), but keeps the values that have ceased to hold.
    pub(crate) fn tick_and_keep(&mut self) {
        self.clock += 1;
    }

    /// How many ticks, from this one on, a replay takes again.
    #[cfg(feature = "formats")]
    pub(crate) fn ticks_in_reach(&self) -> u64 {
        self.reach.saturating_sub(self.clock)
    }

    /// The earlier value that holds for this tick, if one does.
    #[inline]
    pub(crate) fn value(&self) -> Option<&T> {
        let holding = self.values().find(|(ticks, _)| *ticks > 0);
        holding.map(|(_, value)| value)
    }

    /// The earlier values, oldest first, each with the ticks that it has left.
    #[inline]
    pub(crate) fn values(&self) -> impl Iterator<Item = (u64, &T)> {
        let all = self.earlier.as_deref().unwrap_or_default().iter();
        all.map(|(until, value)| (until.saturating_sub(self.clock), value))
    }
}

impl<T: Copy + Default> History<T> {
    /// For a list that has grown to `len`, and ticks with each pass: the lengths that it has had,
    /// from 0, and the index of the one that this pass began with. The lengths after that one are
    /// those of the additions made during the pass.
    pub(crate) fn lengths_of_pass(&self, len: T) -> (Vec<T>, usize) {
        let count = |most| 1 + self.values().filter(|&(passes, _)| passes <= most).count();
        let earlier = self.values().map(|(_, &len)| len);
        let lengths = [T::default()].into_iter().chain(earlier).chain([len]);
        (lengths.take(count(1) + 1).collect(), count(0))
    }
}

impl<T: Serialize + DeserializeOwned> History<T> {
    /// Call it just before the stage stores its own state. `is_in_tick` says that the stage has
    /// given some items of the current tick, as of a group or a pass.
    pub(crate) fn store(&self, record: &mut Record, is_in_tick: bool) -> serde_json::Result<()> {
        self.store_as(None, record, is_in_tick)
    }

    /// The same, for a stage with several histories. It fetches them in the reverse order.
    pub(crate) fn store_as(
        &self,
        name: Option<&str>,
        record: &mut Record,
        is_in_tick: bool,
    ) -> serde_json::Result<()> {
        let encode = |(ticks, value)| Ok((ticks, serde_json::to_value(value)?));
        record.histories.push(HistoryRecord {
            stage: record.stages.len(),
            name: name.map(str::to_owned),
            reach: self.reach.saturating_sub(self.clock),
            earlier: self
                .values()
                .map(encode)
                .collect::<serde_json::Result<_>>()?,
            clock: self.clock,
            is_in_tick,
        });
        Ok(())
    }

    /// Call it just after the stage has fetched its own state. If the restore changes the setting,
    /// the saved value joins the earlier ones.
    pub(crate) fn fetch(record: &mut Record, is_in_tick: bool) -> serde_json::Result<Self> {
        Self::fetch_as(None, record, is_in_tick)
    }

    pub(crate) fn fetch_as(
        name: Option<&str>,
        record: &mut Record,
        is_in_tick: bool,
    ) -> serde_json::Result<Self> {
        let ours = (record.stages.len(), name);
        let mut histories = record.histories.iter();
        let saved = histories.find(|saved| (saved.stage, saved.name.as_deref()) == ours);
        let (clock, reach, mut earlier) = saved.map_or((0, 0, Vec::new()), |saved| {
            (saved.clock, saved.reach, saved.earlier.clone())
        });
        if let Some(change) = record.restoring.changes.pop().flatten() {
            earlier.push((reach.max(u64::from(is_in_tick)), change.was.clone()));
            let mut last = 0;
            let holding = earlier
                .iter()
                .filter(|(ticks, _)| std::mem::replace(&mut last, *ticks) < *ticks);
            change
                .check(holding.map(|(_, value)| value), &record.restoring)
                .map_err(serde_json::Error::custom)?;
        }
        let decode = |(ticks, value)| Ok((clock + ticks, serde_json::from_value(value)?));
        let earlier: Arc<[_]> = earlier
            .into_iter()
            .map(decode)
            .collect::<serde_json::Result<_>>()?;
        Ok(Self {
            clock,
            reach: clock + reach,
            earlier: Some(earlier).filter(|earlier| !earlier.is_empty()),
        })
    }
}
