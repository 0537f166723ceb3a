//! The special tokens around a text or a pair, and those that a text spells.

use feedrail::ErrorKind::{BadSample, Config};
use feedrail::prelude::*;
use feedrail::{Tokenizer, Truncation};
use serde_json::json;

use crate::assert_fails;
use crate::models::{SMALL, bert, frame, of_file, small_file, unigram};

#[test]
fn the_files_template_applies_unless_the_program_replaces_it() {
    let ids = |tokenizer: Tokenizer| tokenizer.encode("Hello world").unwrap();
    assert_eq!(ids(bert()), [2, 5, 6, 3]);
    assert_eq!(ids(bert().end_with(3)), [5, 6, 3]);
    assert_eq!(ids(bert().start_with(0)), [0, 5, 6]);
    assert_eq!(ids(bert().without_special_tokens()), [5, 6]);
    assert_eq!(ids(bert().truncate(3)), [2, 5, 3]);
    assert_eq!(ids(bert().truncate(3).truncate_on_left()), [2, 6, 3]);
    assert_fails(
        bert().truncate(2).encode("a"),
        Config,
        &["`truncate(2)`", "2 special"],
    );
    assert_eq!(bert().decode(&[2, 5, 7, 3]).unwrap(), "[CLS] hellos [SEP]");
    assert_fails(bert().decode(&[5, 999]), BadSample, &["no id 999"]);
}

#[test]
fn a_spelled_special_token_is_a_bad_sample_until_the_program_says_what_it_is() {
    let (small, text) = (Tokenizer::open(SMALL).unwrap(), "a<|endoftext|>");
    let calls = [
        "`<|endoftext|>`",
        "special_tokens_as_text",
        "parse_special_tokens",
    ];
    assert_fails(small.encode(text), BadSample, &calls);
    assert_fails(
        small.clone().without_special_tokens().encode(text),
        BadSample,
        &calls,
    );
    assert_fails(small.encode_pair("a", text), BadSample, &calls);
    assert_fails(bert().encode("hello [UNK]"), BadSample, &["`[UNK]`"]);
    assert_eq!(bert().encode("unheard").unwrap(), [2, 1, 3]);

    let as_text = small.clone().special_tokens_as_text().encode(text).unwrap();
    assert!(!as_text.contains(&0) && small.decode(&as_text).unwrap() == text);
    assert_eq!(
        small.clone().end_with(0).encode(text).unwrap(),
        [&as_text[..], &[0]].concat()
    );
    let parsing = small.parse_special_tokens().start_with(7).end_with(9);
    assert_eq!(parsing.encode("<|endoftext|>").unwrap(), [7, 0, 9]);
}

#[test]
fn a_model_that_has_a_special_token_among_its_pieces_still_keeps_it_as_text() {
    let tokenizer = unigram().special_tokens_as_text();
    let ids =
        |pieces: &str| Vec::from_iter(pieces.split(' ').map(|piece| tokenizer.id(piece).unwrap()));
    for (text, pieces) in [
        ("<s>old</s>", "▁ < s > old </ s > </s>"),
        ("old＜／s＞", "▁old </ s > </s>"),
        ("<unk>?", "▁ < u n k > <unk> </s>"),
    ] {
        assert_eq!(tokenizer.encode(text).unwrap(), ids(pieces));
    }
    assert_eq!(
        tokenizer.offsets("old</s>").unwrap(),
        [0..3, 3..5, 5..6, 6..7, 0..0]
    );
    assert_fails(unigram().encode("old＜／s＞"), BadSample, &["`</s>`"]);
}

#[test]
fn a_rendered_chat_does_not_get_a_second_first_token() {
    let mut file = small_file();
    file["post_processor"] = frame(
        "<|endoftext|> A",
        "<|endoftext|> A B",
        &[("<|endoftext|>", 0)],
    );
    let tokenizer = of_file(&file).parse_special_tokens();
    assert_fails(
        tokenizer.encode("<|endoftext|>a"),
        BadSample,
        &["without_special_tokens"],
    );
    let once = tokenizer.encode("a").unwrap();
    assert_eq!(
        tokenizer
            .without_special_tokens()
            .encode("<|endoftext|>a")
            .unwrap(),
        once
    );
}

