//! A user's own format of records.

use std::io::{self, BufRead, Read};
use std::path::Path;
use std::sync::Arc;

use super::detect::open_binary;
use super::shards::{
    ByteFrames, Decode, FileOffset, Format, OpenFile, Reader, Record, RecordPlace, Reopener,
    Shards, Share,
};
use crate::checkpoint::Part;
use crate::error::{BoxError, Error, Result, bad_sample, unreadable};
use crate::io::Input;

/// A format of your own, in which records follow one another in a file.
///
/// [`Custom`] reads it, and supplies patterns, compression, object stores, shuffling, lanes,
/// checkpoints and an index. `examples/tfrecord` is a whole one.
///
/// ```
/// use std::io::{self, BufRead};
/// use feedrail::formats::{Custom, RecordFormat};
///
/// /// Words, each behind one byte that gives its length.
/// #[derive(Default)]
/// struct Words;
///
/// impl RecordFormat for Words {
///     type Item = String;
///     const NAME: &str = "words";
///
///     fn read(&self, input: &mut dyn BufRead, record: &mut Vec<u8>) -> io::Result<()> {
///         let mut len = [0];
///         input.read_exact(&mut len)?;
///         record.resize(len[0].into(), 0);
///         input.read_exact(record)
///     }
///
///     fn decode(&self, record: &[u8]) -> Result<String, feedrail::BoxError> {
///         Ok(str::from_utf8(record)?.to_owned())
///     }
/// }
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("a.words");
/// std::fs::write(&path, b"\x03one\x05three")?;
/// let mut words = Custom::<Words>::open(&path)?.pipeline();
/// assert_eq!(words.blocking().collect::<Result<Vec<_>, _>>()?, ["one", "three"]);
/// # Ok::<(), feedrail::BoxError>(())
/// ```
pub trait RecordFormat: Default + Send + Sync + 'static {
    /// One record.
    type Item: Send + 'static;

    /// The format's name in checkpoints. Change it if records are found in other places.
    const NAME: &str;

    /// From a folder, only files that have one of these after a dot are read, if there are any.
    const EXTENSIONS: &[&str] = &[];

    /// Reads past whatever a file has before its first record.
    fn skip_header(&self, _input: &mut dyn BufRead) -> io::Result<()> {
        Ok(())
    }

    /// Reads exactly one record from `input`, which is not at its end, into the empty `record`.
    ///
    /// It runs on one thread for each file, so leave all other work to [`decode`](Self::decode).
    /// `input` ends after `max_record_bytes`. If a length comes from the file, read with
    /// [`take`](Read::take), so that a damaged one cannot allocate more than that.
    ///
    /// # Errors
    ///
    /// [`UnexpectedEof`](io::ErrorKind::UnexpectedEof) means that the file is cut short, which is a
    /// bad sample. Any other error is fatal, as the next record cannot be found.
    fn read(&self, input: &mut dyn BufRead, record: &mut Vec<u8>) -> io::Result<()>;

    /// Decodes what `read` gave. It runs on every core, and an error is a bad sample.
    fn decode(&self, record: &[u8]) -> Result<Self::Item, BoxError>;
}

/// Files of a [`RecordFormat`]. A record's place is its offset in the file.
pub type Custom<F> = Shards<CustomFormat<F>>;

impl<F: RecordFormat> Custom<F> {
    /// Reads with `format`, in place of its default.
    pub fn with_format(mut self, format: F) -> Self {
        self.format = CustomFormat(Arc::new(format));
        self
    }
}

#[derive(Debug, Default)]
pub struct CustomFormat<F>(Arc<F>);

impl<F> Clone for CustomFormat<F> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<F: RecordFormat> Format for CustomFormat<F> {
    type Item = F::Item;
    type Reader = CustomReader<F>;

    const NAME: &str = F::NAME;

    fn fits_name(path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        // Shards are also named like `train.tfrecord-00000-of-00010`.
        let mut ends = name
            .split('.')
            .skip(1)
            .filter_map(|end| end.split('-').next());
        ends.any(|end| {
            F::EXTENSIONS
                .iter()
                .any(|ours| ours.eq_ignore_ascii_case(end))
        })
    }

    fn describe(&self, part: Part) -> Part {
        part.with("reader", "custom")
    }

    fn open(&self, open_file: OpenFile) -> Result<CustomReader<F>> {
        let OpenFile {
            file,
            bytes,
            start,
            share,
            max_record_bytes: limit,
            low_memory,
            ..
        } = open_file;
        let mut input = open_binary(&file, bytes, low_memory)?;
        if !input.available()?.is_empty() {
            let skipped = self.0.skip_header(&mut input);
            skipped.map_err(|cause| input.explain(cause))?;
        }
        input.skip_to(start.offset)?;
        let (format, record) = (self.clone(), Vec::new());
        Ok(CustomReader {
            format,
            input,
            record,
            cursor: start,
            share,
            limit,
        })
    }
}

impl<F: RecordFormat> Decode for CustomFormat<F> {
    type Item = F::Item;
    type Scratch = ();

    fn decode(&self, record: &[u8], (): &mut ()) -> Result<F::Item> {
        self.0.decode(record).map_err(bad_sample)
    }
}

pub struct CustomReader<F> {
    format: CustomFormat<F>,
    input: Input,
    record: Vec<u8>,
    cursor: FileOffset,
    share: Share,
    limit: usize,
}

impl<F: RecordFormat> CustomReader<F> {
    fn read(&mut self) -> Result<()> {
        self.record.clear();
        // One byte more than the limit tells a record that is too long from one that just fits.
        let allowed = (self.limit as u64).saturating_add(1);
        let mut input = (&mut self.input).take(allowed);
        let read = self.format.0.read(&mut input, &mut self.record);
        match (input.limit(), read) {
            (0, _) => Err(unreadable(format!(
                "the record is over {} bytes, or the file is damaged; see `max_record_bytes`",
                self.limit
            ))),
            (left, Ok(())) if left == allowed => Err(Error::config(format!(
                "the format {:?} read no bytes for a record",
                F::NAME
            ))),
            (_, read) => read.map_err(Input::explain_cause),
        }
    }
}

impl<F: RecordFormat> Reader for CustomReader<F> {
    type Item = F::Item;
    type Frames = ByteFrames<CustomFormat<F>>;

    fn frames(&self, bytes: usize) -> Self::Frames {
        ByteFrames::new(self.format.clone(), bytes)
    }

    fn frame(&mut self, into: &mut Self::Frames) -> Result<bool> {
        while !self.input.available()?.is_empty() {
            let at = RecordPlace::Offset(self.input.position());
            self.read().map_err(|error| at.annotate(error))?;
            self.cursor.offset = self.input.position();
            if self.cursor.claim(self.share) {
                into.bytes.extend_from_slice(&self.record);
                let (item, after) = (Ok(self.record.len()), self.cursor);
                return Ok(into.push(Some(Record { item, at, after })));
            }
        }
        Ok(false)
    }

    fn cursor(&self) -> FileOffset {
        self.cursor
    }

    fn reopener(&self) -> Option<Reopener<Self>> {
        let (format, limit) = (self.format.clone(), self.limit);
        let reopen = move |bytes, cursor: FileOffset| Self {
            format: format.clone(),
            input: Input::of(bytes, cursor.offset),
            record: Vec::new(),
            cursor,
            share: Share::All,
            limit,
        };
        (!self.input.is_decoded()).then(|| Box::new(reopen) as _)
    }
}
