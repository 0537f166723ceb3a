//! What a shuffle of one large, sorted file gives and costs, alone, in lanes and on ranks. It needs
//! Linux, and room for `FEEDRAIL_BENCH_GB` gigabytes in the temporary folder.
//!
//! The default size is ten windows. Records have 1 kB, and tar samples 100 kB, so an epoch has
//! about 10,000 batches, or 105 in tar. The CSV has line breaks in quotes, the Parquet is one row
//! group with pages of 2 MB, and Arrow's batches have 1 MB. Lanes run three passes, the eight ranks
//! share one process, and "remote" is a loopback HTTP server. What ranks read leaves out the scan
//! that counts the records in the first run. Lanes' figures include the window that they have read
//! ahead.
//!
//! A batch has fewest classes where a window has fewest blocks. These pages, batches and samples
//! are so large that a window holds about 128, and one of 64 lanes holds two.
//!
//! An Arrow stream has no index, so finding its batches takes a request for each, which is already
//! 1.05 a MiB here. This Parquet's pages differ in rows, and blocks follow its page index. Without
//! one, a block would be four pages long and read a fifth, and the window would grow to 1 GiB.

#[path = "../tests/formats/samples.rs"]
mod samples;
#[path = "../tests/formats/server.rs"]
mod server;
mod support;

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use arrow_array::{Int64Array, RecordBatch, StringArray};
use feedrail::formats::{Arrow, Csv, Format, JsonLines, Parquet, Shards, WebDataset};
use feedrail::prelude::*;
use feedrail::{BoxError, BoxPipeline, Rng};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use samples::{Folder, column};
use server::{Reply, Server};

type Result<T = ()> = std::result::Result<T, BoxError>;

const FORMATS: [&str; 5] = ["jsonl", "csv", "tar", "parquet", "arrow"];
const WAYS: [&str; 5] = ["alone", "8 lanes", "64 lanes", "8 ranks", "remote"];
const BATCH: usize = 256;
/// Lanes read ahead into their next pass, which would count for too much against a single one.
const LANE_PASSES: u64 = 3;

#[derive(serde::Deserialize)]
struct Row {
    n: u64,
    text: String,
}

/// The length of a record's text. A tar sample is as large as a photo.
fn text_len(format: &str) -> usize {
    if format == "tar" { 100_000 } else { 1000 }
}

