//! `TokenWriter`, which writes documents of token ids as shards in Megatron's format.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::draft::Draft;
use super::index;
use super::width::TokenWidth;
use crate::error::{Error, ErrorKind, Place, Result, bad_sample, warning};
use crate::formats::arrays::Number;
use crate::sequence::Document;

const DEFAULT_SHARD_BYTES: u64 = 1 << 30;
/// With more shards than this, their names would not sort in their order.
const MOST_SHARDS: usize = 100_000;

/// Writes documents of token ids, so that a corpus is tokenised only once.
///
/// The shards are in Megatron's format: `PREFIX-00000.bin` with `PREFIX-00000.idx`, and so on. Read
/// them with [`Megatron`](super::Megatron). A shard is written under hidden names, and gets its own
/// only once all of it is on the disk, so a kill leaves no part of one. The writer holds about
/// 2 MiB, however many documents there are. Its methods block.
///
/// The folder must be local. Each document is one sequence, of up to 2³¹ − 1 tokens. The format has
/// no `U32` or `U64`, so use `I32` for over 65,536 ids. One prefix may have 100,000 shards; for
/// more data, raise [`shard_bytes`](Self::shard_bytes).
///
/// ```
/// use feedrail::formats::{Megatron, TokenWidth, TokenWriter};
/// use feedrail::prelude::*;
///
/// # let folder = tempfile::tempdir()?;
/// # let folder = folder.path();
/// let mut writer = TokenWriter::create(folder.join("train"), TokenWidth::U16)?.shard_bytes(8);
/// for ids in [vec![5, 6, 7], vec![8, 9]] {
///     writer.write(&ids)?;
/// }
/// assert_eq!(writer.finish()?.len(), 2);
/// assert_eq!(Megatron::open(folder)?.documents::<u32>()?.load(1)?, [8, 9]);
/// # Ok::<(), feedrail::BoxError>(())
/// ```
///
/// # Loss masks
///
/// [`write_document`](Self::write_document) keeps a document's loss mask and its tag, in a bit for
/// each token and 9 bytes for each document. They go at the end of the `.idx`, so they are written,
/// copied and removed with it. A shard in which no document has either holds nothing more.
///
/// Megatron reads the tokens of such a shard, and does not see the masks. So a tool of its own that
/// writes a new index, as merging shards does, leaves them out, and no reader can tell.
///
/// # If writing stops
///
/// Only a successful [`finish`](Self::finish) says that all the shards are there. After a failed
/// write, or a drop without `finish`, the earlier shards are left, and they are whole.
///
/// A kill also leaves hidden `.feedrail-*` files, which can be deleted. At worst, the last `.bin`
/// is whole but lacks its `.idx`. `Megatron` leaves that one out as long as the hidden files are
/// there.
///
/// `.ci/megatron` checks that the reader of megatron-core 0.21 reads the shards back, at each
/// width, with and without masks.
#[derive(Debug)]
#[must_use = "the last shard is written by `finish`"]
pub struct TokenWriter {
    folder: PathBuf,
    /// What each shard's name has before its number.
    stem: OsString,
    width: TokenWidth,
    /// The width's code in an index.
    code: u8,
    shard_bytes: u64,
    draft: Option<Draft>,
    /// The index of each shard that is whole.
    finished: Vec<PathBuf>,
    /// How many documents were offered, to name a bad one.
    offered: u64,
    has_failed: bool,
}

impl TokenWriter {
    /// Prepares to write shards whose paths start with `prefix`, and creates their folder.
    ///
    /// # Errors
    ///
    /// If `width` is `U32` or `U64`, which the format lacks, or the folder cannot be made, or it
    /// has shards of this prefix already. None is ever replaced.
    pub fn create(prefix: impl AsRef<Path>, width: TokenWidth) -> Result<Self> {
        let prefix = prefix.as_ref();
        let refuse = |cause: &str| Error::config(cause).at(Place::file(prefix));
        let code = index::code_of(width.dtype())
            .ok_or_else(|| refuse("Megatron's format has no such width; use `TokenWidth::I32`"))?;
        let text = prefix.to_string_lossy();
        if text.contains("://") {
            return Err(refuse("shards can be written only to a local folder"));
        }
        let name = prefix.file_name().filter(|name| {
            !text.ends_with(std::path::is_separator) && !name.as_encoded_bytes().starts_with(b".")
        });
        let mut stem = name
            .ok_or_else(|| refuse("the prefix must end in a visible name, as `out/train` does"))?
            .to_owned();
        stem.push("-");
        let writer = Self {
            folder: prefix.with_file_name(""),
            stem,
            width,
            code,
            shard_bytes: DEFAULT_SHARD_BYTES,
            draft: None,
            finished: Vec::new(),
            offered: 0,
            has_failed: false,
        };
        match writer.prepare_folder().map_err(failed(prefix))? {
            Some(old) => {
                let cause = "this shard exists already; remove the old ones, or use another prefix";
                Err(Error::config(cause).at(Place::file(old)))
            }
            None => Ok(writer),
        }
    }

    /// Starts a new shard rather than let a `.bin` grow past `bytes`. The default is 1 GiB.
    ///
    /// No document is split, so a larger one gets a shard to itself.
    pub fn shard_bytes(mut self, bytes: u64) -> Self {
        self.shard_bytes = bytes;
        self
    }

