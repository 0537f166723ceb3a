use arrow_array::types::Int64Type;
use arrow_array::{Float32Array, Float64Array, Int64Array, ListArray, StringArray};
use feedrail::{Chat, Tokenizer};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use serde_json::{Value, json};

use crate::cargo::succeeded;
use crate::common::*;
use crate::run::*;
use crate::samples::*;

fn named<'a>(report: &'a Value, name: &str) -> &'a Value {
    let columns = report["columns"].as_array().unwrap();
    (columns.iter().find(|column| column["name"] == name)).unwrap_or_else(|| panic!("{report}"))
}

/// Compares a column's figures with those that plain loops give.
#[track_caller]
fn assert_figures(found: &Value, numbers: impl IntoIterator<Item = f64>) {
    let numbers = Vec::from_iter(numbers);
    let (count, all) = (numbers.len() as f64, || numbers.iter().copied());
    let mean = all().sum::<f64>() / count;
    let deviation = (all().map(|it| (it - mean).powi(2)).sum::<f64>() / (count - 1.0)).sqrt();
    let (min, max) = (
        all().fold(f64::MAX, f64::min),
        all().fold(f64::MIN, f64::max),
    );
    for (name, expected) in [
        ("count", count),
        ("min", min),
        ("max", max),
        ("mean", mean),
        ("deviation", deviation),
    ] {
        let found = found[name].as_f64().unwrap();
        assert!(
            (found - expected).abs() <= 1e-9 * expected.abs().max(1.0),
            "{name}: {found}, and not {expected}"
        );
    }
    let bins = found["histogram"].as_array().unwrap();
    for bin in bins {
        let range = bin["from"].as_f64().unwrap()..bin["below"].as_f64().unwrap();
        assert_eq!(
            bin["count"],
            all().filter(|it| range.contains(it)).count(),
            "{bin}"
        );
    }
    assert_eq!(
        bins.iter()
            .map(|bin| bin["count"].as_f64().unwrap())
            .sum::<f64>(),
        count
    );
}

#[test]
fn columns_and_rows_give_the_figures_of_plain_loops() {
    let rows = 0..20_000i64;
    // The range grows, so that the bins must be merged.
    let wholes = Vec::from_iter(
        rows.clone()
            .map(|n| (n % 7 != 0).then_some((n % 13 - 4) * n)),
    );
    let floats = Vec::from_iter(
        rows.clone()
            .map(|n| (n % 5 != 0).then_some(1e3 + (n as f32).sin())),
    );
    let lists = Vec::from_iter(rows.clone().map(|n| {
        (n % 9 != 0).then(|| Vec::from_iter((0..n % 4).map(|it| (it != 2).then_some(it - n))))
    }));
    let words = Vec::from_iter(rows.clone().map(|n| ["no", "yes", "yes"][n as usize % 3]));
    let folder = Folder::new();
    let columns = vec![
        ("whole", column(Int64Array::from(wholes.clone()))),
        ("word", column(StringArray::from(words.clone()))),
        ("float", column(Float32Array::from(floats.clone()))),
        (
            "list",
            column(ListArray::from_iter_primitive::<Int64Type, _, _>(
                lists.clone(),
            )),
        ),
    ];
    let row = |n: usize| json!({ "whole": wholes[n], "word": words[n], "float": floats[n].map(f64::from), "list": lists[n] });
    for path in [
        folder.put("a.parquet", parquet(columns, 7000)),
        folder.put("a.jsonl", lines((0..20_000).map(row))),
    ] {
        let found = report("stats", path, &[], 0);
        let nulls = ["whole", "word", "float", "list", "list[]"]
            .map(|name| named(&found, name)["nulls"].clone());
        assert_eq!(nulls, [2858, 0, 4000, 2223, 4445]);
        assert_figures(
            &named(&found, "whole")["numbers"],
            wholes.iter().flatten().map(|&it| it as f64),
        );
        assert_figures(
            &named(&found, "float")["numbers"],
            floats.iter().flatten().map(|&it| it.into()),
        );
        assert_figures(
            &named(&found, "list")["items"],
            lists.iter().flatten().map(|it| it.len() as f64),
        );
        assert_figures(
            &named(&found, "list[]")["numbers"],
            lists
                .iter()
                .flatten()
                .flatten()
                .flatten()
                .map(|&it| it as f64),
        );
        let commonest =
            json!([{ "value": "yes", "count": 13_333 }, { "value": "no", "count": 6667 }]);
        assert_eq!(named(&found, "word")["commonest"]["values"], commonest);
    }
}

