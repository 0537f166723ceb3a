//! Gathers the fields of one sample, within the limits on its size.

use std::collections::HashSet;

use bytes::Bytes;

use super::sample::Sample;
use super::watch::Run;
use crate::error::{Error, Result, bad_sample};
use crate::formats::shards::most_parts;

/// The default of `max_record_bytes`.
pub(super) const MAX_SAMPLE_BYTES: usize = 2 << 30;
/// How many fields a sample may have, unless `max_record_bytes` is raised.
const MAX_FIELDS: usize = 100_000;
/// How many fields are searched one by one for a repeated name. The rest are hashed.
const FEW_FIELDS: usize = 16;
/// The longest name that file systems allow. What a name has beyond it counts as content.
const FREE_NAME_BYTES: usize = 255;

pub(super) struct Draft {
    sample: Sample,
    /// The names of the fields after the first few.
    later_names: HashSet<String>,
    /// The size that is held against the limit.
    size: u64,
    /// Where its members lie, and what they are called.
    pub(super) run: Run,
    /// The first thing that is wrong with the sample.
    fault: Option<Error>,
}

impl Draft {
    pub(super) fn new(key: &str, start: u64, limit: usize) -> Self {
        Self {
            sample: Sample::new(key, limit),
            run: Run::at(start),
            later_names: HashSet::new(),
            size: 0,
            fault: None,
        }
    }

    pub(super) fn key(&self) -> &str {
        self.sample.key()
    }

    /// Spoils the sample if it has `field` already, and returns whether it has.
    pub(super) fn refuse_repeat(&mut self, field: &str) -> bool {
        let is_repeat = self.later_names.contains(field)
            || (self.sample.fields().take(FEW_FIELDS)).any(|(name, _)| name == field);
        if is_repeat {
            self.spoil(format!("the field {field:?} appears twice"));
        }
        is_repeat
    }

    /// Counts a field of `size` bytes before it is read, and returns whether it fits. If it does
    /// not, the sample is spoiled.
    pub(super) fn reserve(&mut self, field: &str, size: u64) -> bool {
        let limit = self.sample.limit;
        let name = field.len().saturating_sub(FREE_NAME_BYTES) as u64;
        self.size = self.size.saturating_add(size).saturating_add(name);
        let count = self.sample.fields.len();
        let remedy = "see `max_record_bytes`";
        let cause = if size > limit as u64 {
            format!("the field {field:?} has {size} bytes, over {limit}; {remedy}")
        } else if self.size > limit as u64 {
            format!("the sample's fields together have over {limit} bytes; {remedy}")
        } else if count >= MAX_FIELDS && count >= most_parts(MAX_FIELDS, MAX_SAMPLE_BYTES, limit) {
            format!(
                "the sample is over the limit of {count} fields, which grows with `max_record_bytes`"
            )
        } else {
            return true;
        };
        self.spoil(cause);
        false
    }

    pub(super) fn push(&mut self, field: String, body: Bytes) {
        if self.sample.fields.len() >= FEW_FIELDS {
            self.later_names.insert(field.clone());
        }
        self.sample.fields.push((field, body));
    }

    /// Spoils the sample. A link's content lies elsewhere, where a stream cannot go back to.
    pub(super) fn refuse_link(&mut self, name: &str, target: &str) {
        self.spoil(format!(
            "\"{name:.FREE_NAME_BYTES$}\" is a link to \"{target:.FREE_NAME_BYTES$}\", and links \
             are not read: pack the shard with `tar --dereference --hard-dereference`"
        ));
    }

    fn spoil(&mut self, cause: String) {
        self.fault.get_or_insert_with(|| bad_sample(cause));
    }

    /// About how much memory the sample takes.
    pub(super) fn bytes(&self) -> usize {
        let fields = self.sample.fields.iter();
        let fields = fields.map(|field| size_of_val(field) + field.0.len() + field.1.len());
        self.key().len() + fields.sum::<usize>()
    }

    pub(super) fn finish(self) -> Result<Sample> {
        self.fault.map_or(Ok(self.sample), Err)
    }
}
