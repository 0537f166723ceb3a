//! What a `Tokenizer` reads from a model's files, what it refuses, and what it puts in checkpoints.

use feedrail::prelude::*;
use feedrail::{Chat, ErrorKind, Tokenizer};
use serde_json::{Value, json};

use crate::assert_fails;
use crate::models::{CHATML, SMALL, bert, chat_model, folder, shown, small_file};

fn open_edited(edit: impl FnOnce(&mut Value)) -> feedrail::Result<Tokenizer> {
    let mut file = small_file();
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

#[test]
fn a_checkpoint_of_chats_holds_only_for_the_same_template() {
    let chat = Chat::new([("user", "a"), ("assistant", "b")]).unwrap();
    let build = |tokenizer: &Tokenizer| {
        InMemory::new(vec![chat.clone()])
            .pipeline()
            .tokenize(tokenizer)
    };
    let saved = build(&chat_model()).checkpoint();
    build(&chat_model().with_date("today"))
        .restore(&saved)
        .unwrap();
    for other in [
        chat_model().with_chat_template(&format!(" {CHATML}")),
        chat_model().with_chat_variable("enable_thinking", false),
        chat_model().truncate(9),
    ] {
        let refusal = build(&other).restore(&saved).unwrap_err().to_string();
        assert!(refusal.contains("tokenizer"), "{refusal}");
    }
}

fn with_small(files: &[(&str, String)]) -> feedrail::Result<Tokenizer> {
    folder(&[files, &[("tokenizer.json", small_file().to_string())]].concat())
}

#[test]
fn a_folder_names_its_special_tokens_and_may_add_some() {
    let size = Tokenizer::open(SMALL).unwrap().vocabulary_size();
    let config = json!({
        "bos_token": null,
        "eos_token": { "content": "<|end|>", "lstrip": true },
        "add_bos_token": false,
        "model_max_length": 4,
        "truncation_side": "left",
    });
    let tokenizer = with_small(&[
        ("tokenizer_config.json", format!("\u{feff}{config}")),
        (
            "special_tokens_map.json",
            json!({ "pad_token": "<|endoftext|>" }).to_string(),
        ),
    ]);
    let tokenizer = tokenizer.unwrap().parse_special_tokens();
    let ids = [
        tokenizer.bos_id(),
        tokenizer.eos_id(),
        tokenizer.pad_id(),
        tokenizer.mask_id(),
    ];
    assert_eq!(ids, [None, Some(size), Some(0), None]);
    assert_eq!(
        (tokenizer.vocabulary_size(), tokenizer.max_length()),
        (size + 1, Some(4))
    );
    assert_eq!(tokenizer.encode("  <|end|>").unwrap(), [size]);
    assert_eq!(tokenizer.truncate(1).encode("a b<|end|>").unwrap(), [size]);
    assert_eq!(
        (bert().pad_id(), bert().mask_id(), bert().eos_id()),
        (Some(0), Some(4), None)
    );
}

#[test]
fn the_template_comes_from_its_own_file_or_else_from_the_config() {
    let template = |name: &str| {
        format!(
            "{name}{{% for m in messages %}}\r\n{{{{ m.role }}}}: {{{{ m.content }}}}{{{{ eos_token }}}}{{% endfor %}}\r\n"
        )
    };
    let config = |value: Value| {
        (
            "tokenizer_config.json",
            json!({ "chat_template": value }).to_string(),
        )
    };
    let listed =
        ["tool_use", "default"].map(|name| json!({ "name": name, "template": template(name) }));
    let chat = Chat::new([("user", "a"), ("assistant", "b")]).unwrap();
    let own = (
        "chat_template.jinja",
        format!("\u{feff}{}", template("own")),
    );
    for (files, chat, name) in [
        (vec![config(template("text").into())], chat.clone(), "text"),
        (
            vec![config(template("text").into()), own],
            chat.clone(),
            "own",
        ),
        (vec![config(json!(listed))], chat.clone(), "default"),
        (
            vec![config(json!(listed))],
            chat.clone().with_tools(&[json!({})]),
            "tool_use",
        ),
    ] {
        let tokenizer = with_small(&files).unwrap();
        let expected = format!("{name}user: a<|endoftext|>assistant:« b<|endoftext|>»");
        assert_eq!(
            shown(&tokenizer, &tokenizer.encode_chat(&chat).unwrap()),
            expected
        );
    }
}

#[test]
fn a_missing_or_damaged_file_is_named() {
    assert_fails(folder(&[]), ErrorKind::Config, &["no `tokenizer.json`"]);
    assert_fails(
        Tokenizer::open("owner/model"),
        ErrorKind::Io,
        &["owner/model", "hf://"],
    );
    let damaged = with_small(&[("tokenizer_config.json", "{\n\"a\": }".into())]);
    assert_fails(
        damaged,
        ErrorKind::Config,
        &["tokenizer_config.json", "line 2"],
    );
}
