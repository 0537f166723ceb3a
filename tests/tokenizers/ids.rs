//! Texts and pairs, beside `tokenizers` 0.23.

use std::ops::Range;
use std::path::{Path, PathBuf};

use feedrail::prelude::*;
use feedrail::{Rng, Tokenizer, Truncation};
use tokenizers::{
    Encoding, NormalizerWrapper, PostProcessorWrapper, TruncationDirection, TruncationParams,
    TruncationStrategy,
};

use crate::texts::{PLAY, texts};
use crate::{assert_none, models, percent};

const SMALL: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../integrations/candle/tokenizer.json"
);

struct Both {
    name: String,
    ours: Tokenizer,
    theirs: tokenizers::Tokenizer,
    found: Vec<String>,
}

impl Both {
    fn disagreements(path: &Path) -> Vec<String> {
        let mut theirs = tokenizers::Tokenizer::from_file(path).unwrap();
        theirs.with_padding(None).with_truncation(None).unwrap();
        let ours = Tokenizer::open(path).unwrap().parse_special_tokens();
        assert_eq!(ours.vocabulary_size() as usize, theirs.get_vocab_size(true));
        let (name, texts) = (path.file_name().unwrap().display().to_string(), texts());
        let mut both = Self {
            name,
            ours,
            theirs,
            found: Vec::new(),
        };
        both.texts(&texts);
        both.long_text(&texts);
        both.pairs(&texts);
        both.spellings_as_text(&texts);
        both.found
    }

    fn compare<T: PartialEq + std::fmt::Debug>(
        &mut self,
        what: &str,
        of: &str,
        ours: T,
        theirs: T,
    ) {
        if ours != theirs {
            let message = format!(
                "{}: {what} of {of:?}: {ours:?}, and not {theirs:?}",
                self.name
            );
            self.found.push(message.chars().take(1000).collect());
        }
    }

    /// `tokenizers` shifts its offsets after a byte that a model lacks, after what a precompiled
    /// normalizer removes, and where `<mask>` takes white space of several bytes.
    fn shifts_offsets(&self, text: &str) -> bool {
        let is_lossless = |text: &str| {
            let ids = self.ours.clone().without_special_tokens().encode(text);
            self.ours.decode(&ids.unwrap()).unwrap() == text
        };
        match self.theirs.get_normalizer() {
            Some(NormalizerWrapper::Precompiled(_)) => {
                let is_marked = |sign| {
                    text.split(sign)
                        .skip(1)
                        .any(|rest| rest.starts_with(['\u{301}', '\u{200d}']))
                };
                text.contains(['\u{b}', '\u{1c}', '\u{7f}']) || "ǅﬁ㍿½".chars().any(is_marked)
            }
            Some(_) => false,
            None if text.is_ascii() && text.contains(" <mask>") => false,
            None => !is_lossless(text),
        }
    }

    fn texts(&mut self, texts: &[String]) {
        let encoded = InMemory::new(texts.to_vec())
            .pipeline()
            .tokenize(&self.ours);
        for (text, ids) in texts.iter().zip(encoded) {
            let (ids, expected) = (ids.unwrap(), self.theirs.encode(&**text, true).unwrap());
            self.compare("ids", text, &*ids, expected.get_ids());
            let decoded = self.theirs.decode(&ids, false).unwrap();
            self.compare("decoding", text, self.ours.decode(&ids).unwrap(), decoded);
            let ours = self.ours.offsets(text).map_err(|error| error.to_string());
            if ours.is_err() || !self.shifts_offsets(text) {
                self.compare("offsets", text, ours, Ok(offsets(&expected)));
            }
        }
    }

    /// It is long enough to be encoded in three pieces.
    fn long_text(&mut self, texts: &[String]) {
        let text = String::from_iter(
            texts
                .iter()
                .filter(|text| text.len() < 200)
                .cycle()
                .flat_map(|text| text.chars())
                .take(400_000),
        );
        assert!(text.len() > 512 << 10);
        let expected = self.theirs.encode_fast(&*text, true).unwrap();
        let is_equal = self.ours.encode(&text).unwrap() == expected.get_ids();
        self.compare("equality", "a long text", is_equal, true);
    }

