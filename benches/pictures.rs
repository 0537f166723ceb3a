//! feedrail's side of `peers/pictures.py`, which makes the data and runs this once for each round.
//!
//! It takes a case and a folder, works on one thread, and prints the seconds and a checksum.

use std::hint::black_box;
use std::path::Path;
use std::time::Instant;

use feedrail::prelude::*;
use feedrail::vision::{AnnotatedImages, Decoder, ImageFolder, Patches};
use feedrail::{Bytes, Result, Rng};

fn timed(work: impl FnOnce() -> Result<usize>) -> Result<()> {
    let began = Instant::now();
    let sum = work()?;
    println!("{} {sum}", began.elapsed().as_secs_f64());
    Ok(())
}

fn photos(folder: &Path) -> Result<Vec<Bytes>> {
    let photos = ImageFolder::unlabelled(folder)?.map(|(photo, _)| photo);
    photos.pipeline().into_iter().collect()
}

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1).filter(|it| !it.starts_with('-')));
    let [case, folder] = &arguments[..] else {
        println!("# skipped: benches/peers/pictures.py runs this");
        return Ok(());
    };
    let folder = Path::new(folder);
    let open = |name: &str| AnnotatedImages::open_coco(folder.join(name), folder.join("images"));
    match case.as_str() {
        "headers" => {
            let photos = photos(folder)?;
            let widths = photos
                .iter()
                .map(|photo| Ok(Decoder::new().header(photo)?.width));
            timed(|| widths.sum())
        }
        "patches" => {
            let (photos, rng) = (photos(folder)?, &mut Rng::new(0));
            let patches = Patches::qwen2_vl(56 * 56..=1280 * 28 * 28);
            let rows =
                (photos.iter()).map(|photo| Ok(black_box(patches.apply::<f32>(photo, rng)?).len()));
            timed(|| rows.sum())
        }
        // The data set is leaked, as the peer's is not freed within its time either.
        "open" => timed(|| Ok(Box::leak(Box::new(open("large.json")?)).len())),
        "masks" => {
            let images = open("small.json")?.map(|(_, annotations)| annotations);
            let images: Vec<_> = images.pipeline().into_iter().collect::<Result<_>>()?;
            timed(|| {
                images
                    .iter()
                    .map(|it| Ok(black_box(it.masks()?).len()))
                    .sum()
            })
        }
        _ => panic!("there is no case called {case}"),
    }
}
