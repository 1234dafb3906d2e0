//! Where every importer writes: one bulk write, and the report.

pub(super) mod database;
pub(super) mod log;
mod whole;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use self::database::Stamp;
use super::ImportOptions;
use super::budget::ReadBudget;
use super::draft::start::{Selection, SessionStart};
use super::draft::{Checkpoint, Draft};
use super::error::SourceResult;
use super::report::{FailedSource, ImportReport, MAX_LISTED};
use super::source::file::SourceFile;
use super::source::lines::Lines;
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::time::Millis;
use crate::model::usage::UsageRecord;
use crate::store::{
    Authority, Bulk, BulkMode, ImportedFile, JoinPoint, LooseRequest, SetAside, SourceNote, Store, Written,
};

/// After this much, merging the index's small segments adds little time, and takes a tenth off every search.
const LARGE_IMPORT_BYTES: u64 = 64 << 20;

pub(crate) struct Sink {
    store: Store,
    bulk: Bulk,
    is_writing: bool,
    pub(crate) selection: Selection,
    pub(crate) budget: ReadBudget,
    /// The current file is to be read from its start, whatever was read of it before.
    pub(crate) starts_over: bool,
    /// The sessions that were deleted here, and are to stay so.
    deleted: HashSet<SessionId>,
    /// Those that have expired here, with the time of their last message. A later one brings them back.
    expired: HashMap<SessionId, Millis>,
    /// The sources of those that have come back.
    revived_from: BTreeSet<String>,
    /// Those that it has left out as excluded, so that their runs are too.
    excluded: HashSet<SessionId>,
    brings_back: bool,
    /// The handed sessions that it has joined, with their originals.
    joined: HashMap<SessionId, SessionId>,
    pub(crate) waiting: Waiting,
    /// The file that is being read, and whether all of it has gone in so far.
    path: PathBuf,
    is_complete: bool,
    /// It was asked for by name, not found in a folder.
    pub(crate) is_named: bool,
    /// It is a transcript of a kind that later commands catch up with.
    pub(crate) is_followed: bool,
    /// What is to be remembered of that file.
    pub(crate) seen: ImportedFile,
    /// The same of the session that is being read, if it is one of many in a database.
    pub(crate) stamp: Option<Stamp>,
    pub(crate) report: ImportReport,
}

/// A handed session may be met before its original is, or a run before its parent. It waits for the rest to be read.
#[derive(Default)]
pub(crate) struct Waiting {
    pub(crate) sessions: HashSet<SessionId>,
    /// The files with such sessions are being read again.
    pub(crate) is_retry: bool,
    /// Nothing that they wait for will come.
    pub(crate) is_over: bool,
}

/// Where a source's session goes.
enum Destination {
    Own,
    Original(JoinPoint),
    Deleted,
    Excluded,
    Later,
}

impl Sink {
    pub(crate) fn new(store: &Store, options: &ImportOptions, budget: ReadBudget) -> Result<Self> {
        let bulk = Bulk::importing(store, BulkMode { dry_run: options.dry_run, allows_gaps: options.force })?;
        let brings_back = options.force || options.session.is_some();
        Ok(Self {
            store: store.exact(),
            bulk,
            is_writing: !options.dry_run,
            selection: Selection::All,
            budget,
            starts_over: false,
            deleted: if brings_back { HashSet::new() } else { store.deleted_imports()? },
            expired: if brings_back { HashMap::new() } else { store.expired_imports()? },
            revived_from: BTreeSet::new(),
            excluded: HashSet::new(),
            brings_back,
            joined: HashMap::new(),
            waiting: Waiting::default(),
            path: PathBuf::new(),
            is_complete: true,
            is_named: false,
            is_followed: false,
            seen: ImportedFile::default(),
            stamp: None,
            report: ImportReport::default(),
        })
    }

    pub(crate) fn is_selective(&self) -> bool {
        !matches!(self.selection, Selection::All)
    }

