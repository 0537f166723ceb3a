//! Servers that fail, fall silent or are not there. Here, the passing of time is the input.

use std::collections::VecDeque;
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use feedrail::formats::{
    Array, Arrow, Csv, Files, JsonLines, Megatron, Parquet, RemoteOptions, TextLines, TokenWidth,
    Tokens, WebDataset,
};
use feedrail::prelude::*;
use feedrail::{ErrorKind, Rank};
use tokio::net::TcpSocket;

use crate::common::child::{child, child_case, passes};
use crate::common::*;
use crate::hub::{SET, options};
use crate::proxy::{KEYS, store};
use crate::s3::numbers_in;
use crate::samples::*;
use crate::server::{Reply, Request, Server};

type Fault = fn(Reply) -> Reply;

/// Serves one file. Each fault in the queue spoils one reply.
struct Flaky {
    server: Server,
    faults: Arc<Mutex<VecDeque<Fault>>>,
}

impl Flaky {
    fn start(bytes: impl Into<Vec<u8>>) -> Self {
        let (bytes, faults) = (bytes.into(), Arc::<Mutex<VecDeque<Fault>>>::default());
        let queue = faults.clone();
        let server = Server::start(move |request| {
            let fault = queue.lock().unwrap().pop_front();
            fault.unwrap_or(|reply| reply)(Reply::file(request, &bytes))
        });
        Self { server, faults }
    }

    fn find(&self, deadline: Duration) -> Files {
        let options = RemoteOptions::new().retry_for(deadline);
        options
            .find(format!("{}/a?sig=hush", self.server.url))
            .unwrap()
    }

    fn fail(&self, faults: &[Fault]) {
        self.server.take_requests();
        *self.faults.lock().unwrap() = faults.iter().copied().collect();
    }
}

/// Closes the server's port. The socket keeps any other server from taking it.
fn shut(server: Server) -> (TcpSocket, SocketAddr) {
    let (socket, address) = (TcpSocket::new_v4().unwrap(), server.address);
    drop(server);
    socket.set_reuseaddr(true).unwrap();
    // A child that another test is starting may still have the listener.
    eventually(|| socket.bind(address).is_ok());
    (socket, address)
}

const BUSY: Fault = |_| Reply::status(503);

#[test]
fn a_server_that_is_gone_for_six_seconds_costs_only_a_warning() {
    if child_case().is_none() {
        let warnings = passes(&mut child(""));
        assert_mentions(
            &warnings,
            &[
                "warning: http://127.0.0.1",
                "cannot connect",
                "for up to 600s",
            ],
        );
        return assert!(!warnings.contains("hush"), "{warnings}");
    }
    let serve = |request: &Request| Reply::file(request, b"1\n2\n");
    let server = Server::start(serve);
    let files = Files::find(format!("{}/a?sig=hush", server.url)).unwrap();
    let (_closed, address) = shut(server);
    let reader = std::thread::spawn(move || all(numbers_in(&files)));
    std::thread::sleep(Duration::from_secs(6));
    let _server = Server::on(TcpListener::bind(address).unwrap(), serve);
    assert_eq!(reader.join().unwrap(), [1, 2]);
}

#[test]
fn faults_are_outlasted_when_a_file_is_found_and_when_it_is_read() {
    let flaky = Flaky::start("1\n2\n");
    let faults: [Fault; 5] = [
        BUSY,
        |_| Reply::hang_up(),
        |_| Reply::status(429),
        |_| Reply::status(500),
        |_| Reply::status(408),
    ];
    flaky.fail(&faults);
    let files = flaky.find(Duration::MAX);
    flaky.fail(&faults);
    assert_eq!(all(numbers_in(&files)), [1, 2]);
    assert_eq!(flaky.server.take_requests().len(), 6);
}

#[test]
fn a_silent_server_is_asked_again_and_at_last_is_an_error() {
    let deadline = Duration::from_secs(4);
    // The two cases mostly wait, so they run side by side.
    let never_answers = std::thread::spawn(move || {
        let flaky = Flaky::start("1\n2\n");
        let files = flaky.find(deadline);
        flaky.fail(&[(|_| Reply::silence()) as Fault; 9]);
        error_of(numbers_in(&files).skip_errors(9))
    });
    let flaky = Flaky::start("1\n2\n");
    let files = flaky.find(deadline);
    // Together these outlast the deadline, which starts again with each byte.
    flaky.fail(&[(|reply| reply.silent_after(1)) as Fault; 3]);
    assert_eq!(all(numbers_in(&files)), [1, 2]);
    let requests = flaky.server.take_requests();
    let ranges = Vec::from_iter(requests.iter().filter_map(Request::range));
    assert_eq!(ranges, [0..4, 1..4, 2..4, 3..4]);
    let error = never_answers.join().unwrap();
    assert_mentions(
        &error,
        &["/a", "sent nothing for 2s", "gave up after the 4s"],
    );
    assert_eq!(error.kind(), ErrorKind::Io);
}

#[test]
fn retry_after_is_waited_out_unless_it_passes_the_deadline() {
    let flaky = Flaky::start("7");
    let files = flaky.find(Duration::from_secs(600));
    flaky.fail(&[|_| Reply::status(429).header("retry-after", 1)]);
    let began = Instant::now();
    assert_eq!(all(numbers_in(&files)), [7]);
    assert!(began.elapsed() >= Duration::from_secs(1));
    let an_hour: [Fault; 3] = [
        |_| Reply::status(503).header("retry-after", 3600),
        |_| Reply::status(429).header("ratelimit", "\"resolvers\";r=0;t=3600"),
        |_| {
            Reply::status(503)
                .header("date", "Sun, 06 Nov 1994 08:00:00 GMT")
                .header("retry-after", "Sun, 06 Nov 1994 09:00:00 GMT")
        },
    ];
    for fault in an_hour {
        flaky.fail(&[fault]);
        assert_mentions(
            &error_of(numbers_in(&files)),
            &["a wait of 3600s", "retry_for"],
        );
    }
}

