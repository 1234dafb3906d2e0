//! Step 5 of an import: saving sessions to the store, and keeping the report.
//!
//! An importer asks the [`Sink`] for a draft of each session. `destination` leaves out sessions that were deleted,
//! have expired or are excluded, and the others are merged in one bulk write. `log`, `database` and `whole` add a
//! way to read each kind of file within the read budget. `originals` and `capture` then keep the bytes that were read.

mod capture;
pub(super) mod database;
mod destination;
mod elsewhere;
pub(super) mod log;
mod originals;
mod peer;
mod whole;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde_json::Value;

use self::capture::Landmarks;
use self::database::Stamp;
use self::destination::Destination;
use self::originals::{Originals, SavedSession};
use super::ImportOptions;
use super::budget::ReadBudget;
use super::draft::start::{Selection, SessionStart};
use super::draft::{Checkpoint, Draft};
use super::error::SourceResult;
use super::report::{FailedSource, ImportReport, MAX_LISTED};
use super::source::documents;
use super::source::file::SourceFile;
use super::source::lines::Lines;
use crate::model::error::{Error, InvalidInput, Result};
use crate::model::id::{SessionId, is_source_name};
use crate::model::time::Millis;
use crate::model::usage::UsageRecord;
use crate::model::workspace::Workspace;
use crate::store::{
    Authority, Bulk, BulkMode, ImportedFile, LooseRequest, SetAside, SourceNote, Store, Written,
};

/// After an import of this size, merging the search index's small segments adds little time, and makes every
/// search about a tenth faster.
const LARGE_IMPORT_BYTES: u64 = 64 << 20;

/// The state of one import, which all importers write through.
pub(crate) struct Sink {
    store: Store,
    bulk: Bulk,
    /// False in a dry run.
    is_writing: bool,
    pub(crate) selection: Selection,
    /// The source that the user has given to sessions in an open format.
    pub(crate) source_name: Option<String>,
    pub(crate) budget: ReadBudget,
    /// The current file must be read from its start, ignoring any saved progress.
    pub(crate) starts_over: bool,
    /// The sessions that were deleted from this store, and must not be imported again.
    deleted: HashSet<SessionId>,
    /// The sessions that have expired, with the time of their last message. A later message revives a
    /// session.
    expired: HashMap<SessionId, Millis>,
    /// The sources of the expired sessions that this import has revived.
    revived_from: BTreeSet<String>,
    /// The sessions that were left out as excluded. Their runs are left out too.
    excluded: HashSet<SessionId>,
    /// Deleted and expired sessions are imported again.
    ignores_tombstones: bool,
    /// For each handoff transcript that this import has merged into its original session, the id of that
    /// original.
    joined: HashMap<SessionId, SessionId>,
    pub(crate) waiting: Waiting,
    /// The current file.
    path: PathBuf,
    /// Nothing in the current file has failed or been left for later.
    is_complete: bool,
    /// The user named the current file. It was not just found in a folder.
    pub(crate) is_named: bool,
    /// The current file is in a format that later commands catch up with.
    pub(crate) is_followed: bool,
    /// What the store will remember of the current file.
    pub(crate) new_record: ImportedFile,
    /// What the store will remember of the current session, if it is one of many in a database.
    pub(crate) stamp: Option<Stamp>,
    /// What the store remembered of the current file, unless that must be ignored.
    pub(crate) previous_record: Option<ImportedFile>,
    /// Set while the files are copies of kept originals, to the workspace that they were first read with.
    pub(crate) rereading: Option<Workspace>,
    originals: Originals,
    /// What [`Self::index_file`] has read.
    index_files: HashMap<PathBuf, Rc<Value>>,
    /// The same sessions as the report lists.
    listed: HashSet<SessionId>,
    pub(crate) report: ImportReport,
}

/// The sessions that are deferred until the other files have been read.
///
/// A handoff transcript may be met before its original session, or a run before its parent.
#[derive(Default)]
pub(crate) struct Waiting {
    pub(crate) sessions: HashSet<SessionId>,
    /// The files with deferred sessions are being read again.
    pub(crate) is_retry: bool,
    /// The last retry resolved nothing, so the sessions are now imported without their original or parent.
    pub(crate) has_given_up: bool,
}

