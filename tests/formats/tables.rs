//! CSV.

use feedrail::formats::Csv;
use feedrail::{ErrorKind, Rng};
use serde::Deserialize;

use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;
use crate::samples::*;

#[derive(Debug, PartialEq, Deserialize)]
struct Row {
    name: String,
    code: Option<String>,
    unit_price: Option<f32>,
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let folder = Folder::new();
    let clean = "name,code,unit_price\n\"é\nb\",007,1.5\nnull,NA,NA\nc,,2\n";
    let row = |name: &str, code: Option<&str>, unit_price| Row {
        name: name.into(),
        code: code.map(Into::into),
        unit_price,
    };
    let expected = [
        row("é\nb", Some("007"), Some(1.5)),
        row("null", Some("NA"), None),
        row("c", None, Some(2.0)),
    ];
    let european = clean.replace(',', ";").replace('.', ",");
    let mut spellings: Vec<Vec<u8>> = [
        format!("\u{feff}{}", clean.trim_end()),
        clean.replace(',', "\t"),
        clean.replace("\nn", "\r\n\r\n,,\r\nn"),
        clean.replace("name,code,unit_price", " Name ,CODE,Unit price"),
        format!("Prices\n\n{clean}"),
        format!("Prices, by name;;\n;;\n{european}"),
        clean.replace(',', ", ").replace("007", "\"007\""),
        format!("sep=;\n{european}"),
        "unit_price,name,code,,\n1.5,\"é\nb\",007,,\n,null,NA,,\n2,c,,,\n".into(),
    ]
    .map(String::into_bytes)
    .into();
    spellings.extend([utf16(clean), gzip(clean)]);
    for bytes in spellings {
        let path = folder.put("a.csv", &bytes);
        let rows = assert_resumes_everywhere(|| Csv::<Row>::open(&path).unwrap().pipeline());
        assert_eq!(rows, expected, "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn any_cells_that_the_csv_crate_writes_come_back() {
    let (folder, mut rng) = (Folder::new(), Rng::new(2));
    for case in 0..500 {
        let piece = |rng: &mut Rng| {
            ["a", "1", ",", ";", "\t", "\"", "\n", "\r\n", " ", "é"][rng.range(0..10)]
        };
        let cell = |rng: &mut Rng| String::from_iter((0..rng.range(0..5)).map(|_| piece(rng)));
        let row = |rng: &mut Rng| vec![format!("x{}", cell(rng)), cell(rng), cell(rng)];
        let rows = Vec::from_iter((0..rng.range(1..9)).map(|_| row(&mut rng)));
        let mut writer = csv::WriterBuilder::new()
            .delimiter(b",;\t"[case % 3])
            .from_writer(Vec::new());
        writer.write_record(["a", "b", "c"]).unwrap();
        rows.iter()
            .for_each(|row| writer.write_record(row).unwrap());
        let path = folder.put("a.csv", writer.into_inner().unwrap());
        assert_eq!(
            all(Csv::<Vec<String>>::open(path).unwrap().pipeline()),
            rows,
            "case {case}"
        );
    }
}

#[test]
fn what_is_wrong_or_ambiguous_is_named() {
    #[derive(Debug, Deserialize)]
    #[allow(dead_code)]
    struct Pair {
        a: String,
        b: f32,
    }
    let folder = Folder::new();
    for (text, kind, parts) in [
        (
            "a,b\n\"x\ny\",1\nz,1,2\nz,1\n",
            ErrorKind::BadSample,
            &["a.csv, line 4", "3 cells"][..],
        ),
        (
            "a,b\r\nx,1\r\ny,two\r\n",
            ErrorKind::BadSample,
            &["line 3", "column \"b\"", "\"two\""],
        ),
        (
            "a;b\nx;1,5\ny;1.234\n",
            ErrorKind::BadSample,
            &["line 3", "decimal commas"],
        ),
        (
            "a,b\nx,1\na,b\n",
            ErrorKind::BadSample,
            &["repeats the header"],
        ),
        (
            "a,b\n\"x,1\ny,2\n",
            ErrorKind::Source,
            &["line 2", "never closed"],
        ),
        (
            "a,b\n\"x,1\n\"y\",2\n",
            ErrorKind::Source,
            &["line 2", "run together"],
        ),
        ("a,c\nx,1\n", ErrorKind::Source, &["`b`", "[\"a\", \"c\"]"]),
        (
            "a,b\nx,1\n```\n",
            ErrorKind::BadSample,
            &["line 3", "fence"],
        ),
        ("a,b,a\n1,2,3\n", ErrorKind::Source, &["two columns"]),
    ] {
        let error = error_of(
            Csv::<Pair>::open(folder.put("a.csv", text))
                .unwrap()
                .pipeline(),
        );
        assert_mentions(&error, parts);
        assert_eq!(error.kind(), kind, "{error}");
    }
}

#[test]
fn options_settle_what_cannot_be_told() {
    let folder = Folder::new();
    let open = |text| Csv::<(u8, Vec<u8>)>::open(folder.put("a.csv", text)).unwrap();
    assert_eq!(
        all(open("1:[2,3]\n")
            .delimiter(b':')
            .without_header(["a", "b"])
            .pipeline()),
        [(1, vec![2, 3])]
    );
    assert_eq!(
        all(open("made,today\na,b\n1,[]\n").header_line(2).pipeline()),
        [(1, vec![])]
    );
}

#[test]
fn no_row_is_taken_for_a_title_or_swallowed_by_a_quote() {
    let folder = Folder::new();
    let open = |text| Csv::<Vec<String>>::open(folder.put("a.csv", text)).unwrap();
    assert_eq!(
        all(open("genres\nA|B|C\nD|E|F\nG|H|I\n").pipeline()),
        [["A|B|C"], ["D|E|F"], ["G|H|I"]]
    );
    assert_eq!(
        all(open("name,\nann,x\nbob,y\n").pipeline()),
        [["ann", "x"], ["bob", "y"]]
    );
    assert_eq!(
        all(open("Sales,,\nregion,2023,2024\nN,1,2\n").pipeline()),
        [["N", "1", "2"]]
    );
    assert_mentions(
        &error_of(open("text\nhello, world\nso, long\n").pipeline()),
        &["line 2", "2 cells"],
    );
    for text in [
        "id,text\n1,\"abc\n2,def\n3,\"ghi\n",
        "id\ttext\n1\t\"abc\" d\n2\tdef\n3\ta \"b\" c\n",
    ] {
        assert_mentions(
            &error_of(open(text).pipeline()),
            &["line 2", "without_quoting"],
        );
        assert_eq!(all(open(text).without_quoting().pipeline()).len(), 3);
    }
}

#[test]
fn cells_are_split_as_the_csv_crate_splits_them() {
    let (folder, mut rng) = (Folder::new(), feedrail::Rng::new(0));
    let pieces = [
        "a",
        "long enough to span words ",
        "é",
        ",",
        "\"",
        "\"\"",
        "\n",
        "\r\n",
        " ",
    ];
    let mut cell =
        || String::from_iter((0..rng.range(0..6)).map(|_| pieces[rng.range(0..pieces.len())]));
    let mut writer = csv::Writer::from_writer(Vec::new());
    (0..3000).for_each(|_| {
        writer
            .write_record([cell(), "x".to_owned(), cell()])
            .unwrap()
    });
    let text = [
        writer.into_inner().unwrap(),
        b"a\"b,\"c\"d\"e,\"\"\r\"f\",g,".to_vec(),
    ]
    .concat();
    let mut oracle = csv::ReaderBuilder::new()
        .has_headers(false)
        .from_reader(&text[..]);
    let expected: Vec<Vec<String>> = oracle.deserialize().map(Result::unwrap).collect();
    let rows = Csv::<Vec<String>>::open(folder.put("a.csv", &text)).unwrap();
    assert_eq!(
        all(rows
            .delimiter(b',')
            .without_header(["a", "b", "c"])
            .pipeline()),
        expected
    );
}
