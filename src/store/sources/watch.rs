//! How every followed file and folder looked when it was last read, so that a command can see that nothing is new.

use std::path::{Path, PathBuf};

use rusqlite::Connection;

use crate::model::error::Result;
use crate::store::Store;
use crate::store::db::columns;
use crate::store::db::database::CommitMode;
use crate::store::db::queries::Queries;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct WatchedPath {
    pub(crate) path: PathBuf,
    /// A hash of its size, times and identity. While that stays the same, it has nothing new.
    pub(crate) stamp: i64,
    /// Other files depend on it, so a change to it has every file checked.
    pub(crate) is_side_file: bool,
}

pub(crate) struct WatchList {
    /// In the order of their bytes.
    pub(crate) paths: Vec<WatchedPath>,
    /// The version of the importers that the list is complete for. Any other value means that it must be made again.
    pub(crate) version: i64,
}

/// The difference between a saved watch list and what it should now be.
#[derive(Default)]
pub(crate) struct WatchUpdate {
    pub(crate) changed: Vec<WatchedPath>,
    pub(crate) removed: Vec<PathBuf>,
    /// The version that it is now complete for, if it has been made again.
    pub(crate) version: Option<i64>,
}

impl WatchedPath {
    /// The stamp of a path at which there is nothing.
    pub(crate) const ABSENT: i64 = 0;
    /// A stamp that matches nothing, so that the next command looks at the path again.
    pub(crate) const UNCHECKED: i64 = 1;
}

impl WatchList {
    pub(crate) fn get(&self, path: &Path) -> Option<&WatchedPath> {
        let found = self.paths.binary_search_by(|watched| watched.path.as_os_str().cmp(path.as_os_str()));
        found.ok().map(|index| &self.paths[index])
    }
}

impl Store {
    /// `None` if nothing was ever imported, or if this is a backup, which must stay as it is.
    pub(crate) fn watch_list(&self) -> Result<Option<WatchList>> {
        self.shared.database.read(|connection| {
            let sql = "SELECT watch_version FROM store
                       WHERE NOT is_backup AND (EXISTS (SELECT 1 FROM places) OR EXISTS (SELECT 1 FROM imported_files))";
            let Some(version) = connection.column(sql, [])?.pop() else { return Ok(None) };
            let sql = "SELECT path, stamp, is_side_file FROM watched_paths ORDER BY path";
            let paths = connection.all(sql, [], |row| {
                Ok(WatchedPath { path: columns::path_from(row.get(0)?), stamp: row.get(1)?, is_side_file: row.get(2)? })
            })?;
            Ok(Some(WatchList { paths, version }))
        })
    }

    /// Brings `list` up to date, unless another process is writing or has invalidated the list since it was read.
    pub(crate) fn update_watch_list(&self, list: &WatchList, update: &WatchUpdate) -> Result<()> {
        if update.changed.is_empty()
            && update.removed.is_empty()
            && update.version.is_none_or(|new| new == list.version)
        {
            return Ok(());
        }
        self.write_at(CommitMode::IfFree, |transaction| {
            if transaction.value::<i64>("SELECT watch_version FROM store", [])? != list.version {
                return Ok(());
            }
            for path in &update.removed {
                transaction.run("DELETE FROM watched_paths WHERE path = ?", [columns::path_bytes(path)])?;
            }
            for WatchedPath { path, stamp, is_side_file } in &update.changed {
                let sql = "REPLACE INTO watched_paths (path, stamp, is_side_file) VALUES (?, ?, ?)";
                transaction.run(sql, (columns::path_bytes(path), stamp, is_side_file))?;
            }
            if let Some(version) = update.version {
                transaction.run("UPDATE store SET watch_version = ?", [version])?;
            }
            Ok(())
        })
    }
}

/// Has the next command check every followed place, and make the list again.
///
/// The value is random so that a process which is making the list right now notices, and does not save it.
pub(in crate::store) fn invalidate(transaction: &Connection) -> Result<()> {
    transaction.run("UPDATE store SET watch_version = random()", []).map(drop)
}

/// Like [`invalidate`], and also forgets the paths at once.
pub(in crate::store) fn clear(transaction: &Connection) -> Result<()> {
    transaction.run("DELETE FROM watched_paths", [])?;
    invalidate(transaction)
}

/// Has the next command look at a file that is followed from now on, unless the list has it already.
pub(in crate::store) fn add(transaction: &Connection, path: &Path) -> Result<()> {
    let sql = "INSERT OR IGNORE INTO watched_paths (path, stamp, is_side_file) VALUES (?, ?, FALSE)";
    transaction.run(sql, (columns::path_bytes(path), WatchedPath::UNCHECKED)).map(drop)
}
