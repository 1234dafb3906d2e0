//! The documents of one segment that hold one term.

use super::bytes;

const REPEAT_BITS: u32 = 2;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Posting {
    /// Its place in the segment's directory.
    pub(super) document: u32,
    pub(super) repeats: Repeats,
}

/// About how often a term is in a document. Ranking gains little from each further time.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::store::search) struct Repeats(u8);

impl Repeats {
    pub(in crate::store::search) fn of(count: u32) -> Self {
        Self(match count {
            ..=1 => 0,
            2 => 1,
            3..=5 => 2,
            _ => 3,
        })
    }

    pub(in crate::store::search) fn count(self) -> f32 {
        f32::from(1u8 << self.0)
    }
}

/// Appends `postings`, which are in order, each as its distance from the one before.
pub(super) fn encode(postings: &[Posting], bytes: &mut Vec<u8>) {
    let mut next = 0;
    for &Posting { document, repeats } in postings {
        bytes::put_number(bytes, u64::from(document - next) << REPEAT_BITS | u64::from(repeats.0));
        next = document + 1;
    }
}

/// `bytes` have passed their frame's checksum.
pub(super) fn decode(mut bytes: &[u8]) -> impl Iterator<Item = Posting> {
    let mut next = 0u32;
    std::iter::from_fn(move || {
        let number = bytes::take_number(&mut bytes)?;
        let document = next.saturating_add((number >> REPEAT_BITS) as u32);
        next = document.saturating_add(1);
        Some(Posting { document, repeats: Repeats(number as u8 & ((1 << REPEAT_BITS) - 1)) })
    })
}
