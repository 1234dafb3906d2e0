//! Reducing text to numbered terms, at the speed of an import.
//!
//! No word spans ASCII punctuation, so the pieces between it are split and stemmed alone, and most only once.

use std::ops::ControlFlow;

use rustc_hash::FxHashMap;
use string_interner::{DefaultStringInterner, DefaultSymbol, Symbol};

use crate::store::search::terms;
use crate::store::search::tokens;
use crate::store::search::words::Spelling;

const MAX_REMEMBERED: usize = 100_000;
/// Past this it is dropped rather than kept for the next commit.
const MAX_KEPT_TERMS: usize = 250_000;

/// A short text in one number, which is compared and copied with no loop.
type Packed = u128;
const PACKED_BYTES: usize = size_of::<Packed>();

#[derive(Default)]
pub(super) struct Vocabulary {
    terms: DefaultStringInterner,
    remembered: FxHashMap<Packed, Known>,
}

/// The terms of a piece.
#[derive(Default)]
struct Known {
    terms: [u32; 3],
    len: u8,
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
        let joins: [bool; 256] = std::array::from_fn(|byte| spelling.may_be_in_word(byte as u8));
        let bytes = text.as_bytes();
        let find =
            |from: usize, wanted| bytes[from..].iter().position(|&byte| joins[usize::from(byte)] == wanted);
        // A character of an unspaced script, whose term depends on what follows.
        let (mut waiting, mut end) = (String::new(), 0);
        while let Some(start) = find(end, true).map(|gap| end + gap) {
            end = find(start, false).map_or(bytes.len(), |len| start + len);
            let key = pack(&bytes[start..], end - start).filter(|_| waiting.is_empty());
            if let Some(known) = key.and_then(|key| self.remembered.get(&key)) {
                known.terms[..usize::from(known.len)].iter().copied().for_each(&mut found);
                continue;
            }
            let (piece, mut known, mut count) = (&text[start..end], Known::default(), 0);
            self.read_piece(piece, spelling, &mut waiting, |term| {
                known.terms.get_mut(count).into_iter().for_each(|slot| *slot = term);
                count += 1;
                found(term);
            });
            // Long numbers and ids seldom come twice.
            let may_recur = piece.bytes().filter(u8::is_ascii_digit).count() <= 3;
            if let Some(key) = key.filter(|_| may_recur && waiting.is_empty() && count <= known.terms.len()) {
                self.remember(key, Known { len: count as u8, ..known });
            }
        }
        if !waiting.is_empty() {
            found(self.number(&terms::pair(&waiting, "")));
        }
    }

    fn read_piece(
        &mut self,
        piece: &str,
        spelling: Spelling,
        waiting: &mut String,
        mut found: impl FnMut(u32),
    ) {
        tokens::split(piece, spelling, |token| {
            let character = if token.is_unspaced() { token.word } else { "" };
            if !waiting.is_empty() {
                found(self.number(&terms::pair(waiting, character)));
            }
            character.clone_into(waiting);
            if character.is_empty() {
                found(self.number(&terms::stem(token.word)));
            }
            ControlFlow::Continue(())
        });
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

/// The first `len` bytes, if they fit and can be read in one load.
fn pack(bytes: &[u8], len: usize) -> Option<Packed> {
    let window = Packed::from_le_bytes(*bytes.first_chunk()?);
    Some(window & Packed::MAX >> (8 * PACKED_BYTES.checked_sub(len)?))
}
