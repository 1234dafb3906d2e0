//! Work over every item, in short transactions that each record how far it has come.
//!
//! Other processes go on using the store meanwhile. If this one dies, the next to open it goes on.

use rusqlite::Connection;

use crate::codec::record;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::time::Millis;
use crate::store::Store;
use crate::store::db::columns::{self, Key};
use crate::store::db::database::Queries;
use crate::store::db::patience::Lock;
use crate::store::search::{self, IndexText};

const LOCK: &str = "backfill.lock";
/// About how much text one transaction indexes, and the most items that it looks at.
const INDEX_STEP_BYTES: usize = 2 << 20;
const INDEX_STEP_ITEMS: usize = 4000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Job {
    /// Gives facts to the items that have none.
    Facts,
    /// Enters every item in the search index.
    Index,
}

impl Job {
    fn name(self) -> &'static str {
        match self {
            Self::Facts => "facts",
            Self::Index => "index",
        }
    }

    /// Records that all is done before row `next`.
    pub(super) fn advance(self, transaction: &Connection, next: i64) -> Result<()> {
        transaction.run("REPLACE INTO backfills (job, next) VALUES (?, ?)", (self.name(), next)).map(drop)
    }

    /// The row to go on from, unless it is done.
    pub(super) fn next(self, connection: &Connection) -> Result<Option<i64>> {
        Ok(connection.column("SELECT next FROM backfills WHERE job = ?", [self.name()])?.pop())
    }
}

impl Store {
    /// Migrates an older format and finishes any backfill, unless another process is at that.
    ///
    /// A backup is left as it is. So is a store that cannot be written now, which still reads.
    pub(in crate::store) fn upgrade(&self, progress: impl FnMut(u64, u64)) -> Result<()> {
        let sql = "SELECT EXISTS (SELECT 1 FROM backfills, store WHERE NOT is_backup)";
        let work = || {
            let is_due = self.shared.database.read(|connection| connection.value(sql, []))?;
            let lock = self.folder().filter(|_| is_due).map(|folder| Lock::if_free(&folder.join(LOCK)));
            let Some(_only_one) = lock.transpose()?.flatten() else { return Ok(()) };
            self.write(|_| Ok(()))?;
            self.run_backfills(progress)
        };
        work().or_else(|error: Error| match error.kind() {
            ErrorKind::StorageFull | ErrorKind::PermissionDenied | ErrorKind::Busy | ErrorKind::Damaged => {
                Ok(())
            }
            _ => Err(error),
        })
    }

    /// Builds the search index afresh, gives facts to any item that lacks them, and removes stray files.
    ///
    /// No history is deleted. Other processes go on writing, but find less until it is done.
    pub fn repair(&self, progress: impl FnMut(u64, u64)) -> Result<()> {
        let only_one = self
            .folder()
            .map(|folder| self.patience.lock(&folder.join(LOCK), "upgrading or repairing the store"));
        let _only_one = only_one.transpose()?;
        self.write(|transaction| {
            search::clear(transaction)?;
            [Job::Facts, Job::Index].iter().try_for_each(|job| job.advance(transaction, 0))
        })?;
        self.run_backfills(progress)?;
        self.tidy()
    }

    fn run_backfills(&self, mut progress: impl FnMut(u64, u64)) -> Result<()> {
        for job in [Job::Facts, Job::Index] {
            let Some(next) = self.shared.database.read(|connection| job.next(connection))? else { continue };
            let sql = "SELECT key, last_item FROM sessions WHERE stage != 'deleted' ORDER BY key";
            let mut sizes: Vec<(Key, u64)> =
                self.shared.database.read(|connection| connection.all(sql, [], |row| Ok(row.try_into()?)))?;
            // Each size becomes the count of the items before its session.
            let total =
                sizes.iter_mut().fold(0, |before, (_, size)| before + std::mem::replace(size, before));
            let mut reached = |row: i64| {
                let before = sizes
                    .get(sizes.partition_point(|&(key, _)| key < Key::of_row(row)))
                    .map_or(total, |size| size.1);
                progress((before + u64::from(columns::number_of_row(row))).min(total), total);
            };
            reached(next);
            match job {
                Job::Facts => self.fill_facts(next, &mut reached)?,
                Job::Index => self.fill_index(next, &mut reached)?,
            }
            self.write(|transaction| transaction.run("DELETE FROM backfills WHERE job = ?", [job.name()]))?;
        }
        Ok(())
    }

    /// Each step reads under the write lock, so that it cannot index what a redaction has just replaced.
    fn fill_index(&self, mut next: i64, reached: &mut impl FnMut(i64)) -> Result<()> {
        while let Some(after) = self.write(|transaction| self.index_some(transaction, next))? {
            next = after;
            reached(next);
        }
        Ok(())
    }

    fn index_some(&self, transaction: &Connection, first: i64) -> Result<Option<i64>> {
        let sql = "SELECT items.id, role, items.created_at, record FROM items CROSS JOIN sessions ON key = items.id >> 24
                   WHERE items.id >= ? AND stage != 'deleted' AND parent IS NULL ORDER BY items.id LIMIT ?";
        let (mut statement, mut entries, mut bytes, mut last) =
            (transaction.prepare_cached(sql)?, Vec::new(), 0, None);
        let mut rows = statement.query((first, INDEX_STEP_ITEMS))?;
        while bytes < INDEX_STEP_BYTES
            && let Some(row) = rows.next()?
        {
            let (id, role, created_at, record): (i64, i64, Millis, Vec<u8>) = row.try_into()?;
            last = Some(id);
            let Some(message) =
                columns::role_from(role).and_then(|role| record::unpack(&record, role, created_at))
            else {
                continue;
            };
            let text = IndexText::of(&message, || self.chunks(&message.content))?;
            bytes += text.as_ref().map_or(0, IndexText::bytes);
            entries.extend(text.and_then(IndexText::into_entry).map(|entry| (id, entry)));
        }
        drop(rows);
        let Some(last) = last else { return Ok(None) };
        Job::Index.advance(transaction, last + 1)?;
        // Items that were written since the index was cleared have their entries already.
        search::remove(transaction, first.max(1)..=last)?;
        entries.iter().try_for_each(|(id, entry)| search::add(transaction, *id, entry))?;
        Ok(Some(last + 1))
    }
}
