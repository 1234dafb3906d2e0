//! The task folders of Cline 2, Roo Code and early Kilo.
//!
//! A folder has one file of what was displayed and one of what the model was sent. History is read from the
//! first, if it exists.

mod sent;

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::editors;
use crate::import::draft::Draft;
use crate::import::draft::parts::{self, list, text};
use crate::import::draft::start::SessionStart;
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::source::{documents, file};
use crate::model::message::{Message, Role};
use crate::model::usage::Usage;

const SHOWN: &str = "ui_messages.json";
const SENT: &str = "api_conversation_history.json";
pub(super) const ROO_ITEM: &str = "history_item.json";
/// What the agent appends to a prompt or a result.
const APPENDED: [&str; 6] = [
    "\n# task_progress",
    "\n# TODO LIST",
    "\n# Todo List",
    "<environment_details>",
    "[TASK RESUMPTION]",
    "\nNew instructions for task",
];

/// Where an extension keeps its tasks, in each editor.
pub(super) fn places(extension: &str, home: &Path) -> Vec<PathBuf> {
    editors::user_folders(home).map(|user| user.join("globalStorage").join(extension).join("tasks")).collect()
}

pub(super) fn is_task(path: &Path) -> bool {
    matches!(file::name_of(path), SHOWN | SENT)
}

pub(super) fn is_of(extension: &str, path: &Path) -> bool {
    is_task(path) && file::name_of(file::above(path, 3)).starts_with(extension)
}

pub(super) fn import(source: &str, path: &Path, sink: &mut Sink) -> SourceResult {
    let shown = path.with_file_name(SHOWN);
    if file::name_of(path) == SENT && shown.exists() {
        if sink.is_named {
            return import(source, &shown, sink);
        }
        return sink.keep_as_side_file(
            &SessionStart::named(source, file::name_of(file::above(path, 1)), ""),
            &shown,
        );
    }
    let messages = sink.document(path)?;
    let id = file::name_of(file::above(path, 1));
    // The id is the folder's name, which is a time. A file that was copied out of its folder goes by the time
    // of its first message, which is nearly the same.
    let id = if is_task(path) { id.to_owned() } else { messages[0]["ts"].to_string() };
    let all = sink.index_file(file::above(path, 3).join("state/taskHistory.json"));
    let item = documents::read_json(&path.with_file_name(ROO_ITEM));
    let item = list(&all).iter().find(|task| task["id"] == id).unwrap_or(&item);
    let sent = if file::name_of(path) == SENT {
        messages.clone()
    } else {
        documents::read_json(&path.with_file_name(SENT))
    };

    let in_details =
        || Some(words(&sent[0]).split_once(" Directory (")?.1.split_once(") Files")?.0.to_owned());
    let recorded = parts::first_present([&item["cwdOnTaskInitialization"], &item["workspace"]])
        .as_str()
        .map(String::from);
    let start = SessionStart::named(source, &id, recorded.or_else(in_details).unwrap_or_default());
    sink.session(start.under_name(item["parentTaskId"].as_str()), |draft| {
        if is_task(path) {
            for name in [SHOWN, SENT, ROO_ITEM, "task_metadata.json"] {
                draft.keep_side_files(&path.with_file_name(name));
            }
        }
        draft.set_time(id.parse::<i64>().ok().and_then(|millis| parts::time(&millis.into())));
        draft.set_model(
            "",
            item["modelId"].as_str().unwrap_or(&list(&sent).iter().find_map(model_in).unwrap_or_default()),
        );
        if file::name_of(path) != SENT {
            return Shown { id: &id, sent: list(&sent), calls: Vec::new(), feedback: Vec::new() }
                .read(list(&messages), draft);
        }
        if draft.time().is_none() {
            draft.guess_time(parts::time(&item["ts"]).or(file::modified_at(path)));
        }
        sent::read(&id, list(&messages), item, draft)
    })
}

