//! A chat template, with what has been learned of it by trying it out.

use std::collections::BTreeSet;
use std::ops::Range;

use aho_corasick::AhoCorasick;
use minijinja::Value;

use super::habits::{Habits, Trials};
use super::jinja::Jinja;
use super::marks::{broken, spells, take_blocks};
use super::message::Role;
use super::record::Chat;
use super::rendered::Rendered;
use super::turns::{Turns, plain_openers};
use crate::error::{Error, Result, bad_sample};
use crate::tokenizer::model::Model;
use crate::tokenizer::specials::longest_of;

const ADVICE: &str = "give `with_chat_template` one that has `{% generation %}` blocks";

pub(super) struct Template {
    jinja: Jinja,
    habits: Habits,
    /// How to find the assistant's turns, or why they cannot be found. It is `None` if the template
    /// marks them.
    turns: Option<Result<Turns, String>>,
    /// What a message must not be heard to say: special tokens, and the edges of turns.
    reserved: AhoCorasick,
    /// The characters that special tokens begin with.
    initials: AhoCorasick,
    /// What no message may spell, if the turns begin with tokens that are not special.
    plain_openers: Option<AhoCorasick>,
}

impl Template {
    pub(super) fn new(jinja: Jinja, model: &Model) -> Result<Self, String> {
        let (trials, specials) = (Trials::new(&jinja)?, &model.specials);
        let openers = plain_openers(&trials, &model.engine.plain_added_tokens());
        let openers = (!openers.is_empty()).then(|| longest_of(openers));
        let turns = (!jinja.marks_generation).then(|| Turns::learn(&trials, specials));
        let spellings = specials.tokens.iter().map(|(_, spelling)| &**spelling);
        let initials = spellings
            .clone()
            .flat_map(|spelling| spelling.chars().next());
        let initials = BTreeSet::from_iter(initials.map(String::from));
        let edges = turns.iter().flatten().flat_map(Turns::edges);
        let edges = edges.filter(|edge| specials.find(edge).next().is_none());
        Ok(Self {
            habits: Habits::learn(&trials),
            reserved: longest_of(spellings.chain(edges)).map_err(|cause| cause.to_string())?,
            initials: longest_of(initials).map_err(|cause| cause.to_string())?,
            plain_openers: openers.transpose().map_err(|cause| cause.to_string())?,
            turns,
            jinja,
        })
    }

    pub(super) fn check_turns(&self) -> Result<()> {
        match &self.turns {
            Some(Err(cause)) => Err(Error::config(format!(
                "cannot tell which tokens are the assistant's, as {cause}: {ADVICE}"
            ))),
            _ => Ok(()),
        }
    }

    /// Renders a chat, and finds the turns that are to be learned.
    pub(super) fn render_turns(&self, chat: &Chat, model: &Model) -> Result<Rendered> {
        self.check_turns()?;
        let answers = chat
            .messages
            .iter()
            .filter(|message| message.role == Role::Assistant);
        let is_learned = Vec::from_iter(answers.map(|message| message.is_learned));
        if !is_learned.contains(&true) {
            return Err(bad_sample("the chat has no turn of the assistant to learn"));
        }
        let mut rendered = self.render(chat, false, model)?;
        let found = match &self.turns {
            Some(Ok(turns)) => {
                let trials =
                    (!chat.settings.is_empty()).then(|| Trials::under(&self.jinja, &chat.settings));
                let primer = trials.and_then(|trials| turns.primer_under(&trials));
                turns.find(&rendered.text, primer.as_deref())
            }
            _ => Some(std::mem::take(&mut rendered.learned)),
        };
        let takes_all_blocks = self.turns.is_none() && !is_learned.contains(&false);
        rendered.learned = match found {
            Some(blocks) if takes_all_blocks && !blocks.is_empty() => blocks,
            Some(turns) if turns.len() == is_learned.len() => chosen(turns, &is_learned),
            _ => {
                let count = is_learned.len();
                return Err(bad_sample(format!(
                    "cannot tell which tokens are the assistant's, as the template does not write \
                     its {count} messages as {count} turns: {ADVICE}, one for each"
                )));
            }
        };
        Ok(rendered)
    }

    pub(super) fn render(&self, chat: &Chat, adds_prompt: bool, model: &Model) -> Result<Rendered> {
        let variables = chat.variables(self.habits.adapt(&chat.messages)?, adds_prompt);
        if self
            .plain_openers
            .as_ref()
            .is_some_and(|openers| spells(&variables, openers))
        {
            return Err(bad_sample(
                "a message spells a token that opens a turn. The tokenizer's file does not mark it as \
                 `special`, so it cannot be kept as text",
            ));
        }
        let safe = broken(&variables, &self.reserved);
        let mut rendered = self.run(safe.as_ref().unwrap_or(&variables), model)?;
        rendered.is_broken = safe.is_some();
        // A template that cuts and joins texts could put a special token together. It cannot once
        // the messages have none of their first characters.
        if let Some(harmless) = broken(&variables, &self.initials)
            && let Ok(harmless) = self.run(&harmless, model)
            && harmless.specials < rendered.specials
        {
            return Err(bad_sample(
                "the chat template makes a special token out of a message's text",
            ));
        }
        Ok(rendered)
    }

    fn run(&self, variables: &Value, model: &Model) -> Result<Rendered> {
        let text = self.jinja.render(variables.clone());
        let text = text.map_err(|failure| bad_sample(failure.to_string()))?;
        let (text, learned) = match self.jinja.marks_generation {
            true => take_blocks(&text).ok_or_else(|| {
                bad_sample("the chat template cuts one of its own `generation` blocks")
            })?,
            false => (text, Vec::new()),
        };
        let specials = model.specials.find(&text);
        let specials = specials
            .filter(|&(_, id)| model.specials.needs_spelling(id))
            .count();
        Ok(Rendered {
            text,
            learned,
            is_broken: false,
            specials,
        })
    }
}

fn chosen(turns: Vec<Range<usize>>, is_chosen: &[bool]) -> Vec<Range<usize>> {
    let turns = turns.into_iter().zip(is_chosen);
    turns
        .filter_map(|(turn, &is_chosen)| is_chosen.then_some(turn))
        .collect()
}
