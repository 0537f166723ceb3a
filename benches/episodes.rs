//! Shuffled windows over a table in LeRobot's layout, beside LeRobot's method in torch's loader.
//!
//! `FEEDRAIL_PYTHON` names a Python that has `datasets` and torch. The large case needs 6 GB of disk.
//! The case `keep-groups` needs no Python: it sets one epoch of whole groups beside a plain shuffle.

mod support;

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use feedrail::BoxError;
use feedrail::formats::{JsonLines, Parquet, Select};
use feedrail::prelude::*;

const BATCH: usize = 64;
const BATCHES: u64 = 20_000;
const PEER_BATCHES: u64 = 100;

fn peer(command: &str, folder: &Path, count: u64) -> Result<Vec<u8>, BoxError> {
    let python = std::env::var_os("FEEDRAIL_PYTHON");
    let output = Command::new(python.ok_or("set FEEDRAIL_PYTHON to a Python that has the peers")?)
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/peers/episodes.py"))
        .arg(command)
        .arg(folder)
        .arg(count.to_string())
        .env("HF_HUB_OFFLINE", "1")
        .stderr(Stdio::inherit())
        .output()?;
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(format!("the peer failed to {command}: {}", output.status).into()),
    }
}

/// The seconds that it takes to open the table, and the windows a second after that.
fn ours(folder: &Path) -> Result<(f64, f64), BoxError> {
    let began = Instant::now();
    let columns = (
        Select::<f32>::column("observation.state").at(-1..1),
        Select::<f32>::column("action").at(0..16),
    );
    let windows = Parquet::open(folder)?.windows_within("episode_index", columns)?;
    let (opening, began, mut total) = (began.elapsed(), Instant::now(), 0);
    for batch in windows.shuffle().repeat().batches(BATCH).take(BATCHES) {
        let (_, (actions, _)) = batch?;
        total += actions.shape()[0];
    }
    let rate = total as f64 / began.elapsed().as_secs_f64();
    Ok((opening.as_secs_f64(), rate))
}

/// Each round opens the file anew, so ours includes the scan that finds the groups.
fn keep_groups() -> Result<(), BoxError> {
    #[derive(serde::Deserialize)]
    struct Frame {
        episode: u64,
        state: Vec<f32>,
    }
    const FRAMES: u64 = 1_000_000;
    let (file, state) = (tempfile::NamedTempFile::new()?, [0.12345; 14]);
    let line = |n| format!("{{\"episode\": {}, \"state\": {state:?}}}\n", n / 400);
    std::fs::write(&file, String::from_iter((0..FRAMES).map(line)))?;
    let open = || JsonLines::<Frame>::open(file.path()).unwrap().shuffle();
    let sum = |frames: JsonLines<Frame>| {
        let frames = frames.pipeline().into_iter().map(Result::unwrap);
        frames
            .map(|frame| frame.episode + frame.state.len() as u64)
            .sum()
    };
    let ours = || sum(open().keep_groups(|frame| frame.episode));
    support::compare("keep-groups", FRAMES, ours, || sum(open()));
    Ok(())
}

fn main() -> Result<(), BoxError> {
    if support::is_selected("keep-groups") {
        keep_groups()?;
    }
    for (case, rows) in [("episodes-small", 24_000), ("episodes-large", 10_000_000)] {
        if !support::is_selected(case) {
            continue;
        }
        let scratch = tempfile::tempdir()?;
        let folder = scratch.path().join("table");
        peer("write", &folder, rows)?;
        let (opening, rate) = ours(&folder)?;
        let theirs: serde_json::Value =
            serde_json::from_slice(&peer("read", &folder, PEER_BATCHES)?)?;
        let [peer_opening, peer_rate] =
            ["open_s", "per_second"].map(|name| theirs[name].as_f64().unwrap_or(f64::NAN));
        println!(
            "# {case}: opens in {opening:.2} s, peer {peer_opening:.2} s; \
             {rate:.0} windows a second, peer {peer_rate:.0}"
        );
        println!("ratio {case} {:.3}", rate / peer_rate);
    }
    Ok(())
}
