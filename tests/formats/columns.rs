//! The values that tensors get from columns of each type and encoding.

use std::collections::BTreeMap;

use arrow_array::types::Int32Type;
use arrow_array::{Float64Array, Int64Array, ListArray, StringArray};
use feedrail::Rng;
use feedrail::formats::{Csv, Number, Parquet, Select, Selection};
use feedrail::half::{bf16, f16};
use parquet::basic::Encoding;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterVersion};
use serde::Deserialize;

use crate::common::*;
use crate::samples::*;

#[test]
fn files_from_pyarrow_and_polars_give_their_values() {
    for name in ["pyarrow.parquet", "polars.parquet"] {
        let columns = (
            Select::<f32>::matrix(["id", "half", "ma*", "flag", "user.age"]).nulls(-1.0),
            Select::<u64>::column("big"),
            (
                Select::<u16>::column("site").hashed(7, 1000),
                Select::<u16>::column("site_id"),
            ),
            Select::<i32>::lists("seen"),
        );
        let nested = Parquet::open(fixture(name))
            .unwrap()
            .tensors(999, Select::<u64>::lists("visits.pages"));
        assert_eq!(*all(nested.unwrap())[0].values, list(0..300));
        let batches = Parquet::open(fixture(name))
            .unwrap()
            .tensors(999, columns)
            .unwrap();
        let (dense, big, (ours, pythons), seen) = all(batches).remove(0);
        assert_eq!((dense.shape(), ours), (&[300, 5][..], pythons));
        for n in 0..300 {
            let maybe = if n % 5 == 0 {
                -1.0
            } else {
                (n % 7) as f32 / 4.0
            };
            assert_eq!(
                dense.row(n),
                [
                    n as f32,
                    n as f32 / 2.0,
                    maybe,
                    f32::from(n % 3 == 0),
                    (n % 90) as f32
                ]
            );
            assert_eq!(big[n], u64::MAX - n as u64);
            let len = if n % 9 == 0 { 0 } else { n % 4 };
            assert_eq!(seen.row(n), Vec::from_iter(n as i32..(n + len) as i32));
        }
    }
}

