//! What an Arrow file's schema says about its columns.

use std::sync::Arc;

use arrow_schema::Schema;

use super::head::Head;
use crate::error::Result;
use crate::formats::columnar::{ColumnHeader, outline_of};
use crate::formats::fields::Outline;
use crate::io::DataFile;

pub(super) fn of(schema: &Schema) -> Outline {
    outline_of(schema, &mut std::iter::empty())
}

pub(in crate::formats) fn columns_in(file: &Arc<DataFile>) -> Result<Vec<ColumnHeader>> {
    Ok(ColumnHeader::all(&Head::read(file)?.schema, |_| None))
}

pub(super) fn load(file: &Arc<DataFile>) -> Result<Outline> {
    Ok(of(&Head::read(file)?.schema))
}
