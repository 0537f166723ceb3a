//! Turns the settings of a reader into the blocks that it streams, and into its fingerprint.

use std::ops::Range;
use std::sync::Arc;

use super::block::{Blocks, Piece};
use super::deal::{BySize, Extent};
use super::earlier;
use crate::checkpoint::{Kind, Part};
use crate::formats::shards::Share;
use crate::formats::shards::earlier::FRAMING;
use crate::formats::shards::reading::Reading;
use crate::formats::shards::settings::{BLOCK_SIZE, DEALING, Settings};
use crate::io::DataFile;

/// An interleaved share has about this many blocks, if their size allows.
const BLOCKS_IN_A_SHARE: u64 = 128;

/// A reader, with the settings that it streams under. Those may be a checkpoint's.
pub struct Streaming {
    pub(super) reading: Arc<Reading>,
    pub(super) settings: Settings,
    /// Whether it finds records as the [earlier](crate::formats::Format::earlier) format does.
    pub(super) has_earlier_framing: bool,
}

impl Streaming {
    pub(in crate::formats::shards) fn new(
        reading: &Arc<Reading>,
        settings: Settings,
        saved: Option<&Part>,
    ) -> Self {
        Self {
            reading: reading.clone(),
            settings,
            has_earlier_framing: saved.is_some_and(|saved| saved.setting(FRAMING).is_none()),
        }
    }

    /// How the files were read when `saved` was written, if that was under an earlier rule.
    pub(in crate::formats::shards) fn earlier(
        reading: &Arc<Reading>,
        saved: &Part,
    ) -> Option<Self> {
        let settings = earlier::settings(&reading.settings, saved)?;
        let mut earlier = Self::new(reading, settings, Some(saved));
        let size = saved.setting(BLOCK_SIZE).and_then(|text| text.parse().ok());
        let files = reading.files.count_in(saved.get("file list"));
        if earlier.settings.block_bytes.is_none()
            && files.is_some_and(|files| earlier.block_size(0..files) != size)
        {
            earlier.settings.block_bytes = size;
        }
        Some(earlier)
    }

    /// How many blocks are open at a time.
    pub(super) fn width(&self) -> usize {
        self.settings.interleave.unwrap_or(1)
    }

    /// The largest size of a block of these files, if their pieces are cut further.
    pub(super) fn block_size(&self, files: Range<usize>) -> Option<u64> {
        let settings = &self.settings;
        let is_cut = settings.is_in_blocks && (settings.shuffle || self.width() > 1);
        let sizes = self
            .reading
            .format
            .block_sizes(files.len())
            .filter(|_| is_cut)?;
        let total: u64 = self.reading.files.0[files]
            .iter()
            .map(|file| file.size)
            .sum();
        let usual = total / settings.share().count as u64 / BLOCKS_IN_A_SHARE;
        let usual = usual.clamp(*sizes.start(), *sizes.end());
        Some(settings.block_bytes.unwrap_or(usual).max(1))
    }

    fn can_cut(&self, file: &DataFile) -> bool {
        self.reading.format.block_sizes(1).is_some() && !self.reading.is_stream(file)
    }

    /// Deals some of the files, and numbers them from 0.
    fn deal(&self, files: Range<usize>) -> Vec<Piece> {
        let (share, files) = (self.settings.share(), &self.reading.files.0[files]);
        match (self.settings.is_in_blocks, share.count) {
            (true, _) => {}
            (false, 1) => {
                return Vec::from_iter((0..files.len()).map(|file| Piece::uncut(file, Share::All)));
            }
            (false, _) => return earlier::by_count(files.len(), share),
        }
        let extents = Vec::from_iter(files.iter().map(|file| Extent {
            bytes: file.size.max(1),
            can_be_cut: self.can_cut(file),
        }));
        let dealt = BySize::new(&extents, share.count);
        if share.index == 0 {
            self.reading
                .warn_if_read_often(files.len(), dealt.times_read());
        }
        dealt.pieces(share.index)
    }

    /// This share's blocks of the files from the first of `bounds` to the last. The files between
    /// two bounds are dealt apart from the rest.
    pub(super) fn cut_between(&self, bounds: &[usize]) -> Blocks {
        let pieces = bounds.windows(2).flat_map(|pair| {
            let pieces = self.deal(pair[0]..pair[1]).into_iter();
            pieces.map(|piece| Piece {
                file: pair[0] + piece.file,
                ..piece
            })
        });
        let size = self.block_size(bounds[0]..bounds[bounds.len() - 1]);
        Blocks::new(pieces.collect(), size.unwrap_or(u64::MAX))
    }

    /// One block for each file that this share has a part of.
    #[cfg(feature = "parquet")]
    pub(in crate::formats::shards) fn uncut_blocks(&self) -> Vec<super::block::Block> {
        let blocks = Blocks::new(self.deal(0..self.reading.files.0.len()), u64::MAX);
        (0..blocks.len()).map(|number| blocks.get(number)).collect()
    }

    pub(in crate::formats::shards) fn part(&self) -> Part {
        let (settings, files) = (&self.settings, self.reading.files.0.len());
        let order = match settings.shuffle {
            true => "shuffled (1)",
            false => "sequential",
        };
        let is_reframed = self.reading.traits.has_earlier_framing && !self.has_earlier_framing;
        (self.reading.part().with("order", order))
            .with_some(FRAMING, is_reframed.then_some(2))
            .with("interleave", self.width())
            .with_some(DEALING, settings.is_in_blocks.then_some("by bytes (1)"))
            .with_some(BLOCK_SIZE, self.block_size(0..files))
    }

    /// The part `ours` as it was over the first `count` files, whose identity is `was`.
    pub(in crate::formats::shards) fn part_before(
        &self,
        ours: &Part,
        was: &str,
        count: usize,
    ) -> Part {
        let part = ours.clone().with(Kind::Files.setting(), was);
        part.with_some(BLOCK_SIZE, self.block_size(0..count))
    }
}
