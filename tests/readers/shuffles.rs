//! A shuffle mixes sorted data well, in any format, and resumes anywhere.

use feedrail::formats::{Csv, JsonLines, Parquet, Select};
use feedrail::prelude::*;

use crate::common::effort::some_of;
use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;
use crate::data::*;
use crate::samples::*;

#[track_caller]
fn assert_well_mixed(order: Vec<u64>, len: u64, case: impl std::fmt::Debug) {
    let classes = fewest_classes(&order, len);
    assert!(classes >= 75, "{classes} classes: {case:?}");
    assert!(sorted(order) == list(0..len), "{case:?}");
}

#[test]
fn a_batch_of_sorted_rows_has_most_classes_at_one_window_and_at_ten() {
    for kind in some_of(ALL) {
        for lens in [&[6000][..], &[1500; 4]] {
            let data = Data::new(kind, lens, |_| 200);
            let tenth = Some(data.bytes() / 10).filter(|_| kind != Kind::Gzip);
            for window in [None, tenth] {
                assert_well_mixed(
                    all(data.rows(shuffled(window))),
                    data.len,
                    (kind, lens, window),
                );
            }
        }
    }
}

#[test]
fn so_has_a_batch_of_tensors() {
    for kind in TABLES {
        for lens in [&[12_000][..], &[3000; 4]] {
            let data = Data::new(kind, lens, |_| 1);
            // A row takes 16 bytes of a window.
            for window in [None, Some(data.len * 16 / 10)] {
                let batches = all(data.tensors(shuffled(window), 256));
                assert!(
                    batches[..batches.len() - 1]
                        .iter()
                        .all(|batch| batch.len() == 256)
                );
                assert_well_mixed(batches.concat(), data.len, (kind, lens, window));
            }
        }
    }
}

/// Data of this size is cut by bytes, with nothing counted.
#[test]
fn so_has_a_batch_of_a_file_that_is_too_large_to_count_first() {
    for kind in [Kind::Lines, Kind::Csv, Kind::Tar] {
        let data = Data::new(kind, &[8000], |n| 4000 + n as usize % 700);
        let order = shuffled(Some(data.bytes() / 10));
        let mut first = data.rows(order);
        let mut seen = take(&mut first, 3000);
        let mut second = data.rows(order).without_threads();
        second.restore(&first.checkpoint()).unwrap();
        assert_eq!(take(&mut second, 1000), take(&mut first, 1000));
        second.restore(&first.checkpoint()).unwrap();
        seen = [
            seen,
            take(&mut data.rows(order).skip_first(3000), 1000),
            all(second),
        ]
        .concat();
        assert_well_mixed(seen, data.len, kind);
    }
}

#[test]
fn data_that_fits_in_the_window_gets_a_true_shuffle() {
    let data = Data::new(Kind::Lines, &[2, 2], |_| 1);
    let epochs = all(data.rows(shuffled(None).times(1200)));
    let mut counts = std::collections::HashMap::new();
    epochs
        .chunks(4)
        .for_each(|order| *counts.entry(order).or_insert(0) += 1);
    assert_eq!(counts.len(), 24);
    assert!(
        counts.values().all(|count| (25..80).contains(count)),
        "{counts:?}"
    );
}

#[test]
fn every_order_resumes_everywhere_and_does_not_depend_on_threads() {
    for kind in some_of(ALL) {
        let data = Data::new(kind, &[9, 0, 1, 6], |n| 20 * n as usize);
        let (window, blocks) = (Some(if kind == Kind::Tar { 9000 } else { 700 }), true);
        for order in [
            shuffled(None),
            shuffled(window),
            Order {
                blocks,
                ..shuffled(None)
            },
        ] {
            let seen = assert_resumes_everywhere(|| data.rows(order.times(2)).without_threads());
            assert_eq!(all(data.rows(order.times(2))), seen, "{kind:?} {order:?}");
            assert!(
                seen.chunks(16)
                    .all(|epoch| sorted(epoch.to_vec()) == list(0..16))
            );
        }
    }
}

#[test]
fn compressed_files_feed_window_after_window_and_resume() {
    let data = Data::new(Kind::Gzip, &[30, 5, 30], |_| 3000);
    assert!(data.bytes() < 9000);
    let order = assert_resumes_everywhere(|| data.rows(shuffled(Some(40_000))).without_threads());
    assert!(order[..15].iter().any(|&n| n < 30) && order[..15].iter().any(|&n| n >= 35));
    assert!(
        order[..10].iter().all(|n| !(25..30).contains(n)),
        "{order:?}"
    );
    assert_eq!(sorted(order), list(0..65));
}

