//! Where a record lies, and what is wrong with a bad one, as reports give them.

use std::fmt;

use feedrail::{Error, Place};
use serde::Serialize;

/// A record's file, and its place in that.
#[derive(Clone, Default, Serialize)]
pub struct Spot {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(flatten)]
    pub within: Option<Within>,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Within {
    Line(u64),
    Row(u64),
    Offset(u64),
    Key(String),
}

impl Within {
    pub fn of(place: &Place) -> Option<Self> {
        (place.key().map(|key| Self::Key(key.to_owned())))
            .or(place.line().map(Self::Line))
            .or(place.row().map(Self::Row))
            .or(place.offset().map(Self::Offset))
    }
}

impl Spot {
    pub fn of(place: &Place) -> Self {
        Self {
            path: place.path().map(|path| path.to_string_lossy().into()),
            within: Within::of(place),
        }
    }
}

impl fmt::Display for Spot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.path.as_deref().unwrap_or("the data"))?;
        match &self.within {
            Some(Within::Line(line)) => write!(f, ", line {line}"),
            Some(Within::Row(row)) => write!(f, ", row {row}"),
            Some(Within::Offset(offset)) => write!(f, ", offset {offset}"),
            Some(Within::Key(key)) => write!(f, ", key {key:?}"),
            None => Ok(()),
        }
    }
}

/// A record that cannot be read or decoded, or damage that hides the rest of a file.
#[derive(Clone, Serialize)]
pub struct Bad {
    #[serde(flatten)]
    pub spot: Spot,
    pub error: String,
}

impl Bad {
    pub fn of(error: &Error) -> Self {
        Self {
            spot: error.place().map(Spot::of).unwrap_or_default(),
            error: error.get_ref().to_string(),
        }
    }
}

impl fmt::Display for Bad {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.spot, self.error)
    }
}
