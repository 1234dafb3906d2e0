//! One session as an importer writes it, a record at a time.
//!
//! An importer gives the session as the source now has it, whole or from a [`Checkpoint`] on. The store works out
//! what is new.

pub(super) mod blocks;
pub(super) mod graph;
pub(super) mod parts;
mod shortcuts;
pub(super) mod start;
pub(super) mod tree;

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use self::start::SessionStart;
use super::error::{SourceError, SourceResult};
use super::report::UnknownKinds;
use super::source::{documents, file};
use crate::model::error::Result;
use crate::model::id::RecallId;
use crate::model::identity::Uid;
use crate::model::message::{Message, Reasoning, Role};
use crate::model::pairing::Pairing;
use crate::model::provenance::Provenance;
use crate::model::time::Millis;
use crate::model::usage::{Usage, UsageRecord};
use crate::store::{Ending, Incoming, JoinPoint, Merge, Origin, Position, Slot, Written};

pub(crate) struct Draft<'a> {
    pub(crate) merge: Merge<'a>,
    workspace: PathBuf,
    /// Its title, and the item that the next one follows.
    pub(crate) ending: Ending,
    /// That of the items from here on.
    pub(crate) provenance: Provenance,
    pub(crate) origin: Option<Origin>,
    pub(crate) unknown: UnknownKinds,
    /// How many of its rows could not be read.
    pub(crate) unreadable: u64,
    /// The time of the records that raw wrote, if it handed this session over.
    handed_at: Option<Millis>,
    /// Those records are in the original that this joins, where the last is this item, if it has been read.
    joint: Option<Option<Slot>>,
    /// Where it went on from, if not from the start.
    resumed: Option<Checkpoint>,
    opens_turn: bool,
    /// Nothing but injected text has come yet, so the first prompt needs no turn of its own.
    is_preamble: bool,
    /// The current record's id and time.
    source_id: Option<String>,
    time: Option<Timestamp>,
    /// That time is a guess, which holds only for what is new.
    is_undated: bool,
    /// It waits for the message that it leads to.
    reasoning: Vec<Reasoning>,
    /// The tool of each call that has no result yet, and where each result is.
    calls: Pairing<String>,
    results: FxHashMap<Uid, RecallId>,
    /// How many of this turn's calls have no result yet.
    open_calls: usize,
    /// What an earlier read may have saved in place of the next item.
    formerly: Option<(Message, Option<Timestamp>)>,
}

/// All that a draft must know to go on between two records.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    position: Position,
    provenance: Provenance,
    time: Option<Timestamp>,
    revisions: u32,
    opens_turn: bool,
    is_preamble: bool,
    /// Some call of an earlier turn has no result.
    is_owed_a_result: bool,
}

impl<'a> Draft<'a> {
    pub(crate) fn new(
        mut merge: Merge<'a>,
        agent: &str,
        start: &SessionStart,
        joint: Option<JoinPoint>,
    ) -> Self {
        let (ending, source_id, time, reasoning, calls, results) = Default::default();
        let provenance = Provenance::of_agent(agent);
        Self {
            joint: joint.map(|joint| merge.join(joint)),
            handed_at: start.handoff.map(|handoff| handoff.at),
            merge,
            workspace: start.session.workspace.path.clone(),
            ending,
            provenance,
            origin: None,
            unknown: UnknownKinds::default(),
            unreadable: 0,
            is_undated: false,
            resumed: None,
            open_calls: 0,
            formerly: None,
            opens_turn: true,
            is_preamble: true,
            source_id,
            time,
            reasoning,
            calls,
            results,
        }
    }

    /// `None` in the middle of a response, or while a result is due.
    pub(crate) fn pause(&self) -> Option<Checkpoint> {
        let leaf = self.leaf().filter(|_| self.open_calls == 0 && self.reasoning.is_empty())?;
        Some(Checkpoint {
            position: self.merge.position(leaf),
            provenance: self.provenance.clone(),
            time: self.time,
            revisions: self.ending.revisions,
            opens_turn: self.opens_turn,
            is_preamble: self.is_preamble,
            is_owed_a_result: !self.calls.is_empty() || self.was_owed_a_result(),
        })
    }

    pub(crate) fn resume(&mut self, pause: &Checkpoint) -> SourceResult {
        self.ending.leaf = Some(self.merge.resume(pause.position).ok_or(SourceError::NeedsEarlier)?);
        self.provenance = pause.provenance.clone();
        self.time = pause.time;
        self.ending.revisions = pause.revisions;
        self.opens_turn = pause.opens_turn;
        self.is_preamble = pause.is_preamble;
        self.resumed = Some(pause.clone());
        Ok(())
    }

    /// The time of the last record before the pause that it went on from.
    pub(crate) fn resumed_at(&self) -> Option<Timestamp> {
        self.resumed.as_ref()?.time
    }

