//! Divides the units of a crop into runs, each of which can be decoded without the others.

use std::ops::Range;

use super::frame::Frame;
use super::marks::{Mark, Marks};
use super::scan::Scan;

/// Units that follow each other in the scan, with no restart marker among them.
#[derive(Clone, Default)]
pub(super) struct Run {
    pub(super) mark: Mark,
    pub(super) units: Range<usize>,
}

/// Replaces `runs` with those that cover these columns and rows of units.
pub(super) fn plan(
    runs: &mut Vec<Run>,
    frame: &Frame<'_>,
    scan: &Scan,
    marks: &Marks,
    [columns, rows]: &[Range<usize>; 2],
) {
    runs.clear();
    for row in rows.clone() {
        let [mut unit, end] = [columns.start, columns.end].map(|x| row * frame.grid()[0] + x);
        while unit < end {
            let (interval, marked) = (unit / frame.interval, unit / marks.stride);
            let (restart, stop) = (interval * frame.interval, (interval + 1) * frame.interval);
            let (start, mark) = match marked * marks.stride {
                start if start > restart => (start, marks.marks[marked]),
                _ => (
                    restart,
                    Mark {
                        bit: scan.start_of(interval),
                        dc: [0; 3],
                    },
                ),
            };
            unit = stop.min(end);
            match runs.last_mut() {
                // Where marks are rarer than rows, one run serves several rows.
                Some(run) if run.units.start == start => run.units.end = unit,
                _ => runs.push(Run {
                    mark,
                    units: start..unit,
                }),
            }
        }
    }
}
