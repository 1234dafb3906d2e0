//! Terms: the form in which the index has a word, and a query seeks it.
//!
//! What this produces is part of the store format: a change needs a migration that rebuilds the index.

use std::borrow::Cow;

use rust_stemmers::{Algorithm, Stemmer};

const STEMMED_BYTES: std::ops::RangeInclusive<usize> = 3..=25;
/// The index keeps no more of a term. A longer word is checked in the text.
const MAX_TERM_BYTES: usize = 32;

/// The words that have one stem, or whose stems start alike.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Pattern {
    pub(super) stem: String,
    pub(super) is_prefix: bool,
}

impl Pattern {
    pub(super) fn covers(&self, stem: &str) -> bool {
        if self.is_prefix { stem.starts_with(&self.stem) } else { stem == self.stem }
    }

    /// What every word that it matches starts with. The stemmer changes two last letters at most, as `dying` to
    /// `die`, and only ever ends on these.
    pub(super) fn sure_start(&self) -> &[u8] {
        let unsure = if self.stem.ends_with(['e', 'i', 'l', 'y']) { 2 } else { 0 };
        &self.stem.as_bytes()[..self.stem.len().saturating_sub(unsure).max(1)]
    }

    /// Whether the index may take another, longer word for it.
    pub(super) fn is_too_long(&self) -> bool {
        self.stem.len() + char::MAX_LEN_UTF8 > MAX_TERM_BYTES
    }
}

/// The English stem of a word from [`super::words::split`].
pub(super) fn stem(word: &str) -> Cow<'_, str> {
    if STEMMED_BYTES.contains(&word.len()) && word.bytes().all(|letter| letter.is_ascii_lowercase()) {
        Stemmer::create(Algorithm::English).stem(word)
    } else {
        word.into()
    }
}

/// The term of a character of an unspaced script. `next` is the one after it, or empty where the run ends.
pub(super) fn pair(character: &str, next: &str) -> String {
    [character, " ", next].concat()
}

pub(super) fn cut(term: &str) -> &str {
    &term[..term.floor_char_boundary(MAX_TERM_BYTES)]
}