impl Sink {
    pub(crate) fn new(store: &Store, options: &ImportOptions, budget: ReadBudget) -> Result<Self> {
        if options.source.as_deref().is_some_and(|name| !is_source_name(name)) {
            return Err(InvalidInput::SourceName.into());
        }
        let bulk = Bulk::importing(store, BulkMode { dry_run: options.dry_run, allows_gaps: options.force })?;
        let ignores_tombstones = options.force || options.session.is_some();
        Ok(Self {
            store: store.exact(),
            bulk,
            is_writing: !options.dry_run,
            selection: Selection::All,
            source_name: options.source.clone(),
            budget,
            starts_over: false,
            deleted: if ignores_tombstones { HashSet::new() } else { store.deleted_imports()? },
            expired: if ignores_tombstones { HashMap::new() } else { store.expired_imports()? },
            revived_from: BTreeSet::new(),
            excluded: HashSet::new(),
            ignores_tombstones,
            joined: HashMap::new(),
            waiting: Waiting::default(),
            path: PathBuf::new(),
            is_complete: true,
            is_named: false,
            is_followed: false,
            new_record: ImportedFile::default(),
            stamp: None,
            previous_record: None,
            rereading: None,
            originals: Originals::default(),
            index_files: HashMap::new(),
            listed: HashSet::new(),
            report: ImportReport::default(),
        })
    }

    pub(crate) fn is_selective(&self) -> bool {
        !matches!(self.selection, Selection::All)
    }

    pub(crate) fn begin_file(&mut self, file: &SourceFile, new_record: ImportedFile) {
        self.path = file.path.clone();
        self.is_named = file.named;
        self.is_followed = false;
        self.is_complete = true;
        self.new_record = new_record;
        self.previous_record = None;
        self.originals.sessions_in_file = 0;
        self.originals.last_saved = None;
    }

    /// Records that the current file has been imported, unless part of it has not. The record is committed
    /// together with the file's sessions.
    pub(crate) fn end_file(&mut self) {
        if self.is_complete && !self.is_selective() {
            let file =
                ImportedFile { read_at: Some(self.store.now()), ..std::mem::take(&mut self.new_record) };
            if self.is_followed {
                self.remember(SourceNote::FollowedFile(self.path.clone()));
            }
            self.remember(SourceNote::File(self.path.clone(), file));
        }
    }

    /// Enters a request in the ledger that was made for a session, but is not in its transcript.
    pub(crate) fn record_usage(
        &mut self,
        SessionStart { id, session, .. }: &SessionStart,
        request: UsageRecord,
    ) {
        if !self.is_selective() && !self.excluded.contains(id) && !self.bulk.excludes(&session.workspace) {
            let session = Some(*self.joined.get(id).unwrap_or(id));
            self.bulk.record_usage(LooseRequest { session, request });
        }
    }

    /// Makes catching up skip the current file until it changes. An import that the user asks for still tries
    /// it.
    pub(crate) fn set_aside(&mut self, why: SetAside) {
        self.is_complete = true;
        self.new_record.set_aside = Some(why);
    }

    /// Notes that the rest of the current file is left for a later command.
    pub(crate) fn fall_behind(&mut self) {
        self.is_complete = false;
        self.report.is_behind = true;
    }

    pub(crate) fn count_read(&mut self, bytes: u64) {
        self.report.bytes_read += bytes;
        self.budget.spend(bytes);
    }

    /// Charges the budget for a read that cannot be split. Fails with `TooLong` if the read is over the
    /// limit.
    pub(crate) fn charge(&mut self, bytes: u64) -> SourceResult {
        self.budget.check_fits(bytes)?;
        self.count_read(bytes);
        Ok(())
    }

    /// The progress that the last import saved for a session. `None` if there is none, or it must be ignored.
    pub(crate) fn progress_of(&mut self, start: &SessionStart) -> Result<Option<String>> {
        if self.starts_over {
            return Ok(None);
        }
        self.bulk.flush_session(*self.joined.get(&start.id).unwrap_or(&start.id))?;
        self.store.progress_of(start.id)
    }

    /// The saved progress of every session in the current file.
    pub(crate) fn progress_in_file(&mut self) -> Result<HashMap<SessionId, String>> {
        if self.starts_over {
            Ok(HashMap::new())
        } else {
            self.store.progress_in(&self.bulk.remembered_as(&self.path))
        }
    }

