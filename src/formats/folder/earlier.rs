//! The rule for choosing files that only a stored checkpoint can read by.
//!
//! It knows no README, cache or table's log. It takes a mix of splits, half a set of shards or two
//! copies of one as they come. The steps that it shares with today's rule must give what they gave
//! then, which `tests/resume/earlier_files.rs` checks.

use std::path::Path;

use super::request::Request;
use super::words::split_of;
use super::{List, contents, numbered, splits};

/// The extensions that only today's rule knows.
const LATER_EXTENSIONS: [&str; 5] = ["ds", "parq", "tbz2", "txz", "zip"];

/// The first word for a split in `name`. Only what is no letter ended a word.
fn split_in(name: &str) -> Option<&'static str> {
    name.split(|c: char| !c.is_alphabetic()).find_map(split_of)
}

fn resolve<'a>(name: &str, splits: &[&'a str]) -> Option<&'a str> {
    let meanings = Vec::from_iter(splits.iter().map(|split| split_in(split)));
    splits::resolve_by(name, splits, &meanings)
}

/// The files that `Files::split` kept, unless it failed.
pub(super) fn narrow(request: &Request) -> Option<List> {
    let listed = request
        .config
        .is_none()
        .then(|| request.as_found.to_vec())?;
    request.splits.iter().try_fold(listed, |files, name| {
        let files = contents::without_scratch(&files).ok()?;
        let labels = splits::labels_by(&files, &|_, name| split_in(name));
        let (kept, _) = splits::keep(&files, &labels, name, resolve);
        Some(kept).filter(|kept| !kept.is_empty())
    })
}

/// The files that a reader then opened, unless it failed.
pub(super) fn choose(request: &Request) -> Option<List> {
    let fits = |path: &Path| {
        let end = path.extension().unwrap_or_default();
        (request.fits)(path)
            && !(LATER_EXTENSIONS.iter()).any(|later| end.eq_ignore_ascii_case(later))
    };
    let files = contents::without_scratch(&narrow(request)?).ok()?;
    let [mut kept, _] = contents::sort_out(files, &fits).ok()?;
    numbered::drop_stale(&mut kept).ok()?;
    Some(kept)
}
