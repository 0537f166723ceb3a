//! Reads the split that a name stands for, from its words and from the names beside it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

/// The words for each split, after its usual name. A stored run knows only these.
const WORDS: [&[&str]; 3] = [
    &["train", "training"],
    &["validation", "valid", "val", "dev"],
    &["test", "testing", "eval", "evaluation"],
];
const HELD_OUT: [&str; 2] = ["holdout", "heldout"];
/// These count only where one takes the place of another split's word.
const SHORT: [(&str, &str); 2] = [("trn", "train"), ("tst", "test")];
/// What may follow a split's word, and adds nothing to it.
const FILLERS: [&str; 4] = ["data", "dataset", "set", "split"];

/// Joins the splits of a name that has them all, as `trainval` does.
pub(super) const AND: &str = "+";
/// Joins the splits of a name that leaves it open which one it has.
pub(super) const OR: &str = " or ";
pub(super) const TRAIN_AND_VALIDATION: &str = "train+validation";

/// The usual name of the split that `word` stands for, if it stands for one.
pub(super) fn split_of(word: &str) -> Option<&'static str> {
    let has = |words: &&[&str]| words.iter().any(|known| word.eq_ignore_ascii_case(known));
    WORDS.into_iter().find(has).map(|words| words[0])
}

fn split_of_word(word: &str) -> Option<&'static str> {
    split_of(word).or(HELD_OUT.contains(&word).then_some("test"))
}

/// The words of a name in lower case, with a space between them. A word ends at anything but a letter
/// and at a change of case, as in `KDDTrain`. `trainval` and `testset` are two words each.
pub(super) fn words(name: &str) -> String {
    let mut words = String::with_capacity(name.len());
    let mut push = |word: &str| {
        let word = word.to_lowercase();
        let is_pair = |(start, end): &(&str, &str)| {
            split_of(start).is_some() && (split_of(end).is_some() || FILLERS.contains(end))
        };
        let mut cuts = (3..word.len()).filter_map(|at| word.split_at_checked(at));
        let (start, end) = cuts.find(is_pair).unwrap_or((&word, ""));
        for word in [start, end].into_iter().filter(|word| !word.is_empty()) {
            words.extend((!words.is_empty()).then_some(' '));
            words.push_str(word);
        }
    };
    for run in name.split(|c: char| !c.is_alphabetic()) {
        let mut start = 0;
        for (at, _) in run.match_indices(char::is_uppercase) {
            let is_before_lower = run[at..].chars().nth(1).is_some_and(char::is_lowercase);
            if is_before_lower || run[..at].ends_with(char::is_lowercase) {
                push(&run[std::mem::replace(&mut start, at)..at]);
            }
        }
        push(&run[start..]);
    }
    words
}

/// Each place where a split's word is spelled, even inside another word.
fn spellings(words: &str) -> impl Iterator<Item = (Range<usize>, &'static str)> {
    let known = (WORDS.into_iter()).flat_map(|all| all.iter().map(|&word| (word, all[0])));
    let known = known
        .chain(SHORT)
        .chain(HELD_OUT.map(|word| (word, "test")));
    let known = known.filter(move |(word, _)| words.contains(word));
    known.flat_map(move |(word, split)| {
        (words.match_indices(word)).map(move |(at, _)| (at..at + word.len(), split))
    })
}

/// The split of each of the names in one folder.
///
/// Where two names differ only in a split's word, that word counts, as in `Xtrain` and `Xtest`, or in
/// `eval_suite_train` and `eval_suite_test`. Otherwise only whole words do, so `contest` has no split.
pub(crate) fn splits_among(names: &[impl AsRef<str>]) -> Vec<Option<String>> {
    let names = Vec::from_iter(names.iter().map(|name| words(name.as_ref())));
    let distinct = HashSet::<&str>::from_iter(names.iter().map(String::as_str));
    let mut between = HashMap::<_, BTreeSet<_>>::new();
    for name in &distinct {
        for (at, split) in spellings(name) {
            let around = (&name[..at.start], &name[at.end..]);
            between.entry(around).or_default().insert(split);
        }
    }
    let split = |name: &str| {
        let differing = spellings(name).filter(|(at, _)| {
            let splits = between.get(&(&name[..at.start], &name[at.end..]));
            splits.is_some_and(|splits| splits.len() > 1)
        });
        let mut differing = BTreeSet::from_iter(differing.map(|(_, split)| split));
        match differing.len() {
            1 => differing.pop_first().map(str::to_owned),
            _ => by_whole_words(name, &distinct),
        }
    };
    let splits = HashMap::<_, _>::from_iter(distinct.iter().map(|&name| (name, split(name))));
    names.iter().map(|name| splits[&**name].clone()).collect()
}

fn by_whole_words(name: &str, beside: &HashSet<&str>) -> Option<String> {
    let mut words = Vec::from_iter(name.split(' '));
    let marks = words.iter().enumerate();
    let marks = Vec::from_iter(marks.filter_map(|(at, word)| Some((at, split_of_word(word)?))));
    let (&(first, _), &(last, last_split)) = (marks.first()?, marks.last()?);
    let splits = Vec::from_iter(BTreeSet::from_iter(marks.iter().map(|&(_, split)| split)));
    if splits.len() == 1 || last - first + 1 == marks.len() {
        return Some(splits.join(AND));
    }
    // `training_data_test` was taken out of the `training_data` beside it.
    words.remove(last);
    Some(match beside.contains(&*words.join(" ")) {
        true => last_split.to_owned(),
        false => splits.join(OR),
    })
}

/// Whether a model is trained on a split that [`splits_among`] gave.
#[cfg(any(feature = "audio", feature = "vision"))]
pub(crate) fn is_trained_on(split: &str) -> bool {
    ["train", TRAIN_AND_VALIDATION].contains(&split)
}

/// The split by which a name sets its file apart from others that have none, as `corpus_val.txt`
/// does, and `the_test_of_time.txt` does not.
pub(super) fn set_apart(name: &str) -> Option<&'static str> {
    // A partition such as `env=dev` is a column like any other, unless its key says more.
    const KEYS: [&str; 7] = [
        "fold",
        "part",
        "partition",
        "set",
        "split",
        "stage",
        "subset",
    ];
    if let Some((key, _)) = name.split_once('=')
        && !words(key).split(' ').any(|word| KEYS.contains(&word))
    {
        return None;
    }
    name.split('.').find_map(|part| {
        let words = words(part);
        let words = (words.split(' ')).filter(|word| *word != "of" && !FILLERS.contains(word));
        let words = Vec::from_iter(words);
        let marks = &words[if words.len() > 2 { words.len() - 1 } else { 0 }..];
        marks.iter().rev().find_map(|word| split_of_word(word))
    })
}
