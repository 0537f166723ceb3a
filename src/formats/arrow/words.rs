//! Casts an Arrow column to the words of a slice.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_buffer::{Buffer, ScalarBuffer};
use arrow_schema::DataType;
use arrow_select::nullif::nullif;

use super::message::damaged;
use crate::error::Result;
use crate::formats::tensors::{Cast, NULL, Value, Words};

/// The column or field that `path` leads to. It is null wherever a struct around it is.
pub(super) fn leaf(batch: &RecordBatch, path: &[usize]) -> Result<ArrayRef> {
    let field_of = |outer: ArrayRef, &index: &usize| {
        let inner = outer.as_struct().column(index);
        match outer.nulls() {
            Some(_) if inner.data_type().is_null() => Ok(inner.clone()),
            Some(nulls) => nullif(inner, &(!nulls.inner()).into()).map_err(damaged),
            None => Ok(inner.clone()),
        }
    };
    path[1..]
        .iter()
        .try_fold(batch.column(path[0]).clone(), field_of)
}

/// For a column of lists, their values, and where each list starts in them and the last one ends.
pub(super) fn entries(column: &ArrayRef) -> Option<(ArrayRef, Vec<usize>)> {
    let (values, offsets): (_, Vec<usize>) = match *column.data_type() {
        DataType::List(_) => {
            let lists = column.as_list::<i32>();
            (
                lists.values(),
                lists.offsets().iter().map(|&at| at as usize).collect(),
            )
        }
        DataType::LargeList(_) => {
            let lists = column.as_list::<i64>();
            (
                lists.values(),
                lists.offsets().iter().map(|&at| at as usize).collect(),
            )
        }
        DataType::FixedSizeList(_, len) => {
            let offsets = (0..=column.len()).map(|row| row * len as usize);
            (column.as_fixed_size_list().values(), offsets.collect())
        }
        _ => return None,
    };
    let (first, end) = (offsets[0], offsets[column.len()]);
    let offsets = offsets.into_iter().map(|at| at - first);
    Some((values.slice(first, end - first), offsets.collect()))
}

/// The bytes of a column of numbers, if they are those of its words.
pub(super) fn as_words<'a>(column: &'a ArrayRef, cast: &Cast) -> Option<&'a Buffer> {
    fn kept<'a, T: ArrowPrimitiveType>(column: &'a ArrayRef, cast: &Cast) -> Option<&'a Buffer> {
        let numbers = column.as_primitive_opt::<T>()?;
        (numbers.null_count() == 0 && cast.keeps::<T::Native>()).then(|| numbers.values().inner())
    }
    let usual = [
        kept::<Float32Type>,
        kept::<Float64Type>,
        kept::<Int32Type>,
        kept::<Int64Type>,
    ];
    usual.iter().find_map(|kept| kept(column, cast))
}

/// Puts a plain column into `out`, in place of what that holds.
pub(super) fn to_words(column: &ArrayRef, cast: &Cast, out: &mut Words) {
    out.clear();
    let Some((values, offsets)) = entries(column) else {
        return append(column, cast, out);
    };
    if let DataType::List(_) | DataType::LargeList(_) | DataType::FixedSizeList(..) =
        values.data_type()
    {
        return flatten(column, (&values, &offsets), cast, out);
    }
    // A list that is null may still have values, which do not count.
    let (mut row, mut faults) = (0, Vec::new());
    while row < column.len() {
        let run = (row..column.len())
            .take_while(|&row| column.is_valid(row))
            .count();
        let (rows, len) = (&offsets[row..=row + run], out.words.len());
        out.starts
            .extend(rows[..run].iter().map(|at| len + at - rows[0]));
        append(&values.slice(rows[0], rows[run] - rows[0]), cast, out);
        let row_of = |at: usize| row + rows.partition_point(|&start| start <= rows[0] + at) - 1;
        faults.extend(out.faults.drain(..).map(|(at, cause)| (row_of(at), cause)));
        if row + run < column.len() {
            out.starts.push(out.words.len());
        }
        row += run + 1;
    }
    out.faults = faults;
}

/// Joins the inner lists of each row, for a column of lists of lists that has these `entries`.
fn flatten(
    column: &ArrayRef,
    (lists, offsets): (&ArrayRef, &[usize]),
    cast: &Cast,
    out: &mut Words,
) {
    let mut inner = Words::new(cast);
    to_words(lists, cast, &mut inner);
    inner.starts.push(inner.words.len());
    for (row, ends) in offsets.windows(2).enumerate() {
        out.starts.push(out.words.len());
        if column.is_valid(row) {
            let values = inner.starts[ends[0]]..inner.starts[ends[1]];
            out.words.extend_from(&inner.words, values);
        }
    }
    let row_of = |list: usize| offsets.partition_point(|&start| start <= list) - 1;
    let faults = (inner.faults.into_iter()).map(|(list, cause)| (row_of(list), cause));
    (out.faults).extend(faults.filter(|&(row, _)| column.is_valid(row)));
}

