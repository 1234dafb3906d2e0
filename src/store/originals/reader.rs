//! Expanding the segments of an original.

use std::sync::Arc;

use rusqlite::Connection;

use super::pieces::{self, Digest, MAX_DEPTH};
use crate::codec::{delta, record};
use crate::model::content::MAX_ITEM_BYTES;
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::store::Store;
use crate::store::db::columns::Key;
use crate::store::db::queries::Queries;
use crate::store::read::nodes::Rows;

/// A chain of bases that is longer than this can only be a loop in damaged rows.
const MAX_CHAIN: u32 = 4 * MAX_DEPTH;

/// Reads the segments of one session's originals. It keeps the last, so reading each version in turn expands each once.
pub(in crate::store) struct SegmentReader {
    store: Store,
    session: SessionId,
    last: Option<(SegmentId, Arc<Vec<u8>>)>,
}

/// The row id of an original, and the index of a segment in it.
type SegmentId = (i64, u32);

struct Piece {
    digest: Digest,
    base: Option<u32>,
    blocks: String,
    record: Option<Vec<u8>>,
}

impl SegmentReader {
    pub(in crate::store) fn new(store: &Store, session: SessionId) -> Self {
        Self { store: store.clone(), session, last: None }
    }

    pub(in crate::store) fn segment(&mut self, original: i64, index: u32) -> Result<Arc<Vec<u8>>> {
        let read = |Rows { connection, .. }: Rows| self.expand(connection, (original, index), 0);
        let bytes = self.store.with_rows(Key::of_row(original), self.session, read)?;
        self.last = Some(((original, index), bytes.clone()));
        Ok(bytes)
    }

    /// Like [`Self::segment`], with `None` for a segment that is damaged.
    pub(in crate::store) fn sound_segment(
        &mut self,
        original: i64,
        index: u32,
    ) -> Result<Option<Arc<Vec<u8>>>> {
        match self.segment(original, index) {
            Err(error) if error.is_gap() => Ok(None),
            read => read.map(Some),
        }
    }

    pub(in crate::store) fn forget(&mut self) {
        self.last = None;
    }

    fn expand(&self, connection: &Connection, segment_id: SegmentId, chain: u32) -> Result<Arc<Vec<u8>>> {
        if let Some((_, bytes)) = self.last.as_ref().filter(|(last, _)| *last == segment_id) {
            return Ok(bytes.clone());
        }
        let (original, index) = segment_id;
        let key = Key::of_row(original);
        let damaged = || Error::DamagedRow { id: self.session, what: "an original".to_owned() };
        let sql = "SELECT bytes, crc, base, blocks, record FROM original_pieces
                   WHERE original = ? AND segment = ? ORDER BY bytes";
        let pieces = connection.all(sql, segment_id, |row| {
            let (bytes, crc, base, blocks, record) = row.try_into()?;
            Ok(Piece { digest: Digest { bytes, crc }, base, blocks, record })
        })?;
        let digest = pieces.last().map(|last| last.digest).ok_or_else(damaged)?;
        if digest.bytes as u64 > MAX_ITEM_BYTES || chain > MAX_CHAIN {
            return Err(damaged());
        }

        let mut bytes = Vec::new();
        for Piece { digest, base, blocks, record } in pieces {
            let base = base
                .map(|number| self.expand(connection, (key.row(number), index), chain + 1))
                .transpose()?;
            let Some(record) = record else {
                bytes = base.map(Arc::unwrap_or_clone).unwrap_or_default();
                continue;
            };
            let content = record::unpack_content(&record).ok_or_else(damaged)?;
            let stored = self.store.exact_bytes(&content)?;
            let mut reference = Vec::new();
            for number in serde_json::from_str::<Vec<u32>>(&blocks).map_err(|_| damaged())? {
                if !pieces::add_to_reference(&self.store, connection, key.row(number), &mut reference)? {
                    return Err(damaged());
                }
            }
            match base {
                Some(base) => reference.extend(base.iter()),
                None => delta::add_preceding(&mut reference, &bytes),
            }
            if reference.is_empty() {
                bytes = stored;
            } else {
                let added = digest.bytes.saturating_sub(bytes.len());
                bytes.extend(delta::expand(&stored, &reference, added).ok_or_else(damaged)?);
            }
        }
        if Digest::of(&bytes) == digest { Ok(bytes.into()) } else { Err(damaged()) }
    }
}
