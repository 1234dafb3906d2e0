//! Where every importer writes: one bulk write, and the report.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::draft::{Draft, Pause};
use super::lines::Lines;
use super::report::{FailedSource, ImportReport, MAX_LISTED};
use super::share::Share;
use super::{ImportOptions, SourceResult};
use crate::model::error::{Error, Result};
use crate::model::id::{IdPrefix, SessionId};
use crate::model::turn::RunState;
use crate::model::usage::UsageRecord;
use crate::model::workspace::Workspace;
use crate::store::{
    Authority, Bulk, BulkMode, ImportedFile, LooseRequest, NewSession, Origin, SetAside, SourceNote, Store,
    Written,
};

pub(super) struct Sink {
    store: Store,
    bulk: Bulk,
    is_writing: bool,
    pub(super) selection: Selection,
    pub(super) share: Share,
    /// The current file is to be read from its start, whatever was read of it before.
    pub(super) starts_over: bool,
    /// The sessions that were deleted here, and are to stay so.
    deleted: HashSet<SessionId>,
    /// The file that is being read, and whether all of it has gone in so far.
    path: PathBuf,
    is_complete: bool,
    /// What is to be remembered of that file.
    pub(super) seen: ImportedFile,
    pub(super) report: ImportReport,
}

/// Which of the sessions that it is offered it takes.
pub(super) enum Selection {
    All,
    /// None yet. It lists those whose id has this start.
    Finding(IdPrefix, Vec<(SessionId, PathBuf)>),
    /// One, and the runs that it delegated.
    Family(HashSet<SessionId>),
}

/// What must be known of a session before its first item.
#[derive(Clone)]
pub(super) struct SessionStart {
    pub(super) id: SessionId,
    pub(super) session: NewSession,
    pub(super) authority: Authority,
}

impl SessionStart {
    pub(super) fn new(source: &str, id: SessionId, workspace: impl AsRef<Path>) -> Self {
        let session = NewSession::in_workspace(Workspace::recorded(workspace.as_ref()));
        let session = NewSession { pinned: true, source: Some(source.to_owned()), ..session };
        Self { id, session, authority: Authority::Source }
    }

    /// Makes it a delegated run. Should the store lack that parent, it is listed like any other session.
    pub(super) fn under(mut self, parent: Option<SessionId>) -> Self {
        self.session.parent = parent.filter(|&parent| parent != self.id);
        self.session.run_state = self.session.parent.map(|_| RunState::Done);
        self
    }
}

impl Selection {
    fn takes(&mut self, SessionStart { id, session, .. }: &SessionStart) -> bool {
        match self {
            Self::All => true,
            Self::Finding(prefix, found) => {
                if id.to_string().starts_with(&prefix.0) && found.iter().all(|(other, _)| other != id) {
                    found.push((*id, session.workspace.path().to_owned()));
                }
                false
            }
            Self::Family(family) => {
                family.extend(session.parent.filter(|parent| family.contains(parent)).map(|_| *id));
                family.contains(id)
            }
        }
    }
}

impl Sink {
    pub(super) fn new(store: &Store, options: &ImportOptions, share: Share) -> Result<Self> {
        let bulk = Bulk::importing(store, BulkMode { dry_run: options.dry_run, allows_gaps: options.force })?;
        let brings_back = options.force || options.session.is_some();
        Ok(Self {
            store: store.clone(),
            bulk,
            is_writing: !options.dry_run,
            selection: Selection::All,
            share,
            starts_over: false,
            deleted: if brings_back { HashSet::new() } else { store.deleted_imports()? },
            path: PathBuf::new(),
            is_complete: true,
            seen: ImportedFile::default(),
            report: ImportReport::default(),
        })
    }

    pub(super) fn is_selective(&self) -> bool {
        !matches!(self.selection, Selection::All)
    }

    pub(super) fn begin_file(&mut self, path: &Path, seen: ImportedFile) {
        (self.path, self.is_complete, self.seen) = (path.to_owned(), true, seen);
    }

    /// Records, together with its sessions, that the file has gone in, unless some of it has not.
    pub(super) fn end_file(&mut self) {
        if self.is_complete && !self.is_selective() {
            let file = ImportedFile { read_at: Some(self.store.now()), ..std::mem::take(&mut self.seen) };
            self.bulk.remember(SourceNote::File(self.path.clone(), file));
        }
    }

    pub(super) fn remember(&mut self, note: SourceNote) {
        self.bulk.remember(note);
    }

    /// Enters a request that was made for a session, but is no part of it.
    pub(super) fn record_usage(
        &mut self,
        SessionStart { id, session, .. }: &SessionStart,
        request: UsageRecord,
    ) {
        if !self.is_selective() {
            let source = session.source.clone().unwrap_or_default();
            self.bulk.record_usage(LooseRequest { session: Some(*id), source, request });
        }
    }

    /// Has the file be passed over until it changes, or until an import is asked for.
    pub(super) fn set_aside(&mut self, why: SetAside) {
        (self.is_complete, self.seen.set_aside) = (true, Some(why));
    }

    /// Says that the rest of the file is left for another time.
    pub(super) fn fall_behind(&mut self) {
        (self.is_complete, self.report.is_behind) = (false, true);
    }

