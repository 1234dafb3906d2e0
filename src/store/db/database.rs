//! Connections and transactions. Every read is one short snapshot; every write is one durable commit.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::thread;
use std::time::Duration;

use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, ErrorCode, OpenFlags, Transaction, TransactionBehavior};

use super::errors::located;
use super::format;
use super::pool::Pool;
use super::queries::Queries;
use super::wait::{Lock, Wait, WaitPolicy, keep_waiting};
use crate::model::error::{DatabaseFault, Error, Result};
use crate::sys::files;

/// Held while the database is created or migrated, for which refinery takes no lock.
pub(super) const SETUP_LOCK: &str = "setup.lock";
/// Held by the writer that is next in line, so that a long series of writes cannot starve it.
const TURNSTILE: &str = "write.lock";
const WRITING: &str = "writing to the store";
/// Held while the whole database is rewritten, which is the only write that can take long.
const REWRITE_LOCK: &str = "rewrite.lock";
const REWRITING: &str = "rewriting the database, as the last step of a vacuum or a redaction";
const CHECKPOINT_PAGES: u32 = 1000;
/// The size in bytes that the WAL's file is cut back to when the WAL starts over.
const WAL_KEPT: u64 = 8 << 20;
/// Once the WAL is larger than this, a writer gives readers a moment to finish, because the WAL can start over only
/// when it has no readers.
const WAL_OVERGROWN: u64 = 32 << 20;
const READER_TIMEOUT: Duration = Duration::from_millis(100);

pub(in crate::store) struct Database {
    path: PathBuf,
    pool: Pool,
    /// Whether other processes can write it too. They cannot if it is in memory, temporary or on a read-only disk.
    is_shared: bool,
    /// The fault that every write fails with. It is set once this is a temporary copy that stands in for the file at
    /// `path`.
    frozen: OnceLock<DatabaseFault>,
}

/// How a write waits for others, and when it is durable.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::store) enum CommitMode {
    /// The write waits for its turn, and is durable when it returns.
    Single,
    /// Like `Single`, for one of many writes in a row. The WAL is checkpointed on another thread during the write.
    Series,
    /// Like `Series`, for rows that are still hidden. The write becomes durable with the next commit of another mode.
    Draft,
    /// Like `Single`, but the write fails at once if another is under way.
    IfFree,
}

impl Database {
    /// The database in an existing file.
    pub(in crate::store) fn open(path: &Path, is_writable: bool) -> Result<Self> {
        let pool = if is_writable {
            Pool::of_file(uri(path, ""), OpenFlags::SQLITE_OPEN_READ_WRITE)
        } else {
            // Reading through a WAL needs files beside the database, which cannot be made here.
            let query = if beside(path, "-wal").exists() { "" } else { "immutable=1" };
            Pool::of_file(uri(path, query), OpenFlags::SQLITE_OPEN_READ_ONLY)
        };
        let pool = pool.map_err(|error| located(error, path))?;
        Ok(Self { path: path.to_owned(), pool, is_shared: is_writable, frozen: OnceLock::new() })
    }

    pub(in crate::store) fn in_memory() -> Self {
        Self { path: ":memory:".into(), pool: Pool::in_memory(), is_shared: false, frozen: OnceLock::new() }
    }

    /// A private copy in the system's temporary folder. SQLite gives it no name there, so not even a kill leaves it behind.
    pub(in crate::store) fn temporary_copy(&self) -> Result<Self> {
        let copy = Self {
            path: self.path.clone(),
            pool: Pool::temporary(),
            is_shared: false,
            frozen: OnceLock::new(),
        };
        self.connect(|source| copy.connect(|target| overwrite(target, source)))?;
        Ok(copy)
    }

    /// Makes every later write fail with `fault`, because a change to a temporary copy would be silently lost.
    pub(in crate::store) fn freeze(&self, fault: DatabaseFault) {
        self.frozen.get_or_init(|| fault);
    }

    pub(in crate::store) fn is_temporary_copy(&self) -> bool {
        self.frozen.get().is_some()
    }

    /// Whether a thread that holds a connection would wait for ever if it asked for a second one.
    pub(in crate::store) fn has_one_connection(&self) -> bool {
        self.pool.max_size() == 1
    }

    pub(in crate::store) fn path(&self) -> &Path {
        &self.path
    }

    pub(in crate::store) fn is_shared(&self) -> bool {
        self.is_shared
    }

