//! Teaches feedrail a format of its own: TensorFlow's TFRecord. It prints each record in hex.

#[path = "../common/mod.rs"]
mod common;

use std::io::{self, BufRead, Read};

use feedrail::formats::{Custom, RecordFormat};
use feedrail::{BoxError, Rank};

/// A record is its length, that length's checksum, its data, and the data's checksum.
#[derive(Default)]
struct TfRecord;

impl RecordFormat for TfRecord {
    type Item = Vec<u8>;

    const NAME: &str = "TFRecord";
    const EXTENSIONS: &[&str] = &["tfrecord", "tfrecords"];

    fn read(&self, input: &mut dyn BufRead, record: &mut Vec<u8>) -> io::Result<()> {
        let (mut len, mut sum) = ([0; 8], [0; 4]);
        input.read_exact(&mut len)?;
        input.read_exact(&mut sum)?;
        if sum != checksum(&len) {
            return Err(io::Error::other("a length's checksum is wrong"));
        }
        let len = u64::from_le_bytes(len).saturating_add(4);
        match input.take(len).read_to_end(record)? as u64 == len {
            true => Ok(()),
            false => Err(io::ErrorKind::UnexpectedEof.into()),
        }
    }

    /// A trainer would parse its `tf.Example` here, on every core.
    fn decode(&self, record: &[u8]) -> Result<Vec<u8>, BoxError> {
        match record.split_last_chunk() {
            Some((data, &sum)) if sum == checksum(data) => Ok(data.to_vec()),
            _ => Err("the record's checksum is wrong".into()),
        }
    }
}

/// CRC-32C, a bit at a time, and masked as TensorFlow masks it.
fn checksum(bytes: &[u8]) -> [u8; 4] {
    let shift = |crc: u32, _| (crc >> 1) ^ (0x82f6_3b78 * (crc & 1));
    let crc = bytes
        .iter()
        .fold(!0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), shift));
    (!crc)
        .rotate_right(15)
        .wrapping_add(0xa282_ead8)
        .to_le_bytes()
}

/// Prints each record in hex, or those of the rank that the environment names.
#[derive(clap::Parser)]
struct Flags {
    /// A file, a folder, a pattern or a URL. The files may be compressed
    files: std::path::PathBuf,
}

fn main() -> std::process::ExitCode {
    common::report(print(common::flags()))
}

fn print(flags: Flags) -> common::Result {
    let records = Custom::<TfRecord>::open(flags.files)?.shard_exactly_once(Rank::from_env()?);
    for record in records.pipeline() {
        common::say(String::from_iter(
            record?.iter().map(|byte| format!("{byte:02x}")),
        ))?;
    }
    Ok(())
}
