//! Asks the processor for memory before it is needed.

/// Starts loading the cache line at `address`, which need not be valid. A loop over scattered
/// addresses can then wait for many at once.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    #[allow(unsafe_code, reason = "stable Rust has no safe hint for this")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch neither reads a value nor faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch(address.cast(), _MM_HINT_T0);
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Starts loading `values`, or the first page of them, after which the processor follows by itself.
#[cfg(feature = "formats")]
#[inline(always)]
pub(crate) fn prefetch_all<T>(values: &[T]) {
    const LINE: usize = 64;
    let bytes = values.as_ptr().cast::<u8>();
    let last = size_of_val(values).min(4096).saturating_sub(1);
    (0..last)
        .step_by(LINE)
        .for_each(|at| prefetch(bytes.wrapping_add(at)));
    prefetch(bytes.wrapping_add(last));
}

/// Iterates over `items`, and shows each to `fetch` some turns earlier, which asks for about so many
/// `bytes`. Shuffled rows lie all over their data, which no cache holds.
#[cfg(feature = "formats")]
#[inline(always)]
pub(crate) fn fetching<T>(
    items: &[T],
    bytes: usize,
    fetch: impl Fn(&T),
) -> impl Iterator<Item = &T> {
    // Less leaves the memory idle, and more pushes rows out of the nearest cache before their turn.
    let ahead = ((6 << 10) / bytes.max(1)).clamp(3, 32);
    items.iter().take(ahead).for_each(&fetch);
    items.iter().enumerate().map(move |(index, item)| {
        items.get(index + ahead).inspect(|later| fetch(later));
        item
    })
}
