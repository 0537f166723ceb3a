//! Decides which launcher's variables count, where several have set some.

use super::vars::{Found, Names, Vars};
use super::{Rank, slurm};
use crate::error::{Error, Result};

/// A script sets this to say that its `RANK` and `WORLD_SIZE` count, whatever Slurm says.
const OWN_RANKS: &str = "FEEDRAIL_OWN_RANKS";

/// torchrun and DeepSpeed set these, and so do many job scripts.
const TORCH: Names = Names {
    index: "RANK",
    world_size: "WORLD_SIZE",
    local: "LOCAL_RANK",
    local_size: Some("LOCAL_WORLD_SIZE"),
};
const OPEN_MPI: Names = Names {
    index: "OMPI_COMM_WORLD_RANK",
    world_size: "OMPI_COMM_WORLD_SIZE",
    local: "OMPI_COMM_WORLD_LOCAL_RANK",
    local_size: Some("OMPI_COMM_WORLD_LOCAL_SIZE"),
};
/// MPICH sets all of these. Cray's launchers and `srun --mpi=pmi2` set the first two.
const PMI: Names = Names {
    index: "PMI_RANK",
    world_size: "PMI_SIZE",
    local: "MPI_LOCALRANKID",
    local_size: Some("MPI_LOCALNRANKS"),
};

impl Rank {
    /// Reads what torchrun, DeepSpeed, Open MPI, MPICH, Cray's `mpiexec` or Slurm's `srun` has set.
    ///
    /// With no launcher, as in an `sbatch` script, this is rank 0 of 1.
    ///
    /// | Launcher | Rank and world size | Local rank | Ranks on the machine |
    /// |---|---|---|---|
    /// | torchrun | `RANK`, `WORLD_SIZE` | `LOCAL_RANK` | `LOCAL_WORLD_SIZE` |
    /// | DeepSpeed | `RANK`, `WORLD_SIZE` | `LOCAL_RANK` | `LOCAL_SIZE` |
    /// | Open MPI | `OMPI_COMM_WORLD_RANK`, `_SIZE` | `OMPI_COMM_WORLD_LOCAL_RANK` | `OMPI_COMM_WORLD_LOCAL_SIZE` |
    /// | MPICH | `PMI_RANK`, `PMI_SIZE` | `MPI_LOCALRANKID` | `MPI_LOCALNRANKS` |
    /// | Cray's `mpiexec` | `PMI_RANK`, `PMI_SIZE` | `PMI_LOCAL_RANK` or `PALS_LOCAL_RANKID` | `PMI_LOCAL_SIZE` or `PALS_LOCAL_SIZE` |
    /// | Slurm's `srun`, with any `--mpi` | `SLURM_PROCID`, `SLURM_STEP_NUM_TASKS` | `SLURM_LOCALID` | those in `SLURM_GTIDS` |
    ///
    /// The local rank picks the GPU, and the ranks on a machine divide its cores and memory. Open
    /// MPI and torchrun have been run for real, torchrun with the `pretrain` example, saving on 4
    /// ranks and restoring on 2. The other launchers are tested by setting their variables.
    ///
    /// # One launcher inside another
    ///
    /// The inner one counts. That may be torchrun or DeepSpeed inside `srun` or `mpirun`, or
    /// `mpirun` inside `srun`.
    ///
    /// Under `srun`, a script of your own may set `RANK` and `WORLD_SIZE`. They count if they match
    /// Slurm's, or if each task starts an equal run of consecutive ranks, as when task 0 starts
    /// ranks 0 to 3 and task 1 starts ranks 4 to 7.
    ///
    /// # Errors
    ///
    /// If a launcher's variables are half set or out of range, and in these cases:
    ///
    /// - Under `srun`, `RANK` and `WORLD_SIZE` follow neither of those rules. They may be left
    ///   over from another job. A script that joins job steps, or deals ranks out in turns, says so
    ///   with `FEEDRAIL_OWN_RANKS=1`.
    /// - `RANK` and `WORLD_SIZE` disagree with `mpirun`. Only the processes in which they disagree
    ///   can notice.
    /// - `RANK`, `WORLD_SIZE` or `LOCAL_RANK` is set alone, and disagrees with `srun` or `mpirun`.
    ///   `LOCAL_RANK=0` is always accepted, and `LOCAL_RANK=-1` is ignored.
    ///
    /// It also fails in the shell of `srun -n 8 --pty bash`, which is rank 0 of 8 with no other
    /// rank. Set `RANK=0 WORLD_SIZE=1` there.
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
        Ok(find(&Vars(&lookup))?.map_or_else(Self::default, |found| found.rank))
    }
}

/// How many processes the launcher has started. If its variables are wrong, `WORLD_SIZE` counts.
pub(crate) fn launched_world_size() -> usize {
    let stated = || std::env::var(TORCH.world_size).ok()?.trim().parse().ok();
    Rank::from_env().map_or_else(|_| stated().unwrap_or(1), Rank::world_size)
}

/// The launcher that lies outside any that sets `RANK`.
#[derive(Clone, Copy)]
enum Outer {
    Mpi(Found),
    Slurm(Found),
}

