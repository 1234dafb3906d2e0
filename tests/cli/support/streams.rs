//! Answers as each provider streams them. `tests/clients/test_wire.py` has the vendors' SDKs parse these.

use serde_json::{Value, json};

use super::{ANTHROPIC, Canned, RESPONSES};

/// Marks a response that claims to be just what its provider sends.
pub(super) const CONFORMS: &str = "x-conforms: true\r\n";

#[derive(Clone, Copy)]
pub(crate) enum Piece<'a> {
    Text(&'a str),
    /// Its text, and the signature or encrypted form that must come back.
    Thinking(&'a str, &'a str),
    /// A tool's name and arguments.
    Call(&'a str, &'a str),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum End<'a> {
    Done,
    Length,
    Refused(&'a str),
    /// The server reports this error in the stream.
    Failed(&'a str),
    /// The stream just stops.
    Never,
}

impl Canned {
    /// An answer that counts 11 tokens in and 2 out.
    pub(crate) fn answer(method: &str, pieces: &[Piece], end: End) -> Self {
        let events = match method {
            ANTHROPIC => anthropic(pieces, end),
            RESPONSES => responses(pieces, end),
            _ => chat(pieces, end),
        };
        let frame = |event: &Value| match (event["type"].as_str(), event.as_str()) {
            (Some(name), _) => format!("event: {name}\ndata: {event}\n\n"),
            (_, Some(word)) => format!("data: {word}\n\n"),
            _ => format!("data: {event}\n\n"),
        };
        let mark = if end == End::Never { "" } else { CONFORMS };
        let headers = format!("content-type: text/event-stream\r\n{mark}");
        Self::status(200, &headers, events.iter().map(frame).collect::<String>())
    }
}

fn has_call(pieces: &[Piece]) -> bool {
    pieces.iter().any(|piece| matches!(piece, Piece::Call(..)))
}

fn with(mut object: Value, more: Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}

fn chat(pieces: &[Piece], end: End) -> Vec<Value> {
    let envelope =
        json!({ "id": "chatcmpl-0", "object": "chat.completion.chunk", "created": 1, "model": "local" });
    let chunk = |delta: Value, reason: Option<&str>| {
        with(
            envelope.clone(),
            json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": reason }] }),
        )
    };
    let mut events = vec![chunk(json!({ "role": "assistant" }), None)];
    for (place, &piece) in pieces.iter().enumerate() {
        let delta = match piece {
            Piece::Text(text) => json!({ "content": text }),
            Piece::Thinking(text, _) => json!({ "reasoning_content": text }),
            Piece::Call(name, arguments) => {
                let index = pieces[..place].iter().filter(|&&piece| has_call(&[piece])).count();
                let function = json!({ "name": name, "arguments": arguments });
                json!({ "tool_calls": [{ "index": index, "id": format!("call_{place}"), "type": "function", "function": function }] })
            }
        };
        events.push(chunk(delta, None));
    }
    let reason = match end {
        End::Never => return events,
        End::Failed(message) => {
            events.push(json!({ "error": { "message": message, "type": "server_error" } }));
            return events;
        }
        End::Refused(why) => {
            events.push(chunk(json!({ "refusal": why }), None));
            "stop"
        }
        End::Length => "length",
        End::Done if has_call(pieces) => "tool_calls",
        End::Done => "stop",
    };
    let usage = json!({ "prompt_tokens": 11, "completion_tokens": 2, "total_tokens": 13 });
    let counted = with(envelope.clone(), json!({ "choices": [], "usage": usage }));
    events.extend([chunk(json!({}), Some(reason)), counted, "[DONE]".into()]);
    events
}

fn anthropic(pieces: &[Piece], end: End) -> Vec<Value> {
    let usage = json!({ "input_tokens": 7, "cache_read_input_tokens": 3, "cache_creation_input_tokens": 1, "output_tokens": 1 });
    let message = json!({ "id": "msg_0", "type": "message", "role": "assistant", "model": "local", "content": [], "usage": usage });
    let mut events = vec![json!({ "type": "message_start", "message": message }), json!({ "type": "ping" })];
    for (index, &piece) in pieces.iter().enumerate() {
        let (block, deltas) = match piece {
            Piece::Text(text) => {
                (json!({ "type": "text", "text": "" }), vec![json!({ "type": "text_delta", "text": text })])
            }
            Piece::Thinking(text, signature) => (
                json!({ "type": "thinking", "thinking": "", "signature": "" }),
                vec![
                    json!({ "type": "thinking_delta", "thinking": text }),
                    json!({ "type": "signature_delta", "signature": signature }),
                ],
            ),
            Piece::Call(name, arguments) => (
                json!({ "type": "tool_use", "id": format!("call_{index}"), "name": name, "input": {} }),
                vec![json!({ "type": "input_json_delta", "partial_json": arguments })],
            ),
        };
        events.push(json!({ "type": "content_block_start", "index": index, "content_block": block }));
        events.extend(
            deltas
                .iter()
                .map(|delta| json!({ "type": "content_block_delta", "index": index, "delta": delta })),
        );
        events.push(json!({ "type": "content_block_stop", "index": index }));
    }
    let delta = match end {
        End::Never => return events,
        End::Failed(message) => {
            events.push(
                json!({ "type": "error", "error": { "type": "overloaded_error", "message": message } }),
            );
            return events;
        }
        End::Refused(why) => {
            json!({ "stop_reason": "refusal", "stop_details": { "type": "refusal", "category": "cyber", "explanation": why } })
        }
        End::Length => json!({ "stop_reason": "max_tokens" }),
        End::Done => json!({ "stop_reason": if has_call(pieces) { "tool_use" } else { "end_turn" } }),
    };
    events.push(json!({ "type": "message_delta", "delta": delta, "usage": { "output_tokens": 2 } }));
    events.push(json!({ "type": "message_stop" }));
    events
}

fn responses(pieces: &[Piece], end: End) -> Vec<Value> {
    let response = json!({
        "id": "resp_0", "object": "response", "created_at": 1, "model": "local", "status": "in_progress",
        "output": [], "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
    });
    let mut events = vec![json!({ "type": "created", "response": response })];
    let mut output = Vec::new();
    let refusal = if let End::Refused(why) = end { Some(refusal_item(why)) } else { None };
    for (index, (empty, steps, whole)) in
        pieces.iter().enumerate().map(output_item).chain(refusal).enumerate()
    {
        let place = json!({ "output_index": index, "item_id": empty["id"] });
        let whole = with(empty.clone(), with(whole, json!({ "status": "completed" })));
        events.push(json!({ "type": "output_item.added", "output_index": index, "item": empty }));
        events.extend(steps.into_iter().map(|step| with(step, place.clone())));
        if end != End::Never {
            events.push(json!({ "type": "output_item.done", "output_index": index, "item": whole }));
        }
        output.push(whole);
    }
    let usage = json!({
        "input_tokens": 11, "output_tokens": 2, "total_tokens": 13,
        "input_tokens_details": { "cached_tokens": 3, "cache_write_tokens": 1 },
        "output_tokens_details": { "reasoning_tokens": 0 },
    });
    let outcome = match end {
        End::Never => None,
        End::Failed(message) => {
            Some(json!({ "status": "failed", "error": { "code": "server_error", "message": message } }))
        }
        End::Length => {
            Some(json!({ "status": "incomplete", "incomplete_details": { "reason": "max_output_tokens" } }))
        }
        End::Done | End::Refused(_) => Some(json!({ "status": "completed" })),
    };
    let ended =
        outcome.map(|outcome| with(with(response, outcome), json!({ "output": output, "usage": usage })));
    events.extend(ended.map(|response| json!({ "type": response["status"], "response": response })));
    let numbered = |(number, event): (usize, Value)| {
        let name = format!("response.{}", event["type"].as_str().unwrap());
        with(event, json!({ "type": name, "sequence_number": number }))
    };
    events.into_iter().enumerate().map(numbered).collect()
}

/// An item as it starts, the events that fill it, and the fields that it has then.
type OutputItem = (Value, Vec<Value>, Value);

fn output_item((index, piece): (usize, &Piece)) -> OutputItem {
    match *piece {
        Piece::Text(text) => {
            let part = |text| json!({ "type": "output_text", "text": text, "annotations": [] });
            let delta = json!({ "type": "output_text.delta", "delta": text, "logprobs": [] });
            message_item(index, part(""), delta, part(text))
        }
        Piece::Thinking(text, encrypted) => {
            let part = |text| json!({ "type": "summary_text", "text": text });
            let steps = vec![
                json!({ "type": "reasoning_summary_part.added", "summary_index": 0, "part": part("") }),
                json!({ "type": "reasoning_summary_text.delta", "summary_index": 0, "delta": text }),
            ];
            let whole = json!({ "summary": [part(text)], "encrypted_content": encrypted });
            (json!({ "type": "reasoning", "id": format!("rs_{index}"), "summary": [] }), steps, whole)
        }
        Piece::Call(name, arguments) => (
            json!({ "type": "function_call", "id": format!("fc_{index}"), "call_id": format!("call_{index}"), "name": name, "arguments": "" }),
            vec![json!({ "type": "function_call_arguments.delta", "delta": arguments })],
            json!({ "arguments": arguments }),
        ),
    }
}

fn refusal_item(why: &str) -> OutputItem {
    let part = |text| json!({ "type": "refusal", "refusal": text });
    message_item(99, part(""), json!({ "type": "refusal.delta", "delta": why }), part(why))
}

fn message_item(index: usize, empty: Value, delta: Value, whole: Value) -> OutputItem {
    let item = json!({ "type": "message", "id": format!("msg_{index}"), "role": "assistant", "status": "in_progress", "content": [] });
    let steps = [json!({ "type": "content_part.added", "part": empty }), delta];
    (item, steps.map(|step| with(step, json!({ "content_index": 0 }))).into(), json!({ "content": [whole] }))
}
