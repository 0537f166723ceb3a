//! Samples that must stay with their partners in a zip, or stay held out.

use feedrail::prelude::*;
use feedrail::{ResumablePipeline, zip};

use crate::common::*;

fn known(len: u64, epochs: u64) -> ResumablePipeline<u64> {
    numbers(len).epochs(epochs).pipeline().boxed_resumable()
}

fn unknown(len: u64, epochs: u64) -> ResumablePipeline<u64> {
    known(len, epochs).filter(|_| true).boxed_resumable()
}

fn shuffled(len: u64, epochs: u64) -> ResumablePipeline<u64> {
    let plan = numbers(len).shuffle().epochs(epochs);
    plan.pipeline().boxed_resumable()
}

#[test]
fn finite_inputs_of_unequal_length_are_refused() {
    let refusal = zip(known(3, 1), known(4, 1)).start().unwrap_err();
    assert_mentions(
        &refusal,
        &["has 3 items, and the second 4", "until_one_ends()"],
    );
    for (first, second, epochs, cause) in [
        (3, 4, 1, "the second input is longer"),
        (4, 3, 1, "the first input is longer"),
        (3, 4, 5, "epochs differ"),
        (4, 3, 5, "epochs differ"),
    ] {
        let build = || zip(unknown(first, epochs), unknown(second, epochs));
        let (pairs, error) = until_error(&mut build());
        assert_eq!(pairs, [(0, 0), (1, 1), (2, 2)]);
        assert_mentions(&error, &[cause, "until_one_ends()"]);
        assert_eq!(all(build().until_one_ends()).len() as u64, 3 * epochs);
    }
    let batched = zip(known(7, 1).batch(4), known(6, 1).batch(4));
    assert_mentions(&error_of(batched), &["last batches", "until_one_ends()"]);
    assert_eq!(all(zip(unknown(3, 2), unknown(3, 2))).len(), 6);
    assert_eq!(all(zip(unknown(3, 2), unknown(2, u64::MAX))).len(), 6);
    assert_eq!(all(zip(known(3, 1), (0..).pipeline())).len(), 3);
    let in_a_lane = feedrail::lanes(1, Rank::default(), |_| {
        feedrail::ok(zip(known(3, 1), known(4, 1)))
    });
    assert_mentions(&error_of(in_a_lane.unwrap()), &["until_one_ends()"]);
}

#[test]
fn an_input_that_skips_bad_samples_is_refused() {
    let flawed = || known(4, 1).try_map(failing(|n| n == 1)).boxed_resumable();
    let mut early = zip(flawed().skip_errors(1).boxed_resumable(), known(4, 1));
    assert_mentions(&early.start().unwrap_err(), &["`skip_errors` after `zip`"]);
    let late = zip(flawed(), known(4, 1)).skip_errors(1);
    assert_eq!(all(late), [(0, 0), (2, 2), (3, 3)]);
}

#[cfg(feature = "formats")]
#[test]
fn readers_whose_order_goes_by_their_files_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.txt"), "a\nb\n").unwrap();
    let lines = || feedrail::formats::TextLines::open(folder.path()).unwrap();
    let share = |world_size| lines().shard_exactly_once(Rank::new(0, world_size).unwrap());
    for reader in [lines().interleave(2), share(2)] {
        let mut pairs = zip(reader.clone().pipeline(), reader.pipeline());
        assert_mentions(&pairs.start().unwrap_err(), &["its own files", "zip first"]);
    }
    assert_eq!(all(zip(share(1).pipeline(), share(1).pipeline())).len(), 2);
}

