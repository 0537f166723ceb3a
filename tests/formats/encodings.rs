//! Text that is not plain UTF-8: other encodings, and files that are packed.

use encoding_rs::Encoding;
use feedrail::formats::{Csv, FileFormat, Files, JsonLines, Select, TextLines};
use feedrail::{ErrorKind, Rng};
use serde_json::{Value, json};

use crate::common::effort::{offsets, rounds};
use crate::common::*;
use crate::samples::*;
use crate::ways::{every_way, in_any_order};

type Table = Csv<Vec<String>>;

fn encode(label: &str, text: &str) -> Vec<u8> {
    let (bytes, _, is_lossy) = Encoding::for_label(label.as_bytes()).unwrap().encode(text);
    assert!(!is_lossy);
    bytes.into()
}

/// In the last three, characters end with the bytes of `\` and `|`.
const WORDS: [(&str, &str); 5] = [
    ("windows-1252", "café €"),
    ("cp1251", "Привет"),
    ("GBK", "你好億乗"),
    ("shift_jis", "ポ表"),
    ("big5", "會功"),
];

#[test]
fn a_table_in_another_encoding_is_read_once_that_is_named() {
    let folder = Folder::new();
    for (label, word) in WORDS {
        let text = format!("text|n\n{word}|1\n\"{word}\"|2\n");
        let path = folder.put(format!("{label}.csv"), encode(label, &text));
        let table = Table::open(&path).unwrap();
        assert_mentions(
            &error_of(table.clone().pipeline()),
            &["line 2", "`encoding`"],
        );
        let expected = [[word, "1"], [word, "2"]];
        assert_eq!(every_way(table.clone().encoding(label)), expected);
        assert_eq!(
            all(table.encoding(label).backslash_escapes().pipeline()),
            expected
        );

        let ids = |table: Csv<()>| {
            all(table
                .tensors(9, Select::<i64>::column("text").hashed(0, 1 << 40))
                .unwrap())
        };
        assert_eq!(
            ids(Csv::open(&path).unwrap().encoding(label)),
            ids(Csv::open(folder.put("utf-8.csv", text)).unwrap())
        );
    }
    let table = Table::open(folder.put("a.csv", b"a\xa7b\n\xe9\xa7x\n")).unwrap();
    assert_eq!(
        all(table.delimiter(0xa7).encoding("latin1").pipeline()),
        [["é", "x"]]
    );
}

#[test]
fn so_are_lines_and_json() {
    let folder = Folder::new();
    for (label, word) in WORDS {
        let put = |name, text: String| folder.put(format!("{label}-{name}"), encode(label, &text));
        let lines = TextLines::open(put("a.txt", format!("{word}\nx\n"))).unwrap();
        assert_mentions(
            &error_of(lines.clone().pipeline()),
            &["line 1", "`encoding`"],
        );
        assert_eq!(every_way(lines.encoding(label)), [word, "x"]);

        let row = json!({ "text": word });
        let open = |name, text| JsonLines::<Value>::open(put(name, text)).unwrap();
        let lines = open("a.jsonl", format!("{row}\n{row}\n"));
        assert_mentions(&error_of(lines.clone().pipeline()), &["`encoding`"]);
        assert_eq!(every_way(lines.encoding(label)), [row.clone(), row.clone()]);
        for nested in [
            open("a.json", format!("[{row}, {row}]")),
            open("b.json", format!("{row:#}{row:#}")),
        ] {
            assert_eq!(
                in_any_order(nested.encoding(label)),
                [row.clone(), row.clone()]
            );
        }
    }
}

#[test]
fn one_bad_byte_spoils_only_its_row() {
    let folder = Folder::new();
    let path = folder.put("a.csv", [b"a,b\n\xff,1\n", "é,2\n".as_bytes()].concat());
    let rows = || Table::open(&path).unwrap().pipeline();
    assert_mentions(&error_of(rows()), &["line 2", "byte 1", "`encoding`"]);
    assert_eq!(all(rows().skip_errors(1)), [["é", "2"]]);
}

#[test]
fn pythons_spelling_of_a_label_is_taken_too() {
    let folder = Folder::new();
    for (label, bytes, text) in [
        ("latin-1", &b"\xe9"[..], "é"),
        ("utf_8", b"\xc3\xa9", "é"),
        ("utf-8-sig", b"\xef\xbb\xbf\xc3\xa9", "é"),
        ("utf_16_le", b"\xe9\0", "é"),
        ("mac_roman", b"\x8e", "é"),
        ("cp932", b"\x82\xa0", "あ"),
        ("EUC_KR", b"\xb0\xa1", "가"),
    ] {
        let lines = TextLines::open(folder.put(label, bytes)).unwrap();
        assert_eq!(all(lines.encoding(label).pipeline()), [text]);
    }
}

