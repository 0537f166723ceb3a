//! COCO's JSON as a data set.

use std::fs;

use feedrail::prelude::*;
use feedrail::vision::{AnnotatedImages, BoxFormat, Decoder, Transform};
use feedrail::{ErrorKind, JaggedRows, Result, Rng};
use tempfile::TempDir;

use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;
use crate::{blank, exif, folder_of, jpeg, slope};

const FILE: &str = r#"{
"annotations": [
  {"id": 1, "image_id": 5, "category_id": 90, "bbox": [1.1, 2, 3.3, 4], "iscrowd": 0, "segmentation": [[1, 2, 4, 2, 4, 6]]},
  {"id": 2, "image_id": 5, "category_id": 3, "bbox": [12, 0, 4, 8], "iscrowd": 1, "segmentation": {"size": [8, 16], "counts": [96, 32]}}
],
"images": [
  {"id": 7, "file_name": "empty.pbm", "width": 4, "height": 4},
  {"id": 5, "file_name": "full.pbm", "width": 16, "height": 8}
],
"categories": [{"id": 90, "name": "cat"}, {"id": 3, "name": "dog"}, {"id": 8, "name": "unused"}]
}"#;

fn photos() -> TempDir {
    folder_of(&[("empty.pbm", &blank(4, 4)), ("full.pbm", &blank(16, 8))])
}

fn open(folder: &TempDir, name: &str, content: impl AsRef<[u8]>) -> Result<AnnotatedImages> {
    let path = folder.path().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, content).unwrap();
    AnnotatedImages::open_coco(path, folder)
}

#[track_caller]
fn changed(from: &str, to: &str) -> String {
    assert!(FILE.contains(from));
    FILE.replacen(from, to, 1)
}

#[test]
fn every_image_comes_with_its_objects_in_dense_classes() {
    let folder = photos();
    let coco = open(&folder, "a.json", FILE).unwrap();
    assert_eq!(coco.classes(), ["dog", "unused", "cat"]);
    assert_eq!(
        [2, 3].map(|class| coco.category_id(class)),
        [Some(90), None]
    );
    assert!(coco.labels().eq([vec![], vec![2, 0]]));

    let [empty, full] = [0, 1].map(|index| coco.load(index).unwrap().1);
    assert_eq!((empty.image_id(), full.image_id()), ("7", "5"));
    assert_eq!(empty.boxes(BoxFormat::Xyxy).shape(), [0, 4]);
    assert_eq!(empty.masks().unwrap().shape(), [0, 4, 4]);
    assert_eq!(
        (&*full.labels(), &*full.crowds()),
        (&[2, 0][..], &[0, 1][..])
    );
    assert_eq!(full.boxes(BoxFormat::Xywh).row(0), [1.1, 2.0, 3.3, 4.0]);
    assert_eq!(full.boxes(BoxFormat::Yolo).row(1), [0.875, 0.5, 0.25, 1.0]);
    assert_eq!(*full.without_crowds().labels(), [2]);
}

#[test]
fn a_crop_leaves_an_object_out_of_every_column() {
    let folder = photos();
    let (photo, annotations) = open(&folder, "a.json", FILE).unwrap().load(1).unwrap();
    let geometry = Transform::center_crop(8)
        .size(8, 6)
        .geometry(&photo, &mut Rng::new(0));
    let moved = geometry
        .as_ref()
        .unwrap()
        .annotations(&annotations)
        .unwrap();
    assert!(moved.labels().is_empty() && moved.crowds().is_empty());
    let geometry = Transform::center_crop(8)
        .size(8, 10)
        .geometry(&photo, &mut Rng::new(0));
    let (geometry, alone) = (geometry.unwrap(), annotations.without_crowds());
    let moved = geometry.annotations(&alone).unwrap();
    assert_eq!(moved.masks().unwrap().shape(), [1, 8, 10]);
    assert_eq!(moved.boxes(BoxFormat::Xyxy)[..2], [0.0, 2.0]);
    assert_mentions(
        &geometry.annotations(&moved).unwrap_err(),
        &["moved already"],
    );
}

