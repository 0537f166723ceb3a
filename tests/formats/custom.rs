//! A user's own format.

use std::io::{self, BufRead};

use feedrail::formats::{Custom, RecordFormat};
use feedrail::prelude::*;
use feedrail::{BoxError, ErrorKind};

use crate::cargo::{example, failed, succeeded};
use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;
use crate::samples::*;

/// After the header `W`, each word stands behind a byte that gives its length.
#[derive(Default)]
struct Words {
    shouts: bool,
}

impl RecordFormat for Words {
    type Item = String;

    const NAME: &str = "words";
    const EXTENSIONS: &[&str] = &["words"];

    fn skip_header(&self, input: &mut dyn BufRead) -> io::Result<()> {
        input.read_exact(&mut [0])
    }

    fn read(&self, input: &mut dyn BufRead, record: &mut Vec<u8>) -> io::Result<()> {
        let mut len = [0];
        input.read_exact(&mut len)?;
        record.resize(len[0].into(), 0);
        input.read_exact(record)
    }

    fn decode(&self, record: &[u8]) -> Result<String, BoxError> {
        let word = str::from_utf8(record)?;
        assert_ne!(word, "boom");
        Ok(if self.shouts {
            word.to_uppercase()
        } else {
            word.to_owned()
        })
    }
}

#[test]
fn a_format_gets_folders_compression_lanes_checkpoints_and_an_index() {
    let folder = Folder::new();
    let plain = folder.put("a.words", b"W\x01a\x00\x02bc");
    folder.put("b.words.gz", gzip(b"W\x01d\x01e"));
    folder.put("c.words", "");
    folder.put("README.md", "Words");
    let words = Custom::<Words>::open(folder.path()).unwrap();
    let order = assert_resumes_everywhere(|| words.clone().interleave(2).pipeline());
    assert_eq!(order, ["a", "d", "", "e", "bc"]);
    let lanes = lanes_of(2)
        .into_iter()
        .flat_map(|lane| all(words.clone().blocks().lane(lane).pipeline()));
    assert_eq!(lanes.map(|word| word.len() + 1).sum::<usize>(), 10);

    let shouted = Custom::open(plain)
        .unwrap()
        .with_format(Words { shouts: true });
    assert_eq!(all(shouted.indexed().unwrap().pipeline()), ["A", "", "BC"]);
}

#[test]
fn faults_come_after_the_good_records_with_their_offsets() {
    let folder = Folder::new();
    let cases: [(&[u8], _, _); 4] = [
        (b"\x01\xff\x01b", ErrorKind::BadSample, "utf-8"),
        (b"\x05cut", ErrorKind::BadSample, "cut short"),
        (b"\x09too large", ErrorKind::Source, "over 8 bytes"),
        (b"\x04boom", ErrorKind::Panic, "boom"),
    ];
    for (bytes, kind, cause) in cases {
        let words =
            Custom::<Words>::open(folder.put("a.words", [b"W\x01a", bytes].concat())).unwrap();
        let (good, error) = until_error(&mut words.max_record_bytes(8).pipeline());
        assert_eq!((good, error.kind()), (vec!["a".to_owned()], kind));
        assert_mentions(&error, &[cause, "a.words"]);
        assert!(kind == ErrorKind::Panic || error.place().unwrap().offset() == Some(3));
    }
}

#[test]
fn the_tfrecord_example_reads_what_tensorflow_wrote() {
    let run = |path: &std::path::Path| example("tfrecord").arg(path).output().unwrap();
    let expected = String::from_iter((0..40).map(|n| format!("{n:02x}").repeat(n) + "\n"));
    assert_eq!(succeeded(run(&fixture(""))), expected);

    let (folder, mut bytes) = (
        Folder::new(),
        std::fs::read(fixture("train.tfrecord-00000-of-00001")).unwrap(),
    );
    assert_eq!(
        succeeded(run(&folder.put("a.tfrecord.gz", gzip(&bytes)))),
        expected
    );
    bytes[28] ^= 1;
    assert_mentions(
        &failed(run(&folder.put("a.tfrecord", bytes))),
        &["checksum", "offset 16"],
    );
}