#[test]
fn shuffled_inputs_are_refused_unless_they_are_unrelated() {
    let buffered = || unknown(9, 1).shuffle(4).boxed_resumable();
    for (first, second) in [
        (shuffled(9, 1), shuffled(9, 1)),
        (shuffled(9, 1), known(9, 1)),
        (shuffled(9, 2), shuffled(9, u64::MAX)),
        (shuffled(9, u64::MAX), shuffled(8, u64::MAX)),
        (buffered(), buffered()),
    ] {
        let mut pairs = zip(first, second);
        assert_mentions(&pairs.start().unwrap_err(), &["zip first", "in_any_order"]);
        assert_eq!(take(&mut pairs.in_any_order(), 9).len(), 9);
    }
    assert_eq!(all(zip(shuffled(9, 1), shuffled(2, u64::MAX))).len(), 9);
    let pairs = all(zip(known(9, 1), known(9, 1)).shuffle(4));
    assert!(pairs.len() == 9 && pairs.iter().all(|(a, b)| a == b));
}

#[test]
fn skipping_does_not_hold_samples_out_of_several_epochs() {
    for samples in [known(9, 3), unknown(9, 3), shuffled(9, u64::MAX)] {
        let refusal = samples.skip_first(2).start().unwrap_err();
        assert_mentions(&refusal, &["skip_first(2)", "`split`", "only_once"]);
    }
    assert_eq!(all(known(9, 3).skip_first(2).only_once()).len(), 25);
    assert_eq!(all(known(9, 3).skip_first(9)).len(), 18);

    let held_out = all(shuffled(9, 1).take(2));
    let mut train = shuffled(9, 1).skip_first(2);
    assert!(drain(&mut train).iter().all(|n| !held_out.contains(n)));
    train.reset(1).unwrap();
    assert_mentions(&error_of(train), &["`split`"]);
    let mut in_order = known(9, 1).skip_first(2);
    in_order.reset(1).unwrap();
    assert_eq!(all(in_order), list(2..9));

    let chained = |input| feedrail::chain([input]).epochs(3);
    let (seen, refusal) = until_error(&mut chained(shuffled(9, 1).skip_first(2)));
    assert_eq!(seen.len(), 7);
    assert_mentions(&refusal, &["`split`"]);
    assert_eq!(
        all(chained(known(9, 1).skip_first(2))),
        list(2..9).repeat(3)
    );

    let mut begun = known(9, 3).skip_first(2).only_once();
    take(&mut begun, 1);
    let mut restored = known(9, 3).skip_first(2);
    restored.restore(&begun.checkpoint()).unwrap();
    assert_eq!(all(restored), all(begun));
}

#[cfg(feature = "formats")]
mod files {
    use feedrail::formats::{Array, Files, TextLines};

    use super::*;
    use crate::common::resume::assert_resumes_everywhere;

    struct Texts(tempfile::TempDir);

    impl Texts {
        fn new(left: &str, right: &str) -> Self {
            let folder = tempfile::tempdir().unwrap();
            std::fs::write(folder.path().join("left.txt"), left).unwrap();
            std::fs::write(folder.path().join("right.txt"), right).unwrap();
            Self(folder)
        }

        fn open(&self) -> [TextLines; 2] {
            ["left.txt", "right.txt"].map(|name| TextLines::open(self.0.path().join(name)).unwrap())
        }

        fn zipped(&self) -> ResumablePipeline<(String, String)> {
            let [left, right] = self.open().map(|lines| lines.epochs(2).pipeline());
            zip(left, right).boxed_resumable()
        }
    }

    /// Two files, how many pairs are right, and the blank line that spoils the rest.
    const SPOILT: [(&str, &str, usize, [&str; 2]); 4] = [
        ("a\n\nc\nd\n", "a\nb\nc\nd\n", 1, ["line 2 of", "left.txt"]),
        ("a\nb\nc\n", " \nb\nc\n", 0, ["line 1 of", "right.txt"]),
        (
            "a\nb\nc\n\ne\n",
            "a\nb\n\nd\ne\n",
            2,
            ["line 3 of", "right.txt"],
        ),
        (
            "a\n\nc\n\ne\n",
            "a\n\nc\nd\ne\n",
            2,
            ["line 4 of", "left.txt"],
        ),
    ];

