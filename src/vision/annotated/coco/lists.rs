//! Gathers the three lists of a COCO file, which may come in any order.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::json::{Annotation, Category, Gather, Id, Image, Whole};
use crate::vision::annotated::entry::Object;

#[derive(Default)]
pub(super) struct Images {
    pub(super) in_order: Vec<Image>,
    ids: HashSet<Id>,
}

impl Gather for Images {
    type Entry = Image;

    const NAME: &str = "images";

    fn add(&mut self, _: u64, image: Image) -> Result<(), String> {
        if !self.ids.insert(image.id.clone()) {
            return Err(repeated(&image.id));
        }
        self.in_order.push(image);
        Ok(())
    }
}

/// The name of each category's id.
#[derive(Default)]
pub(super) struct Names(pub(super) BTreeMap<i64, String>);

impl Gather for Names {
    type Entry = Category;

    const NAME: &str = "categories";

    fn add(&mut self, _: u64, Category { id, name }: Category) -> Result<(), String> {
        (self.0.insert(id.0, name)).map_or(Ok(()), |_| Err(repeated(&id.0)))
    }
}

/// The annotations, by the id of their image.
#[derive(Default)]
pub(super) struct ByImage {
    pub(super) groups: HashMap<Id, Group>,
}

#[derive(Default)]
pub(super) struct Group {
    /// The index of its first annotation.
    pub(super) first: u64,
    pub(super) objects: Vec<Object>,
    pub(super) captions: Vec<String>,
    pub(super) fault: Option<(u64, Box<str>)>,
}

impl Gather for ByImage {
    type Entry = Annotation;

    const NAME: &str = "annotations";

    fn add(&mut self, index: u64, annotation: Annotation) -> Result<(), String> {
        let group = (self.groups.entry(annotation.image_id)).or_insert_with(|| Group {
            first: index,
            ..Group::default()
        });
        let has_caption = annotation.caption.is_some();
        group.captions.extend(annotation.caption);
        let (category, bbox) = match (annotation.category_id, annotation.bbox) {
            (Some(Whole(category)), Some(bbox)) => (category, bbox),
            _ if has_caption => return Ok(()),
            _ if annotation.segments_info.is_some() => {
                return Err("panoptic segments are not supported; open a file of instances".into());
            }
            _ => return Err("it needs a `category_id` and a `bbox`, or a `caption`".into()),
        };
        let numbers = Vec::from_iter(bbox.iter().map(|&number| number as f32));
        match numbers[..] {
            [x, y, width, height] if is_span(x, width) && is_span(y, height) => {
                group.objects.push(Object {
                    number: index,
                    category,
                    numbers: [x, y, width, height],
                    is_crowd: annotation.iscrowd.is_some_and(|flag| flag.0 != 0),
                    shape: (annotation.segmentation.map(|it| it.0)).unwrap_or_default(),
                });
            }
            _ => {
                let shown = &bbox[..bbox.len().min(8)];
                let cause = format!("its `bbox` {shown:?} is no left, top, width and height");
                group.fault.get_or_insert((index, cause.into()));
            }
        }
        Ok(())
    }
}

fn is_span(start: f32, len: f32) -> bool {
    len >= 0.0 && (start + len).is_finite()
}

fn repeated(id: &dyn std::fmt::Display) -> String {
    format!("its id {id} is that of an earlier one too")
}
