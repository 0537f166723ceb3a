//! Divides items of any kind into batches by their costs.

use std::cmp::Reverse;
use std::sync::Arc;

use super::best_fit::best_fit;
use crate::combinator::{Combinator, Held};
use crate::error::BoxError;

/// What a batch may cost. An item costs at least 1, and one over the budget is a batch of its own.
#[derive(Clone, Copy, Debug)]
pub(super) enum Budget {
    /// The sum of its items' costs.
    Sum(usize),
    /// Their number, times the highest cost among them.
    Padded(usize),
}

impl Budget {
    pub(super) fn limit(self) -> usize {
        let (Self::Sum(limit) | Self::Padded(limit)) = self;
        limit
    }

    /// The name of the stage that keeps to such a budget.
    pub(super) fn stage(self) -> &'static str {
        match self {
            Self::Sum(_) => "pack_by",
            Self::Padded(_) => "batch_by_tokens",
        }
    }

    /// The indices of each batch's items, the costliest first.
    pub(super) fn divide(self, costs: &[usize]) -> Vec<Vec<usize>> {
        let mut order = Vec::from_iter(0..costs.len());
        order.sort_by_key(|&item| Reverse(costs[item]));
        let (limit, mut batches) = (self.limit(), Vec::new());
        let cost = |&item: &usize| costs[item].min(limit).max(1);
        match self {
            Self::Sum(_) => {
                for (&item, batch) in order.iter().zip(best_fit(order.iter().map(cost), limit)) {
                    batches.resize_with(batches.len().max(batch + 1), Vec::new);
                    batches[batch].push(item);
                }
            }
            Self::Padded(_) => {
                let mut rest = &order[..];
                while let Some(costliest) = rest.first() {
                    let batch;
                    (batch, rest) = rest.split_at(rest.len().min(limit / cost(costliest)));
                    batches.push(batch.to_vec());
                }
            }
        }
        batches
    }
}

pub(super) type Cost<T> = Arc<dyn Fn(&T) -> usize + Send + Sync>;

/// The combinator behind `pack_by` and `batch_by_tokens`.
pub struct ByCost<T> {
    pub(super) budget: Budget,
    pub(super) cost: Cost<T>,
    pub(super) group_size: usize,
}

impl<T> Clone for ByCost<T> {
    fn clone(&self) -> Self {
        let cost = self.cost.clone();
        Self { cost, ..*self }
    }
}

impl<T: Send + 'static> Combinator<T> for ByCost<T> {
    type Out = Vec<T>;
    type State = ();

    fn on_item(&self, held: &mut Held<T, Vec<T>>, (): &mut ()) -> Result<(), BoxError> {
        match held.len() == self.group_size {
            true => self.on_epoch_end(held, &mut ()),
            false => Ok(()),
        }
    }

    fn on_epoch_end(&self, held: &mut Held<T, Vec<T>>, (): &mut ()) -> Result<(), BoxError> {
        if held.is_empty() {
            return Ok(());
        }
        let costs = Vec::from_iter(held.iter().map(&*self.cost));
        let mut batches = self.budget.divide(&costs);
        held.rng(0).shuffle(&mut batches);
        batches.reverse();
        held.reorder(&batches.concat());
        for batch in batches {
            let items = held.take(..batch.len());
            held.give(items);
        }
        Ok(())
    }
}
