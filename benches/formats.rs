//! Each streamed format beside a bare, single-threaded loop over the same crate.
//!
//! The S3 case runs under `.ci/s3`.
//!
//! Records are about 400 bytes with two strings, and tar members 110 kB.
//!
//! A string that a worker allocates and the consumer frees takes glibc's slow path, on memory that
//! the other core touched last. So the consumer decodes many of the records itself, and is then the
//! limit. For a Parquet row, a profile gives it about 510 ns: 130 in serde, 120 in the pipeline, and
//! 95 in waiting for what the other core has unpacked. Snappy takes 260 ns on both sides.

#[path = "../tests/formats/proxy.rs"]
mod proxy;
#[path = "../tests/formats/samples.rs"]
mod samples;
mod support;

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Int64Array, StringArray};
use feedrail::Rng;
use feedrail::formats::object_store::ObjectStoreExt;
use feedrail::formats::{
    Array, Csv, Files, JsonLines, Parquet, TextLines, TokenWidth, Tokens, WebDataset,
};
use feedrail::prelude::*;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde::{Deserialize, Serialize};

use proxy::{Fault, Proxy};
use samples::Folder;
use support::{compare, is_selected};

const SHARDS: usize = 8;
const ROWS: usize = 40_000;
const PHOTOS: usize = 200;

#[derive(Serialize, Deserialize)]
struct Review {
    id: i64,
    stars: i64,
    title: String,
    text: String,
}

impl Review {
    fn checksum(self) -> u64 {
        (self.id + self.stars) as u64 + (self.title.len() + self.text.len()) as u64
    }
}

fn reviews() -> Vec<Review> {
    let mut rng = Rng::new(0);
    let mut words = |count: usize| {
        let word = |_| {
            [
                "the ",
                "good, ",
                "\"so\" ",
                "café ",
                "a ",
                "delivery ",
                "never ",
                "again. ",
            ][rng.range(0..8)]
        };
        (0..count).map(word).collect()
    };
    (0..ROWS as i64)
        .map(|id| Review {
            id,
            stars: id % 5,
            title: words(4),
            text: words(60),
        })
        .collect()
}

fn photos() -> Vec<u8> {
    let mut rng = Rng::new(0);
    let mut photo = || Vec::from_iter((0..110_000).map(|_| rng.range(0..16u8)));
    samples::tar((0..PHOTOS).flat_map(|n| {
        [
            (format!("{n}.jpg"), photo()),
            (format!("{n}.cls"), vec![b'7']),
        ]
    }))
}

fn sum<S: Stage>(items: Pipeline<S>, checksum: impl Fn(S::Item) -> u64) -> u64 {
    items.into_iter().map(|item| checksum(item.unwrap())).sum()
}

fn tar_bytes(files: Files) -> u64 {
    let samples = WebDataset::open(files)
        .unwrap()
        .interleave(SHARDS)
        .pipeline();
    sum(samples, |sample| {
        sample.fields().map(|(_, bytes)| bytes.len() as u64).sum()
    })
}

fn bare_tar(reader: impl Read) -> u64 {
    let read = |mut entry: tar::Entry<'_, _>| {
        let mut body = Vec::with_capacity(entry.size() as usize);
        entry.read_to_end(&mut body).unwrap() as u64
    };
    tar::Archive::new(reader)
        .entries()
        .unwrap()
        .map(Result::unwrap)
        .map(read)
        .sum()
}

fn bare_json(mut reader: impl BufRead) -> u64 {
    let (mut line, mut sum) = (String::new(), 0);
    while reader.read_line(&mut line).unwrap() > 0 {
        sum += serde_json::from_str::<Review>(&line).unwrap().checksum();
        line.clear();
    }
    sum
}

fn case(
    name: &str,
    items: usize,
    shard: impl FnOnce() -> Vec<u8>,
    ours: impl Fn(Files) -> u64,
    bare: impl Fn(BufReader<File>) -> u64,
) {
    if is_selected(name) {
        let (folder, shard) = (Folder::new(), shard());
        let paths: Vec<PathBuf> = (0..SHARDS)
            .map(|n| folder.put(n.to_string(), &shard))
            .collect();
        let open = |path| BufReader::with_capacity(64 << 10, File::open(path).unwrap());
        let ours = || ours(Files::from_paths(&paths).unwrap());
        compare(name, (SHARDS * items) as u64, ours, || {
            paths.iter().map(open).map(&bare).sum()
        });
    }
}

