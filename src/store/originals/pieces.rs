//! Making and saving the pieces of an original's segments.

use std::ops::RangeInclusive;

use rusqlite::Connection;

use crate::codec::{delta, record};
use crate::model::content::{Content, Held, Sha256Sum};
use crate::model::error::Result;
use crate::store::Store;
use crate::store::db::columns::{self, Key};
use crate::store::db::database::CommitMode;
use crate::store::db::queries::Queries;
use crate::store::payload::Staged;
use crate::store::read::records;
use crate::store::write::catalog;

/// Reading a segment expands it in at most this many earlier versions.
pub(super) const MAX_DEPTH: u32 = 32;
/// The most text of blocks that one piece is compressed against.
const MAX_BLOCK_TEXT_BYTES: usize = 8 << 20;
/// This is enough for the text of most blocks, with their payloads.
const ROOM_PER_BLOCK: usize = 1 << 20;

/// The size and CRC-32 of a segment, which tell whether other bytes are the same without reading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::store) struct Digest {
    pub(in crate::store) bytes: usize,
    pub(in crate::store) crc: u32,
}

/// What is known of a saved segment without reading it.
#[derive(Clone, Copy, Debug)]
pub(in crate::store) struct SavedSegment {
    pub(in crate::store) digest: Digest,
    /// The number of the version that has its bytes, which may be an earlier one.
    pub(super) holder: u32,
    /// How many earlier versions the holder's segment is compressed against.
    pub(super) depth: u32,
    /// The change that last added to it.
    pub(in crate::store) changed: i64,
}

/// A piece that is ready to be saved.
pub(in crate::store) struct NewPiece {
    segment: u32,
    digest: Digest,
    base: Option<u32>,
    depth: u32,
    blocks: Vec<u32>,
    record: Option<Vec<u8>>,
    payload: Option<Sha256Sum>,
    pub(in crate::store) staged: Option<Staged>,
    /// It has the whole segment, and takes the place of any pieces that the segment has.
    is_whole: bool,
}

/// The bytes that a new piece can be compressed against, apart from blocks.
#[derive(Clone, Copy)]
pub(in crate::store) enum Earlier<'a> {
    Nothing,
    /// This many bytes at the start of the segment are saved already, and the piece has only the rest.
    Start(usize),
    /// The same segment in an earlier version, and its bytes there.
    Base(SavedSegment, &'a [u8]),
}

impl Digest {
    pub(in crate::store) fn of(bytes: &[u8]) -> Self {
        Self { bytes: bytes.len(), crc: crc32fast::hash(bytes) }
    }

    pub(in crate::store) fn is_start_of(self, bytes: &[u8]) -> bool {
        bytes.get(..self.bytes).is_some_and(|start| Self::of(start) == self)
    }
}

impl NewPiece {
    /// Compresses a segment of `session` against `earlier`, and against those of `blocks` that can be read.
    pub(in crate::store) fn of(
        store: &Store,
        session: Key,
        (segment, bytes): (u32, &[u8]),
        earlier: Earlier,
        mut blocks: Vec<u32>,
    ) -> Result<Self> {
        // The room is only reserved, and saves copying the reference again and again as it grows.
        let mut reference = Vec::with_capacity(MAX_BLOCK_TEXT_BYTES.min(blocks.len() * ROOM_PER_BLOCK));
        store.shared.database.read(|connection| {
            for number in std::mem::take(&mut blocks) {
                if reference.len() < MAX_BLOCK_TEXT_BYTES
                    && add_to_reference(store, connection, session.row(number), &mut reference)?
                {
                    blocks.push(number);
                }
            }
            Ok(())
        })?;
        Ok(Self { blocks, ..Self::against(store, (segment, bytes), earlier, reference)? })
    }

    /// Compresses a segment against `earlier` alone.
    pub(in crate::store) fn without_blocks(
        store: &Store,
        segment: (u32, &[u8]),
        earlier: Earlier,
    ) -> Result<Self> {
        Self::against(store, segment, earlier, Vec::new())
    }

