//! Parquet's memory, and its restores into the middle of a row group.

use std::path::Path;
use std::sync::Arc;

use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, BinaryArray, DictionaryArray, Int32Array, ListArray};
use feedrail::formats::object_store::{ObjectStoreExt, memory::InMemory};
use feedrail::formats::{Files, Parquet};
use feedrail::{Bytes, Rank};
use parquet::basic::{Compression, Encoding};
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::properties::{
    EnabledStatistics, WriterProperties, WriterPropertiesBuilder, WriterVersion,
};

use crate::common::child::{child, child_case, passes, peak_data_mib};
use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;
use crate::samples::*;

#[derive(Debug, PartialEq, serde::Deserialize)]
pub struct Blob {
    pub blob: Bytes,
}

#[derive(Debug, PartialEq, serde::Deserialize)]
struct Ids {
    ids: Vec<i64>,
}

/// Writes one row group, with nothing that tells how long the values are once decoded.
fn pages_of(rows: usize) -> WriterPropertiesBuilder {
    WriterProperties::builder()
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_write_batch_size(rows)
        .set_data_page_row_count_limit(rows)
}

/// One row group of `rows` values, each of 4 KiB that start with its number, in pages of 32 KiB.
pub fn blobs(rows: u32) -> Vec<u8> {
    let values = (0..rows).map(|n| n.to_le_bytes().repeat(1024));
    let column = column(BinaryArray::from_iter_values(values));
    parquet_with(vec![("blob", column)], pages_of(8))
}

pub fn number(row: Blob) -> u64 {
    u32::from_le_bytes(*row.blob.first_chunk().unwrap()).into()
}

fn ids(rows: i64) -> Vec<(&'static str, ArrayRef)> {
    let lists = (0..rows).map(|n| Some((0..n % 4).map(move |id| Some(n + id))));
    let lists = ListArray::from_iter_primitive::<Int64Type, _, _>(lists);
    vec![("ids", column(lists))]
}

#[test]
fn lanes_and_interleaved_files_hold_pages_and_not_row_groups() {
    let Some(path) = child_case() else {
        let folder = Folder::new();
        let path = folder.put("a.parquet", blobs(8192));
        return drop(passes(&mut child(path.to_str().unwrap())));
    };
    let eight = Files::from_paths([&path; 8]).unwrap();
    let mut files = Parquet::open(eight)
        .unwrap()
        .interleave(8)
        .pipeline()
        .map(number);
    assert_eq!(take(&mut files, 8000)[7999], 999);
    let lane = move |lane| feedrail::ok(Parquet::open(&path)?.lane(lane).pipeline().map(number));
    let mut lanes = feedrail::lanes(32, Rank::default(), lane).unwrap();
    let mut first = take(&mut lanes, 512);
    first.sort_unstable();
    assert_eq!(first, list(0..512));
    // The 40 readers' row groups would take 1,280 MiB.
    assert!(peak_data_mib() < 150, "{} MiB", peak_data_mib());
}

#[test]
fn rows_far_larger_than_the_footer_suggests_take_little_memory() {
    const LONG: usize = 1 << 20;
    let Some(folder) = child_case() else {
        let (folder, long) = (Folder::new(), vec![7; LONG]);
        let values = column(BinaryArray::from_iter_values([&long[..], b"x"]));
        let keys = |long, short| Int32Array::from([vec![0; long], vec![1; short]].concat());
        let blob = |keys| vec![("blob", column(DictionaryArray::new(keys, values.clone())))];
        let repeated = pages_of(4096)
            .set_dictionary_enabled(true)
            .set_dictionary_page_size_limit(2 * LONG);
        folder.put("repeated", parquet_with(blob(keys(200, 3000)), repeated));
        // The long rows come first, and the short ones bring the average down.
        let uneven = pages_of(4096)
            .set_write_batch_size(4)
            .set_compression(Compression::SNAPPY);
        folder.put("uneven", parquet_with(blob(keys(200, 200_000)), uneven));
        return drop(passes(&mut child(folder.path().to_str().unwrap())));
    };
    for (name, short) in [("repeated", 3000), ("uneven", 200_000)] {
        let rows = Parquet::<Blob>::open(Path::new(&folder).join(name)).unwrap();
        let lens = all(rows.pipeline().map(|row| row.blob.len()));
        assert!(lens == [vec![LONG; 200], vec![1; short]].concat(), "{name}");
        assert!(peak_data_mib() < 175, "{name}: {} MiB", peak_data_mib());
    }
}

#[test]
fn every_page_layout_restores_at_every_row_locally_and_remotely() {
    let (folder, store) = (Folder::new(), Arc::new(InMemory::new()));
    let expected = (0..14).map(|n| Ids {
        ids: (n..n + n % 4).collect(),
    });
    let expected = Vec::from_iter(expected);
    for layout in [
        pages_of(3),
        pages_of(3).set_offset_index_disabled(true),
        pages_of(3).set_dictionary_enabled(true),
        pages_of(3)
            .set_dictionary_enabled(true)
            .set_offset_index_disabled(true)
            .set_writer_version(WriterVersion::PARQUET_2_0),
        pages_of(3)
            .set_encoding(Encoding::DELTA_BINARY_PACKED)
            .set_max_row_group_row_count(Some(8)),
    ] {
        let bytes = parquet_with(ids(14), layout);
        let local = Files::find(folder.put("a", &bytes)).unwrap();
        futures::executor::block_on(store.put(&"a".into(), bytes.into())).unwrap();
        for files in [local, Files::in_store(store.clone(), "a").unwrap()] {
            let open = || Parquet::<Ids>::open(files.clone()).unwrap().pipeline();
            assert_eq!(assert_resumes_everywhere(open), expected);
        }
    }
}

