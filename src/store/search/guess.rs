//! What to search for in place of a word that occurs nowhere: words that start with it, and a near spelling.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::{ControlFlow, RangeInclusive};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::SearchQuery;
use super::hits::{self, Hit, Term, TermQuery};
use super::matcher::Matcher;
use super::question::Word;
use super::terms::{self, Pattern};
use super::words::{self, Spelling};
use crate::model::error::Result;
use crate::store::db::queries::Queries;
use crate::store::view::View;
use crate::sys::{colours, text};

/// What a guess counts for, beside a word that was typed.
const GUESS_WEIGHT: f32 = 0.6;
const MIN_PREFIX_BYTES: usize = 3;
/// How long a word must be for one typo to be forgiven, and for two.
const ONE_TYPO_CHARS: usize = 4;
const TWO_TYPOS_CHARS: usize = 8;
/// The likeliest term may be only in sessions that are out of scope, or be the stem of quite another word.
const SPELLINGS_TRIED: usize = 4;
const ITEMS_SAMPLED: usize = 16;
/// A longer word is an id or encoded data, in which a typo cannot be told from another value.
const MAX_SPELLED_BYTES: usize = 32;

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

pub(super) struct Guesser<'a> {
    pub(super) view: &'a View<'a>,
    pub(super) query: &'a SearchQuery,
    /// Whether the terms of outputs are tried too, and a wrong first letter is forgiven. Both take long.
    pub(super) is_thorough: bool,
}

impl Guesser<'_> {
    /// The words that start with `missing`, and its likeliest other spelling, if any session in scope has them.
    pub(super) fn guess(&self, missing: &Word) -> Result<Vec<Guess>> {
        let Some((typed, folded)) = &missing.guessable else { return Ok(Vec::new()) };
        let guess = |word, hits, searched| Guess {
            word,
            hits,
            correction: Correction { word: typed.clone(), searched },
        };
        let word_for =
            |stem, is_prefix| Word::derived(Pattern { stem, is_prefix }, missing.weight * GUESS_WEIGHT);
        let mut guesses = Vec::new();
        if folded.len() >= MIN_PREFIX_BYTES {
            let word = word_for(folded.clone(), true);
            let hits = self.hits(&word)?;
            if is_in_shown_text(self.view, &word, &hits)? {
                guesses.push(guess(word, hits, format!("{typed}*")));
            }
        }
        let Some(near) = Near::to(folded) else { return Ok(guesses) };
        for initials in self.initials_to_try(folded) {
            for stem in self.near_spellings(&near, &initials)? {
                let word = word_for(stem, false);
                let hits = self.hits(&word)?;
                if let Some(searched) = self.as_written(&word, &hits, &near)? {
                    guesses.push(guess(word, hits, searched));
                    return Ok(guesses);
                }
            }
        }
        Ok(guesses)
    }

    fn hits(&self, word: &Word) -> Result<Vec<Hit>> {
        let mut sought = TermQuery::phrases(Term::Word(0), std::slice::from_ref(&word.phrase));
        if !self.is_thorough {
            sought.skip_outputs_if_common(self.view)?;
        }
        hits::find(self.view, self.query, &[sought])
    }

    /// The first letters of the terms to look through, in rounds. The first round takes the word's own first letter to
    /// be right, or one place late.
    fn initials_to_try(&self, word: &str) -> Vec<Vec<RangeInclusive<char>>> {
        let mut initials = Vec::from_iter(word.chars().take(2).map(|initial| initial..=initial));
        initials.dedup();
        // Numbers and ids are many of the terms, and come before the first letter.
        if self.is_thorough { vec![initials, vec!['a'..=char::MAX]] } else { vec![initials] }
    }

    /// The terms that are closest to the word, and of those the commonest.
    fn near_spellings(&self, near: &Near, initials: &[RangeInclusive<char>]) -> Result<Vec<String>> {
        let tables = ["search_prose_terms", "search_output_terms"];
        let mut found = FxHashMap::<String, (usize, usize)>::default();
        for table in if self.is_thorough { &tables[..] } else { &tables[..1] } {
            let sql = format!("SELECT term, doc FROM {table} WHERE term >= ? AND term <= ?");
            for initials in initials {
                let bounds = (initials.start().to_string(), format!("{}{}", initials.end(), char::MAX));
                self.view.all(&sql, bounds, |row| {
                    if let Some((term, typos)) = near.typos(row.get_ref(0)?.as_bytes().unwrap_or_default()) {
                        found.entry(term.to_owned()).or_insert((typos, 0)).1 += row.get::<_, usize>(1)?;
                    }
                    Ok(())
                })?;
            }
        }
        let mut found = Vec::from_iter(found);
        found.sort_by_key(|(term, (typos, items))| (*typos, Reverse(*items), term.clone()));
        Ok(found.into_iter().take(SPELLINGS_TRIED).map(|(term, _)| term).collect())
    }

    /// The form of `word` in the text that is closest to what was typed. Stems can be near where no words are.
    fn as_written(&self, word: &Word, hits: &[Hit], near: &Near) -> Result<Option<String>> {
        let store = self.view.store;
        let matcher = Matcher::new([&word.phrase]);
        let mut forms = BTreeSet::new();
        // The hits in prose come first, and prose is short.
        for hit in hits.iter().take(ITEMS_SAMPLED) {
            let Some(document) = store.document(self.view, hit.row)? else { continue };
            // A query that is one typo from a secret must not be told the rest.
            for (text, spelling) in document.masked_by(store).readings() {
                matcher.find(text, spelling, |_, span| {
                    forms.insert(colours::removed(&text[span]).to_lowercase());
                    ControlFlow::Continue(())
                });
            }
        }
        forms.retain(|form| near.is_typo_for(form));
        Ok(forms.into_iter().min_by_key(|form| strsim::osa_distance(near.word, form)))
    }
}

