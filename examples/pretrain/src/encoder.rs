//! Turns texts into documents of token ids.

use std::path::Path;
use std::sync::Arc;

use feedrail::ResumablePipeline;
use feedrail::prelude::*;

use crate::common::{Result, about};
use crate::flags::Flags;

const END: &str = "<|endoftext|>";
const NO_END: &str = "the tokenizer has no <|endoftext|>; pass --eos";

pub struct Encoder {
    engine: Engine,
    vocabulary_size: u32,
    eos: u32,
}

enum Engine {
    Bytes,
    #[cfg(feature = "tokenize")]
    Stage(feedrail::Tokenizer),
    /// The `tokenizers` crate in a `par_map`. It is slower, and parses special tokens in the text.
    Map(Arc<tokenizers::Tokenizer>),
}

impl Encoder {
    /// The fastest encoder that this build has.
    pub fn new(flags: &Flags) -> Result<Self> {
        #[cfg(feature = "tokenize")]
        if let Some(path) = &flags.tokenizer {
            let tokenizer = feedrail::Tokenizer::open(path)?;
            let eos = flags.eos.or(tokenizer.id(END)).ok_or(NO_END)?;
            return Ok(Self {
                vocabulary_size: tokenizer.vocabulary_size(),
                engine: Engine::Stage(tokenizer.end_with(eos)),
                eos,
            });
        }
        Self::without_stage(flags)
    }

    /// The encoder of a run that was begun without the `tokenize` feature.
    pub fn without_stage(flags: &Flags) -> Result<Self> {
        match &flags.tokenizer {
            Some(path) => Self::mapping(path, flags.eos),
            None => Ok(Self {
                engine: Engine::Bytes,
                vocabulary_size: 256,
                eos: flags.eos.unwrap_or(256),
            }),
        }
    }

    fn mapping(path: &Path, eos: Option<u32>) -> Result<Self> {
        let mut tokenizer = tokenizers::Tokenizer::from_file(path).map_err(about(path))?;
        // A tokenizer's file may ask for either, and would lose or add tokens.
        tokenizer.with_padding(None).with_truncation(None)?;
        Ok(Self {
            eos: eos.or(tokenizer.token_to_id(END)).ok_or(NO_END)?,
            vocabulary_size: tokenizer.get_vocab_size(true) as u32,
            engine: Engine::Map(Arc::new(tokenizer)),
        })
    }

    /// Positions count tokens, so a checkpoint holds only for the same encoding.
    pub fn version(&self) -> String {
        format!("{} ids, eos {}", self.vocabulary_size, self.eos)
    }

    pub fn encode(
        &self,
        texts: Pipeline<impl Resume<Item: AsRef<str>>>,
    ) -> ResumablePipeline<Vec<u32>> {
        let eos = self.eos;
        match &self.engine {
            Engine::Bytes => texts
                .par_map(move |text| text.as_ref().bytes().map(u32::from).chain([eos]).collect())
                .boxed_resumable(),
            #[cfg(feature = "tokenize")]
            Engine::Stage(tokenizer) => texts.tokenize(tokenizer).boxed_resumable(),
            Engine::Map(tokenizer) => {
                let tokenizer = tokenizer.clone();
                let encode = move |text: &str| -> Result<Vec<u32>> {
                    Ok([tokenizer.encode_fast(text, false)?.get_ids(), &[eos]].concat())
                };
                texts
                    .try_par_map(move |text| encode(text.as_ref()))
                    .boxed_resumable()
            }
        }
    }
}
