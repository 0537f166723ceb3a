//! Builds the stand-in driver, loads it, and steers it.

#![allow(unsafe_code, reason = "it loads a library")]

use std::ffi::{CString, c_char};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use feedrail::prelude::*;
use libloading::Library;

use crate::cargo::succeeded;
use crate::common::child::{child, child_case};
use crate::common::eventually;

/// The folder that holds the stand-in, under both of the driver's names.
pub static FOLDER: LazyLock<PathBuf> =
    LazyLock::new(|| with_both_names(build("lib.rs", "libcuda.so", "stand-in")));

/// Another stand-in, which calls itself `libcuda.so.1` as a real driver does. Loading it therefore
/// does not satisfy a later search for `libcuda.so`.
pub static INSTALLED: LazyLock<PathBuf> =
    LazyLock::new(|| with_both_names(build("lib.rs", "libcuda.so.1", "installed")));

/// The folder that holds a library like the toolkit's stub, as `libcuda.so`.
pub static STUBS: LazyLock<PathBuf> =
    LazyLock::new(|| build("toolkit_stub.rs", "libcuda.so.1", "stubs"));

fn with_both_names(folder: PathBuf) -> PathBuf {
    let linked = std::os::unix::fs::symlink("libcuda.so", folder.join("libcuda.so.1"));
    assert!(linked.is_ok() || folder.join("libcuda.so.1").exists());
    folder
}

/// Builds a file of `tests/stand_in` as `libcuda.so`, and returns its folder.
fn build(source: &str, soname: &str, folder: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(folder);
    if child_case().is_some() {
        // The parent has built it.
        return folder;
    }
    std::fs::create_dir_all(&folder).unwrap();
    // Another test process may have the last build loaded.
    let draft = tempfile::tempdir_in(&folder).unwrap();
    let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc.args(["--edition=2024", "--crate-type=cdylib", "--crate-name=cuda"]);
    // Only this one runs kernels.
    rustc.args((soname == "libcuda.so").then_some("-Copt-level=2"));
    rustc.arg(format!("-Clink-arg=-Wl,-soname,{soname}"));
    rustc.arg("--out-dir").arg(draft.path());
    rustc.arg(
        Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("tests/stand_in")
            .join(source),
    );
    succeeded(rustc.output().unwrap());
    std::fs::rename(draft.path().join("libcuda.so"), folder.join("libcuda.so")).unwrap();
    folder
}

/// Like `child`, but builds the stand-in first.
pub fn child_on_stand_in(case: &str) -> Command {
    LazyLock::force(&FOLDER);
    child(case)
}

/// Once it is loaded, cudarc's search finds it by its soname.
// SAFETY: the library is our own.
static LIBRARY: LazyLock<Library> =
    LazyLock::new(|| unsafe { Library::new(FOLDER.join("libcuda.so")) }.unwrap());

/// A device that no other test uses. When it is dropped, it must have seen no violation.
pub struct Gpu(pub usize);

impl Gpu {
    pub fn new() -> Self {
        /// Device 0 is left out, to show that nothing touches it by accident.
        static NEXT: AtomicUsize = AtomicUsize::new(1);
        LazyLock::force(&LIBRARY);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }

    pub fn open() -> (Self, Device) {
        let gpu = Self::new();
        let device = Device::cuda(gpu.0).unwrap();
        (gpu, device)
    }

    pub fn get(&self, name: &str) -> i64 {
        self.set(name, -1)
    }

    pub fn set(&self, name: &str, value: i64) -> i64 {
        type Control = unsafe extern "C" fn(usize, *const c_char, i64) -> i64;
        let name = CString::new(name).unwrap();
        // SAFETY: that is the function's signature.
        unsafe { LIBRARY.get::<Control>("stand_in").unwrap()(self.0, name.as_ptr(), value) }
    }

    /// Returns once the reactor has polled many times, or after a violation. Work must be held.
    pub fn let_the_reactor_poll(&self) {
        let calls = self.get("calls");
        eventually(|| self.get("calls") > calls + 200 || self.get("violations") > 0);
    }

    pub fn hold_compute(&self, device: &Device, held: bool) {
        let stream = device.cuda_stream().unwrap().cu_stream();
        self.set(&format!("hold {}", stream.addr()), held.into());
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.get("violations"), 0, "on device {}", self.0);
            assert_eq!(self.get("queries that could break a capture"), 0);
        }
    }
}
