//! OpenAI's chat completions, and the many servers that imitate them.

use std::ops::ControlFlow;

use serde_json::{Value, json};

use super::reply::{Decoder, Delta, Part, Reply, Stop};
use super::request::{Block, Entry, Picture, Request, ToolUse};
use crate::agent::config::Model;
use crate::model::usage::Usage;

const REASONING_FIELDS: [&str; 2] = ["reasoning_content", "reasoning"];

pub(super) fn body(model: &Model, request: &Request) -> Value {
    let mut messages = Vec::new();
    if !request.system.trim().is_empty() {
        messages.push(json!({ "role": "system", "content": request.system }));
    }
    for entry in &request.entries {
        messages.push(match entry {
            Entry::User(content) => user(&content.text, &content.images),
            Entry::Assistant(blocks) => assistant(blocks),
        });
        let result =
            |call: &ToolUse| json!({ "role": "tool", "tool_call_id": call.id, "content": call.result.text });
        messages.extend(entry.calls().map(result));
        // Results are text only, so their pictures follow the last of them.
        let with_images = entry.calls().filter(|call| !call.result.images.is_empty());
        messages.extend(
            with_images.map(|call| user(&format!("The image from {}:", call.id), &call.result.images)),
        );
    }

    let mut body = json!({ "model": model.id, "stream": true, "stream_options": { "include_usage": true } });
    body["messages"] = messages.into();
    if !request.tools.is_empty() {
        body["tools"] =
            request.tools.iter().map(|tool| json!({ "type": "function", "function": tool })).collect();
    }
    if let Some(tokens) = model.max_output_tokens {
        body[if model.is_first_party() { "max_completion_tokens" } else { "max_tokens" }] = tokens.into();
    }
    body
}

fn user(text: &str, images: &[Picture]) -> Value {
    if images.is_empty() {
        return json!({ "role": "user", "content": text });
    }
    let images = images.iter().map(|Picture { media_type, base64 }| {
        json!({ "type": "image_url", "image_url": { "url": format!("data:{media_type};base64,{base64}") } })
    });
    let content: Value = std::iter::once(json!({ "type": "text", "text": text })).chain(images).collect();
    json!({ "role": "user", "content": content })
}

fn assistant(blocks: &[Block]) -> Value {
    let (mut message, mut texts, mut calls) = (json!({ "role": "assistant" }), Vec::new(), Vec::new());
    for block in blocks {
        match block {
            Block::Text(text) => texts.push(text.as_str()),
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
pub(super) struct Stream {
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
                .costing(usage["cost"].as_f64());
        }
        let choice = &event["choices"][0];
        let delta = &choice["delta"];
        if let Some((field, text)) =
            REASONING_FIELDS.iter().find_map(|&field| Some((field, filled(&delta[field])?)))
        {
            reply.reasoning_field = Some(field);
            extend(reply, Part::thinking(), text);
            show(Delta::Reasoning(text));
        }
        if let Some(text) = filled(&delta["content"]).or(filled(&delta["refusal"])) {
            extend(reply, Part::Text(String::new()), text);
            show(Delta::Text(text));
        }
        for fragment in delta["tool_calls"].as_array().into_iter().flatten() {
            self.take_fragment(fragment, reply);
        }
        if let Some(reason) = filled(&choice["finish_reason"]) {
            reply.stop = match reason {
                "length" | "content_filter" => Some(Stop::Length),
                "error" => None,
                _ => Some(Stop::Finished),
            };
        }
        ControlFlow::Continue(())
    }
}

impl Stream {
    /// Servers leave out `index`, keep it at 0, or interleave calls, so an id outranks it.
    fn take_fragment(&mut self, fragment: &Value, reply: &mut Reply) {
        let (index, new_id) = (fragment["index"].as_u64(), filled(&fragment["id"]));
        let (function, new_name) = (&fragment["function"], filled(&fragment["function"]["name"]));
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
        let place =
            self.calls.iter().rev().find(|call| continues(call)).map(|&(_, place)| place).unwrap_or_else(
                || {
                    self.calls.push((index, reply.parts.len()));
                    reply.parts.push(Part::Call {
                        id: String::new(),
                        name: String::new(),
                        arguments: String::new(),
                        extra: None,
                    });
                    reply.parts.len() - 1
                },
            );
        if let Part::Call { id, name, arguments, extra } = &mut reply.parts[place] {
            new_id.inspect(|&new| new.clone_into(id));
            new_name.inspect(|&new| new.clone_into(name));
            arguments.push_str(&more);
            *extra = fragment.get("extra_content").cloned().or(extra.take());
        }
    }
}

fn filled(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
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
