//! Folders, rows filled in place, and the cache.

use std::sync::{Arc, Mutex};

use feedrail::prelude::*;
use feedrail::vision::{ImageCache, ImageFolder, Transform};

use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;
use crate::{jpeg, mean_difference, slope};

fn folder(files: impl IntoIterator<Item = (String, Vec<u8>)>) -> tempfile::TempDir {
    let root = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = root.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }
    root
}

fn photo(n: usize) -> (String, Vec<u8>) {
    (
        format!("{}/{n:02}.jpg", n % 2),
        jpeg(&slope(40 + n, 40), |_| {}),
    )
}

fn crop() -> Transform {
    Transform::random_resized_crop(8).random_horizontal_flip()
}

#[test]
fn classes_are_sorted_subfolders() {
    let names = "dog/a.JPEG dog/deep/b.png dog/._a.jpg dog/notes.txt Zebra/c.webp .git/d.jpg cat/e.gif cover.jpg";
    let root = empty_files(names);
    let images = ImageFolder::open(root.path()).unwrap();
    assert_eq!(images.classes(), ["Zebra", "cat", "dog"]);
    assert!(images.labels().eq([0, 1, 2, 2]));
    assert_eq!(ImageFolder::unlabelled(root.path()).unwrap().len(), 5);
    assert_mentions(
        &ImageFolder::open(root.path().join("cat")).unwrap_err(),
        &["unlabelled"],
    );
}

fn empty_files(names: &str) -> tempfile::TempDir {
    folder(names.split(' ').map(|name| (name.into(), Vec::new())))
}

#[test]
fn a_split_that_lacks_a_class_takes_the_labels_of_another() {
    let root = empty_files(
        "train/a/0.png train/b/0.png train/c/0.png val/a/0.png val/c/0.png val/logs/x.txt",
    );
    let open = |split| ImageFolder::open(root.path().join(split)).unwrap();
    let (train, val) = (open("train"), open("val"));
    let matched = val.clone().with_classes(train.classes()).unwrap();
    assert_eq!(matched.classes(), ["a", "b", "c"]);
    assert!(matched.labels().eq([0, 2]) && val.labels().eq([0, 2]));
    assert_eq!(val.classes(), train.classes());
    let labels = assert_resumes_everywhere(|| matched.clone().pipeline().map(|(_, label)| label));
    assert_eq!(labels, [0, 2]);

    let identity = |classes: [&str; 3]| train.clone().with_classes(classes).unwrap().identity();
    assert_eq!(identity(["a", "b", "c"]), train.identity());
    assert_ne!(identity(["a", "c", "b"]), train.identity());

    let refusal = |images: &ImageFolder, classes| images.clone().with_classes(classes).unwrap_err();
    assert_mentions(&refusal(&train, ["a", "c"]), &["train", "\"b\" has images"]);
    assert_mentions(&refusal(&val, ["a", "a"]), &["\"a\" is listed twice"]);
    let unlabelled = ImageFolder::unlabelled(root.path()).unwrap();
    assert_mentions(&refusal(&unlabelled, ["a", "c"]), &["unlabelled"]);
}

#[test]
fn subfolders_that_are_no_classes_are_an_error_until_the_program_lists_them() {
    let seven = "a/0.png b/0.png bullet_train/0.png c/0.png d/0.png e/0.png test_tube/0.png";
    for (names, folder, cause) in [
        (
            "train/cat/0.png train/dog/0.png val/cat/0.png",
            "",
            "like splits",
        ),
        (
            "Train2017/0.png annotations/a.json test_set/0.png",
            "",
            "like splits",
        ),
        ("train/cat/0.png", "", "like splits"),
        (
            "train/a/0.png train/b/0.png val/images/0.png val/x.txt",
            "val",
            "one label",
        ),
        ("photos/0.png photos/1.png logs/x.txt", "", "one label"),
        ("0.png 1.png 2.png 3.png a/0.png b/0.png", "", "4 images"),
        (
            "train/a/0.png train/b/0.png test/b/0.png test/c/0.png",
            "test",
            "\"c\" has images",
        ),
        (
            "train/a/0.png train/b/0.png train_2/b/0.png val/b/0.png",
            "val",
            "differ",
        ),
        ("0.png a/0.png b/0.png", "", "in no subfolder"),
        ("bus/0.png train/0.png", "", ""),
        (seven, "", ""),
        (
            "train/a/0.png train/b/0.png val/c/0.png val/d/0.png",
            "val",
            "",
        ),
    ] {
        let root = empty_files(names);
        let mut images = ImageFolder::open(root.path().join(folder)).unwrap();
        if !cause.is_empty() {
            let refusal = error_of(images.clone().pipeline().skip_errors(9));
            assert_mentions(&refusal, &[cause, "`with_classes`"]);
            images = images.clone().with_classes(images.classes()).unwrap();
        }
        assert_eq!(
            all(images.clone().pipeline()).len(),
            images.len(),
            "{names}"
        );
    }
}

