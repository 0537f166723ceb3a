//! Random pipelines, and what a plain sequential model says that they give.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use feedrail::prelude::*;
use feedrail::{AsyncDataset, Cache, ResumablePipeline, Retry, Rng};

use crate::combinators::PAIRS;
use crate::common::*;
use crate::readers::Reader;

#[derive(Debug)]
enum Op {
    Map,
    ParMap,
    MapAsync,
    Prefetch,
    Random,
    Filter(u64),
    Fail(u64),
    /// Fails as `Fail` does, and keeps each error as a zero.
    Keep(u64),
    FlatMap(u64),
    Batch(usize, bool),
    Shuffle(usize),
    GroupBy(u64),
    /// The size, the stride, and whether they stay within runs of the same value over 4.
    Windows(usize, usize, bool),
    /// The size of a group.
    PackBy(usize),
    /// A user's own stage.
    Pairs,
    Take(u64),
    Index,
    RunningTotal,
    NewParity,
    Skip(u64),
    RateLimit,
    Place,
    Retry,
    Zip(Recipe),
    /// The other input, and the number of epochs.
    Chain(Recipe, u64),
    Interleave(Recipe, u64),
    /// The other source, its weight, and whether both are read to their ends.
    Mix(Recipe, f64, bool),
}

#[derive(Debug)]
enum Start {
    Source,
    InMemory,
    Cached,
    Remote,
    Repeated,
    Files(Reader),
}

#[derive(Debug)]
pub struct Recipe {
    len: u64,
    epochs: u64,
    start: Start,
    ops: Vec<Op>,
}

#[derive(Clone, Copy)]
struct Item {
    key: u64,
    /// The number of the sample that it was first made from.
    index: u64,
    value: u64,
}

/// The items of each epoch, and how many random stages they have been through.
struct Model {
    epochs: Vec<Vec<Item>>,
    random_stages: u64,
}

fn stir(n: u64) -> u64 {
    n.wrapping_mul(31).wrapping_add(7) % 100_003
}

fn fold(batch: Vec<u64>) -> u64 {
    batch.into_iter().fold(0, |sum, n| stir(sum + n))
}

/// The budget of `Op::PackBy`.
const ROOM: usize = 7;

fn cost(n: &u64) -> usize {
    1 + (n % 6) as usize
}

/// The item that is made of `members`.
fn collapse(members: &[Item]) -> Item {
    Item {
        key: key(members[0].key, GROUP, 0),
        value: fold(members.iter().map(|member| member.value).collect()),
        ..members[0]
    }
}

/// Best fit, costliest first, in the order in which the packs come.
fn packs(group: &[Item], ordinal: u64) -> Vec<Item> {
    let (mut sorted, mut packs) = (group.to_vec(), Vec::<Vec<Item>>::new());
    sorted.sort_by_key(|item| ROOM - cost(&item.value));
    for item in sorted {
        let room = |pack: &[Item]| ROOM - pack.iter().map(|it| cost(&it.value)).sum::<usize>();
        let fitting = packs
            .iter_mut()
            .filter(|pack| room(pack) >= cost(&item.value));
        match fitting.min_by_key(|pack| room(pack)) {
            Some(pack) => pack.push(item),
            None => packs.push(vec![item]),
        }
    }
    Rng::new(key(group[0].key, STAGE, ordinal)).shuffle(&mut packs);
    packs.iter().rev().map(|pack| collapse(pack)).collect()
}

/// What `PAIRS` makes of one epoch.
fn pair_up(items: &[Item], pairs: &mut u64) -> Vec<Item> {
    let (mut held, mut given) = (Vec::<Item>::new(), Vec::new());
    for &item in items.iter().filter(|item| item.value % 7 != 0) {
        let Some(partner) = held.iter().position(|it| it.value % 5 == item.value % 5) else {
            held.push(item);
            continue;
        };
        *pairs += 1;
        let (first, second) = (key(item.key, GROUP, 0), derive(key(item.key, CHILD, 0), 1));
        let outputs = [
            (first, item.value + held.remove(partner).value),
            (second, *pairs),
        ];
        given.extend(outputs.map(|(key, value)| Item { key, value, ..item }));
        if pairs.is_multiple_of(2) {
            held.reverse();
        }
    }
    [given, held].concat()
}

