//! Rho's messages, which are objects with one key.

use serde_json::Value;

use crate::import::draft::graph::TimedMessages;
use crate::import::draft::parts::{self, Response, list, text};
use crate::import::source::file;
use crate::model::message::{Message, Role};

const NOT_TYPED: [&str; 8] = [
    "!",
    "Untrusted tool output images for",
    "Runtime context for this model request only",
    "[agent notification]",
    "[process notification]",
    "[runtime notifications ",
    "[computer use context]",
    "[conversation model switched ",
];
const KNOWN_KINDS: &str = "System User Assistant EnrichedAssistant AbortedAssistant ToolResult ModelContext \
    BoundaryInput ReasoningShift";

/// The snapshot or delta of a record, in any version.
pub(super) fn snapshot(record: &Value) -> &Value {
    let holder = record.get("transition").unwrap_or(record);
    holder.get("snapshot").unwrap_or(&holder["delta"])
}

/// The model's messages in a record: either its whole history, or what the record adds to that.
pub(super) fn model_stream(record: &Value) -> &[Value] {
    let places = [&snapshot(record)["history"], &snapshot(record)["appended_history"], &record["messages"]];
    places.into_iter().find(|place| place.is_array()).map_or(&[], list)
}

/// The messages that a record displayed to the person.
pub(super) fn decode(record: &Value) -> TimedMessages {
    let lone = record.get("display_message").filter(|shown| !shown.is_null()).or(record.get("message"));
    let rows = list(&record["display_messages"])
        .iter()
        .filter_map(|row| Some((shown_in(row, record)?, parts::time(&row["timestamp"]))));
    let with_time = |(message, time): (&Value, Option<_>)| {
        convert(message).into_iter().map(move |message| (message, time.or(parts::time(&record["timestamp"]))))
    };
    lone.map(|message| (message, None)).into_iter().chain(rows).flat_map(with_time).collect()
}

/// The kinds of a record's messages that [`decode`] does not know.
pub(super) fn unknown_kinds(record: &Value) -> impl Iterator<Item = &str> {
    let shown = list(&record["display_messages"]).iter().filter_map(|row| shown_in(row, record));
    let kinds = shown.chain(record.get("message")).filter_map(|message| message.as_object()?.keys().next());
    kinds.map(String::as_str).filter(|kind| !file::is_among(kind, KNOWN_KINDS))
}

fn shown_in<'a>(row: &'a Value, record: &'a Value) -> Option<&'a Value> {
    row.get("message").or_else(|| model_stream(record).get(row["model"].as_u64()? as usize))
}

/// Decodes a message of the model's stream. Rho's system prompt is left out, as it must not be sent to
/// another agent's model.
pub(super) fn from_model(message: &Value) -> Vec<Message> {
    if message["System"].is_string() { Vec::new() } else { convert(message) }
}

fn convert(message: &Value) -> Vec<Message> {
    let Some((kind, body)) = message.as_object().and_then(|fields| fields.iter().next()) else {
        return Vec::new();
    };
    match kind.as_str() {
        "System" | "ModelContext" | "BoundaryInput" => {
            vec![parts::message(Role::Notice, parts::blocks(body))]
        }
        "User" => {
            let prompt = parts::message(Role::User, parts::blocks(body));
            let is_typed = !NOT_TYPED.iter().any(|start| parts::text_of(&prompt).starts_with(start));
            vec![Message { role: if is_typed { Role::User } else { Role::Notice }, ..prompt }]
        }
        "Assistant" | "EnrichedAssistant" => response(body, Role::Assistant),
        "AbortedAssistant" => response(body, Role::AssistantAborted),
        "ToolResult" => {
            let output = parts::message(
                Role::ToolResult,
                parts::blocks(&body["content"]).iter().chain(list(&body["images"])),
            );
            vec![parts::into_result(output, &body["id"], body["ok"] == false)]
        }
        _ => Vec::new(),
    }
}

fn response(body: &Value, role: Role) -> Vec<Message> {
    let mut response = Response::default();
    let in_context = list(&body["provider_context"])
        .iter()
        .filter(|part| text(&part["kind"]).contains("reasoning_content"));
    let thoughts = [&body["reasoning"], &body["reasoning_summary"]]
        .into_iter()
        .chain(in_context.map(|part| &part["data"]));
    for thought in thoughts {
        response.add_reasoning(parts::thought(thought));
    }
    for block in list(body.get("content").unwrap_or(body)) {
        response.push(match block.get("ToolCall") {
            Some(call) => parts::call(&call["id"], &call["name"], &call["arguments"]),
            None => parts::message(role, [block]),
        });
    }
    for cut_off in list(&body["tool_calls"]) {
        response.push(Message {
            role: Role::AssistantAborted,
            ..parts::call(&cut_off["id"], &cut_off["name"], &cut_off["arguments"])
        });
    }
    response.finish()
}
