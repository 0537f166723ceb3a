//! What a mix of very many sources holds. Each case gets a process.

use feedrail::prelude::*;

use crate::common::*;
use crate::threads::{on_cores, thread_count};

#[test]
fn a_thousand_sources_share_their_threads_and_still_fill_the_cores() {
    on_cores(4, || {
        let read = Counter::default();
        let source = |n: u64| {
            let items = numbers(100)
                .in_order()
                .repeat()
                .pipeline()
                .par_map(read.tap());
            match n % 2 {
                0 => (items.boxed(), 1.0),
                _ => (items.prefetch(2).boxed(), 1.0),
            }
        };
        let mut mixed = feedrail::mix((0..1000).map(source));
        assert_eq!(take(&mut mixed, 2000).len(), 2000);
        mixed.controller().pause();
        mixed.controller().blocking_quiet();
        assert!(thread_count() < 32, "{}", thread_count());
        assert!(read.get() <= 2000 + 1000 * 6, "{}", read.get());
        mixed.blocking_close();

        let latch = Latch::default();
        let source = |_| {
            let items = numbers(100).in_order().repeat().pipeline();
            (items.par_map(latch.hold(|n| n == 2)), 1.0)
        };
        let mut mixed = feedrail::mix((0..100).map(source));
        eventually(|| {
            drop(poll_once(mixed.next()));
            latch.arrivals.get() == 4
        });
        latch.open();
    });
}

#[cfg(feature = "formats")]
#[test]
fn the_readers_of_a_mix_divide_their_read_ahead() {
    use crate::common::child::peak_data_mib;

    on_cores(4, || {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lines.jsonl");
        std::fs::write(&path, format!("\"{}\"\n", "x".repeat(1000)).repeat(2000)).unwrap();
        let source = |_| {
            let lines = feedrail::formats::JsonLines::<String>::open(&path).unwrap();
            (lines.repeat().pipeline(), 1.0)
        };
        let before = peak_data_mib();
        let mut mixed = feedrail::mix((0..500).map(source));
        assert_eq!(take(&mut mixed, 2000).len(), 2000);
        let growth = peak_data_mib().saturating_sub(before);
        assert!(growth < 100, "it grew by {growth} MiB");
    });
}
