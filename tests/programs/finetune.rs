//! The `finetune` example, as a launcher would run it.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Output;

use serde_json::json;

use crate::cargo::{example, failed, succeeded};
use crate::common::assert_mentions;

fn run(folder: &Path, rank: usize, world_size: usize, flags: &str) -> Output {
    example("finetune")
        .current_dir(folder)
        .env("RANK", rank.to_string())
        .env("WORLD_SIZE", world_size.to_string())
        .args(format!("--data chats.jsonl {flags}").split(' '))
        .output()
        .unwrap()
}

fn chat(question: &str, answer: &str) -> String {
    let turn = |role, content| json!({ "role": role, "content": content });
    let messages = [turn("user", question), turn("assistant", answer)];
    format!("{}\n", json!({ "messages": messages }))
}

/// Each step's rows, over all ranks, sorted.
fn steps(folder: &Path, world_size: usize, flags: &str) -> Vec<Vec<Vec<u64>>> {
    #[derive(serde::Deserialize)]
    struct Line {
        step: u64,
        records: Vec<Vec<u64>>,
    }
    for rank in 0..world_size {
        succeeded(run(folder, rank, world_size, &format!("{flags} --log log")));
    }
    let mut steps = BTreeMap::<_, Vec<_>>::new();
    for line in std::fs::read_to_string(folder.join("log")).unwrap().lines() {
        let Line { step, records } = serde_json::from_str(line).unwrap();
        steps.entry(step).or_default().extend(records);
    }
    std::fs::remove_file(folder.join("log")).unwrap();
    steps.values_mut().for_each(|rows| rows.sort());
    steps.into_values().collect()
}

#[test]
fn every_chat_comes_once_an_epoch_in_equal_steps_on_any_world_size() {
    let folder = tempfile::tempdir().unwrap();
    let chats = (0..500).map(|n| chat("why?", &"a".repeat(n * n % 271)));
    std::fs::write(folder.path().join("chats.jsonl"), String::from_iter(chats)).unwrap();
    let flags = "--length 256 --global-batch 8 --epochs 2";
    let alone = steps(folder.path(), 1, flags);
    assert!(alone.iter().all(|rows| rows.len() == 8));
    assert_eq!(steps(folder.path(), 4, flags), alone);
    let (first, second) = alone.split_at(alone.len() / 2);
    assert_ne!(first, second);
    for epoch in [first, second] {
        let mut records = epoch.concat().concat();
        records.sort();
        assert_eq!(records, Vec::from_iter(0..500));
    }
    let said = succeeded(run(folder.path(), 0, 1, flags));
    assert_mentions(&said, &[&format!("{} steps an epoch", first.len())]);
}

#[test]
fn the_loss_is_on_the_answers_and_bad_chats_are_named() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, flags) = (folder.path(), "--length 64 --global-batch 2 --epochs 1");
    let write = |text: String| std::fs::write(folder.join("chats.jsonl"), text).unwrap();
    write(chat("a long question", "yes") + &chat(&"?".repeat(99), "no"));
    let said = succeeded(run(folder, 0, 1, flags));
    assert_mentions(&said, &["1 are truncated", " 4 tokens with a loss"]);
    let said = succeeded(run(folder, 0, 1, &format!("{flags} --too-long split")));
    assert_mentions(&said, &["1 are split", " 7 tokens with a loss"]);
    assert_mentions(&failed(run(folder, 0, 3, flags)), &["3 ranks"]);

    write(chat(&"?".repeat(99), "no"));
    let dropping = format!("{flags} --too-long drop");
    assert_mentions(&failed(run(folder, 0, 1, &dropping)), &["none is left"]);

    write(chat("a", "b") + "{\"messages\": [{\"role\": \"user\"}]}\n");
    let refusal = failed(run(folder, 0, 1, flags));
    assert_mentions(&refusal, &["chats.jsonl", "line 2", "content"]);
}

#[cfg(feature = "tokenize")]
#[test]
fn a_models_folder_gives_its_template_and_a_lone_file_a_plain_one() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, data) = (folder.path(), chat("a", "b") + &chat("<|endoftext|>", "c"));
    let small = Path::new(env!("CARGO_MANIFEST_DIR")).join("integrations/candle/tokenizer.json");
    let template = "{% for m in messages %}<|endoftext|>{{ m.role }}\n{{ m.content }}<end>{% endfor %}\
        {% if add_generation_prompt %}<|endoftext|>assistant\n{% endif %}";
    let config = json!({ "eos_token": "<end>", "chat_template": template });
    std::fs::create_dir(folder.join("model")).unwrap();
    std::fs::copy(small, folder.join("model/tokenizer.json")).unwrap();
    std::fs::write(
        folder.join("model/tokenizer_config.json"),
        config.to_string(),
    )
    .unwrap();
    std::fs::write(folder.join("chats.jsonl"), &data).unwrap();
    let tokenizer = feedrail::Tokenizer::open(folder.join("model")).unwrap();

    for (model, text, learnt) in [
        (
            "model",
            "<|endoftext|>user\n<|endoftext|><end><|endoftext|>assistant\nc<end>",
            "c<end>",
        ),
        (
            "model/tokenizer.json",
            "user:\n<|endoftext|><|endoftext|>assistant:\nc<|endoftext|>",
            "c<|endoftext|>",
        ),
    ] {
        succeeded(run(
            folder,
            0,
            1,
            &format!("--tokenizer {model} --dump dump"),
        ));
        let dump = std::fs::read_to_string(folder.join("dump")).unwrap();
        let line: serde_json::Value = serde_json::from_str(dump.lines().last().unwrap()).unwrap();
        let list = |name| serde_json::from_value::<Vec<u32>>(line[name].clone()).unwrap();
        let (ids, mask) = (list("ids"), list("mask"));
        assert_eq!((dump.lines().count(), &line["record"]), (2, &json!(1)));
        assert_eq!(tokenizer.decode(&ids).unwrap(), text);
        // Of the three, the one that the user spelled is no token.
        assert_eq!(ids.iter().filter(|&&id| id == 0).count(), 2);
        let with_loss = ids
            .iter()
            .zip(mask)
            .filter_map(|(&id, flag)| (flag == 1).then_some(id));
        assert_eq!(
            tokenizer.decode(&Vec::from_iter(with_loss)).unwrap(),
            learnt
        );
    }
    assert_mentions(
        &failed(run(folder, 0, 1, "--dump chats.jsonl")),
        &["overwrite"],
    );
    assert_eq!(
        std::fs::read_to_string(folder.join("chats.jsonl")).unwrap(),
        data
    );
}
