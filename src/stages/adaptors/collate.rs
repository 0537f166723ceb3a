//! The stage behind `collate`, which stacks each vector of samples into a batch.

use std::sync::Arc;
use std::task::{Context, Poll, ready};

use super::whole_batches::{WholeBatches, WholeBatchesRun};
use crate::error::{Error, Result, catch_panic};
use crate::outlined::Outlined;
use crate::protocol::{
    Event, Input, Name, Properties, Resume, Run, Scope, Sealed, Stage, Tag, adaptor,
};
use crate::tensor::{Buffers, Collate, Ragged};

/// Makes a batch from a vector of samples.
type Stack<V, B> = fn(&mut V, &Buffers) -> Result<B>;

pub struct Collated<S: Stage, B> {
    /// A run that loads whole batches shares it, to fall back on.
    upstream: Arc<S>,
    whole_batches: Option<Box<WholeBatches>>,
    name: Name,
    stack: Stack<S::Item, B>,
    /// A pool to use instead of the pipeline's.
    buffers: Option<Buffers>,
}

impl<S: Stage, B> Collated<S, B> {
    pub(crate) fn with(upstream: S, stack: Stack<S::Item, B>) -> Self {
        Self {
            upstream: Arc::new(upstream),
            whole_batches: None,
            name: "collate".into(),
            stack,
            buffers: None,
        }
    }

    /// No run may be open.
    pub(crate) fn upstream_mut(&mut self) -> &mut S {
        Arc::get_mut(&mut self.upstream).expect("only a run shares the upstream")
    }
}

impl<S: Stage<Item = Vec<T>>, T: Collate> Collated<S, T::Batch> {
    pub(crate) fn new(upstream: S) -> Self {
        Self {
            whole_batches: WholeBatches::instead_of::<T>(&upstream),
            ..Self::with(upstream, |samples, pool| {
                T::collate_taking(samples, |sample| sample, |sample| sample, pool)
            })
        }
    }

    /// Collates batches of indices. They get a pool of their own, because the pipeline's may hand
    /// out pinned memory, which is scarcer.
    pub(crate) fn of_indices(upstream: S) -> Self {
        Self {
            name: "indices".into(),
            buffers: Some(Buffers::new()),
            ..Self::new(upstream)
        }
    }
}

impl<S: Stage, B> Sealed for Collated<S, B> {}

impl<S: Stage<Item = Vec<T>>, T: 'static, B: Send + 'static> Stage for Collated<S, B> {
    type Item = B;
    type Run = CollatedRun<S, B>;

    adaptor!(one_to_one);

    fn properties(&self) -> Properties {
        self.upstream.properties()
    }

    fn open(&self, scope: Scope, at: &S::Position) -> Result<Self::Run> {
        let site = Site::new(&self.name, self.buffers.as_ref().unwrap_or(&scope.buffers));
        let supply = match self.whole_batches.as_ref().filter(|whole| whole.applies()) {
            Some(whole) => Supply::Batches(whole.start(scope, at)?, self.upstream.clone()),
            None => Supply::Samples(scope.open(&*self.upstream, at)?),
        };
        Ok(CollatedRun {
            supply,
            stack: self.stack,
            site,
        })
    }
}

impl<S: Resume<Item = Vec<T>>, T: 'static, B: Send + 'static> Resume for Collated<S, B> {}

pub struct CollatedRun<S: Stage, B> {
    supply: Supply<S>,
    stack: Stack<S::Item, B>,
    site: Outlined<Site>,
}

enum Supply<S: Stage> {
    Samples(Input<S>),
    Batches(Box<WholeBatchesRun>, Arc<S>),
}

struct Site {
    name: Name,
    buffers: Buffers,
}

impl Site {
    fn new(name: &Name, buffers: &Buffers) -> Outlined<Self> {
        let (name, buffers) = (name.clone(), buffers.clone());
        Outlined::new(Self { name, buffers })
    }

    /// Names the sample at fault, or else the first of its batch.
    #[cold]
    fn annotate(&self, batch: &Tag, rows: usize, error: Error) -> Error {
        let error = error.for_whole_batch();
        let members = Some(batch.members()).filter(|members| members.len() == rows);
        match Ragged::row_of(&error).and_then(|row| members?.get(row)) {
            Some(member) => member.annotate(&self.name, error),
            None => batch
                .annotate(&self.name, error)
                .context("in the batch that starts here"),
        }
    }
}

impl<S: Stage<Item = Vec<T>>, T: 'static, B: 'static> Run for CollatedRun<S, B> {
    type Item = B;
    type Position = S::Position;

    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<B>> {
        let upstream = loop {
            match &mut self.supply {
                Supply::Samples(upstream) => break upstream,
                Supply::Batches(run, stage) => match ready!(run.poll(cx, demand)) {
                    Some(event) => return Poll::Ready(event),
                    None => match run.go_on_with(&**stage) {
                        Ok(samples) => self.supply = Supply::Samples(samples),
                        Err(error) => return Poll::Ready(Event::Error(error)),
                    },
                },
            }
        };
        upstream.poll(cx, demand).map(|event| {
            event.and_then(|tag, mut samples| {
                match catch_panic(|| (self.stack)(&mut samples, &self.site.buffers)) {
                    Ok(batch) => {
                        upstream.recycle(samples);
                        Event::Item(tag, batch)
                    }
                    Err(error) => Event::Error(self.site.annotate(&tag, samples.len(), error)),
                }
            })
        })
    }

    fn save(&self, into: &mut S::Position) {
        match &self.supply {
            Supply::Samples(upstream) => upstream.save(into),
            Supply::Batches(run, _) => run.save(into),
        }
    }
}