#[test]
fn every_encoding_gives_the_same_values_from_any_row_on() {
    const ROWS: usize = 9000;
    let mut rng = Rng::new(4);
    // Runs of one value, and dictionaries that grow, make indices of many widths.
    let numbers = Vec::from_iter((0..ROWS as i64).map(|n| match n / 500 % 3 {
        0 => Some(n / 100),
        1 => (!rng.chance(0.3)).then(|| rng.range(-n..n)),
        _ => (n % 500 > 200).then_some(n % 3),
    }));
    let lists = Vec::from_iter((0..ROWS).map(|n| {
        let len = if n % 2000 == 7 { 3000 } else { rng.range(0..5) };
        (!rng.chance(0.1))
            .then(|| Vec::from_iter((0..len).map(|_| (!rng.chance(0.1)).then(|| rng.range(0..99)))))
    }));
    let texts = StringArray::from_iter(numbers.iter().map(|n| n.map(|n| n.to_string())));
    let columns = vec![
        ("n", column(Int64Array::from(numbers.clone()))),
        (
            "list",
            column(ListArray::from_iter_primitive::<Int32Type, _, _>(
                lists.clone(),
            )),
        ),
        ("text", column(texts)),
        ("row", column(Int64Array::from_iter_values(0..ROWS as i64))),
    ];
    let small = || {
        WriterProperties::builder()
            .set_data_page_row_count_limit(700)
            .set_write_batch_size(100)
    };
    let plain = || small().set_dictionary_enabled(false);
    let ways = [
        WriterProperties::builder(),
        small().set_dictionary_page_size_limit(2000),
        small()
            .set_statistics_enabled(EnabledStatistics::None)
            .set_offset_index_disabled(true),
        small()
            .set_writer_version(WriterVersion::PARQUET_2_0)
            .set_max_row_group_row_count(Some(2500)),
        plain().set_writer_version(WriterVersion::PARQUET_2_0),
        plain().set_column_encoding("n".into(), Encoding::BYTE_STREAM_SPLIT),
    ];
    let hashed = |name| Select::<u32>::column(name).hashed(1, 1 << 32).nulls(0);
    let selection = (
        Select::<i16>::column("n").nulls(-7),
        Select::<f64>::lists("list").nulls(0.5),
        hashed("n"),
        hashed("text"),
        Select::<u16>::column("row"),
    );
    for way in ways {
        let folder = Folder::new();
        let table =
            Parquet::open(folder.put("a.parquet", parquet_with(columns.clone(), way))).unwrap();
        // Many lanes make small slices, and start in the middle of pages.
        for lanes in [1, 37] {
            let batches = lanes_of(lanes).into_iter().flat_map(|lane| {
                all(table
                    .clone()
                    .lane(lane)
                    .tensors(100, selection.clone())
                    .unwrap())
            });
            let mut expected = Vec::from_iter(numbers.iter().zip(&lists).map(Some));
            for (found, found_lists, from_numbers, from_texts, rows) in batches {
                assert_eq!(from_numbers, from_texts);
                for row in 0..found.len() {
                    let (number, list) = expected[usize::from(rows[row])].take().unwrap();
                    assert_eq!(i64::from(found[row]), number.unwrap_or(-7));
                    let list = list
                        .iter()
                        .flatten()
                        .map(|value| value.map_or(0.5, f64::from));
                    assert_eq!(found_lists.row(row), Vec::from_iter(list));
                }
            }
            assert!(expected.iter().all(Option::is_none));
        }
        feedrail::print_warnings(false);
        let strict = table
            .tensors(
                ROWS,
                (Select::<i8>::column("n"), Select::<u8>::lists("list")),
            )
            .unwrap();
        let is_good = |(n, list): (&Option<i64>, &Option<Vec<_>>)| {
            let n = i8::try_from((*n)?).ok()?;
            list.iter()
                .flatten()
                .all(Option::<i32>::is_some)
                .then_some(n)
        };
        let good = Vec::from_iter(numbers.iter().zip(&lists).filter_map(is_good));
        assert_eq!(*all(strict.skip_errors(ROWS as u64))[0].0, good);
    }
}

/// The first value of a column, or the error.
fn first<T: Number>(folder: &Folder, file: &str, select: Select<T>) -> Result<T, String> {
    let path = folder.path().join(file);
    let batch = match file.ends_with("csv") {
        true => Csv::open(path)
            .unwrap()
            .tensors(1, select)
            .and_then(|mut all| all.blocking_next().unwrap()),
        false => Parquet::open(path)
            .unwrap()
            .tensors(1, select)
            .and_then(|mut all| all.blocking_next().unwrap()),
    };
    batch
        .map(|batch| batch[0])
        .map_err(|error| error.to_string())
}

