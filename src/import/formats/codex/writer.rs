//! Writing a thread that Codex can resume. Codex sends the items to its model and shows the events on screen,
//! so each message is written as both.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{FOLDERS, codex_home};
use crate::import::formats::writing::{self, Handed, HandoffError};
use crate::model::dialogue::{Act, Step, UserContent};

/// The version of Codex whose records this writer imitates.
const VERSION: &str = "0.177.3";

pub(super) fn write(handed: &Handed, home: &Path) -> Result<(String, PathBuf), HandoffError> {
    let id = new_id(handed);
    let timestamp = handed.timestamp();
    // `model_provider` is left out, so that Codex goes on with the provider in its config.
    let meta = json!({
        "id": id, "timestamp": timestamp, "cwd": handed.workspace().to_string_lossy(),
        "originator": "raw", "cli_version": VERSION, "source": "cli", super::MARK: handed.mark.to_string(),
    });
    let lines = std::iter::once(("session_meta", meta)).chain(handed.steps.iter().flat_map(records));
    let local = TimeZone::system().to_datetime(Timestamp::from(handed.mark.at));
    let name = format!("{}-{id}.jsonl", local.strftime("%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S"));
    let path = codex_home(home).join(FOLDERS[0]).join(name);
    let line = |(kind, payload)| json!({ "timestamp": timestamp, "type": kind, "payload": payload });
    writing::create_lines(&path, lines.map(line))?;
    Ok((id, path))
}

/// A version 7 UUID, because Codex's ids sort by time.
fn new_id(handed: &Handed) -> String {
    let [_, _, _, _, _, _, random @ ..] = Uuid::new_v4().into_bytes();
    let millis = handed.mark.at.0.cast_unsigned();
    uuid::Builder::from_unix_timestamp_millis(millis, &random).into_uuid().to_string()
}

fn records(step: &Step) -> Vec<(&'static str, Value)> {
    let message =
        |role, content| ("response_item", json!({ "type": "message", "role": role, "content": content }));
    let event = |kind, text: &str| ("event_msg", json!({ "type": kind, "message": text }));
    match step {
        Step::Prompt(prompt) => vec![message("user", blocks(prompt)), event("user_message", &prompt.text)],
        // The tag tells Codex that nobody typed this text.
        Step::Notice(notice) => {
            let mut content = blocks(notice);
            content[0]["text"] = format!("<external_context>{}</external_context>", notice.text).into();
            vec![message("user", content)]
        }
        Step::Response(acts) => {
            let said = acts.iter().flat_map(|act| match act {
                Act::Say(text) => vec![
                    event("agent_message", text),
                    message("assistant", vec![json!({ "type": "output_text", "text": text })]),
                ],
                Act::Call(call) => {
                    let name = &call.name;
                    let arguments = call.arguments.to_string();
                    let item = json!({ "type": "function_call", "name": name, "arguments": arguments, "call_id": call.id });
                    vec![("response_item", item)]
                }
            });
            let outputs = step.calls().map(|call| {
                let result = &call.result;
                let output =
                    if result.images.is_empty() { json!(result.text) } else { json!(blocks(result)) };
                (
                    "response_item",
                    json!({ "type": "function_call_output", "call_id": call.id, "output": output }),
                )
            });
            said.chain(outputs).collect()
        }
    }
}

fn blocks(content: &UserContent) -> Vec<Value> {
    content.blocks(
        |text| json!({ "type": "input_text", "text": text }),
        |image| json!({ "type": "input_image", "image_url": image.data_url() }),
    )
}
