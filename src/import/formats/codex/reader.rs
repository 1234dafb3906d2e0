//! Reading the records of a Codex thread into a draft.
//!
//! Each message is recorded twice: as a response item, which the model is sent, and as an event, which the
//! screen shows. Messages are taken from the items. The events tell which `user` items a person typed.

use std::collections::{HashMap, HashSet, VecDeque};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::requests::Requests;
use super::{items, outputs};
use crate::import::draft::Draft;
use crate::import::draft::parts::{self, list, text};
use crate::import::error::SourceResult;
use crate::import::source::file;
use crate::model::message::{Message, Role};
use crate::model::patch;
use crate::store::Slot;
use crate::sys::text::split_chars;

/// The kinds that are ignored, because they hold nothing of the conversation or only repeat it.
const OTHER_RECORDS: &str = "session_meta world_state inter_agent_communication_metadata dynamic_tools_updated \
    security_risk_score realtime_item token_usage_record";
const OTHER_ITEMS: &str =
    "compaction* context_compaction configuration_update additional_tools ghost_snapshot";
const OTHER_EVENTS: &str = "item_* thread_* turn_* agent_* context_compacted *_review_mode *_begin *_end \
    sub_agent_activity undo_completed token_count";

/// The size limits of a [`Recap`]: in total, and for each answer.
const RECAP_BYTES: usize = 32 << 10;
const RECAP_ANSWER_CHARS: usize = 4000;
const RECAP_HEADING: &str =
    "The summary of the earlier turns is encrypted. These were the last answers in them:";

/// What the reader saves in a bookmark.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct State {
    /// The thread has events for its prompts, so a `user` item without an event was injected.
    has_prompt_events: bool,
    requests: Requests,
}

#[derive(Default)]
pub(super) struct Reader {
    state: State,
    undecided: Option<Undecided>,
    /// The text of a prompt event whose item has not come yet.
    announced: Option<String>,
    /// The item that each turn of the current path followed, for rolling back.
    turn_bases: Vec<Option<Slot>>,
    /// The `item_completed` events of the calls whose output is still to come, by call id.
    completed: HashMap<String, Value>,
    /// The ids of the calls that apply a patch, and whose output is still to come.
    patches: HashSet<String>,
    recap: Recap,
}

/// A `user` item that is held back until it is clear whether a person typed it.
struct Undecided {
    message: Message,
    id: Option<String>,
    time: Option<Timestamp>,
    looks_injected: bool,
}

/// The latest answers. They stand in for a compaction's summary that only OpenAI can decrypt.
#[derive(Default)]
struct Recap {
    /// Each answer, with the number of turns that had begun before it.
    answers: VecDeque<(usize, String)>,
    bytes: usize,
    /// Older answers have been dropped, so the answers before the bookmark would not be in the recap either.
    is_full: bool,
}

impl From<State> for Reader {
    fn from(state: State) -> Self {
        Self { state, ..Self::default() }
    }
}

impl Reader {
    /// A reader for the start of a thread.
    pub(super) fn of_thread(id: &str) -> Self {
        Self::from(State { requests: Requests::of_thread(id), ..State::default() })
    }

    /// The state for a bookmark. `None` while a prompt has only its item or only its event.
    pub(super) fn state(&self) -> Option<State> {
        (self.undecided.is_none() && self.announced.is_none()).then(|| self.state.clone())
    }

