//! A data set of batches, planned ahead from its samples' costs.

use std::collections::{BinaryHeap, HashMap};
use std::fmt;
use std::hash::Hash;
use std::sync::{Arc, OnceLock};

use super::budget::Budget;
use super::fill::fill_rows;
use crate::checkpoint::FileList;
use crate::dataset::{self, Dataset, Lineage};
use crate::error::{BoxError, Error, Result};
use crate::rng::{Rng, derive};

/// The search for sums takes time in proportion to the budget, so a larger one is scaled down to this.
const MOST_SEARCHED: usize = 1 << 12;

/// Samples of any kind, in a number of batches that is known ahead. Each batch keeps to a budget.
///
/// It does what [`pack_by`](crate::Pipeline::pack_by) and
/// [`batch_by_tokens`](crate::Pipeline::batch_by_tokens) do, where each sample's cost is known before
/// it is loaded. Every sample is in exactly one batch, so epochs are exact, and ranks take equal
/// steps. A sample costs at least 1, and one over the budget is a batch of its own.
///
/// The batches follow from the costs and the settings alone. So they are the same on each rank and in
/// each epoch, and a shuffle changes their order. The plan is made at the first use, and holds 16 bytes
/// for each sample. A bad sample makes its whole batch a bad one, whose error names the sample.
///
/// ```
/// use feedrail::prelude::*;
/// use feedrail::{BatchedDataset, Padded};
///
/// let lengths = Vec::from_iter((0..1000).map(|n| 1 + n % 50));
/// let texts = InMemory::new(lengths.clone()).map(|len| Padded::new(vec![7u32; len], 0));
/// let batches = BatchedDataset::by_tokens(texts, lengths, 400)?.global_batch(4);
/// let steps = batches.steps_per_epoch();
///
/// let mut train = batches.shuffle().shard(Rank::new(1, 4)?).pipeline().collate();
/// assert_eq!(train.remaining(), Some(steps));
/// assert!(train.blocking().all(|batch| batch.is_ok_and(|(ids, _mask)| ids.len() <= 400)));
/// # Ok::<(), feedrail::Error>(())
/// ```
pub struct BatchedDataset<D> {
    samples: Arc<D>,
    /// Each sample's cost, or the number of its key.
    costs: Arc<[usize]>,
    rule: Rule,
    global_batch: usize,
    /// The indices of each batch's samples.
    plan: Arc<OnceLock<Vec<Box<[usize]>>>>,
}

/// Which samples may share a batch.
#[derive(Clone, Copy, Debug)]
enum Rule {
    Within(Budget),
    /// Up to so many that have the same key.
    SameKey(usize),
}

impl<D: Dataset> BatchedDataset<D> {
    /// Plans batches whose samples' `costs` add up to `budget` at most, as
    /// [`pack_by`](crate::Pipeline::pack_by) makes them.
    ///
    /// # Errors
    ///
    /// If there is not one cost for each sample, or `budget` is zero.
    pub fn packed(
        samples: D,
        costs: impl IntoIterator<Item = usize>,
        budget: usize,
    ) -> Result<Self> {
        let rule = Rule::Within(Budget::Sum(budget));
        Self::new(samples, costs.into_iter().collect(), rule)
    }

    /// Plans batches of samples of similar `costs`, for padding, as
    /// [`batch_by_tokens`](crate::Pipeline::batch_by_tokens) makes them. A batch's number of samples,
    /// times the highest cost among them, is `budget` at most.
    ///
    /// # Errors
    ///
    /// If there is not one cost for each sample, or `budget` is zero.
    pub fn by_tokens(
        samples: D,
        costs: impl IntoIterator<Item = usize>,
        budget: usize,
    ) -> Result<Self> {
        let rule = Rule::Within(Budget::Padded(budget));
        Self::new(samples, costs.into_iter().collect(), rule)
    }

    /// Plans batches of `size` samples that have equal `keys`, as
    /// [`batch_by_key`](crate::Pipeline::batch_by_key) makes them. Each key may have one batch that is
    /// short.
    ///
    /// # Errors
    ///
    /// If there is not one key for each sample, or `size` is zero.
    pub fn by_key(
        samples: D,
        keys: impl IntoIterator<Item: Eq + Hash>,
        size: usize,
    ) -> Result<Self> {
        let mut numbers = HashMap::new();
        let number = |key| {
            let next = numbers.len();
            *numbers.entry(key).or_insert(next)
        };
        let keys = keys.into_iter().map(number).collect();
        Self::new(samples, keys, Rule::SameKey(size))
    }

    fn new(samples: D, costs: Arc<[usize]>, rule: Rule) -> Result<Self> {
        let (limit, setting, given) = match rule {
            Rule::Within(budget) => (budget.limit(), "the budget", "costs"),
            Rule::SameKey(size) => (size, "a batch's size", "keys"),
        };
        if limit == 0 {
            return Err(Error::config(format!("{setting} must be more than zero")));
        }
        if costs.len() != samples.len() {
            let cause = format!("{} samples have {} {given}", samples.len(), costs.len());
            return Err(Error::config(cause));
        }
        Ok(Self {
            samples: Arc::new(samples),
            costs,
            rule,
            global_batch: 1,
            plan: Arc::default(),
        })
    }

    /// Makes the batches a whole number of steps of `batches`, over all ranks, by halving the
    /// largest. A restore needs the same number, so give a multiple of every world size that the run
    /// may have.
    ///
    /// Zero is a wrong setting, and the first error of a pipeline. So is a number for which the
    /// samples are too few.
    #[must_use]
    pub fn global_batch(mut self, batches: usize) -> Self {
        (self.global_batch, self.plan) = (batches, Arc::default());
        self
    }

