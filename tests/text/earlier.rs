//! Runs that `234e451` saved go on with the ids that they began with. Never change a fixture.

use feedrail::prelude::*;
use feedrail::{ErrorKind, Tokenizer};

use crate::assert_fails;
use crate::common::take;
use crate::models::{SMALL, bert, unigram};

#[derive(serde::Deserialize)]
struct Fixture {
    checkpoint: Checkpoint,
    then: Vec<Vec<u32>>,
}

fn texts() -> Pipeline<impl Resume<Item = String>> {
    let text = |n| format!("hello {n} <|endoftext|> old</s> [SEP] world");
    InMemory::from_iter((0..30).map(text))
        .shuffle()
        .epochs(9)
        .pipeline()
}

fn rows(tokenizer: &Tokenizer) -> Pipeline<impl Resume<Item = Vec<u32>> + use<>> {
    let rows = texts().tokenize(tokenizer).pack(16, 0);
    rows.map(|row| row.tokens().to_vec())
}

/// The rule must also last through a checkpoint that today's code saves.
#[track_caller]
fn assert_continues<S: Resume<Item = Vec<u32>>>(name: &str, pipeline: impl Fn() -> Pipeline<S>) {
    let root = env!("CARGO_MANIFEST_DIR");
    let text = std::fs::read(format!("{root}/tests/text/fixtures/version-1-{name}.json")).unwrap();
    let Fixture {
        mut checkpoint,
        then,
    } = serde_json::from_slice(&text).unwrap();
    assert_eq!(then.len(), 10);
    for expected in then.chunks(5) {
        let mut pipeline = pipeline();
        pipeline.restore(&checkpoint).unwrap();
        assert_eq!(take(&mut pipeline, 5), expected, "{name}");
        checkpoint = pipeline.checkpoint();
    }
}

#[test]
fn a_stored_run_keeps_its_ids() {
    let small = Tokenizer::open(SMALL).unwrap();
    for (name, tokenizer) in [
        ("no-frame", bert()),
        ("no-separator", small.clone()),
        ("unknown-end", small.clone().end_with(50256)),
        ("parsed", small.parse_special_tokens().start_with(0)),
        ("unigram", unigram().end_with(0)),
    ] {
        assert_continues(name, || rows(&tokenizer));
    }
}

#[test]
fn a_run_that_encodes_in_a_closure_restores_with_the_upgrade_step() {
    let encoded = |tokenizer: Tokenizer| {
        let identity = tokenizer.identity();
        texts()
            .try_map(move |text| tokenizer.encode(&text))
            .version(&identity)
    };
    let upgraded = || encoded(bert().without_special_tokens().special_tokens_as_text());
    assert_continues("closure", upgraded);
    let refused = encoded(bert()).restore(&upgraded().checkpoint());
    assert_fails(refused, ErrorKind::Checkpoint, &["another pipeline"]);
}
