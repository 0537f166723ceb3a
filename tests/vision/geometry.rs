//! Filters and shapes of crops, and the masks, boxes and points that follow them.

use feedrail::vision::{BoxFormat, Decoder, Geometry, Interpolation, Layout, Step, Transform};
use feedrail::{ErrorKind, Rng, Tensor};
use png::{BitDepth, ColorType};

use crate::common::*;
use crate::reference::assert_matches;
use crate::{exif, image, jpeg, mean_difference, pattern, png_of, slope, tile};

fn centre() -> Transform {
    Transform::resize_and_center_crop(20, 1).size(9, 14)
}

fn geometry_of(transform: &Transform, seed: u64) -> Geometry {
    transform.geometry(&pattern(), &mut Rng::new(seed)).unwrap()
}

/// A mask for `pattern`, in which each pixel has an id of its own.
fn ids() -> Tensor<u16> {
    Tensor::from_vec(Vec::from_iter(0..47 * 62), &[47, 62]).unwrap()
}

#[test]
fn filters_and_shapes_match_torchvisions() {
    use Interpolation::{Bicubic, Nearest};
    for (name, transform, input, tolerance) in [
        (
            "bicubic",
            Transform::resize(13, 17).interpolation(Bicubic),
            pattern(),
            1.0,
        ),
        (
            "bicubic larger",
            Transform::resize(31, 29).interpolation(Bicubic),
            tile(24, 20),
            1.0,
        ),
        (
            "bicubic centre",
            centre().interpolation(Bicubic),
            pattern(),
            1.0,
        ),
        (
            "nearest",
            Transform::resize(13, 71).interpolation(Nearest),
            pattern(),
            0.0,
        ),
        (
            "letterbox",
            Transform::letterbox(21, 16).fill([1, 2, 3]),
            pattern(),
            1.0,
        ),
        (
            "luma",
            Transform::resize(20, 24).one_channel(),
            tile(24, 20),
            1.0,
        ),
    ] {
        assert_matches(
            name,
            tolerance,
            transform.apply::<u8>(&input, &mut Rng::new(0)),
        );
    }
}

/// A JPEG that is 101 pixels wide and 133 high once it is upright.
fn turned_photo() -> Vec<u8> {
    jpeg(&slope(133, 101), |encoder| {
        encoder.set_sampling_factor(jpeg_encoder::SamplingFactor::F_2_2);
        encoder.add_app_segment(1, &exif(7)).unwrap();
    })
}

#[test]
fn each_filter_gives_a_jpeg_the_pixels_of_its_whole_decode() {
    let file = turned_photo();
    let whole = Decoder::new().decode(&file).unwrap();
    for (interpolation, tolerance) in [(Interpolation::Nearest, 0.0), (Interpolation::Bicubic, 1.0)]
    {
        for (crop, seed) in [
            Transform::random_resized_crop(40).size(30, 50),
            Transform::letterbox(30, 50).one_channel(),
        ]
        .iter()
        .cycle()
        .zip(0..8)
        {
            let transform = crop
                .clone()
                .interpolation(interpolation)
                .random_vertical_flip();
            let found = transform.apply::<u8>(&file, &mut Rng::new(seed)).unwrap();
            let expected = transform.apply::<u8>(&whole, &mut Rng::new(seed)).unwrap();
            assert!(
                mean_difference(&found, &expected) <= tolerance,
                "{transform:?}"
            );
        }
    }
}

#[test]
fn masks_boxes_and_points_match_torchvisions() {
    assert_matches(
        "mask",
        0.0,
        geometry_of(&Transform::resize(13, 71), 0).mask(&ids(), 0),
    );
    assert_matches(
        "mask centre",
        0.0,
        geometry_of(&centre(), 0).mask(&ids(), 0),
    );

    let transform = centre().random_horizontal_flip().random_vertical_flip();
    let mut draws = (0..100).map(|seed| geometry_of(&transform, seed));
    let geometry = draws
        .find(|geometry| geometry.flips() == [true; 2])
        .unwrap();
    let boxes = [[22.0, 16.0, 30.0, 20.0], [0.0, 0.0, 20.5, 47.0]].map(|each| {
        geometry
            .bounding_box(each, BoxFormat::Xyxy)
            .unwrap()
            .unwrap()
    });
    let points = [[22.0, 16.0], [41.5, 30.0]].map(|each| geometry.point(each).unwrap().unwrap());
    assert_matches(
        "annotations",
        1e-4,
        [[boxes.as_flattened(), points.as_flattened()].concat()],
    );
    let gone = geometry.bounding_box([0.0, 0.0, 15.0, 47.0], BoxFormat::Xyxy);
    assert_eq!(gone.unwrap(), None);
    assert_eq!(geometry.point([1.0, 20.0]).unwrap(), None);
}

