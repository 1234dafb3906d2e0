//! A session that has hits, with what is known of each of its matching items.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use super::document::Kind;
use super::hits::{Hit, Term};
use crate::model::error::Result;
use crate::model::time::Millis;
use crate::model::workspace::Workspace;
use crate::store::db::columns::{self, Key};
use crate::store::db::queries::Queries;
use crate::store::query::scope::Scope;
use crate::store::view::View;

pub(super) struct Candidate {
    pub(super) key: Key,
    /// In the order of their rows.
    pub(super) hits: Vec<Hit>,
    /// How many items it has in all, with those of its delegated runs.
    pub(super) length: f32,
    pub(super) active: RangeInclusive<Millis>,
    pub(super) first_message_at: Option<Millis>,
    pub(super) is_in_worktree: bool,
    pub(super) copies: Vec<CopiedItem>,
}

/// A matching item that a later session has too.
#[derive(Clone, Copy)]
pub(super) struct CopiedItem {
    pub(super) row: i64,
    pub(super) later_session: Key,
}

/// A candidate once it has been scored.
pub(super) struct ScoredSession {
    pub(super) key: Key,
    pub(super) score: f32,
    /// Those that have any hit, with the best first. Prose comes before output.
    pub(super) items: Vec<ScoredItem>,
    pub(super) is_in_worktree: bool,
    pub(super) copies: Vec<CopiedItem>,
    /// Whether it matches only because it is the conversation that is asking.
    pub(super) is_asker: bool,
}

#[derive(Clone, Copy)]
pub(super) struct ScoredItem {
    pub(super) row: i64,
    pub(super) kind: Kind,
    /// How well its words match.
    pub(super) score: f32,
    /// How close it is in meaning, from 0 to about 1.
    pub(super) meaning: f32,
    pub(super) all: Presence,
    pub(super) priority: Presence,
}

/// Whether an item has some phrases.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Presence {
    Absent,
    /// It has their words, and only its text can say whether those are adjacent.
    Possible,
    Certain,
}

impl Candidate {
    /// Sorts `hits` into their sessions. `here` is where the search is made from.
    pub(super) fn all_of(view: &View, hits: Vec<Hit>, here: &Workspace) -> Result<Vec<Self>> {
        let mut by_session = FxHashMap::<Key, Vec<Hit>>::default();
        for hit in hits {
            by_session.entry(hit.session).or_default().push(hit);
        }
        let sql = "SELECT (SELECT total(last_item) FROM sessions WHERE root = this.key), created_at, last_activity_at,
                          first_message_at, workspace, worktree, repository
                   FROM sessions AS this WHERE key = ?";
        let mut candidates = Vec::new();
        for (key, mut hits) in by_session {
            hits.sort_by_key(|hit| hit.row);
            candidates.extend(view.first(sql, [key], |row| {
                Ok(Self {
                    key,
                    hits,
                    length: row.get(0)?,
                    active: row.get(1)?..=row.get(2)?,
                    first_message_at: row.get(3)?,
                    is_in_worktree: Scope::Worktree.includes(here, &columns::workspace_at(row, 4)?),
                    copies: Vec::new(),
                })
            })?);
        }
        Ok(candidates)
    }
}

impl ScoredSession {
    /// Whether any one item has the phrases of `term`.
    pub(super) fn presence(&self, term: Term) -> Presence {
        self.items.iter().map(|item| item.presence(term)).max().unwrap_or(Presence::Absent)
    }
}

impl ScoredItem {
    pub(super) fn presence(&self, term: Term) -> Presence {
        if term == Term::All { self.all } else { self.priority }
    }

    pub(super) fn set_presence(&mut self, term: Term, presence: Presence) {
        if term == Term::All {
            self.all = presence;
        } else {
            self.priority = presence;
        }
    }

    pub(super) fn is_title(&self) -> bool {
        columns::number_of_row(self.row) == 0
    }
}
