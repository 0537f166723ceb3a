//! A batch of lists, end to end.

use crate::device::{DeviceTensor, Transfer, Upload};
use crate::error::Result;
use crate::tensor::{Element, Tensor, select_rows};

/// A list for each row of a batch, as embedding bags take them. The fields are tensors, on the host
/// or on a device.
///
/// A [`scatter`](crate::scatter) divides it by rows, and each part's offsets start at 0 again.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Jagged<Values, Offsets = Tensor<i64>> {
    /// The values of all the lists, end to end.
    pub values: Values,
    /// Where each row's list starts in the first dimension of `values`, and then where the last one ends.
    pub offsets: Offsets,
}

impl<T: Element> Jagged<Tensor<T>> {
    /// The list of one row.
    ///
    /// # Panics
    ///
    /// If `index` is out of bounds.
    #[track_caller]
    pub fn row(&self, index: usize) -> &[T] {
        let rows = self.offsets[index] as usize..self.offsets[index + 1] as usize;
        &self.values[select_rows(self.values.shape(), Some(rows)).1]
    }
}

impl<T: Element> Transfer for Jagged<Tensor<T>> {
    type OnDevice = Jagged<DeviceTensor<T>, DeviceTensor<i64>>;

    fn transfer(&mut self, to: &mut Upload<'_>) -> Result<Self::OnDevice> {
        let Some(rows) = to.share_of(self.offsets.len().checked_sub(1))? else {
            let (values, offsets) = (self.values.transfer(to)?, self.offsets.transfer(to)?);
            return Ok(Jagged { values, offsets });
        };
        let (first, last) = (self.offsets[rows.start], self.offsets[rows.end]);
        let offsets = self.offsets[rows.start..=rows.end]
            .iter()
            .map(|offset| offset - first);
        Ok(Jagged {
            values: to.send(self.values.share(Some(first as usize..last as usize)))?,
            offsets: to.send(Vec::from_iter(offsets).into())?,
        })
    }
}
