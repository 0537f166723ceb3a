//! Fixed buffers, and steps that are replayed on them.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use cudarc::driver::result::memcpy_htod_async;
use cudarc::driver::{CudaSlice, DevicePtr};
use feedrail::prelude::*;
use feedrail::{BoxError, DeviceBatch, ErrorKind, FixedBatch, GraphStep, Resident, Upload};

use crate::common::*;
use crate::driver::Gpu;
use crate::kernels::Kernels;

type Floats = DeviceTensor<f32>;
type Outcome = Result<(), BoxError>;

/// Doubles its total and adds a batch of two values, so that it shows each batch and their order.
struct Total {
    kernels: Option<Kernels>,
    values: Floats,
    old: Floats,
}

impl Total {
    fn on(device: &Device) -> Self {
        Self {
            kernels: (!device.is_host()).then(|| Kernels::load(device).unwrap()),
            values: device.zeros(&[2]).unwrap(),
            old: device.zeros(&[2]).unwrap(),
        }
    }

    fn step(&mut self, batch: &Floats) -> Outcome {
        let Some(kernels) = &self.kernels else {
            let pairs = self.values.host_mut()?.iter_mut().zip(batch.host()?.iter());
            pairs.for_each(|(total, value)| *total = 2.0 * *total + value);
            return Ok(());
        };
        let stream = batch.device().cuda_stream()?;
        stream.memcpy_dtod(&self.values.cuda(stream)?, &mut self.old.cuda_mut(stream)?)?;
        kernels.add(&mut self.values, &self.old)?;
        kernels.add(&mut self.values, batch)
    }

    fn read(&self) -> Vec<f32> {
        self.values
            .readback()
            .unwrap()
            .blocking_wait()
            .unwrap()
            .into_vec()
    }
}

/// The total after so many batches of `counting`. Up to 20, it is exact.
fn expected(steps: u16) -> Vec<f32> {
    let total = |column| (0..steps).fold(0.0, |total, i| 2.0 * total + f32::from(2 * i + column));
    vec![total(0), total(1)]
}

fn numbers(count: u16) -> InMemory<f32> {
    InMemory::from_iter((0..count).map(f32::from))
}

fn counting(steps: u16, device: &Device) -> feedrail::ResumablePipeline<FixedBatch<Floats>> {
    let batches = numbers(2 * steps).in_order().batches(2);
    batches.to_device(device).fixed_buffers().boxed_resumable()
}

fn total_of<B, S>(device: &Device, mut batches: Pipeline<S>, field: fn(&B) -> &Floats) -> Vec<f32>
where
    S: Stage<Item = FixedBatch<B>>,
{
    let mut step = GraphStep::new(Total::on(device), |total, batch: &B| {
        total.step(field(batch))
    });
    DeviceSink::new(device, |batch| step.run(batch))
        .blocking_run(&mut batches)
        .unwrap();
    step.state().read()
}

#[test]
fn replays_see_every_batch_with_no_copy_and_no_wait() {
    let host = Device::host();
    assert_eq!(total_of(&host, counting(20, &host), |x| x), expected(20));
    for no_pools in [0, 1] {
        let gpu = Gpu::new();
        gpu.set("no pools", no_pools);
        let device = Device::cuda(gpu.0).unwrap();
        assert_eq!(
            total_of(&device, counting(20, &device), |x| x),
            expected(20)
        );
        // The step itself makes one local copy.
        let counts = ["uploads", "local copies", "replays", "graphs"].map(|name| gpu.get(name));
        assert_eq!(counts, [20, 20, 19, 0]);
        assert!(no_pools == 1 || gpu.get("synchronizing calls") == 0);
    }
}

#[test]
fn only_the_first_steps_are_captured() {
    let (gpu, device) = Gpu::open();
    let (kernels, sum) = (Kernels::load(&device).unwrap(), device.zeros(&[2]).unwrap());
    let mut step = GraphStep::new((0, sum), |(calls, sum), batch: &Floats| {
        *calls += 1;
        kernels.add(sum, batch)
    });
    let mut batches = counting(100, &device);
    for _ in 0..100 {
        batches.controller().limit(1);
        batches.controller().resume();
        step.run(batches.blocking_next().unwrap().unwrap()).unwrap();
        // The graphs outlast a restore.
        batches.restore(&batches.checkpoint()).unwrap();
    }
    let (calls, sum) = step.into_state();
    assert!((33..=36).contains(&calls), "{calls}");
    assert_eq!(gpu.get("replays"), 99);
    assert_eq!(
        *sum.readback().unwrap().blocking_wait().unwrap(),
        [9900.0, 10000.0]
    );
}

