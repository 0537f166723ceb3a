//! An image's size and orientation, without its pixels.

use std::fs;

use feedrail::ErrorKind;
use feedrail::vision::Decoder;

use crate::common::*;
use crate::{exif, jpeg, png_of, slope};

#[test]
fn a_header_has_the_size_of_the_decoded_image_in_every_format() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/vision/fixtures");
    let files = fs::read_dir(folder).unwrap();
    let mut files = Vec::from_iter(files.map(|file| fs::read(file.unwrap().path()).unwrap()));
    let mut webp = Vec::new();
    let encoder = image_webp::WebPEncoder::new(&mut webp);
    (encoder.encode(&[9; 18], 3, 2, image_webp::ColorType::Rgb8)).unwrap();
    let png = png_of(
        2,
        png::ColorType::Grayscale,
        png::BitDepth::Eight,
        &[vec![1, 2]],
    );
    files.extend([webp, png, jpeg(&slope(20, 9), |_| {})]);

    let mut compared = 0;
    for decoder in [Decoder::new(), Decoder::new().ignore_orientation()] {
        for (file, image) in (files.iter()).filter_map(|it| Some((it, decoder.decode(it).ok()?))) {
            let header = decoder.header(file).unwrap();
            assert_eq!(
                (header.height, header.width),
                (image.height(), image.width())
            );
            compared += 1;
        }
    }
    assert!(compared > 60, "{compared}");
}

#[test]
fn a_header_has_the_files_orientation_whether_or_not_it_is_applied() {
    for code in 1..=8 {
        let photo = jpeg(&slope(20, 9), |it| {
            it.add_app_segment(1, &exif(code)).unwrap()
        });
        let upright = Decoder::new().header(&photo).unwrap();
        let stored = Decoder::new().ignore_orientation().header(&photo).unwrap();
        assert_eq!(
            (upright.orientation, upright.width),
            (code, if code < 5 { 20 } else { 9 })
        );
        assert_eq!((stored.orientation, stored.width), (code, 20));
    }
}

#[test]
fn a_file_with_no_sound_header_is_a_bad_sample() {
    let photo = jpeg(&slope(20, 9), |_| {});
    for (file, cause) in [
        (&b""[..], "empty"),
        (b"<html>", "unknown"),
        (b"P5 99999 99999 255 ", "max_pixels"),
        (&photo[..photo.len() - 9], "cut short"),
    ] {
        let error = Decoder::new().header(file).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::BadSample);
        assert_mentions(&error, &[cause]);
    }
}
