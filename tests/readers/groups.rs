//! `keep_groups`: every order gives each group whole, in order and once.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use feedrail::formats::{Csv, JsonLines, Parquet, Select, TextLines};
use feedrail::{ErrorKind, Rank};

use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;
use crate::data::*;
use crate::samples::*;

/// Each hundred records are groups of 1, 3, 5 and so on up to 19.
fn group_of(n: u64) -> u64 {
    n / 100 * 10 + (n % 100).isqrt()
}

fn in_groups(order: Order) -> Order {
    Order {
        groups: Some(group_of),
        ..order
    }
}

/// One group lies in three files, with an empty one among them.
fn uneven(kind: Kind) -> Data {
    Data::new(kind, &[690, 4, 0, 806, 500], |_| 20)
}

/// The groups in the order given, after checking that each is whole and comes once.
#[track_caller]
fn whole_groups(records: &[u64]) -> Vec<u64> {
    let runs = records.chunk_by(|&a, &b| group_of(a) == group_of(b));
    let groups = Vec::from_iter(runs.map(|run| {
        let group = group_of(run[0]);
        let (base, root) = (group / 10 * 100, group % 10);
        assert_eq!(
            run,
            list(base + root * root..base + (root + 1) * (root + 1))
        );
        group
    }));
    assert!(sorted(groups.clone()).is_sorted_by(|a, b| a < b));
    groups
}

#[test]
fn a_shuffle_gives_every_group_whole_and_once_in_a_new_order_each_epoch() {
    for kind in ALL {
        let data = uneven(kind);
        for window in [None, Some(20_000), Some(300)] {
            let records = all(data.rows(in_groups(shuffled(window)).times(2)));
            let (first, second) = records.split_at(2000);
            let [first, second] = [first, second].map(whole_groups);
            assert_ne!(first, second, "{kind:?} {window:?}");
            assert_eq!([first, second].map(sorted), [list(0..200), list(0..200)]);
        }
    }
}

#[test]
fn groups_are_well_mixed_by_a_window_of_a_tenth_of_the_data() {
    for kind in [Kind::Lines, Kind::Parquet, Kind::Gzip] {
        let files = if kind == Kind::Gzip { 10 } else { 1 };
        let data = Data::new(kind, &vec![10_000 / files; files as usize], |_| 20);
        let groups = whole_groups(&all(data.rows(in_groups(shuffled(Some(45_000))))));
        for batch in groups.chunks_exact(50) {
            let mut tenths = sorted(batch.iter().map(|group| group / 100).collect());
            tenths.dedup();
            assert!(tenths.len() >= 8, "{kind:?}: {batch:?}");
        }
    }
}

#[test]
fn a_shuffle_of_groups_resumes_everywhere() {
    for kind in [Kind::Lines, Kind::Gzip, Kind::Parquet] {
        let data = Data::new(kind, &[12, 2, 22], |_| 4);
        let order = in_groups(shuffled(Some(300))).times(2);
        let records = assert_resumes_everywhere(|| data.rows(order));
        assert_eq!(whole_groups(&records[36..]).len(), 6);
    }
}

#[test]
fn lanes_and_ranks_get_whole_groups_and_equal_numbers_of_them() {
    for kind in ALL {
        let data = uneven(kind);
        let order = in_groups(shuffled(Some(30_000)));
        let lanes = lanes_of(3).into_iter().map(|lane| order.in_lane(lane));
        let ranks = (0..3).map(|rank| Order {
            exactly_once: Rank::new(rank, 3).ok(),
            ..in_groups(Order::default())
        });
        for orders in [Vec::from_iter(lanes), Vec::from_iter(ranks)] {
            let shares = orders.into_iter().map(|order| all(data.rows(order)));
            let shares = Vec::from_iter(shares.map(|records| whole_groups(&records)));
            assert!(shares.iter().all(|share| (66..=67).contains(&share.len())));
            assert_eq!(sorted(shares.concat()), list(0..200), "{kind:?}");
        }
    }
}

#[test]
fn lanes_share_one_scan() {
    static CALLS: AtomicU64 = AtomicU64::new(0);
    let folder = Folder::new();
    let path = folder.put("a.jsonl", numbered(0..2000));
    let lanes = feedrail::lanes(8, Rank::default(), |lane| {
        let lines = JsonLines::<u64>::open(&path)?.shuffle().lane(lane).repeat();
        let key = |&n: &u64| (CALLS.fetch_add(1, Relaxed), group_of(n)).1;
        feedrail::ok(lines.keep_groups(key).pipeline())
    });
    let records = take(&mut lanes.unwrap(), 4000);
    assert_eq!((records.len(), CALLS.load(Relaxed)), (4000, 2000));
}

