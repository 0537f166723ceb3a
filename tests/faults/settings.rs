use std::time::Duration;

use feedrail::ErrorKind;
use feedrail::prelude::*;

use crate::common::*;

#[test]
fn zero_is_refused_by_name() {
    let samples = || numbers(9).pipeline();
    let cases = [
        ("batch size", samples().batch(0).map(drop).boxed()),
        (
            "batch size",
            numbers(9).shuffle().batches(0).map(drop).boxed(),
        ),
        (
            "deadline",
            samples()
                .batch(2)
                .deadline(Duration::ZERO)
                .map(drop)
                .boxed(),
        ),
        ("prefetch depth", samples().prefetch(0).map(drop).boxed()),
        (
            "byte bound",
            samples().prefetch(1).max_bytes(0, |_| 1).map(drop).boxed(),
        ),
        ("workers", samples().par_map(drop).workers(0).boxed()),
        ("depth", samples().par_map(drop).depth(0).boxed()),
        ("concurrency", samples().map_async(0, |_| async {}).boxed()),
        ("shuffle", samples().shuffle(0).map(drop).boxed()),
        ("skip_errors", samples().skip_errors(0).map(drop).boxed()),
        (
            "replace_errors",
            samples().replace_errors(0).map(drop).boxed(),
        ),
        (
            "time-out",
            samples().stall_timeout(Duration::ZERO).map(drop).boxed(),
        ),
        (
            "rate limit",
            samples().rate_limit(0, Duration::MAX).map(drop).boxed(),
        ),
        (
            "rate limit",
            samples().rate_limit(1, Duration::ZERO).map(drop).boxed(),
        ),
        ("epochs", numbers(9).epochs(0).pipeline().map(drop).boxed()),
        ("epochs", Counting(9).pipeline().epochs(0).map(drop).boxed()),
    ];
    for (setting, mut pipeline) in cases {
        assert_mentions(&pipeline.start().unwrap_err(), &[setting, "more than zero"]);
        for _ in 0..2 {
            let (items, error) = until_error(&mut pipeline);
            assert_eq!((items.len(), error.kind()), (0, ErrorKind::Config));
            pipeline.reset(0).unwrap();
        }
    }
}

#[test]
fn repeating_nothing_is_an_error_and_does_not_spin() {
    let endless = |len| numbers(len).in_order().repeat().pipeline();
    for error in [
        error_of(endless(0)),
        error_of(endless(0).take(5)),
        error_of(endless(5).filter(|_| false).prefetch(2)),
        error_of(endless(5).batch(6).drop_last().take(1)),
        error_of(Counting(0).pipeline().repeat()),
    ] {
        assert_mentions(&error, &["gave no item"]);
    }
}
