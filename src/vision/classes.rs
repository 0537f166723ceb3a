//! Matches the subfolders of an `ImageFolder` with classes.

use std::collections::{HashMap, HashSet};

use crate::error::{Error, Result};
use crate::formats::folder::split_in;

/// The classes that a program has listed.
pub(super) struct GivenClasses {
    pub(super) names: Vec<String>,
    /// The label of each subfolder that has images.
    pub(super) labels: Vec<u32>,
}

impl GivenClasses {
    /// `filled` has the index of each subfolder that has images, at least once.
    pub(super) fn new(
        names: Vec<String>,
        subfolders: &[String],
        filled: impl Iterator<Item = u32>,
    ) -> Result<Self> {
        if subfolders.is_empty() {
            return Err(Error::config(
                "unlabelled images have no classes; use `ImageFolder::open`",
            ));
        }
        let mut places = HashMap::new();
        for (label, name) in (0..).zip(&names) {
            if places.insert(name, label).is_some() {
                return Err(Error::config(format!("the class {name:?} is listed twice")));
            }
        }
        let found = Vec::from_iter(subfolders.iter().map(|name| places.get(name).copied()));
        let mut filled = filled.map(|index| index as usize);
        if let Some(index) = filled.find(|&index| found[index].is_none()) {
            return Err(Error::config(format!(
                "the subfolder {:?} has images, but is not among the {} classes",
                subfolders[index],
                names.len()
            )));
        }
        let labels = found.into_iter().map(Option::unwrap_or_default).collect();
        Ok(Self { names, labels })
    }
}

/// Whether subfolders are named as the splits of a data set, like `val` or `train2017`. A class may
/// well be called `train` too, so one such name counts only if it is the only name.
pub(super) fn are_splits(subfolders: &[String]) -> bool {
    let splits = Vec::from_iter(subfolders.iter().filter_map(|name| split_in(name)));
    match HashSet::<&str>::from_iter(splits.iter().copied()).len() {
        0 => false,
        1 => splits.len() == subfolders.len(),
        _ => splits.len() * 3 >= subfolders.len(),
    }
}
