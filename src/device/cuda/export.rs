//! Lending a block to a stream that is known only by its handle.

use super::Block;
use super::stream::Stream;
use crate::error::Result;

impl Block {
    /// Returns the block's address, and lets the stream with this handle read and write there.
    ///
    /// # Safety
    ///
    /// The stream must be of the block's context, and must outlive the block.
    pub(in crate::device) unsafe fn export(&mut self, stream: Option<usize>) -> Result<u64> {
        if let Some(handle) = stream {
            self.write_on(&Stream::borrowed(self.gpu, handle))?;
        }
        Ok(self.address)
    }
}
