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
//! or terminal crate. It runs on Unix systems.

// Private helpers are shared between features; the full build is what checks that each is used.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod content;
mod error;
mod human;
mod id;
mod json;
mod message;
mod private;
mod store;
mod text;
mod workspace;

#[cfg(any(feature = "export", feature = "import"))]
mod document;
#[cfg(feature = "export")]
pub mod export;
#[cfg(feature = "import")]
pub mod import;
#[cfg(feature = "export")]
mod printable;

#[cfg(feature = "agent")]
mod agent;
#[cfg(feature = "agent")]
mod config;
#[cfg(feature = "agent")]
mod lookup;
#[cfg(feature = "agent")]
mod problem;
#[cfg(feature = "agent")]
mod provider;
#[cfg(feature = "agent")]
mod runtime;
#[cfg(feature = "agent")]
mod tool;
#[cfg(feature = "agent")]
mod upkeep;

#[cfg(feature = "acp")]
mod acp;
#[cfg(feature = "dashboard")]
mod dashboard;
#[cfg(feature = "mcp")]
mod mcp;
#[cfg(any(feature = "acp", feature = "mcp"))]
mod stdio;
#[cfg(feature = "terminal")]
mod terminal;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

pub use jiff::Timestamp;

pub use crate::content::{Content, MAX_ITEM_BYTES};
pub use crate::error::{DatabaseFault, Error, Result};
pub use crate::id::{Anchor, Cursor, IdPrefix, NodeId, RecallId, SessionId};
pub use crate::message::{Call, Image, Message, Outcome, Reasoning, Role, Usage};
pub use crate::store::{
    Attachment, BackedUp, Chunks, Excerpt, HistoryPage, HistoryQuery, Item, Items, ListQuery, Node, NodeKind,
    Passage, Redacted, Retention, RunState, Scope, SearchPage, SearchQuery, Session, SessionMatch,
    SessionPage, SessionSize, SessionWriter, Spool, Stats, Store, Swept, Tree, Turn, Unfinished, UsageBy,
    UsageTotal, Verified,
};
pub use crate::workspace::Workspace;
