//! The files of a run of `tokenize`, which a kill at any moment leaves fit to go on from.
//!
//! | Beside the shards of `out/train` | Holds |
//! |---|---|
//! | `.train.unfinished/` | the whole shards, the one that is being written, and a checkpoint at the end of the last whole one |
//! | `.train.finished` | the run's totals and its last checkpoint, once all the shards are whole |
//!
//! The shards are moved into place only then, so that no reader takes some of them for all.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;
use std::{fs, io};

use feedrail::formats::{Files, TokenWidth, TokenWriter};
use feedrail::prelude::*;
use feedrail::{CheckpointFolder, Document, Place, Result, ResumablePipeline};
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use crate::failure::{at_file, wrong_call};

/// With more shards than this, their names would not sort in their order.
const MOST_SHARDS: u64 = 100_000;

const CHECKPOINTS: &str = "checkpoints";
const DRAFTS: &str = "draft";

pub type Documents = ResumablePipeline<Document<u32>>;

/// What the whole shards hold.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Progress {
    pub shards: u64,
    pub documents: u64,
    pub tokens: u64,
    pub skipped: u64,
    pub is_complete: bool,
}

#[derive(Serialize, Deserialize)]
struct Receipt {
    progress: Progress,
    checkpoint: Checkpoint,
    edition: u64,
}

pub struct Work {
    /// A digest of the times at which the data's local files were last modified.
    edition: u64,
    prefix: PathBuf,
    width: TokenWidth,
    folder: PathBuf,
    receipt: PathBuf,
    /// It also keeps a second run from using the folder.
    checkpoints: CheckpointFolder,
    /// Whether the folder has nothing that a later run could use.
    is_disposable: bool,
}

impl Work {
    pub fn open(prefix: &Path, width: TokenWidth, data: &Files) -> Result<Self> {
        // This checks the prefix, and makes its folder.
        if !shard(prefix, 0, "bin").exists() && !shard(prefix, 0, "idx").exists() {
            drop(TokenWriter::create(prefix, width)?);
        }
        let hidden = |ending: &str| {
            let parts = [
                ".".as_ref(),
                prefix.file_name().unwrap_or_default(),
                ending.as_ref(),
            ];
            prefix.with_file_name(OsString::from_iter(parts))
        };
        let folder = hidden(".unfinished");
        Ok(Self {
            edition: edition_of(data),
            prefix: prefix.into(),
            width,
            checkpoints: CheckpointFolder::new(folder.join(CHECKPOINTS), Rank::default()).keep(1),
            folder,
            receipt: hidden(".finished"),
            is_disposable: false,
        })
    }

    /// Finds how far an earlier run of this job has come, and returns the documents that are left.
    pub fn resume(
        &mut self,
        build: &dyn Fn() -> Result<Documents>,
    ) -> Result<(Option<Documents>, Progress)> {
        let saved = self.checkpoints.resume();
        let saved = saved.map_err(|error| self.refusal(&error))?;
        self.is_disposable = saved.is_none();
        if let Some(Receipt {
            progress,
            checkpoint,
            edition,
        }) = self.read_receipt()
            && self.has_all(progress.shards)
            && build()?.restore(&checkpoint).is_ok()
        {
            // A checkpoint knows only samples of a file, and misses a small edit that keeps its size.
            if edition != self.edition && !self.folder_has_shards(progress.shards) {
                return Err(wrong_call(format!(
                    "the data's files were modified or copied after the shards of {} were written; remove those, or give another --out",
                    Place::file(&self.prefix)
                )));
            }
            return Ok((None, progress));
        }
        // Shards that are in place are another job's, and are never replaced.
        drop(TokenWriter::create(&self.prefix, self.width)?);
        ignoring_absence(fs::remove_file(&self.receipt)).map_err(at_file(&self.receipt))?;
        let (mut documents, mut progress) = (build()?, Progress::default());
        if let Some(saved) = saved {
            documents
                .restore(&saved.checkpoint())
                .map_err(|error| self.refusal(&error))?;
            progress = serde_json::from_slice(&saved.read(0)?).map_err(at_file(&self.folder))?;
            if !self.has_all(progress.shards) {
                return Err(self.refusal(&"some of its shards are missing"));
            }
        }
        Ok((Some(documents), progress))
    }

    fn refusal(&self, cause: &dyn std::fmt::Display) -> feedrail::Error {
        wrong_call(format!(
            "cannot go on with the run in {}: {cause}; to start afresh, delete that folder or give another --out",
            Place::file(&self.folder)
        ))
    }

    fn read_receipt(&self) -> Option<Receipt> {
        serde_json::from_slice(&fs::read(&self.receipt).ok()?).ok()
    }

    fn has_all(&self, shards: u64) -> bool {
        let mut files = self.files(shards);
        files.all(|(hidden, in_place)| hidden.exists() || in_place.exists())
    }

