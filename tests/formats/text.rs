//! Text lines and JSON Lines.

use feedrail::Rng;
use feedrail::formats::{JsonLines, TextLines};
use serde_json::{Value, json};

use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;
use crate::samples::*;

#[test]
fn json_lines_read_the_same_however_they_were_saved() {
    let (folder, first, second) = (Folder::new(), "{\"a\":null}", "{\"a\":\"é\u{2028}\"}");
    let clean = format!("{first}\n{second}\n");
    for bytes in [
        format!("\u{feff}{first}\r\n\r\n \r\n{second}").into_bytes(),
        format!("{first}\r{second}\r").into_bytes(),
        utf16(&clean),
        [gzip(&clean[..5]), gzip(&clean[5..])].concat(),
        [zstd(&clean[..5]), zstd(&clean[5..])].concat(),
    ] {
        let path = folder.put("a.jsonl", bytes);
        let records =
            assert_resumes_everywhere(|| JsonLines::<Value>::open(&path).unwrap().pipeline());
        assert_eq!(records, [json!({ "a": null }), json!({ "a": "é\u{2028}" })]);
    }
}

#[test]
fn lines_of_any_length_come_back_as_written() {
    let (folder, mut rng) = (Folder::new(), Rng::new(1));
    for case in 0..20 {
        let len = |rng: &mut Rng| {
            [
                0,
                rng.range(0..9),
                rng.range(65_500..65_540),
                rng.range(0..200_000),
            ][rng.range(0..4)]
        };
        let mut lines = Vec::from_iter((0..9).map(|_| "x".repeat(len(&mut rng))));
        lines.push("y".repeat(if case == 0 { 20 << 20 } else { 1 }));
        let path = folder.put("a.txt", lines.join(["\n", "\r\n"][case % 2]));
        assert!(
            all(TextLines::open(path).unwrap().keep_blank_lines().pipeline()) == lines,
            "case {case}"
        );
    }
}

#[test]
fn a_bad_line_is_named_and_can_be_skipped() {
    let folder = Folder::new();
    let path = folder.put(
        "a.jsonl",
        [
            b"1\n\n{oops\n2\n\"\xff\"\n",
            &[b'9'; 200_000][..],
            b"\n3\n-4",
        ]
        .concat(),
    );
    let open = || {
        JsonLines::<i8>::open(&path)
            .unwrap()
            .max_record_bytes(1000)
            .pipeline()
    };
    assert_mentions(&error_of(open()), &["a.jsonl, line 3", "column"]);
    assert_mentions(&error_of(open().skip_errors(1)), &["line 5", "UTF-8"]);
    assert_mentions(
        &error_of(open().skip_errors(2)),
        &["line 6", "over 1000 bytes"],
    );
    assert_eq!(
        assert_resumes_everywhere(|| open().skip_errors(3)),
        [1, 2, 3, -4]
    );

    let later = error_of(open().skip_errors(3).shuffle(9).try_par_map(u8::try_from));
    assert_eq!(
        (later.place().unwrap().path(), later.place().unwrap().line()),
        (Some(&*path), Some(8))
    );
}
