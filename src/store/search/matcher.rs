//! Finding phrases in a text, to mark them in an excerpt, or to check an output, for which the index has no positions.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::{ControlFlow, Range};

use rustc_hash::FxHashMap;

use super::document::Document;
use super::question::Phrase;
use super::terms::{self, Pattern};
use super::tokens::{self, Token};
use super::words::Spelling;
use crate::sys::colours::{self, Offsets};

/// How many bytes tell where a phrase may start.
const OPENING_BYTES: usize = 3;
const MAX_REMEMBERED_STEMS: usize = 10_000;

pub(super) struct Matcher<'a> {
    phrases: Vec<&'a Phrase>,
    /// For each of a word's first three positions and each byte, a bit for every phrase that can have that byte there.
    /// A phrase can start only where one bit is set at all three. Past 16 phrases, they share bits.
    openings: [[u16; 256]; OPENING_BYTES],
    stems: RefCell<FxHashMap<String, String>>,
}

/// A phrase of which the first words have been met.
#[derive(Clone, Copy)]
struct Begun {
    phrase: usize,
    words: usize,
    start: usize,
    next_slot: usize,
}

impl<'a> Matcher<'a> {
    pub(super) fn new(phrases: impl IntoIterator<Item = &'a Phrase>) -> Self {
        let phrases = Vec::from_iter(phrases);
        let mut openings = [[0; 256]; OPENING_BYTES];
        for (number, phrase) in (0..).zip(&phrases) {
            for (offset, opening) in openings.iter_mut().enumerate() {
                let wanted = phrase[0].sure_start().get(offset);
                for (byte, bits) in (0..=u8::MAX).zip(opening) {
                    let fits = wanted.is_none_or(|&wanted| wanted == byte.to_ascii_lowercase());
                    *bits |= u16::from(fits).rotate_left(number);
                }
            }
        }
        Self { phrases, openings, stems: RefCell::default() }
    }

    /// Calls `found` with the number and the bytes of each phrase in `text`, as it ends.
    pub(super) fn find(
        &self,
        text: &str,
        spelling: Spelling,
        mut found: impl FnMut(usize, Range<usize>) -> ControlFlow<()>,
    ) {
        match colours::removed(text) {
            Cow::Borrowed(text) => self.find_without_colours(text, spelling, found),
            Cow::Owned(plain) => {
                let offsets = Offsets::of(text.as_bytes());
                self.find_without_colours(&plain, spelling, |phrase, span| {
                    found(phrase, offsets.as_written(span))
                })
            }
        }
    }

    fn find_without_colours(
        &self,
        text: &str,
        spelling: Spelling,
        mut found: impl FnMut(usize, Range<usize>) -> ControlFlow<()>,
    ) {
        let bytes = text.as_bytes();
        let mut done = 0;
        let is_gap = |byte: &u8| !spelling.may_be_in_word(*byte);
        // Splitting is slow, so it begins only where a phrase may start, and stops as soon as none is under way.
        while let Some(opening) = self.next_opening(&bytes[done..], spelling).map(|skipped| done + skipped) {
            let start = bytes[done..opening].iter().rposition(is_gap).map_or(done, |gap| done + gap + 1);
            let mut begun = Vec::new();
            let mut flow = ControlFlow::Continue(());
            done = bytes.len();
            tokens::split(&text[start..], spelling, |token| {
                let span = start + token.span.start..start + token.span.end;
                let starts_piece = || span.start > opening && is_gap(&bytes[span.start - 1]);
                begun.retain(|begun: &Begun| begun.next_slot >= token.slots.start);
                if !token.is_part && begun.is_empty() && starts_piece() {
                    done = span.start;
                    return ControlFlow::Break(());
                }
                flow = self.step(&mut begun, &token, &span, &mut found);
                flow
            });
            if flow.is_break() {
                return;
            }
        }
    }

    pub(super) fn finds_all(&self, document: &Document) -> bool {
        let mut is_found = vec![false; self.phrases.len()];
        let mut missing = self.phrases.len();
        document.readings().any(|(text, spelling)| {
            self.find(text, spelling, |phrase, _| {
                missing -= usize::from(!std::mem::replace(&mut is_found[phrase], true));
                if missing == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            });
            missing == 0
        })
    }

    /// The first byte at which a phrase may start, or of a character that must be decoded to tell.
    fn next_opening(&self, bytes: &[u8], spelling: Spelling) -> Option<usize> {
        let [first, second, third] = &self.openings;
        let may_open = |&[a, b, c]: &[u8; OPENING_BYTES]| {
            first[usize::from(a)] & second[usize::from(b)] & third[usize::from(c)] != 0
                || !a.is_ascii()
                || [a, b] == *b"\\u" && spelling == Spelling::Json
        };
        let rest = bytes.len().saturating_sub(OPENING_BYTES - 1);
        bytes.array_windows().position(may_open).or((rest < bytes.len()).then_some(rest))
    }

    fn step(
        &self,
        begun: &mut Vec<Begun>,
        token: &Token,
        span: &Range<usize>,
        found: &mut impl FnMut(usize, Range<usize>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let earlier = begun.len();
        for index in 0..earlier + self.phrases.len() {
            let so_far = match index.checked_sub(earlier) {
                None => begun[index],
                Some(phrase) => Begun { phrase, words: 0, start: span.start, next_slot: token.slots.start },
            };
            let phrase = self.phrases[so_far.phrase];
            if so_far.next_slot != token.slots.start || !self.matches(&phrase[so_far.words], token.word) {
                continue;
            }
            match so_far.words + 1 {
                words if words == phrase.len() => found(so_far.phrase, so_far.start..span.end)?,
                words => begun.push(Begun { words, next_slot: token.slots.end, ..so_far }),
            }
        }
        ControlFlow::Continue(())
    }

    fn matches(&self, pattern: &Pattern, word: &str) -> bool {
        if !word.bytes().take(pattern.sure_start().len()).eq(pattern.sure_start().iter().copied()) {
            return false;
        }
        let mut stems = self.stems.borrow_mut();
        if let Some(stem) = stems.get(word) {
            return pattern.covers(stem);
        }
        if stems.len() == MAX_REMEMBERED_STEMS {
            stems.clear();
        }
        pattern.covers(stems.entry(word.to_owned()).or_insert(terms::stem(word).into()))
    }
}