    /// The JSON in a file that describes many sessions. It is read once in an import, and is null if it cannot be.
    pub(crate) fn index_file(&mut self, path: PathBuf) -> Rc<Value> {
        self.index_files.entry(path).or_insert_with_key(|path| documents::read_json(path).into()).clone()
    }

    pub(crate) fn now(&self) -> Millis {
        self.store.now()
    }

    /// Whether this import has already written session `id`.
    pub(crate) fn has_written(&self, id: SessionId) -> bool {
        self.bulk.has_finished(id) || self.joined.contains_key(&id)
    }

    /// Counts a session that need not be read as unchanged. Runs are not counted, and nothing is counted
    /// twice in a retry.
    pub(crate) fn count_unchanged(&mut self, is_run: bool) {
        let listed = u64::from(!is_run);
        self.new_record.sessions += listed;
        let listed = if self.waiting.is_retry { 0 } else { listed };
        self.report.count(self.new_record.source.as_deref().unwrap_or_default(), |counts| {
            counts.unchanged += listed
        });
    }

    /// Reports that the current file, or part of it, could not be imported.
    pub(crate) fn fail(&mut self, error: String) {
        self.report.failed.push(FailedSource { path: self.path.clone(), error });
        self.is_complete = false;
    }

    /// Imports one session, whose messages `fill` adds to the draft. `fill` is not called if the session is
    /// left out or deferred.
    pub(crate) fn session(
        &mut self,
        start: SessionStart,
        fill: impl FnOnce(&mut Draft) -> SourceResult,
    ) -> SourceResult {
        self.session_from(start, None, fill)
    }

    /// Like [`Self::session`], but `fill` adds only what comes after `checkpoint`.
    pub(crate) fn session_from(
        &mut self,
        mut start: SessionStart,
        checkpoint: Option<&Checkpoint>,
        fill: impl FnOnce(&mut Draft) -> SourceResult,
    ) -> SourceResult {
        let source = self.new_record.source.clone().unwrap_or_default();
        self.originals.sessions_in_file += 1;
        self.originals.last_saved = None;
        if !self.selection.takes(&start) {
            return Ok(());
        }
        if let Some(workspace) = &self.rereading {
            start.session.workspace = workspace.clone();
        }
        let join_point = match self.destination(&mut start)? {
            Destination::Own if self.is_unwanted(&start)? => return Ok(()),
            Destination::Own => None,
            Destination::Original(join_point) => Some(join_point),
            Destination::Deleted => {
                self.deleted.insert(start.id);
                let listed = u64::from(start.session.parent.is_none() && !self.waiting.is_retry);
                self.report.count(&source, |counts| counts.deleted_here += listed);
                return Ok(());
            }
            Destination::Excluded => {
                self.excluded.insert(start.id);
                let listed = u64::from(start.session.parent.is_none() && !self.waiting.is_retry);
                self.report.count(&source, |counts| counts.excluded += listed);
                return Ok(());
            }
            Destination::Later => {
                self.waiting.sessions.insert(start.id);
                self.is_complete = false;
                return Ok(());
            }
        };

        let id = join_point.map_or(start.id, |join_point| join_point.original);
        let is_run = start.session.parent.is_some();
        let merge = self.bulk.merge(
            id,
            start.session.clone(),
            start.authority,
            checkpoint.map(Checkpoint::position),
        )?;
        let mut draft = Draft::new(merge, self.new_record.importer_version, &start, join_point);
        if self.rereading.is_none() {
            draft.origin = start.origin(&self.path, self.stamp.map(|stamp| stamp.text(is_run)));
        }
        if let Some(checkpoint) = checkpoint {
            draft.resume(checkpoint)?;
        } else if start.authority == Authority::Source
            && join_point.is_none()
            && let Some(start_notice) = self.store.journal_start_notice(id)?
        {
            draft.at(start_notice.source_id.as_deref(), Some(start_notice.created_at));
            draft.push(start_notice.message)?;
        }
        fill(&mut draft)?;
        self.report.count_unknown(&source, std::mem::take(&mut draft.unknown));
        self.report.skipped_records += draft.unreadable;
        match (start.authority, self.expired.get(&id)) {
            _ if is_run => {}
            (Authority::Peer, _) if matches!(self.selection, Selection::Family(_)) => draft.merge.pin(),
            (Authority::Peer, _) => draft.merge.pin_if_changed(),
            // The session has expired, and has no newer message. What the draft wrote stays hidden until the
            // next sweep removes it.
            (Authority::Source, Some(&last_message)) if draft.merge.newest() <= last_message => {
                self.deleted.insert(id);
                self.report.count(&source, |counts| counts.expired += 1);
                return Ok(());
            }
            (Authority::Source, Some(_)) => {
                self.revived_from.insert(source.clone());
            }
            (Authority::Source, None) => {}
        }
        let saved = draft.origin.as_ref().map(|origin| SavedSession {
            session: id,
            origin: origin.id,
            name: origin.name.clone(),
            workspace: origin.workspace.clone(),
            is_run,
            landmarks: Landmarks::from_item(draft.merge.first_new_item()),
            side_files: std::mem::take(&mut draft.side_files),
        });
        let written = match draft.finish() {
            // Catching up reports no failure. A later command reads the file again, once the session is free.
            Err(Error::Busy { .. }) if self.budget.is_bounded() => {
                self.is_complete = false;
                return Ok(());
            }
            Err(busy @ Error::Busy { .. }) => {
                self.fail(format!("{busy}; import again once it is free"));
                return Ok(());
            }
            written => written?,
        };
        self.originals.last_saved = saved.filter(|_| written != Written::Nothing && self.keeps_originals());
        if let Some(join_point) = join_point {
            self.joined.insert(start.id, join_point.original);
        }
        self.count_written(id, written, is_run, join_point.is_some());
        Ok(())
    }

