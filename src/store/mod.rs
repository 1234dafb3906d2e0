//! The engine: all SQL, and every file under the state folder.

mod answers;
mod db;
#[cfg(feature = "secrets")]
mod findings;
mod fork;
mod journal;
mod ledger;
mod maintain;
mod merge;
mod open;
mod originals;
mod payload;
mod query;
mod read;
mod redact;
#[cfg(feature = "sync")]
pub(crate) mod replica;
mod search;
mod secrets;
mod setters;
mod sources;
mod upgrade;
mod view;
mod write;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rusqlite::Connection;

pub use self::answers::changes::ChangedFile;
pub(crate) use self::answers::changes::{ChangeCall, ItemPlace, Within};
pub use self::answers::commands::{CommandQuery, CommandRun};
pub(crate) use self::answers::commits::Recorded;
pub use self::answers::commits::{PullRequest, SessionCommit};
pub(crate) use self::answers::delegation::Delegation;
pub(crate) use self::answers::file_calls::FileCall;
pub use self::answers::fixes::{Fix, FixStep, Fixes};
pub use self::answers::grep::{GrepLine, GrepQuery, GrepReport};
pub use self::answers::log::{Log, LogEntry, LogQuery};
pub use self::answers::outline::TurnOutline;
pub(crate) use self::answers::proposals::Proposal;
pub use self::answers::reasons::FileChange;
pub use self::answers::sql::SqlQuery;
use self::db::claim::Claims;
use self::db::clock::Clock;
pub(crate) use self::db::clock::ClockSkew;
use self::db::database::{self, CommitMode, Database};
pub(crate) use self::db::foreign::ForeignDatabase;
pub(crate) use self::db::foreign_rows::OwnRows;
use self::db::wait::Lock;
pub use self::db::wait::WaitPolicy;
#[cfg(feature = "secrets")]
pub use self::findings::Finding;
#[cfg(feature = "secrets")]
pub(crate) use self::findings::Parts;
pub use self::journal::{
    Follows, Journal, JournalEntry, JournalMessage, JournalOptions, JournalRequest, JournalSummary,
    JournalUpdate,
};
pub use self::ledger::report::{UsageBy, UsageQuery, UsageTotal};
pub(crate) use self::ledger::requests::LooseRequest;
pub use self::maintain::exclude::Purged;
pub use self::maintain::sweep::Swept;
pub use self::maintain::{BackedUp, Verified};
pub(crate) use self::merge::bulk::{Bulk, BulkMode};
pub(crate) use self::merge::head::Ending;
pub(crate) use self::merge::originals::Keeper;
pub(crate) use self::merge::outline::Slot;
pub(crate) use self::merge::plan::Authority;
pub(crate) use self::merge::portable::{Branches, Linker, OnDamage, PortableItem, PortableSession, TreeLink};
pub(crate) use self::merge::receiver::Receiver;
pub(crate) use self::merge::session::{Incoming, JoinPoint, Merge, Position, Written};
pub use self::open::OpenOptions;
pub(crate) use self::originals::GoneSource;
pub use self::originals::Original;
pub(crate) use self::originals::writer::{Extent, Segment};
use self::payload::Payloads;
pub use self::payload::Spool;
pub use self::query::filter::Filter;
pub use self::query::scope::Scope;
pub use self::read::attachments::Attachment;
pub use self::read::calls::ToolCall;
pub use self::read::chunks::Chunks;
pub use self::read::feed::{ChangeKind, Changes, SessionChange};
pub use self::read::history::{HistoryPage, HistoryQuery, Item};
pub use self::read::items::Items;
pub use self::read::list::{ListQuery, SessionPage};
pub use self::read::passage::Passage;
pub use self::read::session::Session;
pub(crate) use self::read::stats::lossy_path;
pub use self::read::stats::{SessionSize, Stats};
pub use self::read::tree::{Node, Tree};
pub use self::redact::Redacted;
pub(crate) use self::search::SESSIONS_TOOL;
pub use self::search::{Correction, Embeddings, Excerpt, Matched, SearchPage, SearchQuery, SessionMatch};
#[cfg(feature = "meaning")]
pub(crate) use self::search::{TOKENIZER_FILE, WEIGHTS_FILES};
pub(crate) use self::secrets::mask::MASK_START;
use self::secrets::mask::Masker;
pub(crate) use self::setters::setters;
pub(crate) use self::sources::watch::{WatchList, WatchUpdate, WatchedPath};
pub(crate) use self::sources::{
    ActivePeriod, FollowedPath, ImportedFile, NativeCopy, Origin, SetAside, SourceNote,
};
pub(crate) use self::upgrade::names::LegacyNames;
pub use self::view::retention::Retention;
pub(crate) use self::write::catalog::NewSession;
pub use self::write::create::SessionOptions;
pub use self::write::delete::Unfinished;
pub use self::write::turn::{OwnedTurn, Turn};
pub use self::write::writer::SessionWriter;
use crate::model::error::Result;
use crate::model::time::Millis;
use crate::sys::{files, private};

/// Held during a sync, which keeps what it downloads in the inbox.
const SYNC_LOCK: &str = "sync.lock";
const INBOX: &str = "inbox";
/// Held during an import, which writes the originals that it reads again into the scratch folder.
const IMPORT_LOCK: &str = "import.lock";
const SCRATCH: &str = "scratch";

