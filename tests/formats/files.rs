//! Finding files.

use feedrail::Rng;
use feedrail::formats::{FileFormat, Files, JsonLines};

use crate::common::*;
use crate::samples::*;

fn names(folder: &Folder, pattern: &str) -> feedrail::Result<String> {
    let root = format!("{}/", folder.path().display());
    let files = Files::find(root.clone() + &pattern.replace("::", &format!("::{root}")))?;
    Ok(Vec::from_iter(
        files
            .paths()
            .map(|path| path.to_string_lossy().replace(&root, "")),
    )
    .join(" "))
}

#[test]
fn patterns_expand_in_a_portable_order() {
    let folder = Folder::new();
    for name in "8 9 10 08 09 B a d/x d/e/y d/.DS_Store d/._x d/.hidden/z [1] {odd 字".split(' ') {
        folder.put(name, "");
    }
    for (pattern, expected) in [
        ("{8..10}", "8 9 10"),
        ("{08..10}", "08 09 10"),
        ("{10..8}", "10 9 8"),
        ("{8..10..2}", "8 10"),
        ("{a,{0,}{8,9}}", "a 08 09 8 9"),
        ("B::{a,d/x}", "B a d/x"),
        ("?", "8 9 B a 字"),
        ("d", "d/e/y d/x"),
        ("d/*", "d/x"),
        ("**/[xyz]", "d/e/y d/x"),
        ("[1]", "[1]"),
        ("{odd", "{odd"),
    ] {
        assert_eq!(names(&folder, pattern).unwrap(), expected, "{pattern}");
    }
    for (pattern, cause) in [
        ("{8..11}", "11"),
        ("*.tar", "no file matches"),
        ("{8,9", "unbalanced"),
        ("8}", "unbalanced"),
        ("{0..99999999999}", "over 1000000"),
        ("{0..9999}{0..9999}", "over 1000000"),
    ] {
        assert_mentions(&names(&folder, pattern).unwrap_err(), &[cause]);
    }
}

#[test]
fn any_pattern_gives_the_file_or_an_error() {
    let folder = Folder::new();
    folder.put("1", "");
    let (mut rng, mut found) = (Rng::new(0), 0);
    for _ in 0..5000 {
        let part =
            |rng: &mut Rng| ["{", "}", ",", "1", "1..1", "*", "[", "]", "é"][rng.range(0..9)];
        let pattern: String = (0..rng.range(1..7)).map(|_| part(&mut rng)).collect();
        if let Ok(names) = names(&folder, &pattern) {
            assert!(
                names.split(' ').all(|name| name == "1"),
                "{pattern}: {names}"
            );
            found += 1;
        }
    }
    assert!(found > 100);
}

#[cfg(target_os = "linux")]
#[test]
fn a_folder_may_hold_notes_and_names_that_are_not_utf8() {
    use std::os::unix::ffi::OsStrExt;
    let folder = Folder::new();
    folder.put(
        std::ffi::OsStr::from_bytes(b"caf\xe9 1.JSONL.gz"),
        gzip("1"),
    );
    folder.put("README.md", "# Numbers");
    folder.put("z.jsonl", "2");
    assert_eq!(
        Files::find(folder.path()).unwrap().format().unwrap(),
        FileFormat::JsonLines
    );
    for pattern in [folder.path().into(), folder.path().join("[cz]*")] {
        assert_eq!(
            all(JsonLines::<u8>::open(pattern).unwrap().pipeline()),
            [1, 2]
        );
    }
    std::os::unix::fs::symlink(folder.path(), folder.path().join("loop")).unwrap();
    assert_mentions(
        &Files::find(folder.path()).unwrap_err(),
        &["loop", "folder above"],
    );
}

#[test]
fn binary_formats_are_told_by_content() {
    let folder = Folder::new();
    let format = |name, bytes: Vec<u8>| Files::find(folder.put(name, bytes)).unwrap().format();
    assert_eq!(
        format("a.txt", zstd(tar([("a.x", "")]))).unwrap(),
        FileFormat::WebDataset
    );
    assert_eq!(
        format("b", npy(1, "'u1'", false, "(0,)", &[])).unwrap(),
        FileFormat::Array
    );
    assert_eq!(format("c.npy", vec![1, 2]).unwrap(), FileFormat::Tokens);
    assert_mentions(&format("d", vec![1]).unwrap_err(), &["format"]);
    assert_mentions(
        &format("e.parquet", b"PK\x03\x04".into()).unwrap_err(),
        &["e.parquet", "zip"],
    );
}
