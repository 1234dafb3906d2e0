//! Deciding what to keep of the sources that sessions were read from.
//!
//! Originals are kept some time after their sessions' items, many at once. A file counts as imported only once its
//! originals are safe, so the notes of the files wait with them.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::SpooledTempFile;

use super::Sink;
use super::capture::{Capture, Landmarks, Supply};
use super::database::Stamp;
use crate::import::draft::start::SessionStart;
use crate::import::error::{SourceError, SourceResult};
use crate::import::report::FailedSource;
use crate::import::source::checksum::Checksum;
use crate::import::source::segments::Cuts;
use crate::import::source::{file, probe};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::original::{OriginalKind, Source};
use crate::store::{ForeignDatabase, OwnRows, SourceNote, Store};
use crate::sys::{human, paths};

/// How many originals may wait, and how many bytes they may hold meanwhile.
const MAX_WAITING: usize = 2000;
const MAX_HELD_BYTES: u64 = 16 << 20;
/// Rows or a record that are larger than this wait in a file that has no name.
const MAX_IN_MEMORY: usize = 4 << 20;
/// How many originals are committed together. Each may have a few files open until then.
const PER_COMMIT: usize = 24;

/// The originals of one import that are yet to be kept.
#[derive(Default)]
pub(super) struct Originals {
    /// Each comes with the file that was being imported.
    waiting: Vec<(PathBuf, Capture)>,
    held_bytes: u64,
    notes: Vec<SourceNote>,
    /// How many sessions the current file has had, whether or not they were taken.
    pub(super) sessions_in_file: usize,
    /// The last session that was saved from the current file, until its original is decided.
    pub(super) last_saved: Option<SavedSession>,
}

/// A source's session whose items have been saved.
pub(super) struct SavedSession {
    /// The session in this store, which after a handoff is not the source's own.
    pub(super) session: SessionId,
    pub(super) origin: SessionId,
    /// What the source calls it.
    pub(super) name: String,
    pub(super) workspace: PathBuf,
    pub(super) is_run: bool,
    pub(super) landmarks: Landmarks,
    pub(super) side_files: Vec<PathBuf>,
}

impl Sink {
    pub(super) fn keeps_originals(&self) -> bool {
        self.is_writing && self.store.keeps_originals() && self.rereading.is_none()
    }

    /// Keeps the file at `path` as the transcript of the session that was just saved.
    pub(super) fn keep_transcript(&mut self, path: &Path, cuts: Cuts, supply: Supply) -> SourceResult {
        let Some(saved) = self.originals.last_saved.take() else { return Ok(()) };
        self.keep_side_files(&saved, path)?;
        let name = original_name(path, path);
        self.wait_to_keep(&saved, (OriginalKind::Transcript, name, path), cuts, supply)
    }

    /// Keeps the current file, if it had just one session and no other part of it was kept for that.
    pub(crate) fn keep_whole_file(&mut self) -> SourceResult {
        let path = self.path.clone();
        if self.originals.last_saved.is_none()
            || self.originals.sessions_in_file > 1
            || probe::has_sqlite_header(&path)
        {
            return Ok(());
        }
        self.keep_transcript(&path, cuts_for(&path), whole_file())
    }

    /// Keeps `record`, a part of the current file, for the session that was just saved. `extension` says what it is.
    pub(crate) fn keep_record(&mut self, extension: &str, record: &[u8]) -> SourceResult {
        let Some(saved) = self.originals.last_saved.take() else { return Ok(()) };
        let mut content = SpooledTempFile::new(MAX_IN_MEMORY);
        content.write_all(record)?;
        let supply = Supply::Held { content: content.into(), bytes: record.len() as u64, progress: None };
        let name = format!("{}.{extension}", saved.origin);
        self.wait_to_keep(&saved, (OriginalKind::Record, name, &self.path.clone()), Cuts::Nowhere, supply)
    }

    /// Keeps the rows of the session that was just saved. `stamp` is the state that it was read in.
    pub(super) fn keep_rows(
        &mut self,
        database: &ForeignDatabase,
        own: OwnRows,
        stamp: Stamp,
    ) -> SourceResult {
        let Some(saved) = self.originals.last_saved.take() else { return Ok(()) };
        let path = self.path.clone();
        self.keep_side_files(&saved, &path)?;
        let mut content = SpooledTempFile::new(MAX_IN_MEMORY);
        let bytes = database.write_rows(own, &saved.name, &mut content)?;
        let supply =
            Supply::Held { content: content.into(), bytes, progress: Some(stamp.text(saved.is_run)) };
        let name = format!("{}.rows.jsonl", saved.origin);
        self.wait_to_keep(&saved, (OriginalKind::Rows, name, &path), Cuts::AfterLines, supply)
    }

