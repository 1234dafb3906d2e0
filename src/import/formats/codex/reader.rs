//! The records of a Codex thread. Each message is there twice: as an item, which is taken, and as an event.

use std::collections::{HashMap, VecDeque};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{NAME, items};
use crate::import::draft::Draft;
use crate::import::draft::parts::{self, list, text};
use crate::import::error::SourceResult;
use crate::import::source::file;
use crate::model::identity::Uid;
use crate::model::message::{Message, Role};
use crate::model::usage::Usage;
use crate::store::Slot;
use crate::sys::text::split_chars;

/// The kinds that hold nothing of the conversation, or only repeat it.
const OTHER_RECORDS: &str = "session_meta world_state inter_agent_communication_metadata dynamic_tools_updated \
    security_risk_score realtime_item";
const OTHER_ITEMS: &str =
    "compaction* context_compaction configuration_update additional_tools ghost_snapshot";
const OTHER_EVENTS: &str = "item_* thread_* turn_* agent_* context_compacted *_review_mode *_begin *_end \
    sub_agent_activity undo_completed";

/// How much of the latest answers stands in for a summary that only OpenAI can read, and how much of each.
const RECAP_BYTES: usize = 32 << 10;
const RECAP_ANSWER_CHARS: usize = 4000;
const RECAP_HEADING: &str =
    "The summary of the earlier turns is encrypted. These were the last answers in them:";

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct State {
    has_prompt_events: bool,
    model: String,
    turn_id: String,
    has_usage_records: bool,
    total: [u64; 3],
}

#[derive(Default)]
pub(super) struct Reader {
    state: State,
    undecided: Option<Undecided>,
    /// The text of a prompt whose event came first.
    announced: Option<String>,
    /// The item that each turn of the current path followed, for rolling back.
    turn_bases: Vec<Option<Slot>>,
    /// What events said of the calls whose output is still to come.
    completed: HashMap<String, Value>,
    recap: Recap,
}

/// A user message that waits to see whether an event says that it was typed.
struct Undecided {
    message: Message,
    id: Option<String>,
    time: Option<Timestamp>,
    looks_injected: bool,
}

/// The latest answers, each with how many turns had begun.
#[derive(Default)]
struct Recap {
    answers: VecDeque<(usize, String)>,
    bytes: usize,
    /// Older ones have been dropped, so none that was not read would be in it.
    is_full: bool,
}

impl From<State> for Reader {
    fn from(state: State) -> Self {
        Self { state, ..Self::default() }
    }
}