    pub(crate) fn begin_file(&mut self, file: &SourceFile, seen: ImportedFile) {
        self.path = file.path.clone();
        self.is_named = file.named;
        self.is_followed = false;
        self.is_complete = true;
        self.seen = seen;
    }

    /// Records, together with its sessions, that the file has gone in, unless some of it has not.
    pub(crate) fn end_file(&mut self) {
        if self.is_complete && !self.is_selective() {
            let file = ImportedFile { read_at: Some(self.store.now()), ..std::mem::take(&mut self.seen) };
            if self.is_followed {
                self.bulk.remember(SourceNote::FollowedFile(self.path.clone()));
            }
            self.bulk.remember(SourceNote::File(self.path.clone(), file));
        }
    }

    pub(crate) fn remember(&mut self, note: SourceNote) {
        self.bulk.remember(note);
    }

    /// Enters a request that was made for a session, but is no part of it.
    pub(crate) fn record_usage(
        &mut self,
        SessionStart { id, session, .. }: &SessionStart,
        request: UsageRecord,
    ) {
        if !self.is_selective() && !self.excluded.contains(id) && !self.bulk.excludes(&session.workspace) {
            let source = session.source.clone().unwrap_or_default();
            let session = Some(*self.joined.get(id).unwrap_or(id));
            self.bulk.record_usage(LooseRequest { session, source, request });
        }
    }

    /// Has the file be passed over until it changes, or until an import is asked for.
    pub(crate) fn set_aside(&mut self, why: SetAside) {
        self.is_complete = true;
        self.seen.set_aside = Some(why);
    }

    /// Says that the rest of the file is left for another time.
    pub(crate) fn fall_behind(&mut self) {
        self.is_complete = false;
        self.report.is_behind = true;
    }

    pub(crate) fn count_read(&mut self, bytes: u64) {
        self.report.bytes_read += bytes;
        self.budget.spend(bytes);
    }

    /// Counts a read that cannot be split, unless it is too long for this budget.
    pub(crate) fn afford(&mut self, bytes: u64) -> SourceResult {
        self.budget.allow(bytes).map(|()| self.count_read(bytes))
    }

    /// How far the importer of a session had come, if it may go on from there.
    pub(crate) fn progress_of(&mut self, start: &SessionStart) -> Result<Option<String>> {
        if self.starts_over {
            return Ok(None);
        }
        self.bulk.settle(*self.joined.get(&start.id).unwrap_or(&start.id))?;
        self.store.progress_of(start.id)
    }

    /// The same, for every session in the current file.
    pub(crate) fn progress_in_file(&mut self) -> Result<HashMap<SessionId, String>> {
        if self.starts_over {
            Ok(HashMap::new())
        } else {
            self.store.progress_in(&self.bulk.remembered_as(&self.path))
        }
    }

    /// Whether session `id` has been written from another file already.
    pub(crate) fn has_written(&self, id: SessionId) -> bool {
        self.bulk.has_finished(id) || self.joined.contains_key(&id)
    }

    /// Counts a session that need not be read.
    pub(crate) fn pass_over(&mut self, is_run: bool) {
        let listed = u64::from(!is_run);
        self.seen.sessions += listed;
        let listed = if self.waiting.is_retry { 0 } else { listed };
        self.report
            .count(self.seen.source.as_deref().unwrap_or_default(), |counts| counts.unchanged += listed);
    }

    /// Reports that some of the file has not gone in.
    pub(crate) fn fail(&mut self, error: String) {
        self.report.failed.push(FailedSource { path: self.path.clone(), error });
        self.is_complete = false;
    }

    /// Writes one session through `fill`, unless it was deleted here.
    pub(crate) fn session(
        &mut self,
        start: SessionStart,
        fill: impl FnOnce(&mut Draft) -> SourceResult,
    ) -> SourceResult {
        self.session_from(start, None, fill)
    }

