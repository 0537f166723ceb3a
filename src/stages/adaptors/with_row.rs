//! Pairs each item with the row that it is expected to have in its batch.

use std::marker::PhantomData;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::TryFutureExt;

use crate::error::Result;
use crate::protocol::{
    Event, Input, Name, Properties, RandomAccess, Resume, Run, Scope, Stage, Substitutes, adaptor,
};
use crate::tensor::{Buffers, Element, Row, Rows, Shape};

/// The most rows that are allocated together. A larger batch size may just mean "everything".
const MAX_ROWS: u64 = 1 << 14;

pub struct WithRow<S, T> {
    upstream: S,
    name: Name,
    shape: Shape,
    element: PhantomData<T>,
}

impl<S, T> WithRow<S, T> {
    pub(crate) fn new(upstream: S, shape: &[usize]) -> Self {
        Self {
            upstream,
            name: "rows".into(),
            shape: shape.into(),
            element: PhantomData,
        }
    }
}

struct RowAllocator<T> {
    buffers: Buffers,
    shape: Shape,
    batch: usize,
    rows: Rows<T>,
}

impl<T: Element> RowAllocator<T> {
    fn new(buffers: &Buffers, shape: &Shape, batch: u64) -> Self {
        let batch = if batch <= MAX_ROWS { batch as usize } else { 1 };
        Self {
            buffers: buffers.clone(),
            shape: shape.clone(),
            batch,
            rows: Rows::new(),
        }
    }

    fn next_row(&mut self) -> Result<Row<T>> {
        loop {
            match self.rows.next() {
                Some(row) => return Ok(row),
                None => match self.rows.add_block(&self.buffers, self.batch, &self.shape) {
                    Ok(()) => {}
                    // The data may be far shorter than a batch, so try with single rows.
                    Err(_) if self.batch > 1 => self.batch = 1,
                    Err(error) => return Err(error),
                },
            }
        }
    }
}

impl<S: Stage, T: Element> Stage for WithRow<S, T> {
    type Item = (S::Item, Row<T>);
    type Run = WithRowRun<Input<S>, T>;

    adaptor!(one_to_one);

    fn properties(&self) -> Properties {
        self.upstream.properties()
    }

    fn open(&self, scope: Scope, at: &S::Position) -> Result<Self::Run> {
        let allocator = RowAllocator::new(&scope.buffers, &self.shape, scope.batch);
        Ok(WithRowRun {
            name: self.name.clone(),
            allocator,
            upstream: scope.open(&self.upstream, at)?,
        })
    }
}

impl<S: Resume, T: Element> Resume for WithRow<S, T> {}

impl<S: RandomAccess, T: Element> RandomAccess for WithRow<S, T> {
    fn substitutes(&self, scope: &Scope) -> Substitutes<Self::Item> {
        let upstream = self.upstream.substitutes(scope);
        // Statistics would take these few rows for all that `replace_errors` hands on.
        let buffers = scope.buffers.clone().counting(&Arc::default());
        let shape = self.shape.clone();
        Box::new(move |request| {
            let mut allocator = RowAllocator::new(&buffers, &shape, 1);
            Box::pin(upstream(request).and_then(move |(tag, item)| async move {
                Ok((tag, (item, allocator.next_row()?)))
            }))
        })
    }
}

pub struct WithRowRun<R, T> {
    upstream: R,
    name: Name,
    allocator: RowAllocator<T>,
}

impl<R: Run, T: Element> Run for WithRowRun<R, T> {
    type Item = (R::Item, Row<T>);
    type Position = R::Position;

    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<Self::Item>> {
        self.upstream.poll(cx, demand).map(|event| {
            // An epoch starts a new batch.
            if event.is_epoch_end() {
                self.allocator.rows = Rows::new();
            }
            event.and_then(|tag, item| {
                Event::of(
                    &self.name,
                    tag,
                    self.allocator.next_row().map(|row| (item, row)),
                )
            })
        })
    }

    fn save(&self, into: &mut R::Position) {
        self.upstream.save(into);
    }
}
