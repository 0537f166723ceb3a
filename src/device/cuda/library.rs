//! Finds and checks the driver first, because cudarc panics if the library or a symbol is missing.

use std::sync::OnceLock;

use cudarc::driver::sys::{self, CUresult};

use super::exit;

/// The functions that cudarc and this crate call. Every driver since CUDA 12.0 has them all.
const SYMBOLS: &str = "cuInit cuDeviceGet cuDeviceGetCount cuDeviceGetAttribute \
    cuDevicePrimaryCtxRetain cuCtxGetCurrent cuCtxSetCurrent cuStreamCreate cuStreamWaitEvent \
    cuEventCreate cuEventRecord cuEventQuery cuEventDestroy_v2 cuMemHostAlloc cuMemFreeHost \
    cuMemcpyHtoDAsync_v2 cuMemcpyDtoHAsync_v2";

const NO_DEVICE: &str = "no GPU is visible (CUDA_ERROR_NO_DEVICE)";

pub(super) struct Library {
    pub(super) devices: usize,
    pub(super) has_pools: bool,
    pub(super) has_capture_modes: bool,
    _handle: libloading::Library,
}

pub(super) struct Unusable {
    pub(super) reason: Reason,
    pub(super) cause: String,
}

pub(super) enum Reason {
    /// There is no driver, or it shows no GPU.
    NoGpu,
    /// The toolkit's stub was found, and no driver behind it. It may still hide one.
    OnlyStub,
    /// There is a driver, and it cannot be used.
    Broken,
}

fn unusable(reason: Reason, cause: &str) -> Unusable {
    let cause = cause.to_owned();
    Unusable { reason, cause }
}

pub(super) fn load() -> Result<&'static Library, &'static Unusable> {
    static LIBRARY: OnceLock<Result<Library, Unusable>> = OnceLock::new();
    LIBRARY.get_or_init(probe).as_ref()
}

fn probe() -> Result<Library, Unusable> {
    // The stub calls itself `libcuda.so.1` too, so once it is loaded, that name finds only the stub.
    // The library is never unloaded, since it may have started threads.
    let installed = open("libcuda.so.1").map(|library| &*Box::leak(Box::new(library)));
    // Try the names in cudarc's order, so that both load the same library. We cannot use cudarc's
    // own list, which is compiled out when another crate, such as candle, makes it link to the
    // driver.
    let handle = ["libcuda.so", "libcuda.so.1", "nvcuda.dll"]
        .into_iter()
        .find_map(open);
    let handle =
        handle.ok_or_else(|| unusable(Reason::NoGpu, "no CUDA driver (libcuda) was found"))?;
    // SAFETY: the symbol is never used, so its type does not matter.
    let has = |symbol: &str| unsafe { handle.get::<*const ()>(symbol) }.is_ok();
    let too_old = |symbol: &str| {
        unusable(
            Reason::Broken,
            &format!("the CUDA driver lacks {symbol}; it must support CUDA 12.0"),
        )
    };
    if !has("cuInit") {
        return Err(too_old("cuInit"));
    }
    let failed = |code: CUresult| match code {
        CUresult::CUDA_ERROR_STUB_LIBRARY => behind_stub(installed),
        CUresult::CUDA_ERROR_NO_DEVICE => unusable(Reason::NoGpu, NO_DEVICE),
        _ => unusable(
            Reason::Broken,
            &format!("the CUDA driver does not start: {code:?}"),
        ),
    };
    // SAFETY: the symbol exists, and the flags must be zero.
    unsafe { sys::cuInit(0) }
        .result()
        .map_err(|cause| failed(cause.0))?;
    if let Some(symbol) = SYMBOLS.split_whitespace().find(|symbol| !has(symbol)) {
        return Err(too_old(symbol));
    }
    let devices = cudarc::driver::result::device::get_count().map_err(|cause| failed(cause.0))?;
    exit::register_handler();
    Ok(Library {
        devices: devices as usize,
        has_pools: has("cuMemPoolCreate"),
        has_capture_modes: has("cuThreadExchangeStreamCaptureMode"),
        _handle: handle,
    })
}

fn open(name: &str) -> Option<libloading::Library> {
    // SAFETY: the driver's initialisers are meant to run whenever it is loaded.
    unsafe { libloading::Library::new(name) }.ok()
}

/// Explains why the stub answered, by asking the library that has the installed driver's name.
/// cudarc cannot be made to use that one, because it always tries `libcuda.so` first.
fn behind_stub(installed: Option<&libloading::Library>) -> Unusable {
    const STUB: u32 = CUresult::CUDA_ERROR_STUB_LIBRARY as u32;
    const NONE_VISIBLE: u32 = CUresult::CUDA_ERROR_NO_DEVICE as u32;
    // SAFETY: that is the signature of `cuInit`, and the flags must be zero.
    let answer = installed.and_then(|library| unsafe {
        let init = library.get::<unsafe extern "C" fn(u32) -> u32>("cuInit");
        init.ok().map(|init| init(0))
    });
    match answer {
        None | Some(STUB) => unusable(
            Reason::OnlyStub,
            "the libcuda that was found is the toolkit's stub (CUDA_ERROR_STUB_LIBRARY); \
             install the driver, or take the `stubs` folder off the library path",
        ),
        Some(NONE_VISIBLE) => unusable(Reason::NoGpu, NO_DEVICE),
        Some(_) => unusable(
            Reason::Broken,
            "the toolkit's stub libcuda.so hides the installed driver, libcuda.so.1; \
             take the `stubs` folder off the library path (LD_LIBRARY_PATH)",
        ),
    }
}
