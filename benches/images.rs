//! The Images case, beside a bare loop on every core over the same transform.
//!
//! `FEEDRAIL_PHOTOS` names a folder of JPEGs.

mod support;

use feedrail::Rng;
use feedrail::prelude::*;
use feedrail::vision::{Channel, ImageFolder, Transform};

const SIDE: usize = 224;
const IMAGE: usize = 3 * SIDE * SIDE;
const BATCH: usize = 64;
const BATCHES: usize = 24;

fn ours<T: Channel>(photos: &ImageFolder, transform: &Transform) -> u64 {
    let photos = photos
        .clone()
        .shuffle()
        .repeat()
        .pipeline()
        .steps_per_epoch(u64::MAX);
    let batches = photos
        .augment::<T>(transform.clone())
        .batch(BATCH)
        .collate()
        .take(BATCHES as u64);
    batches
        .into_iter()
        .map(|batch| batch.unwrap().0.len() as u64)
        .sum()
}

/// It reads, transforms and writes into one batch, which it reuses.
fn bare<T: Channel>(
    photos: &ImageFolder,
    transform: &Transform,
    mut rng: Rng,
    batches: usize,
) -> u64 {
    let mut batch = vec![T::zeroed(); BATCH * IMAGE];
    for _ in 0..batches {
        for out in batch.chunks_mut(IMAGE) {
            let (bytes, _) = photos.load(rng.range(0..photos.len())).unwrap();
            transform.apply_into(&bytes, &mut rng, out).unwrap();
        }
        std::hint::black_box(&batch);
    }
    (batches * batch.len()) as u64
}

fn on_every_core(work: impl Fn(Rng, usize) -> u64 + Sync) -> u64 {
    let (cores, work) = (
        std::thread::available_parallelism()
            .unwrap()
            .get()
            .min(BATCHES),
        &work,
    );
    std::thread::scope(|threads| {
        let spawn = |core| {
            threads.spawn(move || work(Rng::new(core as u64), (core..BATCHES).step_by(cores).len()))
        };
        Vec::from_iter((0..cores).map(spawn))
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .sum()
    })
}

fn compare<T: Channel>(case: &str, photos: &ImageFolder, transform: &Transform) {
    let peer = || on_every_core(|rng, batches| bare::<T>(photos, transform, rng, batches));
    support::compare(
        case,
        (BATCH * BATCHES) as u64,
        || ours::<T>(photos, transform),
        peer,
    );
}

fn main() {
    let Some(folder) = std::env::var_os("FEEDRAIL_PHOTOS") else {
        return println!("# skipped: FEEDRAIL_PHOTOS is not set");
    };
    let photos = ImageFolder::unlabelled(folder).unwrap();
    let plain = Transform::random_resized_crop(SIDE).random_horizontal_flip();
    compare::<u8>("images-u8", &photos, &plain);
    compare::<f32>("images-f32", &photos, &plain.normalize_for_imagenet());
}
