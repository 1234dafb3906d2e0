//! Reading outputs to see whether they have a phrase, as the index knows only their words.

use rusqlite::Connection;

use super::candidate::{Presence, ScoredSession};
use super::document::Document;
use super::expression;
use super::hits::Term;
use super::matcher::Matcher;
use super::question::Phrase;
use crate::model::error::Result;
use crate::store::Store;
use crate::store::db::queries::Queries;
use crate::store::read::records::RecordReader;
use crate::sys::parallel;

/// How many items are read in one transaction. Fewer than this in all are not worth starting threads for.
const ITEMS_PER_READ: usize = 256;

pub(super) struct PhraseCheck<'a> {
    store: &'a Store,
    pub(super) term: Term,
    /// The phrases of `term` that have more than one word.
    phrases: Vec<&'a Phrase>,
}

/// How many of a session's items must be verified.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    UntilOneHasThem,
    EveryItem,
}

impl<'a> PhraseCheck<'a> {
    pub(super) fn new(store: &'a Store, term: Term, phrases: &'a [Phrase]) -> Self {
        Self {
            store,
            term,
            phrases: phrases.iter().filter(|phrase| expression::needs_positions(phrase)).collect(),
        }
    }

    /// Whether an output with a hit for the term may still lack its phrases.
    pub(super) fn is_needed(&self) -> bool {
        !self.phrases.is_empty()
    }

    /// Reads the items of `sessions` that possibly have the phrases, and records whether they do.
    pub(super) fn verify(&self, sessions: &mut [&mut ScoredSession], extent: Extent) -> Result<()> {
        let unverified = Vec::from_iter(sessions.iter().map(|session| self.unverified_rows(session, extent)));
        let items: usize = unverified.iter().map(Vec::len).sum();
        let start = || Matcher::new(self.phrases.iter().copied());
        let read = |matcher: &mut Matcher, rows: &Vec<i64>| self.read(matcher, rows, extent);
        let presences = if items < ITEMS_PER_READ {
            let mut matcher = start();
            unverified.iter().map(|rows| read(&mut matcher, rows)).collect()
        } else {
            parallel::map(&unverified, start, read)
        };
        for (session, presences) in sessions.iter_mut().zip(presences) {
            let possible =
                session.items.iter_mut().filter(|item| item.presence(self.term) == Presence::Possible);
            for (item, presence) in possible.zip(presences?) {
                item.set_presence(self.term, presence);
            }
        }
        Ok(())
    }

    fn unverified_rows(&self, session: &ScoredSession, extent: Extent) -> Vec<i64> {
        if extent == Extent::UntilOneHasThem && session.presence(self.term) == Presence::Certain {
            return Vec::new();
        }
        let possible = session.items.iter().filter(|item| item.presence(self.term) == Presence::Possible);
        possible.map(|item| item.row).collect()
    }

    /// What was found in each of the first `rows`.
    fn read(&self, matcher: &Matcher, rows: &[i64], extent: Extent) -> Result<Vec<Presence>> {
        let mut presences = Vec::new();
        let mut reader = RecordReader::default();
        let is_done = |presences: &[Presence]| {
            extent == Extent::UntilOneHasThem && presences.last() == Some(&Presence::Certain)
        };
        for rows in rows.chunks(ITEMS_PER_READ) {
            if is_done(&presences) {
                break;
            }
            self.store.shared.database.read(|connection| {
                for &row in rows {
                    // An item that can no longer be read is taken at the index's word.
                    let document = self.output_in(&mut reader, connection, row)?;
                    let has_them = document.is_none_or(|document| matcher.finds_all(&document));
                    presences.push(if has_them { Presence::Certain } else { Presence::Absent });
                    if is_done(&presences) {
                        break;
                    }
                }
                Ok(())
            })?;
        }
        Ok(presences)
    }

    fn output_in(
        &self,
        reader: &mut RecordReader,
        connection: &Connection,
        row: i64,
    ) -> Result<Option<Document>> {
        let sql = "SELECT id, role, created_at, record FROM items WHERE id = ?";
        let message = connection.first(sql, [row], |row| reader.unchecked_message(connection, row))?;
        let Some(message) = message.flatten() else { return Ok(None) };
        Document::of(&message, || self.store.exact_chunks(&message.content))
    }
}
