//! The kinds of memory behind a tensor.

use std::ops::Range;
use std::sync::Arc;

use super::Element;
use super::lease::Lease;

/// Page-locked memory on loan, aligned for every [`Element`].
pub(crate) trait Pinned: Send + Sync {
    fn bytes(&self) -> &[u8];
    fn bytes_mut(&mut self) -> &mut [u8];
}

pub(super) enum Storage<T> {
    Owned(Vec<T>),
    Leased(Lease),
    Pinned(Box<dyn Pinned>),
    /// A range of another storage, which is not itself shared.
    Shared(Arc<Storage<T>>, Range<usize>),
}

impl<T: Element> Storage<T> {
    #[inline]
    pub(super) fn values(&self) -> &[T] {
        match self {
            Self::Owned(values) => values,
            Self::Leased(lease) => bytemuck::cast_slice(lease.bytes()),
            Self::Pinned(memory) => bytemuck::cast_slice(memory.bytes()),
            Self::Shared(whole, range) => &whole.values()[range.clone()],
        }
    }

    #[inline]
    pub(super) fn values_mut(&mut self) -> &mut [T] {
        if matches!(self, Self::Shared(whole, _) if Arc::strong_count(whole) > 1) {
            *self = Self::Owned(self.values().to_vec());
        }
        match self {
            Self::Owned(values) => values,
            Self::Leased(lease) => bytemuck::cast_slice_mut(lease.bytes_mut()),
            Self::Pinned(memory) => bytemuck::cast_slice_mut(memory.bytes_mut()),
            Self::Shared(whole, range) => {
                let whole = Arc::get_mut(whole).expect("no other owner is left");
                &mut whole.values_mut()[range.clone()]
            }
        }
    }

    pub(super) fn into_vec(self) -> Vec<T> {
        match self {
            Self::Owned(values) => values,
            Self::Shared(whole, range) if range.len() == whole.values().len() => {
                Arc::try_unwrap(whole).map_or_else(|whole| whole.values().to_vec(), Self::into_vec)
            }
            _ => self.values().to_vec(),
        }
    }

    pub(super) fn is_pinned(&self) -> bool {
        match self {
            Self::Shared(whole, _) => whole.is_pinned(),
            _ => matches!(self, Self::Pinned(_)),
        }
    }

    pub(super) fn share(&mut self, part: Range<usize>) -> Self {
        if let Self::Shared(whole, ours) = self {
            return Self::Shared(
                whole.clone(),
                ours.start + part.start..ours.start + part.end,
            );
        }
        let all = 0..self.values().len();
        let whole = Arc::new(std::mem::replace(self, Self::Owned(Vec::new())));
        *self = Self::Shared(whole.clone(), all);
        Self::Shared(whole, part)
    }
}