#[test]
fn texts_are_not_packed_until_a_separator_or_none_is_chosen() {
    let small = Tokenizer::open(SMALL).unwrap();
    let ids = |tokenizer: &Tokenizer| {
        InMemory::new(vec!["hello"; 2])
            .pipeline()
            .tokenize(tokenizer)
    };
    let calls = ["end_with", "without_special_tokens"];
    assert_fails(
        ids(&small).pack(4, 0).blocking_next().unwrap(),
        Config,
        &calls,
    );
    assert_fails(
        ids(&small).pack_whole(9, 0).blocking_next().unwrap(),
        Config,
        &calls,
    );
    let mixed = feedrail::mix([(ids(&bert()), 1.0), (ids(&small), 1.0)]).drain_all();
    assert_fails(mixed.pack(4, 0).blocking_next().unwrap(), Config, &calls);
    for (tokenizer, row) in [
        (bert(), [2, 5, 3, 2]),
        (bert().end_with(3), [5, 3, 5, 3]),
        (bert().without_special_tokens(), [5, 5, 0, 0]),
    ] {
        assert_eq!(
            ids(&tokenizer)
                .pack(4, 0)
                .blocking_next()
                .unwrap()
                .unwrap()
                .tokens(),
            row
        );
    }
}

#[test]
fn an_id_beyond_the_vocabulary_is_a_wrong_setting() {
    let size = bert().vocabulary_size();
    assert!(bert().end_with(size - 1).encode("hello").is_ok());
    assert_fails(
        bert().start_with(size).encode_pair("a", "b"),
        Config,
        &["`start_with`"],
    );
    let texts = InMemory::new(vec!["hello"]).pipeline();
    let mut ids = texts.tokenize(&bert().end_with(50256)).skip_errors(9);
    assert_fails(
        ids.blocking_next().unwrap(),
        Config,
        &["`end_with`", "50256", &size.to_string()],
    );
}

#[test]
fn pairs_have_type_ids_and_collate_with_a_mask() {
    let pairs =
        [("hello", "world worlds"), ("", "Café")].map(|(a, b)| bert().encode_pair(a, b).unwrap());
    assert_eq!(pairs[0].texts(), [1..2, 3..6]);
    let (ids, mask, types) = pairs
        .into_iter()
        .pipeline()
        .batch(2)
        .collate()
        .blocking_next()
        .unwrap()
        .unwrap();
    assert_eq!(*ids, [2, 5, 3, 6, 6, 7, 3, 2, 3, 10, 3, 0, 0, 0]);
    assert_eq!(*mask, [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0]);
    assert_eq!(*types, [0, 0, 0, 1, 1, 1, 1, 0, 0, 1, 1, 0, 0, 0]);
    let offsets = bert().pair_offsets(" Café unheard,", "Worlds").unwrap();
    assert_eq!(
        json!(Vec::from_iter(offsets.iter().map(|it| [it.start, it.end]))),
        json!([
            [0, 0],
            [1, 6],
            [7, 14],
            [14, 15],
            [0, 0],
            [0, 5],
            [5, 6],
            [0, 0]
        ])
    );
}

#[test]
fn a_pair_is_cut_by_its_rule() {
    let cut = |rule, first: &str, second: &str| {
        let pair = bert()
            .truncate(8)
            .truncate_by(rule)
            .encode_pair(first, second)?;
        bert().decode(pair.ids())
    };
    for (rule, first, second, kept) in [
        (
            Truncation::LongestFirst,
            "1 2 3 4 5",
            "6",
            "1 2 3 4 [SEP] 6",
        ),
        (
            Truncation::LongestFirst,
            "1 2 3 4 5",
            "6 7 8",
            "1 2 3 [SEP] 6 7",
        ),
        (
            Truncation::LongestFirst,
            "1 2 3",
            "6 7 8",
            "1 2 [SEP] 6 7 8",
        ),
        (Truncation::OnlyFirst, "1 2", "6 7 8 9", "1 [SEP] 6 7 8 9"),
        (Truncation::OnlySecond, "1 2 3 4", "6 7", "1 2 3 4 [SEP] 6"),
    ] {
        assert_eq!(
            cut(rule, first, second).unwrap(),
            format!("[CLS] {kept} [SEP]")
        );
    }
    assert_fails(
        cut(Truncation::OnlySecond, "1 2 3 4 5", "6"),
        BadSample,
        &["5 tokens", "room for 5"],
    );
}
