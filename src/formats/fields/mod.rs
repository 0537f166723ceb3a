//! Reads a record into a user's type, by the same rules from every format.
//!
//! Each format's values are a `Source`: `cell` for CSV and tar, `json`, `column` for Parquet and
//! Arrow, and `plain` for a single value. A source only says what it holds. `field` makes a serde
//! deserializer of it, and the rules are these:
//!
//! | Rule | Is in |
//! |---|---|
//! | names in another case | `spelling::field_for` |
//! | nulls, and the words that stand for them | `field`, with `lessons` |
//! | numbers, Booleans and text | `scalar` |
//! | lists and JSON inside a value | `json::loose::parts_of` |
//! | what all of a reader's files must agree on | `schemas` |

#[macro_use]
mod forward;

mod blank;
pub(super) mod cell;
#[cfg(feature = "arrow")]
mod column;
mod field;
pub(super) mod json;
mod lessons;
mod misfit;
#[cfg_attr(not(feature = "arrow"), allow(dead_code))]
mod outline;
mod partitioned;
mod plain;
mod probe;
mod scalar;
#[cfg_attr(not(feature = "arrow"), allow(dead_code))]
mod schemas;
#[cfg(feature = "arrow")]
mod time;

#[cfg(feature = "arrow")]
pub(super) use column::Rows;
#[cfg(feature = "arrow")]
pub(super) use lessons::Lessons;
#[cfg(feature = "arrow")]
pub(super) use outline::Meaning;
pub(super) use outline::Outline;
pub(super) use probe::{fields_of, optional_fields};
#[cfg(feature = "arrow")]
pub(super) use schemas::Load;
pub(super) use schemas::Schemas;
#[cfg(feature = "arrow")]
pub(super) use time::unit_of;
