//! Tables as numpy, R, Spark and spreadsheets write them, and those that can be read in two ways.

use std::collections::BTreeMap;

use feedrail::formats::{Csv, Select};
use feedrail::prelude::*;
use feedrail::{Error, ErrorKind, Rng};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::common::effort::{offsets, rounds};
use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;
use crate::samples::*;
use crate::ways::every_way;

type Table = Csv<Vec<String>>;

#[track_caller]
fn read(text: &str, options: impl Fn(Table) -> Table) -> Vec<Vec<String>> {
    all(options(Csv::open(Folder::new().put("a.csv", text)).unwrap()).pipeline())
}

#[track_caller]
fn refusal(text: &str) -> Error {
    error_of(
        Table::open(Folder::new().put("a.csv", text))
            .unwrap()
            .pipeline(),
    )
}

fn open<T: DeserializeOwned + Send + 'static>(folder: &Folder, text: &str) -> Csv<T> {
    let path = folder.put("a.csv", text);
    set_modified(&path, 1);
    Csv::open(path).unwrap()
}

fn values(table: Csv<()>, names: &[&str]) -> Result<Vec<f32>, Error> {
    let batches = table.tensors(99, Select::<f32>::matrix(names.iter().copied()))?;
    let batches: Result<Vec<_>, _> = batches.into_iter().collect();
    Ok(batches?.remove(0).into_vec())
}

#[derive(Debug, PartialEq, Deserialize)]
struct Point {
    id: u32,
    x: f32,
}

const POINTS: [Point; 2] = [Point { id: 10, x: 0.5 }, Point { id: 11, x: 1.5 }];

#[test]
fn a_repeated_name_matters_only_if_it_is_asked_for() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Notes {
        note: u8,
        #[serde(rename = "Note.1")]
        later: u8,
    }
    #[derive(Debug, Deserialize)]
    #[allow(dead_code)]
    struct Note {
        note: Option<u8>,
    }
    let (folder, text) = (Folder::new(), "id,Note,x,Note\n10,1,0.5,2\n11,3,1.5,4\n");
    assert_eq!(all(open::<Point>(&folder, text).pipeline()), POINTS);
    assert_eq!(
        all(open::<Notes>(&folder, text).pipeline())[0],
        Notes { note: 1, later: 2 }
    );
    let maps = all(open::<BTreeMap<String, f32>>(&folder, text).pipeline());
    assert_eq!((maps[1]["Note"], maps[1]["Note.1"]), (3.0, 4.0));
    assert_eq!(values(open(&folder, text), &["x"]).unwrap(), [0.5, 1.5]);
    assert_eq!(
        values(open(&folder, text), &["N*"]).unwrap(),
        [1.0, 2.0, 3.0, 4.0]
    );
    for error in [
        error_of(open::<Note>(&folder, text).pipeline()),
        values(open(&folder, text), &["Note"]).unwrap_err(),
    ] {
        assert_mentions(&error, &["two columns", "\"Note.1\""]);
        assert_eq!(error.kind(), ErrorKind::Source);
    }
    let maps = all(open::<BTreeMap<String, u8>>(&folder, "a,a,a.1\n1,2,3\n").pipeline());
    assert_eq!((maps[0]["a"], maps[0]["a.2"], maps[0]["a.1"]), (1, 2, 3));
}

#[test]
fn the_mark_of_a_comment_is_not_part_of_the_first_name() {
    let folder = Folder::new();
    for header in ["# id,x", "#id,x", "# id, x", "# made today\n# id,x"] {
        let text = format!("{header}\n1.0e+01,5.0e-01\n1.1e+01,1.5e+00\n");
        assert_eq!(all(open::<Point>(&folder, &text).pipeline()), POINTS);
        assert_eq!(values(open(&folder, &text), &["i*"]).unwrap(), [10.0, 11.0]);
    }
    let spaced = open::<Point>(&folder, "# id x\n10 0.5\n11 1.5\n").delimiter(b' ');
    assert_eq!(all(spaced.pipeline()), POINTS);

    for name in ["#", "# of legs"] {
        let table = open(&folder, &format!("{name},x\n4,1\n"));
        assert_eq!(values(table, &[name]).unwrap(), [4.0]);
    }
    #[derive(Deserialize)]
    struct Legs {
        #[serde(rename = "# legs")]
        legs: u8,
    }
    assert_eq!(
        all(open::<Legs>(&folder, "# legs,x\n4,1\n").pipeline())[0].legs,
        4
    );
}

