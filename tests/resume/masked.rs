//! A masked document is not cut until the program chooses a rule, and choosing one loses nothing.

use feedrail::prelude::*;
use feedrail::{Document, Error, ErrorKind, Packed, PackedDataset, ResumablePipeline, TooLong};

use crate::common::resume::through_json;
use crate::common::*;
use crate::released::{assert_continues, saved};

const RULES: [TooLong; 3] = [TooLong::Split, TooLong::Truncate, TooLong::Drop];

/// Each token is the document's number. The loss is on its second half.
fn chat(number: u64, len: usize) -> Document<u32> {
    let mask = (0..len).map(|at| at >= len / 2).collect();
    let document = Document::new(vec![number as u32; len]);
    document.with_loss_mask(mask).unwrap()
}

fn text(number: u64, len: usize) -> Document<u32> {
    Document::new(vec![number as u32; len])
}

type Documents = InMemory<Document<u32>>;
type Rows = ResumablePipeline<Vec<u32>>;
type Build<'a> = &'a dyn Fn(Option<TooLong>) -> Rows;

fn tokens(rows: Pipeline<impl Resume<Item = Packed<u32>>>) -> Rows {
    rows.map(|row| row.tokens().to_vec()).boxed_resumable()
}

/// Packs rows of 5 with `pack_whole`, in groups of 4.
fn whole(documents: ResumablePipeline<Document<u32>>, rule: Option<TooLong>) -> Rows {
    let rows = documents.pack_whole(5, 0).group_size(4);
    tokens(
        rule.into_iter()
            .fold(rows, |rows, rule| rows.when_too_long(rule)),
    )
}

fn joined(documents: ResumablePipeline<Document<u32>>, rule: Option<TooLong>) -> Rows {
    let rows = documents.pack(5, 0);
    tokens(
        rule.into_iter()
            .fold(rows, |rows, rule| rows.when_too_long(rule)),
    )
}

fn planned(documents: &Documents, rule: Option<TooLong>) -> PackedDataset<Documents> {
    let len = |index| documents.load(index).unwrap().tokens().len();
    let rows = PackedDataset::new(documents.clone(), (0..documents.len()).map(len), 5, 0).unwrap();
    rule.into_iter().fold(rows, PackedDataset::when_too_long)
}

fn read(documents: &Documents) -> ResumablePipeline<Document<u32>> {
    documents.clone().pipeline().boxed_resumable()
}

/// Documents 1 to 60. Number 41 is a chat of 9 tokens, and every seventh is a text of 7.
fn one_long_chat() -> Documents {
    let document = |number| match number {
        41 => chat(number, 9),
        _ if number % 7 == 0 => text(number, 7),
        _ => chat(number, 2 + number as usize % 3),
    };
    (1..=60).map(document).collect()
}

fn count(rows: &[Vec<u32>], number: u32) -> usize {
    rows.iter().flatten().filter(|&&id| id == number).count()
}

#[track_caller]
fn assert_refused(error: &Error, parts: &[&str]) {
    assert_eq!(error.kind(), ErrorKind::Config, "{error}");
    assert_mentions(error, parts);
}

#[test]
fn a_long_chat_ends_pack_whole_and_cannot_be_skipped() {
    let rows = whole(read(&one_long_chat()), None);
    let (before, error) = until_error(&mut rows.skip_errors(99));
    let parts = [
        "pack_whole: sample 40",
        "9 tokens",
        "row of 5",
        "when_too_long",
    ];
    assert_refused(&error, &parts);
    assert_eq!((count(&before, 35), count(&before, 41)), (7, 0));
}