    /// `reference` is the text of the blocks, which `earlier` is added to.
    fn against(
        store: &Store,
        (segment, bytes): (u32, &[u8]),
        earlier: Earlier,
        mut reference: Vec<u8>,
    ) -> Result<Self> {
        let (saved, base, depth) = match earlier {
            Earlier::Start(saved) => {
                delta::add_preceding(&mut reference, &bytes[..saved]);
                (saved, None, 0)
            }
            Earlier::Base(base, bytes) if base.depth < MAX_DEPTH => {
                reference.extend(bytes);
                (0, Some(base.holder), base.depth + 1)
            }
            Earlier::Base(..) | Earlier::Nothing => (0, None, 0),
        };

        // With no reference the bytes are ordinary content, and share the payload of an item that has the same.
        let mut spool = store.spool();
        if reference.is_empty() {
            spool.write(bytes)?;
        } else {
            spool.write(&delta::compress(&bytes[saved..], &reference))?;
        }
        let (content, mut staged) = spool.finish()?;
        staged.iter_mut().try_for_each(Staged::sync)?;
        Ok(Self {
            segment,
            digest: Digest::of(bytes),
            base,
            depth,
            blocks: Vec::new(),
            payload: content.payload().map(|payload| payload.sha256),
            record: Some(record::pack_content(content)?),
            staged,
            is_whole: saved == 0,
        })
    }

    /// A piece that says that a segment is the same as one of another version.
    pub(in crate::store) fn same_as(segment: u32, other: SavedSegment) -> Self {
        Self {
            segment,
            digest: other.digest,
            base: Some(other.holder),
            depth: other.depth,
            blocks: Vec::new(),
            record: None,
            payload: None,
            staged: None,
            is_whole: true,
        }
    }

    /// The segment as it will be once this piece, which must have all of it, is saved in the version `number`.
    pub(in crate::store) fn saved_in(&self, number: u32) -> SavedSegment {
        let holder = self.base.filter(|_| self.record.is_none()).unwrap_or(number);
        SavedSegment { digest: self.digest, holder, depth: self.depth, changed: 0 }
    }

    /// Saves the piece in the original with row id `original`, and returns by how many bytes its session has grown.
    /// Its payload must be in place.
    pub(in crate::store) fn write(
        &self,
        store: &Store,
        transaction: &Connection,
        original: i64,
        changed: i64,
    ) -> Result<u64> {
        let Self { segment, digest: Digest { bytes, crc }, base, depth, record, .. } = self;
        if self.is_whole {
            transaction
                .run("DELETE FROM original_pieces WHERE original = ? AND segment = ?", (original, segment))?;
        }
        let blocks = serde_json::json!(self.blocks).to_string();
        let sql = "INSERT INTO original_pieces (original, segment, bytes, crc, base, depth, blocks, changed, record)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)";
        transaction.run(sql, (original, segment, bytes, crc, base, depth, blocks, changed, record))?;
        let in_file = match (&self.payload, &store.shared.payloads) {
            (Some(sha256), Some(payloads)) => payloads.add_use(transaction, Key::of_row(original), sha256)?,
            _ => 0,
        };
        Ok(record.as_ref().map_or(0, Vec::len) as u64 + in_file)
    }
}

/// Adds the text of the block with row id `block` to a reference. Adds nothing and returns false if the block, or a
/// payload of one of its items, is missing or damaged.
pub(super) fn add_to_reference(
    store: &Store,
    connection: &Connection,
    block: i64,
    reference: &mut Vec<u8>,
) -> Result<bool> {
    let Some(block) = records::read_block(connection, block)? else { return Ok(false) };
    let before = reference.len();
    match delta::add_block(reference, &block, |payload| store.exact_bytes(&Content(Held::Payload(payload)))) {
        Err(error) if error.is_gap() => {
            reference.truncate(before);
            Ok(false)
        }
        added => added.map(|()| true),
    }
}

