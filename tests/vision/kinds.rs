//! Files from other programs' writers, and those that are valid but cannot be decoded.

use std::path::{Path, PathBuf};

use feedrail::vision::{Decoder, Layout, Transform};
use feedrail::{ErrorKind, Rng};

use crate::common::child::{child, child_case, passes, peak_data_mib};
use crate::common::*;
use crate::{image, jpeg, pattern, slope};

/// The folder that `fixtures/make.py` fills.
fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/vision/fixtures")
}

pub fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(fixtures().join(name)).unwrap()
}

/// The name and the content of each fixture that can be decoded exactly.
fn decodable() -> Vec<(String, Vec<u8>)> {
    let entries = std::fs::read_dir(fixtures()).unwrap();
    let mut names =
        Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
    names.retain(|name| {
        name != "make.py" && !name.starts_with("unsupported") && !name.starts_with("lossy")
    });
    names.sort();
    assert_eq!(names.len(), 32);
    Vec::from_iter(names.into_iter().map(|name| (name.clone(), fixture(&name))))
}

#[test]
fn bmp_gif_tiff_and_ppm_give_the_pixels_that_were_saved() {
    for (name, bytes) in decodable() {
        let expected = image(7, 5, |x, y| match (x + 2 * y) % 12 {
            level if name.starts_with("colour") => [level * 17, 255 - level * 17, level % 2 * 255],
            level if name.starts_with("grey") => [level * 17; 3],
            level => [level % 2 * 255; 3],
        });
        let decoded = Decoder::new()
            .decode(&bytes)
            .unwrap_or_else(|error| panic!("{name}: {error}"));
        assert_eq!(
            (decoded.width(), decoded.pixels()),
            (7, expected.pixels()),
            "{name}"
        );
        let whole = Transform::resize(5, 7).layout(Layout::Hwc);
        let rendered = whole.apply::<u8>(&bytes, &mut Rng::new(0)).unwrap();
        assert_eq!(&*rendered, expected.pixels().as_flattened(), "{name}");
        let refused = Decoder::new().max_pixels(34).decode(&bytes).unwrap_err();
        assert_mentions(&refused, &["over 34", "max_pixels"]);
    }
}

#[test]
fn a_cut_never_gives_other_pixels_and_damage_is_a_bad_sample() {
    let (decoder, mut rng) = (Decoder::new().max_pixels(1 << 16), Rng::new(4));
    for (name, bytes) in decodable() {
        let whole = decoder.decode(&bytes).unwrap();
        for len in 0..bytes.len() {
            match decoder.decode(&bytes[..len]) {
                Ok(image) => assert_eq!(image.pixels(), whole.pixels(), "{name}, cut at {len}"),
                Err(error) => assert_eq!(error.kind(), ErrorKind::BadSample),
            }
            let mut damaged = bytes.clone();
            damaged[len] = rng.range(0..=255);
            let error = decoder.decode(&damaged).err();
            assert!(
                error.is_none_or(|error| error.kind() == ErrorKind::BadSample),
                "{name}"
            );
        }
    }
}

#[test]
fn a_claimed_size_is_not_allocated() {
    if child_case().is_none() {
        return drop(passes(&mut child("sizes")));
    }
    let changed = |name: &str, find: &[u8], skip: usize, new: &[u8]| {
        let mut bytes = fixture(name);
        let at = bytes
            .windows(find.len())
            .position(|part| part == find)
            .unwrap();
        bytes[at + skip..][..new.len()].copy_from_slice(new);
        Decoder::new().decode(&bytes).unwrap_err()
    };
    for error in [
        changed("colour.bmp", b"BM", 18, &[0, 0x80, 0, 0, 0, 0x80]),
        changed("colour.gif", b"GIF", 6, &[0xff; 4]),
        changed("colour.ppm", b"P6", 3, b"99999 99999 255 "),
        changed("colour.tif", &[0, 1, 4, 0, 1], 8, &[0, 0, 0, 0x10]),
        changed("colour-palette.tif", &[0, 1, 4, 0, 1], 8, &[0, 0, 0, 0x10]),
    ] {
        assert_mentions(&error, &["max_pixels"]);
    }
    let large_frame = changed("colour.gif", b",\0\0\0\0\x07", 5, &[0xff; 4]);
    assert_mentions(&large_frame, &["damaged", "limit"]);
    assert!(peak_data_mib() < 100, "{} MiB", peak_data_mib());
}

