//! The progress of long jobs, saved so that they can go on after a kill.

use rusqlite::Connection;

use super::queries::Queries;
use crate::model::error::Result;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::store) enum Job {
    /// An upgrade has begun. Until it ends, a process that opens the store either continues it or waits for it.
    Upgrade,
    /// The part of an upgrade that works out the facts which older formats lack.
    Facts,
    /// Entering every item in the search index, in an upgrade or after damage.
    Index,
    /// Erasing what is left of a colleague's session that a sync has discarded because its owner redacted it. It has
    /// no steps, and always starts from the beginning.
    Vacuum,
}

impl Job {
    fn name(self) -> &'static str {
        match self {
            Self::Facts => "facts",
            Self::Index => "index",
            Self::Upgrade => "upgrade",
            Self::Vacuum => "vacuum",
        }
    }

    /// Records that the job has finished every row before `next`.
    pub(in crate::store) fn advance(self, transaction: &Connection, next: i64) -> Result<()> {
        transaction.run("REPLACE INTO backfills (job, next) VALUES (?, ?)", (self.name(), next)).map(drop)
    }

    pub(in crate::store) fn finish(self, transaction: &Connection) -> Result<()> {
        transaction.run("DELETE FROM backfills WHERE job = ?", [self.name()]).map(drop)
    }

    /// The row that the job goes on from, or `None` if the job is not under way.
    pub(in crate::store) fn next(self, connection: &Connection) -> Result<Option<i64>> {
        Ok(connection.column("SELECT next FROM backfills WHERE job = ?", [self.name()])?.pop())
    }
}
