//! Listing the tensors of a batch that is on a device.

use super::DeviceTensor;
use super::cuda::FixedBuffer;
use crate::tensor::Shape;

/// A batch on a device that can show its tensors to [`fixed_buffers`](crate::Pipeline::fixed_buffers).
///
/// Every batch that this crate sends to a device has it, and so has that of a
/// [`sample!`](crate::sample). For another struct, list each field:
///
/// ```
/// use feedrail::{DeviceTensor, ListTensors, TensorList};
///
/// struct Examples { pixels: DeviceTensor<u8>, weights: DeviceTensor<f32> }
///
/// impl ListTensors for Examples {
///     fn list_tensors(&self, list: &mut TensorList) {
///         self.pixels.list_tensors(list);
///         self.weights.list_tensors(list);
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a batch that can lie in fixed buffers",
    label = "needs `ListTensors`",
    note = "a graph reads only tensors, so put a number that changes into one",
    note = "for a struct of your own, define the sample inside `feedrail::sample! {{ ... }}`, or implement `ListTensors`"
)]
pub trait ListTensors {
    /// Adds every tensor, in an order that never changes.
    fn list_tensors(&self, list: &mut TensorList);
}

/// What [`ListTensors`] adds a batch's tensors to.
pub struct TensorList {
    /// All that a graph takes for granted: each tensor's shape, and any size that the host passes on.
    pub(crate) shapes: Vec<Shape>,
    /// For each tensor on a GPU, its buffer, if that is a fixed one.
    pub(super) buffers: Vec<Option<FixedBuffer>>,
}

impl TensorList {
    pub(super) fn of(batch: &impl ListTensors) -> Self {
        let (shapes, buffers) = Default::default();
        let mut list = Self { shapes, buffers };
        batch.list_tensors(&mut list);
        list
    }
}

impl std::fmt::Debug for TensorList {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("TensorList").field(&self.shapes).finish()
    }
}

impl<T> ListTensors for DeviceTensor<T> {
    fn list_tensors(&self, list: &mut TensorList) {
        list.shapes.push(self.shape.clone());
        if let Some(block) = self.block() {
            list.buffers.push(block.fixed_buffer());
        }
    }
}

/// Values on the host, such as names. No `DeviceTensor` is `Clone`, so none can hide here.
impl<T: Clone> ListTensors for Vec<T> {
    fn list_tensors(&self, _: &mut TensorList) {}
}

macro_rules! tuples {
    ($(($($field:tt $type:ident),*))*) => {$(
        impl<$($type: ListTensors),*> ListTensors for ($($type,)*) {
            fn list_tensors(&self, list: &mut TensorList) {
                $(self.$field.list_tensors(list);)*
            }
        }
    )*};
}

crate::tensor::for_each_tuple!(tuples);
