//! A held-out folder finds the classes of its training folder.

use feedrail::prelude::*;
use feedrail::vision::ImageFolder;

use crate::common::*;

fn data_set(train: &str, held_out: &str) -> tempfile::TempDir {
    let root = tempfile::tempdir().unwrap();
    for (split, classes) in [(train, "a b c"), (held_out, "a c")] {
        for class in classes.split(' ') {
            let folder = root.path().join(split).join(class);
            std::fs::create_dir_all(&folder).unwrap();
            std::fs::write(folder.join("0.png"), "").unwrap();
        }
    }
    root
}

#[test]
fn however_the_splits_are_spelled_or_nested() {
    for (train, held_out) in [
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("train/images", "val/images"),
        ("train/data/images", "val/data/images"),
        ("train/images", "val"),
        ("train", "val/images"),
        ("trainSet", "testSet"),
        ("imgtrain", "imgval"),
        ("trainval", "holdout"),
        ("training_data", "training_data_test"),
    ] {
        let root = data_set(train, held_out);
        let labels = |split| {
            let images = ImageFolder::open(root.path().join(split)).unwrap();
            all(images.pipeline().map(|(_, label)| label))
        };
        assert_eq!(labels(train), [0, 1, 2], "{train}");
        assert_eq!(labels(held_out), [0, 2], "{held_out}");
        let both = ImageFolder::open(root.path()).unwrap();
        assert_mentions(&error_of(both.pipeline()), &["like splits"]);
    }
}

#[test]
fn a_word_that_only_contains_a_split_is_a_class() {
    let root = data_set("restraint", "contest");
    let images = ImageFolder::open(root.path()).unwrap();
    assert_eq!(all(images.pipeline()).len(), 5);
    let contest = ImageFolder::open(root.path().join("contest")).unwrap();
    assert!(contest.labels().eq([0, 1]));
}
