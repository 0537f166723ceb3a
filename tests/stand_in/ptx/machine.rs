//! Runs a kernel's threads, one after another, and checks each access.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::{CONSTANTS, Instruction, Kernel, LOCALS, PARAMETERS, Slot, Space, Transfer};
use crate::memory::Bytes;

/// How far apart two readings of `%globaltimer` are, so that a kernel which spins leaves the core free.
const TIMER_STEP: Duration = Duration::from_micros(100);

#[derive(Clone, Copy)]
pub struct Grid {
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
}

pub enum Fault {
    Trap,
    Violation(&'static str),
}

/// An allocation that a launch has used, and the offsets that enclose what it read and wrote there.
pub struct Mapping {
    pub start: usize,
    bytes: Arc<Bytes>,
    pub touched: [Range<usize>; 2],
}

impl Mapping {
    pub fn new(start: usize, bytes: Arc<Bytes>) -> Self {
        let touched = [(); 2].map(|()| bytes.len()..0);
        Self {
            start,
            bytes,
            touched,
        }
    }
}

/// Finds the allocation that holds an address, or names the violation.
type Map<'a> = &'a dyn Fn(usize) -> Result<Mapping, &'static str>;

struct Spaces<'a> {
    constants: Vec<u8>,
    parameters: Vec<u8>,
    locals: Vec<u8>,
    mappings: Vec<Mapping>,
    map: Map<'a>,
}

/// There are as many as a `Slot` can name, so no index needs a check.
type Slots = [u64; 1 << Slot::BITS];

pub fn run(
    kernel: &Kernel,
    grid: Grid,
    parameters: &[u8],
    map: Map,
) -> Result<Vec<Mapping>, Fault> {
    let mut slots: Box<Slots> = vec![0; 1 << Slot::BITS].try_into().unwrap();
    slots[..kernel.slots.len()].copy_from_slice(&kernel.slots);
    let mut spaces = Spaces {
        constants: kernel.constants.clone(),
        parameters: parameters.to_vec(),
        locals: vec![0xcd; kernel.local_bytes],
        mappings: Vec::new(),
        map,
    };
    slots[3..6].copy_from_slice(&grid.threads.map(u64::from));
    slots[9..12].copy_from_slice(&grid.blocks.map(u64::from));
    let threads: Vec<_> = backwards(grid.threads).collect();
    for block in backwards(grid.blocks) {
        slots[6..9].copy_from_slice(&block);
        for thread in &threads {
            slots[..3].copy_from_slice(thread);
            run_thread(&kernel.code, &mut slots, &mut spaces)?;
        }
    }
    Ok(spaces.mappings)
}

/// A GPU promises no order, so a kernel that needs the order of a host's loop should fail here.
fn backwards(extent: [u32; 3]) -> impl Iterator<Item = [u64; 3]> {
    let [x, y, z] = extent.map(u64::from);
    (0..x * y * z)
        .rev()
        .map(move |n| [n % x, n / x % y, n / x / y])
}

