//! What a `Tokenizer` refuses, and what it puts in checkpoints. `tests/tokenizers` checks its ids.

use feedrail::Tokenizer;
use feedrail::prelude::*;
use serde_json::{Value, json};

const SMALL: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/integrations/candle/tokenizer.json"
);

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
