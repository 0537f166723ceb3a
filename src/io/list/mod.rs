//! Turns paths, folders, patterns and URLs into a list of files.

mod braces;
mod local;
#[cfg(feature = "remote")]
mod remote;
#[cfg(feature = "remote")]
mod tree;
mod wildcard;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[cfg(feature = "vision")]
pub(crate) use local::{entries, walk};

use super::file::{DataFile, Found};
#[cfg(feature = "remote")]
use super::remote::RemoteOptions;
use crate::checkpoint::{FileList, Sample, Sampled};
use crate::error::{Error, Result, require_local};
use crate::rng::{derive, digest};

/// A list of files, local or remote. Readers take a path or a pattern directly too.
///
/// | Pattern | Files |
/// |---|---|
/// | `data/train.gz` | that one |
/// | `data` | all below the folder, or those of them with the extensions that the reader expects |
/// | `data/**/part-*` | those that match `*`, `?`, `[0-9]` and `**` |
/// | `part-{000..146}.gz`, `{train,extra}/*.gz` | each in turn, up to a million |
/// | `a/*.gz::b/*.gz` | those of both patterns |
/// | `s3://bucket/part-*`, `https://host/part-{0..9}` | the same, with the `remote` feature |
/// | `hf://datasets/owner/name@revision/data/*` | the same, on the Hugging Face hub; `@revision` may be left out |
///
/// Folders and wildcards are sorted by name, byte by byte, and leave out hidden
/// files. S3 takes its keys, region and endpoint from the usual `AWS_*` variables, and the hub
/// `HF_TOKEN` and `HF_ENDPOINT`. `RemoteOptions` finds files that are read through a disk cache.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let folder = folder.path();
/// for part in 0..3 {
///     std::fs::write(folder.join(format!("part-{part}.txt")), "a line")?;
/// }
/// assert_eq!(feedrail::formats::Files::find(folder.join("part-{1..2}.txt"))?.paths().len(), 2);
/// # Ok::<(), feedrail::BoxError>(())
/// ```
#[derive(Clone)]
pub struct Files(
    pub(crate) Arc<[Arc<DataFile>]>,
    /// Whether `split` has found these to be one split. Their own names may not show that.
    pub(crate) bool,
);

impl Files {
    /// Lists the files that `pattern` names. It blocks.
    ///
    /// # Errors
    ///
    /// If the pattern is malformed, or any part of it matches nothing.
    pub fn find(pattern: impl AsRef<Path>) -> Result<Self> {
        #[cfg(feature = "remote")]
        return RemoteOptions::new().find(pattern);
        #[cfg(not(feature = "remote"))]
        Self::find_with(pattern.as_ref(), |_| {
            Err(Error::config(
                "reading a URL needs feedrail's `remote` feature",
            ))
        })
    }

    fn find_with(
        path: &Path,
        mut find_remote: impl FnMut(&[String]) -> Result<Vec<DataFile>>,
    ) -> Result<Self> {
        // A path that exists is never taken as a pattern, whatever characters it has.
        let Some(pattern) = path.to_str().filter(|_| !path.exists()) else {
            return Self::from_paths([path]);
        };
        let (mut files, mut names) = (Vec::new(), &braces::expand(pattern)?[..]);
        while let Some(first) = names.first() {
            let run = names
                .iter()
                .take_while(|name| is_url(name) == is_url(first));
            let (run, rest) = names.split_at(run.count());
            match is_url(first) {
                true => files.extend(find_remote(run)?),
                false => run
                    .iter()
                    .try_for_each(|name| local::find(name, &mut files))?,
            }
            names = rest;
        }
        Self::new(files)
    }

    /// Takes local files and folders, in the order given, with no pattern matching.
    ///
    /// # Errors
    ///
    /// If one is missing or is a URL, or there is no file.
    pub fn from_paths(paths: impl IntoIterator<Item: AsRef<Path>>) -> Result<Self> {
        let mut files = Vec::new();
        for path in paths {
            require_local(path.as_ref())
                .map_err(|error| error.context("use `Files::find` in place of `from_paths`"))?;
            local::add(path.as_ref(), &mut files)?;
        }
        Self::new(files)
    }

    pub(crate) fn new(files: Vec<DataFile>) -> Result<Self> {
        if files.is_empty() {
            return Err(Error::config("the list of files is empty"));
        }
        Ok(Self(files.into_iter().map(Arc::new).collect(), false))
    }

    /// Each file's path, or its URL without credentials.
    pub fn paths(&self) -> impl ExactSizeIterator<Item = &Path> {
        self.0.iter().map(|file| &*file.path)
    }

    pub(crate) fn is_local(&self) -> bool {
        self.0.iter().all(|file| file.is_local())
    }

    /// The list, for a checkpoint to sample its content.
    pub(crate) fn content(&self) -> Vec<FileList> {
        vec![FileList::new(self.clone())]
    }

    /// Identifies the list in a checkpoint. It covers the files' sizes, and their names below the
    /// folder that they share.
    pub(crate) fn identity(&self) -> String {
        self.identity_of_first(self.0.len())
    }

