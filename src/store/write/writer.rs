//! Writing a live session, a durable message at a time.

use std::fmt;

use jiff::Timestamp;

use super::catalog::{self, Edit, NewSession};
use super::change::Change;
use super::facts::ItemFacts;
use crate::model::content::Content;
use crate::model::error::{Error, InvalidInput, Result};
use crate::model::id::{Anchor, NodeId, SessionId};
use crate::model::identity::Uid;
use crate::model::message::{Message, Role};
use crate::model::pairing::Pairing;
use crate::model::provenance::Provenance;
use crate::model::time::Millis;
use crate::model::turn::{NodeHead, NodeKind, Outcome, RunState};
use crate::model::usage::{Usage, UsageRecord};
use crate::model::workspace::Workspace;
use crate::store::Store;
use crate::store::db::claim::Claim;
use crate::store::db::columns::Key;
use crate::store::db::queries::Queries;
use crate::store::db::wait::WaitPolicy;
use crate::store::read::history::{HistoryPage, HistoryQuery};
use crate::store::read::nodes::NodeRow;
use crate::store::read::numbers::Numbers;
use crate::store::read::session::prompt_start;

/// The sole right to change one session, across processes. Readers need none.
///
/// The claim ends when this is dropped or its process dies. While it lasts, the session does not expire.
pub struct SessionWriter {
    store: Store,
    id: SessionId,
    workspace: Workspace,
    /// The session's source, which requests count for unless `provenance` names an agent.
    source: Option<String>,
    state: State,
    host_state: Option<serde_json::Value>,
    provenance: Provenance,
    /// The Git branch that the workspace was on when the current turn began.
    branch: Option<String>,
    /// The node that takes the next message. Absent between turns, and straight after a compaction.
    open: Option<NodeRow>,
    /// The numbers of the calls that have no result yet.
    calls: Pairing<u32>,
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

impl Store {
    /// Claims a saved session, or fails at once with [`Error::Busy`].
    pub fn resume(&self, id: SessionId) -> Result<SessionWriter> {
        // Expiry is judged before claiming, as a claim would itself exempt the session.
        self.view(|view| view.key(id))?;
        let claim = self.shared.claims.take(id)?;
        self.view(|view| {
            let rows = view.rows(id)?;
            let (leaf, last_item) = rows.tip()?;
            let state = State::Saved { key: rows.key, leaf, last_item };
            let session = view.session(rows.key)?;
            Ok(SessionWriter {
                host_state: view.host_state(rows.key)?,
                source: session.source,
                ..SessionWriter::new(self, id, session.workspace, state, claim)
            })
        })
    }
}

impl SessionWriter {
    /// Claims session `id`, which is saved with its first message.
    pub(super) fn unsaved(store: &Store, id: SessionId, session: NewSession) -> Result<Self> {
        let workspace = session.workspace.clone();
        let source = session.source.clone();
        let state = State::Unsaved { session: Box::new(session), title: None };
        Ok(Self { source, ..Self::new(store, id, workspace, state, store.shared.claims.take(id)?) })
    }

    fn new(store: &Store, id: SessionId, workspace: Workspace, state: State, claim: Claim) -> Self {
        Self {
            // A model must be sent its conversation exactly as it was, so the writer masks nothing.
            store: store.exact(),
            id,
            workspace,
            source: None,
            state,
            host_state: None,
            provenance: Provenance::default(),
            branch: None,
            open: None,
            calls: Pairing::default(),
            _claim: claim,
        }
    }

    /// The session's id, which it has even before it is saved.
    pub fn id(&self) -> SessionId {
        self.id
    }

    /// The store that the session is in.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// The folder that the session runs in.
    pub fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    /// Whether the session's first message has been saved. Until then the store does not have the session.
    pub fn is_saved(&self) -> bool {
        matches!(self.state, State::Saved { .. })
    }

    /// What a model is sent to go on from the active leaf. See [`Store::context`].
    pub fn context(&self) -> Result<Vec<Message>> {
        if self.is_saved() { self.store.context(self.id, None) } else { Ok(Vec::new()) }
    }

    /// The newest page of the session's history. Call this only between turns.
    pub(crate) fn recent(&self) -> Result<HistoryPage> {
        self.store.page(self.id, &HistoryQuery::default(), false)
    }

    /// Sets the agent, provider and model that later messages are recorded with.
    ///
    /// If `provenance` names no Git branch, the workspace's current one is recorded.
    pub fn set_provenance(&mut self, provenance: Provenance) {
        self.provenance = provenance;
    }

