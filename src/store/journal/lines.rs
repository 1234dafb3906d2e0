//! A journal's bytes, as the segments and pieces of an original.
//!
//! Each append is one piece, compressed against the rest of its segment. The segments are far smaller than a file's, so
//! that this costs little. A full segment is saved again as one piece, which is smaller and quicker to read.

use rusqlite::Connection;

use super::JournalUpdate;
use super::locate::JournalVersion;
use crate::model::content::INLINE_LIMIT;
use crate::model::error::{Error, Result};
use crate::store::Store;
use crate::store::db::columns::Key;
use crate::store::db::queries::Queries;
use crate::store::originals::pieces::{self, Digest, Earlier, NewPiece};
use crate::store::originals::reader::SegmentReader;
use crate::store::payload::Staged;

/// A segment of this size still fits in a row, so only a long entry needs a file.
const SEGMENT_BYTES: usize = INLINE_LIMIT;

/// How much of a journal a handle has read or written.
#[derive(Default)]
pub(super) struct JournalEnd {
    segments: Vec<Digest>,
    /// The bytes of the last segment. It is empty if that is too long to take more.
    open_segment: Vec<u8>,
}

/// The pieces of one append.
pub(super) struct Addition {
    /// The segment before, as one piece, if this append starts another.
    closed: Option<NewPiece>,
    piece: NewPiece,
    /// The segment that gets the piece: its index, and all its bytes with the piece.
    index: u32,
    segment: Vec<u8>,
}

pub(super) fn digests(connection: &Connection, row: i64) -> Result<Vec<Digest>> {
    Ok(pieces::segments(connection, row)?.iter().map(|segment| segment.digest).collect())
}

impl JournalEnd {
    /// Reads from here to the end of a journal whose segments have these `digests`, and returns that end too.
    pub(super) fn read_on(
        &self,
        store: &Store,
        saved: JournalVersion,
        digests: Vec<Digest>,
    ) -> Result<(Self, JournalUpdate)> {
        let mut reader = SegmentReader::new(store, saved.session);
        let mut read = |index: usize| {
            let bytes = reader.segment(saved.row, index as u32)?;
            // What has been appended since the digests were read is left for the next read.
            if digests[index].is_start_of(&bytes) {
                Ok(bytes[..digests[index].bytes].to_vec())
            } else {
                Err(Error::JournalChanged { id: saved.session })
            }
        };

        let mut update = JournalUpdate::default();
        let mut last = self.open_segment.clone();
        if let Some((end, before)) = self.segments.split_last() {
            update.starts_over = digests.len() <= before.len() || !digests.starts_with(before);
            if !update.starts_over && digests[before.len()] != *end {
                last = read(before.len())?;
                update.starts_over = !end.is_start_of(&last);
                if !update.starts_over {
                    update.lines.extend(&last[end.bytes..]);
                }
            }
        }
        let mut first_unread = self.segments.len();
        if update.starts_over {
            first_unread = 0;
            last.clear();
        }
        for index in first_unread..digests.len() {
            last = read(index)?;
            update.lines.extend(&last);
        }
        Ok((Self { segments: digests, open_segment: if_open(last) }, update))
    }

    /// Whether the journal in `row` ends here.
    pub(super) fn is_end_of(&self, connection: &Connection, row: i64) -> Result<bool> {
        let sql = "SELECT segment + 1, bytes, crc FROM original_pieces WHERE original = ?
                   ORDER BY segment DESC, bytes DESC LIMIT 1";
        let end = connection.first(sql, [row], |row| {
            let (segments, bytes, crc) = row.try_into()?;
            Ok((segments, Digest { bytes, crc }))
        })?;
        Ok(end == self.segments.last().map(|&last| (self.segments.len(), last)))
    }

    /// Compresses `lines` to go here.
    pub(super) fn add(&self, store: &Store, lines: &[u8]) -> Result<Addition> {
        let open = self.open_segment.as_slice();
        let count = self.segments.len() as u32;
        if !open.is_empty() && open.len() + lines.len() <= SEGMENT_BYTES {
            let segment = [open, lines].concat();
            let piece = NewPiece::without_blocks(store, (count - 1, &segment), Earlier::Start(open.len()))?;
            return Ok(Addition { closed: None, piece, index: count - 1, segment });
        }
        let whole = |index, bytes| NewPiece::without_blocks(store, (index, bytes), Earlier::Nothing);
        let closed = if open.is_empty() { None } else { Some(whole(count - 1, open)?) };
        Ok(Addition { closed, piece: whole(count, lines)?, index: count, segment: lines.to_vec() })
    }

    /// Moves past an addition that has been committed.
    pub(super) fn pass(&mut self, addition: Addition) {
        self.segments.truncate(addition.index as usize);
        self.segments.push(Digest::of(&addition.segment));
        self.open_segment = if_open(addition.segment);
    }
}

impl Addition {
    pub(super) fn take_staged(&mut self) -> Option<Staged> {
        self.piece.staged.take()
    }

    pub(super) fn write(&self, store: &Store, transaction: &Connection, row: i64) -> Result<()> {
        let changed = transaction.value("SELECT changes + 1 FROM store", [])?;
        let mut growth = 0;
        if let Some(closed) = &self.closed {
            let sql = "SELECT coalesce(sum(length(record)), 0) FROM original_pieces WHERE original = ? AND segment = ?";
            growth -= transaction.value::<i64>(sql, (row, self.index - 1))?;
            growth += closed.write(store, transaction, row, changed)?.cast_signed();
        }
        growth += self.piece.write(store, transaction, row, changed)?.cast_signed();
        let sql = "UPDATE sessions SET bytes = max(bytes + ?, 0) WHERE key = ?";
        transaction.run(sql, (growth, Key::of_row(row))).map(drop)
    }
}

fn if_open(segment: Vec<u8>) -> Vec<u8> {
    if segment.len() <= SEGMENT_BYTES { segment } else { Vec::new() }
}
