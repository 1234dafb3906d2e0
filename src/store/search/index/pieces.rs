//! Cutting text at ASCII punctuation, 64 bytes at a time. A loop over bytes would guess wrong at every word's end.

use std::ops::Range;

use crate::store::search::words::Spelling;

const WINDOW: usize = u64::BITS as usize;

/// Calls `found` with each longest run of bytes that may be in a word.
pub(super) fn each(text: &[u8], spelling: Spelling, mut found: impl FnMut(Range<usize>)) {
    let (windows, rest) = text.as_chunks::<WINDOW>();
    let mut padded = [b' '; WINDOW];
    padded[..rest.len()].copy_from_slice(rest);
    let mut start = None;
    for (offset, window) in (0..).step_by(WINDOW).zip(windows.iter().chain([&padded])) {
        let inside = bits(window, spelling);
        let mut edges = inside ^ (inside << 1 | u64::from(start.is_some()));
        while edges != 0 {
            let at = offset + edges.trailing_zeros() as usize;
            edges &= edges - 1;
            match start.take() {
                None => start = Some(at),
                Some(start) => found(start..at),
            }
        }
    }
}

/// A bit for each byte that may be in a word, lowest first.
fn bits(window: &[u8; WINDOW], spelling: Spelling) -> u64 {
    /// Multiplying by this brings the lowest bit of each byte into the top one.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let flags = window.map(|byte| u8::from(spelling.may_be_in_word(byte)));
    let (eights, _) = flags.as_chunks();
    u64::from_le_bytes(std::array::from_fn(|at| {
        (u64::from_le_bytes(eights[at]).wrapping_mul(GATHER) >> 56) as u8
    }))
}
