//! The inverted index, kept in step with the items in their own transactions.
//!
//! It says which items hold a term and about how often, but not where: a phrase is checked in the text.
//! Each commit adds a segment, and small segments are merged into larger ones.

mod blocks;
mod bytes;
mod directory;
mod merge;
mod postings;
mod reader;
mod segment;
mod vocabulary;

use std::ops::RangeInclusive;

use rusqlite::Connection;

use self::directory::Directory;
pub(super) use self::postings::Repeats;
pub(super) use self::reader::Reader;
pub(in crate::store) use self::segment::Segment;
use crate::model::error::{Error, Result};
use crate::store::db::database::Queries;
use crate::store::db::jobs::Job;

/// A sweep rewrites a segment once this much of it has been removed.
const WASTED_SHARE: f64 = 0.2;

pub(in crate::store) fn add<Name>(
    transaction: &Connection,
    segment: &Segment<Name>,
    row_of: impl Fn(&Name) -> i64,
) -> Result<()> {
    if segment.documents.is_empty() {
        return Ok(());
    }
    or_afresh(transaction, segment.write(transaction, row_of).and_then(|()| merge::settle(transaction)))
}

/// Takes out the items with these rows.
pub(in crate::store) fn remove(transaction: &Connection, rows: &[RangeInclusive<i64>]) -> Result<()> {
    let (first, last) =
        (rows.iter().map(|rows| rows.start()).min(), rows.iter().map(|rows| rows.end()).max());
    let Some(bounds) = first.zip(last) else { return Ok(()) };
    let sql = "SELECT id FROM search_segments WHERE last_item >= ? AND first_item <= ?";
    let removed = transaction.column(sql, bounds)?.into_iter().try_for_each(|segment| {
        let mut directory = Directory::read(transaction, segment)?;
        if rows.iter().filter(|rows| directory.remove(rows)).count() == 0 {
            return Ok(());
        }
        if directory.live().next().is_none() {
            return segment::delete(transaction, segment);
        }
        let sql = "UPDATE search_segments SET removed_share = ?, directory = ? WHERE id = ?";
        transaction.run(sql, (directory.removed_share(), directory.frame(), segment)).map(drop)
    });
    or_afresh(transaction, removed)
}

/// Frees some of the room that removed items take. False once there is too little to be worth it.
pub(in crate::store) fn reclaim_some(transaction: &Connection) -> Result<bool> {
    or_afresh(transaction, merge::purge_one(transaction, WASTED_SHARE))
}

/// Erases the words of some removed items. False once none are left, and the small segments are one.
pub(in crate::store) fn erase_some(transaction: &Connection) -> Result<bool> {
    let erase = || Ok(merge::purge_one(transaction, 0.0)? || merge::gather(transaction).map(|()| false)?);
    or_afresh(transaction, erase())
}

/// Empties the index, and leaves it to a backfill. Until that is done, a search reads the items themselves.
pub(in crate::store) fn start_afresh(transaction: &Connection) -> Result<()> {
    transaction.execute_batch("DELETE FROM search_segments; DELETE FROM search_blocks")?;
    Job::Index.advance(transaction, 0)
}

/// Checks all of the index, and returns the rows of the items that it has, in order.
pub(in crate::store) fn checked_rows(connection: &Connection) -> Result<Vec<i64>> {
    let mut rows = Reader::open(connection)?.read_all()?;
    rows.sort_unstable();
    if rows.array_windows().any(|[a, b]| a == b) { Err(bytes::damaged()) } else { Ok(rows) }
}

/// The index can be made again from the items, so damage to it must not keep a message from being saved.
fn or_afresh<T: Default>(transaction: &Connection, result: Result<T>) -> Result<T> {
    match result {
        Err(Error::DamagedIndex { .. }) => start_afresh(transaction).map(|()| T::default()),
        other => other,
    }
}
