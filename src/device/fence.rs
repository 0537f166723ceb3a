//! `Fence`, with which the host or a stream waits for work on any devices.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use smallvec::SmallVec;

use super::cuda::GpuEvent;
use crate::error::Result;
use crate::sync;

/// A point in the work of any number of streams, on any devices.
///
/// The host can await a fence, which blocks no thread and makes no synchronizing driver call. A
/// stream waits for it with [`Device::wait`](crate::Device::wait). The default fence has been
/// passed already, as has any fence from the host device.
///
/// With the `cuda` feature, `Fence::record` makes one on any stream, and `order` has any stream
/// wait for one.
///
/// # Errors
///
/// If one of the devices has failed, whatever the others are doing.
///
/// # Cancel safety
///
/// A fence only observes, so it can be dropped at any time.
///
/// ```
/// use feedrail::{Device, Fence};
///
/// # #[tokio::main] async fn main() -> feedrail::Result<()> {
/// let devices = [Device::host(), Device::host()];
/// let all: Fence = devices.iter().map(Device::fence).collect::<Result<_, _>>()?;
/// all.await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Default)]
#[must_use = "a fence does nothing unless something waits for it"]
pub struct Fence(SmallVec<[GpuEvent; 2]>);

impl Fence {
    pub(super) fn at(event: Option<GpuEvent>) -> Self {
        Self(event.into_iter().collect())
    }

    pub(super) fn events(&self) -> impl Iterator<Item = &GpuEvent> {
        self.0.iter()
    }

    /// Returns a fence that is passed once both of these are. To join many, `collect` them.
    pub fn join(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    /// Whether awaiting the fence would end at once: it has been passed, or a device has failed.
    ///
    /// This never waits.
    pub fn is_done(&self) -> bool {
        let all = self.events().try_fold(true, |all, event| {
            event.is_done().map(|is_done| all & is_done)
        });
        all.unwrap_or(true)
    }

    /// Blocks the thread until the fence has been passed.
    pub fn blocking_wait(self) -> Result<()> {
        sync::block_on(self)
    }
}

impl Future for Fence {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        // Poll every event, so that a fault on one device is seen while another is still busy.
        let mut all = true;
        for event in self.events() {
            all &= event.poll(cx)?.is_ready();
        }
        if all {
            Poll::Ready(Ok(()))
        } else {
            Poll::Pending
        }
    }
}

impl FromIterator<Fence> for Fence {
    fn from_iter<I: IntoIterator<Item = Fence>>(fences: I) -> Self {
        fences.into_iter().fold(Self::default(), Self::join)
    }
}

impl fmt::Debug for Fence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fence")
            .field("streams", &self.0.len())
            .finish()
    }
}
