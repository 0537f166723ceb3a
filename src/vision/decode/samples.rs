//! Reads samples that are packed into bytes.

/// The sample of this index in a row of big-endian samples, of 1, 2, 4, 8 or 16 bits.
#[inline]
pub(super) fn sample_at(row: &[u8], index: usize, bits: usize) -> u16 {
    let (byte, bit) = (index * bits / 8, index * bits % 8);
    match bits {
        16 => u16::from_be_bytes([row[byte], row[byte + 1]]),
        _ => (row[byte] << bit >> (8 - bits)).into(),
    }
}

/// Rounds 16 bits to 8.
pub(super) fn narrow(sample: u16) -> u8 {
    ((u32::from(sample) + 128) / 257) as u8
}
