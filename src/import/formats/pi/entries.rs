//! Reading pi's entries, which OpenClaw writes too.

use std::path::Path;

use serde_json::Value;

use super::NAME;
use crate::import::draft::Draft;
use crate::import::draft::graph::{Dialect, Graph, Name, Records, TimedMessages};
use crate::import::draft::parts::{self, Response, text};
use crate::import::draft::start::SessionStart;
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::source::file;
use crate::import::source::lines::Lines;
use crate::model::identity::Uid;
use crate::model::message::{Message, Reasoning, Role};
use crate::model::usage::UsageDetails;

/// The kinds of entry, and the roles of messages, that are either read or deliberately ignored.
const KNOWN_ENTRIES: &str = "message custom_message branch_summary compaction session_info title_change usage model_usage \
    label custom context_edit session_init ttsr_injection credential_pin reset_boundary *_change";

const KNOWN_ROLES: &str =
    "user assistant toolResult bashExecution pythonExecution custom hookMessage developer fileMention system";

pub(crate) fn header(path: &Path) -> SourceResult<Value> {
    Lines::header(path, |record| record["type"] == "session" && record["id"].is_string())
}

pub(crate) fn read_file(
    path: &Path,
    header: &Value,
    start: SessionStart,
    dialect: Dialect,
    sink: &mut Sink,
) -> SourceResult {
    sink.log(start, path, |draft, log| {
        let mut graph = Graph::new(Records::InFile(path), dialect, log.state, draft);
        if !log.is_resumed() {
            draft.at(None, parts::time(&header["timestamp"]));
        }
        while let Some(entry) = log.next()? {
            take(&entry, log.lines.offset, header, dialect, &mut graph, draft)?;
            log.add_bookmark(draft, || {
                (entry["id"].is_string() && !is_heading(&entry)).then(|| graph.last_name())
            });
        }
        Ok(())
    })
}

/// Reads a whole session, whose first record is its header.
pub(crate) fn read_all(records: &[Value], dialect: Dialect, draft: &mut Draft) -> SourceResult {
    let header = records.first().unwrap_or_default();
    let mut graph = Graph::new(Records::InMemory(records), dialect, None, draft);
    draft.at(None, parts::time(&header["timestamp"]));
    (0..).zip(records).try_for_each(|(offset, entry)| take(entry, offset, header, dialect, &mut graph, draft))
}

/// A fork of pi keeps the title in a line of its own, before the header.
fn is_heading(record: &Value) -> bool {
    matches!(text(&record["type"]), "session" | "title")
}

fn take(
    entry: &Value,
    offset: u64,
    header: &Value,
    dialect: Dialect,
    graph: &mut Graph,
    draft: &mut Draft,
) -> SourceResult {
    if is_heading(entry) {
        draft.ending.title = parts::non_empty(text(&entry["title"])).or(draft.ending.title.take());
        return Ok(());
    }
    let (name, parent) = match entry["id"].as_str() {
        Some(id) => (Name::Id(id), graph.find(&entry["parentId"], draft)?),
        None => (Name::Place((graph.len() + 1).to_string()), graph.last()),
    };
    draft.set_model(text(&entry["message"]["provider"]), model_in(&entry["message"]));
    graph.add(draft, name, parent, offset, (dialect.decode)(entry))?;
    take_metadata(entry, graph, draft)?;
    count(entry, header, draft);
    Ok(())
}

/// Reads everything in an entry other than its messages and usage: a title or a compaction.
fn take_metadata(entry: &Value, graph: &mut Graph, draft: &mut Draft) -> SourceResult {
    let kind = text(&entry["type"]);
    let role = text(&entry["message"]["role"]);
    let time = parts::time(&entry["timestamp"]);
    match kind {
        "session_info" | "title_change" => {
            draft.ending.title = entry["name"].as_str().or(entry["title"].as_str()).map(String::from);
            draft.ending.revisions += 1;
        }
        "compaction" => {
            let first = entry["firstKeptEntryId"]
                .as_str()
                .map_or(entry["firstKeptEntryIndex"].to_string(), String::from);
            let summary = text(&entry["summary"]);
            let context =
                [vec![Message::new(Role::Compaction, summary)], graph.messages_since(&first, draft)?];
            graph.compact(draft, time, summary, context.concat())?;
        }
        "reset" => graph.compact(draft, time, "The chat history was cleared.", Vec::new())?,
        "message" if !file::is_among(role, KNOWN_ROLES) => draft.unknown.add(&[kind, role]),
        _ if !file::is_among(kind, KNOWN_ENTRIES) => draft.unknown.add(&[kind]),
        _ => {}
    }
    Ok(())
}

