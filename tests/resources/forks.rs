//! What a forked child gets from a pipeline whose threads were busy at the fork.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use feedrail::prelude::*;
use feedrail::{Error, Rank, Status};
use nix::libc;

use crate::common::child::{child, child_case, passes};
use crate::common::*;
use crate::turn;

/// Runs `case` in a forked child, and returns whether it passed.
fn in_fork(case: impl FnOnce() -> bool) -> bool {
    // SAFETY: the child uses only feedrail and the allocator, and leaves through `_exit`.
    unsafe {
        let forked = libc::fork();
        if forked == 0 {
            libc::alarm(PATIENCE.as_secs() as u32);
            let passed = std::panic::catch_unwind(std::panic::AssertUnwindSafe(case));
            libc::_exit(i32::from(!passed.unwrap_or(false)));
        }
        let mut status = -1;
        libc::waitpid(forked, &mut status, 0) == forked && status == 0
    }
}

fn is_refusal(error: Option<Error>) -> bool {
    error.is_some_and(|error| error.to_string().contains("forked"))
}

#[test]
fn every_use_of_a_busy_pipeline_fails_and_none_hangs() {
    if child_case().is_none() {
        let _turn = turn();
        return drop(passes(&mut child("busy")));
    }
    let lane = |lane| feedrail::ok(numbers(999).lane(lane).shuffle().pipeline());
    let build = || {
        let lanes = feedrail::lanes(4, Rank::default(), lane).unwrap();
        lanes.par_map(|n| n).prefetch(1 << 16)
    };
    let mut running = Some(build());
    let controller = running.as_ref().unwrap().controller();
    let saved = running.as_ref().unwrap().checkpoint();
    let mut task = Some(build().spawn(futures::sink::drain()));
    running.as_mut().unwrap().start().unwrap();
    let is_done = AtomicBool::new(false);
    let failed = std::thread::scope(|scope| {
        // This thread holds the controller's locks for much of its time.
        scope.spawn(|| {
            while !is_done.load(Relaxed) {
                controller.resume();
            }
        });
        let failed = (0..90).find(|round| {
            take(running.as_mut().unwrap(), 20);
            !in_fork(|| {
                let (mut pipeline, task) = (running.take().unwrap(), task.take().unwrap());
                match round % 6 {
                    0 => {
                        drop((pipeline, task));
                        true
                    }
                    1 => {
                        let error = pipeline.blocking_next().and_then(Result::err);
                        let has_ended = pipeline.blocking_next().is_none();
                        pipeline.blocking_close();
                        is_refusal(error) && has_ended
                    }
                    2 => {
                        controller.pause();
                        controller.blocking_quiet();
                        controller.stats();
                        controller.status() == Status::Failed && pipeline.remaining().is_none()
                    }
                    3 => {
                        is_refusal(pipeline.restore(&pipeline.checkpoint()).err())
                            && is_refusal(build().restore(&pipeline.checkpoint()).err())
                            && is_refusal(pipeline.reset(0).err())
                            && is_refusal(pipeline.start().err())
                    }
                    4 => {
                        task.abort();
                        is_refusal(task.blocking_wait().err())
                            && is_refusal(pipeline.batch(2).blocking_next().and_then(Result::err))
                    }
                    _ => {
                        let mut own = build();
                        own.restore(&saved).is_ok() && take(&mut own, 9).len() == 9
                    }
                }
            })
        });
        is_done.store(true, Relaxed);
        failed
    });
    assert_eq!(failed, None);
}
