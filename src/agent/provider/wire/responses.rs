//! OpenAI's Responses API, used without its store: each request carries the whole conversation.

use std::collections::HashMap;
use std::ops::ControlFlow;

use serde_json::{Value, json};

use super::{Decoder, Wire, list, non_empty_str, versioned};
use crate::agent::provider::reply::{Delta, Part, Reply, StopReason};
use crate::agent::provider::request::{Answer, Block, Entry, Request, ToolSpec};
use crate::config::Model;
use crate::model::dialogue::{ToolUse, UserContent};
use crate::model::usage::Usage;

pub(super) struct Responses;

impl Wire for Responses {
    fn path(&self, base: &str) -> String {
        versioned(base, "responses")
    }

    fn body(&self, model: &Model, request: &Request) -> Value {
        let mut input = Vec::new();
        for entry in &request.entries {
            match entry {
                Entry::User(said) => {
                    input.push(json!({ "type": "message", "role": "user", "content": content(said) }))
                }
                Entry::Assistant(blocks) => {
                    let mut has_reasoned = false;
                    for block in blocks {
                        let item = item(block, has_reasoned);
                        has_reasoned |= item.as_ref().is_some_and(|item| item["type"] == "reasoning");
                        input.extend(item);
                    }
                }
            }
            let output = |call: &ToolUse| json!({ "type": "function_call_output", "call_id": call.id, "output": content(&call.result) });
            input.extend(entry.calls().map(output));
        }

        let mut body = json!({ "model": model.id, "stream": true, "store": false });
        // Models that do not reason reject this field.
        if !["gpt-3", "gpt-4"].iter().any(|family| model.id.contains(family)) {
            body["include"] = json!(["reasoning.encrypted_content"]);
        }
        body["input"] = input.into();
        if !request.system.trim().is_empty() {
            body["instructions"] = request.system.as_str().into();
        }
        if !request.tools.is_empty() {
            // Strict is the default, and would make every optional argument required.
            let tool = |ToolSpec { name, description, parameters }: &ToolSpec| json!({ "type": "function", "name": name, "description": description, "parameters": parameters, "strict": false });
            body["tools"] = request.tools.iter().map(tool).collect();
        }
        if let Some(tokens) = model.max_output_tokens {
            body["max_output_tokens"] = tokens.into();
        }
        if let Some(effort) = &model.reasoning_effort {
            body["reasoning"] = json!({ "effort": effort, "summary": "auto" });
        }
        body
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<Stream>::default()
    }
}

fn content(UserContent { text, images }: &UserContent) -> Value {
    if images.is_empty() {
        return text.as_str().into();
    }
    let images = images
        .iter()
        .map(|image| json!({ "type": "input_image", "image_url": image.data_url(), "detail": "auto" }));
    std::iter::once(json!({ "type": "input_text", "text": text })).chain(images).collect()
}

/// The API ties an item's id to the reasoning that led to it, so the two go back together or not at all.
fn item(block: &Block, has_reasoning: bool) -> Option<Value> {
    let (mut item, extra) = match block {
        Block::Thinking { text, signature: id, encrypted, .. } => {
            let summary =
                if text.is_empty() { json!([]) } else { json!([{ "type": "summary_text", "text": text }]) };
            return Some(
                json!({ "type": "reasoning", "id": id.as_ref()?, "summary": summary, "encrypted_content": encrypted.as_ref()? }),
            );
        }
        Block::ReasoningDetails(_) => return None,
        Block::Text(Answer { text, extra }) => {
            (json!({ "type": "message", "role": "assistant", "content": text }), extra)
        }
        Block::Call(ToolUse { id, name, arguments, extra, .. }) => (
            json!({ "type": "function_call", "call_id": id, "name": name, "arguments": arguments.to_string() }),
            extra,
        ),
    };
    let kept = |name: &str| non_empty_str(&extra.as_ref()?[name]);
    if let Some(phase) = kept("phase") {
        item["phase"] = phase.into();
    }
    if has_reasoning && let Some(id) = kept("id") {
        item["id"] = id.into();
        item["status"] = "completed".into();
        if let Some(text) = item.get_mut("content") {
            *text = json!([{ "type": "output_text", "text": text.take(), "annotations": [] }]);
        }
    }
    Some(item)
}

#[derive(Default)]
struct Stream {
    /// The position in the reply's parts of each item, by its `output_index`, or by its id if the server
    /// gives no index.
    places: HashMap<String, usize>,
}

