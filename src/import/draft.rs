//! One session as an importer writes it, a record at a time.
//!
//! What is written for a record must depend only on the records before it. That is what lets a
//! file that has grown be read again from its start, with only its new items saved.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rustc_hash::FxHashMap;

use super::{parts, walk};
use crate::model::error::Result;
use crate::model::id::{RecallId, stable_hash};
use crate::model::message::{Message, Reasoning, Role};
use crate::model::pairing::Pairing;
use crate::model::turn::{NodeKind, Outcome};
use crate::model::usage::{Usage, UsageRecord};
use crate::store::{BulkSession, NodeDraft, Written};

pub(super) struct Draft<'a> {
    pub(super) session: BulkSession<'a>,
    workspace: PathBuf,
    /// The name that the source has for the session.
    pub(super) title: Option<String>,
    /// How many items it has been given.
    pub(super) items: u64,
    /// The uid of the node that the next item follows.
    leaf: Option<i64>,
    /// Whether that node takes more items.
    is_open: bool,
    /// Nothing but injected text has come yet, so the first prompt needs no node of its own.
    is_preamble: bool,
    /// The current record's uid, which a node that starts at it takes, and its time.
    record: i64,
    time: Option<Timestamp>,
    /// It waits for the message that it leads to.
    reasoning: Vec<Reasoning>,
    /// The tool of each call that has no result yet, and where each result is.
    calls: Pairing<String>,
    results: FxHashMap<i64, RecallId>,
}

impl<'a> Draft<'a> {
    pub(super) fn new(session: BulkSession<'a>, workspace: PathBuf) -> Self {
        let (title, leaf, time, reasoning, calls, results) = Default::default();
        Self {
            session,
            workspace,
            title,
            leaf,
            is_open: false,
            is_preamble: true,
            record: 0,
            items: 0,
            time,
            reasoning,
            calls,
            results,
        }
    }

    /// Moves on to a record. One with no time takes that of the one before.
    pub(super) fn at(&mut self, record: i64, time: Option<Timestamp>) {
        (self.record, self.time) = (record, time.or(self.time));
    }

    pub(super) fn leaf(&self) -> Option<i64> {
        self.leaf
    }

    /// Makes the next item start a node under `leaf`.
    pub(super) fn branch(&mut self, leaf: Option<i64>) -> Result<()> {
        if !self.reasoning.is_empty() {
            self.push(Message::new(Role::AssistantAborted, ""))?;
        }
        (self.leaf, self.is_open, self.is_preamble) = (leaf, false, leaf.is_none());
        Ok(())
    }

    /// Makes the next item start a turn, and returns the node that the turn follows.
    pub(super) fn begin_turn(&mut self) -> Result<Option<i64>> {
        if self.is_preamble {
            return Ok(None);
        }
        self.branch(self.leaf)?;
        Ok(self.leaf)
    }

    pub(super) fn think(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.reasoning.push(Reasoning::new(text));
        }
    }

    /// Adds a message, unless it is blank.
    pub(super) fn push(&mut self, mut message: Message) -> Result<()> {
        let is_models = matches!(message.role, Role::Assistant | Role::AssistantAborted | Role::ToolCall);
        let is_blank = message.content.inline().is_some_and(|bytes| bytes.trim_ascii().is_empty());
        let carries_thought = message.role == Role::AssistantAborted && !self.reasoning.is_empty();
        if is_blank
            && message.call.is_none()
            && message.images.is_empty()
            && message.reasoning.is_empty()
            && !carries_thought
        {
            return Ok(());
        }
        if is_models {
            message.reasoning.append(&mut self.reasoning);
        }
        if !self.is_open {
            self.open(NodeKind::Turn);
        }
        self.is_preamble &= message.role == Role::Notice;

        let (tool, mut answered) = (self.calls.answered_by(&message), None);
        match (&mut message.call, message.role) {
            (Some(call), Role::ToolCall) => self.calls.call(&call.id, call.tool.clone()),
            (Some(call), role) if role.is_result() => {
                call.tool = tool.unwrap_or(std::mem::take(&mut call.tool));
                answered = Some(parts::uid(&[&call.id]));
            }
            _ => {}
        }
        let recall_id = self.session.push(message, self.time.unwrap_or_default())?;
        self.results.extend(answered.map(|call| (call, recall_id)));
        self.items += 1;
        Ok(())
    }

    pub(super) fn is_waiting_for(&self, call_id: &str) -> bool {
        self.calls.is_waiting(call_id)
    }

    pub(super) fn recall_id(&self, call_id: &str) -> Option<RecallId> {
        self.results.get(&parts::uid(&[call_id])).copied()
    }

    /// Adds a compaction. With no `context`, the summary is all of it.
    pub(super) fn compact(&mut self, summary: &str, mut context: Vec<Message>) -> Result<()> {
        let summary = if summary.trim().is_empty() { "Earlier messages were compacted." } else { summary };
        if context.is_empty() {
            context.push(Message::new(Role::Compaction, summary));
        }
        for result in context.iter_mut().filter(|message| message.role.is_result()) {
            result.recall_id = result.call.as_ref().and_then(|call| self.recall_id(&call.id));
        }
        self.branch(self.leaf)?;
        // The record may have started a turn as well.
        self.record = !self.record;
        self.open(NodeKind::Compaction);
        (self.is_open, self.is_preamble) = (false, false);
        self.session.push_summary(
            Message::new(Role::Compaction, summary),
            self.time.unwrap_or_default(),
            context,
        )
    }

    /// Enters a request in the ledger. `uid` must be the same in every transcript that repeats it.
    pub(super) fn record_usage(&mut self, uid: i64, model: &str, usage: Usage) {
        let (workspace, created_at) = (self.workspace.clone(), self.time.unwrap_or_default());
        let model = if model.is_empty() { "unknown" } else { model }.to_owned();
        self.session.record(UsageRecord { uid, workspace, model, usage, created_at });
    }

    /// Attaches the files under `folder` that are `wanted`, as `prefix/name`.
    pub(super) fn attach_folder(
        &mut self,
        folder: &Path,
        prefix: &str,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<()> {
        for file in walk::files_under(folder) {
            let name = file.path().strip_prefix(folder).unwrap_or(file.path()).to_string_lossy();
            if let Some(bytes) = wanted(&name).then(|| parts::sidecar(file.path())).flatten() {
                self.session.attach(&format!("{prefix}/{name}"), bytes.into())?;
            }
        }
        Ok(())
    }

    /// Takes `leaf` as the active node, whatever came last.
    pub(super) fn set_leaf(&mut self, leaf: Option<i64>) {
        (self.leaf, self.is_open) = (leaf, false);
    }

    pub(super) fn finish(self) -> Result<Written> {
        self.session.finish(self.leaf, self.title.as_deref())
    }

    fn open(&mut self, kind: NodeKind) {
        let parent = self.leaf.replace(self.record);
        self.session.begin_node(NodeDraft {
            uid: self.record,
            parent,
            kind,
            outcome: Some(Outcome::Completed),
            id: None,
        });
        // One record can open several nodes, and each needs a uid of its own.
        (self.is_open, self.record) = (true, stable_hash(&[&self.record.to_le_bytes(), b"next"]));
    }
}
