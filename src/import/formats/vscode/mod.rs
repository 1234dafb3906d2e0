//! Copilot Chat in VS Code: one document of requests, or a log of changes that builds it.

mod usage;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::editors;
use super::importer::{Importer, is_unwanted_in_subfolder_of};
use crate::import::draft::Draft;
use crate::import::draft::parts::{self, list, text};
use crate::import::draft::start::SessionStart;
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::source::lines::Lines;
use crate::import::source::probe::FileProbe;
use crate::import::source::{documents, file};
use crate::model::message::{Message, Role};

const NAME: &str = "vscode-copilot";
const FOLDERS: [&str; 2] = ["chatSessions", "emptyWindowChatSessions"];
/// The `modelState` of a request whose answer is finished.
const COMPLETE: u64 = 1;

pub(super) struct VsCode;

impl Importer for VsCode {
    fn name(&self) -> &'static str {
        NAME
    }

    fn version(&self) -> u32 {
        2
    }

    fn usual_places(&self, home: &Path) -> Vec<PathBuf> {
        let places =
            |user: PathBuf| [user.join("workspaceStorage"), user.join("globalStorage").join(FOLDERS[1])];
        editors::vs_code_folders(home).flat_map(places).collect()
    }

    fn should_skip(&self, path: &Path) -> bool {
        is_unwanted_in_subfolder_of(path, "User/workspaceStorage", FOLDERS[0])
    }

    fn owns_path(&self, path: &Path) -> bool {
        file::name_of(path).ends_with(".json") && FOLDERS.contains(&file::name_of(file::above(path, 1)))
    }

    fn owns_record(&self, record: &Value) -> bool {
        record["kind"] == 0 && record["v"]["requests"].is_array()
    }

    fn owns_file(&self, file: &FileProbe) -> bool {
        ["responderUsername", "creationDate"].iter().any(|key| file.has_keys(&["requests", key]))
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        let is_log = file::is_json_lines(path) || documents::first_keys(path).contains(&"kind".into());
        if !is_log && self.owns_path(path) && path.with_extension("jsonl").exists() {
            return Ok(());
        }
        let chat = if is_log { replay(path, sink)? } else { sink.document(path)? };
        let requests = list(&chat["requests"]);
        // An export has no id of its own.
        let Some(name) =
            parts::first_present([&chat["sessionId"], &chat["requests"][0]["requestId"]]).as_str()
        else {
            return Ok(());
        };
        let is_in_place = file::above(path, 1).ends_with(FOLDERS[0]);
        let workspace =
            if is_in_place { editors::workspace_beside(file::above(path, 1)) } else { PathBuf::new() };
        sink.session(SessionStart::named(NAME, name, workspace), |draft| {
            draft.set_title(parts::first_present([&chat["customTitle"], &chat["computedTitle"]]), &[]);
            match parts::time(parts::first_present([
                &chat["creationDate"],
                &chat["requests"][0]["timestamp"],
            ])) {
                None => draft.guess_time(file::modified_at(path)),
                time => draft.set_time(time),
            }
            (1..)
                .zip(requests)
                .try_for_each(|(number, request)| take(request, number == requests.len(), draft))
        })
    }
}

/// Builds the chat's document from a log of changes. Each change has a `kind`, a path `k` and a value `v`.
fn replay(path: &Path, sink: &mut Sink) -> SourceResult<Value> {
    const INITIAL: u64 = 0;
    const SET: u64 = 1;
    const APPEND: u64 = 2;
    const DELETE: u64 = 3;
    sink.charge_file(path)?;
    let mut lines = Lines::open(path)?;
    let mut chat = Value::Null;
    while let Some(mut change) = lines.next()? {
        let value = change["v"].take();
        match (change["kind"].as_u64(), parts::place_in(&mut chat, list(&change["k"]))) {
            (Some(INITIAL | SET | DELETE), Some(place)) => *place = value,
            (Some(APPEND), Some(place)) => {
                let mut elements =
                    if let Value::Array(elements) = place.take() { elements } else { Vec::new() };
                elements.truncate(change["i"].as_u64().map_or(usize::MAX, |length| length as usize));
                elements.extend(if let Value::Array(more) = value { more } else { Vec::new() });
                *place = elements.into();
            }
            _ => lines.skip("it changes nothing that the chat has", false),
        }
    }
    sink.note_skipped(lines);
    Ok(chat)
}

