//! The commits and pull requests that sessions made, as their commands and outputs tell.

use jiff::Timestamp;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::changes::{ItemPlace, Lineages, Within};
use crate::model::error::Result;
use crate::model::git_mentions;
use crate::model::id::{Anchor, SessionId};
use crate::model::time::Millis;
use crate::model::workspace::Workspace;
use crate::store::Store;
use crate::store::db::queries::Queries;
use crate::store::read::records;
use crate::store::view::View;

/// Each commit with the row of its call. One that Git printed nothing of counts if its call succeeded.
pub(super) const COMMITS: &str = "
    SELECT command.item AS call, (command.item >> 24 << 24) + f.result AS result, printed.name AS hash, printed.branch,
           coalesce(printed.subject, command.subject) AS subject
    FROM main.git_mentions AS command CROSS JOIN main.facts AS f ON f.id = command.item
    LEFT JOIN main.git_mentions AS printed ON printed.item = (command.item >> 24 << 24) + f.result AND printed.kind = 'commit'
    WHERE command.kind = 'commit_command'
      AND iif(printed.item NOTNULL, command.name = '0', f.failed IS FALSE AND command.subject NOTNULL)";
/// Each pull request with the row of the call that opened it, or of the notice that links it.
const PULL_REQUESTS: &str = "
    SELECT command.item, printed.name AS url, command.branch AS base
    FROM git_mentions AS command CROSS JOIN facts AS f ON f.id = command.item
    CROSS JOIN git_mentions AS printed ON printed.item = (command.item >> 24 << 24) + f.result AND printed.kind = 'pull_request'
    WHERE command.kind = 'pull_request_command'
    UNION ALL SELECT item, name, NULL FROM git_mentions WHERE kind = 'pull_request_link'";
const ALL_ROWS: (i64, i64) = (0, i64::MAX);

/// A commit that a session made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SessionCommit {
    /// The start of its hash as Git printed it, if Git did. An amend or a rebase may have replaced the commit since.
    pub hash: Option<String>,
    /// The first line of its message.
    pub subject: String,
    /// The branch that it was made on, if that is known.
    pub branch: Option<String>,
    /// When the call was made.
    pub created_at: Timestamp,
    /// The anchor of the call.
    pub anchor: Anchor,
}

/// A pull request that a session opened, or that its agent linked it to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PullRequest {
    /// Its number.
    pub number: u32,
    /// Its address.
    pub url: String,
    /// The branch that the session was on, if that is known.
    pub branch: Option<String>,
    /// The branch that it is to be merged into, if the session named one.
    pub base: Option<String>,
    /// When the session opened or linked it.
    pub created_at: Timestamp,
}

/// A commit or a pull request with the item that tells of it. Its texts are not masked.
pub(crate) struct Recorded<T> {
    pub(crate) what: T,
    pub(crate) place: ItemPlace,
    pub(crate) workspace: Workspace,
    /// When the call had its result.
    pub(crate) finished_at: Timestamp,
}

impl Store {
    /// The commits that a session and its delegated runs made, oldest first.
    pub fn commits(&self, id: SessionId) -> Result<Vec<SessionCommit>> {
        let mut commits = Vec::new();
        self.view(|view| {
            for rows in view.family(id)? {
                let recorded = view.commits_among(rows.key.rows().into_inner(), None, |_| true)?;
                commits.extend(recorded.into_iter().map(|it| it.what));
            }
            Ok(())
        })?;
        if !commits.is_empty() {
            self.update_masks();
        }
        commits.sort_by_key(|commit| commit.created_at);
        let masked = |commit: SessionCommit| SessionCommit { subject: self.masked(commit.subject), ..commit };
        Ok(commits.into_iter().map(masked).collect())
    }

    /// The pull requests that a session and its delegated runs opened or were linked to, oldest first.
    pub fn pull_requests(&self, id: SessionId) -> Result<Vec<PullRequest>> {
        let mut all = Vec::new();
        self.view(|view| {
            for rows in view.family(id)? {
                all.extend(
                    view.pull_requests_among(rows.key.rows().into_inner(), None)?
                        .into_iter()
                        .map(|it| it.what),
                );
            }
            Ok(())
        })?;
        all.sort_by_key(|pull_request| pull_request.created_at);
        let mut seen = FxHashSet::default();
        all.retain(|pull_request| seen.insert(pull_request.url.clone()));
        Ok(all)
    }

    /// The commits of all sessions that `is_wanted`, given their hashes and subjects.
    pub(crate) fn recorded_commits(
        &self,
        within: Within,
        is_wanted: impl Fn(&SessionCommit) -> bool,
    ) -> Result<Vec<Recorded<SessionCommit>>> {
        self.view(|view| view.commits_among(ALL_ROWS, within, &is_wanted))
    }

