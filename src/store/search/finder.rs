//! Finding where a word is: in the index, and in the titles.

use super::document::{Document, Profile};
use super::index::{Reader, Repeats};
use super::matcher::Matcher;
use super::question::Word;
use super::scope::{DocId, SearchScope};
use crate::model::error::Result;
use crate::store::Store;
use crate::store::db::columns::{self, Key};
use crate::store::view::View;

pub(super) struct Finder<'a> {
    pub(super) store: &'a Store,
    pub(super) view: &'a View<'a>,
    pub(super) scope: &'a SearchScope,
    pub(super) index: Reader<'a>,
}

/// An item or title that has a word.
#[derive(Clone, Copy)]
pub(super) struct Hit {
    pub(super) doc: DocId,
    pub(super) profile: Profile,
    pub(super) repeats: Repeats,
}

/// A word, with its hits in titles, which are not in the index.
pub(super) struct SearchWord {
    pub(super) word: Word,
    in_titles: Vec<Hit>,
}

impl<'a> Finder<'a> {
    pub(super) fn new(store: &'a Store, view: &'a View<'a>, scope: &'a SearchScope) -> Result<Self> {
        Ok(Self { store, view, scope, index: Reader::open(view)? })
    }

    /// Reads the titles, once for all of `words`.
    pub(super) fn seek(&self, words: &[Word]) -> Result<Vec<SearchWord>> {
        if words.is_empty() {
            return Ok(Vec::new());
        }
        let matcher = Matcher::new(words.iter().map(|word| &word.phrase));
        let mut sought =
            Vec::from_iter(words.iter().cloned().map(|word| SearchWord { word, in_titles: Vec::new() }));
        let mut read = |doc, document: Document| {
            for (count, sought) in matcher.counts(&document).into_iter().zip(&mut sought) {
                let hit = Hit { doc, profile: document.profile, repeats: Repeats::of(count) };
                if count > 0 {
                    sought.in_titles.push(hit);
                }
            }
        };
        for session in &self.scope.sessions {
            session.title.iter().for_each(|title| read(session.docs.start, Document::of_title(title)));
        }
        Ok(sought)
    }

    /// Every doc that has the word, in order.
    pub(super) fn hits(&self, sought: &SearchWord) -> Result<Vec<Hit>> {
        let mut hits = sought.in_titles.clone();
        let mut key = Key(0);
        let mut member = None;
        self.index.find(&sought.word.term, |row, profile, repeats| {
            if key != Key::of_row(row) {
                key = Key::of_row(row);
                member = self.scope.member(Key::of_row(row));
            }
            if let Some(doc) = member.and_then(|member| member.doc(columns::number_of_row(row))) {
                hits.push(Hit { doc, profile, repeats });
            }
        })?;
        hits.retain(|hit| self.scope.admits(hit.doc, hit.profile));
        hits.sort_by_key(|hit| hit.doc);
        hits.dedup_by(|other, kept| {
            let is_same = other.doc == kept.doc;
            kept.repeats = if is_same { kept.repeats.max(other.repeats) } else { kept.repeats };
            is_same
        });
        Ok(hits)
    }

    /// `None` if it can no longer be read.
    pub(super) fn document(&self, doc: DocId) -> Result<Option<Document>> {
        match self.scope.locate(doc) {
            (session, _, 0) => Ok(session.title.as_deref().map(Document::of_title)),
            (_, key, number) => self.store.document(self.view, key.row(number)),
        }
    }
}
