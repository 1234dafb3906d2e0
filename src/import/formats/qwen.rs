//! Qwen Code: a tree of records like Claude Code's, whose messages are made of Google's parts.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::importer::Importer;
use super::writing::command_line;
use crate::import::draft::graph::{Dialect, Graph, Name, Records, TimedMessages};
use crate::import::draft::parts::{self, list, text};
use crate::import::draft::start::SessionStart;
use crate::import::draft::{Draft, blocks};
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::source::lines::Lines;
use crate::import::source::{documents, file};
use crate::model::identity::Uid;
use crate::model::message::{Message, Role};
use crate::model::usage::{Usage, UsageDetails};
use crate::store::NativeCopy;
use crate::sys::folders;

const NAME: &str = "qwen";

pub(super) struct Qwen;

/// A request that was entered from telemetry. The answer that follows may count it again.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Report {
    uid: Uid,
    usage: Usage,
}

impl Importer for Qwen {
    fn name(&self) -> &'static str {
        NAME
    }

    fn version(&self) -> u32 {
        2
    }

    fn usual_places(&self, home: &Path) -> Vec<PathBuf> {
        let root = folders::path_from_env("QWEN_RUNTIME_DIR").or_else(|| folders::path_from_env("QWEN_HOME"));
        vec![root.unwrap_or(home.join(".qwen")).join("projects")]
    }

    fn owns_record(&self, record: &Value) -> bool {
        record["sessionId"].is_string()
            && (record["message"]["parts"].is_array() || record["systemPayload"].is_object())
    }

    fn resume_command(&self, copy: &NativeCopy) -> Option<Vec<String>> {
        file::above(&copy.path, 1).ends_with("chats").then(|| command_line([NAME, "--resume", &copy.name]))
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        let first = Lines::header(path, |record| self.owns_record(record))?;
        let session = text(&first["sessionId"]);
        let workspace = text(&first["cwd"]);
        let (start, about) = match first["agentId"].as_str().filter(|_| first["isSidechain"] == true) {
            None => (SessionStart::named(NAME, session, workspace), Value::Null),
            Some(run) => (
                SessionStart::named(NAME, &format!("{session}/{run}"), workspace).under_name(Some(session)),
                documents::read_json(&path.with_extension("meta.json")),
            ),
        };
        sink.log::<(Option<Uid>, Option<Report>)>(start, path, |draft, log| {
            let (last_record, mut last_report) = log.state;
            let mut graph =
                Graph::new(Records::InFile(path), Dialect { decode, injected: |_| 0 }, last_record, draft);
            draft.set_title(&about["description"], &[]);
            draft.keep_side_files(&path.with_extension("meta.json"));
            while let Some(record) = log.next()? {
                let parent = graph.find(&record["parentUuid"], draft)?;
                draft.set_model(
                    "",
                    text(parts::first_present([&record["model"], &about["persistedCliFlags"]["model"]])),
                );
                draft.provenance.branch = parts::non_empty(text(&record["gitBranch"]));
                graph.add(
                    draft,
                    Name::Id(text(&record["uuid"])),
                    parent,
                    log.lines.offset,
                    decode(&record),
                )?;
                take_metadata(&record, &mut graph, &mut last_report, draft)?;
                log.add_bookmark(draft, || Some((graph.last_name(), last_report)));
            }
            Ok(())
        })
    }
}

fn decode(record: &Value) -> TimedMessages {
    let content = &record["message"]["parts"];
    let payload = &record["systemPayload"];
    let is_typed = matches!(text(&record["provenance"]), "" | "real_user")
        && matches!(text(&record["subtype"]), "" | "mid_turn_user_message");
    let messages = match (text(&record["type"]), text(&record["subtype"])) {
        ("user", _) if is_typed => blocks::google_user(content, text(&payload["displayText"])),
        ("user", _) => vec![parts::message(Role::Notice, list(content))],
        ("assistant", _) => blocks::google(content),
        ("tool_result", _) => {
            let failed = matches!(text(&record["toolCallResult"]["status"]), "error" | "cancelled");
            list(content)
                .iter()
                .filter_map(blocks::google_result)
                .map(|result| parts::mark_failed(result, failed))
                .collect()
        }
        ("system", "slash_command") if payload["phase"] == "invocation" => {
            vec![parts::notice(text(&payload["rawCommand"]))]
        }
        _ => Vec::new(),
    };
    messages.into_iter().map(|message| (message, parts::time(&record["timestamp"]))).collect()
}