#[test]
fn a_pipeline_resumes_everywhere_and_notices_changed_annotations() {
    let folder = photos();
    let batches = |text: &str| {
        let coco = open(&folder, "a.json", text).unwrap();
        let samples = coco.shuffle().epochs(3).pipeline().with_rng();
        let masks = samples.try_par_map(|((photo, annotations), mut rng)| {
            let geometry = Transform::random_resized_crop(6).geometry(&photo, &mut rng)?;
            geometry
                .annotations(&annotations)?
                .masks()
                .map(JaggedRows::new)
        });
        masks.batch(2).collate()
    };
    assert_eq!(assert_resumes_everywhere(|| batches(FILE)).len(), 3);
    let saved = batches(FILE).checkpoint();
    assert!(batches(&FILE.replace(", ", ",")).restore(&saved).is_ok());
    for (from, to) in [
        ("3.3", "3.4"),
        ("4, 6]]", "4, 7]]"),
        ("[96, 32]", "[95, 33]"),
        ("\"iscrowd\": 1", "\"iscrowd\": 0"),
        ("\"category_id\": 3", "\"category_id\": 8"),
        ("\"image_id\": 5", "\"image_id\": 7"),
        ("dog", "wolf"),
    ] {
        assert!(batches(&changed(from, to)).restore(&saved).is_err(), "{to}");
    }
}

#[test]
fn other_spellings_give_the_same_data() {
    let folder = photos();
    let identity = |content: &[u8]| open(&folder, "a.json", content).unwrap().identity();
    let windows = format!("\u{feff}{}", FILE.replace('\n', "\r\n"));
    for content in [
        Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes)),
        windows.into(),
        changed("\"image_id\": 5", "\"image_id\": \"5\"").into(),
        changed("\"width\": 16", "\"width\": 16.0").into(),
        changed("\"iscrowd\": 1", "\"iscrowd\": true").into(),
        changed("\"iscrowd\": 0,", "").into(),
    ] {
        assert_eq!(identity(&content), identity(FILE.as_bytes()));
    }
}

