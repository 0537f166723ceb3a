//! Checkpoints that were saved with format version 1 must always go on in the same order.
//!
//! Never change a fixture, its data, or its pipeline here. Add another.

#[cfg(feature = "vision")]
mod annotations;
mod batches;
mod joins;
mod readers;
#[cfg(feature = "audio")]
mod sound;
#[cfg(feature = "tokenize")]
mod text;

use feedrail::prelude::*;
use feedrail::{Document, PackedDataset, TooLong};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::common::*;
use crate::earlier_mixes::{finite_sources, unequal_lanes};
use crate::earlier_plans::{copies, uneven_lanes};
use crate::files::fixture;

#[derive(Serialize, Deserialize)]
struct Fixture {
    checkpoint: Checkpoint,
    then: Value,
}

/// A fixture that is missing is written, after seven items, and fails the test until it is there.
#[track_caller]
pub fn assert_continues(name: &str, pipeline: Pipeline<impl Resume<Item: Serialize>>) {
    assert_continues_after(7, name, pipeline);
}

#[track_caller]
fn assert_continues_after(
    items: u64,
    name: &str,
    mut pipeline: Pipeline<impl Resume<Item: Serialize>>,
) {
    let path = fixture(&format!("version-1-{name}.json"));
    let Ok(text) = std::fs::read_to_string(&path) else {
        assert_eq!(take(&mut pipeline, items).len() as u64, items);
        let (checkpoint, then) = (pipeline.checkpoint(), json!(take(&mut pipeline, 20)));
        std::fs::write(&path, format!("{}\n", json!(Fixture { checkpoint, then }))).unwrap();
        panic!("{} was missing", path.display());
    };
    let Fixture { checkpoint, then } = serde_json::from_str(&text).unwrap();
    pipeline.restore(&checkpoint).unwrap();
    // A field that is optional would still be read under another name, as if it were missing.
    assert_eq!(json!(pipeline.checkpoint()), json!(checkpoint), "{name}");
    assert_eq!(json!(take(&mut pipeline, 20)), then, "{name}");
}

fn stored(name: &str) -> Fixture {
    let text = std::fs::read(fixture(&format!("version-1-{name}.json"))).unwrap();
    serde_json::from_slice(&text).unwrap()
}

/// The checkpoint of a fixture.
pub fn saved(name: &str) -> Checkpoint {
    stored(name).checkpoint
}

/// The twenty items that followed it.
pub fn following(name: &str) -> Value {
    stored(name).then
}

fn folder_of<'a>(files: impl IntoIterator<Item = (&'a str, impl AsRef<[u8]>)>) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    folder
}

#[test]
fn plans() {
    let rank = Rank::new(1, 3).unwrap();
    let plan = || numbers(50).shuffle().epochs(3);
    assert_continues("shard", plan().shard(rank).pipeline().batch(2));
    assert_continues("padded", plan().shard_padded(rank).pipeline().batch(2));
    assert_continues("exactly-once", plan().shard_exactly_once(rank).pipeline());

    let joined = numbers(5)
        .concat(numbers(9).subset([8, 2, 2]).unwrap())
        .zip(numbers(8));
    let weighted = joined.unwrap().weighted((1..9).map(f64::from)).unwrap();
    assert_continues("weighted", weighted.repeat().pipeline());

    let sampled = numbers(50).sampler(|_, rng| Vec::from_iter((0..5).map(|_| rng.range(0..50))));
    let loaded = sampled.repeat().pipeline().try_map(failing(|n| n % 4 == 0));
    assert_continues("replaced", loaded.replace_errors(99).shuffle(3));

    let buffered = plan().shard(Rank::default()).pipeline().shuffle(7);
    assert_continues("shard-buffered", buffered.batch(6));
    let divided = numbers(19).shuffle().epochs(3).shard(rank);
    assert_continues("shard-divided", divided.pipeline().batch(2));
    assert_continues("adjacent-copies", copies());
    assert_continues("copies-in-rounds", copies());

    let loader = Loader::new(numbers(50)).batch_size(2).epochs(3);
    let dropping = loader.drop_last(true).rank(rank).pipeline();
    assert_continues("loader-dropping", dropping.map(Tensor::into_vec));
    let loader = Loader::new(numbers(50)).batch_size(4).seed(3).epochs(3);
    assert_continues("loader", loader.pipeline().map(Tensor::into_vec));
}

