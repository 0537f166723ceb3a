//! Batches readings from a socket, while another task pauses and stops the feed.

mod common;

use std::process::ExitCode;
use std::time::Duration;

use feedrail::prelude::*;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::sleep;
use tokio_stream::wrappers::LinesStream;

#[tokio::main]
async fn main() -> ExitCode {
    common::report(run().await)
}

async fn run() -> common::Result {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let socket = TcpStream::connect(listener.local_addr()?).await?;
    tokio::spawn(sensor(listener.accept().await?.0));

    let mut feed = LinesStream::new(BufReader::new(socket).lines())
        .try_pipeline()
        .try_par_map(|line| line.parse::<u32>())
        .batch(16)
        .deadline(Duration::from_millis(25));
    tokio::spawn(operator(feed.controller()));

    let mut received = 0;
    while let Some(batch) = feed.try_next().await? {
        common::say(format!("{batch:?}"))?;
        received += batch.len();
    }
    common::say(format!("{:?} after {received} readings", feed.status()))
}

/// Sends a number every few milliseconds, until the other end hangs up.
async fn sensor(mut socket: TcpStream) -> std::io::Result<()> {
    for reading in 0u32.. {
        socket.write_all(format!("{reading}\n").as_bytes()).await?;
        sleep(Duration::from_millis(4)).await;
    }
    Ok(())
}

/// Readings that arrive during the pause are not lost: they fill the next batches.
async fn operator(control: Controller) {
    let a_while = Duration::from_millis(150);
    sleep(a_while).await;
    control.pause();
    control.quiet().await;
    let _ = common::say("paused");
    sleep(a_while).await;
    control.resume();
    sleep(a_while).await;
    control.stop();
}
