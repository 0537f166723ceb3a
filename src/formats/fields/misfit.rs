//! Why a value does not fit its field.

use std::fmt::{self, Display};

pub(super) type Result<T, E = Misfit> = std::result::Result<T, E>;

/// It is boxed, so that the result of reading a number stays in registers.
#[derive(Debug)]
pub(super) struct Misfit(Box<Details>);

#[derive(Debug)]
struct Details {
    cause: String,
    /// The names that lead to the value, innermost first.
    path: Vec<String>,
    is_missing_field: bool,
}

impl Misfit {
    #[cold]
    pub(super) fn new(cause: impl Display) -> Self {
        Self(Box::new(Details {
            cause: cause.to_string(),
            path: Vec::new(),
            is_missing_field: false,
        }))
    }

    #[cold]
    pub(super) fn within(mut self, name: &str) -> Self {
        self.0.path.push(name.to_owned());
        self
    }

    #[cfg(feature = "arrow")]
    pub(super) fn is_within(&self, name: &str) -> bool {
        self.0
            .path
            .last()
            .is_some_and(|outermost| outermost == name)
    }

    /// Whether a struct has a field that the record has no name for.
    pub(super) fn is_missing_field(&self) -> bool {
        self.0.is_missing_field
    }

    /// The message, with the value's place. `noun` is what the format calls that, such as "column".
    pub(super) fn explain(&self, noun: &str) -> String {
        let path = Vec::from_iter(self.0.path.iter().rev().map(String::as_str));
        match path.is_empty() {
            true => self.to_string(),
            false => format!("{noun} {:?}: {self}", path.join(".")),
        }
    }
}

impl Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.cause)
    }
}

impl std::error::Error for Misfit {}

impl serde::de::Error for Misfit {
    fn custom<T: Display>(cause: T) -> Self {
        Self::new(cause)
    }

    fn missing_field(field: &'static str) -> Self {
        let mut misfit = Self::new(format_args!("missing field `{field}`"));
        misfit.0.is_missing_field = true;
        misfit
    }
}
