//! A run that began under the earlier rules goes on under them, until it is moved to today's.

use std::path::Path;

use feedrail::formats::{JsonLines, Parquet, Select};
use feedrail::prelude::*;
use serde_json::{Value, json};

use crate::common::resume::through_json;
use crate::common::*;

#[derive(Clone, serde::Serialize, serde::Deserialize)]
struct Row {
    n: u32,
}

fn fixture(name: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/resume/fixtures")
        .join(name)
}

fn stored(name: &str) -> (Checkpoint, Value) {
    let text = std::fs::read_to_string(fixture(&format!("version-1-{name}.json"))).unwrap();
    let mut file: Value = serde_json::from_str(&text).unwrap();
    (
        serde_json::from_value(file["checkpoint"].take()).unwrap(),
        file["then"].take(),
    )
}

fn lines() -> JsonLines<Row> {
    JsonLines::open(fixture("data/jsonl"))
        .unwrap()
        .shuffle()
        .repeat()
}

#[test]
fn the_checkpoint_supplies_the_settings_that_a_program_no_longer_needs() {
    feedrail::print_warnings(false);
    let ((saved, then), mut today) = (stored("blocks"), lines().pipeline());
    today.restore(&saved).unwrap();
    assert_eq!(today.checkpoint(), saved);
    assert_eq!(json!(take(&mut today, 20)), then);
    assert!(warned(&["Checkpoint::upgrade_order"]));
    assert_mentions(
        &lines()
            .interleave(4)
            .pipeline()
            .restore(&saved)
            .unwrap_err(),
        &["interleave"],
    );

    // A failed restore, or one of a newer checkpoint, leaves today's order.
    let mut other = lines().pipeline().seed(1);
    let fresh = other.checkpoint();
    assert!(other.restore(&saved).is_err() && other.checkpoint() == fresh);
    today.restore(&lines().pipeline().checkpoint()).unwrap();
    assert_eq!(
        json!(take(&mut today, 40)),
        json!(take(&mut lines().pipeline(), 40))
    );
}

#[test]
fn an_upgrade_takes_effect_at_the_next_pass_and_is_remembered() {
    feedrail::print_warnings(false);
    let (saved, build) = (stored("blocks").0, || lines().pipeline().map(|row| row.n));
    let (mut old, mut new) = (build(), build());
    old.restore(&saved).unwrap();
    new.reset(1).unwrap();
    let rest = Vec::from_iter(old.epoch().blocking().map(Result::unwrap));
    let expected = [rest.clone(), take(&mut new, 50)].concat();
    assert_ne!(take(&mut old, 50), expected[rest.len()..]);

    let (mut unbroken, mut saved) = (build(), saved.upgrade_order());
    unbroken.restore(&saved).unwrap();
    assert_eq!(take(&mut unbroken, expected.len() as u64), expected);
    for &expected in &expected {
        let mut restored = build();
        restored.restore(&saved).unwrap();
        assert_eq!(take(&mut restored, 1), [expected]);
        saved = through_json(&restored.checkpoint());
    }
    assert_mentions(
        &lines().blocks().pipeline().restore(&saved).unwrap_err(),
        &["`blocks`"],
    );
}

#[test]
fn lanes_of_tensors_are_upgraded_too() {
    feedrail::print_warnings(false);
    let build = || {
        let lane = |lane| {
            let table = Parquet::open(fixture("data/table.parquet"))?
                .shuffle()
                .repeat()
                .lane(lane);
            feedrail::ok(
                table
                    .tensors(2, Select::<u32>::column("n"))?
                    .map(Tensor::into_vec),
            )
        };
        feedrail::lanes(2, Rank::default(), lane).unwrap()
    };
    let ((saved, then), mut old, mut new) = (stored("tensors"), build(), build());
    old.restore(&saved).unwrap();
    assert_eq!(json!(take(&mut old, 20)), then);
    new.restore(&saved.upgrade_order()).unwrap();
    take(&mut new, 21);
    let mut restored = build();
    restored.restore(&through_json(&new.checkpoint())).unwrap();
    let later = take(&mut new, 60);
    assert_eq!(take(&mut restored, 60), later);
    // Under the earlier rule, the first lane only ever had the first half of the rows.
    assert!(later.iter().step_by(2).flatten().any(|&n| n >= 10));
}
