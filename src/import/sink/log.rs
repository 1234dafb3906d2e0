//! Reading a growing transcript from where the last import stopped.
//!
//! Between records, where nothing is half done, a reader leaves a bookmark with the little that it must
//! remember. The next read starts at the last bookmark. If a record then refers to something before that
//! bookmark, as a rewind or a compaction does, the read starts again at an earlier bookmark. Older bookmarks
//! are kept further apart, so the work is in proportion to how far back the record refers.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Sink;
use super::capture::{Landmarks, Supply};
use crate::import::budget::ReadBudget;
use crate::import::draft::start::SessionStart;
use crate::import::draft::{Checkpoint, Draft};
use crate::import::error::{SourceError, SourceResult};
use crate::import::source::checksum::Checksum;
use crate::import::source::file;
use crate::import::source::lines::{LineSource, Lines, SharedBytes};
use crate::import::source::segments::Cuts;

/// Bookmarks are thinned out to about this many bytes apart, or more. The last bookmark is always kept.
const SPACING: u64 = 1 << 20;
/// Landmarks are about this many bytes apart.
const LANDMARK_SPACING: u64 = 32 << 10;

/// What a format's reader keeps in a bookmark. It must hold none of the conversation.
pub(crate) trait ReaderState: Clone + Default + Serialize + DeserializeOwned {}

impl<T: Clone + Default + Serialize + DeserializeOwned> ReaderState for T {}

/// How far a transcript has been read. The store keeps it as JSON.
#[derive(Serialize, Deserialize)]
struct SavedProgress<S> {
    importer_version: u32,
    bytes: u64,
    stamp: i64,
    /// The checksum of the file up to the last bookmark. As long as it matches, the file has only grown.
    checksum: Checksum,
    bookmarks: Vec<Bookmark<S>>,
    /// The original was kept too, as far as the file was read.
    #[serde(default)]
    is_kept: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Bookmark<S> {
    offset: u64,
    line: u64,
    draft: Checkpoint,
    reader: S,
}

/// One read of a transcript, from its start or from a bookmark.
pub(crate) struct Log<S> {
    pub(crate) lines: Lines,
    /// The state that the reader must start with.
    pub(crate) state: S,
    bookmarks: Vec<Bookmark<S>>,
    landmarks: Vec<(u64, u32)>,
    start: u64,
    /// The read stops at the first bookmark at or after this offset.
    stop_after: u64,
    /// The read fails with `TooLong` if it passes this offset before it can stop.
    limit: u64,
    /// The read has stopped at a bookmark, because the budget is spent.
    is_cut_short: bool,
}

impl<S: ReaderState> Log<S> {
    /// Starts a read at the last of `bookmarks`. It goes at least as far as the offset `must_reach`.
    fn open(
        source: LineSource,
        bookmarks: Vec<Bookmark<S>>,
        must_reach: u64,
        budget: ReadBudget,
    ) -> SourceResult<Self> {
        let (start, line, state) =
            bookmarks.last().map(|last| (last.offset, last.line, last.reader.clone())).unwrap_or_default();
        budget.check_fits(must_reach.saturating_sub(start))?;
        let mut lines = source.open_at(start)?;
        lines.line = line;
        let stop_after = start.saturating_add(budget.bytes_left()).max(must_reach);
        let limit = start.saturating_add(budget.max_unsplit_bytes());
        Ok(Self {
            lines,
            state,
            bookmarks,
            landmarks: Vec::new(),
            start,
            stop_after,
            limit,
            is_cut_short: false,
        })
    }

    pub(crate) fn is_resumed(&self) -> bool {
        self.start > 0
    }

    pub(crate) fn next(&mut self) -> SourceResult<Option<Value>> {
        if self.is_cut_short {
            return Ok(None);
        }
        if self.lines.end > self.limit {
            return Err(SourceError::TooLong);
        }
        Ok(self.lines.next()?)
    }

    /// Notes which item the draft has come to, so that the original can be compressed against the right items.
    pub(crate) fn note_landmark(&mut self, draft: &Draft) {
        let Some(leaf) = draft.leaf() else { return };
        if let [.., (before, _), (last, _)] = self.landmarks[..]
            && last - before < LANDMARK_SPACING
        {
            self.landmarks.pop();
        }
        self.landmarks.push((self.lines.end, draft.merge.recall_id(leaf).0));
    }

