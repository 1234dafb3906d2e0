//! Writing phrases in FTS5's query syntax.
//!
//! A term has only letters, digits and marks, so nothing in a query can end its quotes and become syntax.

use super::question::Phrase;
use super::terms::{self, Pattern};

/// How many words may stand between two that are near each other.
const NEAR_WORDS: usize = 2;

/// Matches the prose that has all of `phrases`.
pub(super) fn in_prose(phrases: &[Phrase]) -> String {
    let adjacent = |phrase: &Phrase| Vec::from_iter(phrase.iter().map(quoted)).join(" + ");
    Vec::from_iter(phrases.iter().map(adjacent)).join(" AND ")
}

/// Matches the prose in which two phrases are near each other, in either order.
pub(super) fn near(first: &Phrase, second: &Phrase) -> String {
    let [first, second] = [first, second].map(|phrase| in_prose(std::slice::from_ref(phrase)));
    format!("NEAR({first} {second}, {NEAR_WORDS})")
}

/// Matches the outputs that have all the words of `phrases`, whether or not they are adjacent.
pub(super) fn in_output(phrases: &[Phrase]) -> String {
    let mut terms = Vec::from_iter(phrases.iter().flat_map(output_terms));
    terms.sort();
    terms.dedup();
    terms.join(" AND ")
}

/// Whether an output that [`in_output`] matches may still lack `phrase`.
pub(super) fn needs_positions(phrase: &Phrase) -> bool {
    output_terms(phrase).len() > 1
}

fn output_terms(phrase: &Phrase) -> Vec<String> {
    let mut terms = Vec::new();
    for run in phrase.chunk_by(|first, second| first.is_unspaced() && second.is_unspaced()) {
        match run {
            [word] => terms.push(quoted(word)),
            characters => terms.extend(characters.array_windows().map(|[first, second]| {
                quoted(&Pattern { stem: terms::pair(&first.stem, &second.stem), is_prefix: false })
            })),
        }
    }
    terms
}

fn quoted(Pattern { stem, is_prefix }: &Pattern) -> String {
    format!("\"{stem}\"{}", if *is_prefix { "*" } else { "" })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn phrase(words: &str) -> Phrase {
        let pattern = |word: &str| Pattern { stem: word.replace('*', ""), is_prefix: word.ends_with('*') };
        words.split(' ').map(pattern).collect()
    }

    #[test]
    fn prose_is_asked_for_phrases_and_output_for_their_terms() {
        let phrases = [phrase("dri run*"), phrase("服 务 端")];
        assert_eq!(in_prose(&phrases), r#""dri" + "run"* AND "服" + "务" + "端""#);
        assert_eq!(in_output(&phrases), r#""dri" AND "run"* AND "务_端" AND "服_务""#);
        assert_eq!(
            ["dri run", "run", "服 务"].map(|words| needs_positions(&phrase(words))),
            [true, false, false]
        );
    }
}
