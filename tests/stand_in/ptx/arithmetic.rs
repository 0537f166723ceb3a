//! The instructions that only compute, by their names.

#![allow(clippy::unnecessary_cast, reason = "each macro serves several types")]

use super::Function;

/// A float in a slot.
pub trait Float: Copy {
    fn of(slot: u64) -> Self;
    /// As arithmetic gives it, where a GPU has one NaN of 32 bits and keeps no payload.
    fn slot(self) -> u64;
}

impl Float for f32 {
    fn of(slot: u64) -> Self {
        Self::from_bits(slot as u32)
    }

    fn slot(self) -> u64 {
        match self.is_nan() {
            true => 0x7fff_ffff,
            false => self.to_bits().into(),
        }
    }
}

impl Float for f64 {
    fn of(slot: u64) -> Self {
        Self::from_bits(slot)
    }

    fn slot(self) -> u64 {
        self.to_bits()
    }
}

/// `name` is the whole of an opcode, such as `mul.wide.u32`.
pub fn function(name: &str) -> Option<Function> {
    let (operation, kind) = name.rsplit_once('.')?;
    Some(match (operation, kind) {
        ("mov", _) => |a, _, _, _| a,
        ("selp", _) => |a, b, p, _| if p & 1 == 1 { a } else { b },
        ("and", _) => |a, b, _, _| a & b,
        ("or", _) => |a, b, _, _| a | b,
        ("xor", _) => |a, b, _, _| a ^ b,
        ("not", _) => |a, _, _, _| !a,
        ("prmt", "b32") => permute,
        ("shf.l.wrap", "b32") => |a, b, n, _| join(a, b) << (n & 31) >> 32,
        ("shf.r.wrap", "b32") => |a, b, n, _| join(a, b) >> (n & 31),
        ("shf.l.clamp", "b32") => |a, b, n, _| join(a, b) << (n as u32).min(32) >> 32,
        ("shf.r.clamp", "b32") => |a, b, n, _| join(a, b) >> (n as u32).min(32),
        _ if operation.starts_with("cvta.") && !operation.ends_with("shared") => |a, _, _, _| a,
        (_, "u16" | "b16") => integer!(operation, u16, u32),
        (_, "u32" | "b32") => integer!(operation, u32, u64),
        (_, "u64" | "b64") => integer!(operation, u64, u128),
        (_, "s16") => integer!(operation, i16, i32),
        (_, "s32") => integer!(operation, i32, i64),
        (_, "s64") => integer!(operation, i64, i128),
        (_, "f32") => float!(operation, f32),
        (_, "f64") => float!(operation, f64),
        _ => return None,
    })
}

fn join(low: u64, high: u64) -> u64 {
    high << 32 | low & 0xffff_ffff
}

/// Each nibble picks one of eight bytes, or with its top bit that byte's sign.
fn permute(a: u64, b: u64, nibbles: u64, _: u64) -> u64 {
    let bytes = join(a, b).to_le_bytes();
    let pick = |nibble: u64| match bytes[nibble as usize & 7] {
        byte if nibble & 8 == 0 => byte,
        byte => (byte as i8 >> 7) as u8,
    };
    u32::from_le_bytes([0, 4, 8, 12].map(|at| pick(nibbles >> at))).into()
}

fn ones(count: u64) -> u64 {
    !u64::MAX.unbounded_shl(count as u32)
}