#[test]
fn a_png_needs_all_of_its_pixels_but_no_end_marker() {
    let (mut bytes, expected) = (Vec::new(), pattern());
    let mut encoder = png::Encoder::new(&mut bytes, 62, 47);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header().unwrap();
    let mut chunks = writer.stream_writer_with_size(500).unwrap();
    std::io::Write::write_all(&mut chunks, expected.pixels().as_flattened()).unwrap();
    chunks.finish().unwrap();
    writer.write_chunk(png::chunk::tEXt, b"a\0note").unwrap();
    writer.finish().unwrap();
    let pixels_end = bytes.len() - 12 - 18;
    for len in 0..=bytes.len() {
        match Decoder::new().decode(&bytes[..len]) {
            // A last chunk may hold only the end of the compressed stream.
            Ok(image) => assert!(image == expected && len > pixels_end - 24, "{len}"),
            Err(error) => assert!(
                error.kind() == ErrorKind::BadSample && len < pixels_end,
                "{len}"
            ),
        }
    }
    let padded = [&bytes[..pixels_end], &[0; 40]].concat();
    assert_eq!(Decoder::new().decode(&padded).unwrap(), expected);
}

#[test]
fn what_is_valid_but_not_supported_is_named() {
    // A thumbnail's frame header must not be taken for the image's.
    let thumbnail = jpeg(&slope(8, 8), |_| {});
    let with_frame = |marker: u8, bits: u8, height: u8, factors: &[u8]| {
        let mut bytes = jpeg(&slope(16, 16), |encoder| {
            encoder.add_app_segment(2, &thumbnail).unwrap()
        });
        let at = bytes
            .windows(2)
            .rposition(|pair| pair == [0xff, 0xc0])
            .unwrap();
        let count = factors.len() as u8;
        let header = [
            0xff,
            marker,
            0,
            8 + 3 * count,
            bits,
            0,
            height,
            0,
            16,
            count,
        ];
        let components = (1..).zip(factors).flat_map(|(id, &both)| [id, both, 0]);
        bytes.splice(at..at + 19, header.into_iter().chain(components));
        bytes
    };
    let plain = [0x11; 3];
    for (bytes, kind) in [
        (fixture("unsupported-arithmetic.jpg"), "arithmetic coding"),
        (
            fixture("unsupported-3x1.jpg"),
            "sampling factors 3x1, 1x1, 1x1",
        ),
        (
            fixture("unsupported-1x4.jpg"),
            "sampling factors 1x4, 1x2, 1x2",
        ),
        (fixture("unsupported-float.tif"), "grey TIFF with 32-bit"),
        (fixture("unsupported-ycbcr.tif"), "YCbCr"),
        (with_frame(0xca, 8, 16, &plain), "arithmetic coding"),
        (with_frame(0xcb, 8, 16, &plain), "arithmetic coding"),
        (with_frame(0xc1, 12, 16, &plain), "12-bit"),
        (with_frame(0xc2, 12, 16, &plain), "12-bit"),
        (with_frame(0xc3, 16, 16, &[0x11]), "16-bit"),
        (with_frame(0xc3, 8, 16, &[0x11; 4]), "lossless"),
        (with_frame(0xc3, 8, 16, &[0x21, 0x11, 0x11]), "lossless"),
        (with_frame(0xde, 8, 16, &plain), "hierarchical"),
        (with_frame(0xf7, 8, 16, &plain), "JPEG-LS"),
        (with_frame(0xc0, 8, 0, &plain), "DNL"),
        (with_frame(0xc0, 8, 16, &[0x11; 2]), "2 components"),
        (with_frame(0xc0, 8, 16, &[0x11; 5]), "5 components"),
        (
            with_frame(0xc0, 8, 16, &[0x13, 0x12, 0x12]),
            "1x3, 1x2, 1x2",
        ),
        (b"\0\0\0\x0cjP  \r\n\x87\n".to_vec(), "JPEG 2000"),
        (b"\xff\x0a\xfa".to_vec(), "JPEG XL"),
    ] {
        let error = Decoder::new().decode(&bytes).unwrap_err();
        assert_mentions(&error, &["not supported", kind]);
        assert!(error.kind() == ErrorKind::BadSample && !error.to_string().contains("damaged"));
    }
    let invalid = Decoder::new().decode(&with_frame(0xc0, 8, 16, &[0x50, 0x11, 0x11]));
    assert_mentions(&invalid.unwrap_err(), &["damaged"]);
}

#[test]
fn a_large_lossless_jpeg_is_decoded_for_a_small_output_too() {
    // It is grey, 2048×1024, and each difference is a zero, which is coded as one bit.
    let frame = b"\xff\xd8\xff\xc3\0\x0b\x08\x04\0\x08\0\x01\x01\x11\0";
    let table = [&b"\xff\xc4\0\x14\0\x01"[..], &[0; 16]].concat();
    let scan = b"\xff\xda\0\x08\x01\x01\0\x01\0\0";
    let bytes = [
        &frame[..],
        &table,
        scan,
        &vec![0; 2048 * 1024 / 8],
        b"\xff\xd9",
    ]
    .concat();
    let small = Transform::resize(2, 2).apply::<u8>(&bytes, &mut Rng::new(0));
    assert_eq!(*small.unwrap(), [128; 12]);
}
