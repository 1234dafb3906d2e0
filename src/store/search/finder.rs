//! Finding where a word is: in the index, in the titles, and in any items that the index has yet to reach.

use std::ops::ControlFlow;

use super::document::{Document, Profile};
use super::index::{Reader, Repeats};
use super::matcher::Matcher;
use super::question::Word;
use super::scope::{Place, Sight};
use crate::model::error::Result;
use crate::store::Store;
use crate::store::db::jobs::Job;
use crate::store::db::view::View;

pub(super) struct Finder<'a> {
    pub(super) store: &'a Store,
    pub(super) view: &'a View<'a>,
    pub(super) sight: &'a Sight,
    pub(super) index: Reader<'a>,
    /// The first row that the index may lack, in an old backup or while it is being built.
    unindexed: Option<i64>,
}

/// An item or title that has a word.
#[derive(Clone, Copy)]
pub(super) struct Hit {
    pub(super) place: Place,
    pub(super) profile: Profile,
    pub(super) repeats: Repeats,
}

/// A word, with its hits that are not in the index.
pub(super) struct Sought {
    pub(super) word: Word,
    unindexed: Vec<Hit>,
}

impl<'a> Finder<'a> {
    pub(super) fn new(store: &'a Store, view: &'a View<'a>, sight: &'a Sight) -> Result<Self> {
        Ok(Self { store, view, sight, index: Reader::open(view)?, unindexed: Job::Index.next(view)? })
    }

    /// Reads all that is not in the index, once for all of `words`.
    pub(super) fn seek(&self, words: &[Word]) -> Result<Vec<Sought>> {
        let matcher = Matcher::new(words.iter().map(|word| &word.phrase));
        let mut sought =
            Vec::from_iter(words.iter().cloned().map(|word| Sought { word, unindexed: Vec::new() }));
        let mut read = |row, document: Document| {
            for (count, sought) in matcher.counts(&document).into_iter().zip(&mut sought) {
                let hit = |place| Hit { place, profile: document.profile, repeats: Repeats::of(count) };
                sought.unindexed.extend(self.sight.place(row).filter(|_| count > 0).map(hit));
            }
        };
        for session in self.sight.sessions.iter().filter(|_| !words.is_empty()) {
            session.title.iter().for_each(|title| read(session.key.row(0), Document::of_title(title)));
        }
        if let Some(first) = self.unindexed.filter(|_| !words.is_empty()) {
            for (start, end) in self.sight.keys().map(|key| key.rows().into_inner()) {
                self.store.each_document(self.view, start.max(first)..=end, |row, document| {
                    document.into_iter().for_each(|document| read(row, document));
                    ControlFlow::Continue(())
                })?;
            }
        }
        Ok(sought)
    }

    /// Every place that has the word, in order.
    pub(super) fn hits(&self, sought: &Sought) -> Result<Vec<Hit>> {
        let (mut hits, end) = (sought.unindexed.clone(), self.unindexed.unwrap_or(i64::MAX));
        self.index.find(&sought.word.term, |row, profile, repeats| {
            hits.extend(self.sight.place(row).filter(|_| row < end).map(|place| Hit {
                place,
                profile,
                repeats,
            }));
        })?;
        hits.sort_by_key(|hit| hit.place);
        hits.dedup_by(|other, kept| {
            let is_same = other.place == kept.place;
            kept.repeats = if is_same { kept.repeats.max(other.repeats) } else { kept.repeats };
            is_same
        });
        Ok(hits)
    }

    /// `None` if it can no longer be read.
    pub(super) fn document(&self, place: Place) -> Result<Option<Document>> {
        if place.number() == 0 {
            return Ok(self.sight.session(place).title.as_deref().map(Document::of_title));
        }
        self.store.document(self.view, self.sight.key(place).row(place.number()))
    }
}
