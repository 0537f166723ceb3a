//! Tells the user of something that is probably a mistake, but need not stop the run.
//!
//! Call [`warning!`] for that, and never `tracing::warn!`, which most programs do not listen to.

use std::io::Write;
use std::panic::Location;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::sync::PerProcess;

/// One line of code may raise this many different warnings, so that a million bad samples neither
/// fill the memory nor hide a warning of another kind.
const MOST_OF_A_KIND: usize = 20;

static RAISED: PerProcess<Mutex<Vec<(&Location<'_>, String)>>> = PerProcess::new();
static IS_PRINTING: AtomicBool = AtomicBool::new(true);

/// The warnings that feedrail has raised in this process, oldest first.
///
/// Each is listed once, and at most 20 of one kind, such as skipped samples. A `tracing` subscriber
/// or a `log` logger gets all of them. If there is neither, or it leaves out feedrail's warnings as
/// `env_logger` does by default, these go to standard error, unless the program calls
/// [`print_warnings`].
///
/// ```
/// use feedrail::prelude::*;
///
/// feedrail::print_warnings(false);
/// let mut numbers = ["1", "two"].into_iter().pipeline().try_map(str::parse::<u8>).skip_errors(1);
/// assert_eq!(numbers.blocking().count(), 1);
/// assert!(feedrail::warnings().iter().any(|warning| warning.contains("invalid digit")));
/// ```
///
/// # `tracing`
///
/// The target is `feedrail`. Without a subscriber, events go to the `log` crate.
///
/// | Level | What |
/// |---|---|
/// | error | a background pipeline failed, and nobody took its result |
/// | warn | these warnings |
/// | debug | commands, starts, epoch ends, restores, a change of workers or depth, and a `work` span around each chunk of background work |
/// | trace | a `poll` span around each poll, sampled down to some 60,000 a second |
pub fn warnings() -> Vec<String> {
    raised().iter().map(|(_, text)| text.clone()).collect()
}

/// Sets whether [`warnings`] go to standard error when no subscriber or logger takes them.
///
/// They do by default.
pub fn print_warnings(prints: bool) {
    IS_PRINTING.store(prints, Relaxed);
}

fn raised() -> MutexGuard<'static, Vec<(&'static Location<'static>, String)>> {
    let raised = RAISED.get_or_init(Mutex::default);
    raised.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether a subscriber or a logger takes the warning. Many, such as `env_logger`, take only errors
/// by default.
fn has_listener() -> bool {
    // Once any thread has had a subscriber, `tracing` sends nothing more to `log`.
    let goes_to_log = !tracing::dispatcher::has_been_set();
    tracing::event_enabled!(target: "feedrail", tracing::Level::WARN)
        || goes_to_log && log::log_enabled!(target: "feedrail", log::Level::Warn)
}

/// The part of [`warning!`] that lists the warning, and prints it if nobody else will.
#[cold]
#[track_caller]
pub(crate) fn record_warning(mut text: String) {
    let (kind, mut raised) = (Location::caller(), raised());
    let of_this_kind = || raised.iter().filter(|(other, _)| *other == kind);
    let count = of_this_kind().count();
    if count == MOST_OF_A_KIND || of_this_kind().any(|(_, known)| *known == text) {
        return;
    }
    if count + 1 == MOST_OF_A_KIND {
        text += " (no more warnings of this kind are shown)";
    }
    let line = format!("warning: {text}\n");
    raised.push((kind, text));
    drop(raised);
    if IS_PRINTING.load(Relaxed) && !has_listener() {
        // A closed standard error must not end a training run.
        let _ = std::io::stderr().write_all(line.as_bytes());
    }
}

/// Raises a warning. It takes a format string, after any `tracing` fields in braces.
macro_rules! warning {
    ({ $($field:ident),* }, $($format:tt)+) => {{
        let text = format!($($format)+);
        tracing::warn!(target: "feedrail", $($field,)* "{text}");
        $crate::error::record_warning(text);
    }};
    ($($format:tt)+) => {
        $crate::error::warning!({}, $($format)+)
    };
}
pub(crate) use warning;