impl Decoder for Stream {
    fn take(&mut self, event: &Value, reply: &mut Reply, show: &dyn Fn(Delta)) -> ControlFlow<()> {
        let delta = event["delta"].as_str().unwrap_or_default();
        match event["type"].as_str().unwrap_or_default().trim_start_matches("response.") {
            "output_item.added" | "output_item.done" => self.take_item(event, reply, show),
            "output_text.delta"
            | "reasoning_summary_text.delta"
            | "reasoning_text.delta"
            | "function_call_arguments.delta" => {
                if let Some(part) = self.part(event, reply) {
                    part.add(delta, show);
                }
            }
            "reasoning_summary_part.added" if event["summary_index"] != 0 => {
                if let Some(part) = self.part(event, reply) {
                    part.add("\n\n", show);
                }
            }
            "refusal.delta" => reply.explanation += delta,
            "completed" | "incomplete" | "failed" => return end(&event["response"], reply),
            "error" => {
                reply.fault = Some(event.clone());
                return ControlFlow::Break(());
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }
}

impl Stream {
    fn part<'a>(&self, event: &Value, reply: &'a mut Reply) -> Option<&'a mut Part> {
        reply.parts.get_mut(*self.places.get(&item_key(event))?)
    }

    /// Each item is sent twice: empty at its start, and whole after its deltas. Only the second has its
    /// encrypted reasoning.
    fn take_item(&mut self, event: &Value, reply: &mut Reply, show: &dyn Fn(Delta)) {
        let item = &event["item"];
        let field = |name: &str| item[name].as_str().unwrap_or_default().to_owned();
        let texts = |name: &str| {
            Vec::from_iter(list(&item[name]).iter().filter_map(|part| non_empty_str(&part["text"])))
        };
        let extra = Some(json!({ "id": item["id"], "phase": item["phase"] }));
        let (mut part, whole) = match item["type"].as_str().unwrap_or_default() {
            "message" => (Part::Text { text: String::new(), extra }, texts("content").concat()),
            "reasoning" => {
                let encrypted = non_empty_str(&item["encrypted_content"]).map(String::from);
                let whole = [texts("summary"), texts("content")].concat().join("\n\n");
                (Part::Thinking { text: String::new(), signature: field("id"), encrypted }, whole)
            }
            "function_call" => (
                Part::Call { id: field("call_id"), name: field("name"), arguments: String::new(), extra },
                field("arguments"),
            ),
            _ => return,
        };
        let place = *self.places.entry(item_key(event)).or_insert(reply.parts.len());
        let so_far = reply.parts.get_mut(place).map(|old| std::mem::take(old.buffer())).unwrap_or_default();
        let rest = whole.strip_prefix(&so_far).unwrap_or_default();
        *part.buffer() = so_far;
        part.add(rest, show);
        match reply.parts.get_mut(place) {
            Some(old) => *old = part,
            None => reply.parts.push(part),
        }
    }
}

fn item_key(event: &Value) -> String {
    let names = [&event["output_index"], &event["item_id"], &event["item"]["id"], &event["item"]["call_id"]];
    names.iter().find(|name| !name.is_null()).map(ToString::to_string).unwrap_or_default()
}

fn end(response: &Value, reply: &mut Reply) -> ControlFlow<()> {
    let details = &response["usage"]["input_tokens_details"];
    let usage = &response["usage"];
    let tokens = Usage::new(
        usage["input_tokens"].as_u64(),
        usage["output_tokens"].as_u64(),
        details["cached_tokens"].as_u64(),
    );
    reply.usage = Usage { cache_write_tokens: details["cache_write_tokens"].as_u64(), ..tokens }
        .with_cost(usage["cost"].as_f64());
    match (response["status"].as_str(), response["incomplete_details"]["reason"].as_str()) {
        (Some("failed"), _) => {
            reply.fault =
                Some(json!({ "error": response["error"], "message": "the server says that it failed" }))
        }
        (_, Some("content_filter")) => reply.stop = Some(StopReason::Refused),
        _ if !reply.explanation.is_empty() => reply.stop = Some(StopReason::Refused),
        (Some("incomplete"), _) => reply.stop = Some(StopReason::Length),
        _ => reply.stop = Some(StopReason::Finished),
    }
    ControlFlow::Break(())
}
