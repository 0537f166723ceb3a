//! How the command ends: its errors, the flags that settle them, and its exit codes.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use feedrail::{BoxError, Error, ErrorKind, Place, Result};

use crate::terminal::{self, is_closed_pipe};

const BAD_DATA: u8 = 1;
const WRONG_CALL: u8 = 2;

/// The calls that the library's errors name, each with what stands for it here.
const FLAGS: [(&str, &str); 23] = [
    ("Files::config", "--config NAME"),
    ("Files::split", "--split NAME"),
    ("Files::from_paths", "a list such as 'a.csv::b.csv'"),
    ("field(", "--field NAME"),
    ("Arrays::get", "--array NAME"),
    ("encoding", "--encoding NAME"),
    ("delimiter", "--delimiter CHARACTER"),
    ("without_header", "--without-header A,B,C"),
    ("header_line", "--header-line N"),
    ("decimal_mark", "--decimal-mark CHARACTER"),
    ("without_quoting", "--without-quoting"),
    ("backslash_escapes", "--backslash-escapes"),
    ("row_names", "--row-names"),
    ("as_written", "--as-written"),
    ("max_record_bytes", "--max-record-bytes N"),
    ("background", "--background R,G,B"),
    ("max_pixels", "--max-pixels N"),
    ("start_with", "--start ID"),
    ("end_with", "--end ID"),
    ("special_tokens_as_text", "--special-tokens-as-text"),
    ("parse_special_tokens", "--parse-special-tokens"),
    ("with_chat_template", "--chat-template FILE"),
    ("with_date", "--date DATE"),
];

/// What a subcommand that has run to its end has found.
#[derive(Clone, Copy)]
pub enum Verdict {
    Good,
    HasBadRecords,
}

impl Verdict {
    pub fn of(bad_records: u64) -> Self {
        match bad_records {
            0 => Self::Good,
            _ => Self::HasBadRecords,
        }
    }
}

pub fn wrong_call(cause: impl Into<BoxError>) -> Error {
    Error::new(ErrorKind::Config, cause)
}

/// `--field` is easily taken to choose a column, as it does in `tokenize`.
pub fn misplaced_field(cause: impl Display) -> Error {
    wrong_call(format!(
        "{cause}; here, --field names the list of records in a JSON object, and not a column"
    ))
}

pub fn bad_record(cause: impl Into<BoxError>) -> Error {
    Error::new(ErrorKind::BadSample, cause)
}

/// Names the file in an error of reading or writing it.
pub fn at_file<E: Display>(path: &Path) -> impl Fn(E) -> Error {
    move |cause| Error::new(ErrorKind::Io, format!("{}: {cause}", Place::file(path)))
}

/// Whether an error names this call. The library's errors quote the call that settles them.
pub fn names_call(message: &str, call: &str) -> bool {
    let mut quoted = message.split('`').skip(1).step_by(2);
    quoted.any(|code| code.contains(call))
}

/// For each call that a `message` names, the flag that stands for it.
pub fn flags_for(message: &str) -> impl Iterator<Item = String> {
    let named = FLAGS.iter().filter(|(call, _)| names_call(message, call));
    named.map(|(call, flag)| format!("`{}` is {flag}", call.trim_end_matches('(')))
}

/// Says which flags stand for the calls that a `message` names, if it names any.
pub fn hint(message: &str) -> Option<String> {
    hint_of(flags_for(message))
}

pub fn hint_of(flags: impl IntoIterator<Item = String>) -> Option<String> {
    let named = Vec::from_iter(flags);
    (!named.is_empty()).then(|| format!("here, {}", named.join(", and ")))
}

pub fn exit_code(outcome: Result<Verdict>) -> ExitCode {
    let error = match outcome {
        Ok(Verdict::Good) => return ExitCode::SUCCESS,
        Ok(Verdict::HasBadRecords) => return BAD_DATA.into(),
        Err(error) if is_closed_pipe(&error) => return ExitCode::SUCCESS,
        Err(error) => error,
    };
    let message = error.to_string();
    terminal::tell("error", &message);
    if let Some(hint) = hint(&message) {
        terminal::tell("hint", &hint);
    }
    match error.kind() {
        ErrorKind::Config => WRONG_CALL.into(),
        _ => BAD_DATA.into(),
    }
}

/// Prints the help, or what is wrong with the arguments. Those may be URLs with secrets in them.
pub fn of_parsing(error: &clap::Error) -> ExitCode {
    if !error.use_stderr() {
        let _ = error.print();
        return ExitCode::SUCCESS;
    }
    let mut message = error.to_string();
    for argument in std::env::args_os() {
        let argument = argument.to_string_lossy();
        let flag_and_value = argument
            .strip_prefix("--")
            .and_then(|it| it.split_once('='));
        let value = flag_and_value.map_or(&*argument, |(_, value)| value);
        let shown = Place::file(value).to_string();
        message = message.replace(value, &terminal::printable(&shown));
    }
    let _ = io::stderr().write_all(message.as_bytes());
    WRONG_CALL.into()
}
