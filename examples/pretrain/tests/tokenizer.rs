//! `feedrail::Tokenizer` beside `tokenizers` 0.23, which shares no code with its engine.

use std::path::{Path, PathBuf};

use feedrail::prelude::*;
use feedrail::{Rng, Tokenizer};
use serde_json::{Value, json};

const SMALL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../candle/tokenizer.json");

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
    let count = std::env::var("FEEDRAIL_TEST_CASES").map_or(1500, |cases| cases.parse().unwrap());
    let mixes = (0..count).map(|_| {
        let pieces = (0..rng.range(0..12)).map(|_| PIECES[rng.range(0..PIECES.len())]);
        String::from_iter(pieces)
    });
    let runs = [" ", "\n", " \t", "\u{3000}", "a", "7", "😀", "\u{301}"].into_iter();
    let runs = runs.flat_map(|piece| [63, 64, 65, 2000].map(|n| format!("a{}b", piece.repeat(n))));
    let play = include_str!("../coriolanus.txt").to_owned();
    mixes.chain(runs).chain([play]).collect()
}

/// The small tokenizer, and those in the folder that `FEEDRAIL_TOKENIZERS` names.
fn files() -> Vec<PathBuf> {
    let folder = std::env::var_os("FEEDRAIL_TOKENIZERS");
    let is_required = std::env::var("FEEDRAIL_REQUIRE").is_ok_and(|all| all.contains("TOKENIZERS"));
    let others = folder
        .into_iter()
        .flat_map(|folder| std::fs::read_dir(folder).unwrap());
    let others = others.map(|entry| entry.unwrap().path());
    let files = Vec::from_iter(others.chain([SMALL.into()]));
    assert!(files.len() > 1 || !is_required, "set FEEDRAIL_TOKENIZERS");
    files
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

#[test]
fn ids_equal_those_of_the_tokenizers_crate() {
    let texts = texts();
    let check = |path: &PathBuf| {
        let found = disagreements(path, &texts);
        let shortest = &found[..found.len().min(6)];
        (!found.is_empty()).then(|| format!("{} differ:\n{}", found.len(), shortest.join("\n")))
    };
    let failures = Vec::from_iter(files().iter().filter_map(check));
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn open_edited(edit: impl FnOnce(&mut Value)) -> feedrail::Result<Tokenizer> {
    let mut file: Value = serde_json::from_slice(&std::fs::read(SMALL).unwrap()).unwrap();
    edit(&mut file);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("edited.json");
    // It also gets the byte order mark and the line ends that a Windows editor would give it.
    std::fs::write(&path, format!("\u{feff}{file:#}").replace('\n', "\r\n")).unwrap();
    Tokenizer::open(path)
}

#[test]
fn a_file_that_cannot_run_exactly_is_refused_by_name() {
    for (part, value, named) in [
        ("/model/dropout", json!(0.1), "dropout"),
        ("/model", json!(null), "`model`"),
        ("/normalizer", json!({ "type": "Rot13" }), "Rot13"),
        (
            "/pre_tokenizer",
            json!({ "type": "Syllables" }),
            "Syllables",
        ),
    ] {
        let refusal = open_edited(|file| *file.pointer_mut(part).unwrap() = value).unwrap_err();
        let refusal = refusal.to_string();
        assert!(
            refusal.contains(named) && refusal.contains("edited.json"),
            "{refusal}"
        );
    }
}

#[test]
fn a_special_token_stays_text_unless_asked() {
    let tokenizer = Tokenizer::open(SMALL).unwrap();
    assert_eq!(tokenizer.id("<|endoftext|>"), Some(0));
    assert!(!tokenizer.encode("<|endoftext|>").unwrap().contains(&0));
    let parsing = tokenizer.parse_special_tokens().start_with(7).end_with(9);
    assert_eq!(parsing.encode("<|endoftext|>").unwrap(), [7, 0, 9]);
}

#[test]
fn a_checkpoint_holds_only_for_the_same_ids() {
    let build = |tokenizer: &Tokenizer| InMemory::new(vec!["the"]).pipeline().tokenize(tokenizer);
    let tokenizer = Tokenizer::open(SMALL).unwrap();
    let saved = build(&tokenizer).checkpoint();
    let limit =
        json!({ "direction": "Right", "max_length": 1, "strategy": "LongestFirst", "stride": 0 });
    let truncating = open_edited(|file| file["truncation"] = limit).unwrap();
    assert_eq!(
        truncating.encode("a b c").unwrap(),
        tokenizer.encode("a b c").unwrap()
    );
    build(&truncating).restore(&saved).unwrap();

    let fewer_merges =
        open_edited(|file| drop(file["model"]["merges"].as_array_mut().unwrap().pop()));
    for other in [fewer_merges.unwrap(), tokenizer.end_with(0)] {
        let refusal = build(&other).restore(&saved).unwrap_err().to_string();
        assert!(refusal.contains("tokenizer"), "{refusal}");
    }
}
