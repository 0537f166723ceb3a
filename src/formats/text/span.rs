//! Opens a block of a text file, and says which records belong to it.

use std::ops::Range;

use super::encoding::Label;
use super::open::Text;
use crate::error::{Result, warning};
use crate::formats::shards::{OpenFile, Share};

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

    /// Opens a text file at its start.
    pub(in crate::formats) fn open(open_file: OpenFile, label: &Label) -> Result<(Text, Self)> {
        Self::open_unless_nested(open_file, label, |_| Ok(None))
    }

    /// The same, but the file is not cut by bytes if only brackets show where its records start.
    /// `nested` then says what it is.
    pub(in crate::formats) fn open_unless_nested(
        open_file: OpenFile,
        label: &Label,
        nested: impl FnOnce(&mut Text) -> Result<Option<&'static str>>,
    ) -> Result<(Text, Self)> {
        let OpenFile {
            file,
            bytes,
            share,
            cut,
            low_memory,
            ..
        } = open_file;
        let mut text = Text::open(&file, bytes, label)?;
        let nested = nested(&mut text)?;
        let Some(cut) = cut.filter(|cut| cut.bytes.end - cut.bytes.start < file.size) else {
            return Ok((text, Self::whole(share)));
        };
        if !text.input.is_decoded() && nested.is_none() {
            let bytes = cut.bytes;
            return Ok((text, Self { bytes, share }));
        }
        // The name did not show that this file cannot be cut. So the lane's first block in it takes
        // the lane's share of the records, and its other blocks are empty.
        if cut.bytes.start > cut.piece.start {
            return Ok((text, Self { bytes: 0..0, share }));
        }
        if cut.bytes.start == 0 && cut.piece.end < file.size {
            let (what, better) = match nested {
                Some(what) => (what, "JSON Lines"),
                None => ("compressed or transcoded", "plain UTF-8"),
            };
            warning!(
                "{} is {what}, so it cannot be cut into blocks, and each rank that shares it reads \
                 all of it; save it as {better}",
                file.path.display()
            );
        }
        let span = Self::whole(Share::spread(&cut.piece, file.size));
        Ok((Text::open(&file, file.stream(low_memory), label)?, span))
    }
}
