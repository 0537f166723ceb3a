//! Tar shards that are unsorted, or that hold links or gzipped members.

use feedrail::formats::{Sample, WebDataset};
use feedrail::prelude::*;
use feedrail::{ErrorKind, Rng};
use tar::EntryType;

use crate::common::child::{child, child_case, passes};
use crate::common::effort::{offsets, rounds};
use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;
use crate::samples::*;
use crate::webdataset::outline;

/// A member written as `name>target` is a link of the given kind, and any other holds `x`.
fn tar_with_links(members: &str, kind: EntryType) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for member in members.split(' ') {
        let mut header = tar::Header::new_gnu();
        header.set_size(u64::from(!member.contains('>')));
        match member.split_once('>') {
            Some((name, target)) => {
                header.set_entry_type(kind);
                archive.append_link(&mut header, name, target).unwrap();
            }
            None => archive.append_data(&mut header, member, &b"x"[..]).unwrap(),
        }
    }
    archive.into_inner().unwrap()
}

#[test]
fn a_sample_with_a_link_is_a_bad_one() {
    let (folder, far) = (Folder::new(), format!("{}/0.jpg", "d".repeat(120)));
    let members = format!(
        "0.cls 0.jpg 1.cls>0.cls 1.jpg 2.cls>0.cls 2.jpg>0.jpg 3.cls 3.jpg>{far} latest>0 4.cls"
    );
    for kind in [EntryType::Link, EntryType::Symlink] {
        let path = folder.put("a.tar", tar_with_links(&members, kind));
        let shard = WebDataset::open(&path).unwrap();
        let error = error_of(shard.clone().pipeline());
        assert_mentions(
            &error,
            &["\"1.cls\" is a link to \"0.cls\"", "--hard-dereference"],
        );
        assert_eq!(error.kind(), ErrorKind::BadSample);
        let good = || shard.clone().pipeline().skip_errors(3).map(outline);
        assert_eq!(
            assert_resumes_everywhere(good),
            ["0 cls=x jpg=x", "4 cls=x"]
        );

        let mut shuffled = shard.clone().shuffle().pipeline().skip_errors(3);
        assert_eq!((drain(&mut shuffled).len(), shuffled.bad_samples()), (2, 3));
        let indexed = shard.indexed().unwrap();
        assert_eq!(indexed.len(), 5);
        assert_mentions(&indexed.load(3).unwrap_err(), &[&far]);
    }
}

#[test]
fn a_shard_of_files_with_no_key_is_a_bad_sample() {
    let folder = Folder::new();
    folder.put("a.tar", tar([("images/0001", "x"), ("images/0002", "x")]));
    folder.put("b.tar", tar([("README", ""), ("0.jpg", "x")]));
    let shards = WebDataset::open(folder.path()).unwrap();
    let shuffled = shards.clone().shuffle();
    for order in [
        shards.clone(),
        shuffled.clone(),
        shuffled.shard(Rank::default()),
    ] {
        let error = error_of(order.clone().pipeline());
        assert_mentions(
            &error,
            &["a.tar", "images/0001", "key.field", "skip_errors"],
        );
        assert_eq!(
            all(order.pipeline().skip_errors(1).map(outline)),
            ["0 jpg=x"]
        );
    }
    assert_mentions(
        &shards.indexed().unwrap().load(0).unwrap_err(),
        &["key.field"],
    );
}

#[test]
fn an_empty_shard_raises_a_warning() {
    // A process keeps only 20 warnings of a kind, which other tests could use up.
    if child_case().is_none() {
        return drop(passes(&mut child("alone")));
    }
    let folder = Folder::new();
    let empty = WebDataset::open(folder.put("b.tar", vec![0; 1024])).unwrap();
    assert_eq!(all(empty.pipeline()), []);
    assert!(warned(&["b.tar", "holds no sample"]));
    let shard = WebDataset::open(folder.put("one.tar", tar([("0.jpg", "")]))).unwrap();
    assert_resumes_everywhere(|| shard.clone().pipeline());
    let other_rank = shard.shard_exactly_once(Rank::new(1, 2).unwrap());
    assert_eq!(all(other_rank.pipeline()), []);
    assert!(!warned(&["one.tar"]));
}

/// So many images of `bytes`, and then the captions of the first few.
fn unsorted(images: usize, bytes: usize, captions: usize) -> Vec<u8> {
    let images = (0..images).map(|n| (format!("{n}.jpg"), vec![1; bytes]));
    tar(images.chain((0..captions).map(|n| (format!("{n}.txt"), vec![]))))
}

#[track_caller]
fn assert_split(error: feedrail::Error) {
    assert_mentions(&error, &["a.tar", "--sort=name", "as_written"]);
    assert_ne!(error.kind(), ErrorKind::BadSample);
}

