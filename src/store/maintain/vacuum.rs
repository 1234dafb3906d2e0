//! Returning all free space, and erasing what is left of deleted text.

use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use rusqlite::Connection;

use crate::model::error::Result;
use crate::store::Store;
use crate::store::search::index;

/// How long readers are given to finish, before the WAL is left as it is.
const READER_PATIENCE: Duration = Duration::from_secs(3);

impl Store {
    /// Rewrites the index and the database so that no deleted text is in either, and empties the WAL.
    ///
    /// Writers wait during the last step, and it needs free space of twice the database's size, beside it. It returns
    /// false if an open reader or a backup kept some old pages or files; run it again once they end.
    pub fn vacuum(&self, mut progress: impl FnMut(u64, u64)) -> Result<bool> {
        progress(0, 4);
        self.tidy()?;
        progress(1, 4);
        while self.write(index::erase_some)? {}
        progress(2, 4);
        let database = &self.shared.database;
        database.rewrite(&self.wait_policy, || {
            database.connect(|connection| rewrite(connection, self.folder()))?;
            database.empty_wal()
        })?;
        progress(3, 4);

        let start = Instant::now();
        while !database.empty_wal()? {
            if start.elapsed() > READER_PATIENCE {
                return Ok(false);
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        self.view(|view| Ok(!view.has_leftovers()?))
    }
}

/// `VACUUM` works in a copy of the whole history. That belongs neither in memory nor on another disk.
fn rewrite(connection: &Connection, folder: Option<&Path>) -> Result<()> {
    // SQLite has one such folder for the whole process.
    static TEMPORARY_FOLDER: Mutex<()> = Mutex::new(());
    let Some(folder) = folder else { return Ok(connection.execute_batch("VACUUM")?) };
    let _only_one = TEMPORARY_FOLDER.lock().unwrap_or_else(PoisonError::into_inner);
    let usual: Option<String> =
        connection.query_row("PRAGMA temp_store_directory", [], |row| row.get(0)).ok();
    connection.pragma_update(None, "temp_store_directory", folder.to_str().unwrap_or_default())?;
    let rewritten = connection.execute_batch("PRAGMA temp_store = FILE; PRAGMA synchronous = FULL; VACUUM");
    connection.pragma_update(None, "temp_store_directory", usual.unwrap_or_default())?;
    Ok(rewritten.and(connection.execute_batch("PRAGMA temp_store = MEMORY"))?)
}
