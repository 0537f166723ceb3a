//! YOLO's label files as a data set.

use feedrail::prelude::*;
use feedrail::vision::{AnnotatedImages, BoxFormat, Decoder, Transform};
use feedrail::{ErrorKind, Result, Rng};
use tempfile::TempDir;

use crate::common::*;
use crate::{blank, exif, folder_of, jpeg, slope};

const LINES: &str = "1 0.5 0.25 0.5 0.5\n\n0 0 0 0.5 0 0.5 1 0 1\n";

/// Two images, of which the second has these labels.
fn open(labels: &[u8], description: &str) -> (TempDir, Result<AnnotatedImages>) {
    let folder = folder_of(&[
        ("images/train/a.pbm", &blank(4, 2)),
        ("images/train/b.v2.pbm", &blank(4, 2)),
        ("labels/train/b.v2.txt", labels),
        ("data.yaml", description.as_bytes()),
    ]);
    let images = AnnotatedImages::open_yolo(folder.path().join("images/train"));
    (folder, images)
}

#[test]
fn lines_give_boxes_and_polygons_and_a_missing_file_no_objects() {
    let (_folder, images) = open(LINES.as_bytes(), "names: [cat, dog]");
    let images = images.unwrap();
    assert_eq!(images.classes(), ["cat", "dog"]);
    assert!(images.labels().eq([vec![], vec![1, 0]]));
    let (_, annotations) = images.load(1).unwrap();
    assert_eq!(annotations.image_id(), "b.v2");
    let corners = [[1.0, 0.0, 3.0, 1.0], [0.0, 0.0, 2.0, 2.0]];
    assert_eq!(*annotations.boxes(BoxFormat::Xyxy), *corners.as_flattened());
    assert_mentions(
        &annotations.masks().unwrap_err(),
        &["b.v2.txt, line 1", "no mask"],
    );

    let (_folder, images) = open(b"0 0 0 0.5 0 0.5 1 0 1", "");
    let masks = images.unwrap().load(1).unwrap().1.masks().unwrap();
    assert_eq!(*masks, [1, 1, 0, 0, 1, 1, 0, 0]);
}

#[test]
fn a_checkpoint_knows_what_the_labels_say_and_not_how() {
    let identity = |labels: &str, names| open(labels.as_bytes(), names).1.unwrap().identity();
    let plain = identity(LINES, "names: [cat, dog]");
    for labels in [
        format!("\u{feff}{}", LINES.replace('\n', "\r\n")),
        LINES.replace('\n', "\r"),
        LINES
            .replace(' ', " \t")
            .replace("1 \t0.5 \t0.25", "1.0 5e-1 .25"),
    ] {
        assert_eq!(
            identity(&labels, "\u{feff}names:\r\n  1: dog\r\n  0: cat"),
            plain
        );
    }
    assert_ne!(
        identity(&LINES.replace("25", "26"), "names: [cat, dog]"),
        plain
    );
    assert_ne!(identity(LINES, "names: [dog, cat]"), plain);
}

#[test]
fn a_wrong_line_is_a_bad_sample_with_its_file_and_line() {
    for (line, cause) in [
        ("0 0.5 0.5 0.5", "3 numbers"),
        ("0 0.5 0.5 0.5 0.5 0.9", "5 numbers"),
        ("0 0,5 0,5 0,5 0,5", "`0,5` is not a number"),
        ("0 0.5 NaN 0.5 0.5", "`NaN` is not a number"),
        ("cat 0.5 0.5 0.5 0.5", "`cat` is not a number"),
        ("0 120 80 40 40", "divide pixels"),
        ("0 0.5 0.5 -0.1 0.5", "negative"),
        ("-1 0.5 0.5 0.5 0.5", "not with -1"),
        ("2 0.5 0.5 0.5 0.5", "only 2 are named"),
    ] {
        let (_folder, images) = open(format!("{LINES}{line}").as_bytes(), "names: [cat, dog]");
        let (good, error) = until_error(&mut images.unwrap().pipeline());
        assert_eq!((good.len(), error.kind()), (1, ErrorKind::BadSample));
        assert_mentions(&error, &["b.v2.txt, line 4", cause]);
    }
    assert_mentions(&open(b"0 \xe9", "").1.unwrap_err(), &["b.v2.txt", "UTF-8"]);
    assert_mentions(
        &open(b"", "names: {1: cat}").1.unwrap_err(),
        &["data.yaml", "`names`"],
    );
}

