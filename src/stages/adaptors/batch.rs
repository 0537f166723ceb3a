//! The stage behind `batch`, which groups items into vectors.

use std::marker::PhantomData;
use std::task::{Context, Poll};
use std::time::Duration;

use crate::checkpoint::{Adoption, Layer};
use crate::control::UNLIMITED;
use crate::error::Result;
use crate::exec::runtime::Timer;
use crate::outlined::Outlined;
use crate::protocol::{
    BatchSizes, BatchTags, Division, Event, Exact, Inexact, Input, LastSteps, Name, Properties,
    Remaining, Resume, Run, Scope, Sealed, ShareRule, Stage, adaptor,
};

pub struct Batch<S, Timing = Exact> {
    pub(super) upstream: S,
    name: Name,
    pub(crate) rule: Rule,
    timing: PhantomData<fn() -> Timing>,
}

/// Where batches end.
#[derive(Clone)]
pub(crate) struct Rule {
    size: usize,
    pub(crate) drop_last: bool,
    deadline: Option<Duration>,
    adoption: Adoption,
}

impl<S> Batch<S> {
    pub(crate) fn new(upstream: S, size: usize) -> Self {
        Self {
            upstream,
            name: "batch".into(),
            rule: Rule {
                size,
                drop_last: false,
                deadline: None,
                adoption: Adoption::default(),
            },
            timing: PhantomData,
        }
    }

    /// The same batches, of other items.
    pub(super) fn over<U>(&self, upstream: U) -> Batch<U> {
        Batch {
            upstream,
            name: self.name.clone(),
            rule: self.rule.clone(),
            timing: PhantomData,
        }
    }

    /// Adds a deadline. `detach` gets the upstream and the batch size, and must wrap the upstream
    /// so that polling it never blocks.
    pub(crate) fn timed<D>(
        self,
        deadline: Duration,
        detach: fn(S, usize) -> D,
    ) -> Batch<D, Inexact> {
        Batch {
            upstream: detach(self.upstream, self.rule.size),
            name: self.name,
            rule: Rule {
                deadline: Some(deadline),
                ..self.rule
            },
            timing: PhantomData,
        }
    }
}

/// Asks the upstream what it would yield under a scope.
type Upstream<'a> = dyn Fn(&Scope) -> Remaining + 'a;

impl Rule {
    /// The scope for the upstream. After an epoch's short last batch, the upstream is one epoch
    /// ahead of this stage.
    fn upstream_scope(&self, scope: &Scope, owes_epoch_end: bool) -> Scope {
        let mut scope = scope.clone();
        scope.epoch += u64::from(owes_epoch_end);
        scope.batching.size = scope.batching.size.saturating_mul(self.size as u64);
        scope.batching.last_steps = match self.drop_last {
            true => LastSteps::Dropped,
            false => LastSteps::Divided(Division::new(self.size)),
        };
        scope.grouped(self.size as u64)
    }

    fn describe(&self, upstream: Properties) -> Properties {
        let properties = match self.deadline {
            Some(_) => upstream.exact_if(false).uneven("deadline"),
            None => upstream,
        };
        let Some(rule) = properties.share_rule else {
            return properties.then_batch(self.size, self.drop_last);
        };
        // Where the source drops a short batch anyway, a program may have added `drop_last` since.
        let was_unset = (self.adoption.saved())
            .is_some_and(|saved| saved.part.setting("drop_last") == Some("false"));
        let drop_last = self.drop_last && !(was_unset && rule == ShareRule::Dropping);
        let properties = properties.then_batch(self.size, drop_last);
        properties.adopting(&self.adoption)
    }

    fn remaining(&self, scope: &Scope, owes_epoch_end: bool, upstream: &Upstream<'_>) -> Remaining {
        let size = self.size as u64;
        let remaining = upstream(&self.upstream_scope(scope, owes_epoch_end)).map(|items| {
            let batches = if self.drop_last {
                items / size
            } else {
                items.div_ceil(size)
            };
            self.deadline.is_none().then_some(batches)
        });
        if owes_epoch_end {
            remaining.after_epoch_end()
        } else {
            remaining
        }
    }

    /// Returns all of a run but its items, and the scope for its upstream.
    fn open(
        &self,
        scope: Scope,
        owes_epoch_end: bool,
        upstream: &Upstream<'_>,
    ) -> Result<(Outlined<Filling>, Scope)> {
        scope.meter.set_group(self.size);
        let scope = self.upstream_scope(&scope, owes_epoch_end);
        let filling = Filling {
            owed: owes_epoch_end.then(|| upstream(&scope).is_over()),
            size: self.size,
            limit: self.size,
            sizes: match &scope.batching.last_steps {
                LastSteps::Divided(division) => Some(BatchSizes::new(division.clone())),
                _ => None,
            },
            drop_last: self.drop_last,
            deadline: match self.deadline {
                Some(wait) => Some((wait, Timer::of(&scope)?)),
                None => None,
            },
            tags: BatchTags::default(),
        };
        Ok((Outlined::new(filling), scope))
    }
}

