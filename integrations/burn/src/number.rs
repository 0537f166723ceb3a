//! Which of burn's types can hold which of feedrail's numbers.

use std::any::TypeId;

use burn::tensor::{DType, bf16, f16};
use feedrail::{Element, Error, ErrorKind, Result};

/// burn's name for `T`.
pub(crate) fn dtype_of<T: Element>() -> Result<DType> {
    macro_rules! table {
        ($($type:ty => $dtype:ident,)*) => { [$((TypeId::of::<$type>(), DType::$dtype),)*] };
    }
    let fixed = table! {
        u8 => U8, u16 => U16, u32 => U32, u64 => U64,
        i8 => I8, i16 => I16, i32 => I32, i64 => I64,
        f16 => F16, bf16 => BF16, f32 => F32, f64 => F64,
    };
    let words = match usize::BITS {
        64 => table! { usize => U64, isize => I64, },
        _ => table! { usize => U32, isize => I32, },
    };
    let mut known = fixed.into_iter().chain(words);
    let found = known.find(|&(id, _)| id == TypeId::of::<T>());
    found.map(|(_, dtype)| dtype).ok_or_else(|| {
        let name = std::any::type_name::<T>();
        Error::new(ErrorKind::Config, format!("burn has no {name}"))
    })
}

/// The first of the values, of the type `from`, that a cast to `to` would change.
pub(crate) fn first_misfit(bytes: &[u8], from: DType, to: DType) -> Option<String> {
    macro_rules! scan {
        ($type:ty, $holds:ident) => {{
            let fits = |value: &$type| $holds(to, (*value).into());
            // A type that holds both extremes has the range and the digits for all between.
            if [<$type>::MIN, <$type>::MAX].iter().all(fits) {
                return None;
            }
            let mut values = bytemuck::cast_slice::<u8, $type>(bytes).iter();
            values.find(|value| !fits(value)).map(<$type>::to_string)
        }};
    }
    match from {
        _ if from == to || bytes.is_empty() => None,
        DType::U8 => scan!(u8, holds_int),
        DType::U16 => scan!(u16, holds_int),
        DType::U32 => scan!(u32, holds_int),
        DType::U64 => scan!(u64, holds_int),
        DType::I8 => scan!(i8, holds_int),
        DType::I16 => scan!(i16, holds_int),
        DType::I32 => scan!(i32, holds_int),
        DType::I64 => scan!(i64, holds_int),
        DType::F16 => scan!(f16, holds_float),
        DType::BF16 => scan!(bf16, holds_float),
        DType::F32 => scan!(f32, holds_float),
        DType::F64 => scan!(f64, holds_float),
        _ => unreachable!("`dtype_of` gives no {from:?}"),
    }
}

#[inline]
fn holds_int(dtype: DType, value: i128) -> bool {
    match dtype {
        DType::U8 => u8::try_from(value).is_ok(),
        DType::U16 => u16::try_from(value).is_ok(),
        DType::U32 => u32::try_from(value).is_ok(),
        DType::U64 => u64::try_from(value).is_ok(),
        DType::I8 => i8::try_from(value).is_ok(),
        DType::I16 => i16::try_from(value).is_ok(),
        DType::I32 => i32::try_from(value).is_ok(),
        DType::I64 => i64::try_from(value).is_ok(),
        _ => value as f64 as i128 == value && holds_float(dtype, value as f64),
    }
}

#[inline]
fn holds_float(dtype: DType, value: f64) -> bool {
    let kept = match dtype {
        DType::F16 => f16::from_f64(value).into(),
        DType::BF16 => bf16::from_f64(value).into(),
        DType::F32 | DType::Flex32 => (value as f32).into(),
        DType::F64 => value,
        _ => return false,
    };
    kept == value || value.is_nan()
}
