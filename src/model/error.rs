//! What can go wrong. The library states facts; each front end adds the next step.

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::id::{Anchor, IdPrefix, NodeId, SessionId};
use crate::sys::error::FileError;
use crate::sys::git::GitError;

/// The result of any store operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed operation. A failed write leaves everything that was saved before it whole.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum Error {
    #[error("{text:?} is not a valid {what}")]
    #[non_exhaustive]
    Malformed { what: IdKind, text: String },

    #[error("{what} is over the limit of {limit}")]
    #[non_exhaustive]
    TooLarge { what: &'static str, limit: &'static str },

    #[error(transparent)]
    Invalid(#[from] InvalidInput),

    #[error("there is a session {id} already")]
    #[non_exhaustive]
    SessionExists { id: SessionId },

    #[error("the journal of session {id} has changed since it was last read")]
    #[non_exhaustive]
    JournalChanged { id: SessionId },

    #[error("the backup there is of another store, and has sessions that were never imported into this one")]
    #[non_exhaustive]
    BackupOfAnotherStore {},

    #[error("no session matches {prefix}")]
    #[non_exhaustive]
    NotFound { prefix: IdPrefix },

    #[error("there is no session in {}", workspace.display())]
    #[non_exhaustive]
    NoSessionHere { workspace: PathBuf },

    #[error("{prefix} matches more than one session")]
    #[non_exhaustive]
    Ambiguous { prefix: IdPrefix, matches: Vec<(SessionId, PathBuf)> },

    #[error("session {id} is open for writing in {}", holder.map_or("another process".into(), |pid| format!("process {pid}")))]
    #[non_exhaustive]
    Busy { id: SessionId, holder: Option<u32> },

    #[error("session {id} has a delegated run, {child}, that has not finished")]
    #[non_exhaustive]
    ChildRunning { id: SessionId, child: SessionId },

    #[error("session {id} has no node {node}")]
    #[non_exhaustive]
    UnknownNode { id: SessionId, node: NodeId },

    #[error("session {id} has nothing named {name}")]
    #[non_exhaustive]
    UnknownItem { id: SessionId, name: String },

    #[error("session {id} has turns 1 to {turns} only")]
    #[non_exhaustive]
    UnknownTurn { id: SessionId, turns: usize },

    #[error("the query cannot be run: {reason}")]
    #[non_exhaustive]
    Query { reason: String },

    /// A regular expression cannot be compiled.
    #[error("the pattern is not valid: {reason}")]
    #[non_exhaustive]
    Pattern { reason: String },

    /// The `git` program cannot be run, or it has failed.
    #[error("{reason}")]
    #[non_exhaustive]
    Git { reason: String },

    #[error("{} is not in a Git repository", folder.display())]
    #[non_exhaustive]
    NoRepository { folder: PathBuf },

    #[error("this repository has no commit named {revision:?}")]
    #[non_exhaustive]
    UnknownRevision { revision: String },

    #[error("this clone lacks the parent of commit {hash}, so what that commit changed is unknown")]
    #[non_exhaustive]
    ShallowCommit { hash: String },

    #[error("neither this repository's sessions nor its commits tell of pull request {number}")]
    #[non_exhaustive]
    UnknownPullRequest { number: u32 },

    /// The model for search by meaning cannot be loaded or run.
    #[error("the model in {} cannot be used: {reason}", folder.display())]
    #[non_exhaustive]
    EmbeddingModel { folder: PathBuf, reason: String },

    #[error("anchor {anchor} is stale: the item in that place has other content")]
    #[non_exhaustive]
    StaleAnchor { id: SessionId, anchor: Anchor },

    #[error("{what} of session {id} is damaged")]
    #[non_exhaustive]
    DamagedRow { id: SessionId, what: String },

    #[error("payload {} is missing", path.display())]
    #[non_exhaustive]
    MissingPayload { path: PathBuf },

    #[error("payload {} is damaged: {reason}", path.display())]
    #[non_exhaustive]
    DamagedPayload { path: PathBuf, reason: String },

    #[error("the search index is damaged")]
    #[non_exhaustive]
    DamagedIndex {},

    #[error(
        "{} has store format {found}, from a newer raw; raw {} reads formats up to {supported}",
        path.display(), env!("CARGO_PKG_VERSION")
    )]
    #[non_exhaustive]
    NewerStore { path: PathBuf, found: u32, supported: u32 },

    #[error("cannot use the database {}: {detail}", path.display())]
    #[non_exhaustive]
    Database { path: PathBuf, fault: DatabaseFault, detail: String },

    #[error("cannot {action} {}", path.display())]
    #[non_exhaustive]
    Io { action: &'static str, path: PathBuf, source: io::Error },

    #[error("cannot find a home folder")]
    #[non_exhaustive]
    NoHome {},

    #[error("that is not LiteLLM's list of models, or it has no prices of a maker that raw knows")]
    #[non_exhaustive]
    NoPrices {},

    #[error("cannot write the output")]
    #[non_exhaustive]
    Output { source: io::Error },
}

/// What some text was meant to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each is named after its type")]
pub enum IdKind {
    SessionId,
    StoreId,
    NodeId,
    RecallId,
    Anchor,
    Cursor,
}