feedrail::sample! {
    #[derive(Clone)]
    struct Example {
        name: String,
        decoy: f32,
        value: f32,
    }
}

#[test]
fn any_batch_can_be_fixed_after_any_work_on_the_device() {
    let (gpu, device) = Gpu::open();
    let example = |value| Example {
        name: format!("{value}"),
        decoy: -1.0,
        value,
    };
    let named = numbers(40)
        .pipeline()
        .map(example)
        .batch(2)
        .collate()
        .to_device(&device);
    let total = total_of(
        &device,
        named.fixed_buffers(),
        |batch: &DeviceBatch<Example>| &batch.value,
    );
    assert_eq!(total, expected(20));

    let resident = Resident::new(numbers(40), &device)
        .unwrap()
        .in_order()
        .batches(2);
    let total = total_of(&device, resident.to_device(&device).fixed_buffers(), |x| x);
    assert_eq!(total, expected(20));

    // Steps on the way have the batch's size, or one that varies.
    let calls = AtomicUsize::new(1);
    let finish = move |ids: DeviceTensor<u16>, upload: &mut Upload<'_>| {
        upload.zeros::<u8>(&[100 * calls.fetch_add(1, SeqCst)])?;
        ids.cast::<i32>()?.cast::<f32>()
    };
    let cast = (0..40u16)
        .pipeline()
        .batch(2)
        .collate()
        .to_device(&device)
        .map_on_device(finish);
    assert_eq!(total_of(&device, cast.fixed_buffers(), |x| x), expected(20));
    assert_eq!(gpu.get("local copies"), 60);
    eventually(|| gpu.get("device bytes") == 0);
}

#[test]
fn a_graph_is_replayed_only_where_each_field_has_its_old_buffer() {
    let (_gpu, device) = Gpu::open();
    let pair = |n: f32| if n % 6.0 < 2.0 { (-1.0, n) } else { (n, -1.0) };
    let calls = AtomicUsize::new(0);
    let swap = move |(a, b): (Floats, Floats), _: &mut Upload<'_>| {
        feedrail::ok(if calls.fetch_add(1, SeqCst).is_multiple_of(3) {
            (b, a)
        } else {
            (a, b)
        })
    };
    let batches = numbers(40)
        .pipeline()
        .map(pair)
        .batch(2)
        .collate()
        .to_device(&device);
    let mut step = GraphStep::new(Total::on(&device), |total, (x, _): &(Floats, Floats)| {
        total.step(x)
    });
    for batch in batches.map_on_device(swap).fixed_buffers() {
        step.run(batch.unwrap()).unwrap();
    }
    assert_eq!(step.state().read(), expected(20));
}

#[test]
fn a_replay_waits_for_its_upload() {
    let (gpu, device) = Gpu::open();
    let mut step = GraphStep::new(Total::on(&device), Total::step);
    gpu.set("hold uploads", 1);
    for batch in all(counting(3, &device)) {
        step.run(batch).unwrap();
    }
    gpu.set("hold uploads", 0);
    assert_eq!((step.state().read(), gpu.get("replays")), (expected(3), 2));
}

#[test]
fn a_replay_waits_for_readers_of_the_state_and_they_for_it() {
    let (gpu, device) = Gpu::open();
    let side = device.cuda_stream().unwrap().fork().unwrap();
    let side_device = Device::from_stream(&side).unwrap();
    gpu.hold_compute(&side_device, true);
    let mut step = GraphStep::new(Total::on(&device), Total::step);
    let mut copies = Vec::new();
    for batch in all(counting(4, &device)) {
        step.run(batch).unwrap();
        let mut copy = side_device.zeros::<f32>(&[2]).unwrap();
        let values = step.state().values.cuda(&side).unwrap();
        side.memcpy_dtod(&values, &mut copy.cuda_mut(&side).unwrap())
            .unwrap();
        copies.push(copy.readback().unwrap());
    }
    gpu.hold_compute(&side_device, false);
    for (steps, copy) in (1..).zip(copies) {
        assert_eq!(*copy.blocking_wait().unwrap(), expected(steps));
    }
}