fn streams() {
    let lines = || {
        String::from_iter(
            reviews()
                .iter()
                .map(|review| serde_json::to_string(review).unwrap() + "\n"),
        )
        .into_bytes()
    };
    let json = |files| {
        sum(
            JsonLines::open(files)
                .unwrap()
                .interleave(SHARDS)
                .pipeline(),
            Review::checksum,
        )
    };
    let in_order = |files| sum(JsonLines::open(files).unwrap().pipeline(), Review::checksum);
    case("jsonl-in-order", ROWS, lines, in_order, bare_json);
    let gunzip =
        |file| BufReader::with_capacity(64 << 10, flate2::bufread::MultiGzDecoder::new(file));
    case("jsonl", ROWS, lines, json, bare_json);
    case(
        "jsonl-gzip",
        ROWS,
        || samples::gzip(lines()),
        json,
        |file| bare_json(gunzip(file)),
    );
    let unzstd =
        |file| BufReader::with_capacity(64 << 10, zstd::Decoder::with_buffer(file).unwrap());
    case(
        "jsonl-zstd",
        ROWS,
        || samples::zstd(lines()),
        json,
        |file| bare_json(unzstd(file)),
    );

    let text = |files| {
        sum(
            TextLines::open(files)
                .unwrap()
                .interleave(SHARDS)
                .pipeline(),
            |line| line.len() as u64,
        )
    };
    case("text", ROWS, lines, text, |file| {
        file.lines().map(|line| line.unwrap().len() as u64).sum()
    });

    let table = || {
        let mut writer = csv::Writer::from_writer(Vec::new());
        reviews()
            .iter()
            .for_each(|review| writer.serialize(review).unwrap());
        writer.into_inner().unwrap()
    };
    let csv = |files| {
        sum(
            Csv::open(files).unwrap().interleave(SHARDS).pipeline(),
            Review::checksum,
        )
    };
    let bare_csv = |file| {
        csv::Reader::from_reader(file)
            .deserialize()
            .map(Result::unwrap)
            .map(Review::checksum)
            .sum()
    };
    case("csv", ROWS, table, csv, bare_csv);
    let in_order = |files| sum(Csv::open(files).unwrap().pipeline(), Review::checksum);
    case("csv-in-order", ROWS, table, in_order, bare_csv);

    let columns = || {
        let rows = reviews();
        let numbers = |pick: fn(&Review) -> i64| {
            samples::column(Int64Array::from_iter_values(rows.iter().map(pick)))
        };
        let texts = |pick: fn(&Review) -> &String| {
            samples::column(StringArray::from_iter_values(rows.iter().map(pick)))
        };
        let columns = [
            numbers(|row| row.id),
            numbers(|row| row.stars),
            texts(|row| &row.title),
            texts(|row| &row.text),
        ];
        samples::parquet(
            ["id", "stars", "title", "text"]
                .into_iter()
                .zip(columns)
                .collect(),
            10_000,
        )
    };
    let parquet = |files| {
        sum(
            Parquet::open(files).unwrap().interleave(SHARDS).pipeline(),
            Review::checksum,
        )
    };
    case("parquet", ROWS, columns, parquet, |file| {
        let batches = ParquetRecordBatchReaderBuilder::try_new(file.into_inner())
            .unwrap()
            .build()
            .unwrap();
        let rows = batches.flat_map(|batch| {
            let batch = batch.unwrap();
            let number =
                |column: usize, row| batch.column(column).as_primitive::<Int64Type>().value(row);
            let text =
                |column: usize, row| batch.column(column).as_string::<i32>().value(row).into();
            Vec::from_iter((0..batch.num_rows()).map(|row| Review {
                id: number(0, row),
                stars: number(1, row),
                title: text(2, row),
                text: text(3, row),
            }))
        });
        rows.map(Review::checksum).sum()
    });

    case("tar", PHOTOS, photos, tar_bytes, bare_tar);
    case(
        "tar-gzip",
        PHOTOS,
        || samples::gzip(photos()),
        tar_bytes,
        |file| bare_tar(gunzip(file)),
    );
}

fn s3() {
    let Some(server) = std::env::var("FEEDRAIL_S3")
        .ok()
        .filter(|_| is_selected("s3-latency"))
    else {
        return println!("# s3-latency: skipped");
    };
    let connect = |address| proxy::store(address, proxy::KEYS[1], Duration::from_secs(60));
    let (server, shard) = (server.parse().unwrap(), feedrail::Bytes::from(photos()));
    let (store, runtime) = (connect(server), tokio::runtime::Runtime::new().unwrap());
    for n in 0..3 * SHARDS {
        runtime
            .block_on(store.put(&format!("bench/{n}.tar").into(), shard.clone().into()))
            .unwrap();
    }
    let [slow, quick] = [20, 0].map(|ms| {
        let proxy = Proxy::start(server);
        proxy.set(move |_| Fault::Delay(Duration::from_millis(ms)));
        connect(proxy.address)
    });
    let read = |store: &std::sync::Arc<_>| {
        tar_bytes(Files::in_store(std::sync::Arc::clone(store), "bench").unwrap())
    };
    compare(
        "s3-latency",
        (3 * SHARDS * PHOTOS) as u64,
        || read(&slow),
        || read(&quick),
    );
}

fn opening() {
    let folder = Folder::new();
    let array = folder.put(
        "a.npy",
        samples::npy(1, "'|u1'", false, "(1000000, 64)", &vec![0; 64_000_000]),
    );
    let tokens = folder.put("a.bin", [&[1; 398][..], &[0; 2]].concat().repeat(1_000_000));
    let time = |what: &str, open: &dyn Fn() -> usize| {
        let began = Instant::now();
        println!("# opening {} {what}: {:.1?}", open(), began.elapsed());
    };
    time("rows", &|| Array::<u8>::open(&array).unwrap().len());
    let lines = folder.put(
        "a.jsonl",
        format!("\"{}\"\n", "x".repeat(397)).repeat(1_000_000),
    );
    time("lines of 400 bytes, to index them", &|| {
        JsonLines::<String>::open(&lines)
            .unwrap()
            .indexed()
            .unwrap()
            .len()
    });
    time("documents of 200 tokens", &|| {
        Tokens::open(&tokens, TokenWidth::U16)
            .unwrap()
            .documents::<u32>(0)
            .unwrap()
            .len()
    });
}

fn main() {
    streams();
    s3();
    if is_selected("opening") {
        opening();
    }
}
