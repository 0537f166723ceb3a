//! Turns each kind of source into a lane's endless stream of documents.

use std::sync::Arc;

use feedrail::formats::{Documents, FileFormat, Files, JsonLines, TokenWidth, Tokens, Windows};
use feedrail::prelude::*;
use feedrail::{Lane, ResumablePipeline};
use tokenizers::Tokenizer;

use crate::common::{Result, about};
use crate::flags::Flags;

pub enum Corpus {
    BuiltIn(InMemory<&'static str>),
    Text(JsonLines<Record>),
    Documents(Documents<u32>),
    /// Windows, and the few tokens after the last.
    Pieces(Windows<u32>, InMemory<Vec<u32>>),
}

#[derive(serde::Deserialize)]
pub struct Record {
    text: String,
}

impl Corpus {
    pub fn built_in() -> Self {
        Self::BuiltIn(include_str!("../coriolanus.txt").split("\n\n").collect())
    }

    pub fn open(path: &str, flags: &Flags) -> Result<Self> {
        let files = Files::find(path)?;
        match files.format() {
            Ok(FileFormat::JsonLines) => return Ok(Self::Text(JsonLines::open(files)?)),
            // A file of no known kind is taken for tokens. Opening it refuses an archive.
            Ok(FileFormat::Tokens | FileFormat::Array | FileFormat::Megatron) | Err(_) => {}
            Ok(other) => {
                return Err(
                    format!("{path}: this is {other:?}, and not u16 tokens or JSON Lines").into(),
                );
            }
        }
        let tokens = Tokens::open(files, TokenWidth::U16)?;
        if let Some(eos) = flags.eos {
            return Ok(Self::Documents(tokens.documents(eos)?));
        }
        let (pieces, rest) = (tokens.windows(flags.length)?, tokens.len() % flags.length);
        let rest = (rest > 0).then(|| tokens.windows_every(rest, tokens.len() - rest)?.load(1));
        Ok(Self::Pieces(
            pieces,
            rest.into_iter().collect::<Result<_>>()?,
        ))
    }

    /// Whether equal bytes give every lane a document, which a few uneven ones may not.
    pub fn suits_blocks(&self, lanes: usize) -> bool {
        let Self::Text(shards) = self else {
            return true;
        };
        let share = |lane| feedrail::ok(shards.clone().blocks().lane(lane).pipeline());
        feedrail::lanes(lanes, Rank::default(), share).is_ok_and(|records| {
            records
                .take(lanes as u64)
                .into_iter()
                .all(|record| record.is_ok())
        })
    }

    pub fn documents(
        &self,
        lane: Lane,
        in_blocks: bool,
        encoder: &Arc<Encoder>,
    ) -> ResumablePipeline<Vec<u32>> {
        fn endless<D: Dataset>(all: D, lane: Lane) -> ResumablePipeline<D::Item> {
            all.lane(lane)
                .shuffle()
                .repeat()
                .pipeline()
                .boxed_resumable()
        }
        let encoder = encoder.clone();
        match self {
            Self::Documents(documents) => endless(documents.clone(), lane),
            Self::Pieces(pieces, rest) => endless(pieces.clone().concat(rest.clone()), lane),
            Self::BuiltIn(speeches) => endless(speeches.clone(), lane)
                .try_par_map(move |text| encoder.encode(text))
                .boxed_resumable(),
            Self::Text(shards) => {
                let shards = if in_blocks {
                    shards.clone().blocks()
                } else {
                    shards.clone()
                };
                let records = shards
                    .lane(lane)
                    .shuffle()
                    .interleave(2)
                    .repeat()
                    .pipeline();
                // Shuffling first spares a restore from tokenising the whole buffer again.
                records
                    .shuffle(256)
                    .try_par_map(move |record| encoder.encode(&record.text))
                    .boxed_resumable()
            }
        }
    }
}

pub struct Encoder {
    tokenizer: Option<Tokenizer>,
    eos: u32,
}

impl Encoder {
    pub fn new(flags: &Flags) -> Result<Self> {
        let Some(path) = &flags.tokenizer else {
            return Ok(Self {
                tokenizer: None,
                eos: flags.eos.unwrap_or(256),
            });
        };
        let mut tokenizer = Tokenizer::from_file(path).map_err(about(path))?;
        // A tokenizer's file may ask for either, and would lose or add tokens.
        tokenizer.with_padding(None).with_truncation(None)?;
        let eos = flags.eos.or_else(|| tokenizer.token_to_id("<|endoftext|>"));
        Ok(Self {
            eos: eos.ok_or("the tokenizer has no <|endoftext|>; pass --eos")?,
            tokenizer: Some(tokenizer),
        })
    }

    /// Positions count tokens, so a checkpoint holds only for the same encoding.
    pub fn version(&self) -> String {
        let size = self
            .tokenizer
            .as_ref()
            .map_or(256, |tokenizer| tokenizer.get_vocab_size(true));
        format!("{size} ids, eos {}", self.eos)
    }

    fn encode(&self, text: &str) -> Result<Vec<u32>> {
        let mut ids = match &self.tokenizer {
            Some(tokenizer) => tokenizer.encode_fast(text, false)?.get_ids().to_vec(),
            None => text.bytes().map(u32::from).collect(),
        };
        ids.push(self.eos);
        Ok(ids)
    }
}
