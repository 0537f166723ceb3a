//! Finds and checks the driver first, because cudarc panics if the library or a symbol is missing.

use std::ffi::c_int;
use std::sync::OnceLock;

use cudarc::driver::sys::{self, CUdeviceptr, CUresult, CUstream};

use super::exit;

/// The functions that cudarc and this crate call. Every driver since CUDA 12.0 has them all.
const SYMBOLS: &str = "cuInit cuDeviceGet cuDeviceGetCount cuDeviceGetAttribute \
    cuDevicePrimaryCtxRetain cuCtxGetCurrent cuCtxSetCurrent cuStreamCreate cuStreamWaitEvent \
    cuEventCreate cuEventRecord cuEventQuery cuEventDestroy_v2 cuMemHostAlloc cuMemFreeHost \
    cuMemcpyHtoDAsync_v2 cuMemcpyDtoHAsync_v2 cuModuleLoadData cuModuleGetFunction cuLaunchKernel \
    cuStreamBeginCapture_v2 cuStreamIsCapturing cuStreamEndCapture cuGraphInstantiateWithFlags \
    cuGraphLaunch cuGraphDestroy cuGraphExecDestroy cuGraphGetNodes cuGraphNodeGetType \
    cuGraphMemcpyNodeGetParams";

const NO_DEVICE: &str = "no GPU is visible (CUDA_ERROR_NO_DEVICE)";

/// `cuMemFreeAsync`. Layers that share a GPU make it return codes such as -1, and to receive one of
/// those as a `CUresult`, as cudarc does, is undefined behaviour.
#[derive(Clone, Copy)]
pub(super) struct FreeAsync(unsafe extern "C" fn(CUdeviceptr, CUstream) -> c_int);

impl FreeAsync {
    /// Every failure comes back as `CUDA_ERROR_UNKNOWN`, since no caller tells them apart.
    ///
    /// # Safety
    ///
    /// No work that is ordered after this call on `stream`, or not ordered with it, may use the block.
    pub(super) unsafe fn call(self, address: CUdeviceptr, stream: CUstream) -> CUresult {
        // SAFETY: the library stays loaded, and the caller vouches for the block.
        match unsafe { self.0(address, stream) } {
            0 => CUresult::CUDA_SUCCESS,
            _ => CUresult::CUDA_ERROR_UNKNOWN,
        }
    }
}

pub(super) struct Library {
    pub(super) devices: usize,
    /// This is `None` if the driver has no memory pools.
    pub(super) free_async: Option<FreeAsync>,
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
    // Each step below may make the driver add an exit handler, so ours is registered again after it.
    exit::register_handler();
    let _permit =
        exit::Permit::new().map_err(|_| unusable(Reason::Broken, "the process is exiting"))?;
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
    exit::register_handler();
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
    let started = unsafe { sys::cuInit(0) };
    exit::register_handler();
    started.result().map_err(|cause| failed(cause.0))?;
    if let Some(symbol) = SYMBOLS.split_whitespace().find(|symbol| !has(symbol)) {
        return Err(too_old(symbol));
    }
    let devices = cudarc::driver::result::device::get_count().map_err(|cause| failed(cause.0))?;
    exit::register_handler();
    // SAFETY: the type in `FreeAsync` is the function's signature.
    let free_async = unsafe { handle.get("cuMemFreeAsync") };
    let free_async = free_async.ok().map(|function| FreeAsync(*function));
    Ok(Library {
        devices: devices as usize,
        free_async: free_async.filter(|_| has("cuMemPoolCreate")),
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