#[test]
fn casts_refuse_to_lose_data() {
    let folder = Folder::new();
    let (whole, float) = (
        |n| column(Int64Array::from(vec![n])),
        |x| column(Float64Array::from(vec![x])),
    );
    let columns = vec![
        ("odd", whole((1 << 24) + 1)),
        ("minus", whole(-1)),
        ("max", whole(i64::MAX)),
        ("tenth", float(0.1)),
        ("three", float(3.0)),
        ("huge", float(1e300)),
    ];
    folder.put("a.parquet", parquet(columns, 9));
    folder.put(
        "a.csv",
        "odd,minus,max,tenth,three,huge\n16777217,-1,9223372036854775807,0.1,3.0,1e300\n",
    );
    for file in ["a.parquet", "a.csv"] {
        let refused =
            |error: Option<String>, parts: &[&str]| assert_mentions(&error.unwrap(), parts);
        refused(
            first::<f32>(&folder, file, Select::column("odd")).err(),
            &["\"odd\"", "16777217", "rounded()"],
        );
        assert_eq!(
            first::<f32>(&folder, file, Select::column("odd").rounded()),
            Ok(16_777_216.0)
        );
        refused(
            first::<u64>(&folder, file, Select::column("minus")).err(),
            &["-1 does not fit in u64"],
        );
        assert_eq!(first::<i8>(&folder, file, Select::column("minus")), Ok(-1));
        assert_eq!(
            first(&folder, file, Select::column("minus")),
            Ok(bf16::NEG_ONE)
        );
        refused(
            first::<f64>(&folder, file, Select::column("max")).err(),
            &["rounded()"],
        );
        assert_eq!(first(&folder, file, Select::column("max")), Ok(i64::MAX));
        refused(
            first::<i32>(&folder, file, Select::column("tenth")).err(),
            &["0.1 does not fit in i32"],
        );
        assert_eq!(
            first(&folder, file, Select::column("tenth").rounded()),
            Ok(0.1f32)
        );
        assert_eq!(first(&folder, file, Select::column("three")), Ok(3u8));
        assert_eq!(
            first(&folder, file, Select::column("three")),
            Ok(f16::from_f32(3.0))
        );
        refused(
            first::<f32>(&folder, file, Select::column("huge").rounded()).err(),
            &["does not fit in f32"],
        );
    }
    assert_mentions(
        &first::<f32>(&folder, "a.parquet", Select::column("tenth")).unwrap_err(),
        &["rounded()"],
    );
    assert_eq!(first(&folder, "a.csv", Select::column("tenth")), Ok(0.1f32));
}

#[test]
fn a_missing_or_mistyped_column_is_one_error_at_the_start() {
    fn refusal(path: std::path::PathBuf, columns: impl Selection) -> String {
        Parquet::open(path)
            .unwrap()
            .tensors(9, columns)
            .err()
            .unwrap()
            .to_string()
    }
    let (file, folder) = (|| fixture("pyarrow.parquet"), Folder::new());
    assert_mentions(
        &refusal(file(), Select::<f32>::column("idd")),
        &["no column \"idd\"", "\"id\"", "pyarrow.parquet"],
    );
    assert_mentions(
        &refusal(file(), Select::<f32>::matrix(["id", "x*"])),
        &["no column \"x*\""],
    );
    assert_mentions(
        &refusal(file(), Select::<f32>::column("site")),
        &["\"site\" holds text", "hashed"],
    );
    assert_mentions(
        &refusal(file(), Select::<i64>::column("seen")),
        &["\"seen\" holds lists"],
    );
    assert_mentions(
        &refusal(file(), Select::<i64>::lists("id")),
        &["\"id\" holds no lists"],
    );
    assert_mentions(
        &refusal(file(), Select::<u8>::column("site").hashed(0, 257)),
        &["257 buckets"],
    );

    let price = StringArray::from(vec!["dear"]);
    folder.put(
        "0.parquet",
        parquet(vec![("price", column(Int64Array::from(vec![1])))], 9),
    );
    folder.put("1.parquet", parquet(vec![("price", column(price))], 9));
    assert_mentions(
        &refusal(folder.path().into(), Select::<f32>::column("price")),
        &["1.parquet", "holds text"],
    );
    folder.put("a.csv", "n,site\n1,a.org\n2,NA\n");
    assert_mentions(
        &first::<f32>(&folder, "a.csv", Select::column("site")).unwrap_err(),
        &["holds text"],
    );
}

