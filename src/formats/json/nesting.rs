//! Finds where a JSON value ends, from its brackets and quotes alone.

use std::io::BufRead;

use crate::error::Result;
use crate::io::Input;

/// The brackets and the string that are open after the bytes seen so far.
#[derive(Default)]
pub(super) struct Nesting {
    depth: u64,
    pub(super) is_in_string: bool,
    /// Whether the last byte was a backslash that escapes the next.
    is_escaped: bool,
}

impl Nesting {
    /// Takes in bytes up to the first comma or closing bracket that belongs to the enclosing array,
    /// and returns its index. If there is none, call it again with the bytes that follow.
    pub(super) fn find_end(&mut self, bytes: &[u8]) -> Option<usize> {
        let mut at = 0;
        while let Some(&byte) = bytes.get(at) {
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                _ if self.is_in_string => {
                    at += memchr::memchr2(b'"', b'\\', &bytes[at..])?;
                    self.is_escaped = bytes[at] == b'\\';
                    self.is_in_string = self.is_escaped;
                }
                b'"' => self.is_in_string = true,
                b',' | b']' | b'}' if self.depth == 0 => return Some(at),
                b'[' | b'{' => self.depth += 1,
                b']' | b'}' => self.depth -= 1,
                _ => {}
            }
            at += 1;
        }
        None
    }
}

/// Skips white space, which it shows to `skipped`, and returns the next byte without consuming it.
pub(super) fn skip_space(input: &mut Input, mut skipped: impl FnMut(&[u8])) -> Result<Option<u8>> {
    loop {
        let buffered = input.available()?;
        let rest = buffered.trim_ascii_start();
        let (next, len) = (rest.first().copied(), buffered.len() - rest.len());
        skipped(&buffered[..len]);
        input.consume(len);
        if next.is_some() || len == 0 {
            return Ok(next);
        }
    }
}
