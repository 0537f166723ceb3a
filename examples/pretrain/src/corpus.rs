//! Turns each kind of source into a lane's endless stream of documents.

#[cfg(feature = "parquet")]
use feedrail::formats::Parquet;
use feedrail::formats::{
    Documents, FileFormat, Files, Format, JsonLines, Shards, TokenWidth, Tokens, Windows,
};
use feedrail::prelude::*;
use feedrail::{Lane, ResumablePipeline};

use crate::common::Result;
use crate::encoder::Encoder;
use crate::flags::{Flags, Source};

pub enum Corpus {
    BuiltIn(InMemory<&'static str>),
    Lines(JsonLines<Record>),
    #[cfg(feature = "parquet")]
    Table(Parquet<Record>),
    Documents(Documents<u32>),
    /// Windows, and the few tokens after the last.
    Pieces(Windows<u32>, InMemory<Vec<u32>>),
}

#[derive(serde::Deserialize)]
pub struct Record {
    text: String,
}

impl AsRef<str> for Record {
    fn as_ref(&self) -> &str {
        &self.text
    }
}

impl Corpus {
    pub fn built_in() -> Self {
        Self::BuiltIn(include_str!("../coriolanus.txt").split("\n\n").collect())
    }

    pub fn open(source: &Source, flags: &Flags) -> Result<Self> {
        let path = &source.files.path;
        let files = Files::find(path)?;
        match files.format() {
            Ok(FileFormat::JsonLines) => return Ok(Self::Lines(JsonLines::open(files)?)),
            #[cfg(feature = "parquet")]
            Ok(FileFormat::Parquet) => return Ok(Self::Table(Parquet::open(files)?)),
            #[cfg(not(feature = "parquet"))]
            Ok(FileFormat::Parquet) => {
                return Err(format!("{path}: Parquet needs `--features parquet`").into());
            }
            // A file of no known kind is taken for tokens. Opening it refuses an archive.
            Ok(FileFormat::Tokens | FileFormat::Array | FileFormat::Megatron) | Err(_) => {}
            Ok(other) => {
                let known = "u16 tokens, JSON Lines or Parquet";
                return Err(format!("{path}: this is {other:?}, and not {known}").into());
            }
        }
        let tokens = Tokens::open(files, TokenWidth::U16)?;
        if let Some(eos) = flags.eos {
            return Ok(Self::Documents(tokens.documents(eos)?));
        }
        // A named source's pieces must stay the same when a restore changes the rows.
        let len = match source.name {
            Some(_) => (tokens.len() / 16 / flags.lanes.max(1)).clamp(1, 4096),
            None => flags.length,
        };
        let (pieces, rest) = (tokens.windows(len)?, tokens.len() % len);
        let rest = (rest > 0).then(|| tokens.windows_every(rest, tokens.len() - rest)?.load(1));
        Ok(Self::Pieces(
            pieces,
            rest.into_iter().collect::<Result<_>>()?,
        ))
    }

    /// Whether equal bytes give every lane a document, which a few uneven ones may not.
    pub fn suits_blocks(&self, lanes: usize) -> bool {
        fn suits<F: Format + Clone>(shards: &Shards<F>, lanes: usize) -> bool {
            let share = |lane| feedrail::ok(shards.clone().blocks().lane(lane).pipeline());
            feedrail::lanes(lanes, Rank::default(), share).is_ok_and(|records| {
                let mut firsts = records.take(lanes as u64).into_iter();
                firsts.all(|record| record.is_ok())
            })
        }
        match self {
            Self::Lines(shards) => suits(shards, lanes),
            #[cfg(feature = "parquet")]
            Self::Table(shards) => suits(shards, lanes),
            _ => true,
        }
    }

    pub fn documents(
        &self,
        lane: Lane,
        in_blocks: bool,
        encoder: &Encoder,
    ) -> ResumablePipeline<Vec<u32>> {
        match self {
            Self::Documents(documents) => endless(documents.clone(), lane),
            Self::Pieces(pieces, rest) => endless(pieces.clone().concat(rest.clone()), lane),
            Self::BuiltIn(speeches) => encoder.encode(endless(speeches.clone(), lane)),
            Self::Lines(shards) => encoder.encode(records(shards.clone(), lane, in_blocks)),
            #[cfg(feature = "parquet")]
            Self::Table(shards) => encoder.encode(records(shards.clone(), lane, in_blocks)),
        }
    }
}

fn endless<D: Dataset>(all: D, lane: Lane) -> ResumablePipeline<D::Item> {
    let share = all.lane(lane).shuffle().repeat();
    share.pipeline().boxed_resumable()
}

/// Shuffling before the encoder spares a restore from tokenising the whole buffer again.
fn records<F: Format<Item = Record>>(
    shards: Shards<F>,
    lane: Lane,
    in_blocks: bool,
) -> Pipeline<impl Resume<Item = Record>> {
    let shards = if in_blocks { shards.blocks() } else { shards };
    let share = shards.lane(lane).shuffle().interleave(2).repeat();
    share.pipeline().shuffle(256)
}
