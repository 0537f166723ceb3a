//! Masks from COCO's polygons and run lengths.

use std::fs;

use feedrail::prelude::*;
use feedrail::vision::{AnnotatedImages, Annotations, BoxFormat, Transform};
use feedrail::{ErrorKind, Result, Rng, Tensor};
use serde_json::{Value, json};

use crate::common::*;
use crate::{blank, folder_of, written_by};

/// The annotations of an image of this size, with an object for each shape.
fn annotated([width, height]: [usize; 2], image: &[u8], shapes: &[Value]) -> Annotations {
    let object = |shape| json!({"image_id": 1, "category_id": 1, "bbox": [0, 0, width, height], "segmentation": shape});
    let file = json!({
        "images": [{"id": 1, "file_name": "1.pbm", "width": width, "height": height}],
        "annotations": Vec::from_iter(shapes.iter().map(object)),
        "categories": [{"id": 1, "name": "shape"}],
    });
    let folder = folder_of(&[("1.pbm", image), ("a.json", file.to_string().as_bytes())]);
    let images = AnnotatedImages::open_coco(folder.path().join("a.json"), &folder);
    images.unwrap().load(0).unwrap().1
}

fn small_mask(shape: Value) -> Result<Tensor<u8>> {
    annotated([7, 5], &blank(7, 5), &[shape]).masks()
}

#[test]
fn masks_are_those_that_pycocotools_gave() {
    for (shape, packed, expected) in [
        (
            json!([[0.7, 0.3, 6.1, 1.5, 2.5, 4.9]]),
            "6143MO1O1O5",
            "....... .#####. ..###.. ..##... ..#....",
        ),
        (
            json!([[-3, -2, 9.5, 6, 9, -1, -1, 7.3]]),
            "051O001N6OK2N",
            "#...... ###...# ####.## ####..# ###....",
        ),
        (
            json!([[0, 0, 3, 0, 3, 3, 0, 3], [2, 2, 6.5, 2, 6.5, 9, 2, 9]]),
            "0320020N000000",
            "###.... ###.... ####### ..##### ..#####",
        ),
        (
            json!([[3.1, 0, 3.9, 5, 2.3, 5]]),
            ">122=",
            "....... ....... ...#... ...#... ..##...",
        ),
        (
            json!({"size": [5, 7], "counts": [0, 2, 17, 9, 1, 1, 5]}),
            "02a07@H4",
            "#...##. #...##. ....##. ....#.. ...###.",
        ),
    ] {
        let expected = expected.replace(' ', "");
        let expected = Vec::from_iter(expected.chars().map(|pixel| u8::from(pixel == '#')));
        for shape in [shape, json!({"size": [5, 7], "counts": packed})] {
            let mask = small_mask(shape).unwrap();
            assert_eq!((mask.shape(), &*mask), (&[1, 5, 7][..], &expected[..]));
        }
    }
}

#[test]
#[ignore = "needs FEEDRAIL_PYTHON"]
fn seeded_shapes_match_pycocotools_to_the_pixel() {
    let folder = written_by("FEEDRAIL_PYTHON", "masks.py", effort::rounds(1000));
    let images = AnnotatedImages::open_coco(folder.path().join("shapes.json"), &folder);
    let expected = fs::read(folder.path().join("masks")).unwrap();
    let mut expected = &expected[..];
    for (_, annotations) in all(images.unwrap().pipeline()) {
        let masks = annotations.masks().unwrap();
        let is_equal = expected.split_off(..masks.len()) == Some(&masks);
        assert!(is_equal, "{annotations:?}");
    }
    assert!(expected.is_empty());
}

#[test]
fn a_moved_mask_is_what_its_geometry_makes_of_the_whole_one() {
    let (photo, rng) = (blank(31, 23), &mut Rng::new(0));
    let mut polygon = || Vec::from_iter((0..12).map(|_| 40.0 * rng.f64() - 5.0));
    let shapes = [
        json!([polygon()]),
        json!([polygon(), polygon()]),
        json!({"size": [23, 31], "counts": [0, 100, 300, 0, 13, 300]}),
    ];
    let annotations = annotated([31, 23], &photo, &shapes);
    let whole = annotations.masks().unwrap();
    for transform in [
        Transform::random_resized_crop(9),
        Transform::random_resized_crop(70),
        Transform::letterbox(40, 17),
        Transform::padded_random_crop(20, 25),
        Transform::random_cover(12, 40),
    ] {
        let transform = transform.random_horizontal_flip().random_vertical_flip();
        for _ in 0..20 {
            let geometry = transform.geometry(&photo, rng).unwrap();
            let moved = geometry.annotations(&annotations).unwrap();
            match geometry
                .bounding_box([0.0, 0.0, 31.0, 23.0], BoxFormat::Xywh)
                .unwrap()
            {
                Some(numbers) => {
                    assert_eq!(moved.boxes(BoxFormat::Xywh).row(2), numbers);
                    assert_eq!(moved.masks().unwrap(), geometry.mask(&whole, 0).unwrap());
                }
                None => assert_eq!(moved.masks().unwrap().shape()[0], 0),
            }
        }
    }
}

#[test]
fn a_damaged_mask_is_a_bad_sample_only_when_it_is_asked_for() {
    let runs = |counts| json!({"size": [5, 7], "counts": counts});
    for (shape, cause) in [
        (json!([]), "no mask"),
        (json!(null), "no mask"),
        (json!([[1, 1, 5, 1, 5]]), "without a `y`"),
        (json!([[1, 1, 5, 1, 5, 1e300]]), "far outside"),
        (
            json!({"size": [7, 5], "counts": [35]}),
            "5×7 pixels, but its image has 7×5",
        ),
        (runs(json!([3, 4])), "add up to 7"),
        (runs(json!([u32::MAX, 36])), "add up to 4294967331"),
        (runs(json!([40, -5])), "no run lengths"),
        (runs(json!("b'12'")), "no run lengths"),
        (runs(json!("1o")), "no run lengths"),
        (runs(json!("o".repeat(99) + "0")), "no run lengths"),
    ] {
        let error = small_mask(shape).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::BadSample);
        assert_mentions(&error, &["a.json", "annotations[0]", cause]);
    }
}

#[test]
fn huge_masks_are_refused_and_far_corners_cost_nothing() {
    let far = json!([[-1e7, -1e7, 1e7, -1e7, 1e7, 1e7, -1e7, 1e7]]);
    assert_eq!(*small_mask(far.clone()).unwrap(), [1; 35]);
    for size in [[99_999, 99_999], [1, 1 << 30]] {
        let header = format!("P4 {} {}\n", size[0], size[1]);
        let error = annotated(size, header.as_bytes(), std::slice::from_ref(&far)).masks();
        assert_mentions(&error.unwrap_err(), &["too large"]);
    }
    let zigzag = json!([([0, 0, 1 << 20, 1].repeat(9))]);
    let error = annotated([1 << 20, 1], b"P4 1048576 1\n", &[zigzag]).masks();
    assert_mentions(&error.unwrap_err(), &["too intricate"]);
}
