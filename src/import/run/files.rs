//! Telling which files have changed, and handing each to its importer.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use crate::import::budget::{BYTES_PER_FILE, ReadBudget};
use crate::import::error::{SourceError, SourceResult, invalid};
use crate::import::find::walk::Walk;
use crate::import::formats::importer::{Importer, Importers};
use crate::import::sink::{Sink, Waiting};
use crate::import::source::file::{self, SourceFile, is_readable};
use crate::import::source::lines::{Lines, OPENING_RECORDS};
use crate::import::source::probe::{FileProbe, UNKNOWN};
use crate::import::{FailedSource, ImportReport, Progress};
use crate::model::error::Result;
use crate::model::id::stable_hash;
use crate::model::identity::Uid;
use crate::store::{ImportedFile, SetAside, Store};
use crate::sys::human;

/// A file that may be a transcript, with what the store remembers of it.
pub(crate) struct Candidate<'a> {
    pub(crate) file: &'a SourceFile,
    pub(crate) known: Option<&'a ImportedFile>,
    /// A hash of the file's stamp and of everything else that its sessions depend on.
    stamp: i64,
    pub(crate) state: FileState,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FileState {
    /// The file has not changed since it was read.
    Current,
    /// The file had sessions, and is longer now.
    Grown,
    /// The file is new, has changed in some other way, or was read by an older importer.
    Changed,
    SetAside(SetAside),
    /// The user has no permission to read the file. Nothing is recorded, so the file is tried again.
    Unreadable,
}

/// Why files are read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ImportMode {
    /// The user has asked for an import.
    Import,
    /// The user has asked for an import that reads every file from its start.
    Reread,
    CatchUp(ReadBudget),
}

impl<'a> Candidate<'a> {
    /// `names` are the paths under which the store would remember `files`.
    pub(crate) fn all(
        files: &'a [SourceFile],
        names: &[PathBuf],
        known: &'a HashMap<PathBuf, ImportedFile>,
        importers: Importers,
        store: &Store,
    ) -> Vec<Self> {
        files
            .iter()
            .zip(names)
            .map(|(file, name)| Self::new(file, known.get(name), importers, store))
            .collect()
    }

    fn new(
        file: &'a SourceFile,
        known: Option<&'a ImportedFile>,
        importers: Importers,
        store: &Store,
    ) -> Self {
        let mut dependencies: String =
            importers.iter_mut().map(|importer| importer.dependency_stamp(&file.path)).collect();
        // A file that was read while no originals were kept must be read again once they are.
        if store.keeps_originals() {
            dependencies.push_str("originals");
        }
        let stamp = stable_hash(&[&file.stamp.to_le_bytes(), dependencies.as_bytes()]);
        let mut candidate = Self { file, known, stamp, state: FileState::Changed };
        candidate.state = candidate.state_given(known, importers);
        candidate
    }

    /// The state of the file, compared with what the store remembers of it.
    pub(crate) fn state_given(&self, known: Option<&ImportedFile>, importers: Importers) -> FileState {
        let file = self.file;
        let state = match known {
            None => FileState::Changed,
            Some(known) if known.importer_version < version_for(importers, known.source.as_deref()) => {
                FileState::Changed
            }
            // The file was skipped when it was found in a folder, but a file that the user names is examined
            // more closely.
            Some(known) if file.named && known.source.is_none() && known.set_aside.is_none() => {
                FileState::Changed
            }
            Some(known) if known.stamp == self.stamp => {
                known.set_aside.map_or(FileState::Current, FileState::SetAside)
            }
            Some(known) if known.set_aside.is_none() && known.sessions > 0 && file.bytes > known.bytes => {
                FileState::Grown
            }
            Some(_) => FileState::Changed,
        };
        if state == FileState::Current || is_readable(&file.path) { state } else { FileState::Unreadable }
    }

    /// The failure to report, if the file is unreadable and likely to hold history.
    pub(crate) fn permission_failure(&self) -> Option<FailedSource> {
        let file = self.file;
        let is_history =
            file.named || file.is_json_lines() || self.known.is_some_and(|known| known.source.is_some());
        let error = "cannot read it: Permission denied".to_owned();
        (self.state == FileState::Unreadable && is_history)
            .then(|| FailedSource { path: file.path.clone(), error })
    }

