//! The statements that copy a session's rows.

use std::collections::VecDeque;

use rusqlite::Connection;

use crate::model::error::Result;
use crate::store::db::columns::Key;
use crate::store::db::queries::Queries;
use crate::sys::ranges::Range;

/// About how many bytes one transaction copies, and how many are added to each record's size for its other rows.
const STEP_BYTES: i64 = 8 << 20;
const ITEM_BYTES: i64 = 128;

/// The statements that copy a range of items. `?1` and `?2` are its first and last row id, and `?3` is what to add to
/// a row id to get its copy's.
const COPIES: [&str; 7] = [
    "INSERT INTO items SELECT id + ?3, role, created_at, record FROM items WHERE id BETWEEN ?1 AND ?2",
    "INSERT INTO contexts SELECT id + ?3, record FROM contexts WHERE id BETWEEN ?1 AND ?2",
    "INSERT OR IGNORE INTO facts SELECT id + ?3, uid, source_id, moves, anchor, provenance, tool, result, failed, is_typed_by_user, NULL
     FROM facts WHERE id BETWEEN ?1 AND ?2",
    "INSERT OR IGNORE INTO touched_files SELECT call + ?3, path, is_changed FROM touched_files WHERE call BETWEEN ?1 AND ?2",
    "INSERT OR IGNORE INTO provenances SELECT id + ?3, agent, provider, model, branch FROM provenances
     WHERE id IN (SELECT (?1 >> 24 << 24) + provenance FROM facts WHERE id BETWEEN ?1 AND ?2)",
    "INSERT OR IGNORE INTO tools_used
     SELECT DISTINCT ?1 + ?3 >> 24, tool FROM facts WHERE id BETWEEN ?1 AND ?2 AND tool NOTNULL",
    "UPDATE sessions SET turns = turns + (SELECT count(*) FROM facts WHERE id BETWEEN ?1 AND ?2 AND is_typed_by_user),
         bytes = bytes + (SELECT total(length(record)) FROM contexts WHERE id BETWEEN ?1 AND ?2)
     WHERE key = ?1 + ?3 >> 24",
];

#[derive(Clone, Copy)]
pub(super) struct RowCopier {
    pub(super) original: Key,
    pub(super) copy: Key,
}

impl RowCopier {
    /// Takes one transaction's worth of the original's rows from `left`, and copies them. Returns whether any are
    /// left.
    pub(super) fn copy_some_items(
        self,
        transaction: &Connection,
        left: &mut VecDeque<Range>,
    ) -> Result<bool> {
        let mut sizes =
            transaction.prepare_cached("SELECT id, length(record) FROM items WHERE id BETWEEN ? AND ?")?;
        let mut room = STEP_BYTES;
        let mut bytes = 0;
        while room > 0
            && let Some((first, mut last)) = left.pop_front().map(Range::into_inner)
        {
            for item in sizes.query_map((first, last), |item| <(i64, i64)>::try_from(item))? {
                let (row, size) = item?;
                room -= size + ITEM_BYTES;
                bytes += size;
                if room <= 0 && row < last {
                    left.push_front(row + 1..=last);
                    last = row;
                    break;
                }
            }
            let distance = self.copy.row(0) - self.original.row(0);
            COPIES.iter().try_for_each(|sql| transaction.run(sql, (first, last, distance)).map(drop))?;
        }
        transaction.run("UPDATE sessions SET bytes = bytes + ? WHERE key = ?", (bytes, self.copy))?;
        Ok(!left.is_empty())
    }

    pub(super) fn copy_attachments(self, transaction: &Connection) -> Result<()> {
        let sql = "INSERT INTO attachments SELECT ?, name, record, 0 FROM attachments WHERE session = ?";
        transaction.run(sql, (self.copy, self.original)).map(drop)
    }

    /// Records that the copy uses every payload that the original does.
    pub(super) fn share_payloads(self, transaction: &Connection) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO payload_uses SELECT ?, sha256 FROM payload_uses WHERE session = ?";
        transaction.run(sql, (self.copy, self.original)).map(drop)
    }

    /// Gives the copy its original's workspace, host state, times and pin, and adds its attachments and payloads to
    /// its size.
    pub(super) fn complete_row(self, transaction: &Connection) -> Result<()> {
        let sql = "UPDATE sessions SET (workspace, worktree, repository, host_state, first_message_at, last_message_at) = (
                           SELECT workspace, worktree, repository, host_state, first_message_at, last_message_at
                           FROM sessions WHERE key = ?2
                       ),
                       pinned = (SELECT pinned FROM sessions WHERE key = (SELECT root FROM sessions WHERE key = ?2)),
                       bytes = bytes + (SELECT total(length(record)) FROM attachments WHERE session = ?1)
                       + (SELECT total(file_bytes) FROM payload_uses JOIN payloads USING (sha256) WHERE session = ?1)
                   WHERE key = ?1";
        transaction.run(sql, (self.copy, self.original)).map(drop)
    }
}
