//! Windows over a table, against LeRobot's rule for `delta_timestamps`.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use arrow_array::types::Float32Type;
use arrow_array::{FixedSizeListArray, Float32Array, Int64Array};
use feedrail::formats::{Csv, Parquet, Select};
use feedrail::prelude::*;
use feedrail::{Buffers, Error, ErrorKind};

use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;
use crate::samples::*;

const FPS: f64 = 30.0;
const STATE: [f64; 3] = [-1.0, -1.0 / 30.0, 0.0];
/// Out of order, with a repeat, a gap, and a time that is only near a frame's.
const ACTION: [f64; 6] = [0.1, 0.0, 0.0333, 0.1, -0.2, 40.0];

/// A row's number in the table, its episode, and the rows of that.
#[derive(Clone)]
struct Frame(i64, i64, Range<i64>);

fn frames(lengths: &[i64]) -> Vec<Frame> {
    let (mut frames, mut start) = (Vec::new(), 0);
    for (episode, length) in (0..).zip(lengths) {
        let rows = start..start + length;
        frames.extend(rows.clone().map(|row| Frame(row, episode, rows.clone())));
        start = rows.end;
    }
    frames
}

fn state_of(row: i64) -> [f32; 3] {
    [0.0, 0.25, 0.5].map(|part| row as f32 + part)
}

fn action_of(row: i64) -> [f32; 2] {
    [row as f32, -row as f32]
}

/// A file with LeRobot's columns, in row groups that cut episodes.
fn file_of(frames: &[Frame]) -> Vec<u8> {
    fn lists<const N: usize>(frames: &[Frame], of: fn(i64) -> [f32; N]) -> FixedSizeListArray {
        let lists = frames.iter().map(|frame| Some(of(frame.0).map(Some)));
        FixedSizeListArray::from_iter_primitive::<Float32Type, _, _>(lists, N as i32)
    }
    let numbers = |of: fn(&Frame) -> i64| Int64Array::from_iter_values(frames.iter().map(of));
    let steps = numbers(|frame| frame.0 - frame.2.start);
    let times = steps.values().iter().map(|&n| (n as f64 / FPS) as f32);
    let columns = vec![
        ("observation.state", column(lists(frames, state_of))),
        ("action", column(lists(frames, action_of))),
        ("timestamp", column(Float32Array::from_iter_values(times))),
        ("frame_index", column(steps)),
        ("episode_index", column(numbers(|frame| frame.1))),
        ("index", column(numbers(|frame| frame.0))),
    ];
    parquet(columns, 700)
}

/// A folder in LeRobot's layout, with a file for each of `parts`.
fn lerobot<'a>(parts: impl IntoIterator<Item = &'a [Frame]>) -> Folder {
    let folder = Folder::new();
    folder.put(
        "meta/info.json",
        r#"{"codebase_version": "v3.0", "fps": 30}"#,
    );
    let tasks = vec![("task_index", column(Int64Array::from(vec![0])))];
    folder.put("meta/tasks.parquet", parquet(tasks, 1));
    for (number, part) in parts.into_iter().enumerate() {
        folder.put(
            format!("data/chunk-000/file-{number:03}.parquet"),
            file_of(part),
        );
    }
    folder
}

type Masked = (Tensor<f32>, Tensor<u8>);
type Window = (Masked, Masked, Tensor<i64>);

fn open(folder: &Path, fps: f64) -> Result<impl Dataset<Item = Window> + Clone + use<>, Error> {
    let columns = (
        Select::<f32>::column("observation.state").at_seconds(STATE, fps),
        Select::<f32>::column("action").at_seconds(ACTION, fps),
        Select::<i64>::column("index"),
    );
    Parquet::open(folder)?.windows_within("episode_index", columns)
}

/// The rows that LeRobot gives for a frame, and its `_is_pad`.
fn reference(Frame(row, _, episode): &Frame, seconds: &[f64]) -> (Vec<i64>, Vec<u8>) {
    let wanted = seconds.iter().map(|time| row + (time * FPS).round() as i64);
    let nearest = |row: i64| row.min(episode.end - 1).max(episode.start);
    (wanted.map(|row| (nearest(row), u8::from(!episode.contains(&row))))).unzip()
}

