//! Long texts, which are encoded in pieces.

use feedrail::{ErrorKind, Tokenizer};
use serde_json::json;

use crate::assert_fails;
use crate::models::{SMALL, of_file, small_file, unigram};

/// Each model splits before the text's first character, so its ids repeat with the text.
#[test]
fn a_long_text_has_the_ids_of_the_whole() {
    let mut file = small_file();
    file["pre_tokenizer"]["add_prefix_space"] = json!(true);
    for (tokenizer, text) in [
        (Tokenizer::open(SMALL).unwrap(), "，你好世界"),
        (of_file(&file), "\nthe king's  people,\n\n1234"),
        (unigram(), " old olds <s"),
    ] {
        let tokenizer = tokenizer.without_special_tokens();
        let [once, twice] = [1, 2].map(|times| tokenizer.encode(&text.repeat(times)).unwrap());
        let times = (600 << 10) / text.len();
        let expected = [once.clone(), twice[once.len()..].repeat(times - 1)].concat();
        assert!(
            tokenizer.encode(&text.repeat(times)).unwrap() == expected,
            "{text}"
        );
    }
}

#[test]
fn a_text_with_no_place_to_cut_is_refused_at_the_limit() {
    let text = "the ".repeat(70_000) + &"a".repeat(8 << 20);
    let refused = Tokenizer::open(SMALL).unwrap().encode(&text).map(drop);
    assert_fails(refused, ErrorKind::BadSample, &["from byte 262", "8 MiB"]);
}
