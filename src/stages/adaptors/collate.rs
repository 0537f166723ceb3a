//! The stage behind `collate`, which stacks each vector of samples into a batch.

use std::task::{Context, Poll};

use crate::error::{Error, Result, catch_panic};
use crate::protocol::{Event, Input, Name, Properties, Resume, Run, Scope, Stage, Tag, adaptor};
use crate::tensor::{Buffers, Collate, Ragged};

pub struct Collated<S> {
    pub(crate) upstream: S,
    name: Name,
    /// A pool to use instead of the pipeline's.
    buffers: Option<Buffers>,
}

impl<S> Collated<S> {
    pub(crate) fn new(upstream: S) -> Self {
        Self {
            upstream,
            name: "collate".into(),
            buffers: None,
        }
    }

    /// Collates batches of indices. They get a pool of their own, because the pipeline's may hand
    /// out pinned memory, which is scarcer.
    pub(crate) fn of_indices(upstream: S) -> Self {
        Self {
            upstream,
            name: "indices".into(),
            buffers: Some(Buffers::new()),
        }
    }
}

impl<S: Stage<Item = Vec<T>>, T: Collate> Stage for Collated<S> {
    type Item = T::Batch;
    type Run = CollatedRun<Input<S>>;

    adaptor!(one_to_one);

    fn properties(&self) -> Properties {
        self.upstream.properties()
    }

    fn open(&self, scope: Scope, at: &S::Position) -> Result<Self::Run> {
        Ok(CollatedRun {
            name: self.name.clone(),
            buffers: self.buffers.as_ref().unwrap_or(&scope.buffers).clone(),
            upstream: scope.open(&self.upstream, at)?,
        })
    }
}

impl<S: Resume<Item = Vec<T>>, T: Collate> Resume for Collated<S> {}

pub struct CollatedRun<R> {
    upstream: R,
    name: Name,
    buffers: Buffers,
}

impl<R: Run> CollatedRun<R> {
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

impl<R: Run<Item = Vec<T>>, T: Collate> Run for CollatedRun<R> {
    type Item = T::Batch;
    type Position = R::Position;

    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<T::Batch>> {
        self.upstream.poll(cx, demand).map(|event| {
            event.and_then(|tag, samples| {
                match catch_panic(|| T::collate(samples.iter(), &self.buffers)) {
                    Ok(batch) => {
                        self.upstream.recycle(samples);
                        Event::Item(tag, batch)
                    }
                    Err(error) => Event::Error(self.annotate(&tag, samples.len(), error)),
                }
            })
        })
    }

    fn save(&self, into: &mut R::Position) {
        self.upstream.save(into);
    }
}
