//! A loopback HTTP server that answers with a closure, and keeps the requests.

#![allow(dead_code, reason = "the crate's own tests use only a part of it")]

use std::hash::{DefaultHasher, Hasher};
use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// The path and the query, as they were sent.
    pub target: String,
    /// The names are in lower case.
    headers: Vec<(String, String)>,
}

impl Request {
    fn read(client: &TcpStream) -> Option<Self> {
        let mut lines = BufReader::new(client).lines().map_while(Result::ok);
        let first = lines.next()?;
        let mut words = first.split(' ').map(str::to_owned);
        let headers = lines.map_while(|line| {
            let (name, value) = line.split_once(": ")?;
            Some((name.to_lowercase(), value.to_owned()))
        });
        Some(Self {
            method: words.next()?,
            target: words.next()?,
            headers: headers.collect(),
        })
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let found = self.headers.iter().find(|(other, _)| other == name);
        found.map(|(_, value)| &**value)
    }

    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap()
    }

    pub fn query(&self, name: &str) -> Option<&str> {
        let mut pairs = self.target.split_once('?')?.1.split('&');
        pairs.find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }

    pub fn range(&self) -> Option<Range<usize>> {
        let (first, last) = self
            .header("range")?
            .strip_prefix("bytes=")?
            .split_once('-')?;
        Some(first.parse().ok()?..last.parse::<usize>().ok()? + 1)
    }
}

pub struct Reply {
    status: u16,
    headers: Vec<(&'static str, String)>,
    body: Vec<u8>,
    /// How many bytes are sent, if not all, and whether the server then waits or hangs up.
    stop: Option<(usize, bool)>,
}

impl Reply {
    pub fn status(status: u16) -> Self {
        Self::new(status, [])
    }

    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        let body = body.into();
        Self {
            status,
            headers: vec![("content-length", body.len().to_string())],
            body,
            stop: None,
        }
    }

    /// The bytes that `request` asks for, with no ETag.
    pub fn range(request: &Request, bytes: &[u8]) -> Self {
        let size = bytes.len();
        match request.range() {
            None => Self::new(200, bytes),
            Some(range) if range.start >= size => {
                Self::status(416).header("content-range", format!("bytes */{size}"))
            }
            Some(Range { start, end }) => Self::new(206, &bytes[start..end.min(size)]).header(
                "content-range",
                format!("bytes {start}-{}/{size}", end.min(size) - 1),
            ),
        }
    }

    /// The same, with an ETag that follows from the bytes.
    pub fn file(request: &Request, bytes: &[u8]) -> Self {
        Self::range(request, bytes).header("etag", format!("\"{}\"", hash(bytes)))
    }

    /// Sends nothing, for as long as the client waits.
    pub fn silence() -> Self {
        Self {
            stop: Some((0, true)),
            ..Self::status(200)
        }
    }

    /// Closes the connection without a word.
    pub fn hang_up() -> Self {
        Self {
            stop: Some((0, false)),
            ..Self::status(200)
        }
    }

    /// Falls silent after `bytes` of the body.
    pub fn silent_after(self, bytes: usize) -> Self {
        let stop = Some((self.head().len() + bytes, true));
        Self { stop, ..self }
    }

    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }

    pub fn without(mut self, header: &str) -> Self {
        self.headers.retain(|(name, _)| *name != header);
        self
    }

    fn head(&self) -> String {
        let lines = self
            .headers
            .iter()
            .map(|(name, value)| format!("{name}: {value}\r\n"));
        let lines = String::from_iter(lines);
        format!(
            "HTTP/1.1 {} X\r\nconnection: close\r\n{lines}\r\n",
            self.status
        )
    }

    fn send(self, request: &Request, mut client: &TcpStream) -> io::Result<()> {
        let body = if request.method == "HEAD" {
            &[][..]
        } else {
            &self.body
        };
        let bytes = [self.head().as_bytes(), body].concat();
        let (len, waits) = self.stop.unwrap_or((bytes.len(), false));
        client.write_all(&bytes[..len.min(bytes.len())])?;
        if waits {
            io::copy(&mut client, &mut io::sink())?;
        }
        Ok(())
    }
}

type Handler = dyn Fn(&Request) -> Reply + Send + Sync;

/// Its port is closed when it is dropped.
pub struct Server {
    pub url: String,
    pub address: SocketAddr,
    requests: Arc<Mutex<Vec<Request>>>,
    is_stopped: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Server {
    pub fn start(handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::on(TcpListener::bind("127.0.0.1:0").unwrap(), handler)
    }

    pub fn on(
        listener: TcpListener,
        handler: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let (address, handler): (_, Arc<Handler>) =
            (listener.local_addr().unwrap(), Arc::new(handler));
        let (requests, is_stopped): (Arc<Mutex<Vec<_>>>, Arc<AtomicBool>) = Default::default();
        let (log, stop) = (requests.clone(), is_stopped.clone());
        let thread = thread::spawn(move || {
            for client in listener
                .incoming()
                .flatten()
                .take_while(|_| !stop.load(SeqCst))
            {
                let (log, handler) = (log.clone(), handler.clone());
                thread::spawn(move || {
                    let request = Request::read(&client)?;
                    log.lock().unwrap().push(request.clone());
                    handler(&request).send(&request, &client).ok()
                });
            }
        });
        Self {
            url: format!("http://{address}"),
            address,
            requests,
            is_stopped,
            thread: Some(thread),
        }
    }

    /// The requests since the last call.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.is_stopped.store(true, SeqCst);
        let _wake = TcpStream::connect(self.address);
        self.thread.take().unwrap().join().unwrap();
    }
}

/// Forty hexadecimal digits, as in Git.
pub fn hash(bytes: &[u8]) -> String {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    format!("{:040x}", hasher.finish())
}

pub fn unescape(text: &str) -> String {
    let decoded = percent_encoding::percent_decode_str(text).decode_utf8();
    decoded.unwrap().into_owned()
}
