//! Arrow streams and files, as pyarrow, Polars and Hugging Face write them.

use std::path::PathBuf;
use std::sync::Arc;

use feedrail::formats::object_store::{ObjectStoreExt, memory::InMemory};
use feedrail::formats::{Arrow, FileFormat, Files, Select};
use feedrail::prelude::*;
use feedrail::{ErrorKind, Rng};

use crate::common::effort::{offsets, rounds};
use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;
use crate::samples::*;

const FILES: [&str; 8] = [
    "stream.arrows",
    "legacy.arrow",
    "replaced.arrows",
    "extended.arrows",
    "plain.feather",
    "lz4.feather",
    "polars.ipc",
    "polars.arrows",
];

#[derive(Clone, Debug, PartialEq, serde::Deserialize)]
struct Row {
    id: u32,
    text: String,
    site: String,
    seen: Option<Vec<u32>>,
}

fn rows() -> Vec<Row> {
    let row = |id| Row {
        id,
        text: format!("row {id}"),
        site: format!("site{}", id / 4),
        seen: (id % 9 != 0).then(|| (id..id + id % 4).collect()),
    };
    (0..30).map(row).collect()
}

fn path(name: &str) -> PathBuf {
    fixture("arrow").join(name)
}

fn sorted(mut rows: Vec<Row>) -> Vec<Row> {
    rows.sort_by_key(|row| row.id);
    rows
}

#[test]
fn every_writer_gives_the_same_rows_in_order_and_at_random() {
    for name in FILES {
        let files = Files::find(path(name)).unwrap();
        assert_eq!(files.format().unwrap(), FileFormat::Arrow);
        let open = || Arrow::<Row>::open(files.clone()).unwrap();
        assert_eq!(
            assert_resumes_everywhere(|| open().pipeline()),
            rows(),
            "{name}"
        );
        let mapped = open().memory_mapped().unwrap();
        let backwards = (0..mapped.len())
            .rev()
            .map(|index| mapped.load(index).unwrap());
        assert!(backwards.eq(rows().into_iter().rev()), "{name}");
        assert!(mapped.load(30).is_err());
    }
}

#[test]
fn blocks_are_shuffled_and_lanes_share_even_one_batch() {
    for name in FILES {
        let table = Arrow::<Row>::open(path(name))
            .unwrap()
            .block_bytes(300)
            .shuffle();
        let shuffled = assert_resumes_everywhere(|| table.clone().pipeline());
        assert_ne!(shuffled, rows(), "{name}");
        assert_eq!(sorted(shuffled), rows(), "{name}");
        for count in [2, 7, 50] {
            let share = |lane| all(table.clone().lane(lane).pipeline());
            let shares = Vec::from_iter(lanes_of(count).into_iter().map(share));
            assert!(
                count < 7 || shares.iter().all(|share| share.len() <= 15),
                "{name}"
            );
            assert_eq!(sorted(shares.concat()), rows(), "{name} in {count} lanes");
        }
    }
}

#[test]
fn an_object_store_gives_the_same_rows() {
    let store = Arc::new(InMemory::new());
    for name in FILES {
        let (key, bytes) = (name.into(), std::fs::read(path(name)).unwrap());
        futures::executor::block_on(store.put(&key, bytes.into())).unwrap();
        let open = || Arrow::<Row>::open(Files::in_store(store.clone(), name).unwrap()).unwrap();
        assert_eq!(all(open().pipeline()), rows());
        assert_eq!(
            sorted(all(open().block_bytes(500).shuffle().pipeline())),
            rows()
        );
        assert_eq!(
            sorted(all(open().memory_mapped().unwrap().shuffle().pipeline())),
            rows()
        );
    }
}

#[test]
fn columns_go_straight_into_tensors() {
    let columns = (
        Select::<f32>::matrix(["id", "user.age"]).nulls(-1.0),
        Select::<i64>::lists("seen"),
        Select::<f32>::lists("pair"),
        Select::<i64>::matrix(["site", "text"]).hashed(7, 1 << 40),
    );
    let hash = |text: &str| {
        (twox_hash::XxHash3_64::oneshot_with_seed(7, text.as_bytes()) % (1 << 40)) as i64
    };
    for name in FILES {
        let batches = assert_resumes_everywhere(|| {
            let batches = Arrow::open(path(name)).unwrap().tensors(4, columns.clone());
            batches.unwrap().map(|(dense, seen, pairs, ids)| {
                let lengths = seen.offsets.windows(2).map(|ends| ends[1] - ends[0]);
                (
                    dense.to_vec(),
                    seen.values.to_vec(),
                    Vec::from_iter(lengths),
                    pairs.values.to_vec(),
                    ids.to_vec(),
                )
            })
        });
        assert_eq!(batches.len(), 8);
        for (batch, rows) in batches.iter().zip(rows().chunks(4)) {
            let age = |id| if id % 7 == 0 { -1.0 } else { id as f32 };
            let seen = Vec::from_iter(rows.iter().map(|row| row.seen.clone().unwrap_or_default()));
            let expected = (
                rows.iter()
                    .flat_map(|row| [row.id as f32, age(row.id)])
                    .collect(),
                seen.concat().into_iter().map(i64::from).collect(),
                seen.iter().map(|seen| seen.len() as _).collect(),
                rows.iter()
                    .flat_map(|row| [row.id as f32, row.id as f32 / 2.0])
                    .collect(),
                rows.iter()
                    .flat_map(|row| [hash(&row.site), hash(&row.text)])
                    .collect(),
            );
            assert_eq!(*batch, expected, "{name}");
        }
    }
    let pairs = Arrow::open(path("stream.arrows"))
        .unwrap()
        .tensors(30, Select::<u8>::lists("pair"));
    assert_mentions(&error_of(pairs.unwrap()), &["row 1", "pair", "0.5"]);
}

