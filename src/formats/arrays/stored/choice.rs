//! Chooses one of a file's named arrays.

use crate::error::{Error, Result, unreadable};

/// The most names that an error lists.
const MOST_SHOWN: usize = 50;

/// Returns the array called `name`, or else the only one.
pub(super) fn choose<'a, A>(
    arrays: &'a [(String, A)],
    name: Option<&str>,
) -> Result<&'a (String, A)> {
    let mut matches = arrays
        .iter()
        .filter(|(other, _)| name.is_none_or(|name| name == other));
    match (name, matches.next(), matches.next()) {
        (_, Some(only), None) => Ok(only),
        (None, None, _) => Err(unreadable("it holds no array")),
        (None, Some(_), Some(_)) => Err(Error::config(format!(
            "it holds the arrays {}; choose one with `Arrays::get`",
            list(arrays)
        ))),
        (Some(name), None, _) => Err(Error::config(format!(
            "it has no array {name:?}; its arrays are {}",
            list(arrays)
        ))),
        (Some(name), Some(_), Some(_)) => Err(unreadable(format!(
            "it has more than one array called {name:?}"
        ))),
    }
}

fn list<A>(arrays: &[(String, A)]) -> String {
    let shown = Vec::from_iter(arrays.iter().take(MOST_SHOWN).map(|(name, _)| name));
    match arrays.len() - shown.len() {
        0 => format!("{shown:?}"),
        more => format!("{shown:?} and {more} more"),
    }
}
