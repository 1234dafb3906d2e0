//! Step 4 of an import: building one session from the messages that an importer in `formats` has decoded.
//!
//! The importer gets a [`Draft`] from the `sink`, and gives it the session as the transcript now has it,
//! either from the start or from a [`Checkpoint`]. The draft groups the messages into turns and pairs calls
//! with results. The store's merge works out what is new.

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
use crate::model::usage::{Usage, UsageDetails, UsageRecord};
use crate::store::{Ending, Incoming, JoinPoint, Merge, Origin, Position, Slot, Written};
use crate::sys::paths;

/// One session while it is being imported.
pub(crate) struct Draft<'a> {
    pub(crate) merge: Merge<'a>,
    workspace: PathBuf,
    /// The agent whose session this is, and the version of its importer.
    source: String,
    importer_version: u32,
    /// The session's title, and the item that the next item will follow.
    pub(crate) ending: Ending,
    /// The provenance that the next items get.
    pub(crate) provenance: Provenance,
    pub(crate) origin: Option<Origin>,
    /// The files that are kept together with the transcript.
    pub(crate) side_files: Vec<PathBuf>,
    pub(crate) unknown: UnknownKinds,
    /// How many of the session's records or rows could not be read.
    pub(crate) unreadable: u64,
    /// If the transcript comes from a handoff, the time of every record that raw wrote into it.
    handed_at: Option<Millis>,
    /// Set if the transcript comes from a handoff, and is merged into the original session. The inner value is
    /// the last item that was handed over, if the merge has loaded that item.
    join_point: Option<Option<Slot>>,
    /// The checkpoint at which this read resumed. `None` if it began at the start.
    resumed: Option<Checkpoint>,
    /// The next item starts a turn.
    opens_turn: bool,
    /// Only notices have come so far, so the first prompt joins their turn.
    is_preamble: bool,
    /// The id that the source gives the current record.
    source_id: Option<String>,
    /// The time of the current record.
    time: Option<Timestamp>,
    /// `time` is a guess, so items that are already saved keep the time that they have.
    is_undated: bool,
    /// Reasoning that will be attached to the model's next message.
    reasoning: Vec<Reasoning>,
    /// The tool name of each call that has no result yet.
    calls: Pairing<String>,
    /// Where each result is, by the hash of its call's id.
    results: FxHashMap<Uid, RecallId>,
    /// How many of this turn's calls have no result yet.
    open_calls: usize,
    /// The message, and its time, that an earlier import may have saved in place of the next item.
    formerly: Option<(Message, Option<Timestamp>)>,
}

