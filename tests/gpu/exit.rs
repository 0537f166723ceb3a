//! No driver call overlaps the exit of the process. The stand-in ends one that does with 70.

use std::thread;

use cudarc::driver::CudaContext;
use feedrail::prelude::*;

use crate::common::child::{child_case, passes};
use crate::common::*;
use crate::contract::filled;
use crate::driver::{Gpu, child_on_stand_in};

/// Runs `work` on another thread, in the middle of the driver's teardown.
fn during_the_teardown(work: impl FnOnce() + Send + 'static) {
    let driver = Gpu(0);
    driver.set("hold exit", 1);
    thread::spawn(move || {
        eventually(|| driver.get("teardowns") == 1);
        if thread::spawn(work).join().is_ok() {
            eprintln!("the work ended");
        }
        driver.set("hold exit", 0);
    });
}

/// Leaves another thread inside the driver, until `hold pinning` is cleared.
fn get_stuck_in_a_call(gpu: &Gpu, device: &Device) {
    gpu.set("hold pinning", 1);
    let device = device.clone();
    thread::spawn(move || device.with_pinned_memory(1 << 20));
    eventually(|| gpu.get("attempts to pin") == 1);
}

#[test]
fn the_stand_in_catches_a_call_in_its_teardown() {
    if child_case().is_none() {
        let output = child_on_stand_in("raw call").output().unwrap();
        assert_eq!(output.status.code(), Some(70), "{output:?}");
        return;
    }
    let context = CudaContext::new(Gpu::new().0).unwrap();
    during_the_teardown(move || drop(context));
}

#[test]
fn a_running_pipeline_makes_no_call_once_the_exit_has_begun() {
    if child_case().is_none() {
        return assert_mentions(
            &passes(&mut child_on_stand_in("pipeline")),
            &["the work ended"],
        );
    }
    let (gpu, device) = Gpu::open();
    gpu.hold_compute(&device, true);
    let mut batches = filled(100, |_| 64).to_device(&device);
    let copy = take(&mut batches, 1)[0].readback().unwrap();
    during_the_teardown(move || {
        assert_mentions(&copy.blocking_wait().unwrap_err(), &["DEINITIALIZED"]);
        assert_mentions(&error_of(batches), &["DEINITIALIZED"]);
    });
}

#[test]
fn cudarc_is_not_called_either() {
    if child_case().is_none() {
        return assert_mentions(
            &passes(&mut child_on_stand_in("cudarc")),
            &["the work ended"],
        );
    }
    let [gpu, unopened] = [Gpu::new(), Gpu::new()];
    // The device holds the last reference to this stream.
    let device =
        Device::from_stream(&CudaContext::new(gpu.0).unwrap().new_stream().unwrap()).unwrap();
    let tensor = device.zeros::<u8>(&[1]).unwrap();
    during_the_teardown(move || {
        assert!(tensor.into_cuda(device.cuda_stream().unwrap()).is_err());
        assert_mentions(&device.name().unwrap_err(), &["the process is exiting"]);
        assert!(Device::cuda(unopened.0).is_err());
        drop(device);
    });
}

#[test]
fn the_exit_waits_for_a_call_that_has_begun() {
    if child_case().is_none() {
        return assert_mentions(
            &passes(&mut child_on_stand_in("slow call")),
            &["the work ended"],
        );
    }
    let (gpu, device) = Gpu::open();
    get_stuck_in_a_call(&gpu, &device);
    thread::spawn(move || {
        eventually(|| device.fence().is_err());
        gpu.set("hold pinning", 0);
    });
    during_the_teardown(|| {});
}

#[test]
#[cfg(target_env = "gnu")]
fn a_call_that_never_returns_neither_hangs_the_exit_nor_changes_its_code() {
    if child_case().is_none() {
        let output = child_on_stand_in("stuck call").output().unwrap();
        assert_eq!(output.status.code(), Some(3), "{output:?}");
        return;
    }
    let (gpu, device) = Gpu::open();
    get_stuck_in_a_call(&gpu, &device);
    std::process::exit(3);
}

#[test]
#[cfg(target_env = "gnu")]
fn the_driver_is_not_torn_down_while_it_starts_or_counts_its_devices() {
    let Some(call) = child_case() else {
        let children = ["start", "count"].map(|call| {
            let mut child = child_on_stand_in(call);
            thread::spawn(move || child.output().unwrap())
        });
        for output in children.map(|child| child.join().unwrap()) {
            assert_eq!(output.status.code(), Some(3), "{output:?}");
        }
        return;
    };
    let (gpu, driver) = (Gpu::new(), Gpu(0));
    if call == "start" {
        // Another library has started the driver, which therefore has its exit handler.
        cudarc::driver::result::init().unwrap();
    }
    let attempts = || driver.get(&format!("attempts to {call}"));
    let before = attempts();
    driver.set(&format!("hold {call}"), 1);
    let ordinal = gpu.0;
    thread::spawn(move || Device::cuda(ordinal));
    eventually(|| attempts() > before);
    std::process::exit(3);
}
