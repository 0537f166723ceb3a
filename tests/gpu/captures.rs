//! The stand-in captures and replays as `cuda.h` says, and invalidates a capture for the same causes.

#![allow(
    unsafe_code,
    clippy::undocumented_unsafe_blocks,
    reason = "the misuse is the point"
)]

use std::sync::Arc;

use cudarc::driver::sys::CUresult::{self, *};
use cudarc::driver::sys::CUstreamCaptureMode::{self, *};
use cudarc::driver::{CudaContext, CudaGraph, CudaStream, DriverError, result, sys};

use crate::driver::Gpu;

struct Bench {
    gpu: Gpu,
    stream: Arc<CudaStream>,
    other: Arc<CudaStream>,
    address: sys::CUdeviceptr,
}

impl Bench {
    fn capturing(mode: CUstreamCaptureMode) -> Self {
        let gpu = Gpu::new();
        let context = CudaContext::new(gpu.0).unwrap();
        let [stream, other] = [(); 2].map(|()| context.default_stream().fork().unwrap());
        let address = unsafe { result::malloc_sync(2) }.unwrap();
        stream.begin_capture(mode).unwrap();
        Self {
            gpu,
            stream,
            other,
            address,
        }
    }

    fn fill(&self, stream: &CudaStream, offset: u64, byte: u8) -> CUresult {
        unsafe { sys::cuMemsetD8Async(self.address + offset, byte, 1, stream.cu_stream()) }
    }

    fn end(&self) -> Result<CudaGraph, CUresult> {
        let graph = self.stream.end_capture(sys::CUgraphInstantiate_flags(0));
        graph.map(Option::unwrap).map_err(|error| error.0)
    }

    fn read(&self) -> [u8; 2] {
        let mut bytes = [0; 2];
        unsafe { result::memcpy_dtoh_async(&mut bytes, self.address, self.stream.cu_stream()) }
            .unwrap();
        bytes
    }
}

fn code<T>(outcome: Result<T, DriverError>) -> CUresult {
    outcome.map_or_else(|error| error.0, |_| CUDA_SUCCESS)
}

#[test]
fn captured_work_runs_only_at_each_launch_with_its_forks() {
    let bench = Bench::capturing(CU_STREAM_CAPTURE_MODE_GLOBAL);
    bench.fill(&bench.stream, 0, 1);
    bench.other.join(&bench.stream).unwrap();
    bench.fill(&bench.other, 1, 2);
    bench.stream.join(&bench.other).unwrap();
    let graph = bench.end().unwrap();
    for _ in 0..2 {
        assert!(!bench.read().contains(&1));
        graph.launch().unwrap();
        assert_eq!(bench.read(), [1, 2]);
        bench.fill(&bench.stream, 0, 0);
    }
    assert_eq!(bench.gpu.get("replays"), 2);
}

#[test]
fn each_misuse_invalidates_a_capture() {
    type Misuse = fn(&Bench) -> CUresult;
    let misuses: [(Misuse, CUresult); 4] = [
        (
            |bench| code(bench.stream.synchronize()),
            CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
        ),
        (
            |bench| code(bench.stream.context().synchronize()),
            CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
        ),
        (
            |bench| code(bench.stream.join(&bench.other)),
            CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
        ),
        (
            |bench| code(bench.stream.record_event(None).unwrap().try_is_complete()),
            CUDA_ERROR_CAPTURED_EVENT,
        ),
    ];
    for (misuse, expected) in misuses {
        let bench = Bench::capturing(CU_STREAM_CAPTURE_MODE_RELAXED);
        assert_eq!(misuse(&bench), expected);
        bench.gpu.set("queries that could break a capture", 0);
        assert_eq!(
            bench.fill(&bench.stream, 0, 1),
            CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
        );
        assert_eq!(
            bench.end().err(),
            Some(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED)
        );
        assert_eq!(bench.fill(&bench.stream, 0, 1), CUDA_SUCCESS);
    }

    let bench = Bench::capturing(CU_STREAM_CAPTURE_MODE_RELAXED);
    bench.other.join(&bench.stream).unwrap();
    bench.fill(&bench.other, 0, 1);
    assert_eq!(bench.end().err(), Some(CUDA_ERROR_STREAM_CAPTURE_UNJOINED));
}

#[test]
fn the_mode_says_whose_unsafe_calls_break_a_capture() {
    for (mode, survives) in [
        (CU_STREAM_CAPTURE_MODE_GLOBAL, [false, false]),
        (CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, [false, true]),
        (CU_STREAM_CAPTURE_MODE_RELAXED, [true, true]),
    ] {
        let found = [false, true].map(|is_elsewhere| {
            let bench = Bench::capturing(mode);
            let allocate = || {
                bench.stream.context().bind_to_thread().unwrap();
                _ = unsafe { result::malloc_sync(1) };
            };
            match is_elsewhere {
                true => std::thread::scope(|threads| drop(threads.spawn(allocate))),
                false => allocate(),
            }
            bench.end().is_ok()
        });
        assert_eq!(found, survives, "{mode:?}");
    }
}
