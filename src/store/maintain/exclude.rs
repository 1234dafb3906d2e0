//! Excluding a folder, and purging what the store has of it.

use std::path::{Path, PathBuf};

use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::workspace::Workspace;
use crate::store::db::columns;
use crate::store::db::queries::Queries;
use crate::store::ledger::moves;
use crate::store::sources::watch;
use crate::store::view::exclusions::{ExcludedSession, Exclusions};
use crate::store::write::delete::{self, Removal};
use crate::store::{Store, Unfinished};
use crate::sys::paths;

/// What a purge removed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Purged {
    /// How many sessions were removed, not counting their delegated runs.
    pub sessions: u64,
    /// How many of those sessions a sync had brought from another machine. They stay on that machine and on the
    /// remote.
    pub pulled_sessions: u64,
    /// How many requests were removed from the usage ledger.
    pub requests: u64,
    /// The reasons why something of the folder may still be in the store. If this is empty, nothing is left.
    pub obstacles: Vec<String>,
}

impl Store {
    /// Keeps everything under `folder` from being imported, synced or served to a model. Its sessions stay.
    ///
    /// The folder need not exist. Returns its path as it is saved, with links followed.
    pub fn exclude(&self, folder: impl AsRef<Path>) -> Result<PathBuf> {
        let folder = as_saved(folder.as_ref());
        // An import that is under way has read the list already.
        let _no_import = self.lock_imports()?;
        self.write(|transaction| Exclusions(vec![folder.clone()]).save(transaction))?;
        Ok(folder)
    }

    /// Undoes [`Store::exclude`]. Returns false if exactly this folder was not excluded, even if a folder above it
    /// is.
    pub fn remove_exclusion(&self, folder: impl AsRef<Path>) -> Result<bool> {
        let folder = as_saved(folder.as_ref());
        let _no_import = self.lock_imports()?;
        self.write(|transaction| {
            if transaction.run("DELETE FROM exclusions WHERE path = ?", [columns::path_bytes(&folder)])? == 0
            {
                return Ok(false);
            }
            // The store does not record which files it passed over, so all count as changed once.
            transaction.run("UPDATE imported_files SET stamp = 0 WHERE source NOTNULL", [])?;
            watch::invalidate(transaction)?;
            Ok(true)
        })
    }

    /// The excluded folders, in order.
    pub fn exclusions(&self) -> Result<Vec<PathBuf>> {
        Ok(self.shared.database.read(Exclusions::all)?.0)
    }

    /// Whether `workspace` is in an excluded folder, or is a worktree of a repository in one.
    pub fn is_excluded(&self, workspace: &Workspace) -> Result<bool> {
        Ok(self.shared.database.read(Exclusions::all)?.covers(workspace))
    }

    /// How many sessions [`Store::purge`] would remove.
    pub fn count_sessions_under(&self, folder: impl AsRef<Path>) -> Result<u64> {
        let only = Exclusions(vec![as_saved(folder.as_ref())]);
        let sessions = self.shared.database.read(|connection| only.sessions(connection))?;
        Ok(sessions.iter().filter(|session| !session.is_run).count() as u64)
    }

    /// Excludes `folder`, removes its sessions and usage, and erases their traces as [`Store::vacuum`] does.
    ///
    /// The sessions that were made here count as deleted, so the next backup and sync remove them too. A session that
    /// a sync has brought from another machine is removed only here.
    pub fn purge(&self, folder: impl AsRef<Path>, progress: impl FnMut(u64, u64)) -> Result<Purged> {
        let folder = self.exclude(folder)?;
        let sql = "UPDATE exclusions SET is_purged = TRUE WHERE path = ?";
        self.write(|transaction| transaction.run(sql, [columns::path_bytes(&folder)]))?;
        let only = Exclusions(vec![folder]);
        let sessions = self.shared.database.read(|connection| only.sessions(connection))?;

        // Usage is removed first, because only the sessions record which requests came from a worktree that is gone.
        let requests = self.write(|transaction| {
            let mut folders = moves::folders(transaction)?;
            folders.retain(|folder| only.covers_folder(folder));
            moves::remove_requests(
                transaction,
                &folders,
                &Vec::from_iter(sessions.iter().map(|session| session.key)),
            )
        })?;
        let mut purged = Purged { requests, ..Purged::default() };
        for session in &sessions {
            match self.purge_session(session) {
                Ok(_) if session.is_run => {}
                Ok(was_pulled) => {
                    purged.sessions += 1;
                    purged.pulled_sessions += u64::from(was_pulled);
                }
                Err(busy @ Error::Busy { .. }) => purged.obstacles.push(busy.to_string()),
                Err(error) => return Err(error),
            }
        }
        self.write(|transaction| delete_expired_from_remotes(transaction, &only))?;
        if !self.vacuum(progress)? {
            purged.obstacles.push("an open reader or a running backup keeps old pages or files".to_owned());
        }
        Ok(purged)
    }

    /// Marks a session as deleted, and returns whether a sync had brought it from another machine.
    fn purge_session(&self, &ExcludedSession { key, id, .. }: &ExcludedSession) -> Result<bool> {
        let _claim = self.shared.claims.take(id)?;
        self.write(|transaction| {
            let sql = "SELECT EXISTS (SELECT 1 FROM remotes CROSS JOIN streams ON remote = remotes.key
                                      WHERE streams.owner = coalesce(sessions.owner, '') AND streams.id = sessions.id
                                          AND arrival NOTNULL)
                       FROM sessions WHERE id = ?";
            // A run has gone with its session already.
            let Some(was_pulled) = transaction.column(sql, [id])?.pop() else { return Ok(false) };
            // A sync does not pass on an expiry, so the other machine keeps its session.
            let removal = if was_pulled { Removal::Expiry } else { Removal::Deletion(Unfinished::Delete) };
            self.mark_deleted(transaction, key, id, removal).map(|()| was_pulled)
        })
    }
}

/// `folder` as sessions record it, which is with its links followed. A Windows path stays as it is.
fn as_saved(folder: &Path) -> PathBuf {
    if paths::is_of_windows(folder) {
        return folder.to_owned();
    }
    paths::resolved(folder).unwrap_or_else(|| folder.to_owned())
}

/// Makes the next sync delete the sessions that this store pushed from these folders, and that have since expired
/// here.
fn delete_expired_from_remotes(transaction: &Connection, excluded: &Exclusions) -> Result<()> {
    let sql = "SELECT id, about_json ->> '$.place.path' FROM streams JOIN tombstones USING (id)
                   WHERE has_expired AND owner = '' AND arrival ISNULL AND sent_item > 0";
    let sent: Vec<(SessionId, Option<String>)> = transaction.all(sql, [], |row| Ok(row.try_into()?))?;
    for (id, folder) in sent {
        if folder.is_some_and(|folder| excluded.covers_folder(Path::new(&folder))) {
            delete::turn_expiry_into_deletion(transaction, id)?;
        }
    }
    Ok(())
}
