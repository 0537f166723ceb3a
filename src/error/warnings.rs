//! Tells the user of something that is probably a mistake, but need not stop the run.
//!
//! Call [`warning!`] for that, and never `tracing::warn!`, which most programs do not listen to.

use std::io::Write;
use std::panic::Location;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tracing::subscriber::NoSubscriber;

/// One line of code may raise this many different warnings, so that a million bad samples neither
/// fill the memory nor hide a warning of another kind.
const MOST_OF_A_KIND: usize = 20;

static RAISED: Mutex<Vec<(&Location<'_>, String)>> = Mutex::new(Vec::new());
static IS_PRINTING: AtomicBool = AtomicBool::new(true);

/// The warnings that feedrail has raised in this process, oldest first.
///
/// Each is listed once, and at most 20 of one kind, such as skipped samples. A `tracing` subscriber
/// or a `log` logger gets all of them. A program that has neither gets these on standard error,
/// unless it calls [`print_warnings`].
///
/// ```
/// use feedrail::prelude::*;
///
/// feedrail::print_warnings(false);
/// let mut numbers = ["1", "two"].into_iter().pipeline().try_map(str::parse::<u8>).skip_errors(1);
/// assert_eq!(numbers.blocking().count(), 1);
/// assert!(feedrail::warnings().iter().any(|warning| warning.contains("invalid digit")));
/// ```
pub fn warnings() -> Vec<String> {
    raised().iter().map(|(_, text)| text.clone()).collect()
}

/// Sets whether [`warnings`] go to standard error in a program with no subscriber or logger.
///
/// They do by default.
pub fn print_warnings(prints: bool) {
    IS_PRINTING.store(prints, Relaxed);
}

fn raised() -> MutexGuard<'static, Vec<(&'static Location<'static>, String)>> {
    RAISED.lock().unwrap_or_else(PoisonError::into_inner)
}

fn has_listener() -> bool {
    let has_subscriber = tracing::dispatcher::get_default(|current| !current.is::<NoSubscriber>());
    has_subscriber || log::max_level() != log::LevelFilter::Off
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
