//! Reading items' records, whose bodies may be in blocks.

use rusqlite::{Connection, Row};

use crate::codec::block::{Block, Place};
use crate::codec::record::{self, Plain};
use crate::model::error::Result;
use crate::model::id::Anchor;
use crate::model::message::Message;
use crate::model::time::Millis;
use crate::store::db::columns::{self, Key};
use crate::store::db::queries::Queries;

/// Expands records. It keeps the last block, as the next item is usually in the same one.
///
/// A block never changes and its row id is never reused, so one reader may serve many transactions.
#[derive(Default)]
pub(in crate::store) struct RecordReader {
    /// The block's row id, and its bodies unless it is damaged.
    last: Option<(i64, Option<Block>)>,
}

impl RecordReader {
    /// The message in a row that starts with the columns `id, role, created_at, record`. `None` if it is damaged.
    pub(in crate::store) fn message(
        &mut self,
        connection: &Connection,
        row: &Row,
    ) -> Result<Option<Message>> {
        let Some(role) = row.get(1).ok().and_then(columns::role_from) else { return Ok(None) };
        let created_at = row.get(2).unwrap_or(Millis(0));
        Ok(self.plain(connection, row)?.and_then(|plain| plain.message(role, created_at)))
    }

    /// Like [`Self::message`], without the check. See [`Plain::unchecked_message`].
    pub(in crate::store) fn unchecked_message(
        &mut self,
        connection: &Connection,
        row: &Row,
    ) -> Result<Option<Message>> {
        let Some(role) = row.get(1).ok().and_then(columns::role_from) else { return Ok(None) };
        Ok(self.plain(connection, row)?.and_then(|plain| plain.unchecked_message(role)))
    }

    /// Like [`Self::message`], for the record as it is before it is decoded.
    pub(in crate::store) fn plain(&mut self, connection: &Connection, row: &Row) -> Result<Option<Plain>> {
        let record = row.get_ref(3)?.as_bytes().unwrap_or_default();
        self.plain_with(row.get(0)?, record, |block| read_block(connection, block))
    }

    /// Expands the record of the item with row id `item`. `read` is given the row id of a block that is needed.
    pub(in crate::store) fn plain_with(
        &mut self,
        item: i64,
        record: &[u8],
        read: impl FnOnce(i64) -> Result<Option<Block>>,
    ) -> Result<Option<Plain>> {
        let Some(wanted) = block_of(item, record) else { return Ok(Plain::stored(record, None)) };
        let (_, block) = match self.last.take() {
            Some(last) if last.0 == wanted => self.last.insert(last),
            _ => self.last.insert((wanted, read(wanted)?)),
        };
        Ok(Plain::stored(record, block.as_ref()))
    }
}

impl std::fmt::Debug for RecordReader {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("RecordReader").finish_non_exhaustive()
    }
}

/// The row id of the block that holds the body of the item with row id `item`, if a block does.
pub(in crate::store) fn block_of(item: i64, record: &[u8]) -> Option<i64> {
    Place::in_record(record).map(|place| Key::of_row(item).row(place.block))
}

/// The block with row id `id`, or `None` if it is missing or damaged.
pub(in crate::store) fn read_block(connection: &Connection, id: i64) -> Result<Option<Block>> {
    let expand = |row: &Row| Ok(Block::expand(row.get_ref(0)?.as_bytes().unwrap_or_default()));
    Ok(connection.first("SELECT frame FROM blocks WHERE id = ?", [id], expand)?.flatten())
}

/// The anchor of the item with row id `item`. `kept` is its `facts.anchor`, and `record` need only be the first four
/// bytes.
pub(in crate::store) fn anchor_of(item: i64, kept: Option<u32>, record: &[u8]) -> Anchor {
    Anchor { item: columns::number_of_row(item), checksum: kept.unwrap_or(record::stated_checksum(record)) }
}
