//! The rule for choosing files that only a stored checkpoint can read by.
//!
//! It knows no README, cache or table's log. It takes a mix of splits, half a set of shards or two
//! copies of one as they come. The steps that it shares with today's rule must give what they gave
//! then, which `tests/resume/earlier_files.rs` checks.

use std::path::Path;

use super::request::Request;
use super::{List, contents, numbered, splits};

/// The extensions that only today's rule knows.
const LATER_EXTENSIONS: [&str; 4] = ["ds", "tbz2", "txz", "zip"];

/// The files that `Files::split` kept, unless it failed.
pub(super) fn narrow(request: &Request) -> Option<List> {
    let listed = request
        .config
        .is_none()
        .then(|| request.as_found.to_vec())?;
    request.splits.iter().try_fold(listed, |files, name| {
        let files = contents::without_scratch(&files).ok()?;
        let (kept, _) = splits::keep(&files, &splits::plain_labels(&files), name);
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
