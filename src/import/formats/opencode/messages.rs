//! Decoding one OpenCode message, in the shape of version 1 or of version 2.

use std::path::PathBuf;

use jiff::Timestamp;
use serde_json::Value;

use super::NAME;
use crate::import::draft::Draft;
use crate::import::draft::parts::{self, Response, list, text};
use crate::import::error::SourceResult;
use crate::import::report::UnknownKinds;
use crate::import::source::{documents, file};
use crate::model::identity::Uid;
use crate::model::message::{Message, Role};
use crate::model::usage::UsageDetails;

/// The kinds that are ignored here, because they hold nothing of the conversation or are read elsewhere.
const OTHER_PARTS: &str = "step-* patch snapshot retry compaction agent";
const OTHER_MESSAGES: &str = "*-switched";

pub(super) struct Row {
    pub(super) id: String,
    pub(super) time: Option<Timestamp>,
    /// The message's type, which only version 2 has.
    pub(super) kind: Option<String>,
    pub(super) data: Value,
}

/// How the tool outputs of a database or an export are to be read.
pub(super) struct Outputs {
    /// The folder in which OpenCode keeps long outputs in full.
    pub(super) folder: PathBuf,
    /// People trim an export before they share it, so its outputs must not replace those from the database.
    pub(super) may_be_trimmed: bool,
}

/// A message, with how it is to be added.
pub(super) struct StoredMessage {
    pub(super) message: Message,
    /// The message has only the end of an output, and this file has all of it.
    spilled_to: Option<String>,
    /// The message as release 0.1 saved it, if that differs.
    formerly: Option<Message>,
}

impl From<Message> for StoredMessage {
    fn from(message: Message) -> Self {
        Self { message, spilled_to: None, formerly: None }
    }
}

impl StoredMessage {
    pub(super) fn push(self, outputs: &Outputs, draft: &mut Draft) -> SourceResult {
        if self.message.role == Role::User && !parts::is_blank(&self.message) {
            draft.begin_turn()?;
        }
        match (self.formerly, self.spilled_to) {
            (Some(former), _) => draft.push_instead_of(self.message, former, None),
            (_, Some(file)) => {
                draft.push_abridged(self.message, documents::spilled_output(&outputs.folder, &file))
            }
            _ if outputs.may_be_trimmed && self.message.role.is_result() => {
                draft.push_abridged(self.message, None)
            }
            _ => draft.push(self.message),
        }
    }
}

impl Row {
    fn kind(&self) -> &str {
        self.kind.as_deref().unwrap_or(text(&self.data["role"]))
    }

    pub(super) fn is_prompt(&self) -> bool {
        self.kind() == "user"
    }

    /// Whether OpenCode updates a message of this kind in place while it runs.
    pub(super) fn is_streamed(&self) -> bool {
        matches!(self.kind(), "assistant" | "shell" | "compaction")
    }

    pub(super) fn is_running(&self) -> bool {
        match self.kind() {
            "assistant" => self.data["time"]["completed"].is_null() && self.data["error"].is_null(),
            _ => self.data["status"] == "running",
        }
    }

    /// `began` is when the session was created.
    pub(super) fn record_usage(&self, began: Option<Timestamp>, draft: &mut Draft) {
        let Self { data, .. } = self;
        let tokens = &data["tokens"];
        let model = text(data.get("modelID").unwrap_or(&data["model"]["id"]));
        draft.set_model(text(data.get("providerID").unwrap_or(&data["model"]["providerID"])), model);
        if tokens.is_object() {
            let cache = &tokens["cache"];
            let mut usage =
                parts::usage([&tokens["input"], &cache["read"], &cache["write"], &tokens["output"]]);
            let reasoning = tokens["reasoning"].as_u64().unwrap_or(0);
            usage.output_tokens = usage.output_tokens.map(|output| output.saturating_add(reasoning));
            // A fork copies messages under new ids, but with their times.
            let request = Uid::of_names(&[NAME, &data["time"].to_string(), &tokens.to_string()]);
            let details = UsageDetails {
                is_copy: parts::time(&data["time"]["created"]) < began,
                ..UsageDetails::default()
            };
            draft.record_usage(request, model, usage.with_cost(data["cost"].as_f64()), details);
        }
    }

    /// The summary, if this is a compaction that succeeded.
    pub(super) fn summary(&self, pieces: &[Value]) -> Option<String> {
        let in_parts =
            || parts::message(Role::Compaction, pieces.iter().filter(|piece| piece["type"] == "text"));
        match (self.kind(), &self.data["summary"]) {
            _ if !self.data["error"].is_null() => None,
            ("compaction", Value::String(summary)) => Some(summary.clone()),
            ("assistant", Value::Bool(true)) => Some(parts::text_of(&in_parts()).to_owned()),
            _ => None,
        }
    }

