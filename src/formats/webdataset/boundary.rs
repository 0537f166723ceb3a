//! Finds a member's header in the middle of an archive.
//!
//! A member that is itself an archive has headers too, so this is a guess. The reader of the block
//! before knows better, and fails if it is wrong.

use std::io::BufRead;
use std::ops::Range;

use tar::{EntryType, Header};

use crate::error::Result;
use crate::formats::magic::is_tar_header;
use crate::io::Input;

const BLOCK: u64 = 512;
/// How far before a header one that gives its long name is looked for.
const LOOK_BACK: u64 = 4 * BLOCK;

/// Moves to the first header that starts in `bytes`, if there is one and `input` can seek. Returns
/// whether that is the first of its member's headers, so that they give its whole name.
pub(super) fn first_member(input: &mut Input, bytes: Range<u64>) -> Result<Option<bool>> {
    if input.is_decoded() {
        return Ok(None);
    }
    input.skip_to(
        bytes
            .start
            .next_multiple_of(BLOCK)
            .saturating_sub(LOOK_BACK),
    )?;
    let mut extended = None;
    while input.position() < bytes.end {
        let (at, block) = (input.position(), input.peek(BLOCK as usize));
        if block.len() < BLOCK as usize {
            return input.check_deferred().map(|()| None);
        }
        // Most blocks fail at the checksum's last two bytes, which are cheaper to test than its sum.
        if block[154..156].iter().any(|byte| matches!(byte, 0 | b' ')) && is_tar_header(block) {
            if at >= bytes.start {
                return Ok(Some(extended.is_none_or(|before| at - before > LOOK_BACK)));
            }
            let kind = Header::from_byte_slice(block).entry_type();
            if matches!(
                kind,
                EntryType::GNULongName | EntryType::GNULongLink | EntryType::XHeader
            ) {
                extended = Some(at);
            }
        }
        input.consume(BLOCK as usize);
    }
    Ok(None)
}
