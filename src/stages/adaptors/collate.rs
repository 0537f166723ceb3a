//! The stage behind `collate`, which stacks each vector of samples into a batch.

use std::task::{Context, Poll};

use crate::error::{Error, Result, catch_panic};
use crate::outlined::Outlined;
use crate::protocol::{
    Event, Input, Name, Properties, Resume, Run, Scope, Sealed, Stage, Tag, adaptor,
};
use crate::tensor::{Buffers, Collate, Ragged};

/// Makes a batch from a vector of samples.
type Stack<V, B> = fn(&V, &Buffers) -> Result<B>;

pub struct Collated<S: Stage, B> {
    pub(crate) upstream: S,
    name: Name,
    stack: Stack<S::Item, B>,
    /// A pool to use instead of the pipeline's.
    buffers: Option<Buffers>,
}

impl<S: Stage, B> Collated<S, B> {
    pub(crate) fn with(upstream: S, stack: Stack<S::Item, B>) -> Self {
        Self {
            upstream,
            name: "collate".into(),
            stack,
            buffers: None,
        }
    }
}

impl<S: Stage<Item = Vec<T>>, T: Collate> Collated<S, T::Batch> {
    pub(crate) fn new(upstream: S) -> Self {
        Self::with(upstream, |samples, pool| T::collate(samples.iter(), pool))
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
    type Run = CollatedRun<Input<S>, B>;

    adaptor!(one_to_one);

    fn properties(&self) -> Properties {
        self.upstream.properties()
    }

    fn open(&self, scope: Scope, at: &S::Position) -> Result<Self::Run> {
        Ok(CollatedRun {
            stack: self.stack,
            site: Site::new(&self.name, self.buffers.as_ref().unwrap_or(&scope.buffers)),
            upstream: scope.open(&self.upstream, at)?,
        })
    }
}

impl<S: Resume<Item = Vec<T>>, T: 'static, B: Send + 'static> Resume for Collated<S, B> {}

pub struct CollatedRun<R: Run, B> {
    upstream: R,
    stack: Stack<R::Item, B>,
    site: Outlined<Site>,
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

impl<R: Run<Item = Vec<T>>, T: 'static, B: 'static> Run for CollatedRun<R, B> {
    type Item = B;
    type Position = R::Position;

    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<B>> {
        self.upstream.poll(cx, demand).map(|event| {
            event.and_then(|tag, samples| {
                match catch_panic(|| (self.stack)(&samples, &self.site.buffers)) {
                    Ok(batch) => {
                        self.upstream.recycle(samples);
                        Event::Item(tag, batch)
                    }
                    Err(error) => Event::Error(self.site.annotate(&tag, samples.len(), error)),
                }
            })
        })
    }

    fn save(&self, into: &mut R::Position) {
        self.upstream.save(into);
    }
}
