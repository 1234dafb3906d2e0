//! Reading the records of one Claude Code session into a draft, in file order.

use std::collections::HashSet;
use std::hash::BuildHasher;
use std::path::Path;

use jiff::Timestamp;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::content::{self, OTHER_RECORDS, UserBlock};
use super::queue::Queue;
use super::{Summaries, note_summary};
use crate::import::draft::Draft;
use crate::import::draft::parts::{self, list, text};
use crate::import::error::SourceResult;
use crate::import::source::lines::LineSource;
use crate::import::source::{documents, file};
use crate::model::git_mentions::PULL_REQUEST_NOTICE;
use crate::model::id::SessionId;
use crate::model::identity::Uid;
use crate::model::message::{Message, Role};
use crate::model::usage::UsageDetails;
use crate::store::Slot;
use crate::sys::files;

/// How many of the latest records a bookmark remembers. A prompt whose parent is among them is not a rewind, so
/// nothing before the bookmark has to be read.
const RECENT_RECORDS: usize = 6;
/// The offset of a record that cannot be read from the file again.
pub(super) const NO_OFFSET: u64 = u64::MAX;

/// What the reader saves in a bookmark.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct State {
    /// The latest records, back to the last prompt at most.
    recent: Vec<Uid>,
    compactions: u32,
    title: TitleKind,
    has_command: bool,
    /// When the folder of long outputs was last listed, in Unix seconds.
    outputs_listed_at: i64,
    /// The address in the last `pr-link` record. Claude Code writes that record again and again.
    #[serde(default)]
    pull_request: Option<Uid>,
}

/// Where a title comes from, in rising rank. A later title replaces one of the same or a lower rank.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
enum TitleKind {
    #[default]
    Summary,
    Generated,
    Typed,
}

/// Where a transcript is.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub(super) lines: LineSource<'a>,
    /// The id in the file's name, if it has one.
    pub(super) session: Option<SessionId>,
    /// The folder of its long outputs.
    pub(super) outputs: Option<&'a Path>,
}

pub(super) struct Reader<'a> {
    place: Place<'a>,
    summaries: &'a mut Summaries,
    state: State,
    /// The state at the bookmark from which this read started.
    earlier: State,
    queue: Queue,
    /// The names of the long outputs that a result has referred to.
    used_outputs: HashSet<String>,
    /// For each record, its offset in the file and the draft's leaf just after it.
    seen: FxHashMap<Uid, (u64, Option<Slot>)>,
    /// For each record that a prompt followed, the item that the prompt's turn followed.
    turn_bases: FxHashMap<Uid, Option<Slot>>,
    /// For the hash of each message and its time, how many compactions had come before it was first seen.
    first_seen: FxHashMap<u64, u32>,
    /// The record that announced the compaction whose summary comes next.
    boundary: Value,
}

impl<'a> Reader<'a> {
    pub(super) fn new(place: Place<'a>, summaries: &'a mut Summaries, earlier: State) -> Self {
        let state = State { outputs_listed_at: Timestamp::now().as_second(), ..earlier.clone() };
        Self {
            place,
            summaries,
            state,
            earlier,
            queue: Queue::default(),
            used_outputs: HashSet::new(),
            seen: FxHashMap::default(),
            turn_bases: FxHashMap::default(),
            first_seen: FxHashMap::default(),
            boundary: Value::Null,
        }
    }

    /// The state for a bookmark. `None` while a prompt is queued or a compaction is half read.
    pub(super) fn state(&self) -> Option<State> {
        (self.queue.is_empty() && self.boundary.is_null()).then(|| self.state.clone())
    }

    pub(super) fn last_record(&self) -> Option<Uid> {
        self.state.recent.last().copied()
    }

    pub(super) fn take(&mut self, record: &Value, offset: u64, draft: &mut Draft) -> SourceResult {
        if !record["uuid"].is_string() && !record["message"].is_object() {
            return self.take_unlinked(record, draft);
        }
        let uid = record["uuid"].as_str().map_or(Uid(self.seen.len() as i64), |uuid| Uid::of_names(&[uuid]));
        if self.is_repeat(uid, record, draft)? {
            return Ok(());
        }
        if record["type"] == "assistant" {
            self.boundary = Value::Null;
            self.queue.before_answer(draft)?;
        }
        if let Some(title) = self.summaries.get(&uid).cloned() {
            self.retitle(TitleKind::Summary, &title.into(), draft);
        }
        draft.at(record["uuid"].as_str(), parts::time(&record["timestamp"]));
        if let Some(branch) = record["gitBranch"].as_str() {
            draft.provenance.branch = parts::non_empty(branch);
        }
        self.take_linked(record, draft)?;
        self.seen.insert(uid, (offset, draft.leaf()));
        self.state.recent.push(uid);
        self.state.recent.drain(..self.state.recent.len().saturating_sub(RECENT_RECORDS));
        Ok(())
    }

