//! Steps through the members of a JSON object, without holding their values.

use std::io::BufRead;

use super::nesting::{Nesting, skip_space};
use crate::error::{Error, Result, bad_sample, unreadable};
use crate::io::{HEAD, Input};

pub(super) const NO_KEY: &str = "the JSON object is damaged: a key and a colon should come here";

/// An input, with a count of the lines that are passed in it.
pub(super) struct Walk<'a> {
    pub(super) input: &'a mut Input,
    /// This is `None` if lines are not counted.
    pub(super) line_break: Option<u8>,
    pub(super) lines: u64,
}

pub(super) fn count_lines(line_break: Option<u8>, bytes: &[u8]) -> u64 {
    line_break.map_or(0, |byte| memchr::memchr_iter(byte, bytes).count()) as u64
}

impl Walk<'_> {
    /// Returns the next byte that is not white space, without consuming it.
    pub(super) fn peek(&mut self) -> Result<Option<u8>> {
        skip_space(self.input, |space| {
            self.lines += count_lines(self.line_break, space);
        })
    }

    /// Consumes `byte` if it comes next. The file must not end here.
    pub(super) fn take(&mut self, byte: u8) -> Result<bool> {
        let is_next = self.peek()?.ok_or_else(cut)? == byte;
        self.input.consume(is_next.into());
        Ok(is_next)
    }

    /// Goes from an object's `{`, or from a value in it, to the start of the next value, and returns
    /// its key. At the object's end, it consumes the `}`.
    pub(super) fn next_key(&mut self) -> Result<Option<String>> {
        self.take(b',')?;
        if self.take(b'}')? {
            return Ok(None);
        }
        let mut len = 64;
        let (key, used) = loop {
            let text = self.input.peek(len);
            let mut strings = serde_json::Deserializer::from_slice(text).into_iter::<String>();
            match strings.next() {
                Some(Ok(key)) => break (key, strings.byte_offset()),
                Some(Err(cause)) if !cause.is_eof() || len == HEAD => {
                    return Err(unreadable(NO_KEY));
                }
                _ if text.len() < len => return self.input.check_deferred().and(Err(cut())),
                _ => len *= 2,
            }
        };
        self.input.consume(used);
        self.take(b':')?
            .then_some(Some(key))
            .ok_or_else(|| unreadable(NO_KEY))
    }

    /// Moves to the comma or the bracket that follows a value.
    pub(super) fn skip_value(&mut self) -> Result<()> {
        let mut nesting = Nesting::default();
        loop {
            let buffered = self.input.available()?;
            let end = nesting.find_end(buffered);
            let len = end.unwrap_or(buffered.len());
            self.lines += count_lines(self.line_break, &buffered[..len]);
            self.input.consume(len);
            match end {
                Some(_) => return Ok(()),
                None if len == 0 => return Err(cut()),
                None => {}
            }
        }
    }

    /// Goes from the start of an object into the list that `path` leads to.
    pub(super) fn enter(&mut self, path: &[String]) -> Result<()> {
        for name in path {
            if !self.take(b'{')? {
                return Err(unreadable(format!(
                    "there is no object here to take the `field` {name:?} from"
                )));
            }
            let mut others = Vec::new();
            loop {
                match self.next_key()? {
                    Some(key) if key == *name => break,
                    Some(key) => others.extend((others.len() < 20).then_some(key)),
                    None => {
                        return Err(unreadable(format!(
                            "there is no `field` {name:?}; the object has {others:?}"
                        )));
                    }
                }
                self.skip_value()?;
            }
        }
        match (self.take(b'[')?, path.last()) {
            (false, Some(name)) => Err(unreadable(format!("the `field` {name:?} holds no list"))),
            _ => Ok(()),
        }
    }

    /// Goes from the end of that list to the end of the outermost object.
    pub(super) fn leave(&mut self, path: &[String]) -> Result<()> {
        for _ in path {
            while self.next_key()?.is_some() {
                self.skip_value()?;
            }
        }
        Ok(())
    }
}

pub(super) fn cut() -> Error {
    bad_sample("the file is cut short, inside a JSON array or object")
}
