//! Each instruction set against the portable kernels, also on values that no image has.

use super::*;
use crate::rng::Rng;

#[track_caller]
fn assert_all_agree(len: usize, kernel: impl Fn(Isa, &mut [u8])) -> Vec<u8> {
    let run = |isa: Isa| {
        let mut out = vec![0; len];
        kernel(isa, &mut out);
        out
    };
    let portable = run(Isa(Level::Portable));
    Isa::all().for_each(|isa| assert_eq!(run(isa), portable, "{isa:?}"));
    portable
}

/// Random bytes, and their width, height and stride.
fn random_rows(rng: &mut Rng) -> (Vec<u8>, [usize; 3]) {
    let [width, height] = [150, 70].map(|most| rng.range(1..=most));
    let stride = width + rng.range(0..3usize);
    let bytes = (0..stride * (height - 1) + width).map(|_| rng.range(0..=255));
    (bytes.collect(), [width, height, stride])
}

#[test]
fn the_inverse_dct_is_the_same_everywhere() {
    let rng = &mut Rng::new(0);
    for round in 0..600 {
        let largest = [3, 100, i16::MAX][round % 3];
        let [block, steps] = [(); 2].map(|()| [(); 64].map(|()| rng.range(-largest - 1..=largest)));
        for side in [1, 2, 4, 8] {
            assert_all_agree(11 * 8, |isa, out| {
                isa.inverse_dct(&block, &steps, side, out, 11)
            });
        }
    }
}

#[test]
fn blending_and_transposing_are_the_same_everywhere() {
    let rng = &mut Rng::new(0);
    for _ in 0..150 {
        let (bytes, [width, height, stride]) = random_rows(rng);
        let rows = Rows {
            bytes: &bytes,
            stride,
            width,
            height,
        };
        let turned = assert_all_agree(width * height, |isa, out| isa.transpose(rows, out));
        let mut places = (0..turned.len()).map(|at| (at, at % height * stride + at / height));
        assert!(places.all(|(at, from)| turned[at] == bytes[from]));

        let pairs = rng.range(1..6);
        let blend = Blend {
            starts: Vec::from_iter((0..5).map(|_| rng.range(0..height))),
            pairs,
            weights: Vec::from_iter(
                (0..5 * pairs).map(|_| [(); 2].map(|()| rng.range(-9000..=i16::MAX))),
            ),
            shift: rng.range(14..=18),
        };
        assert_all_agree(5 * width, |isa, out| isa.blend(rows, &blend, out));
    }
}

#[test]
fn a_look_up_is_the_same_everywhere() {
    let table = std::array::from_fn(|at| (at * 37 + 5) as u8);
    let found = assert_all_agree(300, |isa, out| {
        (0..out.len()).for_each(|at| out[at] = at as u8);
        isa.look_up(&table, out);
    });
    assert_eq!(found, [&table[..], &table[..44]].concat());
}

#[test]
fn splitting_gives_each_channel_its_plane() {
    let rng = &mut Rng::new(0);
    for _ in 0..50 {
        let (bytes, [width, height, stride]) = random_rows(rng);
        let (pixels, area) = (width / 3, width / 3 * height);
        let rows = Rows {
            bytes: &bytes,
            stride,
            width: 3 * pixels,
            height,
        };
        let planes = assert_all_agree(3 * area, |isa, out| {
            let places = [0, 1, 2].map(|channel| channel * area..(channel + 1) * area);
            isa.split(rows, out.get_disjoint_mut(places).unwrap());
        });
        for (at, &value) in planes.iter().enumerate() {
            let (channel, y, x) = (at / area, at % area / pixels, at % pixels);
            assert_eq!(value, bytes[y * stride + 3 * x + channel]);
        }
    }
}
