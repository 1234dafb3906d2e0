//! Splitting text into words. Items, queries and excerpts all come through here.
//!
//! What this produces is part of the store format: a change needs a migration that rebuilds the index.

use std::ops::{ControlFlow, Range};

use unicode_normalization::char::{decompose_compatible, is_combining_mark};

/// Only this much of a longer word is kept.
const MAX_WORD_BYTES: usize = 256;

/// How the characters of a text are written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Spelling {
    Plain,
    /// With JSON's escapes, so that the word after a `\n` does not gain an `n`.
    Json,
}

impl Spelling {
    /// False for the bytes that end a word wherever they stand.
    pub(super) fn may_be_in_word(self, byte: u8) -> bool {
        // With no branch, so that many bytes are tested at once.
        byte.is_ascii_alphanumeric() | !byte.is_ascii() | (byte == b'\\') & (self == Self::Json)
    }
}

/// Calls `found` with each word, without case or accents, and the bytes of `text` that it spans.
pub(super) fn split(
    text: &str,
    spelling: Spelling,
    found: impl FnMut(&str, Range<usize>) -> ControlFlow<()>,
) {
    let mut splitter = Splitter { word: String::new(), span: 0..0, stands_alone: false, found };
    let _ = splitter.split(text, spelling);
}

struct Splitter<F> {
    word: String,
    span: Range<usize>,
    /// The word is one character of a script that is written without spaces.
    stands_alone: bool,
    found: F,
}

impl<F: FnMut(&str, Range<usize>) -> ControlFlow<()>> Splitter<F> {
    fn split(&mut self, text: &str, spelling: Spelling) -> ControlFlow<()> {
        let mut at = 0;
        while let Some(rest) = text.get(at..).filter(|rest| !rest.is_empty()) {
            let gap = rest.bytes().take_while(|&byte| !spelling.may_be_in_word(byte)).count();
            if gap > 0 {
                self.end_word()?;
                at += gap;
                continue;
            }
            let run = rest.bytes().take_while(u8::is_ascii_alphanumeric).count();
            if run > 0 {
                self.start_or_extend(at..at + run, false)?;
                let from = self.word.len();
                self.word.push_str(&rest[..run.min(MAX_WORD_BYTES.saturating_sub(from))]);
                self.word[from..].make_ascii_lowercase();
                at += run;
                continue;
            }
            let escape = (spelling == Spelling::Json).then(|| unescape(rest)).flatten();
            let Some((character, bytes)) = escape.or_else(|| rest.chars().next().map(|c| (c, c.len_utf8())))
            else {
                break;
            };
            self.take(character, at..at + bytes)?;
            at += bytes;
        }
        self.end_word()
    }

    fn take(&mut self, character: char, span: Range<usize>) -> ControlFlow<()> {
        if !character.is_alphanumeric() && (character.is_ascii() || !is_combining_mark(character)) {
            return self.end_word();
        }
        let mut flow = ControlFlow::Continue(());
        decompose_compatible(character, |part| {
            if flow.is_continue() {
                flow = self.take_part(part, span.clone());
            }
        });
        flow
    }

    fn take_part(&mut self, part: char, span: Range<usize>) -> ControlFlow<()> {
        if is_combining_mark(part) || self.stands_alone && !self.word.is_empty() && ends_syllable(part) {
            if self.word.is_empty() {
                return ControlFlow::Continue(());
            }
            self.span.end = span.end;
        } else if part.is_alphanumeric() {
            self.start_or_extend(span, is_unspaced(part))?;
        } else {
            return self.end_word();
        }
        if self.word.len() < MAX_WORD_BYTES && !is_accent(part) {
            self.word.extend(part.to_uppercase().flat_map(char::to_lowercase).map(without_stroke));
        }
        ControlFlow::Continue(())
    }

    fn start_or_extend(&mut self, span: Range<usize>, stands_alone: bool) -> ControlFlow<()> {
        if stands_alone || self.stands_alone {
            self.end_word()?;
        }
        if self.word.is_empty() {
            self.span.start = span.start;
        }
        self.span.end = span.end;
        self.stands_alone = stands_alone;
        ControlFlow::Continue(())
    }

    fn end_word(&mut self) -> ControlFlow<()> {
        if !self.word.is_empty() {
            (self.found)(&self.word, self.span.clone())?;
            self.word.clear();
        }
        ControlFlow::Continue(())
    }
}

/// The character that a JSON escape at the start of `text` stands for, and the escape's length.
fn unescape(text: &str) -> Option<(char, usize)> {
    match text.strip_prefix('\\')?.bytes().next()? {
        b'u' => {
            let decode = |bytes| {
                serde_json::from_str::<char>(&format!("\"{}\"", text.get(..bytes)?)).ok().zip(Some(bytes))
            };
            decode(6).or_else(|| decode(12))
        }
        b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't' => Some((' ', 2)),
        _ => None,
    }
}

/// Diacritics and variation selectors. Other marks, such as vowel signs, tell words apart.
fn is_accent(mark: char) -> bool {
    matches!(mark, '\u{300}'..='\u{36f}' | '\u{fe00}'..='\u{fe0f}')
}

/// Letters whose accent Unicode does not take apart.
fn without_stroke(letter: char) -> char {
    match letter {
        'ø' => 'o',
        'ł' => 'l',
        'đ' => 'd',
        other => other,
    }
}

/// The vowel or last consonant of a Hangul syllable, which Unicode takes apart.
fn ends_syllable(letter: char) -> bool {
    matches!(letter, '\u{1160}'..='\u{11ff}')
}

/// Thai, Lao, Myanmar, Khmer, kana and Han, and Hangul for its particles. A word in them is found as a run of
/// adjacent characters.
pub(super) fn is_unspaced(letter: char) -> bool {
    matches!(
        letter,
        '\u{e00}'..='\u{eff}'
            | '\u{1000}'..='\u{109f}'
            | '\u{1100}'..='\u{11ff}'
            | '\u{1780}'..='\u{17ff}'
            | '\u{3005}'..='\u{30ff}'
            | '\u{31f0}'..='\u{31ff}'
            | '\u{3400}'..='\u{9fff}'
            | '\u{f900}'..='\u{faff}'
            | '\u{20000}'..='\u{323af}'
    )
}