#[test]
fn a_restore_does_not_read_the_indexed_pages_that_it_skips() {
    let (folder, mut bytes) = (Folder::new(), parquet_with(ids(100), pages_of(10)));
    let open = |bytes: &[u8]| {
        let path = folder.put("a.parquet", bytes);
        Parquet::<Ids>::open(path).unwrap().pipeline()
    };
    let mut first = open(&bytes);
    take(&mut first, 55);
    let (saved, rest) = (first.checkpoint(), all(first));
    bytes[4..400].fill(0xff);
    assert_mentions(&error_of(open(&bytes)), &["row 0", "damaged"]);
    let mut second = open(&bytes);
    second.restore(&saved.allow_sample_change()).unwrap();
    assert_eq!(all(second), rest);
}

#[test]
fn the_limit_is_on_a_page_and_not_on_a_row_group() {
    let folder = Folder::new();
    let path = folder.put("a.parquet", blobs(100));
    let open = |limit| {
        let rows = Parquet::open(&path).unwrap().max_record_bytes(limit);
        rows.pipeline().map(number)
    };
    assert_eq!(all(open(40_000)), list(0..100));
    assert_mentions(&error_of(open(30_000)), &["a page", "max_record_bytes"]);
}

#[test]
fn a_footer_that_miscounts_the_rows_is_an_error() {
    let (folder, bytes) = (Folder::new(), parquet_with(ids(40), pages_of(7)));
    let footer_len = u32::from_le_bytes(*bytes[bytes.len() - 8..].first_chunk().unwrap());
    let pages = &bytes[..bytes.len() - 8 - footer_len as usize];
    let footer = ParquetMetaDataReader::new().parse_and_finish(&Bytes::from(bytes.clone()));
    let footer = footer.unwrap();
    let error = |bytes: &[u8]| {
        let rows = Parquet::<Ids>::open(folder.put("a.parquet", bytes)).unwrap();
        error_of(rows.pipeline().skip_errors(9))
    };
    for (rows, cause) in [(36, "more rows than"), (44, "fewer rows than")] {
        let group = footer.row_group(0).clone().into_builder();
        let group = group.set_num_rows(rows).build().unwrap();
        let wrong = footer.clone().into_builder().set_row_groups(vec![group]);
        let mut bytes = pages.to_vec();
        parquet::file::metadata::ParquetMetaDataWriter::new(&mut bytes, &wrong.build())
            .finish()
            .unwrap();
        assert_mentions(&error(&bytes), &["a.parquet", cause]);
    }
    // In Thrift, the file's total of 40 comes just before the list of its one row group.
    let total = memchr::memmem::find(&bytes[pages.len()..], &[0x16, 2 * 40, 0x19, 0x1c]);
    let mut wrong = bytes.clone();
    wrong[pages.len() + total.unwrap() + 1] = 2 * 44;
    assert_mentions(&error(&wrong), &["says 44 rows", "have 40"]);
}

#[test]
fn nesting_is_read_up_to_the_limit_and_refused_beyond_it() {
    use parquet::data_type::Int32Type;
    use parquet::file::writer::SerializedFileWriter;

    let write = |depth: usize| {
        let (open, close) = ("required group a {".repeat(depth - 1), "}".repeat(depth));
        let schema = format!("message m {{ {open} required int32 a; {close}");
        let schema = parquet::schema::parser::parse_message_type(&schema).unwrap();
        let mut file =
            SerializedFileWriter::new(Vec::new(), schema.into(), Arc::default()).unwrap();
        let mut group = file.next_row_group().unwrap();
        let mut column = group.next_column().unwrap().unwrap();
        (column.typed::<Int32Type>().write_batch(&[7], None, None)).unwrap();
        column.close().unwrap();
        group.close().unwrap();
        file.into_inner().unwrap()
    };
    let folder = Folder::new();
    let open = |depth| {
        let writer = std::thread::Builder::new().stack_size(64 << 20);
        let bytes = writer.spawn(move || write(depth)).unwrap().join().unwrap();
        let rows = Parquet::<serde_json::Value>::open(folder.put("a", bytes));
        rows.unwrap().pipeline()
    };
    assert_eq!(all(open(64))[0].pointer(&"/a".repeat(64)), Some(&7.into()));
    for depth in [65, 1500] {
        assert_mentions(&error_of(open(depth)), &["nesting limit of 64"]);
    }
}

#[test]
fn each_copy_of_a_dictionary_value_counts_against_the_read_ahead() {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    static DECODED: AtomicUsize = AtomicUsize::new(0);
    #[derive(serde::Deserialize)]
    #[serde(from = "Blob")]
    struct Counted;
    impl From<Blob> for Counted {
        fn from(_: Blob) -> Self {
            DECODED.fetch_add(1, Relaxed);
            Self
        }
    }

    let value = column(BinaryArray::from_iter_values([vec![7; 64 << 10]]));
    let blobs = DictionaryArray::new(Int32Array::from(vec![0; 4096]), value);
    let layout = pages_of(4096).set_dictionary_enabled(true);
    let folder = Folder::new();
    let path = folder.put("a", parquet_with(vec![("blob", column(blobs))], layout));
    take(&mut Parquet::<Counted>::open(path).unwrap().pipeline(), 1);
    // One batch, which is 32 MiB of copies, fills the read-ahead many times over.
    assert!(DECODED.load(Relaxed) <= 512, "{DECODED:?}");
}
