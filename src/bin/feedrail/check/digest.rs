//! A hash of a record, by which exact duplicates are found.

use twox_hash::XxHash3_128;

use crate::value::Value;

/// It is the same for records with the same fields, in any order. A file counts by its bytes alone.
pub fn of(value: &Value) -> u128 {
    let hash = XxHash3_128::oneshot_with_seed;
    match (value, value.as_file()) {
        (_, Some((Some(bytes), _))) => hash(0, bytes),
        (Value::Bytes(bytes), _) => hash(0, bytes),
        (Value::Text(text), _) => hash(1, text.as_bytes()),
        (Value::Whole(number), _) => hash(2, &number.to_le_bytes()),
        (Value::Float(number), _) => hash(3, &number.to_le_bytes()),
        (Value::List(items), _) => items
            .iter()
            .fold(4, |before, item| joined(before, of(item))),
        (Value::Record(fields), _) => {
            let fields = fields.iter();
            let fields = fields.map(|(name, value)| joined(hash(5, name.as_bytes()), of(value)));
            joined(6, fields.fold(0, u128::wrapping_add))
        }
        (other, _) => hash(7, other.spelling().as_bytes()),
    }
}

fn joined(first: u128, second: u128) -> u128 {
    XxHash3_128::oneshot([first.to_le_bytes(), second.to_le_bytes()].as_flattened())
}