#[test]
fn a_stored_run_goes_on_with_the_images_and_the_labels_that_it_began_with() {
    let root = empty_files("train/a/0.png train/b/0.png val/b/0.png val/b/1.png val/b/2.png");
    let open = || ImageFolder::open(root.path().join("val")).unwrap();
    let labels = |images: ImageFolder| images.pipeline().map(|(_, label)| label);
    // With its own subfolders for classes, it has the identity that such a run was saved with.
    let mut stored = labels(open().with_classes(["b"]).unwrap());
    take(&mut stored, 1);
    std::fs::write(root.path().join("val/b/3.jp2"), "").unwrap();
    let mut restored = labels(open());
    restored.restore(&stored.checkpoint()).unwrap();
    assert_eq!(
        (all(restored), all(labels(open()))),
        (vec![0; 2], vec![1; 4])
    );

    let splits = || ImageFolder::open(root.path()).unwrap();
    let stored = labels(splits().with_classes(["train", "val"]).unwrap()).checkpoint();
    let mut restored = labels(splits());
    restored.restore(&stored).unwrap();
    assert_eq!(all(restored), [0, 0, 1, 1, 1, 1]);
}

#[test]
fn images_that_cannot_be_decoded_are_listed_and_name_their_format() {
    let other = (String::from("1/b.jp2"), b"\0\0\0\x0cjP  \r\n".to_vec());
    let root = folder([photo(0), photo(1), other]);
    let images = ImageFolder::open(root.path()).unwrap();
    assert_eq!(images.len(), 3);
    let refusal = error_of(images.pipeline().augment::<u8>(crop()));
    assert_mentions(&refusal, &["b.jp2", "JPEG 2000"]);
}

#[test]
fn three_bad_files_of_a_hundred_are_named_skipped_or_replaced() {
    let mut files = Vec::from_iter((0..100).map(photo));
    (files[10].1, files[31].1) = (Vec::new(), b"<html>".into());
    files[52].1.truncate(700);
    let root = folder(files);
    let open = || {
        ImageFolder::open(root.path())
            .unwrap()
            .pipeline()
            .augment::<u8>(crop())
    };
    assert_mentions(&error_of(open()), &["augment", "0/10.jpg", "empty"]);
    let mut skipping = open().skip_errors(3).batch(16).collate();
    let rows: usize = drain(&mut skipping)
        .iter()
        .map(|(images, _)| images.shape()[0])
        .sum();
    assert_eq!((rows, skipping.bad_samples()), (97, 3));
    assert_eq!(all(open().replace_errors(9).batch(50).collate()).len(), 2);
}

#[test]
fn a_file_that_is_gone_unreadable_or_changed_is_no_bad_sample() {
    use std::fs;
    let faults: [fn(&std::path::Path); 3] = [
        |file| fs::remove_dir_all(file.parent().unwrap()).unwrap(),
        |file| {
            fs::remove_file(file)
                .and_then(|()| fs::create_dir(file))
                .unwrap()
        },
        |file| fs::write(file, "").unwrap(),
    ];
    for fault in faults {
        let root = folder((0..6).map(photo));
        let images = ImageFolder::open(root.path()).unwrap();
        fault(&root.path().join("1/01.jpg"));
        let open = || images.clone().pipeline().augment::<u8>(crop());
        let cached = ImageCache::new(images.clone(), 1 << 20).pipeline();
        for error in [
            error_of(open().skip_errors(9)),
            error_of(open().replace_errors(9)),
            error_of(cached.skip_errors(9)),
        ] {
            assert_mentions(&error, &["1/01.jpg"]);
            assert_eq!(error.kind(), feedrail::ErrorKind::Source, "{error}");
        }
    }
}

#[test]
fn batches_resume_everywhere_and_equal_single_images() {
    let root = folder((0..7).map(photo));
    let samples = || {
        ImageFolder::open(root.path())
            .unwrap()
            .shuffle()
            .epochs(2)
            .pipeline()
    };
    let batches = assert_resumes_everywhere(|| {
        samples()
            .augment::<f32>(crop())
            .workers(3)
            .batch(3)
            .collate()
    });
    let singly = samples().with_rng().try_map(|((bytes, label), mut rng)| {
        feedrail::ok((crop().apply::<f32>(&bytes, &mut rng)?, label))
    });
    assert_eq!(batches, all(singly.batch(3).collate()));
}

#[test]
fn rows_are_filled_in_place_until_one_is_dropped() {
    let starts = Arc::new(Mutex::new([0; 12]));
    let noted = starts.clone();
    let rows = numbers(12)
        .pipeline()
        .par_fill(&[2], move |n, row: &mut [u64]| {
            noted.lock().unwrap()[n as usize] = row.as_ptr().addr();
            row.fill(n);
            failing(|n| n == 7)(n)
        });
    let batches = all(rows.skip_errors(1).batch(3).collate());
    assert!(
        batches
            .iter()
            .all(|(rows, labels)| rows.rows().map(|row| &row[1]).eq(labels.iter()))
    );
    let is_in_place = |(rows, labels): &(Tensor<u64>, Tensor<u64>)| {
        rows.as_ptr().addr() == starts.lock().unwrap()[labels[0] as usize]
    };
    assert!(batches[..3].iter().map(is_in_place).eq([true, true, false]));
}