#[test]
fn lanes_mixes_and_packing() {
    let documents = |len: u64| numbers(len).shuffle().repeat().pipeline().map(document);
    let whole = documents(30).pack_whole(8, 0).group_size(6);
    assert_continues("pack-whole", whole.map(|row| row.tokens().to_vec()));
    assert_continues(
        "by-tokens",
        documents(30).batch_by_tokens(12, Vec::len).group_size(9),
    );

    let finite = |len: u64| (numbers(len).epochs(2).pipeline().version("v"), len as f64);
    assert_continues("mix", feedrail::mix([2, 9].map(finite)).drain_all());

    let lanes = feedrail::lanes(4, Rank::new(1, 2).unwrap(), |lane| {
        let source = |len| {
            (
                numbers(len).lane(lane).shuffle().repeat().pipeline(),
                len as f64,
            )
        };
        feedrail::ok(feedrail::mix([20, 40].map(source)).map(document).pack(8, 0))
    });
    let rows = lanes.unwrap().seed(5).map(|row| row.tokens().to_vec());
    assert_continues("lanes", rows.batch(1).steps_per_epoch(5));

    let replayed = documents(30)
        .shuffle(9)
        .pack(8, 0)
        .flat_map(|row| row.tokens().to_vec());
    assert_continues("replays", replayed);
}

#[test]
fn lanes_of_a_data_set() {
    assert_continues("fixed-lanes", uneven_lanes());
    assert_continues("dealt-lanes", uneven_lanes());
}

#[test]
fn named_mixes_changes_and_documents() {
    let source = |name: &'static str, weight: f64| {
        let documents = numbers(10 * name.len() as u64)
            .shuffle()
            .repeat()
            .pipeline();
        (name, documents.map(document), weight)
    };
    let mixed = feedrail::mix([source("web", 2.0), source("code", 1.0)]);
    let mixed = mixed.weigh_by(Vec::len).ramp("web", 30..60, 0.5);
    assert_continues("mix-by-name", mixed);

    // These are saved while the earlier weights and length still hold.
    let rows = |sources: Vec<_>, len| {
        let documents = feedrail::mix(sources).shuffle(30);
        let rows = documents.pack(len, 0).shuffle(16);
        rows.map(|row| row.tokens().to_vec())
    };
    let before = rows(vec![source("web", 1.0)], 4);
    let after = rows(vec![source("books", 3.0), source("web", 1.0)], 6);
    assert_continues("changed", changed(before, after));
    let whole = |len| {
        let (_, documents, _) = source("books", 1.0);
        let rows = documents
            .pack_whole(len, 0)
            .when_too_long(TooLong::Truncate);
        rows.group_size(18).map(|row| row.tokens().to_vec())
    };
    assert_continues("changed-whole", changed(whole(5), whole(7)));
    let mut counted = whole(5);
    take(&mut counted, 20);
    assert_continues("too-long", counted);

    let tagged = |n: u64| Document::new(document(n)).with_tag(n as i64);
    let lengths = (0..90).map(|n| document(n).len());
    let rows = PackedDataset::new(numbers(90).map(tagged), lengths, 5, 0).unwrap();
    let rows = rows.global_batch(4).shuffle().pipeline();
    assert_continues("packed-dataset", rows.map(|row| row.tags().to_vec()));
}