fn usage(counts: &Value, cost: &str) -> Usage {
    let tokens = ["tokensIn", "cacheReads", "cacheWrites", "tokensOut"].map(|key| &counts[key]);
    parts::usage_either_way(tokens).with_cost(counts[cost].as_f64().filter(|&cost| cost > 0.0))
}

fn words(message: &Value) -> String {
    parts::text_of(&parts::message(Role::User, parts::blocks(&message["content"]))).to_owned()
}

/// The model that Roo names in the details which it appends to a request.
fn model_in(message: &Value) -> Option<String> {
    let words = words(message);
    parts::first_tag_text(words.rsplit_once("<environment_details>")?.1, "model").map(String::from)
}

/// The results in the text of a request, each after a line like `[read_file for 'a'] Result:`.
fn results_in(request: &str) -> Vec<String> {
    let end = APPENDED.iter().filter_map(|mark| request.find(mark)).min().unwrap_or(request.len());
    let lines = Vec::from_iter(request[..end].lines());
    let is_heading = |line: &str| line.starts_with('[') && line.ends_with("] Result:");
    let sections = lines.chunk_by(|_, next| !is_heading(next)).filter(|section| is_heading(section[0]));
    sections.map(|section| section[1..].join("\n").trim().to_owned()).collect()
}

fn has_failed(output: &str) -> bool {
    let starts = [
        "The user denied",
        "The tool execution failed",
        "Command failed",
        r#"{"status":"denied""#,
        r#"{"status":"error""#,
    ];
    starts.iter().any(|start| output.starts_with(start))
        || output.contains("Command execution was not successful")
}

/// Reads the messages that were displayed.
struct Shown<'a> {
    id: &'a str,
    sent: &'a [Value],
    /// The calls that have no result yet: the id of each, and the output that was displayed.
    calls: Vec<(Value, String)>,
    /// What the person typed in reply to those calls, and when. It is saved after their results.
    feedback: Vec<(Message, Option<Timestamp>)>,
}