    pub(in crate::store) fn wal_bytes(&self) -> u64 {
        beside(&self.path, "-wal").metadata().map_or(0, |file| file.len())
    }

    /// Runs `work` on a connection with no transaction open.
    pub(in crate::store) fn connect<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        self.pool.lend(work).map_err(|error| located(error, &self.path))
    }

    /// Runs `work` on one snapshot. It must not wait on anything, as that would let the WAL grow.
    pub(in crate::store) fn read<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.connect(|connection| {
            let snapshot = connection.transaction()?;
            format::of(&snapshot)?;
            work(&snapshot)
        })
    }

    /// Commits all that `work` does, durably, or none of it.
    pub(in crate::store) fn write<T>(
        &self,
        mode: CommitMode,
        wait_policy: &WaitPolicy,
        work: impl FnOnce(&Connection) -> Result<T>,
    ) -> Result<T> {
        self.check_not_frozen()?;
        let mut wait = if mode == CommitMode::IfFree {
            self.wait(wait_policy).at_most(Duration::ZERO)
        } else {
            self.wait(wait_policy)
        };
        self.connect(|connection| {
            // SQLite's lock is not fair: an import would take it again before anyone woke.
            let turn = self.lock(TURNSTILE, &mut wait)?;
            if mode != CommitMode::IfFree && self.is_wal_overgrown(connection)? {
                wait_to_reset_wal(connection)?;
            }
            let checkpoints_in_parallel =
                matches!(mode, CommitMode::Series | CommitMode::Draft) && self.is_shared;
            let synchronous = if mode == CommitMode::Draft { "NORMAL" } else { "FULL" };
            let autocheckpoint = if checkpoints_in_parallel { 0 } else { CHECKPOINT_PAGES };
            // A series keeps the WAL's file large, as writing over a file is quicker than growing one.
            let wal_kept = if checkpoints_in_parallel { WAL_OVERGROWN + WAL_KEPT } else { WAL_KEPT };
            // The cache is enough for a batch of an import, which would otherwise write its pages to the WAL twice.
            connection.execute_batch(&format!(
                "PRAGMA cache_size = -16000; PRAGMA synchronous = {synchronous};
                 PRAGMA wal_autocheckpoint = {autocheckpoint}; PRAGMA journal_size_limit = {wal_kept}"
            ))?;
            let written = without_waiting(connection, |connection| {
                let transaction = begin(connection, &mut wait)?;
                drop(turn);
                format::of(&transaction)?;
                thread::scope(|scope| {
                    if checkpoints_in_parallel {
                        // A checkpoint that fails only leaves more work for the next one.
                        scope.spawn(|| {
                            self.connect(|other| other.value::<bool>("PRAGMA wal_checkpoint(PASSIVE)", []))
                        });
                    }
                    let value = work(&transaction)?;
                    transaction.commit()?;
                    Ok(value)
                })
            });
            // Any connection of the pool may be the next to write, and they must not all keep that much. The write
            // stands even if this fails.
            let _ = connection.execute_batch("PRAGMA cache_size = -2000");
            written
        })
    }

    /// Runs `work` with all other writers kept out. Those that wait are told that the database is being rewritten.
    pub(in crate::store) fn rewrite<T>(
        &self,
        wait_policy: &WaitPolicy,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.check_not_frozen()?;
        let mut wait = self.wait(wait_policy);
        let _turn = self.connect(|connection| self.keep_writers_out(connection, &mut wait))?;
        let _rewrite_lock = self.lock(REWRITE_LOCK, &mut wait)?;
        work()
    }

    /// Moves the WAL into the database and empties it. False if a reader or writer is in the way.
    pub(in crate::store) fn empty_wal(&self) -> Result<bool> {
        self.connect(|connection| {
            without_waiting(connection, |connection| {
                Ok(!connection.value::<bool>("PRAGMA wal_checkpoint(TRUNCATE)", [])?)
            })
        })
    }

    /// Brings the schema to the newest format. refinery takes no lock, so this keeps every other writer out meanwhile.
    pub(in crate::store) fn migrate(&self, wait_policy: &WaitPolicy) -> Result<()> {
        let mut wait = self.wait(wait_policy);
        self.connect(|connection| {
            let _setup = self.lock(SETUP_LOCK, &mut wait)?;
            let _turn = self.keep_writers_out(connection, &mut wait)?;
            format::migrate(connection)
        })
    }

    /// Locks a file beside the database that stands for a whole job. `reason` tells those who wait what the job is.
    pub(in crate::store) fn lock_job(
        &self,
        name: &str,
        reason: &str,
        wait_policy: &WaitPolicy,
    ) -> Result<Option<Lock>> {
        if !self.is_shared {
            return Ok(None);
        }
        let lock = wait_policy.lock(&self.path.with_file_name(name), reason);
        lock.map(Some).map_err(|error| located(error, &self.path))
    }

    fn check_not_frozen(&self) -> Result<()> {
        let Some(&fault) = self.frozen.get() else { return Ok(()) };
        let detail = match fault {
            DatabaseFault::OldBackup => "it is a backup by an older raw, which can be read but not changed",
            _ => "it is read-only",
        };
        Err(Error::Database { path: self.path.clone(), fault, detail: detail.to_owned() })
    }

    /// Waits for the current writer to finish. The returned lock keeps the next writer from starting.
    fn keep_writers_out(&self, connection: &mut Connection, wait: &mut Wait) -> Result<Option<Lock>> {
        let turn = self.lock(TURNSTILE, wait)?;
        without_waiting(connection, |connection| begin(connection, wait).map(|_| turn))
    }

    fn is_wal_overgrown(&self, connection: &Connection) -> Result<bool> {
        if self.wal_bytes() <= WAL_OVERGROWN {
            return Ok(false);
        }
        let pages = connection.first("PRAGMA wal_checkpoint(NOOP)", [], |row| Ok(row.get::<_, i64>(1)?))?;
        let page_size: i64 = connection.value("PRAGMA page_size", [])?;
        Ok(pages.unwrap_or(0) * page_size > WAL_OVERGROWN.cast_signed())
    }

    fn wait<'a>(&self, wait_policy: &'a WaitPolicy) -> Wait<'a> {
        wait_policy.wait(WRITING).with_reason_while_locked(self.path.with_file_name(REWRITE_LOCK), REWRITING)
    }

    fn lock(&self, name: &str, wait: &mut Wait) -> Result<Option<Lock>> {
        self.is_shared.then(|| wait.lock(&self.path.with_file_name(name))).transpose()
    }
}