/// Adds the words of `array`, and its faults by their indices in it.
fn append(array: &ArrayRef, cast: &Cast, out: &mut Words) {
    out.words.reserve(array.len());
    macro_rules! numbers {
        ($type:ty, $value:path) => {{
            let values = array.as_primitive::<$type>().values();
            convert_numbers(array, cast, out, values, |number| $value(number.into()))
        }};
    }
    macro_rules! texts {
        ($texts:expr) => {{
            let texts = $texts;
            convert(array, cast, out, |at| Value::Text(texts.value(at).as_ref()))
        }};
    }
    match *array.data_type() {
        DataType::Int8 => numbers!(Int8Type, Value::Signed),
        DataType::Int16 => numbers!(Int16Type, Value::Signed),
        DataType::UInt8 => numbers!(UInt8Type, Value::Unsigned),
        DataType::UInt16 => numbers!(UInt16Type, Value::Unsigned),
        DataType::UInt32 => numbers!(UInt32Type, Value::Unsigned),
        DataType::UInt64 => numbers!(UInt64Type, Value::Unsigned),
        DataType::Float16 => numbers!(Float16Type, Value::Float),
        DataType::Float32 => numbers!(Float32Type, Value::Float),
        DataType::Float64 => numbers!(Float64Type, Value::Float),
        DataType::Utf8 => texts!(array.as_string::<i32>()),
        DataType::LargeUtf8 => texts!(array.as_string::<i64>()),
        DataType::Utf8View => texts!(array.as_string_view()),
        DataType::Binary => texts!(array.as_binary::<i32>()),
        DataType::LargeBinary => texts!(array.as_binary::<i64>()),
        DataType::BinaryView => texts!(array.as_binary_view()),
        DataType::FixedSizeBinary(_) => texts!(array.as_fixed_size_binary()),
        DataType::Boolean => {
            let flags = array.as_boolean();
            convert(array, cast, out, |at| Value::Signed(flags.value(at).into()));
        }
        DataType::Decimal128(_, scale) => {
            let digits = array.as_primitive::<Decimal128Type>().values();
            convert(array, cast, out, |at| {
                Value::decimal(digits[at], scale.into())
            });
        }
        DataType::Dictionary(..) if !array.as_any_dictionary().values().is_empty() => {
            let dictionary = array.as_any_dictionary();
            let (keys, values) = (dictionary.normalized_keys(), dictionary.values());
            let text = |at: usize| match values.as_string_opt::<i32>() {
                Some(texts) => texts.value(keys[at]),
                None => values.as_string::<i64>().value(keys[at]),
            };
            convert(array, cast, out, |at| Value::Text(text(at).as_bytes()));
        }
        // The rest are whole numbers of 32 or 64 bits, as dates and times are, or only nulls.
        ref kind => {
            let data = array.to_data();
            let stored = || (data.buffers()[0].clone(), data.offset(), data.len());
            match kind.primitive_width() {
                Some(4) => {
                    let (buffer, first, len) = stored();
                    let values = ScalarBuffer::<i32>::new(buffer, first, len);
                    match cast.units {
                        None => {
                            convert_numbers(array, cast, out, &values, |n| Value::Signed(n.into()))
                        }
                        Some(_) => convert(array, cast, out, |at| cast.time(values[at].into())),
                    }
                }
                Some(8) => {
                    let (buffer, first, len) = stored();
                    let values = ScalarBuffer::<i64>::new(buffer, first, len);
                    match cast.units {
                        None => convert_numbers(array, cast, out, &values, Value::Signed),
                        Some(_) => convert(array, cast, out, |at| cast.time(values[at])),
                    }
                }
                _ => convert(array, cast, out, |_| Value::Signed(0)),
            }
        }
    }
}

/// Like `convert`, but quicker if no number is null or bad.
fn convert_numbers<N: bytemuck::Pod>(
    array: &ArrayRef,
    cast: &Cast,
    out: &mut Words,
    numbers: &[N],
    value: impl Fn(N) -> Value<'static>,
) {
    if array.null_count() == 0 && cast.keeps::<N>() {
        return out.words.extend_with_bytes(bytemuck::cast_slice(numbers));
    }
    // So many words stay in the nearest cache until they are packed.
    const STEP: usize = 256;
    let (start, mut words) = (out.words.len(), [0; STEP]);
    let append = |numbers: &[N]| {
        let words = &mut words[..numbers.len()];
        let all_fit = cast.fill(words, numbers.iter().copied().map(&value));
        out.words.extend(words);
        all_fit
    };
    if array.null_count() == 0 && numbers.chunks(STEP).all(append) {
        return;
    }
    out.words.truncate(start);
    convert(array, cast, out, |at| value(numbers[at]));
}

fn convert<'a>(array: &ArrayRef, cast: &Cast, out: &mut Words, value: impl Fn(usize) -> Value<'a>) {
    let (cast, nulls) = (*cast, array.logical_nulls());
    let is_null = |at: usize| nulls.as_ref().is_some_and(|nulls| nulls.is_null(at));
    let word = |at: usize| {
        if is_null(at) {
            cast.null
        } else {
            cast.word(value(at))
        }
    };
    let mut all_fit = true;
    for word in (0..array.len()).map(word) {
        all_fit &= word.is_some();
        out.words.extend(&[word.unwrap_or(0)]);
    }
    if !all_fit {
        let explain = |at| match is_null(at) {
            true => (at, NULL.to_owned()),
            false => (at, cast.explain(value(at))),
        };
        out.faults.extend(
            (0..array.len())
                .filter(|&at| word(at).is_none())
                .map(explain),
        );
    }
}
