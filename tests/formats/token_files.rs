//! Token files at each width, and files that are not tokens.

use feedrail::formats::{TokenWidth, Tokens};
use feedrail::prelude::*;
use feedrail::{ErrorKind, Rng};

use crate::common::*;
use crate::megatron::{in_store, made};
use crate::samples::*;

fn stored(ids: &[i64], size: usize) -> Vec<u8> {
    let bytes = |id: &i64| id.to_le_bytes().into_iter().take(size);
    ids.iter().flat_map(bytes).collect()
}

fn read(tokens: &Tokens) -> Vec<i64> {
    tokens.windows(tokens.len()).unwrap().load(0).unwrap()
}

#[test]
fn every_width_reads_raw_and_npy_files() {
    let (folder, ids) = (Folder::new(), [11, 0, 127, 5]);
    for (width, descr, size) in [
        (TokenWidth::U8, "'|u1'", 1),
        (TokenWidth::I16, "'<i2'", 2),
        (TokenWidth::I32, "'<i4'", 4),
        (TokenWidth::I64, "'<i8'", 8),
        (TokenWidth::U64, "'<u8'", 8),
    ] {
        let bytes = stored(&ids, size);
        let array = folder.put("a.npy", npy(1, descr, false, "(4,)", &bytes));
        folder.put("b.bin.gz", gzip(&bytes));
        folder.put("c.bin", bytes);
        let local = Tokens::open(folder.path(), width).unwrap();
        for tokens in [local, Tokens::open(in_store(&folder, ""), width).unwrap()] {
            assert_eq!(read(&tokens), ids.repeat(3));
            let documents = tokens.documents::<u8>(0).unwrap();
            assert_eq!(documents.load(1).unwrap(), [127, 5, 11, 0]);
        }
        let other = if size == 2 {
            TokenWidth::U32
        } else {
            TokenWidth::U16
        };
        let error = Tokens::open(array, other).unwrap_err();
        assert_mentions(&error, &["a.npy", &format!("`TokenWidth::{width:?}`")]);
    }
}

#[test]
fn a_negative_or_huge_id_is_a_bad_sample_with_its_place() {
    let folder = Folder::new();
    for (width, size, id, cause) in [
        (TokenWidth::I16, 2, -1, "-1 is negative"),
        (TokenWidth::I32, 4, -100, "-100 is negative"),
        (
            TokenWidth::I64,
            8,
            i64::MIN,
            "-9223372036854775808 is negative",
        ),
        (TokenWidth::I64, 8, 1 << 32, "4294967296 is too large"),
        (TokenWidth::U64, 8, -1, "18446744073709551615 is too large"),
    ] {
        let path = folder.put("a.bin", stored(&[1, 2, 3, id, 5, 6], size));
        let tokens = Tokens::open(path, width).unwrap();
        let offset = format!("offset {}", 3 * size);
        let windows = tokens.windows::<i64>(2).unwrap();
        for error in [
            error_of(windows.clone().pipeline()),
            error_of(windows.clone().in_order().batches(3)),
            error_of(tokens.windows::<u16>(2).unwrap().pipeline()),
        ] {
            assert_mentions(&error, &["sample 1", "a.bin", &offset, cause]);
        }
        assert_eq!(all(windows.pipeline().skip_errors(1)), [[1, 2], [5, 6]]);
        assert_mentions(&tokens.documents::<i64>(2).unwrap_err(), &[&offset, cause]);
    }
    let path = folder.put("a.bin", stored(&[i64::from(u32::MAX)], 8));
    let tokens = Tokens::open(path, TokenWidth::I64).unwrap();
    assert_eq!(read(&tokens), [i64::from(u32::MAX)]);
    let error = error_of(tokens.windows::<i32>(1).unwrap().pipeline());
    assert_mentions(&error, &["offset 0", "4294967295 does not fit in i32"]);

    // Labels, which the unsigned widths have always passed on as the header has them.
    let labels = folder.put("b.npy", npy(1, "'<i4'", false, "(1,)", &stored(&[-100], 4)));
    assert_eq!(
        read(&Tokens::open(labels, TokenWidth::U32).unwrap()),
        [-100]
    );
}

#[test]
fn ids_of_32_bits_that_are_mostly_small_are_not_read_in_halves() {
    let (folder, ids) = (
        Folder::new(),
        [0, 171, 1, 4, 110_051, 97, 29, 10].repeat(50),
    );
    let error = Tokens::open(folder.put("a.bin", stored(&ids, 4)), TokenWidth::U16).unwrap_err();
    assert_mentions(&error, &["u32"]);
}

