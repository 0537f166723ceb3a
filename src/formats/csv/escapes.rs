//! Reads rows in which a backslash escapes a quote, as Spark, MySQL and Python's `escapechar` write.

/// Where in a row the bytes seen so far have ended.
#[derive(Clone, Copy, PartialEq)]
enum State {
    CellStart,
    Plain,
    Quoted,
    AfterQuote,
}

pub(super) struct Scanner {
    delimiter: u8,
    is_quoted: bool,
    state: State,
    /// Whether text follows a closing quote.
    pub(super) has_stray: bool,
}

impl Scanner {
    pub(super) fn new(delimiter: u8, is_quoted: bool) -> Self {
        Self {
            delimiter,
            is_quoted,
            state: State::CellStart,
            has_stray: false,
        }
    }

    pub(super) fn is_in_quotes(&self) -> bool {
        self.state == State::Quoted
    }

    /// Takes in whole lines, and returns whether they end the row. `keep` gets each byte of a
    /// cell's text, and `None` between cells.
    pub(super) fn scan(&mut self, lines: &[u8], mut keep: impl FnMut(Option<u8>)) -> bool {
        let special = [b'"', b'\\', b'\r', b'\n', self.delimiter];
        let mut bytes = lines.iter().copied().peekable();
        while let Some(byte) = bytes.next() {
            let escaped = bytes.next_if(|next| byte == b'\\' && special.contains(next));
            self.state = match (self.state, byte) {
                (State::Quoted, b'"') => State::AfterQuote,
                (State::Quoted, _) | (State::AfterQuote, b'"') => {
                    keep(escaped.or(Some(byte)));
                    State::Quoted
                }
                (State::CellStart, b'"') if self.is_quoted => State::Quoted,
                (_, b'\r' | b'\n') => return true,
                _ if byte == self.delimiter => {
                    keep(None);
                    State::CellStart
                }
                (state, _) => {
                    self.has_stray |= state == State::AfterQuote;
                    keep(escaped.or(Some(byte)));
                    State::Plain
                }
            };
        }
        false
    }
}
