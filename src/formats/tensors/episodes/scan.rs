//! Reads a table once, to find its episodes and to spill its selected columns.

use std::sync::Arc;

use super::column::{Anchor, Column};
use super::select::{TOLERANCE, Wanted, output_of};
use crate::dataset::out_of_bounds;
use crate::error::{Error, Place, Result, unreadable};
use crate::formats::arrays::locate;
use crate::formats::folder::Files;
use crate::formats::grouping::{Apart, Grouping};
use crate::formats::shards::Shards;
use crate::formats::tensors::gather::{BatchRows, Gather, RowRun};
use crate::formats::tensors::plan::Plan;
use crate::formats::tensors::select::Select;
use crate::formats::tensors::slice::Slice;
use crate::formats::tensors::slices::Tabular;
use crate::rng::{derive, digest};
use crate::tensor::Buffers;

/// A slice is decoded to about this many bytes of words, which keeps a scan's memory small.
const SLICE_BYTES: u64 = 2 << 20;

pub(super) struct Table {
    pub(super) columns: Vec<Column>,
    pub(super) rows: usize,
    /// For each episode and for each file, the number of rows in it and in those before it.
    pub(super) episode_ends: Vec<usize>,
    pub(super) file_ends: Vec<usize>,
    pub(super) files: Files,
    pub(super) digest_of_files: u64,
    pub(super) identity: String,
}

impl Table {
    pub(super) fn anchors(&self, indices: &[usize]) -> Result<Vec<Anchor>> {
        let anchor = |&row: &usize| {
            let (episode, within) = locate(&self.episode_ends, row);
            let end = self.episode_ends.get(episode);
            let episode = row - within..*end.ok_or_else(|| out_of_bounds(row, self.rows))?;
            Ok(Anchor { row, episode })
        };
        indices.iter().map(anchor).collect()
    }

    /// It also serves during the scan, for a row of the file that is being read.
    fn place(&self, row: usize) -> Place {
        let (file, row) = locate(&self.file_ends, row);
        Place::file(&self.files.0[file].path).in_row(Some(row as u64))
    }
}

impl<F: Tabular> Shards<F> {
    pub(super) fn scan_episodes(mut self, key: &str, wanted: Vec<Wanted>) -> Result<Table> {
        let clock = Select::<f64>::matrix(["frame_index", "timestamp"]).rounded();
        let is_lerobot =
            key == "episode_index" && self.plan(vec![output_of(clock.clone())]).is_ok();
        let mut outputs = Vec::from_iter(wanted.iter().map(|wanted| wanted.output.clone()));
        outputs.push(output_of(Select::<u64>::column(key).hashed(0, u64::MAX)));
        outputs.extend(is_lerobot.then(|| output_of(clock.nulls(f64::NAN))));
        let mut plan = self.plan_for(outputs)?;
        plan.slice_bytes = SLICE_BYTES;
        let mut scan = Scan::new(plan.clone(), key, wanted, &self.files, F::NAME)?;
        let slices = self.into_slices(plan).pipeline().named("windows_within");
        for slice in slices.with_place() {
            let (slice, place) = slice?;
            scan.add(slice, &place)?;
        }
        Ok(scan.finish())
    }
}

/// A row's `frame_index` and `timestamp`, in LeRobot's tables.
type Clock = [f64; 2];

struct Scan {
    table: Table,
    /// Its outputs are the table's columns, then the key, and in LeRobot's tables the [`Clock`].
    plan: Plan,
    key: String,
    episodes: Grouping,
    /// The `fps` of each `at_seconds`.
    rates: Vec<f64>,
    clock: Option<Clock>,
    buffers: Buffers,
}

impl Scan {
    fn new(plan: Plan, key: &str, wanted: Vec<Wanted>, files: &Files, name: &str) -> Result<Self> {
        if !plan.outputs[wanted.len()].dims.is_empty() {
            let cause = format!("windows_within: the key {key:?} must not be a column of lists");
            return Err(Error::config(cause));
        }
        let rates = wanted.iter().filter_map(|wanted| wanted.fps).collect();
        let column = |(wanted, output): (Wanted, _)| Column::new(output, wanted.offsets);
        let columns = wanted.into_iter().zip(&plan.outputs).map(column);
        let columns: Vec<_> = columns.collect::<Result<_>>()?;
        let offsets = columns.iter().fold(0, |all, Column { offsets, .. }| {
            let offsets = offsets.iter().map(|&offset| offset as u64);
            offsets.fold(derive(all, 0), derive)
        });
        let (selection, list) = (plan.identity(), files.identity());
        let table = Table {
            columns,
            rows: 0,
            episode_ends: Vec::new(),
            file_ends: Vec::new(),
            files: files.clone(),
            digest_of_files: digest(0, list.as_bytes()),
            identity: format!(
                "windows at offsets {offsets:016x} of columns {selection} in {name} rows of {list}"
            ),
        };
        Ok(Self {
            table,
            plan,
            key: key.to_owned(),
            episodes: Grouping::default(),
            rates,
            clock: None,
            buffers: Buffers::new(),
        })
    }

