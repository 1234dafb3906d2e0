//! A session as a list of OpenAI's chat messages, on one line.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::Part;
use super::steps::{self, Response, Step, call_id, text, trimmed};
use crate::model::id::SessionId;
use crate::model::message::Message;
use crate::store::Store;
use crate::sys::json;

/// The format allows no call without a result.
const NO_RESULT: &str = "[no result]";

pub(super) fn write(store: &Store, id: SessionId, part: &Part, out: &mut impl Write) -> io::Result<()> {
    write!(out, "{{\"messages\":[")?;
    let mut separator = "";
    steps::each(store, id, part, |step| {
        let messages = match step {
            Step::Other(item) => vec![other(store, &item.message)?],
            Step::Response(response) => exchange(store, &response)?,
        };
        messages.iter().try_for_each(|message| {
            out.write_all(std::mem::replace(&mut separator, ",").as_bytes())?;
            json::write(out, message)
        })
    })?;
    writeln!(out, "]}}")
}

fn other(store: &Store, message: &Message) -> io::Result<Value> {
    let words = steps::text_of_other(store, message)?;
    if !message.is_prompt() {
        return Ok(json!({ "role": "system", "content": words }));
    }
    let mut parts = vec![json!({ "type": "text", "text": words })];
    parts.extend(
        steps::image_urls(store, message)?
            .iter()
            .map(|url| json!({ "type": "image_url", "image_url": { "url": url } })),
    );
    Ok(json!({ "role": "user", "content": if parts.len() > 1 { json!(parts) } else { json!(words) } }))
}

/// The model's message, and then one for each result.
fn exchange(store: &Store, response: &Response) -> io::Result<Vec<Value>> {
    let mut calls = Vec::new();
    let mut results = Vec::new();
    for (call, result) in response.calls() {
        let function =
            json!({ "name": call.message.tool(), "arguments": text(store, &call.message.content)? });
        calls.push(json!({ "id": call_id(call), "type": "function", "function": function }));
        let output = result.map_or(Ok(NO_RESULT.into()), |result| text(store, &result.message.content))?;
        results.push(json!({ "role": "tool", "tool_call_id": call_id(call), "content": output }));
    }
    let answer = response.answer().map(|answer| text(store, &answer.content)).transpose()?;
    let message = json!({
        "role": "assistant", "content": answer, "reasoning_content": response.reasoning(store)?, "tool_calls": calls,
    });
    Ok([vec![trimmed(message)], results].concat())
}