#[test]
fn a_saved_data_set_gives_only_its_data() {
    let files = Files::find(fixture("saved")).unwrap();
    assert!(
        files
            .paths()
            .any(|path| path.to_string_lossy().contains("cache-"))
    );
    assert_eq!(files.format().unwrap(), FileFormat::Arrow);
    for (split, numbers) in [("train", 0..30), ("test", 30..35)] {
        let reviews = Arrow::<(u8, String)>::open(files.split(split).unwrap()).unwrap();
        let expected = numbers.map(|n| (n % 2, format!("review {n}")));
        assert_eq!(
            all(reviews.columns(["label", "text"]).pipeline()),
            Vec::from_iter(expected)
        );
    }
}

/// The rows that a file gives, and the errors among them.
fn outcome(table: Arrow<Row>) -> (Vec<Row>, Vec<feedrail::Error>) {
    let mut pipeline = table.pipeline().skip_errors(100);
    let (rows, errors): (Vec<_>, Vec<_>) = pipeline.blocking().partition(Result::is_ok);
    let errors = errors.into_iter().filter_map(Result::err);
    (rows.into_iter().flatten().collect(), errors.collect())
}

#[test]
fn a_file_that_is_cut_anywhere_says_so() {
    let folder = Folder::new();
    for name in ["replaced.arrows", "lz4.feather"] {
        let bytes = std::fs::read(path(name)).unwrap();
        for (tried, len) in offsets(0..bytes.len()).enumerate() {
            let open = || Arrow::<Row>::open(folder.put(format!("{len}{name}"), &bytes[..len]));
            let table = open().unwrap();
            let (read, error) = until_error(&mut table.clone().pipeline());
            assert!(rows().starts_with(&read), "{name} at {len}");
            assert_mentions(&error, &[name]);
            assert!(len < 6 || error.kind() == ErrorKind::BadSample, "{error}");
            assert!(table.clone().memory_mapped().is_err());
            if tried % 97 == 96 {
                let mut blocks = table.block_bytes(400).shuffle().pipeline().skip_errors(1);
                assert_eq!(sorted(drain(&mut blocks)), read, "{name} at {len}");
            }
        }
    }
}

#[test]
fn random_damage_gives_rows_or_an_error_that_names_the_file() {
    let (folder, mut rng, mut failures) = (Folder::new(), Rng::new(15), 0);
    for round in 0..rounds(2400) as usize {
        let mut bytes = std::fs::read(path(FILES[round % FILES.len()])).unwrap();
        for _ in 0..rng.range(1..4) {
            let at = rng.range(0..bytes.len());
            bytes[at] = [0, 1, 0x7f, 0xff, rng.range(0..256) as u8][rng.range(0..5)];
        }
        let table = Arrow::<Row>::open(folder.put(format!("{round}.arrow"), bytes)).unwrap();
        let table = table.max_record_bytes(1 << 20);
        let (_, mut errors) = outcome(table.clone());
        match table.memory_mapped() {
            Ok(mapped) => {
                errors.extend(mapped.pipeline().take(100).blocking().find_map(Result::err))
            }
            Err(error) => errors.push(error),
        }
        for error in &errors {
            assert_ne!(error.kind(), ErrorKind::Panic, "{error}");
            assert_mentions(error, &[".arrow"]);
        }
        failures += u64::from(!errors.is_empty());
    }
    assert!(failures > rounds(600), "{failures}");
}

#[test]
fn what_is_not_one_plain_stream_is_refused_by_name() {
    let (folder, stream) = (Folder::new(), std::fs::read(path("stream.arrows")).unwrap());
    for (bytes, cause) in [
        (gzip(&stream), "compressed as a whole"),
        (stream.repeat(2), "a file of its own"),
        (b"FEA1\0\0\0\0".to_vec(), "Feather version 1"),
        (std::fs::read(fixture("kinds.parquet")).unwrap(), "Parquet"),
    ] {
        let table = Arrow::<Row>::open(folder.put("a.arrow", bytes)).unwrap();
        assert_mentions(&error_of(table.pipeline()), &["a.arrow", cause]);
    }
    let table = Arrow::<Row>::open(path("lz4.feather")).unwrap();
    assert_mentions(
        &error_of(table.max_record_bytes(200).pipeline()),
        &["max_record_bytes"],
    );
}
