//! One history on every machine, through a PostgreSQL database that their stores share.
//!
//! Each store stays whole and works offline. A sync can be cut at any moment, and any number can run at once.

mod address;
mod catalog;
mod certificate;
mod connection;
mod consent;
mod deletions;
mod download;
mod error;
mod login;
mod options;
mod password;
mod pull;
mod push;
mod redactions;
mod syncer;
mod tls;
mod upload;
mod url;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use self::address::Address;
use self::connection::Connection;
pub use self::error::{Refusal, SyncError};
use crate::model::id::SessionId;
use crate::model::workspace::Workspace;
use crate::store::{Session, Store};

/// What a sync is to do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SyncOptions {
    /// Sync the sessions of the repository around this workspace or, outside Git, of this folder.
    pub workspace: Workspace,
    /// Sync the sessions of every workspace.
    pub all: bool,
    /// Send this store's changes to the remote.
    pub push: bool,
    /// Fetch the remote's changes. Redactions are fetched even if this is false.
    pub pull: bool,
    /// The roles of other people whose sessions are to be pulled too.
    pub from: Vec<String>,
    /// Pull everyone's sessions.
    pub team: bool,
    /// Also send the originals of the sessions. Those that a remote has are always pulled.
    pub originals: bool,
    /// Only count, and change no session on either side.
    pub dry_run: bool,
}

/// What a sync did. Sessions are counted together with their delegated runs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SyncReport {
    /// The remote's URL, without its password or options.
    pub remote: String,
    /// How many sessions were sent.
    pub pushed: u64,
    /// How many are new or changed here.
    pub pulled: u64,
    /// How many were not sent, as they seem to hold a secret.
    pub held_back: u64,
    /// The sessions that were held back.
    pub held_sessions: Vec<SessionId>,
    /// The repositories and folders of which nothing was sent, as the user has not agreed to that.
    pub not_agreed: Vec<String>,
    /// How many were deleted here, as they had been elsewhere.
    pub deleted_here: u64,
    /// How many were deleted on the remote.
    pub deleted_there: u64,
    /// How many deletions were undone, as the session had been used or restored elsewhere, or the user said no.
    pub kept: u64,
    /// How many were not pulled, as they are past this store's retention period.
    pub too_old: u64,
    /// How often a secret that another store has redacted was replaced here.
    pub redacted_here: u64,
    /// In how many sessions a secret was replaced on the remote.
    pub redacted_there: u64,
    /// This store has a redaction that has not reached the remote, as nothing was to be pushed.
    pub has_unsent_redaction: bool,
    /// The remote had lost something, so it was compared with this store afresh.
    pub refilled: bool,
    /// Other people use the remote, and the user's role could change or delete their history there.
    pub bypasses_row_security: bool,
    /// The sessions that were open for writing. The next sync tries them again.
    pub busy: Vec<SessionId>,
    /// Other people's sessions that they have deleted or redacted, and that stay because the user has added to them.
    pub diverged: Vec<SessionId>,
    /// What could not be done, each in a sentence. The rest was.
    pub failed: Vec<String>,
    /// Nothing was changed.
    pub dry_run: bool,
    /// In a dry run, the sessions that would be sent.
    #[serde(skip)]
    pub(crate) leaving: Vec<Session>,
    /// In a dry run, the repositories and folders that would be asked about.
    #[serde(skip)]
    pub(crate) unanswered: Vec<PathBuf>,
}

/// What a sync does only if the user agrees.
#[derive(Debug)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant says what its fields mean")]
pub enum Question<'a> {
    /// Nothing of the repository or plain `folder` has gone to this remote yet. These sessions, the usage of this
    /// many `requests` and its path are about to. The answer is remembered.
    ///
    /// If the remote has nothing of the user's and is to get nothing, the sync ends in [`SyncError::Declined`].
    #[non_exhaustive]
    FirstPush { remote: &'a str, folder: &'a Path, sessions: &'a [Session], held_back: u64, requests: u64 },
    /// This many sessions from other machines have been deleted here. If the answer is no, they are restored
    /// from the remote.
    #[non_exhaustive]
    DeleteThere { sessions: u64 },
    /// Another machine has deleted these sessions, which were made on this machine. If the answer is no, they
    /// are pushed again.
    #[non_exhaustive]
    DeleteHere { sessions: &'a [Session] },
}

/// Answers the questions of a sync, and is told of its progress.
pub trait Attendant {
    /// Answers a question. If the answer is `None`, the next sync asks again.
    fn agrees(&mut self, question: &Question) -> Option<bool>;

    /// Reports how many of the sessions in a phase are done.
    fn progress(&mut self, _phase: Phase, _done: u64, _total: u64) {}
}

/// The phase that a sync is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    /// Looking for secrets in what is to be sent.
    Searching,
    /// Taking secrets out of the remote.
    Redacting,
    /// Sending.
    Pushing,
    /// Fetching.
    Pulling,
}

impl SyncOptions {
    /// Pushes and pulls the user's own sessions of the repository around `workspace`.
    pub fn new(workspace: Workspace) -> Self {
        Self {
            workspace,
            all: false,
            push: true,
            pull: true,
            from: Vec::new(),
            team: false,
            originals: false,
            dry_run: false,
        }
    }
}

/// Exchanges what has changed with the database at `url`, which it sets up if need be.
///
/// It blocks, and runs an async runtime of its own, so async code must call it on another thread.
pub fn sync(
    store: &Store,
    url: &str,
    options: &SyncOptions,
    attendant: &mut dyn Attendant,
) -> Result<SyncReport, SyncError> {
    syncer::Syncer::start(store, &Address::parse(url)?, options, attendant)?.run()
}

/// Only creates the tables, so that they belong to this role and to none that syncs. Returns the URL as it may be shown.
pub fn set_up(url: &str) -> Result<String, SyncError> {
    let address = Address::parse(url)?;
    Connection::open(&address)?.set_up().map(|()| address.name)
}

/// Like [`set_up`], and lets every role push originals. Release 0.2 cannot use the remote after that.
pub fn set_up_for_originals(url: &str) -> Result<String, SyncError> {
    let address = Address::parse(url)?;
    let mut server = Connection::open(&address)?;
    server.set_up()?;
    server.admit_originals().map(|()| address.name)
}
