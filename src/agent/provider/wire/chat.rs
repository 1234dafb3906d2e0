//! OpenAI's chat completions, and the many servers that imitate them.

use std::ops::ControlFlow;

use serde_json::{Value, json};

use super::{Decoder, Wire, list, non_empty_str, versioned};
use crate::agent::provider::reply::{Delta, Part, Reply, StopReason};
use crate::agent::provider::request::{Block, Entry, Request};
use crate::config::{Model, Service};
use crate::model::dialogue::{Picture, ToolUse};
use crate::model::usage::Usage;

const REASONING_FIELDS: [&str; 2] = ["reasoning_content", "reasoning"];

/// The hosts of OpenAI's models. Their reasoning models refuse `max_tokens`, the only name that compatible
/// servers know.
const OPENAI_HOSTS: [&str; 4] =
    ["api.openai.com", ".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com"];

pub(super) struct Chat;

impl Wire for Chat {
    fn path(&self, base: &str) -> String {
        versioned(base, "chat/completions")
    }

    fn body(&self, model: &Model, request: &Request) -> Value {
        let mut messages = Vec::new();
        if !request.system.trim().is_empty() {
            messages.push(json!({ "role": "system", "content": request.system }));
        }
        for entry in &request.entries {
            messages.push(match entry {
                Entry::User(content) => user(&content.text, &content.images),
                Entry::Assistant(blocks) => assistant(blocks),
            });
            let result = |call: &ToolUse| json!({ "role": "tool", "tool_call_id": call.id, "content": call.result.text });
            messages.extend(entry.calls().map(result));
            // Results are text only, so their pictures follow the last of them.
            let with_images = entry.calls().filter(|call| !call.result.images.is_empty());
            messages.extend(
                with_images.map(|call| user(&format!("The image from {}:", call.id), &call.result.images)),
            );
        }

        let mut body =
            json!({ "model": model.id, "stream": true, "stream_options": { "include_usage": true } });
        body["messages"] = messages.into();
        if !request.tools.is_empty() {
            body["tools"] =
                request.tools.iter().map(|tool| json!({ "type": "function", "function": tool })).collect();
        }
        if let Some(tokens) = model.max_output_tokens {
            let is_openai = OPENAI_HOSTS.iter().any(|host| model.host().ends_with(host));
            body[if is_openai { "max_completion_tokens" } else { "max_tokens" }] = tokens.into();
        }
        if let Some(effort) = &model.reasoning_effort {
            body["reasoning_effort"] = json!(effort);
        }
        // Claude is cached only on request.
        if model.service == Some(Service::OpenRouter) && model.id.contains("anthropic/") {
            body["cache_control"] = json!({ "type": "ephemeral" });
        }
        body
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<Stream>::default()
    }
}

fn user(text: &str, images: &[Picture]) -> Value {
    if images.is_empty() {
        return json!({ "role": "user", "content": text });
    }
    let images =
        images.iter().map(|image| json!({ "type": "image_url", "image_url": { "url": image.data_url() } }));
    let content: Value = std::iter::once(json!({ "type": "text", "text": text })).chain(images).collect();
    json!({ "role": "user", "content": content })
}

fn assistant(blocks: &[Block]) -> Value {
    let mut message = json!({ "role": "assistant" });
    let mut texts = Vec::new();
    let mut calls = Vec::new();
    for block in blocks {
        match block {
            Block::Text(answer) => texts.push(answer.text.as_str()),
            Block::ReasoningDetails(details) => message["reasoning_details"] = details.clone().into(),
            Block::Thinking { text, fields, .. } => {
                if let Some(field) =
                    REASONING_FIELDS.iter().find(|&&field| fields.reasoning_field.as_deref() == Some(field))
                {
                    message[field] = format!("{}{text}", message[field].as_str().unwrap_or_default()).into();
                }
            }
            Block::Call(call) => {
                let function = json!({ "name": call.name, "arguments": call.arguments.to_string() });
                let mut wire = json!({ "id": call.id, "type": "function", "function": function });
                if let Some(extra) = &call.extra {
                    wire["extra_content"] = extra.clone();
                }
                calls.push(wire);
            }
        }
    }
    message["content"] = (!texts.is_empty()).then(|| texts.join("\n\n")).into();
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    message
}

#[derive(Default)]
struct Stream {
    /// The `index` that each call came with, and its place among the reply's parts.
    calls: Vec<(Option<u64>, usize)>,
}

