//! Today's rule for which files a request stands for.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::card::{Card, Named};
use super::request::Request;
use super::{Fits, List, contents, copies, depth_of, left_out, logs, numbered, splits};
use crate::error::{Error, Result};
use crate::io::DataFile;

/// Files that one README has named, or that none has.
struct Group<'a> {
    files: List,
    named: Option<Named<'a>>,
    /// Whether a split has been chosen. The files' own names may not show that they are of one.
    is_one_split: bool,
}

/// The files of the request's config and split, whichever reader opens them.
pub(super) fn narrow(request: &Request) -> Result<List> {
    let groups = groups(request, &|_| true)?.into_iter();
    Ok(groups.flat_map(|group| group.files).collect())
}

/// The splits of those files. A name may come more than once.
pub(super) fn split_names(request: &Request) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for group in groups(request, &|_| true)? {
        match group.named {
            Some(named) => names.extend(named.split_names()),
            None => names.extend(splits::names(&group.files)),
        }
    }
    Ok(names)
}

/// The files that a reader takes. It fails wherever those might be too many, too few, or of two splits.
pub(super) fn choose(request: &Request) -> Result<List> {
    let (listed, fits, mut chosen) = (&*request.listed, &*request.fits, Vec::new());
    for group in groups(request, fits)? {
        let [mut kept, others] = match group.named {
            Some(_) => contents::sort_out_named(group.files, fits),
            None => contents::sort_out(group.files, fits)?,
        };
        if group.named.is_none() {
            contents::drop_never_data(&mut kept);
        }
        logs::check(&kept, listed, request.search.as_ref())?;
        numbered::drop_stale(&mut kept)?;
        match &group.named {
            Some(named) => named.check_is_one_split()?,
            None if group.is_one_split => {}
            None => splits::check_is_one(&kept, listed)?,
        }
        if group.named.is_none() {
            contents::check_has_no_metadata(&kept)?;
        }
        left_out::check(&kept, &others, listed, fits)?;
        numbered::check_no_split_is_empty(&kept, &others)?;
        numbered::check_is_one_set(&kept)?;
        let is_due =
            |path: &Path| (group.named.as_ref()).is_none_or(|named| named.would_have(path));
        numbered::check_none_is_missing(&kept, listed, &is_due)?;
        chosen.extend(kept);
    }
    copies::check_is_one_revision(&chosen)?;
    copies::check_has_no_twins(&chosen)?;
    Ok(chosen)
}

fn groups<'a>(request: &'a Request, fits: Fits) -> Result<Vec<Group<'a>>> {
    let mut files = contents::without_scratch(&request.listed)?;
    copies::drop_blobs(&mut files);
    contents::drop_lerobot_meta(&mut files);
    let cards = request.cards()?.iter().map(|card| (&*card.root, card));
    let cards = HashMap::<&Path, &Card>::from_iter(cards);
    let card_of = |file: &DataFile| {
        let mut folders = file.path.ancestors().skip(1).take(depth_of(file));
        let is_ruled = file.is_from_folder() && !cards.is_empty();
        is_ruled.then(|| folders.find_map(|folder| cards.get(folder).copied()))?
    };
    let root_of = |file: &DataFile| card_of(file).map(|card| &card.root);
    let runs = files.chunk_by(|a, b| root_of(a) == root_of(b));
    runs.map(|run| group(request, run, card_of(&run[0]), fits))
        .collect()
}

fn group<'a>(
    request: &Request,
    files: &[Arc<DataFile>],
    card: Option<&'a Card>,
    fits: Fits,
) -> Result<Group<'a>> {
    let (config, mut wanted) = (request.config.as_deref(), &request.splits[..]);
    let first = wanted.first().map(String::as_str);
    // A name that is no split's, such as `en`, chooses a folder or a file, and so is the program's own choice.
    let is_split = |card: &Card, name| splits::is_usual(name) || card.has_split(name);
    let decides = |card: &&Card| {
        config.is_some()
            || first.is_none_or(|name| is_split(card, name)) && card.is_about(files, fits)
    };
    let mut group = Group {
        files: files.to_vec(),
        named: None,
        is_one_split: false,
    };
    match (card.filter(decides), config) {
        (Some(card), _) => {
            let named = card.select(files, config, first)?;
            group.files.clone_from(&named.files);
            if named.has_splits() {
                (group.named, wanted) = (Some(named), wanted.get(1..).unwrap_or_default());
            }
        }
        (None, Some(config)) => {
            return Err(files[0].annotate(Error::config(format!(
                "no README.md puts this file in the config {config:?}; give `Files::find` the \
                 folder that has the README with the `configs`, and no wildcard"
            ))));
        }
        (None, None) => {}
    }
    for name in wanted {
        (group.files, group.is_one_split) = splits::select(&group.files, name)?;
    }
    Ok(group)
}
