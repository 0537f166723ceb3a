//! Reads JSON Lines, and files that are an array, a run of objects, or an object around a list.

mod array;
mod layout;
mod members;
mod nesting;
mod wrapper;

use std::marker::PhantomData;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::FileFormat;
use super::fields::{Outline, Schemas, fields_of, json, optional_fields};
use super::folder::Partitions;
use super::shards::{ByteFrames, Decode, FileOffset, Format, OpenFile, Reader, Reopener, Shards};
use super::text::{BLOCK_SIZES, Charset, Label, Lines, Span, Text, first_line};
use crate::checkpoint::Part;
use crate::error::{Result, warning};
use crate::io::DataFile;
use array::Elements;
use layout::{Expected, Layout, Layouts};
use wrapper::Survey;

/// JSON Lines files, as one `T` for each line that is not blank. It reads other JSON files too.
///
/// A line may end with LF, CRLF or a lone CR. The [module](super#filling-a-struct) says how names
/// and values fill a `T`.
///
/// ```
/// #[derive(Debug, PartialEq, serde::Deserialize)]
/// struct Row { label: u8, loss: f32 }
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("a.json");
/// std::fs::write(&path, r#"[{"label": 1.0, "loss": Infinity}, {"label": 0, "loss": 0.5}]"#)?;
/// let mut rows = feedrail::formats::JsonLines::<Row>::open(&path)?.pipeline();
/// assert_eq!(rows.blocking_next().unwrap()?, Row { label: 1, loss: f32::INFINITY });
/// # Ok::<(), feedrail::BoxError>(())
/// ```
///
/// # What Python writes
///
/// - `NaN`, `Infinity` and `-Infinity` are those values in a float, and null in a
///   `serde_json::Value`.
/// - `NaN` is `None` in an `Option` of any other type, since pandas writes it for any missing
///   value.
/// - `1.0` or `1e3` fills an integer, if it is whole and fits.
///
/// A record that needs one of these rules, or one of the module's, is parsed a second time after
/// serde_json has refused it. So clean records cost nothing more. The same rules hold for JSON in a
/// CSV cell or a tar member. Only the first applies inside `#[serde(flatten)]`, and inside untagged
/// and internally tagged enums, where serde hides the fields' types.
///
/// A comment, or a lone surrogate such as `\ud83d`, is a bad sample whose error names the cause.
///
/// # Other layouts
///
/// | The file | A record is |
/// |---|---|
/// | one array | each element |
/// | one object that spans lines, or several in a row, as `jq` prints them | each object |
/// | `{"version": 1, "data": [...]}`, or several such pages | each element of the list that [`field`](Self::field) names |
///
/// These files are streamed and resumed as lines are, and take no more memory. But they cannot be
/// cut by bytes, so each is read from its start unless it has been [counted](super#counting). To be
/// shuffled or shared, a large one is first read once.
///
/// An element that does not parse is a bad sample. The error gives its first line or, in an array
/// on one line, its offset. It is fatal if brackets or quotes hide the rest of the array, if an
/// element is too long, or if text follows the array's end.
///
/// # Objects that may not be the records
///
/// If you forget `field`, the object around the list would be one useless record. So that is an
/// error which names the call. With a struct, the sign is that the list's first element has the
/// struct's fields, and the object around it does not. With a type that takes any object, such as
/// `serde_json::Value`, two of these three signs are enough, unless the object is one line of a
/// `.jsonl`:
///
/// - The list is called `data`, `dataset`, `examples`, `instances`, `records`, `rows` or `samples`.
/// - Its elements are objects.
/// - It has several elements, and the reader has no other file.
///
/// A struct of only `Option`s and defaults would fit any object, such as the one that pandas writes
/// with `orient="index"`. So it is an error if no file has any of its fields in the records of its
/// first 64 KiB.
///
/// [`as_written`](#method.as_written) lifts both rules, and takes each object as one record.
///
/// # Files that start with a bracket
///
/// Such a file may be one array, or JSON Lines whose records are lists.
///
/// | The first line | The file is |
/// |---|---|
/// | opens a list that goes on in the next line | one array |
/// | is a whole list, and more lines follow | JSON Lines |
/// | is the only line, and the list fits `T` but its first element does not | one record |
/// | is the only line, and the list does not fit `T` | one array |
/// | is the only line, and both fit, as with `serde_json::Value` | one array. But in a file named `.jsonl` it is one record, unless the list is empty or starts with an object |
///
/// To tell these apart, a first line that is a long list is scanned before it is read, once for all
/// clones of the reader. The scan holds nothing. It ends at 256 MiB, or at a higher
/// `max_record_bytes`, as a longer line can only be an array.
pub type JsonLines<T> = Shards<JsonFormat<T>>;

