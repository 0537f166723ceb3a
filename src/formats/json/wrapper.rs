//! Recognises a file that is one object, with the records in one of its fields, and one whose
//! records have none of a struct's fields.

use super::members::{NO_KEY, Walk};
use crate::error::Result;
use crate::formats::spelling::is_same_name;
use crate::io::{HEAD, Input};

/// How many objects may lie around the list.
const DEEPEST: usize = 4;

/// What a list of records is often called, and a list inside a record hardly ever.
const USUAL_NAMES: [&str; 7] = [
    "data",
    "dataset",
    "examples",
    "instances",
    "records",
    "rows",
    "samples",
];

/// What shows that a list holds the records.
#[derive(Clone, Copy)]
pub(super) enum Sign {
    /// Its first element has some of these. If there are none, any list counts.
    Fields(&'static [&'static str]),
    /// The record type takes any object, so two of these must hold: the list has a usual name, it
    /// has objects, and its file `is_alone`, so that the object would be the only record.
    Form { is_alone: bool },
}

/// Compares a file's first object with the lists in it.
pub(super) struct Survey {
    sign: Sign,
    /// How many of the fields the object has itself.
    own: usize,
    /// The path to the list that looks most like the records, behind a measure of that.
    best: Option<(usize, Vec<String>)>,
    /// Whether something follows the object.
    has_more: bool,
    /// The first few keys of the outermost objects.
    pub(super) keys: Vec<String>,
}

impl Survey {
    pub(super) fn of(input: &mut Input, sign: Sign) -> Result<Self> {
        let first = |survey: &mut Self, walk: &mut Walk<'_>| {
            survey.object(walk, &mut Vec::new())?;
            survey.has_more = walk.peek()?.is_some();
            Ok(())
        };
        Ok(Self::by(input, sign, first)?.0)
    }

    /// Surveys the records that start in the first 64 KiB of the list at `path`, or else of the file,
    /// until one has any of the `fields`. Also returns whether it got that far.
    pub(super) fn of_records(
        input: &mut Input,
        fields: &'static [&'static str],
        path: &[String],
    ) -> Result<(Self, bool)> {
        Self::by(input, Sign::Fields(fields), |survey, walk| {
            walk.enter(path)?;
            let end = walk.input.position() + HEAD as u64;
            while survey.own == 0 && walk.input.position() < end {
                match walk.peek()? {
                    Some(b'{') => survey.object(walk, &mut Vec::new())?,
                    Some(b',') => drop(walk.take(b',')?),
                    _ => break,
                }
            }
            Ok(())
        })
    }

    /// Where the text is cut or is not JSON, the survey ends early, and leaves the error to the reader.
    fn by(
        input: &mut Input,
        sign: Sign,
        steps: impl FnOnce(&mut Self, &mut Walk<'_>) -> Result<()>,
    ) -> Result<(Self, bool)> {
        let mut survey = Self {
            sign,
            own: 0,
            best: None,
            has_more: false,
            keys: Vec::new(),
        };
        let mut walk = Walk {
            input,
            line_break: None,
            lines: 0,
        };
        match steps(&mut survey, &mut walk) {
            Ok(()) => Ok((survey, true)),
            Err(error) if error.is_skippable() || error.get_ref().to_string() == NO_KEY => {
                Ok((survey, false))
            }
            Err(error) => Err(error),
        }
    }

    pub(super) fn has_a_field(&self) -> bool {
        self.own > 0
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
        matches!(self.sign, Sign::Fields(all) if all.iter().any(|field| is_same_name(field, key)))
    }

    fn object(&mut self, walk: &mut Walk<'_>, path: &mut Vec<String>) -> Result<()> {
        walk.take(b'{')?;
        while let Some(key) = walk.next_key()? {
            let is_field = self.is_field(&key);
            self.own += usize::from(is_field && path.is_empty());
            if path.is_empty() && self.keys.len() < 10 && !self.keys.contains(&key) {
                self.keys.push(key.clone());
            }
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
        walk.take(b'[')?;
        let (has_objects, mut fields) = (walk.take(b'{')?, 0);
        while has_objects && let Some(key) = walk.next_key()? {
            fields += usize::from(self.is_field(&key));
            walk.skip_value()?;
        }
        walk.skip_value()?;
        let is_usual = |name: &String| USUAL_NAMES.iter().any(|usual| is_same_name(usual, name));
        let (is_usual, has_more) = (
            path.last().is_some_and(is_usual),
            walk.peek()? == Some(b','),
        );
        let found = match self.sign {
            Sign::Fields([]) => 1,
            Sign::Fields(_) => fields,
            Sign::Form { is_alone } => match (is_usual, has_objects) {
                (true, true) => 3,
                (false, true) if is_alone && has_more => 2,
                (true, false) if is_alone && has_more => 1,
                _ => 0,
            },
        };
        if found > self.best.as_ref().map_or(0, |best| best.0) {
            self.best = Some((found, path.to_vec()));
        }
        while walk.take(b',')? {
            walk.skip_value()?;
        }
        walk.take(b']').map(drop)
    }
}
