//! The names in a folder of checkpoints. Whatever has another name is foreign, and is left alone.

use std::fmt::{self, Display};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// One start of a job, and the folder that holds what it saves. Later ones sort last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Attempt {
    pub(super) number: u64,
    pub(super) world_size: usize,
    /// The step that it restored.
    pub(super) from: Option<u64>,
}

/// A folder in an attempt's, with the files of all ranks for one step. Later ones sort last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Save {
    pub(super) attempt: Attempt,
    pub(super) step: u64,
    /// How often the attempt had saved this step before. Nothing is ever overwritten.
    pub(super) repeat: u64,
}

/// A file in the folder of a save or, for a `Seat`, of an attempt.
///
/// Files are deleted in this order, so a step ceases to look whole before it loses any bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Entry {
    /// Says that every rank has saved, so that a file which is missing later counts as damage.
    Whole,
    /// A rank's position. It is written last, as a `Draft` that is then renamed.
    Position(usize),
    Draft(usize),
    Bytes(usize),
    Seat(usize),
}

impl Attempt {
    pub(super) fn path(self, root: &Path) -> PathBuf {
        root.join(self.to_string())
    }

    /// The attempts in `root`, newest first.
    pub(super) fn all(root: &Path) -> io::Result<Vec<Self>> {
        list(root, |numbers| {
            Some(Self {
                number: *numbers.first()?,
                world_size: usize::try_from(*numbers.get(1)?).ok().filter(|&n| n > 0)?,
                from: numbers.get(2).copied(),
            })
        })
    }

    /// Its saves, newest first.
    pub(super) fn saves(self, root: &Path) -> io::Result<Vec<Save>> {
        list(&self.path(root), |numbers| {
            Some(Save {
                attempt: self,
                step: *numbers.first()?,
                repeat: numbers.get(1).copied().unwrap_or(0),
            })
        })
    }
}

impl Save {
    pub(super) fn path(self, root: &Path) -> PathBuf {
        self.attempt.path(root).join(self.to_string())
    }
}

impl Entry {
    pub(super) fn path(self, folder: &Path) -> PathBuf {
        folder.join(self.to_string())
    }

    pub(super) fn rank(self) -> Option<usize> {
        match self {
            Self::Whole => None,
            Self::Position(rank) | Self::Draft(rank) | Self::Bytes(rank) | Self::Seat(rank) => {
                Some(rank)
            }
        }
    }

    /// The files in `folder`, of an attempt with this many ranks, in their order.
    pub(super) fn all(folder: &Path, world_size: usize) -> io::Result<Vec<Self>> {
        let mut entries = list(folder, |numbers| {
            let rank = numbers.first().and_then(|&rank| rank.try_into().ok());
            let kinds = [Self::Position, Self::Draft, Self::Bytes, Self::Seat];
            let rank = rank.filter(|&rank| rank < world_size);
            let own = rank.map(|rank| kinds.map(|kind| kind(rank)));
            own.into_iter().flatten().chain([Self::Whole])
        })?;
        entries.reverse();
        Ok(entries)
    }
}

impl Display for Attempt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "attempt-{}-ranks-{}", self.number, self.world_size)?;
        self.from.map_or(Ok(()), |step| write!(f, "-from-{step}"))
    }
}

impl Display for Save {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.repeat {
            0 => write!(f, "step-{}", self.step),
            repeat => write!(f, "step-{}-again-{repeat}", self.step),
        }
    }
}

impl Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Whole => f.write_str("whole"),
            Self::Position(rank) => write!(f, "rank-{rank}.json"),
            Self::Draft(rank) => write!(f, "rank-{rank}.json.part"),
            Self::Bytes(rank) => write!(f, "rank-{rank}.bin"),
            Self::Seat(rank) => write!(f, "rank-{rank}.lock"),
        }
    }
}

/// Whether there is no such file. Another rank may delete one at any time.
pub(super) fn is_gone(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::NotFound | ErrorKind::StaleNetworkFileHandle
    )
}

/// What `folder` holds, last first. `guess` gets the numbers in a name, and says what it may stand
/// for. A guess counts only if it is written exactly so.
fn list<T, Guesses>(folder: &Path, guess: impl Fn(&[u64]) -> Guesses) -> io::Result<Vec<T>>
where
    T: Display + Ord,
    Guesses: IntoIterator<Item = T>,
{
    let names = std::fs::read_dir(folder).and_then(|entries| {
        let names = entries.map(|entry| Ok(entry?.file_name()));
        names.collect::<io::Result<Vec<_>>>()
    });
    let names = match names {
        Err(error) if is_gone(&error) => return Ok(Vec::new()),
        names => names?,
    };
    let parse = |name: &str| {
        let words = name.split(['-', '.']);
        let numbers = Vec::from_iter(words.filter_map(|word| word.parse().ok()));
        let mut guesses = guess(&numbers).into_iter();
        guesses.find(|guess| guess.to_string() == name)
    };
    let mut found = Vec::from_iter(names.iter().filter_map(|name| parse(name.to_str()?)));
    found.sort_unstable_by(|a, b| b.cmp(a));
    Ok(found)
}
