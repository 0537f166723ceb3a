//! Images with boxes, masks and captions, from the files of COCO and YOLO.

mod annotations;
mod categories;
mod coco;
mod entry;
mod images;
mod paint;
mod polygon;
mod shape;
mod yolo;

pub use annotations::Annotations;
pub use images::AnnotatedImages;
