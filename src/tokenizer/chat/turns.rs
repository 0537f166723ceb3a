//! Finds the assistant's turns in the text of a template that does not mark them.
//!
//! Made-up chats show what the template writes before and after an answer. No message can spell
//! those, so in a real chat they are the edges of the answers. Rendering each prefix of the chat
//! instead would take quadratic time, and fail where a template writes its last turn differently,
//! as Qwen 3's and Mistral's do.

use std::ops::Range;

use aho_corasick::AhoCorasick;

use super::habits::{
    ANSWER, ARGUMENT, CALL_ID, NEXT_ANSWER, NEXT_QUESTION, QUESTION, RESULT, TOOL, Trials,
};
use super::message::{Message, Role};
use crate::tokenizer::specials::{Specials, longest_of};

#[derive(Clone, Copy, PartialEq)]
enum Edge {
    /// It opens an answer, and nothing else.
    Header,
    /// It closes another's turn, so an answer may follow, as after Mistral's `[/INST]`.
    Handover,
    End,
    /// It opens the user's turn.
    Other,
}

pub(super) struct Turns {
    edges: Vec<(String, Edge)>,
    finder: AhoCorasick,
    /// What the generation prompt has after the header, such as an empty block of thoughts.
    primer: String,
    /// What it has between the question and that.
    before_primer: String,
}

impl Turns {
    /// The error says what the template lacks.
    pub(super) fn learn(trials: &Trials<'_>, specials: &Specials) -> Result<Self, String> {
        let roles = [Role::User, Role::Assistant].into_iter().cycle();
        let texts = [QUESTION, ANSWER, NEXT_QUESTION, NEXT_ANSWER];
        let chat = Vec::from_iter(
            roles
                .zip(texts)
                .map(|(role, text)| Message::new(role, text)),
        );
        let render = |len: usize, adds_prompt| {
            trials
                .render(&chat[..len], adds_prompt)
                .map_err(|failure| failure.to_string())
        };
        let (whole, answered, prompted) = (render(4, false)?, render(2, false)?, render(1, true)?);
        let asked = render(1, false).unwrap_or_default();
        let lost = "the template does not write each message once, and in order";
        let is_once = |text: &&str| whole.matches(text).count() == 1;
        let before = between(&whole, QUESTION, ANSWER)
            .filter(|_| texts.iter().all(is_once))
            .ok_or(lost)?;
        let behind = between(&whole, ANSWER, NEXT_QUESTION).ok_or(lost)?;

        let last = after(&answered, ANSWER);
        let end = end_token(&last[..shared_len(last, behind, specials)], specials)
            .or(end_token(last, specials));
        let end = end.ok_or("the template ends an answer with no token")?;

        let (asked, prompted) = (after(&asked, QUESTION), after(&prompted, QUESTION));
        let shared = shared_len(prompted, before, specials);
        let closed = shared_len(asked, &before[..shared], specials);
        let starts = [
            (&before[closed..shared], Edge::Header),
            (&before[shared..], Edge::Header),
            (&before[..shared], Edge::Handover),
        ];
        let starts = starts.map(|(text, edge)| (text.strip_prefix(end).unwrap_or(text), edge));
        let start = starts.into_iter().find(|(text, _)| !text.trim().is_empty());
        let start = start.ok_or("the template starts an answer with no token")?;

        let mut edges = vec![(start.0.to_owned(), start.1), (end.to_owned(), Edge::End)];
        // OLMo ends only its last answer with `end`, and the others as it ends the user's turns.
        let usual_end = end_token(behind, specials).filter(|usual| before.starts_with(usual));
        edges.extend(usual_end.map(|usual| (usual.to_owned(), Edge::End)));
        let opener = after(behind, usual_end.unwrap_or(end));
        edges.extend(
            specials
                .find(opener)
                .next()
                .map(|(bytes, _)| (opener[bytes].to_owned(), Edge::Other)),
        );
        edges.extend(edges_with_tools(trials, specials, start.0, end));
        Ok(Self {
            finder: longest_of(edges.iter().map(|(text, _)| text))
                .map_err(|cause| cause.to_string())?,
            primer: prompted[shared..].to_owned(),
            before_primer: prompted[..shared].to_owned(),
            edges,
        })
    }

    /// The texts that a message must not be heard to say.
    pub(super) fn edges(&self) -> impl Iterator<Item = &str> {
        self.edges.iter().map(|(text, _)| text.trim())
    }

