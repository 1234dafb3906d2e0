//! Finding phrases in a text. The index has no positions, so an item is split again to check it or to show it.

use std::ops::{ControlFlow, Range};

use super::document::Document;
use super::question::Phrase;
use super::tokens;
use super::words::Spelling;

pub(super) struct Matcher<'a> {
    phrases: Vec<&'a Phrase>,
    /// The bytes that a word of some phrase starts with.
    initials: [bool; 256],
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
        let (phrases, mut initials) = (Vec::from_iter(phrases), [false; 256]);
        for pattern in phrases.iter().copied().flatten() {
            initials[usize::from(pattern.stem.as_bytes()[0])] = true;
        }
        Self { phrases, initials }
    }

    pub(super) fn len(&self) -> usize {
        self.phrases.len()
    }

    /// Calls `found` with the number and the bytes of each phrase in `text`, as it ends.
    pub(super) fn find(
        &self,
        text: &str,
        spelling: Spelling,
        mut found: impl FnMut(usize, Range<usize>) -> ControlFlow<()>,
    ) {
        let mut begun = Vec::<Begun>::new();
        tokens::split(text, spelling, |token| {
            if !self.initials[usize::from(token.word.as_bytes()[0])] {
                return ControlFlow::Continue(());
            }
            begun.retain(|begun| begun.next_slot >= token.slots.start);
            let earlier = begun.len();
            for index in 0..earlier + self.phrases.len() {
                let so_far = match index.checked_sub(earlier) {
                    None => begun[index],
                    Some(phrase) => {
                        Begun { phrase, words: 0, start: token.span.start, next_slot: token.slots.start }
                    }
                };
                let phrase = self.phrases[so_far.phrase];
                if so_far.next_slot != token.slots.start || !phrase[so_far.words].matches(token.word) {
                    continue;
                }
                match so_far.words + 1 {
                    words if words == phrase.len() => found(so_far.phrase, so_far.start..token.span.end)?,
                    words => begun.push(Begun { words, next_slot: token.slots.end, ..so_far }),
                }
            }
            ControlFlow::Continue(())
        });
    }

    /// How often each phrase is in `document`.
    pub(super) fn counts(&self, document: &Document) -> Vec<u32> {
        let mut counts = vec![0; self.len()];
        for (text, spelling) in document.readings() {
            self.find(text, spelling, |phrase, _| {
                counts[phrase] += 1;
                ControlFlow::Continue(())
            });
        }
        counts
    }

    pub(super) fn finds_all(&self, document: &Document) -> bool {
        let (mut is_found, mut missing) = (vec![false; self.len()], self.len());
        document.readings().any(|(text, spelling)| {
            self.find(text, spelling, |phrase, _| {
                missing -= usize::from(!std::mem::replace(&mut is_found[phrase], true));
                if missing == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            });
            missing == 0
        })
    }
}
