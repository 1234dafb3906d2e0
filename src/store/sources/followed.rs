//! The folders that are followed, so that new files in them are imported too.

use std::path::{Path, PathBuf};

use rusqlite::Connection;

use super::{in_subtree, subtree, watch};
use crate::model::error::Result;
use crate::store::Store;
use crate::store::db::columns;
use crate::store::db::queries::Queries;

/// A folder that was imported whole. It need not exist yet, or any more.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct FollowedPath {
    pub(crate) path: PathBuf,
    /// The agent whose usual place this is.
    pub(crate) source: Option<String>,
}

impl Store {
    pub(crate) fn places(&self) -> Result<Vec<FollowedPath>> {
        self.shared.database.read(|connection| {
            connection.all("SELECT path, source FROM places ORDER BY path", [], |row| {
                Ok(FollowedPath { path: columns::path_from(row.get(0)?), source: row.get(1)? })
            })
        })
    }

    /// Stops following everything at or under `path`. The imported sessions stay. Returns false if nothing there was
    /// followed.
    pub(crate) fn forget_sources(&self, path: &Path) -> Result<bool> {
        let _only_one = self.lock_imports()?;
        self.write(|transaction| {
            let forget = |table| {
                transaction.run(&format!("DELETE FROM {table} WHERE {}", in_subtree!()), subtree(path))
            };
            let counts = ["places", "imported_files", "origins"].into_iter().map(forget);
            watch::clear(transaction)?;
            Ok(counts.sum::<Result<usize>>()? > 0)
        })
    }
}

impl FollowedPath {
    pub(super) fn write(&self, transaction: &Connection) -> Result<()> {
        let row = (columns::path_bytes(&self.path), &self.source);
        transaction.run("REPLACE INTO places (path, source) VALUES (?, ?)", row)?;
        watch::invalidate(transaction)
    }
}
