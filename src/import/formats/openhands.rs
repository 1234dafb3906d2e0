//! OpenHands: a folder for each session, with a file for its state and one for each event.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::importer::Importer;
use super::writing::command_line;
use crate::import::draft::parts::{self, list, text};
use crate::import::draft::start::SessionStart;
use crate::import::draft::{Draft, blocks};
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::source::{documents, file};
use crate::model::message::{Message, Role};
use crate::model::usage::Usage;
use crate::store::NativeCopy;
use crate::sys::folders;

const NAME: &str = "openhands";
const STATE: &str = "base_state.json";
const EVENTS: &str = "events";
const RUNS: &str = "subagents";
/// The kinds that are ignored, because they hold nothing of the conversation or only repeat it.
const OTHER_EVENTS: &str = "SystemPromptEvent CondensationRequest CondensationSummaryEvent PauseEvent HookExecutionEvent \
    ConversationStateUpdateEvent TokenEvent LLMCompletionLogEvent StreamingDeltaEvent";
const INJECTED_START: &str = "Your last response did not include a function call";

pub(super) struct OpenHands;

impl Importer for OpenHands {
    fn name(&self) -> &'static str {
        NAME
    }

    fn usual_places(&self, home: &Path) -> Vec<PathBuf> {
        let root = folders::path_from_env("OPENHANDS_PERSISTENCE_DIR").unwrap_or(home.join(".openhands"));
        vec![folders::path_from_env("OPENHANDS_CONVERSATIONS_DIR").unwrap_or(root.join("conversations"))]
    }

    fn should_skip(&self, path: &Path) -> bool {
        file::name_of(path) == EVENTS && path.with_file_name(STATE).exists()
    }

    fn owns_path(&self, path: &Path) -> bool {
        file::name_of(path) == STATE
    }

    /// An event is written once, so the folder's own stamp tells of a new one.
    fn dependency_stamp(&mut self, path: &Path) -> String {
        let folders = self.side_files(path).into_iter().filter_map(|folder| folder.metadata().ok());
        folders.map(|folder| file::stamp(&folder).to_string()).collect()
    }

    fn side_files(&self, path: &Path) -> Vec<PathBuf> {
        Vec::from_iter(self.owns_path(path).then(|| path.with_file_name(EVENTS)))
    }

    fn resume_command(&self, copy: &NativeCopy) -> Option<Vec<String>> {
        Some(command_line([NAME, "--resume", &copy.name]))
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        let state = sink.document(path)?;
        let Some(id) = state["id"].as_str() else { return Ok(()) };
        let mut events = Vec::new();
        for entry in file::files_under(&path.with_file_name(EVENTS)) {
            if file::is_among(file::name_of(entry.path()), "event-*.json") {
                sink.charge_file(entry.path())?;
                events.push(documents::read_json(entry.path()));
            }
        }
        let runs = file::above(path, 2);
        let parent = if runs.ends_with(RUNS) {
            documents::read_json(&runs.with_file_name(STATE))
        } else {
            Value::Null
        };
        let start = SessionStart::named(NAME, id, text(&state["workspace"]["working_dir"]));
        sink.session(start.under_name(parent["id"].as_str()), |draft| {
            draft.keep_side_files(&path.with_file_name(EVENTS));
            draft.set_model("", text(&state["agent"]["llm"]["model"]));
            let mut times = HashMap::new();
            for (index, event) in events.iter().enumerate() {
                // The times have no zone, and the file may have been written in another.
                draft.at(event["id"].as_str(), None);
                draft.guess_time(parts::time_or_local(&event["timestamp"]));
                times.entry(text(&event["llm_response_id"])).or_insert(draft.time());
                take(event, &events[..index], draft)?;
            }
            count(id, &state["stats"]["usage_to_metrics"], &times, draft);
            Ok(())
        })
    }
}

fn take(event: &Value, earlier: &[Value], draft: &mut Draft) -> SourceResult {
    let kind = text(&event["kind"]);
    if event.is_null() {
        draft.unreadable += 1;
    } else if kind == "Condensation" {
        return draft.compact(text(&event["summary"]), context_after(event, earlier));
    } else if let Some(messages) = messages_in(event) {
        return draft.add_messages(messages);
    } else if !file::is_among(kind, OTHER_EVENTS) {
        draft.unknown.add(&[kind]);
    }
    Ok(())
}

