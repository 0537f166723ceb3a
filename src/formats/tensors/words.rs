//! One decoded column of a slice.

use super::Cast;
use super::packed::Packed;

/// A column's values, each as the bits of a tensor's element.
pub(in crate::formats) struct Words {
    pub(in crate::formats) words: Packed,
    /// For lists, where each row starts in `words`.
    pub(in crate::formats) starts: Vec<usize>,
    /// The bad rows, and what is wrong with each.
    pub(in crate::formats) faults: Vec<(usize, String)>,
}

impl Words {
    pub(in crate::formats) fn new(cast: &Cast) -> Self {
        Self {
            words: Packed::new(cast.size),
            starts: Vec::new(),
            faults: Vec::new(),
        }
    }

    pub(in crate::formats) fn clear(&mut self) {
        self.words.clear();
        self.starts.clear();
        self.faults.clear();
    }

    /// Moves the lists from `row` on into `other`, which is empty.
    #[cfg(feature = "parquet")]
    pub(in crate::formats) fn move_rows(&mut self, row: usize, other: &mut Self) {
        if let Some(&first) = self.starts.get(row) {
            (other.words).extend_from(&self.words, first..self.words.len());
            self.words.truncate(first);
            other
                .starts
                .extend(self.starts.drain(row..).map(|start| start - first));
            let faults = self.faults.extract_if(.., |&mut (bad, _)| bad >= row);
            other
                .faults
                .extend(faults.map(|(bad, cause)| (bad - row, cause)));
        }
    }
}