/// Takes the write lock. This waits in our own loop and not in SQLite's, so that the wait can be announced and
/// cancelled.
fn begin<'a>(connection: &'a Connection, wait: &mut Wait) -> Result<Transaction<'a>> {
    loop {
        match Transaction::new_unchecked(connection, TransactionBehavior::Immediate) {
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => wait.pause()?,
            begun => return Ok(begun?),
        }
    }
}

/// Runs `work` with SQLite's busy handler turned off, so that a locked database fails at once.
fn without_waiting<T>(connection: &mut Connection, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
    connection.busy_handler(None::<fn(i32) -> bool>)?;
    let result = work(connection);
    connection.busy_handler(Some(keep_waiting))?;
    result
}

fn wait_to_reset_wal(connection: &mut Connection) -> Result<()> {
    connection.busy_timeout(READER_TIMEOUT)?;
    let tried = connection.value::<bool>("PRAGMA wal_checkpoint(RESTART)", []);
    connection.busy_handler(Some(keep_waiting))?;
    tried.map(drop)
}

/// Replaces all of `target` with `source`, in one transaction.
pub(in crate::store) fn overwrite(target: &mut Connection, source: &Connection) -> Result<()> {
    target.execute_batch("PRAGMA synchronous = FULL")?;
    match Backup::new(source, target)?.step(-1)? {
        StepResult::Done => Ok(()),
        _ => Err(Error::Database {
            path: PathBuf::new(),
            fault: DatabaseFault::Locked,
            detail: "another process is writing to it".to_owned(),
        }),
    }
}

/// The path of the `-wal` or `-shm` file.
pub(in crate::store) fn beside(database: &Path, suffix: &str) -> PathBuf {
    let mut path = database.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

/// A SQLite URI for any path, so that `?`, `#` and `%` in it stay part of the name.
pub(in crate::store) fn uri(path: &Path, query: &str) -> String {
    let path = files::for_system(path);
    let escaped: String =
        path.as_os_str().as_encoded_bytes().iter().map(|byte| format!("%{byte:02x}")).collect();
    format!("file:{escaped}?{query}")
}
