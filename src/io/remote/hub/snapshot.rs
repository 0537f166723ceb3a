//! One commit of a repository in the cache of `huggingface_hub`.
//!
//! | Below `datasets--OWNER--NAME/` or `models--OWNER--NAME/` | Holds |
//! |---|---|
//! | `refs/REVISION` | the commit that a branch or a tag last stood for |
//! | `snapshots/COMMIT/` | the files that have been downloaded, as links into `blobs/` |
//! | `trees/COMMIT.json` | all the files of the commit, if a recent client has listed them |
//! | `.no_exist/COMMIT/` | an empty file for each that was asked for, and that the commit lacks |
//! | `blobs/*.incomplete` | downloads that have not ended |

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::address::{HubUrl, is_hash};
use super::settings;
use crate::error::{Error, Result};
use crate::io::remote::options::RemoteOptions;

pub(in crate::io) struct Snapshot {
    pub(in crate::io) folder: PathBuf,
    gaps: Gaps,
    /// How to download what is wanted.
    advice: String,
}

/// What the cache says of the files that it lacks.
enum Gaps {
    /// Their paths, if there are any.
    Known(Vec<String>),
    /// Only that this download has not ended.
    Unfinished(PathBuf),
    Unknown,
}

#[derive(Deserialize)]
struct Listing {
    files: BTreeMap<String, IgnoredAny>,
}

impl Snapshot {
    /// Whether `hf://` names the cache, and not the server.
    pub(in crate::io) fn is_wanted(options: &RemoteOptions) -> bool {
        settings::is_offline(options)
    }

    /// Errors say how to download `files`, or the whole repository if there are none.
    pub(in crate::io) fn open(url: &HubUrl<'_>, files: &[&str]) -> Result<Self> {
        let HubUrl {
            kind,
            repository,
            revision,
            ..
        } = url;
        let wanted = [&[&**repository], files].concat().join(" ");
        let advice = format!(
            "unset HF_HUB_OFFLINE, or first run \
             `hf download {wanted} --repo-type {} --revision {revision}`",
            kind.name
        );
        let cache = settings::cache_folder()
            .ok_or_else(|| Error::config("there is no home folder with a cache; set HF_HOME"))?;
        let root = cache.join(format!("{}s--{}", kind.name, repository.replace('/', "--")));
        let commit = match is_hash(revision) {
            true => revision.clone(),
            false => fs::read_to_string(root.join("refs").join(revision)).unwrap_or_default(),
        };
        let commit = commit.trim();
        let folder = root.join("snapshots").join(commit);
        if !is_hash(commit) || !folder.is_dir() {
            let what = if root.is_dir() { "revision" } else { kind.noun };
            return Err(Error::config(format!(
                "the cache in {} does not have this {what}; {advice}",
                cache.display()
            )));
        }
        Ok(Self {
            gaps: Gaps::find(&root, commit, &folder),
            folder,
            advice,
        })
    }

    /// Fails if `pattern` may match more on the hub than it does here.
    pub(in crate::io) fn require(
        &self,
        pattern: &str,
        matches: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let lack = match &self.gaps {
            Gaps::Known(paths) => {
                let mut missing = paths.iter().filter(|path| matches(path));
                let Some(first) = missing.next() else {
                    return Ok(());
                };
                let count = 1 + missing.count();
                format!("the cache lacks {count} of these files, such as {first}")
            }
            Gaps::Unfinished(blob) if !self.folder.join(pattern).is_file() => {
                format!("a download has not ended, as {} shows", blob.display())
            }
            Gaps::Unfinished(_) | Gaps::Unknown => return Ok(()),
        };
        Err(self.incomplete(&lack))
    }

    /// Fails unless the cache shows that the commit has no `file`, as the snapshot has none.
    #[cfg(feature = "tokenize")]
    pub(super) fn require_absent(&self, file: &str) -> Result<()> {
        let root = self.folder.ancestors().nth(2).unwrap_or(&self.folder);
        let commit = self.folder.file_name().unwrap_or_default();
        match &self.gaps {
            Gaps::Known(paths) if paths.iter().any(|path| path == file) => {
                Err(self.incomplete("this file has not been downloaded"))
            }
            Gaps::Known(_) => Ok(()),
            _ if root.join(".no_exist").join(commit).join(file).is_file() => Ok(()),
            _ => Err(self.incomplete(
                "the cache has neither this file nor the list that shows whether the hub has it, \
                 which `huggingface_hub` 2.8 or later saves",
            )),
        }
    }

    fn incomplete(&self, lack: &str) -> Error {
        Error::config(format!(
            "{lack}; {}. To read only what is there, open {}",
            self.advice,
            self.folder.display()
        ))
    }
}

impl Gaps {
    fn find(root: &Path, commit: &str, snapshot: &Path) -> Self {
        let listing = fs::read(root.join(format!("trees/{commit}.json"))).unwrap_or_default();
        if let Ok(Listing { files }) = serde_json::from_slice(&listing) {
            let is_missing = |path: &String| !snapshot.join(path).exists();
            return Self::Known(files.into_keys().filter(is_missing).collect());
        }
        let blobs = fs::read_dir(root.join("blobs")).into_iter().flatten();
        (blobs.flatten().map(|blob| blob.path()))
            .find(|blob| blob.extension().is_some_and(|end| end == "incomplete"))
            .map_or(Self::Unknown, Self::Unfinished)
    }
}
