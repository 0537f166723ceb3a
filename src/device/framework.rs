//! Turning each tensor of a batch into a framework's own.

use super::DeviceTensor;
use super::allocating::{Allocating, Memory};
use crate::error::{Error, Result};
use crate::pipeline::Pipeline;
use crate::protocol::Stage;
use crate::stages::Map;
use crate::tensor::{Element, Tensor};

/// Makes a framework's tensor from one of ours. With it, [`map_tensors`](Pipeline::map_tensors)
/// converts any batch.
///
/// The packages `feedrail-candle` and `feedrail-burn` implement it, and so does `Dlpack`.
///
/// ```
/// use feedrail::prelude::*;
/// use feedrail::{Element, Framework, Result};
///
/// /// A framework whose tensors are lists of rows.
/// struct Lists;
///
/// impl Framework for Lists {
///     type Tensor<T: Element> = Vec<Vec<T>>;
///
///     fn import<T: Element>(&self, tensor: DeviceTensor<T>) -> Result<Vec<Vec<T>>> {
///         Ok(tensor.host()?.rows().map(<[T]>::to_vec).collect())
///     }
/// }
///
/// let samples = (0..2u8).pipeline().map(|n| ([n, 9], n.to_string()));
/// let (rows, names) = samples.batch(2).collate().map_tensors(Lists).blocking_next().unwrap()?;
/// assert_eq!((rows, &*names[1]), (vec![vec![0, 9], vec![1, 9]], "1"));
/// # Ok::<(), feedrail::Error>(())
/// ```
pub trait Framework {
    /// What a tensor of `T` becomes.
    type Tensor<T: Element>;

    /// Converts one tensor. A host [`Tensor`] arrives as a `DeviceTensor` on the host device.
    fn import<T: Element>(&self, tensor: DeviceTensor<T>) -> Result<Self::Tensor<T>>;

    /// Whether `import` keeps the result of [`Tensor::into_vec`]. If so, a pipeline builds its
    /// batches in vectors and not in its pool, so that call copies nothing.
    fn keeps_vectors(&self) -> bool {
        false
    }
}

/// A batch whose tensors can be turned into those of the [`Framework`] `F`.
///
/// | Batch | Becomes |
/// |---|---|
/// | a [`Tensor`] or a [`DeviceTensor`] | the framework's tensor |
/// | a tuple, a [`Jagged`](crate::Jagged), a [`PackedBatch`](crate::PackedBatch) or `Views` | the same, of the framework's tensors |
/// | the batch of a [`sample!`](crate::sample) | a [`FrameworkBatch`](crate::FrameworkBatch), with the same field names |
/// | a `Vec`, such as of names | itself |
///
/// These may be nested in any way. Padded sequences are pairs, so they work too. For another
/// struct, map each field.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a batch whose tensors can be mapped",
    label = "needs `MapTensors`",
    note = "put `batch(n).collate()` before `map_tensors`",
    note = "for a struct of your own, define the sample inside `feedrail::sample! {{ ... }}`, or implement `MapTensors`"
)]
pub trait MapTensors<F: Framework> {
    /// The batch, with the framework's tensors.
    type Output;

    /// Converts one batch, such as one part of a [`scatter`](crate::scatter). To convert every
    /// batch, use [`Pipeline::map_tensors`].
    fn map_tensors(self, framework: &F) -> Result<Self::Output>;
}

impl<F: Framework, T: Element> MapTensors<F> for DeviceTensor<T> {
    type Output = F::Tensor<T>;

    fn map_tensors(self, framework: &F) -> Result<Self::Output> {
        framework.import(self)
    }
}

impl<F: Framework, T: Element> MapTensors<F> for Tensor<T> {
    type Output = F::Tensor<T>;

    fn map_tensors(self, framework: &F) -> Result<Self::Output> {
        framework.import(DeviceTensor::on_host(self))
    }
}

impl<F: Framework, T> MapTensors<F> for Vec<T> {
    type Output = Self;

    fn map_tensors(self, _: &F) -> Result<Self> {
        Ok(self)
    }
}

macro_rules! tuples {
    ($(($($field:tt $type:ident),*))*) => {$(
        impl<To: Framework, $($type: MapTensors<To>),*> MapTensors<To> for ($($type,)*) {
            type Output = ($($type::Output,)*);

            fn map_tensors(self, framework: &To) -> Result<Self::Output> {
                Ok(($(self.$field.map_tensors(framework)?,)*))
            }
        }
    )*};
}

crate::tensor::for_each_tuple!(tuples);

/// # Frameworks
impl<S: Stage> Pipeline<S> {
    /// Turns each tensor of each batch into one of a [`Framework`], and keeps the batch's
    /// [structure](MapTensors).
    ///
    /// It runs on the thread that polls it, and holds nothing. A tensor that the framework refuses
    /// ends the pipeline, and is never skipped.
    ///
    /// # Checkpoints
    ///
    /// It is no part of a checkpoint, so a run may go on under another framework.
    pub fn map_tensors<F, Out>(self, framework: F) -> Pipeline<Map<Allocating<S>, S::Item, Out>>
    where
        F: Framework + Send + Sync + 'static,
        S::Item: MapTensors<F, Output = Out>,
        Out: Send + 'static,
    {
        let memory = framework.keeps_vectors().then_some(Memory::Vectors);
        let convert = move |batch: S::Item| {
            let converted = batch.map_tensors(&framework);
            converted.map_err(Error::for_whole_batch)
        };
        self.then(|stage| Allocating::new(stage, memory))
            .try_map(convert)
            .named("map_tensors")
    }
}