impl Decoder for Stream {
    fn take(&mut self, event: &Value, reply: &mut Reply, show: &dyn Fn(Delta)) -> ControlFlow<()> {
        if let usage @ Value::Object(_) = &event["usage"] {
            let details = &usage["prompt_tokens_details"];
            let tokens = Usage::new(
                usage["prompt_tokens"].as_u64(),
                usage["completion_tokens"].as_u64(),
                details["cached_tokens"].as_u64(),
            );
            // OpenRouter adds these two.
            reply.usage = Usage { cache_write_tokens: details["cache_write_tokens"].as_u64(), ..tokens }
                .with_cost(usage["cost"].as_f64());
        }
        let choice = &event["choices"][0];
        let delta = &choice["delta"];
        if let Some((field, text)) =
            REASONING_FIELDS.iter().find_map(|&field| Some((field, non_empty_str(&delta[field])?)))
        {
            reply.reasoning_field = Some(field);
            extend(reply, Part::thinking(), text);
            show(Delta::Reasoning(text));
        }
        for fragment in list(&delta["reasoning_details"]) {
            add_detail(&mut reply.reasoning_details, fragment);
        }
        if let Some(text) = non_empty_str(&delta["content"]) {
            extend(reply, Part::text(), text);
            show(Delta::Text(text));
        }
        reply.explanation += non_empty_str(&delta["refusal"]).unwrap_or_default();
        for fragment in list(&delta["tool_calls"]) {
            self.take_fragment(fragment, reply);
        }
        match non_empty_str(&choice["finish_reason"]) {
            None => {}
            Some("error") => {
                let unexplained = || json!({ "message": "the server ended it with finish_reason \"error\"" });
                reply.fault =
                    Some(choice.get("error").map_or_else(unexplained, |error| json!({ "error": error })));
                return ControlFlow::Break(());
            }
            Some(reason) if reason == "content_filter" || !reply.explanation.is_empty() => {
                reply.stop = Some(StopReason::Refused)
            }
            Some("length") => reply.stop = Some(StopReason::Length),
            Some("model_context_window_exceeded") => reply.stop = Some(StopReason::Overflow),
            Some(_) => reply.stop = Some(StopReason::Finished),
        }
        ControlFlow::Continue(())
    }
}

impl Stream {
    /// Adds a fragment to the tool call that it continues, or starts a new call. Servers may omit `index`,
    /// keep it at 0 or interleave calls, so the id counts for more than the index.
    fn take_fragment(&mut self, fragment: &Value, reply: &mut Reply) {
        let index = fragment["index"].as_u64();
        let new_id = non_empty_str(&fragment["id"]);
        let new_name = non_empty_str(&fragment["function"]["name"]);
        let function = &fragment["function"];
        let more = match &function["arguments"] {
            object @ Value::Object(_) => object.to_string(),
            text => text.as_str().unwrap_or_default().to_owned(),
        };
        let continues = |&(own_index, place): &(Option<u64>, usize)| {
            let Part::Call { id, arguments, .. } = &reply.parts[place] else { return false };
            let is_whole = || serde_json::from_str::<serde::de::IgnoredAny>(arguments).is_ok();
            let starts_again =
                new_name.is_some() && (new_id.is_none() || !more.trim().is_empty()) && is_whole();
            (index.is_none() || index == own_index)
                && new_id.is_none_or(|new| id.is_empty() || new == id)
                && !starts_again
        };
        let place = match self.calls.iter().rfind(|call| continues(call)) {
            Some(&(_, place)) => place,
            None => {
                let place = reply.parts.len();
                self.calls.push((index, place));
                reply.parts.push(Part::Call {
                    id: String::new(),
                    name: String::new(),
                    arguments: String::new(),
                    extra: None,
                });
                place
            }
        };
        if let Part::Call { id, name, arguments, extra } = &mut reply.parts[place] {
            if let Some(new_id) = new_id {
                *id = new_id.to_owned();
            }
            if let Some(new_name) = new_name {
                *name = new_name.to_owned();
            }
            arguments.push_str(&more);
            *extra = fragment.get("extra_content").cloned().or(extra.take());
        }
    }
}

/// OpenRouter streams a block's text in pieces, and then its signature. Encrypted blocks come whole.
fn add_detail(details: &mut Vec<Value>, fragment: &Value) {
    let goes_on = |last: &&mut Value| {
        ["type", "index"].iter().all(|key| last[key] == fragment[key])
            && last["data"].is_null()
            && non_empty_str(&last["signature"]).is_none()
    };
    let (Some(Value::Object(last)), Some(fields)) =
        (details.last_mut().filter(goes_on), fragment.as_object())
    else {
        details.push(fragment.clone());
        return;
    };
    for (name, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
        match (last.get_mut(name), value) {
            (Some(Value::String(text)), Value::String(more)) if name == "text" || name == "summary" => {
                *text += more
            }
            _ => {
                last.insert(name.clone(), value.clone());
            }
        }
    }
}

/// Adds `text` to the reply's one part of the same kind as `empty`.
fn extend(reply: &mut Reply, empty: Part, text: &str) {
    let same_kind = |part: &Part| std::mem::discriminant(part) == std::mem::discriminant(&empty);
    let place = reply.parts.iter().position(same_kind).unwrap_or(reply.parts.len());
    if place == reply.parts.len() {
        reply.parts.push(empty);
    }
    reply.parts[place].buffer().push_str(text);
}