    /// Adds one document. No end token is added, so include it if the model needs one.
    ///
    /// For a chat, or any other [`Document`], use [`write_document`](Self::write_document).
    ///
    /// # Errors
    ///
    /// An id that is negative or does not fit the width is a bad sample: nothing of the document
    /// is written, and the writer can go on. After any other error, the unfinished shard is removed
    /// and every call fails.
    pub fn write<T: Number>(&mut self, ids: &[T]) -> Result<()> {
        self.add(ids, None, 0, self.check(ids))
    }

    /// Adds one document with its [loss mask and its tag](Self#loss-masks), which
    /// [`Megatron::masked_documents`](super::Megatron::masked_documents) gives back. Documents with
    /// and without them may be mixed.
    ///
    /// # Errors
    ///
    /// As for [`write`](Self::write). A document that has [values](Document::with_values) is a bad
    /// sample too, as a shard has no place for them.
    pub fn write_document<T: Number>(&mut self, document: &Document<T>) -> Result<()> {
        let ids = document.tokens();
        let checked = match document.values() {
            [] => self.check(ids),
            _ => Err(bad_sample(
                "a shard cannot keep a document's values; call `with_values` after reading it",
            )),
        };
        self.add(ids, document.loss_mask(), document.tag(), checked)
    }

    /// Counts a document, and writes it unless `checked` refuses it.
    fn add<T: Number>(
        &mut self,
        ids: &[T],
        mask: Option<&[bool]>,
        tag: i64,
        checked: Result<()>,
    ) -> Result<()> {
        self.offered += 1;
        checked.map_err(|error| error.at(Place::sample(self.offered - 1)))?;
        self.guarded(|writer| {
            let size = writer.width.dtype().size;
            let bytes = (ids.len() * size) as u64;
            let held = writer.draft.as_ref().map_or(0, Draft::token_bytes);
            // Megatron cannot map an empty `.bin`, so an empty document never starts or fills one.
            if held > 0 && bytes > 0 && held + bytes > writer.shard_bytes {
                writer.publish()?;
            }
            let draft = match &mut writer.draft {
                Some(draft) => draft,
                None if writer.finished.len() == MOST_SHARDS => {
                    let cause = "the limit is 100,000 shards; raise `shard_bytes`";
                    return Err(io::Error::other(cause));
                }
                none => none.insert(Draft::new(&writer.folder, writer.code, size)?),
            };
            let ids = ids.iter().map(|id| id.to_u64().unwrap_or_default());
            draft.add(ids, mask, tag)
        })
    }

    /// Completes the last shard, and returns the path of each shard's `.idx`.
    ///
    /// A writer that is dropped without this call discards its last shard.
    ///
    /// # Errors
    ///
    /// If this or an earlier write failed.
    pub fn finish(mut self) -> Result<Vec<PathBuf>> {
        self.guarded(Self::publish)?;
        Ok(std::mem::take(&mut self.finished))
    }

    /// Creates the folder, and returns a shard of this prefix that it holds.
    fn prepare_folder(&self) -> io::Result<Option<PathBuf>> {
        let folder = Path::new(".").join(&self.folder);
        fs::create_dir_all(&folder)?;
        for entry in fs::read_dir(folder)? {
            let name = entry?.file_name();
            let rest = (name.as_encoded_bytes()).strip_prefix(self.stem.as_encoded_bytes());
            if let Some((number, b".bin" | b".idx")) =
                rest.and_then(|rest| rest.split_at_checked(5))
                && number.iter().all(u8::is_ascii_digit)
            {
                return Ok(Some(self.folder.join(name)));
            }
        }
        Ok(None)
    }

    fn check<T: Number>(&self, ids: &[T]) -> Result<()> {
        if i32::try_from(ids.len()).is_err() {
            return Err(bad_sample("a document may have 2^31 - 1 tokens at most"));
        }
        let dtype = self.width.dtype();
        let bits = (8 * dtype.size - usize::from(dtype.kind == b'i')).min(32);
        let highest = f64::from(u32::MAX >> (32 - bits));
        let is_id = |id: f64| (0.0..=highest).contains(&id) && f64::from(id as u32) == id;
        match ids.iter().position(|id| !id.to_f64().is_some_and(is_id)) {
            Some(at) => Err(bad_sample(format!(
                "token {at} is {:?}, and ids of the width {} run from 0 to {highest}",
                ids[at],
                dtype.name()
            ))),
            None => Ok(()),
        }
    }

    /// Runs a step that writes. If that fails, no later step may make the shard look whole.
    fn guarded(&mut self, step: impl FnOnce(&mut Self) -> io::Result<()>) -> Result<()> {
        let done = match self.has_failed {
            true => Err(io::Error::other("an earlier write failed")),
            false => step(self),
        };
        done.map_err(|cause| {
            (self.has_failed, self.draft) = (true, None);
            failed(&self.path("bin"))(cause)
        })
    }

    fn publish(&mut self) -> io::Result<()> {
        if let Some(draft) = self.draft.take() {
            draft.publish(&self.path("bin"), &self.path("idx"))?;
            self.finished.push(self.path("idx"));
        }
        Ok(())
    }

    /// A file of the shard that is being written.
    fn path(&self, extension: &str) -> PathBuf {
        let mut name = self.stem.clone();
        name.push(format!("{:05}.{extension}", self.finished.len()));
        self.folder.join(name)
    }
}

impl Drop for TokenWriter {
    fn drop(&mut self) {
        if self.draft.is_some() {
            let path = self.path("bin");
            let path = path.display();
            warning!("{path} is discarded, as its writer was dropped without `finish`");
        }
    }
}

fn failed(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::new(ErrorKind::Io, cause).at(Place::file(path))
}
