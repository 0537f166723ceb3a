//! Reading launchers' variables.

use feedrail::{Rank, Result};

use crate::common::assert_mentions;

fn read(vars: &str) -> Result<Rank> {
    Rank::from_vars(|name| {
        vars.split(' ')
            .find_map(|var| Some(var.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
    })
}

#[test]
fn each_launcher_is_understood() {
    let srun =
        "SLURM_PROCID=1 SLURM_NTASKS=8 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2 SLURM_LOCALID=0";
    let mpirun = "OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_LOCAL_RANK=1";
    let torchrun = "RANK=5 WORLD_SIZE=8 LOCAL_RANK=1 LOCAL_WORLD_SIZE=4 TORCHELASTIC_RUN_ID=x";
    for (vars, expected) in [
        ("", (0, 1, Some(0))),
        (torchrun, (5, 8, Some(1))),
        (mpirun, (1, 2, Some(1))),
        (srun, (1, 2, Some(0))),
        ("PMI_RANK=2 PMI_SIZE=3 MPI_LOCALRANKID=2", (2, 3, Some(2))),
        ("RANK=1 WORLD_SIZE=2", (1, 2, None)),
        (
            "SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_LOCALID=0",
            (0, 1, Some(0)),
        ),
        (
            "SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_STEP_ID=4294967290",
            (0, 1, Some(0)),
        ),
        (&format!("{srun} {torchrun}"), (5, 8, Some(1))),
        (&format!("{mpirun} {torchrun}"), (5, 8, Some(1))),
        (&format!("{mpirun} LOCAL_RANK=-1"), (1, 2, Some(1))),
        (&format!("{mpirun} RANK=1 WORLD_SIZE=2"), (1, 2, Some(1))),
    ] {
        let rank = read(vars).unwrap();
        assert_eq!(
            (rank.index(), rank.world_size(), rank.local()),
            expected,
            "{vars}"
        );
    }
}

#[test]
fn a_half_set_or_contradictory_environment_is_an_error() {
    for (vars, cause) in [
        ("SLURM_PROCID=3 SLURM_NTASKS=8", "SLURM_STEP_ID"),
        ("RANK=1", "WORLD_SIZE is not"),
        ("WORLD_SIZE=2", "RANK is not"),
        ("LOCAL_RANK=1", "RANK is not"),
        ("RANK=2 WORLD_SIZE=2", "no rank 2"),
        ("RANK=0 WORLD_SIZE=0", "size 0"),
        ("RANK=-1 WORLD_SIZE=2", "\"-1\""),
        ("RANK=0 WORLD_SIZE=2 LOCAL_RANK=2", "LOCAL_RANK"),
        ("SLURM_STEP_ID=0 SLURM_PROCID=1", "SLURM_NTASKS is not"),
        (
            "RANK=0 WORLD_SIZE=2 OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=2",
            "OMPI_COMM_WORLD_RANK",
        ),
    ] {
        assert_mentions(&read(vars).unwrap_err(), &[cause]);
    }
}

/// Task 5 of 8, which is the second of four on its machine.
const TASK: &str =
    "SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=8 SLURM_PROCID=5 SLURM_LOCALID=1 SLURM_GTIDS=4,5,6,7";
const SHELL: &str = "SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=8 SLURM_PROCID=0 SLURM_LOCALID=0 \
                     SLURM_GTIDS=0,1,2,3 SLURM_PTY_PORT=40000";

#[track_caller]
fn assert_reads(vars: &str, expected: (usize, usize, Option<usize>, Option<usize>)) {
    let rank = read(vars).unwrap();
    let (local, local_size) = (rank.local(), rank.local_size());
    let found = (rank.index(), rank.world_size(), local, local_size);
    assert_eq!(found, expected, "{vars}");
}

#[test]
fn variables_that_agree_with_slurm_lose_nothing() {
    for more in [
        "",
        "PMI_RANK=5 PMI_SIZE=8",
        "WORLD_SIZE=8",
        "RANK=5",
        "LOCAL_RANK=1",
        "LOCAL_RANK=0",
        "LOCAL_RANK=-1",
        "WORLD_SIZE=8 LOCAL_RANK=1 PMI_RANK=5 PMI_SIZE=8",
        "RANK=5 WORLD_SIZE=8",
    ] {
        assert_reads(&format!("{TASK} {more}"), (5, 8, Some(1), Some(4)));
    }
}

#[test]
fn each_launcher_gives_the_ranks_on_the_machine() {
    for vars in [
        "RANK=5 WORLD_SIZE=8 LOCAL_RANK=1 LOCAL_SIZE=4",
        "PMI_RANK=5 PMI_SIZE=8 PMI_LOCAL_RANK=1 PMI_LOCAL_SIZE=4",
        "PMI_RANK=5 PMI_SIZE=8 PALS_LOCAL_RANKID=1 PALS_LOCAL_SIZE=4 WORLD_SIZE=8",
        "PMI_RANK=5 PMI_SIZE=8 LOCAL_RANK=1 LOCAL_WORLD_SIZE=4",
    ] {
        assert_reads(vars, (5, 8, Some(1), Some(4)));
    }
    for unusable in [
        format!("SLURM_GTIDS=0,1 {TASK}"),
        format!("SLURM_GTIDS=5 {TASK}"),
        format!("SLURM_GTIDS=4-7 {TASK}"),
        "RANK=5 WORLD_SIZE=8 LOCAL_RANK=1 LOCAL_SIZE=10G".to_owned(),
        "RANK=5 WORLD_SIZE=8 LOCAL_RANK=1 LOCAL_SIZE=9".to_owned(),
    ] {
        assert_reads(&unusable, (5, 8, Some(1), None));
    }
}

#[test]
fn a_launcher_inside_srun_counts() {
    let deepspeed = "RANK=1 WORLD_SIZE=6 LOCAL_RANK=1 LOCAL_SIZE=3 CROSS_RANK=0";
    let mpirun = "OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=6";
    for (inner, expected) in [
        (deepspeed, (1, 6, Some(1), Some(3))),
        (mpirun, (1, 6, None, None)),
        ("RANK=11 WORLD_SIZE=16", (11, 16, None, None)),
    ] {
        assert_reads(&format!("{TASK} {inner}"), expected);
        assert_reads(&format!("{TASK} PMI_RANK=5 PMI_SIZE=8 {inner}"), expected);
    }
    assert_reads(&format!("{TASK} PMI_RANK=1 PMI_SIZE=6"), (1, 6, None, None));
}

#[test]
fn variables_left_over_under_srun_are_an_error() {
    for (stale, cause) in [
        ("RANK=0 WORLD_SIZE=8", "SLURM_PROCID"),
        ("RANK=0 WORLD_SIZE=1", "SLURM_PROCID"),
        ("RANK=0 WORLD_SIZE=16 LOCAL_RANK=0", "SLURM_PROCID"),
        ("RANK=0 WORLD_SIZE=8 PMI_RANK=5 PMI_SIZE=8", "SLURM_PROCID"),
        ("RANK=0 WORLD_SIZE=8 SLURM_PTY_PORT=1", "SLURM_PROCID"),
        ("RANK=0", "SLURM_PROCID is 5"),
        ("WORLD_SIZE=4", "SLURM_STEP_NUM_TASKS is 8"),
        ("LOCAL_RANK=2", "SLURM_LOCALID is 1"),
    ] {
        let error = read(&format!("{TASK} {stale}")).unwrap_err();
        assert_mentions(&error, &[cause, "unset"]);
    }
}

#[test]
fn only_a_program_alone_in_a_shell_of_several_tasks_is_refused() {
    for more in [
        "",
        "SLURM_TASK_PID=0",
        "PMI_RANK=0 PMI_SIZE=8",
        "WORLD_SIZE=8",
    ] {
        let error = read(&format!("{more} {SHELL}")).unwrap_err();
        assert_mentions(&error, &["1/8 of the data", "WORLD_SIZE=1"]);
    }
    for (more, world_size) in [
        ("SLURM_STEP_NUM_TASKS=1", 1),
        (&format!("SLURM_TASK_PID={}", std::process::id()), 8),
        ("SLURM_PTY_PORT=", 8),
        ("RANK=0 WORLD_SIZE=1", 1),
        ("RANK=0 WORLD_SIZE=8 TORCHELASTIC_RUN_ID=x", 8),
        ("PMI_RANK=0 PMI_SIZE=8 MPI_LOCALRANKID=0", 8),
    ] {
        let rank = read(&format!("{more} {SHELL}")).unwrap();
        assert_eq!((rank.index(), rank.world_size()), (0, world_size), "{more}");
    }
}

#[test]
fn a_script_may_number_the_tasks_in_its_own_way() {
    for (task, index, size, must_say_so) in [
        // These are the second of two steps, and ranks that are dealt out in turns.
        (0, 4, 8, true),
        (1, 5, 8, true),
        (2, 1, 4, true),
        (0, 0, 1, true),
        (1, 3, 8, false),
        (0, 0, 8, false),
        (0, 0, 4, false),
    ] {
        let vars = format!(
            "SLURM_STEP_ID=1 SLURM_STEP_NUM_TASKS=4 SLURM_PROCID={task} RANK={index} WORLD_SIZE={size}"
        );
        let rank = read(&format!("{vars} FEEDRAIL_OWN_RANKS=1")).unwrap();
        assert_eq!((rank.index(), rank.world_size()), (index, size));
        match must_say_so {
            true => assert_mentions(
                &read(&vars).unwrap_err(),
                &["left over", "FEEDRAIL_OWN_RANKS=1"],
            ),
            false => assert_eq!(read(&vars).unwrap(), rank),
        }
    }
}