    /// Leaves a bookmark after the last record, unless the draft or the reader is in the middle of something.
    ///
    /// `reader` gives the reader's state, or `None` if the reader could not resume here.
    pub(crate) fn add_bookmark(&mut self, draft: &Draft, reader: impl FnOnce() -> Option<S>) {
        self.note_landmark(draft);
        let Lines { end, line, has_ended, .. } = self.lines;
        if has_ended {
            return;
        }
        let Some(draft) = draft.checkpoint() else { return };
        let Some(reader) = reader() else { return };
        let marks = &mut self.bookmarks;
        marks.push(Bookmark { offset: end, line, draft, reader });
        // Drop each bookmark whose neighbours are close together, compared with their distance from the end.
        for at in (0..marks.len() - 1).rev() {
            let before = at.checked_sub(1).map_or(0, |at| marks[at].offset);
            let after = marks[at + 1].offset;
            if after - before <= SPACING.max(end - after) {
                marks.remove(at);
            }
        }
        self.is_cut_short = end >= self.stop_after;
    }
}

/// The transcript that [`Sink::log`] reads.
pub(crate) struct LogFile {
    pub(crate) path: PathBuf,
    /// Everything new in the session is at the end of this file, so a read may resume at a bookmark.
    pub(crate) can_resume: bool,
}

impl From<&Path> for LogFile {
    fn from(path: &Path) -> Self {
        Self { path: path.to_owned(), can_resume: true }
    }
}

impl Sink {
    /// Imports one session from a growing transcript.
    ///
    /// `read` gets only the part of the file after the last bookmark. If it fails with `NeedsEarlier`, it is
    /// run again on a fresh draft, from an earlier bookmark.
    pub(crate) fn log<S: ReaderState>(
        &mut self,
        start: SessionStart,
        file: impl Into<LogFile>,
        mut read: impl FnMut(&mut Draft, &mut Log<S>) -> SourceResult,
    ) -> SourceResult {
        let LogFile { path, can_resume } = file.into();
        let metadata = path.metadata()?;
        let can_seek = !file::is_compressed(&path);
        let importer_version = self.new_record.importer_version;
        let bytes = metadata.len();
        let stamp = file::stamp(&metadata);
        let is_kept = self.store.keeps_originals();
        let has_only_grown = |saved: &SavedProgress<S>| {
            saved.importer_version == importer_version
                && (saved.bytes < bytes || saved.stamp == stamp)
                && (saved.is_kept || !is_kept)
                && saved.checksum.matches_start_of(&path, Checksum::default())
        };
        let resumes = can_resume && can_seek;
        let saved = if resumes { self.progress_of(&start)? } else { None };
        let saved = saved.and_then(|saved| serde_json::from_str(&saved).ok()).filter(has_only_grown);
        let checked = saved.as_ref().map_or_else(Checksum::default, |saved| saved.checksum);
        let bookmarks = saved.map_or_else(Vec::new, |saved| saved.bookmarks);
        let (log, written) =
            self.read_from_bookmarks(&start, LineSource::File(&path), bookmarks, |draft, log| {
                if !resumes {
                    log.stop_after = u64::MAX;
                }
                read(draft, log)?;
                let bookmarks = std::mem::take(&mut log.bookmarks);
                let last = bookmarks.last().filter(|_| can_seek);
                let checksum = last.and_then(|last| checked.extended(&path, last.offset).ok());
                let progress = checksum.map(|checksum| SavedProgress {
                    importer_version,
                    bytes,
                    stamp,
                    checksum,
                    bookmarks,
                    is_kept,
                });
                let progress = progress.and_then(|progress| serde_json::to_string(&progress).ok());
                if let Some(origin) = &mut draft.origin {
                    origin.path = path.clone();
                    origin.progress = progress;
                }
                Ok(())
            })?;
        let until = Some(log.lines.end).filter(|&to| log.is_cut_short && to < bytes);
        if until.is_some() {
            self.fall_behind();
        }
        self.note_skipped(log.lines);
        if let Some(saved) = &mut self.originals.last_saved {
            saved.landmarks = Landmarks(log.landmarks);
        }
        written?;
        self.keep_transcript(&path, Cuts::AfterLines, Supply::File { checked, until })
    }

    /// Like [`Self::log`], for a transcript that is not a file. The caller keeps its bytes and its bookmarks.
    ///
    /// Returns the bookmarks for the next read, once all that was read is durable.
    pub(crate) fn log_in_memory<S: ReaderState>(
        &mut self,
        start: &SessionStart,
        bytes: &SharedBytes,
        bookmarks: Vec<Bookmark<S>>,
        mut read: impl FnMut(&mut Draft, &mut Log<S>) -> SourceResult,
    ) -> SourceResult<Vec<Bookmark<S>>> {
        let (log, written) =
            self.read_from_bookmarks(start, LineSource::Memory(bytes), bookmarks.clone(), |draft, log| {
                draft.origin = None;
                read(draft, log)
            })?;
        written?;
        self.flush()?;
        Ok(if self.is_complete { log.bookmarks } else { bookmarks })
    }

    /// Runs `read` from the last of `bookmarks`, and again from earlier ones until it has what it needs. Returns the
    /// last attempt, and whether its session was written.
    fn read_from_bookmarks<S: ReaderState>(
        &mut self,
        start: &SessionStart,
        source: LineSource,
        mut bookmarks: Vec<Bookmark<S>>,
        mut read: impl FnMut(&mut Draft, &mut Log<S>) -> SourceResult,
    ) -> SourceResult<(Log<S>, SourceResult)> {
        let mut must_reach = 0;
        loop {
            let mut log = Log::open(source, bookmarks.clone(), must_reach, self.budget)?;
            let checkpoint = bookmarks.last().map(|last| &last.draft);
            let written = self.session_from(start.clone(), checkpoint, |draft| read(draft, &mut log));
            let from = log.start;
            let to = log.lines.end;
            self.count_read(to - from);
            if !matches!(written, Err(SourceError::NeedsEarlier)) || from == 0 {
                return Ok((log, written));
            }
            must_reach = must_reach.max(to);
            // Go back at least twice as far as this attempt did.
            bookmarks
                .retain(|mark| mark.offset < from && must_reach - mark.offset >= 2 * (must_reach - from));
        }
    }
}
