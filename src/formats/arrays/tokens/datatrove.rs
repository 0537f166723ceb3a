//! The files that datatrove writes beside the raw ids of an `X.ds`.
//!
//! | File | Holds |
//! |---|---|
//! | `X.ds.index` | a little-endian `u64` for each document: the number of tokens up to its end |
//! | `X.ds.metadata` | lines of text, of which the first is `tokenizer|bytes in an id` |
//! | `X.ds.loss` | a byte for each token, which is not read |

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::{Result, unreadable};
use crate::formats::Files;
use crate::formats::arrays::dtype::Dtype;
use crate::formats::arrays::number_file::NumberFile;
use crate::io::{DataFile, Found};

/// The most that is read of a metadata file.
const METADATA_BYTES: u64 = 4 << 10;

fn is_tokens(path: &Path) -> bool {
    path.extension() == Some("ds".as_ref())
}

/// The files that were listed beside the tokens, so that they take no request to find.
#[derive(Default)]
pub(super) struct Companions(HashMap<PathBuf, Arc<DataFile>>);

impl Companions {
    /// Takes them out of `files`, which must hold something else.
    pub(super) fn take_from(files: &mut Files) -> Result<Self> {
        let is_companion = |file: &Arc<DataFile>| {
            let end = file.path.extension().and_then(|end| end.to_str());
            matches!(end, Some("index" | "metadata" | "loss"))
                && is_tokens(&file.path.with_extension(""))
        };
        let (taken, kept): (Vec<_>, Vec<_>) = files.0.iter().cloned().partition(is_companion);
        // The merger also writes metadata for all its shards together, so only an index shows a gap.
        let listed = HashSet::<&Path>::from_iter(files.0.iter().map(|file| &*file.path));
        let is_orphan = |file: &&Arc<DataFile>| {
            let is_index = file.path.extension() == Some("index".as_ref());
            let is_telling = file.found == Found::ByName || (is_index && file.is_from_folder());
            kept.is_empty() || (is_telling && !listed.contains(&*file.path.with_extension("")))
        };
        if let Some(orphan) = taken.iter().find(is_orphan) {
            return Err(orphan.annotate(unreadable(format!(
                "this only describes datatrove's tokens, {}, which are missing or not listed; \
                 the pattern `*.ds` takes those that are there",
                orphan.path.with_extension("").display()
            ))));
        }
        files.retain(|file| !is_companion(file));
        let by_path = taken.into_iter().map(|file| (file.path.clone(), file));
        Ok(Self(by_path.collect()))
    }

    fn find(&self, tokens: &DataFile, extension: &str) -> Result<Option<Arc<DataFile>>> {
        let name = tokens
            .path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        let name = format!("{name}.{extension}");
        match self.0.get(&tokens.path.with_file_name(&name)) {
            _ if !is_tokens(&tokens.path) => Ok(None),
            Some(listed) => Ok(Some(listed.clone())),
            None => tokens.sibling(&name),
        }
    }

    pub(super) fn index_of(&self, tokens: &DataFile) -> Result<Option<Ends>> {
        let index = self.find(tokens, "index")?;
        index.map(|index| Ends::open(&index, tokens)).transpose()
    }

    /// The type of the ids, and which file says so, if one does.
    pub(super) fn dtype_of(&self, tokens: &DataFile) -> Result<Option<(Dtype, &'static str)>> {
        if let Some(ends) = self.index_of(tokens)? {
            let size = tokens.size.checked_div(ends.tokens);
            return Ok(size.map(|size| (Dtype::little(b'u', size as usize), "index")));
        }
        let Some(file) = self.find(tokens, "metadata")? else {
            return Ok(None);
        };
        let len = file.size.min(METADATA_BYTES) as usize;
        let text = NumberFile::whole(&file, Dtype::BYTE).read_range(0..len)?;
        let first_line = text.split(|&byte| byte == b'\n').next().unwrap_or_default();
        Ok(match *first_line.trim_ascii_end() {
            [.., b'|', b'2'] => Some((Dtype::little(b'u', 2), "metadata")),
            [.., b'|', b'4'] => Some((Dtype::little(b'u', 4), "metadata")),
            _ => None,
        })
    }
}

/// An `X.ds.index`.
#[derive(Clone)]
pub(super) struct Ends {
    pub(super) stored: NumberFile,
    /// Where the last document ends.
    pub(super) tokens: u64,
}

impl Ends {
    /// Checks that the last document ends where `tokens` does, at one of datatrove's two widths.
    fn open(file: &Arc<DataFile>, tokens: &DataFile) -> Result<Self> {
        let (stored, mut last) = (NumberFile::whole(file, Dtype::little(b'u', 8)), [0u64]);
        if let Some(index) = stored.len().checked_sub(1) {
            stored.read(index, &mut last)?;
        }
        let is_whole = |size: u64| last[0].checked_mul(size) == Some(tokens.size);
        if !file.size.is_multiple_of(8) || !(is_whole(2) || is_whole(4)) {
            return Err(tokens.annotate(unreadable(format!(
                "it has {} bytes, and {} describes {} tokens: one is cut short or damaged, or they \
                 are not a pair",
                tokens.size,
                file.path.display(),
                last[0]
            ))));
        }
        let [tokens] = last;
        Ok(Self { stored, tokens })
    }

    /// Which tokens a document has. There must be one of that number.
    pub(super) fn tokens_of(&self, document: usize) -> Result<Range<usize>> {
        let mut ends = [0u64; 2];
        match document.checked_sub(1) {
            Some(before) => self.stored.read(before, &mut ends)?,
            None => self.stored.read(0, &mut ends[1..])?,
        }
        let ([start, end], all) = (ends, self.tokens);
        if start <= end && end <= all {
            return Ok(start as usize..end as usize);
        }
        let cause = format!(
            "the index is damaged: document {document} has the tokens {start}..{end} of {all}"
        );
        Err(self.stored.annotate(document, unreadable(cause)))
    }
}
