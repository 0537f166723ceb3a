//! `Files`, the list that a program gives to a reader.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::logs::Search;
use super::request::Request;
use super::{Fits, List, choice, contents, earlier};
use crate::checkpoint::{FileList, Refusal, Sample, Sampled};
use crate::error::{Error, ErrorKind, Result, warning};
use crate::formats::detect::FileFormat;
#[cfg(feature = "remote")]
use crate::io::RemoteOptions;
use crate::io::{self, DataFile, Found};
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
/// files. S3 takes its keys, region and endpoint from the usual `AWS_*` variables or a profile, and
/// the hub its token from `HF_TOKEN` or `hf auth login`. `RemoteOptions` finds files that are read through a disk cache.
///
/// A reader takes only the data from a folder or a wildcard. If that would mix splits, repeat rows
/// or lack a shard, the reader's pipeline fails when it starts, and its data set when a sample is
/// loaded. `docs/folders.md` has the rules.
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
pub struct Files(pub(crate) Arc<[Arc<DataFile>]>, pub(crate) Origin);

/// How a list came about. A data set hands it on to the lists that it makes of the same files.
#[derive(Clone, Default)]
pub(crate) struct Origin {
    request: Option<Request>,
    /// Set if today's rule refuses the request. The list is then that of the earlier rule.
    refusal: Option<Refusal>,
    /// Whether a reader has chosen the list, so that no program holds it.
    is_opened: bool,
}

impl Origin {
    /// Fails unless the files may be read. Whatever gives a sample of them calls this first.
    #[inline]
    pub(crate) fn check(&self) -> Result<()> {
        self.refusal.as_ref().map_or(Ok(()), Refusal::check)
    }

