//! Turns each kind of source into a lane's endless stream of documents.

use feedrail::formats::{
    Documents, FileFormat, Files, Format, JsonLines, Parquet, Shards, TokenWidth, Tokens, Windows,
};
use feedrail::prelude::*;
use feedrail::{Lane, ResumablePipeline};

use crate::common::Result;
use crate::earlier::Earlier;
use crate::encoder::Encoder;
use crate::flags::Flags;

pub enum Corpus {
    BuiltIn(InMemory<&'static str>),
    Lines(JsonLines<Record>),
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
        Self::BuiltIn(include_str!("coriolanus.txt").split("\n\n").collect())
    }

    pub fn open(path: &str, flags: &Flags, earlier: Earlier) -> Result<Self> {
        let files = Files::find(path)?;
        match files.format() {
            Ok(FileFormat::JsonLines) => return Ok(Self::Lines(JsonLines::open(files)?)),
            Ok(FileFormat::Parquet) => return Ok(Self::Table(Parquet::open(files)?)),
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
        // The pieces must stay the same when a restore changes the rows.
        let len = match earlier.cuts_by_rows {
            false => (tokens.len() / 16 / flags.lanes.max(1)).clamp(1, 4096),
            true => flags.length,
        };
        let (pieces, rest) = (tokens.windows(len)?, tokens.len() % len);
        let rest = (rest > 0).then(|| tokens.windows_every(rest, tokens.len() - rest)?.load(1));
        Ok(Self::Pieces(
            pieces,
            rest.into_iter().collect::<Result<_>>()?,
        ))
    }

    pub fn documents(
        &self,
        lane: Lane,
        encoder: &Encoder,
        earlier: Earlier,
    ) -> ResumablePipeline<Vec<u32>> {
        match self {
            Self::Documents(documents) => endless(documents.clone(), lane),
            Self::Pieces(pieces, rest) => endless(pieces.clone().concat(rest.clone()), lane),
            Self::BuiltIn(speeches) => encoder.encode(endless(speeches.clone(), lane)),
            Self::Lines(shards) => encoder.encode(records(shards.clone(), lane, earlier)),
            Self::Table(shards) => encoder.encode(records(shards.clone(), lane, earlier)),
        }
    }
}

fn endless<D: Dataset>(all: D, lane: Lane) -> ResumablePipeline<D::Item> {
    let share = all.lane(lane).shuffle().repeat();
    share.pipeline().boxed_resumable()
}

fn records<F: Format<Item = Record>>(
    shards: Shards<F>,
    lane: Lane,
    earlier: Earlier,
) -> ResumablePipeline<Record> {
    let share = shards.lane(lane).shuffle().repeat();
    match earlier.buffer {
        None => share.pipeline().boxed_resumable(),
        Some(size) => share.pipeline().shuffle(size).boxed_resumable(),
    }
}
