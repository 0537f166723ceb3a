//! The driver's entry points. Every handle is a number.

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, MutexGuard};

use crate::graphs::{self, Graph, Node};
use crate::kernels::{Launch, Module};
use crate::ptx::{Grid, Kernel};
use crate::world::{DEVICES, Kind, Operation, Outcome, Point, World, lock, synchronize, wait_out};
use crate::{exit, kernels};

const INVALID_VALUE: i32 = 1;
const OUT_OF_MEMORY: i32 = 2;
const INVALID_DEVICE: i32 = 101;
const INVALID_CONTEXT: i32 = 201;
const NOT_FOUND: i32 = 500;
const NOT_READY: i32 = 600;

thread_local! {
    /// A context is its device's ordinal plus one.
    static CONTEXT: Cell<usize> = const { Cell::new(0) };
}

fn current() -> Outcome<usize> {
    let device = CONTEXT.get().checked_sub(1).ok_or(INVALID_CONTEXT)?;
    count(device, "calls");
    Ok(device)
}

fn count(device: usize, name: &str) {
    lock().devices[device].add(name, 1);
}

fn submit(handle: usize, operation: Operation, after: Option<Point>) -> Outcome<Point> {
    let (device, mut world) = (current()?, lock());
    let stream = world.stream(device, handle)?;
    world.submit(stream, operation, after.into_iter().collect())
}

/// Locks the world, and finds the stream with this handle.
fn stream_of(handle: usize) -> Outcome<(MutexGuard<'static, World>, usize)> {
    let (device, mut world) = (current()?, lock());
    world.stream(device, handle).map(|stream| (world, stream))
}

/// Submits work that a graph can hold, unless the stream captures it.
fn capturable(
    handle: usize,
    ends: Option<[u32; 2]>,
    submit: impl Fn(usize) -> Outcome + Send + Sync + 'static,
) -> Outcome {
    let submit = Arc::new(submit);
    let ((mut world, stream), node) = (stream_of(handle)?, Node { submit, ends });
    if world.captures.add(stream, &node)? {
        return Ok(());
    }
    drop(world);
    (node.submit)(handle)
}

fn unsafe_call() -> Outcome {
    let device = current()?;
    lock().captures.unsafe_call(device)
}

fn synchronize_device() -> Outcome {
    let (device, mut world) = (current()?, lock());
    let streams = (0..world.streams.len()).filter(|&id| world.streams[id].device == device);
    let streams: Vec<_> = streams.collect();
    streams
        .iter()
        .try_for_each(|&id| world.outside_captures(id))?;
    let tails = streams.into_iter().map(|id| world.tail(id)).collect();
    drop(world);
    synchronize(device, tails)
}

/// The device's free bytes, and all of them.
fn room(world: &World, device: usize) -> (usize, usize) {
    let [held, capacity] = ["device bytes", "capacity"].map(|name| world.devices[device].get(name));
    let capacity = if capacity == 0 { 4 << 30 } else { capacity };
    ((capacity - held).max(0) as usize, capacity as usize)
}

fn allocate(len: usize, stream: Option<usize>) -> Outcome<usize> {
    let (device, mut world) = (current()?, lock());
    world.health(device)?;
    match stream {
        Some(handle) => world
            .stream(device, handle)
            .and_then(|id| world.outside_captures(id))?,
        None => world.captures.unsafe_call(device)?,
    }
    match len {
        0 => return Err(INVALID_VALUE),
        _ if len > room(&world, device).0 => return Err(OUT_OF_MEMORY),
        _ => world.devices[device].add("device bytes", len as i64),
    }
    let address = world.memory.allocate(device, len, false);
    drop(world);
    let accesses = vec![((address, len), true)];
    match stream {
        Some(stream) => {
            _ = submit(
                stream,
                Operation {
                    accesses,
                    ..Operation::default()
                },
                None,
            )?
        }
        None => count(device, "synchronizing calls"),
    }
    Ok(address)
}

