//! Fashion-MNIST's files.

use std::path::Path;

use feedrail::formats::Array;
use feedrail::{Dataset, Result, Zip};

/// Images of 28 × 28 bytes, and their labels. `part` is `train` or `t10k`.
pub fn open(folder: &Path, part: &str) -> Result<Zip<Array<u8>, Array<u8>>> {
    let array = |name| Array::open(folder.join(format!("{part}-{name}-ubyte.gz")));
    array("images-idx3")?.zip(array("labels-idx1")?)
}
