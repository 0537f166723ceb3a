//! Parquet's lists of numbers as rows, which have a decoder of their own until one is unusual.

use arrow_array::types::*;
use arrow_array::{
    ArrayRef, FixedSizeListArray, Int64Array, LargeListArray, ListArray, StringArray,
};
use feedrail::Bytes;
use feedrail::formats::Parquet;
use parquet::basic::Encoding;
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::properties::WriterProperties;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use serde_json::{Value, json};

use crate::common::resume::through_json;
use crate::common::*;
use crate::samples::*;

type List = Option<Vec<Option<i32>>>;

fn lists_of<T: ArrowPrimitiveType>(lists: [&[T::Native]; 2]) -> ArrayRef {
    let lists = lists.map(|list| Some(list.iter().copied().map(Some)));
    column(ListArray::from_iter_primitive::<T, _, _>(lists))
}

#[test]
fn each_type_keeps_its_extremes_and_its_place_among_the_columns() {
    let pairs = || [Some([Some(1), Some(2)]), Some([Some(3), Some(4)])];
    let columns = vec![
        ("a", lists_of::<Int8Type>([&[i8::MIN, i8::MAX], &[0]])),
        ("b", column(StringArray::from(vec!["x", "y"]))),
        ("c", lists_of::<Int16Type>([&[i16::MIN], &[i16::MAX]])),
        ("d", lists_of::<Int32Type>([&[i32::MIN], &[i32::MAX]])),
        ("e", lists_of::<Int64Type>([&[i64::MIN], &[i64::MAX]])),
        ("f", column(Int64Array::from(vec![5, 6]))),
        ("g", lists_of::<UInt8Type>([&[u8::MAX], &[0]])),
        ("h", lists_of::<UInt16Type>([&[u16::MAX], &[0]])),
        ("i", lists_of::<UInt32Type>([&[u32::MAX], &[0]])),
        ("j", lists_of::<Float32Type>([&[-0.5], &[f32::MAX]])),
        ("k", lists_of::<Float64Type>([&[-0.1], &[f64::MAX]])),
        (
            "l",
            column(LargeListArray::from_iter_primitive::<Int32Type, _, _>(
                pairs(),
            )),
        ),
        (
            "m",
            column(FixedSizeListArray::from_iter_primitive::<Int32Type, _, _>(
                pairs(),
                2,
            )),
        ),
    ];
    let folder = Folder::new();
    let path = folder.put("a.parquet", parquet(columns, 2));
    let expected = [
        json!({
            "a": [i8::MIN, i8::MAX], "b": "x", "c": [i16::MIN], "d": [i32::MIN], "e": [i64::MIN],
            "f": 5, "g": [u8::MAX], "h": [u16::MAX], "i": [u32::MAX], "j": [-0.5], "k": [-0.1],
            "l": [1, 2], "m": [1, 2],
        }),
        json!({
            "a": [0], "b": "y", "c": [i16::MAX], "d": [i32::MAX], "e": [i64::MAX],
            "f": 6, "g": [0], "h": [0], "i": [0], "j": [f64::from(f32::MAX)], "k": [f64::MAX],
            "l": [3, 4], "m": [3, 4],
        }),
    ];
    assert_eq!(
        all(Parquet::<Value>::open(&path).unwrap().pipeline()),
        expected
    );

    let some = Parquet::<(Vec<i8>, i64, Vec<i8>)>::open(&path).unwrap();
    let some = all(some.columns(["m", "f", "a"]).pipeline());
    assert_eq!(some[1], (vec![3, 4], 6, vec![0]));
}

#[test]
fn a_gap_in_the_middle_of_a_group_stays_what_it_is_and_loses_no_row() {
    for unusual in [None, Some(vec![]), Some(vec![Some(1), None])] {
        let list = |n: i32| match n {
            2500 => unusual.clone(),
            _ => Some(Vec::from_iter((n..=n + n % 5).map(Some))),
        };
        let expected = Vec::from_iter((0..5000).map(|n| (i64::from(n), list(n))));
        let lists = ListArray::from_iter_primitive::<Int32Type, _, _>((0..5000).map(list));
        let ids = Int64Array::from_iter_values(0..5000);
        let bytes = parquet(vec![("id", column(ids)), ("list", column(lists))], 4000);
        let folder = Folder::new();
        let path = folder.put("a.parquet", bytes);
        let open = || Parquet::<(i64, List)>::open(&path).unwrap();
        assert_eq!(all(open().pipeline()), expected);

        let mut shuffled = all(open().shuffle().window_bytes(16 << 10).pipeline());
        shuffled.sort();
        assert_eq!(shuffled, expected);

        for taken in [1500, 2500, 2501, 4500] {
            let (mut first, mut second) = (open().pipeline(), open().pipeline());
            take(&mut first, taken as u64);
            second.restore(&through_json(&first.checkpoint())).unwrap();
            assert_eq!(all(second), expected[taken..]);
        }
    }
}

