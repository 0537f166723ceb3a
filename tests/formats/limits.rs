//! Records of very many parts, and data sets of very many files.

use feedrail::formats::{Array, Csv, Files, JsonLines, Select, TokenWidth, Tokens, WebDataset};
use feedrail::prelude::*;

use crate::common::child::{child, child_case, passes, peak_data_mib};
use crate::common::effort::some_of;
use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;
use crate::samples::*;

#[test]
fn a_row_of_too_many_cells_is_refused_in_little_memory() {
    if child_case().is_none() {
        return drop(passes(&mut child("cells")));
    }
    let folder = Folder::new();
    let rows = format!("a,b\n{}", "1,2\n".repeat(30_000));
    let cases = [
        ("a,b\n", "\"\","),
        ("", ","),
        (&rows, ","),
        (&rows, "\"\n\","),
        ("a::b\n1::2\n", "::"),
    ];
    for (start, cell) in some_of(cases) {
        let cells = zstd(cell.repeat((1 << 20) / cell.len())).repeat(200);
        let path = folder.put("a.csv.zst", [zstd(start), cells].concat());
        let parts = ["a.csv.zst", "1000000 cells", "max_record_bytes"];
        assert_mentions(
            &error_of(Csv::<Vec<String>>::open(&path).unwrap().pipeline()),
            &parts,
        );
        let batches = Csv::open(&path)
            .unwrap()
            .tensors(99, Select::<u8>::column("a"));
        assert_mentions(&batches.map_or_else(|error| error, error_of), &parts);
    }
    assert!(peak_data_mib() < 100, "{} MiB", peak_data_mib());
}

#[test]
fn a_json_array_is_read_in_little_memory() {
    if child_case().is_none() {
        return drop(passes(&mut child("array")));
    }
    let folder = Folder::new();
    let element = format!("{{\"text\":\"{}\"}},", "x".repeat(1 << 16));
    for start in ["[", "[\n"] {
        let elements = zstd(element.repeat(16)).repeat(150);
        let path = folder.put("a.json.zst", [zstd(start), elements, zstd("{}]")].concat());
        let array = JsonLines::<serde::de::IgnoredAny>::open(path).unwrap();
        assert_eq!(all(array.pipeline()).len(), 16 * 150 + 1);
    }
    assert!(peak_data_mib() < 100, "{} MiB", peak_data_mib());
}

#[test]
fn the_members_of_a_sample_share_one_limit() {
    let folder = Folder::new();
    let many = (0..30).map(|n| (format!("b.{n}"), vec![0; 10]));
    let long_names = (0..3).map(|n| (format!("c.{n}{}", "x".repeat(300)), vec![]));
    let good = |key| {
        [
            (format!("{key}.x"), vec![0; 99]),
            (format!("{key}.y"), vec![0]),
        ]
    };
    let members = (good("a").into_iter().chain(many).chain(long_names)).chain(good("d"));
    let path = folder.put("a.tar", tar(members));
    let keys = || {
        let samples = WebDataset::open(&path).unwrap().max_record_bytes(100);
        samples.pipeline().map(|sample| sample.key().to_owned())
    };
    assert_mentions(
        &error_of(keys()),
        &["key \"b\"", "together", "max_record_bytes"],
    );
    assert_eq!(
        assert_resumes_everywhere(|| keys().skip_errors(2)),
        ["a", "d"]
    );
}

#[test]
fn empty_members_are_counted_and_a_late_repeat_is_found() {
    let folder = Folder::new();
    let error = |fields: Vec<u32>| {
        let path = folder.put("a.tar", tar(fields.iter().map(|n| (format!("a.{n}"), ""))));
        error_of(WebDataset::open(path).unwrap().pipeline())
    };
    assert_mentions(
        &error((0..=100_000).collect()),
        &["100000 fields", "max_record_bytes"],
    );
    for repeated in [15, 16] {
        assert_mentions(&error((0..40).chain([repeated]).collect()), &["twice"]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn more_files_than_the_kernel_can_map_leave_room_for_other_mappings() {
    const FILES: usize = 34_000;
    if child_case().is_none() {
        return drop(passes(&mut child("mappings")));
    }
    let read = |path| std::fs::read_to_string(path).unwrap();
    let mapped = |name| read("/proc/self/maps").matches(name).count();
    let folder = Folder::new();
    // Each mention of a file gets a mapping of its own, so one file can stand for many.
    let small = folder.put("small.npy", npy(1, "'|u1'", true, "(2, 2)", &[1, 3, 2, 4]));
    let large = folder.put("large.npy", npy(1, "'|u1'", false, "(3, 2)", &[9; 6]));
    let ids = folder.put("ids.bin", [1, 0, 2, 0, 3, 0]);
    let paths = std::iter::repeat_n(&small, FILES).chain([&large]);
    let open_array = || Array::<u8>::open(Files::from_paths(paths.clone()).unwrap()).unwrap();
    let array = open_array();
    let tokens = Files::from_paths(vec![&ids; FILES]).unwrap();
    let tokens = Tokens::open(tokens, TokenWidth::U16).unwrap();

    let limit: usize = read("/proc/sys/vm/max_map_count").trim().parse().unwrap();
    let (arrays_mapped, ids_mapped) = (mapped("small.npy"), mapped("ids.bin"));
    assert!(ids_mapped > 0 && arrays_mapped + ids_mapped <= limit / 2);
    assert_eq!(mapped("large.npy"), 1);
    assert!(std::fs::read_dir("/proc/self/fd").unwrap().count() < 50);
    for first in [0, 2 * FILES - 2] {
        let rows = [first, first + 1].map(|row| array.load(row).unwrap().to_vec());
        assert_eq!(rows, [[1, 2], [3, 4]]);
    }
    let batches = all(tokens.windows::<u16>(2).unwrap().in_order().batches(3000));
    let read_ids = batches.iter().flat_map(|batch| batch.iter().copied());
    assert!(read_ids.eq([1, 2, 3].repeat(FILES)));

    drop((array, tokens, batches));
    eventually(|| mapped("ids.bin") == 0);
    let _again = open_array();
    assert!(mapped("small.npy") > arrays_mapped * 9 / 10);
}

#[test]
fn a_higher_limit_on_bytes_allows_more_cells_and_members() {
    let folder = Folder::new();
    let path = folder.put("a.csv", format!("{}1\n", ",".repeat(1_000_000)).repeat(2));
    let rows = |limit| {
        let rows = Csv::<Vec<String>>::open(&path).unwrap();
        rows.max_record_bytes(limit).pipeline().map(|row| row.len())
    };
    assert_mentions(&error_of(rows(256 << 20)), &["1000000 cells"]);
    assert_eq!(all(rows(257 << 20)).last(), Some(&1_000_001));

    let path = folder.put("a.tar", tar((0..=100_000).map(|n| (format!("a.{n}"), ""))));
    let samples = WebDataset::open(path).unwrap().max_record_bytes(3 << 30);
    assert_eq!(all(samples.pipeline())[0].fields().count(), 100_001);
}
