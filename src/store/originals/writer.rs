//! Bringing an original up to date with what its source holds now.

use std::ops::RangeInclusive;

use rusqlite::Connection;

use super::pieces::{self, Digest, Earlier, NewPiece, SavedSegment};
use super::reader::SegmentReader;
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::original::Source;
use crate::model::time::Millis;
use crate::store::Store;
use crate::store::db::columns::{self, Key};
use crate::store::db::database::CommitMode;
use crate::store::db::queries::Queries;
use crate::store::read::nodes::Rows;
use crate::store::secrets::scrubber::Scrubber;
use crate::store::write::catalog;
use crate::store::write::receipt::Receipt;

/// A writer commits by itself once it holds this many pieces, as each may have a file open.
const MAX_UNSAVED: usize = 4;

/// Some of a source's bytes. A source must be cut at the same places every time, and never within a secret.
pub(crate) struct Segment {
    pub(crate) bytes: Vec<u8>,
    /// The numbers of the items that were read from the bytes which are new. It need only be a guess.
    pub(crate) items: Option<RangeInclusive<u32>>,
}

/// Whether the segments that a writer was given go to the end of their source.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extent {
    /// They do, so if the original has more, the source has been cut.
    Whole,
    /// They may be only the start of it.
    Start,
}

/// Writes one original. Only the holder of the import lock may have one.
pub(crate) struct OriginalWriter {
    store: Store,
    session: SessionId,
    key: Key,
    source: Source,
    /// The version that the segments are compared with.
    saved: Option<Version>,
    /// The segments differ from `saved`, and go into a new version.
    has_diverged: bool,
    /// The row id of the new version, once it has one.
    new_row: Option<i64>,
    unsaved: Vec<NewPiece>,
    /// The saved version needs its row written again, even if it gains nothing.
    is_outdated: bool,
    is_of_other_file: bool,
    has_saved: bool,
    saved_progress: Option<String>,
    progress: Option<String>,
    /// Segments that seem unchanged are read, and are written again if they are damaged.
    pub(crate) mends: bool,
    /// When another store kept these bytes. It is `None` if they come from a source, now.
    pub(in crate::store) kept_at: Option<Millis>,
    pub(in crate::store) receipt: Option<Receipt>,
}

pub(in crate::store) struct Version {
    pub(in crate::store) row: i64,
    pub(in crate::store) kept_at: Millis,
    pub(in crate::store) segments: Vec<SavedSegment>,
}

impl OriginalWriter {
    /// Returns `None` if the session is gone, or must have no originals.
    pub(in crate::store) fn new(
        store: &Store,
        session: SessionId,
        mut source: Source,
        scrubber: &mut Scrubber,
    ) -> Result<Option<Self>> {
        scrubber.scrub_text(&mut source.name);
        source.path = scrubber.scrub_path(&source.path);
        source.workspace = scrubber.scrub_path(&source.workspace);
        store.shared.database.read(|connection| {
            // A redaction that has no fingerprint could not be made in an original, which would bring its secret back.
            let sql = "SELECT key FROM sessions AS this WHERE id = ? AND stage IN ('listed', 'child')
                       AND NOT EXISTS (SELECT 1 FROM sessions WHERE root = this.root AND has_untraced_redaction)";
            let Some(key) = connection.column::<Key>(sql, [session])?.pop() else { return Ok(None) };
            let sql = "SELECT id, kept_at, progress, path != ?, (kind, importer_version) != (?, ?) FROM originals
                       WHERE origin = ? AND name = ? AND id >> 24 = ? ORDER BY kept_at DESC, id DESC LIMIT 1";
            let path = columns::path_bytes(&source.path);
            let params = (path, source.kind, source.importer_version, source.origin, &source.name, key);
            let latest = connection.first(sql, params, |row| {
                let id = row.get(0)?;
                let version = Version { row: id, kept_at: row.get(1)?, segments: pieces::segments(connection, id)? };
                Ok((Some(version), row.get(2)?, row.get(3)?, row.get(4)?))
            })?;
            let (saved, progress, is_of_other_file, has_other_importer): (_, _, bool, bool) = latest.unwrap_or_default();
            Ok(Some(Self {
                store: store.clone(),
                session,
                key,
                source: source.clone(),
                has_diverged: saved.is_none(),
                saved,
                new_row: None,
                unsaved: Vec::new(),
                is_outdated: is_of_other_file || has_other_importer,
                is_of_other_file,
                has_saved: false,
                saved_progress: progress,
                progress: None,
                mends: false,
                kept_at: None,
                receipt: None,
            }))
        })
    }

    /// Whether the latest version was read from another file than this source.
    pub(crate) fn is_of_other_file(&self) -> bool {
        self.is_of_other_file
    }

    /// What the importer noted of the source when it was last kept.
    pub(crate) fn progress(&self) -> Option<&str> {
        self.saved_progress.as_deref()
    }

