//! Notices two lanes that would read the same data.

use std::collections::HashMap;
use std::path::PathBuf;

use crate::protocol::Properties;

/// The data that the lanes so far read, and a lane that reads it.
#[derive(Default)]
pub(super) struct Overlap {
    /// A source's description, which has its lane if it was given one, and where its files lie.
    readers: HashMap<(String, Vec<PathBuf>), usize>,
    pub(super) found: Option<String>,
}

impl Overlap {
    /// Only files tell equal amounts of data apart. So a program that looks at its lane's number,
    /// as `is_by_hand` says, is trusted with any other data.
    pub(super) fn add(&mut self, lane: usize, properties: &Properties, is_by_hand: bool) {
        for part in properties.source_parts() {
            let lists = part.file_lists().iter().filter(|list| list.count() > 0);
            let files = Vec::from_iter(lists.map(|list| list.path(0)));
            let data = match files.first() {
                Some(first) => format!("the same records, from {} on", first.display()),
                None if is_by_hand => continue,
                None => "the same data".to_owned(),
            };
            let key = (serde_json::json!(part).to_string(), files);
            let other = *self.readers.entry(key).or_insert(lane);
            if other != lane && self.found.is_none() {
                self.found = Some(format!(
                    "lanes {other} and {lane} would both read {data}: give each data set and reader \
                     its share with `.lane(lane)`. If that is meant, or a closure divides the data, \
                     add `allow_overlap()` after `lanes`"
                ));
            }
        }
    }
}
