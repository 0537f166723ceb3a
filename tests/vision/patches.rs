//! Grids of patches, and packs of images with text.

use std::fs;

use feedrail::formats::WebDataset;
use feedrail::vision::{Decoder, Layout, Patches};
use feedrail::{ErrorKind, JaggedRows, Rng};

use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;
use crate::{blank, exif, folder_of, image, jpeg, slope, written_by};

/// The grids of Qwen2-VL and of SigLIP 2, with so many tokens at most.
fn grids(height: usize, width: usize, tokens: usize) -> [[usize; 2]; 2] {
    let header = format!("P4 {width} {height}\n").into_bytes();
    let both = [
        Patches::qwen2_vl(56 * 56..=tokens * 28 * 28),
        Patches::siglip2(tokens),
    ];
    (both.map(|patches| patches.grid(&header).unwrap())).map(|grid| [grid.height, grid.width])
}

#[test]
fn grids_are_those_that_transformers_gave() {
    assert_eq!(grids(375, 500, 256), [[26, 36], [14, 18]]);
    assert_eq!(grids(3000, 4000, 256), [[26, 36], [14, 18]]);
    assert_eq!(grids(10, 13, 256), [[4, 6], [14, 18]]);
    assert_eq!(grids(20, 3900, 256), [[2, 278], [1, 195]]);
    // Halves are rounded to even.
    assert_eq!(grids(70, 98, 256), [[4, 8], [13, 19]]);
    assert_eq!(grids(42, 126, 256), [[4, 8], [9, 27]]);
}

#[test]
#[ignore = "needs FEEDRAIL_TRANSFORMERS"]
fn grids_and_patches_match_those_of_transformers() {
    let folder = written_by(
        "FEEDRAIL_TRANSFORMERS",
        "patches.py",
        effort::rounds(20_000),
    );
    let read = |name: String| fs::read(folder.path().join(name)).unwrap();
    let cases: Vec<[usize; 7]> = serde_json::from_slice(&read("grids.json".into())).unwrap();
    for [height, width, tokens, expected @ ..] in cases {
        let found = grids(height, width, tokens);
        assert_eq!(
            found.as_flattened(),
            expected,
            "{height}, {width}, {tokens}"
        );
    }
    for (model, patches, level) in [
        (
            "qwen",
            Patches::qwen2_vl(56 * 56..=200 * 200),
            1.0 / 255.0 / 0.2613,
        ),
        ("siglip", Patches::siglip2(64), 2.0 / 255.0),
    ] {
        for number in 0..3 {
            let ours = patches.apply::<f32>(&read(format!("{number}.ppm")), &mut Rng::new(0));
            let (ours, theirs) = (ours.unwrap(), read(format!("{number}.{model}")));
            let theirs = theirs
                .as_chunks()
                .0
                .iter()
                .map(|&it| f32::from_le_bytes(it));
            assert_eq!(ours.len(), theirs.len());
            let worst = (theirs.zip(&*ours).map(|(a, b)| (a - b).abs())).fold(0.0, f32::max);
            assert!(worst < 2.01 * level, "{model}, {number}: {}", worst / level);
        }
    }
}

#[test]
fn rows_go_token_by_token_and_hold_channels_frames_and_pixels() {
    let photo = image(8, 4, |x, y| [10 * y + x, 100 + 10 * y + x, 200]);
    let apply = |patches: Patches| patches.apply::<u8>(&photo, &mut Rng::new(0)).unwrap();
    let corners = |patches| Vec::from_iter(apply(patches).rows().map(|row| row[0]));
    let plain = || Patches::new(2, 1..=99);
    assert_eq!(corners(plain()), [0, 2, 4, 6, 20, 22, 24, 26]);
    assert_eq!(corners(plain().merge(2)), [0, 2, 20, 22, 4, 6, 24, 26]);

    let (red, green) = ([2, 3, 12, 13], [102, 103, 112, 113]);
    let twice = [red, red, green, green, [200; 4], [200; 4]];
    assert_eq!(apply(plain().frames(2)).row(1), twice.as_flattened());
    let pixels = [[2, 102, 200], [3, 103, 200], [12, 112, 200], [13, 113, 200]];
    let interleaved = apply(plain().transform(|it| it.layout(Layout::Hwc)));
    assert_eq!(interleaved.row(1), pixels.as_flattened());
    assert_eq!(
        apply(plain().transform(|it| it.one_channel())).shape(),
        [8, 4]
    );
}

