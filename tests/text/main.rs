//! Texts, pairs and chats as token ids. `tests/tokenizers` compares them with other libraries'.

mod chats;
#[path = "../common/mod.rs"]
mod common;
mod earlier;
mod files;
mod layouts;
mod long;
mod masking;
mod models;
mod special_tokens;
mod templates;

use std::fmt::Debug;

use feedrail::ErrorKind;

#[track_caller]
fn assert_fails<T: Debug>(result: feedrail::Result<T>, kind: ErrorKind, words: &[&str]) {
    let error = result.unwrap_err();
    common::assert_mentions(&error.to_string(), words);
    assert_eq!(error.kind(), kind, "{error}");
}
