//! Work over every item, in short transactions that each record how far it has come.
//!
//! Other processes go on using the store meanwhile. If this one dies, the next to open it goes on.

use std::collections::VecDeque;
use std::ops::ControlFlow;

use rusqlite::Connection;

use crate::model::error::{Error, ErrorKind, Result};
use crate::store::Store;
use crate::store::db::columns::{self, Key};
use crate::store::db::database::{CommitMode, Queries};
use crate::store::db::jobs::Job;
use crate::store::db::old_index;
use crate::store::db::wait::Lock;
use crate::store::search::Document;
use crate::store::search::index::{self, Segment};
use crate::sys::ranges::Range;

const LOCK: &str = "backfill.lock";
/// About how much text one transaction indexes, and what an item counts for beside its text.
const INDEX_STEP_BYTES: usize = 4 << 20;
const ITEM_BYTES: usize = 256;

impl Store {
    /// Migrates an older format and finishes any backfill, unless another process is at that.
    ///
    /// A backup is left as it is. So is a store that cannot be written now, which still reads.
    pub(in crate::store) fn upgrade(&self, progress: impl FnMut(u64, u64)) -> Result<()> {
        let sql = "SELECT NOT is_backup AND (? OR EXISTS (SELECT 1 FROM backfills)) FROM store";
        let work = || {
            let is_outdated = self.is_outdated()?;
            let is_due = self.shared.database.read(|connection| connection.value(sql, [is_outdated]))?;
            let lock = self.folder().filter(|_| is_due).map(|folder| Lock::if_free(&folder.join(LOCK)));
            let Some(_only_one) = lock.transpose()?.flatten() else { return Ok(()) };
            self.write(|_| Ok(()))?;
            self.run_backfills(progress)?;
            self.shrink()
        };
        work().or_else(|error: Error| match error.kind() {
            ErrorKind::StorageFull | ErrorKind::PermissionDenied | ErrorKind::Busy | ErrorKind::Damaged => {
                Ok(())
            }
            _ => Err(error),
        })
    }

    /// Builds the search index and the totals of usage afresh, gives facts to any item that lacks them, and removes stray files.
    ///
    /// No history is deleted. Other processes go on writing, and search more slowly until it is done.
    pub fn repair(&self, progress: impl FnMut(u64, u64)) -> Result<()> {
        let only_one = self
            .folder()
            .map(|folder| self.wait_policy.lock(&folder.join(LOCK), "upgrading or repairing the store"));
        let _only_one = only_one.transpose()?;
        self.write(|transaction| {
            Job::UsageIndex.advance(transaction, i64::MIN)?;
            [Job::Usage, Job::Facts, Job::Index].iter().try_for_each(|job| job.advance(transaction, 0))
        })?;
        while self.write(index::drop_some)? {}
        self.run_backfills(progress)?;
        self.tidy()
    }

    fn run_backfills(&self, mut progress: impl FnMut(u64, u64)) -> Result<()> {
        while self.write(old_index::drop_some)? {}
        self.sum_usage()?;
        let sql = "SELECT key, last_item FROM sessions WHERE stage != 'deleted' ORDER BY key";
        let mut sizes: Vec<(Key, u64)> =
            self.shared.database.read(|connection| connection.all(sql, [], |row| Ok(row.try_into()?)))?;
        // Each size becomes the count of the items before its session.
        let items = sizes.iter_mut().fold(0, |before, (_, size)| before + std::mem::replace(size, before));
        let jobs = [Job::Facts, Job::Index];
        for (earlier, job) in (0..).zip(jobs) {
            let Some(next) = self.shared.database.read(|connection| job.next(connection))? else { continue };
            let mut reached = |row: i64| {
                let before = sizes
                    .get(sizes.partition_point(|&(key, _)| key < Key::of_row(row)))
                    .map_or(items, |size| size.1);
                let done = (before + u64::from(columns::number_of_row(row))).min(items);
                progress(earlier * items + done, jobs.len() as u64 * items);
            };
            reached(next);
            if job == Job::Facts {
                self.fill_facts(next, &mut reached)?;
                self.write(|transaction| job.finish(transaction))?;
            } else {
                self.fill_index(&mut reached)?;
            }
            reached(i64::MAX);
        }
        Ok(())
    }

    /// Where to go on from is read afresh for each step, as damage starts the job again.
    fn fill_index(&self, reached: &mut impl FnMut(i64)) -> Result<()> {
        let step = |transaction: &Connection| {
            let Some(first) = Job::Index.next(transaction)? else { return Ok(None) };
            let mut left = VecDeque::from([first..=i64::MAX]);
            Job::Index.finish(transaction)?;
            self.index_some(transaction, &mut left)?;
            let next = Job::Index.next(transaction)?.or(left.front().map(|rows| *rows.start()));
            next.map(|next| Job::Index.advance(transaction, next).map(|()| next)).transpose()
        };
        while let Some(next) = self.write_at(CommitMode::Series, step)? {
            self.settle_index(CommitMode::Series)?;
            reached(next);
        }
        self.settle_index(CommitMode::Single)
    }

    /// Merges the index's segments if that is due. After a large write it is a transaction of its own, so that
    /// other writers get a turn between the two.
    pub(in crate::store) fn settle_index(&self, mode: CommitMode) -> Result<()> {
        if self.shared.database.read(index::is_unsettled)? {
            self.write_at(mode, index::settle)
        } else {
            Ok(())
        }
    }

    /// Takes one transaction's worth of rows from `left`, and indexes their items.
    ///
    /// It reads under the write lock, so that it cannot index what a redaction has just replaced.
    pub(in crate::store) fn index_some(
        &self,
        transaction: &Connection,
        left: &mut VecDeque<Range>,
    ) -> Result<()> {
        let (mut documents, mut bytes, mut taken) = (Vec::new(), 0, Vec::new());
        while bytes < INDEX_STEP_BYTES
            && let Some((first, end)) = left.pop_front().map(Range::into_inner)
        {
            let mut last = None;
            self.each_document(transaction, first..=end, |row, document| {
                (bytes, last) =
                    (bytes + ITEM_BYTES + document.as_ref().map_or(0, Document::bytes), Some(row));
                documents.extend(document.map(|document| (row, document)));
                if bytes < INDEX_STEP_BYTES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })?;
            taken.extend(last.map(|last| first..=last));
            if let Some(last) = last.filter(|_| bytes >= INDEX_STEP_BYTES) {
                left.push_front(last + 1..=end);
            }
        }
        // Items that were written since the work began have their entries already.
        index::remove(transaction, &taken)?;
        Segment::of(documents).write(transaction, |&row| row)
    }
}