    fn add(&mut self, mut slice: Slice, place: &Place) -> Result<()> {
        let table = &mut self.table;
        while table.place(table.rows).path() != place.path() {
            table.file_ends.push(table.rows);
        }
        if let Some((_, error)) = slice.faults.pop() {
            return Err(error.at(Place::file(place.path().unwrap_or("".as_ref()))));
        }
        let batch = BatchRows {
            rows: slice.rows,
            runs: vec![RowRun {
                slice: 0,
                first: 0,
                len: slice.rows as u32,
            }],
            slices: Arc::new(vec![Arc::new(slice)]),
        };
        let mut gather = Gather {
            batch: &batch,
            plan: &self.plan,
            buffers: &self.buffers,
            output: 0,
        };
        for (Column { rows, .. }, output) in table.columns.iter_mut().zip(&self.plan.outputs) {
            match output.cast.size {
                1 => rows.append(&gather.dense::<u8>()?),
                2 => rows.append(bytemuck::cast_slice(&gather.dense::<u16>()?)),
                4 => rows.append(bytemuck::cast_slice(&gather.dense::<u32>()?)),
                _ => rows.append(bytemuck::cast_slice(&gather.dense::<u64>()?)),
            }?;
        }
        let keys = gather.dense::<u64>()?;
        let has_clock = gather.output < self.plan.outputs.len();
        let clocks = has_clock.then(|| gather.dense::<f64>()).transpose()?;
        for (index, &key) in keys.iter().enumerate() {
            let clock = clocks.as_ref().map(|clocks| clocks.as_chunks().0[index]);
            self.note(key, clock)?;
        }
        Ok(())
    }

    /// Counts a row.
    fn note(&mut self, key: u64, clock: Option<Clock>) -> Result<()> {
        let row = self.table.rows;
        let is_first = self.episodes.note(key, row as u64);
        if is_first.map_err(|rows| self.apart(rows))? {
            self.table.episode_ends.extend((row > 0).then_some(row));
        } else if let Some((last, now)) = self.clock.zip(clock) {
            (self.check_step(last, now)).map_err(|error| error.at(self.table.place(row)))?;
        }
        (self.table.rows, self.clock) = (row + 1, clock);
        Ok(())
    }

    fn check_step(&self, [last_frame, last_time]: Clock, [frame, time]: Clock) -> Result<()> {
        if frame <= last_frame {
            return Err(unreadable(format!(
                "`frame_index` goes from {last_frame} to {frame} within an episode; sort the rows \
                 by it, or if these are two recordings, open each alone and `concat` them"
            )));
        }
        // LeRobot stores times as `f32`.
        let (step, tolerance) = (
            time - last_time,
            TOLERANCE + time.abs() * f64::from(f32::EPSILON),
        );
        match (self.rates.iter()).find(|fps| (step - fps.recip()).abs() > tolerance) {
            Some(fps) => Err(unreadable(format!(
                "this row comes {step:.4} s after the last, and not 1/{fps} s; give `at_seconds` \
                 the `fps` of meta/info.json, or give offsets in rows to `at`"
            ))),
            None => Ok(()),
        }
    }

    #[cold]
    fn apart(&self, Apart(rows): Apart) -> Error {
        let [first, again] = rows.map(|row| self.table.place(row as usize));
        let cause = format!(
            "the rows of an episode must be neighbours, but this row's {:?} is also that of \
             {first}; sort the table by it, or if files number their own episodes, open each \
             alone and `concat` them",
            self.key
        );
        unreadable(cause).at(again)
    }

    fn finish(self) -> Table {
        let mut table = self.table;
        (table.episode_ends).extend((table.rows > 0).then_some(table.rows));
        table.episode_ends.shrink_to_fit();
        table.file_ends.resize(table.files.0.len(), table.rows);
        table
    }
}
