//! What one append to a journal holds.

use super::locate::JournalOptions;
use crate::model::message::{Message, Role};
use crate::model::provenance::Provenance;
use crate::model::usage::Usage;

/// What [`Journal::append`](crate::Journal::append) saves in one commit.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct JournalEntry {
    /// The program's own record, as whole lines. They should be JSON, which a redaction leaves valid.
    pub lines: Vec<u8>,
    /// Where in the session's tree `messages` go. With no messages, this alone moves the active leaf.
    pub follows: Follows,
    /// What the lines add to the conversation. Each prompt starts a turn.
    pub messages: Vec<JournalMessage>,
    /// The model requests behind those messages.
    pub requests: Vec<JournalRequest>,
    /// A short text that [`Store::journals`](crate::Store::journals) gives without reading the journal. It lasts until
    /// the journal next changes, and is not copied to other stores.
    pub note: Option<String>,
}

/// The place in a session's tree that an entry goes on from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Follows {
    /// The active leaf, whoever moved it last.
    #[default]
    Leaf,
    /// The start of the conversation.
    Start,
    /// The latest message with this id, or the active leaf if there is none.
    Message(String),
}

/// A message of an entry.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct JournalMessage {
    /// The program's name for the record that the message is from. Several messages may share one.
    pub id: String,
    /// What was said. A result whose tool has no name gets that of its call.
    pub message: Message,
    /// The model behind it. The agent is the journal's source, and the branch the workspace's, unless this has others.
    pub provenance: Provenance,
}

/// A model request of an entry.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct JournalRequest {
    /// A name that no other request of this source has. A request that is given again counts once.
    pub id: String,
    /// The model that answered.
    pub model: String,
    /// What it used.
    pub usage: Usage,
}

/// The id of the notice that a session starts with, if its first entry has no message.
pub(super) const START_NOTICE_ID: &str = "journal:start";

impl JournalEntry {
    /// An entry of `lines` alone.
    pub fn new(lines: impl Into<Vec<u8>>) -> Self {
        Self { lines: lines.into(), ..Self::default() }
    }
}

impl JournalMessage {
    /// A message whose model is unknown.
    pub fn new(id: impl Into<String>, message: Message) -> Self {
        Self { id: id.into(), message, provenance: Provenance::default() }
    }

    pub(super) fn heading(JournalOptions { source, name, .. }: &JournalOptions) -> Self {
        Self::new(START_NOTICE_ID, Message::new(Role::Notice, format!("Saved by {source} as {name}")))
    }
}

impl JournalRequest {
    /// A request with these counts.
    pub fn new(id: impl Into<String>, model: impl Into<String>, usage: Usage) -> Self {
        Self { id: id.into(), model: model.into(), usage }
    }
}
