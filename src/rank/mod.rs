//! Identifies this process among those of a distributed job.

mod lane;

use std::fmt;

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

    /// Reads what torchrun, Open MPI, MPICH or Slurm's `srun` has set.
    ///
    /// With no launcher, as in an `sbatch` script, this is rank 0 of 1. Where one
    /// launcher has started another, the inner one counts.
    ///
    /// # Errors
    ///
    /// If a launcher's variables are half set, out of range, or contradict another's.
    pub fn from_env() -> Result<Self> {
        Self::from_vars(|name| Some(std::env::var_os(name)?.to_string_lossy().into_owned()))
    }

    /// Like [`from_env`](Self::from_env), with the variables that `lookup` gives.
    ///
    /// ```
    /// let rank = feedrail::Rank::from_vars(|name| match name {
    ///     "RANK" => Some("5".into()),
    ///     "WORLD_SIZE" => Some("8".into()),
    ///     _ => None,
    /// })?;
    /// assert_eq!((rank.index(), rank.world_size()), (5, 8));
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn from_vars(lookup: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let vars = Vars(&lookup);
        let mpi = agree(vars.rank(OPEN_MPI)?, vars.rank(MPICH)?)?;
        let found = match (vars.rank(TORCHRUN)?, mpi) {
            // mpirun may start one torchrun on each machine.
            (Some(inner), Some(_)) if lookup("TORCHELASTIC_RUN_ID").is_some() => Some(inner),
            (None, None) => vars.slurm()?,
            (torchrun, mpi) => agree(torchrun, mpi)?,
        };
        Ok(found.map(|(rank, _)| rank).unwrap_or_default())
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

/// The variables for the rank, the world size, the local rank and the local size.
type Names = [&'static str; 4];

const TORCHRUN: Names = ["RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"];
const MPICH: Names = ["PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"];
const OPEN_MPI: Names = [
    "OMPI_COMM_WORLD_RANK",
    "OMPI_COMM_WORLD_SIZE",
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "OMPI_COMM_WORLD_LOCAL_SIZE",
];

/// A rank, and the variables that gave it.
type Found = Option<(Rank, Names)>;

fn agree(first: Found, second: Found) -> Result<Found> {
    let (Some((a, of_a)), Some((b, of_b))) = (first, second) else {
        return Ok(first.or(second));
    };
    if (a.index, a.world_size) != (b.index, b.world_size) {
        let ([a0, a1, ..], [b0, b1, ..]) = (of_a, of_b);
        return Err(Error::config(format!(
            "{a0} and {a1} say {a}, but {b0} and {b1} say {b}"
        )));
    }
    let (local, local_size) = (a.local.or(b.local), a.local_size.or(b.local_size));
    Ok(Some((
        Rank {
            local,
            local_size,
            ..a
        },
        of_a,
    )))
}

struct Vars<'a>(&'a dyn Fn(&str) -> Option<String>);

impl Vars<'_> {
    fn number(&self, name: &str) -> Result<Option<usize>> {
        let parse = |text: String| {
            let wrong = |_| Error::config(format!("{name} must be a whole number, not {text:?}"));
            text.trim().parse().map_err(wrong)
        };
        self.0(name)
            .filter(|text| !text.is_empty())
            .map(parse)
            .transpose()
    }

    fn rank(&self, names: Names) -> Result<Found> {
        let [index, size, local, local_size] = names.map(|name| self.number(name));
        let half = |set: &str, unset: &str| {
            Err(Error::config(format!(
                "{set} is set, but {unset} is not; set both, or neither"
            )))
        };
        let rank = match (index?, size?) {
            (Some(index), Some(size)) => Rank::new(index, size)
                .map_err(|error| error.context(format!("{} and {}", names[0], names[1])))?,
            (Some(_), None) => return half(names[0], names[1]),
            (None, Some(_)) => return half(names[1], names[0]),
            (None, None) if matches!(local, Ok(Some(1..))) => return half(names[2], names[0]),
            (None, None) => return Ok(None),
        };
        let (local, local_size) = (local?.or(rank.local), local_size?.or(rank.local_size));
        let most = local_size.unwrap_or(rank.world_size);
        if most > rank.world_size || local.is_some_and(|local| local >= most) {
            let [.., local, size] = names;
            return Err(Error::config(format!(
                "{local} or {size} is out of range for {rank}"
            )));
        }
        Ok(Some((
            Rank {
                local,
                local_size,
                ..rank
            },
            names,
        )))
    }

    /// Reads the rank that `srun` has set. A batch script has `SLURM_PROCID` and `SLURM_NTASKS`
    /// too, but it is not in a job step, and so gets no rank.
    fn slurm(&self) -> Result<Found> {
        /// Step ids from this one up stand for the batch script, an interactive shell and the like.
        const SPECIAL_STEPS: u32 = 0xffff_fff0;
        let step = self.0("SLURM_STEP_ID").or_else(|| self.0("SLURM_STEPID"));
        let step = step.map(|id| id.parse().is_ok_and(|id: u32| id < SPECIAL_STEPS));
        let size = match (step, self.0("SLURM_STEP_NUM_TASKS")) {
            (None, None) if self.number("SLURM_PROCID")? > Some(0) => {
                return Err(Error::config(
                    "SLURM_PROCID is above 0, but SLURM_STEP_ID is not set; start the program with `srun`",
                ));
            }
            (Some(false), _) | (None, None) => return Ok(None),
            (_, Some(_)) => "SLURM_STEP_NUM_TASKS",
            (_, None) => "SLURM_NTASKS",
        };
        // No variable holds just this machine's count of tasks, so the last name is never set.
        self.rank(["SLURM_PROCID", size, "SLURM_LOCALID", "its machine's size"])
    }
}
