//! The formats of boxes, and labels of photos that EXIF turns.

use feedrail::vision::{BoxFormat, Decoder, Geometry, Transform};
use feedrail::{ErrorKind, Rng, Tensor};
use png::{BitDepth, ColorType};

use crate::common::*;
use crate::{exif, image, jpeg, png_of, slope};

fn geometry_of(transform: &Transform, photo: &[u8]) -> Geometry {
    transform.geometry(photo, &mut Rng::new(0)).unwrap()
}

#[test]
fn a_box_comes_back_in_its_own_format() {
    let photo = jpeg(&slope(80, 40), |_| {});
    let geometry = geometry_of(&Transform::letterbox(40, 40), &photo);
    for (format, given, moved) in [
        (
            BoxFormat::Xyxy,
            [20.0, 10.0, 60.0, 40.0],
            [10.0, 15.0, 30.0, 30.0],
        ),
        (
            BoxFormat::Xywh,
            [20.0, 10.0, 40.0, 30.0],
            [10.0, 15.0, 20.0, 15.0],
        ),
        (
            BoxFormat::Cxcywh,
            [40.0, 25.0, 40.0, 30.0],
            [20.0, 22.5, 20.0, 15.0],
        ),
        (
            BoxFormat::Yolo,
            [0.5, 0.625, 0.5, 0.75],
            [0.5, 0.5625, 0.5, 0.375],
        ),
    ] {
        assert_eq!(geometry.bounding_box(given, format).unwrap(), Some(moved));
    }
    for (format, numbers, cause) in [
        (BoxFormat::Xyxy, [30.0, 20.0, 22.0, 30.0], "BoxFormat::Xywh"),
        (BoxFormat::Xyxy, [0.5, 0.6, 0.2, 0.7], "BoxFormat::Yolo"),
        (BoxFormat::Xywh, [0.1, 0.1, 0.5, 0.5], "BoxFormat::Yolo"),
        (BoxFormat::Xywh, [30.0, 20.0, -2.0, 9.0], "negative"),
        (
            BoxFormat::Yolo,
            [40.0, 25.0, 40.0, 30.0],
            "BoxFormat::Cxcywh",
        ),
        (BoxFormat::Xyxy, [f32::NAN, 0.0, 62.0, 47.0], "not finite"),
    ] {
        let error = geometry.bounding_box(numbers, format).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::BadSample);
        assert_mentions(&error, &[cause]);
    }
}

/// A photo with a white object near one corner, as it is stored, and the object's mask.
fn photo_and_mask(width: usize, orientation: u8) -> (Vec<u8>, Tensor<u8>) {
    let is_object = |x, y| (8..24).contains(&x) && y < 8;
    let stored = image(width, 32, |x, y| [255 * usize::from(is_object(x, y)); 3]);
    let photo = jpeg(&stored, |encoder| {
        encoder.add_app_segment(1, &exif(orientation)).unwrap();
    });
    let ids = (0..32 * width).map(|at| u8::from(is_object(at % width, at / width)));
    (
        photo,
        Tensor::from_vec(ids.collect(), &[32, width]).unwrap(),
    )
}

fn object_in(pixels: &[u8]) -> Vec<u8> {
    pixels.iter().map(|&level| u8::from(level > 127)).collect()
}

#[test]
fn a_mask_lies_on_its_object_where_the_sizes_say_which_way_up_it_is() {
    let transform = Transform::resize(48, 32).one_channel();
    for orientation in 5..=8 {
        let ((photo, stored), rng) = (photo_and_mask(48, orientation), &mut Rng::new(0));
        let object = object_in(&transform.apply::<u8>(&photo, rng).unwrap());
        let upright = Tensor::from_vec(object.clone(), &[48, 32]).unwrap();
        let decoded = Decoder::new().decode(&photo).unwrap();
        let of_decoded = transform.geometry(&decoded, rng).unwrap();
        for geometry in [geometry_of(&transform, &photo), of_decoded] {
            assert_eq!(*geometry.mask(&stored, 9).unwrap(), object);
            assert_eq!(*geometry.mask(&upright, 9).unwrap(), object);

            let rows = stored
                .rows()
                .map(|row| row.iter().map(|id| id * 255).collect());
            let depth = png_of(
                48,
                ColorType::Grayscale,
                BitDepth::Eight,
                &Vec::from_iter(rows),
            );
            for input in [&depth, &photo] {
                let mut pixels = [0u8; 48 * 32];
                geometry
                    .image_into(&transform, input, rng, &mut pixels)
                    .unwrap();
                assert_eq!(object_in(&pixels), object);
            }
        }
    }
}

#[test]
fn any_other_label_of_a_turned_photo_is_bad_until_the_program_chooses() {
    let corners = [8.0, 0.0, 24.0, 8.0];
    for (width, orientation) in [(48, 2), (48, 3), (48, 4), (32, 6), (48, 6)] {
        let (photo, mask) = photo_and_mask(width, orientation);
        let transform = Transform::resize(32, width).one_channel();
        let geometry = geometry_of(&transform, &photo);
        let errors = [
            geometry.bounding_box(corners, BoxFormat::Xyxy).err(),
            geometry.point([9.0, 1.0]).err(),
            geometry.mask(&mask, 9).err(),
        ];
        let has_settled_mask = (width, orientation) == (48, 6);
        assert_eq!(
            errors.iter().flatten().count(),
            3 - usize::from(has_settled_mask)
        );
        for error in errors.iter().flatten() {
            assert_eq!(error.kind(), ErrorKind::BadSample);
            assert_mentions(error, &["apply_orientation", "ignore_orientation"]);
        }

        let stored = transform
            .clone()
            .decoder(Decoder::new().ignore_orientation());
        let object = object_in(&stored.apply::<u8>(&photo, &mut Rng::new(0)).unwrap());
        assert_eq!(
            *geometry_of(&stored, &photo).mask(&mask, 9).unwrap(),
            object
        );
        let upright = transform.decoder(Decoder::new().apply_orientation());
        let moved = geometry_of(&upright, &photo).bounding_box(corners, BoxFormat::Xyxy);
        assert!(moved.unwrap().is_some());
    }
}
