//! Images with the labels of COCO or YOLO.

use feedrail::prelude::*;
use feedrail::vision::AnnotatedImages;
use serde_json::json;

use super::{assert_continues, folder_of};
use crate::files::fixture;

#[track_caller]
fn assert_images_continue(name: &str, images: feedrail::Result<AnnotatedImages>) {
    let shuffled = images.unwrap().shuffle().repeat().pipeline();
    let labels = shuffled.map(|(_, it)| (it.image_id().to_owned(), it.labels().into_vec()));
    assert_continues(name, labels);
}

#[test]
fn coco() {
    let image =
        |(id, name, width)| json!({ "id": id, "file_name": name, "width": width, "height": 1 });
    let images = [(9, "b/3.png", 4), (4, "a/0.png", 1), (6, "a/2.png", 3)].map(image);
    let object = |(id, image, category)| json!({ "id": id, "image_id": image, "category_id": category, "bbox": [0, 0, 1, 1] });
    let annotations = [(1, 4, 90), (2, 9, 3), (3, 4, 3)].map(object);
    let categories = json!([{ "id": 90, "name": "cat" }, { "id": 3, "name": "dog" }]);
    let file = json!({ "images": images, "annotations": annotations, "categories": categories });
    let folder = folder_of([("instances.json", file.to_string())]);
    let path = folder.path().join("instances.json");
    let images = AnnotatedImages::open_coco(path, fixture("data/images"));
    assert_images_continue("coco", images);
}

#[test]
fn yolo() {
    let image = std::fs::read(fixture("data/images/a/0.png")).unwrap();
    let folder = folder_of([
        ("data.yaml", &b"names: [cat, dog]"[..]),
        ("images/train/10.png", &image),
        ("images/train/2.png", &image),
        ("images/train/3.png", &image),
        ("labels/train/10.txt", b"1 0.5 0.5 1 1\n0 0.5 0.5 1 1\n"),
        ("labels/train/3.txt", b"0 0.5 0.5 1 1\n"),
    ]);
    let images = AnnotatedImages::open_yolo(folder.path().join("images/train"));
    assert_images_continue("yolo", images);
}
