//! Giving sessions another folder.

use std::path::Path;

use rusqlite::Connection;
use rustc_hash::FxHashMap;

use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::workspace::Workspace;
use crate::store::Store;
use crate::store::db::columns::{self, Key};
use crate::store::db::queries::Queries;
use crate::store::ledger::moves;
use crate::store::view::exclusions::Exclusions;
use crate::sys::paths;

impl Store {
    /// Gives a session that has no folder the one that its source has now named.
    pub(crate) fn place_if_nowhere(&self, id: SessionId, folder: &Path) -> Result<()> {
        self.write(|transaction| match self.view_of(transaction)?.find(id)? {
            Some(key) => place_if_nowhere(transaction, key, folder).map(drop),
            None => Ok(()),
        })
    }

    /// Moves one session to the workspace `new`, with its delegated runs and their usage.
    ///
    /// This also gives a workspace to a session that was imported without one.
    pub fn move_session(&self, id: SessionId, new: &Workspace) -> Result<()> {
        let family = self.view(|view| Ok(Vec::from_iter(view.family(id)?.iter().map(|rows| rows.key))))?;
        self.write(|transaction| {
            family.iter().try_for_each(|&key| move_with_usage(transaction, key, new))?;
            moves::remove_unused_accounts(transaction)
        })
    }

    /// Moves the sessions and usage of `old`, and of every folder under it, to `new`. Returns how many listed
    /// sessions moved.
    ///
    /// `old` is compared as it was recorded, and need not exist. Each session's repository is looked up afresh.
    pub fn move_workspace(&self, old: &Path, new: &Workspace) -> Result<u64> {
        self.write(|transaction| {
            let mut moved = 0;
            // Many sessions share a folder, and finding its repository walks the file system.
            let mut workspaces = FxHashMap::default();
            let sql = "SELECT key, workspace, stage = 'listed' FROM sessions WHERE stage != 'deleted'";
            let sessions: Vec<(Key, Vec<u8>, bool)> = transaction.all(sql, [], |row| Ok(row.try_into()?))?;
            for (key, path, is_listed) in sessions {
                let path = columns::path_from(path);
                let Some(below) = paths::below(&path, old) else { continue };
                let there = workspaces
                    .entry(new.path.join(below))
                    .or_insert_with_key(|path| Workspace::recorded(path));
                set_workspace(transaction, key, there)?;
                moved += u64::from(is_listed);
            }
            Exclusions::follow_move(transaction, old, &new.path)?;
            let mut folders = moves::folders(transaction)?;
            // If one of `old` and `new` is under the other, this order keeps a request from being moved twice.
            folders.sort_by_key(|folder| folder.as_os_str().len());
            if new.path.starts_with(old) {
                folders.reverse();
            }
            for folder in folders {
                let Some(below) = paths::below(&folder, old) else { continue };
                let there = Workspace::recorded(&new.path.join(below));
                moves::move_requests(transaction, None, &folder, there.path())?;
            }
            moves::remove_unused_accounts(transaction)?;
            // Linked worktrees that stayed where they were now share a repository at the new place.
            let sql = "SELECT DISTINCT repository FROM sessions WHERE repository NOTNULL";
            for repository in transaction.column::<Vec<u8>>(sql, [])? {
                let path = columns::path_from(repository.clone());
                if let Ok(below) = path.strip_prefix(old)
                    && !path.exists()
                {
                    let sql = "UPDATE sessions SET repository = ? WHERE repository = ?";
                    transaction.run(sql, (columns::path_bytes(&new.path.join(below)), repository))?;
                }
            }
            Ok(moved)
        })
    }
}

/// Gives one session another folder, together with the requests that it made in its old one.
pub(in crate::store) fn move_with_usage(transaction: &Connection, key: Key, new: &Workspace) -> Result<()> {
    let old = columns::path_from(transaction.value("SELECT workspace FROM sessions WHERE key = ?", [key])?);
    moves::move_requests(transaction, Some(key), &old, new.path())?;
    set_workspace(transaction, key, new)
}

/// Gives a session that has no folder the one that its source now names.
pub(super) fn place_if_nowhere(transaction: &Connection, key: Key, folder: &Path) -> Result<()> {
    let sql = "SELECT length(workspace) = 0 FROM sessions WHERE key = ?";
    if folder.is_absolute() && transaction.value(sql, [key])? {
        move_with_usage(transaction, key, &Workspace::recorded(folder))?;
    }
    Ok(())
}

fn set_workspace(transaction: &Connection, key: Key, workspace: &Workspace) -> Result<()> {
    let (path, worktree, repository) = columns::workspace_bytes(workspace);
    let sql = "UPDATE sessions SET workspace = ?, worktree = ?, repository = ? WHERE key = ?";
    transaction.run(sql, (path, worktree, repository, key)).map(drop)
}
