//! `Sample`, the fields of a WebDataset shard that share one key.

use std::fmt;

use bytes::Bytes;
use serde::de::DeserializeOwned;

use crate::error::{Error, ErrorKind, Result, bad_sample};
use crate::formats::arrays::{Number, tensor_of_npy};
use crate::formats::fields::cell;
use crate::formats::folder::Partitions;
use crate::formats::shards::RecordPlace;
use crate::formats::spelling::Decimals;
use crate::tensor::Tensor;

/// One sample of a [`WebDataset`](super::WebDataset). Each field owns just its own bytes.
#[derive(Clone, PartialEq, Eq)]
pub struct Sample {
    key: String,
    pub(super) fields: Vec<(String, Bytes)>,
    /// What to say of its first member that is a link, if a field is missing.
    pub(super) link: Option<Box<str>>,
}

impl Sample {
    pub(super) fn new(key: &str) -> Self {
        Self {
            key: key.to_owned(),
            fields: Vec::new(),
            link: None,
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

    /// A field's content, if the sample has it.
    pub fn get(&self, field: &str) -> Option<&Bytes> {
        self.fields()
            .find(|(name, _)| *name == field)
            .map(|(_, bytes)| bytes)
    }

    /// Like [`get`](Self::get), but a missing field is a bad sample that lists those present.
    pub fn field(&self, field: &str) -> Result<&Bytes> {
        self.get(field).ok_or_else(|| {
            let names: Vec<&str> = self.fields().map(|(name, _)| name).collect();
            self.annotate(bad_sample(format!(
                "missing field `{field}`; the fields are {names:?}"
            )))
        })
    }

    /// Reads a field that is a `.npy` file, as a tensor of its whole shape. The numbers are
    /// converted as an [`Array`](crate::formats::Array)'s are.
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
        tensor_of_npy(self.field(field)?).map_err(|error| {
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
    /// stored as JSON.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T> {
        let cells = self.fields().map(|(name, bytes)| (name, &bytes[..]));
        cell::decode(cells, "field", Decimals::Point, &Partitions::default())
            .map_err(|error| self.annotate(error))
    }

    fn annotate(&self, mut error: Error) -> Error {
        let cause = error.get_ref().to_string();
        if cause.starts_with("missing field") {
            let unsorted = "a sample's files must be adjacent: try `tar --sort=name`";
            let hint = self.link.as_deref().unwrap_or(unsorted);
            error = bad_sample(format!("{cause} ({hint})"));
        }
        RecordPlace::Key(self.key.clone()).annotate(error)
    }
}

impl fmt::Debug for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Sample {:?} ", self.key)?;
        f.debug_map()
            .entries(self.fields().map(|(name, bytes)| (name, bytes.len())))
            .finish()
    }
}
