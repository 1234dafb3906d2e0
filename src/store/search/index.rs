//! Writing the two FTS5 tables, in the transactions of the items that they index.

use rusqlite::Connection;

use super::document::Document;
use super::entry::Entry;
use super::meaning;
use crate::model::error::{Error, Result};
use crate::store::Store;
use crate::store::db::columns::Key;
use crate::store::db::jobs::Job;
use crate::store::db::queries::Queries;
use crate::sys::ranges::{self, Range};

const TABLES: [&str; 2] = ["search_prose", "search_output"];
/// About how many pages one step of a merge writes. It may read many more, if most of what they hold is deleted.
const MERGE_PAGES: i64 = 100;
/// FTS5's `automerge`, as the schema sets it: a write helps to merge the segments of one size once there are this many.
const AUTOMERGE_SEGMENTS: u32 = 8;

/// Adds each entry under its item's row id.
pub(in crate::store) fn add(transaction: &Connection, mut entries: Vec<(i64, &Entry)>) -> Result<()> {
    if entries.is_empty() {
        return Ok(());
    }
    // FTS5 starts a new segment whenever a row id is lower than the one before.
    entries.sort_by_key(|&(row, _)| row);
    let prose = entries.iter().filter(|(_, entry)| matches!(entry, Entry::Prose { .. }));
    meaning::mark_due(transaction, prose.map(|&(row, _)| row))?;
    or_start_afresh(transaction, || {
        for &(row, entry) in &entries {
            match entry {
                Entry::Prose { prompt, answer, parts } => transaction.run(
                    "INSERT INTO search_prose (rowid, prompt, answer, parts) VALUES (?, ?, ?, ?)",
                    (row, prompt, answer, parts),
                ),
                Entry::Output { terms } => {
                    transaction.run("INSERT INTO search_output (rowid, terms) VALUES (?, ?)", (row, terms))
                }
            }?;
        }
        // FTS5 would write only as the transaction commits, when it is too late to get past damage.
        if entries.iter().any(|(_, entry)| matches!(entry, Entry::Prose { .. })) {
            command(transaction, "search_prose", "flush")?;
        }
        if entries.iter().any(|(_, entry)| matches!(entry, Entry::Output { .. })) {
            command(transaction, "search_output", "flush")?;
        }
        Ok(())
    })
}

/// Takes out the items with these rows, and their vectors. Their terms stay in the file until a merge.
pub(in crate::store) fn remove(transaction: &Connection, rows: &[Range]) -> Result<()> {
    rows.iter().try_for_each(|rows| meaning::remove(transaction, rows))?;
    remove_entries(transaction, rows)
}

/// Like [`remove`], for the many items of a deleted session. FTS5 would at once merge several pages for each of them,
/// and keep other writers waiting for seconds. This leaves that work to [`merge_some`].
pub(in crate::store) fn remove_many(transaction: &Connection, rows: &[Range]) -> Result<()> {
    let set_automerge = |segments: u32| {
        TABLES.iter().try_for_each(|table| {
            let sql = format!("INSERT INTO {table} ({table}, rank) VALUES ('automerge', ?)");
            transaction.run(&sql, [segments]).map(drop)
        })
    };
    set_automerge(0)?;
    remove(transaction, rows)?;
    or_start_afresh(transaction, || {
        TABLES.iter().try_for_each(|table| command(transaction, table, "flush"))
    })?;
    set_automerge(AUTOMERGE_SEGMENTS)
}

/// Like [`remove`], for items that are about to be entered again as they are, and so keep their vectors.
pub(super) fn remove_entries(transaction: &Connection, rows: &[Range]) -> Result<()> {
    or_start_afresh(transaction, || {
        for range in ranges::joined(rows.iter().cloned()) {
            for table in TABLES {
                let sql = format!("DELETE FROM {table} WHERE rowid BETWEEN ? AND ?");
                transaction.run(&sql, (range.start(), range.end()))?;
            }
        }
        Ok(())
    })
}

/// Indexes a session's title as it is now. A run's title is not searched.
pub(in crate::store) fn update_title(transaction: &Connection, key: Key) -> Result<()> {
    let row = key.row(0);
    remove(transaction, &[row..=row])?;
    let sql = "SELECT title FROM sessions WHERE key = ? AND title NOTNULL AND parent ISNULL";
    let Some(title) = transaction.column::<String>(sql, [key])?.pop() else { return Ok(()) };
    add(transaction, vec![(row, &Entry::of(&Document::of_title(&title)))])
}

/// Merges some segments, if they have piled up or much of one is deleted. Returns false once none are due.
pub(in crate::store) fn merge_some(transaction: &Connection) -> Result<bool> {
    merge(transaction, MERGE_PAGES)
}

impl Store {
    /// Rewrites the index in short steps, so that no term of a removed item is left in it.
    pub(in crate::store) fn erase_removed_terms(&self) -> Result<()> {
        // The first round may only complete a merge that began before the removal.
        for _ in 0..2 {
            // A negative number of pages makes FTS5 start a merge of all its segments.
            let mut has_more = self.write(|transaction| merge(transaction, -MERGE_PAGES))?;
            while has_more {
                has_more = self.write(merge_some)?;
            }
        }
        Ok(())
    }
}

/// Empties the index, and records that it must be built again. The next search does that first.
pub(super) fn start_afresh(transaction: &Connection) -> Result<()> {
    TABLES.iter().try_for_each(|table| command(transaction, table, "delete-all"))?;
    Job::Index.advance(transaction, 0)
}

/// The rows of the items and titles that the index has, in order.
pub(in crate::store) fn rows(connection: &Connection) -> Result<Vec<i64>> {
    connection
        .column("SELECT rowid FROM search_prose UNION ALL SELECT rowid FROM search_output ORDER BY 1", [])
}

/// The rows of each table that has no term at all. FTS5's own check passes a table that has lost them all.
pub(in crate::store) fn rows_of_tables_without_terms(connection: &Connection) -> Result<Vec<i64>> {
    let mut rows = Vec::new();
    for table in TABLES {
        let sql = format!("SELECT rowid FROM {table} WHERE NOT EXISTS (SELECT 1 FROM {table}_terms)");
        rows.extend(connection.column::<i64>(&sql, [])?);
    }
    Ok(rows)
}

/// Returns whether there was anything to merge.
fn merge(transaction: &Connection, pages: i64) -> Result<bool> {
    or_start_afresh(transaction, || {
        let mut has_merged = false;
        for table in TABLES {
            // A merge that has nothing to write would not stop until it had read everything.
            if !transaction.value::<bool>(&format!("SELECT EXISTS (SELECT 1 FROM {table})"), [])? {
                command(transaction, table, "delete-all")?;
                continue;
            }
            let before = transaction.total_changes();
            transaction.run(&format!("INSERT INTO {table} ({table}, rank) VALUES ('merge', ?)"), [pages])?;
            // The statement itself counts as one change.
            has_merged |= transaction.total_changes() - before > 1;
        }
        Ok(has_merged)
    })
}

fn command(transaction: &Connection, table: &str, name: &str) -> Result<()> {
    transaction.run(&format!("INSERT INTO {table} ({table}) VALUES (?)"), [name]).map(drop)
}

/// The index can be made again from the items, so damage to it must not keep a message from being saved.
fn or_start_afresh<T: Default>(transaction: &Connection, work: impl FnOnce() -> Result<T>) -> Result<T> {
    match work() {
        Err(Error::DamagedIndex { .. }) => start_afresh(transaction).map(|()| T::default()),
        other => other,
    }
}
