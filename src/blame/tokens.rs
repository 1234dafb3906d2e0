//! A text as the tokens that a formatter leaves alone.
//!
//! Formatters change spaces, line breaks, quotes, commas and semicolons, so those are no tokens. They also add and drop
//! brackets, which are tokens that a comparison may pass over.

use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::FxBuildHasher;

const IGNORED: &str = ",;'\"`\\\u{feff}";
const BRACKETS: &str = "()[]{}";
/// Formatters sort the names within a line that starts with one of these.
const IMPORTS: [&str; 6] = ["use ", "pub use ", "pub(crate) use ", "import ", "from ", "export {"];

#[derive(Default)]
pub(super) struct Text {
    pub(super) tokens: Vec<Token>,
    pub(super) lines: Vec<Line>,
}

/// A word, a part of a name such as `userName` or `user_name`, or one mark.
#[derive(Clone, Copy)]
pub(super) struct Token {
    pub(super) hash: u64,
    line: u32,
    bytes: u16,
    pub(super) is_bracket: bool,
}

pub(super) struct Line {
    pub(super) tokens: Range<usize>,
    /// A hash of the line as it is, spaces included.
    pub(super) exact: u64,
}

impl Token {
    pub(super) fn line(self) -> usize {
        self.line as usize
    }
}

impl Text {
    pub(super) fn of(text: &str) -> Self {
        let mut all = Self::default();
        for line in text.trim_start_matches('\u{feff}').lines() {
            let start = all.tokens.len();
            all.add_tokens(line);
            if IMPORTS.iter().any(|start| line.trim_start().starts_with(start)) {
                sort_within_braces(&mut all.tokens[start..]);
            }
            all.lines.push(Line { tokens: start..all.tokens.len(), exact: FxBuildHasher.hash_one(line) });
        }
        all
    }

    /// How much some tokens say, which is their length in bytes.
    pub(super) fn weight(&self, tokens: Range<usize>) -> usize {
        self.tokens[tokens].iter().map(|token| usize::from(token.bytes)).sum()
    }

    pub(super) fn weight_of_line(&self, line: usize) -> usize {
        self.weight(self.lines[line].tokens.clone())
    }

    /// A line's tokens without the brackets at its ends, or all of them if they are only brackets.
    pub(super) fn core(&self, line: usize) -> Range<usize> {
        let all = self.lines[line].tokens.clone();
        let is_plain = |index: &usize| !self.tokens[*index].is_bracket;
        all.clone()
            .find(is_plain)
            .zip(all.clone().rfind(is_plain))
            .map_or(all, |(first, last)| first..last + 1)
    }

    fn add_tokens(&mut self, line: &str) {
        let mut start = None;
        let mut previous = ' ';
        for (at, letter) in line.char_indices() {
            let is_in_word = letter.is_alphanumeric();
            let starts_part = letter.is_ascii_uppercase() && !previous.is_ascii_uppercase();
            if let Some(word) = start.take_if(|_| !is_in_word || starts_part) {
                self.add(&line[word..at], false);
            }
            if is_in_word {
                start.get_or_insert(at);
            } else if !letter.is_whitespace() && !IGNORED.contains(letter) {
                self.add(&line[at..at + letter.len_utf8()], BRACKETS.contains(letter));
            }
            previous = letter;
        }
        if let Some(word) = start {
            self.add(&line[word..], false);
        }
    }

    fn add(&mut self, token: &str, is_bracket: bool) {
        let bytes = u16::try_from(token.len()).unwrap_or(u16::MAX);
        self.tokens.push(Token {
            hash: FxBuildHasher.hash_one(token),
            line: self.lines.len() as u32,
            bytes,
            is_bracket,
        });
    }
}

/// Sorts the tokens between the first bracket and the last, or after the first word if there is none.
fn sort_within_braces(tokens: &mut [Token]) {
    let first = tokens.iter().position(|token| token.is_bracket).unwrap_or(0);
    let last = tokens.iter().rposition(|token| token.is_bracket).unwrap_or(tokens.len());
    if let Some(within) = tokens.get_mut(first + 1..last) {
        within.sort_by_key(|token| token.hash);
    }
}
