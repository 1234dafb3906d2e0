//! Finding the place in an item to show. The index keeps no text, so the item is split again.

use std::collections::VecDeque;
use std::ops::{ControlFlow, Range};

use serde::Serialize;

use super::index::{self, INDEXED_BYTES};
use super::stems::stem;
use super::terms::Terms;
use super::words::{self, Spelling};
use crate::model::error::Result;
use crate::model::id::{Anchor, NodeId};
use crate::model::message::Role;
use crate::store::read::chunks::Ends;
use crate::store::{Item, Store};
use crate::sys::text;

const EXCERPT_CHARS: usize = 320;
/// How much comes before the match, and how close matches must be to count as one place.
const LEAD_CHARS: usize = 80;
const NEAR_BYTES: usize = 200;
/// Once something has matched, how much further a better place is looked for.
const LOOK_ON_BYTES: usize = 32 << 10;

/// Up to 320 characters of an item, around a match.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Excerpt {
    /// The item.
    pub anchor: Anchor,
    /// The node that holds it.
    pub node: NodeId,
    /// Whose item it is.
    pub role: Role,
    /// How many characters of the item come before `text`.
    pub start: u64,
    /// How many the whole item has.
    pub total_chars: u64,
    /// What [`Store::read`] returns from `start`. It is empty if the item can no longer be read.
    pub text: String,
    /// The bytes of `text` that match, in order and not overlapping.
    #[serde(skip)]
    pub highlights: Vec<Range<usize>>,
}

impl Excerpt {
    pub(super) fn of(store: &Store, item: &Item, terms: &Terms) -> Result<Self> {
        let (content, spelling) = (&item.message.content, index::spelling_of(&item.message));
        let Ends { head, tail } = match store.ends(content, INDEXED_BYTES) {
            Ok(ends) if !item.damaged => ends,
            Err(error) if !error.is_gap() => return Err(error),
            _ => Ends { head: String::new(), tail: String::new() },
        };
        let total_chars = content.chars();
        let (source, skipped, place) = match best_place(&head, spelling, terms) {
            Some(place) => (&head, 0, place),
            None => match best_place(&tail, spelling, terms) {
                Some(place) => (&tail, total_chars - tail.chars().count() as u64, place),
                None => (&head, 0, 0),
            },
        };

        // Near the end of the item, more of what comes before fits.
        let lead = LEAD_CHARS.max(EXCERPT_CHARS - source[place..].chars().take(EXCERPT_CHARS).count());
        let from = source[..place].char_indices().rev().take(lead).last().map_or(place, |(index, _)| index);
        let from = match source[from..place].find([' ', '\n']) {
            Some(space) if from > 0 => from + space + 1,
            _ => from,
        };
        let (text, _) = text::split_chars(&source[from..], EXCERPT_CHARS);
        Ok(Self {
            anchor: item.anchor,
            node: item.node,
            role: item.message.role,
            start: skipped + source[..from].chars().count() as u64,
            total_chars,
            highlights: highlights(text, spelling, terms),
            text: text.to_owned(),
        })
    }

    /// The text in pieces, each with whether it is a match.
    pub fn pieces(&self) -> impl Iterator<Item = (&str, bool)> {
        let edges =
            self.highlights.iter().flat_map(|range| [range.start, range.end]).chain([self.text.len()]);
        let mut from = 0;
        edges.enumerate().filter_map(move |(index, to)| {
            Some((self.text.get(std::mem::replace(&mut from, to)..to)?, index % 2 == 1))
        })
    }
}

/// The byte at which the most phrases are near each other, as early as can be.
fn best_place(text: &str, spelling: Spelling, terms: &Terms) -> Option<usize> {
    let mut latest: Vec<Option<usize>> = vec![None; terms.phrases.len()];
    let mut best: Option<(usize, usize)> = None;
    find(text, spelling, terms, |phrase, span| {
        latest[phrase] = Some(span.start);
        let near = || latest.iter().flatten().filter(|&&start| start + NEAR_BYTES >= span.start);
        if best.is_none_or(|(count, _)| near().count() > count) {
            best = near().min().map(|&start| (near().count(), start));
        }
        match best {
            Some((count, start)) if count == latest.len() || span.start > start + LOOK_ON_BYTES => {
                ControlFlow::Break(())
            }
            _ => ControlFlow::Continue(()),
        }
    });
    best.map(|(_, start)| start)
}

fn highlights(text: &str, spelling: Spelling, terms: &Terms) -> Vec<Range<usize>> {
    let mut spans: Vec<Range<usize>> = Vec::new();
    find(text, spelling, terms, |_, mut span| {
        while let Some(earlier) = spans.pop_if(|earlier| earlier.end >= span.start) {
            span.start = span.start.min(earlier.start);
        }
        spans.push(span);
        ControlFlow::Continue(())
    });
    spans
}

/// Calls `found` with the number and the bytes of each phrase in `text`, as it ends.
fn find(
    text: &str,
    spelling: Spelling,
    terms: &Terms,
    mut found: impl FnMut(usize, Range<usize>) -> ControlFlow<()>,
) {
    let wanted: Vec<&String> = terms.phrases.iter().flatten().collect();
    let longest = terms.phrases.iter().map(Vec::len).max().unwrap_or(0);
    let mut recent = VecDeque::<(&String, usize)>::new();
    words::split(text, spelling, |word, span| {
        let known = wanted.iter().find(|wanted| could_stem_to(word, wanted) && stem(word) == ***wanted);
        let Some(known) = known else {
            recent.clear();
            return ControlFlow::Continue(());
        };
        recent.push_back((known, span.start));
        recent.drain(..recent.len().saturating_sub(longest));
        for (number, phrase) in terms.phrases.iter().enumerate() {
            let Some(first) = recent.len().checked_sub(phrase.len()) else { continue };
            if recent.range(first..).map(|&(stem, _)| stem).eq(phrase) {
                found(number, recent[first].1..span.end)?;
            }
        }
        ControlFlow::Continue(())
    });
}

/// Spares stemming most words: a stem keeps its word's start, and changes two letters of its own at most.
fn could_stem_to(word: &str, stem: &str) -> bool {
    word.as_bytes().starts_with(&stem.as_bytes()[..stem.len().saturating_sub(2).max(1)])
}