#[test]
fn the_columns_of_a_large_file_are_read_apart_and_keep_their_order() {
    let mut rng = feedrail::Rng::new(0);
    let names = Vec::from_iter((0..10).rev().map(|column| format!("c{column}")));
    let values = Vec::from_iter(
        names
            .iter()
            .map(|_| Vec::from_iter((0..110_000).map(|_| rng.f64()))),
    );
    let columns = names
        .iter()
        .zip(&values)
        .map(|(name, values)| (&**name, column(Float64Array::from(values.clone()))));
    let plain = WriterProperties::builder().set_dictionary_enabled(false);
    let folder = Folder::new();
    let found = report(
        "stats",
        folder.put("a.parquet", parquet_with(columns.collect(), plain)),
        &[],
        0,
    );
    assert_eq!(found["records"], 110_000);
    for (index, (name, values)) in names.iter().zip(values).enumerate() {
        assert_eq!(found["columns"][index]["name"], **name);
        assert_figures(&found["columns"][index]["numbers"], values);
    }
}

#[test]
fn extreme_numbers_keep_their_range() {
    let folder = Folder::new();
    let path = folder.put("a.jsonl", "{\"id\": 9007199254740993, \"x\": -1e308}\n{\"id\": 9007199254740995, \"x\": 1e308}\n{\"x\": NaN}\n{\"x\": Infinity}\n");
    let found = report("stats", &path, &[], 0);
    let (id, x) = (named(&found, "id"), named(&found, "x"));
    assert_eq!(
        (&id["nulls"], &id["numbers"]["min"]),
        (&json!(2), &json!(9_007_199_254_740_993i64))
    );
    assert_eq!(
        (&x["nulls"], &x["numbers"]["infinite"], &x["numbers"]["max"]),
        (&json!(1), &json!(1), &json!(1e308))
    );
    assert_mentions(
        &succeeded(run("stats", path, &[])),
        &["-1.000e308 to 1.000e308", "1 infinite", "█"],
    );
}

#[test]
fn a_table_keeps_the_range_of_its_hashes_and_its_partitions_and_null_lists() {
    let (folder, ends) = (Folder::new(), [i64::MIN, i64::MAX - 1]);
    let lists = ListArray::from_iter_primitive::<Int64Type, _, _>([None, Some([])]);
    let columns = vec![
        ("hash", column(Int64Array::from(ends.to_vec()))),
        ("list", column(lists)),
    ];
    // This footer does not say how many of the lists are null.
    let properties = WriterProperties::builder().set_statistics_enabled(EnabledStatistics::None);
    folder.put("day=7/a.parquet", parquet_with(columns, properties));
    let found = report("stats", folder.path(), &[], 0);
    let hashes = &named(&found, "hash")["numbers"];
    assert_eq!(
        [&hashes["min"], &hashes["max"]],
        ends.map(Value::from).each_ref()
    );
    assert_eq!(
        [
            &named(&found, "list")["nulls"],
            &named(&found, "day")["numbers"]["max"]
        ],
        [1, 7]
    );
}

#[test]
fn cells_are_numbers_only_where_the_reader_would_agree() {
    let folder = Folder::new();
    let path = folder.put(
        "a.csv",
        "zip;price;country;sum\n007;1,5;NA;1,250\n012;NA;DE;2,500\n100;2,25;NA;3,000\n",
    );
    let output = run("stats", &path, &["--json"]);
    assert_mentions(
        &String::from_utf8_lossy(&output.stderr),
        &["\"sum\"", "--decimal-mark"],
    );
    let found: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_figures(&named(&found, "price")["numbers"], [1.5, 2.25]);
    let first = |name| &named(&found, name)["commonest"]["values"][0]["value"];
    assert_eq!(
        [first("zip"), first("country"), first("sum")],
        ["007", "NA", "1,250"]
    );
    let found = report("stats", &path, &["--decimal-mark", ","], 0);
    assert_figures(&named(&found, "sum")["numbers"], [1.25, 2.5, 3.0]);
}

