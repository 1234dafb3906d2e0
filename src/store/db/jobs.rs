//! The record of how far work over every item has come.

use rusqlite::Connection;

use super::database::Queries;
use crate::model::error::Result;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::store) enum Job {
    /// Gives facts to the items that have none.
    Facts,
    /// Enters every item in the search index.
    Index,
    /// Enters every request in the index by session, which comes before summing them.
    UsageIndex,
    /// Sums the ledger.
    Usage,
    /// Removes the search index of release 0.1.
    OldIndex,
}

impl Job {
    fn name(self) -> &'static str {
        match self {
            Self::Facts => "facts",
            Self::Index => "index",
            Self::UsageIndex => "usage index",
            Self::Usage => "usage",
            Self::OldIndex => "old index",
        }
    }

    /// Records that all is done before row `next`.
    pub(in crate::store) fn advance(self, transaction: &Connection, next: i64) -> Result<()> {
        transaction.run("REPLACE INTO backfills (job, next) VALUES (?, ?)", (self.name(), next)).map(drop)
    }

    pub(in crate::store) fn finish(self, transaction: &Connection) -> Result<()> {
        transaction.run("DELETE FROM backfills WHERE job = ?", [self.name()]).map(drop)
    }

    /// The row to go on from, unless it is done.
    pub(in crate::store) fn next(self, connection: &Connection) -> Result<Option<i64>> {
        Ok(connection.column("SELECT next FROM backfills WHERE job = ?", [self.name()])?.pop())
    }
}
