//! Reads single counted records: substitutes for bad ones, and the rows of a data set of columns.

use std::marker::PhantomData;
use std::path::PathBuf;
use std::sync::Arc;

use super::counted::{Counted, Span};
use super::layouts::Surveyor;
use super::load::{Arrangement, Plan, Window};
use super::records::{tagged, unpack};
use super::spans::tasks_of;
use super::task::{Job, Task};
use crate::checkpoint::FileList;
use crate::dataset::{Dataset, Lineage, out_of_bounds};
use crate::error::{BoxError, Error, Result, catch_panic, unreadable};
use crate::formats::folder::Files;
use crate::formats::shards::position::Cursor;
use crate::formats::shards::reading::Reading;
use crate::formats::shards::{Format, Shards, Unpacked};
use crate::protocol::{Name, Request, Tag};
use crate::rng::{Purpose, Rng};

/// A data set decodes about this much of a file's columns at a time, and keeps it for other rows.
const BLOCK: u64 = 256 << 10;

fn read(Surveyor { reading, kept, .. }: &Surveyor, span: &Span) -> Result<Window> {
    let task = |(file, job): (usize, Job)| {
        (
            reading.files.0[file].clone(),
            Task::new(reading, kept, file, job, None, false),
        )
    };
    let plan = Plan {
        tasks: tasks_of(std::slice::from_ref(span))
            .0
            .into_iter()
            .map(task)
            .collect(),
        blocks: None,
        arrangement: Arrangement::InOrder,
        start: Cursor::default(),
        bytes: span.bytes,
    };
    plan.read()
}

/// Decodes the pick of this number.
fn decode<F: Format>(
    stage: &Name,
    window: &Window,
    number: usize,
    key: u64,
) -> Result<(Tag, F::Item)> {
    let (picks, mut decoded) = (&window.picks[number..=number], Unpacked::new());
    unpack::<F>(window, picks, &mut decoded);
    let record = decoded
        .pop_front()
        .ok_or_else(|| unreadable("a record is missing"))?;
    tagged(stage, window, picks[0], (key, 0), record)
}

/// Draws any of the reader's records, in place of a bad one. It blocks.
pub(in crate::formats::shards) fn draw<F: Format>(
    stage: &Name,
    reading: &Reading,
    request: Request,
) -> Result<(Tag, F::Item)> {
    let drawn = catch_panic(|| {
        let (counted, mut spans) = (reading.count()?, Vec::new());
        let mut rng = Rng::new(Purpose::Substitute.key(request.key, request.attempt));
        let record = match Surveyor::alone(reading).groups()? {
            Some(groups) => groups.draw(&mut rng),
            None => counted.members.nth(rng.below(counted.len())),
        };
        counted.cut(reading, record..record + 1, BLOCK, &mut spans);
        decode::<F>(
            stage,
            &read(&Surveyor::alone(reading), &spans[0])?,
            0,
            request.key,
        )
    });
    drawn.map_err(|error| error.in_stage(stage))
}

/// The rows of files of columns, in any order.
pub(in crate::formats::shards) struct Scattered<F> {
    surveyor: Surveyor,
    counted: Arc<Counted>,
    blocks: Vec<Span>,
    identity: String,
    name: Name,
    format: PhantomData<fn() -> F>,
}

impl<F: Format> Scattered<F> {
    pub(in crate::formats::shards) fn new(shards: &Arc<Shards<F>>, list: &Files) -> Result<Self> {
        let identity = Shards::<F>::dataset_identity(list, false);
        let surveyor = Surveyor::alone(&Reading::new(shards).over(list));
        let (reading, mut blocks) = (&surveyor.reading, Vec::new());
        let counted = surveyor.counted(0..reading.files.0.len())?;
        if counted.len() > 0 {
            counted.cut(reading, 0..counted.len(), BLOCK, &mut blocks);
        }
        Ok(Self {
            surveyor,
            counted,
            blocks,
            identity,
            name: "load".into(),
            format: PhantomData,
        })
    }

    /// The index of the file that has a row, and the row's number there.
    fn locate(&self, index: usize) -> Option<(usize, u64)> {
        let file = (index < self.len()).then(|| self.counted.file_of(index as u64))?;
        Some((file, index as u64 - self.counted.records_before(file)))
    }
}

impl<F: Format> Dataset for Scattered<F> {
    type Item = F::Item;

    fn len(&self) -> usize {
        self.counted.len() as usize
    }

    fn load(&self, index: usize) -> Result<F::Item, BoxError> {
        let (file, row) = self
            .locate(index)
            .ok_or_else(|| out_of_bounds(index, self.len()))?;
        let number = self
            .blocks
            .partition_point(|block| (block.file, block.records.end) <= (file, row));
        let (block, Surveyor { reading, kept, .. }) = (&self.blocks[number], &self.surveyor);
        let make = || Ok::<_, Error>((read(&self.surveyor, block)?, block.bytes as usize));
        let window = kept.get_or_make(&reading.files.0[file], number as u64, make)?;
        Ok(decode::<F>(&self.name, &window, (row - block.records.start) as usize, 0)?.1)
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        Some(
            self.surveyor.reading.files.0[self.locate(index)?.0]
                .path
                .clone(),
        )
    }

    fn lineage(&self) -> &dyn Lineage<Self::Item> {
        self
    }

    fn identity(&self) -> String {
        self.identity.clone()
    }
}

impl<F: Format> Lineage<F::Item> for Scattered<F> {
    fn row_in_file(&self, index: usize) -> Option<u64> {
        Some(self.locate(index)?.1)
    }

    fn before_appending(&self, was: &str) -> Option<(usize, String)> {
        let (files, identity) = self
            .surveyor
            .reading
            .files
            .before_appending(&self.identity, was)?;
        Some((self.counted.records_before(files) as usize, identity))
    }

    fn file_lists(&self) -> Vec<FileList> {
        self.surveyor.reading.files.content()
    }
}
