//! The engine of `tokenizers`, and what it does not tell of its file.

use std::sync::OnceLock;

use serde_json::Value;
use tokenizers::pipeline::{Model, PreTokenizer};
use tokenizers::{DecodeOptions, EncodeOptions};

use super::pieces::{self, Cuts};
use super::spellings::{Notation, Spellings};
use crate::error::{BoxError, Result, bad_sample};

/// What the spelling of a special token stands for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Spelled {
    Text,
    Tokens,
}

pub(super) struct Engine {
    pub(super) inner: tokenizers::Tokenizer,
    pub(super) notation: Notation,
    /// The id of what the model has no token for.
    pub(super) unknown: Option<u32>,
    /// Whether a run of white space only parts two words.
    pub(super) drops_blanks: bool,
    spellings: OnceLock<Spellings>,
}

impl Engine {
    /// Takes the same file as text and as a value.
    pub(super) fn new(text: &str, json: &Value) -> Result<Self, BoxError> {
        let (inner, model) = (tokenizers::from_str(text)?, &json["model"]);
        let by_name = model["unk_token"]
            .as_str()
            .and_then(|token| inner.token_to_id(token));
        let mut engine = Self {
            unknown: by_name.or(model["unk_id"].as_u64().map(|id| id as u32)),
            notation: Notation::of(json),
            drops_blanks: false,
            spellings: OnceLock::new(),
            inner,
        };
        let [wide, narrow] =
            ["a \n b", "a b"].map(|text| engine.encode_whole(text, Spelled::Text).ok());
        engine.drops_blanks = wide == narrow;
        Ok(engine)
    }

    pub(super) fn id(&self, token: &str) -> Option<u32> {
        self.inner.token_to_id(token)
    }

    /// The spellings of the added tokens that are not special, but for white space and single characters.
    pub(super) fn plain_added_tokens(&self) -> Vec<String> {
        let added = self.inner.get_added_vocabulary().get_added_tokens_decoder();
        let plain = added.filter(|(_, token)| !token.special && token.content.trim().len() > 1);
        plain.map(|(_, token)| token.content).collect()
    }

    pub(super) fn vocabulary_size(&self) -> u32 {
        self.inner.get_vocab_size(true) as u32
    }

    pub(super) fn check_id(&self, id: u32) -> Result<(), String> {
        let size = self.vocabulary_size();
        // A vocabulary with gaps has ids beyond its size.
        match id < size || self.inner.id_to_token(id).is_some() {
            true => Ok(()),
            false => Err(format!("a vocabulary of {size} tokens has no id {id}")),
        }
    }

    pub(super) fn spellings(&self) -> &Spellings {
        (self.spellings).get_or_init(|| Spellings::of(&self.inner, &self.notation, self.unknown))
    }

    /// The ids of the text alone.
    pub(super) fn encode(&self, text: &str, spelled: Spelled) -> Result<Vec<u32>> {
        self.encode_within(text, spelled, pieces::MOST_BYTES)
    }

    /// The same, with another limit on what is encoded at once.
    pub(super) fn encode_within(
        &self,
        text: &str,
        spelled: Spelled,
        most: usize,
    ) -> Result<Vec<u32>> {
        // Unigram settles ties by sums over a whole word, so it cannot be cut inside one.
        let cuts = match (self.inner.get_model(), self.inner.get_pre_tokenizer()) {
            (Model::Unigram(_), PreTokenizer::None) => Cuts::Nowhere,
            (Model::Unigram(_), _) if self.drops_blanks => Cuts::AtBlanks,
            (Model::Unigram(_), _) => Cuts::AtSpaces,
            _ => Cuts::AfterWords,
        };
        pieces::encode(text, cuts, most, &|piece| self.encode_whole(piece, spelled))
    }

    fn encode_whole(&self, text: &str, spelled: Spelled) -> Result<Vec<u32>> {
        let options =
            EncodeOptions::no_specials().with_encode_special_tokens(spelled == Spelled::Text);
        let options = options.without_padding().without_truncation();
        let mut tokens = Vec::with_capacity(text.len() / 3 + 2);
        (self.inner.encode_into(text, &options, &mut tokens)).map_err(bad_sample)?;
        Ok(tokens.into_iter().map(|token| token.id()).collect())
    }

    pub(super) fn decode(&self, ids: &[u32]) -> Result<String> {
        (self.inner.decode(ids, &DecodeOptions::keep_specials())).map_err(bad_sample)
    }
}
