//! Turning a document into the terms that FTS5 is given, so that its own tokenizer only has to split at spaces.
//!
//! What this produces is part of the store format: a change needs a migration that rebuilds the index.

use std::cell::RefCell;
use std::ops::ControlFlow;

use rustc_hash::FxHashMap;

use super::document::{Document, Kind};
use super::words::Spelling;
use super::{terms, tokens};
use crate::sys::colours;

/// A term that no query has. It keeps a phrase from running on from one name into the next.
const BARRIER: &str = "_ ";
/// The cache of pieces starts over at this size, and takes no piece that is longer than this.
const MAX_CACHED_PIECES: usize = 100_000;
const MAX_CACHED_BYTES: usize = 64;

thread_local! {
    static ANALYZER: RefCell<Analyzer> = RefCell::default();
}

/// A row of one of the index's tables. Each field is a column, and has a space after each term.
#[derive(Debug, PartialEq, Eq)]
pub(in crate::store) enum Entry {
    Prose { prompt: String, answer: String, parts: String },
    Output { terms: String },
}

/// No word spans ASCII punctuation, so each piece between such characters can be split and stemmed alone. Most pieces
/// come again and again, and this does that work once for each.
#[derive(Default)]
struct Analyzer {
    pieces: FxHashMap<Box<str>, Piece>,
    /// How many documents it has read.
    documents: u64,
}

#[derive(Default)]
struct Piece {
    /// The terms of its words, in order.
    words: String,
    /// The same with each camelCase name taken apart. It is empty if the piece has no such name.
    parts: String,
    has_unspaced_script: bool,
    /// The number of the last document that it was met in.
    last_document: u64,
}

impl Entry {
    pub(in crate::store) fn of(document: &Document) -> Self {
        ANALYZER.with_borrow_mut(|analyzer| {
            analyzer.documents += 1;
            if document.kind == Kind::Output {
                return Self::Output { terms: analyzer.distinct_terms(document) };
            }
            let (words, parts) = analyzer.terms_in_order(document);
            match document.kind {
                Kind::Prompt => Self::Prose { prompt: words, answer: String::new(), parts },
                _ => Self::Prose { prompt: String::new(), answer: words, parts },
            }
        })
    }

    pub(in crate::store) fn has_terms(&self) -> bool {
        match self {
            Self::Prose { prompt, answer, .. } => !prompt.is_empty() || !answer.is_empty(),
            Self::Output { terms } => !terms.is_empty(),
        }
    }
}

impl Analyzer {
    /// The terms of all the words, and those of the names' parts. A name's parts come with the piece on each side, so
    /// that `self.parse` is found in `self.parseHeaders`.
    fn terms_in_order(&mut self, document: &Document) -> (String, String) {
        let mut words = String::new();
        let mut parts = String::new();
        // This is where the previous piece starts in `words`, unless `parts` has it already.
        let mut previous = 0;
        let mut is_after_name = false;
        for (text, spelling) in document.readings() {
            self.each_piece(&colours::removed(text), spelling, |piece| {
                let is_name = !piece.parts.is_empty();
                if is_name {
                    parts.extend([&words[previous..], &piece.parts]);
                } else if is_after_name {
                    parts.extend([&piece.words, BARRIER]);
                }
                previous = words.len() + if is_name { piece.words.len() } else { 0 };
                words.push_str(&piece.words);
                is_after_name = is_name;
            });
        }
        (words, parts)
    }

    /// The terms of each different piece. FTS5 would keep no more of a repeated one, and takes time to read it.
    fn distinct_terms(&mut self, document: &Document) -> String {
        let number = self.documents;
        let mut terms = String::new();
        for (text, spelling) in document.readings() {
            let text = colours::removed(text);
            let mut has_unspaced_script = false;
            self.each_piece(&text, spelling, |piece| {
                has_unspaced_script |= piece.has_unspaced_script;
                if piece.last_document != number {
                    piece.last_document = number;
                    terms.push_str(&piece.words);
                    terms.push_str(&piece.parts);
                }
            });
            if has_unspaced_script {
                push_pairs(&text, spelling, &mut terms);
            }
        }
        terms
    }

