use std::sync::Arc;

use arrow_array::{BinaryArray, StringArray, StructArray};
use serde_json::{Value, json};

use crate::cargo::succeeded;
use crate::common::*;
use crate::run::*;
use crate::samples::*;

/// One field of each bad record.
fn of_bad(report: &Value, field: &str) -> Value {
    let bad = report["bad"].as_array().unwrap();
    bad.iter().map(|bad| bad[field].clone()).collect()
}

#[test]
fn it_lists_each_bad_record_and_goes_on_after_a_damaged_file() {
    let folder = Folder::new();
    let first = folder.put("a.jsonl", "1\n{\n2\n]\n3\n");
    let mut packed = gzip(numbered(10..20));
    packed[10] = 0xff;
    let damaged = folder.put("b.jsonl.gz", packed);
    let last = folder.put("c.jsonl", "4\nx\n");
    let found = report("check", folder.path(), &[], 1);
    assert_eq!(found["records"], 4);
    assert_eq!(of_bad(&found, "path"), json!([first, first, damaged, last]));
    assert_eq!(
        (&found["bad"][1]["line"], &found["bad"][3]["line"]),
        (&json!(4), &json!(2))
    );

    let text = String::from_utf8(run("check", folder.path(), &[]).stdout).unwrap();
    assert_mentions(
        &text,
        &[
            "a.jsonl, line 2: ",
            "the rest of this file is not read",
            "4 good, 4 bad",
        ],
    );
}

#[test]
fn it_decodes_images_and_clips_in_folders_tar_and_parquet() {
    let (folder, image, clip) = (Folder::new(), jpeg(9), wav(800));
    let (cut_image, cut_clip) = (&image[..image.len() - 9], &clip[..500]);

    folder.put("images/a/good.jpg", &image);
    let bad = [
        folder.put("images/b/cut.jpg", cut_image),
        folder.put("images/b/empty.png", ""),
    ];
    let found = report("check", folder.path().join("images"), &[], 1);
    assert_eq!(
        (&found["images"], of_bad(&found, "path")),
        (&json!(1), json!(bad))
    );

    folder.put("clips/a/good.wav", &clip);
    let bad = folder.put("clips/b/cut.wav", cut_clip);
    let found = report("check", folder.path().join("clips"), &[], 1);
    assert_eq!(
        (&found["clips"], of_bad(&found, "path")),
        (&json!(1), json!([bad]))
    );

    let members = [
        ("0.jpg", &image[..]),
        ("0.wav", &clip),
        ("1.jpg", b"<html>"),
        ("2.flac", cut_clip),
        ("3.json", b"{"),
        ("4.npy", b"no"),
        ("5.txt", b"fine"),
    ];
    let found = report("check", folder.put("a.tar", tar(members)), &[], 1);
    assert_eq!(
        (&found["records"], of_bad(&found, "key")),
        (&json!(2), json!(["1", "2", "3", "4"]))
    );

    // Only its column shows that the third is meant to be an image.
    let bytes = [
        Some(&image[..]),
        Some(cut_image),
        Some(b"\0\0"),
        Some(&image),
        None,
    ];
    let paths = StringArray::from(vec![None, None, None, None, Some("a.jpg")]);
    let files = StructArray::try_from(vec![
        ("bytes", column(BinaryArray::from_iter(bytes))),
        ("path", column(paths)),
    ]);
    let table = folder.put(
        "a.parquet",
        parquet(vec![("image", Arc::new(files.unwrap()))], 9),
    );
    assert_eq!(
        of_bad(&report("check", table, &[], 1), "row"),
        json!([1, 2, 4])
    );
}

#[test]
fn a_file_that_cannot_be_opened_is_in_the_one_object_too() {
    let folder = Folder::new();
    let path = folder.put("a.npy", npy(1, "'<u2'", false, "(4000,)", &[0; 10]));
    let found = report("check", &path, &[], 1);
    assert_eq!(
        (&found["records"], of_bad(&found, "path")),
        (&json!(0), json!([path]))
    );
}

