//! What to search for in place of a word that occurs nowhere: words that start with it, and a near spelling.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::finder::{Finder, Hit};
use super::matcher::Matcher;
use super::question::Word;
use super::terms::{self, Pattern};
use super::tokens;
use super::words::{self, Spelling};
use crate::model::error::Result;
use crate::sys::text;

/// What a guess counts for, beside a word that was typed.
const GUESS_WEIGHT: f32 = 0.6;
const MIN_PREFIX_BYTES: usize = 3;
/// How long a word must be for one slip to be forgiven, and for two.
const ONE_SLIP_CHARS: usize = 4;
const TWO_SLIPS_CHARS: usize = 8;
/// The likeliest term may be only in sessions that are out of scope, or be the stem of quite another word.
const SPELLINGS_TRIED: usize = 4;
const ITEMS_SAMPLED: usize = 16;

/// A word of a query that no session in scope has, and what was searched for instead.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Correction {
    /// The word as it was typed.
    pub word: String,
    /// A word that is spelled nearly so, or the word and `*` for all that start with it.
    pub searched: String,
}

pub(super) struct Guess {
    pub(super) word: Word,
    pub(super) hits: Vec<Hit>,
    pub(super) correction: Correction,
}

impl Finder<'_> {
    /// Unless `is_thorough`, which reads every word, a word's first letter is taken to be right or one place late.
    pub(super) fn guess(&self, missing: &Word, is_thorough: bool) -> Result<Vec<Guess>> {
        let Some((typed, folded)) = &missing.guessable else { return Ok(Vec::new()) };
        let prefix =
            (folded.len() >= MIN_PREFIX_BYTES).then(|| Pattern { stem: folded.clone(), is_prefix: true });
        let near = Near::to(folded);
        let spellings = near
            .as_ref()
            .map(|near| self.near_spellings(near, is_thorough))
            .transpose()?
            .into_iter()
            .flatten();
        let patterns = prefix.into_iter().chain(spellings.map(|stem| Pattern { stem, is_prefix: false }));
        let words =
            Vec::from_iter(patterns.map(|pattern| Word::optional(pattern, missing.weight * GUESS_WEIGHT)));

        let mut guesses = Vec::new();
        for sought in self.seek(&words)? {
            let hits = self.hits(&sought)?;
            let is_prefix = sought.word.term.is_prefix;
            let searched = match &near {
                Some(near) if !is_prefix => self.as_written(&sought.word, &hits, near)?,
                _ => (!hits.is_empty()).then(|| format!("{typed}*")),
            };
            let Some(searched) = searched else { continue };
            guesses.push(Guess {
                word: sought.word,
                hits,
                correction: Correction { word: typed.clone(), searched },
            });
            if !is_prefix {
                break;
            }
        }
        Ok(guesses)
    }

    /// The terms that are closest to `word`, and of those the commonest.
    fn near_spellings(&self, near: &Near, is_thorough: bool) -> Result<Vec<String>> {
        let word = near.word;
        let mut found = FxHashMap::<String, (usize, usize)>::default();
        let mut consider = |term: &[u8], commonness| {
            if let Some((term, slips)) = near.slips(term) {
                found.entry(term.to_owned()).or_insert((slips, 0)).1 += commonness;
            }
        };
        // Numbers and ids are most of the terms, and come before the first letter.
        let initials = word.chars().take(2).map(|initial| initial..=initial);
        for initials in if is_thorough { vec!['a'..=char::MAX] } else { initials.collect() } {
            self.index.terms(initials, &mut consider)?;
        }
        for title in self.scope.sessions.iter().filter_map(|session| session.title.as_deref()) {
            tokens::split(title, Spelling::Plain, |token| {
                if is_thorough || token.word.as_bytes()[0] == word.as_bytes()[0] {
                    consider(terms::stem(token.word).as_bytes(), 1);
                }
                ControlFlow::Continue(())
            });
        }
        let mut found = Vec::from_iter(found);
        found.sort_by(|(a, of_a), (b, of_b)| (of_a.0, of_b.1, a).cmp(&(of_b.0, of_a.1, b)));
        Ok(found.into_iter().take(SPELLINGS_TRIED).map(|(term, _)| term).collect())
    }

    /// The form of `word` in the text that is closest to what was typed. Stems can be near where no words are.
    fn as_written(&self, word: &Word, hits: &[Hit], near: &Near) -> Result<Option<String>> {
        let mut shortest = Vec::from_iter(hits);
        shortest.sort_by_key(|hit| hit.profile.text_bytes() as u32);
        let matcher = Matcher::new([&word.phrase]);
        let mut forms = BTreeSet::new();
        for hit in shortest.into_iter().take(ITEMS_SAMPLED) {
            for (text, spelling) in self.document(hit.doc)?.iter().flat_map(|document| document.readings()) {
                // A query that is one slip from a secret must not be told the rest.
                let text = &self.store.masked(text.to_string());
                matcher.find(text, spelling, |_, span| {
                    forms.insert(text[span].to_lowercase());
                    ControlFlow::Continue(())
                });
            }
        }
        forms.retain(|form| near.is_slip_for(form));
        Ok(forms.into_iter().min_by_key(|form| strsim::osa_distance(near.word, form)))
    }
}