#[test]
fn buffers_are_not_filled_while_a_step_reads_them() {
    let (gpu, device) = Gpu::open();
    let mut step = GraphStep::new(Total::on(&device), Total::step);
    gpu.hold_compute(&device, true);
    let mut batches = counting(20, &device);
    let mut sink = DeviceSink::new(&device, |batch| step.run(batch)).depth(20);
    // The stage stops once two sets have been dropped, however deep the sink is.
    eventually(|| poll_once(sink.run(&mut batches)).is_pending() && gpu.get("replays") >= 1);
    for _ in 0..10 {
        _ = poll_once(sink.run(&mut batches));
        gpu.let_the_reactor_poll();
    }
    let uploads = gpu.get("uploads");
    gpu.hold_compute(&device, false);
    sink.blocking_run(&mut batches).unwrap();
    assert_eq!(step.state().read(), expected(20));
    assert!(uploads <= 4, "{uploads}");
}

#[test]
fn a_restore_is_exact() {
    let (_gpu, device) = Gpu::open();
    let mut step = GraphStep::new(Total::on(&device), Total::step);
    let (mut batches, mut plain) = (counting(20, &device), numbers(40).in_order().batches(2));
    plain.blocking_next().unwrap().unwrap();
    step.run(batches.blocking_next().unwrap().unwrap()).unwrap();
    batches.restore(&plain.checkpoint()).unwrap();
    for _ in 0..19 {
        batches.controller().limit(1);
        batches.controller().resume();
        step.run(batches.blocking_next().unwrap().unwrap()).unwrap();
        batches.restore(&batches.checkpoint()).unwrap();
    }
    assert_eq!(step.state().read(), expected(20));
}

#[test]
fn a_state_that_was_changed_is_captured_anew() {
    let (_gpu, device) = Gpu::open();
    let (kernels, sum) = (Kernels::load(&device).unwrap(), device.zeros(&[2]).unwrap());
    let mut step = GraphStep::new((0.0, sum), |(factor, sum), batch: &Floats| {
        kernels.add_times(sum, *factor, batch)
    });
    for (index, batch) in counting(20, &device).into_iter().enumerate() {
        if index == 10 {
            step.state_mut().0 = 1.0;
        }
        step.run(batch.unwrap()).unwrap();
    }
    let sum = step.into_state().1.readback().unwrap();
    assert_eq!(*sum.blocking_wait().unwrap(), [290.0, 300.0]);
}

#[test]
fn another_shape_is_refused_with_the_call_that_settles_it() {
    let (_gpu, on_gpu) = Gpu::open();
    for device in [Device::host(), on_gpu] {
        let short = numbers(5).in_order().batches(2).to_device(&device);
        let mut short = short.fixed_buffers().skip_errors(9);
        let (batches, error) = until_error(&mut short);
        assert_eq!((batches.len(), short.checkpoint().step()), (2, 2));
        assert_mentions(&error, &["fixed_buffers", "[[2]]", "[[1]]", "drop_last"]);

        let documents = InMemory::from_iter([8, 3, 3, 2, 7, 1].map(|len| vec![1u32; len]));
        let rows = || documents.clone().pipeline().pack(8, 0);
        let ragged = rows().batch(1).collate().to_device(&device).fixed_buffers();
        assert_mentions(&error_of(ragged), &["fixed_shapes"]);
        let even = rows().fixed_shapes(4).batch(1).collate().to_device(&device);
        assert_eq!(all(even.fixed_buffers()).len(), 3);
    }
}

#[test]
fn a_tensor_from_elsewhere_is_refused() {
    let (_gpu, device) = Gpu::open();
    let stock = Mutex::new(device.zeros::<f32>(&[2]).ok());
    let batches = numbers(2).in_order().batches(2).to_device(&device);
    let foreign =
        batches.map_on_device(move |_, _| stock.lock().unwrap().take().ok_or("none left"));
    assert_mentions(
        &error_of(foreign.fixed_buffers()),
        &["not made for this batch"],
    );
}

#[test]
fn a_step_that_differs_between_captures_is_refused() {
    for period in [None, Some(2), Some(4), Some(32)] {
        let (_gpu, device) = Gpu::open();
        let totals = [Total::on(&device), Total::on(&device)];
        let mut step = GraphStep::new((0, totals), |(calls, totals), x: &Floats| {
            *calls += 1;
            match period {
                None => totals.swap(0, 1),
                Some(period) if *calls % period == 0 => totals[0].step(x)?,
                Some(_) => {}
            }
            totals[0].step(x)
        });
        let mut batches = counting(40, &device).into_iter();
        let error = batches.find_map(|batch| step.run(batch.unwrap()).err());
        assert_mentions(&error.unwrap(), &["other work", "swaps tensors"]);
    }
}