    /// Changes how this session's writes wait for other processes. It starts with the policy of its store.
    pub fn set_wait_policy(&mut self, wait_policy: WaitPolicy) {
        self.store.wait_policy = wait_policy;
    }

    /// Makes `node` the active leaf, so that the next turn branches there. Nothing is removed.
    pub fn checkout(&mut self, node: NodeId) -> Result<()> {
        let State::Saved { key, last_item, .. } = self.state else {
            return Err(Error::UnknownNode { id: self.id, node });
        };
        self.store.with_rows(key, self.id, |rows| rows.node(node))?;
        self.edit(Edit::Checkout(node))?;
        self.state = State::Saved { key, leaf: node, last_item };
        Ok(())
    }

    /// Adds a compaction under the active leaf. From here on, `context` stands in for all before it.
    ///
    /// The history keeps every original, and shows `summary` in this place.
    pub fn compact(&mut self, summary: impl Into<Content>, context: Vec<Message>) -> Result<NodeId> {
        self.open = None;
        self.add_compaction(summary.into(), context)
    }

    /// Gives the session a title. If the session is not saved yet, the title is saved with its first message.
    pub fn set_title(&mut self, name: &str) -> Result<()> {
        match &mut self.state {
            State::Unsaved { title, .. } => *title = Some(catalog::checked_title(name)?.to_owned()),
            State::Saved { .. } => self.store.rename(self.id, name)?,
        }
        Ok(())
    }

    /// The JSON that the host program has stored with this session. It is never exported.
    pub fn host_state(&self) -> Option<&serde_json::Value> {
        self.host_state.as_ref()
    }

    /// Replaces [`Self::host_state`]. If the session is not saved yet, the state is saved with its first message.
    pub fn set_host_state(&mut self, state: serde_json::Value) -> Result<()> {
        if self.is_saved() && self.host_state.as_ref() != Some(&state) {
            self.edit(Edit::HostState(state.to_string()))?;
        }
        self.host_state = Some(state);
        Ok(())
    }

    /// Adds one model request to the usage ledger.
    pub fn record_usage(&self, model: &str, usage: Usage) -> Result<()> {
        if !self.is_saved() {
            return self.store.record_usage(&self.workspace, model, usage);
        }
        let mut change = self.change();
        change.usage.push(self.request(model, usage));
        change.commit(&self.store).map(drop)
    }

    pub(super) fn request(&self, model: &str, usage: Usage) -> UsageRecord {
        let agent = self.provenance.agent.as_deref().or(self.source.as_deref());
        UsageRecord::live(&self.store, &self.workspace, agent, model, usage)
    }

    /// Saves content that belongs to the session but is no part of its history, under a new name.
    pub fn attach(&self, name: &str, content: impl Into<Content>) -> Result<()> {
        let sql = "SELECT EXISTS (SELECT 1 FROM attachments WHERE session = ? AND name = ?)";
        if self.store.view(|view| view.value(sql, (view.key(self.id)?, name)))? {
            return Err(Error::Invalid(InvalidInput::AttachmentExists));
        }
        let mut change = Change::new(&self.store, self.id, self.workspace.path());
        change.records.attach(name, content.into())?;
        change.commit(&self.store).map(drop)
    }

    /// Claims a new session for a delegated run. The run is not listed, and is removed together with this session.
    pub fn delegate(&self) -> Result<Self> {
        if !self.is_saved() {
            return Err(Error::not_found(self.id));
        }
        let child = NewSession {
            parent: Some(self.id),
            run_state: Some(RunState::Starting),
            ..NewSession::in_workspace(self.workspace.clone())
        };
        Self::unsaved(&self.store, SessionId::random(), child)
    }

    /// Records how far this delegated run has come. On a session that is not a run, it has no effect.
    pub fn set_run_state(&mut self, run_state: RunState) -> Result<()> {
        match &mut self.state {
            State::Unsaved { session, .. } => session.run_state = session.parent.map(|_| run_state),
            State::Saved { .. } => self.edit(Edit::RunState(run_state))?,
        }
        Ok(())
    }

    /// Makes the next message start a turn.
    pub(super) fn close_turn(&mut self) {
        self.open = None;
        self.branch = self.workspace.branch();
    }

    /// Commits `change` with `messages` added to the turn. A failure alters nothing that is saved.
    pub(super) fn append(
        &mut self,
        change: Change,
        messages: impl IntoIterator<Item = Message>,
        said_at: Option<Timestamp>,
        outcome: Option<Outcome>,
    ) -> Result<Vec<Anchor>> {
        let messages = Vec::from_iter(messages);
        let calls_before = self.calls.checkpoint(&messages);
        // A result that is pushed again after a failure must still find its call waiting.
        self.try_append(change, messages, said_at, outcome).inspect_err(|_| self.calls.restore(calls_before))
    }

