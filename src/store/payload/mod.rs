//! Payload files: large content, stored once under the SHA-256 of its bytes.
//!
//! A file is put in place, and removed, only under the database's write lock. That is what
//! keeps a sweep from removing a file that another process has just decided to share.

mod copy;
mod frames;
mod reader;
mod spool;

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use rusqlite::Connection;

pub(super) use self::reader::PayloadReader;
pub use self::spool::Spool;
pub(super) use self::spool::Staged;
use super::Store;
use super::db::columns::Key;
use super::db::database::CommitMode;
use super::db::queries::Queries;
use crate::model::content::Sha256Sum;
use crate::model::error::{Error, IoContext, Result};
use crate::sys::{files, locks, private};

/// The suffix of a marker file in the staging folder, which says that a payload may be in place with no row yet.
const PLACED: &str = ".placed";

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Payloads {
    folder: PathBuf,
    staging: PathBuf,
    /// A file that backups and pushes lock, because they need the payloads of their snapshot to stay.
    hold: PathBuf,
}

/// A file that no row names and no process is writing.
pub(super) struct Stray {
    pub(super) path: PathBuf,
    /// Stops a spool that has only just created the file from starting on it.
    _lock: Option<locks::Abandoned>,
}

impl Payloads {
    pub(super) fn new(store: &Path) -> Self {
        Self {
            folder: store.join("payloads"),
            staging: store.join("staging"),
            hold: store.join("backup.lock"),
        }
    }

    pub(super) fn path(&self, sha256: &Sha256Sum) -> PathBuf {
        self.folder.join(format!("{}.zst", hex::encode(sha256)))
    }

    fn marker(&self, sha256: &Sha256Sum) -> PathBuf {
        self.staging.join(hex::encode(sha256) + PLACED)
    }

    /// Puts synced files in place, durably, and adds their rows. Call [`Self::settle`] once committed.
    pub(super) fn place(&self, transaction: &Connection, staged: Vec<Staged>) -> Result<()> {
        if staged.is_empty() {
            return Ok(());
        }
        private::create_folder(&self.folder)?;
        for Staged { file, payload, file_bytes, .. } in staged {
            private::open_file(&self.marker(&payload.sha256))?;
            // Replacing a file that is there already also mends it, should it be damaged.
            let path = self.path(&payload.sha256);
            match private::replace(file, &path) {
                Err(error) if files::is_in_use(&error) && path.is_file() => {}
                replaced => replaced.on("write", &path)?,
            }
            // It counts as unused until a use is added, as its session may have been deleted meanwhile.
            let sql = "INSERT INTO payloads (sha256, file_bytes, unused) VALUES (?1, ?2, TRUE)
                       ON CONFLICT DO UPDATE SET file_bytes = ?2";
            transaction.run(sql, (payload.sha256, file_bytes))?;
        }
        Ok(private::sync_folder(&self.folder)?)
    }

    /// Removes the markers of payloads whose rows have been committed.
    pub(super) fn settle(&self, placed: &[Sha256Sum]) {
        for sha256 in placed {
            // A marker that cannot be removed only makes the next sweep check that payload.
            let _ = fs::remove_file(self.marker(sha256));
        }
    }

    /// Records that `session` uses a payload. Returns the size of its file, or 0 if that use was recorded already.
    pub(super) fn add_use(&self, transaction: &Connection, session: Key, sha256: &Sha256Sum) -> Result<u64> {
        let sql = "INSERT OR IGNORE INTO payload_uses (session, sha256) VALUES (?, ?)";
        if transaction.run(sql, (session, sha256))? == 0 {
            return Ok(0);
        }
        let sql = "UPDATE payloads SET unused = FALSE WHERE sha256 = ? RETURNING file_bytes";
        let file_bytes = transaction.first(sql, [sha256], |row| Ok(row.get(0)?))?;
        file_bytes.ok_or_else(|| Error::MissingPayload { path: self.path(sha256) })
    }

