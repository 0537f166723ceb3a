//! Matches a file's columns to the fields of the type that its rows are read as.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use arrow_array::RecordBatch;
use serde::de::DeserializeOwned;

use super::plain::plain_batch;
use crate::error::{Result, unreadable};
use crate::formats::fields::{Lessons, Load, Outline, Rows, Schemas, fields_of};
use crate::formats::folder::Partitions;
use crate::formats::spelling::is_same_name;
use crate::io::DataFile;

pub(in crate::formats) struct Fields {
    /// The names of all the file's columns.
    names: Vec<String>,
    /// The columns to read, in the order in which a row has them, each with its name there.
    chosen: Vec<(usize, String)>,
    /// The partitions that the file has no column for.
    partitions: Partitions,
    listed: Option<Vec<String>>,
    /// The outline of the chosen columns.
    read: Outline,
    /// It is equal for files whose batches of equal types can be read with each other's fields.
    pub(super) kind: u64,
}

impl Fields {
    /// Chooses the `listed` columns, or those that `T` names, or all, and checks them against the
    /// other files' `schemas`. A file with no rows may lack any of them.
    pub(in crate::formats) fn new<T: DeserializeOwned>(
        (file, own): (&Arc<DataFile>, Outline),
        listed: Option<&[String]>,
        has_rows: bool,
        (schemas, load): (&Schemas, Load<'_>),
    ) -> Result<Self> {
        let load = |other: &Arc<DataFile>| match Arc::ptr_eq(other, file) {
            true => Ok(own.clone()),
            false => load(other),
        };
        let mut fields = Self::choose(file, &own, listed, fields_of::<T>(), has_rows)?;
        let chosen = fields.chosen.iter();
        fields.read = Outline::of_row(chosen.map(|(index, _)| own.parts[*index].clone()));
        if has_rows {
            if listed.is_none() {
                schemas.check_options::<T>(file, &own, &load)?;
            }
            schemas.agree(&mut fields.read, &load)?;
        }
        let mut kind = DefaultHasher::new();
        fields.read.hash(&mut kind);
        for partition in &fields.partitions.0 {
            (&partition.name, &partition.value, partition.is_listed).hash(&mut kind);
        }
        fields.kind = kind.finish();
        Ok(fields)
    }

    fn choose(
        file: &DataFile,
        own: &Outline,
        listed: Option<&[String]>,
        fields: Option<&[&str]>,
        has_rows: bool,
    ) -> Result<Self> {
        let names = Vec::from_iter(own.parts.iter().map(|column| column.name.clone()));
        let mut partitions = Partitions::of(file);
        let is_stored = |partition: &str| names.iter().any(|name| is_same_name(name, partition));
        partitions.0.retain(|partition| !is_stored(&partition.name));
        let mut found = Self {
            names,
            chosen: Vec::new(),
            partitions,
            listed: listed.map(Vec::from),
            read: Outline::default(),
            kind: 0,
        };
        let mut missing = None;
        let wanted = listed.map(|listed| Vec::from_iter(listed.iter().map(String::as_str)));
        let Some(wanted) = wanted.or(fields.map(Vec::from)) else {
            found.chosen = found.names.iter().cloned().enumerate().collect();
            return Ok(found);
        };
        for &name in &wanted {
            let Some(index) = found.column_for(name, &wanted)? else {
                if found.partitions.get(name).is_none() {
                    missing = missing.or(Some(name));
                }
                continue;
            };
            // Two aliases of one field may both match a column.
            if listed.is_some() || found.chosen.iter().all(|(other, _)| *other != index) {
                found.chosen.push((index, name.to_owned()));
            }
        }
        match missing.filter(|_| has_rows && listed.is_some()) {
            Some(missing) => Err(unreadable(format!(
                "missing field `{missing}`; the columns are {:?}",
                found.names
            ))),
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
            .filter(|(_, column)| is_same_name(column, name) && !wanted.contains(&column.as_str()));
        match (alike.next(), alike.next()) {
            (Some((_, one)), Some((_, other))) => Err(unreadable(format!(
                "`{name}` could be the column {one:?} or {other:?}; spell it as one of them"
            ))),
            (found, _) => Ok(found.map(|(index, _)| index)),
        }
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
        let (rows, lessons) = (self.prepare(batch)?, Lessons::default());
        Ok(move |index| self.row(&rows, index, &lessons))
    }

    pub(super) fn prepare<'a>(&'a self, batch: &'a RecordBatch) -> Result<Rows<'a>> {
        Rows::new(batch, &self.read)
    }

    #[inline]
    pub(super) fn row<T: DeserializeOwned>(
        &self,
        rows: &Rows<'_>,
        index: usize,
        lessons: &Lessons,
    ) -> Result<T> {
        rows.get(
            index,
            &self.partitions,
            self.listed.as_deref(),
            &self.names,
            lessons,
        )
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
