//! Recognises a file that is one object, with the records in one of its fields.

use super::members::{NO_KEY, Walk};
use crate::error::Result;
use crate::formats::spelling::is_same_name;
use crate::io::Input;

/// How many objects may lie around the list.
const DEEPEST: usize = 4;

/// Compares the keys of a file's first object, and those in its lists, with a record's fields.
#[derive(Default)]
pub(super) struct Survey {
    fields: &'static [&'static str],
    /// How many of the fields the object has itself.
    own: usize,
    /// The path to the list whose first element has the most of them, behind their number.
    best: Option<(usize, Vec<String>)>,
    /// Whether something follows the object.
    has_more: bool,
}

impl Survey {
    /// With no `fields`, any list counts. Where the text is cut or is not JSON, the survey ends, and
    /// leaves the error to the reader.
    pub(super) fn of(input: &mut Input, fields: &'static [&'static str]) -> Result<Self> {
        let mut survey = Self {
            fields,
            ..Self::default()
        };
        let mut walk = Walk {
            input,
            line_break: None,
            lines: 0,
        };
        match (survey.object(&mut walk, &mut Vec::new())).and_then(|()| walk.peek()) {
            Ok(next) => survey.has_more = next.is_some(),
            Err(error) if error.is_skippable() || error.get_ref().to_string() == NO_KEY => {}
            Err(error) => return Err(error),
        }
        Ok(survey)
    }

    /// Whether the object is plainly a record, whatever the rest of it holds.
    pub(super) fn is_record(&self) -> bool {
        self.has_more || (self.own > 0 && self.list().is_none())
    }

    /// The path to a list whose elements look much more like records than the object does.
    pub(super) fn list(&self) -> Option<&[String]> {
        let (found, path) = self.best.as_ref().filter(|_| !self.has_more)?;
        (self.own == 0 || *found > self.own + 1).then_some(path)
    }

    fn is_field(&self, key: &str) -> bool {
        self.fields.iter().any(|field| is_same_name(field, key))
    }

    fn object(&mut self, walk: &mut Walk<'_>, path: &mut Vec<String>) -> Result<()> {
        walk.take(b'{')?;
        while let Some(key) = walk.next_key()? {
            let is_field = self.is_field(&key);
            self.own += usize::from(is_field && path.is_empty());
            path.push(key);
            match walk.peek()? {
                Some(b'[') if !is_field => self.elements(walk, path)?,
                Some(b'{') if !is_field && path.len() < DEEPEST => self.object(walk, path)?,
                _ => walk.skip_value()?,
            }
            path.pop();
        }
        Ok(())
    }

    fn elements(&mut self, walk: &mut Walk<'_>, path: &[String]) -> Result<()> {
        let mut found = usize::from(self.fields.is_empty());
        walk.take(b'[')?;
        if walk.take(b'{')? {
            while let Some(key) = walk.next_key()? {
                found += usize::from(self.is_field(&key));
                walk.skip_value()?;
            }
        }
        if found > self.best.as_ref().map_or(0, |best| best.0) {
            self.best = Some((found, path.to_vec()));
        }
        walk.skip_value()?;
        while walk.take(b',')? {
            walk.skip_value()?;
        }
        walk.take(b']').map(drop)
    }
}