#[test]
fn blocks_keep_their_records_in_order() {
    let data = Data::new(Kind::Lines, &[4000], |_| 200);
    let order = all(data.rows(Order {
        blocks: true,
        ..shuffled(None)
    }));
    let followed = order
        .windows(17)
        .filter(|run| run[1..].contains(&(run[0] + 1)));
    assert!(followed.count() > 3800 && fewest_classes(&order, 4000) >= 8);
    assert_eq!(sorted(order), list(0..4000));
}

#[test]
fn a_bad_record_keeps_its_place_and_is_counted_once() {
    feedrail::print_warnings(false);
    let folder = Folder::new();
    folder.put("lines/a.jsonl", "0\n1\nx\n2\n");
    let packed = gzip(numbered(3..9));
    folder.put("lines/b.jsonl.gz", &packed[..packed.len() - 4]);
    let lines = JsonLines::<u64>::open(folder.path().join("lines"))
        .unwrap()
        .shuffle();
    for lines in [
        lines.clone(),
        lines.clone().window_bytes(6),
        lines.shard(Rank::default()),
    ] {
        let order = assert_resumes_everywhere(|| lines.clone().pipeline().skip_errors(2));
        assert_eq!(sorted(order), list(0..9));
        let (_, error) = until_error(&mut lines.pipeline().skip_errors(1));
        let text = error.to_string();
        assert!(
            text.contains("a.jsonl, line 3") || text.contains("b.jsonl.gz"),
            "{text}"
        );
    }
    let table = Csv::open(folder.put("a.csv", "n\n1\n2\nx\n3\n4\n"))
        .unwrap()
        .shuffle();
    let batches = || {
        table
            .clone()
            .tensors(3, Select::<u64>::column("n"))
            .unwrap()
    };
    assert_mentions(&error_of(batches()), &["a.csv", "line 4"]);
    let good = assert_resumes_everywhere(|| batches().skip_errors(1).map(Tensor::into_vec));
    assert_eq!((good[0].len(), sorted(good.concat())), (3, list(1..5)));
}

#[test]
fn appended_files_come_after_the_pass_and_are_then_shuffled_with_the_rest() {
    feedrail::print_warnings(false);
    for (kind, rank) in [
        (Kind::Lines, None),
        (Kind::Parquet, None),
        (Kind::Csv, Some(Rank::default())),
    ] {
        let (mut data, order) = (
            Data::new(kind, &[20, 20], |_| 50),
            Order {
                rank,
                ..shuffled(Some(900)).times(2)
            },
        );
        let mut before = data.rows(order);
        let first = take(&mut before, 13);
        data.append(20, &|_| 50);
        let mut after = data.rows(order);
        assert_mentions(
            &after.restore(&before.checkpoint()).unwrap_err(),
            &["allow_appended_files"],
        );
        after
            .restore(&before.checkpoint().allow_appended_files())
            .unwrap();
        let old = take(&mut after, 27);
        assert_eq!(old, take(&mut before, 27), "{kind:?}");
        let mut new = take(&mut after, 7);
        let mut again = data.rows(order);
        again.restore(&after.checkpoint()).unwrap();
        new.extend(take(&mut again, 13));
        assert_eq!(
            (sorted([first, old].concat()), sorted(new)),
            (list(0..40), list(40..60))
        );
        let next = all(again);
        assert!(next[..30].iter().any(|&n| n >= 40) && sorted(next) == list(0..60));
    }
}

#[test]
fn a_checkpoint_needs_the_same_window() {
    let data = Data::new(Kind::Lines, &[9], |_| 1);
    let saved = data.rows(shuffled(None)).checkpoint();
    assert_mentions(
        &data.rows(shuffled(Some(99))).restore(&saved).unwrap_err(),
        &["window"],
    );
    assert_mentions(
        &data.rows(Order::default()).restore(&saved).unwrap_err(),
        &["order"],
    );
    assert_mentions(&error_of(data.rows(shuffled(Some(0)))), &["window_bytes"]);
}

#[test]
fn any_row_of_parquet_or_arrow_can_be_loaded() {
    let data = Data::new(Kind::Parquet, &[3000, 0, 500], |_| 300);
    let rows = Parquet::<Row>::open(data.path())
        .unwrap()
        .indexed()
        .unwrap();
    assert_eq!(
        (rows.len(), rows.load(3017).unwrap().checked()),
        (3500, 3017)
    );
    assert!(rows.load(3500).is_err());
    let order = all(rows.shuffle().pipeline().take(512).map(Row::checked));
    assert!(fewest_classes(&order, 3500) >= 75);

    let data = Data::new(Kind::Arrow, &[30, 30], |_| 1);
    let rows = feedrail::formats::Arrow::<Row>::open(data.path())
        .unwrap()
        .indexed()
        .unwrap();
    assert_eq!(all(rows.pipeline().map(Row::checked)), list(0..60));
}
