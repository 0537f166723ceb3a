use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use feedrail::ErrorKind;
use feedrail::prelude::*;
use serde_json::Value;

use crate::common::*;

/// A start and an end in nanoseconds, and a name.
type Slice = (u64, u64, String);

/// Each row's thread, and its slices.
fn rows(path: &Path) -> Vec<(String, Vec<Slice>)> {
    let events: Vec<Value> = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let nanos = |value: &Value| (value.as_f64().unwrap() * 1e3).round() as u64;
    let mut rows = BTreeMap::new();
    for event in &events[1..] {
        let row = event["tid"].as_u64().unwrap();
        if event["ph"] == "M" {
            let thread = text(&event["args"]["name"]);
            assert!(rows.insert(row, (thread, Vec::new())).is_none());
        } else {
            let (start, name) = (nanos(&event["ts"]), text(&event["name"]));
            let slices = &mut rows.get_mut(&row).expect("a named row").1;
            slices.push((start, start + nanos(&event["dur"]), name));
        }
    }
    rows.into_values().collect()
}

#[test]
fn each_thread_has_a_row_of_nested_slices_whatever_the_names() {
    const NAME: &str = "a \"b\" \\ \n\t\u{1} é </script>";
    let file = tempfile::NamedTempFile::new().unwrap();
    let nap = |_| std::thread::sleep(Duration::from_millis(2));
    let pipeline = (0..60).pipeline().par_map(nap).workers(3).named(NAME);
    let mut pipeline = pipeline.map_async(2, |()| async {}).batch(4).prefetch(2);
    let timeline = pipeline.controller().record_timeline(&file).unwrap();
    drain(&mut pipeline);
    timeline.finish().unwrap();

    let mut rows = rows(file.path());
    let count = |thread: &str, name: &str| {
        let rows = rows.iter().filter(|row| row.0 == thread);
        rows.flat_map(|row| &row.1)
            .filter(|slice| slice.2 == name)
            .count()
    };
    assert_eq!(count("feedrail-worker", NAME), 60);
    assert!(count(&format!("feedrail-{NAME}"), "stream") > 0);
    assert!(count("feedrail-prefetch", "batch") > 0);
    assert!(count(std::thread::current().name().unwrap(), "waiting for data") > 0);
    assert!(rows.iter().filter(|row| row.0 == "feedrail-worker").count() >= 3);

    for (thread, slices) in &mut rows {
        slices.sort_by_key(|&(start, end, _)| (start, std::cmp::Reverse(end)));
        let mut open = Vec::new();
        for &(start, end, _) in &*slices {
            open.retain(|&outer| outer > start);
            assert!(
                open.iter().all(|&outer| end <= outer),
                "slices cross on {thread}"
            );
            open.push(end);
        }
    }
}

#[test]
fn recording_can_start_and_stop_in_mid_run() {
    let folder = tempfile::tempdir().unwrap();
    let (first, second) = (folder.path().join("1"), folder.path().join("2"));
    let mut pipeline = (0..9)
        .pipeline()
        .map(|_| std::thread::sleep(Duration::from_millis(1)));
    let control = pipeline.controller();
    take(&mut pipeline, 2);

    let timeline = control.record_timeline(&first).unwrap();
    assert_mentions(&control.record_timeline(&first).unwrap_err(), &["already"]);
    take(&mut pipeline, 3);
    drop(timeline);
    take(&mut pipeline, 1);
    let timeline = control.record_timeline(&second).unwrap();
    take(&mut pipeline, 2);
    timeline.finish().unwrap();

    let maps = |path| {
        rows(path)[0]
            .1
            .iter()
            .filter(|slice| slice.2 == "map")
            .count()
    };
    assert_eq!((maps(&first), maps(&second)), (3, 2));
}

#[test]
fn a_file_that_cannot_be_written_is_an_error_and_leaves_the_data_alone() {
    let mut pipeline = numbers(5000).pipeline().par_map(jitter);
    let control = pipeline.controller();
    let error = control
        .record_timeline("no/such/folder/trace.json")
        .unwrap_err();
    assert_mentions(&error, &["no/such/folder/trace.json", "timeline"]);
    if cfg!(target_os = "linux") {
        let timeline = control.record_timeline("/dev/full").unwrap();
        assert_eq!(drain(&mut pipeline), list(0..5000));
        assert_eq!(timeline.finish().unwrap_err().kind(), ErrorKind::Io);
    }
}
