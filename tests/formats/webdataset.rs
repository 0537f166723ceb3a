//! Tar shards.

use feedrail::formats::{Sample, WebDataset};
use feedrail::{Bytes, ErrorKind};

use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;
use crate::samples::*;

pub fn outline(sample: Sample) -> String {
    let fields = sample
        .fields()
        .map(|(name, bytes)| format!(" {name}={}", String::from_utf8_lossy(bytes)));
    format!("{}{}", sample.key(), String::from_iter(fields))
}

fn read(bytes: Vec<u8>) -> Vec<String> {
    let folder = Folder::new();
    let path = folder.put("a.tar", bytes);
    assert_resumes_everywhere(|| WebDataset::open(&path).unwrap().pipeline().map(outline))
}

#[test]
fn members_are_grouped_by_key() {
    let names = "d/._a.jpg d/a.jpg d/._a.cls d/a.cls README __meta__/x.json d.v1/a.seg.PNG d/b.txt";
    let shard = tar(names.split(' ').zip((0..).map(|n| n.to_string())));
    assert_eq!(
        read(shard.clone()),
        ["d/a jpg=1 cls=3", "d.v1/a seg.png=6", "d/b txt=7"]
    );
    assert_eq!(
        read(gzip([shard, tar([("z.x", "8")])].concat())).len(),
        4,
        "archives joined with cat"
    );
}

#[test]
fn ustar_gnu_and_pax_give_the_same_samples() {
    let name = format!("{}/{}.txt", "d".repeat(90), "f".repeat(90));
    let build = |is_pax: bool| {
        let mut archive = tar::Builder::new(Vec::new());
        let (mut link, mut file) = (tar::Header::new_ustar(), tar::Header::new_ustar());
        link.set_entry_type(tar::EntryType::Symlink);
        link.set_size(0);
        archive.append_link(&mut link, "link", "elsewhere").unwrap();
        if is_pax {
            archive
                .append_pax_extensions([("mtime", &b"1.5"[..]), ("path", name.as_bytes())])
                .unwrap();
        }
        file.set_size(2);
        archive
            .append_data(&mut file, if is_pax { "short" } else { &name }, &b"hi"[..])
            .unwrap();
        archive.into_inner().unwrap()
    };
    for shard in [build(false), build(true), tar([(&name, "hi")])] {
        assert_eq!(read(shard), [name.replace(".txt", " txt=hi")]);
    }
}

#[test]
fn fields_decode_into_a_struct_and_faults_name_the_key() {
    #[derive(Debug, PartialEq, serde::Deserialize)]
    struct Photo {
        jpg: Bytes,
        cls: u8,
        json: Vec<u8>,
    }
    let folder = Folder::new();
    let good = [
        ("a.jpg", &b"\xff"[..]),
        ("a.cls", b"7\n"),
        ("a.json", b"[1]"),
    ];
    let bad = [
        ("b.jpg", &b""[..]),
        ("c.x", b""),
        ("c.X", b""),
        ("d.big", &[0; 2000]),
        ("d.x", b""),
    ];
    let path = folder.put("a.tar", tar(bad.into_iter().chain(good)));
    let open = || {
        WebDataset::open(&path)
            .unwrap()
            .max_record_bytes(1000)
            .pipeline()
            .try_map(|sample| sample.decode::<Photo>())
    };
    assert_mentions(
        &error_of(open()),
        &["a.tar, key \"b\"", "`cls`", "[\"jpg\"]", "tar --sort=name"],
    );
    assert_mentions(&error_of(open().skip_errors(1)), &["key \"c\"", "twice"]);
    assert_mentions(
        &error_of(open().skip_errors(2)),
        &["key \"d\"", "2000 bytes"],
    );
    assert_eq!(
        all(open().skip_errors(3)),
        [Photo {
            jpg: Bytes::from_static(b"\xff"),
            cls: 7,
            json: vec![1]
        }]
    );
}

#[test]
fn a_size_that_is_only_claimed_is_not_allocated() {
    let folder = Folder::new();
    for (size, cause) in [(1 << 50, "max_record_bytes"), (1 << 30, "cut short")] {
        let mut header = tar::Header::new_gnu();
        header.set_path("a.jpg").unwrap();
        header.set_size(size);
        header.set_cksum();
        assert_mentions(
            &error_of(
                WebDataset::open(folder.put("a.tar", header.as_bytes()))
                    .unwrap()
                    .pipeline(),
            ),
            &[cause],
        );
    }
}

#[test]
fn a_cut_can_be_skipped_but_damage_that_hides_samples_cannot() {
    let (folder, mut shard) = (
        Folder::new(),
        tar([("a.x", "1"), ("b.x", "2"), ("c.x", "3")]),
    );
    folder.put("0.tar", &shard[..2560]);
    folder.put("1.tar", &shard);
    let open = || {
        WebDataset::open(folder.path())
            .unwrap()
            .pipeline()
            .skip_errors(1)
            .map(outline)
    };
    assert_eq!(
        assert_resumes_everywhere(open),
        ["a x=1", "b x=2", "a x=1", "b x=2", "c x=3"]
    );
    shard[1030] ^= 1;
    folder.put("0.tar", shard);
    let error = error_of(open());
    assert_eq!(
        (error.kind(), error.place().unwrap().offset()),
        (ErrorKind::Source, Some(1024))
    );
}

#[test]
fn a_field_that_is_named_json_is_parsed_for_a_type_that_takes_anything() {
    use serde_json::{Value, json};
    let (folder, text) = (Folder::new(), br#"{"n": 1}"#.to_vec());
    let members = [
        ("a.json", text.clone()),
        ("a.meta.json.gz", gzip(&text)),
        ("a.txt", text),
    ];
    let shard = WebDataset::open(folder.put("a.tar", tar(members))).unwrap();
    let sample = all(shard.pipeline()).remove(0);
    assert_eq!(
        sample.decode::<Value>().unwrap(),
        json!({ "json": { "n": 1 }, "meta.json.gz": { "n": 1 }, "txt": "{\"n\": 1}" })
    );
    let (as_text, _, _) = sample.decode::<(String, Value, Value)>().unwrap();
    assert_eq!(as_text, "{\"n\": 1}");
}
