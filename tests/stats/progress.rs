//! What the progress bar shows. Each test runs again as a child, whose standard error is a terminal.

#![allow(unsafe_code, reason = "std cannot open a pseudo-terminal")]

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use feedrail::ResumablePipeline;
use feedrail::prelude::*;

use crate::common::child::{child, child_case, passes};
use crate::common::*;

unsafe extern "C" {
    safe fn unlockpt(master: i32) -> i32;
    fn ptsname_r(master: i32, name: *mut u8, len: usize) -> i32;
}

/// A child, and all that it has written to its terminal.
struct Terminal {
    child: Child,
    shown: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Terminal {
    fn running(mut command: Command) -> Self {
        let open = |path: &str| File::options().read(true).write(true).open(path).unwrap();
        let (mut master, mut name) = (open("/dev/ptmx"), [0; 64]);
        assert_eq!(unlockpt(master.as_raw_fd()), 0);
        // SAFETY: the pointer and the length are those of `name`.
        let failed = unsafe { ptsname_r(master.as_raw_fd(), name.as_mut_ptr(), name.len()) };
        assert_eq!(failed, 0);
        let terminal = open(str::from_utf8(&name).unwrap().trim_end_matches('\0'));
        command.env("TERM", "xterm").stdin(Stdio::piped());
        let child = command.stdout(Stdio::null()).stderr(terminal).spawn();
        let shown = Arc::<Mutex<Vec<u8>>>::default();
        let (all, mut chunk) = (shown.clone(), [0; 4096]);
        let reader = std::thread::spawn(move || {
            while let Ok(len @ 1..) = master.read(&mut chunk) {
                all.lock().unwrap().extend(&chunk[..len]);
            }
        });
        Self {
            child: child.unwrap(),
            shown,
            reader,
        }
    }

    /// Waits for a line with all these parts, lets the child go on, and returns the line.
    fn shows(&mut self, parts: &[&str]) -> String {
        let find = || {
            let shown = String::from_utf8_lossy(&self.shown.lock().unwrap()).into_owned();
            assert!(!shown.contains("panicked"), "{shown}");
            let mut lines = shown.split(['\r', '\n']);
            let line = lines.find(|line| parts.iter().all(|part| line.contains(part)));
            line.map(str::to_owned)
        };
        eventually(|| find().is_some());
        writeln!(self.child.stdin.as_ref().unwrap()).unwrap();
        find().unwrap()
    }

    /// Waits for the child's end, and returns all that it wrote.
    fn close(mut self) -> String {
        let status = self.child.wait().unwrap();
        self.reader.join().unwrap();
        let shown = String::from_utf8(self.shown.lock().unwrap().clone()).unwrap();
        assert!(status.success(), "{shown}");
        shown
    }
}

/// The lines that stay on the screen.
fn screen(shown: &str) -> Vec<&str> {
    let lines = shown.lines().map(|line| line.rsplit("\x1b[2K").next());
    lines.map(|line| line.unwrap().trim()).collect()
}

fn wait_until_seen() {
    std::io::stdin().read_line(&mut String::new()).unwrap();
}

fn slow(rank: Rank, steps: u64) -> ResumablePipeline<Vec<u64>> {
    let decode = |n| {
        std::thread::sleep(Duration::from_millis(5));
        n
    };
    let samples = numbers(12).shuffle().repeat().shard(rank).pipeline();
    let batches = samples.map(decode).named("decode").batch(2);
    batches.take(steps).boxed_resumable()
}

fn has_thread() -> bool {
    let threads = std::fs::read_dir("/proc/self/task").unwrap();
    let mut names = threads.flat_map(|task| std::fs::read_to_string(task?.path().join("comm")));
    names.any(|name| name.starts_with("feedrail-progr"))
}

#[test]
fn it_follows_a_restored_run_through_a_pause_to_its_end() {
    if child_case().is_some() {
        let [mut plain, mut train] = [(); 2].map(|()| slow(Rank::default(), 50));
        take(&mut plain, 20);
        let bar = train.progress_bar();
        eventually(has_thread);
        train.restore(&plain.checkpoint()).unwrap();
        train.start().unwrap();
        wait_until_seen();
        let mut items = take(&mut train, 20);
        wait_until_seen();
        train.controller().pause();
        wait_until_seen();
        train.progress_bar().suspend(|| eprintln!("validated"));
        bar.suspend(|| eprintln!("saved"));
        train.controller().resume();
        items.extend(drain(&mut train));
        eprintln!("done");
        assert_eq!(items, drain(&mut plain));
        assert_eq!(train.checkpoint(), plain.checkpoint());
        drop(train);
        return eventually(|| !has_thread());
    }
    let mut terminal = Terminal::running(child("run"));
    let first = terminal.shows(&["step "]);
    assert_mentions(&first, &["████████░░░░░░░░░░░░ step 20/50"]);
    terminal.shows(&["step 40/50", "s left", "bottleneck: "]);
    let paused = terminal.shows(&["step 40/50", "paused"]);
    assert!(!paused.contains("left"));
    let shown = terminal.close();
    let ["validated", "saved", last, "done"] = screen(&shown)[..] else {
        panic!("{shown:?}");
    };
    assert_mentions(&last, &["█ step 50/50", "finished"]);
}

#[test]
fn it_shows_the_rate_and_the_bottleneck_and_ends_with_the_pipeline() {
    if child_case().is_some() {
        let mut train = slow(Rank::default(), 999).filter(|_| true);
        train.progress_bar();
        take(&mut train, 30);
        let (elapsed, bottleneck) = (train.stats().elapsed, train.stats().bottleneck);
        drop(train);
        assert!(bottleneck.is_some());
        return eprintln!("{}", 30.0 / elapsed.as_secs_f64());
    }
    let shown = Terminal::running(child("run")).close();
    let [last, mean] = screen(&shown)[..] else {
        panic!("{shown:?}");
    };
    let ["step 30", rate, "stopped", "bottleneck: decode"] = Vec::from_iter(last.split(", "))[..]
    else {
        panic!("{last}");
    };
    let [rate, mean] = [rate.trim_end_matches("/s"), mean].map(|n| n.parse::<f64>().unwrap());
    assert!((mean / 4.0..mean * 4.0).contains(&rate), "{last}, {mean}");
}

#[test]
fn the_time_left_follows_from_the_rate() {
    if child_case().is_some() {
        let mut train = slow(Rank::default(), 1_000_000);
        train.progress_bar();
        take(&mut train, 10);
        return wait_until_seen();
    }
    let mut terminal = Terminal::running(child("run"));
    let line = terminal.shows(&["step 10/1000000", " left"]);
    let parts = Vec::from_iter(line.split(", "));
    let rate = match parts[1].strip_suffix("/s") {
        Some(rate) => rate.parse().unwrap(),
        None => 1.0 / parts[1].trim_end_matches("s each").parse::<f64>().unwrap(),
    };
    let (count, unit) = parts[2].split_at(parts[2].find(char::is_alphabetic).unwrap());
    let units = [("h left", 1.0), ("d left", 24.0), ("w left", 168.0)];
    let hours = units.iter().find(|(name, _)| *name == unit).unwrap().1;
    let expected = 1e6 / rate / 3600.0 / hours;
    let off = (count.parse::<f64>().unwrap() - expected).abs();
    assert!(off <= 0.6 + expected / 10.0, "{line}");
    terminal.close();
}

#[test]
fn it_draws_nothing_in_a_pipe_or_on_other_ranks() {
    if let Some(index) = child_case() {
        let mut train = slow(Rank::new(index.parse().unwrap(), 2).unwrap(), 3);
        let bar = train.progress_bar();
        assert_eq!(bar.suspend(|| drain(&mut train).len()), 3);
        return;
    }
    let mut launched = child("0");
    launched.envs([("RANK", "1"), ("WORLD_SIZE", "2")]);
    assert_eq!(Terminal::running(launched).close(), "");
    assert_eq!(Terminal::running(child("1")).close(), "");
    assert_eq!(passes(child("0").env("TERM", "xterm")), "");
    assert_mentions(&Terminal::running(child("0")).close(), &["step 3/3"]);
}
