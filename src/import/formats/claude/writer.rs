//! Writing a session that Claude Code can resume. Claude Code follows `parentUuid` back from the last record,
//! so every record needs that link.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use unicode_normalization::UnicodeNormalization;
use uuid::Uuid;

use super::{MARK, projects};
use crate::import::formats::writing::{self, Handed, HandoffError, MODEL};
use crate::model::dialogue::{Act, Step, ToolUse, UserContent};

/// The version of Claude Code whose records this writer imitates.
const VERSION: &str = "2.1.358";
const MAX_FOLDER_NAME: usize = 200;

pub(super) fn write(handed: &Handed, home: &Path) -> Result<(String, PathBuf), HandoffError> {
    let id = Uuid::new_v4().to_string();
    let workspace = handed.workspace().to_string_lossy();
    let timestamp = handed.timestamp();
    let mut parent = None;
    let chain = handed.steps.iter().flat_map(records).map(|mut record| {
        let uuid = Uuid::new_v4().to_string();
        if parent.is_none() {
            record[MARK] = handed.mark.to_string().into();
        }
        record["parentUuid"] = parent.replace(uuid.clone()).into();
        record["uuid"] = uuid.into();
        record["isSidechain"] = false.into();
        record["userType"] = "external".into();
        record["timestamp"] = json!(timestamp);
        record["version"] = VERSION.into();
        record["cwd"] = json!(workspace);
        record["sessionId"] = json!(id);
        record
    });
    let title = json!({ "type": "ai-title", "aiTitle": handed.session.title, "sessionId": id });
    let path = projects(home).join(folder_name(&workspace)).join(format!("{id}.jsonl"));
    writing::create_lines(&path, chain.chain([title]))?;
    Ok((id, path))
}

fn records(step: &Step) -> Vec<Value> {
    let user = |content: Value| json!({ "type": "user", "message": { "role": "user", "content": content } });
    match step {
        Step::Prompt(prompt) => vec![user(content(prompt))],
        Step::Notice(notice) => {
            let mut record = user(content(notice));
            record["isMeta"] = true.into();
            vec![record]
        }
        // Each block is a record of its own, and the records of one response share a message id.
        Step::Response(acts) => {
            let id = format!("msg_{}", Uuid::new_v4().simple());
            let stop_reason = if step.calls().next().is_some() { "tool_use" } else { "end_turn" };
            let assistant = |act| {
                let message = json!({
                    "id": id, "type": "message", "role": "assistant", "model": MODEL, "content": [block(act)],
                    "stop_reason": stop_reason, "stop_sequence": null,
                    "usage": { "input_tokens": 0, "output_tokens": 0 },
                });
                json!({ "type": "assistant", "message": message })
            };
            acts.iter().map(assistant).chain(step.calls().map(|call| user(json!([result(call)])))).collect()
        }
    }
}

fn block(act: &Act) -> Value {
    match act {
        Act::Say(text) => json!({ "type": "text", "text": text }),
        Act::Call(call) => {
            json!({ "type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments })
        }
    }
}

fn result(call: &ToolUse) -> Value {
    json!({ "type": "tool_result", "tool_use_id": call.id, "content": content(&call.result), "is_error": call.failed })
}

fn content(content: &UserContent) -> Value {
    if content.images.is_empty() {
        return json!(content.text);
    }
    json!(content.blocks(
        |text| json!({ "type": "text", "text": text }),
        |image| json!({ "type": "image", "source": { "type": "base64", "media_type": image.media_type, "data": image.base64 } }),
    ))
}

/// The name of the folder for a workspace's sessions, as Claude Code computes it.
///
/// Accents are composed first. Each UTF-16 unit that is not an ASCII letter or digit becomes `-`. A name that is too long is cut, and
/// gets a hash of the whole path in base 36.
pub(super) fn folder_name(workspace: &str) -> String {
    let workspace = String::from_iter(workspace.nfc());
    let plain = |unit| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric).map_or('-', char::from);
    let name: String = workspace.encode_utf16().map(plain).collect();
    if name.len() <= MAX_FOLDER_NAME {
        return name;
    }
    let hash =
        workspace.encode_utf16().fold(0_i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
    let places =
        std::iter::successors(Some(hash.unsigned_abs()), |rest| Some(rest / 36).filter(|&rest| rest > 0));
    let digits: Vec<char> = places.filter_map(|rest| char::from_digit(rest % 36, 36)).collect();
    format!("{}-{}", &name[..MAX_FOLDER_NAME], String::from_iter(digits.into_iter().rev()))
}
