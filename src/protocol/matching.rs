//! Notices two lists of files whose records would not match if they were paired in order.

use std::path::Path;

use crate::checkpoint::FileList;

/// Why the records of `left` and `right` may be in different orders, if their names show that.
///
/// A listing puts `x_10` before `x_2`. That does no harm if the other list has the same disorder.
pub(crate) fn misordered(left: &[FileList], right: &[FileList]) -> Option<String> {
    let (ours, theirs) = (steps_back(left), steps_back(right));
    let is_alike = |back: &&StepBack| {
        let is_there = |list: &[StepBack]| list.binary_search_by_key(&back.0, |other| other.0);
        is_there(&ours).is_ok() && is_there(&theirs).is_ok()
    };
    let mut all = ours.iter().chain(&theirs).filter(|back| !is_alike(back));
    let StepBack(index, list) = all.find(|back| back.1.is_listed())?;
    let [before, after] = [index - 1, *index].map(|index| list.path(index));
    Some(format!(
        "zip: {} is listed before {}, so the pairs would not match; give the numbers in their \
         order, as in `x_{{0..11}}.npy`, or name each file in `Files::from_paths`, which keeps any order",
        before.display(),
        after.display()
    ))
}

/// A file of a list that has a lower number than the one before it.
struct StepBack<'a>(usize, &'a FileList);

fn steps_back(lists: &[FileList]) -> Vec<StepBack<'_>> {
    let mut found = Vec::new();
    for list in lists {
        let is_back = |&index: &usize| counts_down(&list.path(index - 1), &list.path(index));
        found.extend(
            (1..list.count())
                .filter(is_back)
                .map(|index| StepBack(index, list)),
        );
    }
    found.sort_by_key(|back| back.0);
    found
}

/// Whether two paths differ only in their numbers, and the first that differs is lower in `after`.
fn counts_down(before: &Path, after: &Path) -> bool {
    fn runs(path: &Path) -> impl Iterator<Item = &[u8]> {
        let bytes = path.as_os_str().as_encoded_bytes();
        bytes.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit())
    }
    let words = |path| runs(path).filter(|run| !run[0].is_ascii_digit());
    let numbers =
        |path| runs(path).filter_map(|run| str::from_utf8(run).ok()?.parse::<u128>().ok());
    words(before).eq(words(after)) && numbers(before).gt(numbers(after))
}

/// Why the lines of `left` and `right` do not match, if they have blank ones in different places.
pub(crate) fn blank_in_one(left: &[FileList], right: &[FileList]) -> Option<String> {
    let ([left], [right]) = (left, right) else {
        return None;
    };
    let (ours, theirs) = (left.blank_lines(), right.blank_lines());
    let pairs = ours.iter().zip(theirs);
    let shared = pairs
        .take_while(|(a, b)| (a.before, a.count) == (b.before, b.count))
        .count();
    let first = [(left, ours), (right, theirs)].into_iter();
    let first = first.filter_map(|(list, blanks)| Some((list, blanks.get(shared)?)));
    let (list, blank) = first.min_by_key(|(_, blank)| (blank.before, u64::MAX - blank.count))?;
    Some(format!(
        "line {} of {} is blank and so is left out, but the other side has no such line there; \
         `keep_blank_lines()` on both keeps the lines in step",
        blank.line,
        list.path(blank.file).display()
    ))
}
