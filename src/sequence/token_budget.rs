//! Cuts a sorted group into batches under a token budget.

use std::sync::Arc;

use crate::checkpoint::Part;
use crate::protocol::{BatchTags, Tag};
use crate::stages::Arrange;

pub struct TokenBudget<T> {
    pub(super) budget: usize,
    pub(super) len: Arc<dyn Fn(&T) -> usize + Send + Sync>,
}

impl<T> Clone for TokenBudget<T> {
    fn clone(&self) -> Self {
        Self {
            budget: self.budget,
            len: self.len.clone(),
        }
    }
}

impl<T: Send + 'static> Arrange<T> for TokenBudget<T> {
    type Out = Vec<T>;
    type Kept = ();

    const NAME: &str = "batch_by_tokens";

    fn describe(&self, part: Part) -> Part {
        part.with("budget", self.budget)
    }

    fn arrange(&self, (): &mut (), group: &mut Vec<(Tag, T)>, out: &mut Vec<(Tag, Vec<T>)>) {
        let mut items = Vec::from_iter(
            group
                .drain(..)
                .map(|(tag, item)| ((self.len)(&item), tag, item)),
        );
        items.sort_by_key(|(len, ..)| std::cmp::Reverse(*len));
        let (mut items, mut tags) = (items.into_iter().peekable(), BatchTags::default());
        while let Some(&(longest, ..)) = items.peek() {
            let rows = (self.budget / longest.max(1)).max(1);
            let member = |(_, tag, item)| {
                tags.push(tag);
                item
            };
            let batch = items.by_ref().take(rows).map(member).collect();
            out.push((tags.close(), batch));
        }
    }
}
