//! How a restore has a stage go on under the rule that its checkpoint was saved under.
//!
//! A program always asks for today's order. Before a restore compares fingerprints, it shows each
//! stage that has had another rule its own part of the saved one. If that part names the earlier
//! rule, the stage describes itself and runs as it did then, so later checkpoints carry the rule.

use std::sync::{Arc, Mutex, PoisonError};

use super::fingerprint::{Fingerprint, Part};
use super::refusal::Refusal;

/// A rule under which a stored checkpoint may have had another data set. This is not part of the API.
#[derive(Clone, Copy, Debug)]
pub enum EarlierRule<'a> {
    /// Overlapping samples were split one by one.
    Split,
    /// Other files were chosen from a folder, or other records found in them. That gave a data set with this identity.
    Files(&'a str),
}

/// What the last restore told a stage. Clones share it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Adoption(Arc<Mutex<Option<Arc<Saved>>>>);

#[derive(Debug)]
pub(crate) struct Saved {
    /// The stage's part of the checkpoint's fingerprint.
    pub(crate) part: Part,
    /// Whether the program asks for today's rule from the next pass on.
    pub(crate) upgrades: bool,
}

impl Adoption {
    /// It is `None` unless the pipeline was restored, and the checkpoint had this stage.
    pub(crate) fn saved(&self) -> Option<Arc<Saved>> {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    fn replace(&self, saved: Option<Arc<Saved>>) -> Option<Arc<Saved>> {
        let mut held = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        std::mem::replace(&mut held, saved)
    }
}

/// A stage that adopts, and its index in the fingerprint. Lanes list the stages of every lane,
/// under the indices of the first lane's.
#[derive(Clone, Debug)]
pub(crate) struct Adopter {
    pub(crate) part: usize,
    pub(crate) listener: Listener,
}

#[derive(Clone, Debug)]
pub(crate) enum Listener {
    Stage(Adoption),
    /// One of the stage's lists of files.
    List(Refusal),
}

/// What the stages had been told before, for a restore that then fails.
#[derive(Default)]
pub(crate) struct Earlier {
    stages: Vec<(Adoption, Option<Arc<Saved>>)>,
    lists: Vec<(Refusal, bool)>,
}

impl Earlier {
    pub(crate) fn put_back(self) {
        for (adoption, saved) in self.stages.into_iter().rev() {
            adoption.replace(saved);
        }
        for (refusal, was_lifted) in self.lists.into_iter().rev() {
            refusal.set_lifted(was_lifted);
        }
    }
}

/// Shows each of `adopters`, which stand in `ours`, its part of `saved`.
pub(super) fn adopt(
    ours: &Fingerprint,
    adopters: &[Adopter],
    saved: &Fingerprint,
    upgrades: bool,
) -> Earlier {
    let (known, mut theirs) = (saved.sources(), saved.0.iter());
    // A mix of the first algorithm does not number its sources, but ours do until they adopt it.
    let is_number = |name: &str| name.starts_with('#');
    let has_numbers = known.iter().any(|path| path.split('/').any(is_number));
    let is_known = |path: &str| {
        let names = path
            .split('/')
            .filter(|name| has_numbers || !is_number(name));
        let path = Vec::from_iter(names).join("/");
        known.is_empty() || path.is_empty() || known.contains(&*path)
    };
    let parts = ours.0.iter().map(|part| {
        let is_new = part.source().is_some_and(|path| !is_known(path));
        let part = (!is_new).then(|| theirs.next()).flatten()?.clone();
        // A stage that was refused has read nothing, under any rule.
        (!part.was_refused()).then(|| Arc::new(Saved { part, upgrades }))
    });
    let parts = Vec::from_iter(parts);
    let mut earlier = Earlier::default();
    for Adopter { part, listener } in adopters {
        let saved = parts.get(*part).cloned().flatten();
        match listener {
            Listener::Stage(adoption) => {
                let told = adoption.replace(saved);
                earlier.stages.push((adoption.clone(), told));
            }
            Listener::List(refusal) => {
                let was_lifted = refusal.set_lifted(saved.is_some());
                earlier.lists.push((refusal.clone(), was_lifted));
            }
        }
    }
    earlier
}
