//! The `tokenize` stage, and the rule that earlier checkpoints of it go on under.

use std::sync::Arc;

use super::engine::Spelled;
use super::{Chat, Preference, Tokenizer};
use crate::checkpoint::{Adoption, Part};
use crate::error::Result;
use crate::pipeline::Pipeline;
use crate::protocol::{Properties, Stage};
use crate::sequence::Document;
use crate::stages::ParMap;

/// A text, a [`Chat`] or a [`Preference`].
pub trait Tokenizable {
    type Ids: Send + 'static;

    /// Whether it goes through the chat template.
    const IS_CHAT: bool = true;

    fn encode(&self, tokenizer: &Tokenizer, is_earlier: bool) -> Result<Self::Ids>;
}

impl<T: AsRef<str>> Tokenizable for T {
    type Ids = Vec<u32>;

    const IS_CHAT: bool = false;

    fn encode(&self, tokenizer: &Tokenizer, is_earlier: bool) -> Result<Vec<u32>> {
        match is_earlier {
            true => tokenizer.encode_as_earlier(self.as_ref()),
            false => tokenizer.encode(self.as_ref()),
        }
    }
}

impl Tokenizable for Chat {
    type Ids = Document<u32>;

    fn encode(&self, tokenizer: &Tokenizer, _: bool) -> Result<Self::Ids> {
        tokenizer.encode_chat(self)
    }
}

impl Tokenizable for Preference {
    type Ids = (Document<u32>, Document<u32>);

    fn encode(&self, tokenizer: &Tokenizer, _: bool) -> Result<Self::Ids> {
        tokenizer.encode_preference(self)
    }
}

/// # With the `tokenize` feature
impl<S: Stage<Item: Tokenizable>> Pipeline<S> {
    /// Turns each item into its token ids, on every core and in order.
    ///
    /// | Item | Becomes | As by |
    /// |---|---|---|
    /// | a text | a `Vec<u32>` | [`Tokenizer::encode`] |
    /// | a [`Chat`] | a [`Document`] with a loss mask | [`Tokenizer::encode_chat`] |
    /// | a [`Preference`] | the chosen `Document` and the rejected one | [`Tokenizer::encode_preference`] |
    ///
    /// It is a [`par_map`](Self::par_map), and takes the same modifiers.
    ///
    /// # Checkpoints
    ///
    /// A checkpoint that was saved with another tokenizer is refused. It holds a hash of those
    /// parts of the files that decide the ids, and the tokenizer's settings.
    pub fn tokenize(
        self,
        tokenizer: &Tokenizer,
    ) -> Pipeline<ParMap<S, <S::Item as Tokenizable>::Ids>> {
        let stage = Arc::new(Tokenizing {
            tokenizer: tokenizer.clone(),
            is_chat: S::Item::IS_CHAT,
            adoption: Adoption::default(),
        });
        let described = stage.clone();
        self.try_par_map(move |item| item.encode(&stage.tokenizer, stage.is_earlier()))
            .named("tokenize")
            .adjust(|map| {
                map.describe = Some(Arc::new(move |upstream| described.describe(upstream)))
            })
    }
}

/// The setting that a checkpoint lacks if it was saved under the earlier rule.
const RULE: &str = "rule";

struct Tokenizing {
    tokenizer: Tokenizer,
    is_chat: bool,
    adoption: Adoption,
}

impl Tokenizing {
    fn is_earlier(&self) -> bool {
        let saved = self.adoption.saved();
        !self.is_chat && saved.is_some_and(|saved| saved.part.setting(RULE).is_none())
    }

    fn describe(&self, upstream: Properties) -> Properties {
        let (tokenizer, is_earlier) = (&self.tokenizer, self.is_earlier());
        let identity = match (self.is_chat, is_earlier) {
            (true, _) => tokenizer.identity(),
            (false, false) => tokenizer.text_identity(),
            (false, true) => tokenizer.clone().without_special_tokens().text_identity(),
        };
        let part = Part::new("tokenize").with("tokenizer", identity);
        let part = part.with_some(RULE, (!is_earlier).then_some(2));
        let mut properties = upstream.then(part).adopting(&self.adoption);
        let fault = (!is_earlier).then(|| self.check().err()).flatten();
        properties.config_error = properties
            .config_error
            .or(fault.map(|error| error.get_ref().to_string()));
        let is_open =
            tokenizer.frame().is_ok_and(|frame| frame.len() == 0) && !tokenizer.framing.is_bare;
        properties.lacks_separator = is_open && !self.is_chat && !is_earlier;
        properties
    }

    fn check(&self) -> Result<()> {
        let specials = match self.is_chat {
            true => self.tokenizer.check_chat_template().map(|()| 0)?,
            false => self.tokenizer.frame()?.len(),
        };
        self.tokenizer.limit.room(specials).map(drop)
    }
}

impl Tokenizer {
    /// The file's frame was ignored, spellings were left to the model, and nothing was refused.
    fn encode_as_earlier(&self, text: &str) -> Result<Vec<u32>> {
        let spelled = self.spelled.unwrap_or(Spelled::Text);
        let mut ids = self.model.engine.encode_within(text, spelled, usize::MAX)?;
        ids.splice(..0, self.framing.start);
        ids.extend(self.framing.end);
        Ok(ids)
    }
}