    /// Whether an import in this mode must read the file.
    pub(crate) fn is_due(&self, mode: ImportMode) -> bool {
        match self.state {
            FileState::Current | FileState::Unreadable => false,
            FileState::SetAside(SetAside::TooLong) => mode != ImportMode::CatchUp(ReadBudget::FOR_COMMAND),
            FileState::SetAside(SetAside::Unimportable | SetAside::NotRequested) => {
                !matches!(mode, ImportMode::CatchUp(_))
            }
            FileState::Grown | FileState::Changed => true,
        }
    }
}

/// Fills in the report of an import that has nothing to read.
pub(crate) fn count_unchanged(candidates: &[Candidate], report: &mut ImportReport) {
    report.files_checked = candidates.len() as u64;
    report.failed.extend(candidates.iter().filter_map(Candidate::permission_failure));
    for known in candidates.iter().filter_map(|candidate| candidate.known) {
        report.count_unchanged(known);
    }
}

/// Reads each candidate that is due, until the budget runs out.
pub(crate) fn read(
    candidates: &[Candidate],
    mode: ImportMode,
    importers: Importers,
    sink: &mut Sink,
    progress: &mut dyn FnMut(Progress),
) -> Result<()> {
    let due = || candidates.iter().filter(|candidate| candidate.is_due(mode));
    let new_starts: Vec<&SourceFile> =
        due().filter(|due| due.state != FileState::Grown).map(|due| due.file).collect();
    let affected_marks: HashSet<Uid> =
        importers.iter_mut().flat_map(|importer| importer.prescan(&new_starts)).collect();

    let mut state = Progress { done_bytes: 0, total_bytes: due().map(|due| due.file.bytes).sum() };
    sink.report.files_checked += candidates.len() as u64;
    sink.report.failed.extend(candidates.iter().filter_map(Candidate::permission_failure));
    let mut deferred = Vec::new();
    for candidate @ Candidate { file, known, .. } in candidates {
        if candidate.state == FileState::Unreadable {
            continue;
        }
        let is_affected = known.and_then(|seen| seen.mark).is_some_and(|mark| affected_marks.contains(&mark));
        if let Some(seen) = known.filter(|_| !is_affected && !candidate.is_due(mode)) {
            sink.report.count_unchanged(seen);
            continue;
        }
        if sink.budget.bytes_left() == 0 {
            sink.fall_behind();
            break;
        }
        progress(state);
        sink.starts_over = mode == ImportMode::Reread || is_affected && candidate.state == FileState::Current;
        let must_retry = read_one(candidate, mode, importers, sink)?;
        if must_retry {
            deferred.push(candidate);
        }
        state.done_bytes += file.bytes;
    }
    retry_deferred(deferred, mode, importers, sink)
}

/// Reads again the files that may hold the runs of an expired session that this import has revived.
pub(crate) fn revive_runs(
    store: &Store,
    mode: ImportMode,
    importers: Importers,
    sink: &mut Sink,
) -> Result<()> {
    let paths = sink.runs_to_revive()?;
    if paths.is_empty() {
        return Ok(());
    }
    let files = Walk::new(importers).find(&paths, store).files;
    let names = store.remembered_as(files.iter().map(|file| file.path.as_path()))?;
    let known = store.imported_files_at(&names)?;
    read(&Candidate::all(&files, &names, &known, importers, store), mode, importers, sink, &mut |_| {})
}

/// Reads the files with deferred sessions again, until no session is waiting.
///
/// Each round may bring in a parent or an original that another session waits for. After a round that
/// resolves nothing, the remaining sessions stop waiting.
fn retry_deferred(
    mut files: Vec<&Candidate>,
    mode: ImportMode,
    importers: Importers,
    sink: &mut Sink,
) -> Result<()> {
    while !files.is_empty() && !sink.report.is_behind {
        let before = std::mem::take(&mut sink.waiting.sessions).len();
        sink.waiting.is_retry = true;
        sink.starts_over = mode == ImportMode::Reread;
        sink.flush()?;
        for file in std::mem::take(&mut files) {
            let must_retry = read_one(file, mode, importers, sink)?;
            if must_retry {
                files.push(file);
            }
        }
        sink.waiting.has_given_up = sink.waiting.sessions.len() >= before;
    }
    sink.waiting = Waiting::default();
    Ok(())
}