fn add_to_total(total: &mut u64, n: u64) -> u64 {
    *total = stir(*total + n);
    *total
}

fn has_new_parity(last: &mut u64, n: &u64) -> bool {
    std::mem::replace(last, n % 2) != n % 2
}

impl Op {
    fn random(rng: &mut Rng, nesting: u32) -> Self {
        let mut other = || Recipe::random_at(&mut Rng::new(rng.next_u64()), nesting + 1);
        let other = (nesting < 2).then(&mut other);
        match (rng.range(0..27), other) {
            (0, _) => Self::Map,
            (1, _) => Self::ParMap,
            (2, _) => Self::MapAsync,
            (3, _) => Self::Prefetch,
            (4, _) => Self::Random,
            (5, _) => Self::Filter(rng.range(2..5)),
            (6, _) => Self::Fail(rng.range(2..9)),
            (7, _) => Self::FlatMap(rng.range(2..5)),
            (8, _) => Self::Batch(rng.range(1..5), rng.chance(0.3)),
            (9, _) => Self::Shuffle(rng.range(1..12)),
            (10, _) => Self::Index,
            (11, _) => Self::RunningTotal,
            (12, _) => Self::NewParity,
            (13, _) => Self::Skip(rng.range(0..30)),
            (14, _) => Self::RateLimit,
            (15, _) => Self::Place,
            (16, _) => Self::Retry,
            (17, Some(other)) => Self::Zip(other),
            (18, Some(other)) => Self::Chain(other, rng.range(1..3)),
            (19, Some(other)) => Self::Interleave(other, rng.range(1..3)),
            (20, Some(other)) => Self::Mix(other, rng.range(1..6).into(), rng.chance(0.5)),
            (21, _) => Self::GroupBy(rng.range(1..6)),
            (22, _) => Self::Windows(rng.range(1..5), rng.range(1..6), rng.chance(0.5)),
            (23, _) => Self::PackBy(rng.range(1..12)),
            (24, _) => Self::Pairs,
            (25, _) => Self::Keep(rng.range(2..9)),
            _ => Self::Take(rng.range(0..120)),
        }
    }

    fn can_fail(&self) -> bool {
        match self {
            Self::Chain(other, _) | Self::Interleave(other, _) | Self::Mix(other, ..) => {
                other.ops.iter().any(Self::can_fail)
            }
            _ => matches!(self, Self::Fail(_)),
        }
    }