#[test]
fn rows_may_start_with_a_name_that_the_header_lacks() {
    let folder = Folder::new();
    for text in [
        "\"id\"\t\"x\"\n\"1\"\t10\t0.5\n\"2\"\t11\t1.5\n",
        "\"id\",\"x\"\n\"wren\",10,0.5\n\"moth\",11,1.5\n",
        "id\tx\n1\t10\t0.5\n2\t11\t1.5\n",
        "id\tx\nTP53\t10\t0.5\nEGFR\t11\t1.5\n",
        "id,x\n10,0.5,\n11,1.5,\n",
    ] {
        assert_eq!(
            all(open::<Point>(&folder, text).pipeline()),
            POINTS,
            "{text}"
        );
        assert_eq!(values(open(&folder, text), &["x"]).unwrap(), [0.5, 1.5]);
    }
    let unclear = "id,x\n1,10,0.5\n2,11,1.5\n";
    assert_mentions(&refusal(unclear), &["line 2", "`row_names`"]);
    assert_eq!(
        every_way(open::<Vec<String>>(&folder, unclear).row_names())[1],
        ["2", "11", "1.5"]
    );
    assert_mentions(&refusal("a\tb\nx\t1\t2\nx\t3\t4\n"), &["3 cells"]);
}

#[test]
fn a_backslash_before_a_quote_needs_its_option() {
    let folder = Folder::new();
    for (cell, text) in [
        (r#""well, a 5\" nail""#, "well, a 5\" nail"),
        (r#""the \"big\" kite""#, "the \"big\" kite"),
        (r#"a 5\" nail"#, "a 5\" nail"),
        (r#""5\"""#, "5\""),
        (r#""\"a\", b""#, "\"a\", b"),
        (r#""a \", b""#, "a \", b"),
    ] {
        for delimiter in [",", "\t"] {
            let file = format!("text{delimiter}n\n{cell}{delimiter}1\nplain{delimiter}2\n");
            assert_mentions(&refusal(&file), &["line 2", "`backslash_escapes`"]);
            assert_eq!(
                read(&file, Table::backslash_escapes),
                [[text, "1"], ["plain", "2"]]
            );
        }
    }
    let file = "text,n\n\"5\\\"\nlong\",1\nC:\\dir\\\\,2\n\"a\"\"b\",3\n";
    let rows = every_way(open::<Vec<String>>(&folder, file).backslash_escapes());
    assert_eq!(
        rows,
        [["5\"\nlong", "1"], ["C:\\dir\\", "2"], ["a\"b", "3"]]
    );
    let table = open(&folder, file).backslash_escapes();
    assert_eq!(values(table, &["n"]).unwrap(), [1.0, 2.0, 3.0]);

    let valid = "a\tb\n\"C:\\dir\\\"\t{\"k\":\"x\\\"y\"}\n";
    assert_eq!(
        read(valid, |table| table),
        [["C:\\dir\\", "{\"k\":\"x\\\"y\"}"]]
    );
    assert_eq!(
        read("a,b\n5\\\" x,1\n", Table::as_written),
        [["5\\\" x", "1"]]
    );
}

#[test]
fn any_escaped_cells_come_back_and_a_cut_invents_none() {
    let (folder, mut rng) = (Folder::new(), Rng::new(4));
    let pieces = ["a", "é", ",", "\"", "\\", "\n", "\r\n", " "];
    for case in 0..rounds(300) {
        let mut cell = || {
            let tail = (0..rng.range(0..5)).map(|_| pieces[rng.range(0..pieces.len())]);
            String::from_iter(["x"].into_iter().chain(tail))
        };
        let rows = Vec::from_iter((0..4).map(|_| vec![cell(), cell()]));
        let written = |cell: &String| {
            let (quote, special) = [("\"", "\"\\"), ("", "\"\\,\r\n")][case as usize % 2];
            let escaped = |c| {
                ['\\', c]
                    .into_iter()
                    .skip(usize::from(!special.contains(c)))
            };
            format!(
                "{quote}{}{quote}",
                String::from_iter(cell.chars().flat_map(escaped))
            )
        };
        let lines = rows
            .iter()
            .map(|row| format!("{},{}\n", written(&row[0]), written(&row[1])));
        let text = "a,b\n".to_owned() + &String::from_iter(lines);
        assert_eq!(read(&text, Table::backslash_escapes), rows, "{text}");
        for len in offsets(0..text.len()).filter(|_| case < 2) {
            let table = Table::open(folder.put("a.csv", &text.as_bytes()[..len])).unwrap();
            let found = table.backslash_escapes().pipeline().into_iter();
            let mut found = Vec::from_iter(found.map_while(Result::ok));
            found.pop();
            assert!(rows.starts_with(&found), "{text} cut at {len}");
        }
    }
}

#[test]
fn quotes_that_join_whole_rows_are_an_error() {
    let merged = "path\tsentence\tvotes\na\t\"Late, she said.\t2\nb\tPlain.\t3\nc\tThe end.\"\t1\nd\tLast.\t2\n";
    let commas = "id,text\n1,\"abc\n2,def\n3,ghi\"\n4,x";
    for text in [merged, &merged.replace('\n', "\r\n"), commas] {
        assert_mentions(&refusal(text), &["line 2", "without_quoting", "as_written"]);
        assert_eq!(refusal(text).kind(), ErrorKind::Source);
        assert_eq!(read(text, Table::without_quoting).len(), 4);
        assert_eq!(read(text, Table::as_written).len(), 2);
    }
    for text in [
        "id\ttext\n1\t\"Hello\n2\tsay \"\"x\"\" now\n3\tend\"\n",
        "id\ttext\tn\n1\t\"He left\t0\n\tmid\t1\n3\tno\"\t0\n",
    ] {
        assert_mentions(&refusal(text), &["line 2", "without_quoting"]);
        assert_eq!(read(text, Table::without_quoting).len(), 3);
    }
    for text in [
        "id\ttext\n1\t\"two\nlines\"\n",
        "id\tcode\n1\t\"def f():\n\treturn 1\"\n",
        "id,text\n1,\"Dear Ann\nyes, please\"\n",
        "id,text\n1,\"The Mill\n12, High Street\"\n",
        "text,label\n\"Dear Ann,\nthanks\",ham\n",
    ] {
        assert_eq!(read(text, |table| table).len(), 1);
    }
    let folder = Folder::new();
    assert_mentions(
        &values(open(&folder, merged), &["votes"]).unwrap_err(),
        &["without_quoting"],
    );
    let table = open::<Vec<String>>(&folder, merged);
    assert_mentions(&table.clone().indexed().unwrap_err(), &["without_quoting"]);
    assert_mentions(&error_of(table.shuffle().pipeline()), &["without_quoting"]);
}

#[test]
fn a_header_that_looks_like_data_is_an_error() {
    let ratings = "11\t502\t3\t880000001\n12\t503\t4\t880000002\n13\t504\t5\t880000003\n";
    for text in [
        ratings,
        "1,2,3\n4,5,6\n",
        "a,1,2\nb,3,4\n",
        "5.1,3.5,setosa\n4.9,,virginica\n",
        "?,3.5\n4.9,1.5\n",
        "ham\tSee you\nspam\tWin now\nham\tOK\n",
        "2024-01-01,rain\n2024-01-02,sun\n",
        "Heat,1995\nUp,2009\n",
        "img/7.jpg,wren\nimg/12.jpg,moth\n",
        "7\n8\n",
        "train/wren/a.jpg,wren\ntrain/moth/b.jpg,moth\n",
        "https://a.test/x\ta red kite\nhttps://b.test/y\ta ferry\n",
        "ab12cd34-0000-4000,x y\n1b12cd34-0000-4fff,z w\n",
        "0,1,2\n3,4,5\n",
        "ann@a.test\nbob@b.test\n",
        "1,text\n2,image\n",
        "the ferry left before we got there\nno one had told us about it at all\n",
        "Go.\tVa !\nRun!\tCours !\n",
        "How do kites fly?\tBy the wind\nWhy is it cold?\tIt is winter\n",
        "今天的天气真的非常好啊\n我们一起去公园里散步吧\n",
    ] {
        assert_mentions(
            &refusal(text),
            &["line 1", "without_header", "header_line(1)"],
        );
        assert_eq!(
            read(text, |table| table.header_line(1)).len(),
            text.lines().count() - 1
        );
        assert_eq!(
            read(text, Table::as_written).len(),
            text.lines().count() - 1
        );
    }
    let rows = read(ratings, |table| table.without_header(["a", "b", "c", "d"]));
    assert_eq!((rows.len(), &*rows[0][0]), (3, "11"));
    for text in [
        "user,item\n1,2\n",
        "id,1,2\n7,0.5,0.5\n",
        ",0,1\n0,5,6\n",
        "0,1\n0.5,0.25\n",
        "0,1,2\n225,103,189\n",
        "sample,400,410,420\ns1,0.1,0.2,0.3\n",
        "file.name,label\na.jpg,wren\n",
        "state,2022\nOhio,11756058\n",
        "region,2023,2024\nN,1,2\n",
        "country,2020-01-01,2020-01-02\nPeru,3,4\n",
        "word,count\nword,5\n",
        "text,label\nSee you,ham\n",
        "full name\nAnn Lee\n",
        "name,type\nname,str\n",
        "source,target\nsource,quelle\n",
        "model,0.1,0.5\nm1,1.2,2.2\n",
        "email\nann@a.test\n",
        "What did you like about the course?\nThe teacher took time for all of us\n",
        "review,reason given by the writer of it\nit was not what I hoped for,the strap came off\n",
    ] {
        assert_eq!(read(text, |table| table).len(), 1, "{text}");
    }
    let error = values(open(&Folder::new(), ratings), &["*"]).unwrap_err();
    assert_mentions(&error, &["without_header"]);
    let folder = Folder::new();
    let selected = values(open(&folder, "7,8\n1,2\n"), &["8"]).unwrap();
    assert_eq!(selected.len(), 1);
}

#[test]
fn a_tsv_of_one_column_is_not_cut_at_its_commas() {
    let folder = Folder::new();
    let path = folder.put("a.tsv", "text\nHello, world\nBye, now\n");
    let rows = all(Csv::<(String,)>::open(path).unwrap().pipeline());
    assert_eq!(rows, [("Hello, world".into(),), ("Bye, now".into(),)]);
}

#[test]
fn a_separator_that_may_be_one_of_thousands_needs_the_decimal_mark() {
    let folder = Folder::new();
    let amounts = |cells: &str, mark: Option<u8>| {
        let rows = cells.split(' ').map(|cell| format!("a;{cell}\n"));
        let text = "item;x\n".to_owned() + &String::from_iter(rows);
        let (mut rows, mut table) = (open::<(String, f32)>(&folder, &text), open(&folder, &text));
        if let Some(mark) = mark {
            (rows, table) = (rows.decimal_mark(mark), table.decimal_mark(mark));
        }
        let rows = rows.pipeline().into_iter().map(|row| row.map(|row| row.1));
        [rows.collect(), values(table, &["x"])]
    };
    let late = "7 ".repeat(200) + "1,250";
    for cells in [
        "1,250 12,400",
        "1.250 12.400",
        "0.5 1,250",
        "0,5 1.250",
        &late,
    ] {
        for read in amounts(cells, None) {
            assert_mentions(&read.unwrap_err(), &["decimal_mark"]);
        }
    }
    for (cells, mark, expected) in [
        ("1,250 0,5", None, [1.25, 0.5]),
        ("1,250 0,125", None, [1.25, 0.125]),
        ("1.250 2.5", None, [1.25, 2.5]),
        ("1,250 12,500", Some(b','), [1.25, 12.5]),
        ("1,250 -1,012,400.5", Some(b'.'), [1250.0, -1_012_400.5]),
        ("1.250 12.400,5", Some(b','), [1250.0, 12_400.5]),
    ] {
        for read in amounts(cells, mark) {
            assert_eq!(read.unwrap(), expected, "{cells}");
        }
    }
    for read in amounts("1,25", Some(b'.')) {
        assert_mentions(&read.unwrap_err(), &["decimal_mark"]);
    }
}

#[test]
fn a_last_row_of_sums_is_a_bad_sample() {
    let folder = Folder::new();
    let long = format!("item,x\n{}TOTAL:,600\n", "a,2\n".repeat(300));
    for text in [
        "item,x\na,1\nb,2\nTotal,3",
        "item;x\r\na;1,5\r\nb;2\r\n;\r\nGrand total;3,5\r\n;\r\n\r\n",
        "n,item,x\n0,a,1\n1,b,2\n2,Total,3\n",
        "item,x\na,10\nb,25\n,35\n",
        "item,x\na,1\nb,2\nc,5\n,8\n",
        "n,item,x,y\n0,a,0.33,4\n1,b,0.33,1\n2,c,0.33,7\n3,,1.00,12\n",
        "item;x\na;4.268\nb;900\nc;3.221\nTotal;8.389\n",
        "item;x\na;1,250\nb;2,400\nc;0,9\nTotal;4,550\n",
        "land,item,x\nUK,a,3\nUK,b,4\nUK,Total,7\n",
        "item,x\na,3\nb,4\nTotal (2 items),7\n",
        "item,x\nAll Saints,3\nb,4\nOverall Total,7\n",
        &format!("item,x\n{}a,3\nb,4\nTotal,7\n", "c,0\n".repeat(2000)),
        &long,
        &long.replace("TOTAL:", ""),
        &format!("item,x\n{}Total,\"6,000\"\n", "a,2\n".repeat(3000)),
    ] {
        let table = open::<Vec<String>>(&folder, text);
        let count = all(table.clone().as_written().pipeline()).len();
        let indexed = table.clone().indexed().unwrap();
        let shared = || table.clone().shuffle().shard(Rank::default()).pipeline();
        assert_eq!(all(shared().skip_errors(1)).len(), count - 1);
        assert_eq!(
            all(table.clone().pipeline().skip_errors(1)).len(),
            count - 1
        );
        assert!(indexed.load(count - 2).is_ok());
        let mark = if text.contains(';') { b',' } else { b'.' };
        for error in [
            error_of(table.clone().pipeline()).to_string(),
            error_of(shared()).to_string(),
            indexed.load(count - 1).unwrap_err().to_string(),
            values(open(&folder, text).decimal_mark(mark), &["x"])
                .unwrap_err()
                .to_string(),
        ] {
            assert_mentions(&error, &["sums", "skip_errors", "as_written"]);
        }
    }
    for text in [
        "firm,x\nEni,94\nShell,316\nTotal,218\n",
        "sex,x\nF,1\nTotal,1\nM,0\n",
        "word,x\na,1\nb,2\ntotally,3\n",
        "word,x\nthe,300\nof,203\ntotal,500\n",
        "word,x\nthe,500\nof,0\ntotal,500\n",
        "item,x\na,1\nb,2\n,3\n",
        "x,item\n10,a\n25,b\n35,\n",
    ] {
        assert_eq!(every_way(open::<Vec<String>>(&folder, text)).len(), 3);
    }
    for words in [150, 3000] {
        let text = format!("word,x\n{}total,500\n", "a,1\n".repeat(words));
        assert_eq!(read(&text, |table| table).len(), words + 1);
    }
}

#[test]
fn empty_rows_below_a_table_do_not_become_nulls_unasked() {
    let folder = Folder::new();
    let batches = |table: Csv<()>| {
        table
            .tensors(9, Select::<u8>::column("x").nulls(9))
            .unwrap()
    };
    let table = open(&folder, "x,y\r\n1,2\r\n,\r\n3,4\r\n,\r\n,\r\n");
    assert_mentions(&error_of(batches(table.clone())), &["line 5", "as_written"]);
    assert_eq!(*all(batches(table.clone()).skip_errors(2))[0], [1, 9, 3]);
    assert_eq!(*all(batches(table.as_written()))[0], [1, 9, 3, 9, 9]);
}

#[test]
fn a_long_delimiter_is_read_and_an_unknown_one_is_named() {
    let (folder, names) = (Folder::new(), ["user", "item", "stars", "time"]);
    let ratings = "1::10::5::970000001\n1::20::3::970000002\n2::10::4::970000003\n";
    let expected = [
        [1, 10, 5, 970000001],
        [1, 20, 3, 970000002],
        [2, 10, 4, 970000003],
    ];
    for delimiter in ["::", "||", "|||"] {
        let path = folder.put("ratings.dat", ratings.replace("::", delimiter));
        let table = Csv::<[u32; 4]>::open(&path).unwrap().without_header(names);
        for table in [table.clone(), table.delimiter(delimiter.as_bytes()[0])] {
            assert_eq!(
                assert_resumes_everywhere(|| table.clone().pipeline()),
                expected
            );
            assert_eq!(all(table.indexed().unwrap().pipeline()), expected);
        }
        let table = Csv::open(&path).unwrap().without_header(names);
        let values = table.tensors(9, Select::<u32>::matrix(names)).unwrap();
        assert_eq!(&*all(values)[0], expected.as_flattened());
    }
    let films = "id::title::genres\n1::\"Up\": Part I, II::Comedy|Drama\n2::Heat::Crime\n";
    assert_eq!(
        read(films, |table| table)[0],
        ["1", "\"Up\": Part I, II", "Comedy|Drama"]
    );
    assert_mentions(&refusal(ratings), &["without_header"]);

    assert_eq!(
        read("path\nstd::vec\nstd::io\n", |table| table)[0],
        ["std::vec"]
    );
    assert_eq!(
        read("a::x,b::x\nc::y,d::y\n", |table| table),
        [["c::y", "d::y"]]
    );
    let by_colon = |table: Table| table.delimiter(b':').without_header(["a", "b", "c"]);
    assert_eq!(read("1::2\n", by_colon), [["1", "", "2"]]);

    let aligned = "item  stars time\nkite  5     10\nferry 3     200\n";
    assert_mentions(&refusal(aligned), &["`delimiter`"]);
    #[derive(Deserialize)]
    struct Born {
        place_of_birth: String,
    }
    let places = open::<Born>(&folder, "place of birth\nRio de Janeiro\n");
    assert_eq!(all(places.pipeline())[0].place_of_birth, "Rio de Janeiro");
    for delimiter in [" ", ":", "~~", "\u{1}"] {
        let text = ratings.replace("::", delimiter);
        assert_mentions(
            &refusal(&text),
            &[&format!("{delimiter:?}"), "`delimiter`", "as_written"],
        );
        assert_eq!(read(&text, Table::as_written).len(), 2);
        let table = Table::open(folder.put("a.csv", text))
            .unwrap()
            .without_header(names);
        assert_mentions(
            &error_of(table.pipeline()),
            &["1 cells", "\",\" as the `delimiter`"],
        );
    }
}

#[test]
fn sums_are_found_above_notes_and_below_subtotals() {
    let folder = Folder::new();
    let noted = "item,x\r\na,3\r\nb,4\r\nTotal,7\r\n\r\n\"Source: a, b\",\r\n";
    assert_mentions(&refusal(noted), &["line 4", "sums"]);
    let indexed = open::<Vec<String>>(&folder, noted).indexed().unwrap();
    assert_mentions(&indexed.load(2).unwrap_err(), &["sums"]);
    assert_eq!(read(&noted.replace('7', "9"), |table| table).len(), 4);

    let nested = "group,x\nA,3\nA,7\nA Total,10\nB,2\nB Total,2\nGrand Total,12\n";
    assert_mentions(&refusal(nested), &["line 7", "subtotals", "as_written"]);
    assert_eq!(refusal(nested).kind(), ErrorKind::Source);
    assert_eq!(read(nested, Table::as_written).len(), 6);
}

#[test]
fn only_its_own_column_shows_a_numbers_decimal_mark() {
    let folder = Folder::new();
    for row in ["1.250;1.1", "1.250;01.02", "1,250;1,2"] {
        let text = format!("id;x;other\n1;{row}\n");
        for error in [
            error_of(open::<Point>(&folder, &text).pipeline()),
            values(open(&folder, &text), &["x"]).unwrap_err(),
        ] {
            assert_mentions(&error, &["decimal_mark"]);
        }
    }
    let both = "id;x;code\n10;0.5;1,2\n11;1.500;3,4\n";
    assert_eq!(all(open::<Point>(&folder, both).pipeline()), POINTS);
    let lists = open(&folder, "x;list\n0,5;1,5 2,5\n").tensors(9, Select::<f32>::lists("list"));
    assert_mentions(&error_of(lists.unwrap()), &["decimal comma"]);
}

#[test]
fn names_that_spaces_separate_call_for_the_delimiter() {
    let folder = Folder::new();
    let saved = "# id x\n10 0.5\n11 1.5\n";
    assert_mentions(&refusal(saved), &["`delimiter`"]);
    for text in [
        saved,
        "\"id\" \"x\" \"y\"\n\"1\" 10 0.5 \"a b\"\n\"2\" 11 1.5 \"c\"\n",
    ] {
        let table = open::<Point>(&folder, text);
        assert_mentions(&error_of(table.clone().pipeline()), &["`delimiter`"]);
        assert_eq!(all(table.delimiter(b' ').pipeline()), POINTS);
        assert_mentions(
            &values(open(&folder, text), &["x"]).unwrap_err(),
            &["`delimiter`"],
        );
    }
}
