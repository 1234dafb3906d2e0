//! Terms: the form in which the index has a word, and a query seeks it.
//!
//! What this produces is part of the store format: a change needs a migration that rebuilds the index.

use std::borrow::Cow;

use rust_stemmers::{Algorithm, Stemmer};

const STEMMED_BYTES: std::ops::RangeInclusive<usize> = 3..=25;

/// Matches the words that have this stem or, if it is a prefix, whose stems start with it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Pattern {
    pub(super) stem: String,
    pub(super) is_prefix: bool,
}

impl Pattern {
    pub(super) fn covers(&self, stem: &str) -> bool {
        if self.is_prefix { stem.starts_with(&self.stem) } else { stem == self.stem }
    }

    /// Whether it is one character of a script that is written without spaces.
    pub(super) fn is_unspaced(&self) -> bool {
        self.stem.starts_with(super::words::is_unspaced)
    }

    /// The bytes that every matching word starts with. A stem that ends in one of these four letters may differ from
    /// its word in the last two, as `die` does from `dying`.
    pub(super) fn sure_start(&self) -> &[u8] {
        let unsure = if self.stem.ends_with(['e', 'i', 'l', 'y']) { 2 } else { 0 };
        &self.stem.as_bytes()[..self.stem.len().saturating_sub(unsure).max(1)]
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

/// The term of two neighbouring characters of an unspaced script.
pub(super) fn pair(first: &str, second: &str) -> String {
    [first, "_", second].concat()
}
