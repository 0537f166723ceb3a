//! Pairs each item with the row that it is expected to have in its batch.

use std::marker::PhantomData;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::TryFutureExt;

use crate::error::Result;
use crate::protocol::{
    Event, Input, Name, Properties, RandomAccess, Resume, Run, Scope, Sealed, Stage, Substitutes,
    adaptor,
};
use crate::tensor::{Buffers, Element, Row, Rows, Shape};

/// The most rows that are allocated together. A larger batch size may just mean "everything".
const MAX_ROWS: u64 = 1 << 14;

/// The rows of one sample: one in each tensor of its batch.
pub trait SampleRows: Sized + Send + 'static {
    type Element: Element;

    fn take(allocators: &mut [RowAllocator<Self::Element>]) -> Result<Self>;
}

impl<T: Element> SampleRows for Row<T> {
    type Element = T;

    fn take(allocators: &mut [RowAllocator<T>]) -> Result<Self> {
        allocators[0].next_row()
    }
}

pub struct WithRow<S, T> {
    upstream: S,
    name: Name,
    shapes: Vec<Shape>,
    rows: PhantomData<fn() -> T>,
}

impl<S, T> WithRow<S, T> {
    pub(crate) fn new(upstream: S, shapes: Vec<Shape>) -> Self {
        Self {
            upstream,
            name: "rows".into(),
            shapes,
            rows: PhantomData,
        }
    }
}

pub struct RowAllocator<T> {
    buffers: Buffers,
    shape: Shape,
    batch: usize,
    rows: Rows<T>,
}

impl<T: Element> RowAllocator<T> {
    fn for_each(shapes: &[Shape], buffers: &Buffers, batch: u64) -> Vec<Self> {
        let batch = if batch <= MAX_ROWS { batch as usize } else { 1 };
        Vec::from_iter(shapes.iter().map(|shape| Self {
            buffers: buffers.clone(),
            shape: shape.clone(),
            batch,
            rows: Rows::new(),
        }))
    }

    /// The pool, for a stage that learns its rows' shape from the items.
    #[cfg(feature = "audio")]
    pub(crate) fn buffers(&self) -> &Buffers {
        &self.buffers
    }

    #[cfg(feature = "audio")]
    pub(crate) fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub(crate) fn next_row(&mut self) -> Result<Row<T>> {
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

impl<S, T> Sealed for WithRow<S, T> {}

impl<S: Stage, T: SampleRows> Stage for WithRow<S, T> {
    type Item = (S::Item, T);
    type Run = WithRowRun<Input<S>, T>;

    adaptor!(one_to_one);

    fn properties(&self) -> Properties {
        self.upstream.properties()
    }

    fn open(&self, scope: Scope, at: &S::Position) -> Result<Self::Run> {
        Ok(WithRowRun {
            name: self.name.clone(),
            allocators: RowAllocator::for_each(&self.shapes, &scope.buffers, scope.batching.size),
            upstream: scope.open(&self.upstream, at)?,
        })
    }
}

impl<S: Resume, T: SampleRows> Resume for WithRow<S, T> {}

impl<S: RandomAccess, T: SampleRows> RandomAccess for WithRow<S, T> {
    fn substitutes(&self, scope: &Scope) -> Substitutes<Self::Item> {
        let upstream = self.upstream.substitutes(scope);
        // Statistics would take these few rows for all that `replace_errors` hands on.
        let buffers = scope.buffers.clone().counting(&Arc::default());
        let shapes = self.shapes.clone();
        Box::new(move |request| {
            let mut allocators = RowAllocator::for_each(&shapes, &buffers, 1);
            Box::pin(upstream(request).and_then(move |(tag, item)| async move {
                Ok((tag, (item, T::take(&mut allocators)?)))
            }))
        })
    }
}

pub struct WithRowRun<R, T: SampleRows> {
    upstream: R,
    name: Name,
    allocators: Vec<RowAllocator<T::Element>>,
}

impl<R: Run, T: SampleRows> Run for WithRowRun<R, T> {
    type Item = (R::Item, T);
    type Position = R::Position;

    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<Self::Item>> {
        self.upstream.poll(cx, demand).map(|event| {
            // An epoch starts a new batch.
            if event.is_epoch_end() {
                (self.allocators.iter_mut()).for_each(|allocator| allocator.rows = Rows::new());
            }
            event.and_then(|tag, item| {
                Event::of(
                    &self.name,
                    tag,
                    T::take(&mut self.allocators).map(|rows| (item, rows)),
                )
            })
        })
    }

    fn save(&self, into: &mut R::Position) {
        self.upstream.save(into);
    }
}