    /// Call this last. A commit before it leaves the original with no note, so it is compared afresh after a crash.
    pub(crate) fn set_progress(&mut self, progress: Option<String>) {
        self.is_outdated |= progress != self.saved_progress || self.has_saved;
        self.progress = progress;
    }

    /// Call this in place of [`Self::set_progress`] if [`Self::write`] has kept nothing.
    pub(crate) fn leave_unchanged(&mut self) {
        self.is_outdated = false;
    }

    /// Has the segments compared with a damaged `version`, in place of the latest, so that they mend it.
    pub(in crate::store) fn mend(&mut self, version: Version) {
        self.saved = Some(version);
        self.mends = true;
    }

    /// Whether the latest version was kept after `time`.
    pub(in crate::store) fn is_later_than(&self, time: Millis) -> bool {
        self.saved.as_ref().is_some_and(|saved| saved.kept_at > time)
    }

    /// Has the next sync send all of the latest version, because another store has gone on from a different one.
    pub(in crate::store) fn mark_unsent(&self) -> Result<()> {
        let sql = "UPDATE original_pieces SET changed = (SELECT changes + 1 FROM store) WHERE original = ?";
        self.store.write(|transaction| {
            transaction.run(sql, [self.row()])?;
            catalog::mark_changed(transaction, self.key)
        })
    }

    /// Takes the source's segments from the index `first` on. Those before it must be as they were saved.
    ///
    /// Returns false if nothing was kept, because the original has all these bytes and more, or lacks those before.
    pub(in crate::store) fn write<E: From<Error>>(
        &mut self,
        first: u32,
        segments: impl Iterator<Item = Result<Segment, E>>,
        extent: Extent,
        scrubber: &mut Scrubber,
    ) -> Result<bool, E> {
        if first as usize > self.saved_segments().len() {
            return Ok(false);
        }
        let mut index = first;
        let mut segments = segments.peekable();
        while let Some(segment) = segments.next() {
            let Segment { mut bytes, items } = segment?;
            scrubber.scrub_transcript(&mut bytes);
            if extent == Extent::Start && self.has_more_than(index, &bytes)? && segments.peek().is_none() {
                return Ok(false);
            }
            self.take(index, &bytes, items)?;
            index += 1;
            if self.unsaved.len() >= MAX_UNSAVED {
                Self::commit(std::slice::from_mut(self), |_| Ok(()))?;
            }
        }
        if !self.has_diverged && (index as usize) < self.saved_segments().len() {
            if extent == Extent::Start {
                return Ok(false);
            }
            self.diverge(index)?;
        }
        Ok(true)
    }

    /// Saves what these writers hold, with whatever `also` writes, in one transaction.
    pub(in crate::store) fn commit(
        writers: &mut [Self],
        also: impl FnOnce(&Connection) -> Result<()>,
    ) -> Result<()> {
        let Some(store) = writers.first().map(|writer| writer.store.clone()) else { return Ok(()) };
        let unsaved = writers.iter_mut().flat_map(|writer| &mut writer.unsaved);
        store.write_with_payloads(
            CommitMode::Single,
            unsaved.filter_map(|piece| piece.staged.take()).collect(),
            |transaction| {
                writers.iter_mut().try_for_each(|writer| writer.save(transaction))?;
                also(transaction)
            },
        )
    }

    pub(in crate::store) fn has_new_bytes(&self) -> bool {
        !self.unsaved.is_empty()
    }

    pub(in crate::store) fn has_unsaved(&self) -> bool {
        self.has_new_bytes() || self.is_outdated && self.row().is_some()
    }

    fn saved_segments(&self) -> &[SavedSegment] {
        self.saved.as_ref().map_or(&[], |saved| &saved.segments)
    }

    /// The row id of the version that is being written, unless that is yet to be made.
    fn row(&self) -> Option<i64> {
        if self.has_diverged { self.new_row } else { self.saved.as_ref().map(|saved| saved.row) }
    }

    fn read_saved(&self, index: u32) -> Result<Option<std::sync::Arc<Vec<u8>>>> {
        let Some(saved) = &self.saved else { return Ok(None) };
        SegmentReader::new(&self.store, self.session).sound_segment(saved.row, index)
    }

    /// Whether the saved segment starts with `bytes`, and is longer.
    fn has_more_than(&self, index: u32, bytes: &[u8]) -> Result<bool> {
        let is_longer =
            self.saved_segments().get(index as usize).is_some_and(|old| old.digest.bytes > bytes.len());
        Ok(is_longer
            && !self.has_diverged
            && self.read_saved(index)?.is_some_and(|old| old.starts_with(bytes)))
    }