    /// Says that a record refers to something unseen. Unless this read began at the start, it must begin earlier.
    pub(crate) fn reach_back(&self) -> SourceResult {
        if self.resumed.is_some() { Err(SourceError::NeedsEarlier) } else { Ok(()) }
    }

    /// Moves on to a record. One with no time takes that of the one before.
    pub(crate) fn at(&mut self, source_id: Option<&str>, time: Option<Timestamp>) {
        self.source_id = source_id.and_then(parts::name);
        self.set_time(time);
    }

    pub(crate) fn set_time(&mut self, time: Option<Timestamp>) {
        self.time = time.or(self.time);
    }

    /// For a source whose messages have no times. Those that are new take this one, and the others keep theirs.
    pub(crate) fn guess_time(&mut self, time: Option<Timestamp>) {
        self.is_undated = true;
        self.set_time(time);
    }

    pub(crate) fn time(&self) -> Option<Timestamp> {
        self.time
    }

    /// Names the model of the answers that follow, as far as the source does.
    pub(crate) fn set_model(&mut self, provider: &str, model: &str) {
        self.provenance.provider = parts::name(provider);
        self.provenance.model = parts::name(model);
    }

    pub(crate) fn leaf(&self) -> Option<Slot> {
        self.ending.leaf
    }

    /// Makes the next item follow `leaf`, in the same turn.
    pub(crate) fn go_to(&mut self, leaf: Option<Slot>) -> SourceResult {
        self.keep_thought()?;
        self.reasoning.clear();
        self.ending.leaf = leaf;
        self.opens_turn = false;
        self.is_preamble = leaf.is_none();
        Ok(())
    }

    /// Makes the next item start a turn after `leaf`.
    pub(crate) fn branch(&mut self, leaf: Option<Slot>) -> SourceResult {
        self.go_to(leaf).map(|()| self.opens_turn = true)
    }

    /// Makes the next item start a turn, and returns the item that the turn follows.
    pub(crate) fn begin_turn(&mut self) -> SourceResult<Option<Slot>> {
        self.open_calls = 0;
        if self.is_preamble {
            return Ok(None);
        }
        self.end_turn().map(|()| self.leaf())
    }

    /// Makes the next item start a turn after the last.
    pub(crate) fn end_turn(&mut self) -> SourceResult {
        self.keep_thought()?;
        self.branch(self.leaf())
    }

    pub(crate) fn think(&mut self, reasoning: Option<Reasoning>) {
        self.reasoning.extend(reasoning);
    }

    /// Adds a message, unless it is blank.
    pub(crate) fn push(&mut self, message: Message) -> SourceResult {
        self.push_as(message, false)
    }

    /// Adds a message in place of what an earlier read may have made of its record, at that time or the same.
    pub(crate) fn push_instead_of(
        &mut self,
        message: Message,
        former: Message,
        at: Option<Timestamp>,
    ) -> SourceResult {
        self.formerly = Some((former, at));
        self.push(message).inspect(|()| self.formerly = None)
    }

    /// Adds a prompt whose first `injected` bytes were put there by the agent. They become a notice.
    pub(crate) fn push_prompt(&mut self, whole: Message, injected: usize) -> SourceResult {
        if injected == 0 {
            return self.push(whole);
        }
        let (before, typed) = parts::text_of(&whole).split_at(injected);
        if typed.trim().is_empty() {
            return self.push(Message { role: Role::Notice, ..whole });
        }
        self.push(Message::new(Role::Notice, before.trim()))?;
        self.push_instead_of(Message { content: typed.trim().into(), ..whole.clone() }, whole, None)
    }

    /// Adds a result of which the transcript has only a part. Its `whole` is in a file, unless that is gone.
    ///
    /// The store keeps the whole one, whichever of the two comes first.
    pub(crate) fn push_abridged(&mut self, part: Message, whole: Option<Vec<u8>>) -> SourceResult {
        match whole {
            Some(whole) => {
                self.push_instead_of(Message { content: whole.into(), ..part.clone() }, part, None)
            }
            None => self.push_as(part, true),
        }
    }

    fn push_as(&mut self, mut message: Message, is_abridged: bool) -> SourceResult {
        let carries_thought = message.role == Role::AssistantAborted && self.has_thought();
        if parts::is_blank(&message) && !carries_thought {
            return Ok(());
        }
        if message.role.is_models() {
            message.reasoning.append(&mut self.reasoning);
        }
        self.is_preamble &= message.role == Role::Notice;

        let tool = self.calls.follow(&message, message.tool().unwrap_or_default().to_owned());
        match (message.role, &tool) {
            (Role::ToolCall, _) => self.open_calls += 1,
            (_, Some(_)) => self.open_calls = self.open_calls.saturating_sub(1),
            (role, None) if role.is_result() && self.was_owed_a_result() => self.reach_back()?,
            _ => {}
        }
        let answered = message.call.as_mut().filter(|_| message.role.is_result()).map(|call| {
            call.tool = tool.unwrap_or(std::mem::take(&mut call.tool));
            Uid::of_names(&[&call.id])
        });
        let item = self.add(message, None, is_abridged)?;
        self.results.extend(answered.zip(item.map(|item| self.merge.recall_id(item))));
        Ok(())
    }

