//! Writing a live session, a durable message at a time.

use std::fmt;

use super::change::{Change, NewSession};
use crate::model::content::Content;
use crate::model::error::{Error, Result};
use crate::model::id::{self, Anchor, NodeId, SessionId};
use crate::model::message::{Message, Role};
use crate::model::turn::{NodeKind, Outcome, RunState};
use crate::model::usage::{Usage, UsageRecord};
use crate::model::workspace::Workspace;
use crate::store::Store;
use crate::store::db::claim::Claim;
use crate::store::db::columns::Key;
use crate::store::db::database::Queries;
use crate::store::payload::Spool;
use crate::store::read::history::{HistoryPage, HistoryQuery};
use crate::store::read::nodes::{NodeRow, Rows};
use crate::store::read::session::{self};

/// The sole right to change one session, across processes. Readers need none.
///
/// The claim ends when this is dropped or its process dies. While it lasts, the session does not expire.
pub struct SessionWriter {
    store: Store,
    id: SessionId,
    workspace: Workspace,
    state: State,
    host_state: Option<serde_json::Value>,
    _claim: Claim,
}

enum State {
    /// Nothing is written until the first message.
    Unsaved {
        session: Box<NewSession>,
        title: Option<String>,
    },
    Saved {
        key: Key,
        leaf: NodeId,
        last_item: u32,
    },
}

/// A turn that is being written. If it is dropped unfinished, it reads as interrupted.
#[derive(Debug)]
pub struct Turn<'a> {
    session: &'a mut SessionWriter,
    /// Absent after a compaction in mid-turn, until the next message opens a node below it.
    node: Option<NodeRow>,
}

impl Store {
    /// Claims a new session, which exists only once its first message is saved.
    pub fn create(&self, workspace: Workspace) -> Result<SessionWriter> {
        SessionWriter::unsaved(self, NewSession::in_workspace(workspace))
    }

    /// Claims a saved session, or fails at once with [`Error::Busy`].
    pub fn resume(&self, id: SessionId) -> Result<SessionWriter> {
        // Expiry is judged before claiming, as a claim would itself exempt the session.
        self.view(|view| view.key(id))?;
        let claim = self.0.claims.take(id)?;
        self.view(|view| {
            let rows = view.rows(id)?;
            let (leaf, last_item) = rows.tip()?;
            let host_state: Option<String> =
                view.value("SELECT host_state FROM sessions WHERE key = ?", [rows.key])?;
            Ok(SessionWriter {
                store: self.clone(),
                id,
                workspace: view.session(rows.key)?.workspace,
                state: State::Saved { key: rows.key, leaf, last_item },
                host_state: host_state.and_then(|json| serde_json::from_str(&json).ok()),
                _claim: claim,
            })
        })
    }
}

impl SessionWriter {
    fn unsaved(store: &Store, session: NewSession) -> Result<Self> {
        let id = SessionId::random();
        Ok(Self {
            store: store.clone(),
            id,
            workspace: session.workspace.clone(),
            state: State::Unsaved { session: Box::new(session), title: None },
            host_state: None,
            _claim: store.0.claims.take(id)?,
        })
    }

    /// The session's id, which it has even before it is saved.
    pub fn id(&self) -> SessionId {
        self.id
    }

    /// The store that it is in.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Where it runs.
    pub fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    /// Whether its first message has been saved.
    pub fn is_saved(&self) -> bool {
        matches!(self.state, State::Saved { .. })
    }

    /// What a model is sent to go on from the active leaf. See [`Store::context`].
    pub fn context(&self) -> Result<Vec<Message>> {
        if self.is_saved() { self.store.context(self.id, None) } else { Ok(Vec::new()) }
    }

    /// The newest page of its history, between turns.
    pub(crate) fn recent(&self) -> Result<HistoryPage> {
        self.store.page(self.id, &HistoryQuery::default(), false)
    }

