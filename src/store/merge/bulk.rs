//! Writing whole sessions at speed: imports and restores.
//!
//! The caller's thread parses while others compress, index and commit, in transactions
//! short enough that other processes keep working. A new session is hidden until it is whole.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rustix::process::{Resource, getrlimit};

use super::committer::{BATCHES, Batch, Committer};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::usage::UsageRecord;
use crate::model::workspace::Workspace;
use crate::store::Store;
use crate::store::db::claim::Claim;
use crate::store::db::wait::Lock;
use crate::store::ledger::requests::LooseRequest;
use crate::store::secrets::scrubber::Scrubber;
use crate::store::sources::SourceNote;
use crate::store::view::exclusions::Exclusions;
use crate::store::write::change::Change;

/// About how much a batch holds: its text twice over, to compress and to index.
const BATCH_BYTES: usize = 8 << 20;
/// Each session and staged payload of a batch holds a file open. A quarter of what a process may open is left free.
static BATCH_FILES: LazyLock<usize> = LazyLock::new(|| {
    let allowed = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX).min(1024) as usize;
    allowed * 3 / 4 / BATCHES
});

#[derive(Clone, Copy, Default)]
pub(crate) struct BulkMode {
    /// Works out what would be written, and writes nothing.
    pub(crate) dry_run: bool,
    /// Copies from another store even what has gaps.
    pub(crate) allows_gaps: bool,
}

pub(crate) struct Bulk {
    pub(super) store: Store,
    pub(super) mode: BulkMode,
    /// Keeps out whatever has been redacted.
    pub(super) scrubber: Scrubber,
    exclusions: Exclusions,
    /// The last folder that a request was made in, and whether that is excluded.
    last_folder: Option<(PathBuf, bool)>,
    /// The sessions that it has completed.
    pub(super) finished: HashSet<SessionId>,
    /// The sessions that may have changes still on their way.
    opened: HashSet<SessionId>,
    has_failed: bool,
    batch: Batch,
    /// About how much that batch will write, and how many files it holds open.
    bytes: usize,
    files: usize,
    committer: Option<Committer>,
    _only_import: Option<Lock>,
}

impl Bulk {
    /// For sessions from outside. It waits for any other import, as the two would claim the same sessions.
    pub(crate) fn importing(store: &Store, mode: BulkMode) -> Result<Self> {
        let only_import = if mode.dry_run { None } else { store.exclude_imports()? };
        let (finished, opened, batch, bytes, files) = Default::default();
        Ok(Self {
            store: store.exact(),
            mode,
            scrubber: Scrubber::of_fingerprints(store.fingerprints()?),
            exclusions: store.shared.database.read(Exclusions::all)?,
            last_folder: None,
            finished,
            opened,
            has_failed: false,
            batch,
            bytes,
            files,
            committer: None,
            _only_import: only_import,
        })
    }

    /// Whether the store has session `id`, or will once this is flushed.
    pub(crate) fn has(&self, id: SessionId) -> Result<bool> {
        Ok(self.finished.contains(&id) || self.store.view(|view| view.find(id))?.is_some())
    }

    /// Whether a commit has failed, which also loses whatever was waiting behind it.
    pub(crate) fn has_failed(&self) -> bool {
        self.has_failed
    }

    /// The path under which the store remembers a source.
    pub(crate) fn remembered_as(&mut self, path: &Path) -> PathBuf {
        self.scrubber.path(path)
    }

    pub(crate) fn remember(&mut self, mut note: SourceNote) {
        let path = note.path_mut();
        *path = self.scrubber.path(path);
        self.batch.sources.push(note);
    }

    pub(crate) fn record_usage(&mut self, mut loose: LooseRequest) {
        self.scrubber.usage(&mut loose.request);
        if !self.excludes_request(&loose.request) {
            self.batch.requests.push(loose);
        }
    }

    /// Whether nothing of `workspace` may come in.
    pub(crate) fn excludes(&mut self, workspace: &Workspace) -> bool {
        // A redaction changes the saved paths of excluded folders as it does any other.
        let mut scrubbed = workspace.clone();
        self.scrubber.workspace(&mut scrubbed);
        self.exclusions.covers(workspace) || self.exclusions.covers(&scrubbed)
    }

    /// Whether a file is in an excluded folder.
    pub(crate) fn excludes_file(&self, path: &Path) -> bool {
        self.exclusions.covers_path(path)
    }

    pub(super) fn excludes_request(&mut self, request: &UsageRecord) -> bool {
        match &self.last_folder {
            Some((folder, is_excluded)) if *folder == request.workspace => *is_excluded,
            _ => {
                let is_excluded = self.exclusions.covers_folder(&request.workspace);
                self.last_folder = Some((request.workspace.clone(), is_excluded));
                is_excluded
            }
        }
    }

    /// Lets in what is of an excluded folder, unless that was purged. A backup keeps such history.
    pub(in crate::store) fn exclude_only_purged(&mut self) -> Result<()> {
        self.exclusions = self.store.shared.database.read(Exclusions::purged)?;
        Ok(())
    }

    /// Whether it has completed session `id`.
    pub(crate) fn has_finished(&self, id: SessionId) -> bool {
        self.finished.contains(&id)
    }

    /// Waits until everything so far is durable.
    pub(crate) fn flush(&mut self) -> Result<()> {
        self.send()?;
        self.opened.clear();
        self.join()
    }

    /// Makes sure that all it has written of session `id` can be read.
    pub(crate) fn settle(&mut self, id: SessionId) -> Result<()> {
        if self.opened.contains(&id) { self.flush() } else { Ok(()) }
    }

    pub(super) fn open(&mut self, id: SessionId) -> Result<()> {
        self.settle(id).map(|()| _ = self.opened.insert(id))
    }

    pub(super) fn add(&mut self, change: Change) -> Result<()> {
        let fills = self.would_fill(&change);
        self.bytes += change.records.bytes();
        self.files += change.records.staged.len();
        self.batch.changes.push(change);
        if fills { self.send() } else { Ok(()) }
    }

    pub(super) fn would_fill(&self, change: &Change) -> bool {
        self.bytes + change.records.bytes() >= BATCH_BYTES
            || self.files + change.records.staged.len() >= *BATCH_FILES
    }

    /// Releases `claim` once all that was added so far has committed.
    pub(super) fn release(&mut self, claim: Claim) {
        self.batch.claims.push(claim);
        self.files += 1;
    }

    fn send(&mut self) -> Result<()> {
        let batch = std::mem::take(&mut self.batch);
        self.bytes = 0;
        self.files = 0;
        if self.mode.dry_run || batch.is_empty() {
            return Ok(());
        }
        let committer = self.committer.get_or_insert_with(|| Committer::start(self.store.clone()));
        if committer.send(batch) { Ok(()) } else { self.join() }
    }

    fn join(&mut self) -> Result<()> {
        self.committer.take().map_or(Ok(()), Committer::finish).inspect_err(|_| self.has_failed = true)
    }
}

impl Drop for Bulk {
    fn drop(&mut self) {
        let _ = self.join();
    }
}
