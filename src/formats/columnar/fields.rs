//! Matches a file's columns to the fields of the type that its rows are read as.

use arrow_array::RecordBatch;
use arrow_schema::Schema;
use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, Error as _, Visitor, value};

use super::plain_batch;
use crate::error::{Error, Result, bad_sample, unreadable};
use crate::formats::cell::is_same_name;
use crate::formats::folder::Partitions;
use crate::formats::row::Lenient;
use crate::io::DataFile;

pub(in crate::formats) struct Fields {
    /// The names of all the file's columns.
    names: Vec<String>,
    /// The columns to read, in the order in which a row has them, each with its name there.
    chosen: Vec<(usize, String)>,
    /// The partitions that the file has no column for.
    partitions: Partitions,
    listed: Option<Vec<String>>,
}

impl Fields {
    /// Chooses the `listed` columns, or those that `T` names, or all. A file with no rows may lack
    /// any of them.
    pub(in crate::formats) fn new<T: DeserializeOwned>(
        file: &DataFile,
        schema: &Schema,
        listed: Option<&[String]>,
        has_rows: bool,
    ) -> Result<Self> {
        let fields = fields_of::<T>();
        let names = Vec::from_iter(schema.fields().iter().map(|field| field.name().clone()));
        let mut partitions = Partitions::of(file);
        let is_stored = |partition: &str| names.iter().any(|name| is_same_name(name, partition));
        partitions.0.retain(|partition| !is_stored(&partition.name));
        let mut found = Self {
            names,
            chosen: Vec::new(),
            partitions,
            listed: listed.map(Vec::from),
        };
        let (mut missing, mut has_partition) = (None, false);
        let wanted = listed.map(|listed| Vec::from_iter(listed.iter().map(String::as_str)));
        let Some(wanted) = wanted.or(fields.map(Vec::from)) else {
            found.chosen = found.names.iter().cloned().enumerate().collect();
            return Ok(found);
        };
        for &name in &wanted {
            let Some(index) = found.column_for(name, &wanted)? else {
                match found.partitions.get(name) {
                    Some(_) => has_partition = true,
                    None => missing = missing.or(Some(name)),
                }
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
        let has_none = found.chosen.is_empty() && !has_partition;
        match missing.filter(|_| has_rows && (listed.is_some() || has_none)) {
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
    fn lack(&self, cause: &str) -> Error {
        unreadable(format!("{cause}; the columns are {:?}", self.names))
    }

    /// The values that every row gets from the file's path.
    pub(super) fn partitions(&self) -> Vec<(&str, Option<&str>, bool)> {
        let all = self.partitions.0.iter();
        Vec::from_iter(all.map(|each| (&*each.name, each.value.as_deref(), each.is_listed)))
    }

    /// The indices of the columns to read, in the file's order.
    pub(in crate::formats) fn indices(&self) -> Vec<usize> {
        let mut indices = Vec::from_iter(self.chosen.iter().map(|&(index, _)| index));
        indices.sort_unstable();
        indices.dedup();
        indices
    }

    /// Prepares a batch of the columns at `indices` for `rows`.
    pub(in crate::formats) fn arrange(&self, batch: RecordBatch) -> Result<RecordBatch> {
        plain_batch(self.reorder(batch)?)
    }

    /// Returns a function that gives a row of `batch` by its index.
    pub(in crate::formats) fn rows<'a, T: DeserializeOwned>(
        &'a self,
        batch: &'a RecordBatch,
    ) -> Result<impl FnMut(usize) -> Result<T> + 'a> {
        let rows = serde_arrow::Deserializer::from_record_batch(batch);
        let rows = rows.map_err(|cause| unsupported(batch, cause))?;
        let (seed, mut is_lenient) = (|| self.partitions.fill(self.listed.as_deref()), false);
        Ok(move |index| {
            // Asking for each number by its own type is faster, so that is tried until it fails.
            if !is_lenient && let Some(Ok(row)) = rows.get(index).map(|row| seed().deserialize(row))
            {
                return Ok(row);
            }
            is_lenient = true;
            let row = match rows.get(index) {
                Some(row) => seed()
                    .deserialize(Lenient::new(row))
                    .map_err(|cause| cause.to_string()),
                None => seed()
                    .deserialize(NoColumns)
                    .map_err(|cause| cause.to_string()),
            };
            row.map_err(|cause| match cause.contains("missing field") {
                true => self.lack(&cause),
                false => bad_sample(cause),
            })
        })
    }

    /// Reorders and renames the chosen columns, which `batch` has as the file has them.
    fn reorder(&self, batch: RecordBatch) -> Result<RecordBatch> {
        let is_named_alike = self
            .chosen
            .iter()
            .all(|(index, name)| self.names[*index] == *name);
        if is_named_alike && self.chosen.is_sorted_by(|a, b| a.0 < b.0) {
            return Ok(batch);
        }
        let decoded = self.indices();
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

/// Names the column that no row can be made of.
fn unsupported(batch: &RecordBatch, cause: serde_arrow::Error) -> Error {
    let mut columns = batch.schema_ref().fields().iter().zip(batch.columns());
    let unfit = columns.find(|(field, column)| {
        serde_arrow::Deserializer::from_arrow(std::slice::from_ref(field), &[column]).is_err()
    });
    match unfit {
        Some((field, _)) => unreadable(format!(
            "the column {:?} has the type {}, which cannot be read; leave it out",
            field.name(),
            field.data_type()
        )),
        None => unreadable(cause),
    }
}

/// A row of which only partitions are wanted.
struct NoColumns;

impl<'de> Deserializer<'de> for NoColumns {
    type Error = value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, value::Error> {
        visitor.visit_map(value::MapDeserializer::new(std::iter::empty::<((), ())>()))
    }

    fn deserialize_tuple<V: Visitor<'de>>(
        self,
        _: usize,
        visitor: V,
    ) -> Result<V::Value, value::Error> {
        visitor.visit_seq(value::SeqDeserializer::new(std::iter::empty::<()>()))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple_struct map struct enum identifier ignored_any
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
