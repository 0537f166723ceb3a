//! Each row gives the workers and depth at the start, some laps, and the workers and depth after.

use std::time::Duration;

use super::Shortage::{self, Input, Results};
use super::{Lap, Tuning};

const NO_WAIT: Shortage = Shortage::None;

/// A lap of 100 slots on four cores, with memory to spare and workers that never sleep.
fn lap(millis: u64, load: f64, shortage: Shortage) -> Lap {
    Lap {
        took: Duration::from_millis(millis),
        slots: 100,
        bytes: 0,
        load,
        shortage,
        affordable: u64::MAX,
        workers_per_core: Some(1.0),
        cores: 4,
        lanes: 1,
    }
}

impl Lap {
    fn heavy(self) -> Self {
        let bytes = 64 << 20;
        Self { bytes, ..self }
    }

    fn budget(self, affordable: u64) -> Self {
        Self { affordable, ..self }
    }

    fn sleepy(mut self, workers_per_core: f64) -> Self {
        self.workers_per_core = Some(workers_per_core);
        self
    }

    fn fixed(mut self) -> Self {
        self.workers_per_core = None;
        self
    }

    fn on(self, cores: usize) -> Self {
        Self { cores, ..self }
    }
}

type Size = (usize, u64);

fn check(rows: &[(&str, Size, &[Lap], Size)]) {
    for &(what, (workers, depth), laps, expected) in rows {
        let start = Tuning {
            depth,
            ..Tuning::new(workers, 4)
        };
        let end = laps.iter().fold(start, Tuning::after);
        assert_eq!((end.workers, end.depth), expected, "{what}");
    }
}

#[test]
#[rustfmt::skip]
fn the_depth() {
    let (quick, stuck, calm) = (lap(1, 0.5, Input), lap(50, 0.5, Results), lap(50, 1.0, NO_WAIT));
    let nearly_full = lap(50, 0.85, Results);
    check(&[
        ("a consumer that never waits", (4, 16), &[lap(1, 0.5, NO_WAIT); 9], (4, 16)),
        ("cheap items", (4, 16), &[quick; 3], (4, 128)),
        ("cheap items, up to the cap", (4, 16), &[quick; 20], (4, 8192)),
        ("cheap items, up to the budget", (4, 16), &[quick.budget(40); 3], (4, 40)),
        ("a budget below the least depth", (4, 64), &[quick.budget(1)], (4, 16)),
        ("cheap but heavy items", (4, 16), &[quick.heavy(); 3], (4, 16)),
        ("a slow upstream", (4, 16), &[lap(50, 0.1, Input); 3], (4, 16)),
        ("idle workers behind a slow item", (4, 16), &[stuck], (4, 32)),
        ("the same when heavy, once", (4, 16), &[stuck.heavy()], (4, 16)),
        ("the same when heavy, twice", (4, 16), &[stuck.heavy(); 2], (4, 32)),
        ("workers that are nearly full, once", (4, 16), &[nearly_full], (4, 16)),
        ("workers that are nearly full, twice", (4, 16), &[nearly_full; 2], (4, 32)),
        ("workers that are nearly full, and heavy", (4, 16), &[nearly_full.heavy(); 2], (4, 16)),
        ("saturated workers", (4, 16), &[lap(50, 0.99, Results); 3], (4, 16)),
        ("three calm laps", (4, 64), &[calm; 3], (4, 64)),
        ("four calm laps", (4, 64), &[calm; 4], (4, 48)),
        ("calm laps, interrupted", (4, 64), &[calm, calm, nearly_full, calm, calm], (4, 64)),
        ("calm for ever", (4, 64), &[calm; 99], (4, 16)),
    ]);
}

#[test]
#[rustfmt::skip]
fn the_workers() {
    let blocked = |millis| lap(millis, 1.0, Results).sleepy(100.0);
    let (idle, satisfied) = (lap(20, 0.1, NO_WAIT).sleepy(100.0), lap(20, 0.9, NO_WAIT).sleepy(100.0));
    check(&[
        ("workers that compute", (4, 16), &[lap(20, 1.0, Results); 3], (4, 16)),
        ("workers that sleep a little", (4, 16), &[blocked(20).sleepy(1.1)], (4, 16)),
        ("workers that sleep half the time", (4, 16), &[blocked(20).sleepy(2.0)], (8, 32)),
        ("the same on one core", (1, 4), &[blocked(20).sleepy(2.0).on(1)], (2, 8)),
        ("the same on 64 cores", (64, 256), &[blocked(20).sleepy(2.0).on(64)], (128, 512)),
        ("a number that the user fixed", (4, 16), &[blocked(20).fixed()], (4, 16)),
        ("eight times as many at most", (4, 16), &[blocked(20)], (32, 128)),
        ("as many as the budget allows", (4, 16), &[blocked(20).budget(40)], (10, 40)),
        ("a trial that pays, up to the cap", (4, 16), &[blocked(160), blocked(20)], (256, 1024)),
        ("16 lanes share that cap", (4, 16), &[Lap { lanes: 16, ..blocked(20) }], (16, 64)),
        ("a trial that does not pay", (4, 16), &[blocked(20); 2], (4, 128)),
        ("no new trial for seven laps", (4, 16), &[blocked(20); 9], (4, 128)),
        ("a new trial after eight", (4, 16), &[blocked(20); 10], (32, 128)),
        ("a longer wait after the second", (4, 16), &[blocked(20); 26], (4, 128)),
        ("a trial after which the consumer is the limit", (4, 16), &[blocked(20), satisfied], (32, 128)),
        ("idle workers", (32, 128), &[idle], (16, 128)),
        ("never fewer than the cores", (32, 128), &[idle; 9], (4, 128)),
        ("workers that have stopped sleeping", (32, 128), &[lap(20, 1.0, Results)], (4, 128)),
    ]);
}