    fn add_to(
        &self,
        p: ResumablePipeline<u64>,
        sources: u64,
        rng: &mut Rng,
    ) -> ResumablePipeline<u64> {
        match *self {
            Self::Map => p.map(stir).boxed_resumable(),
            Self::ParMap => p
                .par_map(|n| stir(jitter(n)))
                .workers(rng.range(1..6))
                .boxed_resumable(),
            Self::MapAsync => p
                .map_async(rng.range(1..6), |n| async move { stir(n) })
                .boxed_resumable(),
            Self::Prefetch => p.prefetch(rng.range(1..20)).boxed_resumable(),
            Self::Random => p
                .with_rng()
                .map(|(n, mut rng)| n + rng.range(0..999))
                .boxed_resumable(),
            Self::Filter(k) => p.filter(move |n| n % k != 0).boxed_resumable(),
            Self::Fail(k) => p.try_map(failing(move |n| n % k == 0)).boxed_resumable(),
            Self::Keep(k) => p
                .try_map(failing(move |n| n % k == 0))
                .keep_errors()
                .map(|n| n.unwrap_or(0))
                .boxed_resumable(),
            Self::FlatMap(k) => p.flat_map(move |n| n..n + n % k).boxed_resumable(),
            Self::Batch(size, false) => p.batch(size).map(fold).boxed_resumable(),
            Self::Batch(size, true) => p.batch(size).drop_last().map(fold).boxed_resumable(),
            Self::Shuffle(size) => p.shuffle(size).boxed_resumable(),
            Self::GroupBy(k) => p
                .group_by(move |n| n / k)
                .in_any_order()
                .map(fold)
                .boxed_resumable(),
            Self::Windows(size, stride, is_within) => {
                let windows = p.windows(size).stride(stride).in_any_order();
                let windows = if is_within {
                    windows.within(|n| n / 4)
                } else {
                    windows
                };
                windows.map(fold).boxed_resumable()
            }
            Self::PackBy(size) => p
                .pack_by(ROOM, cost)
                .group_size(size)
                .map(fold)
                .boxed_resumable(),
            Self::Pairs => p.through(PAIRS).in_any_order().boxed_resumable(),
            Self::Take(count) => p.take(count).boxed_resumable(),
            Self::Index => p.with_index().map(|(n, at)| n + at).boxed_resumable(),
            Self::RunningTotal => p.map_with_state(1, add_to_total).boxed_resumable(),
            Self::NewParity => p.filter_with_state(0, has_new_parity).boxed_resumable(),
            Self::Skip(count) => p.skip_first(count).only_once().boxed_resumable(),
            Self::RateLimit => p
                .rate_limit(1000, Duration::from_millis(1))
                .boxed_resumable(),
            Self::Place => p
                .with_place()
                .map(|(n, place)| n + place.index().unwrap_or(0))
                .boxed_resumable(),
            Self::Retry => {
                let has_failed = AtomicBool::new(false);
                let flaky = move |n: u64| match n % 7 == 3 && !has_failed.swap(true, Relaxed) {
                    true => Err("busy"),
                    false => Ok(stir(n)),
                };
                let policy = Retry::when(|_| true).backoff(Duration::ZERO, Duration::ZERO);
                match rng.range(0..3) {
                    0 => p.try_map(flaky).retry(policy).boxed_resumable(),
                    1 => p.try_par_map(flaky).retry(policy).boxed_resumable(),
                    _ => p
                        .try_map_async(3, move |n| std::future::ready(flaky(n)))
                        .retry(policy)
                        .boxed_resumable(),
                }
            }
            Self::Zip(ref other) => {
                feedrail::zip(p, other.build_among(sources, rng).skip_errors(u64::MAX))
                    .until_one_ends()
                    .in_any_order()
                    .map(|(a, b)| stir(a) + b)
                    .boxed_resumable()
            }
            Self::Chain(ref other, epochs) => feedrail::chain([p, other.build_among(sources, rng)])
                .epochs(epochs)
                .boxed_resumable(),
            Self::Mix(ref other, weight, drains_all) => {
                let mixed = feedrail::mix([(p, 2.0), (other.build_among(sources, rng), weight)]);
                match drains_all {
                    true => mixed.drain_all().boxed_resumable(),
                    false => mixed.until_one_ends().boxed_resumable(),
                }
            }
            Self::Interleave(ref other, epochs) => {
                feedrail::interleave([p, other.build_among(sources, rng)])
                    .epochs(epochs)
                    .boxed_resumable()
            }
        }
    }
}

impl Recipe {
    pub fn random(rng: &mut Rng) -> Self {
        let mut recipe = Self::random_input(rng);
        // A join refuses inputs that are not all sharded alike.
        let joins = |op: &Op| {
            matches!(
                op,
                Op::Zip(_) | Op::Chain(..) | Op::Interleave(..) | Op::Mix(..)
            )
        };
        if let Start::Files(reader) = &mut recipe.start {
            reader.is_sharded = !recipe.ops.iter().any(joins) && rng.chance(0.5);
        }
        recipe
    }

    /// One that can be joined with others.
    pub fn random_input(rng: &mut Rng) -> Self {
        Self::random_at(rng, 0)
    }

    fn random_at(rng: &mut Rng, nesting: u32) -> Self {
        use Start::*;
        let ops = if nesting == 0 { 1..8 } else { 0..4 };
        let ops = Vec::from_iter((0..rng.range(ops)).map(|_| Op::random(rng, nesting)));
        Self {
            len: rng.range(0..40),
            epochs: rng.range(1..4),
            start: match rng.range(0..8) {
                0 | 1 => Source,
                2 => InMemory,
                3 => Repeated,
                4 => Cached,
                5 => Remote,
                _ => Files(Reader::random(rng)),
            },
            ops,
        }
    }

