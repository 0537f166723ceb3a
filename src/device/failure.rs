//! The error of a device.

use crate::error::{Error, ErrorKind};

pub(super) fn failure(message: String) -> Error {
    Error::new(ErrorKind::Device, message)
}
