//! Putting the scored sessions in order: those with an exact match, and the related ones.

use std::cmp::Ordering;

use super::finder::Finder;
use super::matcher::Matcher;
use super::nearness::Nearness;
use super::ranking::{Scored, ScoredItem};
use super::scope::DocId;
use crate::model::error::Result;

/// In each list, the best items of this many sessions are read to see how near their words are.
const CLOSELY_READ_SESSIONS: usize = 10;
const CLOSELY_READ_ITEMS: usize = 3;
const MAX_CLOSELY_READ_BYTES: f32 = 16_384.0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum List {
    /// Those with every phrase in one item.
    Exact,
    Related,
}

/// Sorts sessions into the two lists.
///
/// In a list, a session's first item is its best, and is known to match. The others are in no order, and unchecked.
pub(super) struct Ranker<'a> {
    pub(super) finder: &'a Finder<'a>,
    /// The phrases that the index cannot vouch for.
    pub(super) doubtful: Matcher<'a>,
    pub(super) nearness: Option<Nearness<'a>>,
}

impl Ranker<'_> {
    /// The exact matches and the others. `complete` are the docs that have every word.
    pub(super) fn split<'a>(
        &self,
        scored: impl Iterator<Item = Scored<'a>>,
        complete: &[DocId],
    ) -> Result<[Vec<Scored<'a>>; 2]> {
        let mut exact = Vec::new();
        let mut related = Vec::new();
        let mut complete = complete.iter().peekable();
        for mut session in scored {
            let has_every_word = |item: &&ScoredItem| complete.next_if_eq(&&item.doc).is_some();
            let mut candidates = Vec::from_iter(session.items.iter().filter(has_every_word).copied());
            if self.bring_forward(List::Exact, &mut candidates, 1)? > 0 {
                session.items = candidates;
                exact.push(session);
            } else {
                self.bring_forward(List::Related, &mut session.items, 1)?;
                related.push(session);
            }
        }
        Ok([exact, related])
    }

    /// Puts the best first.
    pub(super) fn sort(&self, list: List, sessions: &mut [Scored]) -> Result<()> {
        sessions.sort_by(|a, b| list.order_sessions(a, b));
        let Some(nearness) = &self.nearness else { return Ok(()) };
        let count = sessions.len().min(CLOSELY_READ_SESSIONS);
        for session in &mut sessions[..count] {
            let count = self.bring_forward(list, &mut session.items, CLOSELY_READ_ITEMS)?;
            let best = &mut session.items[..count];
            for item in best.iter_mut().filter(|item| item.profile.text_bytes() <= MAX_CLOSELY_READ_BYTES) {
                let document = self.finder.document(item.doc)?;
                item.add_credit(document.map_or(0.0, |document| nearness.credit(&document)));
            }
            best.sort_by(|a, b| list.order_items(a, b));
        }
        sessions[..count].sort_by(|a, b| list.order_sessions(a, b));
        Ok(())
    }

    /// The best docs of `session`, enough for its `excerpts`, and how many of its items match.
    /// Only one that is shown needs them all checked.
    pub(super) fn matches(
        &self,
        list: List,
        session: &mut Scored,
        excerpts: usize,
    ) -> Result<(Vec<DocId>, usize)> {
        let items = &mut session.items;
        let title = session.scoped.docs.start;
        let count =
            self.bring_forward(list, items, if self.must_check(list) { usize::MAX } else { excerpts + 1 })?;
        let matches = items.iter().filter(|item| item.doc != title).count();
        Ok((items[..count].iter().map(|item| item.doc).collect(), matches))
    }

    fn must_check(&self, list: List) -> bool {
        list == List::Exact && self.doubtful.len() > 0
    }

    /// Moves up to `count` of the best items that match to the front, in order, and returns how many they are.
    /// Any that it finds not to match are dropped.
    fn bring_forward(&self, list: List, items: &mut Vec<ScoredItem>, count: usize) -> Result<usize> {
        let order = |a: &ScoredItem, b: &ScoredItem| list.order_items(a, b);
        if !self.must_check(list) {
            let count = count.min(items.len());
            for front in 0..count {
                let best = (front..items.len()).min_by(|&a, &b| order(&items[a], &items[b]));
                items.swap(front, best.unwrap_or(front));
            }
            return Ok(count);
        }
        items.sort_by(order);
        let mut kept = 0;
        let mut checked = 0;
        while kept < count && checked < items.len() {
            // An item that can no longer be read is taken at the index's word.
            let document = self.finder.document(items[checked].doc)?;
            if document.is_none_or(|document| self.doubtful.finds_all(&document)) {
                items[kept] = items[checked];
                kept += 1;
            }
            checked += 1;
        }
        items.drain(kept..checked);
        Ok(kept)
    }
}

impl List {
    fn order_items(self, a: &ScoredItem, b: &ScoredItem) -> Ordering {
        self.prose_first(a, b).then(b.score.total_cmp(&a.score)).then(a.doc.cmp(&b.doc))
    }

    fn order_sessions(self, a: &Scored, b: &Scored) -> Ordering {
        let by_worktree = b.scoped.is_in_worktree.cmp(&a.scoped.is_in_worktree);
        let by_score = self.prose_first(&a.items[0], &b.items[0]).then(b.score().total_cmp(&a.score()));
        match self {
            Self::Exact => by_worktree.then(by_score),
            Self::Related => by_score.then(by_worktree),
        }
        .then(b.scoped.key.cmp(&a.scoped.key))
    }

    /// Where both have all the words, what was said comes before what a tool took or gave.
    fn prose_first(self, a: &ScoredItem, b: &ScoredItem) -> Ordering {
        if self == Self::Exact { b.profile.is_prose().cmp(&a.profile.is_prose()) } else { Ordering::Equal }
    }
}
