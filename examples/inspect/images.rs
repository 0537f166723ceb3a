//! An image, a pattern of them, or a folder of classes.

use std::path::{Path, PathBuf};

use feedrail::formats::Files;
use feedrail::prelude::*;
use feedrail::vision::{Decoder, ImageFolder};
use serde_json::json;

use crate::common::{Result, about};
use crate::order::Order;

pub fn describe(root: &Path, files: &Files, order: Order) -> Result<crate::Lines> {
    let listed = |folder: &ImageFolder| {
        Vec::from_iter((0..folder.len()).filter_map(|index| folder.path(index)))
    };
    let images: Vec<(PathBuf, Option<u32>)> = match ImageFolder::open(root) {
        Ok(folder) => listed(&folder)
            .into_iter()
            .zip(folder.labels().map(Some))
            .collect(),
        Err(_) if root.is_dir() => listed(&ImageFolder::unlabelled(root)?)
            .into_iter()
            .map(|path| (path, None))
            .collect(),
        Err(_) => files.paths().map(|path| (path.into(), None)).collect(),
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
