//! `Files`, the list that a program gives to a reader.

use std::collections::HashSet;
use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::card::Card;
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
/// Folders and wildcards are sorted by name, byte by byte, and braces keep their written order. If
/// the start of a pattern exists on disk, it is taken as it is, so `in/[v2] set/*.jsonl` works.
/// `RemoteOptions` has the rules for URLs, and sets up a disk cache.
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
///
/// # Which files are data
///
/// A reader takes only the data from a folder or a wildcard. A file that you name yourself is never
/// left out, so give each file to [`from_paths`](Self::from_paths) to get exactly your own list.
///
/// Both a folder and a wildcard leave out:
///
/// - Hidden names.
/// - The markers and scratch files of Spark, Hive and their kin, such as `_SUCCESS`, `_temporary/`,
///   `_metadata`, `_committed_*` and `*.crc`. Other names that start with `_` are data.
/// - Hugging Face's `cache-*.arrow`, a hub cache's `blobs/` and `refs/`, and LeRobot's `meta/`.
/// - The shards of an earlier save, if a `state.json` lists the new ones.
/// - `dataset_info.json`, `requirements.txt`, and a `data_dictionary` or `codebook` in CSV, JSON or
///   text, unless there is nothing else.
///
/// A folder also leaves out:
///
/// - Descriptions, such as `README`, `LICENSE`, `state.json`, `metadata.json` and `*_stats.json`,
///   unless there is nothing else.
/// - Files that lack the reader's extensions, with a warning. If no file has those extensions,
///   these files are read.
///
/// Mosaic's MDS, LitData and Lance are not read. They are refused with an error that names the
/// format, even if you name their files.
///
/// # Lists that are refused
///
/// A reader refuses a list that may mix splits, repeat rows or lack some of the data. These are
/// refused whether they come from a folder or from a wildcard:
///
/// | The list has | Example | What settles it |
/// |---|---|---|
/// | several splits | `train.bin` and `val.bin`; the folders of a saved `DatasetDict` | [`split`](Self::split) |
/// | a split beside files that are in none | `corpus.txt` and `corpus_test.txt`; `train.csv` and `sample_submission.csv` | `split`, or a wildcard |
/// | several configs, and no default | GSM8K's `main` and `socratic` | [`config`](Self::config) |
/// | two saved sets of shards | `data-00000-of-00002.arrow` and `data-00000-of-00003.arrow` | a wildcard for one |
/// | one file in two forms | `a.jsonl` and `a.jsonl.gz` | a wildcard for one |
/// | two revisions in a Hugging Face cache | `snapshots/1f3a…/` and `snapshots/9c0d…/` | one of those folders |
/// | tables that may describe the others | `data/` and `metadata/` | one of those folders, or `{data,metadata}` |
/// | files of a Delta, Iceberg or Hudi table, whose log is not read | `sales/*.parquet` beside `sales/_delta_log/` | `from_paths`, with the current files |
///
/// These are refused only in a folder:
///
/// | The folder has | Example | What settles it |
/// |---|---|---|
/// | only some shards of a set | two of four `-of-00004` | the other shards, or a wildcard |
/// | a `.json` beside JSON Lines, or a `.md` or `.log` beside text, that may be data too | `a.jsonl` and `b.json` | a wildcard |
/// | a numbered part with no extension, or a binary file of the reader's format under an unknown extension | `a.parquet` and `000001_0` | a wildcard, or `from_paths` |
/// | `index`, `info`, `state` or `stats` among plain `.json` files | `teams.json` and `player_stats.json` | a wildcard |
/// | tables in several formats, or arrays in several formats | `a.parquet` and `b.csv` or `b.xlsx`; `2020.csv` and `2021.txt`; `a.npy` and `b.npz` | a wildcard for each |
///
/// The last rule does not count a file that is plainly not more of the data, and just leaves it
/// out. That is a plain `.json`, a file called `metadata` or the like, an `a.csv` beside
/// `a.parquet`, or a file with no number beside shards such as `train-00000-of-00002`.
///
/// An error suggests a wildcard only if that matches just the files in question. A wildcard of your
/// own passes over the folder's README, and so may join several configs.
///
/// The error does not come from `open`. It comes when the pipeline starts, or when a data set's
/// sample is loaded, so that a run with a stored checkpoint can go on over the list that it began
/// with. Until then, a data set's `len` is that of the refused list.
///
/// The log of a Delta, Iceberg or Hudi table may lie outside what you listed. On disk, it is looked
/// for above every Parquet file. On a server the search takes up to twelve more listings, so it is
/// made only for names that start with `part-` or have a UUID. There, a Hudi table is noticed only
/// if you give a wildcard.
///
/// # Partitions
///
/// A folder named `label=3` gives a column to each row below it, as in Hive and Spark. That holds
/// for Parquet, Arrow, JSON and CSV. If the file has a column of the same name, the file's is used.
/// Escapes such as `%2F` are decoded, and `__HIVE_DEFAULT_PARTITION__` is null.
///
/// - A struct, `columns` and a [`Select`](crate::formats::Select) get the partitions that they
///   name, from anywhere in the path. A pattern such as `I*` matches no partition.
/// - A map or a flattened struct gets the partitions below the folder that you named. A value is a
///   number if it is spelled as a plain integer, and otherwise text.
/// - A tuple gets none, unless you call `columns`.
///
/// # Files that change
///
/// A run must not mix two versions of a file. So each read of a local file ends by comparing its
/// size, times and inode with those last seen. A mapped file is checked in the same way, after each
/// load or batch. The first read also keeps a checksum of a *sample* of the content.
///
/// | What differs | Result |
/// |---|---|
/// | the size | an error |
/// | a time or the inode, and the sample too | an error |
/// | a time or the inode, but not the sample, as after `touch`, or after an identical copy is moved into place | a warning, and the run goes on |
/// | a time or the inode of a file that has not been read yet | a warning, and the file is read as it is now |
///
/// Each of the two warnings comes once in a process, and names the first such file. There is none
/// for `chmod`, for a new hard link, or for a network file system that renumbers inodes or rounds
/// times. If a file was modified less than 250 ms ago, the reader waits out the rest of that time,
/// so that a write in progress shows. A file that is modified again during three such waits is an
/// error.
///
/// The sample is the whole file if that has up to 64 KiB, or is an image of an `ImageFolder`.
/// Otherwise it is a block of 4 KiB for each 256 KiB, spread evenly from end to end, with at least
/// 4 blocks and at most 16. So some changes are missed:
///
/// - An edit that keeps the size and falls wholly between the blocks passes for a `touch`.
/// - Each process has its own samples. A rank that has not yet read a replaced file cannot tell
///   that another rank read the old one.
/// - A network file system shows another machine's write only once its cached attributes expire, or
///   the file is opened again.
///
/// A checkpoint holds the names, the sizes and a digest of these samples. So files may be copied or
/// touched between runs, but not replaced.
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
    /// The configs are read from the `README.md` of the folder that you name, on disk or on any
    /// server. The README plays no part if you give a wildcard or a subfolder, or if no config has
    /// a file of the reader's kind.
    ///
    /// | In the README | Meaning |
    /// |---|---|
    /// | `data_files` with a `split` and a `path` | that split's files, in the order of its paths, whatever their names |
    /// | `data_files` with bare paths | the files of `train` |
    /// | `data_dir` | the folder that the paths start from. With no `data_files`, the names in that folder decide the splits |
    /// | no `configs`, but several under `dataset_info` | each config has the folders and files of its name, and `default` has `data/` |
    /// | any other key of a config, such as `sep` | it is not read, so set it on the reader |
    ///
    /// A file that the README names must be there, and so must every shard that one of its patterns
    /// would match. But a split of which you have no file at all is an error only if you ask for
    /// it. A file that two paths match is read once.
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
    /// names that the Hugging Face hub and nanoGPT use, and data with no split in any name is
    /// `train`.
    ///
    /// | Split | Words for it |
    /// |---|---|
    /// | `train` | `train`, `training` |
    /// | `validation` | `validation`, `valid`, `val`, `dev` |
    /// | `test` | `test`, `testing`, `eval`, `evaluation`, `holdout` |
    ///
    /// The word may stand in the name of a file, as in `web_val_000.bin`, or in that of a folder
    /// below the one that was listed. It ends at anything but a letter, and at a change of case. It
    /// may also end in `set`, `data` or `split`. Any other split goes by its exact name, as
    /// `train_sft` does in `train_sft-00000-of-00003.parquet`.
    ///
    /// Where two names differ only in such a word, that word counts, even inside another. A path
    /// may also have several of the words. Then look for a folder whose contents are all named for
    /// splits, and not all for the same one: the names in that folder count. Only files with the
    /// same extension are compared, and if there are several such folders, the outermost counts.
    ///
    /// | Files | `split("train")` gives |
    /// |---|---|
    /// | `data/train-00000-of-00001.parquet`, `data/test-00000-of-00001.parquet` | the first |
    /// | `train/test_tube.txt`, `test/train_ticket.txt` | the first, as the folders' names divide the files |
    /// | `training_data/train.bin`, `training_data/val.bin` | the first, as the files' own names divide them |
    /// | `Xtrain.npy`, `Xtest.npy` | the first, as the names differ only in that word |
    /// | `eval_suite_train.csv`, `eval_suite_test.csv` | the first, for the same reason |
    /// | `training_data.csv`, `training_data_test.csv` | the first |
    /// | `trainval.csv`, `test.csv` | the first, unless there is a `train` or a `val` too |
    /// | `eval_suite_train.csv`, `a_test.csv` | an error, as nothing shows which word counts |
    /// | `contest.csv`, `restraint.csv` | both, as no name has a split |
    /// | `a.jsonl`, `test.jsonl` | an error |
    ///
    /// If no folder is divided in that way, the name of a numbered shard counts first, then the
    /// name of a folder, and then that of any other file. `datasets` uses only the first of those
    /// three kinds that it finds anywhere. So it would leave out a `raw/train.parquet` beside the
    /// files of the table's first row, and this method keeps it.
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
    /// If no file is in that split. The error lists those that there are.
    ///
    /// The split is *open* if the README or a name does not settle which files it has, as with several
    /// configs and no default. A stored run may still go on over its own list, so that error may come
    /// only when the files are read, or from [`for_format`](Self::for_format) or [`splits`](Self::splits).
    pub fn split(&self, name: &str) -> Result<Self> {
        let mut request = self.request();
        request.splits.push(name.to_owned());
        Origin::of(request, choice::narrow, earlier::narrow).map(Self::of)
    }

    /// The names that [`config`](Self::config) takes, in the README's order. It blocks to read that.
    ///
    /// # Errors
    ///
    /// If the README's configs cannot be read.
    pub fn configs(&self) -> Result<Vec<String>> {
        let request = self.request();
        let names = request.cards()?.iter().flat_map(Card::config_names);
        Ok(without_repeats(names))
    }

    /// The [splits](Self::split) that these files are in, in the README's order or else in that of
    /// the files. The list is empty if no name shows a split.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let folder = folder.path();
    /// for name in ["train.bin", "val.bin"] {
    ///     std::fs::write(folder.join(name), [7, 0])?;
    /// }
    /// assert_eq!(feedrail::formats::Files::find(folder)?.splits()?, ["train", "validation"]);
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the README has several configs, and none is chosen or is the default, or if these files are
    /// of a [split that is open](Self::split).
    pub fn splits(&self) -> Result<Vec<String>> {
        self.check()?;
        choice::split_names(&self.request()).map(without_repeats)
    }

    /// Keeps the files at these places in [`paths`](Self::paths). A reader takes them all, as if
    /// each had been named, and they keep their [partitions](Self#partitions). A slice of a
    /// [split that is open](Self::split) is refused as the whole is.
    ///
    /// # Panics
    ///
    /// If the range is empty or out of bounds.
    #[must_use]
    #[track_caller]
    pub fn slice(&self, range: Range<usize>) -> Self {
        let len = self.0.len();
        let is_inside = !range.is_empty() && range.end <= len;
        assert!(is_inside, "{range:?} is empty, or not among {len} files");
        let mut origin = Origin::default();
        (origin.is_picked, origin.refusal) = (true, self.1.refusal.clone());
        Self(self.0[range].into(), origin)
    }

    /// Fails if the list is refused, as when it is open which files a split has.
    pub(crate) fn check(&self) -> Result<()> {
        self.1.check()
    }

    /// Each file's path, or its URL without credentials.
    ///
    /// These are the files as they were listed, of which a reader may take only some. To get just
    /// what a reader takes, call [`for_format`](Self::for_format) first.
    ///
    /// # Panics
    ///
    /// If it is [open which files a split has](Self::split). `for_format` returns that as an error.
    #[track_caller]
    pub fn paths(&self) -> impl ExactSizeIterator<Item = &Path> {
        if let Err(cause) = self.check() {
            panic!("the split has no paths: {cause}");
        }
        self.0.iter().map(|file| &*file.path)
    }

    /// Each file's size in bytes, as it was listed.
    pub fn sizes(&self) -> impl ExactSizeIterator<Item = u64> {
        self.0.iter().map(|file| file.size)
    }

    /// Detects the files' format: a binary one from the content, and text or raw tokens from the
    /// name.
    ///
    /// It groups the files by the format that their names suggest, and looks only at the first file
    /// of the largest group. A Megatron index outweighs any group. Token ids can spell any short magic
    /// number, so one counts only if the fields after it, the file's size or its last bytes agree.
    ///
    /// # Errors
    ///
    /// If that file cannot be read, or neither its content nor its name shows a format.
    pub fn format(&self) -> Result<FileFormat> {
        let files = choice::narrow(&self.request());
        let files = files.or_else(|_| contents::without_scratch(&self.0))?;
        let is_known = |path: &Path| FileFormat::of_any_name(path).is_some();
        let [files, _] = contents::sort_out(files, &is_known)?;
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
        if self.1.is_picked {
            return Ok(self);
        }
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

fn without_repeats(names: impl IntoIterator<Item = String>) -> Vec<String> {
    let (names, mut seen) = (names.into_iter(), HashSet::new());
    names.filter(|name| seen.insert(name.clone())).collect()
}

impl fmt::Debug for Files {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} files from {:?} on", self.0.len(), self.0[0].path)
    }
}