/// A request that can never succeed as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum InvalidInput {
    #[error("the query is empty: give at least one word")]
    EmptyQuery,
    #[error("a title cannot be empty")]
    EmptyTitle,
    #[error("a source is named with up to 64 lower-case letters, digits, dots, dashes and underscores")]
    SourceName,
    #[error("the session already has an attachment with that name")]
    AttachmentExists,
    #[error("a secret must have 8 characters or more, or too much would be replaced")]
    ShortSecret,
    #[error("an earlier write to this spool failed")]
    FailedSpool,
    #[error("that cursor pages a history or the change feed, not a list")]
    NotAListCursor,
    #[error("that cursor does not page this session")]
    NotAHistoryCursor,
    #[error("that cursor is not from this store's change feed")]
    NotAFeedCursor,
    #[error("that path is a folder: name a file in it")]
    PathIsFolder,
    #[error("only a text file has lines to ask about")]
    NotARegularFile,
    #[error("the file is binary or UTF-16, so its lines cannot be compared: leave out the line")]
    BinaryFile,
    #[error("the file has no line with that number")]
    NoSuchLine,
    #[error("a store in memory has no backup")]
    BackupInMemory,
    #[error("a store in memory cannot sync")]
    SyncInMemory,
    #[error("the whole tree cannot be exported in part")]
    PartOfTree,
    #[error("a journal takes only whole lines, each with its line end")]
    UnendedLine,
}

/// Why the database could not be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DatabaseFault {
    /// The database's content is not what was written. The file is left as it is.
    Damaged,
    /// The disk has no room.
    Full,
    /// The database or its folder cannot be written.
    ReadOnly,
    /// The database is a backup by an older release, which is read through a temporary copy and so cannot be
    /// changed.
    OldBackup,
    /// Another process held the database for longer than a write waits.
    Locked,
    /// Any other failure, such as an I/O error.
    Other,
}

/// What sort of failure an [`Error`] is, for a program that must decide what to do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request is malformed, ambiguous or over a limit.
    InvalidInput,
    /// There is no such session, node or item.
    NotFound,
    /// Another writer is in the way. Trying later may succeed.
    Busy,
    /// The request is sound, but the state of the session rules it out.
    Conflict,
    /// Something stored is lost or spoilt.
    Damaged,
    /// A newer release has upgraded the store.
    NewerStore,
    /// The disk has no room.
    StorageFull,
    /// A file or folder may not be read or written.
    PermissionDenied,
    /// Any other failure of the database or the system.
    Other,
}

impl Error {
    /// The regex crates draw the pattern over several lines, and give the reason in the last.
    pub(crate) fn pattern(error: &dyn std::error::Error) -> Self {
        let message = error.to_string();
        let last_line = message.lines().last().unwrap_or_default();
        Self::Pattern { reason: last_line.trim_start_matches("error: ").to_owned() }
    }

    /// What sort of failure this is.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Malformed { .. }
            | Self::TooLarge { .. }
            | Self::Invalid(_)
            | Self::Query { .. }
            | Self::Pattern { .. }
            | Self::NoRepository { .. }
            | Self::EmbeddingModel { .. }
            | Self::Ambiguous { .. } => ErrorKind::InvalidInput,
            Self::NotFound { .. }
            | Self::NoSessionHere { .. }
            | Self::UnknownNode { .. }
            | Self::UnknownTurn { .. }
            | Self::UnknownRevision { .. }
            | Self::ShallowCommit { .. }
            | Self::UnknownPullRequest { .. }
            | Self::UnknownItem { .. } => ErrorKind::NotFound,
            Self::Busy { .. } => ErrorKind::Busy,
            Self::ChildRunning { .. }
            | Self::StaleAnchor { .. }
            | Self::SessionExists { .. }
            | Self::JournalChanged { .. }
            | Self::BackupOfAnotherStore { .. } => ErrorKind::Conflict,
            Self::DamagedRow { .. }
            | Self::MissingPayload { .. }
            | Self::DamagedPayload { .. }
            | Self::DamagedIndex { .. } => ErrorKind::Damaged,
            Self::NewerStore { .. } => ErrorKind::NewerStore,
            Self::Git { .. } => ErrorKind::Other,
            Self::NoHome { .. } | Self::NoPrices { .. } => ErrorKind::InvalidInput,
            Self::Database { fault, .. } => match fault {
                DatabaseFault::Damaged => ErrorKind::Damaged,
                DatabaseFault::Full => ErrorKind::StorageFull,
                DatabaseFault::ReadOnly | DatabaseFault::OldBackup => ErrorKind::PermissionDenied,
                DatabaseFault::Locked => ErrorKind::Busy,
                DatabaseFault::Other => ErrorKind::Other,
            },
            Self::Io { source, .. } | Self::Output { source } => match source.kind() {
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded | io::ErrorKind::FileTooLarge => {
                    ErrorKind::StorageFull
                }
                io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
                    ErrorKind::PermissionDenied
                }
                _ => ErrorKind::Other,
            },
        }
    }

    /// Whether stored content is lost or spoilt, so that a reader can mark the gap and go on.
    pub fn is_gap(&self) -> bool {
        matches!(self, Self::DamagedRow { .. } | Self::MissingPayload { .. } | Self::DamagedPayload { .. })
    }

    pub(crate) fn not_found(id: SessionId) -> Self {
        Self::NotFound { prefix: id.into() }
    }
}

#[doc(hidden)]
impl From<FileError> for Error {
    fn from(FileError { action, path, source }: FileError) -> Self {
        Self::Io { action, path, source }
    }
}

#[doc(hidden)]
impl From<GitError> for Error {
    fn from(error: GitError) -> Self {
        Self::Git { reason: error.to_string() }
    }
}

impl fmt::Display for IdKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::SessionId => "session id",
            Self::StoreId => "store id",
            Self::NodeId => "node id",
            Self::RecallId => "recall id",
            Self::Anchor => "anchor",
            Self::Cursor => "cursor",
        })
    }
}

/// Names the file and the action in an I/O error.
pub(crate) trait IoContext<T> {
    fn on(self, action: &'static str, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> IoContext<T> for Result<T, E> {
    fn on(self, action: &'static str, path: &Path) -> Result<T> {
        self.map_err(|source| Error::Io { action, path: path.to_owned(), source: source.into() })
    }
}