#[test]
fn a_short_chat_at_the_end_of_a_row_ends_pack() {
    let documents = InMemory::new(vec![chat(1, 3), chat(2, 2), chat(3, 3), chat(4, 3)]);
    let mut rows = joined(read(&documents), None).skip_errors(99);
    let (before, error) = until_error(&mut rows);
    assert_eq!(before, [[1, 1, 1, 2, 2]]);
    assert_refused(&error, &["pack: sample 3", "3 tokens", "row of 5"]);
    assert_mentions(&error, &["`pack_whole`", "when_too_long(TooLong::Split)"]);

    let mut cutting = joined(read(&documents), Some(TooLong::Split));
    cutting.restore(&through_json(&rows.checkpoint())).unwrap();
    assert_eq!(all(cutting), [[3, 3, 3, 4, 4], [4, 0, 0, 0, 0]]);
    for rule in [TooLong::Truncate, TooLong::Drop] {
        let error = error_of(joined(read(&documents), Some(rule)));
        assert_refused(&error, &["only `TooLong::Split`", "`pack_whole`"]);
    }
}

#[test]
fn a_document_with_a_loss_on_every_token_is_split() {
    let flagged = text(2, 8).with_loss_mask(vec![true; 8]).unwrap();
    let documents = InMemory::new(vec![chat(3, 5), text(1, 7), flagged]);
    for rows in [
        whole(read(&documents), None),
        joined(read(&documents), None),
        tokens(planned(&documents, None).pipeline()),
    ] {
        let rows = all(rows);
        assert_eq!([1, 2, 3].map(|number| count(&rows, number)), [7, 8, 5]);
    }
}

#[test]
fn a_restored_run_still_stops_at_a_long_chat() {
    let documents = one_long_chat();
    let mut first = whole(read(&documents), None);
    take(&mut first, 3);
    let mut second = whole(read(&documents), None);
    second.restore(&through_json(&first.checkpoint())).unwrap();
    assert_eq!(until_error(&mut second).0, until_error(&mut first).0);
}

/// A text that was split before the checkpoint, or in what a restore reads again, stays split.
#[test]
fn a_rule_that_is_added_at_any_step_loses_and_repeats_nothing() {
    let documents = one_long_chat();
    // Its tokens count as padding, and it never gets a rule.
    let other = InMemory::new(vec![text(0, 7); 3]);
    let alone = |rule| whole(read(&documents), rule);
    let builds: [Build<'_>; 3] = [
        &alone,
        &|rule| alone(rule).shuffle(9).prefetch(2).boxed_resumable(),
        &|rule| {
            let sources = [(alone(rule), 9.0), (whole(read(&other), None), 1.0)];
            let mixed = feedrail::mix(sources).drain_all().boxed_resumable();
            mixed.shuffle(9).boxed_resumable()
        },
    ];
    let outcomes = || RULES.into_iter().zip([9, 5, 0]);
    let with_each = |build| outcomes().map(move |outcome| (build, outcome));
    for (build, (rule, kept)) in builds.into_iter().flat_map(with_each) {
        let steps = until_error(&mut build(None)).0.len();
        assert!(steps > 20);
        for step in (0..=steps).rev().step_by(3) {
            let mut run = build(None);
            let mut rows = take(&mut run, step as u64);
            if step == steps {
                until_error(&mut run);
            }
            // Each is saved again at once, while the earlier groups are still being given.
            for _ in 0..3 {
                let saved = through_json(&run.checkpoint());
                run = build(Some(rule));
                run.restore(&saved).unwrap();
                rows.extend(take(&mut run, 1));
            }
            rows.extend(drain(&mut run));
            for number in 1..=60 {
                let found = count(&rows, number);
                let is_right = match number {
                    41 => found == kept,
                    42 | 49 | 56 => found == kept.min(7),
                    _ if number % 7 == 0 => found == kept.min(7) || found == 7,
                    _ => found == 2 + number as usize % 3,
                };
                assert!(is_right, "{rule:?} at {step}: {found} tokens of {number}");
            }
        }
    }
}

#[test]
fn a_rule_and_longer_rows_can_come_together_and_the_rule_is_then_fixed() {
    let documents = one_long_chat();
    let mut first = whole(read(&documents), None);
    let mut rows = take(&mut first, 5);
    let longer = |rule| {
        let rows = read(&documents).pack_whole(8, 0).group_size(4);
        tokens(rows.when_too_long(rule))
    };
    let mut second = longer(TooLong::Truncate);
    let saved = first.checkpoint();
    assert_mentions(&second.restore(&saved).unwrap_err(), &["row length"]);
    second.restore(&saved.allow_row_length_change()).unwrap();
    let saved = second.checkpoint();
    rows.extend(all(second));
    assert_eq!([7, 41, 42].map(|number| count(&rows, number)), [7, 8, 7]);
    let refusal = longer(TooLong::Drop).restore(&saved).unwrap_err();
    assert_mentions(&refusal, &["was truncate and is now drop"]);
}

