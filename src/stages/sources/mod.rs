//! The stages that a pipeline starts from. Files have theirs in `formats/shards`.

mod epoch_stream;
mod from_source;
mod from_stream;
mod indices;

pub(crate) use from_source::FromSource;
pub(crate) use from_stream::FromStream;
pub(crate) use indices::{Before, Data, Indices};
