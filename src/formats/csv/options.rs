//! What a program has said about its CSV files.

use crate::formats::text::Label;

/// These override what is detected from the start of a file.
#[derive(Clone, Debug, Default)]
pub(super) struct Options {
    pub(super) delimiter: Option<u8>,
    pub(super) header_line: Option<u64>,
    pub(super) columns: Option<Vec<String>>,
    pub(super) is_unquoted: bool,
    pub(super) has_escapes: bool,
    pub(super) has_row_names: bool,
    pub(super) decimal_mark: Option<u8>,
    pub(super) encoding: Label,
    /// Whether what is valid is read, though it looks like a mistake.
    pub(super) is_as_written: bool,
    /// The fields of the rows' type.
    pub(super) asked: &'static [&'static str],
}
