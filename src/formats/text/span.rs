//! Opens a block of a text file, and says which records belong to it.

use std::ops::Range;

use super::encoding::open_text;
use crate::error::{Result, warning};
use crate::formats::shards::{OpenFile, Share};
use crate::io::Input;

/// The records of a block: those in `share` whose first byte is in `bytes`.
#[derive(Clone)]
pub(in crate::formats) struct Span {
    pub(in crate::formats) bytes: Range<u64>,
    pub(in crate::formats) share: Share,
}

impl Span {
    pub(in crate::formats) const ALL: Self = Self::whole(Share::All);

    const fn whole(share: Share) -> Self {
        Self {
            bytes: 0..u64::MAX,
            share,
        }
    }

    /// Opens a text file at its start. Also returns whether it is known to be Unicode.
    pub(in crate::formats) fn open(open_file: OpenFile) -> Result<(Input, bool, Self)> {
        Self::open_unless_array(open_file, |_| Ok(false))
    }

    /// The same, but the file is not cut by bytes if `is_array` finds it to be one JSON array.
    pub(in crate::formats) fn open_unless_array(
        open_file: OpenFile,
        is_array: impl FnOnce(&mut Input) -> Result<bool>,
    ) -> Result<(Input, bool, Self)> {
        let OpenFile {
            file,
            bytes,
            share,
            cut,
            low_memory,
            ..
        } = open_file;
        let (mut input, is_unicode) = open_text(bytes)?;
        let is_array = is_array(&mut input)?;
        let Some(cut) = cut.filter(|cut| cut.bytes.end - cut.bytes.start < file.size) else {
            return Ok((input, is_unicode, Self::whole(share)));
        };
        if !input.is_decoded() && !is_array {
            return Ok((
                input,
                is_unicode,
                Self {
                    bytes: cut.bytes,
                    share,
                },
            ));
        }
        // The name did not show that this file cannot be cut. So the lane's first block in it takes
        // the lane's share of the records, and its other blocks are empty.
        if cut.bytes.start > cut.piece.start {
            return Ok((input, is_unicode, Self { bytes: 0..0, share }));
        }
        if cut.bytes.start == 0 && cut.piece.end < file.size {
            let (what, better) = match is_array {
                true => ("one JSON array", "JSON Lines"),
                false => ("compressed or UTF-16", "plain UTF-8"),
            };
            warning!(
                "{} is {what}, so it cannot be cut into blocks, and each rank that shares it reads \
                 all of it; save it as {better}",
                file.path.display()
            );
        }
        let span = Self::whole(Share::spread(&cut.piece, file.size));
        Ok((open_text(file.stream(low_memory))?.0, is_unicode, span))
    }
}
