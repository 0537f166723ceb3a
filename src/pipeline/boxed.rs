//! Erases the stages from a pipeline's type.

use super::Pipeline;
use crate::protocol::{Exact, Inexact, Resume, Stage};
use crate::stages::{AnyPosition, Boxed};

/// Any pipeline of `T`. See [`Pipeline::boxed`].
pub type BoxPipeline<T> = Pipeline<Boxed<T, Inexact>>;

/// Any pipeline of `T` that has checkpoints. See [`Pipeline::boxed_resumable`].
pub type ResumablePipeline<T> = Pipeline<Boxed<T, Exact>>;

/// # Naming the type
impl<S: Stage> Pipeline<S> {
    /// Erases the stages from the type, to store the pipeline or to choose them at run time.
    pub fn boxed(self) -> BoxPipeline<S::Item> {
        self.rebuild(Boxed::new, AnyPosition::new)
    }

    /// Like [`boxed`](Self::boxed), but keeps `checkpoint` and `restore`.
    ///
    /// ```
    /// use feedrail::prelude::*;
    /// use feedrail::ResumablePipeline;
    ///
    /// fn numbers(only_even: bool) -> ResumablePipeline<u32> {
    ///     let all = InMemory::from_iter(0..10).pipeline();
    ///     if only_even { all.filter(|n| n % 2 == 0).boxed_resumable() } else { all.boxed_resumable() }
    /// }
    /// assert_eq!(numbers(true).blocking().count(), 5);
    /// ```
    pub fn boxed_resumable(self) -> ResumablePipeline<S::Item>
    where
        S: Resume,
    {
        self.rebuild(Boxed::new, AnyPosition::new)
    }
}