#[test]
fn keypoints_are_not_taken_for_a_polygon() {
    let (_folder, images) = open(b"0 0.5 0.5 1 1 0.1 0.1 0.2 0.2", "kpt_shape: [2, 2]");
    let (_, annotations) = images.unwrap().load(1).unwrap();
    assert_eq!(*annotations.boxes(BoxFormat::Yolo), [0.5, 0.5, 1.0, 1.0]);
}

#[test]
fn labels_and_names_are_found_in_each_usual_layout() {
    for (images, labels, names, text) in [
        (
            "valid/images",
            "valid/labels",
            "data.yaml",
            "names: [cat, dog]",
        ),
        (
            "images",
            "labels",
            "labels/classes.txt",
            "cat\r\ndog\r\n\r\n",
        ),
        ("data/obj", "data/obj", "data/obj.names", "cat\ndog"),
    ] {
        let folder = folder_of(&[
            (&format!("{images}/a.pbm"), &blank(4, 2)),
            (&format!("{labels}/a.txt"), LINES.as_bytes()),
            (names, text.as_bytes()),
        ]);
        let images = AnnotatedImages::open_yolo(folder.path().join(images)).unwrap();
        assert_eq!(images.classes(), ["cat", "dog"]);
        assert!(
            images
                .with_classes(["dog", "cat"])
                .unwrap()
                .labels()
                .eq([[0, 1]])
        );
    }
    let unnamed = open(LINES.as_bytes(), "").1.unwrap();
    assert!(unnamed.classes().is_empty() && unnamed.labels().any(|it| it == [1, 0]));
    assert_mentions(
        &unnamed.clone().with_classes(["cat"]).unwrap_err(),
        &["class 1"],
    );
    assert_eq!(
        unnamed.with_classes(["cat", "dog"]).unwrap().classes()[1],
        "dog"
    );
}

#[test]
fn a_folder_with_no_labels_or_with_several_splits_is_refused() {
    let photo = blank(4, 2);
    let folder = folder_of(&[("images/train/a.pbm", &photo), ("images/val/a.pbm", &photo)]);
    let error = |below| AnnotatedImages::open_yolo(folder.path().join(below)).unwrap_err();
    assert_mentions(&error("images/train"), &["labels/train/a.txt", "missing"]);
    assert_mentions(&error("images"), &["splits"]);
    assert_mentions(&error(""), &["splits"]);
}

#[test]
fn the_labels_of_a_turned_photo_wait_for_the_program_to_choose() {
    let photo = jpeg(&slope(16, 8), |it| it.add_app_segment(1, &exif(6)).unwrap());
    let folder = folder_of(&[("a.jpg", &photo), ("a.txt", b"0 0 0 0.5 0 0.5 1 0 1")]);
    let (photo, annotations) = AnnotatedImages::open_yolo(&folder)
        .unwrap()
        .load(0)
        .unwrap();
    let moved = |decoder| {
        let geometry = Transform::resize(1, 4)
            .decoder(decoder)
            .geometry(&photo, &mut Rng::new(0));
        geometry?.annotations(&annotations)?.masks()
    };
    assert_mentions(&moved(Decoder::new()).unwrap_err(), &["either way up"]);
    assert_eq!(
        *moved(Decoder::new().apply_orientation()).unwrap(),
        [1, 1, 0, 0]
    );
    assert_eq!(
        *moved(Decoder::new().ignore_orientation()).unwrap(),
        [1, 1, 0, 0]
    );
}

#[test]
fn the_description_and_the_labels_are_found_under_the_names_that_tools_give() {
    let (image, pose) = (blank(4, 2), b"0 0.5 0.25 0.5 0.5 0.1 0.1 0.9 0.9");
    let folder = folder_of(&[
        ("images/train/a.pbm", &image),
        ("images/train/b.pbm", &image),
        ("images/train/c.pbm", &image),
        ("labels/train/A.txt", pose),
        ("labels/train/b.pbm.txt", pose),
        ("hands.yml", b"kpt_shape: [2, 2]\nnames: [hand]"),
        ("settings.yaml", b"epochs: 3"),
    ]);
    let open = || AnnotatedImages::open_yolo(folder.path().join("images/train"));
    let images = open().unwrap();
    assert_eq!(images.classes(), ["hand"]);
    assert!(images.labels().eq([vec![0], vec![0], vec![]]));
    assert_eq!(
        *images.load(0).unwrap().1.boxes(BoxFormat::Xyxy),
        [1.0, 0.0, 3.0, 1.0]
    );

    std::fs::write(folder.path().join("feet.yaml"), "names: [foot]").unwrap();
    assert_mentions(
        &open().unwrap_err(),
        &["feet.yaml", "hands.yml", "`data.yaml`"],
    );
}
