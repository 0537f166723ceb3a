//! Windows over the rows of a table's episodes, as a data set.
//!
//! A shuffle asks for a few rows at a time from all over the table, and a compressed page has
//! thousands. So `scan` decodes the selected columns once, each into a `spill` on disk, from which
//! `column` reads only the rows that a window has.

mod column;
mod dataset;
mod scan;
mod select;
mod spill;

use std::fmt::Debug;

pub use select::{SelectAt, WindowSelection};

use super::slices::Tabular;
use crate::dataset::Dataset;
use crate::error::Result;
use crate::formats::shards::Shards;
use dataset::TableWindows;

impl<F: Tabular> Shards<F> {
    /// Makes a [`Dataset`] with a sample for each row of a table: that row, and those at
    /// [offsets](super::Select::at) from it within its episode.
    ///
    /// An episode is a run of rows with one value in the column `key`, which holds text or whole
    /// numbers. It may go on into the next file. An offset beyond its episode gives the episode's
    /// first or last row, and a 1 in the mask. That is LeRobot's rule for `delta_timestamps`.
    ///
    /// [`split`](Dataset::split) gives whole episodes to each part, with `fraction` of them in the
    /// first, and at least one in each. Of a single episode it takes runs of rows, and leaves out the
    /// windows that would share a row with the other part.
    ///
    /// It blocks to decode the selected columns into temporary files, in `TMPDIR` or else in
    /// `/var/tmp`, which go when the data set and its clones do. A sample then takes about one read
    /// for each selection, however the table was stored. In memory it keeps 8 bytes for each
    /// episode, and some 50 while it reads. So make it once, and give each lane a clone.
    ///
    /// ```
    /// use feedrail::formats::{Csv, Select};
    /// use feedrail::prelude::*;
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("runs.csv");
    /// std::fs::write(&path, "run,speed\na,1\na,2\na,3\nb,4\n")?;
    /// let speeds = Select::<f32>::column("speed").at([-1, 0, 1]);
    /// let windows = Csv::open(&path)?.windows_within("run", speeds)?;
    /// let (speeds, is_pad) = windows.load(2)?;
    /// assert_eq!((&*speeds, &*is_pad), (&[2.0, 3.0, 3.0][..], &[0, 0, 1][..]));
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Each of these names the file and the row:
    ///
    /// - A row that [`tensors`](Self::tensors) would call a bad sample. It would be in its
    ///   neighbours' windows too, so it is refused before training starts.
    /// - A key that comes back after another.
    /// - In LeRobot's tables, a `frame_index` that does not rise within an episode, as when two
    ///   recordings both have an episode 0. With [`at_seconds`](super::Select::at_seconds), a
    ///   `timestamp` that is not one frame after the last.
    ///
    /// It also fails if a column is missing or unfit, if the disk is full, or if an order or a share
    /// has been set, which the data set's own methods do.
    pub fn windows_within<S: WindowSelection>(
        self,
        key: &str,
        columns: S,
    ) -> Result<impl Dataset<Item = S::Item> + Clone + Debug + use<F, S>> {
        self.check_is_whole("windows_within")?;
        self.files.check()?;
        let mut wanted = Vec::new();
        columns.list(&mut wanted)?;
        Ok(TableWindows::<S>::new(self.scan_episodes(key, wanted)?))
    }
}
