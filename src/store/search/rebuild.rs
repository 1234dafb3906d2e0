//! Entering saved items in the index: all of them after an upgrade or damage, or those of a fork.

use std::collections::VecDeque;
use std::ops::ControlFlow;

use rusqlite::Connection;

use super::{Document, Entry, index};
use crate::model::error::Result;
use crate::store::Store;
use crate::store::db::columns::Key;
use crate::store::db::database::CommitMode;
use crate::store::db::jobs::Job;
use crate::store::db::queries::Queries;
use crate::store::db::wait::Lock;
use crate::sys::ranges::Range;

/// About how much text one transaction indexes, and what an item counts for beside its text.
const INDEX_STEP_BYTES: usize = 4 << 20;
const ITEM_BYTES: usize = 256;

impl Store {
    /// Empties the index and builds it again. `reached` is told of each row that it has come to.
    pub(in crate::store) fn rebuild_index(&self, reached: &mut dyn FnMut(i64)) -> Result<()> {
        let _only_one = self.lock_index()?;
        self.write(index::start_afresh)?;
        self.fill_index(reached)
    }

    /// Completes the index if it is incomplete, or waits for the process that is doing so.
    pub(in crate::store) fn rebuild_index_if_due(&self, reached: &mut dyn FnMut(i64)) -> Result<()> {
        if self.shared.database.read(|connection| Job::Index.next(connection))?.is_none() {
            return Ok(());
        }
        let _only_one = self.lock_index()?;
        self.fill_index(reached)
    }

    fn lock_index(&self) -> Result<Option<Lock>> {
        self.shared.database.lock_job("index.lock", "rebuilding the search index", &self.wait_policy)
    }

    fn fill_index(&self, reached: &mut dyn FnMut(i64)) -> Result<()> {
        while let Some(next) = self.write_at(CommitMode::Series, |transaction| self.fill_some(transaction))? {
            reached(next);
        }
        while self.write(index::merge_some)? {}
        Ok(())
    }

    /// Takes one step of the job, and returns the row to go on from, unless that was the last.
    fn fill_some(&self, transaction: &Connection) -> Result<Option<i64>> {
        let Some(first) = Job::Index.next(transaction)? else { return Ok(None) };
        let mut left = VecDeque::from([first..=i64::MAX]);
        Job::Index.finish(transaction)?;
        self.index_some(transaction, &mut left)?;
        // If this step has met damage, it has emptied the index and begun the job again.
        let restart = Job::Index.next(transaction)?;
        let next = restart.or(left.front().map(|rows| *rows.start()));
        if let Some(next) = next {
            Job::Index.advance(transaction, next)?;
        }
        Ok(next)
    }

    /// Takes one transaction's worth of rows from `left`, and indexes their items.
    ///
    /// It reads under the write lock, so that it cannot index what a redaction has just replaced.
    pub(in crate::store) fn index_some(
        &self,
        transaction: &Connection,
        left: &mut VecDeque<Range>,
    ) -> Result<()> {
        let mut entries = Vec::new();
        let mut bytes = 0;
        let mut taken = Vec::new();
        while bytes < INDEX_STEP_BYTES
            && let Some((first, end)) = left.pop_front().map(Range::into_inner)
        {
            let mut last = None;
            self.each_document(transaction, first..=end, |row, document| {
                bytes = bytes + ITEM_BYTES + document.as_ref().map_or(0, Document::bytes);
                last = Some(row);
                entries.extend(document.map(|document| (row, Entry::of(&document))));
                if bytes < INDEX_STEP_BYTES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })?;
            taken.extend(last.map(|last| first..=last));
            if let Some(last) = last.filter(|_| bytes >= INDEX_STEP_BYTES) {
                left.push_front(last + 1..=end);
            }
        }
        for rows in &taken {
            entries.extend(titles_among(transaction, rows)?);
        }
        // Items that were written since the work began have their entries already.
        index::remove_entries(transaction, &taken)?;
        index::add(transaction, entries.iter().map(|(row, entry)| (*row, entry)).collect())
    }
}

/// The entries of the titles that have their place among `rows`.
fn titles_among(connection: &Connection, rows: &Range) -> Result<Vec<(i64, Entry)>> {
    let sql = "SELECT key, title FROM sessions
               WHERE key BETWEEN ?1 >> 24 AND ?2 >> 24 AND key << 24 >= ?1 AND title NOTNULL AND parent ISNULL";
    connection.all(sql, (rows.start(), rows.end()), |row| {
        let (key, title): (Key, String) = row.try_into()?;
        Ok((key.row(0), Entry::of(&Document::of_title(&title))))
    })
}