impl<T> JsonLines<T> {
    /// Takes the records from the list that each file's object has in this field.
    ///
    /// Call it again for a list that lies deeper.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("a.json");
    /// std::fs::write(&path, r#"{"version": 2, "data": [7, 8, 9]}"#)?;
    /// let mut rows = feedrail::formats::JsonLines::<u8>::open(&path)?.field("data").pipeline();
    /// assert_eq!(rows.blocking().collect::<Result<Vec<_>, _>>()?, [7, 8, 9]);
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    pub fn field(mut self, name: impl Into<String>) -> Self {
        self.format.path.push(name.into());
        self.format.forget();
        self
    }

    /// Takes a file that is one object as one record, even if it seems to hold a list of them, and
    /// records that have none of a struct's fields. Those are otherwise errors.
    /// It can be added to a run that has a checkpoint.
    pub fn as_written(mut self) -> Self {
        self.format.is_as_written = true;
        self
    }

    /// Reads files that have no byte-order mark in this encoding, and not as UTF-8.
    ///
    /// It takes the same labels as [`TextLines::encoding`](super::TextLines#method.encoding).
    pub fn encoding(mut self, label: &str) -> Self {
        self.format.encoding = Label::new(label);
        self.format.forget();
        self
    }
}

#[derive(Debug)]
pub struct JsonFormat<T> {
    /// The fields that lead to the records.
    path: Vec<String>,
    encoding: Label,
    layouts: Layouts,
    schemas: Schemas,
    is_as_written: bool,
    has_one_file: bool,
    is_earlier: bool,
    record: PhantomData<fn() -> T>,
}

impl<T> JsonFormat<T> {
    /// Drops what has been found in the files under other options.
    fn forget(&mut self) {
        (self.layouts, self.schemas) = (Layouts::default(), self.schemas.afresh());
    }

    /// Whether any file has one of the `fields` in its first records, or as a partition.
    fn has_any_of(&self, fields: &'static [&'static str]) -> Result<bool> {
        let load = |file: &Arc<DataFile>| {
            let text = Text::open(file, file.stream(true), &self.encoding)?;
            let (survey, _) = Survey::of_records(&mut text.transcoded().input, fields, &self.path)?;
            let found = fields.iter().filter(|_| survey.has_a_field());
            Ok(Outline::of_row(found.map(|field| Outline::named(field))))
        };
        self.schemas.in_any(&load, |row| row.has_any_of(fields))
    }
}

impl<T> Default for JsonFormat<T> {
    fn default() -> Self {
        Self {
            path: Vec::new(),
            encoding: Label::default(),
            layouts: Layouts::default(),
            schemas: Schemas::default(),
            is_as_written: false,
            has_one_file: false,
            is_earlier: false,
            record: PhantomData,
        }
    }
}

impl<T> Clone for JsonFormat<T> {
    fn clone(&self) -> Self {
        Self {
            path: self.path.clone(),
            encoding: self.encoding.clone(),
            layouts: self.layouts.clone(),
            schemas: self.schemas.clone(),
            ..*self
        }
    }
}

impl<T: DeserializeOwned + Send + 'static> Format for JsonFormat<T> {
    type Item = T;
    type Reader = JsonReader<T>;

    const NAME: &str = "JSONL";

    fn set_files(&mut self, files: &Arc<[Arc<DataFile>]>) {
        self.has_one_file = files.len() == 1;
        self.schemas = Schemas::of(files);
    }

    fn fits_name(path: &Path) -> bool {
        FileFormat::of_name(path) == Some(FileFormat::JsonLines)
    }

    fn block_sizes(&self, _: usize) -> Option<RangeInclusive<u64>> {
        Some(BLOCK_SIZES)
    }

    fn describe(&self, part: Part) -> Part {
        let path = (!self.path.is_empty()).then(|| format!("{:?}", self.path));
        self.encoding.describe(part, true).with_some("field", path)
    }

    fn earlier(&self) -> Option<Self> {
        Some(Self {
            is_as_written: true,
            is_earlier: true,
            ..self.clone()
        })
        .filter(|_| self.path.is_empty())
    }

    fn open(&self, open_file: OpenFile) -> Result<JsonReader<T>> {
        let fields = fields_of::<T>().unwrap_or_default();
        let expected = Expected {
            encoding: &self.encoding,
            max_record_bytes: open_file.max_record_bytes,
            fits: json::fits::<T>,
            fields,
            needs_no_field: optional_fields::<T>().is_some(),
            is_any_filled: &|| self.has_any_of(fields),
            is_as_written: self.is_as_written,
            is_alone: self.has_one_file,
            is_earlier: self.is_earlier,
        };
        let partitions = Arc::new(Partitions::of(&open_file.file));
        let (records, charset) = Records::open(open_file, &self.layouts, &self.path, &expected)?;
        let decoder = JsonDecoder {
            partitions,
            charset,
            record: PhantomData,
        };
        Ok(JsonReader(records, decoder))
    }
}

