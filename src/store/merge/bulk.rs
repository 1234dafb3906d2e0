//! Writing whole sessions at speed: imports and restores.
//!
//! The caller's thread parses while others compress, index and commit, in transactions
//! short enough that other processes keep working. A new session is hidden until it is whole.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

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
use crate::sys::files;

/// About how many bytes a batch holds. Its text counts twice: once to be compressed, and once to be indexed.
const BATCH_BYTES: usize = 4 << 20;
/// How many files a batch may hold open, at one for each session and staged payload. A quarter of the process's limit
/// is left free.
static BATCH_FILES: LazyLock<usize> = LazyLock::new(|| {
    let allowed = files::max_open_files().min(1024) as usize;
    allowed * 3 / 4 / BATCHES
});

#[derive(Clone, Copy, Default)]
pub(crate) struct BulkMode {
    /// Works out what would be written, and writes nothing.
    pub(crate) dry_run: bool,
    /// Copies a session from another store even if some of its content is lost or damaged.
    pub(crate) allows_gaps: bool,
}

/// A write of many sessions, in batches.
pub(crate) struct Bulk {
    pub(super) store: Store,
    pub(super) mode: BulkMode,
    /// Keeps out whatever has been redacted.
    pub(super) scrubber: Scrubber,
    exclusions: Exclusions,
    /// The last folder that a request was made in, and whether that is excluded.
    last_folder: Option<(PathBuf, bool)>,
    /// The sessions whose merges have finished.
    pub(super) finished: HashSet<SessionId>,
    /// The sessions that may have changes which are not committed yet.
    opened: HashSet<SessionId>,
    has_failed: bool,
    batch: Batch,
    /// About how many bytes `batch` will write, and how many files it holds open.
    bytes: usize,
    files: usize,
    committer: Option<Committer>,
    _only_import: Option<Lock>,
}

impl Bulk {
    /// Starts a bulk write. It waits for any other import to end, as the two would claim the same sessions.
    pub(crate) fn importing(store: &Store, mode: BulkMode) -> Result<Self> {
        let only_import = if mode.dry_run { None } else { store.lock_imports()? };
        Ok(Self {
            store: store.exact(),
            mode,
            scrubber: Scrubber::of_fingerprints(store.fingerprints()?),
            exclusions: store.shared.database.read(Exclusions::all)?,
            last_folder: None,
            finished: HashSet::new(),
            opened: HashSet::new(),
            has_failed: false,
            batch: Batch::default(),
            bytes: 0,
            files: 0,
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
        self.scrubber.scrub_path(path)
    }

    pub(crate) fn remember(&mut self, mut note: SourceNote) {
        self.scrub_note(&mut note);
        self.batch.sources.push(note);
    }

    pub(super) fn scrub_note(&mut self, note: &mut SourceNote) {
        let path = note.path_mut();
        *path = self.scrubber.scrub_path(path);
    }

    pub(crate) fn record_usage(&mut self, mut loose: LooseRequest) {
        self.scrubber.scrub_usage(&mut loose.request);
        if !self.excludes_request(&loose.request) {
            self.batch.requests.push(loose);
        }
    }

    /// Whether `workspace` is in an excluded folder.
    pub(crate) fn excludes(&mut self, workspace: &Workspace) -> bool {
        // A redaction changes the saved paths of excluded folders as it does any other.
        let mut scrubbed = workspace.clone();
        self.scrubber.scrub_workspace(&mut scrubbed);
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

    /// Lets in the sessions of excluded folders, unless a folder was purged. A backup keeps such history.
    pub(in crate::store) fn exclude_only_purged(&mut self) -> Result<()> {
        self.exclusions = self.store.shared.database.read(Exclusions::purged)?;
        Ok(())
    }

    /// Whether the merge of session `id` has finished.
    pub(crate) fn has_finished(&self, id: SessionId) -> bool {
        self.finished.contains(&id)
    }

    /// Waits until everything so far is durable.
    pub(crate) fn flush(&mut self) -> Result<()> {
        self.send()?;
        self.opened.clear();
        self.join()
    }

    /// Waits until everything that was written of session `id` can be read.
    pub(crate) fn flush_session(&mut self, id: SessionId) -> Result<()> {
        if self.opened.contains(&id) { self.flush() } else { Ok(()) }
    }

    pub(super) fn open(&mut self, id: SessionId) -> Result<()> {
        // A merge that writes nothing still leaves its claim's file open in the batch.
        if self.files >= *BATCH_FILES {
            self.send()?;
        }
        self.flush_session(id)?;
        self.opened.insert(id);
        Ok(())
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
        let Some(committer) = self.committer.take() else { return Ok(()) };
        let result = committer.finish();
        self.has_failed |= result.is_err();
        result
    }
}

impl Drop for Bulk {
    fn drop(&mut self) {
        let _ = self.join();
    }
}
