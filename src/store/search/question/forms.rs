//! Other forms of a word, which count for part of its weight.

use super::english;
use crate::store::search::terms::{self, Pattern};

const IRREGULAR_WEIGHT: f32 = 0.7;
const ATTACHED_WEIGHT: f32 = 0.5;
/// The article, conjunctions and prepositions that are written as part of the next word.
const ARABIC_STARTS: [&str; 9] = ["ال", "وال", "بال", "فال", "كال", "لل", "و", "ب", "ل"];
const HEBREW_STARTS: [&str; 12] = ["ה", "ו", "ב", "ל", "מ", "ש", "כ", "וה", "וב", "ול", "מה", "שה"];
/// A shorter word in Latin letters is the start of too many others.
const MIN_LATIN_BYTES: usize = 5;

/// The other forms of `word`, each with its share of the word's weight.
pub(super) fn of(word: &Pattern) -> Vec<(Pattern, f32)> {
    let form = |stem: String, is_prefix, weight| (Pattern { stem, is_prefix }, weight);
    let irregular = english::other_forms(&word.stem)
        .map(|other| form(terms::stem(other).into(), false, IRREGULAR_WEIGHT));
    let starts = match word.stem.chars().next() {
        Some('\u{5d0}'..='\u{5ea}') => &HEBREW_STARTS[..],
        Some('\u{620}'..='\u{64a}') => &ARABIC_STARTS,
        _ => &[],
    };
    let bare = word.stem.strip_prefix(ARABIC_STARTS[0]).filter(|bare| !bare.is_empty());
    let attached =
        starts.iter().map(|start| [start, bare.unwrap_or(&word.stem)].concat()).chain(bare.map(String::from));
    irregular.chain(attached.map(|stem| form(stem, word.is_prefix, ATTACHED_WEIGHT))).collect()
}

/// The word with any ending, in a language that may not be English.
pub(super) fn with_ending(word: &Pattern) -> Option<(Pattern, f32)> {
    let is_long =
        if word.stem.is_ascii() { word.stem.len() >= MIN_LATIN_BYTES } else { word.stem.chars().count() > 1 };
    (is_long && !word.is_prefix).then(|| (Pattern { is_prefix: true, ..word.clone() }, ATTACHED_WEIGHT))
}