#[test]
fn a_few_words_among_numbers_are_shown_beside_them() {
    let folder = Folder::new();
    let path = folder.put("a.csv", format!("n\n{}#DIV/0!\n", numbered(0..20)));
    let found = report("stats", &path, &[], 0);
    assert_figures(&named(&found, "n")["numbers"], (0..20).map(f64::from));
    assert_eq!(
        named(&found, "n")["commonest"]["values"],
        json!([{ "value": "#DIV/0!", "count": 1 }])
    );
    assert_eq!(report("info", path, &[], 0)["columns"][0]["type"], "text");
}

#[test]
fn the_commonest_of_too_many_values_say_that_they_are_estimated() {
    let folder = Folder::new();
    let text = String::from_iter((0..30_000).map(|n| {
        if n % 10 == 0 {
            "often\n".into()
        } else {
            format!("{n}\n")
        }
    }));
    let path = folder.put("a.txt", text);
    let found = report("stats", &path, &[], 0);
    let commonest = &named(&found, "text")["commonest"];
    assert_eq!(
        (&commonest["is_estimated"], &commonest["distinct"]),
        (&json!(true), &Value::Null)
    );
    assert_eq!(
        commonest["values"][0],
        json!({ "value": "often", "count": 3000 })
    );
    assert_mentions(&succeeded(run("stats", path, &[])), &["estimated"]);
}

#[test]
fn it_counts_the_tokens_of_texts_and_of_whole_chats() {
    let folder = Folder::new();
    let model = chat_model(&folder);
    let tokenizer = Tokenizer::open(&model).unwrap().special_tokens_as_text();
    let texts = ["To be", "or not to be, <|endoftext|> that is"];
    let chats = texts.map(|text| json!({ "prompt": text, "completion": "the question" }));
    let found = report(
        "stats",
        folder.put("a.jsonl", lines(chats.clone())),
        &["--tokenizer", &model],
        0,
    );
    assert_figures(
        &named(&found, "prompt")["tokens"],
        texts.map(|it| tokenizer.encode(it).unwrap().len() as f64),
    );
    let whole = chats.map(|chat| {
        tokenizer
            .encode_chat(&serde_json::from_value::<Chat>(chat).unwrap())
            .unwrap()
    });
    assert_figures(
        &named(&found, "(record)")["tokens"],
        whole.map(|it| it.tokens().len() as f64),
    );
}

#[test]
fn it_measures_images_and_clips_and_leaves_out_bad_records() {
    let folder = Folder::new();
    let members = [
        ("0.ppm", b"P3 1 1 255 0 30 90\n".to_vec()),
        ("0.wav", wav(4000)),
        ("1.ppm", b"P3 2 1 255 30 30 0 60 30 0\n".to_vec()),
        ("1.wav", wav(12_000)),
        ("2.ppm", b"P3 9".to_vec()),
        ("2.wav", wav(8)),
    ];
    let found = report("stats", folder.put("a.tar", tar(members)), &[], 1);
    assert_eq!((&found["records"], &found["bad"]), (&json!(2), &json!(1)));
    assert_figures(&named(&found, "ppm")["width"], [1.0, 2.0]);
    assert_eq!(
        named(&found, "ppm")["rgb"]["mean"],
        json!([30.0, 30.0, 30.0])
    );
    assert_figures(&named(&found, "wav")["seconds"], [0.5, 1.5]);
}

#[test]
fn classes_are_counted_by_their_names() {
    let path = fixture("fields/classes-0.parquet");
    assert_eq!(
        report("info", &path, &[], 0)["classes"]["tree"],
        json!(["oak", "elm"])
    );
    let number = inspect(&path, &[])[0]["tree"].as_u64().unwrap();
    let name = ["oak", "elm"][number as usize];
    let found = report("stats", &path, &[], 0);
    assert_eq!(
        named(&found, "tree")["commonest"]["values"],
        json!([{ "value": name, "count": 1 }])
    );
}

#[test]
fn a_column_that_starts_empty_keeps_its_numbers() {
    let folder = Folder::new();
    let path = folder.put("a.csv", format!("a,b\n{}x,1\nx,2.5\n", "x,\n".repeat(2000)));
    let found = report("stats", path, &[], 0);
    assert_figures(&named(&found, "b")["numbers"], [1.0, 2.5]);
}
