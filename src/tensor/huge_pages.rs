//! Asks for huge pages, which most Linux systems give only to those who ask.

/// Has the kernel back the memory of `values` with huge pages, if there is much of it. The first
/// write then takes one fault for 2 MiB in place of 512. Call it before that write.
pub(super) fn prefer_huge_pages<T>(values: &mut [T]) {
    #[cfg(target_os = "linux")]
    {
        use nix::sys::mman::{MmapAdvise, madvise};

        const PAGE: usize = 2 << 20;
        let (bytes, start) = (size_of_val(values), std::ptr::NonNull::from(values));
        let skipped = start.cast::<u8>().align_offset(PAGE);
        let len = bytes.saturating_sub(skipped) / PAGE * PAGE;
        if len > 0 {
            #[allow(unsafe_code, reason = "the call takes an address")]
            // SAFETY: the range lies within `values`, and this advice changes no byte. A kernel
            // that refuses it keeps the small pages.
            let _ = unsafe {
                madvise(
                    start.byte_add(skipped).cast(),
                    len,
                    MmapAdvise::MADV_HUGEPAGE,
                )
            };
        }
    }
    #[cfg(not(target_os = "linux"))]
    let _ = values;
}