fn rows_in<D: Dataset<Item = Window>>(windows: &D) -> Vec<usize> {
    let row = |index| windows.load(index).unwrap().2[0] as usize;
    (0..windows.len()).map(row).collect()
}

#[test]
fn windows_follow_lerobots_rule_in_every_layout() {
    let frames = frames(&[1, 45, 2, 1500, 31, 7]);
    let layouts = [
        lerobot(frames.chunk_by(|a, b| a.1 == b.1)),
        lerobot([&frames[..48], &frames[48..]]),
        // One episode lies in three files, with empty ones about.
        lerobot([&[], &frames[..50], &[], &frames[50..60], &frames[60..], &[]]),
    ];
    for folder in layouts {
        let (windows, mut seen) = (open(folder.path(), FPS).unwrap(), Vec::new());
        for (state, action, rows) in all(windows.shuffle().batches(64)) {
            let len = rows.len();
            assert_eq!(
                [state.0.shape(), state.1.shape()],
                [&[len, 3, 3][..], &[len, 3]]
            );
            assert_eq!([action.0.shape(), rows.shape()], [&[len, 6, 2][..], &[len]]);
            for (place, &row) in rows.iter().enumerate() {
                let (past, is_pad) = reference(&frames[row as usize], &STATE);
                let past = Vec::from_iter(past.into_iter().flat_map(state_of));
                assert_eq!((state.0.row(place), state.1.row(place)), (&*past, &*is_pad));
                let (future, is_pad) = reference(&frames[row as usize], &ACTION);
                let future = Vec::from_iter(future.into_iter().flat_map(action_of));
                assert_eq!(
                    (action.0.row(place), action.1.row(place)),
                    (&*future, &*is_pad)
                );
                seen.push(row as u64);
            }
        }
        assert!(!seen.is_sorted());
        seen.sort_unstable();
        assert_eq!(seen, list(0..frames.len() as u64));
    }
}

#[tokio::test]
async fn samples_collate_to_the_same_batches_and_name_their_rows() {
    let frames = frames(&[9, 12]);
    let folder = lerobot([&frames[..9], &[], &frames[9..]]);
    let windows = open(folder.path(), FPS).unwrap();
    let collated = windows.clone().shuffle().pipeline().batch(8).collate();
    assert_eq!(all(collated), all(windows.clone().shuffle().batches(8)));

    let place = all(windows.clone().pipeline().with_place()).remove(11).1;
    assert!(place.path().unwrap().ends_with("file-002.parquet"));
    assert_eq!(place.row(), Some(2));
    assert_mentions(&windows.load(21).unwrap_err(), &["out of bounds"]);
    assert!(windows.load_batch(&[0, 21], &Buffers::new()).is_err());
}

#[test]
fn ranks_and_lanes_share_the_windows_and_resume_everywhere() {
    let frames = frames(&[5, 1, 18]);
    let folder = lerobot([&frames[..]]);
    let windows = open(folder.path(), FPS).unwrap();
    let of_rank = |rank| {
        let plan = || windows.clone().shuffle().shard(Rank::new(rank, 2).unwrap());
        assert_resumes_everywhere(|| plan().batches(4))
    };
    let of_lane = |lane| all(windows.clone().lane(lane).shuffle().batches(4));
    let of_lanes = lanes_of(3).into_iter().flat_map(of_lane).collect();
    for batches in [[0, 1].map(of_rank).concat(), of_lanes] {
        let mut rows = Vec::from_iter(batches.into_iter().flat_map(|batch| batch.2.into_vec()));
        rows.sort_unstable();
        assert_eq!(rows, Vec::from_iter(0..24));
    }
}

#[test]
fn a_split_takes_whole_episodes_through_any_wrapper() {
    let frames = frames(&Vec::from_iter((0..20).map(|episode| 3 + episode % 7)));
    let folder = lerobot(frames.chunks(50));
    let windows = open(folder.path(), FPS).unwrap();
    let boxed = |windows: Box<dyn Dataset<Item = Window>>| windows;
    let backwards = windows.clone().subset((0..frames.len()).rev()).unwrap();
    let zipped = windows.clone().zip(numbers(frames.len() as u64)).unwrap();
    let cases = [
        (boxed(Box::new(windows.clone())), 1, 0.8, 16),
        (Box::new(windows.clone()), 1, 0.999, 19),
        (Box::new(windows.clone()), 1, 0.0, 0),
        (Box::new(backwards), 1, 0.8, 16),
        (Box::new(zipped.map(|(window, _)| window)), 1, 0.8, 16),
        (Box::new(windows.clone().concat(windows)), 2, 0.8, 16),
    ];
    for (whole, copies, fraction, count) in cases {
        let (train, held_out) = whole.split(fraction, 7).unwrap();
        assert_eq!(train.len() + held_out.len(), copies * frames.len());
        let episodes = |part| BTreeSet::from_iter(rows_in(part).iter().map(|&row| frames[row].1));
        let [train, held_out] = [&train, &held_out].map(episodes);
        assert_eq!((train.len(), held_out.len()), (count, 20 - count));
        assert!(train.is_disjoint(&held_out));
    }
}