#[test]
fn mixes_and_their_ends() {
    assert_continues("mix-first", feedrail::mix(finite_sources()));
    assert_continues("mix-restarting-all", unequal_lanes());
    assert_continues("mix-restarting-alone", unequal_lanes());

    let draw = |(n, mut rng): (u64, feedrail::Rng)| n + 100 * rng.range(0..99u64);
    let inner = |len| {
        let source = |len| {
            numbers(len)
                .shuffle()
                .repeat()
                .pipeline()
                .with_rng()
                .map(draw)
        };
        let mixed = feedrail::mix([(source(len), 1.0), (source(5), 1.0)]);
        mixed.with_rng().map(draw).shuffle(4)
    };
    let nested = || feedrail::mix([("b", inner(20), 2.0), ("a", inner(30), 1.0)]);
    assert_continues("mix-nested", nested());
    assert_continues("mix-credits", nested());
    let fewer = feedrail::mix([("b", inner(20), 2.0)]);
    assert_continues("mix-grown", changed(fewer, nested()));
}

/// Restores `after` from `before`'s second step, with every change allowed.
fn changed<S: Resume>(mut before: Pipeline<S>, mut after: Pipeline<S>) -> Pipeline<S> {
    take(&mut before, 2);
    let saved = before
        .checkpoint()
        .allow_mix_change()
        .allow_row_length_change();
    after.restore(&saved.allow_appended_files()).unwrap();
    after
}

#[cfg(feature = "tokenize")]
#[test]
fn tokenized_text() {
    let path = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/integrations/candle/tokenizer.json"
    );
    let tokenizer = feedrail::Tokenizer::open(path).unwrap().end_with(0);
    let texts = numbers(50).pipeline().map(|n| format!("the {n} kings"));
    let rows = texts.tokenize(&tokenizer).pack(4, 0);
    assert_continues("tokenized", rows.map(|row| row.tokens().to_vec()));
}

fn document(n: u64) -> Vec<u32> {
    vec![n as u32; 1 + n as usize % 6]
}

#[cfg(all(feature = "parquet", feature = "vision"))]
#[test]
fn files() {
    use feedrail::formats::*;

    #[derive(Clone, Serialize, Deserialize)]
    struct Row {
        n: u32,
    }
    let data = |name: &str| fixture("data").join(name);

    let jsonl = || {
        JsonLines::<Row>::open(data("jsonl"))
            .unwrap()
            .shuffle()
            .repeat()
    };
    assert_continues(
        "jsonl",
        jsonl()
            .pipeline()
            .with_rng()
            .map(|(row, mut rng)| (row.n, rng.range(0..100))),
    );
    let lanes = feedrail::lanes(2, Rank::default(), |lane| {
        feedrail::ok(jsonl().lane(lane).pipeline())
    });
    assert_continues("jsonl-lanes", lanes.unwrap());
    let first = |count| {
        let all = Files::find(data("jsonl")).unwrap();
        let files = Files::from_paths(all.paths().take(count)).unwrap();
        JsonLines::<Row>::open(files).unwrap()
    };
    let streamed = |count| first(count).shuffle().repeat().pipeline();
    assert_continues("appended", changed(streamed(1), streamed(3)));
    let loaded = |count| {
        first(count)
            .loaded(4096)
            .unwrap()
            .shuffle()
            .repeat()
            .pipeline()
    };
    assert_continues("appended-data-set", changed(loaded(1), loaded(3)));
    let tar = WebDataset::open(data("tar")).unwrap().interleave(2);
    assert_continues("tar", tar.pipeline().map(|sample| sample.key().to_owned()));
    let csv = Csv::<Row>::open(data("table.csv")).unwrap().delimiter(b';');
    assert_continues("csv", csv.pipeline());
    let text = TextLines::open(data("lines.txt"))
        .unwrap()
        .keep_blank_lines();
    assert_continues("text", text.pipeline());
    assert_continues(
        "parquet",
        Parquet::<Row>::open(data("table.parquet"))
            .unwrap()
            .pipeline(),
    );

    assert_continues("blocks", jsonl().block_bytes(40).interleave(3).pipeline());
    let table = || {
        Parquet::open(data("table.parquet"))
            .unwrap()
            .shuffle()
            .repeat()
    };
    let lanes = feedrail::lanes(2, Rank::default(), |lane| {
        let batches = table().lane(lane).tensors(2, Select::<u32>::column("n"))?;
        feedrail::ok(batches.shuffle_window(6).map(Tensor::into_vec))
    });
    assert_continues("tensors", lanes.unwrap());

    let array = Array::<u8>::open(data("labels-idx1-ubyte")).unwrap();
    assert_continues("array", array.shuffle().pipeline().map(|label| label[0]));
    let tokens = Tokens::open(data("tokens.bin"), TokenWidth::U16).unwrap();
    let (windows, documents) = (tokens.windows::<u32>(5), tokens.documents::<u32>(0));
    assert_continues(
        "windows",
        windows
            .unwrap()
            .shuffle()
            .pipeline()
            .map(|ids| ids.to_vec()),
    );
    assert_continues("documents", documents.unwrap().shuffle().pipeline());
    let overlapping = tokens.windows_every::<u32>(3, 2).unwrap();
    let (train, _) = overlapping.split(0.8, 7).unwrap();
    assert_continues("split-windows", train.shuffle().repeat().pipeline());
    let images = feedrail::vision::ImageFolder::open(data("images")).unwrap();
    assert_continues(
        "images",
        images.shuffle().repeat().pipeline().map(|(_, label)| label),
    );
}