    /// Removes up to `limit` files whose last use is gone, as of an earlier commit. Returns how many.
    pub(super) fn remove_unused(&self, transaction: &Connection, limit: usize) -> Result<usize> {
        let lock = private::open_file(&self.hold)?;
        if lock.try_lock().is_err() {
            return Ok(0);
        }
        let sql = "DELETE FROM payloads WHERE sha256 IN (SELECT sha256 FROM payloads WHERE unused LIMIT ?)
                   RETURNING sha256";
        let removed: Vec<Sha256Sum> = transaction.column(sql, [limit])?;
        for sha256 in &removed {
            if !private::remove_if_free(&self.path(sha256))? {
                // The marker has the next sweep try again.
                private::create_folder(&self.staging)?;
                private::open_file(&self.marker(sha256))?;
            }
        }
        Ok(removed.len())
    }

    /// Keeps every payload file from being removed, for as long as the result is held.
    pub(super) fn hold(&self) -> Result<Option<File>> {
        match private::open_file(&self.hold).map_err(Error::from) {
            // Nothing is removed from a store that cannot be written.
            Err(Error::Io { source, .. })
                if matches!(source.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem) =>
            {
                Ok(None)
            }
            opened => opened.and_then(|file| file.lock_shared().on("lock", &self.hold).map(|()| Some(file))),
        }
    }

    /// The files that dead processes left behind. A thorough search also lists the payload folder.
    ///
    /// Under the write lock, these are safe to remove.
    pub(super) fn strays(&self, connection: &Connection, thorough: bool) -> Result<Vec<Stray>> {
        let mut suspects = if thorough { private::names_in(&self.folder)? } else { Vec::new() };
        let mut staged = Vec::new();
        for name in private::names_in(&self.staging)? {
            let path = self.staging.join(&name);
            if let Some(lock) = locks::abandoned(&path) {
                if !thorough && let Some(sha256) = name.strip_suffix(PLACED) {
                    suspects.push(format!("{sha256}.zst"));
                }
                staged.push(Stray { path, _lock: Some(lock) });
            }
        }
        let mut strays = Vec::new();
        for name in suspects {
            let sha256 = name.strip_suffix(".zst").and_then(|digits| hex::decode(digits).ok());
            let sql = "SELECT EXISTS (SELECT 1 FROM payloads WHERE sha256 = ?)";
            if !connection.value::<bool>(sql, [sha256])? {
                strays.push(Stray { path: self.folder.join(name), _lock: None });
            }
        }
        // Markers go last, so that a crash in between still leads to their payloads.
        strays.extend(staged);
        strays.retain(|stray| stray.path.is_file());
        Ok(strays)
    }
}

impl Store {
    /// Runs `write` in one transaction, after putting the `staged` payloads in place.
    pub(super) fn write_with_payloads<T>(
        &self,
        mode: CommitMode,
        staged: Vec<Staged>,
        write: impl FnOnce(&Connection) -> Result<T>,
    ) -> Result<T> {
        let Some(payloads) = &self.shared.payloads else { return self.write_at(mode, write) };
        let placed = Vec::from_iter(staged.iter().map(|staged| staged.payload.sha256));
        let written = self.write_at(mode, |transaction| {
            // Files first: a crash can strand a payload, never a row that needs one.
            payloads.place(transaction, staged)?;
            write(transaction)
        })?;
        payloads.settle(&placed);
        Ok(written)
    }
}

/// Ends every use of a payload by `session`, and marks the payloads that no other session uses.
pub(super) fn release_all(transaction: &Connection, session: Key) -> Result<()> {
    transaction.run(
        "UPDATE payloads SET unused = TRUE
         WHERE sha256 IN (SELECT sha256 FROM payload_uses WHERE session = ?1)
           AND NOT EXISTS (SELECT 1 FROM payload_uses WHERE sha256 = payloads.sha256 AND session != ?1)",
        [session],
    )?;
    transaction.run("DELETE FROM payload_uses WHERE session = ?", [session])?;
    Ok(())
}

/// Like [`release_all`], for one payload.
pub(super) fn release(transaction: &Connection, session: Key, sha256: &Sha256Sum) -> Result<()> {
    transaction.run("DELETE FROM payload_uses WHERE session = ? AND sha256 = ?", (session, sha256))?;
    let sql = "UPDATE payloads SET unused = TRUE
               WHERE sha256 = ?1 AND NOT EXISTS (SELECT 1 FROM payload_uses WHERE sha256 = ?1)";
    transaction.run(sql, [sha256]).map(drop)
}