#[test]
#[allow(unsafe_code, reason = "one step calls the driver")]
fn what_a_graph_would_miss_is_an_error_and_the_stream_carries_on() {
    type Misuse = fn(&Floats) -> Outcome;
    let misuses: [(Misuse, &str); 7] = [
        (
            |x| {
                let stream = x.device().cuda_stream()?;
                let (to, _) = x.cuda(stream)?.device_ptr(stream);
                // SAFETY: the batch has two values, and nothing else reads it.
                Ok(unsafe { memcpy_htod_async(to, &[5f32], stream.cu_stream()) }?)
            },
            "the host's memory",
        ),
        (
            |x| {
                static SLICE: Mutex<Option<CudaSlice<f32>>> = Mutex::new(None);
                let (stream, mut slice) = (x.device().cuda_stream()?, SLICE.lock().unwrap());
                let slice = slice.get_or_insert_with(|| stream.alloc_zeros(2).unwrap());
                Ok(stream.memcpy_dtod(&x.cuda(stream)?, slice)?)
            },
            "disable_event_tracking",
        ),
        (
            |x| Ok(x.device().zeros::<u8>(&[1]).map(drop)?),
            "cannot allocate",
        ),
        (|x| Ok(x.readback().map(drop)?), "between steps"),
        (|x| Ok(x.device().fence().map(drop)?), "between steps"),
        (
            |x| Ok(x.device().cuda_stream()?.synchronize()?),
            "while a graph was captured",
        ),
        (
            |x| {
                Ok(
                    x.cuda(&x.device().cuda_stream()?.context().default_stream())
                        .map(drop)?,
                )
            },
            "would leave out",
        ),
    ];
    for (misuse, cause) in misuses {
        let (_gpu, device) = Gpu::open();
        let mut step = GraphStep::new((), |(), x: &Floats| misuse(x));
        let mut outcomes = counting(2, &device)
            .into_iter()
            .map(|batch| step.run(batch?));
        outcomes.next().unwrap().unwrap();
        assert_mentions(
            &outcomes.next().unwrap().unwrap_err(),
            &[cause, &device.to_string()],
        );
        device.cuda_stream().unwrap().alloc_zeros::<u8>(1).unwrap();
        assert_eq!(total_of(&device, counting(3, &device), |x| x), expected(3));
    }
}

#[test]
fn a_panic_ends_the_capture_and_a_failed_launch_names_the_device() {
    let (gpu, device) = Gpu::open();
    let mut step = GraphStep::new(0, |calls, _: &Floats| {
        *calls += 1;
        assert_ne!(*calls, 2, "planted");
        feedrail::ok(())
    });
    let mut run =
        |batch| std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| step.run(batch)));
    let [first, second, third] = all(counting(3, &device)).try_into().unwrap();
    assert!(run(first).is_ok() && run(second).is_err());
    gpu.set("launch error", 701);
    let error = run(third).unwrap().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Device);
    assert_mentions(&error, &[&device.to_string(), "cannot launch a graph"]);
}

#[test]
fn another_threads_fence_waits_for_the_capture_to_end() {
    let (gpu, device) = Gpu::open();
    std::thread::scope(|threads| {
        let mut step = GraphStep::new(Vec::new(), |fences, _: &Floats| {
            let (calls, fence) = (
                gpu.get("calls"),
                threads.spawn(|| device.fence()?.blocking_wait()),
            );
            // The reactor's polls stand for the time in which that thread would have recorded.
            eventually(|| gpu.get("calls") > calls + 200 || fence.is_finished());
            fences.push(fence);
            feedrail::ok(())
        });
        gpu.set("hold uploads", 1);
        for batch in all(counting(2, &device)) {
            step.run(batch).unwrap();
        }
        gpu.set("hold uploads", 0);
        for fence in step.into_state() {
            fence.join().unwrap().unwrap();
        }
    });
}

#[test]
fn a_stream_that_cannot_be_captured_is_refused_at_the_first_step() {
    let gpu = Gpu::new();
    let context = cudarc::driver::CudaContext::new(gpu.0).unwrap();
    for stream in [context.default_stream(), context.per_thread_stream()] {
        let batch = all(counting(1, &Device::from_stream(&stream).unwrap())).remove(0);
        let refused = GraphStep::new((), |(), _: &Floats| feedrail::ok(())).run(batch);
        assert_mentions(&refused.unwrap_err(), &["per-thread", "Device::cuda"]);
    }
}
