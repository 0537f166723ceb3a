//! Builds errors of the kind `Device`, with or without the `cuda` feature.

use crate::error::{Error, ErrorKind};

pub(super) fn failure(message: String) -> Error {
    Error::new(ErrorKind::Device, message)
}
