//! Random files and a random order for their reader, as the start of a random pipeline.

use feedrail::prelude::*;
use feedrail::{ResumablePipeline, Rng};

#[derive(Debug)]
pub struct Reader {
    folder: tempfile::TempDir,
    is_shuffled: bool,
    in_blocks: bool,
    is_split: bool,
    pub is_sharded: bool,
}

impl Reader {
    pub fn random(rng: &mut Rng) -> Self {
        let (folder, mut numbers) = (tempfile::tempdir().unwrap(), 0..);
        for file in 0..rng.range(1..4) {
            let lines = numbers.by_ref().take(rng.range(3..15));
            let lines = String::from_iter(lines.map(|n: u64| format!("{n}\n")));
            std::fs::write(folder.path().join(format!("{file}.jsonl")), lines).unwrap();
        }
        Self {
            folder,
            is_shuffled: rng.chance(0.8),
            in_blocks: rng.chance(0.2),
            is_split: rng.chance(0.3),
            is_sharded: false,
        }
    }

    /// The sources of a mix divide the window, so it is given for each of them.
    pub fn build(&self, epochs: u64, sources: u64) -> ResumablePipeline<u64> {
        let lines = feedrail::formats::JsonLines::open(self.folder.path()).unwrap();
        let mut lines = lines.window_bytes(24 * sources).epochs(epochs);
        if self.is_shuffled {
            lines = lines.shuffle();
        }
        if self.in_blocks {
            lines = lines.block_bytes(8).interleave(3);
        }
        if self.is_split {
            lines = lines.split(0.7, 1).unwrap().0;
        }
        if self.is_sharded {
            lines = lines.shard(Rank::default());
        }
        lines.pipeline().boxed_resumable()
    }
}
