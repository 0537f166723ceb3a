//! `Views`, several outputs of one image.

use std::ops::{Deref, DerefMut};

use crate::device::{Framework, ListTensors, MapTensors, TensorList, Transfer, Upload};
use crate::error::{Error, ErrorKind, Result};
use crate::stages::{RowAllocator, SampleRows};
use crate::tensor::{Buffers, Collate, Element, Row};

/// One value for each transform of [`augment_views`](crate::Pipeline::augment_views), in their order.
///
/// It dereferences to a slice. Each view is collated and sent to a device by itself, so a batch is a
/// `Views<Tensor<T>>`, and then a `Views<DeviceTensor<T>>`.
#[derive(Clone, Debug, PartialEq)]
pub struct Views<T>(Vec<T>);

impl<T> Deref for Views<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> DerefMut for Views<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

impl<T> IntoIterator for Views<T> {
    type Item = T;
    type IntoIter = std::vec::IntoIter<T>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<T: Collate> Collate for Views<T> {
    type Batch = Views<T::Batch>;

    fn collate<'a>(
        samples: impl ExactSizeIterator<Item = &'a Self> + Clone,
        buffers: &Buffers,
    ) -> Result<Self::Batch> {
        let count = samples.clone().next().map_or(0, |first| first.len());
        if samples.clone().any(|sample| sample.len() != count) {
            return Err(Error::new(
                ErrorKind::BadBatch,
                "the samples of a batch differ in their number of views",
            ));
        }
        let batch = |view: usize| T::collate(samples.clone().map(|sample| &sample[view]), buffers);
        (0..count).map(batch).collect::<Result<_>>().map(Views)
    }
}

impl<T: Transfer> Transfer for Views<T> {
    type OnDevice = Views<T::OnDevice>;

    fn transfer(&mut self, to: &mut Upload<'_>) -> Result<Self::OnDevice> {
        self.iter_mut()
            .map(|view| view.transfer(to))
            .collect::<Result<_>>()
            .map(Views)
    }
}

impl<T: ListTensors> ListTensors for Views<T> {
    fn list_tensors(&self, list: &mut TensorList) {
        self.iter().for_each(|view| view.list_tensors(list));
    }
}

impl<F: Framework, T: MapTensors<F>> MapTensors<F> for Views<T> {
    type Output = Views<T::Output>;

    fn map_tensors(self, framework: &F) -> Result<Self::Output> {
        self.into_iter()
            .map(|view| view.map_tensors(framework))
            .collect::<Result<_>>()
            .map(Views)
    }
}

impl<T: Element> SampleRows for Views<Row<T>> {
    type Element = T;

    fn take(allocators: &mut [RowAllocator<T>]) -> Result<Self> {
        allocators
            .iter_mut()
            .map(RowAllocator::next_row)
            .collect::<Result<_>>()
            .map(Self)
    }
}