    /// Saves the long outputs that no result refers to as attachments.
    pub(super) fn attach_unused_outputs(&self, draft: &mut Draft) -> SourceResult {
        let is_new = |path: &Path| {
            path.metadata()
                .is_ok_and(|file| files::stamp(&file).changed_at.0 >= self.earlier.outputs_listed_at)
        };
        let Some(outputs) = self.place.outputs else { return Ok(()) };
        draft.attach_folder(outputs, "tool-results", |name, path| {
            !self.used_outputs.contains(name) && is_new(path)
        })
    }

    pub(super) fn finish(mut self, draft: &mut Draft) -> SourceResult {
        self.queue.keep_all(draft)
    }

    /// Reads a record that is part of the chain of parent links.
    fn take_linked(&mut self, record: &Value, draft: &mut Draft) -> SourceResult {
        let kind = text(&record["type"]);
        let subtype = text(&record["subtype"]);
        let attachment = &record["attachment"];
        let (notice, name) = match (kind, subtype) {
            ("user", _) if record["isCompactSummary"] == true => return self.compact(record, draft),
            ("user", _) => return self.take_user(content::blocks(record), record, draft),
            ("assistant", _) => return take_assistant(record, self.is_copy(record), draft),
            ("system", "local_command") if parts::opening_tag(text(&record["content"])).is_some() => {
                return self.take_user(parts::blocks(&record["content"]), &Value::Null, draft);
            }
            ("system", "local_command") => {
                (Some(Message::new(Role::Notice, text(&record["content"]))), subtype)
            }
            ("system", "voice_call_talk") => {
                return self.take_user(parts::blocks(&record["content"]), &Value::Null, draft);
            }
            ("system", _) => (content::of_system(record), subtype),
            ("attachment", _) if attachment["type"] == "queued_command" => {
                return self.take_user(parts::blocks(&attachment["prompt"]), attachment, draft);
            }
            ("attachment", _) => (content::of_attachment(attachment), text(&attachment["type"])),
            _ => return self.take_unlinked(record, draft),
        };
        if subtype == "compact_boundary" {
            self.boundary = record.clone();
        }
        match notice {
            Some(notice) => draft.push(notice)?,
            None => draft.unknown.add(&[kind, name]),
        }
        Ok(())
    }

    /// Reads a record that is outside the chain of parent links, such as a title or a queue operation.
    fn take_unlinked(&mut self, record: &Value, draft: &mut Draft) -> SourceResult {
        let kind = text(&record["type"]);
        let leaf = || Uid::of_names(&[text(&record["leafUuid"])]);
        if matches!(kind, "custom-title" | "ai-title") {
            draft.ending.revisions += 1;
        }
        match kind {
            "queue-operation" => self.queue.apply(record, draft)?,
            "pr-link" => self.link_pull_request(text(&record["prUrl"]), draft)?,
            "custom-title" => self.retitle(TitleKind::Typed, &record["customTitle"], draft),
            "ai-title" => self.retitle(TitleKind::Generated, &record["aiTitle"], draft),
            "summary" if self.seen.contains_key(&leaf()) => {
                self.retitle(TitleKind::Summary, &record["summary"], draft)
            }
            "summary" => {
                draft.reread_if_resumed()?;
                note_summary(self.summaries, record);
            }
            "last-prompt" if record["rewound"] == true => match self.seen.get(&leaf()) {
                Some(&(_, end @ Some(_))) => {
                    draft.branch(end)?;
                    draft.ending.revisions += 1;
                }
                _ => draft.reread_if_resumed()?,
            },
            _ if file::is_among(kind, OTHER_RECORDS) => {}
            _ => draft.unknown.add(&[kind]),
        }
        Ok(())
    }

    /// Whether a resumed or forked session has copied the record from another.
    fn is_copy(&self, record: &Value) -> bool {
        let is_of_another =
            |own: SessionId| text(&record["sessionId"]).parse().is_ok_and(|id: SessionId| id != own);
        record["forkedFrom"].is_object() || self.place.session.is_some_and(is_of_another)
    }

