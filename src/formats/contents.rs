//! What a list of files holds, for a program that does not know its data ahead.

#[cfg(feature = "arrow")]
use super::columnar::ColumnHeader;
use super::detect::FileFormat;
use super::folder::Files;
use crate::error::Result;

impl Files {
    /// The files that a reader of `format` takes, by the [rules](Self#which-files-are-data) for
    /// folders and wildcards. Any reader then takes that list, or a [`slice`](Self::slice) of it,
    /// as it is.
    ///
    /// ```
    /// use feedrail::formats::Files;
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let folder = folder.path();
    /// for name in ["a.jsonl", "b.jsonl", "README.md"] {
    ///     std::fs::write(folder.join(name), "{}\n")?;
    /// }
    /// let listed = Files::find(folder)?;
    /// let data = listed.for_format(listed.format()?)?;
    /// assert_eq!(data.sizes().sum::<u64>(), 6);
    /// assert!(data.slice(1..2).paths().eq([folder.join("b.jsonl")]));
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the reader would [refuse the list](Self#lists-that-are-refused).
    pub fn for_format(&self, format: FileFormat) -> Result<Self> {
        let listed = self.clone();
        let chosen = match format {
            FileFormat::Tokens | FileFormat::Megatron => super::arrays::token_files(listed),
            FileFormat::Safetensors | FileFormat::Npz => {
                listed.keep_formats(super::arrays::CONTAINERS)
            }
            _ => listed.keep_named(move |path| FileFormat::detect(path, &[]) == Some(format)),
        }?;
        chosen.check()?;
        Ok(chosen.slice(0..chosen.0.len()))
    }

    /// What the first file says of each of its columns, if it is Parquet or Arrow. Files
    /// of other formats state no types, and give an empty list. It blocks.
    ///
    /// [Partitions](Self#partitions) are not among them. For another file, take a
    /// [`slice`](Self::slice).
    ///
    /// ```
    /// use feedrail::formats::{ColumnType, FileFormat, Files};
    ///
    /// # let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/fixtures/saved");
    /// let files = Files::find(folder)?.split("train")?.for_format(FileFormat::Arrow)?;
    /// let first = &files.columns()?[0];
    /// assert_eq!((&*first.name, &first.kind), ("text", &ColumnType::Text));
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the file's format cannot be detected, or its schema cannot be read.
    #[cfg(feature = "arrow")]
    pub fn columns(&self) -> Result<Vec<ColumnHeader>> {
        self.check()?;
        let first = &self.0[0];
        let columns = match FileFormat::of_most(&self.0[..1])? {
            FileFormat::Arrow => super::arrow::columns_in(first),
            #[cfg(feature = "parquet")]
            FileFormat::Parquet => super::parquet::columns_in(first),
            _ => return Ok(Vec::new()),
        };
        columns.map_err(|error| first.annotate(error))
    }
}
