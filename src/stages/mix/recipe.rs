//! What a program asks of a mix: its sources' names and weights, and when it ends.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use super::weight::Weight;
use crate::checkpoint::{Kind, Part, undo_json};
use crate::protocol::Properties;

pub(super) type Weights = BTreeMap<String, Weight>;
pub(super) type Size<T> = Arc<dyn Fn(&T) -> usize + Send + Sync>;

/// One source, as the program describes it.
#[derive(Clone)]
pub(crate) struct Entry {
    /// A source that was given none has `#` and its place in the list.
    pub(crate) name: String,
    /// Its place in the program's list.
    pub(crate) listed: usize,
    pub(crate) weight: Weight,
    /// The `version` tags in it.
    pub(crate) versions: Vec<String>,
    pub(crate) is_endless: bool,
}

/// Which source's end is the mix's.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum End {
    /// The program has not said, so none may be.
    Unchosen,
    First,
    Last,
}

impl End {
    /// Its name in checkpoints, which must therefore never change.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Unchosen => "not chosen",
            Self::First => "first",
            Self::Last => "last",
        }
    }
}

pub(crate) struct Recipe<T> {
    /// Named sources are in the order of their names, so that the order of the list means nothing.
    pub(crate) entries: Arc<Vec<Entry>>,
    pub(crate) size: Option<Size<T>>,
    pub(crate) end: End,
    pub(crate) world_size: usize,
}

impl<T> Clone for Recipe<T> {
    fn clone(&self) -> Self {
        Self {
            entries: self.entries.clone(),
            size: self.size.clone(),
            ..*self
        }
    }
}

impl<T> Recipe<T> {
    pub(crate) fn ramp(&mut self, name: &str, over: &Range<u64>, to: f64) -> Result<(), String> {
        let mut entries = Arc::make_mut(&mut self.entries).iter_mut();
        let entry = entries.find(|entry| entry.name == name);
        let entry = entry.ok_or_else(|| format!("the mix has no source {name:?} to ramp"))?;
        match entry.weight.ramp(over, to) {
            true => Ok(()),
            false => Err(format!(
                "source {name}: the ramp over {over:?} must run forwards, and after its other ramps"
            )),
        }
    }

    /// The sources that have a weight at some time.
    pub(super) fn drawn(&self) -> impl Iterator<Item = &Entry> {
        self.entries
            .iter()
            .filter(|entry| entry.weight.peak() > 0.0)
    }

    /// A source whose end would leave the rest of another unread.
    pub(super) fn ending_early(&self) -> Option<&Entry> {
        self.drawn().nth(1)?;
        self.drawn().find(|entry| !entry.is_endless)
    }

    /// The sum of the weights at each time at which one of them turns.
    pub(super) fn totals(&self) -> impl Iterator<Item = (u64, f64)> {
        let points = self.entries.iter().flat_map(|entry| entry.weight.points());
        let times = BTreeSet::from_iter(points.map(|(time, _)| time));
        times.into_iter().map(|time| {
            let weights = self.entries.iter().map(|entry| entry.weight.at(time));
            (time, weights.sum())
        })
    }

    fn fault(&self) -> Option<String> {
        for (index, Entry { name, weight, .. }) in self.entries.iter().enumerate() {
            if name.is_empty() || name.contains('/') {
                return Some(format!("a source needs a name with no `/`, not {name:?}"));
            }
            if index > 0 && self.entries[index - 1].name == *name {
                return Some(format!("two sources are named {name}"));
            }
            for (_, weight) in weight.points() {
                if !(0.0..1e300).contains(&weight) {
                    return Some(format!(
                        "the weight of source {name} must be zero or more, and finite, not {weight}"
                    ));
                }
            }
        }
        let idle = self.totals().find(|&(_, total)| total == 0.0);
        idle.map(|(time, _)| match time {
            0 => "some source must have a weight above zero".to_owned(),
            _ => format!("the ramps leave no source with a weight above zero at {time}"),
        })
    }

    /// The properties of the whole mix. `part` names its algorithm and its end.
    pub(super) fn properties(&self, mut sources: Vec<Properties>, part: Part) -> Properties {
        for (source, entry) in sources.iter_mut().zip(&*self.entries) {
            let tags = entry.versions.iter().filter(|tag| !tag.is_empty());
            for tag in tags {
                source
                    .fingerprint
                    .push(Part::new("version").with("tag", tag));
            }
            source.fingerprint.put_in_source(&entry.name);
        }
        let mut properties = Properties::joined("mix", sources).parted_if(true, "mix");
        // Later stages must draw the same numbers whatever sources are added. The mix rekeys each
        // item, so they do not repeat those of the sources.
        properties.random_stages = 0;
        let mut unit = "items";
        if self.size.is_some() {
            (properties, unit) = (properties.uneven("weigh_by"), "sizes");
        }
        let weights = self
            .entries
            .iter()
            .map(|entry| (&entry.name, &entry.weight));
        let weights = serde_json::json!(BTreeMap::from_iter(weights));
        let part = part.with(Kind::Mix.setting(), weights).with("unit", unit);
        let (part, fault) = (properties.tie_to_world(part), self.fault());
        properties
            .then(part)
            .changeable(Kind::Mix, undo_json(Kind::Mix))
            .config_error_if(fault.is_some(), || fault.unwrap_or_default())
    }
}
