//! The rules by which the hosted APIs refuse a history.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{ANTHROPIC, RESPONSES};

fn require(condition: bool, rule: &str) -> Result<(), String> {
    condition.then_some(()).ok_or(rule.to_owned())
}

fn is_name(value: &Value, longest: usize) -> bool {
    let name = value.as_str().unwrap_or_default();
    (1..=longest).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

pub(super) fn blocks(message: &Value) -> Vec<Value> {
    match &message["content"] {
        Value::String(text) => vec![json!({ "type": "text", "text": text })],
        other => other.as_array().cloned().unwrap_or_default(),
    }
}

/// The messages of a valid request. Those of the Responses API are given as chat messages.
pub(super) fn check(request: &Value, method: &str) -> Result<Vec<Value>, String> {
    let messages = match method {
        RESPONSES => as_chat(request)?,
        _ => request["messages"].as_array().cloned().unwrap_or_default(),
    };
    let last = &messages.last().ok_or("no messages")?["role"];
    require(last == "user" || last == "tool", "the last message must be a prompt or a result")?;
    if method == ANTHROPIC { check_anthropic(&messages) } else { check_openai(&messages) }.map(|()| messages)
}

fn as_chat(request: &Value) -> Result<Vec<Value>, String> {
    require(request["store"] == false, "a request that would be stored")?;
    let (mut messages, mut has_reasoned) = (Vec::<Value>::new(), false);
    let input = request["input"].as_array().ok_or("no input")?;
    for (place, item) in input.iter().enumerate() {
        let is_models = |item: &Value| item["role"] != "user" && item["type"] != "function_call_output";
        has_reasoned = is_models(item) && (has_reasoned || item["type"] == "reasoning");
        require(item["id"].is_null() || has_reasoned, "an item's id without its reasoning")?;
        match item["type"].as_str().unwrap_or_default() {
            "reasoning" => {
                require(item["encrypted_content"].is_string(), "reasoning that is not stored")?;
                require(input.get(place + 1).is_some_and(is_models), "reasoning that leads to nothing")?;
            }
            "function_call_output" => {
                messages.push(json!({ "role": "tool", "tool_call_id": item["call_id"], "content": item["output"].to_string() }));
            }
            "function_call" => {
                if messages.last().is_none_or(|last| last["tool_calls"].is_null()) {
                    messages.push(json!({ "role": "assistant", "tool_calls": [] }));
                }
                let calls = messages.last_mut().unwrap()["tool_calls"].as_array_mut().unwrap();
                calls.push(json!({ "id": item["call_id"], "function": item }));
            }
            // Text may come between the calls of one response.
            _ if is_models(item) && messages.last().is_some_and(|last| last["tool_calls"].is_array()) => {}
            _ => messages.push(item.clone()),
        }
    }
    Ok(messages)
}

fn check_openai(messages: &[Value]) -> Result<(), String> {
    let mut waiting = HashSet::new();
    for message in messages {
        if message["role"] == "tool" {
            require(waiting.remove(&message["tool_call_id"]), "a result without its call")?;
            require(message["content"].is_string(), "a result that is not text")?;
            continue;
        }
        require(waiting.is_empty(), "a call without a result")?;
        let calls = message["tool_calls"].as_array();
        require(calls.is_none_or(|calls| !calls.is_empty()), "empty tool_calls")?;
        require(calls.is_some() || !blocks(message).is_empty() && message["content"] != "", "no content")?;
        for call in calls.into_iter().flatten() {
            require(is_name(&call["id"], 40) && waiting.insert(&call["id"]), "a bad call id")?;
            require(is_name(&call["function"]["name"], 64), "a bad tool name")?;
            serde_json::from_str::<Value>(call["function"]["arguments"].as_str().unwrap_or_default())
                .map_err(|error| error.to_string())?;
        }
    }
    require(waiting.is_empty(), "a call without a result")
}

fn check_anthropic(messages: &[Value]) -> Result<(), String> {
    require(messages[0]["role"] == "user", "the first message must be the user's")?;
    require(messages.iter().all(|message| !blocks(message).is_empty()), "empty content")?;
    let (mut waiting, mut seen) = (HashSet::new(), HashSet::new());
    for turn in messages.chunk_by(|a, b| a["role"] == b["role"]) {
        let is_user = turn[0]["role"] == "user";
        for block in turn.iter().flat_map(blocks) {
            match block["type"].as_str().unwrap_or_default() {
                "tool_result" => {
                    require(is_user && waiting.remove(&block["tool_use_id"]), "a result without its call")?
                }
                _ if is_user && !waiting.is_empty() => return Err("results must come first".into()),
                "text" => {
                    require(!block["text"].as_str().unwrap_or_default().trim().is_empty(), "blank text")?
                }
                "thinking" => require(
                    block["signature"].as_str().is_some_and(|it| !it.is_empty()),
                    "unsigned thinking",
                )?,
                "tool_use" => {
                    require(is_name(&block["id"], 64) && seen.insert(block["id"].clone()), "a bad call id")?;
                    require(block["input"].is_object(), "input must be an object")?;
                    waiting.insert(block["id"].clone());
                }
                _ => {}
            }
        }
        require(!is_user || waiting.is_empty(), "a call without a result")?;
    }
    Ok(())
}
