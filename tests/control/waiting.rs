//! Awaiting a status, and steering several pipelines at once.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use feedrail::ControllerGroup;
use feedrail::prelude::*;

use crate::common::*;

struct Wakes(Counter);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.bump();
    }
}

/// Checks that `waiting` is pending until `act`, which wakes it. Returns its output.
#[track_caller]
fn woken_by<F: Future>(waiting: F, act: impl FnOnce()) -> F::Output {
    let wakes = Counter::default();
    let waker = Waker::from(Arc::new(Wakes(wakes.clone())));
    let (mut waiting, mut cx) = (pin!(waiting), Context::from_waker(&waker));
    assert!(waiting.as_mut().poll(&mut cx).is_pending());
    assert_eq!(wakes.get(), 0, "it must not spin");
    act();
    assert!(wakes.get() > 0);
    let Poll::Ready(output) = waiting.poll(&mut cx) else {
        panic!("it is still pending");
    };
    output
}

#[test]
fn every_change_of_status_wakes_those_who_wait() {
    let mut pipeline = numbers(4).epochs(2).pipeline();
    let control = pipeline.controller();
    let after = |act: &mut dyn FnMut()| woken_by(control.changed(control.status()), act);
    assert_eq!(after(&mut || control.pause()), Status::Paused);
    assert_eq!(after(&mut || control.resume()), Status::Running);
    control.limit(2);
    assert_eq!(
        after(&mut || drop(drain(&mut pipeline))),
        Status::LimitReached
    );
    control.clear_limit();
    assert_eq!(after(&mut || control.resume()), Status::Running);
    assert_eq!(
        after(&mut || pipeline.epoch().blocking().for_each(drop)),
        Status::EpochEnd
    );
    assert_eq!(after(&mut || drop(take(&mut pipeline, 1))), Status::Running);
    assert_eq!(after(&mut || drop(drain(&mut pipeline))), Status::Finished);
    assert_eq!(after(&mut || pipeline.reset(0).unwrap()), Status::Running);
    control.drain();
    assert_eq!(after(&mut || drop(drain(&mut pipeline))), Status::Drained);
}

#[test]
fn a_consumer_at_its_limit_sleeps_until_a_resume_or_the_end() {
    let mut pipeline = numbers(9).pipeline();
    let control = pipeline.controller();
    assert_eq!(poll_once(control.resumed()), Poll::Ready(Status::Running));
    control.limit(2);
    drain(&mut pipeline);
    assert_eq!(
        woken_by(control.resumed(), || control.resume()),
        Status::Running
    );
    drain(&mut pipeline);
    assert_eq!(
        woken_by(control.resumed(), || drop(pipeline)),
        Status::Stopped
    );
}

#[test]
fn a_wait_follows_its_pipeline_into_a_join() {
    let part = numbers(3).pipeline();
    let control = part.controller();
    let status = woken_by(control.wait_for(Status::is_over), || {
        assert_eq!(all(feedrail::chain([part])), [0, 1, 2]);
    });
    assert_eq!(status, Status::Finished);
}

#[test]
fn a_group_gives_each_command_to_every_pipeline() {
    let mut pipelines = [3, 9].map(|depth| (0..).pipeline().prefetch(depth));
    let group = ControllerGroup::new(pipelines.iter().map(Pipeline::controller));
    group.limit(2);
    group.pause();
    group.blocking_quiet();
    assert_eq!(
        pipelines.each_ref().map(Pipeline::status),
        [Status::Paused; 2]
    );
    group.resume();
    assert_eq!(pipelines.each_mut().map(drain), [[0, 1]; 2]);
    group.clear_limit();
    group.resume();
    assert_eq!(
        pipelines.each_mut().map(|each| take(each, 3)),
        [[2, 3, 4]; 2]
    );
    group.drain();
    drain(&mut pipelines[0]);
    group.stop();
    assert_eq!(
        pipelines.map(|each| each.status()),
        [Status::Drained, Status::Stopped]
    );
}

#[test]
fn a_pipeline_that_is_in_a_group_twice_is_resumed_once() {
    let (first, second) = (numbers(9).pipeline(), numbers(9).pipeline());
    let group = ControllerGroup::new([first.controller(), second.controller()]);
    let mut pairs = feedrail::zip(first, second);
    group.limit(1);
    drain(&mut pairs);
    group.pause();
    group.resume();
    assert_eq!(pairs.status(), Status::LimitReached);
}

#[test]
fn a_wait_that_is_given_up_keeps_no_waker() {
    struct Idle;
    impl std::task::Wake for Idle {
        fn wake(self: std::sync::Arc<Self>) {}
    }
    let (pipeline, task) = (numbers(3).pipeline(), std::sync::Arc::new(Idle));
    let (control, waker) = (pipeline.controller(), task.clone().into());
    let mut wait = Box::pin(control.wait_for(Status::is_over));
    assert!(
        wait.as_mut()
            .poll(&mut std::task::Context::from_waker(&waker))
            .is_pending()
    );
    drop((wait, waker));
    assert_eq!(std::sync::Arc::strong_count(&task), 1);
}
