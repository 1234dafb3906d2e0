//! The threads behind a bulk write. One prepares a batch while another commits the one before.

use std::sync::mpsc::{self, SyncSender};
use std::thread::{self, JoinHandle};

use crate::model::error::Result;
use crate::store::Store;
use crate::store::db::claim::Claim;
use crate::store::db::database::CommitMode;
use crate::store::ledger::requests::{self, LooseRequest};
use crate::store::sources::SourceNote;
use crate::store::write::change::{Change, Commit};

/// How many prepared batches may wait. Merging the index makes some commits slow, and this lets the other threads go
/// on.
const PREPARED_AHEAD: usize = 3;
/// How many batches can exist at once: those that wait, one in each of the two threads, and one with the caller.
pub(super) const BATCHES: usize = PREPARED_AHEAD + 3;

/// What one transaction writes.
#[derive(Default)]
pub(in crate::store) struct Batch {
    pub(in crate::store) changes: Vec<Change>,
    /// Released once the batch has committed.
    pub(in crate::store) claims: Vec<Claim>,
    pub(in crate::store) sources: Vec<SourceNote>,
    pub(in crate::store) requests: Vec<LooseRequest>,
}

pub(in crate::store) struct Committer {
    sender: SyncSender<Batch>,
    threads: [JoinHandle<Result<()>>; 2],
}

impl Batch {
    pub(in crate::store) fn is_empty(&self) -> bool {
        self.changes.is_empty()
            && self.claims.is_empty()
            && self.sources.is_empty()
            && self.requests.is_empty()
    }
}

impl Committer {
    pub(in crate::store) fn start(store: Store) -> Self {
        let (sender, built) = mpsc::sync_channel::<Batch>(0);
        let (forward, prepared) = mpsc::sync_channel::<(Commit, Batch)>(PREPARED_AHEAD);
        let prepare = move || {
            for mut batch in built {
                let commit = Commit::prepare(std::mem::take(&mut batch.changes))?;
                // The committing thread has ended, and reports its own error.
                if forward.send((commit, batch)).is_err() {
                    break;
                }
            }
            Ok(())
        };
        let commit = move || {
            for (commit, batch) in prepared {
                commit.write(&store, CommitMode::Series, |transaction| {
                    requests::enter_loose(transaction, &batch.requests)?;
                    batch.sources.iter().try_for_each(|note| note.write(transaction))
                })?;
            }
            Ok(())
        };
        Self { sender, threads: [thread::spawn(commit), thread::spawn(prepare)] }
    }

    /// Waits for room, and hands `batch` over. Returns false after an error, which [`Self::finish`] then returns.
    pub(in crate::store) fn send(&self, batch: Batch) -> bool {
        self.sender.send(batch).is_ok()
    }

    /// Waits until every batch is durable.
    pub(in crate::store) fn finish(self) -> Result<()> {
        drop(self.sender);
        let join =
            |thread: JoinHandle<_>| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        self.threads.map(join).into_iter().collect()
    }
}