    /// Like [`Self::session`], but `fill` gives only what comes after `pause`.
    pub(crate) fn session_from(
        &mut self,
        mut start: SessionStart,
        pause: Option<&Checkpoint>,
        fill: impl FnOnce(&mut Draft) -> SourceResult,
    ) -> SourceResult {
        let source = self.seen.source.clone().unwrap_or_default();
        if !self.selection.takes(&start) {
            return Ok(());
        }
        let joint = match self.destination(&mut start)? {
            Destination::Own if self.is_unwanted(&start)? => return Ok(()),
            Destination::Own => None,
            Destination::Original(joint) => Some(joint),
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

        let id = joint.map_or(start.id, |joint| joint.original);
        let is_child = start.session.parent.is_some();
        let merge =
            self.bulk.merge(id, start.session.clone(), start.authority, pause.map(Checkpoint::position))?;
        let mut draft = Draft::new(merge, &source, &start, joint);
        draft.origin = start.origin(&self.path, self.stamp.map(|stamp| stamp.text(is_child)));
        pause.map(|pause| draft.resume(pause)).transpose()?;
        fill(&mut draft)?;
        self.report.count_unknown(&source, std::mem::take(&mut draft.unknown));
        self.report.skipped_records += draft.unreadable;
        match (start.authority, self.expired.get(&id)) {
            _ if is_child => {}
            (Authority::Peer, _) if matches!(self.selection, Selection::Family(_)) => draft.merge.pin(),
            (Authority::Peer, _) => draft.merge.pin_if_changed(),
            // What was written of it stays hidden, and goes with the next sweep.
            (Authority::Source, Some(&last_message)) if draft.merge.newest() <= last_message => {
                self.deleted.insert(id);
                self.report.count(&source, |counts| counts.expired += 1);
                return Ok(());
            }
            (Authority::Source, Some(_)) => _ = self.revived_from.insert(source.clone()),
            (Authority::Source, None) => {}
        }
        let written = match draft.finish() {
            // Catching up finds it again once it is free.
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
        self.joined.extend(joint.map(|joint| (start.id, joint.original)));
        if written != Written::Nothing && !is_child {
            self.report
                .sessions
                .extend((joint.is_none() || !self.report.sessions.contains(&id)).then_some(id));
            self.seen.sessions += 1;
        }
        self.report.count(&source, |counts| match (written, is_child) {
            (Written::Created, true) => counts.delegated_runs += 1,
            (Written::Created, false) => counts.imported += 1,
            (Written::Updated, false) => counts.updated += 1,
            (Written::Unchanged, false) => counts.unchanged += 1,
            _ => {}
        });
        Ok(())
    }

    /// Also gives `start` the parent that it has here, and the mark that its file may have lost.
    fn destination(&mut self, start: &mut SessionStart) -> Result<Destination> {
        let parent = start.session.parent;
        if self.is_excluded(start) {
            return Ok(Destination::Excluded);
        }
        if std::iter::once(start.id).chain(parent).any(|id| self.deleted.contains(&id)) {
            return Ok(Destination::Deleted);
        }
        if let Some(parent) = parent {
            if self.waiting.sessions.contains(&parent) {
                return Ok(Destination::Later);
            }
            let here = self.session_for(parent)?;
            if here.is_none() && start.authority == Authority::Source && !self.waiting.is_over {
                return Ok(Destination::Later);
            }
            if here.is_none() && start.authority == Authority::Source && self.expired.contains_key(&parent) {
                return Ok(Destination::Deleted);
            }
            start.session.parent = here;
            start.session.run_state = start.session.parent.and(start.session.run_state);
            return Ok(Destination::Own);
        }
        if start.handoff.is_none() {
            start.handoff = self.store.destination_of(start.id)?.and_then(|(_, handoff)| handoff);
        }
        let Some(handoff) = start.handoff else { return Ok(Destination::Own) };
        // Once it has come in whole, it stays a session of its own.
        if self.bulk.has(start.id)? {
            return Ok(Destination::Own);
        }
        Ok(match self.bulk.joint(&handoff)? {
            Some(joint) => Destination::Original(joint),
            None if !self.brings_back && self.store.was_deleted(handoff.original)? => Destination::Deleted,
            None if self.waiting.is_over => Destination::Own,
            None => Destination::Later,
        })
    }

    fn is_excluded(&mut self, start: &SessionStart) -> bool {
        // A backup or an export may lie in an excluded folder, and yet hold the history of others.
        let is_in_excluded_file = start.authority == Authority::Source && self.bulk.excludes_file(&self.path);
        is_in_excluded_file
            || self.bulk.excludes(&start.session.workspace)
            || start.session.parent.is_some_and(|parent| self.excluded.contains(&parent))
    }

    /// The files that may hold the runs of sessions which have come back from expiry. They are now due to be read.
    pub(crate) fn runs_to_revive(&mut self) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for source in std::mem::take(&mut self.revived_from).iter().filter(|_| self.is_writing) {
            self.bulk.flush()?;
            files.extend(self.store.reread_runs_of(source)?);
        }
        files.retain(|file| file.exists());
        Ok(files)
    }

    /// The session here that has the items of a source's session `id`.
    fn session_for(&self, id: SessionId) -> Result<Option<SessionId>> {
        if self.bulk.has(id)? {
            return Ok(Some(id));
        }
        let original = self.store.destination_of(id)?.map(|(original, _)| original);
        match self.joined.get(&id).copied().or(original) {
            Some(original) if self.bulk.has(original)? => Ok(Some(original)),
            _ => Ok(None),
        }
    }

    /// Whether it only shares a file with a handed session.
    fn is_unwanted(&self, start: &SessionStart) -> Result<bool> {
        Ok(self.seen.set_aside == Some(SetAside::AllButHanded)
            && start.handoff.is_none()
            && start.session.parent.is_none()
            && !self.bulk.has(start.id)?)
    }

    /// Takes over another store's redactions, before its sessions.
    pub(crate) fn merge_redactions(&mut self, source: &Store) -> Result<()> {
        if matches!(self.selection, Selection::Finding(..)) {
            return Ok(());
        }
        let redacted = self.bulk.merge_redactions(source)?;
        self.report.redacted += redacted.occurrences + redacted.catalog_fields;
        if !redacted.obstacles.is_empty() {
            let obstacles = redacted.obstacles.join("; ");
            self.fail(format!("a secret that it has redacted may still be here: {obstacles}; import again once that is cleared"));
        }
        Ok(())
    }

    /// Takes over another store's usage, deletions and excluded folders, once its sessions are here.
    pub(crate) fn merge_records(&mut self, source: &Store) -> Result<()> {
        if matches!(self.selection, Selection::Finding(..)) {
            return Ok(());
        }
        if !self.is_selective() {
            self.bulk.merge_records(source)?;
        }
        self.report.excluded_folders += self.bulk.merge_exclusions(source)?;
        Ok(())
    }

    /// Reports the lines that a file's reader passed over.
    pub(crate) fn note_skipped(&mut self, lines: Lines) {
        self.report.skipped_records += lines.skipped_count;
        self.report.skipped.extend(lines.skipped);
        self.report.skipped.truncate(MAX_LISTED);
    }

    /// Whether an error is the store's, so that no other source would fare better.
    pub(crate) fn is_own_fault(&self, error: &Error) -> bool {
        let is_ours = |path: &Path| self.store.folder().is_none_or(|folder| path.starts_with(folder));
        self.bulk.has_failed()
            || matches!(error, Error::Database { path, .. } | Error::Io { path, .. } | Error::NewerStore { path, .. } if is_ours(path))
    }

    pub(crate) fn flush(&mut self) -> Result<()> {
        self.bulk.flush()
    }

    pub(crate) fn finish(mut self) -> Result<ImportReport> {
        self.bulk.flush()?;
        if self.is_writing && !self.budget.is_bounded() && self.report.total.imported > 0 {
            self.store.pack_after_bulk(self.report.bytes_read > LARGE_IMPORT_BYTES)?;
        }
        Ok(self.report)
    }
}
