//! Any bytes have one verdict for every crop, and the same pixels with and without an index.

#![no_main]

use feedrail::Rng;
use feedrail::vision::{Decoder, JpegIndex, Transform};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    if !file.starts_with(&[0xff, 0xd8]) {
        return;
    }
    let index = JpegIndex::new(u64::MAX);
    let transforms = [
        Transform::random_resized_crop(33),
        Transform::random_resized_crop(5),
        Transform::padded_random_crop(8, 6),
    ];
    let verdicts = transforms.map(|transform| {
        let plain = transform.decoder(Decoder::new().max_pixels(1 << 16));
        let [plain, indexed] = [plain.clone(), plain.jpeg_index(index.clone())].map(|transform| {
            transform
                .apply::<u8>(file, &mut Rng::new(file.len() as u64))
                .ok()
        });
        assert!(plain == indexed);
        plain.is_some()
    });
    assert_eq!(verdicts, [verdicts[0]; 3]);
});
