//! Opening a store, and upgrading it on the way if an older release wrote it.

use std::fmt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::Store;
use super::db::clock::Clock;
use super::db::database::Database;
use super::db::open::{self, DATABASE_FILE, Found};
use super::db::wait::WaitPolicy;
use super::upgrade::{self, Status};
use crate::model::error::{DatabaseFault, Error, IoContext, Result};
use crate::sys::{folders, private};

/// How to open a store, where [`Store::open`] is not enough.
///
/// ```
/// use std::time::Duration;
///
/// use raw_sessions::{Store, WaitPolicy};
///
/// # let folder = tempfile::tempdir()?;
/// let store = Store::options()
///     .wait_policy(WaitPolicy::default().limit(Duration::from_secs(5)))
///     .on_upgrade(|done, total| eprintln!("upgrading: {done} of {total}"))
///     .open(&folder)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct OpenOptions<'a> {
    clock: Clock,
    wait_policy: WaitPolicy,
    progress: Box<dyn FnMut(u64, u64) + 'a>,
}

impl<'a> OpenOptions<'a> {
    /// Dates messages and judges expiry by `clock`, in place of the system's.
    pub fn clock(self, clock: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        Self { clock: Clock::new(clock), ..self }
    }

    /// Sets how the store waits for other processes, starting with any that is upgrading it.
    pub fn wait_policy(self, wait_policy: WaitPolicy) -> Self {
        Self { wait_policy, ..self }
    }

    /// Calls `progress` with the steps that are done and the steps in all, if there is an upgrade to do.
    pub fn on_upgrade(self, progress: impl FnMut(u64, u64) + 'a) -> Self {
        Self { progress: Box::new(progress), ..self }
    }

    /// See [`Store::open`].
    pub fn open(mut self, folder: impl AsRef<Path>) -> Result<Store> {
        let (folder, database) = open::open(&absolute(folder.as_ref())?, &self.wait_policy)?;
        let store = self.store_of(database, folder);
        match upgrade::status(&store)? {
            Status::Current => Ok(store),
            Status::OldStore if !store.is_read_only() => {
                store.upgrade(&mut self.progress)?;
                Ok(store)
            }
            Status::OldStore => self.upgraded_copy(&store, DatabaseFault::ReadOnly),
            Status::OldBackup => self.upgraded_copy(&store, DatabaseFault::OldBackup),
        }
    }

    /// Opens `database` without changing it, so an old one is upgraded in a temporary copy.
    pub(super) fn open_unchanged(mut self, database: Database, folder: PathBuf) -> Result<Store> {
        let store = self.store_of(database, folder);
        match upgrade::status(&store)? {
            Status::Current => Ok(store),
            Status::OldStore | Status::OldBackup => self.upgraded_copy(&store, DatabaseFault::ReadOnly),
        }
    }

    fn store_of(&self, database: Database, folder: PathBuf) -> Store {
        Store::new(database, Some(folder), self.clock.clone()).with_wait_policy(self.wait_policy.clone())
    }

    /// The copy reads the payload files of `old` where they are. A write to it fails with `fault`.
    fn upgraded_copy(&mut self, old: &Store, fault: DatabaseFault) -> Result<Store> {
        let folder = private::parent_of(old.shared.database.path()).to_owned();
        let copy = self.store_of(old.shared.database.temporary_copy()?, folder);
        copy.upgrade(&mut self.progress)?;
        copy.shared.database.freeze(fault);
        Ok(copy)
    }
}

impl Store {
    /// Opens the store in `folder`, and creates it if there is none.
    ///
    /// A store of an older release is upgraded before this returns. An older backup, or an older store that cannot be
    /// written, stays as it is: it is upgraded in a temporary copy, which can only be read.
    ///
    /// If another program's database is in `folder`, it is left untouched, and the store goes under `folder/stores/`.
    /// [`Store::folder`] says where.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        Self::options().open(folder)
    }

    /// Opens the user's shared store, which the `raw` command uses too.
    pub fn open_default() -> Result<Self> {
        Self::open(Self::default_folder()?)
    }

    /// The folder of the user's shared store: `$XDG_STATE_HOME/raw`, or else `~/.local/state/raw`, which on
    /// Windows is `%LOCALAPPDATA%\raw`.
    pub fn default_folder() -> Result<PathBuf> {
        let state = folders::state().ok_or(Error::NoHome {})?;
        Ok(state.join("raw"))
    }

    /// Opens a store with a clock, a wait policy or a progress report of the caller's own.
    pub fn options<'a>() -> OpenOptions<'a> {
        OpenOptions {
            clock: Clock::default(),
            wait_policy: WaitPolicy::default(),
            progress: Box::new(|_, _| {}),
        }
    }

    /// An empty store that never touches the disk, and ends with its last clone.
    ///
    /// It keeps all content in rows, so an item can hold 64 MiB at most.
    pub fn in_memory() -> Result<Self> {
        Ok(Self::new(open::in_memory()?, None, Clock::default()))
    }

    /// The store in `folder`, if there is one. Nothing is created, and an upgrade is made only in a temporary copy.
    pub(crate) fn open_existing(folder: &Path) -> Result<Option<Self>> {
        let folder = absolute(folder)?;
        if !open::exists(&folder)? {
            return Ok(None);
        }
        let (folder, database) = open::open(&folder, &WaitPolicy::default())?;
        Self::options().open_unchanged(database, folder).map(Some)
    }

    /// The store whose database is `path`, opened only to be read, as the source of a restore.
    pub(crate) fn open_source(path: &Path) -> Result<Self> {
        Self::options().open_unchanged(open::read_only(path)?, private::parent_of(path).to_owned())
    }

    /// Whether an older release wrote it, so that this handle reads an upgraded copy.
    pub(crate) fn is_upgraded_copy(&self) -> bool {
        self.shared.database.is_temporary_copy()
    }

    /// Whether the file at `path` is the database of some store. One that is damaged counts, so that it is reported.
    pub(crate) fn is_store_database(path: &Path) -> bool {
        path.ends_with(DATABASE_FILE) && !Self::is_namesake(path)
    }

    /// Whether the file at `path` has the name of a store's database, but is another program's.
    pub(crate) fn is_namesake(path: &Path) -> bool {
        path.ends_with(DATABASE_FILE)
            && matches!(open::identify(private::parent_of(path)), Ok(Found::Foreign))
    }
}

impl fmt::Debug for OpenOptions<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OpenOptions").field("wait_policy", &self.wait_policy).finish_non_exhaustive()
    }
}

fn absolute(folder: &Path) -> Result<PathBuf> {
    std::path::absolute(folder).on("find", folder)
}
