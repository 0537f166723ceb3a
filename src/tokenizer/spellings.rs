//! The bytes that each token stands for.

use serde_json::Value;
use tokenizers::Tokenizer;
use tokenizers::piece_normalizers::WhitespaceMatch;
use tokenizers::pipeline::{Model, PieceNormalizer};

use super::normalized::normalize;

/// How a file writes its tokens, and wants their offsets.
pub(super) struct Notation {
    /// What marks a token inside a word, as `##` does.
    prefix: String,
    /// What marks a word's last token, as `</w>` does.
    suffix: String,
    /// Whether a byte may be written as `<0x0A>`.
    has_bytes: bool,
    /// Whether a run of unknown characters is one token.
    pub(super) fuses_unknown: bool,
    /// Whether offsets leave out a token's spaces.
    pub(super) trims_offsets: bool,
    /// Whether they keep one space at the text's start, even so.
    pub(super) keeps_first_space: bool,
    /// Whether a step may put something before a text or a word.
    may_prepend: bool,
}

impl Notation {
    pub(super) fn of(json: &Value) -> Self {
        let (model, processor) = (&json["model"], &json["post_processor"]);
        let text = |name: &str| model[name].as_str().unwrap_or_default().to_owned();
        let mut steps = processor["processors"]
            .as_array()
            .into_iter()
            .flatten()
            .chain([processor]);
        let trimming = steps.find(|step| step["trim_offsets"] == true);
        let early_steps = format!("{}{}", json["normalizer"], json["pre_tokenizer"]);
        let prepending = ["Prepend", "Metaspace", r#""add_prefix_space":true"#];
        Self {
            may_prepend: prepending.iter().any(|step| early_steps.contains(step)),
            prefix: text("continuing_subword_prefix"),
            suffix: text("end_of_word_suffix"),
            has_bytes: model["byte_fallback"] == true,
            fuses_unknown: model["fuse_unk"] == true || model["vocab"].is_array(),
            trims_offsets: trimming.is_some(),
            keeps_first_space: trimming.is_some_and(|step| step["add_prefix_space"] == true),
        }
    }

    fn bytes(&self, token: &str, is_byte_level: bool) -> Vec<u8> {
        let hex = token
            .strip_prefix("<0x")
            .and_then(|rest| rest.strip_suffix('>'));
        let byte = hex.and_then(|hex| u8::from_str_radix(hex, 16).ok());
        if let Some(byte) = byte.filter(|_| self.has_bytes) {
            return vec![byte];
        }
        let bare = token.strip_prefix(&self.prefix).unwrap_or(token);
        let bare = bare.strip_suffix(&self.suffix).unwrap_or(bare);
        match is_byte_level {
            true => bare.chars().map(byte_of).collect(),
            false => bare.into(),
        }
    }
}

/// GPT-2 writes a byte as its Latin-1 character, or in order from U+0100 if that is invisible.
fn byte_of(character: char) -> u8 {
    match character as u32 {
        code @ 0x100..=0x120 => (code - 0x100) as u8,
        code @ 0x121..=0x142 => (code - 0x121 + 0x7f) as u8,
        0x143 => 0xad,
        code => code as u8,
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Kind {
    /// It is matched in the normalized text.
    #[default]
    Piece,
    Unknown,
    /// It is matched in the text as given, and may take the white space on each side.
    Added {
        takes_left: bool,
        takes_right: bool,
    },
}

pub(super) struct Spellings {
    bytes: Vec<u8>,
    /// For each id, where its bytes start and end, and its kind.
    tokens: Vec<(u32, u32, Kind)>,
    /// What stands for a space in the tokens.
    pub(super) space: String,
    /// Whether a token that begins with that covers the space before its word.
    pub(super) covers_spaces: bool,
    /// Whether tokens have only bytes of the text, though perhaps not all.
    adds_nothing: bool,
}

impl Spellings {
    pub(super) fn of(engine: &Tokenizer, notation: &Notation, unknown: Option<u32>) -> Self {
        let is_byte_level =
            matches!(engine.get_model(), Model::BPE(model) if model.is_byte_level());
        let (space, covers_spaces) = match engine.get_piece_normalizer() {
            Some(PieceNormalizer::Metaspace(step)) => (
                step.delimiter(),
                step.whitespace_match() == WhitespaceMatch::OnlySpace,
            ),
            _ => (if is_byte_level { ' ' } else { '▁' }, true),
        };
        let mut all = Self {
            bytes: Vec::new(),
            tokens: Vec::new(),
            space: space.into(),
            covers_spaces,
            adds_nothing: is_byte_level && unknown.is_none() && !notation.may_prepend,
        };
        for (token, id) in engine.get_vocab(false) {
            all.set(id, &notation.bytes(&token, is_byte_level), Kind::Piece);
        }
        let normalizers = engine.get_normalizers();
        for (id, token) in engine.get_added_vocabulary().get_added_tokens_decoder() {
            if Some(id) == unknown || (token.normalized && !normalizers.is_empty()) {
                let normal = normalize(normalizers, &token.content).unwrap_or_default();
                all.set(id, normal.as_bytes(), Kind::Piece);
            } else {
                let (takes_left, takes_right) = (token.lstrip, token.rstrip);
                all.set(
                    id,
                    token.content.as_bytes(),
                    Kind::Added {
                        takes_left,
                        takes_right,
                    },
                );
            }
        }
        if let Some(token) = unknown.and_then(|id| all.tokens.get_mut(id as usize)) {
            token.2 = Kind::Unknown;
        }
        all
    }

    fn set(&mut self, id: u32, bytes: &[u8], kind: Kind) {
        let (id, start) = (id as usize, self.bytes.len() as u32);
        self.bytes.extend_from_slice(bytes);
        self.tokens
            .resize(self.tokens.len().max(id + 1), Default::default());
        self.tokens[id] = (start, self.bytes.len() as u32, kind);
    }

    /// Whether the `ids` of `text` are known to have each of its bytes, from their lengths alone.
    pub(super) fn spell_out(&self, ids: &[u32], text: &str) -> bool {
        self.adds_nothing && ids.iter().map(|&id| self.len(id)).sum::<usize>() == text.len()
    }

    #[inline]
    pub(super) fn len(&self, id: u32) -> usize {
        let (start, end, _) = self.tokens[id as usize];
        (end - start) as usize
    }

    #[inline]
    pub(super) fn get(&self, id: u32) -> (&[u8], Kind) {
        let (start, end, kind) = self.tokens[id as usize];
        (&self.bytes[start as usize..end as usize], kind)
    }
}
