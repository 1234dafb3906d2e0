//! Bringing an earlier backup up to date in one transaction, which writes only the rows that differ.
//!
//! A backup has its store's keys, so rows are compared where they lie. It keeps an index of its own.

use std::collections::VecDeque;

use rusqlite::{Connection, TransactionBehavior};

use crate::model::content::Sha256Sum;
use crate::model::error::{Error, Result};
use crate::store::Store;
use crate::store::db::columns::Key;
use crate::store::db::database::{self, Queries};
use crate::store::search::index;
use crate::sys::ranges::{self, Range};

/// The tables that are too large to compare whole, with what selects the rows of session `?1`.
const BY_SESSION: [(&str, &str); 6] = [
    ("nodes", "id BETWEEN ?1 << 24 AND (?1 + 1 << 24) - 1"),
    ("facts", "id BETWEEN ?1 << 24 AND (?1 + 1 << 24) - 1"),
    ("contexts", "id BETWEEN ?1 << 24 AND (?1 + 1 << 24) - 1"),
    ("provenances", "id BETWEEN ?1 << 24 AND (?1 + 1 << 24) - 1"),
    ("touched_files", "call BETWEEN ?1 << 24 AND (?1 + 1 << 24) - 1"),
    ("attachments", "session = ?1"),
];
/// Those that are dealt with in another way, or are each store's own.
const APART: [&str; 7] = [
    "items",
    "store",
    "backfills",
    "search_segments",
    "search_blocks",
    "refinery_schema_history",
    "sqlite_sequence",
];

impl Store {
    /// Makes this backup equal to one snapshot of `source`. `also` runs in the same transaction, and is given
    /// the payloads that are wanted.
    pub(super) fn mirror(
        &self,
        source: &Self,
        also: impl FnOnce(&Connection, &[Sha256Sum]) -> Result<()>,
    ) -> Result<()> {
        self.shared.database.connect(|connection| {
            connection
                .run("ATTACH ? AS source", [database::uri(source.shared.database.path(), "mode=ro")])?;
            connection.execute_batch("PRAGMA main.synchronous = FULL")?;
            let mirrored = self.mirror_attached(connection, also);
            connection.execute_batch("DETACH source")?;
            mirrored
        })
    }

    fn mirror_attached(
        &self,
        connection: &mut Connection,
        also: impl FnOnce(&Connection, &[Sha256Sum]) -> Result<()>,
    ) -> Result<()> {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let since = last_copied(&transaction)?;
        let is_redacted: bool = transaction.value(
            "SELECT (SELECT count(*) FROM source.fingerprints) != count(*) FROM main.fingerprints",
            [],
        )?;
        // A redaction rewrites some rows without putting their session in the feed, and so does an upgrade.
        let sql = "SELECT key FROM main.sessions AS old FULL JOIN source.sessions AS new USING (key)
                   WHERE old.changed IS NOT new.changed OR new.stage != old.stage OR ? OR EXISTS (SELECT 1 FROM main.backfills)";
        let changed: Vec<Key> = transaction.column(sql, [is_redacted])?;

        let (mut removed, mut added) = (Vec::new(), Vec::new());
        for &key in &changed {
            mirror_items(&transaction, key, since, &mut removed, &mut added)?;
        }
        for table in
            transaction.column::<String>("SELECT name FROM main.sqlite_schema WHERE type = 'table'", [])?
        {
            match BY_SESSION.iter().find(|(name, _)| *name == table) {
                Some((_, rows)) => mirror_rows(&transaction, &table, rows, &changed)?,
                None if APART.contains(&table.as_str()) => {}
                None => mirror_rows(&transaction, &table, "?1 NOTNULL", &[Key(0)])?,
            }
        }
        let sql = "UPDATE main.store SET owes_vacuum = owes_vacuum OR ?, (retention_days, changes, copied_changes, seen_at, doubted_at) =
                       (SELECT retention_days, changes, changes, seen_at, doubted_at FROM source.store)";
        transaction.run(sql, [is_redacted])?;
        also(&transaction, &transaction.column("SELECT sha256 FROM main.payloads WHERE NOT unused", [])?)?;

        index::remove(&transaction, &removed)?;
        let mut left = VecDeque::from(ranges::joined(added));
        while !left.is_empty() {
            self.index_some(&transaction, &mut left).and_then(|()| index::settle(&transaction))?;
        }
        Ok(transaction.commit()?)
    }
}

/// The source's count of changes at the last backup, if going on from there loses nothing.
fn last_copied(transaction: &Connection) -> Result<i64> {
    let refuse_if = |sql: &str, reason| {
        if transaction.value(sql, [])? { Err(Error::Conflict { reason }) } else { Ok(()) }
    };
    refuse_if(
        "SELECT old.copied_changes > new.changes FROM main.store AS old, source.store AS new",
        "the backup there is newer than this store",
    )?;
    refuse_if(
        "SELECT EXISTS (SELECT 1 FROM main.sessions, main.store WHERE changed > copied_changes AND stage IN ('listed', 'child'))",
        "the backup there has been written to since it was made",
    )?;
    refuse_if("SELECT EXISTS (SELECT 1 FROM source.backfills)", "the store is being upgraded or repaired")?;
    transaction.value("SELECT copied_changes FROM main.store", [])
}

/// An item is replaced only if the source has rewritten it on purpose, so damage there does not spread.
fn mirror_items(
    transaction: &Connection,
    key: Key,
    since: i64,
    removed: &mut Vec<Range>,
    added: &mut Vec<Range>,
) -> Result<()> {
    let (first, last) = key.rows().into_inner();
    let sql = "DELETE FROM main.items WHERE id BETWEEN ?1 AND ?2 AND (
                   NOT EXISTS (SELECT 1 FROM source.sessions WHERE key = ?3 AND stage != 'deleted')
                   OR id IN (SELECT id FROM source.facts WHERE id BETWEEN ?1 AND ?2 AND revised > ?4)
               ) RETURNING id";
    let rows = |ids: Vec<i64>| ranges::joined(ids.into_iter().map(|id| id..=id));
    removed.extend(rows(transaction.column(sql, (first, last, key, since))?));
    let sql = "INSERT OR IGNORE INTO main.items SELECT * FROM source.items
               WHERE id BETWEEN ? AND ? AND EXISTS (SELECT 1 FROM source.sessions WHERE key = ? AND stage != 'deleted')
               RETURNING id";
    added.extend(rows(transaction.column(sql, (first, last, key))?));
    Ok(())
}

fn mirror_rows(transaction: &Connection, table: &str, rows: &str, keys: &[Key]) -> Result<()> {
    let columns: Vec<String> =
        transaction.column("SELECT name FROM pragma_table_info(?, 'main')", [table])?;
    let is_same =
        Vec::from_iter(columns.iter().map(|column| format!("new.{column} IS old.{column}"))).join(" AND ");
    let columns = columns.join(", ");
    let statements = [
        format!(
            "DELETE FROM main.{table} AS old WHERE {rows} AND NOT EXISTS (SELECT 1 FROM source.{table} AS new WHERE {is_same})"
        ),
        format!(
            "INSERT OR IGNORE INTO main.{table} ({columns}) SELECT {columns} FROM source.{table} WHERE {rows}"
        ),
    ];
    keys.iter()
        .try_for_each(|key| statements.iter().try_for_each(|sql| transaction.run(sql, [key]).map(drop)))
}
