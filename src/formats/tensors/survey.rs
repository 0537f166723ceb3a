//! Looks at some of a table's files before any is read, to plan its columns and to check them.

use std::sync::Arc;

use super::column::{Column, missing};
use super::plan::{Model, Output, Plan, Source};
use super::slice::{HeldSlice, Slicer};
use super::slices::{Slices, Tabular};
use crate::error::{Result, unreadable};
use crate::formats::folder::Partitions;
use crate::formats::shards::{FileOffset, OpenFile, Reader, Shards};
use crate::io::DataFile;

const SLICE_BYTES: u64 = 2 << 20;
const LEAST_SLICE_BYTES: u64 = 64 << 10;
/// How many files have their columns checked at the start, besides the first.
const CHECKED_FILES: usize = 16;

impl<F: Tabular> Shards<F> {
    /// Tells the format of `outputs`, and plans them.
    pub(super) fn plan_for(&mut self, outputs: Vec<Output>) -> Result<Plan> {
        (self.format).expect(&mut outputs.iter().flat_map(|output| &output.names));
        let plan = self.plan(outputs);
        plan.map_err(|error| self.files.1.explain(error))
    }

    pub(super) fn into_slices(self, plan: Plan) -> Shards<Slices<F>> {
        let (row_bytes, is_split) = (plan.row_bytes(), !self.settings.splits.is_empty());
        let slicer = Arc::new(Slicer::new(plan, self.settings.shuffle, is_split));
        self.map_format(|format| Slices {
            format,
            slicer,
            row_bytes,
        })
    }

    /// Finds the columns in the first file that has rows, or else in another.
    pub(super) fn plan(&self, outputs: Vec<Output>) -> Result<Plan> {
        let mut rest = self.files.0.iter();
        let first = rest.find_map(|file| Some((file, self.schema_of(file).transpose()?)));
        let (first, schema) =
            first.ok_or_else(|| unreadable(format!("there is no row in {:?}", self.files)))?;
        let usual = if self.settings.shuffle {
            SLICE_BYTES
        } else {
            F::ORDERED_SLICE_BYTES.unwrap_or(SLICE_BYTES)
        };
        let (schema, slice_bytes) = (schema?, (usual / self.lanes()).max(LEAST_SLICE_BYTES));
        let plan = Plan::new(outputs, &schema, &Partitions::of(first), slice_bytes);
        let mut plan = plan.map_err(|error| first.annotate(error))?;

        let step = rest.len().div_ceil(CHECKED_FILES).max(1);
        let checked = rest.clone().rev().step_by(step);
        let first_alone = plan.clone();
        self.search(&mut plan, checked.clone(), Model::Unfit)?;
        // A column that is absent from every file is a misspelling, so all of them are searched.
        self.search(&mut plan, rest.clone(), Model::Absent)?;
        // A unit is that of the earliest file that has one, so that later files cannot change it.
        let mut models = plan.models.iter().zip(&first_alone.models);
        if models.any(|(found, first)| found.unit() != first.unit()) {
            plan = first_alone;
            self.search(&mut plan, rest, Model::Unfit)?;
        }
        if let Some(name) = plan.absent_column() {
            return Err(first.annotate(unreadable(missing(&schema, name))));
        }

        self.check_columns(first, &schema, &plan)?;
        // Every rank builds lane 0, so the other lanes need not check.
        if self.settings.lane.is_none_or(|lane| lane.index() == 0) {
            for file in checked {
                if let Some(schema) = self.schema_of(file)? {
                    self.check_columns(file, &schema, &plan)?;
                }
            }
        }
        Ok(plan)
    }

    /// Learns from one file after another, while a column is absent or has the model `sought`.
    fn search<'a>(
        &self,
        plan: &mut Plan,
        files: impl Iterator<Item = &'a Arc<DataFile>>,
        sought: Model,
    ) -> Result<()> {
        for file in files {
            if !plan.models.contains(&Model::Absent) && !plan.models.contains(&sought) {
                break;
            }
            if let Some(schema) = self.schema_of(file)? {
                plan.learn(&schema, &Partitions::of(file));
            }
        }
        Ok(())
    }

    fn open_for_a_look(&self, file: &Arc<DataFile>) -> OpenFile {
        OpenFile {
            bytes: file.stream(true),
            ..OpenFile::whole(file, FileOffset::default(), self.max_record_bytes)
        }
    }

    fn schema_of(&self, file: &Arc<DataFile>) -> Result<Option<Vec<Column>>> {
        let schema = self.format.schema(self.open_for_a_look(file));
        schema.map_err(|error| file.annotate(error))
    }

    /// Fails if a column is missing, or has an unfit type and a value in the file's first rows.
    fn check_columns(&self, file: &Arc<DataFile>, schema: &[Column], plan: &Plan) -> Result<()> {
        let check = || {
            let partitions = Partitions::of(file);
            let is_misfit = |source: &Source<'_>| matches!(source, Source::Misfit(..));
            if !plan.locate(schema, &partitions)?.iter().any(is_misfit) {
                return Ok(());
            }
            let mut plan = plan.clone();
            plan.slice_bytes = LEAST_SLICE_BYTES;
            let slicer = Arc::new(Slicer::new(plan, false, false));
            let mut reader = (self.format).open_slices(self.open_for_a_look(file), &slicer)?;
            let mut frames = reader.frames(0);
            reader.frame(&mut frames)?;
            HeldSlice::of(frames).map(drop)
        };
        check().map_err(|error| file.annotate(error))
    }

    pub(super) fn lanes(&self) -> u64 {
        self.settings.lane.map_or(1, |lane| lane.count() as u64)
    }
}
