//! The crate's one error type.

mod panic;
mod place;
mod retry;
mod secrets;
mod transient;
mod warnings;

use std::any::Any;
use std::error::Error as StdError;
use std::sync::Arc;
use std::{fmt, io};

pub(crate) use panic::{catch_panic, drop_catching_panic};
#[cfg(feature = "formats")]
pub(crate) use place::FilePlace;
pub use place::Place;
pub(crate) use retry::{Attempt, as_attempt, backoff, deferred_backoff, is_given_up, retrying};
use secrets::has_url;
#[cfg(any(feature = "audio", feature = "remote", feature = "vision"))]
pub(crate) use secrets::without_secrets;
use transient::is_transient;
pub use warnings::{print_warnings, warnings};
pub(crate) use warnings::{record_warning, warning};

use crate::outlined::Outlined;

/// Fails if `path` is a URL, where only a local file or folder will do.
pub(crate) fn require_local(path: &std::path::Path) -> Result<()> {
    match has_url(path) && !path.exists() {
        true => Err(Error::config("this takes a local path, and not a URL").at(Place::file(path))),
        false => Ok(()),
    }
}

/// Any error that a closure, a data set or a source may return.
pub type BoxError = Box<dyn std::error::Error + Send + Sync + 'static>;

/// A `Result` whose error defaults to [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// `Ok(value)` with the error type spelled out, to end a closure that uses `?`.
///
/// ```
/// use feedrail::prelude::*;
///
/// let mut numbers = ["7"].into_iter().pipeline().try_map(|text| {
///     let number: u8 = text.parse()?;
///     feedrail::ok(number * 2)
/// });
/// assert_eq!(numbers.blocking_next().unwrap()?, 14);
/// # Ok::<(), feedrail::Error>(())
/// ```
pub fn ok<T>(value: T) -> Result<T, BoxError> {
    Ok(value)
}

/// What went wrong. Only a [`BadSample`](Self::BadSample) can be skipped or replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// One sample could not be read or transformed.
    BadSample,
    /// A batch could not be formed. Skipping it would lose its good samples.
    BadBatch,
    /// More samples were bad than the pipeline allows.
    TooManyErrors,
    /// A source cannot go on, or has nothing to give.
    Source,
    /// I/O failed for a reason that is not in the data, such as a time-out.
    Io,
    /// User code panicked.
    Panic,
    /// A setting is wrong, such as a size of zero.
    Config,
    /// A checkpoint is damaged, too new, or from another pipeline.
    Checkpoint,
    /// Nothing arrived within a [`stall_timeout`](crate::Pipeline::stall_timeout).
    Stalled,
    /// A device is missing, is out of memory, or has failed.
    Device,
    /// The sink refused an item.
    Sink,
    /// A background pipeline was [aborted](crate::Task::abort).
    Aborted,
}

/// A failure, with the stage and the sample where it happened.
///
/// `Display` prints all of it on one line. As with [`std::io::Error`], the
/// cause is part of the message, and [`get_ref`](Self::get_ref) returns it.
///
/// ```
/// use feedrail::prelude::*;
///
/// let mut numbers = InMemory::new(vec!["x"]).pipeline().try_map(str::parse::<u8>).named("parse");
/// let error = numbers.blocking_next().unwrap().unwrap_err();
/// assert_eq!((error.kind(), error.stage()), (feedrail::ErrorKind::BadSample, Some("parse")));
/// assert_eq!(error.to_string(), "parse: sample 0: invalid digit found in string");
/// ```
pub struct Error(Box<Outlined<Inner>>);

struct Inner {
    kind: ErrorKind,
    stage: Option<Arc<str>>,
    place: Option<Place>,
    /// The key of the item that this error stands for.
    key: u64,
    /// Whether a pipeline has already ended with this error.
    was_fatal: bool,
    retries: Retries,
    context: Option<String>,
    cause: BoxError,
}

/// What has been done about an error that may pass.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Retries {
    None,
    /// The default policy would have tried again, but has left that to a `Retry`.
    Deferred,
    UsedUp,
}

impl Error {
    /// Creates an error whose kind feedrail keeps, where it would otherwise infer one.
    pub fn new(kind: ErrorKind, cause: impl Into<BoxError>) -> Self {
        Self::boxed(kind, cause.into())
    }

