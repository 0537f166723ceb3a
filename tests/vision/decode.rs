//! Every kind of file gives the right pixels, by the whole decode and by the tuned path.

use feedrail::vision::{Decoder, Image, Layout, Transform};
use feedrail::{ErrorKind, Rng};
use jpeg_encoder::{ColorType, Encoder, SamplingFactor};

use crate::common::corpus::{corpus, files_in};
use crate::common::effort::offsets;
use crate::common::*;
use crate::{exif, jpeg, mean_difference, slope};

fn decode(bytes: &[u8]) -> Image {
    Decoder::new().decode(bytes).unwrap()
}

#[track_caller]
fn assert_alike(a: &Image, b: &Image, tolerance: f64, case: impl std::fmt::Debug) {
    assert_eq!((a.width(), a.height()), (b.width(), b.height()), "{case:?}");
    let difference = mean_difference(a.pixels().as_flattened(), b.pixels().as_flattened());
    assert!(difference <= tolerance, "{case:?}: {difference}");
}

#[track_caller]
fn assert_tuned_path_agrees(bytes: &[u8], tolerance: f64, case: impl std::fmt::Debug) {
    let whole = decode(bytes);
    let crops = [
        Transform::random_resized_crop(24).random_horizontal_flip(),
        Transform::resize_and_center_crop(20, 13),
        Transform::padded_random_crop(17, 4),
    ];
    for (transform, seed) in crops.iter().cycle().zip(0..6) {
        let transform = transform.clone().layout(Layout::Hwc);
        let tuned = transform.apply::<u8>(bytes, &mut Rng::new(seed)).unwrap();
        let difference = mean_difference(
            &tuned,
            &transform.apply(&whole, &mut Rng::new(seed)).unwrap(),
        );
        assert!(
            difference <= tolerance,
            "{case:?}, seed {seed}: {difference}"
        );
    }
}

fn png(colour: png::ColorType, depth: png::BitDepth, pixel: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, 1, 1);
    encoder.set_color(colour);
    encoder.set_depth(depth);
    if colour == png::ColorType::Indexed {
        encoder.set_palette(&[0, 0, 0, 4, 5, 6][..]);
    }
    encoder
        .write_header()
        .unwrap()
        .write_image_data(pixel)
        .unwrap();
    bytes
}

fn webp(image: &Image) -> Vec<u8> {
    let (mut bytes, [width, height]) = (Vec::new(), [image.width() as u32, image.height() as u32]);
    image_webp::WebPEncoder::new(&mut bytes)
        .encode(
            image.pixels().as_flattened(),
            width,
            height,
            image_webp::ColorType::Rgb8,
        )
        .unwrap();
    bytes
}

#[test]
fn every_colour_model_gives_rgb() {
    use png::BitDepth::{Eight, Sixteen};
    for (colour, depth, stored, expected) in [
        (
            png::ColorType::Grayscale,
            Sixteen,
            &[0x80, 0x80][..],
            [128; 3],
        ),
        (png::ColorType::GrayscaleAlpha, Eight, &[7, 0], [7; 3]),
        (png::ColorType::Rgba, Eight, &[1, 2, 3, 4], [1, 2, 3]),
        (png::ColorType::Indexed, Eight, &[1], [4, 5, 6]),
    ] {
        assert_eq!(decode(&png(colour, depth, stored)).pixels(), [expected]);
    }
    assert_eq!(decode(&webp(&slope(9, 7))), slope(9, 7));
    for (colour, stored, expected) in [
        (ColorType::Luma, &[99][..], [99; 3]),
        (ColorType::Cmyk, &[0, 255, 155, 0], [255, 0, 100]),
        (ColorType::CmykAsYcck, &[0, 255, 155, 0], [255, 0, 100]),
    ] {
        let mut bytes = Vec::new();
        Encoder::new(&mut bytes, 100)
            .encode(&stored.repeat(64), 8, 8, colour)
            .unwrap();
        assert_alike(
            &decode(&bytes),
            &crate::image(8, 8, |_, _| expected),
            2.0,
            colour,
        );
        assert_tuned_path_agrees(&bytes, 1.0, colour);
    }
}

#[test]
fn the_tuned_path_agrees_with_a_whole_decode() {
    for sampling in [
        SamplingFactor::F_1_1,
        SamplingFactor::F_2_1,
        SamplingFactor::F_2_2,
        SamplingFactor::F_1_2,
    ] {
        for (is_progressive, orientation) in [false, true].into_iter().cycle().zip(1..=8) {
            let bytes = jpeg(&slope(133, 101), |encoder| {
                encoder.set_sampling_factor(sampling);
                encoder.set_progressive(is_progressive);
                encoder.add_app_segment(1, &exif(orientation)).unwrap();
            });
            assert_tuned_path_agrees(&bytes, 1.2, (sampling, orientation));
        }
    }
    assert_tuned_path_agrees(
        &jpeg(&slope(1801, 1203), |_| {}),
        1.5,
        "decoded at a reduced size",
    );
}

