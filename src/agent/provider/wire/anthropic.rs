//! Anthropic's messages.

use std::collections::HashMap;
use std::ops::ControlFlow;

use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::{Decoder, Wire, non_empty_str};
use crate::agent::provider::reply::{Delta, Part, Reply, StopReason};
use crate::agent::provider::request::{Block, Entry, Request};
use crate::config::{Model, Service};
use crate::model::dialogue::{Picture, ToolUse, UserContent};
use crate::model::usage::Usage;

/// The API requires `max_tokens`. Claude's thinking counts against it, but compatible servers may have a
/// small window.
const CLAUDE_OUTPUT_TOKENS: u32 = 32_000;
const OTHER_OUTPUT_TOKENS: u32 = 8192;
/// The API version. Anthropic keeps old versions working, and compatible servers know this one.
const VERSION: &str = "2023-06-01";

pub(super) struct Anthropic;

impl Wire for Anthropic {
    /// Anthropic's own clients take a base URL without `/v1`, so users give it in both forms.
    fn path(&self, base: &str) -> String {
        format!("{}/v1/messages", base.trim_end_matches("/v1"))
    }

    fn authorize(&self, request: RequestBuilder, key: Option<&str>) -> RequestBuilder {
        let request = request.header("anthropic-version", VERSION);
        match key {
            Some(key) => request.header("x-api-key", key),
            None => request,
        }
    }

    fn body(&self, model: &Model, request: &Request) -> Value {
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

        let is_anthropic = model.service == Some(Service::Anthropic);
        let generation = claude_generation(&model.id);
        let usual_tokens =
            if is_anthropic || generation >= Some(4) { CLAUDE_OUTPUT_TOKENS } else { OTHER_OUTPUT_TOKENS };
        let max_tokens = model.max_output_tokens.unwrap_or(usual_tokens);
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
        // From the fifth generation on, Claude thinks by default, but shows its thinking only on request.
        match model.reasoning_effort.as_deref() {
            Some("none") => body["thinking"] = json!({ "type": "disabled" }),
            None if generation < Some(5) => {}
            effort => {
                body["thinking"] = json!({ "type": "adaptive", "display": "summarized" });
                if let Some(effort) = effort {
                    body["output_config"] = json!({ "effort": effort });
                }
            }
        }
        if is_anthropic {
            // Set on the whole request, the cache breakpoint moves with the conversation and no message has to
            // change.
            body["cache_control"] = json!({ "type": "ephemeral" });
        }
        body
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<Stream>::default()
    }
}

/// The generation in a Claude model's id, such as 5 for `claude-opus-5-6`.
fn claude_generation(id: &str) -> Option<u32> {
    id.split_once("claude-")?.1.split(['-', '.']).find_map(|part| part.parse().ok())
}

fn blocks_of(content: &UserContent) -> Value {
    let images = content.images.iter().map(|Picture { media_type, base64 }| {
        json!({ "type": "image", "source": { "type": "base64", "media_type": media_type, "data": base64 } })
    });
    images.chain([json!({ "type": "text", "text": content.text })]).collect()
}

fn block(block: &Block) -> Option<Value> {
    Some(match block {
        Block::Text(answer) => json!({ "type": "text", "text": answer.text }),
        Block::ReasoningDetails(_) => return None,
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
struct Stream {
    /// The position in the reply's parts of each content block, by the block's `index`.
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
                    "max_tokens" => StopReason::Length,
                    "refusal" => StopReason::Refused,
                    "model_context_window_exceeded" => StopReason::Overflow,
                    _ => StopReason::Finished,
                });
                reply.stop = stop.or(reply.stop);
                let details = &event["delta"]["stop_details"];
                let reasons =
                    [&details["category"], &details["explanation"]].into_iter().filter_map(non_empty_str);
                reply.explanation += &Vec::from_iter(reasons).join(": ");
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
        let counted = Usage::from_parts(self.counts).with_1h_cache_writes(usage);
        // Only the first report of a stream says how long its cache writes last.
        let cache_write_1h_tokens = counted.cache_write_1h_tokens.or(reply.usage.cache_write_1h_tokens);
        reply.usage = Usage { cache_write_1h_tokens, ..counted };
    }
}

fn empty_part(block: &Value) -> Option<Part> {
    let field = |name: &str| block[name].as_str().unwrap_or_default().to_owned();
    Some(match block["type"].as_str()? {
        "text" => Part::text(),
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
    if let Part::Thinking { signature, .. } = part {
        signature.push_str(field("signature"));
    }
    for name in ["text", "thinking", "partial_json"] {
        part.add(field(name), show);
    }
}
