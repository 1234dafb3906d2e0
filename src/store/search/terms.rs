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

    /// The bytes that every matching word starts with. The stemmer may change the last letter, as from `hoping` to
    /// `hope`, or the last two, as from `dying` to `die`. It does so only to these endings.
    pub(super) fn sure_start(&self) -> &[u8] {
        let unsure = match self.stem.as_bytes() {
            [.., b'i' | b'l', b'e'] => 2,
            [.., b'e' | b'i' | b'l' | b'y'] => 1,
            _ => 0,
        };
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_word_starts_with_the_sure_start_of_its_stem() {
        let roots = "d l t sk hop earl gentl id ug on sing a sta possi rela fre gener happ cr agr organ analog hope use";
        let endings = "_ s y e ly ed ing ies ied ying ble bility bilities ability ational ization ation ator ency ancy \
                       ably ently eed eedly ogy fully lessly iveness ivity alize icate ical ously ality";
        for root in roots.split(' ') {
            for [first, second] in
                endings.split(' ').flat_map(|first| endings.split(' ').map(move |next| [first, next]))
            {
                let word = [root, first, second].concat().replace('_', "");
                let pattern = Pattern { stem: stem(&word).into(), is_prefix: false };
                assert!(word.as_bytes().starts_with(pattern.sure_start()), "{word}: {pattern:?}");
            }
        }
    }
}