    fn pairs(&mut self, texts: &[String]) {
        let (mut rng, lines) = (Rng::new(1), Vec::from_iter(PLAY.lines()));
        for _ in 0..6 * percent() {
            let [first, second] = [(); 2].map(|()| match rng.chance(0.5) {
                true => lines[rng.range(0..lines.len())],
                false => &texts[rng.range(0..10 * percent())],
            });
            let (max_length, is_on_left) = (rng.range(5..40), rng.chance(0.3));
            let (rule, strategy) = [
                (Truncation::LongestFirst, TruncationStrategy::LongestFirst),
                (Truncation::OnlyFirst, TruncationStrategy::OnlyFirst),
                (Truncation::OnlySecond, TruncationStrategy::OnlySecond),
            ][rng.range(0..3)];
            let ours = self.ours.clone().truncate(max_length).truncate_by(rule);
            let (ours, direction) = match is_on_left {
                true => (ours.truncate_on_left(), TruncationDirection::Left),
                false => (ours, TruncationDirection::Right),
            };
            let limit = TruncationParams {
                direction,
                max_length,
                strategy,
                stride: 0,
            };
            let of = format!("{first} | {second} | {limit:?}");
            let mut whole = [first, second].map(|text| self.unframed(text));
            let types = vec![1; whole[1].len()];
            whole[1].set_type_ids(types);
            self.theirs.with_truncation(Some(limit)).unwrap();
            let (pair, expected) = (
                ours.encode_pair(first, second).ok(),
                self.theirs
                    .post_process(whole[0].clone(), Some(whole[1].clone()), true)
                    .ok(),
            );
            let ids = pair.as_ref().map(|pair| (pair.ids(), pair.type_ids()));
            self.compare(
                "pair",
                &of,
                ids,
                expected
                    .as_ref()
                    .map(|it| (it.get_ids(), it.get_type_ids())),
            );
            let Some((pair, expected)) = pair.zip(expected) else {
                continue;
            };
            let text_of = |at| pair.texts().iter().position(|text| text.contains(&at));
            let sequences = Vec::from_iter((0..pair.ids().len()).map(text_of));
            self.compare("texts", &of, sequences, expected.get_sequence_ids());
            if !self.shifts_offsets(first) && !self.shifts_offsets(second) {
                self.compare(
                    "offsets",
                    &of,
                    ours.pair_offsets(first, second).ok(),
                    Some(offsets(&expected)),
                );
            }
            if rule != Truncation::OnlySecond {
                let expected = self.theirs.encode(first, true).unwrap();
                self.compare(
                    "one text",
                    &of,
                    &*ours.encode(first).unwrap(),
                    expected.get_ids(),
                );
            }
        }
        self.theirs.with_truncation(None).unwrap();
    }

    /// 0.23.2 stops encoding at the limit, and so mistakes which text of a pair is the longer. Its
    /// truncation of whole texts is that of the versions before and after it.
    fn unframed(&mut self, text: &str) -> Encoding {
        let processor = self.theirs.get_post_processor().cloned();
        let bare = self
            .theirs
            .with_post_processor(None::<PostProcessorWrapper>);
        let encoding = bare
            .with_truncation(None)
            .unwrap()
            .encode(text, false)
            .unwrap();
        self.theirs.with_post_processor(processor);
        encoding
    }

    /// `tokenizers` lets a Unigram model give a special token's id, and then only we are right.
    fn spellings_as_text(&mut self, texts: &[String]) {
        let ours = self
            .ours
            .clone()
            .special_tokens_as_text()
            .without_special_tokens();
        let unknown = ["<unk>", "[UNK]"]
            .into_iter()
            .find_map(|token| ours.id(token));
        let is_clean = |ids: &[u32]| {
            ids.iter()
                .all(|&id| !ours.is_special(id) || Some(id) == unknown)
        };
        self.theirs.set_encode_special_tokens(true);
        for text in texts.iter().filter(|text| text.contains(['<', '['])) {
            let (ids, expected) = (
                ours.encode(text).unwrap(),
                self.theirs.encode_fast(&**text, false).unwrap(),
            );
            self.compare("being text", text, is_clean(&ids), true);
            self.compare(
                "offsets",
                text,
                ours.offsets(text).map(|all| all.len()).ok(),
                Some(ids.len()),
            );
            if is_clean(expected.get_ids()) && !text.contains("<unk>") {
                self.compare("ids as text", text, &*ids, expected.get_ids());
            }
        }
    }
}

fn offsets(encoding: &Encoding) -> Vec<Range<usize>> {
    let offsets = encoding.get_offsets().iter();
    offsets.map(|&(start, end)| start..end).collect()
}

#[test]
fn a_small_tokenizer_equals_the_tokenizers_crate() {
    assert_none(Both::disagreements(SMALL.as_ref()));
}

#[test]
#[ignore = "needs FEEDRAIL_TOKENIZERS, a folder of tokenizer.json files"]
fn published_tokenizers_equal_the_tokenizers_crate() {
    let paths = std::fs::read_dir(models())
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let files: Vec<PathBuf> = paths.filter(|path| path.is_file()).collect();
    assert!(!files.is_empty(), "FEEDRAIL_TOKENIZERS has no file");
    assert_none(
        files
            .iter()
            .flat_map(|path| Both::disagreements(path))
            .collect(),
    );
}