    /// Whether a kill has kept some of the shards from being moved into place.
    fn folder_has_shards(&self, shards: u64) -> bool {
        self.files(shards).any(|(waiting, _)| waiting.exists())
    }

    /// Where each file waits, and where it belongs. The tokens come first, as a reader refuses a
    /// `.bin` that lacks its `.idx`.
    fn files(&self, shards: u64) -> impl Iterator<Item = (PathBuf, PathBuf)> {
        let all = ["bin", "idx"]
            .into_iter()
            .flat_map(move |end| (0..shards).map(move |number| (number, end)));
        all.map(|(number, end)| (self.waiting(number, end), shard(&self.prefix, number, end)))
    }

    fn waiting(&self, number: u64, extension: &str) -> PathBuf {
        shard(&self.folder.join("whole"), number, extension)
    }

    pub fn start_shard(&self, number: u64) -> Result<TokenWriter> {
        if number == MOST_SHARDS {
            return Err(wrong_call(
                "the limit is 100,000 shards; raise --shard-bytes",
            ));
        }
        let drafts = self.folder.join(DRAFTS);
        ignoring_absence(fs::remove_dir_all(&drafts)).map_err(at_file(&drafts))?;
        Ok(TokenWriter::create(drafts.join("shard"), self.width)?.shard_bytes(u64::MAX))
    }

    /// Removes a shard that is not whole. A writer that is just dropped would warn of a mistake.
    pub fn abandon_shard(&self, writer: TokenWriter) {
        let _ = writer.finish();
        let _ = fs::remove_dir_all(self.folder.join(DRAFTS));
    }

    /// Makes a shard whole, and then notes that the run has come so far.
    pub fn end_shard(
        &mut self,
        writer: TokenWriter,
        progress: &Progress,
        checkpoint: &Checkpoint,
    ) -> Result<()> {
        for index in writer.finish()? {
            for extension in ["bin", "idx"] {
                rename(
                    &index.with_extension(extension),
                    &self.waiting(progress.shards - 1, extension),
                )?;
            }
        }
        sync(&self.folder);
        self.is_disposable = false;
        if !progress.is_complete {
            let json = serde_json::to_vec(progress).map_err(at_file(&self.folder))?;
            return self.checkpoints.save(checkpoint, &json);
        }
        let (progress, checkpoint, draft) =
            (*progress, checkpoint.clone(), self.folder.join("receipt"));
        let json = serde_json::to_vec(&Receipt {
            progress,
            checkpoint,
            edition: self.edition,
        })
        .map_err(at_file(&draft))?;
        fs::write(&draft, json).map_err(at_file(&draft))?;
        sync(&draft);
        rename(&draft, &self.receipt)
    }

    /// Moves the shards into place, and returns the path of each index.
    pub fn publish(mut self, shards: u64) -> Result<Vec<PathBuf>> {
        for (waiting, in_place) in self.files(shards).filter(|(waiting, _)| waiting.exists()) {
            rename(&waiting, &in_place)?;
        }
        sync(&self.receipt.with_file_name("."));
        self.is_disposable = true;
        Ok((0..shards)
            .map(|number| shard(&self.prefix, number, "idx"))
            .collect())
    }
}

impl Drop for Work {
    fn drop(&mut self) {
        if self.is_disposable {
            // A kill during the removal must not leave what looks like a damaged checkpoint.
            let (checkpoints, trash) = (self.folder.join(CHECKPOINTS), self.folder.join("trash"));
            let _ = fs::remove_dir_all(&trash);
            let _ = fs::rename(checkpoints, trash);
            let _ = fs::remove_dir_all(&self.folder);
        }
    }
}

fn edition_of(data: &Files) -> u64 {
    let modified = |path: &Path| {
        path.metadata()
            .ok()?
            .modified()
            .ok()?
            .duration_since(UNIX_EPOCH)
            .ok()
    };
    let times = data.paths().filter_map(modified);
    XxHash3_64::oneshot(&Vec::from_iter(
        times.flat_map(|time| time.as_nanos().to_le_bytes()),
    ))
}

/// A shard's file, by the name that a `TokenWriter` gives it.
fn shard(prefix: &Path, number: u64, extension: &str) -> PathBuf {
    let mut path = prefix.as_os_str().to_owned();
    path.push(format!("-{number:05}.{extension}"));
    path.into()
}

fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).map_err(at_file(to))
}

/// Not every file system can sync a folder. On the others, its names now outlast a power cut.
fn sync(path: &Path) {
    let _ = fs::File::open(path).and_then(|file| file.sync_all());
}

fn ignoring_absence(removal: io::Result<()>) -> io::Result<()> {
    removal.or_else(|cause| match cause.kind() {
        io::ErrorKind::NotFound => Ok(()),
        _ => Err(cause),
    })
}