    fn each_piece(&mut self, text: &str, spelling: Spelling, mut take: impl FnMut(&mut Piece)) {
        split_at_punctuation(text, spelling, |written| {
            if let Some(piece) = self.pieces.get_mut(written) {
                return take(piece);
            }
            let mut piece = Piece::of(written, spelling);
            take(&mut piece);
            if self.pieces.len() == MAX_CACHED_PIECES {
                self.pieces.clear();
            }
            if written.len() <= MAX_CACHED_BYTES {
                self.pieces.insert(written.into(), piece);
            }
        });
    }
}

/// Calls `found` with each run of bytes that may be in a word.
///
/// It looks at 64 bytes at a time, as a bit for each. A branch for each byte would make the whole analysis take almost
/// twice as long.
fn split_at_punctuation(text: &str, spelling: Spelling, mut found: impl FnMut(&str)) {
    /// Multiplying by this moves the lowest bit of each byte into the highest byte.
    const GATHER_BITS: u64 = 0x0102_0408_1020_4080;
    let mut start = None;
    for (chunk, offset) in text.as_bytes().chunks(64).zip((0..).step_by(64)) {
        let mut flags = [0; 64];
        for (flag, &byte) in flags.iter_mut().zip(chunk) {
            *flag = u8::from(spelling.may_be_in_word(byte));
        }
        let mut in_word = 0;
        for (index, &eight) in flags.as_chunks().0.iter().enumerate() {
            in_word |= u64::from_le_bytes(eight).wrapping_mul(GATHER_BITS) >> 56 << (8 * index);
        }
        let follows_word = in_word << 1 | u64::from(start.is_some());
        let mut edges = in_word ^ follows_word;
        while edges != 0 {
            let at = offset + edges.trailing_zeros() as usize;
            edges &= edges - 1;
            match start.take() {
                None => start = Some(at),
                Some(start) => found(&text[start..at]),
            }
        }
    }
    if let Some(start) = start {
        found(&text[start..]);
    }
}

impl Piece {
    fn of(written: &str, spelling: Spelling) -> Self {
        let mut piece = Self::default();
        let mut has_name = false;
        tokens::split(written, spelling, |token| {
            let is_name = token.slots.len() > 1;
            has_name |= is_name;
            piece.has_unspaced_script |= token.is_unspaced();
            let term = terms::stem(token.word);
            if !token.is_part {
                piece.words.extend([&term, " "]);
            }
            if !is_name {
                piece.parts.extend([&term, " "]);
            }
            ControlFlow::Continue(())
        });
        if !has_name {
            piece.parts = String::new();
        }
        piece
    }
}

/// Adds a term for each two neighbouring characters of an unspaced script. Without positions, single characters would
/// say too little about the words that a text has.
fn push_pairs(text: &str, spelling: Spelling, terms: &mut String) {
    let mut previous = String::new();
    tokens::split(text, spelling, |token| {
        let character = if token.is_unspaced() { token.word } else { "" };
        if !previous.is_empty() && !character.is_empty() {
            terms.extend([&terms::pair(&previous, character), " "]);
        }
        character.clone_into(&mut previous);
        ControlFlow::Continue(())
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_keeps_the_order_of_its_words_and_has_its_names_apart() {
        let entry = Entry::of(&Document::of_title("Fixing self.parseHeaders, fixed 接続"));
        let expected = Entry::Prose {
            prompt: "fix self parsehead fix 接 続 ".into(),
            answer: String::new(),
            parts: "self pars header fix _ ".into(),
        };
        assert_eq!(entry, expected);
    }

    #[test]
    fn pieces_are_the_same_wherever_the_chunks_end() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in 0..200 {
            let text =
                String::from_iter((0..length).filter_map(|_| random.choice(['a', 'b', '7', 'é', ' ', '_'])));
            let mut pieces = Vec::new();
            split_at_punctuation(&text, Spelling::Plain, |piece| pieces.push(piece.to_owned()));
            assert_eq!(pieces, Vec::from_iter(text.split([' ', '_']).filter(|piece| !piece.is_empty())));
        }
    }

    #[test]
    fn output_has_each_piece_once_and_no_colour_codes() {
        let mut document = Document::of_title("ok \x1b[31mre\x1b[0mfused ok 接続");
        document.kind = Kind::Output;
        assert_eq!(Entry::of(&document), Entry::Output { terms: "ok refus 接 続 接_続 ".into() });
    }
}
