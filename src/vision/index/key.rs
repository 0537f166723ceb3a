//! How the index knows a file.

use twox_hash::XxHash3_128;

/// The hash of a file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::vision) struct Key(pub(super) [u8; 16]);

impl Key {
    pub(in crate::vision) fn of(file: &[u8]) -> Self {
        Self(XxHash3_128::oneshot(file).to_le_bytes())
    }
}