#[test]
fn a_held_out_file_takes_the_classes_of_its_training_file() {
    let fewer = changed(
        r#"{"id": 8, "name": "unused"}"#,
        r#"{"id": 1, "name": "bird"}"#,
    );
    for (train, held_out) in [
        ("instances_train2017.json", "instances_val2017.json"),
        (
            "train/_annotations.coco.json",
            "valid/_annotations.coco.json",
        ),
        ("train/train.json", "test/test.json"),
    ] {
        let folder = photos();
        let alone = open(&folder, held_out, &fewer).unwrap();
        assert_eq!(*alone.load(1).unwrap().1.labels(), [2, 1]);
        let train = open(&folder, train, FILE).unwrap();
        let told = alone.with_classes(train.classes()).unwrap();
        for held_out in [open(&folder, held_out, &fewer).unwrap(), told] {
            assert_eq!(held_out.classes(), train.classes());
            assert_eq!(*held_out.load(1).unwrap().1.labels(), [2, 0]);
            assert_eq!(
                [0, 1].map(|class| held_out.category_id(class)),
                [Some(3), None]
            );
        }
    }
    let folder = photos();
    let with_inner_key = changed("}]\n}", r#"}], "info": {"categories": []}}"#);
    open(&folder, "train.json", with_inner_key).unwrap();
    let other = open(&folder, "val.json", changed("dog", "wolf")).unwrap();
    let error = error_of(other.clone().pipeline().skip_errors(9));
    assert_mentions(&error, &["train.json", "\"wolf\"", "with_classes"]);
    assert_mentions(
        &other.clone().with_classes(["cat", "cat"]).unwrap_err(),
        &["twice"],
    );
    let told = other.with_classes(["cat", "wolf"]).unwrap();
    assert_eq!(*told.load(1).unwrap().1.labels(), [0, 1]);
}

#[test]
fn a_file_of_captions_gives_them() {
    let (_, images) = FILE.split_once("\"images\"").unwrap();
    let (images, _) = images.split_once(",\n\"categories\"").unwrap();
    let captions = r#"[{"id": 1, "image_id": 5, "caption": "A cat."}, {"id": 2, "image_id": 5, "caption": "Dogs."}]"#;
    let (folder, text) = (
        photos(),
        format!("{{\"images\"{images}, \"annotations\": {captions}}}"),
    );
    let (_, annotations) = open(&folder, "a.json", text).unwrap().load(1).unwrap();
    assert_eq!(annotations.captions(), ["A cat.", "Dogs."]);
    assert!(annotations.labels().is_empty());
}

#[test]
fn a_file_that_does_not_hold_together_is_refused_with_its_place() {
    let folder = photos();
    for (text, parts) in [
        (
            changed("\"id\": 7", "\"id\": 5"),
            &["images[1]", "id 5"][..],
        ),
        (
            changed("\"id\": 8", "\"id\": 3"),
            &["categories[2]", "id 3"],
        ),
        (
            changed("\"image_id\": 5", "\"image_id\": 6"),
            &["annotations[0]", "no image has the id 6"],
        ),
        (
            changed("\"category_id\": 3", "\"category_id\": 4"),
            &["annotations[1]", "no category has the id 4"],
        ),
        (changed("3.3", "NaN"), &["annotations[0]", "line 3", "NaN"]),
        (
            changed("\"width\": 4", "\"width\": -4"),
            &["images[0]", "-4 is out of range"],
        ),
        (
            changed("\"bbox\"", "\"box\""),
            &["annotations[0]", "`bbox`"],
        ),
        (changed("\"bbox\"", "\"segments_info\""), &["panoptic"]),
        (
            changed("[[1, 2, 4, 2, 4, 6]]", "[1, 2, 4, 2, 4, 6]"),
            &["a list of its own"],
        ),
        (FILE[..200].to_owned(), &["annotations[1]", "EOF"]),
        (
            changed("1.1, 2, 3.3, 4", "0, 0, 0.5, 1").replace("12, 0, 4, 8", "0, 0, 1, 1"),
            &["in pixels"],
        ),
        ("[]".to_owned(), &["results"]),
        ("{}".to_owned(), &["`images`"]),
    ] {
        let error = open(&folder, "a.json", text).unwrap_err();
        assert_mentions(&error, &[parts, &["a.json"]].concat());
    }
    let error = AnnotatedImages::open_coco(&folder, &folder).unwrap_err();
    assert_mentions(&error, &["folder"]);
}

#[test]
fn a_wrong_box_or_size_makes_only_its_image_bad() {
    let folder = photos();
    for (text, parts) in [
        (changed("3.3", "-3.3"), &["annotations[0]", "-3.3"][..]),
        (changed("3.3", "1e99"), &["annotations[0]", "`bbox`"]),
        (
            changed("[12, 0, 4, 8]", "[]"),
            &["annotations[1]", "`bbox`"],
        ),
        (
            changed("\"width\": 16", "\"width\": 99999999999"),
            &["full.pbm", "16×8", "99999999999×8"],
        ),
    ] {
        let (good, error) = until_error(&mut open(&folder, "a.json", text).unwrap().pipeline());
        assert_eq!((good.len(), error.kind()), (1, ErrorKind::BadSample));
        assert_mentions(&error, &[parts, &["a.json"]].concat());
    }
}

#[test]
fn the_stated_size_says_which_way_up_a_turned_photo_was_labelled() {
    let (plain, stored) = (Decoder::new(), Decoder::new().ignore_orientation());
    for (size, orientation, decoder, hint) in [
        ([8, 16], 6, plain, None),
        ([16, 8], 6, plain, Some("ignore_orientation")),
        ([16, 8], 6, stored, None),
        ([16, 8], 3, plain, Some("either way up")),
        ([16, 8], 3, plain.apply_orientation(), None),
    ] {
        let photo = jpeg(&slope(size[0], size[1]), |encoder| {
            encoder.add_app_segment(1, &exif(orientation)).unwrap();
        });
        let folder = folder_of(&[("empty.pbm", &blank(4, 4)), ("full.pbm", &photo)]);
        let (photo, annotations) = open(&folder, "a.json", FILE).unwrap().load(1).unwrap();
        let transform = Transform::resize(8, 16).decoder(decoder);
        let geometry = transform.geometry(&photo, &mut Rng::new(0)).unwrap();
        match (geometry.annotations(&annotations), hint) {
            (moved, None) => assert_eq!(
                moved.unwrap().masks().unwrap(),
                annotations.masks().unwrap()
            ),
            (moved, Some(hint)) => assert_mentions(&moved.unwrap_err(), &[hint]),
        }
    }
}

#[test]
fn annotations_may_share_an_id_as_in_merged_exports() {
    let coco = open(&photos(), "a.json", changed("\"id\": 2", "\"id\": 1")).unwrap();
    assert!(coco.labels().eq([vec![], vec![2, 0]]));
}