pub struct JsonReader<T>(Records, JsonDecoder<T>);

enum Records {
    Lines(Lines),
    Array(Elements),
}

impl Records {
    fn open(
        open_file: OpenFile,
        layouts: &Layouts,
        path: &[String],
        expected: &Expected<'_>,
    ) -> Result<(Self, Charset)> {
        let (start, limit) = (open_file.start, open_file.max_record_bytes);
        let (file, mut layout) = (open_file.file.clone(), Layout::Lines);
        let (text, span) = Span::open_unless_nested(open_file, expected.encoding, |text| {
            layout = match path {
                [] => layouts.of(&file, text, expected)?,
                _ if first_line(&mut text.input).trim_ascii().contains(&b'\n') => Layout::Array,
                _ => Layout::ArrayOnOneLine,
            };
            layouts.check_fields(&file, text, (layout, path), expected)?;
            if expected.is_earlier && layout != layout.as_earlier() {
                layout = layout.as_earlier();
                warning!(
                    "this run goes on taking each line of {} as a record, as it began; a new run \
                     would find other records there",
                    file.path.display()
                );
            }
            Ok(match layout {
                Layout::Lines => None,
                Layout::Objects => Some("JSON objects that are not one on each line"),
                _ => Some("one JSON array"),
            })
        })?;
        if layout == Layout::Lines {
            let lines = Lines::new(text.input, span, start, limit, false)?;
            return Ok((Self::Lines(lines), text.charset));
        }
        let Text { input, charset } = text.transcoded();
        let elements = Elements::new(input, span, start, limit, layout, path)?;
        Ok((Self::Array(elements), charset))
    }
}

impl<T: DeserializeOwned + 'static> Reader for JsonReader<T> {
    type Item = T;
    type Frames = ByteFrames<JsonDecoder<T>>;

    fn frames(&self, bytes: usize) -> Self::Frames {
        ByteFrames::new(self.1.clone(), bytes)
    }

    #[inline]
    fn frame(&mut self, into: &mut Self::Frames) -> Result<bool> {
        let record = match &mut self.0 {
            Records::Lines(lines) => lines.next(&mut into.bytes)?,
            Records::Array(elements) => elements.next(&mut into.bytes)?,
        };
        Ok(into.push(record))
    }

    fn cursor(&self) -> FileOffset {
        match &self.0 {
            Records::Lines(lines) => lines.cursor,
            Records::Array(elements) => elements.cursor,
        }
    }

    fn differs_from_earlier(&self) -> bool {
        matches!(&self.0, Records::Array(elements) if elements.differs_from_earlier())
    }

    fn reopener(&self) -> Option<Reopener<Self>> {
        let decoder = self.1.clone();
        let reader = move |records| Self(records, decoder.clone());
        Some(match &self.0 {
            Records::Lines(lines) => {
                let reopen = lines.reopener()?;
                Box::new(move |bytes, at| reader(Records::Lines(reopen(bytes, at))))
            }
            Records::Array(elements) => {
                let reopen = elements.reopener()?;
                Box::new(move |bytes, at| reader(Records::Array(reopen(bytes, at))))
            }
        })
    }
}

pub struct JsonDecoder<T> {
    partitions: Arc<Partitions>,
    charset: Charset,
    record: PhantomData<fn() -> T>,
}

impl<T> Clone for JsonDecoder<T> {
    fn clone(&self) -> Self {
        Self {
            partitions: self.partitions.clone(),
            ..*self
        }
    }
}

impl<T: DeserializeOwned + 'static> Decode for JsonDecoder<T> {
    type Item = T;
    type Scratch = ();

    #[inline]
    fn decode(&self, record: &[u8], (): &mut ()) -> Result<T> {
        json::decode(&self.charset.decode(record)?, &self.partitions)
    }
}
