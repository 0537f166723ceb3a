//! Copies the rows of one batch out of a window of slices.

use std::ops::Range;
use std::sync::Arc;

use super::packed::narrow;
use super::plan::{Output, Plan, Shape};
use super::slice::{Part, Slice};
use super::transpose::transpose;
use super::words::Words;
use crate::error::Result;
use crate::sequence::Jagged;
use crate::tensor::prefetch::{fetching, prefetch, prefetch_all};
use crate::tensor::{Buffers, Element, Tensor};

/// Consecutive rows of one of a window's slices.
#[derive(Clone, Copy)]
pub(super) struct RowRun {
    pub(super) slice: u32,
    pub(super) first: u32,
    pub(super) len: u32,
}

impl RowRun {
    #[inline]
    pub(super) fn rows(self) -> Range<usize> {
        let first = self.first as usize;
        first..first + self.len as usize
    }
}

/// The rows of one batch.
#[derive(Default)]
pub struct BatchRows {
    /// The slices that they lie in, among others.
    pub(super) slices: Arc<Vec<Arc<Slice>>>,
    pub(super) runs: Vec<RowRun>,
    pub(super) rows: usize,
}

/// Makes a batch's tensors, one output after another.
pub struct Gather<'a> {
    pub(super) batch: &'a BatchRows,
    pub(super) plan: &'a Plan,
    pub(super) buffers: &'a Buffers,
    pub(super) output: usize,
}

impl<'a> Gather<'a> {
    /// Moves on to the next output. Returns the part of it that a run lies in, and the batch's runs.
    fn next(&mut self) -> (impl Fn(&RowRun) -> &'a Part + use<'a>, &'a [RowRun]) {
        let (BatchRows { slices, runs, .. }, output) = (self.batch, self.output);
        self.output += 1;
        (
            move |run: &RowRun| &slices[run.slice as usize].parts[output],
            runs,
        )
    }

    pub(super) fn dense<T: Element>(&mut self) -> Result<Tensor<T>> {
        let output = &self.plan.outputs[self.output];
        if !output.dims.is_empty() {
            return self.shaped(output);
        }
        let (shape, width) = ([self.batch.rows, output.names.len()], output.names.len());
        let mut tensor = self
            .buffers
            .tensor(&shape[..1 + usize::from(output.shape == Shape::Matrix)])?;
        let ((part_of, runs), size) = (self.next(), width * size_of::<T>());
        let fetch = |run: &RowRun| match part_of(run) {
            Part::Rows(bytes) => prefetch_all(&bytes[run.rows().start * size..][..size]),
            Part::Columns(columns) => prefetch(&columns[0].words.values::<T>()[run.rows().start]),
        };
        let mut rest = &mut tensor[..];
        for run in fetching(runs, size, fetch) {
            let (rows, out) = (
                run.rows(),
                rest.split_off_mut(..run.rows().len() * width)
                    .unwrap_or_default(),
            );
            match part_of(run) {
                Part::Rows(bytes) => {
                    bytemuck::cast_slice_mut(out)
                        .copy_from_slice(&bytes[rows.start * size..rows.end * size]);
                }
                Part::Columns(columns) if width == 1 => {
                    out.copy_from_slice(&columns[0].words.values()[rows])
                }
                Part::Columns(columns) => transpose(columns, rows.start, out),
            }
        }
        Ok(tensor)
    }

    /// Gathers lists that each fill the output's shape, or else are empty and stand for nulls.
    fn shaped<T: Element>(&mut self, output: &Output) -> Result<Tensor<T>> {
        let mut tensor = (self.buffers).tensor(&[&[self.batch.rows], &output.dims[..]].concat())?;
        let (part_of, runs) = self.next();
        let lists = runs.iter().flat_map(|run| {
            let Words { words, starts, .. } = lists_of(part_of(run));
            run.rows()
                .map(|row| &words.values()[starts[row]..starts[row + 1]])
        });
        for (list, out) in lists.zip(tensor.chunks_mut(output.row_len().max(1))) {
            match list.is_empty() {
                true => out.fill(narrow(output.cast.null.unwrap_or(0))),
                false => (out.iter_mut().zip(list)).for_each(|(out, &value)| *out = value),
            }
        }
        Ok(tensor)
    }

    pub(super) fn lists<T: Element>(&mut self) -> Result<Jagged<Tensor<T>>> {
        let mut offsets = self.buffers.tensor(&[self.batch.rows + 1])?;
        let (part_of, runs) = self.next();
        let lists = find_lists(part_of, runs, &mut offsets);
        let mut values = self.buffers.tensor(&[offsets[self.batch.rows] as usize])?;
        let bytes = size_of::<T>() * values.len() / lists.len().max(1);
        let mut rest = &mut values[..];
        for list in fetching(&lists, bytes, |list| prefetch_all(list)) {
            (rest.split_off_mut(..list.len()).unwrap_or_default()).copy_from_slice(list);
        }
        Ok(Jagged { values, offsets })
    }
}

#[inline]
fn lists_of(part: &Part) -> &Words {
    match part {
        Part::Columns(columns) => &columns[0],
        Part::Rows(_) => unreachable!("only a matrix is stored by rows"),
    }
}

/// Fills `offsets`, and returns the values of each run's lists.
fn find_lists<'a, T: Element>(
    part_of: impl Fn(&RowRun) -> &'a Part,
    runs: &[RowRun],
    offsets: &mut [i64],
) -> Vec<&'a [T]> {
    let column_of = |run: &RowRun| lists_of(part_of(run));
    let (mut row, mut len) = (0, 0);
    offsets[0] = 0;
    let fetch = |run: &RowRun| prefetch(&column_of(run).starts[run.rows().start]);
    let lists = fetching(runs, size_of::<usize>(), fetch).map(|run| {
        let column = column_of(run);
        let starts = &column.starts[run.rows().start..=run.rows().end];
        let (first, last) = (starts[0], starts[starts.len() - 1]);
        for (offset, end) in offsets[row + 1..].iter_mut().zip(&starts[1..]) {
            *offset = (len + end - first) as i64;
        }
        (row, len) = (row + run.rows().len(), len + last - first);
        &column.words.values()[first..last]
    });
    lists.collect()
}
