//! Reads the bytes of objects in a store, such as S3 or an HTTP server.

mod object;
mod read_ahead;
mod redact;

pub(super) use object::Object;
pub(super) use read_ahead::ReadAhead;
pub(super) use redact::explain;