fn take(request: &Value, is_last: bool, draft: &mut Draft) -> SourceResult {
    let id = text(&request["requestId"]);
    let result = &request["result"];
    let state = &request["modelState"]["value"];
    let metadata = &result["metadata"];
    let model = text(&request["modelId"]);
    draft.at(Some(id), parts::time(&request["timestamp"]));
    let (provider, model) = model.split_once('/').unwrap_or(("", model));
    draft.set_model(provider, metadata["resolvedModel"].as_str().unwrap_or(model));
    let role = if request["isSystemInitiated"] == true { Role::Notice } else { Role::User };
    let prompt = Message::new(
        role,
        text(parts::first_present([&request["message"]["text"], &request["message"]])).trim(),
    );
    draft.add_message(prompt.clone())?;
    // The answer is still being written.
    if is_last && result.is_null() && !state.is_null() && *state != COMPLETE {
        return Ok(());
    }

    let rounds = list(&metadata["toolCallRounds"]);
    if rounds.iter().any(|round| !list(&round["toolCalls"]).is_empty()) {
        rounds.iter().try_for_each(|round| take_round(round, &metadata["toolCallResults"], draft))?;
    } else {
        take_shown(list(&request["response"]), draft)?;
    }
    if result["errorDetails"]["code"] != "canceled" {
        draft.push(parts::failure_notice(&result["errorDetails"]))?;
    }
    usage::record(request, draft);
    if let Some(summary) = metadata["summary"]["text"].as_str() {
        draft.summarise(summary, [])?;
    } else if let Some(summary) =
        list(&metadata["summaries"]).iter().rfind(|summary| summary["text"].is_string())
    {
        let is_last_summarised = |round: &Value| round["id"] == summary["toolCallRoundId"];
        // A summary that names a round of an earlier turn leaves all of this turn.
        let kept = match rounds.iter().position(is_last_summarised) {
            Some(last) => &rounds[last + 1..],
            None => rounds,
        };
        let kept = kept.iter().flat_map(|round| messages_in(round, &metadata["toolCallResults"]));
        draft.summarise(text(&summary["text"]), [prompt].into_iter().chain(kept))?;
    }
    Ok(())
}

/// Reads one round of calls as the model saw it. Only the rounds have all arguments and outputs.
fn take_round(round: &Value, results: &Value, draft: &mut Draft) -> SourceResult {
    draft.add_reasoning(parts::reasoning(&words_in(&round["thinking"]["text"]), &Value::Null, &Value::Null));
    draft.add_messages(messages_in(round, results))
}

fn messages_in(round: &Value, results: &Value) -> Vec<Message> {
    let calls = list(&round["toolCalls"]);
    let result = |call: &Value| {
        let output = words_in(&results.get(text(&call["id"]))?["content"]);
        let failed = output.starts_with("ERROR") || parts::has_failed(&output, "Command exited with code");
        Some(parts::result(&call["id"], &output, failed))
    };
    let mut messages = vec![Message::assistant(text(&round["response"]))];
    messages.extend(calls.iter().map(|call| parts::call(&call["id"], &call["name"], &call["arguments"])));
    messages.extend(calls.iter().filter_map(result));
    messages
}

/// Reads a response as it was displayed, for a request that has no rounds with calls.
fn take_shown(pieces: &[Value], draft: &mut Draft) -> SourceResult {
    let mut answer = String::new();
    for piece in pieces {
        let id = &piece["toolCallId"];
        let kind = text(&piece["kind"]);
        if matches!(kind, "thinking" | "toolInvocationSerialized" | "textEditGroup") {
            draft.add_answer(std::mem::take(&mut answer).trim())?;
        }
        match kind {
            "" => answer.push_str(text(&piece["value"])),
            "markdownContent" | "markdownVuln" => answer.push_str(text(&piece["content"]["value"])),
            "inlineReference" => {
                let target = &piece["inlineReference"];
                let file = editors::path_of(target.get("uri").unwrap_or(target));
                answer += &format!(
                    "`{}`",
                    parts::first_present([&piece["name"], &target["name"]])
                        .as_str()
                        .unwrap_or(file::name_of(&file))
                );
            }
            "thinking" => {
                draft.add_reasoning(parts::reasoning(&words_in(&piece["value"]), &Value::Null, &Value::Null))
            }
            "toolInvocationSerialized" => {
                let particulars = &piece["toolSpecificData"];
                let details = &piece["resultDetails"];
                let arguments = match parts::first_present([
                    &particulars["commandLine"]["original"],
                    &particulars["command"],
                ]) {
                    Value::Null if details["input"].is_string() => details["input"].clone(),
                    Value::Null => {
                        json!({ "description": words_in(parts::first_present([&piece["invocationMessage"], &piece["pastTenseMessage"]])) })
                    }
                    command => json!({ "command": command }),
                };
                let output = parts::first_present([
                    &particulars["terminalCommandOutput"],
                    &details["output"],
                    &piece["pastTenseMessage"],
                ]);
                let status = particulars["terminalCommandState"]["exitCode"].as_i64();
                let failed = details["isError"] == true || status.is_some_and(|status| status != 0);
                draft.add_messages([
                    parts::call(id, &piece["toolId"], &arguments),
                    parts::result(id, &words_in(output), failed),
                ])?;
            }
            // Edit mode changes files without a tool call, so a call is made up for the edit.
            "textEditGroup" if pieces.iter().all(|piece| piece["toolId"].is_null()) => {
                let edits = list(&piece["edits"])
                    .iter()
                    .flat_map(list)
                    .map(|edit| json!({ "new_text": edit["text"] }));
                let tool = json!("edit");
                let arguments =
                    json!({ "path": editors::path_of(&piece["uri"]), "edits": Vec::from_iter(edits) });
                draft.add_messages([
                    parts::call(&tool, &tool, &arguments),
                    parts::result(&tool, "Edited.", false),
                ])?;
            }
            _ => {}
        }
    }
    draft.add_answer(answer.trim())
}

/// The text in a string, a list, or a tree of rendered elements.
fn words_in(value: &Value) -> String {
    match value {
        Value::String(words) => words.clone(),
        Value::Array(values) => values.iter().map(words_in).collect(),
        Value::Object(_) => {
            ["text", "value", "node", "children"].iter().map(|key| words_in(&value[key])).collect()
        }
        _ => String::new(),
    }
}