    fn count_written(&mut self, id: SessionId, written: Written, is_run: bool, has_joined: bool) {
        if written != Written::Nothing && !is_run {
            // An original may already be listed, from its own transcript or from another handoff.
            if self.listed.insert(id) || !has_joined {
                self.report.sessions.push(id);
            }
            self.new_record.sessions += 1;
        }
        let source = self.new_record.source.as_deref().unwrap_or_default();
        self.report.count(source, |counts| match (written, is_run) {
            (Written::Created, true) => counts.delegated_runs += 1,
            (Written::Created, false) => counts.imported += 1,
            (Written::Updated, false) => counts.updated += 1,
            (Written::Unchanged, false) => counts.unchanged += 1,
            _ => {}
        });
    }

    /// The files that may hold the runs of revived sessions. The store marks them to be read again.
    pub(crate) fn runs_to_revive(&mut self) -> Result<Vec<PathBuf>> {
        let sources = std::mem::take(&mut self.revived_from);
        if !self.is_writing {
            return Ok(Vec::new());
        }
        let mut files = Vec::new();
        for source in &sources {
            self.flush()?;
            files.extend(self.store.reread_runs_of(source)?);
        }
        files.retain(|file| file.exists());
        Ok(files)
    }

    /// Reports the lines that a file's reader passed over.
    pub(crate) fn note_skipped(&mut self, lines: Lines) {
        self.report.skipped_records += lines.skipped_count;
        self.report.skipped.extend(lines.skipped);
        self.report.skipped.truncate(MAX_LISTED);
    }

    /// Whether an error comes from the store that is being written, so that every other file would fail too.
    pub(crate) fn is_store_failure(&self, error: &Error) -> bool {
        // A store in memory has no real path, and every source has an absolute one.
        let is_ours =
            |path: &Path| self.store.folder().map_or(path.is_relative(), |folder| path.starts_with(folder));
        self.bulk.has_failed()
            || matches!(error, Error::Database { path, .. } | Error::Io { path, .. } | Error::NewerStore { path, .. } if is_ours(path))
    }

    pub(crate) fn flush(&mut self) -> Result<()> {
        self.keep_waiting()?;
        self.bulk.flush()
    }

    pub(crate) fn finish(mut self) -> Result<ImportReport> {
        self.flush()?;
        if self.is_writing && !self.budget.is_bounded() && self.report.total.imported > 0 {
            self.store.pack_after_bulk(self.report.bytes_read > LARGE_IMPORT_BYTES)?;
        }
        Ok(self.report)
    }
}
