//! The layouts in which people save chats and preferences.

use std::sync::Arc;

use arrow_array::{ArrayRef, ListArray, RecordBatch, StringArray, StructArray};
use feedrail::formats::{Csv, JsonLines, Parquet};
use feedrail::{Chat, Preference};
use serde_json::{Value, json};

use crate::common::assert_mentions;
use crate::models::{chat_model, shown};

const TEMPLATE: &str = "{% if tools %}{{ tools | tojson }}{% endif %}{% for m in messages %}{{ m.role }}:{{ m.content }}\
    {% for call in m.tool_calls %}{{ call.function.name }}{{ call.function.arguments | tojson }}{% endfor %}[INST]{% endfor %}";

fn show(chat: &Chat) -> String {
    let tokenizer = chat_model().with_chat_template(TEMPLATE);
    shown(&tokenizer, &tokenizer.encode_chat(chat).unwrap()).replace("[INST]", "|")
}

fn say(role: &str, content: impl Into<Value>) -> Value {
    json!({ "role": role, "content": content.into() })
}

fn from(name: &str, value: &str) -> Value {
    json!({ "from": name, "value": value })
}

#[test]
fn each_layout_gives_the_same_chat() {
    let (system, question, answer) = (
        say("system", "s"),
        say("user", "q\n\ni"),
        say("assistant", "1"),
    );
    let parts = say(
        "user",
        json!([{ "type": "text", "text": "q\n" }, { "type": "text", "text": "\ni" }]),
    );
    let with_nulls =
        json!({ "role": "assistant", "content": "1", "tool_calls": [], "name": null, "weight": 1 });
    for record in [
        json!({ "messages": [system, question, answer], "prompt": "other", "id": 7 }),
        json!({ "messages": [parts, with_nulls], "system": "s", "tools": "" }),
        json!({ "conversations": [from("system", "s"), from("human", "q\n\ni"), from("gpt", "1")], "tools": "[]" }),
        json!({ "conversation": [system, question, answer] }),
        json!({ "system": "s", "instruction": "q", "input": "i", "output": 1, "history": [] }),
        json!({ "system": "s", "instruction": "q\n\ni", "input": "", "output": "1" }),
        json!({ "system": "s", "prompt": "q\n\ni", "completion": "1" }),
        json!({ "prompt": [system, question], "completion": [answer] }),
    ] {
        let chat: Chat = serde_json::from_value(record.clone()).unwrap();
        assert_eq!(
            chat,
            Chat::new([("system", "s"), ("user", "q\n\ni"), ("assistant", "1")]).unwrap(),
            "{record}"
        );
    }
}

#[test]
fn a_prompts_answers_and_those_with_no_weight_have_no_loss() {
    let (question, answer) = (say("user", "q"), say("assistant", "a"));
    let weightless = json!({ "role": "assistant", "content": "a", "weight": 0 });
    for (record, first) in [
        (
            json!({ "prompt": [question, answer, question], "completion": [answer] }),
            "a|",
        ),
        (
            json!({ "messages": [question, weightless, question, answer] }),
            "a|",
        ),
        (
            json!({ "history": [["q", "a"]], "instruction": "q", "output": "a" }),
            "«a|»",
        ),
    ] {
        let expected = format!("user:q|assistant:{first}user:q|assistant:«a|»");
        assert_eq!(show(&serde_json::from_value(record).unwrap()), expected);
    }
}

#[test]
fn each_layout_of_tool_calls_gives_the_same_text() {
    let (question, result) = (say("user", "q"), say("tool", "r"));
    let call = |arguments: Value| json!({ "name": "f", "arguments": arguments });
    let calls = |arguments| json!({ "role": "assistant", "content": null, "tool_calls": [{ "function": call(arguments) }] });
    let legacy = json!({ "role": "assistant", "function_call": call("{\"x\":1}".into()) });
    let tools = r#"[{"type": "function", "function": {"name": "f"}}]"#;
    let shared = [
        from("human", "q"),
        from("function_call", &call(json!({ "x": 1 })).to_string()),
        from("observation", "r"),
    ];
    for record in [
        json!({ "tools": tools, "messages": [question, calls(json!({ "x": 1 })), result] }),
        json!({ "tools": tools, "messages": [question, calls("{\"x\":1}".into()), result] }),
        json!({ "functions": [{ "name": "f" }], "messages": [question, legacy, say("function", "r")] }),
        json!({ "tools": "[{\"name\": \"f\"}]", "conversations": shared }),
    ] {
        let expected = format!("{tools}user:q|assistant:«f{{\"x\": 1}}|»tool:r|");
        assert_eq!(show(&serde_json::from_value(record).unwrap()), expected);
    }
}

