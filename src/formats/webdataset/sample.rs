//! `Sample`, the fields of a WebDataset shard that share one key.

use std::borrow::Cow;
use std::fmt;
use std::io::Read;

use bytes::Bytes;
use flate2::bufread::MultiGzDecoder;
use serde::de::DeserializeOwned;

use crate::error::{Error, ErrorKind, Result, bad_sample};
use crate::formats::arrays::{Number, tensor_of_npy};
use crate::formats::decimals::Decimals;
use crate::formats::fields::cell;
use crate::formats::folder::Partitions;
use crate::formats::shards::RecordPlace;
use crate::tensor::Tensor;

/// One sample of a [`WebDataset`](super::WebDataset). Each field owns just its own bytes.
///
/// [`decode`](Self::decode) and [`array`](Self::array) unpack a field whose name ends in `.gz`, as
/// the decoder of the webdataset library does. The field keeps its name. [`get`](Self::get),
/// [`field`](Self::field) and [`fields`](Self::fields) give its bytes as they are stored. A sample
/// whose fields unpack to more than the reader's `max_record_bytes` is a bad one.
#[derive(Clone)]
pub struct Sample {
    key: String,
    pub(super) fields: Vec<(String, Bytes)>,
    /// The reader's `max_record_bytes`, which also bounds what gzipped fields unpack to.
    pub(super) limit: usize,
}

impl Sample {
    pub(super) fn new(key: &str, limit: usize) -> Self {
        Self {
            key: key.to_owned(),
            fields: Vec::new(),
            limit,
        }
    }

    /// The name that its members share. A byte that is not UTF-8 is written as `\xe9`.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// Each field's name and content, in the shard's order.
    pub fn fields(&self) -> impl ExactSizeIterator<Item = (&str, &Bytes)> + Clone {
        self.fields
            .iter()
            .map(|(name, bytes)| (name.as_str(), bytes))
    }

    /// A field's content as it is stored, if the sample has it.
    pub fn get(&self, field: &str) -> Option<&Bytes> {
        self.fields()
            .find(|(name, _)| *name == field)
            .map(|(_, bytes)| bytes)
    }

    /// Like [`get`](Self::get), but a missing field is a bad sample that lists those present.
    pub fn field(&self, field: &str) -> Result<&Bytes> {
        self.first_of(&[field])
    }

    /// Like [`field`](Self::field), for the first of `fields` that the sample has. So
    /// `first_of(&["jpg", "png", "webp"])` gives the image of a shard that mixes formats.
    pub fn first_of(&self, fields: &[&str]) -> Result<&Bytes> {
        let found = fields.iter().find_map(|field| self.get(field));
        found.ok_or_else(|| {
            let names: Vec<&str> = self.fields().map(|(name, _)| name).collect();
            self.annotate(bad_sample(format!(
                "missing field `{}`; the fields are {names:?}",
                fields.join("` or `")
            )))
        })
    }

    /// Reads a field that is a `.npy` or `.npy.gz` file, as a tensor of its whole shape. The
    /// numbers are converted as an [`Array`](crate::formats::Array)'s are.
    ///
    /// ```no_run
    /// use feedrail::formats::WebDataset;
    ///
    /// let samples = WebDataset::open("latents-*.tar")?.pipeline();
    /// let latents = samples.try_map(|sample| sample.array::<f32>("latent.npy"));
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// A field that is missing or damaged, or has a number that does not fit in `T`, is a bad
    /// sample. Asking for integers from floats is a [`Config`](ErrorKind::Config) error.
    pub fn array<T: Number>(&self, field: &str) -> Result<Tensor<T>> {
        let bytes = self.unpack(field, self.field(field)?, self.limit)?;
        tensor_of_npy(&bytes).map_err(|error| {
            let cause = format!("field `{field}`: {}", error.get_ref());
            self.annotate(match error.kind() {
                ErrorKind::Config => Error::config(cause),
                _ => bad_sample(cause),
            })
        })
    }

    /// Copies the fields into a struct, each as the type that the struct asks for.
    ///
    /// A field's type may be `Bytes`, a `String` or a number, or a list, map or struct that is
    /// stored as JSON. A `serde_json::Value` gets a field such as `json` or `meta.json` parsed, and any
    /// other as text. A field such as `json.gz` is unpacked first, and keeps its name.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T> {
        let unpacked = self.unpacked()?;
        let cells = unpacked.fields().map(|(name, bytes)| cell::Stored {
            name,
            bytes,
            decimals: Decimals::Point,
            is_json: is_named_json(name),
        });
        cell::decode(cells, "field", &Partitions::default()).map_err(|error| self.annotate(error))
    }

    /// This sample, with its gzipped fields unpacked.
    fn unpacked(&self) -> Result<Cow<'_, Self>> {
        let (mut sample, mut room) = (Cow::Borrowed(self), self.limit);
        for (index, (name, bytes)) in self.fields().enumerate() {
            if let Cow::Owned(unpacked) = self.unpack(name, bytes, room)? {
                room -= unpacked.len();
                sample.to_mut().fields[index].1 = unpacked.into();
            }
        }
        Ok(sample)
    }

    /// The content of a field, which is unpacked into at most `room` bytes if it is named `.gz`.
    fn unpack<'a>(&self, field: &str, bytes: &'a [u8], room: usize) -> Result<Cow<'a, [u8]>> {
        if !(field.ends_with(".gz") || field == "gz") {
            return Ok(bytes.into());
        }
        let mut decoder = MultiGzDecoder::new(bytes).take((room as u64).saturating_add(1));
        let mut unpacked = Vec::new();
        let cause = match decoder.read_to_end(&mut unpacked) {
            Ok(len) if len <= room => return Ok(unpacked.into()),
            Ok(_) => format!(
                "the sample unpacks to over {} bytes; see `max_record_bytes`",
                self.limit
            ),
            Err(cause) => format!("it is not valid gzip: {cause}"),
        };
        Err(self.annotate(bad_sample(format!("field `{field}`: {cause}"))))
    }

    fn annotate(&self, mut error: Error) -> Error {
        let cause = error.get_ref().to_string();
        if cause.starts_with("missing field") {
            let hint = "a sample's files must be adjacent: try `tar --sort=name`";
            error = bad_sample(format!("{cause} ({hint})"));
        }
        RecordPlace::Key(self.key.clone()).annotate(error)
    }
}

fn is_named_json(field: &str) -> bool {
    let field = field.strip_suffix(".gz").unwrap_or(field);
    field == "json" || field.ends_with(".json")
}

impl PartialEq for Sample {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key && self.fields == other.fields
    }
}

impl Eq for Sample {}

impl fmt::Debug for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Sample {:?} ", self.key)?;
        f.debug_map()
            .entries(self.fields().map(|(name, bytes)| (name, bytes.len())))
            .finish()
    }
}
