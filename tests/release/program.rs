//! A small user's program, which `.ci/release` builds outside the checkout.

use feedrail::formats::TextLines;
use feedrail::prelude::*;

fn main() -> Result<(), feedrail::BoxError> {
    let samples = InMemory::from_iter((0..100u32).map(|label| ([0.5f32; 4], label)));
    let loader = Loader::new(samples).batch_size(10).epochs(2);
    let unbroken: Vec<_> = loader.pipeline().into_iter().collect::<Result<_, _>>()?;

    let mut first = loader.pipeline();
    first.controller().limit(13);
    assert_eq!(first.blocking().count(), 13);
    first.checkpoint().save("run.ckpt")?;

    let mut second = loader.device(&Device::host()).pipeline();
    second.restore(&Checkpoint::load("run.ckpt")?)?;
    for (_, expected) in &unbroken[13..] {
        let (_, labels) = second.blocking_next().ok_or("it ended early")??;
        assert_eq!(labels.host()?, expected);
    }
    assert!(second.blocking_next().is_none());

    std::fs::write("lines.txt", "a\nbb\n")?;
    let mut lengths = TextLines::open("lines.txt")?
        .pipeline()
        .par_map(|line| line.len());
    assert_eq!(lengths.blocking().sum::<Result<usize, _>>()?, 3);
    println!("{}", second.stats());
    Ok(())
}
