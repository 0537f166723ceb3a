//! Reads every record, good or bad, and works on them on every core.

use feedrail::prelude::*;
use feedrail::{BoxPipeline, Error, ErrorKind, Place, Result};

use crate::data::{Data, Source};
use crate::spot::{Bad, Spot, Within};
use crate::value::Value;

/// A worker takes records of about so many bytes at a time.
const CHUNK_BYTES: usize = 512 << 10;
/// What a record's place or error is taken to weigh.
const PLACE_BYTES: usize = 256;

pub type Record = Result<(Value, Spot), Bad>;

/// The records in order. After damage that hides the rest of a file, it goes on with the next.
pub struct Records {
    /// The files from the first that the pipeline reads.
    data: Data,
    pipeline: Option<BoxPipeline<Result<(Value, Place)>>>,
}

impl Records {
    pub fn of(data: &Data) -> Result<Self> {
        Ok(Self {
            pipeline: Some(data.records()?.with_place().keep_errors().boxed()),
            data: data.clone(),
        })
    }

    fn pass_over(&mut self, error: Error) -> Result<Record> {
        self.pipeline = None;
        let is_in_a_file = match error.kind() {
            ErrorKind::Source => true,
            // A server that is down would be waited for again at each file.
            ErrorKind::Io => !self.data.is_remote(),
            _ => false,
        };
        let path = error.place().and_then(Place::path);
        let file = self.data.files.paths().position(|it| Some(it) == path);
        let Some(file) = file.filter(|_| is_in_a_file && self.data.is_stream()) else {
            return Err(error);
        };
        let rest = file + 1..self.data.files.paths().len();
        if !rest.is_empty() {
            *self = Self::of(&self.data.slice(rest))?;
        }
        let mut bad = Bad::of(&error);
        bad.error += " (the rest of this file is not read)";
        Ok(Err(bad))
    }

    fn spot_of(&self, place: &Place) -> Spot {
        let mut spot = Spot::of(place);
        // The rows of arrays are numbered through all their files.
        if matches!(self.data.source, Source::Arrays(_) | Source::Tokens(_)) {
            spot.within = spot.within.or(place.index().map(Within::Row));
        }
        spot
    }
}

impl Iterator for Records {
    type Item = Result<Record>;

    fn next(&mut self) -> Option<Result<Record>> {
        Some(match self.pipeline.as_mut()?.blocking_next()? {
            Ok(Ok((value, place))) => Ok(Ok((value, self.spot_of(&place)))),
            Ok(Err(error)) => {
                let mut bad = Bad::of(&error);
                bad.spot = error.place().map_or(bad.spot, |place| self.spot_of(place));
                Ok(Err(bad))
            }
            Err(error) => self.pass_over(error),
        })
    }
}

/// Does `work` on chunks of the records, and gives its results in order. The chunks follow from the
/// data alone, and a few for each core are held at a time.
pub fn in_chunks<T: Send + 'static>(
    data: &Data,
    work: impl Fn(Vec<Record>) -> T + Send + Sync + 'static,
) -> Result<impl Iterator<Item = Result<T>>> {
    let mut records = Records::of(data)?;
    let chunks = std::iter::from_fn(move || next_chunk(&mut records).transpose());
    let results = chunks.pipeline().par_map(move |chunk| chunk.map(&work));
    Ok(results.depth(depth()).into_iter().map(|result| result?))
}

/// How many chunks or batches a stage works on at a time.
pub fn depth() -> usize {
    4 * std::thread::available_parallelism().map_or(1, usize::from)
}

fn next_chunk(records: &mut Records) -> Result<Option<Vec<Record>>> {
    let (mut chunk, mut bytes) = (Vec::new(), 0);
    while bytes < CHUNK_BYTES
        && let Some(record) = records.next().transpose()?
    {
        bytes += PLACE_BYTES + record.as_ref().map_or(0, |(value, _)| value.weight());
        chunk.push(record);
    }
    Ok(Some(chunk).filter(|chunk| !chunk.is_empty()))
}