    #[test]
    fn a_blank_line_on_one_side_is_an_error_before_any_wrong_pair() {
        for (left, right, good, place) in SPOILT {
            let texts = Texts::new(left, right);
            let mut zipped = texts.zipped();
            let (pairs, error) = until_error(&mut zipped);
            assert!(pairs.len() == good && pairs.iter().all(|(a, b)| a == b));
            assert_mentions(&error, &[place[0], place[1], "keep_blank_lines"]);
            let mut restored = texts.zipped();
            restored.restore(&zipped.checkpoint()).unwrap();
            assert_eq!(until_error(&mut restored).0, []);

            let [left, right] = texts.open().map(|lines| lines.pipeline().batch(3));
            assert_mentions(&error_of(zip(left, right)), &place);
            let [left, right] = texts.open().map(|lines| lines.keep_blank_lines().epochs(2));
            let kept = all(zip(left.pipeline(), right.pipeline()));
            assert!(
                kept.iter()
                    .all(|(a, b)| a == b || a.trim().is_empty() || b.trim().is_empty())
            );
        }
        let alike = Texts::new("\na\n\n\nb\n\n", "\na\n\n\nb\n");
        assert_eq!(assert_resumes_everywhere(|| alike.zipped()).len(), 4);
        let texts = Texts::new("a\n\nc\n", "");
        let [lines, _] = texts.open().map(TextLines::pipeline);
        assert_mentions(&error_of(zip(lines, known(3, 1))), &["line 2 of"]);
    }

    #[test]
    fn data_sets_with_a_blank_line_on_one_side_are_refused() {
        for (left, right, _, place) in SPOILT {
            let texts = Texts::new(left, right);
            let [left, right] = texts.open().map(|lines| lines.indexed().unwrap());
            assert_mentions(&left.zip(right).unwrap_err(), &place);
            let [left, right] = texts.open().map(|lines| lines.loaded(999).unwrap());
            assert_mentions(&left.zip(right).unwrap_err(), &place);
        }
        // A blank line that has no partner is rightly left out.
        for (left, right) in [("a\n\nb\n", "a\n\nb\n"), ("a\n\nb\n", "a\nb\n")] {
            let texts = Texts::new(left, right);
            let [left, right] = texts.open().map(|lines| lines.indexed().unwrap());
            assert_eq!(
                left.zip(right).unwrap().load(1).unwrap(),
                ("b".into(), "b".into())
            );
        }
    }

    #[test]
    fn numbered_files_that_a_listing_puts_out_of_order_are_refused() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(format!("{name}-idx1-ubyte"));
        let write = |name: &str, rows: &[u8]| {
            let header = [0, 0, 8, 1, 0, 0, 0, rows.len() as u8];
            std::fs::write(path(name), [&header, rows].concat()).unwrap();
        };
        for part in 0..12 {
            write(&format!("x_{part}"), &[part]);
            write(&format!("z_{part}"), &[part]);
        }
        write("y", &Vec::from_iter(0..12));
        let open = |name: &str| Array::<u8>::open(path(name)).unwrap();
        let parts = [
            "x_11-idx1-ubyte is listed before",
            "x_2-idx1",
            "{0..11}",
            "from_paths",
        ];
        assert_mentions(&open("x_*").zip(open("y")).unwrap_err(), &parts);
        assert_mentions(&open("z_{0..11}").zip(open("x_*")).unwrap_err(), &parts);
        let mut streamed = zip(open("x_*").pipeline(), open("y").pipeline());
        assert_mentions(&streamed.start().unwrap_err(), &parts);
        for (left, right) in [("x_{0..11}", "y"), ("x_*", "z_*")] {
            let pairs = all(open(left).zip(open(right)).unwrap().pipeline());
            assert!(pairs.len() == 12 && pairs.iter().all(|(a, b)| a == b));
        }
        // A list that names each file keeps the order, and the identity, of the listing.
        let named = Files::from_paths(Files::find(path("x_*")).unwrap().paths()).unwrap();
        let named = Array::<u8>::open(named).unwrap();
        assert_eq!(named.identity(), open("x_*").identity());
        assert_eq!(named.zip(open("y")).unwrap().load(2).unwrap().0[0], 10);
    }
}
