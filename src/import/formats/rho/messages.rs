//! Rho's messages, which are objects with one key.

use serde_json::Value;

use crate::import::graph::TimedMessages;
use crate::import::parts::{self, Response, list, text};
use crate::model::message::{Message, Role};

const NOT_TYPED: [&str; 3] = ["!", "Untrusted tool output images for", "[agent notification]"];

/// The snapshot or delta of a record, in any version.
pub(super) fn snapshot(record: &Value) -> &Value {
    let holder = record.get("transition").unwrap_or(record);
    holder.get("snapshot").unwrap_or(&holder["delta"])
}

/// What a record gives the model: all of its history, or what is added to it.
pub(super) fn model_stream(record: &Value) -> &[Value] {
    let places = [&snapshot(record)["history"], &snapshot(record)["appended_history"], &record["messages"]];
    places.into_iter().find(|place| place.is_array()).map_or(&[], list)
}

/// What a record showed the person.
pub(super) fn decode(record: &Value) -> TimedMessages {
    let lone = record.get("display_message").filter(|shown| !shown.is_null()).or(record.get("message"));
    let rows = list(&record["display_messages"]).iter().filter_map(|row| {
        let message =
            row.get("message").or_else(|| model_stream(record).get(row["model"].as_u64()? as usize))?;
        Some((message, parts::time(&row["timestamp"])))
    });
    let with_time = |(message, time): (&Value, Option<_>)| {
        convert(message).into_iter().map(move |message| (message, time.or(parts::time(&record["timestamp"]))))
    };
    lone.map(|message| (message, None)).into_iter().chain(rows).flat_map(with_time).collect()
}

/// A message of the model's stream. Rho's system prompt is not ours to send.
pub(super) fn from_model(message: &Value) -> Vec<Message> {
    if message["System"].is_string() { Vec::new() } else { convert(message) }
}

fn convert(message: &Value) -> Vec<Message> {
    let Some((kind, body)) = message.as_object().and_then(|fields| fields.iter().next()) else {
        return Vec::new();
    };
    match kind.as_str() {
        "System" => vec![Message::new(Role::Notice, text(body))],
        "User" => {
            let prompt = parts::message(Role::User, parts::blocks(body));
            let is_typed = !NOT_TYPED.iter().any(|start| parts::text_of(&prompt).starts_with(start));
            vec![Message { role: if is_typed { Role::User } else { Role::Notice }, ..prompt }]
        }
        "Assistant" | "EnrichedAssistant" => response(body, Role::Assistant),
        "AbortedAssistant" => response(body, Role::AssistantAborted),
        "ToolResult" => {
            let output = parts::message(Role::ToolResult, parts::blocks(&body["content"]));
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
    thoughts.for_each(|thought| response.think(parts::thought(thought)));
    for block in list(body.get("content").unwrap_or(body)) {
        response.say(match block.get("ToolCall") {
            Some(call) => parts::call(&call["id"], &call["name"], &call["arguments"]),
            None => parts::message(role, [block]),
        });
    }
    for cut_off in list(&body["tool_calls"]) {
        response.say(Message {
            role: Role::AssistantAborted,
            ..parts::call(&cut_off["id"], &cut_off["name"], &cut_off["arguments"])
        });
    }
    response.finish()
}
