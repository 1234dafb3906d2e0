//! Where every importer writes: one bulk write, and the report.

use std::collections::HashSet;
use std::path::Path;

use super::ImportOptions;
use super::draft::Draft;
use super::lines::Lines;
use super::report::{ImportReport, MAX_LISTED};
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::turn::RunState;
use crate::model::workspace::Workspace;
use crate::store::{Bulk, BulkMode, ImportedFile, NewSession, Store, Written};

pub(super) struct Sink {
    store: Store,
    bulk: Bulk,
    is_writing: bool,
    /// The sessions that were deleted here, and are to stay so.
    deleted: HashSet<SessionId>,
    /// What is to be remembered of the file that is being read.
    pub(super) seen: ImportedFile,
    pub(super) report: ImportReport,
}

/// What must be known of a session before its first item.
pub(super) struct SessionStart {
    pub(super) id: SessionId,
    pub(super) session: NewSession,
}

impl SessionStart {
    pub(super) fn new(source: &str, id: SessionId, workspace: impl AsRef<Path>) -> Self {
        let session = NewSession::in_workspace(Workspace::recorded(workspace.as_ref()));
        Self { id, session: NewSession { pinned: true, source: Some(source.to_owned()), ..session } }
    }

    /// Makes it a delegated run. Should the store lack that parent, it is listed like any other session.
    pub(super) fn under(mut self, parent: Option<SessionId>) -> Self {
        self.session.parent = parent.filter(|&parent| parent != self.id);
        self.session.run_state = self.session.parent.map(|_| RunState::Done);
        self
    }
}

impl Sink {
    pub(super) fn new(store: &Store, options: &ImportOptions) -> Result<Self> {
        Ok(Self {
            store: store.clone(),
            bulk: Bulk::new(store, BulkMode { dry_run: options.dry_run, force: options.force }),
            is_writing: !options.dry_run,
            deleted: if options.force { HashSet::new() } else { store.deleted_imports()? },
            seen: ImportedFile::default(),
            report: ImportReport::default(),
        })
    }

    /// Writes one session through `fill`, unless it was deleted here.
    pub(super) fn session(
        &mut self,
        mut header: SessionStart,
        fill: impl FnOnce(&mut Draft) -> super::SourceResult,
    ) -> super::SourceResult {
        let source = self.seen.source.clone().unwrap_or_default();
        if std::iter::once(header.id).chain(header.session.parent).any(|id| self.deleted.contains(&id)) {
            self.deleted.insert(header.id);
            self.report
                .count(&source, |counts| counts.deleted_here += u64::from(header.session.parent.is_none()));
            return Ok(());
        }
        if let Some(parent) = header.session.parent
            && !self.bulk.has(parent)?
        {
            header = header.under(None);
        }

        let (is_child, workspace) = (header.session.parent.is_some(), header.session.workspace.path.clone());
        let mut draft = Draft::new(self.bulk.session(header.id, header.session)?, workspace);
        fill(&mut draft)?;
        let written = draft.finish()?;
        if written != Written::Nothing && !is_child {
            self.report.sessions.push(header.id);
            self.seen.sessions += 1;
        }
        self.report.count(&source, |counts| match (written, is_child) {
            (Written::Created, true) => counts.delegated_runs += 1,
            (Written::Created, false) => counts.imported += 1,
            (Written::Extended, false) => counts.updated += 1,
            (Written::Unchanged, false) => counts.unchanged += 1,
            _ => {}
        });
        Ok(())
    }

    /// Takes over another store's usage and deletions, once its sessions are here.
    pub(super) fn merge_records(&mut self, source: &Store) -> Result<()> {
        self.bulk.flush()?;
        if self.is_writing { self.store.merge_records(source) } else { Ok(()) }
    }

    /// Reports the lines that a file's reader passed over.
    pub(super) fn note_skipped(&mut self, lines: Lines) {
        self.report.skipped_records += lines.skipped_count;
        self.report.skipped.extend(lines.skipped);
        self.report.skipped.truncate(MAX_LISTED);
    }

    /// Records, together with its sessions, that a file has been read to its end.
    pub(super) fn remember(&mut self, path: &Path) {
        self.bulk.remember(path, std::mem::take(&mut self.seen));
    }

    /// Whether an error is the store's, so that no other source would fare better.
    pub(super) fn is_own_fault(&self, error: &Error) -> bool {
        let is_ours = |path: &Path| self.store.folder().is_none_or(|folder| path.starts_with(folder));
        self.bulk.has_failed()
            || matches!(error, Error::Database { path, .. } | Error::Io { path, .. } if is_ours(path))
    }

    pub(super) fn finish(mut self) -> Result<ImportReport> {
        self.bulk.flush()?;
        if self.is_writing && self.report.total.imported > 0 {
            self.store.shrink()?;
        }
        Ok(self.report)
    }
}