/// Enters an entry's request in the ledger. Summaries, and tools that ask a model themselves, have one too.
fn count(entry: &Value, header: &Value, draft: &mut Draft) {
    let holder = entry.get("message").unwrap_or(entry);
    let counts @ Value::Object(_) = &holder["usage"] else { return };
    let usage = parts::usage(["input", "cacheRead", "cacheWrite", "output"].map(|key| &counts[key]));
    let time = parts::time(&entry["timestamp"]);
    // A fork copies entries unchanged, so the same request gets the same uid.
    let request = Uid::of_names(&[NAME, text(&entry["timestamp"]), &counts.to_string()]);
    let details =
        UsageDetails { is_copy: time < parts::time(&header["timestamp"]), ..UsageDetails::default() };
    draft.set_time(time);
    draft.record_usage(request, model_in(holder), usage.with_cost(counts["cost"]["total"].as_f64()), details);
}

/// The model that answered, which a router may have chosen.
fn model_in(message: &Value) -> &str {
    text(parts::first_present([&message["responseModel"], &message["model"]]))
}

pub(crate) fn decode(entry: &Value) -> TimedMessages {
    let message = &entry["message"];
    let content = |role| parts::message(role, parts::blocks(&message["content"]));
    let messages = match (text(&entry["type"]), text(&message["role"])) {
        ("message", "user") => vec![content(Role::User)],
        ("message", "assistant") => response(message),
        ("message", "toolResult") => vec![parts::into_result(
            content(Role::ToolResult),
            &message["toolCallId"],
            message["isError"] == true
                || message["details"]["exitCode"].as_i64().is_some_and(|code| code != 0),
        )],
        ("message", "bashExecution" | "pythonExecution") => {
            vec![Message::new(
                Role::Notice,
                format!(
                    "$ {}\n{}",
                    text(message.get("command").unwrap_or(&message["code"])),
                    text(&message["output"])
                ),
            )]
        }
        ("message", "custom" | "hookMessage" | "developer") => vec![content(Role::Notice)],
        ("message", "fileMention") => parts::list(&message["files"])
            .iter()
            .map(|file| parts::file_notice(&file["path"], &file["content"]))
            .collect(),
        ("custom_message", _) => vec![parts::message(Role::Notice, parts::blocks(&entry["content"]))],
        ("branch_summary", _) => vec![Message::new(Role::Notice, text(&entry["summary"]))],
        _ => Vec::new(),
    };
    messages.into_iter().map(|message| (message, parts::time(&entry["timestamp"]))).collect()
}

fn response(message: &Value) -> Vec<Message> {
    let is_cut_off = matches!(text(&message["stopReason"]), "aborted" | "error");
    let mut response = Response::default();
    for block in parts::blocks(&message["content"]) {
        match text(&block["type"]) {
            "thinking" => response.add_reasoning(reasoning(block)),
            "toolCall" => response.push(parts::call(&block["id"], &block["name"], &block["arguments"])),
            _ => response.push(parts::message(
                if is_cut_off { Role::AssistantAborted } else { Role::Assistant },
                [block],
            )),
        }
    }
    let mut messages = response.finish();
    if message["stopReason"] == "error" {
        messages.push(parts::failure_notice(&message["errorMessage"]));
    }
    messages
}

/// pi keeps encrypted reasoning in the field for the signature.
fn reasoning(block: &Value) -> Option<Reasoning> {
    let words = text(&block["thinking"]);
    let opaque = &block["thinkingSignature"];
    if block["redacted"] == true {
        parts::reasoning(words, &Value::Null, opaque)
    } else {
        parts::reasoning(words, opaque, &Value::Null)
    }
}
