//! Images from a list of paths and labels.

use std::fs;

use feedrail::ErrorKind;
use feedrail::formats::Csv;
use feedrail::prelude::*;
use feedrail::vision::{ImageList, Transform};

use crate::common::*;
use crate::{jpeg, slope};

#[test]
fn a_list_from_a_csv_gives_its_labels_and_names_its_bad_files() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    fs::write(path("good.jpg"), jpeg(&slope(20, 20), |_| {})).unwrap();
    fs::write(path("page.jpg"), "<html>").unwrap();
    let table = format!(
        "path,label\r\ngood.jpg,3\r\npage.jpg,4\r\nlost.jpg,5\r\n{},6\r\n",
        path("good.jpg").display()
    );
    fs::write(path("list.csv"), table).unwrap();
    let rows = all(Csv::<(String, u32)>::open(path("list.csv"))
        .unwrap()
        .pipeline());
    let list = ImageList::new(&folder, rows).unwrap();
    assert!(list.labels().eq(&[3, 4, 5, 6]));
    assert!(warned(&["1 of the 4", "lost.jpg"]));

    let augmented = |indices: &[usize]| {
        let samples = list.clone().subset(indices.iter().copied()).unwrap();
        samples.pipeline().augment::<u8>(Transform::resize(2, 2))
    };
    assert_eq!(
        all(augmented(&[0, 1, 2, 3])
            .skip_errors(2)
            .map(|(_, label)| label)),
        [3, 6]
    );
    for (index, name) in [(1, "page.jpg"), (2, "lost.jpg")] {
        assert_mentions(
            &error_of(augmented(&[index])),
            &[path(name).to_str().unwrap()],
        );
    }
    fs::remove_file(path("good.jpg")).unwrap();
    assert_eq!(
        error_of(augmented(&[0]).skip_errors(9)).kind(),
        ErrorKind::Source
    );
}

#[test]
fn a_path_that_cannot_name_a_file_is_a_bad_sample() {
    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/vision/fixtures");
    let names = [
        "",
        "..",
        "grey.bmp/x",
        "nul\0",
        &"long".repeat(99),
        "grey.bmp",
    ];
    let list = ImageList::new(root, names.into_iter().zip(0..)).unwrap();
    assert_eq!(
        all(list.pipeline().skip_errors(5).map(|(_, label)| label)),
        [5]
    );
}

#[test]
fn a_list_with_a_wrong_root_or_no_entry_is_refused_at_once() {
    let error = ImageList::new("nowhere", [("a.jpg", 0), ("b.jpg", 1)]).unwrap_err();
    assert_mentions(&error, &["nowhere/a.jpg", "all 2", "root"]);
    assert_mentions(
        &ImageList::<u8>::new(".", [("a", 0); 0]).unwrap_err(),
        &["empty"],
    );
}

#[test]
fn a_checkpoint_knows_the_paths_of_its_list() {
    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/vision/fixtures");
    let open = |names: [&str; 2]| {
        ImageList::new(root, names.map(|name| (name, ())))
            .unwrap()
            .pipeline()
    };
    let saved = open(["grey.bmp", "grey.gif"]).checkpoint();
    assert!(open(["grey.bmp", "grey.gif"]).restore(&saved).is_ok());
    assert!(open(["grey.gif", "grey.bmp"]).restore(&saved).is_err());
}
