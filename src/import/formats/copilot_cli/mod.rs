//! GitHub Copilot CLI: a log of events, among which are those of its sub-agents.

mod totals;

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use serde_json::Value;
use yaml_rust2::YamlLoader;

use self::totals::Totals;
use super::importer::{Importer, is_unwanted_in_subfolder_of};
use super::writing::command_line;
use crate::import::draft::Draft;
use crate::import::draft::parts::{self, list, text};
use crate::import::draft::start::SessionStart;
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::source::lines::Lines;
use crate::import::source::{documents, file};
use crate::model::message::{Message, Role};
use crate::model::usage::Usage;
use crate::store::NativeCopy;
use crate::sys::decode;
use crate::sys::folders;

const NAME: &str = "copilot-cli";
const EVENTS: &str = "events.jsonl";
const ABOUT: &str = "workspace.yaml";
/// The events that are ignored, because they hold nothing of the conversation or only repeat it.
const OTHER_EVENTS: &str = "session.* model.* system.message assistant.turn_* assistant.fusion_* tool.execution_start \
    tool_search.* subagent.* hook.* permission.* skill.* mcp.* external_tool.* human_response.* abort";

pub(super) struct CopilotCli;

impl Importer for CopilotCli {
    fn name(&self) -> &'static str {
        NAME
    }

    fn version(&self) -> u32 {
        2
    }

    fn usual_places(&self, home: &Path) -> Vec<PathBuf> {
        vec![folders::path_from_env("COPILOT_HOME").unwrap_or(home.join(".copilot")).join("session-state")]
    }

    fn should_skip(&self, path: &Path) -> bool {
        is_unwanted_in_subfolder_of(path, "session-state", EVENTS)
    }

    fn owns_record(&self, record: &Value) -> bool {
        record["type"] == "session.start" && record["data"]["sessionId"].is_string()
    }

    fn dependency_stamp(&mut self, path: &Path) -> String {
        self.side_files(path).iter().map(|side_file| file::stamps(side_file)).collect()
    }

    fn side_files(&self, path: &Path) -> Vec<PathBuf> {
        if file::name_of(path) == EVENTS { vec![path.with_file_name(ABOUT)] } else { Vec::new() }
    }

    fn resume_command(&self, copy: &NativeCopy) -> Option<Vec<String>> {
        Some(command_line(["copilot", &format!("--resume={}", copy.name)]))
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        let header = Lines::header(path, |record| self.owns_record(record))?;
        let [title, folder] = about(path).unwrap_or_default();
        let session = text(&header["data"]["sessionId"]);
        let workspace = text(parts::first_present([&header["data"]["context"]["cwd"], &folder]));
        let mut runs = Vec::<(Value, RangeInclusive<u64>)>::new();
        sink.log::<Totals>(SessionStart::named(NAME, session, workspace), path, |draft, log| {
            draft.set_title(&title, &[]);
            self.side_files(path).iter().for_each(|side_file| draft.keep_side_files(side_file));
            runs.clear();
            let mut totals = log.state.clone();
            while let Some(event) = log.next()? {
                let offset = log.lines.offset;
                match runs.iter_mut().rfind(|(run, _)| *run == event["agentId"]) {
                    _ if event["agentId"].is_null() => take(&event, draft)?,
                    Some((_, span)) => *span = *span.start()..=offset,
                    None => runs.push((event["agentId"].clone(), offset..=offset)),
                }
                totals.take(&event, draft);
                // Runs are written after this read, so no bookmark may pass their events.
                if runs.is_empty() {
                    log.add_bookmark(draft, || Some(totals.clone()));
                } else {
                    log.note_landmark(draft);
                }
            }
            Ok(())
        })?;
        for (run, span) in runs {
            let start = SessionStart::named(NAME, &format!("{session}/{}", text(&run)), workspace);
            sink.session(start.under_name(Some(session)), |draft| {
                let mut lines = Lines::open_at(path, *span.start())?;
                while let Some(event) = lines.next()?.filter(|_| span.contains(&lines.offset)) {
                    if event["agentId"] == run {
                        take(&event, draft)?;
                    }
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}

/// The session's title and folder.
fn about(path: &Path) -> Option<[Value; 2]> {
    let file = documents::read_side_file(&path.with_file_name(ABOUT))?;
    let about = YamlLoader::load_from_str(&decode::lossy(&file)).ok()?.pop()?;
    let title = about["name"].as_str().or(about["summary"].as_str());
    // Until Copilot has generated a title, the field holds the whole first prompt.
    Some([title.filter(|title| !title.contains('\n')).into(), about["cwd"].as_str().into()])
}

fn take(event: &Value, draft: &mut Draft) -> SourceResult {
    let kind = text(&event["type"]);
    let data = &event["data"];
    draft.at(event["id"].as_str(), parts::time(&event["timestamp"]));
    let model = parts::first_present([
        &data["model"],
        &data["usage"]["model"],
        &data["newModel"],
        &data["selectedModel"],
    ]);
    if let Some(model) = model.as_str() {
        draft.set_model("", model);
    }
    if let Some(branch) = parts::first_present([&data["context"]["branch"], &data["branch"]]).as_str() {
        draft.provenance.branch = parts::non_empty(branch);
    }
    if let counts @ Value::Object(_) = parts::first_present([&data["usage"], &data["compactionTokensUsed"]]) {
        draft.record_request(&[text(&event["id"])], usage_in(counts));
    }
    match kind {
        "user.message" => {
            let is_typed =
                matches!(text(&data["source"]), "" | "user") && data["isAutopilotContinuation"] != true;
            let role = if is_typed || !event["agentId"].is_null() { Role::User } else { Role::Notice };
            let images = list(&data["attachments"]).iter().filter_map(parts::image).collect();
            draft.add_message(Message { images, ..Message::new(role, text(&data["content"])) })?;
            draft.add_messages(
                list(&data["attachments"])
                    .iter()
                    .map(|file| parts::file_notice(&file["filePath"], &file["text"])),
            )
        }
        "assistant.reasoning" => {
            draft.add_reasoning(parts::thought(&data["content"]));
            Ok(())
        }
        "assistant.message" => {
            draft.add_reasoning(parts::thought(&data["reasoningText"]));
            draft.add_answer(text(&data["content"]))?;
            let call = |call: &Value| parts::call(&call["toolCallId"], &call["name"], &call["arguments"]);
            draft.add_messages(list(&data["toolRequests"]).iter().map(call))
        }
        "tool.user_requested" => draft.notice(&format!("$ {}", text(&data["arguments"]["command"]))),
        "tool.execution_complete" => {
            let output = text(parts::first_present([
                &data["result"]["content"],
                &data["error"]["message"],
                &data["error"],
            ]));
            let failed = data["success"] == false
                || data["shellExecution"]["exitCode"].as_i64().is_some_and(|code| code != 0);
            if data["isUserRequested"] == true {
                draft.notice(&format!("<bash-stdout>{output}</bash-stdout>"))
            } else {
                draft.push(parts::result(&data["toolCallId"], output, failed))
            }
        }
        "system.notification" | "skill.context_delivered" => draft.notice(text(&data["content"])),
        "session.task_complete" => draft.add_answer(text(&data["summary"])),
        "session.error" => draft.push(parts::failure_notice(data)),
        "session.compaction_complete" if data["success"] == true => {
            draft.summarise(text(&data["summaryContent"]), [])
        }
        "subagent.started" => {
            draft.set_title(&data["agentDescription"], &[]);
            Ok(())
        }
        _ if file::is_among(kind, OTHER_EVENTS) => Ok(()),
        _ => {
            draft.unknown.add(&[kind]);
            Ok(())
        }
    }
}

fn usage_in(counts: &Value) -> Usage {
    parts::usage_either_way(
        ["inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens"].map(|key| &counts[key]),
    )
}