    /// Keeps the current file, which is no session of its own, with the session `start` whose transcript is `beside`.
    pub(crate) fn keep_as_side_file(&mut self, start: &SessionStart, beside: &Path) -> SourceResult {
        let Some(session) = self.session_for(start.id)?.filter(|_| self.keeps_originals()) else {
            return Ok(());
        };
        let workspace = start.session.workspace.path.clone();
        let side_files = vec![self.path.clone()];
        let landmarks = Landmarks::default();
        let saved = SavedSession {
            session,
            origin: start.id,
            name: String::new(),
            workspace,
            is_run: false,
            landmarks,
            side_files,
        };
        self.keep_side_files(&saved, beside)
    }

    /// Copies the originals of session `id` from another store, if this import has written that session.
    pub(crate) fn copy_originals(&mut self, source: &Store, id: SessionId) -> Result<()> {
        if self.has_written(id) { self.bulk.copy_originals(source, id) } else { Ok(()) }
    }

    /// Records something about a file, once the originals that were read so far are safe.
    pub(crate) fn remember(&mut self, note: SourceNote) {
        if self.originals.waiting.is_empty() {
            self.bulk.remember(note);
        } else {
            self.originals.notes.push(note);
        }
    }

    /// Keeps all the originals that are waiting.
    pub(super) fn keep_waiting(&mut self) -> Result<()> {
        let waiting = std::mem::take(&mut self.originals.waiting);
        let mut notes = std::mem::take(&mut self.originals.notes);
        self.originals.held_bytes = 0;
        let mut groups = waiting.chunks(PER_COMMIT);
        while let Some(group) = groups.next() {
            let due_notes = if groups.len() == 0 { &mut notes } else { &mut Vec::new() };
            let describe = |(_, capture): &(PathBuf, Capture)| (capture.session, capture.source.clone());
            let failures = self.bulk.keep_originals(
                group,
                describe,
                |(_, capture), keeper| capture.run(keeper),
                due_notes,
            )?;
            for ((file, capture), error) in failures {
                match error {
                    SourceError::Store(error) => return Err(error),
                    // The agent has just removed it.
                    SourceError::Read(error) if error.kind() == ErrorKind::NotFound => {}
                    error => {
                        notes.retain_mut(|note| !matches!(note, SourceNote::File(path, _) if path == file));
                        let error = format!("its original was not kept: {}", human::causes(&error));
                        self.report.failed.push(FailedSource { path: capture.source.path.clone(), error });
                    }
                }
            }
        }
        notes.into_iter().for_each(|note| self.bulk.remember(note));
        Ok(())
    }

    fn keep_side_files(&mut self, saved: &SavedSession, transcript: &Path) -> SourceResult {
        for path in saved.side_files.iter().filter(|path| *path != transcript) {
            let name = original_name(path, transcript);
            self.wait_to_keep(saved, (OriginalKind::SideFile, name, path), cuts_for(path), whole_file())?;
        }
        Ok(())
    }

    fn wait_to_keep(
        &mut self,
        saved: &SavedSession,
        (kind, name, path): (OriginalKind, String, &Path),
        cuts: Cuts,
        supply: Supply,
    ) -> SourceResult {
        let Originals { waiting, held_bytes, .. } = &self.originals;
        // Two captures of one original would each miss what the other adds.
        let is_same =
            |(_, other): &(_, Capture)| other.source.origin == saved.origin && other.source.name == name;
        if waiting.len() >= MAX_WAITING || *held_bytes > MAX_HELD_BYTES || waiting.iter().any(is_same) {
            self.keep_waiting()?;
        }
        if let Supply::Held { bytes, .. } = supply {
            self.originals.held_bytes += bytes;
        }
        let source = Source {
            origin: saved.origin,
            name,
            kind,
            agent: self.new_record.source.clone().unwrap_or_default(),
            path: path.to_owned(),
            workspace: saved.workspace.clone(),
            importer_version: self.new_record.importer_version,
        };
        let landmarks =
            if kind == OriginalKind::SideFile { Landmarks::default() } else { saved.landmarks.clone() };
        let capture = Capture {
            session: saved.session,
            source,
            supply,
            cuts,
            landmarks,
            starts_over: self.starts_over,
        };
        self.originals.waiting.push((self.path.clone(), capture));
        Ok(())
    }
}

fn whole_file() -> Supply {
    Supply::File { checked: Checksum::default(), until: None }
}

fn cuts_for(path: &Path) -> Cuts {
    if file::is_json_lines(path) { Cuts::AfterLines } else { Cuts::Nowhere }
}

/// The name of a file's original, which stays the same if the file is moved together with its `transcript`.
fn original_name(path: &Path, transcript: &Path) -> String {
    let path = file::as_expanded(path);
    let folder = transcript.ancestors().skip(1).find(|folder| path.starts_with(folder));
    paths::with_slashes(folder.and_then(|folder| path.strip_prefix(folder).ok()).unwrap_or(&path))
}
