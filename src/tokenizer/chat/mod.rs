//! Chats, through a model's own template.

mod dump;
mod habits;
mod jinja;
mod layouts;
mod marks;
mod message;
mod nesting;
mod python;
mod record;
mod rendered;
mod settings;
mod template;
mod turns;
mod values;

use std::sync::Arc;

use minijinja::Value;
use minijinja::value::Serde;
use serde::Serialize;

pub use record::{Chat, Preference};
pub(super) use settings::ChatSettings;
use template::Template;

use super::Tokenizer;
use crate::error::{Result, bad_sample};
use crate::sequence::Document;

const NO_ANSWER_LEFT: &str =
    "`truncate` cuts off all of the answer: raise its length, or skip such chats";

/// # Chats
impl Tokenizer {
    /// The ids that `apply_chat_template` of `transformers` gives, with a loss on the assistant's
    /// turns.
    ///
    /// Only the template adds special tokens. One that a message or a tool spells stays text.
    ///
    /// # The loss
    ///
    /// If the template has `{% generation %}` blocks, the loss is on those. Otherwise it is on what
    /// the model would write in each of its turns: all that follows the generation prompt, up to
    /// and with the turn's end token. A token that lies partly inside counts.
    ///
    /// # Errors
    ///
    /// | Case | Kind |
    /// |---|---|
    /// | there is no template, or it is malformed, or it shows no start or no end of an assistant's turn | a wrong setting |
    /// | the template asks for the date, and [none was given](Self::with_date) | a wrong setting |
    /// | the template refuses the chat, or would leave out its tool calls or all messages of a role | a bad sample |
    /// | the chat's turns cannot be told apart exactly, or none is to be learned, or [`truncate`](Self::truncate) leaves none | a bad sample |
    /// | a message spells a token that opens a turn, and the file does not mark that as special | a bad sample |
    /// | the template takes over 4 million steps, where each 64 bytes that it makes count as one, or nests a value over 128 deep | a bad sample, or a wrong setting if it does so for any chat |
    pub fn encode_chat(&self, chat: &Chat) -> Result<Document<u32>> {
        let rendered = self.template_for(chat)?.render_turns(chat, &self.model)?;
        let row = rendered.encode_with_mask(&self.model)?;
        let len = row.0.len();
        self.document(row, len)
    }

    /// The chosen row and the rejected one. Each has the prompt, and a loss on its own answer.
    ///
    /// # Errors
    ///
    /// As for [`encode_chat`](Self::encode_chat), and if the template writes the prompt differently
    /// for the two answers, or [`truncate`](Self::truncate) leaves them alike. On the left, that cuts
    /// the same tokens off both rows.
    pub fn encode_preference(&self, pair: &Preference) -> Result<(Document<u32>, Document<u32>)> {
        let template = self.template_for(pair.chosen())?;
        let chosen = template.render_turns(pair.chosen(), &self.model)?;
        let rejected = template.render_turns(pair.rejected(), &self.model)?;
        if chosen.prompt() != rejected.prompt() {
            return Err(bad_sample(
                "the chat template writes the prompt differently for the two answers",
            ));
        }
        let (chosen, rejected) = (
            chosen.encode_with_mask(&self.model)?,
            rejected.encode_with_mask(&self.model)?,
        );
        let (longest, were_alike) = (chosen.0.len().max(rejected.0.len()), chosen == rejected);
        let rows = (
            self.document(chosen, longest)?,
            self.document(rejected, longest)?,
        );
        match were_alike || rows.0.tokens() != rows.1.tokens() {
            true => Ok(rows),
            false => Err(bad_sample(
                "`truncate` cuts off all that the two answers differ in",
            )),
        }
    }

    /// The ids of a chat and then of the start of the assistant's next turn, to generate from.
    ///
    /// # Errors
    ///
    /// As for [`encode_chat`](Self::encode_chat), but for those about the loss.
    pub fn encode_prompt(&self, chat: &Chat) -> Result<Vec<u32>> {
        let rendered = self.template_for(chat)?.render(chat, true, &self.model)?;
        let mut ids = rendered.encode(&self.model)?;
        self.limit.cut_one(&mut ids, 0)?;
        Ok(ids)
    }

    /// Uses this Jinja template, in place of the model's own.
    #[must_use]
    pub fn with_chat_template(self, source: &str) -> Self {
        self.with_chat(|chat| chat.set_source(source))
    }

    /// Gives the template a variable, such as Qwen's `enable_thinking`.
    #[must_use]
    pub fn with_chat_variable(self, name: &str, value: impl Serialize) -> Self {
        self.with_chat(|chat| chat.set_variable(name, Value::from(Serde(value))))
    }

    /// Sets the date that a template's `strftime_now` gives, as `YYYY-MM-DD`.
    ///
    /// There is no default, as the ids would then change overnight. `today` means the date in UTC
    /// at this call, so a checkpoint of another day is refused.
    #[must_use]
    pub fn with_date(self, date: &str) -> Self {
        self.with_chat(|chat| chat.set_date(date))
    }

    fn with_chat(mut self, change: impl FnOnce(&mut ChatSettings)) -> Self {
        let mut chat = self.chat.uncompiled();
        change(&mut chat);
        self.chat = Arc::new(chat);
        self
    }

    pub(super) fn check_chat_template(&self) -> Result<()> {
        self.chat.template(false, &self.model)?.check_turns()
    }

    fn template_for(&self, chat: &Chat) -> Result<&Template> {
        self.chat.template(chat.tools.is_some(), &self.model)
    }

    /// On the left, a row loses as much as the `longest` of those that share its prompt.
    fn document(
        &self,
        (mut ids, mut mask): (Vec<u32>, Vec<bool>),
        longest: usize,
    ) -> Result<Document<u32>> {
        let (limit, was_learned) = (self.limit.beside(longest, ids.len()), mask.contains(&true));
        let limit = limit.ok_or_else(|| bad_sample(NO_ANSWER_LEFT))?;
        limit.cut_one(&mut ids, 0)?;
        limit.cut_one(&mut mask, 0)?;
        if was_learned && !mask.contains(&true) {
            return Err(bad_sample(NO_ANSWER_LEFT));
        }
        Document::new(ids).with_loss_mask(mask)
    }
}
