//! Data sets whose samples are loaded many at a time give what they give one by one.

use std::fmt::Debug;
use std::sync::Arc;

use arrow_array::{Int64Array, RecordBatch, StringArray};
use feedrail::formats::{Array, Arrow, JsonLines, TokenWidth, Tokens};
use feedrail::half::{bf16, f16};
use feedrail::prelude::*;
use feedrail::{BatchOf, Place, ResumablePipeline};

use crate::common::*;
use crate::samples::{Folder, column, npy};

/// Of 100 numbers in two files, those that are `bad` do not fit in a `u8`.
fn array(folder: &Folder, bad: &[i16]) -> Array<u8> {
    for (name, numbers) in [("a.npy", 0..60i16), ("b.npy", 60..100)] {
        let (shape, stored) = (format!("({},)", numbers.len()), |n| {
            if bad.contains(&n) { -1 } else { n }
        });
        let values = Vec::from_iter(numbers.map(stored).flat_map(i16::to_le_bytes));
        folder.put(name, npy(1, "'<i2'", false, &shape, &values));
    }
    Array::open(folder.path()).unwrap()
}

/// Each batch with its places, or error, and the checkpoint after it.
fn events<B: Debug + Send + 'static>(
    mut batches: ResumablePipeline<(B, Vec<Place>)>,
) -> Vec<String> {
    let mut events = Vec::new();
    while let Some(event) = batches.blocking_next() {
        let saved = serde_json::to_string(&batches.checkpoint()).unwrap();
        events.push(format!(
            "{:?} {saved}",
            event.map_err(|error| error.to_string())
        ));
    }
    events
}

/// A `depth` makes the chain load its samples singly, and a `max_bytes` its workers too.
fn assert_same_as_singly<D: Dataset<Item: Collate<Batch: Debug>>>(data: D, bad: u64) {
    let data = Arc::new(data);
    for (rank, drops) in [((0, 1), false), ((0, 1), true), ((1, 3), false)] {
        let skipped = if rank.1 == 1 { 2 * bad } else { 0 };
        let rank = Rank::new(rank.0, rank.1).unwrap();
        let load = || data.clone().shuffle().epochs(2).shard(rank).pipeline();
        let loads = [load().max_bytes(1 << 20, |_| 1), load().depth(500), load()];
        let [singly, together, whole] = loads.map(|samples| {
            let batches = if drops {
                samples.batch(8).drop_last()
            } else {
                samples.batch(8)
            };
            let batches: ResumablePipeline<BatchOf<D>> = match skipped {
                0 => batches.collate().boxed_resumable(),
                _ => batches.collate().skip_errors(skipped).boxed_resumable(),
            };
            events(batches.with_places().boxed_resumable())
        });
        assert!(!singly.is_empty());
        assert_eq!(together, singly);
        assert_eq!(whole, singly);
    }
}

#[test]
fn arrays_and_what_is_made_of_them() {
    for bad in [&[][..], &[7, 93]] {
        let folder = Folder::new();
        let (numbers, count) = (array(&folder, bad), bad.len() as u64);
        assert_same_as_singly(numbers.clone(), count);
        assert_same_as_singly(numbers.clone().map(|row| row[0]), count);
        assert_same_as_singly(
            numbers.clone().zip(InMemory::from_iter(0..100)).unwrap(),
            count,
        );
        let (few, many) = numbers.split(0.3, 1).unwrap();
        assert_same_as_singly(many.concat(few), count);
    }
}