    pub(super) fn take(&mut self, record: &Value, draft: &mut Draft) -> SourceResult {
        let payload = record.get("payload").unwrap_or(record);
        let time = parts::time(&record["timestamp"]);
        let kind = match record.get("payload") {
            Some(_) => text(&record["type"]),
            None if record["type"].is_null() => "session_meta",
            None => "response_item",
        };
        let event = if kind == "event_msg" { text(&payload["type"]) } else { kind };
        let error = if event == "error" { payload } else { &payload["error"] };
        if matches!(event, "response_item" | "compacted" | "thread_rolled_back") || !error.is_null() {
            self.decide(draft, false)?;
        }
        draft.at(payload["id"].as_str().filter(|_| event == "response_item"), time);
        self.state.requests.take(event, payload, draft);
        match event {
            "response_item" if record["metadata"]["compaction_output"] == true => {}
            "response_item" => self.take_item(payload, time, draft)?,
            "user_message" => self.announce(text(&payload["message"]), draft)?,
            "item_completed" if payload["item"]["type"] == "UserMessage" => {
                self.announce(
                    parts::text_of(&parts::message(Role::User, list(&payload["item"]["content"]))),
                    draft,
                )?;
            }
            "item_completed" if payload["item"]["status"].is_string() => {
                self.completed.insert(text(&payload["item"]["id"]).to_owned(), payload["item"].clone());
            }
            "compacted" => self.compact(payload, draft)?,
            "thread_rolled_back" => {
                self.roll_back(payload["num_turns"].as_u64().unwrap_or(0) as usize, draft)?
            }
            "task_started" => self.completed.clear(),
            "task_complete" | "error" => draft.push(parts::failure_notice(error))?,
            "inter_agent_communication" => {
                draft.push(parts::message(Role::Notice, parts::blocks(&payload["content"])))?
            }
            "realtime_item" if payload["type"] == "transcript_segment" => {
                let words = format!("{} said aloud: {}", text(&payload["role"]), text(&payload["text"]));
                draft.push(Message::new(Role::Notice, words))?;
            }
            "turn_context" => draft.provenance.model = parts::non_empty(text(&payload["model"])),
            _ if kind == "event_msg" && !file::is_among(event, OTHER_EVENTS) => {
                draft.unknown.add(&[kind, event])
            }
            _ if kind != "event_msg" && !file::is_among(kind, OTHER_RECORDS) => draft.unknown.add(&[kind]),
            _ => {}
        }
        Ok(())
    }

    /// Saves a `user` item that is still held back. Its event may not be written yet, so it is judged by its
    /// text alone.
    pub(super) fn end_file(&mut self, draft: &mut Draft) -> SourceResult {
        let is_typed = self.undecided.as_ref().is_some_and(|undecided| !undecided.looks_injected);
        self.decide(draft, is_typed)
    }

    fn take_item(&mut self, item: &Value, time: Option<Timestamp>, draft: &mut Draft) -> SourceResult {
        let kind = text(&item["type"]);
        if let Some([call, result]) = items::server_call(item) {
            let as_release_0_1 = Message::new(Role::Notice, format!("{kind}: {}", item["action"]));
            draft.push_instead_of(call, as_release_0_1, None)?;
            return draft.push(result);
        }
        match items::message(item) {
            Some(message) if message.role == Role::User => {
                let id = item["id"].as_str().map(String::from);
                let looks_injected = items::is_injected(item, &message);
                self.undecided = Some(Undecided { message, id, time, looks_injected });
            }
            Some(message) => {
                if message.role.is_from_model() {
                    self.announced = None;
                }
                if message.role == Role::Assistant {
                    self.recap.add(self.turn_bases.len(), parts::text_of(&message));
                }
                if let Some(call) =
                    message.call.as_ref().filter(|_| parts::text_of(&message).contains(patch::START))
                {
                    self.patches.insert(call.id.clone());
                }
                match items::without_ciphertext(item, &message) {
                    Some(plain) => draft.push_instead_of(plain, message, None)?,
                    None => draft.push(message)?,
                }
            }
            None if kind == "reasoning" => {
                for part in list(&item["summary"]).iter().chain(list(&item["content"])) {
                    draft.add_reasoning(parts::thought(&part["text"]));
                }
                draft.add_reasoning(parts::reasoning("", &Value::Null, &item["encrypted_content"]));
            }
            None if kind.ends_with("_output") => self.take_output(item, draft)?,
            None if file::is_among(kind, OTHER_ITEMS) => {}
            None => draft.unknown.add(&["response_item", kind]),
        }
        Ok(())
    }

