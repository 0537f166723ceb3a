//! Transforms keep their pixels and their random draws, which a restored run depends on.

use feedrail::Rng;
use feedrail::vision::{Layout, Transform};
use jpeg_encoder::{ColorType, Encoder, SamplingFactor};

use crate::{image, jpeg, pattern};

/// The output of each transform on each kind of image, and then the generator's next number.
fn outputs() -> Vec<u8> {
    let photo = |width, height| image(width, height, |x, y| [x * 3, x * y / 7, (x / 9) ^ (y * 2)]);
    let sampled = |width, height, sampling, is_progressive| {
        jpeg(&photo(width, height), |encoder| {
            encoder.set_sampling_factor(sampling);
            encoder.set_progressive(is_progressive);
        })
    };
    let mut grey = Vec::new();
    let pixels = Vec::from_iter((0..90 * 70).map(|at: usize| (at * at / 50) as u8));
    (Encoder::new(&mut grey, 80).encode(&pixels, 90, 70, ColorType::Luma)).unwrap();
    let files = [
        sampled(133, 101, SamplingFactor::F_1_1, false),
        sampled(133, 101, SamplingFactor::F_2_1, false),
        sampled(101, 133, SamplingFactor::F_1_2, false),
        sampled(133, 101, SamplingFactor::F_2_2, false),
        sampled(133, 101, SamplingFactor::F_2_2, true),
        sampled(1801, 1203, SamplingFactor::F_2_2, false),
        grey,
    ];
    let (rng, mut all) = (&mut Rng::new(0), Vec::new());
    for transform in [
        Transform::resize(5, 7).layout(Layout::Hwc),
        Transform::center_crop(6),
        Transform::resize_and_center_crop(150, 6),
        Transform::padded_random_crop(6, 4).random_horizontal_flip(),
        Transform::random_resized_crop(9).random_horizontal_flip(),
    ] {
        all.extend(transform.apply::<u8>(&pattern(), rng).unwrap().into_vec());
        for file in &files {
            all.extend(transform.apply::<u8>(file, rng).unwrap().into_vec());
        }
    }
    all.extend(rng.range(0..u64::MAX).to_le_bytes());
    all
}

#[test]
fn released_transforms_stay_within_one_level() {
    // This is what `outputs` returned when it was built against the release.
    let (expected, found) = (include_bytes!("released.pixels"), outputs());
    assert_eq!(found.len(), expected.len());
    let off = (0..found.len()).find(|&at| found[at].abs_diff(expected[at]) > 1);
    assert_eq!(off, None);
}
