//! The places that are followed, and what makes it quick to see that nothing has changed there.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rusqlite::Connection;

use super::{in_subtree, subtree};
use crate::model::error::Result;
use crate::store::Store;
use crate::store::db::columns;
use crate::store::db::database::Queries;
use crate::sys::private;

/// An empty file whose time says when every source was last looked at. Setting that needs no commit.
const LAST_LOOK: &str = "looked.lock";

/// Where history was imported whole. It need not exist yet, or any more.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct FollowedPath {
    pub(crate) path: PathBuf,
    /// The program whose usual place it is.
    pub(crate) source: Option<String>,
}

/// A file or folder that is likely to change, as it last looked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Lookout {
    pub(crate) path: PathBuf,
    pub(crate) kind: LookoutKind,
    pub(crate) stamp: i64,
    /// In seconds.
    pub(crate) modified_at: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum LookoutKind {
    FollowedPath = 0,
    /// A folder just within a place, as most programs have for each project.
    Project = 1,
    Folder = 2,
    File = 3,
}

impl Store {
    pub(crate) fn places(&self) -> Result<Vec<FollowedPath>> {
        self.shared.database.read(|connection| {
            connection.all("SELECT path, source FROM places ORDER BY path", [], |row| {
                Ok(FollowedPath { path: columns::path_from(row.get(0)?), source: row.get(1)? })
            })
        })
    }

    /// `None` if nothing was ever imported, or if this is a backup, which must stay as it is.
    pub(crate) fn lookouts(&self) -> Result<Option<Vec<Lookout>>> {
        use LookoutKind::*;

        self.shared.database.read(|connection| {
            let sql = "SELECT NOT is_backup AND (EXISTS (SELECT 1 FROM places) OR EXISTS (SELECT 1 FROM imported_files))
                       FROM store";
            let all = || {
                connection.all("SELECT path, kind, stamp, modified_at FROM lookouts ORDER BY path", [], |row| {
                    let (path, code, stamp, modified_at): (_, usize, _, _) = row.try_into()?;
                    let kind = *[FollowedPath, Project, Folder].get(code).unwrap_or(&File);
                    Ok(Lookout { path: columns::path_from(path), kind, stamp, modified_at })
                })
            };
            connection.value::<bool>(sql, [])?.then(all).transpose()
        })
    }

    pub(crate) fn last_full_look(&self) -> Option<SystemTime> {
        self.folder()?.join(LAST_LOOK).metadata().ok()?.modified().ok()
    }

    /// Where this cannot be recorded, every look is a full one, which is only slower.
    pub(crate) fn set_last_full_look(&self, time: SystemTime) {
        let file = self.folder().and_then(|folder| private::open_file(&folder.join(LAST_LOOK)).ok());
        let _ = file.map(|file| File::set_modified(&file, time));
    }

    /// Stops following all that is at or under `path`. Its sessions stay. False if there was nothing.
    pub(crate) fn forget_sources(&self, path: &Path) -> Result<bool> {
        let _only_one = self.exclude_imports()?;
        self.write(|transaction| {
            let forget = |table| {
                transaction.run(&format!("DELETE FROM {table} WHERE {}", in_subtree!()), subtree(path))
            };
            let counts = ["places", "imported_files", "lookouts", "origins"].into_iter().map(forget);
            Ok(counts.sum::<Result<usize>>()? > 0)
        })
    }
}

impl FollowedPath {
    pub(super) fn write(&self, transaction: &Connection) -> Result<()> {
        let row = (columns::path_bytes(&self.path), &self.source);
        transaction.run("REPLACE INTO places (path, source) VALUES (?, ?)", row).map(drop)
    }
}

pub(super) fn replace_lookouts(transaction: &Connection, lookouts: &[Lookout]) -> Result<()> {
    transaction.run("DELETE FROM lookouts", [])?;
    lookouts.iter().try_for_each(|Lookout { path, kind, stamp, modified_at }| {
        let sql = "REPLACE INTO lookouts (path, kind, stamp, modified_at) VALUES (?, ?, ?, ?)";
        transaction.run(sql, (columns::path_bytes(path), *kind as u8, stamp, modified_at)).map(drop)
    })
}
