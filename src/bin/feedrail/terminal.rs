//! All that the command prints. Text from the data passes through here, and loses its control codes.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Stdout, Write};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::Duration;

use feedrail::{Error, ErrorKind, Result};
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

/// The most warnings that are shown.
const MOST_WARNINGS: usize = 100;

/// It draws on standard error, and only if that is a terminal.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Whether a terminal acts on a character, or changes the direction of the text after it.
fn is_active(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape(text: &str, spell: fn(char, &mut String)) -> Cow<'_, str> {
    if !text.contains(is_active) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match is_active(character) {
            true => spell(character, &mut escaped),
            false => escaped.push(character),
        }
    }
    escaped.into()
}

/// Spells each control code as Rust would, so that the text is one harmless line.
pub fn printable(text: &str) -> Cow<'_, str> {
    escape(text, |code, into| into.extend(code.escape_default()))
}

/// One line of JSON. `serde_json` escapes only the control codes that JSON forbids.
pub fn to_json(value: &impl Serialize) -> Result<String> {
    let json = serde_json::to_string(value).map_err(|cause| Error::new(ErrorKind::Sink, cause))?;
    let spell = |code, into: &mut String| *into += &format!("\\u{:04x}", code as u32);
    Ok(match escape(&json, spell) {
        Cow::Borrowed(_) => json,
        Cow::Owned(escaped) => escaped,
    })
}

/// Standard output.
pub struct Output {
    stdout: BufWriter<Stdout>,
    /// Whether the user has asked for JSON.
    pub is_json: bool,
}

impl Output {
    pub fn new(is_json: bool) -> Self {
        let stdout = BufWriter::new(io::stdout());
        Self { stdout, is_json }
    }

    pub fn line(&mut self, text: impl Display) -> Result<()> {
        let text = text.to_string();
        writeln!(self.stdout, "{}", printable(text.trim_end_matches(' '))).map_err(unwritten)
    }

    /// Prints a line at once, above the progress bar.
    pub fn line_now(&mut self, text: impl Display) -> Result<()> {
        BARS.suspend(|| self.line(text).and_then(|()| self.flush()))
    }

    /// Prints a fact behind its heading. Several in a row make a table.
    pub fn fact(&mut self, heading: &str, fact: impl Display) -> Result<()> {
        self.line(format_args!("{heading:<11} {fact}"))
    }

    /// Prints several facts behind one heading.
    pub fn facts(&mut self, mut heading: &str, facts: impl Iterator<Item = String>) -> Result<()> {
        facts
            .into_iter()
            .try_for_each(|fact| self.fact(std::mem::take(&mut heading), fact))
    }

    pub fn json(&mut self, value: &impl Serialize) -> Result<()> {
        self.own_text((to_json(value)? + "\n").as_bytes())
    }

    /// Prints text as it is. Whatever it has of the data must have been escaped.
    pub fn own_text(&mut self, text: &[u8]) -> Result<()> {
        self.stdout.write_all(text).map_err(unwritten)
    }

    pub fn flush(&mut self) -> Result<()> {
        self.stdout.flush().map_err(unwritten)
    }
}

fn unwritten(cause: io::Error) -> Error {
    let cause = io::Error::new(cause.kind(), format!("standard output: {cause}"));
    Error::new(ErrorKind::Sink, cause)
}

/// Whether the program that was reading our output has ended, as `head` does.
pub fn is_closed_pipe(error: &Error) -> bool {
    let cause = error.get_ref().downcast_ref::<io::Error>();
    error.kind() == ErrorKind::Sink
        && cause.is_some_and(|it| it.kind() == io::ErrorKind::BrokenPipe)
}

/// Passes on any error but that of a closed pipe.
pub fn unless_closed(printed: Result<()>) -> Result<()> {
    printed.or_else(|error| {
        if is_closed_pipe(&error) {
            Ok(())
        } else {
            Err(error)
        }
    })
}

/// Prints a line such as `warning: ...` on standard error.
pub fn tell(kind: &str, message: &str) {
    let line = format!("{kind}: {}\n", printable(message));
    BARS.suspend(|| drop(io::stderr().write_all(line.as_bytes())));
}

/// A progress bar, which goes when it is dropped. Only on a terminal is `count` called for its length.
pub fn progress(count: impl FnOnce() -> Option<u64>) -> ProgressBar {
    if !io::stderr().is_terminal() {
        return ProgressBar::hidden();
    }
    let (bar, template) = match count() {
        Some(len) => (
            ProgressBar::new(len),
            "{wide_bar} {human_pos} of {human_len} records, {eta} left",
        ),
        None => (
            ProgressBar::no_length(),
            "{spinner} {human_pos} records in {elapsed}",
        ),
    };
    let style = ProgressStyle::with_template(template).expect("both templates are valid");
    let bar = BARS.add(bar.with_style(style).with_finish(ProgressFinish::AndClear));
    bar.enable_steady_tick(Duration::from_millis(100));
    bar
}

/// Has the library's warnings, which name files, pass through here too.
pub fn show_warnings() {
    static WARNINGS: LazyLock<Warnings> = LazyLock::new(Warnings::default);
    if log::set_logger(&*WARNINGS).is_ok() {
        log::set_max_level(log::LevelFilter::Warn);
    }
}

/// Those that have been shown. The same files are opened several times, with the same warnings.
#[derive(Default)]
struct Warnings(Mutex<HashSet<String>>);

impl log::Log for Warnings {
    fn enabled(&self, about: &log::Metadata<'_>) -> bool {
        about.target() == "feedrail" && about.level() == log::Level::Warn
    }

    fn log(&self, record: &log::Record<'_>) {
        let mut shown = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !self.enabled(record.metadata()) || shown.len() == MOST_WARNINGS {
            return;
        }
        let warning = record.args().to_string();
        if shown.insert(warning.clone()) {
            tell("warning", &warning);
            if shown.len() == MOST_WARNINGS {
                tell("warning", "no more warnings are shown");
            }
        }
    }

    fn flush(&self) {}
}
