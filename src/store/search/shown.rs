//! A session as a search shows it.

use std::ops::Range;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::candidate::{Presence, ScoredSession};
use super::excerpt::{self, Excerpt, Marker};
use super::hits::Term;
use super::words::Spelling;
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::message::Role;
use crate::model::workspace::Workspace;
use crate::store::db::columns::{self, Key};
use crate::store::db::queries::Queries;
use crate::store::read::nodes::Rows;
use crate::store::view::View;

pub(super) const EXCERPTS_PER_SESSION: usize = 2;

/// A session that matches.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SessionMatch {
    /// The session's id.
    pub session: SessionId,
    /// See [`Session::short_id`](crate::Session::short_id).
    pub short_id: String,
    /// The session's title.
    pub title: String,
    /// The folder that the session was started in.
    pub workspace: Workspace,
    /// When the session's newest message was saved.
    pub last_activity_at: Timestamp,
    /// How many of the query's words the session has.
    #[serde(rename = "match")]
    pub matched: Matched,
    /// The forks and resumed copies of the session that match only in the items that they share with it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub copies: Vec<SessionId>,
    /// How many matching items have no excerpt here.
    pub omitted_matches: usize,
    /// Excerpts from the session's two best items, or from its first prompt if only its title matches.
    pub excerpts: Vec<Excerpt>,
    #[serde(skip)]
    title_highlights: Vec<Range<usize>>,
}

/// How many of a query's words a session has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Matched {
    /// One item, or the title, has all the words.
    All,
    /// No one item has them all.
    Some,
}

impl SessionMatch {
    /// The title in pieces, each with whether it is a match.
    pub fn title_pieces(&self) -> impl Iterator<Item = (&str, bool)> {
        excerpt::pieces(&self.title, &self.title_highlights)
    }
}

impl Matched {
    pub(super) fn of(session: &ScoredSession) -> Self {
        if session.presence(Term::All) == Presence::Certain { Self::All } else { Self::Some }
    }
}

pub(super) struct Presenter<'a> {
    pub(super) view: &'a View<'a>,
    pub(super) marker: Marker<'a>,
    /// How many items to show on each side of a match.
    pub(super) context: usize,
}

impl Presenter<'_> {
    /// Presents a session with up to `excerpts` of its items. It is `None` if it has been deleted since it was found.
    pub(super) fn session(&self, scored: &ScoredSession, excerpts: usize) -> Result<Option<SessionMatch>> {
        if listed_id(self.view, scored.key)?.is_none() {
            return Ok(None);
        }
        let matches = scored.items.iter().filter(|item| !item.is_title()).count();
        let mut shown = Vec::new();
        for row in best_rows(self.view, scored, excerpts)? {
            shown.extend(self.excerpt(scored.key, row)?);
        }
        let mut copies = Vec::new();
        for copy in &scored.copies {
            copies.extend(listed_id(self.view, copy.later_session)?);
        }
        let session = self.view.session(scored.key)?;
        Ok(Some(SessionMatch {
            session: session.id,
            short_id: session.short_id,
            title_highlights: self.marker.highlights(&session.title, Spelling::Plain),
            title: session.title,
            workspace: session.workspace,
            last_activity_at: session.last_activity_at,
            matched: Matched::of(scored),
            copies,
            omitted_matches: matches.saturating_sub(shown.len()),
            excerpts: shown,
        }))
    }

    fn excerpt(&self, session: Key, row: i64) -> Result<Option<Excerpt>> {
        let view = self.view;
        let key = Key::of_row(row);
        let number = columns::number_of_row(row);
        let sql = "SELECT id, coalesce(source, 'raw') FROM sessions WHERE key = ? AND id NOTNULL";
        let found = view.first(sql, [key], |row| Ok(<(SessionId, String)>::try_from(row)?))?;
        let Some((id, agent)) = found else { return Ok(None) };
        let rows = Rows { connection: view, id, key };
        let delegated_run = (key != session).then_some(id);
        let of = |number| {
            let excerpt = rows.item(number)?.map(|item| Excerpt::of(view.store, &item, &agent, &self.marker));
            Ok(excerpt.transpose()?.map(|excerpt| Excerpt { delegated_run, ..excerpt }))
        };
        let beside = |numbers: Vec<u32>| {
            numbers.into_iter().filter_map(|number| of(number).transpose()).collect::<Result<_>>()
        };
        let Some(excerpt) = of(number)? else { return Ok(None) };
        let before = rows.before(number, self.context)?;
        let after = rows.after(number, self.context)?;
        Ok(Some(Excerpt { before: beside(before)?, after: beside(after)?, ..excerpt }))
    }
}

/// The rows of a session's `count` best items. If only its title matches, its first prompt stands in.
pub(super) fn best_rows(view: &View, scored: &ScoredSession, count: usize) -> Result<Vec<i64>> {
    let items = scored.items.iter().filter(|item| !item.is_title());
    let rows = Vec::from_iter(items.take(count).map(|item| item.row));
    if !rows.is_empty() {
        return Ok(rows);
    }
    let sql =
        "SELECT coalesce((SELECT id FROM items WHERE id BETWEEN ?1 AND ?2 AND role = ?3 LIMIT 1), ?1 + 1)";
    let (first, last) = scored.key.rows().into_inner();
    view.column(sql, (first, last, Role::User as u8))
}

fn listed_id(view: &View, key: Key) -> Result<Option<SessionId>> {
    Ok(view.column("SELECT id FROM sessions WHERE key = ? AND stage = 'listed'", [key])?.pop())
}
