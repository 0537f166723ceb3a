//! A loopback proxy that cuts, delays and fails the replies of a loopback S3 server.

#![allow(dead_code, reason = "the benchmark only delays")]

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use feedrail::formats::object_store::aws::AmazonS3Builder;
use feedrail::formats::object_store::{BackoffConfig, ClientOptions, ObjectStore, RetryConfig};

/// The keys and the bucket that `.ci/s3` sets up.
pub const KEYS: [&str; 2] = ["testkey", "testsecret"];
pub const BUCKET: &str = "feedrail";

/// A client that gives up on a request after `timeout`, and retries quickly.
pub fn store(server: SocketAddr, secret: &str, timeout: Duration) -> Arc<dyn ObjectStore> {
    assert!(server.ip().is_loopback());
    let quick = Duration::from_millis(2);
    let backoff = BackoffConfig {
        init_backoff: quick,
        max_backoff: 2 * quick,
        base: 2.0,
    };
    let builder = AmazonS3Builder::new()
        .with_endpoint(format!("http://{server}"))
        .with_bucket_name(BUCKET)
        .with_access_key_id(KEYS[0])
        .with_secret_access_key(secret)
        .with_retry(RetryConfig {
            backoff,
            max_retries: 1,
            ..RetryConfig::default()
        })
        .with_client_options(
            ClientOptions::new()
                .with_allow_http(true)
                .with_timeout(timeout),
        );
    Arc::new(builder.build().unwrap())
}

#[derive(Clone, Copy)]
pub enum Fault {
    None,
    Delay(Duration),
    /// Hang up after this many bytes of the body.
    Cut(usize),
    Status(u16),
    /// Answer 503, with a `Retry-After` of this many seconds.
    Busy(u64),
}

type Rule = Box<dyn FnMut(&str) -> Fault + Send>;

pub struct Proxy {
    pub address: SocketAddr,
    /// The rule, and the head of each request since it was set, in lower case.
    state: Arc<Mutex<(Rule, Vec<String>)>>,
}

impl Proxy {
    pub fn start(server: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(Mutex::new((
            Box::new(|_: &str| Fault::None) as Rule,
            Vec::new(),
        )));
        let proxy = Self {
            address: listener.local_addr().unwrap(),
            state: state.clone(),
        };
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let state = state.clone();
                std::thread::spawn(move || relay(client, server, &state));
            }
        });
        proxy
    }

    pub fn set(&self, rule: impl FnMut(&str) -> Fault + Send + 'static) {
        *self.state.lock().unwrap() = (Box::new(rule), Vec::new());
    }

    pub fn requests(&self) -> Vec<String> {
        self.state.lock().unwrap().1.clone()
    }
}

pub fn read_head(from: &mut impl BufRead) -> io::Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if from.read_line(&mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(head)
}

/// One request, which has no body, and its reply.
fn relay(
    mut client: TcpStream,
    server: SocketAddr,
    state: &Mutex<(Rule, Vec<String>)>,
) -> io::Result<()> {
    let request = read_head(&mut BufReader::new(&client))?;
    let fault = {
        let (rule, requests) = &mut *state.lock().unwrap();
        requests.push(request.to_lowercase());
        rule(&request.to_lowercase())
    };
    let mut most = u64::MAX;
    match fault {
        Fault::None => {}
        Fault::Delay(delay) => std::thread::sleep(delay),
        Fault::Cut(bytes) => most = bytes as u64,
        Fault::Busy(seconds) => {
            return write!(
                client,
                "HTTP/1.1 503 No\r\nretry-after: {seconds}\r\ncontent-length: 0\r\nconnection: close\r\n\r\n"
            );
        }
        Fault::Status(code) => {
            return write!(
                client,
                "HTTP/1.1 {code} No\r\ncontent-length: 0\r\nconnection: close\r\n\r\n"
            );
        }
    }
    let mut server = TcpStream::connect(server)?;
    server.write_all(
        request
            .replacen("\r\n", "\r\nconnection: close\r\n", 1)
            .as_bytes(),
    )?;
    let mut reply = BufReader::new(server);
    client.write_all(read_head(&mut reply)?.as_bytes())?;
    io::copy(&mut reply.take(most), &mut client).map(drop)
}