fn write(path: &Path, format: &str, rows: u64) -> Result {
    let (mut out, mut rng) = (BufWriter::new(File::create(path)?), Rng::new(0));
    let letters = String::from_iter((0..1 << 20).map(|_| char::from(rng.range(b'a'..=b'z'))));
    let text = |n: u64| &letters[(n * 7919 % 900_000) as usize..][..text_len(format)];
    let mut batches = (0..rows).step_by(1000).map(|first| {
        let rows = first..rows.min(first + 1000);
        let numbers = column(Int64Array::from_iter_values(rows.clone().map(|n| n as i64)));
        let texts = column(StringArray::from_iter_values(rows.map(text)));
        RecordBatch::try_from_iter([("n", numbers), ("text", texts)]).unwrap()
    });
    match format {
        "jsonl" => {
            (0..rows).try_for_each(|n| writeln!(out, r#"{{"n":{n},"text":"{}"}}"#, text(n)))?
        }
        "csv" => {
            writeln!(out, "n,text")?;
            (0..rows).try_for_each(|n| writeln!(out, "{n},\"{}\n\"", text(n)))?;
        }
        "tar" => {
            for n in 0..rows {
                let sample = samples::tar([
                    (format!("{n}.text"), text(n)),
                    (format!("{n}.n"), &n.to_string()),
                ]);
                out.write_all(&sample[..sample.len() - if n + 1 < rows { 1024 } else { 0 }])?;
            }
        }
        // One row group of pages of a MiB.
        "parquet" => {
            let schema = batches.clone().next().ok_or("no rows")?.schema();
            let properties = WriterProperties::builder()
                .set_max_row_group_row_count(None)
                .set_statistics_enabled(EnabledStatistics::Chunk);
            let mut writer = ArrowWriter::try_new(&mut out, schema, Some(properties.build()))?;
            batches.try_for_each(|batch| writer.write(&batch))?;
            writer.close()?;
        }
        _ => {
            let schema = batches.clone().next().ok_or("no rows")?.schema();
            let mut writer = arrow_ipc::writer::StreamWriter::try_new(&mut out, &schema)?;
            batches.try_for_each(|batch| writer.write(&batch))?;
            writer.finish()?;
        }
    }
    Ok(out.into_inner()?.sync_all()?)
}

/// A number from one of the process's files in `/proc`.
fn own(file: &str, field: &str) -> Result<u64> {
    let text = std::fs::read_to_string(format!("/proc/self/{file}"))?;
    let line = text.lines().find_map(|line| line.strip_prefix(field));
    Ok(line
        .ok_or("no such field")?
        .trim_end_matches("kB")
        .trim()
        .parse()?)
}

/// For each rank, its batches of one epoch's worth.
fn ranks<F: Format + Clone>(
    files: Shards<F>,
    way: &str,
    rows: u64,
    decode: fn(F::Item) -> Row,
) -> Result<Vec<BoxPipeline<Vec<u64>>>> {
    let number = move |item| {
        let row = decode(item);
        std::hint::black_box(row.text);
        row.n
    };
    let (files, count) = (files.shuffle(), way.split(' ').next().unwrap_or("").parse());
    let read = |files: Shards<F>| files.pipeline().map(number);
    match count {
        Ok(count) if way.ends_with("lanes") => {
            let lanes = feedrail::lanes(count, Rank::default(), |lane| {
                feedrail::ok(read(files.clone().lane(lane)))
            })?;
            Ok(vec![lanes.take(LANE_PASSES * rows).batch(BATCH).boxed()])
        }
        Ok(count) => {
            let rank = |index| {
                Ok(read(files.clone().shard(Rank::new(index, count)?))
                    .batch(BATCH / count)
                    .boxed())
            };
            (0..count).map(rank).collect()
        }
        Err(_) => Ok(vec![read(files).batch(BATCH).boxed()]),
    }
}

/// Serves `path` from a loopback server.
fn serve(path: &Path) -> Result<Server> {
    let (file, size) = (File::open(path)?, path.metadata()?.len() as usize);
    Ok(Server::start(move |request| {
        let Some(range) = request.range() else {
            return Reply::status(403);
        };
        let mut bytes = vec![0; range.end.min(size) - range.start];
        file.read_exact_at(&mut bytes, range.start as u64).unwrap();
        let span = format!(
            "bytes {}-{}/{size}",
            range.start,
            range.start + bytes.len() - 1
        );
        Reply::new(206, bytes)
            .header("content-range", span)
            .header("etag", "\"1\"")
    }))
}

fn measure(path: &Path, format: &str, way: &str, rows: u64) -> Result {
    let server = (way == "remote").then(|| serve(path)).transpose()?;
    let url = server
        .as_ref()
        .map(|server| PathBuf::from(format!("{}/a.{format}", server.url)));
    let (files, began) = (url.as_deref().unwrap_or(path), Instant::now());
    let mut ranks = match format {
        "jsonl" => ranks(JsonLines::open(files)?, way, rows, |row| row),
        "csv" => ranks(Csv::open(files)?, way, rows, |row| row),
        "tar" => ranks(WebDataset::open(files)?, way, rows, |sample| {
            sample.decode().unwrap()
        }),
        "parquet" => ranks(Parquet::open(files)?, way, rows, |row| row),
        _ => ranks(Arrow::open(files)?, way, rows, |row| row),
    }?;
    let (built, read_before) = (began.elapsed(), own("io", "rchar:")?);
    let (mut classes, mut first) = (Vec::new(), None);
    while let Some(batch) = ranks
        .iter_mut()
        .map(Pipeline::blocking_next)
        .collect::<Option<feedrail::Result<Vec<_>>>>()
    {
        first.get_or_insert(began.elapsed() - built);
        let batch = batch?.concat();
        if batch.len() == BATCH {
            classes.push(HashSet::<u64>::from_iter(batch.iter().map(|n| n * 100 / rows)).len());
        }
    }
    let passes = if way.ends_with("lanes") {
        LANE_PASSES
    } else {
        1
    };
    let (size, seconds) = (
        (passes * path.metadata()?.len()) as f64,
        (began.elapsed() - built).as_secs_f64(),
    );
    let requests =
        server.map(|server| server.take_requests().len() as f64 / size * f64::from(1 << 20));
    println!(
        "# {format}, {way}: {} to {} classes, mean {}; built in {} ms, first batch {} ms; {:.0} MB/s; read {:.2} times; {} MiB{}",
        classes.iter().min().ok_or("no batch")?,
        classes.iter().max().ok_or("no batch")?,
        classes.iter().sum::<usize>() / classes.len(),
        built.as_millis(),
        first.ok_or("no batch")?.as_millis(),
        size / seconds / 1e6,
        (own("io", "rchar:")? - read_before) as f64 / size,
        own("status", "VmHWM:")? >> 10,
        requests.map_or(String::new(), |each| format!("; {each:.2} requests a MiB")),
    );
    Ok(())
}

fn many_files() -> Result {
    let folder = Folder::new();
    (0..100_000).for_each(|n| drop(folder.put(format!("{n}.jsonl"), "1\n".repeat(200))));
    let (files, began) = (
        JsonLines::<u8>::open(folder.path())?.shuffle(),
        Instant::now(),
    );
    let mut lanes = feedrail::lanes(410, Rank::default(), |lane| {
        feedrail::ok(files.clone().lane(lane).pipeline())
    })?;
    lanes.start()?;
    let built = began.elapsed();
    lanes.blocking_next().ok_or("no record")??;
    println!(
        "# 410 lanes over 100,000 files: built in {built:.2?}, first record after {:.2?}",
        began.elapsed()
    );
    Ok(())
}

fn main() -> Result {
    // Each case runs in a process of its own, which has its own peak and an empty cache.
    if let [_, flag, path, format, way, rows] = &Vec::from_iter(std::env::args())[..]
        && flag == "--case"
    {
        return measure(path.as_ref(), format, way, rows.parse()?);
    }
    let gigabytes: f64 = std::env::var("FEEDRAIL_BENCH_GB").map_or(Ok(2.7), |text| text.parse())?;
    for format in FORMATS {
        let ways = Vec::from_iter(
            WAYS.iter()
                .filter(|way| support::is_selected(&format!("{format}, {way}"))),
        );
        let (folder, rows) = (
            Folder::new(),
            (gigabytes * 1e9) as u64 / text_len(format) as u64,
        );
        let path = folder.path().join(format!("a.{format}"));
        if !ways.is_empty() {
            write(&path, format, rows)?;
        }
        for way in ways {
            let (mut case, cache) = (Command::new(std::env::current_exe()?), Folder::new());
            case.env("XDG_CACHE_HOME", cache.path())
                .arg("--case")
                .arg(&path);
            assert!(
                case.args([format, way, &rows.to_string()])
                    .status()?
                    .success()
            );
        }
    }
    if support::is_selected("many files") {
        many_files()?;
    }
    Ok(())
}
