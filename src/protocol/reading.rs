//! What the checks on ranks, lanes and zips need to know of each data set and reader.

/// A data set or a reader of files. Streams and a program's own `Source`s have none.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Reading {
    /// The source's index in the fingerprint. Two sources with equal parts read the same data.
    pub(crate) part: usize,
    /// The source draws its order at random, or a later stage does.
    pub(crate) is_shuffled: bool,
    /// The program has said which rank's share it is, or has put it in lanes.
    pub(crate) has_share: bool,
}
