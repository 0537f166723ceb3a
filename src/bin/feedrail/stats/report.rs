//! What `stats` prints: a flat list of columns, with histograms.

use std::collections::BTreeMap;

use feedrail::Result;
use indicatif::HumanCount;
use serde::Serialize;

use super::column::{Colours, Column, Measure};
use super::numbers::{Bin, Figures};
use crate::tally::Counted;
use crate::terminal::{Output, printable};
use crate::value::Value;
use crate::words::{counted, rounded};

/// How many of a column's commonest values are given.
const COMMONEST: usize = 10;
/// The longest bar of a histogram, in characters.
const BAR: u64 = 30;

#[derive(Serialize)]
pub struct Report {
    records: u64,
    /// How many records are left out.
    bad: u64,
    columns: Vec<Entry>,
}

#[derive(Serialize)]
struct Entry {
    /// Such as `messages[].role`.
    name: String,
    values: u64,
    nulls: u64,
    #[serde(flatten)]
    measures: BTreeMap<Measure, Figures>,
    #[serde(skip_serializing_if = "Option::is_none")]
    commonest: Option<Commonest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rgb: Option<Rgb>,
}

#[derive(Serialize)]
struct Commonest {
    /// The number of different values, unless there are too many to count.
    distinct: Option<u64>,
    is_estimated: bool,
    /// If it is, each count may be too low by this much.
    slack: u64,
    values: Vec<Counted>,
}

/// Over all pixels, from 0 to 255.
#[derive(Serialize)]
struct Rgb {
    mean: [f64; 3],
    deviation: [f64; 3],
}

impl Rgb {
    fn of(
        &Colours {
            pixels,
            sums,
            squares,
        }: &Colours,
    ) -> Option<Self> {
        let mean = sums.map(|sum| sum / pixels);
        let deviation =
            [0, 1, 2].map(|it| (squares[it] / pixels - mean[it].powi(2)).max(0.0).sqrt());
        (pixels > 0.0).then_some(Self { mean, deviation })
    }
}

impl Report {
    /// `name_of_whole` is for records that have no fields.
    pub fn new(all: Column, records: u64, bad: u64, name_of_whole: &str) -> Self {
        let mut report = Self {
            records,
            bad,
            columns: Vec::new(),
        };
        match all.records > 0 {
            true => report.list("(record)".to_owned(), "", all, records),
            false if records > 0 => {
                report.list(name_of_whole.to_owned(), name_of_whole, all, records)
            }
            false => {}
        }
        report
    }

    /// Adds a column that had so many `places` for a value, and those within it, whose names start with `path`.
    fn list(&mut self, name: String, path: &str, column: Column, places: u64) {
        let measures = column.measures.into_iter();
        let tally = &column.tally;
        let entry = Entry {
            name,
            values: column.values,
            nulls: places.saturating_sub(column.values),
            measures: measures
                .filter_map(|(measure, it)| Some((measure, it.figures()?)))
                .collect(),
            commonest: (tally.distinct() != Some(0)).then(|| Commonest {
                distinct: tally.distinct(),
                is_estimated: tally.slack() > 0,
                slack: tally.slack(),
                values: tally.commonest(COMMONEST),
            }),
            rgb: Rgb::of(&column.colours),
        };
        // A struct that is never null has nothing of its own to show.
        if column.records != places || places == 0 || !entry.measures.is_empty() {
            self.columns.push(entry);
        }
        if let Some(items) = column.items.filter(|_| column.listed > 0) {
            let path = format!("{path}[]");
            self.list(path.clone(), &path, *items, column.listed);
        }
        for (name, field) in column.fields {
            let path = if path.is_empty() {
                name
            } else {
                format!("{path}.{name}")
            };
            self.list(path.clone(), &path, field, column.records);
        }
    }

    pub fn print(&self, out: &mut Output) -> Result<()> {
        match self.bad {
            0 => out.line(counted(self.records, "record"))?,
            bad => out.line(format_args!(
                "{}, and {} bad",
                counted(self.records, "record"),
                HumanCount(bad)
            ))?,
        }
        self.columns.iter().try_for_each(|entry| entry.print(out))
    }
}