macro_rules! integer {
    ($operation:expr, $type:ty, $wide:ty) => {{
        type T = $type;
        type Wide = $wide;
        const BITS: u32 = T::BITS;
        fn product(a: u64, b: u64) -> Wide {
            a as T as Wide * b as T as Wide
        }
        match $operation {
            "add" => |a, b, _, _| a.wrapping_add(b),
            "sub" => |a, b, _, _| a.wrapping_sub(b),
            "neg" => |a, _, _, _| a.wrapping_neg(),
            "abs" => |a, _, _, _| (a as T).abs_diff(0) as u64,
            "mul.lo" => |a, b, _, _| a.wrapping_mul(b),
            "mul.hi" => |a, b, _, _| (product(a, b) >> BITS) as u64,
            "mul.wide" => |a, b, _, _| product(a, b) as u64,
            "mad.lo" => |a, b, c, _| a.wrapping_mul(b).wrapping_add(c),
            "mad.hi" => |a, b, c, _| c.wrapping_add((product(a, b) >> BITS) as u64),
            "mad.wide" => |a, b, c, _| c.wrapping_add(product(a, b) as u64),
            // What a division by zero gives is not specified.
            "div" => |a, b, _, _| match b as T {
                0 => !0,
                b => (a as T).wrapping_div(b) as u64,
            },
            "rem" => |a, b, _, _| match b as T {
                0 => !0,
                b => (a as T).wrapping_rem(b) as u64,
            },
            "min" => |a, b, _, _| (a as T).min(b as T) as u64,
            "max" => |a, b, _, _| (a as T).max(b as T) as u64,
            "shl" => |a, n, _, _| (a as T).unbounded_shl(n as u32) as u64,
            "shr" => |a, n, _, _| (a as T).unbounded_shr(n as u32) as u64,
            "clz" => |a, _, _, _| (a as T).leading_zeros().into(),
            "popc" => |a, _, _, _| (a as T).count_ones().into(),
            "brev" => |a, _, _, _| (a as T).reverse_bits() as u64,
            "bfe" => |a, at, len, _| {
                let (field, len) = ((a as T).unbounded_shr(at as u32 & 255), len as u32 & 255);
                let spare = BITS.saturating_sub(len);
                field.unbounded_shl(spare).unbounded_shr(spare) as u64
            },
            "bfi" => |field, base, at, len| {
                let place = |bits: u64| bits.unbounded_shl(at as u32 & 255);
                let mask = place(ones(len & 255));
                base & !mask | place(field) & mask
            },
            "setp.eq" => |a, b, _, _| (a as T == b as T).into(),
            "setp.ne" => |a, b, _, _| (a as T != b as T).into(),
            "setp.lt" | "setp.lo" => |a, b, _, _| ((a as T) < b as T).into(),
            "setp.le" | "setp.ls" => |a, b, _, _| (a as T <= b as T).into(),
            "setp.gt" | "setp.hi" => |a, b, _, _| (a as T > b as T).into(),
            "setp.ge" | "setp.hs" => |a, b, _, _| (a as T >= b as T).into(),
            _ => return None,
        }
    }};
}
use integer;

/// Arithmetic without `.rn` is left out on purpose: a GPU may fuse it, and then differ from the host.
macro_rules! float {
    ($operation:expr, $type:ty) => {{
        use std::cmp::Ordering::{self, *};
        type T = $type;
        const SIGN: u64 = 1 << (8 * size_of::<T>() - 1);
        fn order(a: u64, b: u64) -> Option<Ordering> {
            T::of(a).partial_cmp(&T::of(b))
        }
        match $operation {
            "add.rn" => |a, b, _, _| (T::of(a) + T::of(b)).slot(),
            "sub.rn" => |a, b, _, _| (T::of(a) - T::of(b)).slot(),
            "mul.rn" => |a, b, _, _| (T::of(a) * T::of(b)).slot(),
            "div.rn" => |a, b, _, _| (T::of(a) / T::of(b)).slot(),
            "fma.rn" => |a, b, c, _| T::of(a).mul_add(T::of(b), T::of(c)).slot(),
            "rcp.rn" => |a, _, _, _| T::of(a).recip().slot(),
            "sqrt.rn" => |a, _, _, _| T::of(a).sqrt().slot(),
            "neg" => |a, _, _, _| (-T::of(a)).slot(),
            "abs" => |a, _, _, _| T::of(a).abs().slot(),
            "copysign" => |a, b, _, _| a & SIGN | b & !SIGN,
            // Of two zeros, the negative one is less.
            "min" => |a, b, _, _| match order(a, b) {
                Some(Equal) => a | b,
                _ => T::of(a).min(T::of(b)).slot(),
            },
            "max" => |a, b, _, _| match order(a, b) {
                Some(Equal) => a & b,
                _ => T::of(a).max(T::of(b)).slot(),
            },
            "setp.eq" => |a, b, _, _| matches!(order(a, b), Some(Equal)).into(),
            "setp.ne" => |a, b, _, _| matches!(order(a, b), Some(Less | Greater)).into(),
            "setp.lt" => |a, b, _, _| matches!(order(a, b), Some(Less)).into(),
            "setp.le" => |a, b, _, _| matches!(order(a, b), Some(Less | Equal)).into(),
            "setp.gt" => |a, b, _, _| matches!(order(a, b), Some(Greater)).into(),
            "setp.ge" => |a, b, _, _| matches!(order(a, b), Some(Greater | Equal)).into(),
            "setp.equ" => |a, b, _, _| matches!(order(a, b), None | Some(Equal)).into(),
            "setp.neu" => |a, b, _, _| matches!(order(a, b), None | Some(Less | Greater)).into(),
            "setp.ltu" => |a, b, _, _| matches!(order(a, b), None | Some(Less)).into(),
            "setp.leu" => |a, b, _, _| matches!(order(a, b), None | Some(Less | Equal)).into(),
            "setp.gtu" => |a, b, _, _| matches!(order(a, b), None | Some(Greater)).into(),
            "setp.geu" => |a, b, _, _| matches!(order(a, b), None | Some(Greater | Equal)).into(),
            "setp.num" => |a, b, _, _| order(a, b).is_some().into(),
            "setp.nan" => |a, b, _, _| order(a, b).is_none().into(),
            _ => return None,
        }
    }};
}
use float;
