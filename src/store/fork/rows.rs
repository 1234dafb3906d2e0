//! Copying a session's rows.

use std::collections::VecDeque;

use rusqlite::Connection;

use crate::codec::block;
use crate::codec::record::Plain;
use crate::model::error::Result;
use crate::store::db::columns::{self, Key};
use crate::store::db::queries::Queries;
use crate::store::read::records::{self, RecordReader};
use crate::store::write::{blocks, catalog};
use crate::sys::ranges::Range;

/// About how many bytes one transaction copies, and how many are added to each record's size for its other rows.
const STEP_BYTES: usize = 8 << 20;
const ITEM_BYTES: usize = 128;

/// The statements that copy a range of items. `?1` and `?2` are its first and last row id, and `?3` is what to add to
/// a row id to get its copy's.
const COPIES: [&str; 8] = [
    "INSERT INTO items (id, role, created_at, record)
     SELECT id + ?3, role, created_at, record FROM items WHERE id BETWEEN ?1 AND ?2",
    "INSERT INTO contexts (id, record) SELECT id + ?3, record FROM contexts WHERE id BETWEEN ?1 AND ?2",
    "INSERT OR IGNORE INTO facts (id, uid, source_id, moves, anchor, provenance, tool, result, failed, is_typed_by_user)
     SELECT id + ?3, uid, source_id, moves, anchor, provenance, tool, result, failed, is_typed_by_user
     FROM facts WHERE id BETWEEN ?1 AND ?2",
    "INSERT OR IGNORE INTO touched_files (call, path, is_changed)
     SELECT call + ?3, path, is_changed FROM touched_files WHERE call BETWEEN ?1 AND ?2",
    "INSERT OR IGNORE INTO git_mentions (item, kind, name, branch, subject)
     SELECT item + ?3, kind, name, branch, subject FROM git_mentions WHERE item BETWEEN ?1 AND ?2",
    "INSERT OR IGNORE INTO provenances (id, agent, provider, model, branch)
     SELECT id + ?3, agent, provider, model, branch FROM provenances
     WHERE id IN (SELECT (?1 >> 24 << 24) + provenance FROM facts WHERE id BETWEEN ?1 AND ?2)",
    "INSERT OR IGNORE INTO tools_used (session, tool)
     SELECT DISTINCT (?1 + ?3) >> 24, tool FROM facts WHERE id BETWEEN ?1 AND ?2 AND tool NOTNULL",
    "UPDATE sessions SET turns = turns + (SELECT count(*) FROM facts WHERE id BETWEEN ?1 AND ?2 AND is_typed_by_user)
     WHERE key = (?1 + ?3) >> 24",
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
        let mut items = transaction
            .prepare_cached("SELECT id, role, created_at, record FROM items WHERE id BETWEEN ? AND ?")?;
        let distance = self.copy.row(0) - self.original.row(0);
        let mut reader = RecordReader::default();
        let mut from_blocks = Vec::new();
        let mut bytes = 0;
        while bytes < STEP_BYTES
            && let Some((first, mut last)) = left.pop_front().map(Range::into_inner)
        {
            let mut rows = items.query((first, last))?;
            while let Some(item) = rows.next()? {
                let row: i64 = item.get(0)?;
                let record = item.get_ref(3)?.as_bytes().unwrap_or_default();
                let is_in_block = records::block_of(row, record).is_some();
                if is_in_block && let Some(plain) = reader.plain(transaction, item)? {
                    bytes += plain.len();
                    from_blocks.push((columns::number_of_row(row), plain));
                }
                bytes += record.len() + ITEM_BYTES;
                if bytes >= STEP_BYTES && row < last {
                    left.push_front(row + 1..=last);
                    last = row;
                    break;
                }
            }
            drop(rows);
            COPIES.iter().try_for_each(|sql| transaction.run(sql, (first, last, distance)).map(drop))?;
        }
        self.make_blocks(transaction, from_blocks)?;
        Ok(!left.is_empty())
    }

    /// Gives these items blocks of their own, as those of the original also have the text of its other branches.
    fn make_blocks(self, transaction: &Connection, items: Vec<(u32, Plain)>) -> Result<()> {
        let numbers = Vec::from_iter(items.iter().map(|&(number, _)| number));
        let (records, packed) = block::pack(items);
        for (number, record) in numbers.into_iter().zip(records) {
            transaction.run("UPDATE items SET record = ? WHERE id = ?", (record, self.copy.row(number)))?;
        }
        packed.iter().try_for_each(|block| blocks::insert(transaction, self.copy, block))
    }

    pub(super) fn copy_attachments(self, transaction: &Connection) -> Result<()> {
        let sql = "INSERT INTO attachments (session, name, record)
                   SELECT ?, name, record FROM attachments WHERE session = ?";
        transaction.run(sql, (self.copy, self.original)).map(drop)
    }

    /// Records that the copy uses every payload that the original does.
    pub(super) fn share_payloads(self, transaction: &Connection) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO payload_uses (session, sha256)
                   SELECT ?, sha256 FROM payload_uses WHERE session = ?";
        transaction.run(sql, (self.copy, self.original)).map(drop)
    }

    /// Gives the copy its original's workspace, host state, times and pin, and works out its size.
    pub(super) fn complete_row(self, transaction: &Connection) -> Result<()> {
        let sql = "UPDATE sessions SET (workspace, worktree, repository, host_state, first_message_at, last_message_at) = (
                           SELECT workspace, worktree, repository, host_state, first_message_at, last_message_at
                           FROM sessions WHERE key = ?2
                       ),
                       pinned = (SELECT pinned FROM sessions WHERE key = (SELECT root FROM sessions WHERE key = ?2))
                   WHERE key = ?1";
        transaction.run(sql, (self.copy, self.original))?;
        catalog::measure(transaction, self.copy)
    }
}
