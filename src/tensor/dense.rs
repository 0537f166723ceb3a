//! Values that can be laid out as one row of a tensor.

use super::{Element, Shape, Tensor};

/// A number, or nested lists of numbers that form a rectangular array.
pub trait Dense: Sized {
    type Element: Element;

    /// Appends the dimensions, judging each level by its first entry.
    fn shape(&self, shape: &mut Shape);

    /// Appends the dimensions of an entry of an empty list.
    fn shape_of_none(shape: &mut Shape);

    /// Fills `out`. Returns `false` if `self` does not have the given shape.
    fn write(&self, shape: &[usize], out: &mut [Self::Element]) -> bool;

    /// Does the same for a list whose entries have the given shape.
    #[inline]
    fn write_all(list: &[Self], shape: &[usize], out: &mut [Self::Element]) -> bool {
        let width = out.len().checked_div(list.len()).unwrap_or(0);
        let mut entries = list.iter().enumerate();
        entries.all(|(index, entry)| entry.write(shape, &mut out[index * width..][..width]))
    }
}

impl<T: Element> Dense for T {
    type Element = T;

    fn shape(&self, _: &mut Shape) {}

    fn shape_of_none(_: &mut Shape) {}

    #[inline]
    fn write(&self, _: &[usize], out: &mut [T]) -> bool {
        out[0] = *self;
        true
    }

    #[inline]
    fn write_all(list: &[T], _: &[usize], out: &mut [T]) -> bool {
        out.copy_from_slice(list);
        true
    }
}

impl Dense for bool {
    type Element = u8;

    fn shape(&self, _: &mut Shape) {}

    fn shape_of_none(_: &mut Shape) {}

    #[inline]
    fn write(&self, _: &[usize], out: &mut [u8]) -> bool {
        out[0] = u8::from(*self);
        true
    }
}

fn list_shape<T: Dense>(list: &[T], shape: &mut Shape) {
    shape.push(list.len());
    match list.first() {
        Some(first) => first.shape(shape),
        None => T::shape_of_none(shape),
    }
}

#[inline]
fn write_list<T: Dense>(list: &[T], shape: &[usize], out: &mut [T::Element]) -> bool {
    matches!(shape, [len, inner @ ..] if *len == list.len() && T::write_all(list, inner, out))
}

impl<T: Dense, const N: usize> Dense for [T; N] {
    type Element = T::Element;

    fn shape(&self, shape: &mut Shape) {
        list_shape(self, shape);
    }

    fn shape_of_none(shape: &mut Shape) {
        shape.push(N);
        T::shape_of_none(shape);
    }

    #[inline]
    fn write(&self, shape: &[usize], out: &mut [T::Element]) -> bool {
        write_list(self, shape, out)
    }
}

impl<T: Dense> Dense for Vec<T> {
    type Element = T::Element;

    fn shape(&self, shape: &mut Shape) {
        list_shape(self, shape);
    }

    fn shape_of_none(shape: &mut Shape) {
        list_shape::<T>(&[], shape);
    }

    #[inline]
    fn write(&self, shape: &[usize], out: &mut [T::Element]) -> bool {
        write_list(self, shape, out)
    }
}

impl<T: Element> Dense for Tensor<T> {
    type Element = T;

    fn shape(&self, shape: &mut Shape) {
        shape.extend_from_slice(&self.shape);
    }

    fn shape_of_none(_: &mut Shape) {}

    #[inline]
    fn write(&self, shape: &[usize], out: &mut [T]) -> bool {
        *self.shape == *shape && T::write_all(self, &[], out)
    }
}
