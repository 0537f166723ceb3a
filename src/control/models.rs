//! Loom models of the controller.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use loom::future::block_on;
use loom::thread;

use super::{Control, Controller, Delivery, PollDecision, Status};
use crate::sync::{AtomicBool, Ordering};

fn model(scenario: impl Fn(Arc<Control>, Controller) + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(move || {
        let control = Arc::new(Control::default());
        scenario(control.clone(), Controller(control));
    });
}

/// A consumer's `next`, over stages that always have an item. Returns whether it got one.
fn next(control: &Control, stages: impl Fn()) -> bool {
    block_on(poll_fn(|cx| {
        loop {
            match control.begin_poll(cx.waker()) {
                PollDecision::Go(_) => stages(),
                PollDecision::Wait => return Poll::Pending,
                PollDecision::AtLimit | PollDecision::Over => return Poll::Ready(false),
            }
            if control.deliver(Delivery::Item { epoch: 0 }) {
                return Poll::Ready(true);
            }
        }
    }))
}

#[test]
fn no_background_work_runs_once_quiet_and_it_goes_on_after_resume() {
    model(|control, controller| {
        let busy = Arc::new(AtomicBool::new(false));
        let working = busy.clone();
        let worker = thread::spawn(move || {
            let _permit = block_on(poll_fn(|cx| control.gate.poll_enter(cx)));
            working.store(true, Ordering::Relaxed);
            working.store(false, Ordering::Relaxed);
        });
        controller.pause();
        block_on(controller.quiet());
        assert!(!busy.load(Ordering::Relaxed));
        controller.resume();
        worker.join().unwrap();
    });
}

#[test]
fn nothing_runs_or_is_delivered_inline_once_quiet() {
    model(|control, controller| {
        let busy = Arc::new(AtomicBool::new(false));
        let working = busy.clone();
        let stages = move || [true, false].map(|now| working.store(now, Ordering::Relaxed));
        let consumer = thread::spawn(move || next(&control, || _ = stages()));
        controller.pause();
        let step = controller.step();
        block_on(controller.quiet());
        assert!(!busy.load(Ordering::Relaxed));
        assert_eq!(controller.step(), step);
        controller.resume();
        assert!(consumer.join().unwrap());
    });
}

#[test]
fn a_reached_limit_is_seen_whenever_the_resume_comes() {
    model(|control, controller| {
        controller.limit(1);
        let resumer = thread::spawn(move || {
            block_on(controller.quiet());
            controller.resume();
        });
        assert!(next(&control, || ()));
        assert!(!next(&control, || ()));
        resumer.join().unwrap();
        assert!(next(&control, || ()));
    });
}

#[test]
fn a_stop_wakes_a_paused_consumer() {
    model(|control, controller| {
        controller.pause();
        let consumer = thread::spawn(move || next(&control, || ()));
        controller.stop();
        assert!(!consumer.join().unwrap());
        assert_eq!(controller.status(), Status::Stopped);
    });
}

#[test]
fn a_consumer_that_awaits_a_resume_is_woken() {
    model(|control, controller| {
        controller.limit(0);
        assert!(!next(&control, || ()));
        let waiting = controller.clone();
        let consumer = thread::spawn(move || block_on(waiting.resumed()));
        controller.clear_limit();
        controller.resume();
        assert_eq!(consumer.join().unwrap(), Status::Running);
    });
}
