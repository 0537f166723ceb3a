//! Identifies this process among those of a distributed job.

mod deal;
mod env;
mod lane;
mod slurm;
mod vars;

use std::fmt;

pub(crate) use deal::Deal;
pub(crate) use env::launched_world_size;
pub use lane::Lane;

use crate::error::{Error, Result};

/// One process of a distributed job. The default is rank 0 of 1.
///
/// feedrail does no communication: every rank works out its own share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rank {
    index: usize,
    world_size: usize,
    local: Option<usize>,
    local_size: Option<usize>,
}

impl Default for Rank {
    fn default() -> Self {
        Self {
            index: 0,
            world_size: 1,
            local: Some(0),
            local_size: Some(1),
        }
    }
}

impl Rank {
    /// Rank `index` of `world_size`, from 0.
    ///
    /// # Errors
    ///
    /// Unless `index` is below `world_size`.
    pub fn new(index: usize, world_size: usize) -> Result<Self> {
        match (index < world_size, world_size) {
            (true, 1) => Ok(Self::default()),
            (true, _) => Ok(Self {
                index,
                world_size,
                local: None,
                local_size: None,
            }),
            (false, _) => Err(Error::config(format!(
                "there is no rank {index} in a world of size {world_size}"
            ))),
        }
    }

    /// This process's number in the job, from 0.
    pub fn index(self) -> usize {
        self.index
    }

    /// The number of processes in the job.
    pub fn world_size(self) -> usize {
        self.world_size
    }

    /// This process's number on its machine, if the launcher says.
    pub fn local(self) -> Option<usize> {
        self.local
    }

    /// The number of the job's processes on this machine, if the launcher says.
    pub fn local_size(self) -> Option<usize> {
        self.local_size
    }
}

impl fmt::Display for Rank {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rank {} of {}", self.index, self.world_size)
    }
}
