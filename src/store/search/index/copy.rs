//! Giving the copies of items the entries that their originals have, with no text read.

use rusqlite::Connection;

use super::directory::Directory;
use super::{WASTED_SHARE, blocks, merge, or_afresh, overlapping, remove};
use crate::model::error::{Error, Result};
use crate::store::db::columns::Key;
use crate::store::db::queries::Queries;
use crate::sys::ranges::{self, Range};

/// With less of a segment's text than this, reading the items is quicker than sifting it.
const WORTHWHILE_SHARE: f64 = 0.1;

/// Copies the index entries of some items to a fork, which has them under the same numbers.
pub(in crate::store) struct IndexCopy<'a> {
    pub(in crate::store) rows: &'a [Range],
    pub(in crate::store) from: Key,
    pub(in crate::store) to: Key,
}

impl IndexCopy<'_> {
    /// The segments that are worth copying.
    pub(in crate::store) fn segments(&self, connection: &Connection) -> Result<Vec<i64>> {
        let mut segments = Vec::new();
        for segment in overlapping(connection, self.from.rows())? {
            segments.extend(self.directory(connection, segment)?.map(|_| segment));
        }
        Ok(segments)
    }

    /// Returns the rows that now have their entries: none, if the segment has been merged away.
    pub(in crate::store) fn copy(&self, transaction: &Connection, segment: i64) -> Result<Vec<Range>> {
        let Some(directory) = self.directory(transaction, segment)? else { return Ok(Vec::new()) };
        let rows = ranges::joined(directory.live().map(|(_, row, _)| row..=row));
        // A repair may have reached them first.
        remove(transaction, &rows)?;
        let first = rows.first().map(Range::start);
        let last = rows.last().map(Range::end);
        let sql =
            "INSERT INTO search_segments (bytes, removed_share, first_item, last_item, fences, directory)
                   SELECT bytes, ?, ?, ?, fences, ? FROM search_segments WHERE id = ? RETURNING id";
        let values = (directory.removed_share(), first, last, directory.frame(), segment);
        let Some(copy) = transaction.column(sql, values)?.pop() else { return Ok(Vec::new()) };
        let (first, last) = blocks::rows_of(segment).into_inner();
        transaction.run(
            "INSERT INTO search_blocks SELECT id - ?1 + ?3, terms, postings FROM search_blocks WHERE id BETWEEN ?1 AND ?2",
            (first, last, blocks::rows_of(copy).start()),
        )?;
        let sifted =
            if directory.removed_share() > WASTED_SHARE { merge::merge(transaction, [copy]) } else { Ok(()) };
        or_afresh(transaction, sifted).map(|()| rows)
    }

    /// The directory for the segment's copy, with all other items marked as removed.
    fn directory(&self, connection: &Connection, segment: i64) -> Result<Option<Directory>> {
        let mut directory = match Directory::read(connection, segment) {
            Err(Error::DamagedIndex { .. }) => return Ok(None),
            read => read?,
        };
        directory.remove(&ranges::gaps(self.rows, 0..=i64::MAX));
        let own = directory.runs.iter_mut().filter(|run| Key::of_row(run.first_row) == self.from);
        own.for_each(|run| run.first_row += self.to.row(0) - self.from.row(0));
        Ok(Some(directory).filter(|directory| 1.0 - directory.removed_share() >= WORTHWHILE_SHARE))
    }
}