    fn take_output(&mut self, item: &Value, draft: &mut Draft) -> SourceResult {
        let call = text(&item["call_id"]);
        let result = outputs::result(item, &self.completed.remove(call).unwrap_or_default());
        match outputs::unwrapped(&result, self.patches.remove(call)) {
            Some(plain) => draft.push_instead_of(plain, result, None),
            None => draft.push(result),
        }
    }

    /// Reads the event which says that a person typed `words`.
    fn announce(&mut self, words: &str, draft: &mut Draft) -> SourceResult {
        self.state.has_prompt_events = true;
        self.announced = Some(words.trim().to_owned());
        if self.is_announced() { self.decide(draft, true) } else { Ok(()) }
    }

    fn is_announced(&self) -> bool {
        let (Some(undecided), Some(words)) = (&self.undecided, &self.announced) else { return false };
        let own = parts::text_of(&undecided.message).trim();
        own == words || own.contains(words) && !undecided.looks_injected
    }

    /// Saves the `user` item that is held back, if there is one, as a prompt or as a notice.
    fn decide(&mut self, draft: &mut Draft, is_typed: bool) -> SourceResult {
        let is_typed = is_typed || self.is_announced();
        let Some(Undecided { mut message, id, time, looks_injected }) = self.undecided.take() else {
            return Ok(());
        };
        let mut injected = 0;
        if is_typed || !self.state.has_prompt_events && !looks_injected {
            self.announced = None;
            injected = items::injected_start(parts::text_of(&message));
            self.turn_bases.push(draft.begin_turn()?);
        } else {
            message.role = Role::Notice;
        }
        draft.at(id.as_deref(), time);
        draft.push_prompt(message, injected)
    }

    fn roll_back(&mut self, turns: usize, draft: &mut Draft) -> SourceResult {
        if turns > self.turn_bases.len() {
            draft.reread_if_resumed()?;
        }
        let kept = self.turn_bases.len().saturating_sub(turns);
        self.recap.keep_turns(kept);
        if let Some(&base) = self.turn_bases.get(kept) {
            self.turn_bases.truncate(kept);
            draft.branch(base)?;
        }
        Ok(())
    }

    fn compact(&mut self, compaction: &Value, draft: &mut Draft) -> SourceResult {
        let summary = text(&compaction["message"]);
        let history = list(&compaction["replacement_history"]);
        let mut context: Vec<Message> = history.iter().flat_map(items::as_context).collect();
        if summary.trim().is_empty() && history.iter().any(|item| text(&item["type"]).contains("compaction"))
        {
            if !self.recap.is_full {
                draft.reread_if_resumed()?;
            }
            context.extend(self.recap.message());
        }
        draft.compact(summary, context)
    }
}

impl Recap {
    fn add(&mut self, turn: usize, answer: &str) {
        let (start, _) = split_chars(answer, RECAP_ANSWER_CHARS);
        self.bytes += start.len();
        self.answers.push_back((turn, start.to_owned()));
        while self.bytes > RECAP_BYTES
            && let Some((_, oldest)) = self.answers.pop_front()
        {
            self.bytes -= oldest.len();
            self.is_full = true;
        }
    }

    fn keep_turns(&mut self, turns: usize) {
        while let Some((_, newest)) = self.answers.pop_back_if(|(turn, _)| *turn > turns) {
            self.bytes -= newest.len();
        }
    }

    fn message(&self) -> Option<Message> {
        let answers = self.answers.iter().map(|(_, answer)| answer.as_str());
        let words = Vec::from_iter(std::iter::once(RECAP_HEADING).chain(answers)).join("\n\n");
        (!self.answers.is_empty()).then(|| Message::new(Role::Compaction, words))
    }
}