impl Shown<'_> {
    fn read(mut self, messages: &[Value], draft: &mut Draft) -> SourceResult {
        for (number, message) in (1..).zip(messages) {
            let kind = text(parts::first_present([&message["say"], &message["ask"]]));
            let words = text(&message["text"]);
            let fields = if words.starts_with('{') { parts::parsed(&message["text"]) } else { Value::Null };
            // The agent is still writing the last message.
            if number == messages.len()
                && (message["partial"] == true || kind == "api_req_started" && fields["tokensIn"].is_null())
            {
                break;
            }
            draft.at(None, parts::time(&message["ts"]));
            if let model @ Value::Object(_) = &message["modelInfo"] {
                draft.set_model(text(&model["providerId"]), text(&model["modelId"]));
            }
            self.take(if number == 1 && kind == "text" { "task" } else { kind }, message, &fields, draft)?;
        }
        self.give_feedback(draft)
    }

    fn give_feedback(&mut self, draft: &mut Draft) -> SourceResult {
        self.feedback.drain(..).try_for_each(|(prompt, time)| {
            draft.set_time(time);
            draft.add_message(prompt)
        })
    }

    fn take(&mut self, kind: &str, message: &Value, fields: &Value, draft: &mut Draft) -> SourceResult {
        let words = text(&message["text"]);
        match kind {
            "task" | "user_feedback" => {
                let images = list(&message["images"])
                    .iter()
                    .filter_map(|url| parts::image(&json!({ "url": url })))
                    .collect();
                self.feedback.push((Message { images, ..Message::user(words.trim()) }, draft.time()));
                if self.calls.is_empty() {
                    self.give_feedback(draft)?;
                }
            }
            "api_req_started" => {
                self.answer_calls(message, text(&fields["request"]), draft)?;
                if let Some(model) = model_in(self.sent_with(message)) {
                    draft.provenance.model = Some(model);
                }
                if fields["tokensIn"].is_number() {
                    draft.record_request(&[self.id, &message["ts"].to_string()], usage(fields, "cost"));
                }
                self.give_feedback(draft)?;
            }
            "reasoning" => draft.add_reasoning(parts::thought(&message["text"])),
            "text" | "completion_result" => draft.add_answer(words.trim_end_matches("HAS_CHANGES"))?,
            "followup" | "plan_mode_respond" | "act_mode_respond" => {
                draft.add_answer(text(parts::first_present([
                    &fields["question"],
                    &fields["response"],
                    &message["text"],
                ])))?;
            }
            "condense_context" if message["contextCondense"].is_object() => {
                draft.summarise(text(&message["contextCondense"]["summary"]), [])?;
            }
            "tool" if fields["tool"] == "summarizeTask" => draft.summarise(text(&fields["content"]), [])?,
            "error" | "api_req_failed" => draft.push(parts::failure_notice(&message["text"]))?,
            "command" | "tool" | "use_mcp_server" => {
                let (tool, arguments, output) = call(kind, words, fields);
                let id = json!(format!("call_{}", message["ts"]));
                draft.push(parts::call(&id, &tool.into(), &arguments))?;
                self.calls.push((id, output.to_owned()));
            }
            "command_output" | "mcp_server_response" | "subtask_result" => {
                if let Some((_, output)) = self.calls.last_mut() {
                    output.extend([words.trim_end(), "\n"]);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// What was sent to the model in the request that `message` displays.
    fn sent_with(&self, message: &Value) -> &Value {
        let next = self.sent.partition_point(|sent| sent["ts"].as_i64() < message["ts"].as_i64());
        self.sent.get(next).filter(|sent| sent["role"] == "user").unwrap_or(&Value::Null)
    }

    /// Adds the results of the waiting calls. The next request has them as the model got them, either in its
    /// own text or in the message that was sent then.
    fn answer_calls(&mut self, message: &Value, request: &str, draft: &mut Draft) -> SourceResult {
        let calls = std::mem::take(&mut self.calls);
        let mut results = results_in(request);
        if results.len() != calls.len() {
            let sent = self.sent_with(message);
            let native = list(&sent["content"]).iter().filter(|block| block["type"] == "tool_result");
            results = native.map(words).chain(results_in(&words(sent))).collect();
        }
        let is_whole = results.len() == calls.len();
        for (index, (id, shown)) in calls.iter().enumerate() {
            let output = if is_whole { &results[index] } else { shown.trim_end() };
            draft.push(parts::result(id, output, has_failed(output)))?;
        }
        Ok(())
    }
}

/// A call's tool and arguments, and any output that is displayed with it.
fn call<'a>(kind: &'a str, words: &str, fields: &'a Value) -> (&'a str, Value, &'a str) {
    let path = &fields["path"];
    let content = text(&fields["content"]);
    let diff = parts::first_present([&fields["diff"], &fields["content"]]);
    match text(&fields["tool"]) {
        _ if kind == "command" => {
            ("execute_command", json!({ "command": words.trim_end_matches("REQ_APP") }), "")
        }
        "readFile" if path.is_string() => ("read_file", json!({ "path": path }), ""),
        "editedExistingFile" | "appliedDiff" | "newFileCreated" | "searchAndReplace" | "insertContent" => {
            if text(diff).contains(" SEARCH") || text(diff).contains("@@ -") {
                ("replace_in_file", json!({ "path": path, "diff": diff }), "")
            } else {
                ("write_to_file", json!({ "path": path, "content": content }), "")
            }
        }
        tool => {
            let others = fields
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(key, _)| !matches!(key.as_str(), "tool" | "content"));
            let arguments = others.map(|(key, value)| (key.clone(), value.clone())).collect();
            (if tool.is_empty() { kind } else { tool }, Value::Object(arguments), content)
        }
    }
}