#[test]
fn a_csv_file_gives_the_same_tensors_however_it_was_saved() {
    let clean = "x1,x2,site,tags\n1.5,,é,\"[1, 2]\"\n-2,3,b,[]\n";
    let saved = [
        clean.as_bytes().to_vec(),
        utf16(&clean.replace('\n', "\r\n")),
        "Report\r\nX1;X2;Site;Tags\r\n1,5;NA;é;1 2\r\n\r\n-2;3;b;".into(),
        gzip("site\ttags\tx1\tx2\né\t1,2\t1.5\tnull\nb\t\t-2.0\t3\n"),
    ];
    let read = |bytes| {
        let folder = Folder::new();
        let columns = (
            Select::<f32>::matrix(["x?"]).nulls(9.0),
            Select::<i64>::column("site").hashed(0, 1 << 40),
            Select::<u8>::lists("tags"),
        );
        all(Csv::open(folder.put("a.csv", bytes))
            .unwrap()
            .tensors(9, columns)
            .unwrap())
        .remove(0)
    };
    let batches = saved.map(read);
    assert_eq!(
        (&*batches[0].0, &*batches[0].2.offsets),
        (&[1.5, 9.0, -2.0, 3.0][..], &[0, 2, 2][..])
    );
    assert!(
        batches.iter().all(|batch| *batch == batches[0]),
        "{batches:?}"
    );
}

#[test]
fn rows_match_columns_in_another_case_and_tuples_keep_the_listed_order() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Row {
        b: i64,
        label: Option<i64>,
    }
    let folder = Folder::new();
    let file = |names: [&str; 3]| {
        let columns = (1..)
            .zip(names)
            .map(|(n, name)| (name, column(Int64Array::from(vec![n]))));
        folder.put(names.concat() + ".parquet", parquet(columns.collect(), 9))
    };
    let path = file(["a", "Label", "b"]);
    assert_eq!(
        all(Parquet::<Row>::open(&path).unwrap().pipeline()),
        [Row {
            b: 3,
            label: Some(2)
        }]
    );
    let listed = Parquet::<Row>::open(&path).unwrap().columns(["Label", "b"]);
    assert_eq!(all(listed.pipeline())[0].label, Some(2));
    assert_eq!(
        all(Parquet::<(i64, i64)>::open(&path)
            .unwrap()
            .columns(["b", "a"])
            .pipeline()),
        [(3, 1)]
    );
    let map = Parquet::<BTreeMap<String, i64>>::open(&path)
        .unwrap()
        .columns(["b", "a"]);
    assert_eq!(all(map.pipeline())[0]["b"], 3);
    let ambiguous = Parquet::<Row>::open(file(["LABEL", "Label", "b"])).unwrap();
    assert_mentions(&error_of(ambiguous.pipeline()), &["\"LABEL\" or \"Label\""]);
}

#[test]
fn csv_agrees_with_parquet_on_what_pandas_writes_and_refuses_what_is_unclear() {
    let folder = Folder::new();
    let read = |text: &str, select: Select<u32>| {
        let batches = Csv::open(folder.put("a.csv", text))
            .unwrap()
            .tensors(9, select);
        all(batches.unwrap()).remove(0).into_vec()
    };
    let gaps = "x,y\n7.0,1.0\n,\n8.0,2.0\n";
    assert_eq!(
        read(gaps, Select::matrix(["x", "y"]).nulls(0)),
        [7, 1, 0, 0, 8, 2]
    );
    assert_eq!(read(gaps, Select::column("x")), [7, 8]);
    let hashed = || Select::column("x").hashed(1, 1000);
    assert_eq!(read(gaps, hashed()), read("x,y\n7,1\n8,2\n", hashed()));

    folder.put("b.csv", "over,long\n1e400,123456789012345678901234\n");
    assert_mentions(
        &first::<f64>(&folder, "b.csv", Select::column("over").rounded()).unwrap_err(),
        &["beyond any float"],
    );
    assert_mentions(
        &first::<f64>(&folder, "b.csv", Select::column("long")).unwrap_err(),
        &["rounded()"],
    );
    let commas = Csv::open(folder.put("c.csv", "price;floats\n0,5;1,5 2,5\n")).unwrap();
    let lists = commas.tensors(9, Select::<f32>::lists("floats")).unwrap();
    assert_mentions(&error_of(lists), &["line 2", "decimal comma"]);
}
