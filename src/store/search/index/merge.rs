//! Merging segments, so that a search has few to look in and removed documents are erased.

use rusqlite::Connection;

use super::blocks::{Blocks, Cursor};
use super::bytes;
use super::directory::Directory;
use super::postings::Posting;
use super::segment::{self, Segment};
use crate::model::error::Result;
use crate::store::db::queries::Queries;

/// This many of about one size become one, so that a posting is rewritten only a few times.
const FAN_IN: usize = 8;
/// No merge takes much more than this, as it holds the write lock. A segment of half of it is full.
const MERGE_BYTES: u64 = 4 << 20;
const SMALLEST_TIER_BYTES: u64 = 512;

/// Merges whatever has piled up.
pub(super) fn settle(transaction: &Connection) -> Result<()> {
    loop {
        match due(transaction)? {
            due if due.is_empty() => return Ok(()),
            due => merge(transaction, due)?,
        }
    }
}

/// The segments that are to be merged next.
pub(super) fn due(connection: &Connection) -> Result<Vec<i64>> {
    let tier = |bytes: u64| (bytes / SMALLEST_TIER_BYTES).max(1).ilog(FAN_IN as u64);
    let growing = growing(connection)?;
    let due = growing
        .chunk_by(|a, b| tier(a.1) == tier(b.1))
        .find(|tier| tier.len() >= FAN_IN || tier.iter().map(|(_, bytes)| bytes).sum::<u64>() >= MERGE_BYTES);
    Ok(due.unwrap_or_default().iter().map(|&(id, _)| id).collect())
}

/// Rewrites one segment of which more than `share` has been removed. False if there is none.
pub(super) fn purge_one(transaction: &Connection, share: f64) -> Result<bool> {
    let sql = "SELECT id FROM search_segments WHERE removed_share > ? LIMIT 1";
    let Some(segment) = transaction.column(sql, [share])?.pop() else { return Ok(false) };
    merge(transaction, [segment])?;
    settle(transaction).map(|()| true)
}

/// Merges all the segments that are not full into one.
pub(super) fn gather(transaction: &Connection) -> Result<()> {
    let growing = growing(transaction)?;
    if growing.len() > 1 { merge(transaction, growing.into_iter().map(|(id, _)| id)) } else { Ok(()) }
}

/// The id and size of each segment that is not full, smallest first.
fn growing(connection: &Connection) -> Result<Vec<(i64, u64)>> {
    let sql = "SELECT id, bytes FROM search_segments WHERE bytes BETWEEN 0 AND ?";
    let mut growing: Vec<(i64, u64)> =
        connection.all(sql, [MERGE_BYTES / 2 - 1], |row| Ok(row.try_into()?))?;
    growing.sort_by_key(|&(_, bytes)| bytes);
    Ok(growing)
}

/// A segment that is being merged.
struct Source<'a> {
    cursor: Option<Cursor<'a>>,
    /// The new number of each of its documents, unless that was removed.
    renumbered: Vec<Option<u32>>,
}

pub(super) fn merge(transaction: &Connection, segments: impl IntoIterator<Item = i64>) -> Result<()> {
    let mut segments = Vec::from_iter(segments);
    segments.sort_unstable();
    let mut sources = Vec::new();
    let mut live = Vec::new();
    for (source, &segment) in segments.iter().enumerate() {
        let directory = Directory::read(transaction, segment)?;
        live.extend(directory.live().map(|(document, row, profile)| (row, profile, source, document)));
        let sql = "SELECT fences FROM search_segments WHERE id = ?";
        let fences =
            transaction.first(sql, [segment], |row| bytes::expand_column(row, 0))?.unwrap_or_default();
        let cursor = Cursor::seek(transaction, segment, &fences, b"")?;
        sources.push(Source { cursor, renumbered: vec![None; directory.len()] });
    }
    // In the order of their rows, sessions that were written side by side come apart into long runs.
    live.sort_by_key(|&(row, ..)| row);
    for (number, &(_, _, source, document)) in (0..).zip(&live) {
        sources[source].renumbered[document as usize] = Some(number);
    }

    let blocks = merge_terms(&mut sources)?;
    segments.into_iter().try_for_each(|segment| segment::delete(transaction, segment))?;
    let documents = live.into_iter().map(|(row, profile, ..)| (row, profile)).collect();
    Segment { documents, blocks }.write(transaction, |&row| row)
}

fn merge_terms(sources: &mut [Source]) -> Result<Blocks> {
    let mut blocks = Blocks::default();
    let mut term = Vec::new();
    let mut list = Vec::new();
    while let Some(least) = sources.iter().filter_map(|source| Some(source.cursor.as_ref()?.term())).min() {
        least.clone_into(&mut term);
        list.clear();
        for Source { cursor, renumbered } in sources.iter_mut() {
            let Some(at_term) = cursor.as_mut().filter(|cursor| cursor.term() == term) else { continue };
            for posting in at_term.postings()? {
                let number = renumbered.get(posting.document as usize).ok_or_else(bytes::damaged)?;
                list.extend(number.map(|document| Posting { document, ..posting }));
            }
            if !at_term.advance()? {
                *cursor = None;
            }
        }
        if !list.is_empty() {
            list.sort_by_key(|posting| posting.document);
            blocks.push(&term, &list);
        }
    }
    blocks.close();
    Ok(blocks)
}
