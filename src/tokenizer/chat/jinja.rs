//! Runs a chat template as `transformers` does, within a limit.

use std::fmt::{self, Write};

use chrono::{NaiveDate, NaiveTime};
use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, ErrorKind, Value};

use super::values::invalid;
use super::{marks, nesting, python};

/// The engine counts each 64 bytes that a template makes as a step, so this is 256 MB too.
const MOST_STEPS: u64 = 4_000_000;
/// Deeper calls could overflow a worker's stack.
const MOST_DEPTH: usize = 120;
const NAME: &str = "template";

pub(super) struct Jinja {
    environment: Environment<'static>,
    /// Whether it has `generation` blocks, whose output it [marks](marks::generated).
    pub(super) marks_generation: bool,
}

/// Why a template has given no text.
#[derive(Debug)]
pub(super) struct Failure(minijinja::Error);

#[derive(Debug)]
struct NoDate;

impl Jinja {
    pub(super) fn new(
        source: &str,
        variables: impl Iterator<Item = (String, Value)>,
        date: Option<NaiveDate>,
    ) -> Result<Self, Failure> {
        let mut environment = Environment::new();
        let syntax = SyntaxConfig::builder()
            .trim_blocks(true)
            .lstrip_blocks(true)
            .build();
        environment.set_syntax(syntax.map_err(Failure)?);
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.set_fuel(Some(MOST_STEPS));
        environment.set_recursion_limit(MOST_DEPTH);
        python::add_to(&mut environment);
        nesting::add_to(&mut environment);
        environment.add_filter("generation", marks::generated);
        environment.add_function("raise_exception", |message: Value| {
            Err::<Value, _>(invalid(message.to_string()))
        });
        environment.add_function("strftime_now", move |format: &str| strftime(date, format));
        environment.add_global("documents", ());
        variables.for_each(|(name, value)| environment.add_global(name, value));

        // Jinja reads any line end as a line feed.
        let source = source.replace("\r\n", "\n").replace('\r', "\n");
        let rewritten = with_filters_for_generation(&source);
        let marks_generation = rewritten != source;
        environment
            .add_template_owned(NAME, nesting::with_checks(&rewritten))
            .map_err(Failure)?;
        Ok(Self {
            environment,
            marks_generation,
        })
    }

    pub(super) fn render(&self, variables: Value) -> Result<String, Failure> {
        let template = self.environment.get_template(NAME);
        template
            .and_then(|template| template.render(variables))
            .map_err(Failure)
    }
}

/// The engine has no custom tags, so a `generation` block becomes a filter block.
fn with_filters_for_generation(source: &str) -> String {
    let is_padding = |it: char| it.is_whitespace() || it == '-' || it == '+';
    let rewrite = |tag: &str| match tag
        .split_once("%}")
        .map(|(inside, _)| inside.trim_matches(is_padding))
    {
        Some("generation") => tag.replacen("generation", "filter generation", 1),
        Some("endgeneration") => tag.replacen("endgeneration", "endfilter", 1),
        _ => tag.to_owned(),
    };
    Vec::from_iter(source.split("{%").map(rewrite)).join("{%")
}

fn strftime(date: Option<NaiveDate>, format: &str) -> Result<String, minijinja::Error> {
    let date = date.ok_or_else(|| invalid("there is no date").with_source(NoDate))?;
    let mut text = String::new();
    let written = write!(text, "{}", date.and_time(NaiveTime::MIN).format(format));
    written.map_err(|_| invalid(format!("`{format}` is no format of a date")))?;
    Ok(text)
}

impl Failure {
    fn lacks_date(&self) -> bool {
        self.causes().any(|cause| cause.is::<NoDate>())
    }

    fn is_over_limit(&self) -> bool {
        let mut errors = self
            .causes()
            .filter_map(|cause| cause.downcast_ref::<minijinja::Error>());
        errors.any(|error| error.kind() == ErrorKind::OutOfFuel)
    }

    /// Whether it is more than the template's refusal of one kind of chat.
    pub(super) fn is_fatal(&self) -> bool {
        self.lacks_date() || self.is_over_limit()
    }

    fn causes(&self) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
        let first: &dyn std::error::Error = &self.0;
        std::iter::successors(Some(first), |cause| cause.source())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.0.line().unwrap_or(1);
        write!(f, "the chat template ")?;
        if self.lacks_date() {
            NoDate.fmt(f)
        } else if self.is_over_limit() {
            write!(
                f,
                "was stopped on its line {line}, at the limit of {MOST_STEPS} steps or 256 MB"
            )
        } else {
            let detail = self.0.detail().map(str::to_owned);
            write!(
                f,
                "fails on its line {line}: {}",
                detail.unwrap_or_else(|| self.0.kind().to_string())
            )
        }
    }
}

impl fmt::Display for NoDate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("asks for the date, so its ids would change overnight: fix one, as by `with_date(\"2026-01-31\")`")
    }
}

impl std::error::Error for NoDate {}