impl<S, Timing> Sealed for Batch<S, Timing> {}

impl<S: Stage, Timing: 'static> Stage for Batch<S, Timing> {
    type Item = Vec<S::Item>;
    /// Whether an epoch's end is still owed.
    type Position = Layer<bool, S::Position>;
    type Run = BatchRun<Input<S>>;

    adaptor!();

    fn properties(&self) -> Properties {
        self.rule.describe(self.upstream.properties())
    }

    fn remaining(&self, scope: &Scope, at: &Self::Position) -> Remaining {
        let upstream = |scope: &Scope| self.upstream.remaining(scope, &at.upstream);
        self.rule.remaining(scope, at.own, &upstream)
    }

    fn advance(&self, scope: &Scope, at: &mut Self::Position, items: u64) -> bool {
        let scope = self.rule.upstream_scope(scope, at.own);
        let samples = items.saturating_mul(self.rule.size as u64);
        !at.own && self.upstream.advance(&scope, &mut at.upstream, samples)
    }

    fn open(&self, scope: Scope, at: &Self::Position) -> Result<Self::Run> {
        let upstream = |scope: &Scope| self.upstream.remaining(scope, &at.upstream);
        let (filling, scope) = self.rule.open(scope, at.own, &upstream)?;
        Ok(BatchRun {
            upstream: scope.open(&self.upstream, &at.upstream)?,
            items: Vec::new(),
            filling,
        })
    }
}

impl<S: Resume> Resume for Batch<S> {}

pub struct BatchRun<R: Run> {
    upstream: R,
    items: Vec<R::Item>,
    filling: Outlined<Filling>,
}

struct Filling {
    size: usize,
    /// How many items end the batch being filled. It differs from `size` in an epoch's last steps.
    limit: usize,
    sizes: Option<BatchSizes>,
    drop_last: bool,
    deadline: Option<(Duration, Timer)>,
    tags: BatchTags,
    /// The epoch end to emit next, and whether it is the last.
    owed: Option<bool>,
}

impl Filling {
    /// The most that is reserved up front, as `size` may just mean "everything".
    const MAX_RESERVE: usize = 1 << 16;

    /// Begins a batch, and returns how many items to reserve memory for.
    fn begin(&mut self) -> usize {
        self.tags.clear();
        self.limit = self.sizes.as_mut().map_or(self.size, BatchSizes::next);
        if let Some((wait, timer)) = &mut self.deadline {
            timer.set(*wait);
        }
        self.size.min(Self::MAX_RESERVE)
    }

    fn end_epoch(&mut self) {
        if let Some(sizes) = &mut self.sizes {
            sizes.end_epoch();
        }
    }

    fn is_overdue(&mut self, cx: &mut Context<'_>) -> bool {
        (self.deadline.as_mut()).is_some_and(|(_, timer)| timer.poll(cx).is_ready())
    }
}

impl<R: Run<Item: Send>> Run for BatchRun<R> {
    type Item = Vec<R::Item>;
    type Position = Layer<bool, R::Position>;

    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<Self::Item>> {
        let (items, filling) = (&mut self.items, &mut *self.filling);
        if let Some(last) = filling.owed.take() {
            return Poll::Ready(Event::EpochEnd { last });
        }
        let wanted = demand
            .checked_mul(filling.size as u64)
            .filter(|_| demand != UNLIMITED);
        while items.len() < filling.limit {
            let held = items.len() as u64;
            let demand = wanted.map_or(UNLIMITED, |wanted| (wanted - held).max(1));
            match self.upstream.poll(cx, demand) {
                Poll::Ready(Event::Item(tag, item)) => {
                    if items.is_empty() {
                        items.reserve_exact(filling.begin());
                    }
                    items.push(item);
                    filling.tags.push(tag);
                    (self.upstream).take_more(
                        filling.limit - items.len(),
                        items,
                        &mut filling.tags,
                    );
                }
                Poll::Ready(Event::Error(error)) => return Poll::Ready(Event::Error(error)),
                Poll::Ready(Event::EpochEnd { last }) => {
                    filling.end_epoch();
                    if filling.drop_last || items.is_empty() {
                        items.clear();
                        return Poll::Ready(Event::EpochEnd { last });
                    }
                    filling.owed = Some(last);
                    break;
                }
                Poll::Pending if !items.is_empty() && filling.is_overdue(cx) => break,
                Poll::Pending => return Poll::Pending,
            }
        }
        let tag = filling.tags.close();
        Poll::Ready(Event::Item(tag, std::mem::take(items)))
    }

    fn save(&self, into: &mut Self::Position) {
        into.own = self.filling.owed.is_some();
        self.upstream.save(&mut into.upstream);
    }

    fn recycle(&mut self, mut batch: Self::Item) {
        batch.clear();
        self.items = batch;
    }
}
