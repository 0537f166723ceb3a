//! Reads what Slurm's `srun` has set.

use super::vars::{Found, Names, Vars};
use crate::error::{Error, Result};

/// Step ids from this one up stand for the batch script, the shell of `salloc` and the like.
const SPECIAL_STEPS: u32 = 0xffff_fff0;

/// Reads this task's rank in its job step. A batch script has `SLURM_PROCID` and `SLURM_NTASKS`
/// too, but it is not in a job step, and so gets no rank.
pub(super) fn task(vars: &Vars<'_>) -> Result<Option<Found>> {
    let step = vars.text("SLURM_STEP_ID");
    let step = step.or_else(|| vars.text("SLURM_STEPID"));
    let step = step.map(|id| id.parse().is_ok_and(|id: u32| id < SPECIAL_STEPS));
    let world_size = match (step, vars.has("SLURM_STEP_NUM_TASKS")) {
        (None, false) if vars.number("SLURM_PROCID")? > Some(0) => {
            return Err(Error::config(
                "SLURM_PROCID is above 0, but SLURM_STEP_ID is not set; start the program with `srun`",
            ));
        }
        (Some(false), _) | (None, false) => return Ok(None),
        (_, true) => "SLURM_STEP_NUM_TASKS",
        (_, false) => "SLURM_NTASKS",
    };
    let task = vars.rank(Names {
        index: "SLURM_PROCID",
        world_size,
        local: "SLURM_LOCALID",
        local_size: None,
    })?;
    Ok(task.map(|task| task.or_local(None, tasks_on_machine(vars, task))))
}

/// Counts the tasks in `SLURM_GTIDS`, unless that list lacks this task and so is another step's.
fn tasks_on_machine(vars: &Vars<'_>, task: Found) -> Option<usize> {
    let list = vars.text("SLURM_GTIDS")?;
    let tasks = list.split(',').map(|task| task.trim().parse().ok());
    let tasks: Vec<usize> = tasks.collect::<Option<_>>()?;
    // The other tasks of an interactive shell run nothing, so they take no share of the machine.
    (tasks.contains(&task.rank.index) && !is_in_shell(vars)).then_some(tasks.len())
}

/// Whether this process seems to have been started from the shell of `srun --pty`, which only
/// task 0 has.
///
/// A second `srun` from that shell passes `SLURM_PTY_PORT` on. Its task is told apart by its
/// process id, which works unless a script stands between `srun` and the program.
pub(super) fn is_in_shell(vars: &Vars<'_>) -> bool {
    vars.has("SLURM_PTY_PORT")
        && vars.hint("SLURM_PROCID") == Some(0)
        && vars.hint("SLURM_TASK_PID") != Some(std::process::id() as usize)
}
