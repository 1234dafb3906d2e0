//! What the store remembers of imports: the files that were read, and the sessions deleted since.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use rusqlite::Connection;

use crate::model::error::Result;
use crate::model::id::SessionId;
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
    pub(crate) mark: Option<i64>,
}

impl Store {
    pub(crate) fn imported_files(&self) -> Result<HashMap<PathBuf, ImportedFile>> {
        let files = self.0.database.read(|connection| {
            connection.all("SELECT * FROM imported_files", [], |row| {
                let (path, fingerprint, source, sessions, mark) = row.try_into()?;
                Ok((columns::path_from(path), ImportedFile { fingerprint, source, sessions, mark }))
            })
        });
        files.map(HashMap::from_iter)
    }

    pub(crate) fn deleted_imports(&self) -> Result<HashSet<SessionId>> {
        self.0
            .database
            .read(|connection| connection.column("SELECT id FROM deleted_imports", []))
            .map(HashSet::from_iter)
    }
}

pub(in crate::store) fn remember(transaction: &Connection, path: &Path, file: &ImportedFile) -> Result<()> {
    let row = (columns::path_bytes(path), file.fingerprint, &file.source, file.sessions, file.mark);
    transaction.run("REPLACE INTO imported_files VALUES (?, ?, ?, ?, ?)", row).map(drop)
}
