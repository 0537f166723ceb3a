//! A folder of IDX files, named as MNIST's and Fashion-MNIST's are, plain or gzipped.

use std::path::Path;

use feedrail::formats::{Array, Files};
use feedrail::prelude::*;

use crate::common::Result;
use crate::digits::Digit;

/// `part` is `train` or `t10k`.
pub fn load(folder: &Path, part: &str) -> Result<impl Dataset<Item = Digit> + use<>> {
    let files = Files::from_paths([folder])?;
    let open = |kind: &str| -> Result<Array<u8>> {
        let prefix = format!("{part}-{kind}");
        let is_it = |path: &&Path| {
            path.file_name()
                .is_some_and(|name| name.to_string_lossy().starts_with(&prefix))
        };
        let missing = || format!("{}: there is no file named {prefix}-*", folder.display());
        Ok(Array::open(files.paths().find(is_it).ok_or_else(missing)?)?)
    };
    let (images, labels) = (open("images")?, open("labels")?);
    if !matches!((images.shape(), labels.shape()), (&[1..=usize::MAX, h, w], [_]) if h == w) {
        return Err(format!(
            "{}: expected square images, and a label for each",
            folder.display()
        )
        .into());
    }
    let pairs = images.zip(labels)?;
    Ok(feedrail::from_fn(pairs.len(), move |row| {
        let (image, label) = pairs.load(row)?;
        if label[0] > 9 {
            return Err(format!("the label {} is not from 0 to 9", label[0]).into());
        }
        feedrail::ok((
            image.iter().map(|&ink| f32::from(ink) / 255.0).collect(),
            label[0],
            row,
        ))
    }))
}
