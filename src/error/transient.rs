//! Tells a fault in the data from one that may not happen again.
//!
//! Only the first may be skipped. A sample that is skipped once and read on
//! replay would shift everything after it.

use std::io;

pub(super) fn is_transient(error: &io::Error) -> bool {
    use io::ErrorKind::*;
    // EIO, ENFILE and EMFILE have no `io::ErrorKind` of their own.
    let by_number = cfg!(unix) && matches!(error.raw_os_error(), Some(5 | 23 | 24));
    by_number
        || matches!(
            error.kind(),
            BrokenPipe
                | ConnectionAborted
                | ConnectionRefused
                | ConnectionReset
                | HostUnreachable
                | Interrupted
                | NetworkDown
                | NetworkUnreachable
                | NotConnected
                | OutOfMemory
                | ResourceBusy
                | StaleNetworkFileHandle
                | TimedOut
                | WouldBlock
        )
}