    /// The primer under a record's own variables, which may turn thinking on or off.
    pub(super) fn primer_under(&self, trials: &Trials<'_>) -> Option<String> {
        let prompted = trials
            .render(&[Message::new(Role::User, QUESTION)], true)
            .ok()?;
        Some(
            after(&prompted, QUESTION)
                .strip_prefix(&self.before_primer)?
                .to_owned(),
        )
    }

    /// The bytes of each answer. It is `None` if one has no end.
    pub(super) fn find(&self, text: &str, own_primer: Option<&str>) -> Option<Vec<Range<usize>>> {
        let (mut turns, mut open) = (Vec::new(), None);
        let primer = own_primer.unwrap_or(&self.primer);
        for found in self.finder.find_iter(text) {
            let (edge, at) = (self.edges[found.pattern()].1, found.end());
            match (edge, open.take()) {
                (Edge::End, Some((_, start))) => {
                    let has_primer = text[start..found.start()].starts_with(primer);
                    turns.push(start + if has_primer { primer.len() } else { 0 }..at);
                }
                (_, Some((Edge::Header, _))) => return None,
                (Edge::Header | Edge::Handover, _) => open = Some((edge, at)),
                (Edge::End | Edge::Other, _) => {}
            }
        }
        Some(turns)
    }
}

/// The tokens that open the turns, where they are added ones that are not marked as special, as in
/// DeepSeek's files. The engine cannot keep their spellings as text.
pub(super) fn plain_openers(trials: &Trials<'_>, added: &[String]) -> Vec<String> {
    let turns = [
        (Role::User, QUESTION),
        (Role::Assistant, ANSWER),
        (Role::User, NEXT_QUESTION),
    ];
    let whole = trials.render(&turns.map(|(role, text)| Message::new(role, text)), false);
    let opener = |first, second| {
        let seam = between(whole.as_ref().ok()?, first, second)?;
        let found = added
            .iter()
            .filter_map(|token| Some((seam.find(token)?, token)));
        found.min().map(|(_, token)| token.clone())
    };
    // If the user's turn has none, one before an answer only opens its thoughts.
    let of_user = opener(ANSWER, NEXT_QUESTION);
    let of_assistant = opener(QUESTION, ANSWER).filter(|_| of_user.is_some());
    of_user.into_iter().chain(of_assistant).collect()
}

/// A call may have an end of its own, and the answer after a result may have another start.
fn edges_with_tools(
    trials: &Trials<'_>,
    specials: &Specials,
    start: &str,
    end: &str,
) -> Vec<(String, Edge)> {
    let (chat, mut edges) = (Trials::with_tool(false), Vec::new());
    let called = trials.render(&chat[..2], false).unwrap_or_default();
    let behind = after(&called, ARGUMENT);
    if let Some((bytes, _)) = specials
        .find(behind)
        .last()
        .filter(|_| !behind.contains(end))
    {
        edges.push((behind[bytes].to_owned(), Edge::End));
    }
    let whole = trials.render(&chat, false).unwrap_or_default();
    if let Some(before) = between(&whole, RESULT, ANSWER).filter(|before| !before.contains(start)) {
        let fixed = [CALL_ID, TOOL].iter().fold(before, |text, part| {
            text.rsplit(part).next().unwrap_or(text)
        });
        let fixed = specials
            .find(fixed)
            .last()
            .map_or(fixed.trim_end(), |(bytes, _)| &fixed[bytes]);
        edges.extend((!fixed.is_empty()).then(|| (fixed.to_owned(), Edge::Handover)));
    }
    edges
}

/// The first special token of what follows an answer, or else all that is not white space.
fn end_token<'a>(behind: &'a str, specials: &Specials) -> Option<&'a str> {
    let special = specials
        .find(behind)
        .next()
        .map(|(bytes, _)| &behind[bytes]);
    special.or(Some(behind.trim()).filter(|text| !text.is_empty()))
}

fn after<'a>(text: &'a str, part: &str) -> &'a str {
    text.split_once(part).map_or("", |(_, rest)| rest)
}

fn between<'a>(text: &'a str, first: &str, second: &str) -> Option<&'a str> {
    Some(after(text, first).split_once(second)?.0)
}

/// How many bytes two texts begin with alike, without ending inside a special token.
fn shared_len(first: &str, second: &str, specials: &Specials) -> usize {
    let alike = first
        .chars()
        .zip(second.chars())
        .take_while(|(a, b)| a == b);
    let len = alike.map(|(character, _)| character.len_utf8()).sum();
    let tokens = specials.find(first).chain(specials.find(second));
    let cut = tokens.filter(|(bytes, _)| bytes.contains(&len));
    cut.map(|(bytes, _)| bytes.start).min().unwrap_or(len)
}
