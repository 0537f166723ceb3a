//! The stages and settings that must be unchanged for a saved position to be restored.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use serde::{Deserialize, Serialize};

use super::content::{FileList, FileLists};
use super::refusal::Refusal;
use crate::rng::digest;

/// The stages that decide a pipeline's order, source first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint(pub(super) Vec<Part>);

/// One stage, and its settings that affect the order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    #[serde(rename = "stage")]
    stage: String,
    #[serde(flatten)]
    settings: BTreeMap<String, String>,
    #[serde(skip)]
    pub(super) files: FileLists,
}

impl Part {
    /// The setting that [`Checkpoint::allow_batch_change`](super::Checkpoint) waives.
    pub(crate) const GLOBAL_BATCH: &str = "global batch";
    /// What every description of a list of files has in it.
    const FILE_LIST: &str = " bytes (";
    /// Set by a stage that restores by reading a group again and skipping into it.
    const REPLAYS: &str = "replays";
    /// The name of the mix's source that the stage is in. Those of nested mixes are joined by `/`.
    const SOURCE: &str = "in source";

    pub(crate) fn new(stage: &str) -> Self {
        Self {
            stage: stage.to_owned(),
            settings: BTreeMap::new(),
            files: FileLists::default(),
        }
    }

    /// Has a checkpoint hold a digest of these files' content, which a restore checks.
    pub(crate) fn reading(mut self, files: impl IntoIterator<Item = FileList>) -> Self {
        self.files.0.extend(files);
        self
    }

    pub(crate) fn with(self, setting: &str, value: impl Display) -> Self {
        self.with_dyn(setting, &value)
    }

    fn with_dyn(mut self, setting: &str, value: &dyn Display) -> Self {
        self.settings.insert(setting.to_owned(), value.to_string());
        self
    }

    pub(crate) fn with_some(self, setting: &str, value: Option<impl Display>) -> Self {
        match value {
            Some(value) => self.with(setting, value),
            None => self,
        }
    }

    pub(crate) fn replaying(self) -> Self {
        self.with(Self::REPLAYS, true)
    }

    pub(crate) fn replays(&self) -> bool {
        self.settings.contains_key(Self::REPLAYS)
    }

    pub(super) fn source(&self) -> Option<&str> {
        self.settings.get(Self::SOURCE).map(String::as_str)
    }

    pub(super) fn is_same_stage(&self, other: &Self) -> bool {
        (&self.stage, self.source()) == (&other.stage, other.source())
    }

    /// Says how a setting differs from the saved one.
    pub(super) fn difference(&self, saved: &Self, setting: &str) -> String {
        let (stage, was, is) = (&self.stage, saved.get(setting), self.get(setting));
        let source = self.source().map(|name| format!("source {name}: "));
        let source = source.unwrap_or_default();
        format!("{source}{stage}: the {setting} was {was} and is now {is}")
    }

    pub(crate) fn file_lists(&self) -> &[FileList] {
        &self.files.0
    }

    pub(crate) fn refusals(&self) -> impl Iterator<Item = &Refusal> {
        self.files.0.iter().filter_map(FileList::refusal)
    }

    pub(super) fn was_refused(&self) -> bool {
        self.settings.contains_key(Refusal::SETTING)
    }

    pub(crate) fn stage(&self) -> &str {
        &self.stage
    }

    pub(crate) fn setting(&self, setting: &str) -> Option<&str> {
        self.settings.get(setting).map(String::as_str)
    }

    pub(crate) fn get(&self, setting: &str) -> &str {
        match self.settings.get(setting).map(String::as_str) {
            None | Some("") => "not set",
            Some(value) => value,
        }
    }
}

impl Fingerprint {
    pub(crate) fn push(&mut self, part: Part) {
        self.0.push(part);
    }

    /// Changes a setting of the part at `index`.
    pub(crate) fn set(&mut self, index: usize, setting: &str, value: impl Display) {
        (self.0[index].settings).insert(setting.to_owned(), value.to_string());
    }

    pub(crate) fn append(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// Lets go of the stages' files, which a checkpoint must not keep alive.
    pub(crate) fn without_files(mut self) -> Self {
        (self.0.iter_mut()).for_each(|part| part.files = FileLists::default());
        self
    }

    pub(crate) fn parts(&self) -> &[Part] {
        &self.0
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// Marks every stage as a part of a mix's source.
    pub(crate) fn put_in_source(&mut self, name: &str) {
        for part in &mut self.0 {
            let path = match part.source() {
                Some(inner) => format!("{name}/{inner}"),
                None => name.to_owned(),
            };
            part.settings.insert(Part::SOURCE.to_owned(), path);
        }
    }

    pub(super) fn sources(&self) -> BTreeSet<&str> {
        self.0.iter().filter_map(Part::source).collect()
    }

    /// Takes over the parts of `saved` that were refused, and says whether there are any.
    pub(super) fn take_refused(&mut self, saved: &Self) -> bool {
        let mut has_any = false;
        for (ours, saved) in self.0.iter_mut().zip(&saved.0) {
            if saved.was_refused() && ours.is_same_stage(saved) {
                (*ours, has_any) = (saved.clone(), true);
            }
        }
        has_any
    }

    pub(crate) fn digest(&self) -> u64 {
        let words = self.0.iter().flat_map(|part| {
            let settings = part.settings.iter().flat_map(|(name, value)| [name, value]);
            settings.chain([&part.stage])
        });
        words.fold(0, |hash, word| digest(hash, word.as_bytes()))
    }

    /// Describes each way in which `self`, a pipeline's, differs from a saved one.
    pub(crate) fn differences(&self, saved: &Self, any_batch: bool) -> Vec<String> {
        if let Some(name) = saved.sources().difference(&self.sources()).next() {
            return vec![format!(
                "the source {name} is gone (to retire a source, keep it, with a weight of zero)"
            )];
        }
        if !self.stages().eq(saved.stages()) {
            let list = |of: &Self| of.stages().collect::<Vec<_>>().join(", ");
            let (saved, ours) = (list(saved), list(self));
            return vec![format!("the stages were [{saved}] and are now [{ours}]")];
        }
        let mut found = Vec::new();
        for (index, (ours, saved)) in self.0.iter().zip(&saved.0).enumerate() {
            let settings: BTreeSet<_> = ours.settings.keys().chain(saved.settings.keys()).collect();
            for setting in settings {
                if ours.settings.get(setting) == saved.settings.get(setting) {
                    continue;
                }
                let is_batch = setting == Part::GLOBAL_BATCH;
                let remedy = match (is_batch, self.replays_after(index)) {
                    (true, false) if any_batch => continue,
                    (true, false) => " (`Checkpoint::allow_batch_change` accepts that)",
                    (true, true) => " (a later stage counts its place in batches)",
                    (false, _) if saved.get(setting).contains(Part::FILE_LIST) => {
                        " (appended files must come after all the old ones, as in `old::new`; to \
                         go on over the old list, name each of its files, in its order, in \
                         `Files::from_paths`, and open tokens with `Tokens::open_as_listed`; a \
                         folder no longer gives markers, notes or indexes)"
                    }
                    (false, _)
                        if (saved.stage(), saved.get("algorithm"), &**setting)
                            == ("mix", "1", "weighting") =>
                    {
                        " (the run began under an earlier algorithm, whose weights cannot change)"
                    }
                    (false, _) => "",
                };
                found.push(ours.difference(saved, setting) + remedy);
            }
        }
        found
    }

    fn stages(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|part| part.stage.as_str())
    }

    fn replays_after(&self, index: usize) -> bool {
        self.0[index + 1..].iter().any(Part::replays)
    }
}