/// The state of a draft between two records. It is saved in a bookmark, so that a later import can resume
/// there.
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
        importer_version: u32,
        start: &SessionStart,
        join_point: Option<JoinPoint>,
    ) -> Self {
        let source = start.session.source.as_deref().unwrap_or("raw");
        let provenance = Provenance::of_agent(source);
        Self {
            join_point: join_point.map(|join_point| merge.join(join_point)),
            handed_at: start.handoff.map(|handoff| handoff.at),
            merge,
            workspace: start.session.workspace.path.clone(),
            source: source.to_owned(),
            importer_version,
            ending: Ending::default(),
            provenance,
            origin: None,
            side_files: Vec::new(),
            unknown: UnknownKinds::default(),
            unreadable: 0,
            is_undated: false,
            resumed: None,
            open_calls: 0,
            formerly: None,
            opens_turn: true,
            is_preamble: true,
            source_id: None,
            time: None,
            reasoning: Vec::new(),
            calls: Pairing::default(),
            results: FxHashMap::default(),
        }
    }

    /// The state to resume from. `None` in the middle of a response, or while a call of this turn has no
    /// result.
    pub(crate) fn checkpoint(&self) -> Option<Checkpoint> {
        if self.open_calls > 0 || !self.reasoning.is_empty() {
            return None;
        }
        let leaf = self.leaf()?;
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

    pub(crate) fn resume(&mut self, checkpoint: &Checkpoint) -> SourceResult {
        self.ending.leaf = Some(self.merge.resume(checkpoint.position).ok_or(SourceError::NeedsEarlier)?);
        self.provenance = checkpoint.provenance.clone();
        self.time = checkpoint.time;
        self.ending.revisions = checkpoint.revisions;
        self.opens_turn = checkpoint.opens_turn;
        self.is_preamble = checkpoint.is_preamble;
        self.resumed = Some(checkpoint.clone());
        Ok(())
    }

    /// If this read has resumed, the time of the last record before the checkpoint.
    pub(crate) fn resumed_at(&self) -> Option<Timestamp> {
        self.resumed.as_ref()?.time
    }

    /// Call this when a record refers to something that this read has not seen.
    ///
    /// If the read resumed at a checkpoint, this fails with `NeedsEarlier`, and `Sink::log` runs the importer
    /// again from further back. If the read began at the start, this succeeds, and the caller must do without
    /// the missing record.
    pub(crate) fn reread_if_resumed(&self) -> SourceResult {
        if self.resumed.is_some() { Err(SourceError::NeedsEarlier) } else { Ok(()) }
    }

    /// Sets the id and time of the record that the next items come from. With no `time`, the previous time
    /// stays.
    pub(crate) fn at(&mut self, source_id: Option<&str>, time: Option<Timestamp>) {
        self.source_id = source_id.and_then(parts::non_empty);
        self.set_time(time);
    }

    pub(crate) fn set_time(&mut self, time: Option<Timestamp>) {
        self.time = time.or(self.time);
    }

    /// Sets the time for a source whose messages have none. Only new items get this time.
    pub(crate) fn guess_time(&mut self, time: Option<Timestamp>) {
        self.is_undated = true;
        self.set_time(time);
    }

    pub(crate) fn time(&self) -> Option<Timestamp> {
        self.time
    }

    /// Sets the provider and model of the answers that follow. An empty name means unknown.
    pub(crate) fn set_model(&mut self, provider: &str, model: &str) {
        self.provenance.provider = parts::non_empty(provider);
        self.provenance.model = parts::non_empty(model);
    }

    pub(crate) fn leaf(&self) -> Option<Slot> {
        self.ending.leaf
    }

    /// Makes the next item follow `leaf`, in the same turn.
    pub(crate) fn go_to(&mut self, leaf: Option<Slot>) -> SourceResult {
        self.flush_reasoning()?;
        self.reasoning.clear();
        self.ending.leaf = leaf;
        self.opens_turn = false;
        self.is_preamble = leaf.is_none();
        Ok(())
    }

    /// Makes the next item start a turn after `leaf`.
    pub(crate) fn branch(&mut self, leaf: Option<Slot>) -> SourceResult {
        self.go_to(leaf)?;
        self.opens_turn = true;
        Ok(())
    }

    /// Call this before a prompt. Makes the next item start a turn, unless only notices have come so far.
    ///
    /// Returns the item that the prompt's turn follows, which is where a rewind to this prompt goes back to.
    pub(crate) fn begin_turn(&mut self) -> SourceResult<Option<Slot>> {
        self.open_calls = 0;
        if self.is_preamble {
            return Ok(None);
        }
        self.end_turn()?;
        Ok(self.leaf())
    }

    /// Makes the next item start a turn after the current leaf.
    pub(crate) fn end_turn(&mut self) -> SourceResult {
        self.flush_reasoning()?;
        self.branch(self.leaf())
    }

    /// Keeps `reasoning` for the model's next message.
    pub(crate) fn add_reasoning(&mut self, reasoning: Option<Reasoning>) {
        self.reasoning.extend(reasoning);
    }

    /// Adds a message, unless it is blank.
    pub(crate) fn push(&mut self, message: Message) -> SourceResult {
        self.push_as(message, false)
    }

    /// Adds `message`. If an earlier import saved the same record as `former`, the message replaces that
    /// item.
    ///
    /// `at` is the time of `former`, if it differs from the current time.
    pub(crate) fn push_instead_of(
        &mut self,
        message: Message,
        former: Message,
        at: Option<Timestamp>,
    ) -> SourceResult {
        self.formerly = Some((former, at));
        self.push(message)?;
        self.formerly = None;
        Ok(())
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

    /// Adds a result of which the transcript has only a `part`. `whole` is the full output, if its file still
    /// exists.
    ///
    /// The store keeps the full output, whichever of the two it is given first.
    pub(crate) fn push_abridged(&mut self, part: Message, whole: Option<Vec<u8>>) -> SourceResult {
        match whole {
            Some(whole) => {
                self.push_instead_of(Message { content: whole.into(), ..part.clone() }, part, None)
            }
            None => self.push_as(part, true),
        }
    }

    fn push_as(&mut self, mut message: Message, is_abridged: bool) -> SourceResult {
        let carries_reasoning = message.role == Role::AssistantAborted && self.has_pending_reasoning();
        if parts::is_blank(&message) && !carries_reasoning {
            return Ok(());
        }
        if message.role.is_from_model() {
            message.reasoning.append(&mut self.reasoning);
        }
        self.is_preamble &= message.role == Role::Notice;

        let tool = self.calls.follow(&message, message.tool().unwrap_or_default().to_owned());
        match (message.role, &tool) {
            (Role::ToolCall, _) => self.open_calls += 1,
            (_, Some(_)) => self.open_calls = self.open_calls.saturating_sub(1),
            (role, None) if role.is_result() && self.was_owed_a_result() => self.reread_if_resumed()?,
            _ => {}
        }
        let mut answered_call = None;
        if message.role.is_result()
            && let Some(call) = &mut message.call
        {
            // Few formats repeat the tool's name in the result.
            if let Some(tool) = tool {
                call.tool = tool;
            }
            answered_call = Some(Uid::of_names(&[&call.id]));
        }
        let item = self.add(message, None, is_abridged)?;
        if let (Some(call), Some(item)) = (answered_call, item) {
            self.results.insert(call, self.merge.recall_id(item));
        }
        Ok(())
    }

    pub(crate) fn is_waiting_for(&self, call_id: &str) -> bool {
        self.calls.is_waiting(call_id)
    }

    /// Adds a result unless its call already has one. This is for sources that repeat results.
    pub(crate) fn add_result_once(&mut self, result: Message) -> SourceResult {
        let id = result.call.as_ref().map_or("", |call| &call.id);
        if self.is_waiting_for(id) {
            self.push(result)
        } else if self.was_owed_a_result() && self.recall_id(id).is_none() {
            self.reread_if_resumed()
        } else {
            Ok(())
        }
    }

    pub(crate) fn recall_id(&self, call_id: &str) -> Option<RecallId> {
        self.results.get(&Uid::of_names(&[call_id])).copied()
    }

    /// Adds a compaction. `context` is what the model is sent from here on. If it is empty, the summary alone
    /// is sent.
    pub(crate) fn compact(&mut self, summary: &str, mut context: Vec<Message>) -> SourceResult {
        let summary = if summary.trim().is_empty() { "Earlier messages were compacted." } else { summary };
        if context.is_empty() {
            context.push(Message::new(Role::Compaction, summary));
        }
        for result in context.iter_mut().filter(|message| message.role.is_result()) {
            result.recall_id = result.call.as_ref().and_then(|call| self.recall_id(&call.id));
            if result.recall_id.is_none() {
                self.reread_if_resumed()?;
            }
        }
        self.end_turn()?;
        self.add(Message::new(Role::Compaction, summary), Some(context), false)?;
        self.end_turn()
    }

    /// Enters a request in the ledger. `uid` must be the same in every transcript that repeats it.
    pub(crate) fn record_usage(&mut self, uid: Uid, model: &str, usage: Usage, details: UsageDetails) {
        if self.is_handed() {
            return;
        }
        self.merge.record_usage(UsageRecord {
            uid,
            workspace: self.workspace.clone(),
            source: self.source.clone(),
            model: if model.is_empty() { "unknown" } else { model }.to_owned(),
            usage,
            created_at: self.time.unwrap_or_default(),
            details: UsageDetails { importer_version: self.importer_version, ..details },
        });
    }

    /// Saves the `wanted` files under `folder` as attachments, named `prefix/name`.
    pub(crate) fn attach_folder(
        &mut self,
        folder: &Path,
        prefix: &str,
        wanted: impl Fn(&str, &Path) -> bool,
    ) -> SourceResult {
        for file in file::files_under(folder) {
            let name = paths::with_slashes(file.path().strip_prefix(folder).unwrap_or(file.path()));
            if wanted(&name, file.path())
                && let Some(bytes) = documents::read_side_file(file.path())
            {
                self.merge.attach(&format!("{prefix}/{name}"), bytes.into())?;
            }
        }
        Ok(())
    }

    /// Keeps the file at `path`, or the files under it, together with the transcript. They need not exist.
    pub(crate) fn keep_side_files(&mut self, path: &Path) {
        self.side_files.extend(file::files_under(path).map(walkdir::DirEntry::into_path));
    }

    pub(crate) fn finish(self) -> Result<Written> {
        self.merge.finish(self.ending, self.origin)
    }

    /// Whether a call from before the checkpoint had no result when the checkpoint was taken.
    fn was_owed_a_result(&self) -> bool {
        self.resumed.as_ref().is_some_and(|checkpoint| checkpoint.is_owed_a_result)
    }

    /// Saves reasoning that no message has followed, as an aborted answer.
    fn flush_reasoning(&mut self) -> SourceResult {
        if self.has_pending_reasoning() {
            self.push(Message::new(Role::AssistantAborted, ""))
        } else {
            Ok(())
        }
    }

    fn has_pending_reasoning(&self) -> bool {
        parts::is_readable(&self.reasoning)
    }

    /// Whether raw itself wrote the current record, in a handoff.
    fn is_handed(&self) -> bool {
        self.handed_at.is_some() && self.time.map(Millis::from) == self.handed_at
    }

    /// Gives an item to the merge, and makes it the leaf. Returns `None` for a record that raw wrote in a
    /// handoff, because the original session already has that item.
    fn add(
        &mut self,
        message: Message,
        context: Option<Vec<Message>>,
        is_abridged: bool,
    ) -> SourceResult<Option<Slot>> {
        if let Some(join_point) = self.join_point {
            let leaf = self.leaf().or(join_point).ok_or(SourceError::NeedsEarlier)?;
            self.ending.leaf = Some(leaf);
            if self.is_handed() {
                if self.merge.is_join_point(leaf) {
                    self.opens_turn = true;
                    self.is_preamble = true;
                }
                self.formerly = None;
                return Ok(None);
            }
        }
        let saved_time = if self.is_undated { self.merge.time_of(&message, self.leaf())? } else { None };
        let millis = |time: Option<Timestamp>| time.or(self.time).unwrap_or_default().into();
        let item = self.merge.add(Incoming {
            formerly: self.formerly.take().map(|(message, time)| (message, millis(time))),
            message,
            created_at: saved_time.unwrap_or(millis(None)),
            parent: self.ending.leaf,
            opens_turn: std::mem::take(&mut self.opens_turn),
            source_id: self.source_id.clone(),
            provenance: self.provenance.clone(),
            context,
            is_abridged,
        })?;
        self.ending.leaf = Some(item);
        Ok(Some(item))
    }
}

impl Checkpoint {
    pub(crate) fn position(&self) -> Position {
        self.position
    }
}
