//! `cvt`. Its function takes a description of the conversion as its second operand, which the parser
//! supplies, so that a few functions serve every pair of types.

use std::cmp::Ordering;

use super::Function;
use super::arithmetic::Float;

#[derive(Clone, Copy)]
struct Type {
    /// `u`, `s` or `f`.
    class: u8,
    bits: u8,
}

impl Type {
    fn parse(name: &str) -> Option<Self> {
        let (class, bits) = (*name.as_bytes().first()?, name.get(1..)?.parse().ok()?);
        matches!(
            (class, bits),
            (b'u' | b's', 8 | 16 | 32 | 64) | (b'f', 32 | 64)
        )
        .then_some(Self { class, bits })
    }

    fn integer(self, slot: u64) -> i128 {
        let spare = 64 - self.bits;
        match self.class {
            b's' => ((slot << spare) as i64 >> spare).into(),
            _ => (slot << spare >> spare).into(),
        }
    }

    fn saturate(self, value: i128) -> u64 {
        let count = 1 << self.bits;
        let least = if self.class == b's' { -count / 2 } else { 0 };
        value.clamp(least, least + count - 1) as u64
    }

    fn float(self, slot: u64) -> f64 {
        match self.bits {
            32 => f32::of(slot).into(),
            _ => f64::of(slot),
        }
    }
}

/// The types, and the second letter of the rounding mode.
fn unpack(description: u64) -> (Type, Type, u8) {
    let [to, to_bits, from, from_bits, mode, ..] = description.to_le_bytes();
    let [to, from] = [(to, to_bits), (from, from_bits)].map(|(class, bits)| Type { class, bits });
    (to, from, mode)
}

/// Takes what follows `cvt.`, and gives the function and its second operand.
pub fn conversion(name: &str) -> Option<(Function, u64)> {
    let (rest, from) = name.rsplit_once('.')?;
    let (mode, to) = rest.rsplit_once('.').unwrap_or(("", rest));
    let (to, from) = (Type::parse(to)?, Type::parse(from)?);
    let function: Function = match (to.class == b'f', from.class == b'f', mode) {
        (false, false, "") => |a, description, _, _| {
            let (to, from, _) = unpack(description);
            to.integer(from.integer(a) as u64) as u64
        },
        (false, false, "sat") => |a, description, _, _| {
            let (to, from, _) = unpack(description);
            to.saturate(from.integer(a))
        },
        (false, true, "rni" | "rzi" | "rmi" | "rpi") => float_to_integer,
        (true, false, "rn" | "rz" | "rm" | "rp") => integer_to_float,
        (true, true, "") if to.bits >= from.bits => float_to_float,
        (true, true, "rn" | "rz" | "rm" | "rp") if to.bits < from.bits => float_to_float,
        (true, true, "rni" | "rzi" | "rmi" | "rpi") if to.bits == from.bits => {
            |a, description, _, _| match unpack(description) {
                (to, from, mode) if to.bits == 32 => (whole(from.float(a), mode) as f32).slot(),
                (_, from, mode) => whole(from.float(a), mode).slot(),
            }
        }
        _ => return None,
    };
    let mode = mode.as_bytes().get(1).copied().unwrap_or(b'n');
    let description = [to.class, to.bits, from.class, from.bits, mode, 0, 0, 0];
    Some((function, u64::from_le_bytes(description)))
}

fn whole(value: f64, mode: u8) -> f64 {
    match mode {
        b'z' => value.trunc(),
        b'm' => value.floor(),
        b'p' => value.ceil(),
        _ => value.round_ties_even(),
    }
}

fn float_to_integer(a: u64, description: u64, _: u64, _: u64) -> u64 {
    let (to, from, mode) = unpack(description);
    match from.float(a) {
        value if !value.is_nan() => to.saturate(whole(value, mode) as i128),
        _ if from.bits == 64 || to.bits == 64 => to.integer(1 << (to.bits - 1)) as u64,
        _ => 0,
    }
}

/// Moves the nearest float by a step, if it lies on the wrong `side` of the exact value.
fn directed(nearest: u64, is_negative: bool, side: Option<Ordering>, mode: u8) -> u64 {
    let outwards = if is_negative { -1 } else { 1 };
    let step = match (mode, side, is_negative) {
        (b'm', Some(Ordering::Greater), _) | (b'z', Some(Ordering::Greater), false) => -outwards,
        (b'p', Some(Ordering::Less), _) | (b'z', Some(Ordering::Less), true) => outwards,
        _ => 0,
    };
    nearest.wrapping_add_signed(step)
}

fn integer_to_float(a: u64, description: u64, _: u64, _: u64) -> u64 {
    let (to, from, mode) = unpack(description);
    let exact = from.integer(a);
    // The casts of 64 bits are single instructions.
    let nearest = match (to.bits, i64::try_from(exact)) {
        (32, Ok(value)) => (value as f32).slot(),
        (32, _) => (a as f32).slot(),
        (_, Ok(value)) => (value as f64).slot(),
        _ => (a as f64).slot(),
    };
    let side = (mode != b'n').then(|| (to.float(nearest) as i128).cmp(&exact));
    directed(nearest, exact < 0, side, mode)
}

fn float_to_float(a: u64, description: u64, _: u64, _: u64) -> u64 {
    let (to, from, mode) = unpack(description);
    let exact = from.float(a);
    let nearest = match to.bits {
        32 => (exact as f32).slot(),
        _ => exact.slot(),
    };
    let side = to.float(nearest).partial_cmp(&exact);
    directed(nearest, exact.is_sign_negative(), side, mode)
}
