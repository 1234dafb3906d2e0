//! Finding a session's requests. Those of release 0.1 enter the index in steps, as making it whole would keep
//! other writers out.

use rusqlite::Connection;

use crate::model::error::Result;
use crate::store::db::database::Queries;
use crate::store::db::jobs::Job;

const REQUESTS_PER_STEP: usize = 5000;

/// SQL that holds for every request, and lets a query use the index if that is complete.
pub(in crate::store) fn any_request(connection: &Connection) -> Result<&'static str> {
    Ok(if Job::UsageIndex.next(connection)?.is_some() { "TRUE" } else { "is_indexed" })
}

/// False once the index is complete.
pub(super) fn index_some(transaction: &Connection) -> Result<bool> {
    let Some(first) = Job::UsageIndex.next(transaction)? else { return Ok(false) };
    let sql = "SELECT uid FROM usage WHERE uid >= ? ORDER BY uid LIMIT 1 OFFSET ?";
    let next: Option<i64> = transaction.column(sql, (first, REQUESTS_PER_STEP))?.pop();
    let sql = "UPDATE usage SET is_indexed = TRUE WHERE uid BETWEEN ? AND ? AND is_indexed ISNULL";
    transaction.run(sql, (first, next.unwrap_or(i64::MAX)))?;
    match next {
        Some(next) => Job::UsageIndex.advance(transaction, next).map(|()| true),
        None => Job::UsageIndex.finish(transaction).map(|()| false),
    }
}