    fn boxed(kind: ErrorKind, cause: BoxError) -> Self {
        Self(Box::new(Outlined::new(Inner {
            kind,
            stage: None,
            place: None,
            key: 0,
            was_fatal: false,
            retries: Retries::None,
            context: None,
            cause,
        })))
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The name of the stage that failed.
    pub fn stage(&self) -> Option<&str> {
        self.0.stage.as_deref()
    }

    /// The sample, or the part of a file, that failed.
    pub fn place(&self) -> Option<&Place> {
        self.0.place.as_ref()
    }

    /// The cause, for downcasting.
    pub fn get_ref(&self) -> &(dyn std::error::Error + Send + Sync + 'static) {
        &*self.0.cause
    }

    pub(crate) fn config(message: impl Into<BoxError>) -> Self {
        Self::new(ErrorKind::Config, message)
    }

    /// Classifies what user code returned. Our own errors keep their kind.
    pub(crate) fn from_user(cause: BoxError) -> Self {
        match cause.downcast::<Self>() {
            Ok(ours) => *ours,
            Err(cause) => Self::new(classify(&*cause), cause),
        }
    }

    /// Applies `from_user` to the error in a closure's result.
    #[inline]
    pub(crate) fn from_user_result<T>(result: Result<T, impl Into<BoxError>>) -> Result<T> {
        result.map_err(|cause| Self::from_user(cause.into()))
    }

    pub(crate) fn from_panic(payload: Box<dyn Any + Send>) -> Self {
        let message = (payload.downcast_ref::<&str>().copied())
            .or_else(|| payload.downcast_ref::<String>().map(String::as_str))
            .unwrap_or("(no message)");
        Self::new(ErrorKind::Panic, format!("panicked: {message}"))
    }

    pub(crate) fn is_skippable(&self) -> bool {
        self.0.kind == ErrorKind::BadSample
    }

    pub(crate) fn is_panic(&self) -> bool {
        self.0.kind == ErrorKind::Panic
    }

    pub(crate) fn was_fatal(&self) -> bool {
        self.0.was_fatal
    }

    pub(crate) fn fatal(mut self) -> Self {
        self.0.was_fatal = true;
        self
    }

    pub(crate) fn key(&self) -> u64 {
        self.0.key
    }

    pub(crate) fn with_key(mut self, key: u64) -> Self {
        self.0.key = key;
        self
    }

    pub(crate) fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// Keeps an error policy from dropping a whole batch for one bad sample.
    pub(crate) fn for_whole_batch(self) -> Self {
        if self.is_skippable() {
            self.with_kind(ErrorKind::BadBatch)
        } else {
            self
        }
    }

    /// Names the stage, unless one nearer to the cause is named already.
    pub(crate) fn in_stage(mut self, stage: &Arc<str>) -> Self {
        self.0.stage.get_or_insert_with(|| stage.clone());
        self
    }

    /// Adds `place` to the error. Fields that are already set are more precise, and are kept.
    pub(crate) fn at(mut self, place: Place) -> Self {
        self.0.place = Some(match self.0.place.take() {
            Some(known) => known.or(place),
            None => place,
        });
        self
    }

    /// Puts `context` at the front of the message.
    pub(crate) fn context(self, context: impl fmt::Display) -> Self {
        self.prefixed(&context)
    }

    fn prefixed(mut self, context: &dyn fmt::Display) -> Self {
        self.0.context = Some(match self.0.context.take() {
            Some(inner) => format!("{context}: {inner}"),
            None => context.to_string(),
        });
        self
    }
}

/// Infers the kind of a user's error from the first cause in its chain that we recognize.
fn classify(error: &(dyn StdError + 'static)) -> ErrorKind {
    if let Some(ours) = error.downcast_ref::<Error>() {
        return ours.kind();
    }
    if error.is::<tokio::time::error::Elapsed>() {
        return ErrorKind::Io;
    }
    let next: Option<&(dyn StdError + 'static)> = match error.downcast_ref::<io::Error>() {
        Some(io) if is_transient(io) => return ErrorKind::Io,
        // `io::Error::source` passes over the error that it wraps.
        Some(io) => io.get_ref().map(|inner| inner as _),
        None => error.source(),
    };
    next.map_or(ErrorKind::BadSample, classify)
}

/// Classifies the cause as a closure's error is: a transient I/O error is [`Io`](ErrorKind::Io),
/// one of ours keeps its kind, and any other is a [`BadSample`](ErrorKind::BadSample).
impl From<BoxError> for Error {
    fn from(cause: BoxError) -> Self {
        Self::from_user(cause)
    }
}

/// Classifies the error in the same way as a [`BoxError`].
impl From<std::io::Error> for Error {
    fn from(cause: std::io::Error) -> Self {
        Self::from_user(cause.into())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(context) = &self.0.context {
            write!(f, "{context}: ")?;
        }
        if let Some(stage) = &self.0.stage {
            write!(f, "{stage}: ")?;
        }
        if let Some(place) = &self.0.place {
            write!(f, "{place}: ")?;
        }
        self.0.cause.fmt(f)
    }
}

/// `main` and `unwrap` print this form, so it is the readable one too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.0.kind)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.cause.source()
    }
}

/// The error for one bad record, after which the rest of its file can still be read.
pub(crate) fn bad_sample(cause: impl Into<BoxError>) -> Error {
    Error::new(ErrorKind::BadSample, cause)
}

/// The error for damage that hides the rest of a file. It cannot be skipped.
#[cfg(feature = "formats")]
pub(crate) fn unreadable(cause: impl Into<BoxError>) -> Error {
    Error::new(ErrorKind::Source, cause)
}