/// A store of sessions. Clones share one connection pool, and any number of processes may open it.
#[derive(Clone)]
pub struct Store {
    shared: Arc<Shared>,
    wait_policy: WaitPolicy,
    /// Present if the text that this handle reads has its secrets masked.
    masker: Option<Arc<Masker>>,
    /// Whether this handle hides the sessions of excluded folders, as one that answers a model does.
    hides_excluded: bool,
    keeps_originals: bool,
}

struct Shared {
    database: Database,
    /// Absent for a store in memory, as are the payloads.
    folder: Option<PathBuf>,
    payloads: Option<Payloads>,
    claims: Claims,
    clock: Clock,
    /// A retention period that was set while another process held the write lock. The next write saves it.
    unsaved_retention: Mutex<Option<Retention>>,
}

impl Store {
    fn new(database: Database, folder: Option<PathBuf>, clock: Clock) -> Self {
        let payloads = folder.as_deref().map(Payloads::new);
        Self::with_payloads(database, folder, payloads, clock)
    }

    fn with_payloads(
        database: Database,
        folder: Option<PathBuf>,
        payloads: Option<Payloads>,
        clock: Clock,
    ) -> Self {
        let shared = Arc::new(Shared {
            database,
            payloads,
            claims: Claims::new(folder.as_deref()),
            folder,
            clock,
            unsaved_retention: Mutex::default(),
        });
        Self {
            shared,
            wait_policy: WaitPolicy::default(),
            masker: None,
            hides_excluded: false,
            keeps_originals: true,
        }
    }

    /// The folder that holds the database and its payloads, or `None` for a store in memory.
    pub fn folder(&self) -> Option<&Path> {
        self.shared.folder.as_deref()
    }

    /// Whether the store is on a network file system, where SQLite's WAL is unsafe.
    ///
    /// This can be detected only on Linux and macOS. Elsewhere it is always false.
    pub fn is_on_network(&self) -> bool {
        self.folder().is_some_and(files::is_on_network)
    }

    /// Starts collecting content that may be too large to hold in memory.
    pub fn spool(&self) -> Spool {
        Spool::new(self.shared.payloads.clone())
    }

    /// Whether `path` is a file that only SQLite may open: closing it would drop this process's locks.
    pub(crate) fn is_database_file(&self, path: &Path) -> bool {
        let own = ["", "-wal", "-shm"].map(|suffix| database::beside(self.shared.database.path(), suffix));
        own.iter().any(|own| files::is_same(path, own))
    }

    /// How this handle waits for other processes.
    pub fn wait_policy(&self) -> WaitPolicy {
        self.wait_policy.clone()
    }

    /// Another handle to the same store, which waits for other processes as `wait_policy` says.
    pub fn with_wait_policy(&self, wait_policy: WaitPolicy) -> Self {
        Self { wait_policy, ..self.clone() }
    }

    /// Another handle to the same store. Unless `keeps_originals` is set, its imports keep no copy of the files that
    /// they read. The originals that the store has already stay.
    pub fn with_originals_kept(&self, keeps_originals: bool) -> Self {
        Self { keeps_originals, ..self.clone() }
    }

    pub(crate) fn keeps_originals(&self) -> bool {
        self.keeps_originals
    }

    /// A handle that gives up after waiting for `limit`, and does not announce its waits.
    pub(crate) fn with_wait_limit(&self, limit: Duration) -> Self {
        self.with_wait_policy(WaitPolicy::default().limit(limit))
    }

    pub(crate) fn is_read_only(&self) -> bool {
        self.folder().is_some() && !self.shared.database.is_shared()
    }

    /// Keeps other imports and redactions waiting until the returned lock is dropped.
    fn lock_imports(&self) -> Result<Option<Lock>> {
        let Some(folder) = self.folder() else { return Ok(None) };
        let lock = self.wait_policy.lock(&folder.join(IMPORT_LOCK), "importing or redacting")?;
        // What a killed import has left there may hold a secret that is about to be redacted.
        private::remove_folder(&folder.join(SCRATCH))?;
        Ok(Some(lock))
    }

    /// A folder for an import's own use. It need not exist, and it is removed if the import dies.
    pub(crate) fn scratch_folder(&self) -> Option<PathBuf> {
        self.folder().map(|folder| folder.join(SCRATCH))
    }

    /// Runs `work` in one durable transaction, once it is this process's turn.
    fn write<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.write_at(CommitMode::Single, work)
    }

    /// Like [`Self::write`], in the given mode. Every write also records the clock and any unsaved retention period.
    fn write_at<T>(&self, mode: CommitMode, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let (saved, value) = self.shared.database.write(mode, &self.wait_policy, |transaction| {
            self.shared.clock.reading(transaction)?.record(transaction)?;
            Ok((self.save_retention(transaction)?, work(transaction)?))
        })?;
        self.unsaved_retention().take_if(|retention| Some(*retention) == saved);
        Ok(value)
    }

    pub(crate) fn now(&self) -> Millis {
        self.shared.clock.now()
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").field("folder", &self.shared.folder).finish_non_exhaustive()
    }
}
