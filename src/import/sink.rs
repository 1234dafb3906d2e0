//! Where every importer writes: one bulk write, and the report.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::draft::Draft;
use super::lines::Lines;
use super::report::{FailedSource, ImportReport, MAX_LISTED};
use super::{ImportOptions, SourceResult};
use crate::model::error::{Error, Result};
use crate::model::id::{IdPrefix, SessionId};
use crate::model::turn::RunState;
use crate::model::workspace::Workspace;
use crate::store::{Authority, Bulk, BulkMode, ImportedFile, NewSession, Store, Written};

pub(super) struct Sink {
    store: Store,
    bulk: Bulk,
    is_writing: bool,
    pub(super) selection: Selection,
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
    pub(super) fn new(store: &Store, options: &ImportOptions) -> Result<Self> {
        let bulk = Bulk::importing(store, BulkMode { dry_run: options.dry_run, allows_gaps: options.force })?;
        let brings_back = options.force || options.session.is_some();
        Ok(Self {
            store: store.clone(),
            bulk,
            is_writing: !options.dry_run,
            selection: Selection::All,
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
            self.bulk.remember(&self.path, std::mem::take(&mut self.seen));
        }
    }

    /// Reports that some of the file has not gone in.
    pub(super) fn fail(&mut self, error: String) {
        self.report.failed.push(FailedSource { path: self.path.clone(), error });
        self.is_complete = false;
    }

    /// The path under which the store remembers a file.
    pub(super) fn remembered_as(&mut self, path: &Path) -> PathBuf {
        self.bulk.remembered_as(path)
    }

    /// Writes one session through `fill`, unless it was deleted here.
    pub(super) fn session(
        &mut self,
        mut start: SessionStart,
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
        let mut draft = Draft::new(self.bulk.merge(id, session, authority)?, &source, workspace);
        fill(&mut draft)?;
        let written = match draft.finish() {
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
        if self.is_writing && self.report.total.imported > 0 {
            self.store.shrink()?;
        }
        Ok(self.report)
    }
}