#[test]
fn a_split_takes_whole_groups_and_substitutes_stay_in_their_part() {
    let data = uneven(Kind::Parquet);
    let order = |part| Order {
        part: Some(part),
        ..in_groups(shuffled(Some(20_000)))
    };
    let [train, held_out] = [0, 1].map(|part| all(data.rows(order(part))));
    let groups = [&train, &held_out].map(|records| whole_groups(records));
    assert_eq!((groups[0].len(), groups[1].len()), (160, 40));
    assert_eq!(sorted(groups.concat()), list(0..200));

    let reader = order(1).of(Parquet::<Row>::open(data.path()));
    let reader = reader.keep_groups(|row| group_of(row.n));
    assert_eq!(reader.count_rows().unwrap(), held_out.len() as u64);
    let is_bad = failing(|n| n % 9 == 0);
    let mended = (reader.pipeline().try_map(move |row| is_bad(row.n))).replace_errors(1000);
    assert!(all(mended).iter().all(|n| held_out.contains(n)));

    let few = Data::new(Kind::Lines, &[4], |_| 4);
    assert_mentions(&error_of(few.rows(order(1))), &["none of the 2 groups"]);
}

#[test]
fn a_key_that_comes_back_is_refused_before_the_first_record() {
    for kind in ALL {
        let order = |groups| Order {
            groups: Some(groups),
            ..shuffled(None)
        };
        let data = Data::new(kind, &[30, 30], |_| 4);
        let (records, error) = until_error(&mut data.rows(order(|n| n % 30 / 10)));
        assert_eq!(records, [0u64; 0]);
        assert_mentions(&error, &["0001.", "record 0 has", "record 0 of", "0000."]);
        let error = error_of(data.rows(order(|n| n / 5 % 3)));
        assert_mentions(&error, &["record 15 has", "record 0 of", "keep_groups"]);
    }
}

#[test]
fn a_bad_record_stays_in_its_group_and_a_cut_file_ends_one() {
    let folder = Folder::new();
    folder.put("a.jsonl", "x\n0\n1\nx\n2\n10\n11\nx\n20\n");
    let cut = gzip(numbered(30..33));
    folder.put("b.jsonl.gz", &cut[..cut.len() - 6]);
    folder.put("c.jsonl", "40\n41\n");
    let lines = JsonLines::<u64>::open(folder.path()).unwrap();
    let expected = all(lines.clone().pipeline().skip_errors(9));
    let mut mixed = (lines.shuffle().keep_groups(|n| n / 10).pipeline()).skip_errors(9);
    let records = drain(&mut mixed);
    let mut groups = Vec::from_iter(records.chunk_by(|a, b| a / 10 == b / 10));
    groups.sort();
    assert_eq!((groups.concat(), mixed.bad_samples()), (expected, 4));
    assert_eq!(groups[..2], [&[0, 1, 2][..], &[10, 11]]);
}

#[test]
fn data_without_records_has_no_groups() {
    let data = Data::new(Kind::Parquet, &[0], |_| 4);
    assert_eq!(all(data.rows(in_groups(shuffled(None)))), [0u64; 0]);
}

#[test]
fn a_restore_refuses_other_groups_or_none() {
    let data = uneven(Kind::Lines);
    let mut saved = data.rows(in_groups(shuffled(None)));
    take(&mut saved, 7);
    let checkpoint = saved.checkpoint();
    assert!(data.rows(shuffled(None)).restore(&checkpoint).is_err());
    let mut other = data.rows(Order {
        groups: Some(|n| n / 10),
        ..shuffled(None)
    });
    other.restore(&checkpoint).unwrap();
    let error = other.blocking_next().unwrap().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Checkpoint);
    assert_mentions(&error, &["other groups"]);
}

#[test]
fn what_would_cut_groups_is_refused() {
    let (data, order) = (uneven(Kind::Csv), in_groups(shuffled(None)));
    let error = error_of(data.rows(order.on(0, 2)));
    assert_mentions(&error, &["`shard`", "feedrail::lanes"]);
    assert_eq!(all(data.rows(order.on(0, 1))), all(data.rows(order)));

    let table = Csv::open(data.path()).unwrap().keep_groups(|()| 0);
    let error = error_of(table.tensors(4, Select::<u64>::column("n")).unwrap());
    assert_mentions(&error, &["keep_groups", "windows_within"]);
}

#[test]
#[cfg(target_os = "linux")]
fn neither_the_scan_nor_the_shuffle_holds_the_data() {
    use crate::common::child::*;

    let Some(path) = child_case() else {
        let (folder, cache) = (Folder::new(), Folder::new());
        let line = |n| format!("{n:04}{}\n", "x".repeat(8 << 10));
        folder.put("a.txt", String::from_iter((0..4000).map(line)));
        folder.put("b.txt.zst", zstd(String::from_iter((4000..8000).map(line))));
        let mut child = child(folder.path().to_str().unwrap());
        // Otherwise each thread's allocator keeps the blocks that it has freed.
        child.env("MALLOC_MMAP_THRESHOLD_", "65536");
        return drop(passes(child.env("XDG_CACHE_HOME", cache.path())));
    };
    feedrail::set_cores(2).unwrap();
    let number = |line: &str| line[..4].parse().unwrap();
    let lines = TextLines::open(path)
        .unwrap()
        .shuffle()
        .window_bytes(1 << 20);
    let lines = lines.keep_groups(move |line| group_of(number(line)));
    let numbers = all(lines.pipeline().map(move |line| number(&line)));
    assert_eq!(whole_groups(&numbers).len(), 800);
    assert!(peak_data_mib() < 24, "{} MiB", peak_data_mib());
}
