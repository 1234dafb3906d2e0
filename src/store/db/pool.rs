//! The connections of one process.

use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use r2d2::{ManageConnection, NopErrorHandler};
use r2d2_sqlite::SqliteConnectionManager;
use rusqlite::config::DbConfig;
use rusqlite::functions::FunctionFlags;
use rusqlite::{Connection, OpenFlags};
use scheduled_thread_pool::{OnPoolDropBehavior, ScheduledThreadPool};

use super::wait::keep_waiting;
use crate::model::error::{DatabaseFault, Error, Result};
use crate::sys::text;

/// A thread may hold one connection while it asks for another, so a small limit could leave them all waiting.
const MAX_CONNECTIONS: u32 = 1024;
/// How long to wait for a further connection to a file. It fails to open if the file is gone, for example.
const OPEN_TIMEOUT: Duration = Duration::from_secs(30);
/// How long to wait for the only connection of a database in memory. Another thread may rightly hold it for long.
const MEMORY_TIMEOUT: Duration = Duration::from_hours(24);

pub(super) struct Pool {
    connections: r2d2::Pool<SqliteConnectionManager>,
    /// The thread on which r2d2 opens connections.
    opener: Arc<ScheduledThreadPool>,
}

impl Pool {
    pub(super) fn of_file(uri: String, flags: OpenFlags) -> Result<Self> {
        let flags = flags | OpenFlags::SQLITE_OPEN_NO_MUTEX | OpenFlags::SQLITE_OPEN_URI;
        let manager = SqliteConnectionManager::file(uri).with_flags(flags);
        // The pool would retry a file that cannot be opened until its timeout, and then give only the error's text.
        manager.connect()?;
        Ok(Self::new(manager, MAX_CONNECTIONS, OPEN_TIMEOUT))
    }

    /// A database in memory exists only within its connection, so this pool has just one.
    pub(super) fn in_memory() -> Self {
        Self::new(SqliteConnectionManager::file(":memory:"), 1, MEMORY_TIMEOUT)
    }

    /// An empty name makes SQLite create a temporary file that only this one connection can reach.
    pub(super) fn temporary() -> Self {
        Self::new(SqliteConnectionManager::file(""), 1, MEMORY_TIMEOUT)
    }

    pub(super) fn max_size(&self) -> u32 {
        self.connections.max_size()
    }

    /// A short command needs one connection, so none is opened before it is asked for. Each stays open until the end.
    fn new(manager: SqliteConnectionManager, max_size: u32, timeout: Duration) -> Self {
        let opener = ScheduledThreadPool::builder()
            .num_threads(1)
            .on_drop_behavior(OnPoolDropBehavior::DiscardPendingScheduled)
            .build();
        let opener = Arc::new(opener);
        let connections = r2d2::Pool::builder()
            .max_size(max_size)
            .min_idle(Some(0))
            .idle_timeout(None)
            .max_lifetime(None)
            .connection_timeout(timeout)
            .test_on_check_out(false)
            .error_handler(Box::new(NopErrorHandler))
            .thread_pool(opener.clone())
            .build_unchecked(manager.with_init(configure));
        Self { connections, opener }
    }

    /// Runs `work` on a connection. It must leave no transaction open, or the next borrower would inherit that.
    pub(super) fn lend<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        let mut connection = self.connections.get().map_err(|error| Error::Database {
            path: PathBuf::new(),
            fault: DatabaseFault::Other,
            detail: error.to_string(),
        })?;
        work(&mut connection)
    }
}

impl Drop for Pool {
    /// Waits for the opener, which keeps every connection alive while it works. A backup moves its database as soon as it
    /// has dropped it, so the connections must be closed by then.
    fn drop(&mut self) {
        let (sender, receiver) = mpsc::channel();
        self.opener.execute(move || {
            let _ = sender.send(());
        });
        let _ = receiver.recv();
    }
}

fn configure(connection: &mut Connection) -> rusqlite::Result<()> {
    connection.set_prepared_statement_cache_capacity(64);
    connection.busy_handler(Some(keep_waiting))?;
    // Otherwise SQLite plans a cached statement again whenever a value that it compares with is bound anew.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    // SQL's own `LIKE` folds only ASCII, and stops at a NUL.
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    connection.create_scalar_function("fold_case", 1, flags, |call| {
        let bytes = call.get_raw(0).as_bytes_or_null()?;
        Ok(bytes.map(|bytes| text::fold_case(&String::from_utf8_lossy(bytes))))
    })?;
    connection.execute_batch("PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY")
}
