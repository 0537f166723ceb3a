//! What the host saves when a device finishes its batches, and what the same programs cost on the
//! host device. The peer is always the program that does everything in the host's stages.
//!
//! `FEEDRAIL_PHOTOS` names a folder of JPEGs for the cases of the full recipe.
//!
//! The recipe is that of `benches/peers`, with `u32` labels. Its decoding, resizing and RandAugment
//! stay on the host. The host device runs each kernel on the thread of its `to_device`, value by
//! value.

mod support;

use feedrail::prelude::*;
use feedrail::vision::{BatchMix, Erasing, Image, ImageFolder, Interpolation, Step, Transform};
use feedrail::{Resident, Rng};

/// Compares the two pipelines that are built for each round, which have as many batches.
fn compare<A: Stage, B: Stage>(
    case: &str,
    items: usize,
    ours: impl Fn() -> Pipeline<A>,
    peer: impl Fn() -> Pipeline<B>,
) {
    fn count(batches: Pipeline<impl Stage>) -> u64 {
        batches.into_iter().map(Result::unwrap).count() as u64
    }
    support::compare(case, items as u64, || count(ours()), || count(peer()));
}

fn photos(folder: ImageFolder, host: &Device) {
    let recipe = Transform::random_resized_crop(224)
        .interpolation(Interpolation::Bicubic)
        .random_horizontal_flip()
        .step(Step::rand_augment(2, 9).interpolation(Interpolation::Bilinear))
        .normalize_for_imagenet()
        .random_erasing(Erasing::new(0.25));
    let (len, mix) = (folder.len(), BatchMix::new(1000).mixup(0.8).cutmix(1.0));
    let photos = || folder.clone().shuffle().pipeline();
    let on_host = || {
        let batches = photos().augment::<f32>(recipe.clone()).batch(64).collate();
        batches.mix_batch(mix.clone())
    };
    let deferred = || {
        let images = photos().augment_deferred::<f32>(recipe.clone());
        images.batch(64).collate()
    };
    compare("recipe-hosts-part", len, deferred, on_host);
    let whole = || deferred().to_device(host).mix_batch(mix.clone());
    compare("recipe-host-device", len, whole, on_host);
}

fn cifar(host: &Device) {
    const LEN: usize = 50_000;
    let mut rng = Rng::new(0);
    let mut pixels = || Vec::from_iter((0..3072).map(|_| rng.next_u64() as u8));
    let images = (0..LEN).map(|index| (Image::from_rgb(32, 32, pixels()).unwrap(), index % 10));
    let images = InMemory::from_iter(images);
    let resident = Resident::new(images.clone(), host).unwrap();
    let crop = Transform::padded_random_crop(32, 4).random_horizontal_flip();
    let transform = crop.normalize_for_imagenet();
    let on_host = || {
        let images = images.clone().shuffle().pipeline();
        let images = images.augment::<f32>(transform.clone());
        images.batch(512).collate()
    };
    let drawn = || {
        let images = resident.clone().shuffle().pipeline();
        let images = images.augment_resident::<f32>(transform.clone());
        images.batch(512).collate()
    };
    compare("cifar-hosts-part", LEN, drawn, on_host);
    compare(
        "cifar-host-device",
        LEN,
        || drawn().to_device(host),
        on_host,
    );
}

fn table(host: &Device) {
    const LEN: usize = 1 << 20;
    let rows = InMemory::from_iter((0..LEN).map(|index| ([index as f32; 32], index)));
    let resident = Resident::new(rows.clone(), host).unwrap();
    let on_host = || rows.clone().shuffle().batches(1024);
    let indices = || resident.clone().shuffle().batches(1024);
    compare("table-hosts-part", LEN, indices, on_host);
    let gathered = || indices().to_device(host);
    compare("table-host-device", LEN, gathered, on_host);
}

fn tokens(host: &Device) {
    let lengths = (0..40_000).map(|index| 1 + index * 7919 % 1000);
    let documents = InMemory::from_iter(lengths.clone().map(|len| vec![7u16; len]));
    let len = lengths.sum();
    let rows = || documents.clone().pipeline().pack(2048, 0).batch(32);
    let (deferred, on_host) = (|| rows().collate_deferred(), || rows().collate());
    compare("packed-hosts-part", len, deferred, on_host);
    let derived = || deferred().to_device(host);
    compare("packed-host-device", len, derived, on_host);
}

fn main() {
    let host = Device::host();
    match std::env::var_os("FEEDRAIL_PHOTOS") {
        Some(folder) => photos(ImageFolder::unlabelled(folder).unwrap(), &host),
        None => println!("# skipped the recipe: FEEDRAIL_PHOTOS is not set"),
    }
    cifar(&host);
    table(&host);
    tokens(&host);
}
