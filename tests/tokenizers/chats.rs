//! Chats beside `transformers`, on the models that `chats.py` writes.

use std::path::Path;
use std::process::Command;

use feedrail::{Chat, Tokenizer};

use crate::{assert_none, models, percent};

#[derive(serde::Deserialize)]
struct Case {
    chat: Chat,
    /// It is `None` if the template refuses the chat.
    ids: Option<Vec<u32>>,
    prompt: Option<Vec<u32>>,
    /// It is `None` if only the words below say where the loss is.
    mask: Option<Vec<u8>>,
    learned: Vec<String>,
    given: Vec<String>,
}

/// Returns the disagreements, and our errors for chats that `transformers` takes.
fn compare(model: &Path) -> (Vec<String>, Vec<String>) {
    let tokenizer = Tokenizer::open(model).unwrap().with_date("2026-03-04");
    let cases = std::fs::read_to_string(model.join("cases.jsonl")).unwrap();
    let (name, mut found, mut refused) =
        (model.file_name().unwrap().display(), Vec::new(), Vec::new());
    assert!(!cases.is_empty());
    for (line, case) in (1..).zip(cases.lines()) {
        let case: Case = serde_json::from_str(case).unwrap();
        let Some(ids) = case.ids else {
            continue;
        };
        let document = match tokenizer.encode_chat(&case.chat) {
            Ok(document) => document,
            Err(error) => {
                refused.push(format!("{name}, line {line}: {error}"));
                continue;
            }
        };
        let text = |ids: &[u32]| tokenizer.decode(ids).unwrap();
        let learned = |mask: &[bool]| {
            let tokens = document.tokens().iter().zip(mask);
            text(&Vec::from_iter(
                tokens.filter_map(|(&id, &has_loss)| has_loss.then_some(id)),
            ))
        };
        let mut differ = |what: &str, ours: String, theirs: String| {
            let alike = ours
                .chars()
                .zip(theirs.chars())
                .take_while(|(a, b)| a == b)
                .count();
            let [ours, theirs] = [ours, theirs].map(|text| {
                String::from_iter(text.chars().skip(alike.saturating_sub(30)).take(90))
            });
            found.push(format!(
                "{name}, line {line}: {what}: {ours:?}, and not {theirs:?}"
            ));
        };
        let mask = document.loss_mask().unwrap();
        let expected = case
            .mask
            .map(|mask| Vec::from_iter(mask.iter().map(|&flag| flag == 1)));
        let (all, loss) = (text(&ids), learned(mask));
        if document.tokens() != ids {
            differ("ids", text(document.tokens()), all);
        } else if let Some(expected) = expected {
            if mask != expected {
                differ("the loss", loss, learned(&expected));
            }
        } else if let Some(word) = (case.given.iter()).find(|word| loss.contains(*word)) {
            differ("another's word has a loss", word.clone(), loss);
        } else if let Some(word) =
            (case.learned.iter()).find(|word| all.contains(*word) && !loss.contains(*word))
        {
            differ("an answer has no loss", word.clone(), loss);
        }
        if let (Some(expected), Ok(prompt)) = (case.prompt, tokenizer.encode_prompt(&case.chat))
            && prompt != expected
        {
            differ("the prompt", text(&prompt), text(&expected));
        }
    }
    (found, refused)
}

fn compare_all(flags: &[&str], chats: usize) -> Vec<(Vec<String>, Vec<String>)> {
    let python = std::env::var_os("FEEDRAIL_TRANSFORMERS").expect("set FEEDRAIL_TRANSFORMERS");
    let folder = tempfile::tempdir().unwrap();
    let mut script = Command::new(python);
    script.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/chats.py"));
    script
        .arg(models().join("SmolLM2-135M-Instruct"))
        .arg(folder.path());
    assert!(
        script
            .arg(chats.to_string())
            .args(flags)
            .status()
            .unwrap()
            .success()
    );
    let models = std::fs::read_dir(&folder).unwrap();
    let results = Vec::from_iter(models.map(|entry| compare(&entry.unwrap().path())));
    assert!(results.len() > 10);
    results
}

#[test]
#[ignore = "needs FEEDRAIL_TOKENIZERS, and FEEDRAIL_TRANSFORMERS, a Python with transformers and trl"]
fn chats_equal_those_of_transformers() {
    let results = compare_all(&[], percent());
    assert_none(
        results
            .into_iter()
            .flat_map(|(found, refused)| [found, refused].concat())
            .collect(),
    );
}

/// Some of these templates have turns that cannot be told, which must be errors.
#[test]
#[ignore = "needs the same, and takes minutes"]
fn every_template_of_trl_gives_the_same_ids_or_an_error() {
    let results = compare_all(&["--all"], percent() / 4);
    let refusals = Vec::from_iter(results.iter().flat_map(|(_, refused)| refused.first()));
    refusals.iter().for_each(|refusal| println!("{refusal}"));
    println!(
        "{} of {} templates gave an error for some chat",
        refusals.len(),
        results.len()
    );
    let found = Vec::from_iter(results.iter().flat_map(|(found, _)| found.first().cloned()));
    found.iter().for_each(|found| println!("{found}"));
    assert_none(found);
}