    /// Starts a turn under the active leaf. `first` is durable on return.
    pub fn begin_turn(&mut self, first: Message) -> Result<Turn<'_>> {
        let mut turn = Turn { session: self, node: None };
        turn.push(first)?;
        Ok(turn)
    }

    /// Makes `node` the active leaf, so that the next turn branches there. Nothing is removed.
    pub fn checkout(&mut self, node: NodeId) -> Result<()> {
        let State::Saved { key, .. } = self.state else {
            return Err(Error::UnknownNode { id: self.id, node });
        };
        self.store.0.database.read(|connection| Rows { connection, id: self.id, key }.node(node))?;
        let mut change = self.change();
        change.leaf = Some(node);
        self.commit(change, None)
    }

    /// Adds a compaction under the active leaf. From here on, `context` stands in for all before it.
    ///
    /// The history keeps every original, and shows `summary` in this place.
    pub fn compact(&mut self, summary: impl Into<Content>, context: Vec<Message>) -> Result<NodeId> {
        self.add_compaction(self.change(), summary.into(), context)
    }

    /// Names the session, now or with its first message.
    pub fn set_title(&mut self, name: &str) -> Result<()> {
        match &mut self.state {
            State::Unsaved { title, .. } => *title = Some(session::checked_title(name)?.to_owned()),
            State::Saved { .. } => self.store.rename(self.id, name)?,
        }
        Ok(())
    }

    /// What the program that runs this session asked it to remember. It is never exported.
    pub fn host_state(&self) -> Option<&serde_json::Value> {
        self.host_state.as_ref()
    }

    /// Replaces [`Self::host_state`], now or with the first message.
    pub fn set_host_state(&mut self, state: serde_json::Value) -> Result<()> {
        if self.is_saved() && self.host_state.as_ref() != Some(&state) {
            let mut change = self.change();
            change.host_state = Some(state.to_string());
            self.commit(change, None)?;
        }
        self.host_state = Some(state);
        Ok(())
    }

    /// Adds one model request to the usage ledger.
    pub fn record_usage(&self, model: &str, usage: Usage) -> Result<()> {
        let session = match self.state {
            State::Saved { key, .. } => Some(key),
            State::Unsaved { .. } => None,
        };
        self.store.record_request(
            session,
            &UsageRecord::new(&self.workspace, model, usage, self.store.now().into()),
        )
    }

    /// Saves content that belongs to the session but is no part of its history, under a new name.
    pub fn attach(&self, name: &str, content: impl Into<Content>) -> Result<()> {
        if self.store.attachments(self.id)?.iter().any(|attachment| attachment.name == name) {
            return Err(Error::Invalid { reason: "the session already has an attachment with that name" });
        }
        let mut change = Change::new(&self.store, self.id);
        change.attach(name, content.into())?;
        change.commit().map(drop)
    }

    /// Claims a new child session for a delegated run. It stays out of lists and goes with this one.
    pub fn delegate(&self) -> Result<Self> {
        if !self.is_saved() {
            return Err(Error::not_found(self.id));
        }
        let child = NewSession {
            parent: Some(self.id),
            run_state: Some(RunState::Starting),
            ..NewSession::in_workspace(self.workspace.clone())
        };
        Self::unsaved(&self.store, child)
    }

    /// Says how far this delegated run has come. It does nothing to any other session.
    pub fn set_run_state(&mut self, run_state: RunState) -> Result<()> {
        match &mut self.state {
            State::Unsaved { session, .. } => session.run_state = session.parent.map(|_| run_state),
            State::Saved { key, .. } => {
                let sql = "UPDATE sessions SET run_state = ? WHERE key = ? AND parent IS NOT NULL";
                self.store.write(|transaction| transaction.run(sql, (run_state, *key)))?;
            }
        }
        Ok(())
    }

    fn add_compaction(
        &mut self,
        mut change: Change,
        summary: Content,
        context: Vec<Message>,
    ) -> Result<NodeId> {
        let mut node = NodeRow { outcome: Some(Outcome::Completed), ..self.next_node(NodeKind::Compaction) };
        change.append(&mut node, Message::new(Role::Compaction, summary), self.store.now())?;
        change.put_context(node.id, context)?;
        self.commit(change, Some(node))?;
        Ok(node.id)
    }

    /// An empty node under the active leaf.
    fn next_node(&self, kind: NodeKind) -> NodeRow {
        let (parent, last_item) = match self.state {
            State::Saved { leaf, last_item, .. } => (Some(leaf), last_item),
            State::Unsaved { .. } => (None, 0),
        };
        NodeRow { id: NodeId(last_item + 1), last_item, parent, kind, outcome: None, uid: id::random_uid() }
    }

    fn change(&self) -> Change {
        let mut change = Change::new(&self.store, self.id);
        if let State::Unsaved { session, title } = &self.state {
            (change.create, change.publish) = (Some(NewSession::clone(session)), true);
            change.title.clone_from(title);
            change.host_state = self.host_state.as_ref().map(ToString::to_string);
        }
        change
    }

    /// Commits `change`, which made `newest` the active leaf if it is given. A failure alters nothing.
    fn commit(&mut self, mut change: Change, newest: Option<NodeRow>) -> Result<()> {
        change.leaf = newest.map(|node| node.id).or(change.leaf);
        let moved_to = change.leaf;
        let key = change.commit()?;
        match (newest, &mut self.state) {
            (Some(node), state) => *state = State::Saved { key, leaf: node.id, last_item: node.last_item },
            (None, State::Saved { leaf, .. }) => *leaf = moved_to.unwrap_or(*leaf),
            (None, State::Unsaved { .. }) => {}
        }
        Ok(())
    }
}

