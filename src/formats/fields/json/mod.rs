//! JSON, as a record or inside a value.
//!
//! serde_json reads what is `strict`, which is nearly everything. Whatever it refuses is read again
//! as a source of `loose` JSON, so that the rules of the other formats apply.

mod fault;
pub(super) mod loose;
mod record;
pub(super) mod strict;
mod tokens;
#[cfg_attr(not(feature = "arrow"), allow(dead_code))]
pub(super) mod typed;

pub(in crate::formats) use record::{decode, fits};