impl Reader {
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
            "task_started" => {
                text(&payload["turn_id"]).clone_into(&mut self.state.turn_id);
                self.completed.clear();
            }
            "task_complete" | "error" => draft.push(parts::failure(error))?,
            "inter_agent_communication" => {
                draft.push(parts::message(Role::Notice, parts::blocks(&payload["content"])))?
            }
            "realtime_item" if payload["type"] == "transcript_segment" => {
                let words = format!("{} said aloud: {}", text(&payload["role"]), text(&payload["text"]));
                draft.push(Message::new(Role::Notice, words))?;
            }
            "turn_context" => {
                text(&payload["model"]).clone_into(&mut self.state.model);
                draft.provenance.model = parts::name(&self.state.model);
            }
            "token_usage_record" => self.take_usage(payload, draft),
            "token_count" => self.take_total(&payload["info"], draft),
            _ if kind == "event_msg" && !file::is_among(event, OTHER_EVENTS) => {
                draft.unknown.add(&[kind, event])
            }
            _ if kind != "event_msg" && !file::is_among(kind, OTHER_RECORDS) => draft.unknown.add(&[kind]),
            _ => {}
        }
        Ok(())
    }

    /// The event for the last message may be yet to come, so only its start can tell.
    pub(super) fn end_file(&mut self, draft: &mut Draft) -> SourceResult {
        let is_typed = self.undecided.as_ref().is_some_and(|undecided| !undecided.looks_injected);
        self.decide(draft, is_typed)
    }

    fn take_item(&mut self, item: &Value, time: Option<Timestamp>, draft: &mut Draft) -> SourceResult {
        let kind = text(&item["type"]);
        if let Some([call, result]) = items::server_call(item) {
            let as_release_0_1 = Message::new(Role::Notice, format!("{kind}: {}", item["action"]));
            return draft.push_instead_of(call, as_release_0_1, None).and_then(|()| draft.push(result));
        }
        match items::message(item) {
            Some(message) if message.role == Role::User => {
                let id = item["id"].as_str().map(String::from);
                let looks_injected = items::is_injected(item, &message);
                self.undecided = Some(Undecided { message, id, time, looks_injected });
            }
            Some(message) => {
                self.announced.take_if(|_| message.role.is_models());
                if message.role == Role::Assistant {
                    self.recap.add(self.turn_bases.len(), parts::text_of(&message));
                }
                match items::is_between_agents(item).then(|| items::without_ciphertext(&message)).flatten() {
                    Some(plain) => draft.push_instead_of(plain, message, None)?,
                    None => draft.push(message)?,
                }
            }
            None if kind == "reasoning" => {
                let parts = list(&item["summary"]).iter().chain(list(&item["content"]));
                parts.for_each(|part| draft.think(parts::thought(&part["text"])));
                draft.think(parts::reasoning("", &Value::Null, &item["encrypted_content"]));
            }
            None if kind.ends_with("_output") => draft.push(items::output(
                item,
                &self.completed.remove(text(&item["call_id"])).unwrap_or_default(),
            ))?,
            None if file::is_among(kind, OTHER_ITEMS) => {}
            None => draft.unknown.add(&["response_item", kind]),
        }
        Ok(())
    }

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
        let kept =
            self.turn_bases.len().checked_sub(turns).map_or_else(|| draft.reach_back().map(|()| 0), Ok)?;
        self.recap.keep_turns(kept);
        self.turn_bases.drain(kept..).next().map_or(Ok(()), |base| draft.branch(base))
    }

    fn compact(&mut self, compaction: &Value, draft: &mut Draft) -> SourceResult {
        let summary = text(&compaction["message"]);
        let history = list(&compaction["replacement_history"]);
        let in_context = |item: &Value| match items::message(item) {
            _ if item["role"] == "developer" => Vec::new(),
            _ if text(&item["type"]).ends_with("_output") => vec![items::output(item, &Value::Null)],
            None => Vec::new(),
            Some(message) => items::server_call(item).map_or_else(
                || {
                    vec![
                        items::without_ciphertext(&message)
                            .filter(|_| items::is_between_agents(item))
                            .unwrap_or(message),
                    ]
                },
                Vec::from,
            ),
        };
        let mut context: Vec<Message> = history.iter().flat_map(in_context).collect();
        if summary.trim().is_empty() && history.iter().any(|item| text(&item["type"]).contains("compaction"))
        {
            if !self.recap.is_full {
                draft.reach_back()?;
            }
            context.extend(self.recap.message());
        }
        draft.compact(summary, context)
    }

    fn take_usage(&mut self, record: &Value, draft: &mut Draft) {
        self.state.has_usage_records = true;
        let names =
            [NAME, text(&record["response_id"]), text(&record["turn_id"]), &record["usage"].to_string()];
        let [input, output, cached] = counts(&record["usage"]);
        let model = record["model"].as_str();
        draft.record_usage(
            Uid::of_names(&names),
            model.unwrap_or(&self.state.model),
            Usage::new(input, output, cached),
        );
    }

    /// Older versions give only a running total, which repeats, and which a fork inherits.
    fn take_total(&mut self, info: &Value, draft: &mut Draft) {
        let total = counts(&info["total_token_usage"]).map(Option::unwrap_or_default);
        if self.state.has_usage_records || !info.is_object() || total == self.state.total {
            return;
        }
        let before = std::mem::replace(&mut self.state.total, total);
        let [input, output, cached] = match counts(&info["last_token_usage"]) {
            last @ [Some(_), ..] if before == [0; 3] || total[0] < before[0] => last,
            _ => [0, 1, 2].map(|at| Some(total[at].saturating_sub(before[at]))),
        };
        let request = Uid::of_names(&[NAME, &self.state.turn_id, &info["total_token_usage"].to_string()]);
        draft.record_usage(request, &self.state.model, Usage::new(input, output, cached));
    }
}

impl Recap {
    fn add(&mut self, turn: usize, answer: &str) {
        self.bytes +=
            self.answers.push_back_mut((turn, split_chars(answer, RECAP_ANSWER_CHARS).0.to_owned())).1.len();
        while self.bytes > RECAP_BYTES
            && let Some((_, oldest)) = self.answers.pop_front()
        {
            self.bytes = self.bytes - oldest.len();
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

fn counts(usage: &Value) -> [Option<u64>; 3] {
    ["input_tokens", "output_tokens", "cached_input_tokens"].map(|key| usage[key].as_u64())
}
