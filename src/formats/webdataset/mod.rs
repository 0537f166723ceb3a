//! WebDataset: tar shards in which a run of members with one key is a sample.

mod boundary;
mod draft;
mod members;
mod sample;
mod watch;

use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};

use draft::Draft;
use members::{Member, Members};
pub use sample::Sample;
use watch::{Keys, Watch};

use super::FileFormat;
use super::shards::{
    Access, FileOffset, Finished, Format, OpenFile, Reader, Record, RecordPlace, Reopener, Shards,
    Share, misplaced_cut,
};
use crate::error::{Result, bad_sample, warning};
use crate::io::{DataFile, Input};

/// Tar shards, as one [`Sample`] for each run of members that share a key.
///
/// The key is a member's path up to the first dot of its last component, and the
/// field is the rest, in lower case: `d/a.seg.PNG` is the field `seg.png` of `d/a`.
///
/// Headers may be ustar, GNU or pax, and archives that were joined with `cat` are read to the end.
/// Names with no dot, hidden names and folders such as `__meta__` are skipped. Sparse members are
/// read in the GNU format, and refused in the pax format.
///
/// ```no_run
/// use feedrail::formats::WebDataset;
///
/// #[derive(serde::Deserialize)]
/// struct Photo { jpg: feedrail::Bytes, cls: u32 }
///
/// let photos = WebDataset::open("s3://photos/train-{000..146}.tar")?
///     .shuffle().epochs(90).pipeline()
///     .try_par_map(|sample| sample.decode::<Photo>());
/// # Ok::<(), feedrail::Error>(())
/// ```
///
/// # Shards that were packed wrongly
///
/// | A shard with | Result | Pack it with |
/// |---|---|---|
/// | a key that comes back with other fields, as in `0.jpg 1.jpg 0.cls` | an error that cannot be skipped | `tar --sort=name` |
/// | a key that comes back with the same fields | two samples | |
/// | a hard or symbolic link | a bad sample | `tar --dereference --hard-dereference` |
/// | a field twice in one sample | a bad sample | |
/// | files, but none with a name like `key.field` | one bad sample | such names |
/// | no file | a warning | |
///
/// The error for an unsorted shard comes when the second part of a sample is read, so a stream may
/// give incomplete samples before it. [`indexed`](Shards::indexed) reads all the keys first.
///
/// To notice a key that comes back, an open shard keeps the hashes of up to 14,000 keys. The blocks
/// that large shards are cut into keep as many together. Beyond that number they keep an even
/// sample of the keys. That still shows that a shard is unsorted, but it may miss a single stray
/// file.
pub type WebDataset = Shards<TarFormat>;

impl WebDataset {
    /// Takes each run of members as a sample, even if more files of its key lie elsewhere in the
    /// shard. That is otherwise an error, as a shard that was not sorted gives incomplete samples.
    ///
    /// It can be added to a run that has a checkpoint.
    pub fn as_written(mut self) -> Self {
        self.format.allows_split_samples = true;
        self
    }
}

#[derive(Clone, Debug, Default)]
pub struct TarFormat {
    allows_split_samples: bool,
    /// The earlier framing passes over links, and over a shard in which no name is a sample's.
    is_earlier: bool,
    /// What the readers of files that are cut by bytes have seen.
    keys: Arc<Mutex<Keys>>,
}

impl Format for TarFormat {
    type Item = Sample;
    type Reader = TarReader;

    const NAME: &str = "WebDataset";
    const MAX_RECORD_BYTES: usize = draft::MAX_SAMPLE_BYTES;
    const LOOKAHEAD: u64 = 4 << 10;

    fn fits_name(path: &Path) -> bool {
        FileFormat::of_name(path) == Some(FileFormat::WebDataset)
    }

    fn can_be_cut(&self) -> bool {
        true
    }

    /// It is the end of the first sample, or part of one, that has a header in `bytes`.
    fn boundary(&self, open_file: OpenFile, bytes: Range<u64>) -> Result<Option<u64>> {
        let (size, mut input) = (open_file.file.size, Input::open(open_file.bytes)?);
        let found = boundary::first_member(&mut input, bytes).and_then(|found| {
            let Some(is_whole) = found else {
                return Ok(None);
            };
            let mut reader = TarReader::new(input, FileOffset::default(), 0);
            if !is_whole {
                reader.members.next()?;
            }
            reader.read(&mut None, false)?;
            Ok(Some(reader.cursor.offset))
        });
        // The block before then reads on to the cut, and reports it.
        found.or_else(|error| {
            if error.is_skippable() {
                Ok(Some(size))
            } else {
                Err(error)
            }
        })
    }

    fn earlier(&self) -> Option<Self> {
        Some(Self {
            is_earlier: true,
            ..self.clone()
        })
    }

    fn open(&self, open_file: OpenFile) -> Result<TarReader> {
        // A file that is not cut is read from end to end by one reader, if only to count it.
        let shared = open_file.cut.as_ref().map(|_| self.keys.clone());
        let bytes = open_file.cut.map_or(0..u64::MAX, |cut| cut.bytes);
        let mut start = open_file.start;
        start.offset = start.offset.max(bytes.start);
        let mut input = Input::open(open_file.bytes)?;
        input.skip_to(start.offset)?;
        Ok(TarReader {
            end: if bytes.end < open_file.file.size {
                bytes.end
            } else {
                u64::MAX
            },
            watch: (!self.allows_split_samples).then(|| Watch::new(&open_file.file, shared)),
            file: Some(open_file.file),
            share: open_file.share,
            is_earlier: self.is_earlier,
            skips_bodies: matches!(open_file.access, Access::Counting),
            ..TarReader::new(input, start, open_file.max_record_bytes)
        })
    }
}

