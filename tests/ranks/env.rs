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
