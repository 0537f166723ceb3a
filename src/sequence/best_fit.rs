//! Packs whole documents by best fit, longest first.

use std::collections::BTreeSet;

use super::choice::{Choice, Cut};
use super::packable::{Packable, TooLong};
use super::packed::Packed;
use crate::checkpoint::{History, Kind, Record, undo_json};
use crate::combinator::Held;
use crate::error::{Error, Result};
use crate::protocol::{Properties, Tag};
use crate::rng::Purpose;
use crate::stages::{Arrange, Kept, group_part};
use crate::tensor::Element;

/// The totals that give, for a stage that has met documents longer than a row, its index and their
/// number.
pub(super) const TOO_LONG: &str = "too_long";

/// The name of the stage's second history, in a checkpoint.
const RULE: Option<&str> = Some("rule");

#[derive(Clone)]
pub struct BestFit<T> {
    len: usize,
    pad: T,
    pub(super) group_size: usize,
    pub(super) choice: Choice,
}

impl<T> BestFit<T> {
    pub(super) fn new(len: usize, pad: T, group_size: usize) -> Self {
        Self {
            len,
            pad,
            group_size,
            choice: Choice::default(),
        }
    }
}

#[derive(Clone, Default)]
pub struct EarlierGroups {
    /// The earlier lengths of a row. It ticks with each group.
    lengths: History<usize>,
    /// It has a value for the groups that were packed before a rule was chosen.
    without_rule: History<()>,
    /// How many of their documents were longer than a row.
    too_long: u64,
}

impl Kept for EarlierGroups {
    fn store(&self, record: &mut Record, is_in_group: bool) -> serde_json::Result<()> {
        if self.too_long > 0 {
            record.push_total(TOO_LONG, [record.stages.len() as u64, self.too_long]);
        }
        self.lengths.store(record, is_in_group)?;
        self.without_rule.store_as(RULE, record, is_in_group)
    }

    fn fetch(record: &mut Record, is_in_group: bool) -> serde_json::Result<Self> {
        let count = (record.totals::<(usize, u64)>(TOO_LONG))
            .find(|(stage, _)| *stage == record.stages.len());
        Ok(Self {
            too_long: count.map_or(0, |(_, count)| count),
            without_rule: History::fetch_as(RULE, record, is_in_group)?,
            lengths: History::fetch(record, is_in_group)?,
        })
    }
}

/// Puts each piece, in the order given, in the row with the least room that fits it. Returns each
/// piece's row.
pub(super) fn best_fit(pieces: impl Iterator<Item = usize>, len: usize) -> Vec<usize> {
    // Each row's free space, and its index.
    let mut gaps = BTreeSet::new();
    let place = |piece: usize| {
        let tightest = gaps.range((piece, 0)..).next().copied();
        let (gap, row) = tightest.unwrap_or((len, gaps.len()));
        gaps.remove(&(gap, row));
        gaps.insert((gap - piece, row));
        row
    };
    pieces.map(place).collect()
}

impl<D: Packable> Arrange<D> for BestFit<D::Token> {
    type Out = Packed<D::Token>;
    type Kept = EarlierGroups;

    const TAKES_ALL: bool = true;

    fn describe(&self, upstream: Properties) -> Properties {
        let part = group_part("pack_whole", self.group_size).with(Kind::Length.setting(), self.len);
        (upstream.then_random(self.choice.describe(part, D::MAY_BE_MASKED)))
            .adopting(&self.choice.adoption)
            .changeable(Kind::Length, undo_json(Kind::Length))
            .changeable(Kind::Rule, Choice::undo)
            .shuffled()
            .uneven("pack_whole")
            .joining("pack_whole")
    }

    fn on_item(&self, held: &mut Held<D, Self::Out>, kept: &mut EarlierGroups) -> Result<()> {
        if D::MAY_BE_MASKED
            && let (Some(document), Some(mark)) = (held.last(), held.marks.back())
        {
            let len = self.row_len(kept);
            if document.token_count() > len {
                let about = |error: Error| error.at(mark.tag.place());
                (self.choice).check(document.mask(), Cut::LongerThan(len), &about)?;
            }
        }
        match held.len() == self.group_size {
            true => self.on_epoch_end(held, kept),
            false => Ok(()),
        }
    }

    fn on_epoch_end(&self, held: &mut Held<D, Self::Out>, kept: &mut EarlierGroups) -> Result<()> {
        if !held.is_empty() {
            let tags = held.marks.iter().map(|mark| &mark.tag);
            let rows = self.pack(tags.zip(held.iter()), held.lists_parts, kept);
            held.given.extend(rows);
            held.shuffle_given(held.rng(0));
            held.clear();
        }
        Ok(())
    }
}

impl<T: Element> BestFit<T> {
    /// How many tokens fit in a row of the group that follows those `kept`.
    fn row_len(&self, kept: &EarlierGroups) -> usize {
        kept.lengths.value().copied().unwrap_or(self.len)
    }

    fn pack<'a, D: Packable<Token = T>>(
        &self,
        group: impl Iterator<Item = (&'a Tag, &'a D)>,
        lists_documents: bool,
        kept: &mut EarlierGroups,
    ) -> Vec<(Tag, Packed<T>)> {
        let len = self.row_len(kept);
        let rule = match kept.without_rule.value() {
            Some(()) => TooLong::Split,
            None => self.choice.or_split(),
        };
        kept.lengths.tick();
        kept.without_rule.tick();
        let mut pieces = Vec::new();
        for (tag, document) in group {
            kept.too_long += u64::from(document.token_count() > len);
            let ranges = rule.pieces(document.token_count(), len);
            pieces.extend(ranges.zip(0..).map(|(range, n)| (range, n, tag, document)));
        }
        pieces.sort_by_key(|(range, ..)| std::cmp::Reverse(range.len()));
        let places = best_fit(pieces.iter().map(|(range, ..)| range.len()), len);
        let (mut rows, mut documents) = (Vec::new(), Vec::new());
        for ((range, n, tag, document), row) in pieces.into_iter().zip(places) {
            if row == rows.len() {
                let tag = tag.rekeyed(Purpose::Group.key(tag.key, n));
                rows.push((tag, Packed::with_capacity(self.len)));
                documents.push(Vec::new());
            }
            document.copy_to(range, &mut rows[row].1);
            documents[row].extend(lists_documents.then(|| tag.clone()));
        }
        for ((tag, row), documents) in rows.iter_mut().zip(documents) {
            row.tokens.resize(self.len, self.pad);
            tag.list_documents(documents);
        }
        rows
    }
}