/// `None` for a kind of event that has no messages.
fn messages_in(event: &Value) -> Option<Vec<Message>> {
    let call = &event["tool_call_id"];
    Some(match text(&event["kind"]) {
        "MessageEvent" => {
            let mut messages = blocks::openai(&event["llm_message"]);
            if let [prompt @ Message { role: Role::User, .. }] = &mut messages[..] {
                let urls = list(&event["llm_message"]["content"])
                    .iter()
                    .flat_map(|block| list(&block["image_urls"]));
                prompt.images.extend(urls.filter_map(|url| parts::image(&json!({ "url": url }))));
                if event["source"] != "user" || parts::text_of(prompt).starts_with(INJECTED_START) {
                    prompt.role = Role::Notice;
                }
            }
            messages.push(parts::message(Role::Notice, list(&event["extended_content"])));
            messages
        }
        "ActionEvent" => {
            let mut response = parts::Response::default();
            response.add_reasoning(parts::thought(&event["reasoning_content"]));
            response.push(parts::message(Role::Assistant, list(&event["thought"])));
            response.push(
                match event["action"]["message"].as_str().filter(|_| event["tool_name"] == "finish") {
                    Some(answer) => Message::assistant(answer),
                    None => parts::call(call, &event["tool_name"], &event["tool_call"]["arguments"]),
                },
            );
            response.finish()
        }
        "ObservationEvent" if event["tool_name"] == "finish" => Vec::new(),
        "ObservationEvent" => {
            let outcome = &event["observation"];
            // An exit code of -1 means that the command is still running.
            let failed = outcome["is_error"] == true || outcome["exit_code"].as_i64() > Some(0);
            vec![parts::into_result(
                parts::message(Role::ToolResult, parts::blocks(&outcome["content"])),
                call,
                failed,
            )]
        }
        "AgentErrorEvent" => vec![parts::result(call, text(&event["error"]), true)],
        "UserRejectObservation" => vec![parts::result(call, text(&event["rejection_reason"]), true)],
        "ConversationErrorEvent" => vec![parts::failure_notice(&event["detail"])],
        _ => return None,
    })
}

/// The summary of a `condensation`, and the `earlier` messages that no condensation has dropped.
fn context_after(condensation: &Value, earlier: &[Value]) -> Vec<Message> {
    let all = earlier.iter().chain([condensation]);
    let dropped: HashSet<&Value> = all.flat_map(|event| list(&event["forgotten_event_ids"])).collect();
    let first_dropped = earlier.iter().position(|event| dropped.contains(&event["id"])).unwrap_or(0);
    let kept = |events: &[Value]| {
        let events = events.iter().filter(|event| !dropped.contains(&event["id"]));
        Vec::from_iter(events.filter_map(messages_in).flatten())
    };
    let summary = Message::new(Role::Compaction, text(&condensation["summary"]));
    let mut context =
        [kept(&earlier[..first_dropped]), vec![summary], kept(&earlier[first_dropped..])].concat();
    context.retain(|message| !parts::is_blank(message));
    context
}

/// A request has no time, so it gets that of the first event of its response.
fn count(session: &str, by_purpose: &Value, times: &HashMap<&str, Option<Timestamp>>, draft: &mut Draft) {
    for (purpose, metrics) in by_purpose.as_object().into_iter().flatten() {
        // These repeat the requests of a run, which its own state has too.
        if purpose.starts_with("task:") {
            continue;
        }
        let requests = list(&metrics["token_usages"]);
        let costs = list(&metrics["costs"]);
        for (index, request) in requests.iter().enumerate() {
            let [input, output, cached, written] =
                ["prompt_tokens", "completion_tokens", "cache_read_tokens", "cache_write_tokens"]
                    .map(|key| parts::tokens(&request[key]));
            // A request that has no price has no entry among the costs.
            let cost = costs
                .get(index)
                .filter(|_| costs.len() == requests.len())
                .and_then(|cost| cost["cost"].as_f64());
            let usage =
                Usage { cache_write_tokens: written, ..Usage::new(input, output, cached) }.with_cost(cost);
            let response = text(&request["response_id"]);
            draft.set_time(times.get(response).copied().flatten());
            draft.set_model("", text(parts::first_present([&request["model"], &metrics["model_name"]])));
            match response {
                "" => draft.record_request(&[session, purpose, &index.to_string()], usage),
                _ => draft.record_request(&[response, &request["prompt_tokens"].to_string()], usage),
            }
        }
    }
}
