//! Sums up the values of one field, and of the fields and lists within it.

use feedrail::{Result, Tokenizer};
use indexmap::IndexMap;

use super::numbers::Numbers;
use crate::media::ImageFacts;
use crate::shape::MOST_FIELDS;
use crate::tally::Tally;
use crate::value::Value;

/// The most fields of a whole record that are kept apart.
const MOST_COLUMNS: usize = 1 << 14;
/// The name under which all further fields are summed up.
const OTHERS: &str = "*";

/// What can be measured of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Measure {
    Numbers,
    Characters,
    Tokens,
    Bytes,
    Items,
    Width,
    Height,
    Seconds,
    Rate,
    Channels,
}

#[derive(Default)]
pub struct Column {
    /// How many values were not null, and how many of them had fields.
    pub values: u64,
    pub records: u64,
    /// How many items its lists had together.
    pub listed: u64,
    pub measures: std::collections::BTreeMap<Measure, Numbers>,
    pub tally: Tally,
    pub colours: Colours,
    pub items: Option<Box<Column>>,
    pub fields: IndexMap<String, Column>,
}

/// Sums over the pixels of all images.
#[derive(Default)]
pub struct Colours {
    pub pixels: f64,
    pub sums: [f64; 3],
    pub squares: [f64; 3],
}

impl Colours {
    fn of(image: &ImageFacts) -> Self {
        Self {
            pixels: image.pixels() as f64,
            sums: image.sums.map(|sum| sum as f64),
            squares: image.squares.map(|sum| sum as f64),
        }
    }

    fn merge(&mut self, other: &Self) {
        self.pixels += other.pixels;
        for channel in 0..3 {
            self.sums[channel] += other.sums[channel];
            self.squares[channel] += other.squares[channel];
        }
    }
}

impl Column {
    pub fn measure(&mut self, measure: Measure) -> &mut Numbers {
        self.measures.entry(measure).or_default()
    }

    /// Adds a whole record. The error is that of a text which the tokenizer refuses.
    pub fn add_record(&mut self, record: &Value, tokenizer: Option<&Tokenizer>) -> Result<()> {
        self.add(record, tokenizer, MOST_COLUMNS)
    }

    fn add(
        &mut self,
        value: &Value,
        tokenizer: Option<&Tokenizer>,
        most_fields: usize,
    ) -> Result<()> {
        self.values += 1;
        let mut outcome = Ok(());
        match value {
            Value::Null => self.values -= 1,
            Value::Float(number) if number.is_nan() => self.values -= 1,
            &Value::Whole(number) => self.measure(Measure::Numbers).add_whole(number),
            &Value::Large(number) => self.measure(Measure::Numbers).add_float(number as f64),
            &Value::Float(number) => self.measure(Measure::Numbers).add_float(number),
            Value::Bool(flag) => self.tally.add(if *flag { "true" } else { "false" }),
            Value::Class(name) => self.tally.add(name),
            Value::Bytes(bytes) => self.measure(Measure::Bytes).add_count(bytes.len()),
            Value::Text(text) => {
                self.tally.add(text);
                self.measure(Measure::Characters)
                    .add_count(text.chars().count());
                if let Some(tokenizer) = tokenizer {
                    let ids = tokenizer.encode(text)?;
                    self.measure(Measure::Tokens).add_count(ids.len());
                }
            }
            Value::Image(image) => {
                self.measure(Measure::Width).add_count(image.width);
                self.measure(Measure::Height).add_count(image.height);
                self.colours.merge(&Colours::of(image));
            }
            Value::Sound(sound) => {
                self.measure(Measure::Seconds).add_float(sound.seconds);
                self.measure(Measure::Rate).add_whole(sound.rate.into());
                self.measure(Measure::Channels).add_count(sound.channels);
            }
            Value::List(values) => {
                self.measure(Measure::Items).add_count(values.len());
                self.listed += values.len() as u64;
                let items = self.items.get_or_insert_default();
                for value in values {
                    outcome = outcome.and(items.add(value, tokenizer, MOST_FIELDS));
                }
            }
            Value::Record(fields) => {
                self.records += 1;
                for (index, (name, value)) in fields.iter().enumerate() {
                    let field = self.field(name, index, most_fields);
                    outcome = outcome.and(field.add(value, tokenizer, MOST_FIELDS));
                }
            }
        }
        outcome
    }

    /// The field called `name`, which most records have at the same `index`.
    fn field(&mut self, name: &str, index: usize, most: usize) -> &mut Self {
        let is_there = self
            .fields
            .get_index(index)
            .is_some_and(|(known, _)| known == name);
        match is_there
            .then_some(index)
            .or_else(|| self.fields.get_index_of(name))
        {
            Some(index) => &mut self.fields[index],
            None => {
                let name = if self.fields.len() < most {
                    name
                } else {
                    OTHERS
                };
                self.fields.entry(name.to_owned()).or_default()
            }
        }
    }

    /// Takes in the sums of other whole records.
    pub fn merge_records(&mut self, other: Self) {
        self.merge(other, MOST_COLUMNS);
    }

    fn merge(&mut self, other: Self, most_fields: usize) {
        self.values += other.values;
        self.records += other.records;
        self.listed += other.listed;
        for (measure, numbers) in other.measures {
            self.measure(measure).merge(numbers);
        }
        self.tally.merge(other.tally);
        self.colours.merge(&other.colours);
        if let Some(items) = other.items {
            self.items
                .get_or_insert_default()
                .merge(*items, MOST_FIELDS);
        }
        for (index, (name, field)) in other.fields.into_iter().enumerate() {
            self.field(&name, index, most_fields)
                .merge(field, MOST_FIELDS);
        }
    }
}
