//! Lists the coefficients of a block that are still zero, so that a run of them is one look-up.

/// For each byte, the places of its set bits, one in each byte of a word from the lowest on.
const SET_BITS: [u64; 256] = {
    let (mut table, mut byte) = ([0; 256], 1usize);
    while byte < 256 {
        table[byte] = table[byte & (byte - 1)] << 8 | byte.trailing_zeros() as u64;
        byte += 1;
    }
    table
};

/// Room for a list. It is written eight places at a time.
pub(super) struct Zeros([u8; 72]);

impl Zeros {
    pub(super) fn new() -> Self {
        Self([0; 72])
    }

    /// The places of the bits that are set in `zeros`, in rising order.
    #[inline(always)]
    pub(super) fn list(&mut self, zeros: u64) -> &[u8] {
        let mut len = 0;
        for (index, byte) in (0..8).zip(zeros.to_le_bytes()) {
            let places = SET_BITS[usize::from(byte)] + index * 0x0808_0808_0808_0808;
            self.0[len..len + 8].copy_from_slice(&places.to_le_bytes());
            len += byte.count_ones() as usize;
        }
        &self.0[..len]
    }
}
