//! What a file says about its columns, besides how their values are stored.

use crate::formats::spelling::is_same_name;

/// A column, a field of a struct, or a whole row. A list has the outline of its items.
#[derive(Clone, Debug, Default, Hash)]
pub(in crate::formats) struct Outline {
    pub(in crate::formats) name: String,
    /// The fields of a struct, the variants of a union, or the key and the value of a map.
    pub(in crate::formats) parts: Vec<Outline>,
    pub(in crate::formats) meaning: Option<Meaning>,
    /// For a time, the nanoseconds in the unit that it is counted in.
    pub(in crate::formats) unit: Option<i64>,
    /// Whether it has plain numbers, which no time is.
    pub(in crate::formats) is_number: bool,
    /// The names that the numbers of a label stand for.
    pub(in crate::formats) classes: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, Hash, PartialEq)]
pub(in crate::formats) enum Meaning {
    Struct,
    Json,
    Uuid,
    /// Polars has these, and Parquet has no type for them.
    #[cfg_attr(not(feature = "parquet"), allow(dead_code))]
    Int128,
}

impl Outline {
    /// A row of these columns.
    pub(in crate::formats) fn of_row(columns: impl IntoIterator<Item = Self>) -> Self {
        Self {
            parts: columns.into_iter().collect(),
            meaning: Some(Meaning::Struct),
            ..Self::default()
        }
    }

    /// A row of columns that have no types.
    pub(in crate::formats) fn of_names(names: &[String]) -> Self {
        Self::of_row(names.iter().map(|name| Self::named(name)))
    }

    pub(in crate::formats) fn named(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            ..Self::default()
        }
    }

    /// The part with this name, or else one that has it in another spelling.
    pub(in crate::formats) fn part(&self, name: &str) -> Option<&Self> {
        let exact = self.parts.iter().find(|part| part.name == name);
        exact.or_else(|| {
            self.parts
                .iter()
                .find(|part| is_same_name(&part.name, name))
        })
    }

    pub(in crate::formats) fn has_any_of(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.part(name).is_some())
    }

    pub(super) fn at(&self, path: &[impl AsRef<str>]) -> Option<&Self> {
        (path.iter()).try_fold(self, |outer, name| outer.part(name.as_ref()))
    }

    /// The name of a part, at any depth, that has plain numbers where `other` has times.
    pub(super) fn number_for_time_in(&self, other: &Self) -> Option<&str> {
        let may_have_times = |part: &&Self| part.unit.is_some() || !part.parts.is_empty();
        other
            .parts
            .iter()
            .filter(may_have_times)
            .find_map(|theirs| match self.part(&theirs.name)? {
                ours if ours.is_number && theirs.unit.is_some() => Some(&*ours.name),
                ours => ours.number_for_time_in(theirs),
            })
    }

    /// Calls `visit` on each part at any depth, with the names that lead to it.
    pub(in crate::formats) fn walk<E>(
        &mut self,
        path: &mut Vec<String>,
        visit: &mut impl FnMut(&[String], &mut Self) -> Result<(), E>,
    ) -> Result<(), E> {
        for part in &mut self.parts {
            path.push(part.name.clone());
            visit(path, part)?;
            part.walk(path, visit)?;
            path.pop();
        }
        Ok(())
    }
}