    fn link_pull_request(&mut self, url: &str, draft: &mut Draft) -> SourceResult {
        let uid = Uid::of_names(&[url]);
        // A link that comes before every message is one that a resumed session has copied.
        if url.is_empty() || draft.leaf().is_none() || self.state.pull_request.replace(uid) == Some(uid) {
            return Ok(());
        }
        draft.at(None, None);
        draft.push(Message::new(Role::Notice, format!("{PULL_REQUEST_NOTICE}{url}")))
    }

    fn retitle(&mut self, kind: TitleKind, title: &Value, draft: &mut Draft) {
        if let Some(title) = title.as_str()
            && kind >= self.state.title
        {
            self.state.title = kind;
            draft.ending.title = Some(title.to_owned());
        }
    }

    /// Whether a record repeats an earlier one.
    ///
    /// A record may simply be written twice. After a compaction, old messages may also come again, with new
    /// uuids and their original times.
    fn is_repeat(&mut self, uid: Uid, record: &Value, draft: &Draft) -> SourceResult<bool> {
        if self.seen.contains_key(&uid) || self.earlier.recent.contains(&uid) {
            return Ok(true);
        }
        let Some(block) = content::blocks(record).first().filter(|_| record["message"].is_object()) else {
            return Ok(false);
        };
        if let Some(resumed_at) = draft.resumed_at() {
            let has_compacted = self.state.compactions > self.earlier.compactions;
            let may_repeat_unread = parts::time(&record["timestamp"])
                .is_none_or(|time| time < resumed_at || time == resumed_at && has_compacted);
            if may_repeat_unread {
                draft.reread_if_resumed()?;
            }
        }
        let gist = block
            .as_str()
            .or(["id", "tool_use_id", "text", "thinking"].iter().find_map(|key| block[key].as_str()));
        let (Some(time), Some(gist)) = (record["timestamp"].as_str(), gist) else { return Ok(false) };
        let key = FxBuildHasher.hash_one((time, text(&record["type"]), gist));
        let compactions_then = *self.first_seen.entry(key).or_insert(self.state.compactions);
        Ok(compactions_then < self.state.compactions)
    }

    fn take_user(&mut self, blocks: &[Value], holder: &Value, draft: &mut Draft) -> SourceResult {
        let mut typed = Vec::new();
        let mut injected = Vec::new();
        let halves = Vec::from_iter(blocks.iter().map(|block| content::split_preface(block, holder)));
        for (block, halves) in blocks.iter().zip(&halves) {
            match (UserBlock::of(block, holder), halves) {
                (UserBlock::Result, _) => self.take_result(block, holder, draft)?,
                (UserBlock::Command(command), _) => self.take_command(command, draft)?,
                (UserBlock::Injected, Some([preface, prompt])) => {
                    injected.push(preface);
                    typed.push(prompt);
                }
                (UserBlock::Injected, None) => injected.push(block),
                (UserBlock::Typed, _) => typed.push(block),
            }
        }
        let prompt = parts::message(Role::User, typed.clone());
        let notice = parts::message(Role::Notice, injected);
        if prompt.content.is_empty() && prompt.images.is_empty() {
            return draft.push(notice);
        }

        let queued = self.queue.deliver(&prompt);
        if queued.is_none() && holder["type"] == "user" && !self.queue.is_empty() {
            self.queue.keep_all(draft)?;
            draft.at(holder["uuid"].as_str(), parts::time(&holder["timestamp"]));
        }
        self.begin_turn(holder, draft)?;
        let has_injected_text = !notice.content.is_empty();
        if halves.iter().any(Option::is_some) {
            // A store from release 0.2 has this block as one notice, so that item is replaced and not duplicated.
            let is_injected = |block: &&Value| matches!(UserBlock::of(block, holder), UserBlock::Injected);
            let unsplit = parts::message(Role::Notice, blocks.iter().filter(is_injected));
            draft.push_instead_of(notice, unsplit, None)?;
        } else {
            draft.push(notice)?;
        }
        for document in typed.into_iter().filter_map(content::document) {
            draft.push(document)?;
        }
        // An earlier import may have saved this prompt from the queue, or together with the injected text.
        match queued {
            Some(queued) => draft.push_instead_of(prompt, queued.message, queued.time),
            None if has_injected_text => {
                draft.push_instead_of(prompt, parts::message(Role::User, blocks), None)
            }
            None => draft.push(prompt),
        }
    }

    fn take_command(&mut self, command: String, draft: &mut Draft) -> SourceResult {
        let notice = Message::new(Role::Notice, command.as_str());
        let queued = self.queue.deliver(&notice);
        if !self.state.has_command {
            self.state.has_command = true;
            draft.ending.fallback_title = Some(command);
        }
        draft.begin_turn()?;
        match queued {
            Some(queued) => draft.push_instead_of(notice, queued.message, queued.time),
            None => draft.push(notice),
        }
    }