impl Entry {
    fn print(&self, out: &mut Output) -> Result<()> {
        out.line("")?;
        out.line(format_args!(
            "{}: {}, {}",
            self.name,
            counted(self.values, "value"),
            counted(self.nulls, "null")
        ))?;
        for (&measure, figures) in &self.measures {
            // Of a text's two lengths, that in tokens is drawn.
            let is_second =
                measure == Measure::Characters && self.measures.contains_key(&Measure::Tokens);
            let is_category = self
                .commonest
                .as_ref()
                .is_some_and(|it| it.distinct.is_some_and(|count| count <= COMMONEST as u64));
            print_figures(measure, figures, out)?;
            if measure == Measure::Numbers || !(is_second || is_category) {
                print_histogram(figures, out)?;
            }
        }
        if let Some(Rgb { mean, deviation }) = &self.rgb {
            let [mean, deviation] = [mean, deviation].map(|rgb| rgb.map(rounded).join(", "));
            out.line(format_args!(
                "  red, green and blue: mean {mean}; deviation {deviation}"
            ))?;
        }
        self.commonest
            .iter()
            .try_for_each(|it| it.print(self.values, out))
    }
}

impl Commonest {
    fn print(&self, values: u64, out: &mut Output) -> Result<()> {
        match self.distinct {
            Some(distinct) if distinct == values && distinct > 1 => return out.line("  all are different"),
            Some(distinct) => out.line(format_args!("  {}", counted(distinct, "different value")))?,
            None => out.line(format_args!(
                "  too many different values to count; the commonest are estimated, and each count may be {} too low",
                HumanCount(self.slack)
            ))?,
        }
        let repeated = self.values.iter().filter(|it| {
            it.count > 1 || self.distinct <= Some(COMMONEST as u64) && !self.is_estimated
        });
        draw(
            repeated.map(|it| (printable(&it.value).into_owned(), it.count)),
            out,
        )
    }
}

fn print_figures(measure: Measure, figures: &Figures, out: &mut Output) -> Result<()> {
    let spell = |end: &Value| match end {
        Value::Float(number) => rounded(*number),
        whole => whole.spelling(),
    };
    let (min, max) = (spell(&figures.min), spell(&figures.max));
    let mut parts = match figures.count {
        0 => Vec::new(),
        _ if figures.min.spelling() == figures.max.spelling() => vec![format!("always {min}")],
        _ => vec![
            format!("{min} to {max}"),
            format!("mean {}", rounded(figures.mean)),
            format!("deviation {}", rounded(figures.deviation)),
        ],
    };
    match measure {
        Measure::Tokens | Measure::Items => {
            parts.push(format!("{} in all", HumanCount(figures.sum as u64)))
        }
        Measure::Seconds => parts.push(format!("{} hours in all", rounded(figures.sum / 3600.0))),
        _ if figures.infinite > 0 => {
            parts.push(format!("{} infinite", HumanCount(figures.infinite)))
        }
        _ => {}
    }
    let name = format!("{measure:?}").to_lowercase();
    out.line(format_args!("  {name}: {}", parts.join(", ")))
}

fn print_histogram(figures: &Figures, out: &mut Output) -> Result<()> {
    let is_whole = matches!(figures.min, Value::Whole(_));
    let label = |&Bin { from, below, .. }: &Bin| match is_whole {
        true if below - from == 1.0 => rounded(from),
        true => format!("{} to {}", rounded(from), rounded(below - 1.0)),
        // Four digits may not tell a narrow bin's ends apart.
        false if rounded(from) == rounded(below) => format!("{from} to {below}"),
        false => format!("{} to {}", rounded(from), rounded(below)),
    };
    match figures.histogram.len() {
        0 | 1 => Ok(()),
        _ => draw(
            figures.histogram.iter().map(|bin| (label(bin), bin.count)),
            out,
        ),
    }
}

/// Draws a bar for each label. Any count above zero gets an eighth of a character at least.
fn draw(bars: impl Iterator<Item = (String, u64)>, out: &mut Output) -> Result<()> {
    let bars = Vec::from_iter(bars);
    let width = bars
        .iter()
        .map(|(label, _)| label.chars().count())
        .max()
        .unwrap_or(0);
    let most = bars.iter().map(|&(_, count)| count).max().unwrap_or(1);
    let digits = HumanCount(most).to_string().len();
    for (label, count) in bars {
        let eighths = (count * BAR * 8).div_ceil(most) as usize;
        let bar = "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8];
        out.line(format_args!(
            "    {label:>width$}  {:>digits$} {bar}",
            HumanCount(count).to_string()
        ))?;
    }
    Ok(())
}