/// Frees at once. A real driver may wait for the device first, and this one reports it.
fn free(address: usize, counter: &str) -> Outcome {
    let (device, mut world) = (current()?, lock());
    world.captures.unsafe_call(device)?;
    world.devices[device].add("synchronizing calls", 1);
    if world.devices[device].get("collective") != 0 {
        return Err(world.violation(device, "deadlock with a collective"));
    }
    let region = world.memory.remove(address).ok_or(INVALID_VALUE)?;
    world.devices[region.device].add(counter, -(region.bytes.len() as i64));
    match region.is_in_use(&world.observed) && world.health(device).is_ok() {
        true => Err(world.violation(device, "use after free")),
        false => Ok(()),
    }
}

fn copy(hold: &'static str, to: usize, from: usize, len: usize, stream: usize) -> Outcome {
    let submit = move |stream| submit_copy(hold, to, from, len, stream);
    // Such a copy waits for the stream.
    let is_blocking = lock().memory.is_pageable(to);
    if is_blocking {
        submit(stream)
    } else {
        let ends = ["hold uploads", "hold downloads"].map(|host| if hold == host { 1 } else { 2 });
        capturable(stream, Some(ends), submit)
    }
}

fn submit_copy(hold: &'static str, to: usize, from: usize, len: usize, stream: usize) -> Outcome {
    let (device, mut world) = (current()?, lock());
    let [to_pageable, from_pageable] = [to, from].map(|address| world.memory.is_pageable(address));
    world.devices[device].add("pageable copies", (to_pageable || from_pageable).into());
    world.devices[device].add(&hold.replace("hold ", ""), 1);
    if hold == "hold uploads" {
        world.devices[device].add("uploaded bytes", len as i64);
    }
    let accesses = [(to, true, to_pageable), (from, false, from_pageable)];
    let accesses = accesses.iter().filter(|(.., is_pageable)| !is_pageable);
    let accesses = accesses
        .map(|&(address, writes, _)| ((address, len), writes))
        .collect();
    let host = move |address: usize| std::ptr::with_exposed_provenance_mut::<u8>(address);
    let snapshot = (hold == "hold uploads")
        .then(|| unsafe { std::slice::from_raw_parts(host(from), len) }.to_vec());
    drop(world);
    let action = move |world: &mut World| {
        let bytes = match snapshot {
            Some(snapshot) if from_pageable || snapshot == world.memory.bytes((from, len)) => {
                snapshot
            }
            Some(_) => {
                world.violation(device, "changed in flight");
                return;
            }
            None => world.memory.bytes((from, len)).to_vec(),
        };
        let out = match to_pageable {
            true => unsafe { std::slice::from_raw_parts_mut(host(to), len) },
            false => world.memory.bytes((to, len)),
        };
        if out.len() == bytes.len() {
            out.copy_from_slice(&bytes);
        }
    };
    let operation = Operation {
        hold,
        accesses,
        action: Some(Box::new(action)),
        ..Operation::default()
    };
    let copied = submit(stream, operation, None)?;
    if to_pageable {
        synchronize(device, vec![copied])
    } else {
        Ok(())
    }
}

fn recorded(event: usize) -> Outcome<(usize, Option<Point>)> {
    lock().events.get(&event).cloned().ok_or(INVALID_VALUE)
}

fn text(pointer: *const c_char) -> String {
    unsafe { CStr::from_ptr(pointer) }
        .to_string_lossy()
        .into_owned()
}

macro_rules! entry_points {
    ($(fn $name:ident($($argument:ident: $type:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe, clippy::redundant_closure_call)]
        unsafe extern "C" fn $name($($argument: $type),*) -> i32 {
            let _call = exit::Call::begin(stringify!($name));
            (|| -> Outcome { unsafe { $body }; Ok(()) })().err().unwrap_or(0)
        }
    )*};
}