/// Replaces segments with the same bytes, or with their redacted forms, all in one transaction. Each piece comes with
/// the row id of its original.
pub(in crate::store) fn replace(store: &Store, mut pieces: Vec<(i64, NewPiece)>) -> Result<()> {
    let staged = pieces.iter_mut().filter_map(|(_, piece)| piece.staged.take()).collect();
    store.write_with_payloads(CommitMode::Single, staged, |transaction| {
        for (original, piece) in &pieces {
            let sql = "SELECT max(changed) FROM original_pieces WHERE original = ? AND segment = ?";
            // There is none if the session has been deleted meanwhile.
            if let Some(changed) = transaction.value(sql, (original, piece.segment))? {
                piece.write(store, transaction, *original, changed)?;
                // A journal's note may quote the old bytes, and its writers notice only what changes the session's row.
                transaction.run(
                    "UPDATE originals SET progress = NULL WHERE id = ? AND kind = 'journal'",
                    [original],
                )?;
                catalog::mark_changed(transaction, Key::of_row(*original))?;
            }
        }
        Ok(())
    })
}

/// The segments of the original with row id `original`.
pub(in crate::store) fn segments(connection: &Connection, original: i64) -> Result<Vec<SavedSegment>> {
    let mut segments: Vec<SavedSegment> = Vec::new();
    let sql =
        "SELECT segment, bytes, crc, iif(record ISNULL, base, NULL), depth, changed FROM original_pieces
               WHERE original = ? ORDER BY segment, bytes";
    connection.all(sql, [original], |row| {
        let (index, bytes, crc, same_as, depth, changed): (usize, _, _, Option<u32>, u32, _) =
            row.try_into()?;
        let holder = same_as.unwrap_or(columns::number_of_row(original));
        let segment = SavedSegment { digest: Digest { bytes, crc }, holder, depth, changed };
        match segments.get_mut(index) {
            Some(before) => {
                *before = SavedSegment { depth: before.depth + u32::from(before.holder != holder), ..segment }
            }
            None => segments.push(segment),
        }
        Ok(())
    })?;
    Ok(segments)
}

/// The numbers of the blocks that a segment is compressed against.
pub(in crate::store) fn blocks_of_segment(
    connection: &Connection,
    original: i64,
    segment: u32,
) -> Result<Vec<u32>> {
    let sql = "SELECT DISTINCT value FROM original_pieces, json_each(iif(json_valid(blocks), blocks, '[]'))
               WHERE original = ? AND segment = ? ORDER BY value";
    connection.column(sql, (original, segment))
}

/// The numbers of the items whose blocks a segment is compressed against, which is a hint for another store.
pub(in crate::store) fn items_of_segment(
    connection: &Connection,
    original: i64,
    segment: u32,
) -> Result<Option<RangeInclusive<u32>>> {
    let blocks = blocks_of_segment(connection, original, segment)?;
    let (Some(&first), Some(&last)) = (blocks.first(), blocks.last()) else { return Ok(None) };
    let last_items =
        connection.column("SELECT last_item FROM blocks WHERE id = ?", [Key::of_row(original).row(last)])?;
    Ok(last_items.first().map(|&last_item| first..=last_item))
}

/// The numbers of the blocks of `session` that hold any of `items`.
pub(super) fn blocks_of_items(
    connection: &Connection,
    session: Key,
    items: RangeInclusive<u32>,
) -> Result<Vec<u32>> {
    let sql = "SELECT id - ?1 FROM blocks
               WHERE id BETWEEN coalesce((SELECT max(id) FROM blocks WHERE id BETWEEN ?1 AND ?1 + ?2), ?1) AND ?1 + ?3
                   AND last_item >= ?2
               ORDER BY id";
    let last = columns::number_of_row(*session.rows().end()).min(*items.end());
    connection.column(sql, (session.row(0), items.start(), last))
}

/// The payloads that the originals of `session` use, or `None` if a damaged piece leaves that unknown.
pub(in crate::store) fn payloads(connection: &Connection, session: Key) -> Result<Option<Vec<Sha256Sum>>> {
    let sql = "SELECT record FROM original_pieces WHERE original BETWEEN ? AND ? AND record NOTNULL";
    let payloads = connection.all(sql, session.rows().into_inner(), |row| {
        let content = record::unpack_content(row.get_ref(0)?.as_bytes().unwrap_or_default());
        Ok(content.map(|content| content.payload().map(|payload| payload.sha256)))
    })?;
    Ok(Option::<Vec<_>>::from_iter(payloads).map(|payloads| payloads.into_iter().flatten().collect()))
}
