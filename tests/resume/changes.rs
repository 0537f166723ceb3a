//! Each change that a restore may allow: when it takes effect, and what is still refused.

use feedrail::prelude::*;

use crate::common::resume::{assert_resumes_everywhere, through_json};
use crate::common::*;

fn source(name: &str, weight: f64) -> (&str, Pipeline<impl Resume<Item = u64> + use<>>, f64) {
    let first = 1000 * name.len() as u64;
    let numbers = InMemory::from_iter(first..first + 900);
    (name, numbers.in_order().repeat().pipeline(), weight)
}

fn mixed(weights: &[(&str, f64)]) -> Pipeline<impl Resume<Item = u64> + use<>> {
    feedrail::mix(weights.iter().map(|&(name, weight)| source(name, weight)))
}

fn saved_after<S: Resume>(mut pipeline: Pipeline<S>, steps: u64) -> Checkpoint {
    take(&mut pipeline, steps);
    through_json(&pipeline.checkpoint())
}

#[test]
fn new_weights_hold_once_the_shuffle_buffers_group_is_over() {
    let saved = saved_after(mixed(&[("a", 1.0)]).shuffle(10), 23);
    let mut changed = mixed(&[("bb", 1.0), ("a", 0.0)]).shuffle(10);
    changed.restore(&saved.allow_mix_change()).unwrap();
    assert!(warned(&["changes after step 23", "weighting", "bb"]));
    let items = take(&mut changed, 17);
    assert!(items[..7].iter().all(|n| (1020..1030).contains(n)));
    assert!(items[7..].iter().all(|n| (2000..2010).contains(n)));
}

#[test]
fn the_order_of_the_sources_is_no_change() {
    let mut first = mixed(&[("a", 1.0), ("bb", 3.0)]);
    take(&mut first, 40);
    let mut second = mixed(&[("bb", 3.0), ("a", 1.0)]);
    second.restore(&first.checkpoint()).unwrap();
    assert_eq!(take(&mut second, 50), take(&mut first, 50));
    assert_eq!(second.mixed(), [first.mixed()[1], first.mixed()[0]]);
}

#[test]
fn a_change_needs_its_own_permission_and_lets_no_other_pass() {
    let rows = |weights: &[(&str, f64)], len| mixed(weights).map(|n| vec![n; 3]).pack(len, 0);
    let saved = saved_after(rows(&[("a", 1.0), ("bb", 1.0)], 8), 5);
    let (mix, length) = (
        saved.clone().allow_mix_change(),
        saved.clone().allow_row_length_change(),
    );
    let mut both = rows(&[("a", 2.0), ("bb", 1.0)], 9);
    assert_mentions(
        &both.restore(&mix).unwrap_err(),
        &["allow_row_length_change"],
    );
    assert_mentions(&both.restore(&length).unwrap_err(), &["allow_mix_change"]);
    let all = mix.allow_row_length_change().allow_appended_files();
    both.restore(&all).unwrap();

    let mut reseeded = rows(&[("a", 2.0), ("bb", 1.0)], 8).seed(1);
    assert_mentions(&reseeded.restore(&all).unwrap_err(), &["seed"]);
    let refusal = rows(&[("a", 1.0)], 8).restore(&all).unwrap_err();
    assert_mentions(&refusal, &["bb", "weight of zero"]);
    let shorter = ("bb", numbers(7).pipeline().boxed_resumable(), 1.0);
    let (name, kept, _) = source("a", 1.0);
    let other_data = feedrail::mix([(name, kept.boxed_resumable(), 3.0), shorter]);
    let refusal = other_data.map(|n| vec![n; 3]).pack(8, 0).restore(&all);
    assert_mentions(&refusal.unwrap_err(), &["bb", "900", "7"]);
}

#[test]
fn a_new_length_goes_on_from_the_next_token() {
    let rows = |len| {
        let documents = numbers(20).pipeline().map(|n| list(7 * n..7 * n + 7));
        documents.pack(len, 0).map(|row| row.tokens().to_vec())
    };
    let saved = saved_after(rows(5), 3).allow_row_length_change();
    for len in [2, 11] {
        let mut changed = rows(len as usize);
        changed.restore(&saved).unwrap();
        assert_eq!(take(&mut changed, 1), [list(15..15 + len)]);
    }
}

#[test]
fn rows_that_are_packed_already_cannot_get_shorter() {
    let rows = |len| {
        numbers(99)
            .pipeline()
            .map(|n| vec![n; 3])
            .pack_whole(len, 0)
    };
    let saved = saved_after(rows(6), 3).allow_row_length_change();
    assert_mentions(&rows(5).restore(&saved).unwrap_err(), &["rows of 6 tokens"]);
    rows(7).restore(&saved).unwrap();
}