    pub(crate) fn recorded_pull_requests(&self, within: Within) -> Result<Vec<Recorded<PullRequest>>> {
        self.view(|view| view.pull_requests_among(ALL_ROWS, within))
    }

    /// The listed session that another agent, or raw, knows by exactly this id.
    pub(crate) fn session_known_as(&self, name: &str, within: Within) -> Result<Option<SessionId>> {
        let sql = "SELECT key << 24 FROM sessions WHERE id = ?1 UNION ALL SELECT session << 24 FROM origins WHERE name = nullif(?1, '')";
        self.view(|view| {
            let mut lineages = Lineages::new(view, within);
            for row in view.column(sql, [name])? {
                if let Some(lineage) = lineages.of(row)? {
                    return Ok(Some(lineage.root.id));
                }
            }
            Ok(None)
        })
    }

    /// The id by which `agent` knows a session.
    pub(crate) fn name_in(&self, agent: &str, id: SessionId) -> Result<String> {
        let sql = "SELECT name FROM origins WHERE session = ? AND source = ? ORDER BY rowid LIMIT 1";
        self.view(|view| {
            Ok(view.column(sql, (view.key(id)?, agent))?.pop().unwrap_or_else(|| id.to_string()))
        })
    }
}

impl View<'_> {
    pub(super) fn commits_among(
        &self,
        rows: (i64, i64),
        within: Within,
        is_wanted: impl Fn(&SessionCommit) -> bool,
    ) -> Result<Vec<Recorded<SessionCommit>>> {
        let sql = format!(
            "SELECT call, hash, coalesce(subject, ''), coalesce(c.branch, p.branch), i.created_at, f.anchor, substr(record, 1, 4),
                    coalesce((SELECT created_at FROM items WHERE id = c.result), i.created_at), uid
             FROM ({COMMITS}) AS c CROSS JOIN items AS i ON i.id = call CROSS JOIN facts AS f ON f.id = call
             LEFT JOIN provenances AS p ON p.id = (call >> 24 << 24) + provenance WHERE call BETWEEN ? AND ? ORDER BY call"
        );
        let mut lineages = Lineages::new(self, within);
        let mut seen = FxHashSet::<(i64, Timestamp, Option<String>, String)>::default();
        let commits = self.all(&sql, rows, |row| {
            let call = row.get(0)?;
            let what = SessionCommit {
                hash: row.get(1)?,
                subject: row.get(2)?,
                branch: row.get(3)?,
                created_at: row.get::<_, Millis>(4)?.into(),
                anchor: records::anchor_of(call, row.get(5)?, &row.get::<_, Vec<u8>>(6)?),
            };
            if !is_wanted(&what) {
                return Ok(None);
            }
            let Some(lineage) = lineages.of(call)? else { return Ok(None) };
            // A fork repeats a call of an older session.
            let is_first =
                seen.insert((row.get(8)?, what.created_at, what.hash.clone(), what.subject.clone()));
            let (workspace, finished_at) = (lineage.root.workspace.clone(), row.get::<_, Millis>(7)?.into());
            Ok(is_first.then(|| Recorded { what, place: lineage.place_of(call), workspace, finished_at }))
        })?;
        Ok(commits.into_iter().flatten().collect())
    }

    pub(super) fn pull_requests_among(
        &self,
        rows: (i64, i64),
        within: Within,
    ) -> Result<Vec<Recorded<PullRequest>>> {
        let sql = format!(
            "SELECT item, url, branch, base, created_at, uid FROM ({PULL_REQUESTS}) CROSS JOIN items AS i ON i.id = item
             CROSS JOIN facts AS f ON f.id = item LEFT JOIN provenances AS p ON p.id = (item >> 24 << 24) + provenance
             WHERE item BETWEEN ? AND ? ORDER BY item"
        );
        let mut lineages = Lineages::new(self, within);
        let mut seen = FxHashSet::default();
        let found = self.all(&sql, rows, |row| {
            let (item, url, branch, base, created_at, uid): (i64, String, _, _, Millis, i64) =
                row.try_into()?;
            let Some((_, number)) = git_mentions::pull_request_parts(&url) else { return Ok(None) };
            let Some(lineage) = lineages.of(item)?.filter(|_| seen.insert((uid, created_at, number))) else {
                return Ok(None);
            };
            let what = PullRequest { number, url, branch, base, created_at: created_at.into() };
            let workspace = lineage.root.workspace.clone();
            Ok(Some(Recorded {
                finished_at: what.created_at,
                what,
                place: lineage.place_of(item),
                workspace,
            }))
        })?;
        Ok(found.into_iter().flatten().collect())
    }
}
