//! Reads a file of COCO's annotations.

mod json;
mod lists;
mod twin;

use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use json::gather;
use lists::{ByImage, Images, Names};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::categories::Categories;
use super::entry::{Entry, Origin};
use crate::error::{Error, Place, Result, unreadable};
use crate::formats::open_text;
use crate::io::Input;

#[derive(Deserialize)]
#[serde(expecting = "COCO's `images`, `annotations` and `categories`")]
struct File {
    #[serde(deserialize_with = "gather")]
    images: Images,
    #[serde(default, deserialize_with = "gather")]
    annotations: ByImage,
    #[serde(default, deserialize_with = "gather")]
    categories: Names,
}

/// Each image's path and entry in the file's order, and the categories.
pub(super) fn read(path: &Path) -> Result<(Vec<(PathBuf, Entry)>, Categories)> {
    let file: File = parse(path)?;
    let (mut groups, names) = (file.annotations.groups, file.categories.0);
    let refuse = |index: u64, cause: String| {
        Err(unreadable(format!("annotations[{index}]: {cause}")).at(Place::file(path)))
    };
    let objects = groups.values().flat_map(|group| &group.objects);
    let unknown = (objects.clone()).filter(|object| !names.contains_key(&object.category));
    if let Some(object) = unknown.min_by_key(|object| object.number) {
        let id = object.category;
        return refuse(object.number, format!("no category has the id {id}"));
    }
    let numbers = objects.flat_map(|object| object.numbers);
    if numbers.clone().all(|it| it <= 1.0) && numbers.clone().any(|it| it.fract() != 0.0) {
        let cause = "every `bbox` lies within one pixel; COCO's are in pixels, so multiply shares \
                     by the image's width and height";
        return Err(unreadable(cause).at(Place::file(path)));
    }
    let shared = Arc::<Path>::from(path);
    let entries = Vec::from_iter(file.images.in_order.into_iter().map(|image| {
        let mut group = groups.remove(&image.id).unwrap_or_default();
        group.objects.shrink_to_fit();
        let entry = Entry {
            id: image.id.to_string().into(),
            origin: Origin::Coco(shared.clone(), [image.width.0, image.height.0]),
            objects: group.objects,
            captions: group.captions,
            fault: group.fault,
        };
        // Tools on Windows write their own separator.
        (image.file_name.replace('\\', "/").into(), entry)
    }));
    if let Some((id, group)) = groups.iter().min_by_key(|(_, group)| group.first) {
        return refuse(group.first, format!("no image has the id {id}"));
    }
    Ok((entries, Categories::new(names)))
}

#[derive(Deserialize)]
struct OnlyCategories {
    #[serde(default, deserialize_with = "gather")]
    categories: Names,
}

/// If `path` is of a split that is held out, the training file that goes with it and its classes.
pub(super) fn classes_of_training(path: &Path) -> Option<(PathBuf, Result<Vec<String>>)> {
    let twin = twin::training_file(path)?;
    let file = categories_at_end(&twin).map_or_else(|| parse(&twin), Ok);
    let classes = file.map(|file| file.categories.0.into_values().collect());
    Some((twin, classes))
}

/// Finds the categories without reading the whole file, if they are near its end, as COCO's own are.
fn categories_at_end(path: &Path) -> Option<OnlyCategories> {
    const NEAR: u64 = 1 << 20;
    let mut text = open_text(path).ok().filter(|text| !text.is_decoded())?;
    let (start, mut end) = (path.metadata().ok()?.len().saturating_sub(NEAR), Vec::new());
    text.skip_to(start).ok()?;
    text.read_to_end(&mut end).ok()?;
    let key = memchr::memmem::rfind(&end, b"\"categories\"")?;
    // This is whole JSON only if the key belongs to the outermost object.
    serde_json::from_slice(&[b"{", &end[key..]].concat()).ok()
}

fn parse<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let mut text = open_text(path)?;
    let parsed = match text.peek(256).trim_ascii_start() {
        [b'[', ..] => Err(unreadable(
            "this is a list, as a model's results are; COCO's annotations are an object with \
             `images`, `annotations` and `categories`",
        )),
        _ => serde_json::from_reader(BufReader::with_capacity(1 << 16, text)).map_err(explain),
    };
    parsed.map_err(|error| error.at(Place::file(path)))
}

fn explain(cause: serde_json::Error) -> Error {
    if cause.is_io() {
        return Input::explain_cause(cause.into());
    }
    let cause = cause.to_string();
    let hint = match cause.contains("]: expected value") || cause.contains("]: invalid number") {
        true => "; JSON has no NaN or Infinity, though Python writes them",
        false => "",
    };
    unreadable(format!("{cause}{hint}"))
}