/// Judges how far a term is from a word.
struct Near<'a> {
    word: &'a str,
    stem: String,
    letters: u64,
    most_slips: usize,
}

impl<'a> Near<'a> {
    /// `None` for a number or an id, as one that is nearly the same is another.
    fn to(word: &'a str) -> Option<Self> {
        let chars = word.chars().count();
        let stem = unstressed(&terms::stem(word));
        let most_slips = usize::from(chars >= ONE_SLIP_CHARS) + usize::from(chars >= TWO_SLIPS_CHARS);
        let is_spelled = most_slips > 0 && !word.contains(char::is_numeric) && terms::cut(word) == word;
        is_spelled.then(|| Self { word, letters: letters(stem.as_bytes()), stem, most_slips })
    }

    /// Whether the word could be `written` mistyped, in that form or with another ending.
    fn is_slip_for(&self, written: &str) -> bool {
        let mut folded = String::new();
        words::split(written, Spelling::Json, |word, _| {
            folded.push_str(word);
            ControlFlow::Continue(())
        });
        let chars = self.word.chars().count();
        let shared = chars.min(folded.chars().count());
        let [word, start] = [self.word, &folded].map(|word| text::split_chars(word, shared).0);
        strsim::osa_distance(self.word, &folded) <= self.most_slips
            || shared * 3 >= chars * 2 && strsim::osa_distance(word, start) <= self.most_slips
    }

    fn slips<'t>(&self, term: &'t [u8]) -> Option<(&'t str, usize)> {
        // A slip in an ending keeps it from being taken off, as does stopping short of it.
        let lacks_ending = term.len() * 2 >= self.word.len()
            && term.first() == self.word.as_bytes().first()
            && self.word.as_bytes().starts_with(term);
        // A slip changes two letters at most. This spares comparing nearly every term.
        let may_be_near = || (letters(term) ^ self.letters).count_ones() as usize <= 2 * self.most_slips;
        let is_as_long = !self.stem.is_ascii() || term.len().abs_diff(self.stem.len()) <= self.most_slips;
        if !(lacks_ending || is_as_long && may_be_near()) || term.starts_with(self.word.as_bytes()) {
            return None;
        }
        let term = str::from_utf8(term).ok().filter(|term| term.len() >= MIN_PREFIX_BYTES)?;
        let slips = strsim::osa_distance(&self.stem, &unstressed(term));
        let slips = if lacks_ending { slips.min(self.most_slips) } else { slips };
        (slips <= self.most_slips && term != terms::stem(self.word)).then_some((term, slips))
    }
}

/// Stemming turns a last `y` into `i`, which a slip beside it can prevent.
fn unstressed(stem: &str) -> String {
    stem.replace('y', "i")
}

/// A bit for each letter that is among `bytes`, which for other scripts is told by its last byte.
fn letters(bytes: &[u8]) -> u64 {
    let bit = |&byte: &u8| u64::from(byte < 0xc0) << (if byte == b'y' { b'i' } else { byte } % 64);
    bytes.iter().map(bit).fold(0, |all, bit| all | bit)
}
