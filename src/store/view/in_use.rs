//! The ways in which a session is still in use, though it has had no message of its own for the retention period.

use std::fs;
use std::path::Path;

use jiff::Timestamp;

use super::{Member, View, family};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::time::Millis;
use crate::store::db::columns::{self, Key, SET_ASIDE_TOO_LONG};
use crate::store::db::database;
use crate::store::db::queries::Queries;

/// The time of last use of a session that is in use right now, and so has no date for expiry to count from.
pub(in crate::store) const ONGOING: Millis = Millis(i64::MAX);

impl View<'_> {
    /// The unpinned sessions that are past the period by their own messages, but are still in use.
    pub(super) fn overdue_but_in_use(&self) -> Result<Vec<SessionId>> {
        // The last condition is only for speed. It skips the sessions with no run, source or remote that could keep
        // them in use.
        let sql = "SELECT key, id FROM sessions AS this
                   WHERE stage = 'listed' AND NOT pinned AND last_activity_at <= ? AND (
                       EXISTS (SELECT 1 FROM sessions WHERE parent = this.key)
                       OR EXISTS (SELECT 1 FROM origins WHERE session = this.key)
                       OR EXISTS (SELECT 1 FROM remotes CROSS JOIN streams ON remote = remotes.key
                                  WHERE streams.owner = coalesce(this.owner, '') AND streams.id = this.id))";
        let overdue: Vec<(Key, SessionId)> = self.all(sql, [self.cutoff], |row| Ok(row.try_into()?))?;
        let mut in_use = Vec::new();
        for (key, id) in overdue {
            if self.last_use(key)? > self.cutoff {
                in_use.push(id);
            }
        }
        Ok(in_use)
    }

    /// When a session or any of its runs was last used: here, on another machine or in another agent.
    pub(in crate::store) fn last_use(&self, session: Key) -> Result<Millis> {
        let mut latest = Millis(i64::MIN);
        for Member { key, id, last_activity_at: last_message, .. } in family(self, session)? {
            let is_running_run = key != session && self.held()?.contains(&id);
            if is_running_run || self.has_unread_source(key)? {
                return Ok(ONGOING);
            }
            latest = latest.max(last_message).max(self.last_use_on_remotes(key)?);
        }
        Ok(latest)
    }

    /// When a session was last used on any remote, as of the last sync.
    ///
    /// A session with turns that a remote lacks counts as in use, because another machine may have pinned it since.
    fn last_use_on_remotes(&self, key: Key) -> Result<Millis> {
        let sql = "SELECT streams.owner = '' AND sent_item < own_item
                              OR parent ISNULL AND about_json ->> '$.pin.is_pinned' IS TRUE,
                          coalesce(about_json ->> '$.active_at', 0)
                   FROM sessions CROSS JOIN remotes CROSS JOIN streams
                       ON remote = remotes.key AND streams.owner = coalesce(sessions.owner, '') AND streams.id = sessions.id
                   WHERE sessions.key = ? AND about_json NOTNULL";
        let uses = self.all(sql, [key], |row| {
            let (is_ongoing, last_message): (bool, Millis) = row.try_into()?;
            Ok(if is_ongoing { ONGOING } else { last_message })
        })?;
        Ok(uses.into_iter().max().unwrap_or(Millis(i64::MIN)))
    }

    /// Whether another agent has written to the session's transcript since that was last read.
    fn has_unread_source(&self, key: Key) -> Result<bool> {
        // A file that was set aside as too long has not been read, whatever its `read_at` says.
        let sql = "SELECT path, bytes, iif(set_aside IS ?, NULL, read_at)
                   FROM origins JOIN imported_files USING (path) WHERE session = ?";
        let sources: Vec<(Vec<u8>, u64, Option<Millis>)> =
            self.all(sql, (SET_ASIDE_TOO_LONG, key), |row| Ok(row.try_into()?))?;
        Ok(sources
            .into_iter()
            .any(|(path, bytes, read_at)| has_changed(&columns::path_from(path), bytes, read_at)))
    }
}

fn has_changed(source: &Path, bytes_read: u64, read_at: Option<Millis>) -> bool {
    let Ok(metadata) = fs::metadata(source) else { return false };
    let Some(read_at) = read_at else { return true };
    let is_newer = |file: fs::Metadata| {
        let modified_at = file.modified().ok().and_then(|time| Timestamp::try_from(time).ok());
        modified_at.is_some_and(|time| Millis::from(time) > read_at)
    };
    // A source that is a database is written through its WAL.
    metadata.len() != bytes_read
        || is_newer(metadata)
        || fs::metadata(database::beside(source, "-wal")).is_ok_and(is_newer)
}
