//! Modules and launches.
//!
//! What a kernel touches is known only once it has run, so that is when its races are found.

use std::sync::Arc;

use crate::ptx::{self, Fault, Grid, Kernel, Mapping};
use crate::world::{CHANGED, Outcome, Stamp, World, lock};

const INVALID_VALUE: i32 = 1;
const INVALID_PTX: i32 = 218;
const LAUNCH_FAILED: i64 = 719;

pub type Module = Vec<Arc<Kernel>>;

pub fn load(device: usize, text: &str) -> Outcome<Module> {
    let (parsed, mut world) = (ptx::parse(text), lock());
    world.health(device)?;
    world.devices[device].refusal("module error")?;
    let kernels = parsed.map_err(|statement| {
        eprintln!("stand-in driver: unknown instruction: {statement}");
        world.devices[device].add(&format!("refused {statement}"), 1);
        INVALID_PTX
    })?;
    world.devices[device].add("modules", 1);
    Ok(kernels.into_iter().map(Arc::new).collect())
}

#[derive(Clone)]
pub struct Launch {
    kernel: Arc<Kernel>,
    grid: Grid,
    parameters: Vec<u8>,
}

impl Launch {
    pub unsafe fn new(
        kernel: &Arc<Kernel>,
        grid: Grid,
        arguments: *const *const u8,
    ) -> Outcome<Self> {
        let fits =
            |extent: [u32; 3], most: [u32; 3]| (0..3).all(|i| (1..=most[i]).contains(&extent[i]));
        if !fits(grid.blocks, [i32::MAX as u32, 65_535, 65_535])
            || !fits(grid.threads, [1024, 1024, 64])
            || grid.threads.iter().product::<u32>() > 1024
        {
            return Err(INVALID_VALUE);
        }
        let mut parameters = Vec::new();
        for (index, &(offset, len)) in kernel.parameters.iter().enumerate() {
            parameters.resize(offset, 0);
            parameters.extend(unsafe { std::slice::from_raw_parts(*arguments.add(index), len) });
        }
        Ok(Self {
            kernel: kernel.clone(),
            grid,
            parameters,
        })
    }

    /// Runs on a thread of its own, as a kernel holds up neither the host nor other streams.
    pub fn start(self, device: usize, stamp: Stamp) {
        std::thread::spawn(move || {
            let map = |address| {
                let (start, bytes) = lock().memory.map(device, address)?;
                Ok(Mapping::new(start, bytes))
            };
            let ended = ptx::run(&self.kernel, self.grid, &self.parameters, &map);
            let mut world = lock();
            match ended.and_then(|mappings| check(&mut world, &mappings, &stamp)) {
                Ok(()) => {}
                Err(Fault::Trap) => world.devices[device].set("fault", LAUNCH_FAILED),
                Err(Fault::Violation(kind)) => _ = world.violation(device, kind),
            }
            world.finish(stamp.tick.0);
            CHANGED.notify_all();
        });
    }
}

fn check(world: &mut World, mappings: &[Mapping], stamp: &Stamp) -> Result<(), Fault> {
    for mapping in mappings {
        for (offsets, writes) in mapping.touched.iter().zip([false, true]) {
            if !offsets.is_empty() {
                let span = (mapping.start + offsets.start, offsets.len());
                world
                    .access(span, writes, stamp)
                    .map_err(Fault::Violation)?;
            }
        }
    }
    Ok(())
}