    pub(super) fn messages(&self, pieces: &[Value], unknown: &mut UnknownKinds) -> Vec<StoredMessage> {
        let Self { data, .. } = self;
        let notice = |words: &str| StoredMessage::from(Message::new(Role::Notice, words));
        let mut said = match self.kind() {
            "user" if self.kind.is_none() => prompt_in_parts(pieces, unknown),
            "user" => {
                let prompt =
                    parts::message(Role::User, [&data["text"]].into_iter().chain(list(&data["files"])));
                let skills = list(&data["skills"]).iter().map(|skill| notice(text(&skill["text"])));
                std::iter::once(prompt.into()).chain(skills).collect()
            }
            "assistant" => {
                let role = if data["error"].is_null() { Role::Assistant } else { Role::AssistantAborted };
                response(if pieces.is_empty() { list(&data["content"]) } else { pieces }, role, unknown)
            }
            "shell" => {
                let output = data["output"].get("output").unwrap_or(&data["output"]);
                vec![notice(&format!("$ {}\n{}", text(&data["command"]), text(output)))]
            }
            "synthetic" | "system" | "skill" => vec![notice(text(&data["text"]))],
            "idle" | "compaction" => Vec::new(),
            kind => {
                if !file::is_among(kind, OTHER_MESSAGES) {
                    unknown.add(&["message", kind]);
                }
                Vec::new()
            }
        };
        let was_stopped =
            data["error"]["name"] == "MessageAbortedError" || data["error"]["type"] == "aborted";
        if !was_stopped && !data["error"].is_null() {
            said.push(parts::failure_notice(&data["error"]).into());
        }
        said
    }
}

fn prompt_in_parts(pieces: &[Value], unknown: &mut UnknownKinds) -> Vec<StoredMessage> {
    let mut shown = Vec::new();
    let mut injected = Vec::new();
    let mut commands = Vec::new();
    for piece in pieces {
        match text(&piece["type"]) {
            "text" | "file" if piece["synthetic"] == true => injected.push(piece),
            "text" | "file" => shown.push(piece),
            "subtask" => {
                let name = piece["command"].as_str().unwrap_or(text(&piece["agent"]));
                commands.push(Message::new(Role::Notice, format!("/{name} {}", text(&piece["prompt"]))));
            }
            kind if file::is_among(kind, OTHER_PARTS) => {}
            kind => unknown.add(&["part", kind]),
        }
    }
    // Plugins write `ignored` parts, which the person sees but the model does not.
    let (ignored, typed): (Vec<&Value>, Vec<_>) = shown.iter().partition(|piece| piece["ignored"] == true);
    let formerly = (!ignored.is_empty()).then(|| parts::message(Role::User, shown));
    let prompt = StoredMessage { formerly, ..parts::message(Role::User, typed).into() };
    let notices = [injected, ignored].map(|pieces| parts::message(Role::Notice, pieces));
    std::iter::once(prompt).chain(notices.into_iter().chain(commands).map(StoredMessage::from)).collect()
}

fn response(pieces: &[Value], role: Role, unknown: &mut UnknownKinds) -> Vec<StoredMessage> {
    let mut response = Response::default();
    let mut results = Vec::new();
    for piece in pieces {
        match text(&piece["type"]) {
            "text" | "file" => response.push(parts::message(role, [piece])),
            "reasoning" => {
                let anthropic = &piece["metadata"]["anthropic"];
                let openai = &piece["metadata"]["openai"];
                let encrypted = anthropic.get("redactedData").unwrap_or(&openai["reasoningEncryptedContent"]);
                response.add_reasoning(parts::reasoning(
                    text(&piece["text"]),
                    &anthropic["signature"],
                    encrypted,
                ));
            }
            "tool" => {
                let id = piece.get("callID").unwrap_or(&piece["id"]);
                let tool = piece.get("tool").unwrap_or(&piece["name"]);
                response.push(parts::call(id, tool, &piece["state"]["input"]));
                results.extend(result(id, &piece["state"]));
            }
            kind if file::is_among(kind, OTHER_PARTS) => {}
            kind => unknown.add(&["part", kind]),
        }
    }
    response.finish().into_iter().map(StoredMessage::from).chain(results).collect()
}

fn result(id: &Value, state: &Value) -> Option<StoredMessage> {
    let metadata = &state["metadata"];
    let error = state.get("error").map(|error| error.get("message").unwrap_or(error));
    let words = state.get("output").or(error);
    if words.is_none() && state["status"] != "completed" {
        return None;
    }
    let blocks = words.into_iter().chain(list(&state["content"])).chain(list(&state["attachments"]));
    let output = parts::message(Role::ToolResult, blocks);
    let output = parts::with_exit_status(output, metadata["exit"].as_i64());
    let spilled_to = metadata["outputPath"].as_str().map(String::from);
    // A command that failed or was aborted still counts as completed.
    let failed = state["status"] == "error" || metadata.get("exit").is_some_and(|exit| exit != 0);
    Some(StoredMessage { spilled_to, ..parts::into_result(output, id, failed).into() })
}
