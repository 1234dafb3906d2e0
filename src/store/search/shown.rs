//! A session as a search shows it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::excerpt::{self, Excerpt, Marker};
use super::finder::Finder;
use super::scope::{DocId, ScopedSession};
use super::words::Spelling;
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::message::Role;
use crate::model::workspace::Workspace;
use crate::store::db::columns::{self, Key};
use crate::store::db::queries::Queries;
use crate::store::read::nodes::Rows;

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
    /// How many matching items have no excerpt here.
    pub omitted_matches: usize,
    /// Excerpts from the session's two best items, or from its first prompt if only its title matches.
    pub excerpts: Vec<Excerpt>,
    #[serde(skip)]
    title_highlights: Vec<Range<usize>>,
}

impl SessionMatch {
    /// The title in pieces, each with whether it is a match.
    pub fn title_pieces(&self) -> impl Iterator<Item = (&str, bool)> {
        excerpt::pieces(&self.title, &self.title_highlights)
    }
}

pub(super) struct Presenter<'a> {
    pub(super) finder: &'a Finder<'a>,
    pub(super) marker: Marker<'a>,
    /// How many items to show on each side of a match.
    pub(super) context: usize,
}

impl Presenter<'_> {
    /// Presents a session that has `matches` matching items. `best` are the best of those in order, and may include
    /// its title.
    pub(super) fn session(
        &self,
        scoped: &ScopedSession,
        best: &[DocId],
        matches: usize,
        excerpts: usize,
    ) -> Result<SessionMatch> {
        let Finder { view, scope, .. } = self.finder;
        let items = best.iter().map(|&doc| scope.locate(doc)).filter(|&(_, _, number)| number > 0);
        let mut best = Vec::from_iter(items.take(excerpts).map(|(_, key, number)| (key, number)));
        if best.is_empty() {
            let sql = "SELECT coalesce((SELECT id FROM items WHERE id BETWEEN ?1 AND ?2 AND role = ?3 LIMIT 1), ?1 + 1)";
            let (first, last) = scoped.key.rows().into_inner();
            best.push((
                scoped.key,
                columns::number_of_row(view.value(sql, (first, last, Role::User as u8))?),
            ));
        }
        let excerpts =
            best.into_iter().filter_map(|(key, number)| self.excerpt(scoped, key, number).transpose());
        let excerpts = excerpts.collect::<Result<Vec<_>>>()?;
        let session = view.session(scoped.key)?;
        Ok(SessionMatch {
            session: session.id,
            short_id: session.short_id,
            title_highlights: self.marker.highlights(&session.title, Spelling::Plain),
            title: session.title,
            workspace: session.workspace,
            omitted_matches: matches.saturating_sub(excerpts.len()),
            excerpts,
        })
    }

    fn excerpt(&self, scoped: &ScopedSession, key: Key, number: u32) -> Result<Option<Excerpt>> {
        let Finder { store, view, .. } = self.finder;
        let sql = "SELECT id, coalesce(source, 'raw') FROM sessions WHERE key = ?";
        let found = view.first(sql, [key], |row| Ok(<(SessionId, String)>::try_from(row)?))?;
        let Some((id, agent)) = found else { return Ok(None) };
        let rows = Rows { connection: view, id, key };
        let delegated_run = (key != scoped.key).then_some(id);
        let of = |number| {
            let excerpt = rows.item(number)?.map(|item| Excerpt::of(store, &item, &agent, &self.marker));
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
