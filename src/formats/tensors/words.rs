//! One decoded column of a slice.

use crate::tensor::huge_pages::prefer_huge_pages;
use crate::tensor::leftovers;

/// A column's values, each as the bits of a tensor's element.
#[derive(Default)]
pub(in crate::formats) struct Words {
    pub(in crate::formats) words: Vec<u64>,
    /// For lists, where each row starts in `words`.
    pub(in crate::formats) starts: Vec<usize>,
    /// The bad rows, and what is wrong with each.
    pub(in crate::formats) faults: Vec<(usize, String)>,
}

impl Drop for Words {
    fn drop(&mut self) {
        leftovers::leave(std::mem::take(&mut self.words));
    }
}

impl Words {
    pub(in crate::formats) fn clear(&mut self) {
        self.words.clear();
        self.starts.clear();
        self.faults.clear();
    }

    /// Makes room for `len` words, if there are none yet.
    pub(in crate::formats) fn reserve(&mut self, len: usize) {
        if self.words.capacity() == 0 {
            self.words = leftovers::take(len).unwrap_or_else(|| Vec::with_capacity(len));
            self.words.clear();
            prefer_huge_pages(self.words.spare_capacity_mut());
        }
    }

    /// Moves the lists from `row` on into `other`, which is empty.
    #[cfg(feature = "parquet")]
    pub(in crate::formats) fn move_rows(&mut self, row: usize, other: &mut Self) {
        if let Some(&first) = self.starts.get(row) {
            other.words.extend(self.words.drain(first..));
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