#[test]
fn a_data_set_does_not_wait_out_the_deadline_again() {
    let flaky = Flaky::start(npy(1, "'|u1'", false, "(1,)", &[8]));
    let array = Array::<u8>::open(flaky.find(Duration::ZERO)).unwrap();
    flaky.fail(&[BUSY]);
    assert_eq!(error_of(array.pipeline()).kind(), ErrorKind::Io);
    assert_eq!(flaky.server.take_requests().len(), 1);
}

#[test]
fn no_reader_waits_out_the_deadline_twice() {
    fn read<S: Stage>(opened: feedrail::Result<Pipeline<S>>) -> feedrail::Error {
        opened.map_or_else(|error| error, error_of)
    }
    type Read = fn(Files) -> feedrail::Error;
    let readers: [(&str, Read); 9] = [
        ("JSON", |files| {
            read(JsonLines::<u8>::open(files).map(|all| all.pipeline()))
        }),
        ("text", |files| {
            read(TextLines::open(files).map(|all| all.pipeline()))
        }),
        ("CSV", |files| {
            read(Csv::<(u8,)>::open(files).map(|all| all.pipeline()))
        }),
        ("tar", |files| {
            read(WebDataset::open(files).map(|all| all.pipeline()))
        }),
        ("Parquet", |files| {
            read(Parquet::<(u8,)>::open(files).map(|all| all.pipeline()))
        }),
        ("Arrow", |files| {
            read(Arrow::<(u8,)>::open(files).map(|all| all.pipeline()))
        }),
        ("array", |files| Array::<u8>::open(files).unwrap_err()),
        ("tokens", |files| {
            Tokens::open(files, TokenWidth::U16).unwrap_err()
        }),
        ("format", |files| files.format().unwrap_err()),
    ];
    let mut wrong = Vec::new();
    for (name, read) in readers {
        let flaky = Flaky::start([b'1'; 2048]);
        let files = flaky.find(Duration::ZERO);
        flaky.fail(&[BUSY; 9]);
        let (error, requests) = (read(files), flaky.server.take_requests().len());
        if (error.kind(), requests) != (ErrorKind::Io, 1) {
            wrong.push(format!("{name} made {requests} requests: {error}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn an_outage_does_not_make_a_name_a_megatron_prefix() {
    let server = Server::start(|_| Reply::status(503).header("retry-after", 3600));
    let error = Megatron::open(format!("{}/a.bin", server.url)).unwrap_err();
    assert_mentions(&error, &["a.bin", "503"]);
    assert_eq!(server.take_requests().len(), 1);
}

#[test]
fn a_wrong_address_is_not_retried_until_the_deadline() {
    let closed = Server::start(|_| Reply::status(200));
    let (url, on_hub) = (closed.url.clone(), options(&closed));
    let (_closed, address) = shut(closed);
    let forever = RemoteOptions::new().retry_for(Duration::MAX);
    for found in [
        forever.find(format!("{url}/a")),
        forever.in_store(store(address, KEYS[1], PATIENCE), "a/*"),
        on_hub.retry_for(Duration::MAX).find(SET),
    ] {
        assert_mentions(&found.unwrap_err(), &["cannot connect", "refused"]);
    }
    for status in [400, 401, 403, 404, 405, 410, 501] {
        let server = Server::start(move |_| Reply::status(status));
        let error = forever.find(format!("{}/a", server.url)).unwrap_err();
        assert_mentions(&error, &[&status.to_string()]);
        assert_eq!(server.take_requests().len(), 1);
    }
}

/// `close` returns only once the pipeline's threads have let go of their downloads.
#[test]
fn retries_end_when_the_pipeline_is_dropped() {
    fn close_while_failing<S: Stage>(flaky: &Flaky, fault: Fault, mut pipeline: Pipeline<S>) {
        flaky.fail(&[fault; 1000]);
        eventually(|| {
            assert!(poll_once(futures::StreamExt::next(&mut pipeline)).is_pending());
            !flaky.server.take_requests().is_empty()
        });
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .build();
        let close = async { tokio::time::timeout(PATIENCE, pipeline.close()).await };
        runtime.unwrap().block_on(close).unwrap();
    }
    for fault in [BUSY, |_| Reply::silence()] {
        let flaky = Flaky::start("1\n2\n");
        let lines = JsonLines::<u64>::open(flaky.find(Duration::MAX)).unwrap();
        close_while_failing(&flaky, fault, lines.pipeline().prefetch(2));

        let flaky = Flaky::start("1\n2\n");
        let lines = JsonLines::<u64>::open(flaky.find(Duration::MAX)).unwrap();
        let lane = move |lane| feedrail::ok(lines.clone().lane(lane).pipeline());
        close_while_failing(
            &flaky,
            fault,
            feedrail::lanes(64, Rank::default(), lane).unwrap(),
        );

        let flaky = Flaky::start(npy(1, "'|u1'", false, "(2,)", &[8, 9]));
        let array = Array::<u8>::open(flaky.find(Duration::MAX)).unwrap();
        close_while_failing(&flaky, fault, array.pipeline());

        let flaky = Flaky::start(npy(1, "'|u1'", false, "(2,)", &[8, 9]));
        let array = Array::<u8>::open(flaky.find(Duration::MAX)).unwrap();
        let loads = (0..2).pipeline().try_map(move |index| array.load(index));
        close_while_failing(&flaky, fault, loads.prefetch(2));
    }
}