#[cfg(feature = "parquet")]
#[test]
fn readers_in_windows() {
    use feedrail::formats::*;

    #[derive(Clone, Serialize, Deserialize)]
    struct Row {
        n: u32,
    }
    let data = |name: &str| fixture("data").join(name);
    let lines = || JsonLines::<Row>::open(data("jsonl")).unwrap().repeat();
    let shuffled = || lines().shuffle().window_bytes(100);
    let draw = |(row, mut rng): (Row, feedrail::Rng)| (row.n, rng.range(0..100));
    assert_continues("reader-windows", shuffled().pipeline().with_rng().map(draw));
    assert_continues("reader-one-window", lines().shuffle().pipeline());
    let blocks = lines().shuffle().block_bytes(40).interleave(3);
    assert_continues("reader-blocks", blocks.pipeline());
    assert_continues(
        "reader-split",
        shuffled().split(0.7, 3).unwrap().0.pipeline(),
    );
    let rank = Rank::new(1, 2).unwrap();
    assert_continues("reader-shard", shuffled().shard(rank).pipeline().batch(2));
    let lanes = feedrail::lanes(4, rank, |lane| {
        feedrail::ok(shuffled().lane(lane).pipeline())
    });
    assert_continues("reader-lanes", lanes.unwrap());

    let table = || {
        Parquet::open(data("table.parquet"))
            .unwrap()
            .shuffle()
            .repeat()
    };
    let tensors = |table: Parquet<_>| {
        let batches = table.tensors(2, Select::<u32>::column("n")).unwrap();
        batches.shuffle_window(6).map(Tensor::into_vec)
    };
    assert_continues("reader-tensors", tensors(table()));
    assert_continues("reader-tensors-shard", tensors(table().shard(rank)));

    let mut upgraded = lines().shuffle().pipeline();
    upgraded.restore(&saved("blocks").upgrade_order()).unwrap();
    assert_continues("reader-upgraded", upgraded);
}

#[test]
fn joins_states_and_skips() {
    let plan = |len: u64| numbers(len).shuffle().epochs(9).pipeline();
    assert_continues(
        "chain",
        feedrail::chain([plan(1), plan(4)]).epochs(3).seed(2),
    );
    assert_continues(
        "interleave",
        feedrail::interleave([plan(2), plan(9), plan(4)]),
    );
    let flawed = plan(3).try_map(failing(|n| n == 1));
    assert_continues(
        "zip",
        feedrail::zip(plan(6), flawed)
            .until_one_ends()
            .in_any_order()
            .skip_errors(99),
    );

    let counted = plan(6).skip_first(8).with_index();
    let rising = counted.filter_with_state(0, |last, (n, _)| std::mem::replace(last, *n) < *n + 3);
    let totals = rising.map_with_state((0, String::new()), |(sum, _), (n, index)| {
        *sum += n * index;
        *sum
    });
    assert_continues("states", totals);
}
