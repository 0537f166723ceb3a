//! Turns texts and chats into token ids, by a Hugging Face model's files.

mod chat;
mod config;
mod engine;
mod files;
mod frame;
mod masking;
mod model;
mod normalized;
mod offsets;
mod pair;
mod pieces;
mod sealed;
mod specials;
mod spellings;
mod stage;
mod truncation;

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use chat::ChatSettings;
pub use chat::{Chat, Preference};
use engine::{Engine, Spelled};
use files::ModelFiles;
use frame::{Frame, Framing};
use model::Model;
pub use pair::Pair;
use truncation::Limit;
pub use truncation::Truncation;

use crate::error::{Error, Result, bad_sample};

/// A Hugging Face model's tokenizer, for [`Pipeline::tokenize`](crate::Pipeline::tokenize).
///
/// ```no_run
/// let bert = feedrail::Tokenizer::open("bert-base-uncased")?;
/// let ids = bert.encode("Hello world")?;
/// assert_eq!(ids, [101, 7592, 2088, 102]);
/// assert_eq!(bert.decode(&ids)?, "[CLS] hello world [SEP]");
/// # Ok::<(), feedrail::Error>(())
/// ```
///
/// It puts the special tokens that its file names around each text. It never pads, and truncates
/// only when [asked](Self::truncate), whatever its file says.
///
/// # Text that spells a special token
///
/// `<|endoftext|>` may be a quotation in a web page, or a token that the program has put there. So
/// such a text is a bad sample, until the program calls
/// [`special_tokens_as_text`](Self::special_tokens_as_text) or
/// [`parse_special_tokens`](Self::parse_special_tokens). In a [`Chat`]'s messages it is always text.
///
/// # Memory
///
/// Clones share their tables, so open one tokenizer for all the lanes. Each thread that encodes at
/// the same time as the others keeps a cache of 2 to 11 MB. A second copy of the tables is loaded
/// at the first text that needs it to keep a special token's spelling as text.
///
/// Encoding takes up to 53 times a text's size. So a long text is encoded in pieces of 256 KiB,
/// which are cut only where that changes no id, such as between words. A text that goes on for
/// 8 MiB with no such place is a bad sample.
///
/// # Beside other libraries
///
/// It runs on `tokenizers` 1.0. The package in `tests/tokenizers` compares it with `tokenizers`
/// 0.23 and with `transformers`, and its README says where they differ.
#[derive(Clone)]
pub struct Tokenizer {
    model: Arc<Model>,
    framing: Framing,
    spelled: Option<Spelled>,
    limit: Limit,
    chat: Arc<ChatSettings>,
}

/// # Opening
impl Tokenizer {
    /// Reads a model's folder, or a lone `tokenizer.json`.
    ///
    /// A folder also gives the names of the special tokens and the chat template, from
    /// `tokenizer_config.json`, `special_tokens_map.json` and `chat_template.jinja`. With the
    /// feature `remote`, `hf://OWNER/NAME[@REVISION]` names a model on the hub, whose address and
    /// token come from the environment, as `RemoteOptions` describes.
    ///
    /// # Errors
    ///
    /// If the hub refuses, or a file cannot be read, or has a part that cannot be run exactly, such
    /// as BPE dropout. The error names the file and the part.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let model = ModelFiles::read(path.as_ref()).and_then(Model::new);
        let model = model.map_err(|error| error.context("cannot use the tokenizer"))?;
        Ok(Self {
            framing: Framing::default(),
            spelled: None,
            limit: Limit::new(model.config.truncates_left),
            chat: Arc::new(ChatSettings::new(model.config.chat_templates.clone())),
            model: Arc::new(model),
        })
    }
}

/// # Special tokens
impl Tokenizer {
    /// Puts this id before each text, in place of all that the file would add.
    ///
    /// It implies [`special_tokens_as_text`](Self::special_tokens_as_text). An id that the
    /// vocabulary lacks is a wrong setting.
    #[must_use]
    pub fn start_with(mut self, id: u32) -> Self {
        self.framing.start = Some(id);
        self
    }

