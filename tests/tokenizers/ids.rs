//! `feedrail::Tokenizer` beside `tokenizers` 0.23, which shares no code with its engine.

use std::path::{Path, PathBuf};

use feedrail::prelude::*;
use feedrail::{Rng, Tokenizer};

const SMALL: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../integrations/candle/tokenizer.json"
);

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "Hello", "world", "don't", "I'LL", "'s", "x", "1234567", "3.14", "½", "²", "٣٤", "...", "--", "_", "$",
    "fn main() {", "</div>", "http://a.b/c?d=e", "Straße", "İstanbul", "ǅ", "ſ", "ΟΔΟΣ", "привет", "مرحبا",
    "שָׁלוֹם", "नमस्ते", "தமிழ்", "สวัสดี", "你好，世界", "𠮷", "こんにちは", "ｶﾞｷﾞ", "한국어", "\u{1112}\u{1161}\u{11ab}",
    "ሰላም", "ｆｕｌｌ", "ﬁ", "㍿", "😀", "👩‍👩‍👧‍👦", "🇩🇪", "👍🏽", "❤️", "1️⃣", "é", "e\u{301}", "\u{301}", "a\u{323}\u{308}\u{20dd}",
    " ", " ", " ", "  ", "\t", "\n", "\r\n", "\n\n\n", "\u{b}", "\u{1c}", "\u{85}", "\u{a0}", "\u{2003}", "\u{2028}",
    "\u{3000}", "\u{200b}", "\u{200d}", "\u{ad}", "\u{feff}", "\u{fffd}", "\0", "\u{7f}", "\u{e000}", "\u{10ffff}", "▁", "Ġ", "##",
    "<|endoftext|>", "<|im_start|>", "<|endoftext", "[CLS]", "[MASK]", "[unk]", "<s>", "</s>", "<mask>", "<unk>", "<extra_id_7>",
];

fn texts() -> Vec<String> {
    let mut rng = Rng::new(0);
    let percent = std::env::var("FEEDRAIL_TEST_PERCENT").map_or(100, |text| text.parse().unwrap());
    let mixes = (0..15 * percent).map(|_| {
        let pieces = (0..rng.range(0..12)).map(|_| PIECES[rng.range(0..PIECES.len())]);
        String::from_iter(pieces)
    });
    let runs = [" ", "\n", " \t", "\u{3000}", "a", "7", "😀", "\u{301}"].into_iter();
    let runs = runs.flat_map(|piece| [63, 64, 65, 2000].map(|n| format!("a{}b", piece.repeat(n))));
    let play = include_str!("../../examples/pretrain/coriolanus.txt").to_owned();
    mixes.chain(runs).chain([play]).collect()
}

/// Describes each text on which the two disagree.
fn disagreements(path: &Path, texts: &[String]) -> Vec<String> {
    let (mut ours, mut found) = (Tokenizer::open(path).unwrap(), Vec::new());
    let mut theirs = tokenizers::Tokenizer::from_file(path).unwrap();
    theirs.with_padding(None).with_truncation(None).unwrap();
    assert_eq!(ours.vocabulary_size() as usize, theirs.get_vocab_size(true));
    for specials_stay_text in [true, false] {
        theirs.set_encode_special_tokens(specials_stay_text);
        let encoded = InMemory::new(texts.to_vec()).pipeline().tokenize(&ours);
        for (text, ids) in texts.iter().zip(encoded) {
            let (ids, expected) = (ids.unwrap(), theirs.encode_fast(&**text, false).unwrap());
            if ids != expected.get_ids() {
                let (path, expected) = (path.display(), expected.get_ids());
                found.push(format!(
                    "{path}: {text:?} gave {ids:?}, and not {expected:?}"
                ));
            }
        }
        ours = ours.parse_special_tokens();
    }
    found.sort_by_key(String::len);
    found
}

fn assert_equal_ids(files: &[PathBuf]) {
    let texts = texts();
    let check = |path: &PathBuf| {
        let found = disagreements(path, &texts);
        let shortest = &found[..found.len().min(6)];
        (!found.is_empty()).then(|| format!("{} differ:\n{}", found.len(), shortest.join("\n")))
    };
    let failures = Vec::from_iter(files.iter().filter_map(check));
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn a_small_tokenizers_ids_equal_those_of_the_tokenizers_crate() {
    assert_equal_ids(&[SMALL.into()]);
}

#[test]
#[ignore = "needs FEEDRAIL_TOKENIZERS, a folder of tokenizer.json files"]
fn published_tokenizers_ids_equal_those_of_the_tokenizers_crate() {
    let folder = std::env::var_os("FEEDRAIL_TOKENIZERS").expect("set FEEDRAIL_TOKENIZERS");
    let entries = std::fs::read_dir(folder).unwrap();
    let files = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
    assert!(
        !files.is_empty(),
        "FEEDRAIL_TOKENIZERS names an empty folder"
    );
    assert_equal_ids(&files);
}
