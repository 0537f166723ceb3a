//! Batches of tensors from tables: their sizes, order, restores and errors.

use arrow_array::types::Int64Type;
use arrow_array::{Int64Array, ListArray};
use feedrail::formats::{Csv, Parquet, Select};
use feedrail::prelude::*;
use feedrail::{Jagged, Lane};

use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;
use crate::samples::*;

type Batch = (Tensor<u8>, Jagged<Tensor<i64>>);

fn list_of(n: i64) -> Vec<i64> {
    vec![n; n as usize % 3]
}

/// The same rows in both formats. The ids of `bad` rows do not fit in a `u8`.
fn tables(lens: &[i64], bad: &[i64]) -> Folder {
    let (folder, mut first) = (Folder::new(), 0);
    for (index, len) in lens.iter().enumerate() {
        let rows = first..first + len;
        let id = |n: i64| if bad.contains(&n) { 300 } else { n };
        let lists = rows.clone().map(|n| Some(list_of(n).into_iter().map(Some)));
        let columns = vec![
            (
                "id",
                column(Int64Array::from_iter_values(rows.clone().map(id))),
            ),
            (
                "seen",
                column(ListArray::from_iter_primitive::<Int64Type, _, _>(lists)),
            ),
        ];
        folder.put(format!("pq/{index}.parquet"), parquet(columns, 7));
        let lines = String::from_iter(rows.map(|n| format!("{};{:?}\n", id(n), list_of(n))));
        folder.put(format!("csv/{index}.csv"), "id;seen\n".to_owned() + &lines);
        first += len;
    }
    folder
}

fn columns() -> (Select<u8>, Select<i64, Jagged<Tensor<i64>>>) {
    (Select::column("id"), Select::lists("seen"))
}

/// Returns the ids, after checking that each row has its own list.
fn ids((ids, lists): Batch) -> Vec<u8> {
    assert_eq!(lists.offsets.len(), ids.len() + 1);
    for (row, &id) in ids.iter().enumerate() {
        assert_eq!(lists.row(row), list_of(id.into()));
    }
    ids.into_vec()
}

#[test]
fn batches_are_full_across_blocks_and_bad_rows_and_resume_everywhere() {
    feedrail::print_warnings(false);
    let bad = [0, 6, 7, 20, 49];
    let folder = tables(&[23, 0, 27], &bad);
    let good = Vec::from_iter((0..50).filter(|&n| !bad.contains(&n.into())));
    let expected = Vec::from_iter(good.chunks(4).map(<[u8]>::to_vec));
    let (csv, parquet) = (
        Csv::open(folder.path().join("csv")).unwrap(),
        Parquet::open(folder.path().join("pq")).unwrap(),
    );
    let in_order = || {
        csv.clone()
            .tensors(4, columns())
            .unwrap()
            .skip_errors(5)
            .map(ids)
    };
    assert_eq!(assert_resumes_everywhere(in_order), expected);
    let in_order = || {
        parquet
            .clone()
            .tensors(4, columns())
            .unwrap()
            .skip_errors(5)
            .map(ids)
    };
    assert_eq!(assert_resumes_everywhere(in_order), expected);

    let shuffled = || {
        parquet
            .clone()
            .shuffle()
            .epochs(2)
            .tensors(4, columns())
            .unwrap()
            .shuffle_window(13)
    };
    let batches = assert_resumes_everywhere(|| shuffled().skip_errors(10).map(ids));
    assert_eq!(
        batches,
        all(shuffled().skip_errors(10).map(ids).without_threads())
    );
    let (first, second) = batches.split_at(12);
    assert_ne!(first, second);
    for epoch in [first, second] {
        assert!(epoch[..11].iter().all(|batch| batch.len() == 4));
        let mut rows = epoch.concat();
        assert!(
            rows.windows(2)
                .filter(|pair| pair[0] + 1 == pair[1])
                .count()
                < 12
        );
        rows.sort_unstable();
        assert_eq!(rows, good);
    }
    let full = assert_resumes_everywhere(|| shuffled().drop_last().skip_errors(10).map(ids));
    assert_eq!(full, [&first[..11], &second[..11]].concat());

    let (_, error) = until_error(
        &mut parquet
            .shard_exactly_once(Rank::new(1, 2).unwrap())
            .tensors(4, columns())
            .unwrap(),
    );
    assert_mentions(
        &error,
        &[
            "2.parquet",
            "row 26",
            "column \"id\"",
            "300 does not fit in u8",
        ],
    );
    assert_mentions(
        &error_of(csv.tensors(4, columns()).unwrap()),
        &["0.csv", "line 2"],
    );
}