/// A copy of a file with no dictionary or compression, in which an empty page comes before each of a list's.
fn with_empty_pages(file: Vec<u8>) -> Vec<u8> {
    let reader = SerializedFileReader::new(Bytes::from(file)).unwrap();
    let (old, mut copy) = (reader.get_row_group(0).unwrap(), Vec::new());
    let schema = old.metadata().schema_descr().root_schema_ptr();
    let mut writer = SerializedFileWriter::new(&mut copy, schema, Default::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    for (index, chunk) in old.metadata().columns().iter().enumerate() {
        let mut sink = TrackedWrite::new(Vec::new());
        let mut pages = SerializedPageWriter::new(&mut sink);
        for page in old.get_column_page_reader(index).unwrap() {
            let empty = (chunk.column_descr().max_rep_level() > 0).then(|| Page::DataPage {
                buf: vec![0; 8].into(),
                num_values: 0,
                encoding: Encoding::PLAIN,
                def_level_encoding: Encoding::RLE,
                rep_level_encoding: Encoding::RLE,
                statistics: None,
            });
            for page in empty.into_iter().chain([page.unwrap()]) {
                let len = page.buffer().len();
                pages.write_page(CompressedPage::new(page, len)).unwrap();
            }
        }
        let bytes = Bytes::from(sink.into_inner().unwrap());
        let metadata = chunk.clone().into_builder().set_data_page_offset(0);
        let closed = ColumnCloseResult {
            bytes_written: bytes.len() as u64,
            rows_written: old.metadata().num_rows() as u64,
            metadata: metadata
                .set_total_compressed_size(bytes.len() as i64)
                .build()
                .unwrap(),
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        };
        group.append_column(&bytes, closed).unwrap();
    }
    group.close().unwrap();
    writer.close().unwrap();
    copy
}

#[test]
fn pages_with_no_values_are_passed_over_by_both_decoders() {
    fn check<T: ArrowPrimitiveType<Native: From<u8>>>() {
        let list = |n: u8| vec![n; 1 + usize::from(n % 3)];
        let lists = (0..200).map(|n| Some(list(n).into_iter().map(|n| Some(T::Native::from(n)))));
        let columns = vec![
            ("id", column(Int64Array::from_iter_values(0..200))),
            (
                "list",
                column(ListArray::from_iter_primitive::<T, _, _>(lists)),
            ),
        ];
        let properties = WriterProperties::builder()
            .set_dictionary_enabled(false)
            .set_write_batch_size(10)
            .set_data_page_row_count_limit(10);
        let folder = Folder::new();
        let path = folder.put(
            "a.parquet",
            with_empty_pages(parquet_with(columns, properties)),
        );
        let open = || Parquet::<(u8, Vec<u8>)>::open(&path).unwrap();
        let expected = Vec::from_iter((0..200).map(|n| (n, list(n))));
        assert_eq!(all(open().pipeline()), expected);
        let mut shuffled = all(open().shuffle().window_bytes(1000).pipeline());
        shuffled.sort();
        assert_eq!(shuffled, expected);
    }
    check::<Int32Type>();
    check::<UInt64Type>();
}

#[test]
fn a_list_column_that_has_lost_a_row_is_an_error() {
    let lists = (0..1500).map(|n| Some([Some(n); 20]));
    let columns = vec![
        ("id", column(Int64Array::from_iter_values(0..1500))),
        (
            "list",
            column(ListArray::from_iter_primitive::<Int32Type, _, _>(lists)),
        ),
    ];
    let mut bytes = parquet_with(columns, WriterProperties::builder());
    // A row's repetition levels begin with one packed group, whose first bit is its only 0.
    let start = bytes
        .windows(6)
        .position(|levels| levels == [3, 0xfe, 24, 1, 3, 0xfe]);
    bytes[start.unwrap() + 5] = 0xff;
    let folder = Folder::new();
    let rows = Parquet::<(i64, Vec<i32>)>::open(folder.put("a.parquet", bytes)).unwrap();
    assert_mentions(&error_of(rows.pipeline()), &["a.parquet", "fewer rows"]);
}
