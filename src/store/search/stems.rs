//! Reducing a text to the stems of its words, which is what FTS5 is given.
//!
//! What this produces is part of the store format: a change needs a migration that rebuilds the index.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::ControlFlow;

use rust_stemmers::{Algorithm, Stemmer};
use rustc_hash::FxHashMap;

use super::words::{self, Spelling};

const STEMMED_BYTES: std::ops::RangeInclusive<usize> = 3..=25;
const MAX_REMEMBERED: usize = 100_000;

/// A short text in one number, which is compared and copied with no loop.
type Packed = u128;
const PACKED_BYTES: usize = size_of::<Packed>();

thread_local! {
    /// The stems of short pieces of text, each with its length in its last byte.
    static REMEMBERED: RefCell<FxHashMap<Packed, [u8; PACKED_BYTES]>> = RefCell::default();
}

/// The English stem of a word from [`words::split`].
pub(super) fn stem(word: &str) -> Cow<'_, str> {
    if STEMMED_BYTES.contains(&word.len()) && word.bytes().all(|letter| letter.is_ascii_lowercase()) {
        Stemmer::create(Algorithm::English).stem(word)
    } else {
        word.into()
    }
}

/// The stems of `text`, each followed by a space.
///
/// No word spans ASCII punctuation, so the pieces between it are stemmed alone, and most only once.
pub(super) fn stems(text: &str, spelling: Spelling) -> String {
    let joins: [bool; 256] = std::array::from_fn(|byte| spelling.may_be_in_word(byte as u8));
    let (bytes, mut stems) = (text.as_bytes(), Vec::with_capacity(text.len() + PACKED_BYTES));
    let find =
        |from: usize, wanted| bytes[from..].iter().position(|&byte| joins[usize::from(byte)] == wanted);
    REMEMBERED.with_borrow_mut(|remembered| {
        let mut end = 0;
        while let Some(start) = find(end, true).map(|gap| end + gap) {
            end = find(start, false).map_or(bytes.len(), |len| start + len);
            let (key, before) = (pack(&bytes[start..], end - start), stems.len());
            if let Some(known @ [.., len]) = key.and_then(|key| remembered.get(&key)) {
                stems.extend_from_slice(known);
                stems.truncate(before + usize::from(*len));
                continue;
            }
            push_stems(&text[start..end], spelling, &mut stems);
            if let Some(key) = key {
                remember(remembered, key, &stems[before..]);
            }
        }
    });
    String::from_utf8(stems).expect("it is made of whole words")
}

fn push_stems(piece: &str, spelling: Spelling, stems: &mut Vec<u8>) {
    words::split(piece, spelling, |word, _| {
        stems.extend_from_slice(stem(word).as_bytes());
        stems.push(b' ');
        ControlFlow::Continue(())
    });
}

/// The first `len` bytes, if they fit and can be read in one load.
fn pack(bytes: &[u8], len: usize) -> Option<Packed> {
    let window = Packed::from_le_bytes(*bytes.first_chunk()?);
    Some(window & Packed::MAX >> (8 * PACKED_BYTES.checked_sub(len)?))
}

fn remember(remembered: &mut FxHashMap<Packed, [u8; PACKED_BYTES]>, key: Packed, stems: &[u8]) {
    // Long numbers and ids seldom come twice.
    if stems.len() >= PACKED_BYTES || stems.iter().filter(|byte| byte.is_ascii_digit()).count() > 3 {
        return;
    }
    if remembered.len() == MAX_REMEMBERED {
        remembered.clear();
    }
    let mut known = [stems.len() as u8; PACKED_BYTES];
    known[..stems.len()].copy_from_slice(stems);
    remembered.insert(key, known);
}
