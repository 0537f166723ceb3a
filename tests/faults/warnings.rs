//! Warnings reach a user who has set nothing up.

use feedrail::prelude::*;

use crate::common::child::{child, child_case, passes};
use crate::common::*;

struct Logger;

impl log::Log for Logger {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        eprintln!("logged: {}", record.args());
    }

    fn flush(&self) {}
}

/// It leaves out what libraries say.
struct OnlyOurs;

impl log::Log for OnlyOurs {
    fn enabled(&self, metadata: &log::Metadata<'_>) -> bool {
        metadata.target() == "trainer"
    }

    fn log(&self, _: &log::Record<'_>) {}

    fn flush(&self) {}
}

/// Skips `count` bad samples, in each of two epochs.
fn skip(count: u64) {
    let pipeline = numbers(count + 1)
        .epochs(2)
        .pipeline()
        .try_map(failing(|n| n > 0));
    assert_eq!(all(pipeline.skip_errors(u64::MAX)), [0, 0]);
}

#[test]
fn each_is_printed_once_unless_someone_listens_or_that_is_turned_off() {
    if let Some(case) = child_case() {
        match &*case {
            "off" => feedrail::print_warnings(false),
            "subscriber" => tracing_subscriber::fmt()
                .with_writer(std::io::stderr)
                .init(),
            "logger" => {
                log::set_logger(&Logger).unwrap();
                log::set_max_level(log::LevelFilter::Warn);
            }
            "logger of errors" => {
                log::set_logger(&Logger).unwrap();
                log::set_max_level(log::LevelFilter::Error);
            }
            "logger of the program" => {
                log::set_logger(&OnlyOurs).unwrap();
                log::set_max_level(log::LevelFilter::Trace);
            }
            "subscriber of errors" => tracing_subscriber::fmt()
                .with_max_level(tracing::Level::ERROR)
                .init(),
            _ => {}
        }
        skip(2);
        let warnings = feedrail::warnings();
        assert_eq!(warnings.len(), 2);
        return assert_mentions(&warnings[1], &["sample 2", "2 is bad"]);
    }
    for (case, printed, lines) in [
        ("plain", 2, 2),
        ("off", 0, 0),
        ("subscriber", 0, 4),
        ("logger", 0, 4),
        ("logger of errors", 2, 2),
        ("logger of the program", 2, 2),
        ("subscriber of errors", 2, 2),
    ] {
        let stderr = passes(&mut child(case));
        let ours = stderr
            .lines()
            .filter(|line| line.starts_with("warning: bad sample"));
        assert_eq!(
            (ours.count(), stderr.lines().count()),
            (printed, lines),
            "{case}: {stderr}"
        );
    }
}

#[test]
fn a_flood_of_one_kind_is_cut_short_and_hides_no_other() {
    if child_case().is_some() {
        skip(1000);
        return assert_eq!(all((0..1).pipeline().par_map(|n| n)), [0]);
    }
    let stderr = passes(child("flood").env("FEEDRAIL_CORES", "lots"));
    assert_eq!(stderr.matches("warning: bad sample").count(), 20);
    assert_mentions(
        &stderr,
        &[
            "no more warnings of this kind",
            "warning: ignoring FEEDRAIL_CORES",
        ],
    );
}
