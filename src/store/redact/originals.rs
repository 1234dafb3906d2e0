//! Replacing a secret in a session's originals, and in the blocks that they are compressed against.

use std::sync::Arc;

use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::store::Store;
use crate::store::db::columns::{self, Key};
use crate::store::originals::pieces::{self, Digest, Earlier, NewPiece, SavedSegment};
use crate::store::originals::reader::SegmentReader;
use crate::store::originals::{self, Original};
use crate::store::secrets::scrubber::Scrubber;
use crate::store::write::blocks;

/// What one reading of a session's originals found.
#[derive(Default)]
pub(super) struct InOriginals {
    pub(super) occurrences: u64,
    /// Some segment could not be read, and so was not searched.
    pub(super) is_damaged: bool,
}

/// One reading of the originals of one session, which may also rewrite them.
pub(super) struct OriginalsPass<'a> {
    store: &'a Store,
    key: Key,
    scrubber: &'a mut Scrubber,
    reader: SegmentReader,
    /// The blocks that nothing may be compressed against any more.
    old_blocks: Vec<u32>,
    found: InOriginals,
}

/// One segment, by its index, in each version that has it. The versions are given by their row ids, oldest first.
type SegmentVersions = (u32, Vec<i64>);

impl<'a> OriginalsPass<'a> {
    pub(super) fn new(store: &'a Store, key: Key, id: SessionId, scrubber: &'a mut Scrubber) -> Self {
        let reader = SegmentReader::new(store, id);
        Self { store, key, scrubber, reader, old_blocks: Vec::new(), found: InOriginals::default() }
    }

    pub(super) fn count(mut self) -> Result<InOriginals> {
        for segment in self.segments()? {
            self.must_rewrite(&segment)?;
        }
        Ok(self.found)
    }

    /// Rewrites the originals, and then removes the blocks that still have the old text of rewritten items.
    ///
    /// Each step is a transaction that leaves everything readable.
    pub(super) fn rewrite(mut self) -> Result<()> {
        self.old_blocks = self.store.shared.database.read(|it| blocks::with_old_bodies(it, self.key))?;
        for segment in self.segments()? {
            if self.must_rewrite(&segment)? {
                self.rewrite_segment(&segment)?;
            }
        }
        for &number in &self.old_blocks {
            self.store.write(|transaction| blocks::dissolve(transaction, self.key, number))?;
        }
        Ok(())
    }

    fn segments(&self) -> Result<Vec<SegmentVersions>> {
        self.store.shared.database.read(|connection| {
            let mut all = Vec::new();
            for versions in originals::of_session(connection, self.key)?.chunk_by(Original::is_version_of) {
                let mut segments: Vec<Vec<i64>> = Vec::new();
                for version in versions {
                    let count = pieces::segments(connection, version.row)?.len();
                    segments.resize(count.max(segments.len()), Vec::new());
                    segments[..count].iter_mut().for_each(|rows| rows.push(version.row));
                }
                all.extend((0..).zip(segments));
            }
            Ok(all)
        })
    }

    /// Counts the secrets in a segment. Returns whether it has any, or depends on an old block.
    fn must_rewrite(&mut self, (index, rows): &SegmentVersions) -> Result<bool> {
        let before = self.found.occurrences;
        let mut has_old_block = false;
        for &row in rows {
            match self.reader.sound_segment(row, *index)? {
                Some(bytes) => self.found.occurrences += self.scrubber.scrub_transcript(&mut bytes.to_vec()),
                None => self.found.is_damaged = true,
            }
            has_old_block |= self.blocks_of(row, *index)?.iter().any(|block| self.old_blocks.contains(block));
        }
        Ok(self.found.occurrences > before || has_old_block)
    }

    /// Rewrites a segment in all its versions at once, as each may be compressed against the one before.
    fn rewrite_segment(&mut self, (index, rows): &SegmentVersions) -> Result<()> {
        let mut new_pieces = Vec::new();
        let mut previous: Option<(SavedSegment, Vec<u8>)> = None;
        for &row in rows {
            let Some(mut bytes) = self.reader.sound_segment(row, *index)?.map(Arc::unwrap_or_clone) else {
                continue;
            };
            self.scrubber.scrub_transcript(&mut bytes);
            let mut blocks = self.blocks_of(row, *index)?;
            blocks.retain(|block| !self.old_blocks.contains(block));
            let piece = match &previous {
                Some((saved, _)) if saved.digest == Digest::of(&bytes) => NewPiece::same_as(*index, *saved),
                Some((saved, base)) => {
                    NewPiece::of(self.store, self.key, (*index, &bytes), Earlier::Base(*saved, base), blocks)?
                }
                None => NewPiece::of(self.store, self.key, (*index, &bytes), Earlier::Nothing, blocks)?,
            };
            previous = Some((piece.saved_in(columns::number_of_row(row)), bytes));
            new_pieces.push((row, piece));
        }
        // The reader's last segment is about to be out of date.
        self.reader.forget();
        pieces::replace(self.store, new_pieces)
    }

    fn blocks_of(&self, row: i64, index: u32) -> Result<Vec<u32>> {
        self.store.shared.database.read(|connection| pieces::blocks_of_segment(connection, row, index))
    }
}
