//! Keeps the code that drops a value out of generic functions.

use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};

/// A `T` that is dropped by one function, which is compiled once.
///
/// The compiler writes a type's drop out, field by field, in each codegen unit that may drop one, if
/// only in a panic. For generic code those units are the user's, and a large struct soon costs more
/// there than the code that uses it. Reaching the value takes a comparison.
#[derive(Clone, Debug)]
pub(crate) struct Outlined<T>(ManuallyDrop<Option<T>>);

#[cold]
fn taken() -> ! {
    unreachable!("a value is taken only as its wrapper ends")
}

impl<T> Outlined<T> {
    #[inline]
    pub(crate) fn new(value: T) -> Self {
        Self(ManuallyDrop::new(Some(value)))
    }

    #[inline]
    pub(crate) fn into_inner(self) -> T {
        match ManuallyDrop::new(self).0.take() {
            Some(value) => value,
            None => taken(),
        }
    }
}

impl<T: Default> Default for Outlined<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T> Deref for Outlined<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        match &*self.0 {
            Some(value) => value,
            None => taken(),
        }
    }
}

impl<T> DerefMut for Outlined<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        match &mut *self.0 {
            Some(value) => value,
            None => taken(),
        }
    }
}

impl<T> Drop for Outlined<T> {
    // With this attribute, a user's crate also links to the copies that are compiled here.
    #[inline(never)]
    fn drop(&mut self) {
        *self.0 = None;
    }
}
