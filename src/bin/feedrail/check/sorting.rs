//! Tells whether records with the same label stand together.

use serde::Serialize;

use crate::tally::Tally;

/// With fewer changes of label to expect than this, chance can halve their number.
const LEAST_EXPECTED: f64 = 40.0;

pub struct Labels {
    field: String,
    tally: Tally,
    last: Option<String>,
    records: u64,
    changes: u64,
}

#[derive(Serialize)]
pub struct Sorting {
    pub field: String,
    pub is_sorted: bool,
    /// How many records have another label than the one before.
    pub changes: u64,
    /// How many would in a random order, on average.
    pub changes_if_shuffled: u64,
}

impl Labels {
    pub fn new(path: &[String]) -> Self {
        Self {
            field: path.join("."),
            tally: Tally::default(),
            last: None,
            records: 0,
            changes: 0,
        }
    }

    pub fn add(&mut self, label: String) {
        self.tally.add(&label);
        self.records += 1;
        self.changes += u64::from(self.last.as_ref().is_some_and(|last| *last != label));
        self.last = Some(label);
    }

    /// Data counts as sorted if each class is one run, or if the label changes under half as often
    /// as it would by chance.
    pub fn judge(self) -> Option<Sorting> {
        let records = (self.records > 0).then_some(self.records as f64)?;
        let alike: f64 = self
            .tally
            .counts()
            .map(|it| it as f64 * (it - 1) as f64)
            .sum();
        let expected = records - 1.0 - alike / records;
        let is_in_runs = self.tally.distinct() == Some(self.changes + 1)
            && 2 * (self.changes + 1) <= self.records;
        let is_clumped = expected >= LEAST_EXPECTED && (self.changes as f64) < expected / 2.0;
        Some(Sorting {
            field: self.field,
            is_sorted: self.changes > 0 && (is_in_runs || is_clumped),
            changes: self.changes,
            changes_if_shuffled: expected.round() as u64,
        })
    }
}
