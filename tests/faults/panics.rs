//! A failure keeps its place, names its sample, and never looks like the end.

use std::path::{Path, PathBuf};

use feedrail::prelude::*;
use feedrail::{BoxError, BoxPipeline, ErrorKind};

use crate::common::*;

fn boom(n: u64) -> u64 {
    assert!(n != 5, "boom");
    n
}

#[test]
fn a_panic_in_any_closure_is_an_error_after_the_items_before_it() {
    let samples = || numbers(20).pipeline();
    let cases: Vec<(&str, BoxPipeline<u64>)> = vec![
        ("map", samples().map(boom).boxed()),
        ("decode", samples().par_map(boom).named("decode").boxed()),
        ("filter", samples().filter(|&n| boom(n) < 99).boxed()),
        ("flat_map", samples().flat_map(|n| [boom(n)]).boxed()),
        (
            "flat_map",
            samples().flat_map(|n| (n..=n).map(boom)).boxed(),
        ),
        (
            "map_async",
            samples().map_async(4, |n| async move { boom(n) }).boxed(),
        ),
        (
            "map_async",
            samples()
                .map_async(4, |n| std::future::ready(boom(n)))
                .boxed(),
        ),
        (
            "prefetch",
            samples()
                .prefetch(4)
                .max_bytes(99, |&n| boom(n) as usize)
                .boxed(),
        ),
        ("stream", (0..20).map(boom).pipeline().boxed()),
        (
            "load",
            feedrail::from_fn(20, |n| feedrail::ok(boom(n as u64)))
                .pipeline()
                .boxed(),
        ),
    ];
    for (stage, pipeline) in cases {
        let (items, error) = until_error(&mut pipeline.skip_errors(9).prefetch(3));
        assert_eq!(items, list(0..5), "{stage}");
        assert_eq!(
            (error.kind(), error.stage()),
            (ErrorKind::Panic, Some(stage))
        );
        assert_eq!(
            error.to_string(),
            format!("{stage}: sample 5: panicked: boom")
        );
    }
}

#[test]
fn panics_outside_any_item_are_errors_too() {
    struct Fragile;
    impl Drop for Fragile {
        fn drop(&mut self) {
            boom(5);
        }
    }

    let samples = || numbers(1).pipeline();
    let dropped = || samples().map(|_| Fragile).filter(|_| false);
    for error in [
        error_of(samples().par_map_with(|| boom(5), |_, n| n)),
        error_of(
            samples()
                .par_map(boom)
                .on_epoch(|(), _| assert_eq!(boom(5), 0)),
        ),
        error_of(
            numbers(1)
                .sampler(|_, _| vec![boom(5) as usize])
                .pipeline()
                .prefetch(1),
        ),
        error_of(dropped()),
        error_of(dropped().prefetch(1)),
    ] {
        assert_eq!(error.kind(), ErrorKind::Panic);
        assert_mentions(&error, &["boom"]);
    }
}

#[test]
fn the_checkpoint_stays_before_an_error() {
    let mut broken = numbers(9)
        .pipeline()
        .try_par_map(failing(|n| n == 5))
        .batch(2)
        .prefetch(4);
    let (batches, error) = until_error(&mut broken);
    assert_eq!(
        (batches.concat(), error.kind()),
        (list(0..4), ErrorKind::BadSample)
    );

    let mut mended = numbers(9).pipeline().batch(2);
    mended.restore(&broken.checkpoint()).unwrap();
    assert_eq!(all(mended).concat(), list(4..9));
}

#[test]
fn a_later_stage_names_the_samples_file_and_keeps_the_cause() {
    struct Files;
    impl Dataset for Files {
        type Item = String;

        fn len(&self) -> usize {
            9
        }

        fn load(&self, index: usize) -> Result<String, BoxError> {
            Ok(if index == 7 { "x" } else { "1" }.to_owned())
        }

        fn path(&self, index: usize) -> Option<PathBuf> {
            Some(format!("{index}.txt").into())
        }
    }

    let error = error_of(
        Files
            .shuffle()
            .pipeline()
            .shuffle(4)
            .try_par_map(|text| text.parse::<u8>()),
    );
    let place = error.place().unwrap();
    assert_eq!(
        (place.index(), place.path()),
        (Some(7), Some(Path::new("7.txt")))
    );
    assert!(error.get_ref().is::<std::num::ParseIntError>());
}

/// Panics when it is dropped, if it holds 2. As a future, it is ready at once.
struct Fuse(u64);

impl Future for Fuse {
    type Output = u64;

    fn poll(
        self: std::pin::Pin<&mut Self>,
        _: &mut std::task::Context<'_>,
    ) -> std::task::Poll<u64> {
        self.0.into()
    }
}

impl Drop for Fuse {
    fn drop(&mut self) {
        assert_ne!(self.0, 2, "blown");
    }
}

#[test]
fn a_panic_in_a_destructor_does_not_hang() {
    let (items, error) = until_error(&mut numbers(5).pipeline().map_async(2, Fuse));
    assert_eq!(items, [0, 1]);
    assert_mentions(&error, &["sample 2", "blown"]);

    let fused = numbers(1)
        .pipeline()
        .par_map_with(|| Fuse(2), |_, _| -> u64 { panic!("first") });
    assert_mentions(&error_of(fused), &["sample 0", "first"]);
}
