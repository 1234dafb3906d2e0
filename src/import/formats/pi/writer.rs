//! Writing a session that pi resumes.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use uuid::Uuid;

use super::{MARK, folder_for, settings};
use crate::import::formats::writing::{self, Handed, HandoffError, MODEL};
use crate::model::dialogue::{Act, Step, UserContent};

pub(super) fn write(handed: &Handed, home: &Path) -> Result<(String, PathBuf), HandoffError> {
    let id = Uuid::new_v4().to_string();
    let workspace = handed.workspace().to_string_lossy();
    let timestamp = handed.timestamp();
    let header = json!({
        "type": "session", "version": 3, "id": id, "timestamp": timestamp, "cwd": workspace, MARK: handed.mark.to_string(),
    });
    let title = json!({ "type": "session_info", "name": handed.session.title });
    let entries = handed.steps.iter().flat_map(|step| entries(step, handed.mark.at.0));
    let entries = entries.chain(default_model(home)).chain([title]);
    let chain = entries.zip(0_u32..).map(|(mut entry, number)| {
        let name = |number| format!("{number:08x}");
        entry["id"] = name(number).into();
        entry["parentId"] = number.checked_sub(1).map(name).into();
        entry["timestamp"] = json!(timestamp);
        entry
    });

    let name = format!("{}_{id}.jsonl", timestamp.replace([':', '.'], "-"));
    let path = folder_for(&workspace, home).join(name);
    writing::create_lines(&path, std::iter::once(header).chain(chain))?;
    Ok((id, path))
}

/// An entry that switches to pi's default model. Without this entry pi would use the same model, but warn
/// that it lacks the model of the last answer.
fn default_model(home: &Path) -> Option<Value> {
    let settings = settings(home);
    let provider = settings["defaultProvider"].as_str()?;
    let model = settings["defaultModel"].as_str()?;
    Some(json!({ "type": "model_change", "provider": provider, "modelId": model }))
}

fn entries(step: &Step, millis: i64) -> Vec<Value> {
    let entry = |mut message: Value| {
        message["timestamp"] = millis.into();
        json!({ "type": "message", "message": message })
    };
    match step {
        Step::Prompt(prompt) => vec![entry(json!({ "role": "user", "content": blocks(prompt) }))],
        Step::Notice(notice) => {
            vec![
                json!({ "type": "custom_message", "customType": "raw", "content": blocks(notice), "display": false }),
            ]
        }
        Step::Response(acts) => {
            // pi adds up these fields without checking that they exist.
            let cost = json!({ "input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0, "total": 0 });
            let usage = json!({ "input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0, "totalTokens": 0, "cost": cost });
            let response = json!({
                "role": "assistant", "content": Vec::from_iter(acts.iter().map(block)),
                "api": "raw", "provider": "raw", "model": MODEL, "usage": usage,
                "stopReason": if step.calls().next().is_some() { "toolUse" } else { "stop" },
            });
            let results = step.calls().map(|call| {
                json!({
                    "role": "toolResult", "toolCallId": call.id, "toolName": call.name,
                    "content": blocks(&call.result), "isError": call.failed,
                })
            });
            std::iter::once(response).chain(results).map(entry).collect()
        }
    }
}

fn block(act: &Act) -> Value {
    match act {
        Act::Say(text) => json!({ "type": "text", "text": text }),
        Act::Call(call) => {
            json!({ "type": "toolCall", "id": call.id, "name": call.name, "arguments": call.arguments })
        }
    }
}

fn blocks(content: &UserContent) -> Vec<Value> {
    content.blocks(
        |text| json!({ "type": "text", "text": text }),
        |image| json!({ "type": "image", "data": image.base64, "mimeType": image.media_type }),
    )
}