#[test]
fn only_a_wrong_width_is_an_error_and_that_can_be_overruled() {
    let (folder, mut rng) = (Folder::new(), Rng::new(1));
    let widths = [
        (TokenWidth::U8, 1),
        (TokenWidth::U16, 2),
        (TokenWidth::U32, 4),
        (TokenWidth::I64, 8),
    ];
    for vocabulary in [5u32, 65, 128, 1000, 32_000, 50_257, 262_144] {
        for padding in [0, 5000] {
            // The lower an id, the more frequent it is, as in text.
            let mut draw =
                || f64::from(vocabulary).powf(rng.range(0..1 << 20) as f64 / 1_048_576.0);
            let mut ids = vec![0; padding];
            ids.extend((0..8000).map(|_| draw() as i64));
            let fits = |&(_, size): &(_, usize)| vocabulary.ilog2() < 8 * size as u32;
            for (_, size) in widths.into_iter().filter(fits) {
                let path = folder.put("a.bin", stored(&ids, size));
                for (width, stated) in widths {
                    let error = Tokens::open(&path, width).err();
                    let case = format!("{vocabulary} ids after {padding}: {size} as {stated}");
                    assert_eq!(error.is_none(), size == stated, "{case}: {error:?}");
                    let advice = match size {
                        _ if size < stated => "too large",
                        2 => "u16",
                        4 => "u32",
                        _ => "i64",
                    };
                    error.inspect(|error| assert_mentions(error, &[advice, "open_as_listed"]));
                    let overruled = Tokens::open_as_listed(&path, width).unwrap();
                    assert_eq!(overruled.len(), ids.len() * size / stated);
                }
            }
        }
    }
    let labels = Vec::from_iter((0..999).map(|n| if n % 9 == 0 { n } else { -100 }));
    let labels = Tokens::open(folder.put("a.bin", stored(&labels, 4)), TokenWidth::U32);
    assert_eq!(labels.unwrap().len(), 999);
}

#[test]
fn a_file_of_a_known_format_is_refused_by_name() {
    let folder = Folder::new();
    let foreign = [
        ("arrow_file", "Arrow"),
        ("arrow_stream", "Arrow"),
        ("bmp", "BMP"),
        ("gguf", "GGUF"),
        ("gif", "GIF"),
        ("hdf5", "HDF5"),
        ("jpeg", "JPEG"),
        ("parquet", "Parquet"),
        ("pickle2", "pickle"),
        ("pickle3", "pickle"),
        ("pickle4", "pickle"),
        ("pickle5", "pickle"),
        ("png", "PNG"),
        ("ppm", "PPM"),
        ("sqlite", "SQLite"),
        ("tiff", "TIFF"),
        ("tiff_lzw", "TIFF"),
        ("torch", "PyTorch"),
        ("torch_legacy", "PyTorch"),
        ("webp", "WebP"),
        ("zip", "zip"),
    ];
    let read = |name| std::fs::read(fixture(name)).unwrap();
    let others = [
        (made("named/two.safetensors"), "safetensors"),
        (made("named/deflated.npz"), ".npz"),
        (made("megatron/uint16.idx"), "Megatron index"),
        (read("polars.parquet"), "Parquet"),
        (read("train.tfrecord-00000-of-00001"), "TFRecord"),
        (tar([("a.txt", "1")]), "tar"),
        (vec![0, 0, 8, 1, 0, 0, 0, 2, 5, 6], "IDX"),
    ];
    let foreign = foreign.map(|(file, name)| (made(&format!("foreign/{file}")), name));
    for (bytes, name) in foreign.into_iter().chain(others) {
        for path in [
            folder.put("a.bin.gz", gzip(&bytes)),
            folder.put("a.bin", bytes),
        ] {
            set_modified(&path, 1);
            let error = Tokens::open(path, TokenWidth::U16).unwrap_err();
            assert_mentions(&error.get_ref(), &[name, "not raw token ids"]);
            assert_eq!(error.kind(), ErrorKind::Source);
        }
    }
}

#[test]
fn ids_that_spell_a_short_magic_number_are_read() {
    let (folder, mut rng) = (Folder::new(), Rng::new(2));
    let starts: [&[u8]; 17] = [
        b"PAR1",
        b"PK\x03\x04",
        b"\x04\x22\x4d\x18",
        b"GGUF",
        b"GIF8",
        b"II*\0",
        b"BM",
        b"RIFF",
        b"P6\n1",
        b"\xff\xd8\xff\xe0",
        b"\xff\xff\xff\xff",
        b"\x89PNG",
        b"\x80\x02",
        b"\x80\x04\x95\0",
        b"\0\0\x08\x01",
        b"\x40\0\0\0\0\0\0\0{\"",
        b"",
    ];
    for start in starts.repeat(20) {
        let rest = Vec::from_iter((0..64).map(|_| rng.range(0..50_257)));
        let path = folder.put("a.bin", [start, &stored(&rest, 2)].concat());
        set_modified(&path, 1);
        let tokens = Tokens::open(path, TokenWidth::U16).unwrap();
        assert_eq!(read(&tokens)[start.len() / 2..], rest);
    }
}