/// Reads one file, and records the outcome. Returns whether a session in the file was deferred.
fn read_one(candidate: &Candidate, mode: ImportMode, importers: Importers, sink: &mut Sink) -> Result<bool> {
    let Candidate { file, known, stamp, .. } = candidate;
    let waiting = sink.waiting.sessions.len();
    let stays_aside =
        |why: &SetAside| *why == SetAside::NotRequested && matches!(mode, ImportMode::CatchUp(_));
    let set_aside = known.and_then(|known| known.set_aside).filter(stays_aside);
    sink.begin_file(
        file,
        ImportedFile { stamp: *stamp, bytes: file.bytes, set_aside, ..ImportedFile::default() },
    );
    sink.previous_record = known
        .filter(|known| known.importer_version == version_for(importers, known.source.as_deref()))
        .cloned();
    match read_file(file, mode, importers, sink) {
        Ok(()) => {}
        Err(SourceError::Store(error)) if sink.is_store_failure(&error) => return Err(error),
        Err(SourceError::TooLong) => {
            sink.fall_behind();
            sink.set_aside(SetAside::TooLong);
        }
        // An error of the operating system may be temporary, so the file is not set aside.
        Err(SourceError::Read(error)) if error.raw_os_error().is_some() => {
            sink.fail(format!("cannot read it: {error}"))
        }
        Err(error) => {
            sink.fail(human::causes(&error));
            sink.set_aside(set_aside.unwrap_or(SetAside::Unimportable));
        }
    }
    sink.end_file();
    sink.budget.spend(BYTES_PER_FILE);
    Ok(sink.waiting.sessions.len() > waiting)
}

/// The version of the importer named `source`.
///
/// With no `source`, this is the sum of all versions, so that a file which no importer claimed is tried again
/// when any importer is added or improved.
pub(crate) fn version_for(importers: &[Box<dyn Importer + '_>], source: Option<&str>) -> u32 {
    let concerned = importers.iter().filter(|importer| source.is_none_or(|source| importer.name() == source));
    concerned.map(|importer| importer.version()).sum()
}

fn read_file(file: &SourceFile, mode: ImportMode, importers: Importers, sink: &mut Sink) -> SourceResult {
    sink.new_record.importer_version = version_for(importers, None);
    let Some(owner) = identify(importers, file)? else { return Ok(()) };
    let importer = &mut importers[owner];
    sink.new_record.source = Some(importer.name().to_owned());
    sink.new_record.importer_version = importer.version();
    sink.is_followed = importer.is_followed();
    if !importer.is_followed() {
        if matches!(mode, ImportMode::CatchUp(_)) {
            sink.set_aside(SetAside::Unimportable);
            return Ok(());
        }
        sink.count_read(file.bytes);
    }
    importer.import(&file.path, sink)?;
    sink.keep_whole_file()
}

/// The index of the importer that claims `file`.
///
/// An unclaimed file is an error only if it was meant to be a transcript: the user named it, or its name ends
/// in a UUID and no line of it can be read.
fn identify(importers: &[Box<dyn Importer + '_>], file: &SourceFile) -> SourceResult<Option<usize>> {
    let probe = FileProbe::of(file);
    let owner =
        importers.iter().position(|importer| importer.owns_path(&file.path) || importer.owns_file(&probe));
    if owner.is_some() {
        return Ok(owner);
    }
    if let Some(fault) = probe.fault().filter(|_| file.named) {
        return Err(fault);
    }
    if !file.named && !file.is_json_lines() {
        return Ok(None);
    }
    let mut lines = Lines::open(&file.path)?;
    let mut records = 0;
    while records < OPENING_RECORDS
        && let Some(record) = lines.next()?
    {
        if let Some(owner) = importers.iter().position(|importer| importer.owns_record(&record)) {
            return Ok(Some(owner));
        }
        records += 1;
    }
    match lines.skipped.first().filter(|first| records == 0 && !first.unfinished) {
        Some(first) if file.named || file::last_uuid(&file.path).is_some() => Err(invalid(format!(
            "no line of it can be read as a record (line {}: {})",
            first.line, first.reason
        ))),
        _ if file.named && file.bytes > 0 => Err(invalid(UNKNOWN)),
        _ => Ok(None),
    }
}