#[test]
fn tokens_indexed_lines_and_mapped_rows() {
    let folder = Folder::new();
    let ids = Vec::from_iter((0..400u16).flat_map(|id| (300 + id % 5).to_le_bytes()));
    let tokens = Tokens::open_as_listed(folder.put("a.bin", ids), TokenWidth::U16).unwrap();
    assert_same_as_singly(tokens.windows::<i64>(4).unwrap(), 0);
    assert_same_as_singly(tokens.documents::<i64>(304).unwrap(), 0);

    let line = |n| {
        if n == 70 {
            "{\n".to_owned()
        } else {
            format!("\"line {n}\"\n")
        }
    };
    folder.put("lines/a.jsonl", String::from_iter((0..40).map(line)));
    folder.put("lines/b.jsonl", String::from_iter((40..100).map(line)));
    assert_same_as_singly(
        JsonLines::<String>::open(folder.path().join("lines"))
            .unwrap()
            .indexed()
            .unwrap(),
        1,
    );

    let texts = StringArray::from_iter((0..100).map(|n| (n != 50).then(|| "é".repeat(n))));
    let numbers = Int64Array::from_iter_values(0..100);
    let rows =
        RecordBatch::try_from_iter([("text", column(texts)), ("n", column(numbers))]).unwrap();
    let mut file = arrow_ipc::writer::FileWriter::try_new(Vec::new(), &rows.schema()).unwrap();
    (0..10).for_each(|part| file.write(&rows.slice(10 * part, 10)).unwrap());
    let path = folder.put("a.arrow", file.into_inner().unwrap());
    assert_same_as_singly(
        Arrow::<(String, i64)>::open(path)
            .unwrap()
            .memory_mapped()
            .unwrap(),
        1,
    );
}

#[test]
fn the_plain_chain_loads_whole_batches_and_resumes_past_a_bad_sample() {
    let folder = Folder::new();
    let chain = |data: &Array<u8>| {
        data.clone()
            .shuffle()
            .epochs(2)
            .pipeline()
            .batch(10)
            .collate()
    };
    let mut clean = chain(&array(&folder, &[]));
    assert_eq!(drain(&mut clean).len(), 20);
    assert_eq!(clean.stats().stage("load").unwrap().items, 20);

    let damaged = array(&folder, &[41]);
    let seen = all(chain(&damaged).skip_errors(2));
    assert_eq!(seen.iter().map(|batch| batch.len()).sum::<usize>(), 2 * 99);
    feedrail::assert_resumes_everywhere(|| chain(&damaged).skip_errors(2));
}

#[test]
fn half_floats_are_converted_as_single_ones_are() {
    let folder = Folder::new();
    let halves = Vec::from_iter(
        (0..=u16::MAX)
            .map(f16::from_bits)
            .filter(|half| !half.is_nan()),
    );
    let stored = |name: &str, descr: &str, bytes: Vec<u8>| {
        folder.put(
            name,
            npy(1, descr, false, &format!("(1, {})", halves.len()), &bytes),
        )
    };
    let little = stored(
        "a.npy",
        "'<f2'",
        halves.iter().flat_map(|it| it.to_le_bytes()).collect(),
    );
    let big = stored(
        "b.npy",
        "'>f2'",
        halves.iter().flat_map(|it| it.to_be_bytes()).collect(),
    );
    let single = stored(
        "c.npy",
        "'<f4'",
        halves
            .iter()
            .flat_map(|it| it.to_f32().to_le_bytes())
            .collect(),
    );
    fn row<T: feedrail::formats::Number>(path: &std::path::Path) -> Vec<T> {
        Array::<T>::open(path).unwrap().load(0).unwrap().into_vec()
    }
    for path in [little, big, single] {
        assert!(row::<f16>(&path) == halves);
        assert!(
            row::<f32>(&path)
                .into_iter()
                .eq(halves.iter().map(|it| it.to_f32()))
        );
        assert!(
            row::<f64>(&path)
                .into_iter()
                .eq(halves.iter().map(|it| it.to_f64()))
        );
        assert!(
            row::<bf16>(&path)
                .into_iter()
                .eq(halves.iter().map(|it| bf16::from_f32(it.to_f32())))
        );
    }
    let large = folder.put(
        "d.npy",
        npy(1, "'<f4'", false, "(1,)", &70_000f32.to_le_bytes()),
    );
    assert_mentions(
        &Array::<f16>::open(large).unwrap().load(0).unwrap_err(),
        &["70000", "does not fit"],
    );
}