#[test]
fn lanes_take_a_rule_unless_their_rows_are_regrouped() {
    let document = |number| chat(number, if number == 41 { 9 } else { 3 });
    let documents = InMemory::from_iter((1..=60).map(document));
    let build = |rule| {
        let lanes = feedrail::lanes(2, Rank::default(), |lane| {
            let share = documents.clone().lane(lane).pipeline();
            feedrail::ok(whole(share.boxed_resumable(), rule))
        });
        lanes.unwrap()
    };
    for rule in RULES {
        let mut first = build(None);
        let (mut rows, error) = until_error(&mut first);
        assert_refused(&error, &["lane 0", "9 tokens"]);
        let mut second = build(Some(rule));
        second.restore(&through_json(&first.checkpoint())).unwrap();
        rows.extend(take(&mut second, 99));
        assert_eq!(rows, take(&mut build(Some(rule)), rows.len() as u64));
    }

    let mut first = build(None).shuffle(6);
    until_error(&mut first);
    let restore = |rule| build(Some(rule)).shuffle(6).restore(&first.checkpoint());
    restore(TooLong::Split).unwrap();
    let refusal = restore(TooLong::Drop).unwrap_err();
    assert_mentions(&refusal, &["only `TooLong::Split`", "several lanes"]);
}

#[test]
fn a_data_set_is_refused_at_the_start_and_loads_only_long_documents_to_know() {
    let (documents, loads) = (one_long_chat(), Counter::default());
    let rows = || {
        let len = |index| documents.load(index).unwrap().tokens().len();
        let counted = documents.clone().map(loads.tap());
        PackedDataset::new(counted, (0..60).map(len), 5, 0).unwrap()
    };
    drop(rows().when_too_long(TooLong::Split).pipeline());
    assert_eq!(loads.get(), 0);

    let (refused, parts) = (rows(), ["document 40: a document of 9 tokens", "row of 5"]);
    let (train, _) = refused.clone().split(0.5, 1).unwrap();
    let mut later = feedrail::chain([
        whole(read(&documents), Some(TooLong::Drop)),
        tokens(train.pipeline()),
    ]);
    assert_refused(&later.start().unwrap_err(), &parts);
    assert_mentions(&refused.load(0).unwrap_err(), &parts);
    assert_eq!(loads.get(), 6);

    let plain = InMemory::new(vec![vec![1u32; 9]]).map(loads.tap());
    drop(PackedDataset::new(plain, [9], 5, 0).unwrap().pipeline());
    assert_eq!(loads.get(), 6);
}

#[test]
fn a_long_chat_that_failed_to_load_at_the_start_is_refused_in_its_row() {
    let loads = Counter::default();
    let flaky = feedrail::from_fn(1, move |_| match loads.bump() {
        0 => Err("not yet"),
        _ => Ok(chat(1, 9)),
    });
    let mut rows = tokens(PackedDataset::new(flaky, [9], 5, 0).unwrap().pipeline());
    rows.start().unwrap();
    assert_refused(&error_of(rows), &["document 0", "9 tokens"]);
}

#[test]
fn the_checkpoint_of_a_refused_data_set_restores_with_any_rule_but_not_without() {
    let build = |rule| tokens(planned(&one_long_chat(), rule).shuffle().pipeline());
    let mut first = build(None);
    assert!(until_error(&mut first).0.is_empty());
    let saved = through_json(&first.checkpoint());
    assert_refused(
        &build(None).restore(&saved).unwrap_err(),
        &["when_too_long"],
    );
    for rule in RULES.map(Some) {
        assert!(build(rule).seed(1).restore(&saved).is_err());
        let mut second = build(rule);
        second.restore(&saved).unwrap();
        assert_eq!(all(second), all(build(rule)));
    }
}

