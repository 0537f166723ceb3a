//! Turns text into token ids, by a Hugging Face `tokenizer.json`.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;
use tokenizers::EncodeOptions;

use crate::checkpoint::{Part, hash_json};
use crate::error::{BoxError, Error, ErrorKind, Place, Result, bad_sample};
use crate::pipeline::Pipeline;
use crate::protocol::Stage;
use crate::stages::ParMap;

/// A Hugging Face tokenizer, for [`Pipeline::tokenize`]. Clones share their tables.
///
/// It gives the ids of the text alone: it never pads or truncates, whatever its file says, and adds
/// no special token but those that you ask for. Text that spells a special token, such as
/// `<|endoftext|>`, stays text, so that a document cannot pose as two.
///
/// It keeps a cache of words, of 2 to 11 MB, for each thread that has encoded at the same time as
/// the others. Clones share these too, so open one tokenizer for all the lanes.
///
/// It runs on `tokenizers` 1.0. The package in `tests/tokenizers` compares its ids with those of
/// `tokenizers` 0.23, on random mixes of scripts, emoji, combining marks, white space and special
/// tokens. They are equal for GPT-2, SmolLM2, RoBERTa, BERT, T5 and XLM-RoBERTa. To try another
/// file, put it in the folder that `FEEDRAIL_TOKENIZERS` names.
///
/// ```no_run
/// let tokenizer = feedrail::Tokenizer::open("gpt2/tokenizer.json")?;
/// let end = tokenizer.id("<|endoftext|>").unwrap();
/// assert_eq!(tokenizer.end_with(end).encode("Hello world")?, [15496, 995, 50256]);
/// # Ok::<(), feedrail::Error>(())
/// ```
#[derive(Clone)]
pub struct Tokenizer {
    engine: Arc<tokenizers::Tokenizer>,
    /// A hash of those parts of the file that decide the ids.
    digest: u64,
    options: EncodeOptions,
    start: Option<u32>,
    end: Option<u32>,
}

impl Tokenizer {
    /// Reads a `tokenizer.json`, with a BPE, Unigram, WordPiece or WordLevel model.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or has a part that cannot be run exactly, such as BPE dropout.
    /// The error names the file and the part.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let text = std::fs::read_to_string(path).map_err(|cause| Error::new(ErrorKind::Io, cause));
        text.and_then(|text| Self::parse(&text).map_err(Error::config))
            .map_err(|error| {
                error
                    .at(Place::file(path))
                    .context("cannot use the tokenizer")
            })
    }

    fn parse(text: &str) -> Result<Self, BoxError> {
        // Some editors put a byte order mark first.
        let text = text.trim_start_matches('\u{feff}');
        let file: Value = serde_json::from_str(text)?;
        if !file["model"].is_object() {
            return Err("it has no `model`, so it is not a `tokenizer.json`".into());
        }
        if file["model"]["dropout"]
            .as_f64()
            .is_some_and(|rate| rate > 0.0)
        {
            return Err("its BPE `dropout` would give other ids at each restore".into());
        }
        let unused = ["decoder", "padding", "post_processor", "truncation"];
        let parts = file.as_object().into_iter().flatten();
        let parts = parts.filter(|(name, _)| !unused.contains(&name.as_str()));
        let options = EncodeOptions::no_specials().with_encode_special_tokens(true);
        Ok(Self {
            engine: Arc::new(tokenizers::from_str(text)?),
            digest: parts.fold(0, |sum, (_, part)| sum.wrapping_add(hash_json(part))),
            options: options.without_padding().without_truncation(),
            start: None,
            end: None,
        })
    }

    /// Puts this id before each text's.
    #[must_use]
    pub fn start_with(mut self, id: u32) -> Self {
        self.start = Some(id);
        self
    }

    /// Puts this id after each text's, as [`pack`](Pipeline::pack) needs to tell documents apart.
    #[must_use]
    pub fn end_with(mut self, id: u32) -> Self {
        self.end = Some(id);
        self
    }

    /// Turns the spelling of a special token into its id, as for a chat template that you wrote.
    #[must_use]
    pub fn parse_special_tokens(mut self) -> Self {
        self.options.encode_special_tokens = false;
        self
    }

    /// The id of a token, as the file spells it.
    pub fn id(&self, token: &str) -> Option<u32> {
        self.engine.token_to_id(token)
    }

    /// The number of tokens, with the added ones.
    pub fn vocabulary_size(&self) -> u32 {
        self.engine.get_vocab_size(true) as u32
    }

    /// The ids of one text.
    ///
    /// # Errors
    ///
    /// If the text has a word that the model lacks, and the model has no token for such words.
    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        let mut tokens = Vec::with_capacity(text.len() / 3 + 2);
        self.engine
            .encode_into(text, &self.options, &mut tokens)
            .map_err(bad_sample)?;
        let mut ids = Vec::from_iter(tokens.into_iter().map(|token| token.id()));
        ids.splice(..0, self.start);
        ids.extend(self.end);
        Ok(ids)
    }

    /// Tells this tokenizer from one that gives other ids.
    ///
    /// [`tokenize`](Pipeline::tokenize) puts it in checkpoints. Where you call
    /// [`encode`](Self::encode) yourself, pass it to [`version`](Pipeline::version).
    pub fn identity(&self) -> String {
        let mut identity = format!("{} ids ({:016x})", self.vocabulary_size(), self.digest);
        identity.extend(self.start.map(|id| format!(", starting with {id}")));
        identity.extend(self.end.map(|id| format!(", ending with {id}")));
        identity
            .extend((!self.options.encode_special_tokens).then_some(", parsing special tokens"));
        identity
    }
}

impl fmt::Debug for Tokenizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Tokenizer").field(&self.identity()).finish()
    }
}

/// # With the `tokenize` feature
impl<S: Stage<Item: AsRef<str>>> Pipeline<S> {
    /// Turns each text into its token ids, on every core and in order.
    ///
    /// It is a [`par_map`](Self::par_map), and takes the same modifiers.
    ///
    /// # Checkpoints
    ///
    /// A checkpoint that was saved with another tokenizer is refused. It holds a hash of those
    /// parts of the file that decide the ids, and the settings of
    /// [`start_with`](Tokenizer::start_with), [`end_with`](Tokenizer::end_with) and
    /// [`parse_special_tokens`](Tokenizer::parse_special_tokens).
    pub fn tokenize(self, tokenizer: &Tokenizer) -> Pipeline<ParMap<S, Vec<u32>>> {
        let part = Part::new("tokenize").with("tokenizer", tokenizer.identity());
        let tokenizer = tokenizer.clone();
        self.try_par_map(move |text| tokenizer.encode(text.as_ref()))
            .named("tokenize")
            .adjust(|stage| stage.part = Some(part.into()))
    }
}
