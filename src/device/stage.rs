//! The read-ahead stage under `to_device` and `scatter`.

use std::fmt;
use std::sync::Arc;

use super::cuda::{Backlog, BufferSets, Cuda};
use super::launcher::weighing;
use super::{Device, Upload};
use crate::error::{Error, Result, catch_panic};
use crate::exec::{Bounds, BusyTimer, Depth, Done, Job, Window, Work};
use crate::protocol::{Event, Name, Properties, Resume, Scope, Sealed, Stage, adaptor};
#[cfg(feature = "vision")]
use crate::rng::Rng;
#[cfg(feature = "vision")]
use crate::stages::WithRng;
use crate::stats::Role;
use crate::tensor::Buffers;

/// Sends one batch to its device or devices. The `Upload` starts out set to the first device.
pub(super) type Route<In, Out> =
    Arc<dyn for<'a> Fn(In, &'a [Device], &mut Upload<'a>) -> Result<Out> + Send + Sync>;

pub struct ToDevice<S: Stage, Out> {
    upstream: S,
    name: Name,
    /// A pipeline refuses to open if this is empty.
    pub(super) devices: Arc<[Device]>,
    route: Route<S::Item, Out>,
    pub(super) pin: bool,
    pub(super) bounds: Bounds,
    /// The fixed buffers that batches are made in, which all runs share.
    pub(super) sets: Option<Arc<BufferSets>>,
}

impl<S: Stage, Out> ToDevice<S, Out> {
    pub(super) fn new(upstream: S, name: &str, to: &[Device], route: Route<S::Item, Out>) -> Self {
        Self {
            upstream,
            name: name.into(),
            devices: to.into(),
            route,
            pin: true,
            sets: None,
            bounds: Bounds {
                eager: true,
                ..Bounds::new(Depth::Fixed(2))
            },
        }
    }
}

impl<S: Stage, Out: 'static> ToDevice<S, Out> {
    /// Has `finish` take each batch once its copy is submitted.
    pub(crate) fn followed_by<New>(
        self,
        finish: impl Fn(Out, &mut Upload<'_>) -> Result<New> + Send + Sync + 'static,
    ) -> ToDevice<S, New> {
        self.rebuild(
            |upstream| upstream,
            |route| Arc::new(move |batch, to, upload| finish(route(batch, to, upload)?, upload)),
        )
    }

    /// Pairs each batch with the generator that a `with_rng` before this stage would give it.
    #[cfg(feature = "vision")]
    pub(crate) fn with_rng(self) -> ToDevice<WithRng<S>, (Out, Rng)> {
        self.rebuild(WithRng::new, |route| {
            Arc::new(move |(batch, rng), to, upload| Ok((route(batch, to, upload)?, rng)))
        })
    }

    fn rebuild<T: Stage, New>(
        self,
        upstream: impl FnOnce(S) -> T,
        route: impl FnOnce(Route<S::Item, Out>) -> Route<T::Item, New>,
    ) -> ToDevice<T, New> {
        ToDevice {
            upstream: upstream(self.upstream),
            name: self.name,
            devices: self.devices,
            route: route(self.route),
            pin: self.pin,
            bounds: self.bounds,
            sets: self.sets,
        }
    }
}

impl<S: Stage, Out> Sealed for ToDevice<S, Out> {}

impl<S: Stage, Out: Send + 'static> Stage for ToDevice<S, Out> {
    type Item = Out;
    type Run = Window<Out, S::Position>;

    adaptor!(one_to_one);

    fn properties(&self) -> Properties {
        self.upstream.properties()
    }

    fn open(&self, mut scope: Scope, at: &S::Position) -> Result<Self::Run> {
        // Our pinned memory is portable between contexts, so one device's pool serves them all.
        let pool = self
            .devices
            .iter()
            .find_map(|device| device.cuda.as_ref())
            .filter(|_| self.pin);
        scope.buffers = scope.buffers.preferring(pool.map(Cuda::allocator));
        let role = match self.devices.iter().all(Device::is_host) {
            true => Role::HostUpload,
            false => Role::Upload,
        };
        scope.meter.describe(role, 1);
        let uploader = Uploader {
            name: self.name.clone(),
            devices: self.devices.clone(),
            route: self.route.clone(),
            pin: self.pin,
            sets: self.sets.clone(),
            buffers: scope.buffers.clone(),
            last_bytes: 0,
            backlog: Arc::default(),
            timer: BusyTimer::new(&scope),
        };
        Window::open(
            &self.name,
            &self.upstream,
            scope,
            at,
            self.bounds.clone(),
            |_, _| Ok(uploader),
        )
    }
}

impl<S: Resume, Out: Send + 'static> Resume for ToDevice<S, Out> {}

impl<S: Stage, Out> fmt::Debug for ToDevice<S, Out> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ToDevice").field(&self.devices).finish()
    }
}

/// Submits each batch's copy, on the thread that fills the stage's window.
struct Uploader<In, Out> {
    name: Name,
    devices: Arc<[Device]>,
    route: Route<In, Out>,
    pin: bool,
    sets: Option<Arc<BufferSets>>,
    buffers: Buffers,
    last_bytes: usize,
    backlog: Arc<Backlog>,
    timer: BusyTimer,
}

impl<In: 'static, Out: 'static, P> Work<In, Out, P> for Uploader<In, Out> {
    fn submit(&mut self, job: Job<In, P>) -> Option<Done<Out, P>> {
        let mut upload = Upload::new(&self.devices[0], self.pin);
        upload.backlog = Arc::downgrade(&self.backlog);
        upload.buffers = Some(&self.buffers);
        let sent = catch_panic(|| {
            self.backlog.throttle(self.last_bytes)?;
            let _filling = self
                .sets
                .as_deref()
                .map(BufferSets::fill_next)
                .transpose()?;
            let _busy = self.timer.start(1);
            let (sent, made) = weighing(|| (self.route)(job.item, &self.devices, &mut upload));
            upload.bytes += made;
            sent.and_then(|sent| self.backlog.end_batch().map(|()| sent))
        });
        self.last_bytes = upload.bytes;
        let event = Event::of(&self.name, job.tag, sent.map_err(Error::for_whole_batch));
        Some(Done {
            bytes: upload.bytes,
            ..Done::new(job.ticket, event, job.position)
        })
    }
}
