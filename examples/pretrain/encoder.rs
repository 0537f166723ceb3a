//! Turns texts into documents of token ids.

use feedrail::prelude::*;
use feedrail::{ResumablePipeline, Tokenizer};

use crate::common::Result;
use crate::earlier::Earlier;
use crate::flags::Flags;

pub struct Encoder {
    /// Without one, each byte is a token.
    tokenizer: Option<Tokenizer>,
    eos: u32,
    earlier: Earlier,
}

impl Encoder {
    pub fn new(flags: &Flags, earlier: Earlier) -> Result<Self> {
        let tokenizer = flags.tokenizer.as_ref().map(Tokenizer::open).transpose()?;
        let usual = match &tokenizer {
            Some(tokenizer) => tokenizer.id("<|endoftext|>").or(tokenizer.eos_id()),
            None => Some(256),
        };
        let eos = flags.eos.or(usual);
        let eos = eos.ok_or("the tokenizer has no end of text; pass --eos")?;
        Ok(Self {
            tokenizer: tokenizer.map(|tokenizer| tokenizer.end_with(eos)),
            eos,
            earlier,
        })
    }

    /// Positions count tokens, so a checkpoint holds only for the same encoding.
    pub fn version(&self) -> String {
        let ids = self.tokenizer.as_ref().map(Tokenizer::vocabulary_size);
        format!("{} ids, eos {}", ids.unwrap_or(256), self.eos)
    }

    pub fn encode(
        &self,
        texts: Pipeline<impl Resume<Item: AsRef<str>>>,
    ) -> ResumablePipeline<Vec<u32>> {
        let eos = self.eos;
        match &self.tokenizer {
            Some(tokenizer) if self.earlier.encodes_in_map => {
                let tokenizer = tokenizer.clone().parse_special_tokens();
                texts
                    .try_par_map(move |text| tokenizer.encode(text.as_ref()))
                    .boxed_resumable()
            }
            Some(tokenizer) => texts.tokenize(tokenizer).boxed_resumable(),
            None => texts
                .par_map(move |text| text.as_ref().bytes().map(u32::from).chain([eos]).collect())
                .boxed_resumable(),
        }
    }
}