#[test]
fn it_reports_duplicates_leaks_and_sorted_labels() {
    let folder = Folder::new();
    let row = |n: u64, label: u64| json!({ "n": n, "label": label });
    let sorted = lines((0..300).map(|n| row(n, n / 100))) + "{\"n\": 299, \"label\": 2}\n";
    let train = folder.put("train.jsonl", sorted);
    let test = folder.put(
        "test.jsonl",
        lines((1000..1300).map(|n| row(n, n % 3)).chain([row(299, 2)])),
    );
    let found = report("check", folder.path(), &[], 0);
    assert_eq!(
        (&found["records"], &found["bad"], &found["duplicates"]),
        (&json!(602), &json!([]), &json!(1))
    );
    let at = |path, line| json!({ "path": path, "line": line });
    assert_eq!(
        found["duplicate_examples"],
        json!([{ "record": at(&train, 301), "first": at(&train, 300) }])
    );
    let example = json!({ "record": at(&test, 301), "first": at(&train, 300) });
    assert_eq!(
        found["shared"],
        json!([{ "splits": ["train", "test"], "records": 1, "examples": [example] }])
    );
    let is_sorted = |split: usize| &found["splits"][split]["labels"]["is_sorted"];
    assert_eq!((is_sorted(0), is_sorted(1)), (&json!(true), &json!(false)));

    let text = succeeded(run("check", folder.path(), &["--split", "test"]));
    assert_mentions(
        &text,
        &["301 good", "duplicates  none", "not sorted by label"],
    );
    assert_mentions(
        &refused(run("check", &train, &["--label", "stars"])),
        &["\"stars\"", "\"label\""],
    );
}

#[test]
fn a_file_is_the_same_under_any_name_class_or_key() {
    let folder = Folder::new();
    for (name, shade) in [
        ("train/a/1", 1),
        ("train/b/2", 1),
        ("train/b/3", 90),
        ("val/a/4", 90),
        ("val/b/5", 200),
    ] {
        folder.put(format!("images/{name}.jpg"), jpeg(shade));
    }
    let found = report("check", folder.path().join("images"), &[], 0);
    assert_eq!(
        (&found["duplicates"], &found["shared"][0]["records"]),
        (&json!(1), &json!(1))
    );

    let shard = folder.put(
        "a.tar",
        tar([("x.txt", "same"), ("y.txt", "other"), ("z.txt", "same")]),
    );
    let example = &report("check", shard, &[], 0)["duplicate_examples"][0];
    assert_eq!(
        (&example["record"]["key"], &example["first"]["key"]),
        (&json!("z"), &json!("x"))
    );
}

#[test]
fn it_names_each_flag_once() {
    let folder = Folder::new();
    let rows = "a,b\n".to_owned() + &"1,x\n".repeat(50) + "1\n1,x,y\n";
    let hints = run("check", folder.put("a.csv", rows), &[]).stderr;
    let hints = String::from_utf8(hints).unwrap();
    assert_eq!(hints.matches("--delimiter").count(), 1, "{hints}");
}

#[test]
fn a_line_that_is_no_object_among_objects_is_bad() {
    let folder = Folder::new();
    let path = folder.put(
        "a.jsonl",
        "{\"a\": 1}\nnull\n{\"a\": 2}\n[1, 2]\n{\"a\": 3}\n",
    );
    let found = report("check", &path, &[], 1);
    assert_eq!(
        (&found["records"], of_bad(&found, "line")),
        (&json!(3), json!([2, 4]))
    );
    assert_eq!(report("stats", &path, &[], 1)["bad"], 2);
    assert_eq!(
        report("info", &path, &[], 0)["columns"],
        json!([{ "name": "a", "type": "i64", "has_nulls": false }])
    );
}