/// Whether the first few `hits` of `word` have it outside their secrets. If a prefix could match within a secret, a
/// series of searches could spell that secret out.
pub(super) fn is_in_shown_text(view: &View, word: &Word, hits: &[Hit]) -> Result<bool> {
    if !view.store.masks_secrets() {
        return Ok(!hits.is_empty());
    }
    let matcher = Matcher::new([&word.phrase]);
    for hit in hits.iter().take(ITEMS_SAMPLED) {
        let document = view.store.document(view, hit.row)?;
        if document.is_some_and(|document| matcher.finds_all(&document.masked_by(view.store))) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Judges how far a term is from a word.
struct Near<'a> {
    word: &'a str,
    stem: String,
    letters: u64,
    most_typos: usize,
}

impl<'a> Near<'a> {
    /// `None` for a number or an id, as one that is nearly the same is another.
    fn to(word: &'a str) -> Option<Self> {
        let chars = word.chars().count();
        let stem = with_y_as_i(&terms::stem(word));
        let most_typos = usize::from(chars >= ONE_TYPO_CHARS) + usize::from(chars >= TWO_TYPOS_CHARS);
        let is_spelled =
            most_typos > 0 && !word.contains(char::is_numeric) && word.len() <= MAX_SPELLED_BYTES;
        is_spelled.then(|| Self { word, letters: letters(stem.as_bytes()), stem, most_typos })
    }

    /// Whether the word could be `written` mistyped, in that form or with another ending.
    fn is_typo_for(&self, written: &str) -> bool {
        let mut folded = String::new();
        words::split(written, Spelling::Json, |word, _| {
            folded.push_str(word);
            ControlFlow::Continue(())
        });
        let chars = self.word.chars().count();
        let shared = chars.min(folded.chars().count());
        let [word, start] = [self.word, &folded].map(|word| text::split_chars(word, shared).0);
        strsim::osa_distance(self.word, &folded) <= self.most_typos
            || shared * 3 >= chars * 2 && strsim::osa_distance(word, start) <= self.most_typos
    }

    fn typos<'t>(&self, term: &'t [u8]) -> Option<(&'t str, usize)> {
        // A typo in an ending keeps it from being taken off, as does stopping short of it.
        let lacks_ending = term.len() * 2 >= self.word.len()
            && term.first() == self.word.as_bytes().first()
            && self.word.as_bytes().starts_with(term);
        // A typo changes two letters at most. This spares comparing nearly every term.
        let may_be_near = || (letters(term) ^ self.letters).count_ones() as usize <= 2 * self.most_typos;
        let is_as_long = !self.stem.is_ascii() || term.len().abs_diff(self.stem.len()) <= self.most_typos;
        if !(lacks_ending || is_as_long && may_be_near()) || term.starts_with(self.word.as_bytes()) {
            return None;
        }
        let term = str::from_utf8(term).ok().filter(|term| term.len() >= MIN_PREFIX_BYTES)?;
        let typos = strsim::osa_distance(&self.stem, &with_y_as_i(term));
        let typos = if lacks_ending { typos.min(self.most_typos) } else { typos };
        (typos <= self.most_typos && term != terms::stem(self.word)).then_some((term, typos))
    }
}

/// Stemming turns a last `y` into `i`, which a typo beside it can prevent.
fn with_y_as_i(stem: &str) -> String {
    stem.replace('y', "i")
}

/// A bit for each letter that is among `bytes`, which for other scripts is told by its last byte.
fn letters(bytes: &[u8]) -> u64 {
    let bit = |&byte: &u8| u64::from(byte < 0xc0) << (if byte == b'y' { b'i' } else { byte } % 64);
    bytes.iter().map(bit).fold(0, |all, bit| all | bit)
}