    fn try_append(
        &mut self,
        mut change: Change,
        messages: Vec<Message>,
        said_at: Option<Timestamp>,
        outcome: Option<Outcome>,
    ) -> Result<Vec<Anchor>> {
        let now = self.store.now();
        let created_at = said_at.map_or(now, Millis::from);
        let mut node = self.open.clone();
        let mut anchors = Vec::new();
        let mut prompts = Vec::new();
        for (number, message) in (self.last_item() + 1..).zip(messages) {
            if let Some(node) = &mut node {
                node.items.push(number);
            }
            let node = node.get_or_insert_with(|| self.next_node(NodeKind::Turn));
            if message.is_prompt() {
                prompts.extend(prompt_start(&message, change.records.chunks(&message.content)));
            }
            let role = message.role;
            let answered = self.calls.follow(&message, number);
            anchors.push(change.records.add(self.item_facts(node, role), message, created_at)?);
            if let Some(call) = answered {
                change.records.facts.answer(call, number, role);
            }
        }
        if let Some(mut node) = node.filter(|_| !anchors.is_empty()) {
            node.head.outcome = outcome;
            self.commit(change, node.clone(), prompts, now)?;
            self.open = Some(node);
        }
        Ok(anchors)
    }

    pub(super) fn add_compaction(&mut self, summary: Content, context: Vec<Message>) -> Result<NodeId> {
        let mut change = self.ending(Outcome::Completed);
        let mut node = self.next_node(NodeKind::Compaction);
        node.head.outcome = Some(Outcome::Completed);
        let id = node.head.id;
        let now = self.store.now();
        let item_facts = self.item_facts(&node, Role::Compaction);
        change.records.add(item_facts, Message::new(Role::Compaction, summary), now)?;
        change.records.put_context(id, context)?;
        self.commit(change, node, Vec::new(), now)?;
        self.open = None;
        Ok(id)
    }

    /// The saved outcome of the open node.
    pub(super) fn outcome(&self) -> Option<Outcome> {
        self.open.as_ref()?.head.outcome
    }

    /// The change that ends the open node, if there is one.
    pub(super) fn ending(&self, outcome: Outcome) -> Change {
        let mut change = self.change();
        if let Some(mut node) = self.open.clone() {
            node.head.outcome = Some(outcome);
            change.nodes.push(node);
        }
        change
    }

    pub(super) fn change(&self) -> Change {
        let mut change = Change::new(&self.store, self.id, self.workspace.path());
        if let State::Unsaved { session, title } = &self.state {
            change.create = Some(NewSession::clone(session));
            if let Some(title) = title {
                change.edits.push(Edit::Rename(title.clone()));
            }
            if let Some(state) = &self.host_state {
                change.edits.push(Edit::HostState(state.to_string()));
            }
            change.edits.push(Edit::Publish);
        }
        change
    }

    fn edit(&self, edit: Edit) -> Result<()> {
        let mut change = self.change();
        change.edits.push(edit);
        change.commit(&self.store).map(drop)
    }

    /// Commits `change`, which has added items to `node`, and makes that the active leaf.
    fn commit(&mut self, mut change: Change, node: NodeRow, prompts: Vec<String>, at: Millis) -> Result<()> {
        let leaf = node.head.id;
        let last_item = node.items.last();
        change.nodes.push(node);
        change.edits.push(Edit::Append { leaf, last_item, prompts, at });
        self.state = State::Saved { key: change.commit(&self.store)?, leaf, last_item };
        Ok(())
    }

    fn last_item(&self) -> u32 {
        if let State::Saved { last_item, .. } = self.state { last_item } else { 0 }
    }

    /// A node under the active leaf that holds the next item.
    fn next_node(&self, kind: NodeKind) -> NodeRow {
        let parent = if let State::Saved { leaf, .. } = self.state { Some(leaf) } else { None };
        let id = NodeId(self.last_item() + 1);
        let head = NodeHead { id, uid: Uid::random(), parent, kind, outcome: None, is_split: false };
        NodeRow { head, items: Numbers::one(id.0) }
    }

    /// The facts for the last item of `node`.
    fn item_facts(&self, node: &NodeRow, role: Role) -> ItemFacts {
        let mut provenance = self.provenance.for_role(role);
        provenance.branch = provenance.branch.or_else(|| self.branch.clone());
        ItemFacts::new(node.items.last(), node.head.uid.then(node.items.len() - 1), provenance)
    }
}

impl fmt::Debug for SessionWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SessionWriter").field("id", &self.id).finish_non_exhaustive()
    }
}
