//! Listing sessions, latest activity first.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::session::Session;
use crate::model::error::{Error, InvalidInput, Result};
use crate::model::id::{Cursor, Position, SessionId};
use crate::model::time::Millis;
use crate::model::workspace::Workspace;
use crate::store::db::columns::{self, Key};
use crate::store::db::queries::Queries;
use crate::store::query::condition::Condition;
use crate::store::{Filter, Scope, Store};
use crate::sys::text;

const MAX_QUERY_BYTES: usize = 4 << 10;

/// Which sessions to list. The default is the newest 20 of every workspace.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ListQuery {
    /// Only the sessions of this workspace, or of the `scope` around it.
    pub workspace: Option<Workspace>,
    /// How far from `workspace` the list reaches. The default is that directory alone.
    pub scope: Scope,
    /// Only the sessions with this text in their id, title, workspace, or the first 1,000 characters of their first
    /// or last prompt. Case is ignored.
    pub text: Option<String>,
    /// Only the sessions that pass this filter.
    pub only: Filter,
    /// Start after this cursor, which is the [`SessionPage::next_cursor`] of the previous page.
    pub before: Option<Cursor>,
    /// The most sessions to return.
    pub limit: usize,
}

/// One page of sessions.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SessionPage {
    /// The sessions, latest activity first.
    pub sessions: Vec<Session>,
    /// Where the next page starts, if there is one.
    pub next_cursor: Option<Cursor>,
}

impl Default for ListQuery {
    fn default() -> Self {
        Self {
            workspace: None,
            scope: Scope::Directory,
            text: None,
            only: Filter::default(),
            before: None,
            limit: 20,
        }
    }
}

impl Store {
    /// The sessions that a sync has brought from other machines.
    pub(crate) fn pulled_sessions(&self) -> Result<HashSet<SessionId>> {
        let sql = "SELECT id FROM streams WHERE arrival NOTNULL";
        self.shared.database.read(|connection| connection.column(sql, [])).map(HashSet::from_iter)
    }

    /// One page of sessions, leaving out expired ones and delegated runs.
    pub fn list(&self, query: &ListQuery) -> Result<SessionPage> {
        self.update_masks();
        self.view(|view| {
            let mut condition = view.sessions_matching(&query.only)?;
            query.narrow(&mut condition)?;
            // One row more than the page holds shows whether there is a next page.
            let limit = condition.bind(i64::try_from(query.limit).unwrap_or(i64::MAX).saturating_add(1));
            let order = format!("ORDER BY last_activity_at DESC, key DESC LIMIT {limit}");
            let mut rows: Vec<(Key, Millis)> =
                condition.select(view, "SELECT key, last_activity_at FROM sessions", &order, |row| {
                    Ok(row.try_into()?)
                })?;
            let has_more = rows.len() > query.limit;
            rows.truncate(query.limit);

            let last = rows.last().filter(|_| has_more);
            Ok(SessionPage {
                sessions: rows.iter().map(|&(key, _)| view.session(key)).collect::<Result<_>>()?,
                next_cursor: last
                    .map(|(key, activity)| Cursor(Position::List { activity: activity.0, key: key.0 })),
            })
        })
    }

    /// The directories that have sessions, with how many each has.
    pub fn workspaces(&self) -> Result<Vec<(Workspace, u64)>> {
        self.view(|view| {
            view.listed_sessions()?.select(
                view,
                "SELECT workspace, worktree, repository, count(*), max(last_activity_at) AS latest FROM sessions",
                "GROUP BY workspace ORDER BY latest DESC",
                |row| Ok((columns::workspace_at(row, 0)?, row.get(3)?)),
            )
        })
    }
}

impl ListQuery {
    /// Adds the query's workspace, text and cursor to a condition on the table `sessions`.
    fn narrow(&self, condition: &mut Condition) -> Result<()> {
        if let Some(workspace) = &self.workspace {
            self.scope.narrow(workspace, condition);
        }
        if let Some(text) = self.text.as_deref().filter(|text| !text.is_empty()) {
            let text = condition.bind(text::fold_case(checked_query(text)?));
            let columns = ["id", "title", "first_prompt", "last_prompt", "workspace"];
            condition.and(columns.map(|column| format!("instr(fold_case({column}), {text})")).join(" OR "));
        }
        match self.before {
            None => {}
            Some(Cursor(Position::List { activity, key })) => {
                let activity = condition.bind(activity);
                let key = condition.bind(key);
                condition.and(format!("(last_activity_at, key) < ({activity}, {key})"));
            }
            Some(_) => {
                return Err(Error::Invalid(InvalidInput::NotAListCursor));
            }
        }
        Ok(())
    }
}

pub(in crate::store) fn checked_query(query: &str) -> Result<&str> {
    if query.len() > MAX_QUERY_BYTES {
        return Err(Error::TooLarge { what: "the query", limit: "4 KiB" });
    }
    Ok(query)
}
