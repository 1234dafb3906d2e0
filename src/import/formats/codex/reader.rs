//! The records of a Codex thread. Each message is there twice: as an item, which is taken, and as an event.

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::Value;

use super::NAME;
use crate::import::SourceResult;
use crate::import::draft::Draft;
use crate::import::parts::{self, list, text};
use crate::model::identity::Uid;
use crate::model::message::{Message, Role};
use crate::model::usage::Usage;
use crate::store::Slot;

const INJECTED: [&str; 7] = [
    "<environment_context>",
    "<turn_aborted>",
    "# AGENTS.md instructions",
    "<user_instructions>",
    "<skill>",
    "<user_shell_command>",
    "<subagent_notification>",
];
const EXIT_CODE_LABELS: [&str; 2] = ["Process exited with code ", "Exit code: "];

#[derive(Default)]
pub(super) struct Reader {
    /// A user message that waits to see whether an event says that it was typed.
    undecided: Option<(Message, Option<String>, Option<Timestamp>)>,
    /// The text of a prompt whose event came first.
    announced: Option<String>,
    has_prompt_events: bool,
    /// The item that each turn of the current path followed, for rolling back.
    turn_bases: Vec<Option<Slot>>,
    /// What events said of the calls whose output is still to come.
    completed: HashMap<String, Value>,
    model: String,
    turn_id: String,
    has_usage_records: bool,
    total: [u64; 3],
}

impl Reader {
    pub(super) fn take(&mut self, record: &Value, draft: &mut Draft) -> SourceResult {
        let (payload, time) = (record.get("payload").unwrap_or(record), parts::time(&record["timestamp"]));
        let kind = if record.get("payload").is_some() { text(&record["type"]) } else { "response_item" };
        let event = if kind == "event_msg" { text(&payload["type"]) } else { kind };
        if matches!(event, "response_item" | "compacted" | "thread_rolled_back") {
            self.decide(draft, false)?;
        }
        let id = payload["id"].as_str().filter(|_| event == "response_item");
        draft.at(id, time);
        match event {
            "response_item" if record["metadata"]["compaction_output"] == true => {}
            "response_item" if payload["type"] == "reasoning" => {
                let parts = list(&payload["summary"]).iter().chain(list(&payload["content"]));
                parts.for_each(|part| draft.think(parts::thought(&part["text"])));
                draft.think(parts::reasoning("", &Value::Null, &payload["encrypted_content"]));
            }
            "response_item" => match self.convert(payload) {
                Some(message) if message.role == Role::User => {
                    self.undecided = Some((message, id.map(String::from), time))
                }
                Some(message) => draft.push(message)?,
                None => {}
            },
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
            "compacted" => {
                let kept =
                    list(&payload["replacement_history"]).iter().filter(|item| item["role"] != "developer");
                let context = kept.filter_map(|item| self.convert(item)).collect();
                draft.compact(text(&payload["message"]), context)?;
            }
            "thread_rolled_back" => {
                let kept =
                    self.turn_bases.len().saturating_sub(payload["num_turns"].as_u64().unwrap_or(0) as usize);
                self.turn_bases.drain(kept..).next().map(|base| draft.branch(base)).transpose()?;
            }
            "task_started" => text(&payload["turn_id"]).clone_into(&mut self.turn_id),
            "turn_context" => {
                text(&payload["model"]).clone_into(&mut self.model);
                draft.provenance.model = parts::name(&self.model);
            }
            "token_usage_record" => {
                self.has_usage_records = true;
                let request = Uid::of_names(&[
                    NAME,
                    text(&payload["response_id"]),
                    text(&payload["turn_id"]),
                    &payload["usage"].to_string(),
                ]);
                let [input, output, cached] = counts(&payload["usage"]);
                draft.record_usage(
                    request,
                    payload["model"].as_str().unwrap_or(&self.model),
                    Usage::new(input, output, cached),
                );
            }
            "token_count" => self.take_total(&payload["info"], draft),
            _ => {}
        }
        Ok(())
    }

    /// The event for the last message may be yet to come, so only its start can tell.
    pub(super) fn end_file(&mut self, draft: &mut Draft) -> SourceResult {
        let is_typed = self.undecided.as_ref().is_some_and(|(message, ..)| !is_injected(message));
        self.decide(draft, is_typed)
    }

    fn announce(&mut self, words: &str, draft: &mut Draft) -> SourceResult {
        self.has_prompt_events = true;
        self.announced = Some(words.trim().to_owned());
        if self.is_announced() { self.decide(draft, true) } else { Ok(()) }
    }

