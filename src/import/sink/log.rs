//! Reading a growing transcript from where it was left.
//!
//! Between records, where nothing is half done, a reader leaves a bookmark with the little that it must
//! remember. The next read starts at the last one. If a record then refers to something before it, as a rewind
//! or a compaction does, the read starts again at an earlier one. Those are kept ever further apart, so that
//! the work is in proportion to how far back the record reaches.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Sink;
use crate::import::budget::ReadBudget;
use crate::import::draft::start::SessionStart;
use crate::import::draft::{Checkpoint, Draft};
use crate::import::error::{SourceError, SourceResult};
use crate::import::source::checksum::Checksum;
use crate::import::source::file;
use crate::import::source::lines::Lines;

/// The least distance between bookmarks, the last one aside.
const SPACING: u64 = 256 << 10;

/// What a format's reader keeps in a bookmark. It must hold none of the conversation.
pub(crate) trait ReaderState: Clone + Default + Serialize + DeserializeOwned {}

impl<T: Clone + Default + Serialize + DeserializeOwned> ReaderState for T {}

#[derive(Serialize, Deserialize)]
struct Progress<S> {
    importer_version: u32,
    bytes: u64,
    stamp: i64,
    /// Of the file up to the last bookmark. While that holds, the file has only grown.
    checksum: Checksum,
    bookmarks: Vec<Bookmark<S>>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Bookmark<S> {
    offset: u64,
    line: u64,
    draft: Checkpoint,
    reader: S,
}

/// One read of a transcript, from its start or from a bookmark.
pub(crate) struct Log<S> {
    pub(crate) lines: Lines,
    /// What the reader is to start with.
    pub(crate) state: S,
    bookmarks: Vec<Bookmark<S>>,
    start: u64,
    /// It ends at the first bookmark from here on, and fails if there is none before `limit`.
    enough: u64,
    limit: u64,
    is_cut_short: bool,
}

impl<S: ReaderState> Log<S> {
    /// One that goes on from the last of `bookmarks`, and reads at least as far as `past`.
    fn open(path: &Path, bookmarks: Vec<Bookmark<S>>, past: u64, budget: ReadBudget) -> SourceResult<Self> {
        let (start, line, state) =
            bookmarks.last().map(|last| (last.offset, last.line, last.reader.clone())).unwrap_or_default();
        budget.allow(past.saturating_sub(start))?;
        let mut lines = Lines::open_at(path, start)?;
        lines.line = line;
        let enough = start.saturating_add(budget.left()).max(past);
        let limit = start.saturating_add(budget.most());
        Ok(Self { lines, state, bookmarks, start, enough, limit, is_cut_short: false })
    }

    pub(crate) fn is_resumed(&self) -> bool {
        self.start > 0
    }

    pub(crate) fn next(&mut self) -> SourceResult<Option<Value>> {
        match self.lines.end {
            _ if self.is_cut_short => Ok(None),
            end if end > self.limit => Err(SourceError::TooLong),
            _ => Ok(self.lines.next()?),
        }
    }

    /// Leaves a bookmark after the last record, if neither the draft nor the reader is in the middle of something.
    pub(crate) fn mark(&mut self, draft: &Draft, reader: impl FnOnce() -> Option<S>) {
        let Lines { end, line, has_ended, .. } = self.lines;
        let Some(draft) = draft.pause().filter(|_| !has_ended) else { return };
        let Some(reader) = reader() else { return };
        let marks = &mut self.bookmarks;
        marks.push(Bookmark { offset: end, line, draft, reader });
        for at in (0..marks.len() - 1).rev() {
            let before = at.checked_sub(1).map_or(0, |at| marks[at].offset);
            let after = marks[at + 1].offset;
            if after - before <= SPACING.max(end - after) {
                marks.remove(at);
            }
        }
        self.is_cut_short = end >= self.enough;
    }
}

/// A transcript, and whether all that is new to its session is at its end.
pub(crate) struct LogFile {
    pub(crate) path: PathBuf,
    pub(crate) holds_all_news: bool,
}

impl From<&Path> for LogFile {
    fn from(path: &Path) -> Self {
        Self { path: path.to_owned(), holds_all_news: true }
    }
}

impl Sink {
    /// Writes one session through `read`, which is given no more of the file than it needs, and may be run again.
    pub(crate) fn log<S: ReaderState>(
        &mut self,
        start: SessionStart,
        file: impl Into<LogFile>,
        mut read: impl FnMut(&mut Draft, &mut Log<S>) -> SourceResult,
    ) -> SourceResult {
        let LogFile { path, holds_all_news } = file.into();
        let metadata = path.metadata()?;
        let can_seek = !file::is_compressed(&path);
        let importer_version = self.seen.importer_version;
        let bytes = metadata.len();
        let stamp = file::stamp(&metadata);
        let has_only_grown = |saved: &Progress<S>| {
            saved.importer_version == importer_version
                && (saved.bytes < bytes || saved.stamp == stamp)
                && Checksum::default()
                    .extended(&path, saved.checksum.bytes)
                    .is_ok_and(|now| now == saved.checksum)
        };
        let resumes = holds_all_news && can_seek;
        let saved = if resumes { self.progress_of(&start)? } else { None };
        let saved = saved.and_then(|saved| serde_json::from_str(&saved).ok()).filter(has_only_grown);
        let checked = saved.as_ref().map_or_else(Checksum::default, |saved| saved.checksum);
        let mut bookmarks = saved.map_or_else(Vec::new, |saved| saved.bookmarks);
        let mut past = 0;
        loop {
            let mut log = Log::open(&path, bookmarks.clone(), past, self.budget)?;
            log.enough = if resumes { log.enough } else { u64::MAX };
            let written =
                self.session_from(start.clone(), bookmarks.last().map(|last| &last.draft), |draft| {
                    read(draft, &mut log)?;
                    let bookmarks = std::mem::take(&mut log.bookmarks);
                    let last = bookmarks.last().filter(|_| can_seek);
                    let checksum = last.and_then(|last| checked.extended(&path, last.offset).ok());
                    let progress = checksum.map(|checksum| Progress {
                        importer_version,
                        bytes,
                        stamp,
                        checksum,
                        bookmarks,
                    });
                    let progress = progress.and_then(|progress| serde_json::to_string(&progress).ok());
                    if let Some(origin) = &mut draft.origin {
                        origin.path = path.clone();
                        origin.progress = progress;
                    }
                    Ok(())
                });
            let from = log.start;
            let to = log.lines.end;
            self.count_read(to - from);
            if !matches!(written, Err(SourceError::NeedsEarlier)) || from == 0 {
                if log.is_cut_short && to < bytes {
                    self.fall_behind();
                }
                self.note_skipped(log.lines);
                return written;
            }
            past = past.max(to);
            bookmarks.retain(|mark| mark.offset < from && past - mark.offset >= 2 * (past - from));
        }
    }
}
