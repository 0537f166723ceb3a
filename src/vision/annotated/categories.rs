//! Gives the categories of a file dense numbers.

use std::collections::{BTreeMap, HashMap};

use crate::error::{Error, Result};
use crate::rng::{derive, digest};

#[derive(Clone, Default)]
pub(super) struct Categories {
    /// The name and the class of each of the file's ids. There are none if it names no classes, and
    /// then an id is its own class.
    by_id: BTreeMap<i64, (String, Option<u32>)>,
    /// The name of each class.
    pub(super) classes: Vec<String>,
}

impl Categories {
    /// Numbers them in the order of their ids.
    pub(super) fn new(names: BTreeMap<i64, String>) -> Self {
        let classes = names.values().cloned().collect();
        let numbered = names.into_iter().zip(0..);
        let by_id = numbered.map(|((id, name), class)| (id, (name, Some(class))));
        Self {
            by_id: by_id.collect(),
            classes,
        }
    }

    pub(super) fn class_of(&self, id: i64) -> Option<u32> {
        match self.by_id.is_empty() {
            true => u32::try_from(id).ok(),
            false => self.by_id.get(&id)?.1,
        }
    }

    pub(super) fn id_of(&self, class: u32) -> Option<i64> {
        let is_it = |(_, (_, own)): &(_, &(String, Option<u32>))| *own == Some(class);
        self.by_id.iter().find(is_it).map(|(&id, _)| id)
    }

    /// Folds the classes' names, and each id's class, into a running hash.
    pub(super) fn digest(&self, hash: u64) -> u64 {
        let hash = (self.classes.iter().map(String::as_bytes)).fold(hash, digest);
        (self.by_id.iter()).fold(hash, |hash, (&id, (_, class))| {
            derive(derive(hash, id as u64), class.map_or(u64::MAX, u64::from))
        })
    }

    /// Numbers them by the places of their names in `classes`, where each of the `used` ids must be.
    pub(super) fn numbered_by(
        &self,
        classes: Vec<String>,
        used: impl Iterator<Item = i64>,
    ) -> Result<Self> {
        let own_names = self.by_id.values().map(|(name, _)| name);
        let numbered = if self.by_id.is_empty() {
            Self::new((0..).zip(classes).collect())
        } else if own_names.eq(&classes) {
            // The same list may have a name twice, as Roboflow's do.
            Self::new(self.by_id.keys().copied().zip(classes).collect())
        } else {
            self.matched_with(classes)?
        };
        let is_unlisted =
            |&id: &i64| numbered.classes.is_empty() || numbered.class_of(id).is_none();
        let Some(id) = used.into_iter().find(is_unlisted) else {
            return Ok(numbered);
        };
        let name = (self.by_id.get(&id)).map_or(id.to_string(), |(name, _)| format!("{name:?}"));
        Err(Error::config(format!(
            "the class {name} has objects, but is not among the {} classes",
            numbered.classes.len()
        )))
    }

    fn matched_with(&self, classes: Vec<String>) -> Result<Self> {
        let mut places = HashMap::new();
        for (class, name) in (0..).zip(&classes) {
            if places.insert(name, class).is_some() {
                return Err(Error::config(format!("the class {name:?} is listed twice")));
            }
        }
        let mut by_id = self.by_id.clone();
        (by_id.values_mut()).for_each(|(name, class)| *class = places.get(name).copied());
        Ok(Self { by_id, classes })
    }
}
