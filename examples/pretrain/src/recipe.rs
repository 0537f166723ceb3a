//! Builds the pipeline that the flags describe, and restores it.

use feedrail::prelude::*;
use feedrail::{Lane, Packed, PackedBatch, Place, ResumablePipeline};

use crate::common::{self, Result};
use crate::corpus::Corpus;
use crate::encoder::Encoder;
use crate::flags::Flags;
use crate::saved::Saved;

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
        let Some(folder) = &self.flags.restore else {
            return self.build(&Encoder::new(self.flags)?, &self.in_blocks(None));
        };
        let saved = Saved::load(folder)?;
        let had_text = saved.has("shards") || self.flags.source.is_empty();
        let encoder = match had_text && !saved.has("tokenize") {
            true => Encoder::without_stage(self.flags)?,
            false => Encoder::new(self.flags)?,
        };
        let mut batches = self.build(&encoder, &self.in_blocks(Some(&saved)))?;
        let mut checkpoint = saved.checkpoint;
        if self.flags.allow_changes {
            checkpoint = checkpoint.allow_mix_change().allow_appended_files();
            checkpoint = checkpoint.allow_row_length_change().allow_batch_change();
        }
        let restored = batches.restore(&checkpoint);
        restored.map_err(|refusal| self.explain(refusal.to_string()))?;
        Ok(batches)
    }

    /// Adds to a refusal what it means for the flags.
    fn explain(&self, mut refusal: String) -> String {
        if refusal.contains("accepts that") && !self.flags.allow_changes {
            refusal += "\nhint: --allow-changes accepts a new recipe";
        }
        if refusal.contains("windows of") {
            refusal += "\nhint: without --eos, token files cannot be appended to, and those \
                        without a name cannot change their --length";
        }
        refusal
    }

    /// Whether each source is read in blocks. Those without names all go the same way.
    fn in_blocks(&self, saved: Option<&Saved>) -> Vec<bool> {
        let suits = |(corpus, _): &(Corpus, f64)| corpus.suits_blocks(self.flags.lanes);
        if self.names.is_empty() {
            let before = saved.and_then(|saved| saved.was_in_blocks(None));
            let all = before.unwrap_or_else(|| self.sources.iter().all(suits));
            return vec![all; self.sources.len()];
        }
        let choose = |(&name, source): (&&str, _)| {
            let before = saved.and_then(|saved| saved.was_in_blocks(Some(name)));
            before.unwrap_or_else(|| suits(source))
        };
        self.names.iter().zip(&self.sources).map(choose).collect()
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
