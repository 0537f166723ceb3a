//! `.npy`, IDX and token files.

use feedrail::formats::{Array, TokenWidth, Tokens};
use feedrail::prelude::*;

use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;
use crate::samples::*;

fn u16s(ids: impl IntoIterator<Item = u16>) -> Vec<u8> {
    ids.into_iter().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn every_layout_reads_in_logical_order() {
    let folder = Folder::new();
    let big: Vec<u8> = (0..24i32).flat_map(i32::to_be_bytes).collect();
    let fortran = u16s((0..24).map(|at| at % 2 * 12 + at / 2 % 3 * 4 + at / 6));
    let halves = (0..24u8).flat_map(|n| feedrail::half::f16::from(n).to_le_bytes());
    let idx = [&[0, 0, 12, 3, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0, 4], &big[..]].concat();
    for bytes in [
        npy(1, "'>i4'", false, "(2L, 3L, 4L)", &big),
        npy(
            2,
            "'<u2'",
            true,
            &format!("(2, 3,{} 4)", " ".repeat(100_000)),
            &fortran,
        ),
        npy(3, "\"<f2\"", false, "(2, 3, 4)", &Vec::from_iter(halves)),
        gzip(&idx),
        idx,
    ] {
        let array = Array::<f32>::open(folder.put("a", bytes)).unwrap();
        for array in [array.clone(), array.unmapped()] {
            assert_eq!(array.load(1).unwrap().shape(), [3, 4]);
            let batch = all(array.in_order().batches(2)).remove(0);
            assert_eq!(
                (batch.shape(), batch.to_vec()),
                (&[2, 3, 4][..], Vec::from_iter((0..24u8).map(f32::from)))
            );
        }
    }
}

#[test]
fn what_cannot_be_read_is_refused_by_name() {
    let folder = Folder::new();
    for (bytes, cause) in [
        (npy(1, "'|O'", false, "(1,)", &[0; 8]), "object"),
        (
            npy(1, "[('a', '<i4')]", false, "(1,)", &[0; 4]),
            "structured",
        ),
        (
            npy(1, "'<f4'", false, "(1,)", &[0; 4]),
            "cannot be read as u8",
        ),
        (
            npy(1, "'|u1'", false, "(9999999999, 9999999999)", &[]),
            "overflows",
        ),
        (
            gzip(npy(1, "'|u1'", false, "(9999999999,)", &[])),
            "unpacks to over",
        ),
        (npy(1, "'|u1'", false, "(1,)", &[0; 2]), "more after"),
        (b"\x93NUMPY\x02\0\xff\xff\xff\xff".into(), "16 MiB"),
    ] {
        assert_mentions(
            &Array::<u8>::open(folder.put("a.npy", bytes)).unwrap_err(),
            &["a.npy", cause],
        );
    }
    folder.put("a.npy", npy(1, "'<u2'", false, "(2,)", &u16s([1, 300])));
    folder.put("b.npy", npy(1, "'|u1'", false, "(1,)", &[3]));
    let joined = Array::<u8>::open(folder.path()).unwrap();
    assert_mentions(
        &error_of(joined.clone().pipeline()),
        &["sample 1", "a.npy", "300 does not fit"],
    );
    assert_eq!(
        all(joined.pipeline().skip_errors(1).map(|row| row[0])),
        [1, 3]
    );
    folder.put("c.npy", npy(1, "'|u1'", false, "(1, 1)", &[3]));
    assert_mentions(
        &Array::<u8>::open(folder.path()).unwrap_err(),
        &["c.npy", "shape"],
    );
}

#[test]
fn a_number_beyond_a_floats_range_is_a_bad_sample() {
    use feedrail::half::f16;

    let folder = Folder::new();
    let values = [0.1, 1e300, f64::NEG_INFINITY, -1e5].map(f64::to_le_bytes);
    let path = folder.put("a.npy", npy(1, "'<f8'", false, "(4,)", &values.concat()));
    let singles = Array::<f32>::open(&path).unwrap();
    assert_mentions(
        &error_of(singles.clone().pipeline()),
        &["sample 1", "1e300 does not fit in f32"],
    );
    let kept = all(singles.pipeline().skip_errors(1).map(|row| row[0]));
    assert_eq!(kept, [0.1, f32::NEG_INFINITY, -1e5]);
    assert!(Array::<f16>::open(path).unwrap().load(3).is_err());
    let path = folder.put("b.npy", npy(1, "'<u2'", false, "(1,)", &u16s([u16::MAX])));
    assert!(Array::<f16>::open(path).unwrap().load(0).is_err());
}

#[test]
fn token_files_are_read_as_one() {
    let folder = Folder::new();
    // The first two ids spell gzip's magic number.
    folder.put("0.bin", u16s([0x8b1f, 8, 0]));
    folder.put("1.npy", []);
    folder.put("2.npy", npy(1, "'<u2'", false, "(2,)", &u16s([3, 4])));
    folder.put("3.bin", gzip(u16s([0, 0])));
    let header = [20_240_520u32, 1, 1]
        .into_iter()
        .chain([0; 253])
        .flat_map(u32::to_le_bytes);
    folder.put("4.bin", Vec::from_iter(header.chain(u16s([5]))));
    let tokens = Tokens::open(folder.path(), TokenWidth::U16).unwrap();
    for tokens in [tokens.clone(), tokens.unmapped()] {
        let batches = assert_resumes_everywhere(|| {
            tokens
                .windows_every::<i64>(4, 3)
                .unwrap()
                .in_order()
                .batches(2)
        });
        assert_eq!(*batches[0], [0x8b1f, 8, 0, 3, 3, 4, 0, 0]);
        assert_eq!(
            all(tokens.documents::<u32>(0).unwrap().pipeline()),
            [&[0x8b1f, 8, 0][..], &[3, 4, 0], &[0], &[5]]
        );
        assert_mentions(&tokens.windows::<u32>(9).unwrap_err(), &["8 tokens"]);
    }
}

#[test]
fn a_wrong_width_and_a_file_that_shrinks_are_errors() {
    let folder = Folder::new();
    let open = |bytes: Vec<u8>, width| Tokens::open(folder.put("a.bin", bytes), width);
    assert_mentions(
        &open(u16s(0..3), TokenWidth::U32).unwrap_err(),
        &["a.bin", "multiple of 4"],
    );
    assert_mentions(
        &open(u16s(0..4), TokenWidth::U32)
            .unwrap()
            .vocabulary(50_257)
            .unwrap_err(),
        &["width"],
    );
    let wide = Vec::from_iter((0..99u32).flat_map(u32::to_le_bytes));
    assert_mentions(
        &Tokens::open_as_listed(folder.put("a.bin", wide), TokenWidth::U16)
            .unwrap()
            .vocabulary(50_257)
            .unwrap_err(),
        &["u32"],
    );

    let tokens = open(u16s(0..6000), TokenWidth::U16)
        .unwrap()
        .unmapped()
        .vocabulary(5500)
        .unwrap();
    assert_mentions(
        &error_of(tokens.windows::<u16>(1000).unwrap().pipeline()),
        &["sample 5", "id 5500"],
    );
    folder.put("a.bin", u16s(0..9));
    assert_mentions(
        &error_of(tokens.windows::<u16>(9).unwrap().pipeline().skip_errors(9)),
        &["now has 18"],
    );
}
