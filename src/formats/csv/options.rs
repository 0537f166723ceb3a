//! What a program has said about its CSV files.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use crate::formats::detect::plain_name;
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
    /// The fields of the rows' type, or the columns that `tensors` selects.
    pub(super) asked: Arc<[String]>,
}

impl Options {
    /// A `.tsv` whose first line is one name has one column, whatever signs its text has.
    pub(super) fn for_file(&self, path: &Path, head: &[u8]) -> Cow<'_, Self> {
        let mut first_line = head.iter().take_while(|byte| !b"\r\n".contains(byte));
        let is_one_column = self.delimiter.is_none()
            && plain_name(path).0.ends_with(".tsv")
            && !first_line.any(|byte| b",;|:=".contains(byte))
            && !head.contains(&b'\t');
        match is_one_column {
            true => Cow::Owned(Self {
                delimiter: Some(b'\t'),
                ..self.clone()
            }),
            false => Cow::Borrowed(self),
        }
    }
}
