//! Deleting sessions. One commit marks them as deleted, which hides them, and later short commits remove their rows.

use rusqlite::Connection;

use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::turn::RunState;
use crate::store::db::columns::Key;
use crate::store::db::queries::Queries;
use crate::store::search::index;
use crate::store::view::{self, Member};
use crate::store::{Store, payload};

/// The most items that one transaction removes, so that other writers never wait long.
const ITEMS_PER_STEP: usize = 2000;

/// What to do about a delegated run that is starting or running, though no process holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unfinished {
    /// Fail with [`Error::ChildRunning`].
    Refuse,
    /// Assume that a crash left the run in that state, and delete it too.
    Delete,
}

/// Why a session is removed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::store) enum Removal {
    Deletion(Unfinished),
    Expiry,
}

impl Store {
    /// Marks a session and its runs as deleted, and leaves their tombstones. The caller must hold the session's
    /// claim.
    ///
    /// Their rows stay until [`remove_some_deleted_rows`] removes them.
    pub(in crate::store) fn mark_deleted(
        &self,
        transaction: &Connection,
        key: Key,
        id: SessionId,
        removal: Removal,
    ) -> Result<()> {
        let family = view::family(transaction, key)?;
        for &Member { id: child, run_state, .. } in family.iter().skip(1) {
            // The claim is taken only to fail with `Busy` if a process has the run open.
            self.shared.claims.take(child)?;
            if removal == Removal::Deletion(Unfinished::Refuse)
                && matches!(run_state, Some(RunState::Starting | RunState::Running))
            {
                return Err(Error::ChildRunning { id, child });
            }
        }
        for Member { key: member, id, is_building, .. } in family {
            transaction.run("UPDATE sessions SET stage = 'deleted', id = NULL WHERE key = ?", [member])?;
            if !is_building {
                let sql = "REPLACE INTO tombstones (id, has_expired, was_imported, changed, as_of)
                           SELECT ?1, ?2, source NOTNULL, changed, max(last_activity_at, kept_at)
                           FROM sessions WHERE key = ?3";
                transaction.run(sql, (id, removal == Removal::Expiry, member))?;
            }
            payload::release_all(transaction, member)?;
        }
        Ok(())
    }
}

/// Changes the tombstones of an expired session and its runs into those of a deletion, which a sync passes on.
pub(in crate::store) fn turn_expiry_into_deletion(transaction: &Connection, id: SessionId) -> Result<()> {
    // Only the copies of the remotes' catalogs still say which runs were its own.
    let sql = "WITH RECURSIVE family (id) AS (
                   VALUES (?)
                   UNION SELECT streams.id FROM family JOIN streams
                       ON about_json ->> '$.parent' = family.id
               )
               SELECT id FROM family JOIN tombstones USING (id) WHERE has_expired";
    let family: Vec<SessionId> = transaction.column(sql, [id])?;
    for member in family {
        let change: i64 =
            transaction.value("UPDATE store SET changes = changes + 1 RETURNING changes", [])?;
        transaction
            .run("UPDATE tombstones SET has_expired = FALSE, changed = ? WHERE id = ?", (change, member))?;
    }
    Ok(())
}

/// Removes some rows of deleted sessions. False if there were none left.
pub(in crate::store) fn remove_some_deleted_rows(transaction: &Connection) -> Result<bool> {
    // The first test of `stage` lets SQLite use the partial index `sessions_unfinished`.
    let sql =
        "SELECT key FROM sessions WHERE stage IN ('building', 'deleted') AND stage = 'deleted' LIMIT 100";
    let keys: Vec<Key> = transaction.column(sql, [])?;
    let mut room = ITEMS_PER_STEP;
    let mut emptied = Vec::new();
    for key in &keys {
        let (first, last) = key.rows().into_inner();
        // The newest items go first, as their pages are the likeliest to be at the end of the file.
        let sql = "SELECT id FROM items WHERE id BETWEEN ? AND ? ORDER BY id DESC LIMIT 1 OFFSET ?";
        let start = transaction.column(sql, (first, last, room))?.pop().unwrap_or(first);
        emptied.push(start..=last);
        let removed = transaction.run("DELETE FROM items WHERE id BETWEEN ? AND ?", (start, last))?;
        for sql in [
            "DELETE FROM blocks WHERE id BETWEEN ? AND ?",
            "DELETE FROM nodes WHERE id BETWEEN ? AND ?",
            "DELETE FROM contexts WHERE id BETWEEN ? AND ?",
            "DELETE FROM facts WHERE id BETWEEN ? AND ?",
            "DELETE FROM provenances WHERE id BETWEEN ? AND ?",
            "DELETE FROM touched_files WHERE call BETWEEN ? AND ?",
            "DELETE FROM git_mentions WHERE item BETWEEN ? AND ?",
            "DELETE FROM findings WHERE item BETWEEN ? AND ?",
        ] {
            transaction.run(sql, (start, last))?;
        }
        if start > first {
            break;
        }
        for sql in [
            "DELETE FROM originals WHERE id BETWEEN ? AND ?",
            "DELETE FROM original_pieces WHERE original BETWEEN ? AND ?",
            "DELETE FROM original_findings WHERE original BETWEEN ? AND ?",
        ] {
            transaction.run(sql, (first, last))?;
        }
        transaction.run("DELETE FROM attachments WHERE session = ?", [key])?;
        transaction.run("DELETE FROM tools_used WHERE session = ?", [key])?;
        transaction.run("DELETE FROM scans WHERE session = ?", [key])?;
        transaction.run("DELETE FROM origins WHERE session = ?", [key])?;
        transaction.run("DELETE FROM sessions WHERE key = ?", [key])?;
        room -= removed;
    }
    if !emptied.is_empty() {
        index::remove_many(transaction, &emptied)?;
    }
    Ok(!keys.is_empty())
}
