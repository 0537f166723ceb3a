//! Counts the records of many files at once, unless their counts have been kept.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::census::Census;
use super::store::Store;
use crate::error::{Error, Result, catch_panic};
use crate::exec::cores;
use crate::formats::shards::Kept;
use crate::formats::shards::reading::Reading;
use crate::io::DataFile;

/// How many remote files are read at a time, whatever the cores.
pub(super) const REMOTE_READERS: usize = 16;

/// Counts some of a reader's files. With `is_inline`, it starts no thread.
pub(super) fn count_files(
    reading: &Reading,
    files: Range<usize>,
    kept: &Arc<Kept>,
    is_inline: bool,
) -> Result<Vec<Census>> {
    let files = &reading.files.0[files];
    let store = Store::for_list(reading, files);
    let count = |file: &Arc<DataFile>| match (reading.traits.is_sequential, &store) {
        (false, _) => Census::of_columns(reading, file, kept),
        (true, Some(store)) => store.get_or_scan(file, || Census::scan(reading, file)),
        (true, None) => Census::scan(reading, file),
    };
    // Ranks that share a store start at different files, and so divide the work.
    let rank = reading.settings.sharded.unwrap_or_default();
    let first = files.len() * rank.index() / rank.world_size();
    let turned = Vec::from_iter(files[first..].iter().chain(&files[..first]));
    let mut all = in_parallel(reading, &turned, is_inline, |file| {
        count(file).map_err(|error| file.annotate(error))
    })?;
    all.rotate_right(first);
    Ok(all)
}

/// Does `work` on each of `inputs`, and returns the results in order, or the first one's error.
pub(super) fn in_parallel<A: Sync, B: Send>(
    reading: &Reading,
    inputs: &[A],
    is_inline: bool,
    work: impl Fn(&A) -> Result<B> + Sync,
) -> Result<Vec<B>> {
    let threads = match reading.files.is_local() {
        _ if is_inline => 1,
        true => cores(),
        false => REMOTE_READERS,
    };
    let next = AtomicUsize::new(0);
    let serve = || {
        let mut results = Vec::new();
        loop {
            let index = next.fetch_add(1, Relaxed);
            let Some(input) = inputs.get(index) else {
                return results;
            };
            let result = catch_panic(|| work(input));
            if result.is_err() {
                next.store(inputs.len(), Relaxed);
            }
            results.push((index, result));
        }
    };
    let mut results = std::thread::scope(|scope| {
        let start = |_| {
            std::thread::Builder::new()
                .name("feedrail-count".to_owned())
                .spawn_scoped(scope, serve)
                .ok()
        };
        let helpers = Vec::from_iter((1..threads.min(inputs.len())).filter_map(start));
        let mut results = serve();
        for helper in helpers {
            results.extend(helper.join().map_err(Error::from_panic)?);
        }
        Ok::<_, Error>(results)
    })?;
    results.sort_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}
