//! Public test files, through `inspect`. `FEEDRAIL_CORPUS` names their folder.

use std::path::Path;

use serde_json::Value;

use crate::common::corpus::{corpus, files_in};
use crate::common::*;
use crate::run::inspect;

fn json_in(path: &Path) -> Vec<Value> {
    let text = std::fs::read_to_string(path).unwrap();
    serde_json::Deserializer::from_str(&text)
        .into_iter()
        .map(Result::unwrap)
        .collect()
}

#[test]
#[ignore = "needs FEEDRAIL_CORPUS, a folder of public test files"]
fn the_public_shards_match_their_answers() {
    let root = corpus();
    let samples = inspect(root.join("webdataset/sample.tgz"), &[]);
    assert!(
        samples
            .iter()
            .map(|sample| sample["key"].as_str().unwrap().parse::<u8>().unwrap())
            .eq(10..100)
    );
    assert_eq!(inspect(root.join("webdataset/mpdata.tar"), &[]).len(), 100);
    assert!(
        inspect(root.join("webdataset/compressed.tar"), &[])[2]["fields"]["txt.gz"].is_string()
    );
    for path in files_in(&root.join("tar"), "tar") {
        let mut expected = Vec::new();
        for entry in tar::Archive::new(std::fs::File::open(&path).unwrap())
            .entries()
            .unwrap()
        {
            let mut entry = entry.unwrap();
            let (kind, name) = (
                entry.header().entry_type(),
                entry.path().unwrap().into_owned(),
            );
            if (kind.is_file() || kind.is_gnu_sparse()) && name.extension().is_some() {
                expected.push(Vec::from_iter(
                    std::io::Read::bytes(std::io::BufReader::new(&mut entry)).map(Result::unwrap),
                ));
            }
        }
        // An archive in which no name has a key is one bad sample.
        let shard = feedrail::formats::WebDataset::open(&path).unwrap();
        let mut samples = shard.pipeline().skip_errors(1);
        let (samples, bad) = (drain(&mut samples), samples.bad_samples());
        assert!(bad == 0 || expected.is_empty(), "{path:?}");
        assert!(
            samples
                .iter()
                .flat_map(|sample| sample.fields().map(|(_, bytes)| bytes))
                .eq(&expected),
            "{path:?}"
        );
    }
}

#[test]
#[ignore = "needs FEEDRAIL_CORPUS, a folder of public test files"]
fn the_public_text_and_arrays_match_their_answers() {
    let root = corpus();
    for path in files_in(&root.join("csv"), "csv") {
        assert_eq!(
            [Value::from(inspect(&path, &[]))],
            *json_in(&path.with_extension("json")),
            "{path:?}"
        );
    }
    for path in files_in(&root.join("jsonl"), "json") {
        assert_eq!(inspect(&path, &[]), json_in(&path), "{path:?}");
    }
    let rows = inspect(root.join("npy/example_f64_*"), &[]);
    let values = rows
        .iter()
        .flat_map(|row| row["values"].as_array().unwrap())
        .map(|value| value.as_f64().unwrap());
    assert!(values.eq((0..96).map(|n| f64::from(n % 24))));
}

#[test]
#[ignore = "needs FEEDRAIL_CORPUS, a folder of public test files"]
fn the_public_parquet_files_match_their_answers() {
    let root = corpus();
    for path in files_in(&root.join("parquet"), "parquet") {
        let footer = parquet::file::metadata::ParquetMetaDataReader::new()
            .parse_and_finish(&std::fs::File::open(&path).unwrap());
        assert_eq!(
            inspect(&path, &[]).len() as i64,
            footer.unwrap().file_metadata().num_rows(),
            "{path:?}"
        );
    }
    let path = root.join("parquet/delta_encoding_optional_column");
    let expected = inspect(format!("{}_expect.csv", path.display()), &[]);
    for (row, expected) in inspect(path.with_extension("parquet"), &[])
        .iter()
        .zip(&expected)
    {
        for (name, value) in row.as_object().unwrap() {
            let text = value
                .as_str()
                .map_or_else(|| value.to_string().replace("null", ""), str::to_owned);
            assert_eq!(text, expected[name], "{name}");
        }
    }
}
