//! The tensors of a resident data set, each with a row for every sample.
//!
//! A batch may be of any type, and only its `Transfer` knows its fields. So that is called with a
//! [`Visit`], which takes the place of each tensor's upload.

use std::any::Any;
use std::fmt;

use super::DeviceTensor;
use super::launcher::Launcher;
use super::tensor::Data;
use crate::error::{Error, Result};
use crate::kernels::gather::Gather;
use crate::tensor::{Element, Shape, Tensor};

/// A [`Column`] of any type.
pub(super) type AnyColumn = Box<dyn Any + Send + Sync>;

pub(super) struct Column<T> {
    pub(super) values: DeviceTensor<T>,
    /// The host's copy of a column of single numbers, which may be labels. See `values_on_host`.
    numbers: Option<Vec<T>>,
}

pub(super) enum Visit<'a> {
    /// Makes an empty column of this many rows for each tensor.
    Allocate(&'a mut Vec<AnyColumn>, usize),
    /// Copies each tensor into its column, from this row on.
    Store(std::slice::IterMut<'a, AnyColumn>, std::ops::Range<usize>),
    /// Gives these rows of each column in the tensor's place. They are on the device and the host.
    Gather(
        std::slice::Iter<'a, AnyColumn>,
        &'a DeviceTensor<u32>,
        &'a [u32],
    ),
}

pub(super) fn not_a_table() -> Error {
    Error::config(
        "a resident data set holds only numbers and arrays of one shape, which these samples are \
         not: `map` them to those, and `zip` the rest to the `Resident`",
    )
}

impl Visit<'_> {
    pub(super) fn visit<T: Element>(
        &mut self,
        tensor: &Tensor<T>,
        launcher: &Launcher<'_>,
    ) -> Result<DeviceTensor<T>> {
        match self {
            Self::Allocate(columns, rows) => {
                let values = launcher.zeros::<T>(&with_rows(tensor.shape(), *rows)?)?;
                let numbers = (values.shape.len() == 1 && !values.device.is_host()).then(Vec::new);
                columns.push(Box::new(Column { values, numbers }));
            }
            Self::Store(columns, rows) => {
                let column = columns.next().and_then(|column| column.downcast_mut());
                Column::store(column.ok_or_else(not_a_table)?, rows.clone(), tensor)?;
            }
            Self::Gather(columns, indices, on_host) => {
                let column = columns.next().and_then(|column| column.downcast_ref());
                return Column::gather(column.ok_or_else(not_a_table)?, launcher, indices, on_host);
            }
        }
        Ok(DeviceTensor::on_host(Vec::new().into()))
    }
}

fn with_rows(shape: &[usize], rows: usize) -> Result<Shape> {
    let mut shape = Shape::from_slice(shape);
    *shape.first_mut().ok_or_else(not_a_table)? = rows;
    Ok(shape)
}

impl<T: Element> Column<T> {
    fn width(&self) -> usize {
        self.values.shape[1..].iter().product()
    }

    fn store(&mut self, rows: std::ops::Range<usize>, tensor: &Tensor<T>) -> Result<()> {
        let expected = with_rows(&self.values.shape, rows.len())?;
        if tensor.shape() != &expected[..] {
            return Err(Error::config(format!(
                "a resident data set needs samples of one shape, but those from {} on make a \
                 tensor of {:?} and not {expected:?}; pad or crop them to one shape",
                rows.start,
                tensor.shape()
            )));
        }
        if let Some(numbers) = &mut self.numbers {
            numbers.extend_from_slice(tensor);
        }
        let start = rows.start * self.width();
        match (&mut self.values.data, &self.values.device.cuda) {
            (Data::Gpu(block), Some(cuda)) => {
                cuda.write_part(block, start * size_of::<T>(), bytemuck::cast_slice(tensor))?
            }
            _ => self.values.host_mut()?[start..][..tensor.len()].copy_from_slice(tensor),
        }
        Ok(())
    }

    fn gather(
        &self,
        launcher: &Launcher<'_>,
        indices: &DeviceTensor<u32>,
        on_host: &[u32],
    ) -> Result<DeviceTensor<T>> {
        let bytes = self.width() * size_of::<T>();
        // A GPU's memory is aligned for any word, and the host's only for its own values.
        let word = match self.values.device.is_host() {
            true => size_of::<T>(),
            false => 1 << bytes.trailing_zeros().min(3),
        };
        let mut rows = launcher.make(&with_rows(&self.values.shape, indices.len())?, |out| {
            launcher.run(Gather {
                table: launcher.input(&self.values)?,
                indices: launcher.input(indices)?,
                out,
                rows: indices.len(),
                width: bytes / word,
                word,
            })
        })?;
        rows.remembered = (self.numbers.as_ref())
            .map(|numbers| Vec::from_iter(on_host.iter().map(|&row| numbers[row as usize])));
        Ok(rows)
    }
}

impl fmt::Debug for Visit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Visit").finish_non_exhaustive()
    }
}
