//! Folders of which nothing is imported, synced or served to a model.

use std::path::{Path, PathBuf};

use rusqlite::Connection;
use rustc_hash::FxHashSet;

use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::workspace::Workspace;
use crate::store::db::columns::{self, Key};
use crate::store::db::queries::Queries;
use crate::sys::paths;

/// A list of excluded folders.
#[derive(Clone, Default)]
pub(in crate::store) struct Exclusions(pub(in crate::store) Vec<PathBuf>);

/// A session or a run in an excluded folder, or a run of such a session.
pub(in crate::store) struct ExcludedSession {
    pub(in crate::store) key: Key,
    pub(in crate::store) id: SessionId,
    pub(in crate::store) is_run: bool,
}

impl Exclusions {
    pub(in crate::store) fn all(connection: &Connection) -> Result<Self> {
        Self::selected(connection, "SELECT path FROM exclusions ORDER BY path")
    }

    /// The folders that were purged, whose sessions must leave backups and remotes too.
    pub(in crate::store) fn purged(connection: &Connection) -> Result<Self> {
        Self::selected(connection, "SELECT path FROM exclusions WHERE is_purged")
    }

    fn selected(connection: &Connection, sql: &str) -> Result<Self> {
        Ok(Self(connection.column(sql, [])?.into_iter().map(columns::path_from).collect()))
    }

    pub(in crate::store) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(in crate::store) fn covers_path(&self, path: &Path) -> bool {
        self.0.iter().any(|folder| paths::below(path, folder).is_some())
    }

    /// Whether `workspace` is excluded. A linked worktree is excluded with its repository, wherever the worktree is.
    pub(in crate::store) fn covers(&self, workspace: &Workspace) -> bool {
        self.covers_path(workspace.path()) || workspace.repository().is_some_and(|git| self.covers_path(git))
    }

    /// Like [`Self::covers`], for a folder whose repository was not recorded.
    pub(in crate::store) fn covers_folder(&self, folder: &Path) -> bool {
        !self.is_empty() && (self.covers_path(folder) || self.covers(&Workspace::recorded(folder)))
    }

    /// Also excludes the new paths of what has moved from `old` to `new`. The old paths stay excluded, as transcripts
    /// still name them.
    pub(in crate::store) fn follow_move(transaction: &Connection, old: &Path, new: &Path) -> Result<()> {
        let all = Self::all(transaction)?;
        let mut moved =
            Vec::from_iter(all.0.iter().filter_map(|folder| Some(new.join(paths::below(folder, old)?))));
        if all.covers_path(old) && !all.covers_path(new) {
            moved.push(new.to_owned());
        }
        // Joining an empty path leaves a slash at the end, which the components do not have.
        let moved = Self(moved.iter().map(|folder| folder.components().collect()).collect());
        moved.save(transaction).map(drop)
    }

    /// Adds these folders to a store's exclusions, and returns how many are new there.
    pub(in crate::store) fn save(&self, transaction: &Connection) -> Result<u64> {
        let sql = "INSERT OR IGNORE INTO exclusions (path, is_purged) VALUES (?, FALSE)";
        let mut added = 0;
        for folder in &self.0 {
            added += transaction.run(sql, [columns::path_bytes(folder)])? as u64;
        }
        Ok(added)
    }

    /// The sessions in these folders, including hidden ones. Each comes before its runs.
    pub(in crate::store) fn sessions(&self, connection: &Connection) -> Result<Vec<ExcludedSession>> {
        if self.is_empty() {
            return Ok(Vec::new());
        }
        let sql = "SELECT key, id, parent, workspace, worktree, repository FROM sessions WHERE id NOTNULL ORDER BY key";
        let mut keys = FxHashSet::default();
        let mut sessions = Vec::new();
        connection.all(sql, [], |row| {
            let parent: Option<Key> = row.get(2)?;
            if parent.is_some_and(|parent| keys.contains(&parent))
                || self.covers(&columns::workspace_at(row, 3)?)
            {
                let key = row.get(0)?;
                keys.insert(key);
                sessions.push(ExcludedSession { key, id: row.get(1)?, is_run: parent.is_some() });
            }
            Ok(())
        })?;
        Ok(sessions)
    }
}
