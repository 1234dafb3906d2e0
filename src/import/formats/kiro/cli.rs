//! The log of version 2 of Kiro's CLI, with a description beside it. Only its prompts have times.

use std::path::Path;

use serde_json::Value;

use super::NAME;
use crate::import::draft::Draft;
use crate::import::draft::parts::{self, list, text};
use crate::import::draft::start::SessionStart;
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::source::{documents, file};
use crate::model::message::Message;
use crate::model::usage::Usage;

pub(super) fn is_record(record: &Value) -> bool {
    record["version"] == "v1" && record["kind"].is_string() && record["data"]["message_id"].is_string()
}

pub(super) fn import(path: &Path, first: &Value, sink: &mut Sink) -> SourceResult {
    let about_path = path.with_extension("json");
    let about = documents::read_json(&about_path);
    let in_name = file::last_uuid(path).map(|id| id.to_string());
    let id =
        about["session_id"].as_str().or(in_name.as_deref()).unwrap_or(text(&first["data"]["message_id"]));
    sink.log::<()>(SessionStart::named(NAME, id, text(&about["cwd"])), path, |draft, log| {
        draft.keep_side_files(&about_path);
        draft.set_title(&about["title"], &[]);
        draft.set_model("", text(&about["session_state"]["rts_model_state"]["model_info"]["model_id"]));
        while let Some(record) = log.next()? {
            take(&record, draft)?;
            log.add_bookmark(draft, || Some(()));
        }
        Ok(())
    })
}

fn take(record: &Value, draft: &mut Draft) -> SourceResult {
    let data = &record["data"];
    let id = text(&data["message_id"]);
    let content = list(&data["content"]);
    draft.at(Some(id), parts::seconds(&data["meta"]["timestamp"]));
    match text(&record["kind"]) {
        "Prompt" => {
            let texts =
                content.iter().filter(|block| block["kind"] == "text").map(|block| text(&block["data"]));
            draft.add_message(Message::user(Vec::from_iter(texts).join("\n")))?;
        }
        "AssistantMessage" => {
            draft.record_request(&[id], Usage::default());
            content.iter().try_for_each(|block| take_block(block, draft))?;
        }
        "ToolResults" => content.iter().try_for_each(|block| take_block(block, draft))?,
        "Compaction" => draft.summarise(text(&data["summary"]), [])?,
        "Clear" => draft.summarise("The chat history was cleared.", [])?,
        "CancelledPrompt" => {}
        kind => draft.unknown.add(&[kind]),
    }
    Ok(())
}

fn take_block(block: &Value, draft: &mut Draft) -> SourceResult {
    let data = &block["data"];
    match text(&block["kind"]) {
        "text" => draft.add_answer(text(data))?,
        "thinking" => draft.add_reasoning(parts::thought(&data["text"])),
        "toolUse" => draft.push(parts::call(&data["toolUseId"], &data["name"], &data["input"]))?,
        "toolResult" => {
            let pieces = list(&data["content"]).iter().map(|piece| &piece["data"]);
            draft.push(super::result(&data["toolUseId"], pieces, &data["status"]))?;
        }
        kind => draft.unknown.add(&["block", kind]),
    }
    Ok(())
}
