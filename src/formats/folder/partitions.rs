//! The columns that a table keeps in its folders' names, as in Hive's `year=2024/`.

use percent_encoding::percent_decode_str;

use super::listed_folders;
use crate::formats::spelling::is_same_name;
use crate::io::DataFile;

/// What Hive, Spark and pyarrow write for a null.
const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// A column that has one value in all of a file's rows.
#[derive(Clone, Debug)]
pub(in crate::formats) struct Partition {
    pub(in crate::formats) name: String,
    pub(in crate::formats) value: Option<String>,
    /// Whether it lies below the folder that the user named. One above may be no column at all,
    /// as in `runs/seed=1/`, so it is given only to those who ask for it by name.
    pub(in crate::formats) is_listed: bool,
}

/// A file's partitions, outermost first.
#[derive(Clone, Debug, Default)]
pub(in crate::formats) struct Partitions(pub(in crate::formats) Vec<Partition>);

impl Partitions {
    pub(in crate::formats) fn of(file: &DataFile) -> Self {
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let (listed, mut found) = (listed_folders(file).count(), Vec::<Partition>::new());
        for (height, folder) in file.path.iter().rev().skip(1).enumerate() {
            let pair = folder.to_str().and_then(|folder| folder.split_once('='));
            if let Some((name, value)) = pair.map(|(name, value)| (decode(name), value))
                && !name.is_empty()
                && found.iter().all(|inner| inner.name != name)
            {
                let partition = Partition {
                    name,
                    value: (value != NULL).then(|| decode(value)),
                    is_listed: height < listed,
                };
                found.insert(0, partition);
            }
        }
        Self(found)
    }

    pub(in crate::formats) fn get(&self, name: &str) -> Option<&Partition> {
        let mut all = self.0.iter();
        all.rfind(|partition| is_same_name(&partition.name, name))
    }
}
