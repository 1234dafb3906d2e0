//! A text as the tokens that a formatter leaves alone.
//!
//! Formatters change spaces, line breaks, quotes, commas and semicolons, so those are no tokens. They also add and drop
//! brackets, which are tokens that a comparison may pass over.

use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::FxBuildHasher;

const IGNORED: &str = ",;'\"`\\\u{feff}";
const BRACKETS: &str = "()[]{}";
/// Formatters sort the names within a statement that starts with one of these.
const IMPORTS: [&str; 6] = ["use ", "pub use ", "pub(crate) use ", "import ", "from ", "export {"];

#[derive(Default)]
pub(super) struct Text {
    pub(super) tokens: Vec<Token>,
    pub(super) lines: Vec<Line>,
    /// The lines of each import, with a hash of its names that is the same in any order.
    pub(super) imports: Vec<(u64, Range<usize>)>,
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
    /// A hash of what it has in double quotes. `None` if a single quote makes that uncertain.
    pub(super) strings: Option<u64>,
}

impl Token {
    pub(super) fn line(self) -> usize {
        self.line as usize
    }
}

impl PartialEq for Token {
    fn eq(&self, other: &Self) -> bool {
        self.hash == other.hash
    }
}

impl Text {
    pub(super) fn of(text: &str) -> Self {
        let mut all = Self::default();
        // The first line of an import that has not ended, and how many of its brackets are open.
        let mut import = None::<(usize, usize)>;
        for (index, line) in text.trim_start_matches('\u{feff}').lines().enumerate() {
            let start = all.tokens.len();
            all.add_tokens(line);
            all.lines.push(Line {
                tokens: start..all.tokens.len(),
                exact: exact_hash(line),
                strings: strings_hash(line),
            });
            if IMPORTS.iter().any(|start| line.trim_start().starts_with(start)) {
                import = Some((index, 0));
            }
            if let Some((first, open)) = import.take() {
                match (open + line.matches(['(', '{']).count())
                    .saturating_sub(line.matches([')', '}']).count())
                {
                    0 => all.add_import(first..index + 1),
                    open => import = Some((first, open)),
                }
            }
        }
        all
    }

    /// How much some tokens say, which is their length in bytes. See `weights`.
    pub(super) fn weight(&self, tokens: Range<usize>) -> usize {
        self.tokens[tokens].iter().map(|token| usize::from(token.bytes)).sum()
    }

    pub(super) fn weight_of_line(&self, line: usize) -> usize {
        self.weight(self.lines[line].tokens.clone())
    }

    /// Like [`Self::weight_of_line`], but a line of brackets alone has none.
    pub(super) fn weight_of_words(&self, line: usize) -> usize {
        let has_words = self.tokens[self.lines[line].tokens.clone()].iter().any(|token| !token.is_bracket);
        if has_words { self.weight_of_line(line) } else { 0 }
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

    fn add_import(&mut self, lines: Range<usize>) {
        let tokens = &self.tokens[self.lines[lines.start].tokens.start..];
        let names = tokens
            .iter()
            .filter(|token| !token.is_bracket)
            .fold(0, |sum: u64, token| sum.wrapping_add(token.hash));
        self.imports.push((names, lines));
    }

    fn add_tokens(&mut self, line: &str) {
        let mut start = None;
        let mut previous = ' ';
        let indent = line.len() - line.trim_start().len();
        for (at, letter) in line.char_indices() {
            let is_in_word = letter.is_alphanumeric();
            let starts_part = letter.is_ascii_uppercase() && !previous.is_ascii_uppercase();
            if let Some(word) = start.take_if(|_| !is_in_word || starts_part) {
                self.add(&line[word..at], false);
            }
            if is_in_word {
                start.get_or_insert(at);
            } else if !letter.is_whitespace() && !IGNORED.contains(letter) {
                // A formatter that wraps a union of types puts a bar before the first, too.
                self.add(
                    &line[at..at + letter.len_utf8()],
                    BRACKETS.contains(letter) || letter == '|' && at == indent,
                );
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

pub(super) fn exact_hash(line: &str) -> u64 {
    FxBuildHasher.hash_one(line)
}

fn strings_hash(line: &str) -> Option<u64> {
    let strings = || Vec::from_iter(line.split('"').skip(1).step_by(2));
    (!line.contains('\'')).then(|| if line.contains('"') { FxBuildHasher.hash_one(strings()) } else { 0 })
}
