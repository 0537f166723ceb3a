//! `Files`, the list that a program gives to a reader.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::logs::Search;
use super::origin::Origin;
use super::request::Request;
use super::{List, choice, contents, earlier};
use crate::error::{Error, Result, warning};
use crate::formats::detect::FileFormat;
#[cfg(feature = "remote")]
use crate::io::RemoteOptions;
use crate::io::{self, DataFile};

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

    pub(super) fn of_listing(files: Vec<DataFile>, search: Option<Search>) -> Result<Self> {
        if files.is_empty() {
            return Err(Error::config("the list of files is empty"));
        }
        let files = Arc::<[_]>::from_iter(files.into_iter().map(Arc::new));
        let mut origin = Origin::default();
        origin.request = Some(Request::new(files.clone(), search));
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
        Origin::of(request, choice::narrow, earlier::narrow).map(Self::of)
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
    /// A word may also end in `set`, `data` or `split`, and `holdout` is `test` too. Where two names
    /// differ only in such a word, that word counts, as in `Xtrain.npy` and `Xtest.npy`.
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
    /// If no file is in that split. The error lists those that there are. If the README or a name
    /// leaves the files open, the error may come only from [`check`](Self::check), or when the files are read.
    pub fn split(&self, name: &str) -> Result<Self> {
        let mut request = self.request();
        request.splits.push(name.to_owned());
        Origin::of(request, choice::narrow, earlier::narrow).map(Self::of)
    }

    /// Fails if the README or a name leaves it open which files [`split`](Self::split) has kept, as when there
    /// are several configs and no default.
    ///
    /// A reader reports that too, so only a program that goes on to [`paths`](Self::paths), which would panic, needs this.
    ///
    /// # Errors
    ///
    /// In that case. The error names the call that settles it.
    pub fn check(&self) -> Result<()> {
        self.1.check()
    }

    /// Each file's path, or its URL without credentials.
    ///
    /// # Panics
    ///
    /// With the error of [`check`](Self::check), if it is open which files a split has.
    #[track_caller]
    pub fn paths(&self) -> impl ExactSizeIterator<Item = &Path> {
        if let Err(cause) = self.check() {
            panic!("the split has no paths: {cause}");
        }
        self.0.iter().map(|file| &*file.path)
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
        self.0 = self
            .0
            .iter()
            .filter(|file| is_kept(file))
            .cloned()
            .collect();
        if let Some(request) = &mut self.1.request {
            request.retain(is_kept);
        }
    }

    /// Keeps the data, for a reader of `formats`.
    pub(crate) fn keep_formats(self, formats: &'static [FileFormat]) -> Result<Self> {
        self.keep_named(move |path| {
            FileFormat::of_name(path).is_some_and(|of| formats.contains(&of))
        })
    }

    /// Keeps the data. Of a folder, that is the files whose names fit, if there are any.
    pub(crate) fn keep_named(
        self,
        fits: impl Fn(&Path) -> bool + Send + Sync + 'static,
    ) -> Result<Self> {
        let mut request = self.request();
        request.fits = Arc::new(fits);
        Origin::of(request, choice::choose, earlier::choose).map(Self::of)
    }

    /// The list that [`keep_named`](Self::keep_named) gave under the earlier rule, if that is another.
    /// Only a restore asks for it.
    pub(crate) fn earlier(&self) -> Option<Self> {
        let files = earlier::choose(self.1.request.as_ref()?)?;
        let ours = self.0.iter().map(|file| &file.path);
        let is_ours = ours.eq(files.iter().map(|file| &file.path));
        (!is_ours).then(|| Self::of((files, Origin::default())))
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

    fn of((files, origin): (List, Origin)) -> Self {
        Self(files.into(), origin)
    }

    pub(crate) fn is_local(&self) -> bool {
        self.0.iter().all(|file| file.is_local())
    }
}

impl fmt::Debug for Files {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} files from {:?} on", self.0.len(), self.0[0].path)
    }
}