    /// How many files the list had, if `was` ends with the identity of its first few, or of all.
    pub(crate) fn count_in(&self, was: &str) -> Option<usize> {
        let count = was
            .rsplit_once(" with ")?
            .0
            .rsplit(' ')
            .next()?
            .parse()
            .ok()?;
        let fits = (1..=self.0.len()).contains(&count);
        (fits && was.ends_with(&self.identity_of_first(count))).then_some(count)
    }

    /// Turns the identity of a data set, which ends with the list's, into that of the same data set
    /// over the files that `was` names. Returns their number too.
    pub(crate) fn before_appending(&self, ours: &str, was: &str) -> Option<(usize, String)> {
        let (count, settings) = (self.count_in(was)?, ours.strip_suffix(&self.identity())?);
        Some((count, settings.to_owned() + &self.identity_of_first(count)))
    }

    /// The identity that the list had when it ended after `count` files.
    fn identity_of_first(&self, count: usize) -> String {
        let (files, first) = (&self.0[..count], self.0[0].path.parent());
        let first = first.unwrap_or(Path::new(""));
        let shared = |path: &Path| path.iter().zip(first).take_while(|(a, b)| a == b).count();
        let shared = self.paths().take(count).map(shared).min().unwrap_or(0);
        let names = files.iter().fold(0, |hash, file| {
            let parts = file.path.iter().skip(shared);
            parts.fold(derive(hash, file.size), |hash, part| {
                digest(hash, part.as_encoded_bytes())
            })
        });
        let bytes: u64 = files.iter().map(|file| file.size).sum();
        format!("{count} with {bytes} bytes ({names:016x})")
    }
}

impl Sampled for Files {
    fn count(&self) -> usize {
        self.0.len()
    }

    fn path(&self, index: usize) -> PathBuf {
        self.0[index].path.clone()
    }

    fn is_listed(&self) -> bool {
        self.0.iter().any(|file| file.found != Found::ByName)
    }

    fn sample(&self, index: usize) -> Result<Sample> {
        self.0[index].sample()
    }
}

/// # With the `remote` feature
#[cfg(feature = "remote")]
impl Files {
    /// Lists the objects that `pattern` names in a store of your own, such as GCS or
    /// Azure. The pattern is a path in the store. It blocks.
    ///
    /// ```
    /// use feedrail::formats::object_store::{ObjectStoreExt, memory::InMemory};
    /// use feedrail::formats::Files;
    ///
    /// let store = std::sync::Arc::new(InMemory::new());
    /// futures::executor::block_on(store.put(&"books/a.txt".into(), "one line".into()))?;
    /// let files = Files::in_store(store, "books/*.txt")?;
    /// assert_eq!(files.paths().len(), 1);
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the store fails, or any part of the pattern matches nothing.
    pub fn in_store(store: Arc<dyn object_store::ObjectStore>, pattern: &str) -> Result<Self> {
        RemoteOptions::new().in_store(store, pattern)
    }
}

#[cfg(feature = "remote")]
impl RemoteOptions {
    /// Lists files as [`Files::find`] does. The options do not affect local ones.
    ///
    /// # Errors
    ///
    /// If the pattern is malformed, a server fails, or any part of the pattern matches nothing.
    pub fn find(&self, pattern: impl AsRef<Path>) -> Result<Files> {
        let mut finder = remote::Finder::new(self);
        Files::find_with(pattern.as_ref(), |urls| finder.find(urls))
    }

    /// Lists the objects in a store of your own, as [`Files::in_store`] does.
    ///
    /// # Errors
    ///
    /// If the store fails, or any part of the pattern matches nothing.
    pub fn in_store(
        &self,
        store: Arc<dyn object_store::ObjectStore>,
        pattern: &str,
    ) -> Result<Files> {
        Files::new(remote::Finder::new(self).find_in_store(store, pattern)?)
    }
}

fn is_url(name: &str) -> bool {
    let scheme = name.split_once("://").map(|(scheme, _)| scheme);
    scheme.is_some_and(|scheme| scheme.chars().all(|c| c.is_ascii_alphanumeric()))
}

impl fmt::Debug for Files {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} files from {:?} on", self.0.len(), self.0[0].path)
    }
}

/// What a reader can open: [`Files`], or a path or pattern for [`Files::find`].
pub trait IntoFiles {
    /// Lists the files.
    fn into_files(self) -> Result<Files>;

    /// The path or pattern, for a format whose files are also named by their shared prefix.
    /// This is not part of the API.
    #[doc(hidden)]
    fn as_pattern(&self) -> Option<&Path> {
        None
    }
}

impl IntoFiles for Files {
    fn into_files(self) -> Result<Files> {
        Ok(self)
    }
}

impl<P: AsRef<Path>> IntoFiles for P {
    fn into_files(self) -> Result<Files> {
        Files::find(self)
    }

    fn as_pattern(&self) -> Option<&Path> {
        Some(self.as_ref())
    }
}