    /// Puts this id after each text, in place of all that the file would add.
    ///
    /// [`pack`](crate::Pipeline::pack) needs it to tell documents apart. For a model that expects
    /// a first token too, also call [`start_with`](Self::start_with), whose rules apply here.
    #[must_use]
    pub fn end_with(mut self, id: u32) -> Self {
        self.framing.end = Some(id);
        self
    }

    /// Leaves out what the file would put around each text, and lets texts be packed with no
    /// separator.
    #[must_use]
    pub fn without_special_tokens(mut self) -> Self {
        self.framing.is_bare = true;
        self
    }

    /// Keeps the spelling of a special token as text, so that a document cannot pose as two.
    #[must_use]
    pub fn special_tokens_as_text(mut self) -> Self {
        self.spelled = Some(Spelled::Text);
        self
    }

    /// Turns the spelling of a special token into its id, for texts that you have marked up.
    #[must_use]
    pub fn parse_special_tokens(mut self) -> Self {
        self.spelled = Some(Spelled::Tokens);
        self
    }

    /// The id that begins a text.
    ///
    /// This and the next three are as the model's folder names them. Where it is silent, they are
    /// the special tokens with the usual spellings, such as `<s>`, `</s>`, `[PAD]` and `[MASK]`.
    pub fn bos_id(&self) -> Option<u32> {
        self.model.id_of("bos_token")
    }

    /// The id that ends a text.
    pub fn eos_id(&self) -> Option<u32> {
        self.model.id_of("eos_token")
    }

    /// The id to pad with.
    pub fn pad_id(&self) -> Option<u32> {
        self.model.id_of("pad_token")
    }

    /// The id that hides a token from a masked language model.
    pub fn mask_id(&self) -> Option<u32> {
        self.model.id_of("mask_token")
    }

    /// Whether `id` is a special token's.
    pub fn is_special(&self, id: u32) -> bool {
        self.model.specials.contains(id)
    }
}

/// # Texts
impl Tokenizer {
    /// The id of a token, as the file spells it.
    pub fn id(&self, token: &str) -> Option<u32> {
        self.model.engine.id(token)
    }

    /// The number of tokens, with the added ones.
    pub fn vocabulary_size(&self) -> u32 {
        self.model.engine.vocabulary_size()
    }

