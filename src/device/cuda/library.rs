//! Finds and checks the driver first, because cudarc panics if the library or a symbol is missing.

use std::sync::OnceLock;

use cudarc::driver::sys::{self, CUresult};

/// The functions that cudarc and this crate call. Every driver since CUDA 12.0 has them all.
const SYMBOLS: &str = "cuInit cuDeviceGet cuDeviceGetCount cuDeviceGetAttribute \
    cuDevicePrimaryCtxRetain cuCtxGetCurrent cuCtxSetCurrent cuStreamCreate cuStreamWaitEvent \
    cuEventCreate cuEventRecord cuEventQuery cuEventDestroy_v2 cuMemHostAlloc cuMemFreeHost \
    cuMemcpyHtoDAsync_v2 cuMemcpyDtoHAsync_v2";

pub(super) struct Library {
    pub(super) devices: usize,
    pub(super) has_pools: bool,
    pub(super) has_capture_modes: bool,
    _handle: libloading::Library,
}

pub(super) struct Unusable {
    /// Whether the machine simply has no GPU, as opposed to a broken driver.
    pub(super) is_absent: bool,
    pub(super) cause: String,
}

pub(super) fn load() -> Result<&'static Library, &'static Unusable> {
    static LIBRARY: OnceLock<Result<Library, Unusable>> = OnceLock::new();
    LIBRARY.get_or_init(probe).as_ref()
}

fn probe() -> Result<Library, Unusable> {
    let unusable = |is_absent, cause: &str| Unusable {
        is_absent,
        cause: cause.to_owned(),
    };
    // Try the names in cudarc's order, so that both load the same library. We cannot use cudarc's
    // own list, which is compiled out when another crate, such as candle, makes it link to the
    // driver.
    let mut names = ["libcuda.so", "libcuda.so.1", "nvcuda.dll"].into_iter();
    // SAFETY: the driver's initialisers are meant to run whenever it is loaded.
    let handle = names.find_map(|name| unsafe { libloading::Library::new(name) }.ok());
    let handle = handle.ok_or_else(|| unusable(true, "no CUDA driver (libcuda) was found"))?;
    // SAFETY: the symbol is never used, so its type does not matter.
    let has = |symbol: &str| unsafe { handle.get::<*const ()>(symbol) }.is_ok();
    let too_old = |symbol: &str| {
        unusable(
            false,
            &format!("the CUDA driver lacks {symbol}; it must support CUDA 12.0"),
        )
    };
    if !has("cuInit") {
        return Err(too_old("cuInit"));
    }
    let failed = |code: CUresult| match code {
        CUresult::CUDA_ERROR_STUB_LIBRARY => unusable(
            true,
            "the libcuda that was found is the toolkit's stub (CUDA_ERROR_STUB_LIBRARY); \
             install the driver, or take the `stubs` folder off the library path",
        ),
        CUresult::CUDA_ERROR_NO_DEVICE => {
            unusable(true, "no GPU is visible (CUDA_ERROR_NO_DEVICE)")
        }
        _ => unusable(false, &format!("the CUDA driver does not start: {code:?}")),
    };
    // SAFETY: the symbol exists, and the flags must be zero.
    unsafe { sys::cuInit(0) }
        .result()
        .map_err(|cause| failed(cause.0))?;
    if let Some(symbol) = SYMBOLS.split_whitespace().find(|symbol| !has(symbol)) {
        return Err(too_old(symbol));
    }
    let devices = cudarc::driver::result::device::get_count().map_err(|cause| failed(cause.0))?;
    Ok(Library {
        devices: devices as usize,
        has_pools: has("cuMemPoolCreate"),
        has_capture_modes: has("cuThreadExchangeStreamCaptureMode"),
        _handle: handle,
    })
}