#[test]
fn each_layout_gives_the_same_preference() {
    let (question, yes, no) = (
        say("user", "q"),
        say("assistant", "yes"),
        say("assistant", "no"),
    );
    for record in [
        json!({ "prompt": "q", "chosen": "yes", "rejected": "no" }),
        json!({ "system": "", "question": "q", "chosen": "yes", "rejected": "no" }),
        json!({ "instruction": "q", "input": "", "chosen": "yes", "rejected": "no" }),
        json!({ "prompt": [question], "chosen": [yes], "rejected": [no] }),
        json!({ "chosen": [question, yes], "rejected": [question, no] }),
        json!({ "prompt": "q", "chosen": [question, yes], "rejected": [question, no], "messages": [question, yes] }),
        json!({ "conversations": [from("human", "q")], "chosen": from("gpt", "yes"), "rejected": from("gpt", "no") }),
    ] {
        let pair: Preference = serde_json::from_value(record.clone()).unwrap();
        assert_eq!(
            pair,
            Preference::new(Chat::new([("user", "q")]).unwrap(), "yes", "no"),
            "{record}"
        );
    }
    for (record, cause) in [
        (
            json!({ "chosen": "Human: q Assistant: yes", "rejected": "Human: q Assistant: no" }),
            "`prompt`",
        ),
        (
            json!({ "chosen": [question, yes], "rejected": [say("user", "r"), no] }),
            "differ first",
        ),
    ] {
        assert_mentions(
            &serde_json::from_value::<Preference>(record)
                .unwrap_err()
                .to_string(),
            &[cause],
        );
    }
}

#[test]
fn a_preference_keeps_the_turns_before_its_question_and_has_no_answer_in_its_prompt() {
    let (system, question) = (say("system", "s"), say("user", "q"));
    let (yes, no) = (say("assistant", "yes"), say("assistant", "no"));
    let prompt = Chat::new([("system", "s"), ("user", "q")]).unwrap();
    for record in [
        json!({ "prompt": "q", "messages": [system, question], "chosen": "yes", "rejected": "no" }),
        json!({ "prompt": [system, question], "chosen": [question, yes], "rejected": [question, no] }),
        json!({ "messages": [system, question, yes], "chosen": "yes", "rejected": "no" }),
    ] {
        let pair: Preference = serde_json::from_value(record.clone()).unwrap();
        assert_eq!(
            pair,
            Preference::new(prompt.clone(), "yes", "no"),
            "{record}"
        );
    }
}

#[test]
fn a_bad_record_is_named_with_its_line_and_its_message() {
    let folder = tempfile::tempdir().unwrap();
    let (path, question) = (folder.path().join("chats.jsonl"), say("user", "q"));
    let image = json!([{ "type": "image_url", "image_url": "a.png" }]);
    for (record, words) in [
        (
            json!({ "messages": [question, say("asistant", "a")] }),
            &["message 2", "`asistant`"][..],
        ),
        (
            json!({ "messages": [{ "role": "user", "text": "q" }] }),
            &["message 1", "`content`"],
        ),
        (
            json!({ "messages": [say("user", image)] }),
            &["message 1", "`image_url`"],
        ),
        (json!({ "messages": [] }), &["no messages"]),
        (
            json!({ "question": "q", "answer": "a" }),
            &["`messages`", "`Chat::new`"],
        ),
    ] {
        std::fs::write(
            &path,
            format!("{{\"prompt\": \"q\", \"completion\": \"a\"}}\n{record}\n"),
        )
        .unwrap();
        let chats = JsonLines::<Chat>::open(&path).unwrap().pipeline();
        let error = chats.into_iter().nth(1).unwrap().unwrap_err().to_string();
        assert_mentions(&error, &[words, &["chats.jsonl", "line 2"]].concat());
    }
}

#[test]
fn tables_give_the_same_chats() {
    let folder = tempfile::tempdir().unwrap();
    let answers = ["007", "1.50", "true", "NA"];
    let expected = answers.map(|answer| Chat::new([("user", "q"), ("assistant", answer)]).unwrap());

    let path = folder.path().join("alpaca.csv");
    let rows = String::from_iter(answers.map(|answer| format!("q,,{answer}\r\n")));
    std::fs::write(&path, format!("\u{feff}instruction,input,output\r\n{rows}")).unwrap();
    let chats = Csv::<Chat>::open(&path).unwrap().pipeline();
    assert_eq!(
        Vec::from_iter(chats.into_iter().map(Result::unwrap)),
        expected
    );

    let texts = |texts: Vec<Option<&str>>| Arc::new(StringArray::from(texts)) as ArrayRef;
    let messages = StructArray::try_from(vec![
        (
            "content",
            texts(
                answers
                    .iter()
                    .flat_map(|&answer| [Some("q"), Some(answer)])
                    .collect(),
            ),
        ),
        ("name", texts(vec![None; 8])),
        ("role", texts([Some("user"), Some("assistant")].repeat(4))),
    ]);
    let messages: ArrayRef = Arc::new(messages.unwrap());
    let field = arrow_schema::Field::new_list_field(messages.data_type().clone(), true);
    let lists = ListArray::new(
        field.into(),
        arrow_buffer::OffsetBuffer::from_lengths([2; 4]),
        messages,
        None,
    );
    let table = RecordBatch::try_from_iter([("messages", Arc::new(lists) as ArrayRef)]).unwrap();
    let path = folder.path().join("chats.parquet");
    let file = std::fs::File::create(&path).unwrap();
    let mut writer = parquet::arrow::ArrowWriter::try_new(file, table.schema(), None).unwrap();
    writer.write(&table).unwrap();
    writer.close().unwrap();
    let chats = Parquet::<Chat>::open(&path).unwrap().pipeline();
    assert_eq!(
        Vec::from_iter(chats.into_iter().map(Result::unwrap)),
        expected
    );
}
