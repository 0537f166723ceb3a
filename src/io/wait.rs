//! Blocks a reader's thread on the network, but not once its pipeline is gone.

use std::pin::pin;
use std::time::Duration;

use crate::error::{Error, ErrorKind, Result};
use crate::exec::runtime;
use crate::protocol::RunGate;

/// How often a thread that waits looks whether its run has been dropped.
const CHECK: Duration = Duration::from_millis(50);

/// Runs `work` on this thread. It is dropped if the run that the thread works for is.
pub(super) fn wait<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    runtime::handle()?;
    runtime::block_on(async {
        let mut work = pin!(work);
        loop {
            match tokio::time::timeout(CHECK, &mut work).await {
                Ok(result) => return result,
                Err(_) if RunGate::is_thread_cancelled() => {
                    return Err(Error::new(ErrorKind::Aborted, "the run has ended"));
                }
                Err(_) => {}
            }
        }
    })
}
