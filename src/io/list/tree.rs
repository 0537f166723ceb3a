//! Finds what a name or a wildcard stands for on a server with folders.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};

use super::wildcard::Wildcard;
use crate::error::Result;
use crate::io::file::Found;
use crate::io::remote::{Entry, Tree, below, join};

const SPECIAL: [char; 3] = ['*', '?', '['];

/// The files that `pattern` names, sorted. Its braces have been expanded already.
pub(super) async fn search(tree: &Arc<dyn Tree>, pattern: &str) -> Result<Vec<(Entry, Found)>> {
    let pattern = pattern.strip_prefix('/').unwrap_or(pattern);
    // The bytes of the pattern that are taken as they are written.
    let mut literal = 0;
    while let Some(first) = pattern[literal..].find(SPECIAL).map(|at| literal + at) {
        let start = pattern[..first].rfind('/').map_or(0, |slash| slash + 1);
        let (folder, rest) = (pattern[..start].trim_end_matches('/'), &pattern[start..]);
        let found = arrange(
            matching(tree, folder, rest).await?,
            folder,
            Found::ByWildcard,
        );
        // Brackets that match nothing may be part of a name, as in `[v2] set/*.jsonl`.
        let name = rest.split('/').next().unwrap_or(rest);
        if !found.is_empty() || name.contains('*') || !name.contains('[') {
            return Ok(found);
        }
        literal = start + name.len();
    }
    named(tree, pattern).await
}

/// The file of this name, or else those below the folder of this name.
async fn named(tree: &Arc<dyn Tree>, name: &str) -> Result<Vec<(Entry, Found)>> {
    let file = match name.is_empty() || name.ends_with('/') {
        true => None,
        false => tree.clone().file(name).await?,
    };
    // Some servers answer for a folder as for an empty object.
    if file.as_ref().is_none_or(|file| file.size == 0) {
        let folder = name.trim_end_matches('/');
        let found = arrange(list_all(tree, folder, "").await?, folder, Found::InFolder);
        if !found.is_empty() {
            return Ok(found);
        }
    }
    Ok(Vec::from_iter(file.map(|file| (file, Found::ByName))))
}

/// The files below `folder` that match `pattern`. It lists one level at a time, and only the
/// folders that match so far, until it meets `**`.
async fn matching(tree: &Arc<dyn Tree>, folder: &str, pattern: &str) -> Result<Vec<Entry>> {
    let (mut folders, mut rest) = (vec![folder.to_owned()], pattern);
    while let Some((name, deeper)) = rest.split_once('/')
        && tree.is_cheap_to_walk()
        && !name.contains("**")
    {
        let name = Matcher::new(name)?;
        folders = in_each(&folders, |folder| name.folders_in(tree, folder)).await?;
        rest = deeper;
    }
    let rest = Matcher::new(rest)?;
    in_each(&folders, |folder| rest.files_in(tree, folder)).await
}

async fn in_each<'a, T, F>(folders: &'a [String], list: impl Fn(&'a str) -> F) -> Result<Vec<T>>
where
    F: Future<Output = Result<Vec<T>>>,
{
    let lists = stream::iter(folders).map(|folder| list(folder));
    lists.buffered(16).try_concat().await
}

/// One or more parts of a pattern.
struct Matcher<'a> {
    text: &'a str,
    wildcard: Option<Wildcard<'a>>,
}

impl<'a> Matcher<'a> {
    fn new(text: &'a str) -> Result<Self> {
        let wildcard = Wildcard::parse(text)?;
        Ok(Self { text, wildcard })
    }

    /// What every match starts with.
    fn stem(&self) -> &str {
        self.text.split(SPECIAL).next().unwrap_or_default()
    }

    fn matches(&self, folder: &str, key: &str) -> bool {
        below(folder, key).is_some_and(|name| match &self.wildcard {
            Some(wildcard) => {
                (name.strip_prefix(wildcard.folder)).is_some_and(|rest| wildcard.matches(rest))
            }
            None => name == self.text,
        })
    }

    async fn folders_in(&self, tree: &Arc<dyn Tree>, folder: &str) -> Result<Vec<String>> {
        if self.wildcard.is_none() {
            return Ok(vec![join(folder, self.text)]);
        }
        let mut folders = tree.clone().level(folder, self.stem()).await?.folders;
        folders.retain(|key| self.matches(folder, key));
        folders.dedup();
        Ok(folders)
    }

    async fn files_in(&self, tree: &Arc<dyn Tree>, folder: &str) -> Result<Vec<Entry>> {
        let mut files = if self.text.contains('/') || self.text.contains("**") {
            list_all(tree, folder, self.stem()).await?
        } else {
            let mut level = tree.clone().level(folder, self.stem()).await?;
            level.folders.sort_unstable();
            let is_marker =
                |file: &Entry| file.size == 0 && level.folders.binary_search(&file.key).is_ok();
            level.files.retain(|file| !is_marker(file));
            level.files
        };
        files.retain(|file| self.matches(folder, &file.key));
        Ok(files)
    }
}

async fn list_all(tree: &Arc<dyn Tree>, folder: &str, stem: &str) -> Result<Vec<Entry>> {
    let mut files = tree.clone().all(folder, stem).await?;
    sort(&mut files);
    // A folder made in a web console is an empty object that sorts just before the folder's
    // contents. Leave it out.
    files.dedup_by(|next, marker| {
        let is_marker = marker.size == 0 && next.key.starts_with(&join(&marker.key, ""));
        if is_marker {
            std::mem::swap(next, marker);
        }
        is_marker
    });
    Ok(files)
}

fn sort(files: &mut [Entry]) {
    files.sort_by(|a, b| a.key.split('/').cmp(b.key.split('/')));
}

/// Sorts the files, leaves out the hidden ones, and notes how deep each lies below `folder`.
fn arrange(mut files: Vec<Entry>, folder: &str, how: fn(usize) -> Found) -> Vec<(Entry, Found)> {
    sort(&mut files);
    let with_depth = |file: Entry| {
        let depth = below(folder, &file.key)?.split('/').count();
        Some((file, how(depth)))
    };
    files.into_iter().filter_map(with_depth).collect()
}