fn table(text: &str) -> (Folder, Csv<()>) {
    let folder = Folder::new();
    let table = Csv::open(folder.put("a.csv", text)).unwrap();
    (folder, table)
}

#[test]
fn the_parts_of_a_single_episode_share_no_row() {
    let rows = String::from_iter((0..1000).map(|n| format!("a,{n}\n")));
    let (_folder, table) = table(&format!("run,n\n{rows}"));
    let at = |offsets| Select::<i64>::column("n").at(offsets);
    let windows = table.clone().windows_within("run", at([-3, 5])).unwrap();
    let (train, held_out) = windows.split(0.8, 1).unwrap();
    assert_eq!(held_out.len(), 200);
    let rows = |part: feedrail::Subset<_>| {
        let windows: Vec<(Tensor<i64>, _)> = all(part.pipeline());
        BTreeSet::from_iter(windows.into_iter().flat_map(|(rows, _)| rows.into_vec()))
    };
    assert!(train.len() > 750 && rows(train).is_disjoint(&rows(held_out)));

    let wide = table.windows_within("run", at([0, 900])).unwrap();
    assert_mentions(&wide.split(0.8, 1).unwrap_err(), &["one episode"]);
}

#[test]
fn any_offset_and_any_type_of_column_gives_its_rows() {
    let (_folder, table) = table("run,a1,a2,list\n7,1,2,5 6\n7,3,4,7 8\n3,5,6,9 0\n");
    let columns = (
        Select::<u8>::matrix(["a*"]).at([i64::MIN, i64::MAX, 0]),
        Select::<i16>::column("list").shaped([2, 1]).at([1]),
        Select::<f64>::column("run"),
    );
    let windows = table.windows_within("run", columns).unwrap();
    let ((matrix, is_pad), (list, _), run) = windows.load(0).unwrap();
    assert_eq!(
        (matrix.shape(), &*matrix),
        (&[3, 2][..], &[1, 2, 3, 4, 1, 2][..])
    );
    assert_eq!((list.shape(), &*list), (&[1, 2, 1][..], &[7, 8][..]));
    assert_eq!((&*is_pad, &*run), (&[1, 1, 0][..], &[7.0][..]));
    assert_eq!(*windows.load(2).unwrap().0.0, [5, 6, 5, 6, 5, 6]);
}

#[test]
fn wrong_settings_and_bad_rows_are_refused_at_once() {
    let (_folder, table) = table("run,n\na,1\na,2\nb,\n");
    let n = || Select::<f32>::column("n");
    let refused = |table: &Csv<()>, key, columns| {
        let windows = table.clone().windows_within(key, columns);
        windows.unwrap_err()
    };
    for (columns, cause) in [
        (n().at([]), "from 1 to"),
        (n().at(0..), "from 1 to"),
        (n().at_seconds([0.0, 0.05], 30.0), "0.05 s"),
        (n().at_seconds([0.10011], 10.0), "multiple of 1/10"),
        (n().at_seconds([f64::NAN], 30.0), "NaN s"),
        (n().at_seconds([f64::INFINITY], 30.0), "inf s"),
        (n().at_seconds([0.0], 0.0), "`fps`"),
    ] {
        let error = refused(&table, "run", columns);
        assert_eq!(error.kind(), ErrorKind::Config);
        assert_mentions(&error, &[cause]);
    }
    assert_mentions(
        &refused(&table, "run", n().at([0])),
        &["a.csv", "line 4", "\"n\"", "nulls"],
    );
    assert_mentions(
        &refused(&table, "walk", n().at([0])),
        &["no column \"walk\""],
    );
    assert_mentions(
        &refused(&table.shuffle(), "run", n().at([0])),
        &["`windows_within` first"],
    );
}

