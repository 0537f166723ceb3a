//! Reads YOLO's labels, which are in a small text file for each image.

mod description;
mod label_files;
mod lines;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use description::Description;
use label_files::{expected_for, images_folder};
use lines::Rules;

use super::categories::Categories;
use super::entry::{Entry, Origin};
use crate::dataset::Dataset;
use crate::error::{Error, Place, Result};
use crate::formats::folder::splits_among;
use crate::formats::read_text;
use crate::vision::ImageFolder;

/// Each image's path below `root` and its entry, in sorted order, and the categories.
pub(super) fn read(root: &Path) -> Result<(Vec<(PathBuf, Entry)>, Categories)> {
    let listed = ImageFolder::unlabelled(root)?;
    let paths = (0..listed.len()).filter_map(|index| listed.path(index));
    let names = Vec::from_iter(paths.map(|path| path.strip_prefix(root).unwrap_or(&path).into()));
    refuse_several_splits(&names).map_err(|error| error.at(Place::file(root)))?;

    let root = std::path::absolute(root)?;
    let first = root.join(&names[0]);
    let Description {
        classes,
        has_keypoints,
    } = Description::find(&folders_around(&first))?;
    let rules = Rules {
        classes: Some(classes.len()).filter(|&classes| classes > 0),
        has_keypoints,
    };
    let labels = label_files::of(&Vec::from_iter(names.iter().map(|name| root.join(name))));
    if labels.iter().all(Option::is_none) {
        let cause = "this is missing, as are the labels of all the other images; they must be in a \
                     folder `labels` beside `images`, or beside each image";
        let expected = expected_for(&first).next().unwrap_or(first);
        return Err(Error::config(cause).at(Place::file(expected)));
    }
    let entries = (names.into_iter().zip(labels))
        .map(|(name, labels)| entry_of(&name, labels, rules).map(|entry| (name, entry)))
        .collect::<Result<_>>()?;
    Ok((entries, Categories::new((0..).zip(classes).collect())))
}

fn entry_of(image: &Path, labels: Option<PathBuf>, rules: Rules) -> Result<Entry> {
    let text = labels.as_deref().map_or(Ok(String::new()), read_text)?;
    let (mut objects, mut fault) = (Vec::new(), None);
    for (number, line) in (1..)
        .zip(text.lines())
        .filter(|(_, line)| !line.trim().is_empty())
    {
        match lines::object(line, number, rules) {
            Ok(object) => objects.push(object),
            Err(cause) => fault = fault.or(Some((number, cause.into()))),
        }
    }
    objects.shrink_to_fit();
    Ok(Entry {
        id: image
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into(),
        origin: Origin::Yolo(labels.unwrap_or_default().into()),
        objects,
        captions: Vec::new(),
        fault,
    })
}

/// The folders that may hold the description of an image's data set, the nearest first.
fn folders_around(image: &Path) -> Vec<PathBuf> {
    let mut folders =
        Vec::from_iter(expected_for(image).filter_map(|path| Some(path.parent()?.into())));
    let top = images_folder(image).or(image.parent()).unwrap_or(image);
    folders.push(top.with_file_name("labels"));
    if let Some(above) = top.parent() {
        folders.push(above.into());
        // In `train/images`, the data set's own folder is one further up.
        let name = above.file_name().unwrap_or_default().to_string_lossy();
        let is_split = splits_among(&[name])[0].is_some();
        folders.extend(above.parent().filter(|_| is_split).map(Path::to_owned));
    }
    folders
}

/// Refuses the folder of a whole data set, whose held-out images would be trained on.
fn refuse_several_splits(images: &[PathBuf]) -> Result<()> {
    let folders = images.iter().filter_map(|image| image.parent());
    let names = BTreeSet::from_iter(folders.flat_map(|folder| folder.iter().take(2)));
    let names = Vec::from_iter(names.into_iter().map(|name| name.to_string_lossy()));
    let splits = BTreeSet::from_iter(splits_among(&names).into_iter().flatten());
    match splits.len() {
        0 | 1 => Ok(()),
        _ => Err(Error::config(format!(
            "this has images of the splits {splits:?}; open the folder of one, such as \
             `images/train` or `train/images`"
        ))),
    }
}