#[test]
fn truncating_away_all_of_a_chats_loss_warns() {
    let rule = Some(TooLong::Truncate);
    let documents = InMemory::new(vec![chat(1, 9), chat(2, 10)]);
    assert_eq!(count(&all(whole(read(&documents), rule)), 2), 5);
    assert!(warned(&[
        "sample 1",
        "keeps 5 of this document's 10 tokens"
    ]));
    all(tokens(planned(&documents, rule).pipeline()));
    assert!(warned(&[
        "document 1",
        "keeps 5 of this document's 10 tokens"
    ]));
    assert!(!warned(&["keeps 5 of this document's 9 tokens"]));
}

#[cfg(feature = "formats")]
#[test]
fn the_error_names_the_file_and_the_record() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("chats.jsonl");
    std::fs::write(&path, "5\n5\n9\n").unwrap();
    let lengths = || feedrail::formats::JsonLines::<usize>::open(&path).unwrap();
    let documents = || {
        lengths()
            .pipeline()
            .map(|len| chat(1, len))
            .boxed_resumable()
    };
    for rows in [whole(documents(), None), joined(documents(), None)] {
        let error = error_of(rows);
        let place = error.place().unwrap();
        assert_eq!((place.path(), place.line()), (Some(&*path), Some(3)));
    }
    let documents = lengths().indexed().unwrap().map(|len| chat(1, len));
    let rows = PackedDataset::new(documents, [5, 5, 9], 5, 0).unwrap();
    assert_refused(&error_of(rows.pipeline()), &["chats.jsonl", "row 2"]);
}

/// The checkpoint names the list that was refused, which the restore must not go back to.
#[cfg(feature = "formats")]
#[test]
fn the_checkpoint_of_a_refused_reader_restores_over_todays_files() {
    use feedrail::formats::{Files, JsonLines};

    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("train.jsonl"), "1\n").unwrap();
    std::fs::write(folder.path().join("test.jsonl"), "2\n").unwrap();
    let files = || Files::find(folder.path()).unwrap();
    let open = |files: Files| JsonLines::<usize>::open(files).unwrap().pipeline();
    let mut mended = open(files().split("train").unwrap());
    mended.restore(&open(files()).checkpoint()).unwrap();
    assert_eq!(all(mended), [1]);
}

/// These fixtures were saved when masked documents were split with no rule. Never change them.
#[test]
fn a_stored_run_goes_on_splitting() {
    let chats = InMemory::from_iter((0..40).map(|number| chat(number, 2 + number as usize % 7)));
    let shuffled = || {
        chats
            .clone()
            .shuffle()
            .repeat()
            .pipeline()
            .boxed_resumable()
    };
    let in_lanes = |rule| {
        let lanes = feedrail::lanes(4, Rank::new(1, 2).unwrap(), |lane| {
            let share = chats.clone().lane(lane).shuffle().repeat().pipeline();
            feedrail::ok(whole(share.boxed_resumable(), rule))
        });
        lanes.unwrap().boxed_resumable()
    };
    let builds: [(&str, Build<'_>); 4] = [
        ("masked-pack", &|rule| joined(shuffled(), rule)),
        ("masked-pack-whole", &|rule| whole(shuffled(), rule)),
        ("masked-lanes", &in_lanes),
        ("masked-packed-dataset", &|rule| {
            let rows = planned(&chats, rule).global_batch(4);
            tokens(rows.shuffle().repeat().pipeline())
        }),
    ];
    for (name, build) in builds {
        assert_refused(&error_of(build(None)), &["loss mask"]);
        assert_continues(name, build(None));
        assert_continues(name, build(Some(TooLong::Split)));

        let stored = saved(name);
        assert!(build(Some(TooLong::Drop)).restore(&stored).is_err());
        let (mut first, mut second) = (build(None), build(None));
        first.restore(&stored).unwrap();
        take(&mut first, 30);
        second.restore(&through_json(&first.checkpoint())).unwrap();
        assert_eq!(take(&mut second, 99), take(&mut first, 99), "{name}");
    }
    for cause in ["longer than a row", "at the end of a row", ": document "] {
        assert!(warned(&["goes on splitting masked documents", cause]));
    }
}
