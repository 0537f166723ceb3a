//! What a template can count on, and where it is stopped.

use feedrail::ErrorKind::{BadSample, Config};
use feedrail::prelude::*;
use feedrail::{Chat, Tokenizer};

use crate::assert_fails;
use crate::models::{CHATML, SMALL, chat_model};

fn chat() -> Chat {
    let record = r#"{"prompt": "q", "completion": "a",
        "tools": [{"z": "<é\u00a0'\n", "a": [1, 2.0, 1e-5, 1e16, null, true, {}]}]}"#;
    serde_json::from_str(record).unwrap()
}

/// What `start` writes before the chat.
fn written(tokenizer: Tokenizer, start: &str) -> feedrail::Result<String> {
    let tokenizer = tokenizer.with_chat_template(&format!("{start}{CHATML}"));
    let text = tokenizer.decode(tokenizer.encode_chat(&chat())?.tokens())?;
    Ok(text.split("<|im_start|>").next().unwrap().to_owned())
}

#[test]
fn values_are_written_as_python_writes_them() {
    for (expression, expected) in [
        (
            "tools | tojson",
            "[{\"z\": \"<é\u{a0}'\\n\", \"a\": [1, 2.0, 1e-05, 1e+16, null, true, {}]}]",
        ),
        (
            "tools",
            r#"[{'z': "<é\xa0'\n", 'a': [1, 2.0, 1e-05, 1e+16, None, True, {}]}]"#,
        ),
        (
            "{'b': [1], 'a': '😀'} | tojson(indent=1, sort_keys=true, ensure_ascii=true)",
            "{\n \"a\": \"\\ud83d\\ude00\",\n \"b\": [\n  1\n ]\n}",
        ),
        (
            "[1, {'a': 2}] | tojson(separators=(',', ':'))",
            "[1,{\"a\":2}]",
        ),
        (
            "(' \u{1c}a\u{3000}' | trim) + '\u{1f}b '.strip() + 'xcx'.strip('x')",
            "abc",
        ),
        (
            "[none is iterable, 'a' is sequence, documents, eos_token.split('|')[1]]",
            "[False, True, None, 'endoftext']",
        ),
    ] {
        assert_eq!(
            written(chat_model(), &format!("{{{{ {expression} }}}}")).unwrap(),
            expected
        );
    }
    let thinking = chat_model().with_chat_variable("enable_thinking", false);
    assert_eq!(written(thinking, "{{ enable_thinking }}").unwrap(), "False");
}

#[test]
fn the_date_is_the_programs_to_give() {
    let template = "{% if strftime_now is defined %}{{ strftime_now('%d %b %Y') }}{% endif %}";
    assert_fails(written(chat_model(), template), Config, &["with_date"]);
    assert_eq!(
        written(chat_model().with_date("2026-03-04"), template).unwrap(),
        "04 Mar 2026"
    );
    assert_eq!(
        written(chat_model().with_date("today"), template)
            .unwrap()
            .len(),
        11
    );
    assert_fails(
        written(chat_model().with_date("4.3.26"), template),
        Config,
        &["`4.3.26`"],
    );
}

#[test]
fn a_template_that_loops_or_grows_without_end_is_stopped() {
    let repeat = |first: &str, next: &str, times: u32| {
        format!(
            "{{% set n = namespace(x={first}) %}}{{% for _ in range({times}) %}}{{% set n.x = {next} %}}{{% endfor %}}"
        )
    };
    for template in [
        "{% set big = 'x' * 999 %}{% for a in range(99999) %}{% for b in range(99999) %}{{ big }}{% endfor %}{% endfor %}".to_owned(),
        repeat("'x'", "n.x + n.x", 60),
        repeat("'x' * 9999", "[n.x, n.x]", 60) + "{{ n.x | tojson }}",
    ] {
        assert_fails(written(chat_model(), &template), Config, &["stopped", "4000000 steps"]);
    }
    let only_here = format!(
        "{{% if messages[0].content == 'q' %}}{}{{% endif %}}",
        repeat("'x'", "n.x ~ n.x", 60)
    );
    assert_fails(written(chat_model(), &only_here), BadSample, &["stopped"]);
    let recursive = "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}";
    assert_fails(written(chat_model(), recursive), Config, &["recursion"]);
}

#[test]
fn a_fault_of_the_template_ends_the_pipeline_and_a_refusal_names_its_chat() {
    let first = |tokenizer: Tokenizer| {
        let chats = InMemory::new(vec![chat()]).pipeline();
        chats.tokenize(&tokenizer).blocking_next().unwrap()
    };
    assert_fails(
        first(Tokenizer::open(SMALL).unwrap()),
        Config,
        &["no chat template", "with_chat_template"],
    );
    assert_fails(
        first(chat_model().with_chat_template("\n{% for %}")),
        Config,
        &["line 2"],
    );
    let refusing = format!(
        "{{% if tools %}}{{{{ raise_exception('no tools, please') }}}}{{% endif %}}{CHATML}"
    );
    assert_fails(
        first(chat_model().with_chat_template(&refusing)),
        BadSample,
        &["sample 0", "no tools, please"],
    );
}

#[test]
fn deep_nesting_is_an_error_and_overflows_no_stack() {
    let deep =
        "{% set n = namespace(x=1) %}{% for _ in range(99999) %}{% set n.x = [n.x] %}{% endfor %}";
    for template in [
        format!("{deep}{{{{ n.x | tojson }}}}"),
        deep.replace("[n.x]", "{'a': (n.x, 1)}"),
        deep.replace("[n.x]", "namespace(y=n.x)"),
        deep.replace("set n.x = [n.x]", "set n.y, n.x = 1, [] + [n.x]"),
        deep.replace("[n.x]", "[n.x] | reverse"),
        deep.replace("[n.x]", "n.x[:]").replace("x=1", "x=[1]") + "{{ raise_exception('end') }}",
        format!("{{{{ {}1{} }}}}", "[".repeat(9999), "]".repeat(9999)),
    ] {
        assert_fails(written(chat_model(), &template), Config, &["template"]);
    }
}
