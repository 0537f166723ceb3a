//! Stores words in as many bytes as their elements take.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use crate::tensor::leftovers::{self, Block};

/// The element whose bits are in the low end of `word`.
#[inline(always)]
pub(super) fn narrow<T: Pod>(word: u64) -> T {
    match size_of::<T>() {
        1 => bytemuck::cast(word as u8),
        2 => bytemuck::cast(word as u16),
        4 => bytemuck::cast(word as u32),
        _ => bytemuck::cast(word),
    }
}

/// A growing list of elements, whose size is known only at run time.
pub(in crate::formats) struct Packed {
    /// It is never cleared, so what lies beyond `len` means nothing.
    block: Block,
    /// Elements that stand in for the block's, until the list is cleared. It must not grow meanwhile.
    #[cfg(feature = "arrow")]
    shared: Option<arrow_buffer::Buffer>,
    size: usize,
    len: usize,
}

impl Packed {
    pub(super) fn new(size: usize) -> Self {
        Self {
            block: Block::new(),
            #[cfg(feature = "arrow")]
            shared: None,
            size,
            len: 0,
        }
    }

    #[inline]
    pub(in crate::formats) fn len(&self) -> usize {
        self.len
    }

    /// The bytes in an element.
    #[cfg(feature = "arrow")]
    pub(in crate::formats) fn size(&self) -> usize {
        self.size
    }

    #[cfg(feature = "arrow")]
    #[inline]
    pub(in crate::formats) fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    pub(super) fn clear(&mut self) {
        self.len = 0;
        #[cfg(feature = "arrow")]
        self.shared.take();
    }

    /// Takes the elements that these are the bytes of, with no copy, in place of its own.
    #[cfg(feature = "arrow")]
    pub(in crate::formats) fn share(&mut self, bytes: arrow_buffer::Buffer) {
        (self.len, self.shared) = (bytes.len() / self.size, Some(bytes));
    }

    /// Copies the elements that it shares, so that it keeps nothing else in memory.
    pub(super) fn unshare(&mut self) {
        #[cfg(feature = "arrow")]
        if let Some(bytes) = self.shared.take() {
            self.len = 0;
            self.extend_with_bytes(&bytes);
        }
    }

    /// The elements. `T` must have their size.
    #[inline]
    pub(in crate::formats) fn values<T: Pod>(&self) -> &[T] {
        debug_assert!(self.len == 0 || size_of::<T>() == self.size);
        #[cfg(feature = "arrow")]
        if let Some(bytes) = &self.shared {
            return &cast_slice(bytes)[..self.len];
        }
        &cast_slice(&self.block)[..self.len]
    }

    /// Makes room for `more` elements.
    #[inline]
    pub(in crate::formats) fn reserve(&mut self, more: usize) {
        let words = ((self.len + more) * self.size).div_ceil(size_of::<u64>());
        if words > self.block.len() {
            self.grow(words);
        }
    }

    #[cold]
    fn grow(&mut self, words: usize) {
        let words = words.max(2 * self.block.len());
        let mut block = leftovers::block(words).expect("there is memory for a slice's column");
        let used = (self.len * self.size).div_ceil(size_of::<u64>());
        block[..used].copy_from_slice(&self.block[..used]);
        self.block = block;
    }

    #[inline(always)]
    pub(in crate::formats) fn extend(&mut self, words: &[u64]) {
        #[inline(always)]
        fn write<T: Pod>(block: &mut [u64], start: usize, words: &[u64]) {
            let out: &mut [T] = &mut cast_slice_mut(block)[start..][..words.len()];
            (out.iter_mut().zip(words)).for_each(|(out, &word)| *out = narrow(word));
        }
        self.reserve(words.len());
        match self.size {
            1 => write::<u8>(&mut self.block, self.len, words),
            2 => write::<u16>(&mut self.block, self.len, words),
            4 => write::<u32>(&mut self.block, self.len, words),
            _ => write::<u64>(&mut self.block, self.len, words),
        }
        self.len += words.len();
    }

    /// Adds some elements of `other`, which have the same size.
    #[cfg(feature = "arrow")]
    pub(in crate::formats) fn extend_from(&mut self, other: &Self, range: std::ops::Range<usize>) {
        let bytes: &[u8] = cast_slice(&other.block);
        self.extend_with_bytes(&bytes[range.start * self.size..range.end * self.size]);
    }

    /// Adds the elements that these are the bytes of.
    #[cfg(feature = "arrow")]
    pub(in crate::formats) fn extend_with_bytes(&mut self, bytes: &[u8]) {
        let more = bytes.len() / self.size;
        self.reserve(more);
        cast_slice_mut(&mut self.block)[self.len * self.size..][..bytes.len()]
            .copy_from_slice(bytes);
        self.len += more;
    }
}

impl Drop for Packed {
    fn drop(&mut self) {
        leftovers::leave(std::mem::take(&mut self.block));
    }
}