#[test]
fn lanes_resume_on_another_world_size() {
    let folder = tables(&[120], &[]);
    let table = Parquet::open(folder.path().join("pq")).unwrap();
    let lane = |lane: Lane| {
        Ok::<_, feedrail::Error>(
            table
                .clone()
                .lane(lane)
                .shuffle()
                .tensors(5, columns())?
                .shuffle_window(10)
                .map(ids),
        )
    };
    let lanes = |rank, size| feedrail::lanes(4, Rank::new(rank, size).unwrap(), lane).unwrap();
    let batches = assert_resumes_everywhere(|| lanes(0, 1).take(40));
    assert_eq!(
        std::collections::HashSet::<u8>::from_iter(batches.concat()).len(),
        120
    );

    let mut ranks = [lanes(0, 2), lanes(1, 2)];
    let saved = ranks.each_mut().map(|rank| {
        take(rank, 7);
        rank.checkpoint()
    });
    let mut alone = lanes(0, 1);
    alone.restore(&Checkpoint::merge(saved).unwrap()).unwrap();
    assert_eq!(take(&mut alone, 26), batches[14..]);
}

#[test]
fn lists_are_scattered_by_rows() {
    let folder = tables(&[8], &[]);
    let batches = Parquet::open(folder.path().join("pq"))
        .unwrap()
        .tensors(8, columns())
        .unwrap();
    let parts = all(batches.scatter(&vec![Device::host(); 3])).remove(0);
    let (ids, lists) = &parts[1];
    assert_eq!(**ids.host().unwrap(), [3, 4, 5]);
    assert_eq!(**lists.values.host().unwrap(), [4, 5, 5]);
    assert_eq!(**lists.offsets.host().unwrap(), [0, 0, 1, 3]);
}

#[test]
fn a_checkpoint_is_refused_for_other_columns_or_sizes() {
    let folder = tables(&[8], &[]);
    let open = |size, name| {
        Csv::open(folder.path().join("csv"))
            .unwrap()
            .tensors(size, Select::<i64>::lists(name))
            .unwrap()
    };
    let saved = open(4, "id").checkpoint();
    assert_mentions(&open(4, "seen").restore(&saved).unwrap_err(), &["columns"]);
    assert_mentions(&open(2, "id").restore(&saved).unwrap_err(), &["batch"]);
    assert_mentions(&error_of(open(0, "id")), &["batch size"]);
}

#[test]
fn a_damaged_file_is_an_error_and_never_a_hang() {
    let folder = tables(&[60], &[]);
    let bytes = std::fs::read(folder.path().join("pq/0.parquet")).unwrap();
    let mut failures = 0;
    for at in (4..1500).step_by(3) {
        let mut damaged = bytes.clone();
        damaged[at] ^= 0x55;
        let table = Parquet::open(folder.put(format!("{at}.parquet"), damaged)).unwrap();
        let read = table.tensors(16, columns()).and_then(|batches| {
            batches
                .into_iter()
                .map(|batch| Ok(batch?.0.len()))
                .sum::<feedrail::Result<usize>>()
        });
        match read {
            Ok(rows) => assert_eq!(60, rows),
            Err(error) => {
                assert_mentions(&error, &[&format!("{at}.parquet")]);
                failures += 1;
            }
        }
    }
    assert!(failures > 50);
}

#[test]
fn a_small_window_mixes_blocks_even_of_one_row_group() {
    feedrail::print_warnings(false);
    let folder = Folder::new();
    for (name, group) in [("groups.parquet", 4000), ("whole.parquet", 40_000)] {
        let table = parquet(
            vec![("n", column(Int64Array::from_iter_values(0..40_000)))],
            group,
        );
        let table = Parquet::open(folder.put(name, table)).unwrap().shuffle();
        let mut batches = table
            .tensors(200, Select::<u32>::column("n"))
            .unwrap()
            .shuffle_window(4000);
        let first = take(&mut batches, 1).remove(0);
        let found = std::collections::HashSet::<u32>::from_iter(first.iter().map(|n| n / 4000));
        assert_eq!(found.len(), 10, "{found:?}");
        assert!(warned(&[name, "reads each several times"]));
    }
}
