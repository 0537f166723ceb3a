//! `Dataset::map` and `Cache`.

use std::path::PathBuf;
use std::sync::Arc;

use feedrail::prelude::*;
use feedrail::{BoxError, Cache};

use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;

struct Folder;

impl Dataset for Folder {
    type Item = u64;

    fn len(&self) -> usize {
        6
    }

    fn load(&self, index: usize) -> Result<u64, BoxError> {
        Ok(index as u64)
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        Some(format!("{index}.wav").into())
    }

    fn identity(&self) -> String {
        "sounds".to_owned()
    }
}

#[test]
fn errors_and_panics_in_a_map_keep_the_path() {
    let bad = || Folder.try_map(failing(|n| n == 4)).subset([5, 4]).unwrap();
    for error in [
        error_of(bad().pipeline()),
        error_of(bad().in_order().batches(2)),
        error_of(Cache::new(bad(), 99, |_| 8).pipeline()),
        error_of(Folder.map(|n| 8 / (4 - n)).pipeline()),
        error_of(
            Folder
                .map(|n| n + 1)
                .pipeline()
                .try_map(failing(|n| n == 5)),
        ),
    ] {
        assert_mentions(&error, &["4.wav"]);
    }
    let (_, place) = all(Folder.map(|n| n).pipeline().with_place()).remove(2);
    assert_eq!(place.to_string(), "sample 2, 2.wav");
}

#[test]
fn a_map_and_a_cache_change_neither_the_order_nor_the_checkpoint() {
    let cached = || Cache::new(Folder.map(|n| n * 2), 24, |_| 8);
    let build = || cached().shuffle().epochs(2).pipeline();
    let plain = Folder.shuffle().epochs(2).pipeline().map(|n| n * 2);
    assert_eq!(build().checkpoint(), plain.checkpoint());
    assert_eq!(assert_resumes_everywhere(build), all(plain));
}

#[test]
fn a_cache_keeps_what_fits_and_loads_the_rest_each_time() {
    for (budget, kept) in [(0, 0), (2999, 29), (usize::MAX, 50)] {
        let loads = Counter::default();
        let samples = numbers(50).map(loads.tap()).map(|n| vec![n as u8; 100]);
        let cache = Arc::new(Cache::new(samples, budget, Vec::len));
        for seed in 0..3 {
            assert_eq!(
                all(cache.clone().shuffle().pipeline().workers(4).seed(seed)).len(),
                50
            );
        }
        assert_eq!(
            (cache.cached_bytes(), loads.get()),
            (kept * 100, 150 - 2 * kept as u64)
        );
    }
}

#[test]
fn a_cache_is_bounded_over_a_huge_data_set_and_keeps_no_error() {
    let calls = Counter::default();
    let first_fails = move |index| (calls.bump() > 0).then_some(index).ok_or("not yet");
    let cache = Cache::new(feedrail::from_fn(usize::MAX, first_fails), 80, |_| 0);
    assert!(cache.load(0).is_err());
    (0..99).for_each(|index| assert_eq!(cache.load(index).unwrap(), index));
    assert_eq!(cache.cached_bytes(), 80);
}
