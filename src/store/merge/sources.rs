//! What the store remembers of imports: the files that were read, and the sessions deleted since.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use rusqlite::Connection;

use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::identity::Uid;
use crate::store::Store;
use crate::store::db::columns;
use crate::store::db::database::Queries;

/// A file as it was when it was last read.
#[derive(Clone, Debug, Default)]
pub(crate) struct ImportedFile {
    pub(crate) fingerprint: i64,
    /// The program that wrote it, or `None` if it was no transcript.
    pub(crate) source: Option<String>,
    pub(crate) sessions: u64,
    /// What another file would name, if it had something to add to this one.
    pub(crate) mark: Option<Uid>,
    /// That of the importer that read it. A later one reads it again.
    pub(crate) importer_version: u32,
}

impl Store {
    pub(crate) fn imported_files(&self) -> Result<HashMap<PathBuf, ImportedFile>> {
        let files = self.shared.database.read(|connection| {
            connection.all(
                "SELECT path, fingerprint, source, sessions, mark, importer_version FROM imported_files",
                [],
                |row| {
                    let (path, fingerprint, source, sessions, mark, importer_version) = row.try_into()?;
                    Ok((
                        columns::path_from(path),
                        ImportedFile { fingerprint, source, sessions, mark, importer_version },
                    ))
                },
            )
        });
        files.map(HashMap::from_iter)
    }

    pub(crate) fn deleted_imports(&self) -> Result<HashSet<SessionId>> {
        self.shared
            .database
            .read(|connection| connection.column("SELECT id FROM tombstones WHERE was_imported", []))
            .map(HashSet::from_iter)
    }
}

pub(in crate::store) fn remember(transaction: &Connection, path: &Path, file: &ImportedFile) -> Result<()> {
    let row = (
        columns::path_bytes(path),
        file.fingerprint,
        &file.source,
        file.sessions,
        file.mark,
        file.importer_version,
    );
    let sql = "REPLACE INTO imported_files (path, fingerprint, source, sessions, mark, importer_version)
               VALUES (?, ?, ?, ?, ?, ?)";
    transaction.run(sql, row).map(drop)
}
