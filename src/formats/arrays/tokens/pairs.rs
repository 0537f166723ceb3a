//! Finds token files, and the Megatron index of each that has one.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::datatrove::Companions;
use super::index::Index;
use crate::error::{Result, is_given_up, unreadable};
use crate::formats::FileFormat;
use crate::formats::arrays::dtype::Dtype;
use crate::formats::arrays::number_file::NumberFile;
use crate::formats::folder::{Files, IntoFiles};
use crate::io::{DataFile, Found};

pub(super) struct Pair {
    pub(super) tokens: Arc<DataFile>,
    pub(super) index: Option<Index>,
    /// The type of the ids, and what says so, if a file beside them does.
    pub(super) stated: Option<(Dtype, &'static str)>,
}

/// What a `.bin` that is listed without its `.idx` needs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Need {
    Index,
    /// It is readable as raw ids, so an index that cannot be fetched or parsed is passed over.
    TokensOnly,
}

/// Chooses the token files and their indices, and sets aside the files that describe them.
pub(super) fn choose(files: impl IntoFiles) -> Result<(Files, Companions)> {
    let mut files = list(files)?;
    let companions = Companions::take_from(&mut files)?;
    let files = files.keep_formats(&[FileFormat::Tokens, FileFormat::Array])?;
    Ok((files, companions))
}

pub(in crate::formats) fn token_files(listed: Files) -> Result<Files> {
    choose(listed).map(|(files, _)| files)
}

/// Lists the token files in their order. An index stands for its `.bin`, unless that is listed too.
pub(super) fn among(files: &Files, companions: &Companions, need: Need) -> Result<Vec<Pair>> {
    let listed = HashMap::<&Path, _>::from_iter(files.0.iter().map(|file| (&*file.path, file)));
    let partner = |file: &DataFile, extension| listed.get(&*file.path.with_extension(extension));
    let mut pairs = Vec::new();
    for file in files.0.iter() {
        let (tokens, index) = match file.path.extension().and_then(|end| end.to_str()) {
            Some("idx") if partner(file, "bin").is_some() => continue,
            Some("idx") => match sibling(file, "bin")? {
                Some(tokens) => (tokens.clone(), Some(Index::open(file, &tokens)?)),
                None if Index::is_one(file)? => {
                    let missing = file.path.with_extension("bin");
                    return Err(file.annotate(unreadable(format!(
                        "this is a Megatron index, and its tokens, {}, are missing",
                        missing.display()
                    ))));
                }
                None => (file.clone(), None),
            },
            Some("bin") => (file.clone(), index_of(file, partner(file, "idx"), need)?),
            _ => (file.clone(), None),
        };
        let stated = match &index {
            Some(index) => Some((index.dtype, "index")),
            None => companions.dtype_of(&tokens)?,
        };
        pairs.push(Pair {
            tokens,
            index,
            stated,
        });
    }
    if pairs.iter().any(|pair| pair.index.is_some()) {
        pairs.retain(|pair| !is_cached_order(&pair.tokens));
    }
    Ok(pairs)
}

/// Whether this is one of the arrays in which a Megatron run keeps its order, beside the data.
fn is_cached_order(file: &DataFile) -> bool {
    let name = file.path.to_string_lossy();
    file.found != Found::ByName && (name.ends_with("_idx.npy") || name.ends_with("_index.npy"))
}

/// A pattern that names no file may be a prefix, as Megatron's own settings give it.
fn list(files: impl IntoFiles) -> Result<Files> {
    let prefix = files.as_pattern().map(|path| path.as_os_str().to_owned());
    files.into_files().or_else(|error| {
        // An outage says nothing of the name, and would be waited out again.
        let prefix = prefix.filter(|_| !is_given_up(&error));
        let indices = prefix.and_then(|mut pattern| {
            pattern.push(".idx");
            Files::find(pattern).ok()
        });
        indices.ok_or(error)
    })
}

fn index_of(
    tokens: &Arc<DataFile>,
    listed: Option<&&Arc<DataFile>>,
    need: Need,
) -> Result<Option<Index>> {
    let open = |index: Arc<DataFile>| Index::open(&index, tokens);
    match (listed, need) {
        (Some(&index), Need::Index) => open(index.clone()).map(Some),
        (Some(index), Need::TokensOnly) if Index::is_one(index)? => {
            Index::open(index, tokens).map(Some)
        }
        (Some(index), Need::TokensOnly) => check_is_not_legacy(index).map(|()| None),
        (None, Need::Index) => sibling(tokens, "idx")?.map(open).transpose(),
        (None, Need::TokensOnly) if tokens.is_from_folder() => Ok(None),
        (None, Need::TokensOnly) => {
            let index = sibling(tokens, "idx").ok().flatten();
            let index = index.and_then(|index| Index::read_header(&index).ok());
            index.map(|index| index.describing(tokens)).transpose()
        }
    }
}

/// An index of an unknown kind may be passed over, but this one says how to read the ids: it has
/// their width, and fairseq stores each plus one.
fn check_is_not_legacy(index: &Arc<DataFile>) -> Result<()> {
    const MAGIC: &[u8] = b"TNTIDX";
    let stored = NumberFile::whole(index, Dtype::BYTE);
    match stored.read_range(0..stored.bytes.min(MAGIC.len()))? == MAGIC {
        true => Err(index.annotate(unreadable(
            "this is a TNTIDX index, which feedrail does not read; the pattern `*.bin` takes the \
             numbers as they are stored",
        ))),
        false => Ok(()),
    }
}

fn sibling(file: &DataFile, extension: &str) -> Result<Option<Arc<DataFile>>> {
    let path = file.path.with_extension(extension);
    file.sibling(&path.file_name().unwrap_or_default().to_string_lossy())
}
