//! Safetensors, `.npz`, and `.npy` members of a tar sample, as Python writes them.

use std::path::PathBuf;

use feedrail::formats::{Array, Arrays, FileFormat, Files, WebDataset};
use feedrail::prelude::*;
use feedrail::{ErrorKind, Rng};
use serde_json::json;

use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;
use crate::megatron::{in_store, made};
use crate::samples::*;

fn named(name: &str) -> PathBuf {
    fixture(&format!("arrays/named/{name}"))
}

fn values<T: feedrail::formats::Number>(array: Array<T>) -> Vec<T> {
    all(array.pipeline().map(|row| row.to_vec())).concat()
}

fn safetensors(header: &str, data: &[u8]) -> Vec<u8> {
    let len = (header.len() as u64).to_le_bytes();
    [&len, header.as_bytes(), data].concat()
}

fn counting() -> Vec<f32> {
    (0..24u8).map(f32::from).collect()
}

#[test]
fn each_container_gives_its_arrays_by_name() {
    let folder = Folder::new();
    let file = |name| (made(&format!("named/{name}")), name);
    for (bytes, name) in [
        file("two.safetensors"),
        file("stored.npz"),
        file("deflated.npz"),
        file("zip64.npz"),
        file("fortran.npz"),
        (zstd(made("named/two.safetensors")), "two.safetensors.zst"),
    ] {
        let format = match name.ends_with(".npz") {
            true => FileFormat::Npz,
            false => FileFormat::Safetensors,
        };
        let local = Files::find(folder.put("a.bin", bytes)).unwrap();
        for files in [local, in_store(&folder, "a.bin")] {
            assert_eq!(files.format().unwrap(), format);
            let arrays = Arrays::open(files.clone()).unwrap();
            let (x, y) = (
                arrays.get::<f32>("x").unwrap(),
                arrays.get::<i8>("y").unwrap(),
            );
            assert_eq!(x.shape(), [4, 2, 3]);
            assert_ne!(x.identity(), y.identity());
            let is_packed = name == "deflated.npz" || name.ends_with(".zst");
            assert_eq!(x.is_in_memory(), is_packed, "{name}");
            assert_eq!(values(x.clone().unmapped()), counting(), "{name}");
            assert_eq!((values(x), values(y)), (counting(), vec![3, -1, 4, 1]));
            for error in [
                Array::<f32>::open(files).unwrap_err(),
                arrays.get::<f32>("z").unwrap_err(),
            ] {
                assert_mentions(&error, &["a.bin", "\"x\"", "\"y\""]);
                assert_eq!(error.kind(), ErrorKind::Config);
            }
        }
    }
}

#[test]
fn an_only_array_needs_no_name() {
    let folder = Folder::new();
    folder.put("a.npz", made("named/one.npz"));
    folder.put("b.safetensors", made("named/one.safetensors"));
    folder.put("config.json", "{}");
    let open = || Array::<i64>::open(folder.path()).unwrap();
    assert_eq!(values(open()), [3, -1, 4, 1].repeat(2));
    // Where a folder has plain arrays too, the program must choose.
    let plain = folder.put("c.npy", npy(1, "'|u1'", false, "(1,)", &[9]));
    assert_mentions(&open().load(0).unwrap_err(), &["a.npz", "*.npy`"]);
    let matched = Array::<i64>::open(folder.path().join("*.npy")).unwrap();
    assert_eq!(values(matched), [9]);
    let error = Arrays::open(plain).unwrap().get::<u8>("x").unwrap_err();
    assert_mentions(&error, &["c.npy", "no name"]);
}

#[test]
fn every_safetensors_type_is_read_or_refused_by_name() {
    let arrays = Arrays::open(named("types.safetensors")).unwrap();
    let names =
        "uint8 int8 uint16 int16 uint32 int32 uint64 int64 float16 bfloat16 float32 float64";
    for name in names.split(' ') {
        assert_eq!(values(arrays.get::<f32>(name).unwrap()), [0.0, 1.0, 96.0]);
    }
    assert_eq!(values(arrays.get::<u8>("bool").unwrap()), [0, 1, 1]);
    let error = |name| arrays.get::<i64>(name).unwrap_err();
    assert_mentions(&error("bfloat16"), &["bf16", "cannot be read as i64"]);
    assert_mentions(&error("float8_e4m3fn"), &["F8_E4M3", "not supported"]);
}