    pub(super) fn count_read(&mut self, bytes: u64) {
        self.report.bytes_read += bytes;
        self.share.spend(bytes);
    }

    /// Counts a read that cannot be split, unless it is too long for this share.
    pub(super) fn afford(&mut self, bytes: u64) -> SourceResult {
        self.share.allow(bytes).map(|()| self.count_read(bytes))
    }

    /// How far the importer of session `id` had come, if it may go on from there.
    pub(super) fn progress_of(&mut self, id: SessionId) -> Result<Option<String>> {
        if self.starts_over { Ok(None) } else { self.bulk.progress_of(id) }
    }

    /// The same, for every session in the current file.
    pub(super) fn progress_in_file(&mut self) -> Result<HashMap<SessionId, String>> {
        if self.starts_over {
            Ok(HashMap::new())
        } else {
            self.store.progress_in(&self.bulk.remembered_as(&self.path))
        }
    }

    /// Whether session `id` has been written from another file already.
    pub(super) fn has_written(&self, id: SessionId) -> bool {
        self.bulk.has_finished(id)
    }

    /// Counts a session that need not be read.
    pub(super) fn pass_over(&mut self, start: &SessionStart) {
        let listed = u64::from(start.session.parent.is_none());
        self.seen.sessions += listed;
        self.report
            .count(self.seen.source.as_deref().unwrap_or_default(), |counts| counts.unchanged += listed);
    }

    /// Reports that some of the file has not gone in.
    pub(super) fn fail(&mut self, error: String) {
        self.report.failed.push(FailedSource { path: self.path.clone(), error });
        self.is_complete = false;
    }

    /// Writes one session through `fill`, unless it was deleted here.
    pub(super) fn session(
        &mut self,
        start: SessionStart,
        fill: impl FnOnce(&mut Draft) -> SourceResult,
    ) -> SourceResult {
        self.session_from(start, None, fill)
    }

    /// Like [`Self::session`], but `fill` gives only what comes after `pause`.
    pub(super) fn session_from(
        &mut self,
        mut start: SessionStart,
        pause: Option<&Pause>,
        fill: impl FnOnce(&mut Draft) -> SourceResult,
    ) -> SourceResult {
        let source = self.seen.source.clone().unwrap_or_default();
        if !self.selection.takes(&start) {
            return Ok(());
        }
        if std::iter::once(start.id).chain(start.session.parent).any(|id| self.deleted.contains(&id)) {
            self.deleted.insert(start.id);
            self.report
                .count(&source, |counts| counts.deleted_here += u64::from(start.session.parent.is_none()));
            return Ok(());
        }
        if let Some(parent) = start.session.parent
            && !self.bulk.has(parent)?
        {
            start = start.under(None);
        }

        let SessionStart { id, session, authority } = start;
        let (is_child, workspace) = (session.parent.is_some(), session.workspace.path.clone());
        let merge = self.bulk.merge(id, session, authority, pause.map(Pause::position))?;
        let mut draft = Draft::new(merge, &source, workspace);
        draft.origin =
            (authority == Authority::Source).then(|| Origin { path: self.path.clone(), progress: None });
        pause.map(|pause| draft.resume(pause)).transpose()?;
        fill(&mut draft)?;
        self.report.count_unknown(&source, std::mem::take(&mut draft.unknown));
        let written = match draft.finish() {
            // Catching up finds it again once it is free.
            Err(Error::Busy { .. }) if self.share.is_bounded() => {
                self.is_complete = false;
                return Ok(());
            }
            Err(busy @ Error::Busy { .. }) => {
                self.fail(format!("{busy}; import again once it is free"));
                return Ok(());
            }
            written => written?,
        };
        if written != Written::Nothing && !is_child {
            self.report.sessions.push(id);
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

    /// Takes over another store's redactions, before its sessions.
    pub(super) fn merge_redactions(&mut self, source: &Store) -> Result<()> {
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

    /// Takes over another store's usage and deletions, once its sessions are here.
    pub(super) fn merge_records(&mut self, source: &Store) -> Result<()> {
        if self.is_selective() { Ok(()) } else { self.bulk.merge_records(source) }
    }

    /// Reports the lines that a file's reader passed over.
    pub(super) fn note_skipped(&mut self, lines: Lines) {
        self.report.skipped_records += lines.skipped_count;
        self.report.skipped.extend(lines.skipped);
        self.report.skipped.truncate(MAX_LISTED);
    }

    /// Whether an error is the store's, so that no other source would fare better.
    pub(super) fn is_own_fault(&self, error: &Error) -> bool {
        let is_ours = |path: &Path| self.store.folder().is_none_or(|folder| path.starts_with(folder));
        self.bulk.has_failed()
            || matches!(error, Error::Database { path, .. } | Error::Io { path, .. } | Error::NewerStore { path, .. } if is_ours(path))
    }

    pub(super) fn finish(mut self) -> Result<ImportReport> {
        self.bulk.flush()?;
        if self.is_writing && !self.share.is_bounded() && self.report.total.imported > 0 {
            self.store.shrink()?;
        }
        Ok(self.report)
    }
}
