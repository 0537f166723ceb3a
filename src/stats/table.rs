//! Prints [`Stats`].

use std::fmt;

use super::report::{StageStats, Stats, share};

const HEADINGS: [&str; 10] = [
    "stage", "workers", "items", "items/s", "busy", "starved", "blocked", "queue", "bytes",
    "skipped",
];

impl Stats {
    fn cells(&self, stage: &StageStats) -> [String; 10] {
        let percent = |share: f64| format!("{:.0}%", share * 100.0);
        let queue = stage.queue_fill.zip(stage.depth);
        let queue = queue.map(|(fill, depth)| format!("{} of {depth}", percent(fill)));
        let bytes = stage.bytes.map(|bytes| scaled(bytes as f64));
        [
            format!(
                "{}{}",
                "  ".repeat(stage.nesting),
                stage.name.escape_debug()
            ),
            stage.workers.to_string(),
            stage.items.to_string(),
            scaled(stage.rate),
            percent(share(stage.busy, self.elapsed)),
            percent(share(stage.starved, self.elapsed)),
            percent(share(stage.blocked, self.elapsed)),
            queue.unwrap_or_else(|| "-".to_owned()),
            bytes.unwrap_or_else(|| "-".to_owned()),
            stage.skipped.to_string(),
        ]
    }
}

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rows = vec![HEADINGS.map(str::to_owned)];
        rows.extend(self.stages.iter().map(|stage| self.cells(stage)));
        let widths: [usize; 10] = std::array::from_fn(|column| {
            let lengths = rows.iter().map(|row| row[column].chars().count());
            lengths.fold(0, usize::max)
        });
        for [name, figures @ ..] in &rows {
            write!(f, "{name:0$}", widths[0])?;
            for (figure, width) in figures.iter().zip(&widths[1..]) {
                write!(f, "  {figure:>width$}")?;
            }
            writeln!(f)?;
        }
        f.write_str(&self.verdict)
    }
}

/// Formats a number briefly, as in `0.25`, `512` or `1.4M`.
fn scaled(value: f64) -> String {
    match value {
        0.0 => "0".to_owned(),
        ..10.0 => format!("{value:.2}"),
        ..1e3 => format!("{value:.0}"),
        ..1e6 => format!("{:.1}k", value / 1e3),
        ..1e9 => format!("{:.1}M", value / 1e6),
        _ => format!("{:.1}G", value / 1e9),
    }
}
