//! What an Arrow file's schema says about its columns.

use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};

use super::head::Head;
use crate::error::Result;
use crate::formats::columnar::outline_of;
use crate::formats::fields::Outline;
use crate::io::DataFile;

pub(super) fn of(schema: &Schema) -> Outline {
    outline_of(schema, &mut std::iter::empty())
}

pub(in crate::formats) fn schema_in(file: &Arc<DataFile>) -> Result<SchemaRef> {
    Ok(Head::read(file)?.schema)
}

pub(super) fn load(file: &Arc<DataFile>) -> Result<Outline> {
    Ok(of(&*schema_in(file)?))
}
