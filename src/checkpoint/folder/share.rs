//! One rank's two files for one step: its own bytes, and the position that vouches for them.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use twox_hash::XxHash3_64;

use super::layout::{Entry, Save};
use crate::checkpoint::file::{create_folder, sync_folder};
use crate::checkpoint::format::check_version;
use crate::checkpoint::{Checkpoint, refusal};
use crate::error::{BoxError, Error, ErrorKind, Place, Result};

const FORMAT: &str = "feedrail-checkpoint-folder";
const VERSION: u64 = 1;
const BUFFER: usize = 1 << 18;

/// Writes a rank's own bytes.
pub(super) type WriteBytes<'a> = Box<dyn FnOnce(&mut dyn Write) -> Result<(), BoxError> + 'a>;

/// What a rank's position file holds.
#[derive(Serialize, Deserialize)]
pub(super) struct Share {
    #[serde(rename = "format")]
    format: String,
    #[serde(rename = "version")]
    version: u64,
    #[serde(rename = "rank")]
    rank: usize,
    /// The names of the attempt and the step, so that a file from elsewhere is noticed.
    #[serde(rename = "folder")]
    folder: String,
    #[serde(rename = "bytes")]
    pub(super) bytes: Sum,
    #[serde(rename = "checkpoint")]
    pub(super) checkpoint: Checkpoint,
}

/// The length and the hash of a rank's own bytes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Sum {
    #[serde(rename = "length")]
    len: u64,
    #[serde(rename = "xxh3")]
    hash: String,
}

impl Share {
    /// Writes both files, durably. The position appears last, and at once.
    pub(super) fn write(
        root: &Path,
        (save, rank): (Save, usize),
        checkpoint: &Checkpoint,
        write: WriteBytes<'_>,
    ) -> Result<(), BoxError> {
        let folder = save.path(root);
        create_folder(&folder)?;
        let file = File::create(Entry::Bytes(rank).path(&folder))?;
        let bytes = Sum::of(&file, write)?;
        file.sync_all()?;
        let share = Self {
            format: FORMAT.to_owned(),
            version: VERSION,
            rank,
            folder: name_of(save),
            bytes,
            checkpoint: checkpoint.clone(),
        };
        let draft = Entry::Draft(rank).path(&folder);
        let mut file = File::create(&draft)?;
        file.write_all(&serde_json::to_vec(&share)?)?;
        file.sync_all()?;
        sync_folder(&folder);
        std::fs::rename(draft, Entry::Position(rank).path(&folder))?;
        sync_folder(&folder);
        Ok(())
    }

    /// Reads the position, and checks that the bytes have their length.
    pub(super) fn read(root: &Path, save: Save, rank: usize) -> Result<Self> {
        let folder = save.path(root);
        let path = Entry::Position(rank).path(&folder);
        let json = std::fs::read(&path).map_err(|cause| unreadable(cause, &path))?;
        let share = Self::parse(&json).map_err(|cause| refusal(cause).at(Place::file(&path)))?;
        if (share.rank, &share.folder) != (rank, &name_of(save)) {
            let cause = format!("this is rank {}'s file of {}", share.rank, share.folder);
            return Err(refusal(cause).at(Place::file(&path)));
        }
        let path = Entry::Bytes(rank).path(&folder);
        let about = std::fs::metadata(&path).map_err(|cause| unreadable(cause, &path))?;
        let (is, was) = (about.len(), share.bytes.len);
        if is != was {
            let cause = format!("the file is damaged: it has {is} bytes, and had {was}");
            return Err(refusal(cause).at(Place::file(&path)));
        }
        Ok(share)
    }

    fn parse(json: &[u8]) -> Result<Self, String> {
        let damaged = |cause| format!("the file is damaged: {cause}");
        let file: Value = serde_json::from_slice(json).map_err(damaged)?;
        check_version(&file, FORMAT, VERSION)?;
        Self::deserialize(file).map_err(damaged)
    }
}

impl Sum {
    /// That of what `write` writes, which is passed on to `target`.
    fn of(target: impl Write, write: WriteBytes<'_>) -> Result<Self, BoxError> {
        let summing = Summing(target, 0, XxHash3_64::new());
        let mut buffered = BufWriter::with_capacity(BUFFER, summing);
        write(&mut buffered)?;
        buffered.flush()?;
        let Summing(_, len, hasher) = buffered.get_ref();
        let hash = format!("{:016x}", std::hash::Hasher::finish(hasher));
        Ok(Self { len: *len, hash })
    }

    /// Copies the file to `target`, and fails if it is not the one that was saved.
    pub(super) fn check(&self, path: &Path, target: &mut dyn Write) -> Result<()> {
        let file = File::open(path).map_err(|cause| unreadable(cause, path))?;
        let mut file = io::BufReader::with_capacity(BUFFER, file);
        let copy = |to: &mut dyn Write| Ok(io::copy(&mut file, to).map(drop)?);
        let error = match Self::of(target, Box::new(copy)) {
            Ok(sum) if sum == *self => return Ok(()),
            Ok(_) => refusal("the file is damaged: its checksum does not match"),
            Err(cause) => Error::new(ErrorKind::Io, cause),
        };
        Err(error.at(Place::file(path)))
    }

    pub(super) fn len(&self) -> u64 {
        self.len
    }
}

/// Counts and hashes what it passes on.
struct Summing<W>(W, u64, XxHash3_64);

impl<W: Write> Write for Summing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let len = self.0.write(bytes)?;
        self.1 += len as u64;
        std::hash::Hasher::write(&mut self.2, &bytes[..len]);
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

fn name_of(save: Save) -> String {
    format!("{}/{save}", save.attempt)
}

fn unreadable(cause: io::Error, path: &Path) -> Error {
    let error = match cause.kind() {
        io::ErrorKind::NotFound => refusal("the file is missing"),
        _ => Error::new(ErrorKind::Io, cause),
    };
    error.at(Place::file(path))
}
