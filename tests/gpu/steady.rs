//! What the host does, and does not do, while batches flow.

use std::pin::pin;
use std::time::{Duration, Instant};

use feedrail::prelude::*;

use crate::common::*;
use crate::contract::{filled, read_all};
use crate::driver::Gpu;

#[test]
fn after_warm_up_nothing_synchronizes_pins_or_copies_pageable_memory() {
    for is_staged in [false, true] {
        let (gpu, device) = Gpu::open();
        let batches = filled(400, |i| 20_000 + 10 * i as usize)
            .prefetch(4)
            .map(move |batch| {
                assert!(batch.is_pinned());
                if is_staged { batch.clone() } else { batch }
            });
        let mut batches = batches.to_device(&device);
        batches.controller().limit(10);
        read_all(&device, &mut batches).unwrap();
        let pinned = gpu.get("pinned allocations");
        batches.controller().clear_limit();
        batches.controller().resume();
        assert_eq!(
            read_all(&device, &mut batches).unwrap(),
            Vec::from_iter(10..400)
        );
        assert_eq!(gpu.get("pinned allocations"), pinned);
        assert_eq!(
            ["synchronizing calls", "pageable copies"].map(|name| gpu.get(name)),
            [0, 0]
        );
    }
}

#[test]
fn without_pinning_nothing_is_pinned() {
    let (gpu, device) = Gpu::open();
    all(filled(5, |_| 9).to_device(&device).pin_memory(false));
    assert_eq!(
        [gpu.get("pinned allocations"), gpu.get("pageable copies")],
        [0, 5]
    );
}

#[test]
fn uploads_run_ahead_of_a_busy_device_and_the_sink_stops_at_its_depth() {
    let (gpu, device) = Gpu::open();
    gpu.hold_compute(&device, true);
    let (mut batches, mut copies) = (filled(20, |_| 9).to_device(&device), Vec::new());
    let control = batches.controller();
    let step = |batch: DeviceTensor<u32>| batch.readback().map(|copy| copies.push(copy));
    let mut sink = DeviceSink::new(&device, step).depth(3);
    // Each poll is of a new future, so this cancels `run` over and over.
    eventually(|| poll_once(sink.run(&mut batches)).is_pending() && gpu.get("uploads") == 3 + 2);
    assert!(poll_once(sink.run(&mut batches)).is_pending());
    assert_eq!((control.step(), batches.checkpoint().step()), (3, 3));

    gpu.hold_compute(&device, false);
    assert_eq!(sink.blocking_run(&mut batches).unwrap(), Status::Finished);
    assert!(
        copies.iter().all(|copy| copy.is_done()),
        "`run` has flushed"
    );
    assert!(
        copies
            .into_iter()
            .map(|copy| copy.blocking_wait().unwrap()[0])
            .eq(0..20)
    );
}

#[test]
fn a_flush_waits_for_the_device() {
    use futures::SinkExt;
    let (gpu, device) = Gpu::open();
    gpu.hold_compute(&device, true);
    let mut sink = DeviceSink::new(&device, |()| feedrail::ok(()));
    assert!(poll_once(sink.feed(())).is_ready());
    let mut closing = pin!(sink.close());
    assert!(poll_once(&mut closing).is_pending());
    gpu.hold_compute(&device, false);
    futures::executor::block_on(closing).unwrap();
}

#[test]
fn an_idle_device_is_not_polled_and_host_values_need_no_call() {
    let (gpu, device) = Gpu::open();
    let mut batches = filled(9, |_| 4).to_device(&device);
    batches.controller().limit(2);
    let held = drain(&mut batches);
    batches.controller().blocking_quiet();
    held[1].fence().unwrap().blocking_wait().unwrap();
    // The reactor polls at least every 0.5 ms, so a stretch this long shows that it has parked.
    let (mut calls, mut since) = (gpu.get("calls"), Instant::now());
    eventually(|| {
        assert_eq!((held[0].shape(), held[0].len()), (&[1, 4][..], 4));
        assert_eq!(
            (batches.remaining(), batches.checkpoint().step()),
            (Some(7), 2)
        );
        if std::mem::replace(&mut calls, gpu.get("calls")) != calls {
            since = Instant::now();
        }
        since.elapsed() > Duration::from_millis(200)
    });
}

#[test]
fn device_0_is_never_touched() {
    let (_gpu, device) = Gpu::open();
    read_all(&device, &mut filled(9, |_| 4).to_device(&device)).unwrap();
    assert_eq!([Gpu(0).get("contexts"), Gpu(0).get("calls")], [0, 0]);
}

#[cfg(feature = "formats")]
#[test]
fn a_table_is_written_into_pinned_memory_and_its_lists_arrive() {
    use feedrail::formats::{Csv, Select};

    let ((gpu, device), folder) = (Gpu::open(), tempfile::tempdir().unwrap());
    let path = folder.path().join("a.csv");
    std::fs::write(&path, "n,seen\n1,4 5\n2,\n3,6\n").unwrap();
    let columns = (Select::<f32>::matrix(["n"]), Select::<i64>::lists("seen"));
    let batches = Csv::open(path)
        .unwrap()
        .tensors(3, columns)
        .unwrap()
        .map(|batch| {
            assert!(
                batch.0.is_pinned() && batch.1.values.is_pinned() && batch.1.offsets.is_pinned()
            );
            batch
        });
    let (_, lists) = all(batches.to_device(&device)).remove(0);
    let read = |tensor: DeviceTensor<i64>| {
        futures::executor::block_on(tensor.readback().unwrap())
            .unwrap()
            .into_vec()
    };
    assert_eq!(
        (read(lists.values), read(lists.offsets)),
        (vec![4, 5, 6], vec![0, 2, 2, 3])
    );
    assert_eq!(gpu.get("pageable copies"), 0);
}
