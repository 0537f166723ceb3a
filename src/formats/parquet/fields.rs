//! Matches a file's columns to the fields of the type that its rows are read as.

use arrow_array::RecordBatch;
use serde::de::{DeserializeOwned, Deserializer, Error as _, Visitor, value};

use crate::error::{Error, Result, unreadable};

pub(super) struct Fields {
    /// The names of all the file's columns.
    names: Vec<String>,
    /// The columns to read, in the order in which a row has them, each with its name there.
    pub(super) chosen: Vec<(usize, String)>,
}

impl Fields {
    /// Chooses the `listed` columns, or those that `T` names, or all. A file with no rows may lack
    /// any of them.
    pub(super) fn new<T: DeserializeOwned>(
        names: Vec<String>,
        listed: Option<&[String]>,
        has_rows: bool,
    ) -> Result<Self> {
        let fields = fields_of::<T>();
        let mut found = Self {
            names,
            chosen: Vec::new(),
        };
        let mut missing = None;
        let wanted = listed.map(|listed| Vec::from_iter(listed.iter().map(String::as_str)));
        let Some(wanted) = wanted.or(fields.map(Vec::from)) else {
            found.chosen = found.names.iter().cloned().enumerate().collect();
            return Ok(found);
        };
        for &name in &wanted {
            let Some(index) = found.column_for(name, &wanted)? else {
                missing = missing.or(Some(name));
                continue;
            };
            let fields = fields.unwrap_or_default();
            let field = fields
                .iter()
                .find(|field| !fields.contains(&name) && is_alike(field, name));
            // Two aliases of one field may both match a column.
            if listed.is_some() || found.chosen.iter().all(|(other, _)| *other != index) {
                found
                    .chosen
                    .push((index, field.map_or(name, |field| field).to_owned()));
            }
        }
        match missing.filter(|_| has_rows && (listed.is_some() || found.chosen.is_empty())) {
            Some(missing) => Err(found.lack(&format!("missing field `{missing}`"))),
            None => Ok(found),
        }
    }

    /// The column that has this name, or else has it in another case and is not `wanted` as it is.
    fn column_for(&self, name: &str, wanted: &[&str]) -> Result<Option<usize>> {
        if let Some(exact) = self.names.iter().position(|column| column == name) {
            return Ok(Some(exact));
        }
        let columns = self.names.iter().enumerate();
        let mut alike = columns
            .filter(|(_, column)| is_alike(column, name) && !wanted.contains(&column.as_str()));
        match (alike.next(), alike.next()) {
            (Some((_, one)), Some((_, other))) => Err(unreadable(format!(
                "`{name}` could be the column {one:?} or {other:?}; spell it as one of them"
            ))),
            (found, _) => Ok(found.map(|(index, _)| index)),
        }
    }

    /// The error for a field that no column has.
    pub(super) fn lack(&self, cause: &str) -> Error {
        unreadable(format!("{cause}; the columns are {:?}", self.names))
    }

    /// Reorders and renames the chosen columns, which `batch` has as the file has them.
    pub(super) fn arrange(&self, batch: RecordBatch) -> Result<RecordBatch> {
        let mut decoded = Vec::from_iter(self.chosen.iter().map(|&(index, _)| index));
        let is_named_alike = self
            .chosen
            .iter()
            .all(|(index, name)| self.names[*index] == *name);
        if is_named_alike && decoded.is_sorted_by(|a, b| a < b) {
            return Ok(batch);
        }
        decoded.sort_unstable();
        decoded.dedup();
        let (mut schema, mut fields, mut columns) =
            (batch.schema_ref().as_ref().clone(), Vec::new(), Vec::new());
        for (index, name) in &self.chosen {
            let at = decoded.partition_point(|other| other < index);
            fields.push(schema.field(at).clone().with_name(name));
            columns.push(batch.column(at).clone());
        }
        schema.fields = fields.into();
        RecordBatch::try_new(schema.into(), columns).map_err(unreadable)
    }
}

fn is_alike(a: &str, b: &str) -> bool {
    a.to_lowercase() == b.to_lowercase()
}

/// The names of a struct's fields, with their aliases.
fn fields_of<T: DeserializeOwned>() -> Option<&'static [&'static str]> {
    struct Probe<'a>(&'a mut Option<&'static [&'static str]>);

    impl<'de> Deserializer<'de> for Probe<'_> {
        type Error = value::Error;

        fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, value::Error> {
            Err(value::Error::custom("only a probe"))
        }

        fn deserialize_struct<V: Visitor<'de>>(
            self,
            _: &str,
            fields: &'static [&'static str],
            visitor: V,
        ) -> Result<V::Value, value::Error> {
            *self.0 = Some(fields);
            self.deserialize_any(visitor)
        }

        serde::forward_to_deserialize_any! {
            bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
            unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
        }
    }

    let mut fields = None;
    let _ = T::deserialize(Probe(&mut fields));
    fields
}
