//! feedrail's resize beside that of `fast_image_resize`, on one thread.
//!
//! Both antialias with the same filter. feedrail takes RGB pixels to planes, through a whole
//! `Transform`. The peer only resizes, from pixels to pixels and from planes to planes.

#[path = "../../support/mod.rs"]
mod support;

use fast_image_resize::images::{Image as PeerImage, ImageRef};
use fast_image_resize::{FilterType, PixelType, ResizeAlg, ResizeOptions, Resizer};
use feedrail::Rng;
use feedrail::vision::{Image, Interpolation, Transform};

/// The width and height before and after.
const SHAPES: [[[usize; 2]; 2]; 8] = [
    [[500, 375], [224, 224]],
    [[160, 130], [224, 224]],
    [[640, 480], [640, 640]],
    [[1920, 1080], [512, 288]],
    [[4000, 3000], [224, 224]],
    [[500, 375], [64, 64]],
    [[32, 32], [224, 224]],
    [[27, 25], [32, 32]],
];

fn compare([from, to]: [[usize; 2]; 2], interpolation: Interpolation, filter: FilterType) {
    let rng = &mut Rng::new(0);
    let bytes = Vec::from_iter((0..3 * from[0] * from[1]).map(|_| rng.next_u64() as u8));
    let image = Image::from_rgb(from[1], from[0], bytes.clone()).unwrap();
    let transform = Transform::resize(to[1], to[0]).interpolation(interpolation);
    let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(filter));
    let (mut resizer, mut out) = (Resizer::new(), vec![0u8; 3 * to[0] * to[1]]);
    let images = (10_000_000 / (bytes.len() + out.len()) + 1) as u64;

    for (layout, kind, parts) in [("pixels", PixelType::U8x3, 1), ("planes", PixelType::U8, 3)] {
        let mut resized = PeerImage::new(to[0] as u32, to[1] as u32, kind);
        let ours = || {
            (0..images).for_each(|_| transform.apply_into(&image, rng, &mut out).unwrap());
            images * out.len() as u64
        };
        let peer = || {
            let sources = (0..images).flat_map(|_| bytes.chunks(bytes.len() / parts));
            let resize = |source| {
                let source = ImageRef::new(from[0] as u32, from[1] as u32, source, kind).unwrap();
                resizer.resize(&source, &mut resized, &options).unwrap();
                resized.buffer().len() as u64
            };
            sources.map(resize).sum()
        };
        let [from, to] = [from, to].map(|[width, height]| format!("{width}x{height}"));
        let case = format!("{interpolation:?}-{from}-to-{to}-{layout}");
        support::compare(&case, images, ours, peer);
    }
}

fn main() {
    for shape in SHAPES {
        compare(shape, Interpolation::Bilinear, FilterType::Bilinear);
        compare(shape, Interpolation::Bicubic, FilterType::CatmullRom);
    }
}