#[test]
fn an_image_its_mask_and_its_box_stay_together() {
    let is_inside = |x: usize, y: usize| (20..40).contains(&x) && (10..30).contains(&y);
    let photo = image(62, 47, |x, y| [1 + usize::from(is_inside(x, y)); 3]);
    let ids =
        Vec::from_iter((0..2 * 47 * 62).map(|at| 1 + u8::from(is_inside(at % 62, at / 62 % 47))));
    let (masks, mut flips) = (Tensor::from_vec(ids, &[2, 47, 62]).unwrap(), [0; 2]);
    let crops = [
        Transform::random_resized_crop(1),
        Transform::letterbox(1, 1),
        Transform::padded_random_crop(1, 30),
    ];
    for (crop, seed) in crops.iter().cycle().zip(0..200) {
        let transform = crop
            .clone()
            .size(50, 70)
            .random_horizontal_flip()
            .random_vertical_flip();
        let transform = transform
            .interpolation(Interpolation::Nearest)
            .one_channel()
            .fill([255; 3]);
        let (rng, mut pixels) = (&mut Rng::new(seed), [0u8; 50 * 70]);
        let geometry = transform.geometry(&photo, rng).unwrap();
        geometry
            .image_into(&transform, &photo, rng, &mut pixels)
            .unwrap();
        assert_eq!(
            pixels,
            *transform.apply::<u8>(&photo, &mut Rng::new(seed)).unwrap()
        );
        let masks = geometry.mask(&masks, 255).unwrap();
        assert!(masks.shape() == [2, 50, 70] && masks.rows().all(|mask| mask == pixels));
        (0..2).for_each(|axis| flips[axis] += usize::from(geometry.flips()[axis]));

        let shown = Vec::from_iter((0..pixels.len()).filter(|&at| pixels[at] == 2));
        let found = geometry.bounding_box([20.0, 10.0, 40.0, 30.0], BoxFormat::Xyxy);
        let Some(found) = found.unwrap() else {
            assert!(shown.len() <= 70, "seed {seed}");
            continue;
        };
        let (first, last) = (shown[0], shown[shown.len() - 1]);
        let expected = [first % 70, first / 70, last % 70 + 1, last / 70 + 1];
        assert!(
            (0..4).all(|at| (found[at] - expected[at] as f32).abs() <= 1.0),
            "seed {seed}"
        );
    }
    assert!(
        flips.iter().all(|count| (75..125).contains(count)),
        "{flips:?}"
    );
}

#[test]
fn a_mask_keeps_the_ids_that_its_png_stores() {
    let decode = |colour, depth, row: &[u8]| {
        Decoder::new().decode_mask::<u8>(&png_of(2, colour, depth, &[row.into()]))
    };
    for (colour, depth, row, expected) in [
        (ColorType::Indexed, BitDepth::Eight, &[2, 3][..], [2, 3]),
        (ColorType::Indexed, BitDepth::Four, &[0xf1], [15, 1]),
        (ColorType::Grayscale, BitDepth::One, &[0x40], [0, 1]),
        (ColorType::Grayscale, BitDepth::Two, &[0xe0], [3, 2]),
        (
            ColorType::Grayscale,
            BitDepth::Sixteen,
            &[0, 5, 0, 255],
            [5, 255],
        ),
        (
            ColorType::GrayscaleAlpha,
            BitDepth::Eight,
            &[4, 0, 6, 9],
            [4, 6],
        ),
        (ColorType::Rgb, BitDepth::Eight, &[1, 1, 1, 7, 7, 7], [1, 7]),
    ] {
        let mask = decode(colour, depth, row).unwrap();
        assert_eq!((mask.shape(), &*mask), (&[1, 2][..], &expected[..]));
    }
    let whole = png_of(2, ColorType::Grayscale, BitDepth::Eight, &[vec![1, 2]]);
    for (result, cause) in [
        (
            decode(ColorType::Grayscale, BitDepth::Sixteen, &[0, 5, 1, 44]),
            "the id 300, which does not fit in u8",
        ),
        (
            decode(ColorType::Rgb, BitDepth::Eight, &[1, 1, 1, 128, 0, 0]),
            "colours, not class ids",
        ),
        (
            Decoder::new().decode_mask(&jpeg(&pattern(), |_| {})),
            "no PNG",
        ),
        (Decoder::new().decode_mask(&whole[..45]), "cut short"),
        (Decoder::new().decode_mask(&whole[..45]), "the mask"),
        (Decoder::new().decode_mask(b"<html>"), "the mask"),
    ] {
        let error = result.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::BadSample);
        assert_mentions(&error, &[cause]);
    }
}

#[test]
fn what_does_not_fit_a_geometry_is_refused() {
    let (geometry, rng) = (geometry_of(&centre(), 0), &mut Rng::new(0));
    let turned = geometry
        .mask(&ids().reshape(&[62, 47]).unwrap(), 0)
        .unwrap_err();
    assert_eq!(turned.kind(), ErrorKind::BadSample);
    assert_mentions(&turned, &["47×62", "62×47", "ignore_orientation"]);

    let mut draw = |transform: Transform, input| {
        geometry.image_into(&transform, &input, rng, &mut [0u8; 3 * 9 * 14])
    };
    assert_eq!(
        draw(centre(), tile(5, 5)).unwrap_err().kind(),
        ErrorKind::BadSample
    );
    assert_mentions(
        &draw(centre().size(14, 9), pattern()).unwrap_err(),
        &["another size"],
    );
    assert!(
        draw(
            centre().layout(Layout::Hwc).step(Step::grayscale()),
            pattern()
        )
        .is_ok()
    );
    let rotating = centre().step(Step::rand_augment(2, 9));
    assert_mentions(
        &rotating.geometry(&pattern(), rng).unwrap_err(),
        &["rand_augment"],
    );
}
