//! Checkpoints over files in which today's readers find other records.
//!
//! The earlier rule's own code wrote the fixtures. Never change one, its data, or its pipeline.

use feedrail::formats::{JsonLines, Sample, WebDataset};
use feedrail::prelude::*;
use serde_json::Value;
use tempfile::TempDir;

use crate::released::assert_continues;

/// A shard in which every fourth sample has only links, and each one after those has a link too.
fn shard_with_links(folder: &TempDir) -> WebDataset {
    let mut archive = tar::Builder::new(Vec::new());
    for (key, field) in (0..40).flat_map(|key| [(key, "cls"), (key, "jpg")]) {
        let (mut header, name) = (tar::Header::new_gnu(), format!("{key}.{field}"));
        header.set_size(0);
        if key % 4 == 1 || (key % 4, field) == (2, "cls") {
            header.set_entry_type(tar::EntryType::Link);
            archive.append_link(&mut header, name, "0.jpg").unwrap();
        } else {
            archive.append_data(&mut header, name, &b""[..]).unwrap();
        }
    }
    let path = folder.path().join("a.tar");
    std::fs::write(&path, archive.into_inner().unwrap()).unwrap();
    WebDataset::open(path).unwrap()
}

fn outline(sample: Sample) -> String {
    format!("{} has {}", sample.key(), sample.fields().count())
}

fn one_line_lists(folder: &TempDir) -> JsonLines<Value> {
    for n in 0..12 {
        let list = format!("[{n}, \"a\", \"b\"]");
        std::fs::write(folder.path().join(format!("{n:02}.json")), list).unwrap();
    }
    JsonLines::open(folder.path()).unwrap()
}

#[test]
fn links_stay_out_of_a_run_that_began_without_them() {
    let folder = tempfile::tempdir().unwrap();
    let shard = shard_with_links(&folder);
    let lane = |lane| feedrail::ok(shard.clone().lane(lane).pipeline().map(outline));
    let lanes = feedrail::lanes(3, Rank::default(), lane);
    assert_continues("links-lanes", lanes.unwrap());
    let share = shard.clone().shard_exactly_once(Rank::new(1, 2).unwrap());
    assert_continues("links-share", share.epochs(2).pipeline().map(outline));
    let indexed = std::sync::Arc::new(shard.indexed().unwrap().map(outline));
    let lane = |lane| feedrail::ok(indexed.clone().lane(lane).shuffle().pipeline());
    let lanes = feedrail::lanes(2, Rank::default(), lane);
    assert_continues("links-indexed", lanes.unwrap());
}

#[test]
fn a_list_on_one_line_stays_one_record() {
    let folder = tempfile::tempdir().unwrap();
    let lists = one_line_lists(&folder);
    let shuffled = lists.clone().shuffle().repeat().pipeline();
    assert_continues("lists-shuffled", shuffled.shuffle(4));
    assert_continues("lists-in-order", lists.clone().epochs(3).pipeline());
    let loaded = lists.loaded(1 << 20).unwrap();
    assert_continues("lists-loaded", loaded.shuffle().repeat().pipeline());
}

#[test]
fn so_does_an_object_around_a_list() {
    let folder = tempfile::tempdir().unwrap();
    for n in 0..5 {
        let page = format!("{{\"data\": [{{\"n\": {n}}}]}}");
        std::fs::write(folder.path().join(format!("{n}.json")), page).unwrap();
    }
    let pages = JsonLines::<Value>::open(folder.path()).unwrap();
    assert_continues("wrappers", pages.repeat().pipeline());
}