    /// The ids of one text.
    ///
    /// # Errors
    ///
    /// If the text [spells a special token](Self#text-that-spells-a-special-token), cannot be
    /// [cut into pieces](Self#memory), or has a word that the model has no token for.
    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        let (frame, (mut ids, _)) = (self.frame()?, self.encode_bare(text)?);
        frame.refuse_second_start(&ids)?;
        self.limit.cut_one(&mut ids, frame.len())?;
        Ok(frame.around(ids, |id, _| id))
    }

    /// For each id that [`encode`](Self::encode) gives, the bytes of `text` that it stands for.
    ///
    /// A range holds whole characters, so the tokens that share a character overlap. A token that
    /// was put around the text has `0..0`.
    ///
    /// # Errors
    ///
    /// As for `encode`, and if the file's normalizer rewrites the text beyond recognition.
    pub fn offsets(&self, text: &str) -> Result<Vec<Range<usize>>> {
        let (frame, mut offsets) = (self.frame()?, self.bare_offsets(text)?);
        self.limit.cut_one(&mut offsets, frame.len())?;
        Ok(frame.around(offsets, |_, _| 0..0))
    }

    /// The text of `ids`, with its special tokens. To leave those out, filter by
    /// [`is_special`](Self::is_special).
    ///
    /// # Errors
    ///
    /// If the vocabulary lacks one of the ids.
    pub fn decode(&self, ids: &[u32]) -> Result<String> {
        let engine = &self.model.engine;
        ids.iter()
            .try_for_each(|&id| engine.check_id(id))
            .map_err(bad_sample)?;
        engine.decode(ids)
    }

    /// Tells this tokenizer from one that gives other ids.
    ///
    /// [`tokenize`](crate::Pipeline::tokenize) puts it in checkpoints. Where you encode in a
    /// closure, pass it to [`version`](crate::Pipeline::version).
    pub fn identity(&self) -> String {
        self.text_identity() + &self.chat.identity()
    }

    /// It is stored in checkpoints, so its wording must never change.
    fn text_identity(&self) -> String {
        let (size, digest) = (self.vocabulary_size(), self.model.digest);
        let frame = self.framing.single(&self.model.frames.single);
        let parsing = match self.spelled {
            Some(Spelled::Tokens) => ", parsing special tokens",
            _ => "",
        };
        format!("{size} ids ({digest:016x}){frame}{parsing}{}", self.limit)
    }

    /// What goes around one text.
    fn frame(&self) -> Result<Frame> {
        self.check_ids()?;
        Ok(self.framing.single(&self.model.frames.single))
    }

    fn check_ids(&self) -> Result<()> {
        let Framing { start, end, .. } = self.framing;
        for (call, id) in [("start_with", start), ("end_with", end)] {
            let checked = id.map_or(Ok(()), |id| self.model.engine.check_id(id));
            checked.map_err(|cause| Error::config(format!("`{call}` is wrong: {cause}")))?;
        }
        Ok(())
    }

    /// The ids of the text alone, and the engine that gave them.
    fn encode_bare(&self, text: &str) -> Result<(Vec<u32>, &Engine)> {
        let model = &*self.model;
        let implied = self.framing.has_own_ids().then_some(Spelled::Text);
        let rule = self.spelled.or(implied);
        let ids = model.engine.encode(text, rule.unwrap_or(Spelled::Tokens))?;
        let is_parsed = rule == Some(Spelled::Tokens);
        let spelled = (!is_parsed).then(|| model.specials.first_spelled(text, &ids));
        match (spelled.flatten(), rule) {
            (None, _) => Ok((ids, &model.engine)),
            (Some(token), None) => Err(bad_sample(format!(
                "the text spells the special token `{token}`: call `special_tokens_as_text()` to \
                 keep that as text, or `parse_special_tokens()` to give it its id"
            ))),
            // A model such as T5's has the special tokens among its own pieces.
            (Some(_), Some(_)) => {
                let engine = model.sealed()?;
                Ok((engine.encode(text, Spelled::Text)?, engine))
            }
        }
    }

    fn bare_offsets(&self, text: &str) -> Result<Vec<Range<usize>>> {
        let (ids, engine) = self.encode_bare(text)?;
        let mut found = Vec::with_capacity(ids.len());
        offsets::for_each(engine, text, &ids, |bytes| found.push(bytes))?;
        Ok(found)
    }
}

/// # Truncating
impl Tokenizer {
    /// Cuts texts, pairs and chats to `len` ids at most, special tokens included.
    ///
    /// The special tokens around a text stay. A `len` that they would fill is a wrong setting.
    #[must_use]
    pub fn truncate(mut self, len: usize) -> Self {
        self.limit.len = Some(len);
        self
    }

    /// Says which text of a pair [`truncate`](Self::truncate) cuts. By default it is the longer.
    #[must_use]
    pub fn truncate_by(mut self, rule: Truncation) -> Self {
        self.limit.rule = rule;
        self
    }

    /// Has [`truncate`](Self::truncate) keep a text's end, and not its start. The model's
    /// `truncation_side` may say so too.
    #[must_use]
    pub fn truncate_on_left(mut self) -> Self {
        self.limit.is_on_left = true;
        self
    }

    /// The most ids that the model takes, if its folder says.
    pub fn max_length(&self) -> Option<usize> {
        self.model.config.max_length
    }
}

impl fmt::Debug for Tokenizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Tokenizer").field(&self.identity()).finish()
    }
}