    /// `rng` picks only what must not matter: workers and depths.
    pub fn build(&self, rng: &mut Rng) -> ResumablePipeline<u64> {
        self.build_among(1, rng)
    }

    /// `sources` is the product of the sizes of the mixes that follow the pipeline.
    fn build_among(&self, sources: u64, rng: &mut Rng) -> ResumablePipeline<u64> {
        let mixes = |ops: &[Op]| ops.iter().filter(|op| matches!(op, Op::Mix(..))).count();
        let sources_at = |index: usize| sources << mixes(&self.ops[index..]);
        let (len, epochs) = (self.len, self.epochs);
        let mut pipeline = match self.start {
            Start::Source => Counting(len).pipeline().epochs(epochs).boxed_resumable(),
            Start::InMemory => numbers(len).epochs(epochs).pipeline().boxed_resumable(),
            Start::Repeated => self.repeated().boxed_resumable(),
            Start::Files(ref reader) => reader.build(epochs, sources_at(0)),
            Start::Cached => {
                let doubled = numbers(len).map(|n| n * 2);
                let cache = Cache::new(doubled, rng.range(0..400), |_| 8);
                cache.epochs(epochs).pipeline().boxed_resumable()
            }
            Start::Remote => {
                let plan = Remote(len).in_order().epochs(epochs);
                plan.pipeline_async(rng.range(1..6)).boxed_resumable()
            }
        };
        for (index, op) in self.ops.iter().enumerate() {
            // These count a bad sample as an item, and the model has dropped those.
            if matches!(op, Op::Keep(_) | Op::Skip(_) | Op::Zip(_))
                && self.ops[..index].iter().any(Op::can_fail)
            {
                pipeline = pipeline.skip_errors(u64::MAX).boxed_resumable();
            }
            pipeline = op.add_to(pipeline, sources_at(index), rng);
        }
        pipeline
    }

    fn repeated(&self) -> Pipeline<impl Resume<Item = u64> + use<>> {
        let plan = numbers(self.len).shuffle().repeat_samples(3);
        plan.epochs(self.epochs).pipeline()
    }

    /// The (epoch, item) pairs.
    pub fn expected(&self, seed: u64) -> Vec<(u64, u64)> {
        let epochs = (0..).zip(self.model(&self.ops, seed).epochs);
        let pairs = |(epoch, items): (u64, Vec<Item>)| {
            items.into_iter().map(move |item| (epoch, item.value))
        };
        epochs.flat_map(pairs).collect()
    }

    fn model(&self, ops: &[Op], seed: u64) -> Model {
        let Some((op, before)) = ops.split_last() else {
            // Fixtures pin the orders of copies and of files, so the model takes those from a plain run.
            let plain = match &self.start {
                Start::Repeated => Some(all(self.repeated().seed(seed))),
                Start::Files(reader) => Some(all(reader.build(self.epochs, 1).seed(seed))),
                _ => None,
            };
            let len = plain
                .as_ref()
                .map_or(self.len, |plain| plain.len() as u64 / self.epochs);
            let at = |epoch: u64, place: u64| match &plain {
                Some(plain) => plain[(epoch * len + place) as usize],
                None => place,
            };
            let sample = |epoch: u64, index: u64| Item {
                key: derive(key(seed, ITEMS, epoch), index),
                index: match self.start {
                    Start::Files(_) => 0,
                    _ => at(epoch, index),
                },
                value: match self.start {
                    Start::Source => 100 * epoch + index,
                    Start::Cached => index * 2,
                    Start::Repeated | Start::Files(_) => at(epoch, index),
                    Start::InMemory | Start::Remote => index,
                },
            };
            let epoch = |epoch| (0..len).map(|index| sample(epoch, index)).collect();
            return Model {
                epochs: (0..self.epochs).map(epoch).collect(),
                random_stages: 0,
            };
        };
        if let Op::Zip(other) = op {
            let first = self.model(before, key(seed, INPUT, 0));
            return first.zip(other.model(&other.ops, key(seed, INPUT, 1)));
        }
        if let Op::Chain(other, epochs) | Op::Interleave(other, epochs) = op {
            let epoch = |epoch| {
                let seed = |input| input_seed(seed, epoch, input);
                self.model(before, seed(0))
                    .in_turns(op, other.model(&other.ops, seed(1)))
            };
            let mut whole = epoch(0);
            whole
                .epochs
                .extend((1..*epochs).flat_map(|later| epoch(later).epochs));
            return whole;
        }
        if let Op::Mix(other, weight, drains_all) = op {
            let sources = [
                self.model(before, source_seed(seed, b'0')),
                other.model(&other.ops, source_seed(seed, b'1')),
            ];
            return Model::mix(sources, [2.0, *weight], *drains_all, seed);
        }
        let mut model = self.model(before, seed);
        model.apply(op);
        model
    }
}

