//! Builds the pipeline that the flags describe, and restores it.

use std::path::Path;

use feedrail::formats::Files;
use feedrail::prelude::*;
use feedrail::{Lane, Packed, PackedBatch, Place, ResumablePipeline};

use crate::common::{self, Result};
use crate::corpus::Corpus;
use crate::encoder::Encoder;
use crate::flags::Flags;

/// Each step's rows, and where their documents are stored.
pub type Batches = ResumablePipeline<(PackedBatch<Tensor<u32>>, Vec<Place>)>;

pub struct Recipe<'a> {
    flags: &'a Flags,
    rank: Rank,
    rows: usize,
    sources: Vec<(Corpus, f64)>,
    /// There is one for each source, or none at all.
    names: Vec<&'a str>,
}

impl<'a> Recipe<'a> {
    pub fn new(flags: &'a Flags, rank: Rank) -> Result<Self> {
        let rows = common::local_batch(flags.global_batch, rank)?;
        let sources = flags.source.iter();
        let sources = sources.map(|source| Ok((Corpus::open(source, flags)?, source.files.weight)));
        let mut sources: Vec<(Corpus, f64)> = sources.collect::<Result<_>>()?;
        if sources.is_empty() {
            sources.push((Corpus::built_in(), 1.0));
        }
        let names = Vec::from_iter(flags.source.iter().flat_map(|each| each.name.as_deref()));
        if names.len() < sources.len() && (flags.weigh_tokens || !names.is_empty()) {
            return Err("give every source a name, as in --source web=web.jsonl:0.7".into());
        }
        Ok(Self {
            flags,
            rank,
            rows,
            sources,
            names,
        })
    }

    pub fn open(&self) -> Result<Batches> {
        let (encoder, dealings) = (Encoder::new(self.flags)?, self.dealings());
        let mut batches = self.build(&encoder, &dealings[0])?;
        let Some(folder) = &self.flags.restore else {
            return Ok(batches);
        };
        let mut saved = load(folder)?;
        if self.flags.allow_changes {
            saved = saved.allow_mix_change().allow_appended_files();
            saved = saved.allow_row_length_change().allow_batch_change();
        }
        let Err(refusal) = batches.restore(&saved) else {
            return Ok(batches);
        };
        // A run must go on with the dealing and the encoder that it was begun with.
        for encoder in [encoder, Encoder::without_stage(self.flags)?] {
            for in_blocks in &dealings {
                batches = self.build(&encoder, in_blocks)?;
                if batches.restore(&saved).is_ok() {
                    return Ok(batches);
                }
            }
        }
        Err(refusal.into())
    }

    /// Which sources are read in blocks: first for a new run, then as an earlier run may have had it.
    fn dealings(&self) -> Vec<Vec<bool>> {
        let suits = |(corpus, _): &(Corpus, f64)| corpus.suits_blocks(self.flags.lanes);
        let best = Vec::from_iter(self.sources.iter().map(suits));
        let all = |in_blocks| vec![in_blocks; best.len()];
        if self.names.is_empty() {
            return vec![all(best == all(true)), all(false)];
        }
        // Appended files may have made one source suit blocks.
        let all_but = |source| Vec::from_iter((0..best.len()).map(|n| best[n] && n != source));
        let others = (0..best.len()).map(all_but);
        [best.clone()].into_iter().chain(others).collect()
    }

    fn build(&self, encoder: &Encoder, in_blocks: &[bool]) -> Result<Batches> {
        let lane = |lane| feedrail::ok(self.lane(lane, encoder, in_blocks));
        let rows = feedrail::lanes(self.flags.lanes, self.rank, lane)?;
        let rows = rows.seed(self.flags.seed).version(&encoder.version());
        let batches = rows.batch(self.rows).collate().with_places();
        Ok(batches.prefetch(2).boxed_resumable())
    }

    fn lane(
        &self,
        lane: Lane,
        encoder: &Encoder,
        in_blocks: &[bool],
    ) -> ResumablePipeline<Packed<u32>> {
        let sources = self.sources.iter().zip(in_blocks);
        let sources = sources.map(|((corpus, weight), &in_blocks)| {
            (corpus.documents(lane, in_blocks, encoder), *weight)
        });
        let len = self.flags.length;
        if self.names.is_empty() {
            return feedrail::mix(sources).pack(len, 0).boxed_resumable();
        }
        let named = self.names.iter().zip(sources);
        let mut documents =
            feedrail::mix_by_name(named.map(|(&name, (source, weight))| (name, source, weight)));
        if self.flags.weigh_tokens {
            documents = documents.weigh_by(Vec::len);
        }
        documents.pack(len, 0).boxed_resumable()
    }
}

/// Merges the checkpoints of all ranks.
fn load(folder: &Path) -> Result<Checkpoint> {
    let files = Files::from_paths([folder])?;
    let paths = files.paths();
    let paths = paths.filter(|path| path.extension().is_some_and(|end| end == "ckpt"));
    let saved: feedrail::Result<Vec<Checkpoint>> = paths.map(Checkpoint::load).collect();
    Ok(Checkpoint::merge(saved?).map_err(common::about(folder))?)
}