    fn take(&mut self, index: u32, bytes: &[u8], items: Option<RangeInclusive<u32>>) -> Result<()> {
        let old = self.saved_segments().get(index as usize).copied();
        let is_last = index as usize + 1 >= self.saved_segments().len();
        let has_only_grown = |old: &SavedSegment| {
            (is_last || old.digest.bytes == bytes.len()) && old.digest.is_start_of(bytes)
        };
        if !self.has_diverged && old.as_ref().is_some_and(|old| !has_only_grown(old)) {
            self.diverge(index)?;
        }

        // A version that goes before the saved one cannot depend on it, as the saved one may still grow.
        let is_older = self.kept_at.is_some_and(|time| self.is_later_than(time));
        let base;
        let earlier = match old {
            None => Earlier::Nothing,
            Some(_) if self.has_diverged && is_older => Earlier::Nothing,
            Some(_) if self.mends && self.read_saved(index)?.is_none() => Earlier::Nothing,
            Some(old) if !self.has_diverged && old.digest.bytes == bytes.len() => return Ok(()),
            Some(old) if !self.has_diverged => Earlier::Start(old.digest.bytes),
            Some(old) if old.digest == Digest::of(bytes) => {
                self.unsaved.push(NewPiece::same_as(index, old));
                return Ok(());
            }
            Some(old) => {
                base = self.read_saved(index)?;
                base.as_ref().map_or(Earlier::Nothing, |bytes| Earlier::Base(old, bytes))
            }
        };
        let blocks = match items {
            Some(items) => {
                self.store.shared.database.read(|it| pieces::blocks_of_items(it, self.key, items))?
            }
            None => Vec::new(),
        };
        self.unsaved.push(NewPiece::of(&self.store, self.key, (index, bytes), earlier, blocks)?);
        Ok(())
    }

    /// Starts a new version, which has the saved segments before `index`.
    fn diverge(&mut self, index: u32) -> Result<()> {
        // Any pieces that mend the saved version must go into that.
        if !self.unsaved.is_empty() {
            Self::commit(std::slice::from_mut(self), |_| Ok(()))?;
        }
        self.has_diverged = true;
        let same = (0..index).zip(self.saved_segments()).map(|(index, &old)| NewPiece::same_as(index, old));
        self.unsaved = same.collect();
        Ok(())
    }

    fn save(&mut self, transaction: &Connection) -> Result<()> {
        let sql = "SELECT EXISTS (SELECT 1 FROM sessions WHERE key = ? AND id NOTNULL)";
        if !self.has_unsaved() || !transaction.value::<bool>(sql, [self.key])? {
            self.unsaved.clear();
            return Ok(());
        }
        self.has_saved = true;
        match self.receipt.clone() {
            Some(receipt) => {
                let rows = Rows { connection: transaction, id: self.session, key: self.key };
                receipt.around(rows, || self.save_rows(transaction))
            }
            None => self.save_rows(transaction),
        }
    }

    fn save_rows(&mut self, transaction: &Connection) -> Result<()> {
        let Source { origin, name, kind, agent, path, workspace, importer_version } = &self.source;
        let [path, workspace] = [path, workspace].map(|path| columns::path_bytes(path));
        let saved_at = self.saved.as_ref().map_or(Millis(0), |saved| saved.kept_at);
        // What a source holds now is the latest version, whatever the clock says.
        let kept_at = self.kept_at.unwrap_or(self.store.now().max(saved_at));
        let row = match self.row() {
            Some(row) => row,
            None => {
                let sql = "INSERT INTO originals (id, origin, name, kept_at, kind, source, path, workspace, importer_version)
                           SELECT coalesce(max(id), ?1) + 1, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10 FROM originals
                           WHERE id BETWEEN ?1 AND ?2 RETURNING id";
                let (first, last) = self.key.rows().into_inner();
                let values =
                    (first, last, origin, name, kept_at, kind, agent, path, workspace, importer_version);
                *self.new_row.insert(transaction.value(sql, values)?)
            }
        };
        let sql = "UPDATE originals SET kind = ?, path = ?, progress = ? WHERE id = ?";
        transaction.run(sql, (kind, path, &self.progress, row))?;
        let sql = "UPDATE originals SET importer_version = ? WHERE origin = ? AND name = ?";
        transaction.run(sql, (importer_version, origin, name))?;
        if self.unsaved.is_empty() {
            return Ok(());
        }

        let changed = if self.receipt.is_some() {
            0
        } else {
            transaction.value("SELECT changes + 1 FROM store", [])?
        };
        let mut growth = 0;
        for piece in self.unsaved.drain(..) {
            growth += piece.write(&self.store, transaction, row, changed)?;
        }
        let sql = "UPDATE originals SET kept_at = max(kept_at, ?), scanned_with = NULL WHERE id = ?";
        transaction.run(sql, (kept_at, row))?;
        transaction.run("UPDATE sessions SET bytes = bytes + ? WHERE key = ?", (growth, self.key)).map(drop)
    }
}
