//! An interpreter of PTX, for kernels whose threads are independent: it has no barriers, shared
//! memory, atomics or calls. It follows NVIDIA's "Parallel Thread Execution ISA".
//!
//! Every operand becomes a slot of 64 bits: registers, constants and symbols' addresses alike. An
//! instruction reads only as many low bits as its type has.

mod arithmetic;
mod conversion;
mod machine;
mod parser;

pub use machine::{Fault, Grid, Mapping, run};
pub use parser::parse;

type Slot = u16;
type Function = fn(u64, u64, u64, u64) -> u64;

/// They take the first slots, in this order.
const SPECIAL_REGISTERS: [&str; 4] = ["%tid", "%ntid", "%ctaid", "%nctaid"];

/// Where the other state spaces lie among generic addresses. So `cvta` changes nothing.
const CONSTANTS: u64 = 1 << 56;
const PARAMETERS: u64 = 2 << 56;
const LOCALS: u64 = 3 << 56;

#[derive(Clone, Copy, PartialEq)]
enum Space {
    Generic,
    Global,
    Parameter,
    Local,
}

/// A load or a store, of `count` values of `width` bytes.
#[derive(Clone, Copy)]
struct Transfer {
    space: Space,
    base: Slot,
    offset: i32,
    width: u8,
    is_signed: bool,
    count: u8,
    values: [Slot; 4],
}

#[derive(Clone, Copy)]
enum Instruction {
    Compute(Function, Slot, [Slot; 4]),
    Load(Transfer),
    Store(Transfer),
    /// Goes to the target if the predicate has the given value.
    Branch(Slot, bool, usize),
    /// Skips as many of the branches that follow as the slot says. There are this many.
    Switch(Slot, u32),
    ReadTimer(Slot),
    Trap,
    Return,
}

#[derive(Default)]
pub struct Kernel {
    pub name: String,
    /// The offset and size of each.
    pub parameters: Vec<(usize, usize)>,
    code: Vec<Instruction>,
    /// What the slots hold at first.
    slots: Vec<u64>,
    local_bytes: usize,
    /// The module's variables, which cannot be written.
    constants: Vec<u8>,
}