#[test]
fn a_mark_outranks_the_label_and_nothing_else_is_guessed() {
    let folder = Folder::new();
    let lines = |bytes: &[u8]| TextLines::open(folder.put("a.txt", bytes)).unwrap();
    for marked in ["\u{feff}é\n".into(), utf16("é\n")] {
        assert_eq!(all(lines(&marked).encoding("cp1251").pipeline()), ["é"]);
    }
    for word in ["plain", "Привет"] {
        let little = &utf16(&format!("{word}\nx\n"))[2..];
        let big = Vec::from_iter(little.chunks(2).flat_map(|unit| [unit[1], unit[0]]));
        for (bytes, label) in [(little, "utf-16le"), (&big, "utf-16be")] {
            assert_mentions(&error_of(lines(bytes).pipeline()), &["`encoding`"]);
            assert_eq!(in_any_order(lines(bytes).encoding(label)), [word, "x"]);
        }
    }
    let escaped = encode("iso-2022-jp", "表\n");
    assert_eq!(
        all(lines(&escaped).encoding("iso-2022-jp").pipeline()),
        ["表"]
    );
    assert_eq!(all(lines(b"a\0b\n").encoding("utf-8").pipeline()), ["a\0b"]);
    let error = error_of(lines(b"a\n").encoding("ansi").pipeline());
    assert_mentions(&error, &["\"ansi\"", "windows-1252"]);
    assert_eq!(error.kind(), ErrorKind::Config);
}

#[test]
fn a_checkpoint_goes_on_once_the_encoding_is_named() {
    let folder = Folder::new();
    let table = Table::open(folder.put("a.csv", b"a,b\n\xe9\xe9,1\nx,2\n\xe8,3\n")).unwrap();
    for table in [table.clone(), table.shuffle()] {
        let named = || {
            table
                .clone()
                .encoding("windows-1252")
                .pipeline()
                .skip_errors(2)
        };
        let mut before = table.clone().pipeline().skip_errors(2);
        assert_eq!(before.blocking_next().unwrap().unwrap(), ["x", "2"]);
        let mut after = named();
        after.restore(&before.checkpoint()).unwrap();
        let rest = all(named()).into_iter().skip_while(|row| row[0] != "x");
        assert_eq!(all(after), Vec::from_iter(rest.skip(1)));
    }
}

fn packed(name: &str) -> Vec<u8> {
    std::fs::read(fixture(&format!("text/{name}"))).unwrap()
}

fn labels(files: JsonLines<Value>) -> Vec<u64> {
    Vec::from_iter(
        in_any_order(files)
            .iter()
            .map(|row| row["label"].as_u64().unwrap()),
    )
}

#[test]
fn xz_bzip2_and_a_zip_of_one_file_are_unpacked() {
    for (end, streams) in [("xz", 2), ("bz2", 2), ("zip", 1)] {
        let folder = Folder::new();
        folder.put("a.jsonl", "{\"label\": 7}\n");
        let bytes = packed(&format!("rows.jsonl.{end}")).repeat(streams);
        let path = folder.put(format!("b.jsonl.{end}"), bytes);
        assert_eq!(
            Files::find(path).unwrap().format().unwrap(),
            FileFormat::JsonLines
        );
        let expected = [vec![7], [0, 1, 2].repeat(streams)].concat();
        assert_eq!(labels(JsonLines::open(folder.path()).unwrap()), expected);
    }
    let table = Csv::open(fixture("text/rows.csv.zip")).unwrap();
    assert_eq!(
        *all(table.tensors(9, Select::<u8>::column("label")).unwrap())[0],
        [0, 1, 2]
    );
}

#[test]
fn a_packed_file_that_is_cut_or_changed_never_ends_cleanly_with_other_rows() {
    let (folder, mut rng) = (Folder::new(), Rng::new(7));
    let read = |bytes: &[u8]| {
        let rows = JsonLines::<Value>::open(folder.put("a", bytes))
            .unwrap()
            .pipeline();
        rows.into_iter().collect::<Result<Vec<_>, _>>()
    };
    for end in ["xz", "bz2", "zip"] {
        let bytes = packed(&format!("rows.jsonl.{end}"));
        let whole = read(&bytes).unwrap();
        for len in offsets(1..bytes.len()) {
            let error = read(&bytes[..len]).unwrap_err();
            assert_ne!(
                error.kind(),
                ErrorKind::Panic,
                "{end} cut at {len}: {error}"
            );
        }
        for _ in 0..rounds(300) {
            let (mut bytes, at) = (bytes.clone(), rng.range(0..bytes.len()));
            bytes[at] ^= 1 << rng.range(0..8);
            match read(&bytes) {
                Ok(rows) => assert_eq!(rows, whole, "{end} changed at {at}"),
                Err(error) => assert_ne!(error.kind(), ErrorKind::Panic, "{error}"),
            }
        }
    }
}

#[test]
fn what_is_not_text_is_named() {
    let folder = Folder::new();
    let made = |name| std::fs::read(fixture(&format!("arrays/{name}"))).unwrap();
    for (name, bytes, part) in [
        (
            "a.csv.tar.gz",
            gzip(tar([("a.csv", "a,b\n1,2\n")])),
            "unpack it",
        ),
        ("a.xlsx", made("named/deflated.npz"), "unpack it"),
        ("a.db", made("foreign/sqlite"), "SQLite"),
    ] {
        let path = folder.put(name, bytes);
        for error in [
            error_of(Table::open(&path).unwrap().pipeline()),
            error_of(TextLines::open(&path).unwrap().pipeline()),
            error_of(JsonLines::<Value>::open(&path).unwrap().pipeline()),
        ] {
            assert_mentions(&error, &[name, part]);
            assert_eq!(error.kind(), ErrorKind::Source);
        }
    }
}