#[test]
fn an_unsorted_shard_is_an_error_however_it_is_read() {
    let (folder, bytes) = (Folder::new(), unsorted(200, 1, 200));
    let shard = WebDataset::open(folder.put("a.tar", &bytes)).unwrap();
    let gzipped = WebDataset::open(folder.put("a.tar.gz", gzip(&bytes))).unwrap();
    for shard in [shard.clone(), gzipped] {
        for order in [
            shard.clone(),
            shard.clone().shuffle(),
            shard.clone().shard(Rank::default()),
            shard.clone().shard_exactly_once(Rank::new(1, 2).unwrap()),
        ] {
            assert_split(error_of(order.pipeline().skip_errors(999)));
        }
        assert_eq!(all(shard.as_written().pipeline()).len(), 400);
    }
    assert_split(shard.indexed().unwrap_err());
}

#[test]
fn a_key_is_noticed_however_late_it_comes_back_and_in_whichever_block() {
    let folder = Folder::new();
    let long = WebDataset::open(folder.put("a.tar", unsorted(15_000, 0, 50))).unwrap();
    assert_split(error_of(long.pipeline()));
    // This is too large to be counted first, and no block has both files of a key.
    let large = WebDataset::open(folder.put("a.tar", unsorted(600, 60_000, 50))).unwrap();
    let error = error_of(large.shuffle().window_bytes(1 << 20).pipeline());
    assert_mentions(&error, &["shard(rank)"]);
    assert_split(error);
}

#[test]
fn a_shard_is_refused_exactly_if_runs_of_one_key_have_other_fields() {
    let (folder, mut outcomes) = (Folder::new(), [0, 0]);
    for seed in 0..rounds(600) {
        let mut rng = Rng::new(seed);
        let mut runs = Vec::from_iter((0..5).map(|_| (rng.range(0..5), rng.range(0..4usize))));
        runs.dedup_by_key(|run| run.0);
        let fields = [&["a", "b"][..], &["b", "a"], &["a"], &["b"]];
        let names = (runs.iter()).flat_map(|&(key, set)| {
            fields[set]
                .iter()
                .map(move |to| (format!("{key}.{to}"), ""))
        });
        let shard = WebDataset::open(folder.put("a.tar", tar(names))).unwrap();
        let is_split =
            (runs.iter()).any(|a| runs.iter().any(|b| a.0 == b.0 && a.1.max(1) != b.1.max(1)));
        outcomes[usize::from(is_split)] += 1;
        match is_split {
            true => assert_split(error_of(shard.pipeline())),
            false => assert_eq!(
                all(shard.shuffle().epochs(2).pipeline()).len(),
                2 * runs.len()
            ),
        }
    }
    assert!(!outcomes.contains(&0), "{outcomes:?}");
}

#[derive(Debug, PartialEq, serde::Deserialize)]
struct Captioned {
    #[serde(rename = "json.gz")]
    json: Vec<u8>,
    #[serde(rename = "txt.gz")]
    txt: String,
    cls: u8,
}

fn sample_of(json: &[u8], limit: usize) -> Sample {
    let folder = Folder::new();
    let members = [
        ("0.json.gz", json.to_vec()),
        ("0.txt.GZ", [gzip("a "), gzip("cat")].concat()),
        ("0.cls", b"7".to_vec()),
    ];
    let shard = WebDataset::open(folder.put("a.tar", tar(members))).unwrap();
    all(shard.max_record_bytes(limit).pipeline()).remove(0)
}

#[test]
fn gzipped_members_are_unpacked_when_they_are_decoded() {
    let json = gzip("[1, 2]");
    let sample = sample_of(&json, 999);
    let expected = Captioned {
        json: vec![1, 2],
        txt: "a cat".to_owned(),
        cls: 7,
    };
    assert_eq!(sample.decode::<Captioned>().unwrap(), expected);
    assert_eq!(sample.field("json.gz").unwrap()[..], json);

    let (folder, array) = (Folder::new(), npy(1, "'|u1'", false, "(2,)", &[8, 9]));
    let shard = WebDataset::open(folder.put("a.tar", tar([("0.npy.gz", gzip(array))])));
    let sample = all(shard.unwrap().pipeline()).remove(0);
    assert_eq!(*sample.array::<u8>("npy.gz").unwrap(), [8, 9]);
}

#[test]
fn a_gzipped_member_that_is_cut_or_unpacks_too_far_is_a_bad_sample() {
    let fault = |json: &[u8], limit| sample_of(json, limit).decode::<Captioned>().unwrap_err();
    let json = gzip(format!("{:<999}", "[1]"));
    for end in offsets(0..json.len()) {
        let error = fault(&json[..end], 9999);
        assert_mentions(&error, &["key \"0\"", "`json.gz`", "gzip"]);
        assert_eq!(error.kind(), ErrorKind::BadSample);
    }
    assert_mentions(&fault(&json, 998), &["`json.gz`", "max_record_bytes"]);
    assert_mentions(&fault(&json, 1003), &["`txt.gz`", "max_record_bytes"]);
    assert!(sample_of(&json, 1004).decode::<Captioned>().is_ok());
}
