use std::io::Write;
use std::sync::{Arc, Mutex};

use feedrail::prelude::*;

use crate::common::*;

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_users_events_fall_inside_the_span_of_their_stage() {
    let (log, level) = (Log::default(), tracing::Level::DEBUG);
    let writer = log.clone();
    let subscriber = tracing_subscriber::fmt()
        .with_writer(move || writer.clone())
        .with_ansi(false);
    tracing::subscriber::set_global_default(subscriber.with_max_level(level).finish()).unwrap();

    let decode = |n| {
        tracing::info!("decoding {n}");
        failing(|n| n == 1)(n)
    };
    let pipeline = numbers(3).pipeline().try_par_map(decode).named("traced");
    let mut pipeline = pipeline.skip_errors(1);
    pipeline.controller().limit(777);
    assert_eq!(drain(&mut pipeline), [0, 2]);

    let log = String::from_utf8(log.0.lock().unwrap().clone()).unwrap();
    let has = |parts: &[&str]| {
        log.lines()
            .any(|line| parts.iter().all(|part| line.contains(part)))
    };
    assert!(has(&["work{stage=\"traced\"}", "decoding 2"]), "{log}");
    assert!(
        has(&["WARN", "feedrail", "bad sample", "1 is bad"]),
        "{log}"
    );
    assert!(has(&["DEBUG", "feedrail", "limit", "items=777"]), "{log}");
}