// The rules for keys, as `docs/architecture.md` gives them.
const ITEMS: u64 = 1;
const ORDER: u64 = 2;
const STAGE: u64 = 4;
const CHILD: u64 = 5;
const GROUP: u64 = 6;
const SOURCE: u64 = 8;
const INPUT: u64 = 10;

fn derive(parent: u64, part: u64) -> u64 {
    const GAMMA: u64 = 0x9e37_79b9_7f4a_7c15;
    let mixed = Rng::new(parent).next_u64() ^ part.wrapping_mul(GAMMA);
    Rng::new(mixed.wrapping_sub(GAMMA)).next_u64()
}

fn key(parent: u64, purpose: u64, part: u64) -> u64 {
    derive(derive(parent, purpose), part)
}

/// The seed of an input of a chain, an interleave or a merge.
pub fn input_seed(seed: u64, epoch: u64, input: u64) -> u64 {
    derive(key(seed, INPUT, epoch), input)
}

/// The seed of a mix's source whose name is `#` and this digit.
fn source_seed(seed: u64, digit: u8) -> u64 {
    let name = derive(derive(0, 2), u16::from_le_bytes([b'#', digit]).into());
    derive(key(seed, SOURCE, 0), name)
}

impl Model {
    /// Each source's chance grows with what its weight has promised it, less what it has given.
    fn mix(sources: [Self; 2], mut weights: [f64; 2], drains_all: bool, seed: u64) -> Self {
        let mut sources = sources.map(|source| source.epochs.into_iter().flatten());
        let (mut items, mut credits) = (Vec::new(), [0.0f64; 2]);
        while weights != [0.0; 2] {
            let chances = [0, 1].map(|n| weights[n] * (1.0 + credits[n] / 2.0).max(1e-9));
            let draw = Rng::new(derive(key(seed, ORDER, 0), items.len() as u64)).f64();
            let picked = usize::from(draw * (chances[0] + chances[1]) >= chances[0]);
            match sources[picked].next() {
                Some(item) => items.push(Item {
                    key: key(item.key, SOURCE, 0),
                    ..item
                }),
                None if drains_all => weights[picked] = 0.0,
                None => break,
            }
            credits[picked] -= 1.0;
            credits = [0, 1].map(|n| credits[n] + weights[n] / (weights[0] + weights[1]));
        }
        Self {
            epochs: vec![items],
            random_stages: 0,
        }
    }

    fn zip(mut self, other: Self) -> Self {
        self.random_stages = self.random_stages.max(other.random_stages);
        let mut partners = other.epochs.into_iter().flatten();
        self.retain(|item| {
            let partner = partners.next();
            item.value = stir(item.value) + partner.map_or(0, |partner| partner.value);
            partner.is_some()
        });
        self
    }

    /// One epoch of a chain or an interleave.
    fn in_turns(self, op: &Op, other: Self) -> Self {
        let mut items = self.epochs.concat();
        for (turn, item) in other.epochs.into_iter().flatten().enumerate() {
            match op {
                Op::Chain(..) => items.push(item),
                _ => items.insert((2 * turn + 1).min(items.len()), item),
            }
        }
        Self {
            epochs: vec![items],
            random_stages: self.random_stages.max(other.random_stages),
        }
    }

