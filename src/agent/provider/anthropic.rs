//! Anthropic's messages.

use std::collections::HashMap;
use std::ops::ControlFlow;

use serde_json::{Value, json};

use super::reply::{Decoder, Delta, Part, Reply, Stop};
use super::request::{Block, Entry, Picture, Request, ToolUse, UserContent};
use crate::agent::config::Model;
use crate::model::usage::Usage;

/// The API has no default for this.
const MAX_OUTPUT_TOKENS: u32 = 8192;

pub(super) fn body(model: &Model, request: &Request) -> Value {
    let mut messages = Vec::new();
    for entry in &request.entries {
        messages.push(match entry {
            Entry::User(content) => json!({ "role": "user", "content": blocks_of(content) }),
            Entry::Assistant(blocks) => {
                json!({ "role": "assistant", "content": blocks.iter().filter_map(block).collect::<Value>() })
            }
        });
        let results: Vec<Value> = entry.calls().map(result).collect();
        if !results.is_empty() {
            messages.push(json!({ "role": "user", "content": results }));
        }
    }

    let max_tokens = model.max_output_tokens.unwrap_or(MAX_OUTPUT_TOKENS);
    let mut body = json!({ "model": model.id, "stream": true, "max_tokens": max_tokens });
    body["messages"] = messages.into();
    if !request.system.trim().is_empty() {
        body["system"] = request.system.as_str().into();
    }
    if !request.tools.is_empty() {
        body["tools"] = (request.tools.iter())
            .map(|tool| json!({ "name": tool.name, "description": tool.description, "input_schema": tool.parameters }))
            .collect();
    }
    if model.is_first_party() {
        // At the top, the cache's breakpoint follows the conversation without changing any message.
        body["cache_control"] = json!({ "type": "ephemeral" });
    }
    body
}

fn blocks_of(content: &UserContent) -> Value {
    let images = content.images.iter().map(|Picture { media_type, base64 }| {
        json!({ "type": "image", "source": { "type": "base64", "media_type": media_type, "data": base64 } })
    });
    images.chain([json!({ "type": "text", "text": content.text })]).collect()
}

fn block(block: &Block) -> Option<Value> {
    Some(match block {
        Block::Text(text) => json!({ "type": "text", "text": text }),
        Block::Thinking { encrypted: Some(data), .. } => json!({ "type": "redacted_thinking", "data": data }),
        Block::Thinking { text, signature, .. } => {
            json!({ "type": "thinking", "thinking": text, "signature": signature.as_ref()? })
        }
        Block::Call(call) => {
            json!({ "type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments })
        }
    })
}

fn result(call: &ToolUse) -> Value {
    let content = if call.result.images.is_empty() {
        call.result.text.as_str().into()
    } else {
        blocks_of(&call.result)
    };
    json!({ "type": "tool_result", "tool_use_id": call.id, "content": content, "is_error": call.failed })
}

#[derive(Default)]
pub(super) struct Stream {
    /// The place among the reply's parts of the block with each `index`.
    places: HashMap<Option<u64>, usize>,
    /// Uncached input, cache reads, cache writes and output. Each report replaces the last.
    counts: [Option<u64>; 4],
}

impl Decoder for Stream {
    fn take(&mut self, event: &Value, reply: &mut Reply, show: &dyn Fn(Delta)) -> ControlFlow<()> {
        let index = event["index"].as_u64();
        match event["type"].as_str().unwrap_or_default() {
            "message_start" => self.count(&event["message"]["usage"], reply),
            "content_block_start" => {
                if let Some(mut part) = empty_part(&event["content_block"]) {
                    add(&mut part, &event["content_block"], show);
                    self.places.insert(index, reply.parts.len());
                    reply.parts.push(part);
                }
            }
            "content_block_delta" => {
                if let Some(&place) = self.places.get(&index) {
                    add(&mut reply.parts[place], &event["delta"], show);
                }
            }
            "message_delta" => {
                self.count(&event["usage"], reply);
                let stop = event["delta"]["stop_reason"].as_str().map(|reason| match reason {
                    "max_tokens" | "refusal" => Stop::Length,
                    "model_context_window_exceeded" => Stop::Overflow,
                    _ => Stop::Finished,
                });
                reply.stop = stop.or(reply.stop);
            }
            "message_stop" => {
                reply.end();
                return ControlFlow::Break(());
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }
}

impl Stream {
    fn count(&mut self, usage: &Value, reply: &mut Reply) {
        let names =
            ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens"];
        for (count, name) in self.counts.iter_mut().zip(names) {
            *count = usage[name].as_u64().or(*count);
        }
        reply.usage = Usage::from_parts(self.counts);
    }
}

fn empty_part(block: &Value) -> Option<Part> {
    let field = |name: &str| block[name].as_str().unwrap_or_default().to_owned();
    Some(match block["type"].as_str()? {
        "text" => Part::Text(String::new()),
        "thinking" => Part::thinking(),
        "redacted_thinking" => {
            Part::Thinking { text: String::new(), signature: String::new(), encrypted: Some(field("data")) }
        }
        "tool_use" => {
            // Some servers send the arguments whole here, with no delta after.
            let whole = block["input"]
                .as_object()
                .filter(|input| !input.is_empty())
                .map(|_| block["input"].to_string());
            Part::Call {
                id: field("id"),
                name: field("name"),
                arguments: whole.unwrap_or_default(),
                extra: None,
            }
        }
        _ => return None,
    })
}

fn add(part: &mut Part, delta: &Value, show: &dyn Fn(Delta)) {
    let field = |name: &str| delta[name].as_str().unwrap_or_default();
    match part {
        Part::Text(text) => {
            text.push_str(field("text"));
            show(Delta::Text(field("text")));
        }
        Part::Thinking { text, signature, .. } => {
            text.push_str(field("thinking"));
            signature.push_str(field("signature"));
            show(Delta::Reasoning(field("thinking")));
        }
        Part::Call { arguments, .. } => arguments.push_str(field("partial_json")),
    }
}
