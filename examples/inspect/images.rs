//! An image, a pattern of them, or a folder of classes.

use std::path::{Path, PathBuf};

use feedrail::formats::Files;
use feedrail::prelude::*;
use feedrail::vision::{Decoder, ImageFolder};
use serde_json::json;

use crate::common::{Result, about};
use crate::order::Order;

/// The subfolder of `root` that holds all the files of a split. If there is none, it is empty, and
/// the files count as they are listed.
pub fn split_folder(root: &Path, files: &Files) -> PathBuf {
    let first = files.paths().next().into_iter().flat_map(Path::ancestors);
    let mut below = first.filter(|folder| folder.parent() == Some(root));
    let shared = below.find(|folder| files.paths().all(|path| path.starts_with(folder)));
    shared.unwrap_or(Path::new("")).into()
}

pub fn describe(root: &Path, files: &Files, order: Order) -> Result<crate::Lines> {
    let listed = |folder: &ImageFolder| {
        Vec::from_iter((0..folder.len()).filter_map(|index| folder.path(index)))
    };
    // Subfolders that are no classes give no labels.
    let labelled = || {
        let folder = ImageFolder::open(root)?;
        folder.clone().pipeline().start().map(|()| folder)
    };
    let images: Vec<(PathBuf, Option<u32>)> = match root.is_dir().then(labelled) {
        Some(Ok(folder)) => listed(&folder)
            .into_iter()
            .zip(folder.labels().map(Some))
            .collect(),
        Some(Err(_)) => listed(&ImageFolder::unlabelled(root)?)
            .into_iter()
            .map(|path| (path, None))
            .collect(),
        None => files.paths().map(|path| (path.into(), None)).collect(),
    };
    let lines = order.of_dataset(InMemory::from_iter(images)).try_par_map(|(path, label)| {
        let image = Decoder::new()
            .decode(&std::fs::read(&path).map_err(about(&path))?)
            .map_err(about(&path))?;
        let sum = |channel: usize| {
            image
                .pixels()
                .iter()
                .map(|pixel| u64::from(pixel[channel]))
                .sum::<u64>()
        };
        let mean = [0, 1, 2].map(|channel| sum(channel) as f64 / image.pixels().len() as f64);
        let (path, width, height) = (path.to_string_lossy(), image.width(), image.height());
        feedrail::ok(
            json!({ "path": path, "label": label, "width": width, "height": height, "mean": mean }),
        )
    });
    Ok(crate::lines(lines))
}