    fn retain(&mut self, mut keep: impl FnMut(&mut Item) -> bool) {
        for items in &mut self.epochs {
            items.retain_mut(&mut keep);
        }
    }

    fn each_epoch(&mut self, mut make: impl FnMut(&[Item]) -> Vec<Item>) {
        for items in &mut self.epochs {
            *items = make(items);
        }
    }

    fn set(&mut self, mut value: impl FnMut(Item) -> u64) {
        for item in self.epochs.iter_mut().flatten() {
            item.value = value(*item);
        }
    }

    fn apply(&mut self, op: &Op) {
        let (ordinal, mut count, mut state) = (self.random_stages, 0.., 0);
        let is_combinator = matches!(
            op,
            Op::GroupBy(_) | Op::Windows(..) | Op::PackBy(_) | Op::Pairs
        );
        self.random_stages += u64::from(is_combinator || matches!(op, Op::Random | Op::Shuffle(_)));
        match *op {
            Op::Prefetch
            | Op::RateLimit
            | Op::Zip(_)
            | Op::Chain(..)
            | Op::Interleave(..)
            | Op::Mix(..) => {}
            Op::Map | Op::ParMap | Op::MapAsync | Op::Retry => self.set(|item| stir(item.value)),
            Op::Filter(k) | Op::Fail(k) => self.retain(|item| item.value % k != 0),
            Op::Keep(k) => self.set(|item| if item.value % k == 0 { 0 } else { item.value }),
            Op::Random => {
                self.set(|item| item.value + Rng::new(key(item.key, STAGE, ordinal)).range(0..999));
            }
            Op::Index => self.set(|item| item.value + count.next().unwrap()),
            Op::Place => self.set(|item| item.value + item.index),
            Op::RunningTotal => {
                state = 1;
                self.set(|item| add_to_total(&mut state, item.value));
            }
            Op::NewParity => self.retain(|item| has_new_parity(&mut state, &item.value)),
            Op::Take(limit) => self.retain(|_| count.next().unwrap() < limit),
            Op::Skip(skipped) => {
                self.retain(|_| count.next().unwrap() >= skipped);
                let hidden = self.epochs.iter().take_while(|items| items.is_empty());
                self.epochs.drain(..hidden.count());
            }
            Op::FlatMap(k) => {
                let children = |&parent: &Item| {
                    (0..parent.value % k).map(move |i| Item {
                        key: key(parent.key, CHILD, i),
                        value: parent.value + i,
                        ..parent
                    })
                };
                for items in &mut self.epochs {
                    *items = items.iter().flat_map(children).collect();
                }
            }
            Op::Batch(size, drop_last) => {
                let is_kept = |batch: &&[Item]| batch.len() == size || !drop_last;
                for items in &mut self.epochs {
                    *items = items.chunks(size).filter(is_kept).map(collapse).collect();
                }
            }
            Op::GroupBy(k) => self.each_epoch(|items| {
                let groups = items.chunk_by(|a, b| a.value / k == b.value / k);
                groups.map(collapse).collect()
            }),
            Op::Windows(size, stride, is_within) => self.each_epoch(|items| {
                let groups = items.chunk_by(|a, b| !is_within || a.value / 4 == b.value / 4);
                let windows = groups.flat_map(|group| group.windows(size).step_by(stride));
                let of = |window: &[Item]| Item {
                    key: derive(key(window[size - 1].key, CHILD, 0), 0),
                    ..collapse(window)
                };
                windows.map(of).collect()
            }),
            Op::PackBy(size) => self.each_epoch(|items| {
                let groups = items.chunks(size);
                groups.flat_map(|group| packs(group, ordinal)).collect()
            }),
            Op::Pairs => self.each_epoch(|items| pair_up(items, &mut state)),
            Op::Shuffle(size) => {
                for group in self
                    .epochs
                    .iter_mut()
                    .flat_map(|items| items.chunks_mut(size))
                {
                    Rng::new(key(group[0].key, STAGE, ordinal)).shuffle(group);
                    group.reverse();
                }
            }
        }
    }
}