    /// Starts the turn of a prompt. A second prompt under the same parent is a rewind, and starts a branch.
    ///
    /// The parent links fork in other places too, but those forks are not branches of the conversation.
    fn begin_turn(&mut self, record: &Value, draft: &mut Draft) -> SourceResult {
        let Some(parent) = record.get("parentUuid").map(|parent| Uid::of_names(&[text(parent)])) else {
            return draft.begin_turn().map(drop);
        };
        self.state.recent.clear();
        if let Some(&base) = self.turn_bases.get(&parent) {
            return draft.branch(base);
        }
        if !self.seen.contains_key(&parent) && !self.earlier.recent.contains(&parent) {
            draft.reread_if_resumed()?;
        }
        self.turn_bases.insert(parent, draft.begin_turn()?);
        Ok(())
    }

    fn take_result(&mut self, block: &Value, record: &Value, draft: &mut Draft) -> SourceResult {
        let result = content::result(block);
        let spilled = &record["toolUseResult"]["persistedOutputPath"];
        let Some(path) = spilled.as_str() else { return draft.push(result) };
        self.used_outputs.insert(file::name_of(path.as_ref()).to_owned());
        draft.push_abridged(
            result,
            self.place.outputs.and_then(|outputs| documents::spilled_output(outputs, path)),
        )
    }

    fn compact(&mut self, record: &Value, draft: &mut Draft) -> SourceResult {
        let summary = content::whole(Role::Compaction, record);
        let boundary = self.boundary.take();
        let metadata = &boundary["compactMetadata"];
        let preserved = metadata.get("preservedMessages").unwrap_or(&metadata["preservedSegment"]);
        let mut context = self.kept(preserved, draft)?;
        if !context.is_empty() {
            let summary_comes_last =
                preserved["anchorUuid"].is_string() && preserved["anchorUuid"] == boundary["uuid"];
            let at = if summary_comes_last { context.len() } else { 0 };
            context.insert(at, Message::new(Role::Compaction, summary.content.clone()));
        }
        self.state.compactions += 1;
        draft.compact(parts::text_of(&summary), context)
    }

    /// The messages that a compaction keeps. `preserved` lists their records, or names the first and the
    /// last.
    fn kept(&self, preserved: &Value, draft: &Draft) -> SourceResult<Vec<Message>> {
        let named = list(&preserved["uuids"]);
        let mut offsets = FxHashSet::default();
        for uuid in
            named.iter().chain([&preserved["headUuid"], &preserved["tailUuid"]]).filter_map(Value::as_str)
        {
            match self.seen.get(&Uid::of_names(&[uuid])).filter(|(offset, _)| *offset != NO_OFFSET) {
                Some(&(offset, _)) => {
                    offsets.insert(offset);
                }
                None => draft.reread_if_resumed()?,
            }
        }
        let Some((&first, &last)) = offsets.iter().min().zip(offsets.iter().max()) else {
            return Ok(Vec::new());
        };
        let mut lines = self.place.lines.open_at(first)?;
        let mut messages = Vec::new();
        while let Some(record) = lines.next()?.filter(|_| lines.offset <= last) {
            let was_taken = || {
                self.seen
                    .get(&Uid::of_names(&[text(&record["uuid"])]))
                    .is_some_and(|seen| seen.0 == lines.offset)
            };
            if offsets.contains(&lines.offset) || named.is_empty() && was_taken() {
                messages.extend(content::as_context(&record));
            }
        }
        Ok(messages)
    }
}

fn take_assistant(record: &Value, is_copy: bool, draft: &mut Draft) -> SourceResult {
    let message = &record["message"];
    let is_synthetic = content::is_synthetic(record);
    // The format names no provider, and several providers serve the same models.
    draft.set_model("", if is_synthetic { "" } else { text(&message["model"]) });
    for block in content::blocks(record) {
        match (text(&block["type"]), content::of_assistant(block, record)) {
            ("thinking" | "redacted_thinking", _) => draft.add_reasoning(parts::reasoning(
                text(&block["thinking"]),
                &block["signature"],
                &block["data"],
            )),
            (_, Some(message)) => draft.push(message)?,
            (kind, None) => draft.unknown.add(&["assistant", kind]),
        }
    }
    for (uid, model, usage) in content::requests(record) {
        draft.record_usage(uid, model, usage, UsageDetails { is_copy, ..content::service(record) });
    }
    Ok(())
}
