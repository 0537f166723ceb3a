//! Fills a large buffer without first loading it into the cache.

#![allow(unsafe_code, reason = "stores that bypass the cache need a fence")]

/// Fills a slice from its start. An ordinary store first reads its cache line from memory, which
/// doubles the traffic if the slice is in no cache.
pub(crate) struct UncachedWriter<'a> {
    rest: &'a mut [u8],
}

impl<'a> UncachedWriter<'a> {
    /// Lends a writer of `out` to `fill`. It cannot be leaked, so its fence is always passed.
    pub(crate) fn fill<R>(out: &'a mut [u8], fill: impl FnOnce(&mut UncachedWriter<'_>) -> R) -> R {
        fill(&mut UncachedWriter { rest: out })
    }

    /// Appends `bytes`, for which there must be room.
    #[inline]
    pub(crate) fn write(&mut self, bytes: &[u8]) {
        let (out, rest) = std::mem::take(&mut self.rest).split_at_mut(bytes.len());
        self.rest = rest;
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::x86_64::{__m128i, _mm_stream_si128};
            let (head, vectors, tail) = bytemuck::pod_align_to_mut::<u8, __m128i>(out);
            let (first, bytes) = bytes.split_at(head.len());
            let (middle, last) = bytes.as_chunks::<16>();
            head.copy_from_slice(first);
            for (vector, &bytes) in vectors.iter_mut().zip(middle) {
                // SAFETY: every x86-64 processor has SSE2, and `vector` is aligned. Nothing can
                // reach it again before `drop` has fenced it.
                unsafe { _mm_stream_si128(vector, bytemuck::cast(bytes)) };
            }
            tail.copy_from_slice(last);
        }
        #[cfg(not(target_arch = "x86_64"))]
        out.copy_from_slice(bytes);
    }
}

impl Drop for UncachedWriter<'_> {
    fn drop(&mut self) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 processor has SSE.
        unsafe {
            std::arch::x86_64::_mm_sfence();
        }
    }
}
