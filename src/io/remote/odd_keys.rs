//! Keys that S3 allows and `object_store` does not: those with `//`, `/./` or a control character.
//!
//! One of them would fail a whole listing, so they are taken out before the store parses it.

use std::collections::HashSet;
use std::path::Path;

use super::fault::{Fault, Outcome};
use super::source::Entry;

/// The keys that have been taken out of a listing. They travel in its reply's extensions.
#[derive(Clone, Default)]
pub(super) struct OddKeys(pub(super) Vec<String>);

impl OddKeys {
    /// Returns the XML of a listing without the objects and folders that have odd keys.
    pub(super) fn take_from(&mut self, listing: &str) -> String {
        let listing = without_odd(listing, "Contents", "Key", &mut self.0);
        without_odd(&listing, "CommonPrefixes", "Prefix", &mut Vec::new())
    }

    /// Fails if one of them may be data, as it has the extension of one of the other `files`, or
    /// there are no others.
    pub(super) fn check_unlike(&self, files: &[Entry]) -> Outcome<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let extensions = files.iter().map(|file| Path::new(&file.key).extension());
        let extensions: HashSet<_> = extensions.collect();
        let may_be_data = |key: &&String| {
            let is_alike = extensions.contains(&Path::new(key).extension());
            !key.ends_with('/') && (is_alike || files.is_empty())
        };
        (self.0.iter().find(may_be_data)).map_or(Ok(()), |key| Err(Fault::odd_key(key)))
    }
}

/// Moves to `odd` the key of each `element` whose `field` is odd. XML escapes `<` in a key, so no
/// key looks like a tag.
fn without_odd(mut xml: &str, element: &str, field: &str, odd: &mut Vec<String>) -> String {
    let [element, field] = [element, field].map(|tag| [format!("<{tag}>"), format!("</{tag}>")]);
    let mut kept = String::with_capacity(xml.len());
    while let Some((before, inside, after)) = split_at(xml, &element) {
        let key = split_at(inside, &field).and_then(|(_, key, _)| {
            let key = quick_xml::escape::unescape(key).ok()?;
            let is_odd = object_store::path::Path::parse(&key).is_err();
            is_odd.then(|| key.into_owned())
        });
        kept.push_str(before);
        match key {
            Some(key) => odd.push(key),
            None => kept.extend([&*element[0], inside, &*element[1]]),
        }
        xml = after;
    }
    kept + xml
}

/// What lies before, inside and after the first pair of `tags`.
fn split_at<'a>(xml: &'a str, tags: &[String; 2]) -> Option<(&'a str, &'a str, &'a str)> {
    let (before, rest) = xml.split_once(&*tags[0])?;
    let (inside, after) = rest.split_once(&*tags[1])?;
    Some((before, inside, after))
}