#[test]
fn episodes_that_are_not_what_they_seem_are_refused_with_their_rows() {
    let frames = frames(&[4, 4]);
    let (first, second) = frames.split_at(4);
    let refused = |parts: &[&[Frame]], fps| {
        let folder = lerobot(parts.iter().copied());
        open(folder.path(), fps).map(drop).unwrap_err()
    };
    let apart = [&first[..2], second, &first[2..]].concat();
    let error = refused(&[&apart], FPS);
    assert_mentions(&error, &["neighbours", "row 6", "row 0", "sort"]);
    // Two recordings each number their episodes from 0.
    let error = refused(&[&frames, &frames], FPS);
    assert_mentions(&error, &["file-001", "file-000", "concat"]);
    let error = refused(&[first, first], FPS);
    assert_mentions(&error, &["file-001", "row 0", "frame_index", "concat"]);
    let error = refused(&[&frames], 60.0);
    assert_mentions(&error, &["row 1", "0.0333 s", "1/60", "fps"]);
    let error = refused(&[&[&first[..2], &first[3..]].concat()], FPS);
    assert_mentions(&error, &["row 2", "0.0667 s"]);
    assert_mentions(&refused(&[&[]], FPS), &["no row"]);
}

#[test]
fn a_checkpoint_holds_for_the_same_windows_and_for_further_episodes() {
    let (folder, _) = table("run,n\na,0\na,1\nb,2\n");
    let run = |offset| {
        let columns = Select::<i64>::column("n").at([offset]);
        let windows = Csv::open(folder.path())
            .unwrap()
            .windows_within("run", columns);
        windows
            .unwrap()
            .in_order()
            .batches(1)
            .map(|(rows, _)| rows[0])
    };
    let mut saved = run(1);
    assert_eq!(take(&mut saved, 1), [1]);
    let checkpoint = saved.checkpoint().allow_appended_files();
    assert!(run(2).restore(&checkpoint).is_err());
    folder.put("b.csv", "run,n\nb,3\n");
    assert!(run(1).restore(&checkpoint).is_err());
    folder.put("b.csv", "run,n\nc,3\n");
    let mut grown = run(1);
    grown.restore(&checkpoint).unwrap();
    assert_eq!(all(grown), [1, 2, 3]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_large_table_is_not_held_in_memory() {
    use crate::common::child::*;

    if child_case().is_none() {
        return drop(passes(&mut child("large")));
    }
    feedrail::set_cores(2).unwrap();
    let rows = 0..8192;
    let columns = || {
        let threes = rows.clone().map(|_| Some([Some(3.0); 64]));
        let wide = FixedSizeListArray::from_iter_primitive::<Float32Type, _, _>(threes, 64);
        let keys = Int64Array::from_iter_values(rows.clone().map(|_| 0));
        vec![("wide", column(wide)), ("run", column(keys))]
    };
    let (folder, file) = (Folder::new(), parquet(columns(), 8192));
    (0..32).for_each(|number| drop(folder.put(format!("{number}.parquet"), &file)));
    let before = peak_mib();
    // The column takes 128 MiB as `f64`.
    let wide = Select::<f64>::column("wide").at([-1, 1]);
    let windows = Parquet::open(folder.path())
        .unwrap()
        .windows_within("run", wide);
    let batches = take(&mut windows.unwrap().shuffle().batches(64), 100);
    assert!(
        batches
            .iter()
            .all(|(wide, _)| wide.iter().all(|&n| n == 3.0))
    );
    assert!(peak_mib() - before < 64, "{} MiB", peak_mib() - before);
}

#[test]
#[cfg(unix)]
fn a_temporary_folder_that_cannot_be_used_is_named() {
    use crate::common::child::*;

    let Some(path) = child_case() else {
        let (folder, _) = table("run,n\na,0\n");
        let mut child = child(folder.path().to_str().unwrap());
        return drop(passes(child.env("TMPDIR", folder.path().join("missing"))));
    };
    let windows = (Csv::open(path).unwrap()).windows_within("run", Select::<u8>::column("n"));
    assert_mentions(&windows.unwrap_err(), &["TMPDIR"]);
}
