//! The inverted index, kept in step with the items in their own transactions.
//!
//! It says which items hold a term and about how often, but not where: a phrase is checked in the text.
//! Each commit adds a segment, and small segments are merged into larger ones.

mod blocks;
mod bytes;
mod copy;
mod directory;
mod merge;
mod pieces;
mod postings;
mod reader;
mod segment;
mod vocabulary;

use rusqlite::Connection;

pub(in crate::store) use self::copy::IndexCopy;
use self::directory::Directory;
pub(super) use self::postings::Repeats;
pub(super) use self::reader::Reader;
pub(in crate::store) use self::segment::Segment;
use crate::model::error::{Error, Result};
use crate::store::db::jobs::Job;
use crate::store::db::queries::Queries;
use crate::sys::ranges::{self, Range};

/// A sweep rewrites a segment once this much of it has been removed.
const WASTED_SHARE: f64 = 0.2;

/// Merges whatever has piled up, which should follow [`Segment::write`].
pub(in crate::store) fn settle(transaction: &Connection) -> Result<()> {
    or_afresh(transaction, merge::settle(transaction))
}

pub(in crate::store) fn is_unsettled(connection: &Connection) -> Result<bool> {
    Ok(!merge::due(connection)?.is_empty())
}

/// Takes out the items with these rows.
pub(in crate::store) fn remove(transaction: &Connection, rows: &[Range]) -> Result<()> {
    let rows = ranges::joined(rows.iter().cloned());
    let Some((first, last)) = rows.first().zip(rows.last()) else { return Ok(()) };
    let removed =
        overlapping(transaction, *first.start()..=*last.end())?.into_iter().try_for_each(|segment| {
            let mut directory = Directory::read(transaction, segment)?;
            if !directory.remove(&rows) {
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

pub(in crate::store) fn gather(transaction: &Connection) -> Result<()> {
    or_afresh(transaction, merge::gather(transaction))
}

/// Takes a step towards an empty index, which must be recorded as due for a rebuild. False once it is there.
pub(in crate::store) fn drop_some(transaction: &Connection) -> Result<bool> {
    match transaction.column("SELECT id FROM search_segments ORDER BY id DESC LIMIT 2", [])?[..] {
        [_, older] => segment::delete(transaction, older).map(|()| true),
        _ => start_afresh(transaction).map(|()| false),
    }
}

/// Empties the index, and records that it must be built again. The next search does that first.
fn start_afresh(transaction: &Connection) -> Result<()> {
    transaction.execute_batch("DELETE FROM search_segments; DELETE FROM search_blocks")?;
    Job::Index.advance(transaction, 0)
}

/// Checks all of the index, and returns the rows of the items that it has, in order.
pub(in crate::store) fn checked_rows(connection: &Connection) -> Result<Vec<i64>> {
    let mut rows = Reader::open(connection)?.read_all()?;
    rows.sort_unstable();
    if rows.array_windows().any(|[a, b]| a == b) { Err(bytes::damaged()) } else { Ok(rows) }
}

/// The segments that may have some of these rows.
fn overlapping(connection: &Connection, rows: Range) -> Result<Vec<i64>> {
    connection
        .column("SELECT id FROM search_segments WHERE last_item >= ? AND first_item <= ?", rows.into_inner())
}

/// The index can be made again from the items, so damage to it must not keep a message from being saved.
fn or_afresh<T: Default>(transaction: &Connection, result: Result<T>) -> Result<T> {
    match result {
        Err(Error::DamagedIndex { .. }) => start_afresh(transaction).map(|()| T::default()),
        other => other,
    }
}