#[test]
fn what_cannot_be_read_is_refused_with_its_cause() {
    let folder = Folder::new();
    let entry = |shape, offsets| {
        format!(r#""x":{{"dtype":"U8","shape":{shape},"data_offsets":{offsets}}}"#)
    };
    let file = |entries: &[String], data| safetensors(&format!("{{{}}}", entries.join(",")), data);
    let two = entry("[2]", "[0,2]");
    let lfs = "version https://git-lfs.github.com/spec/v1\n";
    for (bytes, cause) in [
        (u64::MAX.to_le_bytes().into(), "limit of 100 MB"),
        (99_000_000u64.to_le_bytes().into(), "cut short"),
        (file(&[entry("[3]", "[0,2]")], &[0; 2]), "invalid shape"),
        (file(&[entry("[2]", "[1,3]")], &[0; 3]), "invalid offset"),
        (
            file(&[entry("[9999999999,9999999999]", "[0,2]")], &[]),
            "overflow",
        ),
        (file(std::slice::from_ref(&two), &[0; 3]), "too long"),
        (
            file(&[two, entry("[2]", "[2,4]")], &[0; 4]),
            "invalid offset",
        ),
        (made("foreign/torch"), "torch.save"),
        (lfs.into(), "git lfs pull"),
    ] {
        let arrays = Arrays::open(folder.put("a.safetensors", bytes)).unwrap();
        assert_mentions(
            &arrays.get::<u8>("x").unwrap_err(),
            &["a.safetensors", cause],
        );
    }
    let objects = Arrays::open(named("fortran.npz"))
        .unwrap()
        .get::<u8>("note");
    assert_mentions(&objects.unwrap_err(), &["object"]);
    let within = |bytes| {
        Arrays::open(named("deflated.npz"))
            .unwrap()
            .max_unpacked_bytes(bytes)
    };
    assert_eq!(within(96).get::<f32>("x").unwrap().len(), 4);
    assert_mentions(&within(95).get::<f32>("x").unwrap_err(), &["over 95 bytes"]);
    let hdf5 = Array::<u8>::open(fixture("arrays/foreign/hdf5"));
    assert_mentions(&hdf5.unwrap_err(), &["an HDF5 file"]);
}

#[test]
fn a_stored_array_must_match_its_checksum() {
    let (folder, mut bytes) = (Folder::new(), made("named/stored.npz"));
    let five = memchr::memmem::find(&bytes, &5f32.to_le_bytes()).unwrap();
    bytes[five..five + 4].fill(0);
    for files in [
        Files::find(folder.put("a.npz", bytes)).unwrap(),
        in_store(&folder, "a.npz"),
    ] {
        let arrays = Arrays::open(files).unwrap();
        assert_mentions(
            &arrays.get::<f32>("x").unwrap_err(),
            &["a.npz", "\"x\"", "checksum"],
        );
        assert_eq!(values(arrays.get::<i8>("y").unwrap()), [3, -1, 4, 1]);
        assert_eq!(values(arrays.unverified().get::<f32>("x").unwrap())[5], 0.0);
    }
}

#[test]
fn named_arrays_resume_and_are_shared_among_lanes() {
    let folder = Folder::new();
    for name in ["two.safetensors", "stored.npz", "deflated.npz"] {
        folder.put(name, made(&format!("named/{name}")));
    }
    for files in [Files::find(folder.path()).unwrap(), in_store(&folder, "")] {
        let y = Arrays::open(files).unwrap().get::<i64>("y").unwrap();
        let mut read = assert_resumes_everywhere(|| {
            let lane = |lane| feedrail::ok(y.clone().lane(lane).shuffle().pipeline());
            let lanes = feedrail::lanes(3, Rank::default(), lane).unwrap();
            lanes.take(12).map(|row| row[0])
        });
        read.sort();
        assert_eq!(read, [[-1; 3], [1; 3], [3; 3], [4; 3]].concat());
    }
}

#[test]
fn random_headers_give_the_arrays_that_they_describe() {
    let (folder, mut rng) = (Folder::new(), Rng::new(4));
    for round in 0..60 {
        let (mut header, mut data, mut expected) = (json!({}), Vec::new(), Vec::new());
        for number in 0..rng.range(1..5) {
            let name = format!("{}\"é.{number}", rng.range(0..99));
            let shape = Vec::from_iter((0..rng.range(1..4)).map(|_| rng.range(0..4usize)));
            let numbers = (0..shape.iter().product()).map(|_: usize| rng.range(-999..999i16));
            let (numbers, start) = (Vec::from_iter(numbers), data.len());
            data.extend(numbers.iter().flat_map(|number| number.to_le_bytes()));
            header[&name] =
                json!({ "dtype": "I16", "shape": shape, "data_offsets": [start, data.len()] });
            expected.push((name, shape, numbers));
        }
        let header = format!("{header:#}{}", " ".repeat(rng.range(0..8)));
        let path = folder.put("a", safetensors(&header, &data));
        set_modified(&path, round);
        for (name, shape, numbers) in expected {
            let array = Arrays::open(&path).unwrap().get::<i16>(&name).unwrap();
            assert_eq!(array.shape(), shape);
            assert_eq!(values(array), numbers);
        }
    }
}

#[test]
fn npy_members_of_a_tar_sample_are_tensors() {
    let sample = all(WebDataset::open(named("sample.tar.gz")).unwrap().pipeline()).remove(0);
    for field in ["x.npy", "f.npy"] {
        let tensor = sample.array::<f32>(field).unwrap();
        assert_eq!(
            (tensor.shape(), tensor.to_vec()),
            (&[4, 2, 3][..], counting())
        );
    }
    let number = sample.array::<i8>("n.npy").unwrap();
    assert_eq!((number.shape().len(), number.to_vec()), (0, vec![-7]));
    for (field, kind, cause) in [
        ("n.npy", ErrorKind::BadSample, "-7 does not fit"),
        ("z.npy", ErrorKind::BadSample, "missing field"),
        ("x.npy", ErrorKind::Config, "holds f16"),
    ] {
        let error = sample.array::<u8>(field).unwrap_err();
        assert_mentions(&error, &["key \"a\"", field, cause]);
        assert_eq!(error.kind(), kind);
    }
}
