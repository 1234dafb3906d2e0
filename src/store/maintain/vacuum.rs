//! Returning all free space, and erasing what is left of deleted text.

use std::time::{Duration, Instant};

use rusqlite::Connection;

use crate::model::error::Result;
use crate::store::Store;
use crate::store::db::database;
use crate::store::db::queries::Queries;
use crate::store::sources::watch;
use crate::sys::private;

/// The copy that the database is rewritten from.
pub(super) const VACUUM_FILE: &str = "vacuum.sqlite";
/// How long readers are given to finish, before the WAL is left as it is.
const READER_TIMEOUT: Duration = Duration::from_secs(3);

impl Store {
    /// Rewrites the index and the database so that no deleted text is in either, and empties the WAL.
    ///
    /// Writers wait during the last step, which needs free space of twice the database's size on the same disk.
    ///
    /// Returns false if an open reader or a backup kept some old pages or files. Run it again once they have ended.
    pub fn vacuum(&self, mut progress: impl FnMut(u64, u64)) -> Result<bool> {
        const STEPS: u64 = 4;

        progress(0, STEPS);
        self.tidy()?;
        // The watch list may name a deleted project, or a path that holds a redacted secret. The next command makes it again.
        self.write(watch::clear)?;
        progress(1, STEPS);
        self.erase_removed_terms()?;
        progress(2, STEPS);
        let database = &self.shared.database;
        database.rewrite(&self.wait_policy, || {
            self.rewrite_database()?;
            database.empty_wal()
        })?;
        progress(3, STEPS);

        Ok(self.wait_to_empty_wal()? && self.view(|view| Ok(!view.has_leftovers()?))?)
    }

    /// Empties the WAL once its readers have finished. Returns false if they take too long.
    pub(in crate::store) fn wait_to_empty_wal(&self) -> Result<bool> {
        let start = Instant::now();
        while !self.shared.database.empty_wal()? {
            if start.elapsed() > READER_TIMEOUT {
                return Ok(false);
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok(true)
    }

    /// Does what `VACUUM` does, with its copy of the whole history beside the database.
    ///
    /// `VACUUM` itself would put that copy in the temporary folder, which can only be changed for the whole process.
    fn rewrite_database(&self) -> Result<()> {
        let database = &self.shared.database;
        let Some(folder) = self.folder() else {
            return database.connect(|connection| Ok(connection.execute_batch("VACUUM")?));
        };
        let copy = folder.join(VACUUM_FILE);
        private::remove_file(&copy)?;
        drop(private::open_file(&copy)?);
        let rewritten = database.connect(|connection| {
            connection.run("VACUUM INTO ?", [database::uri(&copy, "")])?;
            database::overwrite(connection, &Connection::open(database::uri(&copy, "immutable=1"))?)
        });
        rewritten.and(self.remove_vacuum_copy())
    }

    /// Removes the vacuum's copy of the database. A copy that a kill has left must not stay, as its text may be
    /// deleted later.
    pub(super) fn remove_vacuum_copy(&self) -> Result<()> {
        let Some(folder) = self.folder() else { return Ok(()) };
        let copy = folder.join(VACUUM_FILE);
        private::remove_file(&database::beside(&copy, "-journal"))?;
        Ok(private::remove_file(&copy)?)
    }
}
