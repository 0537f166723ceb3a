//! The stand-in finds each kind of bug, planted with raw driver calls.

#![allow(
    unsafe_code,
    clippy::undocumented_unsafe_blocks,
    reason = "the bugs are the point"
)]

use cudarc::driver::sys::{self, CUdeviceptr, CUstream};
use cudarc::driver::{CudaContext, result};

use crate::common::eventually;
use crate::driver::Gpu;

/// Runs `bug` with two streams and 64 bytes, and expects the counter `kind` to rise to 1.
fn plant(kind: &str, bug: impl FnOnce(&Gpu, [CUstream; 2], CUdeviceptr)) {
    let gpu = Gpu::new();
    let _context = CudaContext::new(gpu.0).unwrap();
    let streams =
        [(); 2].map(|()| result::stream::create(result::stream::StreamKind::NonBlocking).unwrap());
    let address = unsafe { result::malloc_async(streams[0], 64) }.unwrap();
    assert_eq!(gpu.get(kind), 0);
    bug(&gpu, streams, address);
    eventually(|| gpu.get(kind) == 1);
    gpu.set("violations", 0);
}

#[test]
fn unordered_accesses_are_a_race_even_when_the_first_has_ended() {
    plant("race", |gpu, [a, b], address| unsafe {
        let event = result::event::create(sys::CUevent_flags::CU_EVENT_DEFAULT).unwrap();
        sys::cuEventRecord(event, a);
        sys::cuStreamWaitEvent(b, event, 0);
        sys::cuMemsetD8Async(address, 1, 64, b);
        assert_eq!(gpu.get("race"), 0);
        sys::cuMemsetD8Async(address + 8, 2, 8, a);
    });
}

#[test]
fn use_after_free_and_overruns_are_found() {
    plant("use after free", |_, [a, _], address| unsafe {
        sys::cuMemFreeAsync(address, a);
        sys::cuMemsetD8Async(address, 0, 8, a);
    });
    plant("out of bounds", |_, [a, _], address| unsafe {
        sys::cuMemsetD8Async(address + 1, 0, 64, a);
    });
}

#[test]
fn pinned_memory_must_outlast_its_copy_unchanged() {
    for kind in ["changed in flight", "use after free"] {
        plant(kind, |gpu, [a, _], address| unsafe {
            gpu.set("hold uploads", 1);
            let pinned = result::malloc_host(64, 0).unwrap();
            sys::cuMemcpyHtoDAsync_v2(address, pinned, 64, a);
            match kind {
                "use after free" => _ = sys::cuMemFreeHost(pinned),
                _ => pinned.write_bytes(7, 1),
            }
            gpu.set("hold uploads", 0);
        });
    }
}

#[test]
fn blocking_calls_and_wrong_contexts_are_counted() {
    plant("synchronizing calls", |_, [a, _], _| unsafe {
        sys::cuStreamSynchronize(a);
    });
    plant("pageable copies", |_, [a, _], address| unsafe {
        sys::cuMemcpyHtoDAsync_v2(address, [0u8; 64].as_ptr().cast(), 64, a);
    });
    let (_other, elsewhere) = Gpu::open();
    plant("wrong context", |_, _, address| unsafe {
        sys::cuMemsetD8Async(address, 0, 8, elsewhere.cuda_stream().unwrap().cu_stream());
    });
}

#[test]
fn calls_that_have_broken_real_programs_are_violations() {
    plant("deadlock with a collective", |gpu, _, _| unsafe {
        gpu.set("collective", 1);
        sys::cuMemFreeHost(result::malloc_host(64, 0).unwrap());
    });
    plant(
        "pool access, which breaks peer copies",
        |gpu, _, _| unsafe {
            let pool = std::ptr::without_provenance_mut(gpu.0 + 1);
            sys::cuMemPoolSetAccess(pool, std::ptr::null(), 0);
        },
    );
}
