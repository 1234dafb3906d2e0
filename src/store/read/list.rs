//! Listing sessions, latest activity first.

use rusqlite::Row;
use serde::Serialize;

use super::session::Session;
use crate::model::error::{Error, Result};
use crate::model::id::{Cursor, Position};
use crate::model::time::Millis;
use crate::model::workspace::Workspace;
use crate::store::db::columns::{self, Key};
use crate::store::db::database::Queries;
use crate::store::view::unexpired;
use crate::store::{Filter, Scope, Store};
use crate::sys::text;

/// Which sessions to list. The default is the newest 20 of every workspace.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ListQuery {
    /// Only this workspace's.
    pub workspace: Option<Workspace>,
    /// With `workspace`, also those of every other directory of its Git repository.
    pub whole_repository: bool,
    /// Only those with this text, in any case, in their id, title, workspace, or the
    /// first 1,000 characters of their first or last prompt.
    pub filter: Option<String>,
    /// Only those with this, too.
    pub only: Filter,
    /// Go on from an earlier page.
    pub before: Option<Cursor>,
    /// The most sessions to return.
    pub limit: usize,
    /// Only those that a search from there would see.
    pub(crate) within: Option<(Scope, Workspace)>,
}

/// One page of sessions.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SessionPage {
    /// Latest activity first.
    pub sessions: Vec<Session>,
    /// Where the next page starts, if there is one.
    pub next_cursor: Option<Cursor>,
}

impl Default for ListQuery {
    fn default() -> Self {
        Self {
            workspace: None,
            whole_repository: false,
            filter: None,
            only: Filter::default(),
            before: None,
            limit: 20,
            within: None,
        }
    }
}

macro_rules! newest_first {
    ($condition:literal) => {
        concat!(
            "SELECT key, last_activity_at, id, title, first_prompt, last_prompt, workspace, worktree, repository,
                    created_at, source
             FROM sessions
             WHERE stage = 'listed' AND (last_activity_at, key) < (?3, ?4) AND last_activity_at >= ?6
               AND (?8 ISNULL OR +key IN (SELECT value FROM json_each(?8))) AND +created_at < ?7
               AND (?9 ISNULL OR instr(lower(coalesce(source, 'raw')), lower(?9))) AND ",
            unexpired!(),
            " AND ",
            $condition,
            " ORDER BY last_activity_at DESC, key DESC"
        )
    };
}

impl Store {
    /// One page of sessions, leaving out expired ones and delegated runs.
    pub fn list(&self, query: &ListQuery) -> Result<SessionPage> {
        self.update_masks();
        let (activity, key) = match query.before {
            None => (i64::MAX, i64::MAX),
            Some(Cursor(Position::List { activity, key })) => (activity, key),
            Some(_) => {
                return Err(Error::Invalid {
                    reason: "that cursor pages a history or the change feed, not a list",
                });
            }
        };
        let filter = query
            .filter
            .as_deref()
            .map(checked_query)
            .transpose()?
            .filter(|filter| !filter.is_empty())
            .map(text::fold_case);
        let (sql, place) =
            match query.workspace.as_ref().map(|workspace| (workspace.path(), workspace.repository())) {
                None => (newest_first!("?5 IS NULL"), None),
                Some((_, Some(repository))) if query.whole_repository => {
                    (newest_first!("repository = ?5"), Some(repository))
                }
                Some((path, _)) => (newest_first!("workspace = ?5"), Some(path)),
            };

        self.view(|view| {
            let (only, mut statement) = (&query.only, view.prepare_cached(sql)?);
            let keys = view.sessions_that_did(only)?;
            let mut rows = statement.query((
                view.cutoff,
                view.exempt()?,
                activity,
                key,
                place.map(columns::path_bytes),
                only.period().start,
                only.period().end,
                keys.map(|keys| serde_json::Value::from_iter(keys.iter().map(|key| key.0)).to_string()),
                &only.source,
            ))?;
            let (mut sessions, mut last) = (Vec::new(), None);
            while let Some(row) = rows.next()? {
                let (key, activity): (Key, Millis) = (row.get(0)?, row.get(1)?);
                let is_within = |(scope, here): &(Scope, _)| {
                    columns::workspace_at(row, 6).map(|there| scope.includes(here, &there))
                };
                if filter.as_ref().is_some_and(|filter| !mentions(row, filter))
                    || view.is_withheld(key)?
                    || !only.admits_source(row.get_ref(10)?.as_str().unwrap_or("raw"))
                    || !query.within.as_ref().map_or(Ok(true), is_within)?
                    || !view.spoke_in(only, key, &(row.get(9)?..=activity))?
                {
                    continue;
                }
                if sessions.len() == query.limit {
                    return Ok(SessionPage { sessions, next_cursor: last });
                }
                sessions.push(view.session(key)?);
                last = Some(Cursor(Position::List { activity: activity.0, key: key.0 }));
            }
            Ok(SessionPage { sessions, next_cursor: None })
        })
    }

    /// The directories that have sessions, with how many each has.
    pub fn workspaces(&self) -> Result<Vec<(Workspace, u64)>> {
        let sql = concat!(
            "SELECT workspace, worktree, repository, count(*), max(last_activity_at) AS latest FROM sessions
             WHERE stage = 'listed' AND ",
            unexpired!(),
            " GROUP BY workspace ORDER BY latest DESC"
        );
        self.view(|view| {
            view.all(sql, (view.cutoff, view.exempt()?), |row| {
                Ok((columns::workspace_at(row, 0)?, row.get(3)?))
            })
        })
    }
}

pub(in crate::store) fn checked_query(query: &str) -> Result<&str> {
    if query.len() > 4 << 10 {
        return Err(Error::TooLarge { what: "the query", limit: "4 KiB" });
    }
    Ok(query)
}

/// Not SQL's `LIKE`, which folds ASCII only and stops at a NUL.
fn mentions(row: &Row, folded: &str) -> bool {
    (2..=6)
        .filter_map(|column| row.get_ref(column).ok()?.as_bytes().ok())
        .any(|bytes| text::fold_case(&String::from_utf8_lossy(bytes)).contains(folded))
}