entry_points! {
    fn cuInit(_flags: u32) {
        exit::register_teardown();
        count(0, "attempts to start");
        drop(wait_out(0, "hold start"));
        std::env::var("STAND_IN_INIT").map_or(Ok(()), |code| Err(code.parse::<i32>().unwrap()))?
    }
    fn cuGetErrorString(_code: i32, out: *mut *const c_char) { *out = c"see the name".as_ptr() }
    fn cuDeviceGetCount(out: *mut i32) {
        count(0, "attempts to count");
        drop(wait_out(0, "hold count"));
        *out = DEVICES as i32
    }
    fn cuDeviceGet(out: *mut i32, ordinal: i32) {
        *out = Some(ordinal).filter(|&n| (n as usize) < DEVICES).ok_or(INVALID_DEVICE)?
    }
    fn cuDeviceGetName(out: *mut u8, _len: i32, _device: i32) { out.copy_from(c"stand-in".as_ptr().cast(), 9) }
    fn cuDeviceGetAttribute(out: *mut i32, attribute: i32, device: i32) {
        const MULTIPROCESSORS: i32 = 16;
        const HAS_POOLS: i32 = 115;
        *out = match attribute {
            MULTIPROCESSORS => 2,
            HAS_POOLS => (lock().devices[device as usize].get("no pools") == 0).into(),
            _ => return Err(INVALID_VALUE),
        }
    }
    fn cuDevicePrimaryCtxRetain(out: *mut usize, device: i32) {
        count(device as usize, "contexts");
        *out = device as usize + 1
    }
    fn cuDevicePrimaryCtxRelease_v2(_device: i32) {}
    fn cuCtxGetCurrent(out: *mut usize) { *out = CONTEXT.get() }
    fn cuCtxSetCurrent(context: usize) { CONTEXT.set(context) }
    fn cuCtxSynchronize() { synchronize_device()? }
    fn cuThreadExchangeStreamCaptureMode(mode: *mut u32) { *mode = graphs::MODE.replace(*mode) }

    fn cuStreamCreate(out: *mut usize, _flags: u32) {
        let device = current()?;
        *out = lock().new_stream(device, Kind::NonBlocking)
    }
    fn cuStreamDestroy_v2(_stream: usize) {}
    fn cuStreamSynchronize(stream: usize) {
        unsafe_call()?;
        synchronize(current()?, vec![submit(stream, Operation::default(), None)?])?
    }
    fn cuStreamWaitEvent(stream: usize, event: usize, _flags: u32) {
        let (point, (mut world, id)) = (recorded(event)?.1, stream_of(stream)?);
        if !world.captures.wait(id, event, point.is_some())? {
            world.submit(id, Operation::default(), point.into_iter().collect())?;
        }
    }

    fn cuStreamBeginCapture_v2(stream: usize, mode: u32) {
        let (mut world, id) = stream_of(stream)?;
        world.begin_capture(id, mode)?
    }
    fn cuStreamIsCapturing(stream: usize, out: *mut u32) {
        let (mut world, id) = stream_of(stream)?;
        *out = world.captures.status(id)
    }
    fn cuStreamEndCapture(stream: usize, out: *mut *mut Graph) {
        let (mut world, id) = stream_of(stream)?;
        *out = std::ptr::null_mut();
        *out = Box::into_raw(Box::new(world.end_capture(id)?))
    }
    fn cuGraphGetNodes(graph: &Graph, nodes: *mut *const Node, count: &mut usize) {
        for (index, node) in graph.iter().enumerate().take(if nodes.is_null() { 0 } else { *count }) {
            *nodes.add(index) = node;
        }
        *count = graph.len()
    }
    // It calls a memset a kernel.
    fn cuGraphNodeGetType(node: &Node, out: *mut u32) { *out = node.ends.is_some().into() }
    // It fills only the two types of memory, which lie at the bytes 32 and 120.
    fn cuGraphMemcpyNodeGetParams(node: &Node, out: *mut u32) {
        [*out.add(8), *out.add(30)] = node.ends.ok_or(INVALID_VALUE)?
    }
    fn cuGraphInstantiateWithFlags(out: *mut *mut (usize, Graph), graph: &Graph, _flags: u64) {
        let device = current()?;
        count(device, "graphs");
        *out = Box::into_raw(Box::new((device, graph.clone())))
    }
    fn cuGraphLaunch(instance: &(usize, Graph), stream: usize) {
        let device = current()?;
        if device != instance.0 {
            return Err(lock().violation(device, "wrong context"));
        }
        lock().devices[device].refusal("launch error")?;
        submit(stream, Operation::default(), None)?;
        count(device, "replays");
        instance.1.iter().try_for_each(|node| (node.submit)(stream))?
    }
    fn cuGraphDestroy(graph: *mut Graph) { drop(Box::from_raw(graph)) }
    fn cuGraphExecDestroy(instance: *mut (usize, Graph)) {
        lock().devices[Box::from_raw(instance).0].add("graphs", -1)
    }

    fn cuEventCreate(out: *mut usize, _flags: u32) {
        static NEXT: AtomicUsize = AtomicUsize::new(1);
        let (device, mut world) = (current()?, lock());
        world.health(device)?;
        world.devices[device].add("events", 1);
        *out = NEXT.fetch_add(1, Ordering::Relaxed);
        world.events.insert(*out, (device, None))
    }
    fn cuEventDestroy_v2(event: usize) {
        let mut world = lock();
        let (device, _) = world.events.remove(&event).ok_or(INVALID_VALUE)?;
        world.devices[device].add("events", -1)
    }
    fn cuEventRecord(event: usize, stream: usize) {
        let device = current()?;
        if recorded(event)?.0 != device {
            return Err(lock().violation(device, "wrong context"));
        }
        if lock().devices[device].count_down("fail record") {
            return Err(OUT_OF_MEMORY);
        }
        let (mut world, id) = stream_of(stream)?;
        if !world.captures.record(id, event)? {
            let point = world.submit(id, Operation::default(), Vec::new())?;
            world.events.insert(event, (device, Some(point)));
        }
    }
    fn cuEventQuery(event: usize) {
        let ((device, point), mut world) = (recorded(event)?, lock());
        world.devices[device].add("calls", 1);
        world.devices[device].add("queries that could break a capture", (graphs::MODE.get() != graphs::RELAXED).into());
        world.captures.ask(event)?;
        world.captures.unsafe_call(device)?;
        world.health(device)?;
        if !point.map_or(Ok(true), |point| world.observe(&point))? {
            return Err(NOT_READY);
        }
    }
    fn cuEventSynchronize(event: usize) {
        let (device, point) = recorded(event)?;
        lock().captures.ask(event)?;
        lock().captures.unsafe_call(device)?;
        synchronize(device, point.into_iter().collect())?
    }

    fn cuMemPoolCreate(out: *mut usize, properties: *const [i32; 4]) {
        if *properties != [1, 0, 1, current()? as i32] {
            return Err(INVALID_VALUE);
        }
        *out = CONTEXT.get()
    }
    fn cuMemPoolSetAttribute(_pool: usize, _attribute: u32, _value: usize) {}
    fn cuMemPoolSetAccess(pool: usize, _map: usize, _count: usize) {
        Err(lock().violation(pool - 1, "pool access, which breaks peer copies"))?
    }
    fn cuMemGetInfo_v2(free: *mut usize, total: *mut usize) {
        let device = current()?;
        (*free, *total) = room(&lock(), device)
    }
    fn cuMemAlloc_v2(out: *mut usize, len: usize) { *out = allocate(len, None)? }
    fn cuMemAllocAsync(out: *mut usize, len: usize, stream: usize) { *out = allocate(len, Some(stream))? }
    fn cuMemAllocFromPoolAsync(out: *mut usize, len: usize, _pool: usize, stream: usize) {
        *out = allocate(len, Some(stream))?
    }
    fn cuMemFree_v2(address: usize) { free(address, "device bytes")? }
    fn cuMemFreeAsync(address: usize, stream: usize) {
        let (device, len) = (current()?, lock().memory.live(address).map(|region| region.bytes.len()));
        let len = len.ok_or_else(|| lock().violation(device, "use after free"))?;
        lock().devices[device].refusal("pool free error")?;
        let action = Box::new(move |world: &mut World| {
            world.memory.remove(address);
            world.devices[device].add("device bytes", -(len as i64));
        });
        let accesses = vec![((address, len), true)];
        submit(stream, Operation { accesses, action: Some(action), ..Operation::default() }, None)?;
        lock().memory.live(address).into_iter().for_each(|region| region.is_freed = true)
    }
    fn cuMemHostAlloc(out: *mut usize, len: usize, _flags: u32) {
        let device = current()?;
        unsafe_call()?;
        count(device, "attempts to pin");
        let mut world = wait_out(device, "hold pinning");
        if world.devices[device].get("no pinning") != 0 {
            return Err(OUT_OF_MEMORY);
        }
        world.devices[device].add("pinned allocations", 1);
        world.devices[device].add("pinned bytes", len as i64);
        *out = world.memory.allocate(device, len, true)
    }
    fn cuMemFreeHost(address: usize) { free(address, "pinned bytes")? }

    fn cuMemcpyHtoDAsync_v2(to: usize, from: usize, len: usize, stream: usize) {
        copy("hold uploads", to, from, len, stream)?
    }
    fn cuMemcpyDtoHAsync_v2(to: usize, from: usize, len: usize, stream: usize) {
        copy("hold downloads", to, from, len, stream)?
    }
    fn cuMemcpyDtoDAsync_v2(to: usize, from: usize, len: usize, stream: usize) {
        copy("hold local copies", to, from, len, stream)?
    }
    fn cuMemcpyPeerAsync(to: usize, _ours: usize, from: usize, _theirs: usize, len: usize, stream: usize) {
        copy("hold peers", to, from, len, stream)?
    }
    fn cuMemsetD8Async(to: usize, byte: u8, len: usize, stream: usize) {
        capturable(stream, None, move |stream| {
            let action = Box::new(move |world: &mut World| world.memory.bytes((to, len)).fill(byte));
            let accesses = vec![((to, len), true)];
            submit(stream, Operation { accesses, action: Some(action), ..Operation::default() }, None).map(drop)
        })?
    }

    fn cuModuleLoadData(out: *mut *mut Module, ptx: *const c_char) {
        *out = Box::into_raw(Box::new(kernels::load(current()?, &text(ptx))?))
    }
    fn cuModuleUnload(module: *mut Module) { drop(Box::from_raw(module)) }
    fn cuModuleGetFunction(out: *mut *const Arc<Kernel>, module: &Module, name: *const c_char) {
        *out = module.iter().find(|kernel| kernel.name == text(name)).ok_or(NOT_FOUND)?
    }
    fn cuLaunchKernel(
        kernel: &Arc<Kernel>, x: u32, y: u32, z: u32, block_x: u32, block_y: u32, block_z: u32,
        _shared: u32, stream: usize, arguments: *const *const u8, _extra: usize
    ) {
        let (device, grid) = (current()?, Grid { blocks: [x, y, z], threads: [block_x, block_y, block_z] });
        lock().devices[device].refusal("launch error")?;
        let launch = Launch::new(kernel, grid, arguments)?;
        count(device, "launches");
        count(device, &format!("launches of {}", kernel.name));
        capturable(stream, None, move |stream| {
            let launch = Some(launch.clone());
            submit(stream, Operation { hold: "hold launches", launch, ..Operation::default() }, None).map(drop)
        })?
    }
}
