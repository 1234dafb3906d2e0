//! Reducing text to numbered terms, at the speed of an import.
//!
//! No word spans ASCII punctuation, so the pieces between it are split and stemmed alone, and most only once.

use std::ops::ControlFlow;

use rustc_hash::FxHashMap;
use string_interner::{DefaultStringInterner, DefaultSymbol, Symbol};

use super::pieces;
use crate::store::search::terms;
use crate::store::search::tokens;
use crate::store::search::words::Spelling;

const MAX_REMEMBERED: usize = 200_000;
/// Past this it is dropped rather than kept for the next commit.
const MAX_KEPT_TERMS: usize = 250_000;

/// A short text in one number, which is compared and copied with no loop.
type Packed = u128;
const PACKED_BYTES: usize = size_of::<Packed>();
const TERM_BITS: u32 = u32::BITS;
const RECENT_BYTES: usize = PACKED_BYTES - size_of::<u32>();
const RECENT_BITS: u32 = 14;

pub(super) struct Vocabulary {
    terms: DefaultStringInterner,
    /// The last short piece that fell to each slot, below its only term. Unlike `remembered`, it fits a processor's cache.
    recent: Vec<Packed>,
    remembered: FxHashMap<Packed, Known>,
}

/// The terms of a piece.
#[derive(Default)]
struct Known {
    terms: [u32; 3],
    len: u8,
}

impl Default for Vocabulary {
    fn default() -> Self {
        Self {
            terms: DefaultStringInterner::default(),
            recent: vec![0; 1 << RECENT_BITS],
            remembered: FxHashMap::default(),
        }
    }
}

impl Vocabulary {
    pub(super) fn is_worth_keeping(&self) -> bool {
        self.terms.len() <= MAX_KEPT_TERMS
    }

    pub(super) fn term(&self, number: u32) -> &str {
        DefaultSymbol::try_from_usize(number as usize)
            .and_then(|term| self.terms.resolve(term))
            .unwrap_or_default()
    }

    /// Calls `found` with the number of each term in `text`. Numbers count up from 0.
    pub(super) fn read(&mut self, text: &str, spelling: Spelling, mut found: impl FnMut(u32)) {
        // A character of an unspaced script, whose term depends on what follows.
        let mut waiting = String::new();
        pieces::each(text.as_bytes(), spelling, |piece| {
            let key = pack(&text.as_bytes()[piece.start..], piece.len()).filter(|_| waiting.is_empty());
            let bits = key.unwrap_or(Packed::MAX);
            let recent = &mut self.recent[slot_of(bits)];
            if (*recent ^ bits) << TERM_BITS == 0 && piece.len() <= RECENT_BYTES {
                return found((*recent >> (Packed::BITS - TERM_BITS)) as u32);
            }
            match key.and_then(|key| self.remembered.get(&key)) {
                Some(&Known { terms: [term, ..], len: 1 }) => {
                    if piece.len() <= RECENT_BYTES {
                        *recent = bits | Packed::from(term) << (Packed::BITS - TERM_BITS);
                    }
                    found(term)
                }
                Some(known) => known.terms[..usize::from(known.len)].iter().copied().for_each(&mut found),
                None => self.learn(&text[piece], key, spelling, &mut waiting, &mut found),
            }
        });
        if !waiting.is_empty() {
            found(self.number(&terms::pair(&waiting, "")));
        }
    }

    #[inline(never)]
    fn learn(
        &mut self,
        piece: &str,
        key: Option<Packed>,
        spelling: Spelling,
        waiting: &mut String,
        found: &mut dyn FnMut(u32),
    ) {
        if waiting.is_empty() && piece.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
        {
            return found(self.term_of_word(piece));
        }
        let mut known = Known::default();
        let mut count = 0;
        let mut found = |term| {
            known.terms.get_mut(count).into_iter().for_each(|slot| *slot = term);
            count += 1;
            found(term);
        };
        tokens::split(piece, spelling, |token| {
            let character = if token.is_unspaced() { token.word } else { "" };
            if !waiting.is_empty() {
                found(self.number(&terms::pair(waiting, character)));
            }
            character.clone_into(waiting);
            if character.is_empty() {
                found(self.term_of_word(token.word));
            }
            ControlFlow::Continue(())
        });
        if let Some(key) =
            key.filter(|_| may_recur(piece) && waiting.is_empty() && count <= known.terms.len())
        {
            self.remember(key, Known { len: count as u8, ..known });
        }
    }

    /// A word in ASCII is also a piece, which may have been met alone or within another.
    fn term_of_word(&mut self, word: &str) -> u32 {
        let key = pack(word.as_bytes(), word.len()).filter(|_| word.is_ascii() && may_recur(word));
        if let Some(known) = key.and_then(|key| self.remembered.get(&key)) {
            return known.terms[0];
        }
        let term = self.number(&terms::stem(word));
        key.into_iter().for_each(|key| self.remember(key, Known { terms: [term, 0, 0], len: 1 }));
        term
    }

    fn number(&mut self, term: &str) -> u32 {
        self.terms.get_or_intern(terms::cut(term)).to_usize() as u32
    }

    fn remember(&mut self, key: Packed, known: Known) {
        if self.remembered.len() == MAX_REMEMBERED {
            self.remembered.clear();
        }
        self.remembered.insert(key, known);
    }
}

fn slot_of(piece: Packed) -> usize {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    ((piece as u64 ^ (piece >> u64::BITS) as u64).wrapping_mul(GOLDEN_RATIO) >> (u64::BITS - RECENT_BITS))
        as usize
}

/// Long numbers and ids seldom come twice.
fn may_recur(piece: &str) -> bool {
    piece.bytes().filter(u8::is_ascii_digit).count() <= 4
}

/// The first `len` bytes, if they fit. Except at the end of a text, they are read in one load.
#[inline]
fn pack(bytes: &[u8], len: usize) -> Option<Packed> {
    let mask = Packed::MAX >> (8 * PACKED_BYTES.checked_sub(len)?);
    let window = match bytes.first_chunk() {
        Some(&window) => Packed::from_le_bytes(window),
        None => bytes.iter().rev().fold(0, |window, &byte| window << 8 | Packed::from(byte)),
    };
    Some(window & mask)
}