    pub(crate) fn is_waiting_for(&self, call_id: &str) -> bool {
        self.calls.is_waiting(call_id)
    }

    /// Adds a result that the source may have given before, unless its call has one.
    pub(crate) fn answer_once(&mut self, result: Message) -> SourceResult {
        let id = result.call.as_ref().map_or("", |call| &call.id);
        if self.is_waiting_for(id) {
            self.push(result)
        } else if self.was_owed_a_result() && self.recall_id(id).is_none() {
            self.reach_back()
        } else {
            Ok(())
        }
    }

    pub(crate) fn recall_id(&self, call_id: &str) -> Option<RecallId> {
        self.results.get(&Uid::of_names(&[call_id])).copied()
    }

    /// Adds a compaction. With no `context`, the summary is all of it.
    pub(crate) fn compact(&mut self, summary: &str, mut context: Vec<Message>) -> SourceResult {
        let summary = if summary.trim().is_empty() { "Earlier messages were compacted." } else { summary };
        if context.is_empty() {
            context.push(Message::new(Role::Compaction, summary));
        }
        for result in context.iter_mut().filter(|message| message.role.is_result()) {
            result.recall_id = result.call.as_ref().and_then(|call| self.recall_id(&call.id));
            result.recall_id.map_or_else(|| self.reach_back(), |_| Ok(()))?;
        }
        self.end_turn()?;
        self.add(Message::new(Role::Compaction, summary), Some(context), false)?;
        self.end_turn()
    }

    /// Enters a request in the ledger. `uid` must be the same in every transcript that repeats it.
    pub(crate) fn record_usage(&mut self, uid: Uid, model: &str, usage: Usage) {
        if self.is_handed() {
            return;
        }
        let workspace = self.workspace.clone();
        let created_at = self.time.unwrap_or_default();
        let model = if model.is_empty() { "unknown" } else { model }.to_owned();
        self.merge.record_usage(UsageRecord { uid, workspace, model, usage, created_at });
    }

    /// Attaches the files under `folder` that are `wanted`, as `prefix/name`.
    pub(crate) fn attach_folder(
        &mut self,
        folder: &Path,
        prefix: &str,
        wanted: impl Fn(&str, &Path) -> bool,
    ) -> SourceResult {
        for file in file::files_under(folder) {
            let name = file.path().strip_prefix(folder).unwrap_or(file.path()).to_string_lossy();
            if let Some(bytes) = wanted(&name, file.path()).then(|| documents::sidecar(file.path())).flatten()
            {
                self.merge.attach(&format!("{prefix}/{name}"), bytes.into())?;
            }
        }
        Ok(())
    }

    pub(crate) fn finish(self) -> Result<Written> {
        self.merge.finish(self.ending, self.origin)
    }

    fn was_owed_a_result(&self) -> bool {
        self.resumed.as_ref().is_some_and(|pause| pause.is_owed_a_result)
    }

    /// Reasoning that led to nothing becomes an answer that was cut off.
    fn keep_thought(&mut self) -> SourceResult {
        if self.has_thought() { self.push(Message::new(Role::AssistantAborted, "")) } else { Ok(()) }
    }

    fn has_thought(&self) -> bool {
        parts::is_readable(&self.reasoning)
    }

    fn is_handed(&self) -> bool {
        self.handed_at.is_some() && self.time.map(Millis::from) == self.handed_at
    }

    /// `None` for an item that the original has.
    fn add(
        &mut self,
        message: Message,
        context: Option<Vec<Message>>,
        is_abridged: bool,
    ) -> SourceResult<Option<Slot>> {
        if let Some(joint) = self.joint {
            let leaf = *self.ending.leaf.insert(self.leaf().or(joint).ok_or(SourceError::NeedsEarlier)?);
            if self.is_handed() {
                if self.merge.is_joint(leaf) {
                    self.opens_turn = true;
                    self.is_preamble = true;
                }
                self.formerly = None;
                return Ok(None);
            }
        }
        let known = if self.is_undated { self.merge.time_of(&message, self.leaf())? } else { None };
        let millis = |time: Option<Timestamp>| time.or(self.time).unwrap_or_default().into();
        let item = self.merge.add(Incoming {
            formerly: self.formerly.take().map(|(message, time)| (message, millis(time))),
            message,
            created_at: known.unwrap_or(millis(None)),
            parent: self.ending.leaf,
            opens_turn: std::mem::take(&mut self.opens_turn),
            source_id: self.source_id.clone(),
            provenance: self.provenance.clone(),
            context,
            is_abridged,
        })?;
        Ok(Some(*self.ending.leaf.insert(item)))
    }
}

impl Checkpoint {
    pub(crate) fn position(&self) -> Position {
        self.position
    }
}