fn find(vars: &Vars<'_>) -> Result<Option<Found>> {
    let is_whole = vars.has(TORCH.index) && vars.has(TORCH.world_size);
    let torch = if is_whole { torch(vars)? } else { None };
    // `mpirun` or `srun` may start torchrun or DeepSpeed on each machine. Each leaves its mark.
    let is_deepspeed = vars.has("CROSS_RANK") && vars.has("LOCAL_SIZE");
    if torch.is_some() && (vars.has("TORCHELASTIC_RUN_ID") || is_deepspeed) {
        return Ok(torch);
    }
    let Some(outer) = outer(vars, is_whole)? else {
        return self::torch(vars);
    };
    let found = match (torch, outer) {
        (None, Outer::Mpi(mpi)) => with_lone_vars(vars, mpi)?,
        (Some(torch), Outer::Mpi(mpi)) => torch.merge(mpi)?,
        (None, Outer::Slurm(task)) => with_lone_vars(vars, task)?,
        (Some(torch), Outer::Slurm(task)) => under_srun(vars, torch, task)?,
    };
    let Rank { world_size, .. } = found.rank;
    let is_slurms = matches!(outer, Outer::Slurm(task) if found.agrees_with(task));
    if is_slurms && world_size > 1 && slurm::is_in_shell(vars) {
        return Err(Error::config(format!(
            "Slurm makes this rank 0 of {world_size}, but the shell of `srun --pty` runs no other \
             rank, so a program that starts there would get 1/{world_size} of the data; set RANK=0 \
             and WORLD_SIZE=1 to run alone, or unset SLURM_PTY_PORT if all the ranks do run"
        )));
    }
    Ok(Some(found))
}

fn torch(vars: &Vars<'_>) -> Result<Option<Found>> {
    // DeepSpeed has a name of its own for the number of ranks on the machine.
    let found = vars.rank(TORCH)?;
    Ok(found.map(|found| found.or_local(None, vars.hint("LOCAL_SIZE"))))
}

fn pmi(vars: &Vars<'_>) -> Result<Option<Found>> {
    Ok(vars.rank(PMI)?.map(|found| {
        found
            .or_local(vars.hint("PMI_LOCAL_RANK"), vars.hint("PMI_LOCAL_SIZE"))
            .or_local(vars.hint("PALS_LOCAL_RANKID"), vars.hint("PALS_LOCAL_SIZE"))
    }))
}

/// Reads the ranks of MPI and Slurm. MPI's counts, as `mpirun` may run inside a job step.
fn outer(vars: &Vars<'_>, has_torch: bool) -> Result<Option<Outer>> {
    let (open_mpi, mut pmi) = (vars.rank(OPEN_MPI)?, pmi(vars)?);
    let mut task = match slurm::task(vars) {
        // Slurm's variables need not make sense if another launcher's do.
        Err(_) if has_torch || open_mpi.or(pmi).is_some() => None,
        task => task?,
    };
    // If the `PMI_*` variables only repeat Slurm's, it was `srun` that set them.
    if let Some(task) = &mut task
        && let Some(pmi) = pmi.take_if(|pmi| pmi.agrees_with(*task) && !vars.has(PMI.local))
    {
        *task = task.merge(pmi)?;
    }
    Ok(match (open_mpi, pmi) {
        (Some(open_mpi), Some(pmi)) => Some(Outer::Mpi(open_mpi.merge(pmi)?)),
        (Some(mpi), None) | (None, Some(mpi)) => Some(Outer::Mpi(mpi)),
        (None, None) => task.map(Outer::Slurm),
    })
}

/// Decides between Slurm's rank and a `RANK` and `WORLD_SIZE` that no known launcher has set.
fn under_srun(vars: &Vars<'_>, torch: Found, task: Found) -> Result<Found> {
    if torch.agrees_with(task) {
        return torch.merge(task);
    }
    // A script may join several job steps into one job. Here that looks like a leftover, which
    // would give every task the same share.
    let is_own = vars.hint(OWN_RANKS) == Some(1);
    if is_own || is_started_by(torch.rank, task.rank) || slurm::is_in_shell(vars) {
        return Ok(torch);
    }
    torch.merge(task).map_err(|error| {
        Error::config(format!(
            "{error}, or set {OWN_RANKS}=1 if your script numbers the ranks"
        ))
    })
}

/// Whether `task` would start `rank`, if each task started an equal run of consecutive ranks.
fn is_started_by(rank: Rank, task: Rank) -> bool {
    rank.world_size.is_multiple_of(task.world_size)
        && rank.index / (rank.world_size / task.world_size) == task.index
}

/// Checks those of torch's variables that a job script has set, though they give no whole rank.
fn with_lone_vars(vars: &Vars<'_>, found: Found) -> Result<Found> {
    let Found { rank, names } = found;
    // Scripts set `LOCAL_RANK=0` for all ranks where each can see only its own GPU, and
    // `LOCAL_RANK=-1` to say that there is none.
    let local = vars.hint(TORCH.local).filter(|&local| local > 0);
    let index = vars.number(TORCH.index)?;
    let size = vars.number(TORCH.world_size)?;
    for (name, value, other, expected) in [
        (TORCH.index, index, names.index, Some(rank.index)),
        (
            TORCH.world_size,
            size,
            names.world_size,
            Some(rank.world_size),
        ),
        (TORCH.local, local, names.local, rank.local),
    ] {
        if let Some((value, expected)) = value.zip(expected)
            && value != expected
        {
            return Err(Error::config(format!(
                "{name} is {value}, but {other} is {expected}; correct or unset {name}"
            )));
        }
    }
    Ok(found.or_local(vars.hint(TORCH.local), vars.hint("LOCAL_WORLD_SIZE")))
}
