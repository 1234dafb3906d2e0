//! The files that were read, and the sessions deleted since.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use rusqlite::{Connection, Row};

use super::watch;
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::identity::Uid;
use crate::model::time::Millis;
use crate::store::Store;
use crate::store::db::columns;
use crate::store::db::queries::Queries;
use crate::store::secrets::scrubber::Scrubber;

/// A file as it was when it was last read.
#[derive(Clone, Debug, Default)]
pub(crate) struct ImportedFile {
    pub(crate) stamp: i64,
    /// The agent that wrote the file, or `None` if it is not a transcript.
    pub(crate) source: Option<String>,
    pub(crate) sessions: u64,
    /// The id of the file's last record, by which another file may give the session a title.
    pub(crate) mark: Option<Uid>,
    /// The version of the importer that read the file. A later version reads it again.
    pub(crate) importer_version: u32,
    pub(crate) bytes: u64,
    /// When the file was last read. Release 0.1 did not record that.
    pub(crate) read_at: Option<Millis>,
    pub(crate) set_aside: Option<SetAside>,
    /// How far the importer has read a file that it shares among many sessions, in a form of its own.
    pub(crate) progress: Option<String>,
}

/// Why catching up passes a file over until it changes. An import that is asked for tries it again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SetAside {
    /// The file could not be read, or is of a kind that is imported only on request.
    Unimportable = 1,
    /// The file was too long to read while catching up.
    TooLong = columns::SET_ASIDE_TOO_LONG as isize,
    /// Nobody has asked to import the file, so only the sessions that were handed to it are read.
    NotRequested = 3,
}

macro_rules! files {
    ($($condition:literal)?) => {
        concat!(
            "SELECT path, stamp, source, sessions, mark, importer_version, bytes, read_at, set_aside, progress
             FROM imported_files ",
            $($condition)?
        )
    };
}

impl Store {
    pub(crate) fn imported_files(&self) -> Result<HashMap<PathBuf, ImportedFile>> {
        self.shared
            .database
            .read(|connection| connection.all(files!(), [], file_from))
            .map(HashMap::from_iter)
    }

    /// The imported files among `paths`.
    pub(crate) fn imported_files_at(&self, paths: &[PathBuf]) -> Result<HashMap<PathBuf, ImportedFile>> {
        self.shared.database.read(|connection| {
            let find =
                |path| connection.first(files!("WHERE path = ?"), [columns::path_bytes(path)], file_from);
            paths.iter().filter_map(|path| find(path.as_path()).transpose()).collect()
        })
    }

    /// The paths under which the store remembers these files. A path differs only if it held a redacted secret.
    pub(crate) fn remembered_as<'a>(&self, paths: impl Iterator<Item = &'a Path>) -> Result<Vec<PathBuf>> {
        let mut scrubber = Scrubber::of_fingerprints(self.fingerprints()?);
        Ok(paths.map(|path| scrubber.scrub_path(path)).collect())
    }

    pub(crate) fn deleted_imports(&self) -> Result<HashSet<SessionId>> {
        self.shared
            .database
            .read(|connection| {
                connection.column("SELECT id FROM tombstones WHERE was_imported AND NOT has_expired", [])
            })
            .map(HashSet::from_iter)
    }

    /// The imported sessions that have expired, each with the time of the last message that it had.
    pub(crate) fn expired_imports(&self) -> Result<HashMap<SessionId, Millis>> {
        let sql = "SELECT id, coalesce(as_of, 0) FROM tombstones WHERE was_imported AND has_expired";
        let read = |connection: &Connection| connection.all(sql, [], |row| Ok(row.try_into()?));
        self.shared.database.read(read).map(HashMap::from_iter)
    }

    /// Marks as changed the files of `source` that hold no listed session, and returns them. The files of runs are
    /// among these.
    pub(crate) fn reread_runs_of(&self, source: &str) -> Result<Vec<PathBuf>> {
        let sql = "UPDATE imported_files SET stamp = 0 WHERE source = ? AND sessions = 0 RETURNING path";
        let paths = self.write(|transaction| {
            watch::invalidate(transaction)?;
            transaction.column(sql, [source])
        })?;
        Ok(paths.into_iter().map(columns::path_from).collect())
    }
}

impl ImportedFile {
    pub(super) fn write(&self, transaction: &Connection, path: &Path) -> Result<()> {
        let Self { stamp, source, sessions, mark, importer_version, bytes, read_at, set_aside, progress } =
            self;
        let path = columns::path_bytes(path);
        let set_aside = set_aside.map(|why| why as u8);
        let sql = "REPLACE INTO imported_files
                       (path, stamp, source, sessions, mark, importer_version, bytes, read_at, set_aside, progress)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        let row =
            (path, stamp, source, sessions, mark, importer_version, bytes, read_at, set_aside, progress);
        transaction.run(sql, row).map(drop)
    }
}

fn file_from(row: &Row) -> Result<(PathBuf, ImportedFile)> {
    let (path, stamp, source, sessions, mark, importer_version, bytes, read_at, code, progress) =
        row.try_into()?;
    let set_aside = [SetAside::Unimportable, SetAside::TooLong, SetAside::NotRequested]
        .into_iter()
        .find(|&why| Some(why as u8) == code);
    let file =
        ImportedFile { stamp, source, sessions, mark, importer_version, bytes, read_at, set_aside, progress };
    Ok((columns::path_from(path), file))
}
