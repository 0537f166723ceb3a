//! Streamed formats as data sets, through an index or in memory.

use std::fmt::Debug;

use arrow_array::Int64Array;
use feedrail::ErrorKind;
use feedrail::formats::{Csv, Format, JsonLines, Parquet, Shards, TextLines, WebDataset};
use feedrail::prelude::*;

use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;
use crate::samples::*;

/// Each record, or its error's cause, line and key.
fn outcomes<S: Stage<Item: Debug>>(records: Pipeline<S>) -> Vec<String> {
    let show = |record: feedrail::Result<S::Item>| match record {
        Ok(item) => format!("{item:?}"),
        Err(error) => describe(&error),
    };
    records.into_iter().map(show).collect()
}

fn describe(error: &feedrail::Error) -> String {
    assert_eq!(error.kind(), ErrorKind::BadSample);
    let place = error.place().unwrap();
    format!(
        "{} {:?} {:?} {:?}",
        error.get_ref(),
        place.path().unwrap().file_name(),
        place.line(),
        place.key()
    )
}

fn load_all(dataset: impl Dataset<Item: Debug>) -> Vec<String> {
    let show = |index| match dataset.load(index) {
        Ok(item) => format!("{item:?}"),
        Err(error) => describe(&error.into()),
    };
    assert!(dataset.load(dataset.len()).is_err());
    (0..dataset.len()).map(show).collect()
}

/// Returns the records, after checking that both kinds of data set have those of the stream.
#[track_caller]
fn assert_as_streamed<F: Format<Item: Clone + Debug + Sync> + Clone>(
    shards: Shards<F>,
) -> Vec<String> {
    let indexed = load_all(shards.clone().indexed().unwrap());
    assert_eq!(indexed, load_all(shards.clone().loaded(1 << 20).unwrap()));
    let good = Vec::from_iter(
        indexed
            .iter()
            .filter(|record| !record.contains("Some(\""))
            .cloned(),
    );
    assert_eq!(good, outcomes(shards.pipeline().skip_errors(9)));
    indexed
}

#[test]
fn a_data_set_has_the_records_of_the_stream_and_keeps_the_places_of_bad_ones() {
    feedrail::print_warnings(false);
    let folder = Folder::new();
    let long = "7".repeat(200_000);
    folder.put(
        "json/a.jsonl",
        format!("\u{feff}1\r\n\r\n2\r\nx\r\n{long}\r\n3"),
    );
    folder.put("json/b.jsonl", "");
    folder.put("json/c.jsonl", "\n4\r5\n6\n\n");
    let lines = JsonLines::<u64>::open(folder.path().join("json")).unwrap();
    let records = assert_as_streamed(lines.max_record_bytes(99));
    assert_eq!(records.len(), 7);
    assert_mentions(&records[2], &["a.jsonl", "Some(4)"]);
    assert_mentions(&records[3], &["over 99 bytes", "Some(5)"]);

    let text = TextLines::open(folder.put("a.txt", "a\r\rb\rc")).unwrap();
    assert_eq!(assert_as_streamed(text.keep_blank_lines()).len(), 4);
    let csv = folder.put(
        "a.csv",
        "Title\nn;text;x\r\n1;\"a\nb\";\r\n\r\nx;c;\r\n3;é;",
    );
    let rows = assert_as_streamed(Csv::<(u8, String, String)>::open(csv).unwrap());
    assert_mentions(&rows[1], &["not a valid u8", "Some(6)"]);

    let members = [
        ("a.x", 1),
        ("b.x", 2),
        ("b.y", 600),
        ("c.x", 1),
        ("c.y", 5000),
        ("d.x", 3),
        ("e.x", 1),
        ("f.x", 900),
    ];
    let archive = tar(members.map(|(name, len)| (name, vec![7; len])));
    let cut = WebDataset::open(folder.put("a.tar", &archive[..archive.len() - 1500])).unwrap();
    let samples = assert_as_streamed(cut.max_record_bytes(1000));
    assert_eq!(samples.len(), 6);
    assert_mentions(&samples[2], &["5000 bytes", "\"c\""]);
    assert_mentions(&samples[5], &["cut short"]);
}

#[test]
fn a_shuffle_of_either_kind_is_global_and_their_checkpoints_agree() {
    let folder = Folder::new();
    let lines = JsonLines::<u64>::open(folder.put("a.jsonl", numbered(0..30))).unwrap();
    let indexed = || lines.clone().indexed().unwrap().shuffle().pipeline();
    assert_eq!(
        assert_resumes_everywhere(indexed),
        all(numbers(30).shuffle().pipeline())
    );
    let mut loaded = lines.clone().loaded(9999).unwrap().shuffle().pipeline();
    loaded.restore(&indexed().checkpoint()).unwrap();
}

#[test]
fn what_cannot_be_indexed_is_loaded_within_a_limit() {
    let folder = Folder::new();
    let packed = JsonLines::<u64>::open(folder.put("a.jsonl.gz", gzip(numbered(0..500)))).unwrap();
    assert_mentions(
        &packed.clone().indexed().unwrap_err(),
        &["a.jsonl.gz", "`loaded`"],
    );
    assert_eq!(packed.clone().loaded(9999).unwrap().load(499).unwrap(), 499);
    assert_mentions(
        &packed.clone().loaded(999).unwrap_err(),
        &["over 999 bytes"],
    );
    assert_mentions(
        &packed.shuffle().loaded(9999).unwrap_err(),
        &["call `loaded` first"],
    );

    let table = parquet(
        vec![("n", column(Int64Array::from_iter_values(0..5000)))],
        2000,
    );
    let rows = Parquet::<(i64,)>::open(folder.put("a.parquet", table)).unwrap();
    assert_eq!(rows.clone().indexed().unwrap().load(4321).unwrap(), (4321,));
    assert_eq!(rows.loaded(1 << 20).unwrap().load(4321).unwrap(), (4321,));
}
