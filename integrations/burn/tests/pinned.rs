//! burn gets feedrail's own pinned memory. feedrail's stand-in driver does the pinning.

#![cfg(target_os = "linux")]

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use burn::tensor::{AllocationProperty, Device};
use feedrail::MapTensors;
use feedrail::prelude::{Dataset, InMemory, Pipeline, Stage, Tensor};
use feedrail_burn::Burn;
use libloading::Library;

/// Once the stand-in is loaded, feedrail finds it by its soname.
static STAND_IN: LazyLock<Library> = LazyLock::new(|| {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/stand_in/lib.rs");
    let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join("libcuda.so");
    let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc.args(["--edition=2024", "--crate-type=cdylib", "--crate-name=cuda"]);
    rustc.arg("-Clink-arg=-Wl,-soname,libcuda.so");
    let built = rustc.arg("-o").arg(&library).arg(source).status();
    assert!(built.unwrap().success());
    // SAFETY: the library is our own.
    unsafe { Library::new(library) }.unwrap()
});

fn gpu(ordinal: usize) -> feedrail::Device {
    LazyLock::force(&STAND_IN);
    feedrail::Device::cuda(ordinal).unwrap()
}

fn batches() -> Pipeline<impl Stage<Item = Tensor<f32>>> {
    let rows = InMemory::from_iter((0..9u8).map(|n| [f32::from(n); 8000]));
    rows.pipeline().batch(1).collate()
}

#[test]
fn burn_reads_the_pinned_buffer_itself_and_gives_it_back() {
    // The pool has room for one batch.
    let gpu = gpu(0).with_pinned_memory(64 << 10).unwrap();
    let (mut batches, burn) = (batches().pinned(&gpu), Burn::new(&Device::flex()));
    let mut next = || batches.blocking_next().unwrap().unwrap();

    let batch = next();
    assert!(batch.is_pinned());
    let address = batch.as_ptr().cast();
    // The flex backend computes on the bytes that it was given, so they can be seen again.
    let kept = batch.map_tensors(&burn).unwrap().float::<2>().unwrap();
    let kept = kept.into_data();
    assert_eq!(kept.as_bytes().as_ptr(), address);
    assert_eq!(kept.bytes().property(), AllocationProperty::Pinned);

    let plain = next().map_tensors(&burn).unwrap().into_data();
    assert_eq!(plain.bytes().property(), AllocationProperty::Other);
    assert!(kept.iter::<f32>().all(|value| value == 0.0));
    drop(kept);
    assert_eq!(next().as_ptr().cast(), address);
}

#[test]
fn the_adaptor_on_a_pipeline_keeps_batches_pinned() {
    let batches = batches().prefetch(2).pinned(&gpu(1));
    let batches = batches.map_tensors(Burn::new(&Device::flex()));
    let properties = batches.map(|batch| batch.into_data().bytes().property());
    let properties: feedrail::Result<Vec<_>> = properties.into_iter().collect();
    assert_eq!(properties.unwrap(), [AllocationProperty::Pinned; 9]);
}

#[test]
fn device_memory_is_refused_with_the_call_to_make() {
    let batches = batches().to_device(&gpu(2));
    let first = batches
        .map_tensors(Burn::new(&Device::flex()))
        .blocking_next();
    let error = first.unwrap().unwrap_err().to_string();
    assert!(error.contains("cuda:2; write `pinned`"), "{error}");
}