#[test]
fn orientation_is_applied_unless_it_is_turned_off_or_broken() {
    // Whether the stored image's right and bottom end up in the top left, and whether it lies on its side.
    let corners = [
        (0, 0, false),
        (1, 0, false),
        (1, 1, false),
        (0, 1, false),
        (0, 0, true),
        (0, 1, true),
        (1, 1, true),
        (1, 0, true),
    ];
    for (orientation, (right, bottom, is_turned)) in (1..).zip(corners) {
        let bytes = jpeg(&slope(32, 16), |encoder| {
            encoder.add_app_segment(1, &exif(orientation)).unwrap()
        });
        let (image, stored) = (
            decode(&bytes),
            Decoder::new().ignore_orientation().decode(&bytes).unwrap(),
        );
        let [red, green, _] = image.pixels()[0];
        assert_eq!(
            (red / 128, green / 128, image.width() == 16),
            (right, bottom, is_turned),
            "{orientation}"
        );
        assert_alike(&stored, &slope(32, 16), 2.0, orientation);
    }
    for len in 6..25 {
        assert_eq!(
            decode(&jpeg(&slope(32, 16), |encoder| encoder
                .add_app_segment(1, &exif(6)[..len])
                .unwrap()))
            .width(),
            32
        );
    }
}

#[test]
fn a_cut_is_a_bad_sample_whatever_the_crop_and_damage_never_panics() {
    let thumbnail = [exif(1), jpeg(&slope(8, 8), |_| {})].concat();
    let photo = jpeg(&slope(40, 40), |encoder| {
        encoder.add_app_segment(1, &thumbnail).unwrap()
    });
    let (transform, rng) = (
        Transform::center_crop(2).decoder(Decoder::new().max_pixels(1 << 16)),
        &mut Rng::new(0),
    );
    for (bytes, optional_end) in [
        (photo, 0),
        (webp(&slope(9, 7)), 0),
        (
            png(png::ColorType::Rgb, png::BitDepth::Eight, &[1, 2, 3]),
            12,
        ),
    ] {
        for len in offsets(0..bytes.len() - optional_end) {
            assert_eq!(
                transform
                    .apply::<u8>(&bytes[..len], rng)
                    .unwrap_err()
                    .kind(),
                ErrorKind::BadSample,
                "{len}"
            );
            let mut damaged = bytes.clone();
            damaged[len] = rng.range(0..=255);
            assert!(
                transform
                    .apply::<u8>(&damaged, rng)
                    .err()
                    .is_none_or(|error| error.kind() == ErrorKind::BadSample)
            );
        }
    }
}

#[test]
fn a_claimed_size_is_refused_from_the_header() {
    let mut bytes = jpeg(&slope(8, 8), |_| {});
    let frame = bytes
        .windows(2)
        .position(|marker| marker == [0xff, 0xc0])
        .unwrap();
    bytes[frame + 5..][..4].fill(0xff);
    assert_mentions(
        &Decoder::new().decode(&bytes).unwrap_err(),
        &["65535×65535", "max_pixels"],
    );
    bytes[frame + 5..][..4].fill(0x20);
    assert_mentions(
        &Decoder::new().decode(&bytes).unwrap_err(),
        &["too little data"],
    );
    assert_mentions(
        &Decoder::new()
            .max_pixels(62)
            .decode(&webp(&slope(9, 7)))
            .unwrap_err(),
        &["9×7"],
    );
}

#[test]
fn an_image_that_is_too_long_to_resize_is_a_bad_sample() {
    let (line, rng) = (
        [&b"P4 4000000 1\n"[..], &[0; 500_000]].concat(),
        &mut Rng::new(0),
    );
    let error = Transform::resize(224, 224)
        .apply::<u8>(&line, rng)
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::BadSample);
    assert_mentions(&error, &["a side of 4000000 pixels"]);
}

#[test]
#[ignore = "needs FEEDRAIL_CORPUS, a folder of public test files"]
fn the_public_files_match_their_answers() {
    let root = corpus();
    let read = |path: &std::path::Path| std::fs::read(path).unwrap();
    let open = |path: &std::path::Path| {
        Decoder::new()
            .decode(&read(path))
            .unwrap_or_else(|error| panic!("{path:?}: {error}"))
    };
    for path in ["jpeg", "jpeg/mozilla"]
        .iter()
        .flat_map(|folder| files_in(&root.join(folder), "jpg"))
    {
        let answer = path.with_extension("png");
        assert_alike(
            &open(&path),
            &open(if answer.exists() { &answer } else { &path }),
            2.0,
            &path,
        );
        assert_tuned_path_agrees(&read(&path), 6.0, &path);
    }
    assert_eq!(
        format!("{:?}", open(&root.join("jpeg/ycck.jpg"))),
        "Image(500×333)"
    );
    for path in files_in(&root.join("png"), "png") {
        assert_eq!(
            open(&path),
            open(path.to_str().unwrap().replace("basi", "basn").as_ref())
        );
    }
    for path in ["jpg", "png", "webp", "mpo"]
        .iter()
        .flat_map(|end| files_in(&root.join("images"), end))
    {
        assert_tuned_path_agrees(&read(&path), 4.0, &path);
        if path.to_str().unwrap().contains("orientation") {
            assert_alike(
                &open(&path),
                &open(&root.join("images/hopper.jpg")),
                12.0,
                &path,
            );
        }
    }
}

#[test]
fn a_stray_marker_has_the_same_verdict_for_every_crop() {
    let photo = jpeg(&crate::pattern(), |_| {});
    for marker in [0x55, 0xc4, 0xe1] {
        let mut bytes = photo.clone();
        bytes[photo.len() * 9 / 10..][..2].copy_from_slice(&[0xff, marker]);
        for transform in [Transform::center_crop(2), Transform::resize(9, 9)] {
            let tuned = transform.apply::<u8>(&bytes, &mut Rng::new(0));
            assert_eq!(
                tuned.is_ok(),
                Decoder::new().decode(&bytes).is_ok(),
                "{marker:x}"
            );
        }
    }
}