    fn is_announced(&self) -> bool {
        let (Some((message, ..)), Some(words)) = (&self.undecided, &self.announced) else { return false };
        let own = parts::text_of(message).trim();
        own == words || own.contains(words) && !is_injected(message)
    }

    fn decide(&mut self, draft: &mut Draft, is_typed: bool) -> SourceResult {
        let is_typed = is_typed || self.is_announced();
        let Some((mut message, id, time)) = self.undecided.take() else { return Ok(()) };
        if is_typed || !self.has_prompt_events && !is_injected(&message) {
            self.announced = None;
            self.turn_bases.push(draft.begin_turn()?);
        } else {
            message.role = Role::Notice;
        }
        draft.at(id.as_deref(), time);
        Ok(draft.push(message)?)
    }

    fn convert(&mut self, item: &Value) -> Option<Message> {
        let is_image_tag =
            |block: &&Value| text(&block["text"]).starts_with("<image") || block["text"] == "</image>";
        let has_image = list(&item["content"]).iter().any(|block| block["type"] == "input_image");
        let content = |role| {
            parts::message(
                role,
                list(&item["content"]).iter().filter(|block| !(has_image && is_image_tag(block))),
            )
        };
        let kind = text(&item["type"]);
        Some(match (kind, text(&item["role"])) {
            ("message", "user") => content(Role::User),
            ("message", "assistant") => content(Role::Assistant),
            ("message", _) => content(Role::Notice),
            ("agent_message", _) => {
                let words = list(&item["content"])
                    .iter()
                    .map(|block| block.get("encrypted_content").unwrap_or(block));
                parts::message(Role::Notice, words)
            }
            _ if kind.ends_with("_output") => self.output(item),
            ("web_search_call" | "image_generation_call", _) => {
                Message::new(Role::Notice, format!("{kind}: {}", item["action"]))
            }
            _ if kind.ends_with("_call") => {
                let arguments = ["arguments", "input", "action"]
                    .iter()
                    .find_map(|key| item.get(key))
                    .unwrap_or(&Value::Null);
                parts::call(
                    item.get("call_id").unwrap_or(&item["id"]),
                    item.get("name").unwrap_or(&item["type"]),
                    arguments,
                )
            }
            _ => return None,
        })
    }

    /// Outputs have no error flag, so it is looked for in each place that some version keeps it.
    fn output(&mut self, item: &Value) -> Message {
        let wrapped: Value = serde_json::from_str(text(&item["output"])).unwrap_or_default();
        let body =
            if wrapped["metadata"].is_object() && wrapped["output"].is_string() { &wrapped } else { item };
        let mut output = parts::message(Role::ToolResult, parts::blocks(&body["output"]));
        let event = self.completed.remove(text(&item["call_id"])).unwrap_or_default();

        let header = || parts::text_of(&output).lines().take(8).take_while(|line| *line != "Output:");
        let in_header = header().find_map(|line| {
            EXIT_CODE_LABELS.iter().find_map(|label| line.strip_prefix(label)?.parse().ok())
        });
        let exit_code = event["exit_code"].as_i64().or(body["metadata"]["exit_code"].as_i64()).or(in_header);
        let failed = exit_code.is_some_and(|code| code != 0)
            || matches!(text(&event["status"]), "failed" | "declined")
            || header().any(|line| line.starts_with("aborted by user"));
        if text(&event["aggregated_output"]).len() as u64 > output.content.len() {
            output.content = text(&event["aggregated_output"]).into();
        }
        parts::into_result(output, &item["call_id"], failed)
    }

    /// Older versions give only a running total, which repeats, and which a fork inherits.
    fn take_total(&mut self, info: &Value, draft: &mut Draft) {
        let total = counts(&info["total_token_usage"]).map(Option::unwrap_or_default);
        if self.has_usage_records || !info.is_object() || total == self.total {
            return;
        }
        let before = std::mem::replace(&mut self.total, total);
        let [input, output, cached] = match counts(&info["last_token_usage"]) {
            last @ [Some(_), ..] if before == [0; 3] || total[0] < before[0] => last,
            _ => [0, 1, 2].map(|at| Some(total[at].saturating_sub(before[at]))),
        };
        let request = Uid::of_names(&[NAME, &self.turn_id, &info["total_token_usage"].to_string()]);
        draft.record_usage(request, &self.model, Usage::new(input, output, cached));
    }
}

fn counts(usage: &Value) -> [Option<u64>; 3] {
    ["input_tokens", "output_tokens", "cached_input_tokens"].map(|key| usage[key].as_u64())
}

fn is_injected(message: &Message) -> bool {
    INJECTED.iter().any(|start| parts::text_of(message).trim_start().starts_with(start))
}
