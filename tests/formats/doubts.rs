//! Tables that are valid, but that their writers probably meant otherwise.

use std::path::Path;

use feedrail::formats::{Csv, Select};
use feedrail::prelude::*;

use crate::common::child::{child, child_case, passes};
use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;
use crate::samples::*;

/// Runs the calling test in a process of its own, and returns whether this is its parent. A
/// process keeps only 20 warnings of a kind, which other tests could use up.
fn is_rerun_alone() -> bool {
    let parent = child_case().is_none().then(|| passes(&mut child("alone")));
    parent.is_some()
}

fn warnings_about(path: &Path) -> String {
    let mut warnings = feedrail::warnings();
    warnings.retain(|warning| warning.contains(path.to_str().unwrap()));
    warnings.join("\n")
}

type Table = Csv<Vec<String>>;

/// The rows of a table, and the warnings that reading it raised.
fn read(text: &str, options: impl Fn(Table) -> Table) -> (Vec<Vec<String>>, String) {
    let folder = Folder::new();
    let path = folder.put("a.csv", text);
    let rows = all(options(Csv::open(&path).unwrap()).pipeline());
    (rows, warnings_about(&path))
}

#[test]
fn quotes_that_join_whole_rows_raise_a_warning() {
    if is_rerun_alone() {
        return;
    }
    let merged = "path\tsentence\tvotes\na\t\"Late, she said.\t2\nb\tPlain.\t3\nc\tThe end.\"\t1\nd\tLast.\t2\n";
    let commas = "id,text\n1,\"abc\n2,def\n3,ghi\"\n4,x";
    for text in [merged, &merged.replace('\n', "\r\n"), commas] {
        let (rows, warnings) = read(text, |table| table);
        assert_eq!(rows.len(), 2);
        assert_mentions(&warnings, &["line 2", "without_quoting"]);
        let (rows, warnings) = read(text, Table::without_quoting);
        assert_eq!((rows.len(), &*warnings), (4, ""));
    }
    for text in [
        "id\ttext\n1\t\"two\nlines\"\n",
        "id,text\n1,\"Dear Ann\nyes, please\"\n",
    ] {
        assert_eq!(read(text, |table| table).1, "");
    }
    let folder = Folder::new();
    let path = folder.put("a.tsv", merged);
    let votes = Csv::open(&path)
        .unwrap()
        .tensors(9, Select::<u8>::column("votes"));
    assert_eq!(*all(votes.unwrap())[0], [1, 2]);
    assert_mentions(&warnings_about(&path), &["without_quoting"]);
}

#[test]
fn a_header_that_looks_like_data_raises_a_warning() {
    if is_rerun_alone() {
        return;
    }
    let ratings = "11\t502\t3\t880000001\n12\t503\t4\t880000002\n13\t504\t5\t880000003\n";
    for text in [
        ratings,
        "5.1,3.5,setosa\n4.9,,virginica\n",
        "ham\tSee you\nspam\tWin now\nham\tOK\n",
        "2024-01-01,rain\n2024-01-02,sun\n",
        "7\n8\n",
    ] {
        let (rows, warnings) = read(text, |table| table);
        assert_mentions(&warnings, &["line 1", "without_header"]);
        assert_eq!(
            read(text, |table| table.header_line(1)),
            (rows, String::new())
        );
    }
    let (rows, warnings) = read(ratings, |table| table.without_header(["a", "b", "c", "d"]));
    assert_eq!((rows.len(), &*rows[0][0], &*warnings), (3, "11", ""));
    for text in [
        "user,item\n1,2\n",
        "id,1,2\n7,0.5,0.5\n",
        ",0,1\n0,5,6\n",
        "region,2023,2024\nN,1,2\n",
        "word,count\nword,5\n",
        "text,label\nSee you,ham\n",
        "full name\nAnn Lee\nBo Ek\n",
    ] {
        assert_eq!(read(text, |table| table).1, "", "{text}");
    }
    let folder = Folder::new();
    let path = folder.put("a.tsv", ratings);
    let values = Csv::open(&path)
        .unwrap()
        .tensors(9, Select::<i64>::matrix(["*"]));
    assert_eq!(all(values.unwrap())[0].shape(), [2, 4]);
    assert_mentions(&warnings_about(&path), &["without_header"]);
}

#[test]
fn a_long_delimiter_is_read_and_an_unknown_one_is_named() {
    if is_rerun_alone() {
        return;
    }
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
        read(films, |table| table).0[0],
        ["1", "\"Up\": Part I, II", "Comedy|Drama"]
    );
    assert_mentions(&read(ratings, |table| table).1, &["without_header"]);

    assert_eq!(
        read("path\nstd::vec\nstd::io\n", |table| table).0[0],
        ["std::vec"]
    );
    assert_eq!(
        read("a::x,b::x\nc::y,d::y\n", |table| table).0,
        [["c::y", "d::y"]]
    );
    let by_colon = |table: Table| table.delimiter(b':').without_header(["a", "b", "c"]);
    assert_eq!(read("1::2\n", by_colon).0, [["1", "", "2"]]);

    for delimiter in [" ", ":", "~~"] {
        let text = ratings.replace("::", delimiter);
        assert_mentions(
            &read(&text, |table| table).1,
            &[&format!("{delimiter:?}"), "`delimiter`"],
        );
        let table = Table::open(folder.put("a.csv", text))
            .unwrap()
            .without_header(names);
        assert_mentions(
            &error_of(table.pipeline()),
            &["1 cells", "\",\" as the `delimiter`"],
        );
    }
}