#[test]
fn a_grid_follows_the_orientation_that_its_patches_have() {
    let photo = jpeg(&slope(32, 16), |it| {
        it.add_app_segment(1, &exif(6)).unwrap()
    });
    let upright = Patches::new(8, 1..=999);
    let stored = (upright.clone()).transform(|it| it.decoder(Decoder::new().ignore_orientation()));
    let sizes =
        [upright, stored].map(|it| it.grid(&photo).map(|it| (it.height, it.width)).unwrap());
    assert_eq!(sizes, [(4, 2), (2, 4)]);
}

#[test]
fn wrong_settings_and_impossible_images_are_refused() {
    let (least, most) = (99, 9);
    for (patches, cause) in [
        (Patches::new(0, 1..=99), "side"),
        (Patches::new(2, 1..=99).merge(usize::MAX), "merge"),
        (Patches::new(2, 1..=99).frames(0), "frames"),
        (Patches::new(2, least..=most), "lower end"),
        (Patches::qwen2_vl(224..=448), "pixels of the whole image"),
        (Patches::siglip2(0), "one patch"),
    ] {
        let error = patches.grid(&blank(9, 9)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Config);
        assert_mentions(&error, &[cause]);
    }
    for (patches, cause) in [
        (Patches::qwen2_vl(1..=9999), "200 times"),
        (Patches::siglip2(usize::MAX), "too large"),
    ] {
        let error = patches.apply::<f32>(&blank(2000, 1), &mut Rng::new(0));
        assert_mentions(&error.unwrap_err(), &[cause]);
    }
    let huge = Patches::new(14, usize::MAX..=usize::MAX).grid(&blank(9, 9));
    assert_mentions(&huge.unwrap_err(), &["too large"]);
}

#[test]
fn streamed_samples_are_packed_before_they_are_decoded() {
    let mut shard = tar::Builder::new(Vec::new());
    for number in 0..9 {
        let name = format!(
            "{number}.{}",
            ["png", "jpg", "txt"][number % 2 + number / 8 * 2]
        );
        let (photo, mut header) = (blank(4 + 4 * number, 8), tar::Header::new_gnu());
        header.set_size(photo.len() as u64);
        shard.append_data(&mut header, name, &photo[..]).unwrap();
    }
    let folder = folder_of(&[("0.tar", &shard.into_inner().unwrap())]);
    let patches = || Patches::new(2, 16..=999).merge(2);
    let samples = || {
        let samples = WebDataset::open(folder.path().join("0.tar"))
            .unwrap()
            .pipeline();
        samples.try_map(move |sample| {
            let photo = sample.first_of(&["webp", "jpg", "png"])?.clone();
            feedrail::ok((patches().grid(&photo)?.tokens, photo))
        })
    };
    assert_mentions(
        &error_of(samples()),
        &["`webp` or `jpg` or `png`", "txt", "key \"8\""],
    );

    let packs = assert_resumes_everywhere(|| {
        (samples().skip_errors(1).pack_by(18, |sample| sample.0))
            .try_par_map_each(move |(tokens, photo), rng| {
                let rows = JaggedRows::new(patches().apply::<u8>(&photo, rng)?);
                feedrail::ok((tokens as i64, rows))
            })
            .collate()
    });
    assert_eq!(packs.len(), 4);
    for (tokens, rows) in packs {
        assert_eq!(rows.values.shape(), [4 * 18, 12]);
        assert_eq!(rows.offsets[1], 4 * tokens[0]);
    }
}
