//! Removing what is left of release 0.1's search index, which is too large to drop in the migration.

use rusqlite::Connection;

use super::database::Queries;
use super::jobs::Job;
use crate::model::error::Result;

/// Each is about a page.
const ROWS_PER_STEP: usize = 2000;

/// False once it is all gone.
pub(in crate::store) fn drop_some(transaction: &Connection) -> Result<bool> {
    if Job::OldIndex.next(transaction)?.is_none() {
        return Ok(false);
    }
    let sql = "DELETE FROM old_index WHERE id IN (SELECT id FROM old_index LIMIT ?)";
    if transaction.run(sql, [ROWS_PER_STEP])? == ROWS_PER_STEP {
        return Ok(true);
    }
    transaction.execute_batch("DROP TABLE old_index")?;
    Job::OldIndex.finish(transaction).map(|()| false)
}