#[test]
fn the_cache_keeps_to_its_budget_and_changes_no_crop_or_checkpoint() {
    let root = folder((0..10).map(photo));
    let files = ImageFolder::open(root.path()).unwrap();
    let mut plain = files
        .clone()
        .shuffle()
        .epochs(3)
        .pipeline()
        .augment::<u8>(crop())
        .batch(5)
        .collate();
    take(&mut plain, 1);
    let (saved, expected) = (plain.checkpoint(), all(plain));
    let run = |budget, side: usize| {
        let (loads, files) = (Counter::default(), files.clone());
        let cache = Arc::new(ImageCache::new(Counted(files, loads.clone()), budget).max_side(side));
        let mut cached = cache
            .clone()
            .shuffle()
            .epochs(3)
            .pipeline()
            .depth(1)
            .augment::<u8>(crop())
            .batch(5)
            .collate();
        cached.restore(&saved).unwrap();
        let batches = all(cached);
        for ((images, labels), expected) in batches.iter().zip(&expected) {
            assert!(*labels == expected.1 && mean_difference(images, &expected.0) < 3.0);
        }
        assert!(cache.cached_bytes() <= budget);
        (batches, loads.get())
    };
    let [roomy, tight, shrunk] = [run(1 << 20, 99), run(15_000, 99), run(25_000, 30)];
    assert_eq!(roomy.0, tight.0);
    assert!(roomy.1 == 10 && tight.1 > 10 && shrunk.1 == 10);
}

#[test]
fn the_cache_passes_on_a_samples_row_and_appended_files() {
    let root = folder(["a", "b"].map(|name| (format!("{name}.txt"), b"x\ny\n".to_vec())));
    let cached = |pattern| {
        let lines = feedrail::formats::TextLines::open(root.path().join(pattern)).unwrap();
        let files = (lines.indexed().unwrap()).map(|_| (feedrail::Bytes::from(photo(0).1), 0u8));
        let images = ImageCache::new(files, 1 << 20).epochs(2).pipeline();
        images.with_place().map(|(_, place)| place.row().unwrap())
    };
    let mut first = cached("a.txt");
    assert_eq!(take(&mut first, 1), [0]);
    let mut second = cached("*.txt");
    second
        .restore(&first.checkpoint().allow_appended_files())
        .unwrap();
    assert!(all(second).ends_with(&[0, 1, 0, 1]));
}

struct Counted(ImageFolder, Counter);

impl Dataset for Counted {
    type Item = (feedrail::Bytes, u32);

    fn len(&self) -> usize {
        self.0.len()
    }

    fn load(&self, index: usize) -> Result<Self::Item, feedrail::BoxError> {
        self.1.bump();
        self.0.load(index)
    }

    fn identity(&self) -> String {
        self.0.identity()
    }
}

#[test]
fn a_decoder_that_the_cache_would_bypass_is_an_error() {
    let root = folder([photo(0)]);
    let cache = ImageCache::new(ImageFolder::unlabelled(root.path()).unwrap(), 0);
    let transform = crop().decoder(feedrail::vision::Decoder::new().ignore_orientation());
    assert_mentions(
        &error_of(cache.pipeline().augment::<u8>(transform)),
        &["ImageCache::decoder"],
    );
}

#[test]
fn a_touched_image_loads_and_one_with_other_bytes_does_not() {
    let mut bytes = vec![7; 200_000];
    let root = folder([("0/a.jpg".into(), bytes.clone())]);
    let (path, images) = (
        root.path().join("0/a.jpg"),
        ImageFolder::unlabelled(&root).unwrap(),
    );
    for seconds in [1, 2] {
        set_modified(&path, seconds);
        assert_eq!(images.load(0).unwrap().0, bytes);
    }
    bytes[12_345] = 8;
    std::fs::write(&path, bytes).unwrap();
    set_modified(&path, 3);
    let error = error_of(images.pipeline().skip_errors(9));
    assert_mentions(&error, &["0/a.jpg", "replaced or written to"]);
}

#[test]
#[cfg(unix)]
fn a_link_is_a_bad_sample_only_if_it_was_broken_when_listed() {
    let root = folder((0..4).map(photo));
    let link = |target, name| std::os::unix::fs::symlink(target, root.path().join(name)).unwrap();
    link("nowhere", "0/broken.jpg");
    link("../1/01.jpg", "0/whole.jpg");
    let images = ImageFolder::open(root.path()).unwrap();
    let mut skipping = images.clone().pipeline().skip_errors(9);
    assert_eq!((drain(&mut skipping).len(), skipping.bad_samples()), (5, 1));
    std::fs::remove_file(root.path().join("1/01.jpg")).unwrap();
    let error = error_of(images.pipeline().skip_errors(9));
    assert_mentions(&error, &["0/whole.jpg"]);
}
