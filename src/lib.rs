//! A fast, small and durable store for conversations with coding agents.
//!
//! Every session, tree node and catalog row is in one SQLite database. Large content is in
//! checksummed zstd files beside it. Each message is durable when the call that saves it returns.
//!
//! ```
//! use raw_sessions::{HistoryQuery, Message, Outcome, Store, Workspace};
//!
//! # let folder = tempfile::tempdir()?;
//! let store = Store::open(&folder)?;
//! let workspace = Workspace::at(".")?;
//!
//! let mut session = store.create(workspace.clone())?;
//! let mut turn = session.begin_turn(Message::user("Why did the build fail?"))?;
//! turn.push(Message::assistant("A semicolon is missing."))?;
//! turn.finish(Outcome::Completed)?;
//! drop(session);
//!
//! // Later, in any process:
//! let id = store.resolve(&"last".parse()?, &workspace)?;
//! let context = store.resume(id)?.context()?;
//! assert_eq!(store.text(&context[1].content)?, "A semicolon is missing.");
//! assert_eq!(store.history(id, &HistoryQuery::default())?.items.len(), 2);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! With `default-features = false` the crate is the store alone, with no async runtime, HTTP
//! or terminal crate.

// Private helpers are shared between features; the full build is what checks that each is used.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

#[cfg(feature = "agent")]
mod agent;
mod blame;
#[cfg(feature = "agent")]
mod catch_up;
mod codec;
#[cfg(feature = "agent")]
mod config;
#[cfg(feature = "export")]
pub mod export;
#[cfg(feature = "agent")]
mod filters;
#[cfg(feature = "agent")]
mod front;
#[cfg(feature = "agent")]
mod handoff;
#[cfg(feature = "import")]
pub mod import;
#[cfg(feature = "agent")]
mod lookup;
mod model;
mod store;
#[cfg(feature = "sync")]
pub mod sync;
mod sys;
#[cfg(any(feature = "export", feature = "import"))]
mod transcript;
pub mod versions;

pub use jiff::Timestamp;

pub use crate::blame::{
    AnnotatedLine, Annotation, Blame, BlameQuery, BlamedCommit, CommitBlame, CommitQuery, Commits,
    NotesWritten, SessionShare,
};
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use crate::front::cli;
pub use crate::model::content::{Content, MAX_ITEM_BYTES};
pub use crate::model::error::{DatabaseFault, Error, ErrorKind, IdKind, InvalidInput, Result};
pub use crate::model::evidence::Evidence;
pub use crate::model::id::{Anchor, Cursor, IdPrefix, NodeId, RecallId, SessionId, StoreId};
pub use crate::model::message::{Call, Image, Message, Reasoning, Role};
pub use crate::model::original::OriginalKind;
pub use crate::model::prices::{Price, Prices};
pub use crate::model::provenance::Provenance;
pub use crate::model::touched::TouchedFile;
pub use crate::model::turn::{NodeKind, Outcome, RunState};
pub use crate::model::usage::Usage;
pub use crate::model::workspace::Workspace;
#[cfg(feature = "secrets")]
pub use crate::store::Finding;
pub use crate::store::{
    Attachment, BackedUp, ChangeKind, ChangedFile, Changes, Chunks, CommandQuery, CommandRun, Correction,
    Embeddings, Excerpt, FileChange, Filter, Fix, FixStep, Fixes, Follows, GrepLine, GrepQuery, GrepReport,
    HistoryPage, HistoryQuery, Item, Items, Journal, JournalEntry, JournalMessage, JournalOptions,
    JournalRequest, JournalSummary, JournalUpdate, ListQuery, Log, LogEntry, LogQuery, Matched, Node,
    OpenOptions, Original, OwnedTurn, Passage, PullRequest, Purged, Redacted, Retention, Scope, SearchPage,
    SearchQuery, Session, SessionChange, SessionCommit, SessionMatch, SessionOptions, SessionPage,
    SessionSize, SessionWriter, Spool, SqlQuery, Stats, Store, Swept, ToolCall, Tree, Turn, TurnOutline,
    Unfinished, UsageBy, UsageQuery, UsageTotal, Verified, WaitPolicy,
};