impl Turn<'_> {
    /// The session that this turn is in.
    pub fn session(&self) -> &SessionWriter {
        self.session
    }

    /// Adds a message, which is durable on return.
    pub fn push(&mut self, message: Message) -> Result<Anchor> {
        Ok(self.push_all([message])?[0])
    }

    /// Adds messages in one commit: all of them, or none.
    pub fn push_all(&mut self, messages: impl IntoIterator<Item = Message>) -> Result<Vec<Anchor>> {
        self.append(self.session.change(), messages)
    }

    /// Adds `message`, with what `spool` collected as its content.
    pub fn push_spooled(&mut self, mut message: Message, spool: Spool) -> Result<Anchor> {
        let mut change = self.session.change();
        message.content = change.adopt(spool)?;
        Ok(self.append(change, [message])?[0])
    }

    /// Compacts in mid-turn, as [`SessionWriter::compact`] does. The turn goes on in a node below.
    pub fn compact(&mut self, summary: impl Into<Content>, context: Vec<Message>) -> Result<NodeId> {
        let compaction =
            self.session.add_compaction(self.ending(Outcome::Completed), summary.into(), context)?;
        self.node = None;
        Ok(compaction)
    }

    /// See [`SessionWriter::set_run_state`].
    pub fn set_run_state(&mut self, run_state: RunState) -> Result<()> {
        self.session.set_run_state(run_state)
    }

    /// Records how the turn ended.
    pub fn finish(self, outcome: Outcome) -> Result<()> {
        self.session.commit(self.ending(outcome), None)
    }

    fn ending(&self, outcome: Outcome) -> Change {
        let mut change = self.session.change();
        if let Some(node) = self.node {
            change.put_node(NodeRow { outcome: Some(outcome), ..node });
        }
        change
    }

    fn append(
        &mut self,
        mut change: Change,
        messages: impl IntoIterator<Item = Message>,
    ) -> Result<Vec<Anchor>> {
        let mut node = self.node.unwrap_or_else(|| self.session.next_node(NodeKind::Turn));
        let now = self.session.store.now();
        let anchors = messages
            .into_iter()
            .map(|message| change.append(&mut node, message, now))
            .collect::<Result<Vec<_>>>()?;
        if !anchors.is_empty() {
            self.session.commit(change, Some(node))?;
            self.node = Some(node);
        }
        Ok(anchors)
    }
}

impl fmt::Debug for SessionWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SessionWriter").field("id", &self.id).finish_non_exhaustive()
    }
}
