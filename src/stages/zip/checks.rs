//! What a zip can tell, before it reads anything, of whether its inputs belong together.

use crate::checkpoint::{FileList, Part};
use crate::error::{Error, Result};
use crate::protocol::{Properties, Remaining, misordered};

/// One input of a zip.
pub(super) struct Side {
    pub(super) properties: Properties,
    /// What it gives in a whole run.
    pub(super) whole: Remaining,
}

impl Side {
    /// Whether it is known to end. A live feed may not, and is not asked for more than is needed.
    pub(super) fn is_finite(&self) -> bool {
        let Properties { rewinds, exact, .. } = self.properties;
        match self.whole.total() {
            // A stream that never gives an item also says that it has none.
            Some(total) => total > 0 || rewinds,
            None => rewinds && exact && !self.whole.is_endless(),
        }
    }

    /// The size of the batches that its last stage makes.
    pub(super) fn batch_size(&self) -> Option<&str> {
        self.properties
            .fingerprint
            .parts()
            .last()?
            .setting(Part::GLOBAL_BATCH)
    }

    fn has_data(&self) -> bool {
        !self.properties.readings.is_empty()
    }

    fn is_cut_into_lanes(&self) -> bool {
        (self.properties.source_parts()).any(|part| part.setting("lane").is_some())
    }

    /// Whether a reader's order follows from the sizes of its files, and not from its records.
    fn goes_by_files(&self) -> bool {
        self.properties.source_parts().any(|part| {
            let is_interleaved = part.setting("interleave").is_some_and(|files| files != "1");
            let is_shared = part
                .setting("share")
                .is_some_and(|share| !share.ends_with(" of 1"));
            is_interleaved || is_shared
        })
    }

    fn files(&self) -> Vec<FileList> {
        let parts = self.properties.fingerprint.parts().iter();
        parts.flat_map(|part| part.file_lists()).cloned().collect()
    }
}

/// Whether each item seems to be meant for one partner, as a sample is for its label.
pub(super) fn are_pairs([first, second]: &[Side; 2]) -> bool {
    let lengths = first.whole.in_epoch().zip(second.whole.in_epoch());
    let one_repeats = first.whole.is_endless() != second.whole.is_endless();
    match lengths.map(|(first, second)| first == second) {
        Some(true) => true,
        Some(false) if one_repeats => false,
        _ => {
            (first.has_data() && second.has_data())
                || (first.properties.is_shuffled && second.properties.is_shuffled)
        }
    }
}

/// Fails if inputs that are meant to be pairs come in different orders.
pub(super) fn check_order(sides: &[Side; 2]) -> Result<()> {
    const OTHERWISE: &str = "If any item may go with any other, add `in_any_order()` after `zip`";
    let cause = if sides.iter().any(|side| side.properties.is_shuffled) {
        Some(format!(
            "zip: each input is shuffled by itself, so no item would meet its own partner: zip \
             first, with `Dataset::zip` or `zip`, and shuffle after that. {OTHERWISE}"
        ))
    } else if sides.iter().any(Side::is_cut_into_lanes) {
        Some(format!(
            "zip: each reader deals its own records to the lanes, so no item would meet its own \
             partner: zip first, with `indexed` and `Dataset::zip`, and call `lane` on that. {OTHERWISE}"
        ))
    } else if sides.iter().any(Side::goes_by_files) {
        Some(format!(
            "zip: with `interleave` or `shard_exactly_once`, a reader's order depends on its own \
             files, so items would miss their partners: leave those out, or zip first, with \
             `indexed` and `Dataset::zip`. {OTHERWISE}"
        ))
    } else if sides.iter().any(|side| side.properties.skips_errors) {
        Some(format!(
            "zip: an input skips its bad samples, so all items after one would miss their \
             partners: put `skip_errors` after `zip`, where it skips the pair. {OTHERWISE}"
        ))
    } else {
        misordered(&sides[0].files(), &sides[1].files())
    };
    cause.map_or(Ok(()), |cause| Err(Error::config(cause)))
}

/// The error of inputs that differ in length, as `cause` says.
pub(super) fn unequal(cause: &str) -> Error {
    Error::config(format!(
        "zip: {cause}, so items would be lost or wrongly paired; if that is meant, add \
         `until_one_ends()` after `zip`"
    ))
}
