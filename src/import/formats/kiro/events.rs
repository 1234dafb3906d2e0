//! The log of events that Kiro's editor writes, and version 3 of its CLI.

use std::path::Path;

use serde_json::Value;

use super::NAME;
use crate::import::draft::Draft;
use crate::import::draft::parts::{self, list, text};
use crate::import::draft::start::SessionStart;
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::source::{documents, file};
use crate::model::message::Role;
use crate::model::usage::{Usage, UsageDetails};

pub(super) const ABOUT: &str = "session.json";
/// The kinds that are ignored, because they hold nothing of the conversation or only repeat it.
const OTHER_EVENTS: &str = "session_* turn_* agent_note steering_inclusion ContextualHookInvoked *interaction* tombstone sub_agent_*";

pub(super) fn is_record(record: &Value) -> bool {
    record["type"].is_null()
        && record["id"].is_string()
        && record["timestamp"].is_string()
        && record["payload"]["type"].is_string()
}

pub(super) fn import(path: &Path, first: &Value, sink: &mut Sink) -> SourceResult {
    let is_run = file::above(path, 1).ends_with("sub-executions");
    let about = documents::read_json(&file::above(path, if is_run { 2 } else { 1 }).join(ABOUT));
    let session = text(parts::first_present([&about["id"], &first["id"]]));
    let workspace = text(&about["workspacePaths"][0]);
    let start = if is_run {
        SessionStart::named(NAME, &format!("{session}/{}", file::name_of(path)), workspace)
            .under_name(Some(session))
    } else {
        SessionStart::named(NAME, session, workspace)
    };
    sink.log::<()>(start, path, |draft, log| {
        if !is_run {
            draft.keep_side_files(&path.with_file_name(ABOUT));
            draft.set_title(&about["title"], &["New Session"]);
        }
        draft.set_model("", text(&about["modelId"]));
        while let Some(record) = log.next()? {
            draft.at(record["id"].as_str(), parts::time(&record["timestamp"]));
            take(&record, draft)?;
            log.add_bookmark(draft, || Some(()));
        }
        Ok(())
    })
}

fn take(record: &Value, draft: &mut Draft) -> SourceResult {
    let event = &record["payload"];
    let content =
        |role| parts::message(role, parts::blocks(&event["content"]).iter().chain(list(&event["images"])));
    match (text(&event["type"]), text(&event["operationType"])) {
        ("user", _) => draft.add_message(content(Role::User))?,
        // Dots stand for reasoning that Kiro has left out.
        ("assistant", "Reasoning") => {
            draft.add_reasoning(parts::thought(&event["content"]).filter(|_| event["content"] != "..."))
        }
        ("assistant", "Summary") => draft.summarise(text(&event["content"]), [])?,
        ("assistant", _) => draft.push(content(Role::Assistant))?,
        ("tool_call", _) => {
            draft.push(parts::call(&event["toolCallId"], &event["toolName"], &event["args"]))?
        }
        ("tool_result", _) => {
            let output = parts::to_text(&event["content"]);
            // On Windows, Kiro gives -1 for a command that worked.
            let has_failed = parts::has_failed(&output, "Exit Code:") && !output.ends_with("Exit Code: -1");
            draft.push(parts::result(
                &event["toolCallId"],
                &output,
                event["success"] == false || has_failed,
            ))?;
        }
        ("usage_summary", _) => {
            let details = UsageDetails::sum(list(&event["requestIds"]).len());
            draft.record_request_with(
                &[text(&record["id"]), text(&record["timestamp"])],
                Usage::default(),
                details,
            );
        }
        ("session_metadata", _) if event["key"] == "displayError" => {
            draft.push(parts::failure_notice(&event["value"]))?
        }
        (kind, _) if file::is_among(kind, OTHER_EVENTS) => {}
        (kind, _) => draft.unknown.add(&[kind]),
    }
    Ok(())
}