/// Reads everything in a record other than its messages: usage, a title or a compaction.
fn take_metadata(
    record: &Value,
    graph: &mut Graph,
    last_report: &mut Option<Report>,
    draft: &mut Draft,
) -> SourceResult {
    let payload = &record["systemPayload"];
    let time = parts::time(&record["timestamp"]);
    draft.set_time(time);
    match (text(&record["type"]), text(&record["subtype"])) {
        ("assistant", _) => count_answer(record, last_report.take(), draft),
        ("system", "ui_telemetry") if !payload["uiEvent"]["input_token_count"].is_null() => {
            *last_report = count_report(record, draft);
        }
        ("system", "custom_title" | "rewind") => {
            draft.set_title(&payload["customTitle"], &[]);
            draft.ending.revisions += 1;
        }
        ("system", "chat_compression") => {
            let [summary, rest @ ..] = list(&payload["compressedHistory"]) else { return Ok(()) };
            let summary = parts::message(Role::Compaction, list(&summary["parts"]));
            let said = |turn: &Value| {
                if turn["role"] == "model" {
                    blocks::google(&turn["parts"])
                } else {
                    blocks::google_user(&turn["parts"], "")
                }
            };
            let is_kept = |message: &Message| {
                !parts::is_blank(message) && !parts::text_of(message).starts_with("Got it. Thanks")
            };
            let context = [summary.clone()].into_iter().chain(rest.iter().flat_map(said)).filter(is_kept);
            graph.compact(draft, time, parts::text_of(&summary), context.collect())?;
        }
        ("system" | "user" | "tool_result", _) => {}
        (kind, _) => draft.unknown.add(&[kind]),
    }
    Ok(())
}

fn count_answer(record: &Value, last_report: Option<Report>, draft: &mut Draft) {
    let keys = ["promptTokenCount", "candidatesTokenCount", "totalTokenCount", "cachedContentTokenCount"];
    let Some(usage) = usage_in(keys.map(|key| &record["usageMetadata"][key])) else { return };
    let is_same = |report: &Report| report.usage.input_tokens == usage.input_tokens;
    let replaces = match record["agentId"].as_str() {
        Some(run) => Some(uid_in_run(text(&record["sessionId"]), run, usage, draft)),
        None => last_report.filter(is_same).map(|report| report.uid),
    };
    let details = UsageDetails { replaces, ..details_of(record) };
    draft.record_request_with(&names_of(record), usage, details);
}

/// Telemetry reports every request, and alone has those for a summary, a title, or a run with no file of its own.
fn count_report(record: &Value, draft: &mut Draft) -> Option<Report> {
    let event = &record["systemPayload"]["uiEvent"];
    let keys = ["input_token_count", "output_token_count", "total_token_count", "cached_content_token_count"];
    let usage = usage_in(keys.map(|key| &event[key]))?;
    let uid = match Vec::from_iter(text(&event["prompt_id"]).split('#'))[..] {
        [_] => draft.request_uid(&names_of(record)),
        [session, run, _] => uid_in_run(session, run, usage, draft),
        // Such an id is that of the session's own turn, whose answers have their counts.
        _ => return None,
    };
    draft.record_usage(uid, text(&event["model"]), usage, details_of(record));
    Some(Report { uid, usage })
}

/// A fork copies records with their ids and times, so the same request gets the same names.
fn names_of(record: &Value) -> [&str; 2] {
    [text(&record["uuid"]), text(&record["timestamp"])]
}

fn details_of(record: &Value) -> UsageDetails {
    UsageDetails { is_copy: !record["forkedFrom"].is_null(), ..UsageDetails::default() }
}

/// The uid of a run's request in its session's telemetry. The run's own file has only the counts to know it by.
fn uid_in_run(session: &str, run: &str, usage: Usage, draft: &Draft) -> Uid {
    draft.request_uid(&[session, run, &usage.input_tokens.unwrap_or(0).to_string()])
}

fn usage_in(counts: [&Value; 4]) -> Option<Usage> {
    let [input, output, total, cached] = counts.map(parts::tokens);
    // Whether the output includes reasoning depends on the provider. The total always does.
    let output = output.max(total.zip(input).and_then(|(total, input)| total.checked_sub(input)));
    input.map(|_| Usage::new(input, output, cached))
}
