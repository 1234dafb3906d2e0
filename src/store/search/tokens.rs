//! The words of a text together with the parts of its camelCase names.
//!
//! What this produces is part of the store format: a change needs a migration that rebuilds the index.

use std::ops::{ControlFlow, Range};

use super::words::{self, Spelling};

/// A word past either limit is encoded data rather than a name.
const MAX_NAME_BYTES: usize = 64;
const MAX_NUMBERS_IN_NAME: usize = 2;

pub(super) struct Token<'a> {
    /// Without case or accents.
    pub(super) word: &'a str,
    /// Its bytes in the text.
    pub(super) span: Range<usize>,
    /// Where it stands among the others, which are adjacent if these meet. A name covers all its parts.
    pub(super) slots: Range<usize>,
    pub(super) is_part: bool,
}

impl Token<'_> {
    /// Whether it is one character of a script that is written without spaces.
    pub(super) fn is_unspaced(&self) -> bool {
        self.word.starts_with(words::is_unspaced)
    }
}

/// Calls `found` with each word, and after a name with its parts.
pub(super) fn split(text: &str, spelling: Spelling, mut found: impl FnMut(Token) -> ControlFlow<()>) {
    let mut slot = 0;
    words::split(text, spelling, |word, span| {
        let first = slot;
        let parts = parts_of(&text[span.clone()]);
        slot += parts.len().max(1);
        found(Token { word, span: span.clone(), slots: first..slot, is_part: false })?;
        for (slot, part) in (first..).zip(parts).filter(|(_, part)| part.len() > 1) {
            let span = span.start + part.start..span.start + part.end;
            let mut flow = ControlFlow::Continue(());
            words::split(&text[span.clone()], spelling, |word, _| {
                flow = found(Token { word, span: span.clone(), slots: slot..slot + 1, is_part: true });
                flow
            });
            flow?;
        }
        ControlFlow::Continue(())
    });
}

/// `parseHTTPHeaders` is `parse`, `HTTP` and `Headers`. A word of one part has none.
fn parts_of(name: &str) -> Vec<Range<usize>> {
    let is_mixed = || name.chars().skip(1).any(char::is_uppercase) && name.contains(char::is_lowercase);
    let numbers =
        || name.split(|letter: char| !letter.is_ascii_digit()).filter(|run| !run.is_empty()).count();
    if name.len() > MAX_NAME_BYTES || !is_mixed() || numbers() > MAX_NUMBERS_IN_NAME || name.contains('\\') {
        return Vec::new();
    }
    let mut parts = Vec::new();
    let mut start = 0;
    for (before, (at, letter)) in name.chars().zip(name.char_indices().skip(1)) {
        // One small letter after capitals is an ending, as in `URLs` and `IPv6`.
        let opens_word =
            || name[at..].chars().skip(1).take(2).filter(|next| next.is_lowercase()).count() == 2;
        if letter.is_uppercase() && (!before.is_uppercase() || opens_word()) {
            parts.push(std::mem::replace(&mut start, at)..at);
        }
    }
    if start > 0 {
        parts.push(start..name.len());
    }
    parts
}