    /// A list that is refused may fail to open as well, and the refusal is then the likely cause.
    pub(crate) fn explain(&self, error: Error) -> Error {
        self.check().err().unwrap_or(error)
    }
}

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
        {
            let cause = "reading a URL needs feedrail's `remote` feature";
            let files = io::list_pattern(pattern.as_ref(), |_| Err(Error::config(cause)))?;
            Self::of_listing(files, None)
        }
    }

    /// Takes local files and folders, in the order given, with no pattern matching.
    ///
    /// # Errors
    ///
    /// If one is missing or is a URL, or there is no file.
    pub fn from_paths(paths: impl IntoIterator<Item: AsRef<Path>>) -> Result<Self> {
        let mut files = Vec::new();
        for path in paths {
            io::list_path(path.as_ref(), &mut files)?;
        }
        Self::of_listing(files, None)
    }

    fn of_listing(files: Vec<DataFile>, search: Option<Search>) -> Result<Self> {
        if files.is_empty() {
            return Err(Error::config("the list of files is empty"));
        }
        let files = Arc::<[_]>::from_iter(files.into_iter().map(Arc::new));
        let origin = Origin {
            request: Some(Request::new(files.clone(), search)),
            ..Origin::default()
        };
        Ok(Self(files, origin))
    }

    /// Keeps the files of one of the configs in a folder's README, which the Hugging Face hub also
    /// calls subsets. It blocks to read that.
    ///
    /// Without this call, a reader takes the default config, as `datasets` does. That is the only
    /// one, or the one that is called or marked `default`.
    ///
    /// ```
    /// use feedrail::formats::Files;
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let folder = folder.path();
    /// let configs = "[{config_name: en, data_files: a.txt}, {config_name: de, data_files: b.txt}]";
    /// std::fs::write(folder.join("README.md"), format!("---\nconfigs: {configs}\n---\n"))?;
    /// for name in ["a.txt", "b.txt"] {
    ///     std::fs::write(folder.join(name), "a line")?;
    /// }
    /// let german = Files::find(folder)?.config("de")?.split("train")?;
    /// assert!(german.paths().eq([folder.join("b.txt")]));
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the README has no such config, in which case the error lists those that it has, or if the
    /// config's files are not there.
    pub fn config(&self, name: &str) -> Result<Self> {
        let mut request = self.request();
        request.config = Some(name.to_owned());
        Self::of_request(request, choice::narrow, earlier::narrow)
    }

    /// Keeps the files of one split. It blocks to read a folder's README.
    ///
    /// If that has [configs](Self::config), it says which files those are. Otherwise it goes by the
    /// names that the Hugging Face hub and nanoGPT use, and data with no split in any name is `train`.
    ///
    /// | Split | Words for it |
    /// |---|---|
    /// | `train` | `train`, `training` |
    /// | `validation` | `validation`, `valid`, `val`, `dev` |
    /// | `test` | `test`, `testing`, `eval`, `evaluation` |
    ///
    /// A word may also end in `set`, `data` or `split`, and `holdout` is `test` too.
    ///
    /// The word may stand in the name of a file, as in `web_val_000.bin`, or in that of a folder
    /// below the one that was listed. Any other split goes by its exact name, as `train_sft` does in
    /// `train_sft-00000-of-00003.parquet`.
    ///
    /// ```
    /// use feedrail::formats::Files;
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let folder = folder.path();
    /// for name in ["train.bin", "val.bin"] {
    ///     std::fs::write(folder.join(name), [7, 0])?;
    /// }
    /// let held_out = Files::find(folder)?.split("validation")?;
    /// assert!(held_out.paths().eq([folder.join("val.bin")]));
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If no file is in that split. The error lists those that there are. If only the README stands
    /// in the way, the error comes from [`check`](Self::check), or when the files are read.
    pub fn split(&self, name: &str) -> Result<Self> {
        let mut request = self.request();
        request.splits.push(name.to_owned());
        Self::of_request(request, choice::narrow, earlier::narrow)
    }

    /// Fails if the README leaves it open which files [`split`](Self::split) has kept, as when it
    /// has several configs and no default.
    ///
    /// A reader reports that too, so only a program that goes on to [`paths`](Self::paths) needs this.
    ///
    /// # Errors
    ///
    /// In that case. The error names the call that settles it.
    pub fn check(&self) -> Result<()> {
        self.1.check()
    }

    /// Each file's path, or its URL without credentials. There is none if [`check`](Self::check) fails.
    pub fn paths(&self) -> impl ExactSizeIterator<Item = &Path> {
        let files = match self.check() {
            Err(cause) if !self.1.is_opened => {
                warning!("the split has no paths: {cause}");
                &[]
            }
            _ => &self.0[..],
        };
        files.iter().map(|file| &*file.path)
    }

    /// Detects the files' format: a binary one from the content, and text or raw tokens from the
    /// name.
    ///
    /// It groups the files by the format that their names suggest, and looks only at the first file
    /// of the largest group. A Megatron index outweighs any group.
    ///
    /// # Errors
    ///
    /// If that file cannot be read, or neither its content nor its name shows a format.
    pub fn format(&self) -> Result<FileFormat> {
        let files = choice::narrow(&self.request());
        let files = files.or_else(|_| contents::without_scratch(&self.0))?;
        let [files, _] = contents::sort_out(files, &|path| FileFormat::of_name(path).is_some())?;
        FileFormat::of_most(&files)
    }

    /// The same request, as if the listing had only these of its files.
    pub(crate) fn retain(&mut self, is_kept: impl Fn(&Arc<DataFile>) -> bool) {
        let kept =
            |files: &[Arc<DataFile>]| files.iter().filter(|file| is_kept(file)).cloned().collect();
        self.0 = kept(&self.0);
        if let Some(request) = &mut self.1.request {
            request.listed = kept(&request.listed);
        }
    }

    /// Keeps the data, for a reader of `formats`.
    pub(crate) fn keep_formats(self, formats: &[FileFormat]) -> Result<Self> {
        self.keep_named(&|path| FileFormat::of_name(path).is_some_and(|of| formats.contains(&of)))
    }

    /// Keeps the data. Of a folder, that is the files whose names fit, if there are any.
    pub(crate) fn keep_named(self, fits: Fits) -> Result<Self> {
        let mut files = Self::of_request(
            self.request(),
            |request| choice::choose(request, fits),
            |request| earlier::choose(request, fits),
        )?;
        files.1.is_opened = true;
        Ok(files)
    }

    /// The list that [`keep_named`](Self::keep_named) gave under the earlier rule, if that is another.
    /// Only a restore asks for it.
    pub(crate) fn earlier(&self, fits: Fits) -> Option<Self> {
        let files = earlier::choose(self.1.request.as_ref()?, fits)?;
        let files = Self(files.into(), Origin::default());
        (!files.paths().eq(self.paths())).then_some(files)
    }

    pub(crate) fn warn_of_earlier_rule(&self) {
        warning!(
            "this run goes on over the {self:?} that it began with; a new run would choose other files"
        );
    }

    fn request(&self) -> Request {
        let request = self.1.request.clone();
        request.unwrap_or_else(|| Request::new(self.0.clone(), None))
    }

    /// Gives `today`'s list. If that is refused, a checkpoint may still be of the `earlier` one, so the
    /// refusal has to wait until the files are read.
    fn of_request(
        request: Request,
        today: impl FnOnce(&Request) -> Result<List>,
        earlier: impl FnOnce(&Request) -> Option<List>,
    ) -> Result<Self> {
        let (files, refusal) = match today(&request) {
            Ok(files) => (files, None),
            Err(cause) if cause.kind() != ErrorKind::Io => {
                let refusal = Refusal::new(&cause);
                (earlier(&request).ok_or(cause)?, Some(refusal))
            }
            Err(error) => return Err(error),
        };
        let origin = Origin {
            request: Some(request),
            refusal,
            is_opened: false,
        };
        Ok(Self(files.into(), origin))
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
        // A checkpoint over the first few says nothing for the rest of a list that is refused.
        let least = self.1.refusal.as_ref().map_or(1, |_| self.0.len());
        let fits = (least..=self.0.len()).contains(&count);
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
        let shared = files.iter().map(|file| shared(&file.path)).min();
        let shared = shared.unwrap_or(0);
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

    fn refusal(&self) -> Option<&Refusal> {
        self.1.refusal.as_ref()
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
        let options = self.clone();
        let search = move |pattern: &str| options.list(pattern.as_ref());
        Files::of_listing(self.list(pattern.as_ref())?, Some(Arc::new(search)))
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
        let options = self.clone();
        let search = move |pattern: &str| options.list_in_store(store.clone(), pattern);
        Files::of_listing(search(pattern)?, Some(Arc::new(search)))
    }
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
