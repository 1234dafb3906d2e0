//! The log of Kimi CLI. It names no model.

use std::path::Path;

use md5::{Digest, Md5};
use serde_json::Value;

use super::{STATE, SUMMARY_START, is_injected, run_name, session_folder, start_of, take_part};
use crate::import::draft::parts::{self, list, text};
use crate::import::draft::{Draft, blocks};
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::source::lines::Lines;
use crate::import::source::{documents, file};
use crate::model::message::Role;

/// What the model is sent, which starts afresh at each compaction.
const CONTEXT: &str = "context.jsonl";
/// The kinds that are ignored, because they hold nothing of the conversation. A run's events are also in its own log.
const OTHER_RECORDS: &str =
    "Turn* Step* Compaction* Subagent* Approval* Question* Hook* MCP* Notification Plan* Btw*";

pub(super) fn import(path: &Path, sink: &mut Sink) -> SourceResult {
    let records = sink.records(path)?;
    let folder = session_folder(path);
    let id = if file::name_of(path) == super::LOG {
        file::name_of(folder).to_owned()
    } else {
        first_time(&records)
    };
    let last_compaction = records.iter().rposition(|record| record["message"]["type"] == "CompactionEnd");
    sink.session(start_of(path, &id, &workspace_of(folder).unwrap_or_default()), |draft| {
        for name in [STATE, CONTEXT] {
            draft.keep_side_files(&path.with_file_name(name));
        }
        if run_name(path).is_none() {
            draft.set_title(&documents::read_json(&path.with_file_name(STATE))["custom_title"], &[]);
        }
        for (index, record) in records.iter().enumerate() {
            draft.at(None, parts::seconds(&record["timestamp"]));
            if record["message"]["type"] == "CompactionEnd" {
                let summary = latest_summary(path).filter(|_| Some(index) == last_compaction);
                draft.compact_with_changing_summary(summary.as_deref())?;
            }
            take(record, draft)?;
        }
        Ok(())
    })
}

/// Stands for the id of a log that was copied out of its folder.
fn first_time(records: &[Value]) -> String {
    records.iter().find_map(|record| record.get("timestamp")).map(Value::to_string).unwrap_or_default()
}

/// A session's folder is in one that is named by the MD5 of its workspace. Kimi has a list of those.
fn workspace_of(session: &Path) -> Option<String> {
    let registry = documents::read_json(&file::above(session, 3).join("kimi.json"));
    let is_its = |path: &&str| hex::encode(Md5::digest(path)) == file::name_of(file::above(session, 1));
    list(&registry["work_dirs"])
        .iter()
        .filter_map(|entry| entry["path"].as_str())
        .find(is_its)
        .map(String::from)
}

fn latest_summary(log: &Path) -> Option<String> {
    let is_summary = |record: &Value| text(&record["content"][0]["text"]).starts_with(SUMMARY_START);
    let record = Lines::header(&log.with_file_name(CONTEXT), is_summary).ok()?;
    Some(parts::text_of(&parts::message(Role::Compaction, list(&record["content"]).get(1..)?)).to_owned())
}

fn take(record: &Value, draft: &mut Draft) -> SourceResult {
    let payload = &record["message"]["payload"];
    match text(&record["message"]["type"]) {
        "TurnBegin" | "SteerInput" => {
            let mut prompt = parts::message(Role::User, parts::blocks(&payload["user_input"]));
            if parts::is_command(parts::text_of(&prompt)) || is_injected(parts::text_of(&prompt)) {
                prompt.role = Role::Notice;
            }
            draft.add_message(prompt)?;
        }
        "ContentPart" => take_part(payload, draft)?,
        "ToolCall" => draft.push(blocks::openai_call(payload))?,
        "ToolResult" => {
            let outcome = &payload["return_value"];
            let blocks = parts::blocks(&outcome["output"])
                .iter()
                .chain([&outcome["message"]])
                .filter(|block| *block != "");
            let output = parts::message(Role::ToolResult, blocks);
            draft.push(parts::into_result(output, &payload["tool_call_id"], outcome["is_error"] == true))?;
        }
        "StatusUpdate" => {
            if let counts @ Value::Object(_) = &payload["token_usage"] {
                let keys = ["input_other", "input_cache_read", "input_cache_creation", "output"];
                // A fork copies records with their times, so the same request gets the same uid.
                let names = [text(&payload["message_id"]), &record["timestamp"].to_string()];
                draft.record_request(&names, parts::usage(keys.map(|key| &counts[key])));
            }
        }
        kind if kind.is_empty() || file::is_among(kind, OTHER_RECORDS) => {}
        kind => draft.unknown.add(&[kind]),
    }
    Ok(())
}
