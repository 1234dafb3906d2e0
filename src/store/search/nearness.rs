//! Extra credit for an item in which words of the question stand together. It takes the text, so few items get it.

use std::ops::{ControlFlow, Range};

use super::document::Document;
use super::matcher::Matcher;
use super::question::Word;

/// Room for a few small words between two.
const NEAR_BYTES: usize = 16;
const NEARNESS_SHARE: f32 = 0.5;

pub(super) struct Nearness<'a> {
    matcher: Matcher<'a>,
    rarities: &'a [f32],
}

impl<'a> Nearness<'a> {
    /// `None` for a single word.
    pub(super) fn of(words: impl Iterator<Item = &'a Word>, rarities: &'a [f32]) -> Option<Self> {
        (rarities.len() > 1).then(|| Self { matcher: Matcher::new(words.map(|word| &word.phrase)), rarities })
    }

    /// Each word counts once, for no more than the rarest that it is ever just after.
    pub(super) fn credit(&self, document: &Document) -> f32 {
        let mut credits = vec![0.0; self.rarities.len()];
        for (text, spelling) in document.readings() {
            let mut last = None::<(usize, Range<usize>)>;
            self.matcher.find(text, spelling, |word, span| {
                // Several forms of one word may match in one doc.
                if last.as_ref().is_some_and(|(_, before)| before.start == span.start) {
                    return ControlFlow::Continue(());
                }
                if let Some((other, before)) = last.replace((word, span.clone()))
                    && other != word
                    && span.start <= before.end + NEAR_BYTES
                {
                    let credit = &mut credits[word.max(other)];
                    *credit = self.rarities[word].min(self.rarities[other]).max(*credit);
                }
                ControlFlow::Continue(())
            });
        }
        NEARNESS_SHARE * credits.iter().sum::<f32>()
    }
}
