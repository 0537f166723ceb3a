//! `Annotations`, the objects and the captions of one image.

use std::fmt;
use std::sync::Arc;

use super::entry::{Entry, Object, Origin};
use super::paint::Painter;
use crate::error::{Error, Result, bad_sample};
use crate::tensor::{Element, Tensor, volume};
use crate::vision::{BoxFormat, Geometry};

/// The most bytes that the masks of one image may take, and the longest side that it may have.
const MOST_BYTES: usize = (1 << 31) - 1;
const LONGEST_SIDE: usize = 1 << 20;

/// The objects and the captions of one of [`AnnotatedImages`](super::AnnotatedImages).
///
/// The labels, boxes, crowd flags and masks each have a row for each object, in the file's order.
/// [`Geometry::annotations`] moves them all with their image. Masks are painted only when you ask for
/// them, and then straight at the size of the output.
#[derive(Clone)]
pub struct Annotations {
    entry: Arc<Entry>,
    rows: Vec<Row>,
    /// The width and height of the image.
    size: [usize; 2],
    /// What has moved the rows' boxes, which are then corners.
    geometry: Option<Geometry>,
}

#[derive(Clone, Copy)]
struct Row {
    /// Its index among the entry's objects.
    object: usize,
    class: u32,
    numbers: [f32; 4],
}

impl Annotations {
    /// `classes` has the class of each of the entry's objects.
    pub(super) fn new(entry: Arc<Entry>, classes: Vec<u32>, size: [usize; 2]) -> Self {
        let row = |(object, class): (usize, u32)| Row {
            object,
            class,
            numbers: entry.objects[object].numbers,
        };
        Self {
            rows: classes.into_iter().enumerate().map(row).collect(),
            entry,
            size,
            geometry: None,
        }
    }

    /// COCO's id of the image, as text. For YOLO, it is the file's name without its ending.
    pub fn image_id(&self) -> &str {
        &self.entry.id
    }

    /// The image's captions, if the file is one of COCO's captions.
    pub fn captions(&self) -> &[String] {
        &self.entry.captions
    }

    /// Each object's label, which is the place of its class among the data set's
    /// [`classes`](super::AnnotatedImages::classes).
    pub fn labels(&self) -> Tensor<i64> {
        self.column(|row| row.class.into())
    }

    /// Whether each object is a crowd, as 1 or 0. COCO marks so a group whose members are not told apart.
    pub fn crowds(&self) -> Tensor<u8> {
        self.column(|row| self.object(row).is_crowd.into())
    }

    /// Leaves out the crowds, as most recipes for training do.
    #[must_use]
    pub fn without_crowds(mut self) -> Self {
        (self.rows).retain(|row| !self.entry.objects[row.object].is_crowd);
        self
    }

    /// The objects' boxes, of shape `[objects, 4]`.
    pub fn boxes(&self, format: BoxFormat) -> Tensor<f32> {
        let (own, size) = match &self.geometry {
            Some(geometry) => (BoxFormat::Xyxy, geometry.to),
            None => (self.entry.origin.box_format(), self.size),
        };
        let numbers = self.rows.iter().flat_map(|row| match format == own {
            true => row.numbers,
            false => format.numbers_of(own.corners_of(row.numbers, size), size),
        });
        Tensor::from_vec(numbers.collect(), &[self.rows.len(), 4]).expect("each row has four")
    }

    /// The objects' masks, of shape `[objects, height, width]`, with 1 inside and 0 outside.
    ///
    /// They equal those of pycocotools to the pixel, from polygons and from both kinds of run-length
    /// code. YOLO's polygons are painted by the same rule.
    ///
    /// # Errors
    ///
    /// It is a bad sample if an object has no mask or a damaged one, or if the masks would take 2 GiB.
    pub fn masks(&self) -> Result<Tensor<u8>> {
        let [width, height] = self.geometry.as_ref().map_or(self.size, |moved| moved.to);
        let shape = [self.rows.len(), height, width];
        let len = volume(&shape).filter(|&len| len <= MOST_BYTES);
        let Some(len) = len.filter(|_| self.size.iter().all(|&side| side <= LONGEST_SIDE)) else {
            return Err(bad_sample(format!(
                "masks of the shape {shape:?} are too large, or their image has a side of over \
                 {LONGEST_SIDE} pixels; `Geometry::annotations` moves them to a smaller size"
            )));
        };
        let painter = match &self.geometry {
            Some(geometry) => Painter::moved(geometry),
            None => Painter::unmoved(self.size),
        };
        let mut planes = vec![0; len];
        for (row, plane) in self
            .rows
            .iter()
            .zip(planes.chunks_exact_mut(width * height))
        {
            let Object { shape, number, .. } = self.object(row);
            let runs = shape.runs(self.size);
            painter.paint(
                &runs.map_err(|cause| self.entry.origin.refuse(*number, cause))?,
                plane,
            );
        }
        Tensor::from_vec(planes, &shape)
    }

    fn object(&self, row: &Row) -> &Object {
        &self.entry.objects[row.object]
    }

    fn column<T: Element>(&self, value: impl Fn(&Row) -> T) -> Tensor<T> {
        Vec::from_iter(self.rows.iter().map(value)).into()
    }
}

impl Geometry {
    /// Moves an image's annotations. Their boxes and masks are then those that
    /// [`bounding_box`](Self::bounding_box) and [`mask`](Self::mask) would give, with 0 for padding.
    ///
    /// An object is left out if less than a pixel of its box's width or height is left.
    ///
    /// # Errors
    ///
    /// Annotations for an image of another size are a bad sample, as are objects that could lie
    /// [either way up](Geometry#labels-of-turned-photos). To move them twice is a wrong setting.
    pub fn annotations(&self, annotations: &Annotations) -> Result<Annotations> {
        const WHAT: &str = "annotation";
        let Annotations { entry, rows, .. } = annotations;
        match &entry.origin {
            _ if annotations.geometry.is_some() => {
                return Err(Error::config(
                    "these annotations have been moved already; move those that were loaded",
                ));
            }
            _ if rows.is_empty() => {}
            Origin::Coco(..) => {
                self.turn_for(WHAT, annotations.size)?;
                self.check_size(WHAT, annotations.size)?;
            }
            Origin::Yolo(_) => self.check_is_settled(WHAT)?,
        }
        let moved = rows.iter().filter_map(|row| {
            let corners = entry.origin.box_format().corners_of(row.numbers, self.from);
            let numbers = self.move_corners(corners)?;
            Some(Row { numbers, ..*row })
        });
        Ok(Annotations {
            entry: entry.clone(),
            rows: moved.collect(),
            size: self.from,
            geometry: Some(self.clone()),
        })
    }
}

impl fmt::Debug for Annotations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Annotations")
            .field("image_id", &self.image_id())
            .field("labels", &&*self.labels())
            .field("captions", &self.captions())
            .finish_non_exhaustive()
    }
}