#[test]
fn a_mix_with_ramps_and_sizes_resumes_everywhere() {
    let build = || {
        let source = |name, len| (name, numbers(len).shuffle().pipeline(), 1.0);
        let mixed = feedrail::mix([source("a", 20), source("b", 9)]);
        let ramped = mixed.weigh_by(|&n| n as usize).ramp("b", 20..90, 9.0);
        ramped.drain_all().shuffle(4).batch(2)
    };
    assert_eq!(assert_resumes_everywhere(build).concat().len(), 29);
}

#[cfg(feature = "formats")]
#[test]
fn appended_files_follow_the_pass_and_then_join_the_shuffle() {
    use feedrail::formats::TextLines;

    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str| std::fs::write(folder.path().join(name), name).unwrap();
    let open = || {
        let lines = TextLines::open(folder.path()).unwrap();
        lines.shuffle().epochs(6).pipeline()
    };
    ["b.txt", "c.txt", "d.txt"].into_iter().for_each(write);
    let (saved, unchanged) = (saved_after(open(), 1), all(open()));
    write("e.txt");
    let refusal = open().restore(&saved).unwrap_err();
    assert_mentions(&refusal, &["allow_appended_files"]);

    let (saved, mut longer) = (saved.allow_appended_files(), open());
    longer.restore(&saved).unwrap();
    assert_eq!(take(&mut longer, 2), unchanged[1..3]);
    assert_eq!(take(&mut longer, 1), ["e.txt"]);
    let later = drain(&mut longer);
    let places = later
        .chunks(4)
        .map(|pass| pass.iter().position(|line| line == "e.txt"));
    let places = Vec::from_iter(places.map(Option::unwrap));
    assert!(places.len() == 5 && places != [3; 5], "{later:?}");

    write("a.txt");
    assert_mentions(&open().restore(&saved).unwrap_err(), &["file list"]);
}

#[cfg(feature = "formats")]
#[test]
fn token_files_take_additions_and_name_each_document() {
    use feedrail::formats::{TokenWidth, Tokens};

    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, ids: &[u16]| {
        let bytes = Vec::from_iter(ids.iter().flat_map(|id| id.to_le_bytes()));
        std::fs::write(folder.path().join(name), bytes).unwrap();
    };
    let tokens = || Tokens::open(folder.path(), TokenWidth::U16).unwrap();
    let documents = || tokens().documents::<u16>(0).unwrap();
    let shuffled = || documents().shuffle().epochs(2).pipeline();
    let windows = |len| tokens().windows::<u16>(len).unwrap().pipeline();
    write("a.bin", &[1, 0, 2, 0, 3, 3, 0]);
    let (saved, unchanged) = (saved_after(shuffled(), 1), all(shuffled()));
    let saved_windows = saved_after(windows(3), 2).allow_appended_files();

    write("b.bin", &[4, 0, 5]);
    let refusal = shuffled().restore(&saved).unwrap_err();
    assert_mentions(&refusal, &["allow_appended_files"]);
    let mut longer = shuffled();
    longer.restore(&saved.allow_appended_files()).unwrap();
    assert_eq!(longer.remaining(), Some(4 + 5));
    assert_eq!(take(&mut longer, 2), unchanged[1..3]);
    let mut added = take(&mut longer, 2);
    added.sort();
    assert_eq!(added, [vec![4, 0], vec![5]]);
    let mut longer_windows = windows(3);
    longer_windows.restore(&saved_windows).unwrap();
    assert_eq!(drain(&mut longer_windows), [[0, 4, 0]]);
    assert!(windows(2).restore(&saved_windows).is_err());

    // The last document has no end, so the next file would change it.
    write("c.bin", &[5, 0, 6, 0]);
    let saved = longer.checkpoint().allow_appended_files();
    assert_mentions(&shuffled().restore(&saved).unwrap_err(), &["identity"]);

    let backwards = documents().subset([5, 4, 3, 2]).unwrap();
    let places = all(backwards.pipeline().with_place()).into_iter();
    let places = places.map(|(_, place)| {
        let name = place.path().unwrap().file_stem().unwrap();
        format!("{}{}", name.display(), place.row().unwrap())
    });
    assert_eq!(Vec::from_iter(places), ["c0", "b1", "b0", "a2"]);
}

#[test]
fn skipped_steps_count_as_delivered() {
    let build = || numbers(10).pipeline().batch(2).prefetch(2);
    let (mut first, mut second) = (build(), build());
    assert_eq!(first.blocking_skip_steps(3).unwrap(), 3);
    second.restore(&first.checkpoint()).unwrap();
    assert_eq!(second.controller().step(), 3);
    assert_eq!(take(&mut second, 1), [[6, 7]]);
    assert_eq!(second.blocking_skip_steps(9).unwrap(), 1);
}
