//! Decoding the output of one Codex call.

use serde_json::Value;

use crate::import::draft::parts::{self, text};
use crate::model::message::{Message, Role};
use crate::sys::json;

const EXIT_CODE_LABELS: [&str; 2] = ["Process exited with code ", "Exit code: "];
const FAILURE_STARTS: [&str; 3] = ["Script failed", "apply_patch verification failed", "patch rejected"];
/// How many lines at the start of an output may be Codex's own header, which has the exit code.
const MAX_HEADER_LINES: usize = 8;

/// The result in an output item. `event` is the call's `item_completed` event, or null.
///
/// An output has no error flag, so every place in which some version of Codex records a failure is checked.
pub(super) fn result(item: &Value, event: &Value) -> Message {
    let wrapped: Value = serde_json::from_str(text(&item["output"])).unwrap_or_default();
    let body = if wrapped["metadata"].is_object() && wrapped["output"].is_string() { &wrapped } else { item };
    let mut output = parts::message(Role::ToolResult, parts::blocks(&body["output"]));

    let header =
        || parts::text_of(&output).lines().take(MAX_HEADER_LINES).take_while(|line| *line != "Output:");
    let in_header = header()
        .find_map(|line| EXIT_CODE_LABELS.iter().find_map(|label| line.strip_prefix(label)?.parse().ok()));
    let exit_code = event["exit_code"].as_i64().or(body["metadata"]["exit_code"].as_i64()).or(in_header);
    let failed = exit_code.is_some_and(|code| code != 0)
        || matches!(text(&event["status"]), "failed" | "declined")
        || header().next().is_some_and(|line| FAILURE_STARTS.iter().any(|start| line.starts_with(start)))
        || header().any(|line| line.starts_with("aborted by user"));
    if text(&event["aggregated_output"]).len() as u64 > output.content.len() {
        output.content = text(&event["aggregated_output"]).into();
    }
    parts::into_result(parts::with_exit_status(output, exit_code), &item["call_id"], failed)
}

/// The result of a script with the plain output of each command that it printed as JSON. `None` if it has no such JSON.
///
/// It has failed if one of the commands has. If the script `has_patch`, it has not, because that patch was applied.
pub(super) fn unwrapped(result: &Message, has_patch: bool) -> Option<Message> {
    let printed = parts::text_of(result);
    if !printed.starts_with("Script ") {
        return None;
    }
    let mut plain = String::new();
    let mut has_commands = false;
    let mut has_failed = false;
    for line in printed.split_inclusive('\n') {
        let Some(command) = command_in(line) else {
            plain += line;
            continue;
        };
        has_commands = true;
        if let Some(code) = command["exit_code"].as_i64().filter(|&code| code != 0) {
            has_failed = true;
            plain += &format!("{}{code}\n", EXIT_CODE_LABELS[0]);
        } else if let Some(id) = command["session_id"].as_i64() {
            plain += &format!("Process running with session ID {id}\n");
        }
        plain += text(&command["output"]);
        if line.ends_with('\n') && !plain.ends_with('\n') {
            plain += "\n";
        }
    }
    let role = if has_failed && !has_patch { Role::ToolError } else { result.role };
    has_commands.then(|| Message { role, content: plain.into(), ..result.clone() })
}

fn command_in(line: &str) -> Option<Value> {
    let command: Value = line.starts_with("{\"").then(|| json::parse(line.as_bytes()))?.ok()?;
    (command["output"].is_string() && command["wall_time_seconds"].is_number()).then_some(command)
}
