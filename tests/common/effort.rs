//! How many cases the long random and exhaustive tests try.
//!
//! They try a tenth by default. `.ci/run` sets `FEEDRAIL_TEST_PERCENT` to 20 and `.ci/full` to 100,
//! and a larger number tries more seeds than that.

use std::ops::Range;

const DEFAULT_PERCENT: u64 = 10;

fn percent() -> u64 {
    let Ok(text) = std::env::var("FEEDRAIL_TEST_PERCENT") else {
        return DEFAULT_PERCENT;
    };
    let percent = text.parse().ok().filter(|&percent| percent > 0);
    percent.expect("FEEDRAIL_TEST_PERCENT must be a whole number above 0")
}

/// How many rounds to run of a test that has `full` of them at 100 percent.
pub fn rounds(full: u64) -> u64 {
    (full * percent()).div_ceil(100)
}

/// The first two cases by default, and all at any higher percent, as none stands for another.
pub fn some_of<T, const N: usize>(all: [T; N]) -> impl Iterator<Item = T> {
    let count = if percent() > DEFAULT_PERCENT { N } else { 2 };
    all.into_iter().take(count)
}

/// The offsets to try, of a test that tries them all at 100 percent. Those near either end stay.
pub fn offsets(all: Range<usize>) -> impl Iterator<Item = usize> {
    let (percent, inner) = (percent(), all.start + 16..all.end.saturating_sub(16));
    // 101 is prime, so the choice falls in step with no format's alignment.
    all.filter(move |at| !inner.contains(at) || *at as u64 * 62 % 101 <= percent)
}
