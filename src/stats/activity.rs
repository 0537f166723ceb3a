//! Marks a stretch of work, as a `tracing` span and as a slice of the timeline.

use std::time::Instant;

use tracing::Span;

use super::meter::Meter;

/// A stretch of one stage's work on this thread, which ends when it is dropped.
pub(crate) struct Activity {
    recorded: Option<(Meter, &'static str, Instant)>,
    /// Entered and exited explicitly, because a run that held tracing's guard would not be `Send`.
    span: Span,
}

impl Activity {
    /// Begins a poll, in which the next stage asks this one for an item.
    pub(super) fn poll(meter: &Meter) -> Self {
        let span = tracing::trace_span!(target: "feedrail", "poll", stage = meter.name());
        Self::new(meter, "poll", span)
    }

    /// Begins a piece of background work.
    pub(crate) fn work(meter: &Meter) -> Self {
        let span = tracing::debug_span!(target: "feedrail", "work", stage = meter.name());
        Self::new(meter, "work", span)
    }

    fn new(meter: &Meter, category: &'static str, span: Span) -> Self {
        let is_on = meter.recorder().is_on();
        span.with_subscriber(|(id, subscriber)| subscriber.enter(id));
        Self {
            span,
            recorded: is_on.then(|| (meter.clone(), category, Instant::now())),
        }
    }
}

impl Drop for Activity {
    fn drop(&mut self) {
        self.span
            .with_subscriber(|(id, subscriber)| subscriber.exit(id));
        if let Some((meter, category, began)) = &self.recorded {
            meter.recorder().record(meter.name(), category, *began);
        }
    }
}
