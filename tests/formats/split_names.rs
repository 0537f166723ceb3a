//! The split that a name stands for, among the names beside it.

use feedrail::formats::{Arrow, Files};

use crate::common::*;
use crate::folders::{folder_of, read, refusal};
use crate::samples::*;

fn with_extension(stems: &str) -> String {
    Vec::from_iter(stems.split(' ').map(|stem| format!("{stem}.jsonl"))).join(" ")
}

#[test]
fn the_word_in_which_names_differ_is_their_split() {
    for (train, split, held_out) in [
        ("fraudTrain", "test", "fraudTest"),
        ("fraudTrain", "test", "creditTest"),
        ("fraudtrain", "test", "fraudtest"),
        ("KDDTrain+", "test", "KDDTest-21"),
        ("drugsComTrain_raw", "test", "drugsComTest_raw"),
        ("Xtrain ytrain", "val", "Xval yval"),
        ("trn", "test", "tst"),
        ("training_data_train", "val", "training_data_valid"),
        ("training_data", "test", "training_data_test"),
        ("train_test_split_train", "test", "train_test_split_test"),
        ("a_train eval_suite_train", "test", "a_test eval_suite_test"),
        ("train_eval_suite", "test", "test_eval_suite"),
        ("SemEval_train/0", "dev", "SemEval_dev/0"),
        (
            "eval_train-00000-of-00001",
            "test",
            "eval_test-00000-of-00001",
        ),
        ("trainval", "test", "test"),
        ("train_val", "test", "test"),
        ("train", "trainval", "trainval"),
        ("train", "testa", "testa"),
        ("train", "sample_submission", "sample_submission"),
    ] {
        let (train, held_out) = (with_extension(train), with_extension(held_out));
        let folder = folder_of(&format!("{train} {held_out}"));
        let files = Files::find(folder.path()).unwrap();
        assert_eq!(read(files.split("train").unwrap()), train);
        assert_eq!(read(files.split(split).unwrap()), held_out);
        assert_mentions(&refusal(files), &["Files::split"]);
    }
}

#[test]
fn a_word_that_only_contains_a_split_is_none() {
    let names = with_extension("Contest LATEST device interval oval restraint strain trains");
    let folder = folder_of(&names);
    let files = Files::find(folder.path()).unwrap();
    assert_eq!(read(files.split("train").unwrap()), names);
    assert_eq!(read(files), names);
    let names = with_extension("a the_train_to_paris");
    assert_eq!(read(folder_of(&names).path()), names);
}

#[test]
fn a_split_that_the_names_leave_open_is_an_error() {
    for (stems, split) in [
        ("a_test a_train eval_suite_train", "train"),
        ("a_test a_train eval_suite_train", "test"),
        ("training_data/a training_data/a_test", "train"),
        ("train_test", "train"),
        ("trainval val", "train"),
        ("test trainval", "val"),
    ] {
        let folder = folder_of(&with_extension(stems));
        let files = Files::find(folder.path()).unwrap().split(split);
        let error = files.map_or_else(|error| error, refusal);
        assert_mentions(&error, &["Files::from_paths"]);
    }
    let folder = folder_of("test.jsonl train.jsonl train_vs_test.png");
    let files = Files::find(folder.path()).unwrap();
    assert_eq!(read(files.split("train").unwrap()), "train.jsonl");
}

#[test]
fn splits_with_names_of_their_own_are_not_joined() {
    let folder = Folder::new();
    let shard = std::fs::read(fixture("saved/test/data-00000-of-00001.arrow")).unwrap();
    for split in ["a", "b"] {
        folder.put(format!("{split}/data-00000-of-00001.arrow"), &shard);
    }
    let find = |pattern| Files::find(folder.path().join(pattern)).unwrap();
    let rows = |files| Arrow::<serde_json::Value>::open(files).unwrap().pipeline();
    assert_eq!(all(rows(find(""))).len(), 10);
    folder.put("dataset_dict.json", r#"{"splits": ["a", "b"]}"#);
    for pattern in ["", "*/*.arrow"] {
        assert_mentions(&error_of(rows(find(pattern))), &["\"a\", \"b\""]);
        assert_eq!(all(rows(find(pattern).split("b").unwrap())).len(), 5);
    }
    let folder = folder_of("data/a-00000-of-00001.jsonl data/b-00000-of-00001.jsonl");
    assert_mentions(&refusal(folder.path()), &["\"a\", \"b\""]);
}
