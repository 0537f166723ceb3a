//! WebDataset: tar shards in which a run of members with one key is a sample.

mod members;
mod sample;

use bytes::Bytes;

use members::{Member, Members};
pub use sample::Sample;

use super::FileFormat;
use super::shards::{FileOffset, Format, OpenFile, Reader, Record, RecordPlace, Shards, Share};
use crate::error::{Error, Result, bad_sample};
use crate::io::Input;

/// Tar shards, as one [`Sample`] for each run of members that share a key.
///
/// The key is a member's path up to the first dot of its last component, and the
/// field is the rest, in lower case: `d/a.seg.PNG` is the field `seg.png` of `d/a`.
///
/// ```no_run
/// use feedrail::formats::WebDataset;
///
/// #[derive(serde::Deserialize)]
/// struct Photo { jpg: feedrail::Bytes, cls: u32 }
///
/// let photos = WebDataset::open("s3://photos/train-{000..146}.tar")?
///     .shuffle().epochs(90)
///     .pipeline().shuffle(2000)
///     .try_par_map(|sample| sample.decode::<Photo>());
/// # Ok::<(), feedrail::Error>(())
/// ```
pub type WebDataset = Shards<TarFormat>;

#[derive(Clone, Debug, Default)]
pub struct TarFormat;

impl Format for TarFormat {
    type Item = Sample;
    type Reader = TarReader;

    const KIND: FileFormat = FileFormat::WebDataset;
    const NAME: &str = "WebDataset";
    const MAX_RECORD_BYTES: usize = 2 << 30;

    fn open(&self, open_file: OpenFile) -> Result<TarReader> {
        let OpenFile {
            bytes,
            start,
            share,
            max_record_bytes: limit,
            ..
        } = open_file;
        let mut input = Input::open(bytes)?;
        input.skip_to(start.offset)?;
        Ok(TarReader {
            members: Members::new(input),
            ahead: None,
            place: start,
            share,
            limit,
        })
    }
}

#[allow(
    missing_debug_implementations,
    reason = "it cannot be named outside the crate"
)]
pub struct TarReader {
    members: Members,
    /// The member at which the last sample ended. Its header has been read, but not its body.
    ahead: Option<Member>,
    place: FileOffset,
    share: Share,
    limit: usize,
}

/// A member's key and field, unless its name is of a kind to skip.
fn split_name(name: &str) -> Option<(&str, &str)> {
    let base = name.rfind('/').map_or(0, |slash| slash + 1);
    let dot = base + name[base..].find('.').filter(|&dot| dot > 0)?;
    let first = name.trim_start_matches("./").split('/').next()?;
    let is_meta = first.len() >= 4 && first.starts_with("__") && first.ends_with("__");
    (!is_meta).then(|| (&name[..dot], &name[dot + 1..]))
}

impl TarReader {
    /// Reads the members of one sample, and their bodies too if it `is_ours`. An error that spoils
    /// only this sample goes into `fault`.
    fn read(
        &mut self,
        sample: &mut Option<Sample>,
        is_ours: bool,
        fault: &mut Option<Error>,
    ) -> Result<()> {
        while let Some(member) = self
            .ahead
            .take()
            .map_or_else(|| self.members.next(), |member| Ok(Some(member)))?
        {
            let Some((key, field)) = split_name(&member.name) else {
                continue;
            };
            let sample = sample.get_or_insert_with(|| Sample::new(key));
            if sample.key() != key {
                self.place.offset = member.start;
                self.ahead = Some(member);
                return Ok(());
            }
            let (field, size, limit) = (field.to_lowercase(), member.size, self.limit);
            if sample.get(&field).is_some() {
                fault.get_or_insert(bad_sample(format!("the field {field:?} appears twice")));
            } else if is_ours && size > limit as u64 {
                let remedy = "see `max_record_bytes`";
                fault.get_or_insert(bad_sample(format!(
                    "the field {field:?} has {size} bytes, over {limit}; {remedy}"
                )));
                // Report it now, as the body may take long to arrive. The next call skips it.
                (self.place.offset, self.place.is_partway) = (member.start, true);
                self.ahead = Some(member);
                return Ok(());
            } else if is_ours {
                sample
                    .fields
                    .push((field, Bytes::from(self.members.body(&member)?)));
            }
        }
        self.place.offset = self.members.position();
        Ok(())
    }
}

impl Reader for TarReader {
    type Item = Sample;

    fn next(&mut self) -> Result<Option<Record<Sample>>> {
        if std::mem::take(&mut self.place.is_partway) {
            self.read(&mut None, false, &mut None)?;
        }
        loop {
            let (mut sample, mut fault) = (None, None);
            let is_ours = self.place.claim(self.share);
            let read = self.read(&mut sample, is_ours, &mut fault);
            let Some(sample) = sample else {
                return read.map(|()| None);
            };
            let at = RecordPlace::Key(sample.key().to_owned());
            read.map_err(|error| at.annotate(error))?;
            if is_ours {
                let bytes = sample.fields().map(|(_, bytes)| bytes.len()).sum();
                return Ok(Some(Record {
                    item: fault.map_or(Ok(sample), Err),
                    at,
                    bytes,
                    after: self.place,
                }));
            }
        }
    }
}
