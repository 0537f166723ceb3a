//! Explains why a text does not parse.

/// Why a text does not parse, and where.
pub(super) struct Fault {
    pub(super) cause: String,
    /// How many bytes had been read.
    pub(super) end: usize,
    /// Whether the text ends too early.
    pub(super) is_cut: bool,
}

impl Fault {
    pub(super) fn new(cause: &serde_json::Error, text: &[u8]) -> Self {
        let mut message = cause.to_string();
        if cause.line() > 0 {
            message.truncate(message.rfind(" at line ").unwrap_or(message.len()));
        }
        if cause.is_syntax() && message.ends_with("hex escape") {
            message = "a string has a lone surrogate (half of a `\\u` pair, as where an emoji was \
                       cut or a byte was not UTF-8)"
                .to_owned();
        }
        let lines = text.split_inclusive(|&byte| byte == b'\n');
        let before = lines.take(cause.line().saturating_sub(1)).map(<[u8]>::len);
        let end = text.len().min(before.sum::<usize>() + cause.column());
        // serde_json does not see the end of the text as such if it is in a number that it skips.
        let is_in_number = message == "invalid number"
            && matches!(
                text[end.saturating_sub(1)..],
                [b'.' | b'e' | b'E' | b'+' | b'-']
            );
        Self {
            cause: message,
            end,
            is_cut: cause.is_eof() || is_in_number,
        }
    }

    /// The text from the offending byte on.
    fn rest<'a>(&self, text: &'a [u8]) -> &'a [u8] {
        &text[self.end.saturating_sub(1)..]
    }

    /// The message for a record, with the place in it and a hint.
    pub(super) fn explain(&self, record: &[u8]) -> String {
        let hint = match self.rest(record) {
            _ if self.is_cut => "; the record is cut, or spans lines",
            [b'#' | b'/' | b'`', ..] => "; JSON Lines has no comments or fences",
            _ => "",
        };
        let mut lines = record[..self.end].rsplit(|&byte| byte == b'\n');
        let column = lines.next().map_or(0, <[u8]>::len);
        let cause = &self.cause;
        match lines.count() + 1 {
            1 => format!("{cause} at column {column}{hint}"),
            line => format!("{cause} at column {column} of the record's line {line}{hint}"),
        }
    }
}
