//! `feedrail::Tokenizer` beside `tokenizers` 0.23 and `transformers`, which share no code with it.

mod chats;
mod ids;
mod texts;

use std::path::PathBuf;

fn percent() -> usize {
    std::env::var("FEEDRAIL_TEST_PERCENT").map_or(100, |text| text.parse().unwrap())
}

fn models() -> PathBuf {
    let folder = std::env::var_os("FEEDRAIL_TOKENIZERS");
    folder.expect("set FEEDRAIL_TOKENIZERS").into()
}

/// Shows the shortest of the disagreements.
#[track_caller]
fn assert_none(mut found: Vec<String>) {
    found.sort_by_key(String::len);
    let shortest = found[..found.len().min(12)].join("\n");
    assert!(found.is_empty(), "{} differ:\n{shortest}", found.len());
}