pub struct TarReader {
    members: Members,
    /// The member at which the last sample ended. Its header has been read, but not its body.
    ahead: Option<Member>,
    /// These are `None` in a reader of a single sample.
    file: Option<Arc<DataFile>>,
    watch: Option<Watch>,
    cursor: FileOffset,
    /// The offset at which the next block's first sample starts.
    end: u64,
    share: Share,
    skips_bodies: bool,
    limit: usize,
    is_earlier: bool,
    has_met_link: bool,
    /// The name of the first member that has no key.
    stray: Option<String>,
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
    fn new(input: Input, cursor: FileOffset, limit: usize) -> Self {
        Self {
            members: Members::new(input),
            ahead: None,
            file: None,
            watch: None,
            cursor,
            end: u64::MAX,
            share: Share::All,
            skips_bodies: false,
            limit,
            is_earlier: false,
            has_met_link: false,
            stray: None,
        }
    }

    /// Reads the members of one sample into `draft`, and their bodies too if it `is_ours`.
    fn read(&mut self, draft: &mut Option<Draft>, is_ours: bool) -> Result<()> {
        while let Some(member) = self
            .ahead
            .take()
            .map_or_else(|| self.members.next(), |member| Ok(Some(member)))?
        {
            let Some((key, field)) = split_name(&member.name) else {
                self.stray.get_or_insert(member.name);
                continue;
            };
            if member.link.is_some() {
                let is_first = !std::mem::replace(&mut self.has_met_link, true);
                if self.is_earlier {
                    if let Some(file) = self.file.as_ref().filter(|_| is_first) {
                        warning!(
                            "this run goes on without the links in {}, as it began; for a new one, \
                             pack the shard with `tar --dereference --hard-dereference`",
                            file.path.display()
                        );
                    }
                    continue;
                }
            }
            let draft = draft.get_or_insert_with(|| Draft::new(key, member.start, self.limit));
            if draft.key() != key {
                self.cursor.offset = member.start;
                self.ahead = Some(member);
                return Ok(());
            }
            draft.run.add(field);
            if !is_ours {
                continue;
            }
            if let Some(target) = &member.link {
                draft.refuse_link(&member.name, target);
                continue;
            }
            let field = field.to_lowercase();
            if draft.refuse_repeat(&field) {
                continue;
            }
            if !draft.reserve(&field, member.size) {
                // Report it now, as the body may take long to arrive. The next call skips it.
                (self.cursor.offset, self.cursor.is_partway) = (member.start, true);
                self.ahead = Some(member);
                return Ok(());
            }
            draft.push(field, self.members.body(&member)?.into());
        }
        self.cursor.offset = self.members.position();
        Ok(())
    }

    /// Reports a shard that has no sample. It is a bad one if it has other files.
    fn report_empty(&self) -> Result<()> {
        match (&self.stray, &self.file) {
            (Some(name), Some(_)) if !self.is_earlier => {
                return Err(bad_sample(format!(
                    "the shard holds no sample, as no file has a name like `key.field`, and \
                     \"{name:.255}\" is skipped; pack it with such names, or pass over it with \
                     `skip_errors`"
                )));
            }
            (_, Some(file)) => warning!("{} holds no sample", file.path.display()),
            (_, None) => {}
        }
        Ok(())
    }
}

impl Reader for TarReader {
    type Item = Sample;
    type Frames = Finished<Sample>;

    fn frames(&self, _: usize) -> Self::Frames {
        let (records, bytes) = Default::default();
        Finished { records, bytes }
    }

    fn frame(&mut self, into: &mut Self::Frames) -> Result<bool> {
        if std::mem::take(&mut self.cursor.is_partway) {
            self.read(&mut None, false)?;
        }
        while self.cursor.offset < self.end {
            let (mut draft, is_first) = (None, self.cursor.offset == 0);
            let is_ours = self.share.has(self.cursor.records);
            let read = self.read(&mut draft, is_ours && !self.skips_bodies);
            let Some(draft) = draft else {
                read?;
                if is_first {
                    self.report_empty()?;
                }
                break;
            };
            let at = RecordPlace::Key(draft.key().to_owned());
            read.map_err(|error| at.annotate(error))?;
            // A sample that is refused partway has not shown all its fields.
            if let Some(watch) = self.watch.as_mut().filter(|_| !self.cursor.is_partway) {
                (watch.check(draft.key(), draft.run)).map_err(|error| at.annotate(error))?;
            }
            self.cursor.records += 1;
            if is_ours {
                into.bytes += draft.bytes();
                let (item, after) = (draft.finish(), self.cursor);
                into.records.push_back(Record { item, at, after });
                return Ok(true);
            }
        }
        match self.cursor.offset > self.end {
            true => Err(RecordPlace::Offset(self.end).annotate(misplaced_cut())),
            false => Ok(false),
        }
    }

    fn cursor(&self) -> FileOffset {
        self.cursor
    }

    fn differs_from_earlier(&self) -> bool {
        !self.is_earlier
            && (self.has_met_link || (self.cursor.records == 0 && self.stray.is_some()))
    }

    fn reopener(&self) -> Option<Reopener<Self>> {
        let (limit, is_earlier) = (self.limit, self.is_earlier);
        let reopen = move |mut bytes: Vec<u8>, cursor: FileOffset| {
            // A block of zeros closes the archive.
            bytes.reserve_exact(512);
            bytes.extend([0; 512]);
            Self {
                is_earlier,
                ..Self::new(Input::of(bytes, cursor.offset), cursor, limit)
            }
        };
        self.members.is_plain().then(|| Box::new(reopen) as _)
    }
}
