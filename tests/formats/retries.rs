//! A read is tried again by one policy, however many layers lie above it.

use std::io;
use std::time::Duration;

use feedrail::formats::{JsonLines, RemoteOptions};
use feedrail::prelude::*;
use feedrail::{AsyncDataset, BoxError, ErrorKind, Retry};

use crate::common::child::{child, child_case, passes};
use crate::common::*;
use crate::samples::*;
use crate::server::{Reply, Server};

fn policy(attempts: u32) -> Retry {
    let on_io = Retry::when(|error| error.kind() == ErrorKind::Io);
    on_io
        .attempts(attempts)
        .backoff(Duration::ZERO, Duration::ZERO)
}

/// A data set whose file cannot be opened. It counts its loads, and wraps their errors.
fn gone(loads: &Counter) -> impl Dataset<Item = u64> + use<> {
    let (folder, loads) = (Folder::new(), loads.clone());
    let lines = JsonLines::<u64>::open(folder.put("a.jsonl", "1\n2\n"));
    let lines = lines.unwrap().indexed().unwrap();
    feedrail::from_fn(1, move |_| {
        loads.bump();
        lines.load(1).map_err(io::Error::other)
    })
}

/// Each load reads the file once, and once more for each warning of the default policy.
#[test]
fn a_local_file_is_read_as_often_as_one_policy_says() {
    if child_case().is_none() {
        return drop(passes(&mut child("")));
    }
    let by_default = || {
        let is_default = |text: &&String| text.starts_with("trying again in 1");
        feedrail::warnings().iter().filter(is_default).count()
    };
    let loads = Counter::default();
    let data = gone(&loads);
    let in_map = (0..1).pipeline().try_map(move |index| data.load(index));
    for error in [
        error_of(gone(&loads).pipeline().retry(policy(6))),
        error_of(gone(&loads).pipeline().retry(policy(6)).without_threads()),
        error_of(in_map.retry(policy(6))),
    ] {
        assert_mentions(&error, &["gave up after attempt 6"]);
    }
    assert_eq!((loads.get(), by_default()), (3 * 6, 0));

    let loads = Counter::default();
    assert_eq!(error_of(gone(&loads).pipeline()).kind(), ErrorKind::Io);
    assert_eq!((loads.get(), by_default()), (1, 3));
}

struct TimesOut(Counter);

impl AsyncDataset for TimesOut {
    type Item = u64;

    fn len(&self) -> usize {
        1
    }

    async fn load(&self, _: usize) -> Result<u64, BoxError> {
        self.0.bump();
        tokio::task::yield_now().await;
        Err(io::Error::from(io::ErrorKind::TimedOut).into())
    }
}

#[tokio::test(start_paused = true)]
async fn a_policy_takes_the_place_of_the_default_for_the_errors_that_it_covers() {
    for (policy, expected) in [(policy(2), 2), (policy(9), 9), (Retry::when(|_| false), 4)] {
        let loads = Counter::default();
        let samples = TimesOut(loads.clone()).in_order().pipeline_async(1);
        let mut samples = samples.retry(policy).without_threads();
        let error = futures::StreamExt::next(&mut samples).await.unwrap();
        assert_eq!(
            (error.unwrap_err().kind(), loads.get()),
            (ErrorKind::Io, expected)
        );
    }
}

#[test]
fn a_servers_deadline_is_not_waited_out_for_each_attempt() {
    let (outages, loads) = (Counter::default(), Counter::default());
    let is_down = outages.clone();
    let server = Server::start(move |request| match is_down.get() {
        0 => Reply::file(request, b"1\n2\n"),
        _ => Reply::status(503),
    });
    let options = RemoteOptions::new().retry_for(Duration::ZERO);
    let files = options.find(format!("{}/a.jsonl", server.url)).unwrap();
    let lines = JsonLines::<u64>::open(files).unwrap().indexed().unwrap();
    outages.bump();
    server.take_requests();
    let indices = (0..1).pipeline();
    let count = loads.tap();
    let samples = indices.try_map(move |index| lines.load(count(index)));
    assert_mentions(&error_of(samples.retry(policy(6))), &["retry_for"]);
    assert_eq!((loads.get(), server.take_requests().len()), (1, 1));
}
