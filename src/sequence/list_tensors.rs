//! Listing the tensors of packed and jagged batches, for `fixed_buffers`.

use super::jagged::Jagged;
use super::packed_batch::PackedBatch;
use crate::device::{DeviceTensor, ListTensors, TensorList};
use crate::tensor::Shape;

impl<Values: ListTensors, Offsets: ListTensors> ListTensors for Jagged<Values, Offsets> {
    fn list_tensors(&self, list: &mut TensorList) {
        self.values.list_tensors(list);
        self.offsets.list_tensors(list);
    }
}

impl<T> ListTensors for PackedBatch<DeviceTensor<T>, DeviceTensor<i64>> {
    fn list_tensors(&self, list: &mut TensorList) {
        // No `..`, so that a new field cannot be forgotten.
        let Self {
            tokens,
            labels,
            loss_mask,
            positions,
            lengths,
            values,
            cumulative_lengths,
            max_length,
            tags,
        } = self;
        tokens.list_tensors(list);
        cumulative_lengths.list_tensors(list);
        for integers in [labels, positions, lengths, tags] {
            integers.list_tensors(list);
        }
        for floats in std::iter::once(loss_mask).chain(values) {
            floats.list_tensors(list);
        }
        list.shapes.push(Shape::from_slice(&[*max_length]));
    }
}