fn run_thread(code: &[Instruction], slots: &mut Slots, spaces: &mut Spaces) -> Result<(), Fault> {
    let mut next = 0;
    loop {
        let instruction = &code[next];
        next += 1;
        let get = |slot: Slot| slots[usize::from(slot)];
        match *instruction {
            Instruction::Compute(function, result, [a, b, c, d]) => {
                slots[usize::from(result)] = function(get(a), get(b), get(c), get(d));
            }
            Instruction::Load(ref load) => {
                let mut from = spaces.locate(load, get(load.base), false)?;
                let spare = if load.is_signed {
                    64 - 8 * load.width
                } else {
                    0
                };
                for &slot in &load.values[..load.count.into()] {
                    let value = unsafe { read(from, load.width) };
                    slots[usize::from(slot)] = ((value << spare) as i64 >> spare) as u64;
                    from = from.wrapping_add(load.width.into());
                }
            }
            Instruction::Store(ref store) => {
                let mut to = spaces.locate(store, get(store.base), true)?;
                for &slot in &store.values[..store.count.into()] {
                    unsafe { write(to, store.width, get(slot)) };
                    to = to.wrapping_add(store.width.into());
                }
            }
            Instruction::Branch(predicate, when, target) => {
                if (get(predicate) & 1 == 1) == when {
                    next = target;
                }
            }
            Instruction::Switch(index, len) => match get(index) as u32 {
                index if index < len => next += index as usize,
                _ => return Err(Fault::Violation("out of bounds")),
            },
            Instruction::ReadTimer(result) => {
                std::thread::sleep(TIMER_STEP);
                let now = SystemTime::UNIX_EPOCH.elapsed().unwrap();
                slots[usize::from(result)] = now.as_nanos() as u64;
            }
            Instruction::Trap => return Err(Fault::Trap),
            Instruction::Return => return Ok(()),
        }
    }
}

unsafe fn read(from: *mut u8, width: u8) -> u64 {
    unsafe {
        match width {
            1 => from.read().into(),
            2 => from.cast::<u16>().read_unaligned().into(),
            4 => from.cast::<u32>().read_unaligned().into(),
            _ => from.cast::<u64>().read_unaligned(),
        }
    }
}

unsafe fn write(to: *mut u8, width: u8, value: u64) {
    unsafe {
        match width {
            1 => to.write(value as u8),
            2 => to.cast::<u16>().write_unaligned(value as u16),
            4 => to.cast::<u32>().write_unaligned(value as u32),
            _ => to.cast::<u64>().write_unaligned(value),
        }
    }
}

impl Spaces<'_> {
    /// Where the host holds all that `transfer` touches.
    #[inline(always)]
    fn locate(&mut self, transfer: &Transfer, base: u64, writes: bool) -> Result<*mut u8, Fault> {
        const WINDOW: u64 = CONSTANTS - 1;
        let address = base.wrapping_add_signed(transfer.offset.into());
        let len = usize::from(transfer.width * transfer.count);
        if address as usize & (len - 1) != 0 {
            return Err(Fault::Violation("misaligned"));
        }
        let bytes = match (address & !WINDOW, transfer.space) {
            (PARAMETERS, Space::Parameter | Space::Generic) if !writes => &mut self.parameters,
            (CONSTANTS, Space::Global | Space::Generic) if !writes => &mut self.constants,
            (LOCALS, Space::Local | Space::Generic) => &mut self.locals,
            (PARAMETERS | CONSTANTS | LOCALS, _) | (_, Space::Parameter | Space::Local) => {
                return Err(Fault::Violation("wrong state space"));
            }
            _ => {
                return self
                    .global(address as usize, len, writes)
                    .map_err(Fault::Violation);
            }
        };
        let offset = (address & WINDOW) as usize;
        let bytes = bytes.get_mut(offset..offset + len);
        Ok(bytes.ok_or(Fault::Violation("out of bounds"))?.as_mut_ptr())
    }

    #[inline(always)]
    fn global(
        &mut self,
        address: usize,
        len: usize,
        writes: bool,
    ) -> Result<*mut u8, &'static str> {
        let holds = |mapping: &Mapping| address.wrapping_sub(mapping.start) < mapping.bytes.len();
        let known = self.mappings.iter().position(holds);
        let index = known.unwrap_or(self.mappings.len());
        if known.is_none() {
            self.mappings.push((self.map)(address)?);
        }
        let mapping = &mut self.mappings[index];
        let offset = address - mapping.start;
        if offset + len > mapping.bytes.len() {
            return Err("out of bounds");
        }
        let touched = &mut mapping.touched[usize::from(writes)];
        *touched = touched.start.min(offset)..touched.end.max(offset + len);
        Ok(mapping.bytes.as_ptr().wrapping_add(offset))
    }
}