    /// How many [global batches](Self::global_batch) an epoch has. Without that call, it counts batches.
    pub fn steps_per_epoch(&self) -> u64 {
        (self.len() / self.global_batch.max(1)) as u64
    }

    fn plan(&self) -> &[Box<[usize]>] {
        self.plan.get_or_init(|| {
            // Otherwise neighbours in a sorted data set would share their batches.
            let mut order = Vec::from_iter(0..self.costs.len());
            Rng::new(0).shuffle(&mut order);
            let costs = Vec::from_iter(order.iter().map(|&sample| self.costs[sample]));
            let mut batches = match self.rule {
                Rule::Within(budget) => divide_by_cost(costs, budget),
                Rule::SameKey(size) => divide_by_key(&costs, size),
            };
            let wanted = batches.len().next_multiple_of(self.global_batch.max(1));
            halve_largest(&mut batches, wanted);
            let samples = |batch: Vec<usize>| batch.iter().map(|&at| order[at]).collect();
            batches.into_iter().map(samples).collect()
        })
    }

    fn check_steps(&self) -> Result<()> {
        let (batches, step) = (self.plan().len(), self.global_batch);
        let cause = match step {
            0 => "the global batch must be more than zero".to_owned(),
            _ if batches.is_multiple_of(step) => return Ok(()),
            _ => format!(
                "with one sample in each, {batches} batches are too few to fill steps of {step}: \
                 raise the budget, or leave `global_batch` out and use `batch(1).drop_last()`"
            ),
        };
        Err(Error::config(cause))
    }
}

fn divide_by_cost(mut costs: Vec<usize>, budget: Budget) -> Vec<Vec<usize>> {
    (costs.iter_mut()).for_each(|cost| *cost = (*cost).clamp(1, budget.limit()));
    let mut batches = budget.divide(&costs);
    if let Budget::Sum(limit) = budget {
        search_if_loose(&mut batches, &costs, limit);
    }
    batches
}

fn divide_by_key(keys: &[usize], size: usize) -> Vec<Vec<usize>> {
    let mut order = Vec::from_iter(0..keys.len());
    order.sort_by_key(|&sample| keys[sample]);
    let alike = order.chunk_by(|&a, &b| keys[a] == keys[b]);
    Vec::from_iter(alike.flat_map(|samples| samples.chunks(size).map(Vec::from)))
}

/// Replaces `batches` if they waste over 1% of the budget, and a search for sums finds fewer.
fn search_if_loose(batches: &mut Vec<Vec<usize>>, costs: &[usize], limit: usize) {
    let least = costs.iter().map(|&cost| cost as f64).sum::<f64>() / limit as f64;
    if batches.len() as f64 <= (least * 1.01).ceil() {
        return;
    }
    // Costs are rounded up and the budget down, so what fits here fits the real one.
    let unit = limit.div_ceil(MOST_SEARCHED);
    let scaled = costs
        .iter()
        .map(|cost| cost.div_ceil(unit).min(limit / unit));
    let found = fill_rows(&Vec::from_iter(scaled), limit / unit);
    if found.len() < batches.len() {
        *batches = found;
    }
}

/// Halves the batch with the most samples until there are `wanted`, or each has one sample.
fn halve_largest(batches: &mut Vec<Vec<usize>>, wanted: usize) {
    let mut largest = BinaryHeap::from_iter(batches.iter().map(Vec::len).zip(0..));
    while batches.len() < wanted
        && let Some((len @ 2.., index)) = largest.pop()
    {
        let half = batches[index].split_off(len / 2);
        largest.extend([(len / 2, index), (half.len(), batches.len())]);
        batches.push(half);
    }
}

impl<D: Dataset> Dataset for BatchedDataset<D> {
    type Item = Vec<D::Item>;

    fn len(&self) -> usize {
        self.plan().len().next_multiple_of(self.global_batch.max(1))
    }

    fn load(&self, index: usize) -> Result<Self::Item, BoxError> {
        self.check_steps()?;
        let batch = self.plan().get(index);
        let batch = batch.ok_or_else(|| dataset::out_of_bounds(index, self.len()))?;
        Ok(dataset::load_all(&*self.samples, batch)?)
    }

    fn is_in_memory(&self) -> bool {
        self.samples.is_in_memory()
    }

    fn lineage(&self) -> &dyn Lineage<Self::Item> {
        self
    }

    fn identity(&self) -> String {
        let digest = (self.costs.iter()).fold(0, |digest, &cost| derive(digest, cost as u64));
        let (limit, rule) = match self.rule {
            Rule::Within(Budget::Sum(limit)) => (limit, "packed"),
            Rule::Within(Budget::Padded(limit)) => (limit, "bucketed"),
            Rule::SameKey(size) => (size, "by key"),
        };
        format!(
            "batches of {limit} in steps of {}, {rule} (1) from costs {digest:016x} ({})",
            self.global_batch,
            self.samples.identity()
        )
    }
}

impl<D: Dataset> Lineage<Vec<D::Item>> for BatchedDataset<D> {
    fn file_lists(&self) -> Vec<FileList> {
        self.samples.lineage().file_lists()
    }
}

impl<D> Clone for BatchedDataset<D> {
    fn clone(&self) -> Self {
        Self {
            samples: self.samples.clone(),
            costs: self.costs.clone(),
            plan: self.plan.clone(),
            ..*self
        }
    }
}

impl<D> fmt::Debug for BatchedDataset<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BatchedDataset")
            .field("samples", &self.costs.len())
            .field("rule", &self.rule)
            .finish_non_exhaustive()
    }
}
