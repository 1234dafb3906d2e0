//! pi: a header, then entries that each name their parent (from version 2) or follow the last.

mod writer;

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::importer::{Importer, folder_in};
use super::writing::{Writer, words};
use crate::import::draft::Draft;
use crate::import::draft::graph::{Dialect, Graph, Name, TimedMessages};
use crate::import::draft::parts::{self, Response, text};
use crate::import::draft::start::SessionStart;
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::source::lines::Lines;
use crate::import::source::{documents, file};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::identity::Uid;
use crate::model::message::{Message, Reasoning, Role};
use crate::model::usage::UsageDetails;
use crate::store::{NativeCopy, Session};

const NAME: &str = "pi";
/// The field of the header in which raw marks a session that it hands over.
const MARK: &str = "rawHandoff";
/// The kinds of entry, and the roles of messages, that are either read or deliberately ignored.
const KNOWN_ENTRIES: &str = "message custom_message branch_summary compaction session_info title_change usage model_usage \
    label custom context_edit session_init ttsr_injection credential_pin reset_boundary *_change";
const KNOWN_ROLES: &str =
    "user assistant toolResult bashExecution pythonExecution custom hookMessage developer fileMention system";

pub(super) struct Pi;

impl Importer for Pi {
    fn name(&self) -> &'static str {
        NAME
    }

    fn version(&self) -> u32 {
        3
    }

    fn usual_places(&self, home: &Path) -> Vec<PathBuf> {
        let (chosen, usual) = folders(home);
        chosen.into_iter().chain([usual]).collect()
    }

    fn owns_record(&self, record: &Value) -> bool {
        record["type"] == "session" && text(&record["timestamp"]).contains('T')
            || record["type"] == "message" && record["message"]["role"].is_string()
    }

    fn resume_command(&self, copy: &NativeCopy) -> Option<Vec<String>> {
        Some(words(["pi", "--session", &copy.path.to_string_lossy()]))
    }

    fn place_for(&self, old_path: &Path, session: &Session, home: &Path) -> Result<Option<PathBuf>> {
        Ok(Some(folder_for(&session.workspace.path().to_string_lossy(), home).join(file::name_of(old_path))))
    }

    fn writer(&self) -> Option<Writer> {
        Some(writer::write)
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        let header = Lines::header(path, |record| record["type"] == "session" && record["id"].is_string())?;
        let id = SessionId::of_source(NAME, text(&header["id"]));
        sink.log(
            SessionStart::new(NAME, id, text(&header["cwd"])).marked(&header[MARK]),
            path,
            |draft, log| {
                let mut graph = Graph::new(path, Dialect { decode, injected }, log.state, draft);
                let mut index = 0;
                if !log.is_resumed() {
                    draft.at(None, parts::time(&header["timestamp"]));
                }
                while let Some(entry) = log.next()? {
                    // A fork of pi keeps the title in a line of its own, before the header.
                    if let "session" | "title" = text(&entry["type"]) {
                        draft.ending.title = parts::name(text(&entry["title"])).or(draft.ending.title.take());
                        continue;
                    }
                    index += 1;
                    let (name, parent) = match entry["id"].as_str() {
                        Some(id) => (Name::Id(id), graph.find(&entry["parentId"], draft)?),
                        None => (Name::Place(index.to_string()), graph.last()),
                    };
                    draft.set_model(text(&entry["message"]["provider"]), model_in(&entry["message"]));
                    graph.add(draft, name, parent, log.lines.offset, decode(&entry))?;
                    take_facts(&entry, &mut graph, draft)?;
                    count(&entry, &header, draft);
                    log.mark(draft, || entry["id"].is_string().then(|| graph.last_name()));
                }
                Ok(())
            },
        )
    }
}

fn root(home: &Path) -> PathBuf {
    folder_in("PI_CODING_AGENT_DIR").unwrap_or(home.join(".pi/agent"))
}

fn settings(home: &Path) -> Value {
    let text = documents::sidecar(&root(home).join("settings.json"));
    text.and_then(|text| crate::sys::json::parse(&text).ok()).unwrap_or_default()
}

/// The folder that was chosen for all sessions, if one was, and the usual one, which has a folder for each workspace.
fn folders(home: &Path) -> (Option<PathBuf>, PathBuf) {
    let in_settings = || {
        let folder = PathBuf::from(settings(home)["sessionDir"].as_str()?);
        Some(folder.strip_prefix("~").map_or(folder.clone(), |rest| home.join(rest)))
    };
    (folder_in("PI_CODING_AGENT_SESSION_DIR").or_else(in_settings), root(home).join("sessions"))
}

/// The folder in which pi looks for the sessions of `workspace`.
fn folder_for(workspace: &str, home: &Path) -> PathBuf {
    let (chosen, usual) = folders(home);
    let name = format!("--{}--", workspace.trim_start_matches('/').replace(['/', '\\', ':'], "-"));
    chosen.unwrap_or_else(|| usual.join(name))
}

/// Reads everything in an entry other than its messages and usage: a title or a compaction.
fn take_facts(entry: &Value, graph: &mut Graph, draft: &mut Draft) -> SourceResult {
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
    draft.record_usage(request, model_in(holder), usage.costing(counts["cost"]["total"].as_f64()), details);
}

/// The model that answered, which a router may have chosen.
fn model_in(message: &Value) -> &str {
    text(parts::first([&message["responseModel"], &message["model"]]))
}

/// How many bytes at the start of a prompt are injected. `/skill:name` and `@file` put their text before what
/// was typed.
fn injected(prompt: &str) -> usize {
    let mut rest = prompt;
    while let Some(tag @ ("skill" | "file")) = parts::opening_tag(rest)
        && rest.trim_start()[tag.len() + 1..].starts_with(" name=\"")
        && let Some((_, after)) = rest.split_once(&format!("</{tag}>"))
    {
        rest = after;
    }
    prompt.len() - rest.len()
}

fn decode(entry: &Value) -> TimedMessages {
    let message = &entry["message"];
    let content = |role| parts::message(role, parts::blocks(&message["content"]));
    let messages = match (text(&entry["type"]), text(&message["role"])) {
        ("message", "user") => vec![content(Role::User)],
        ("message", "assistant") => response(message),
        ("message", "toolResult") => vec![parts::into_result(
            content(Role::ToolResult),
            &message["toolCallId"],
            message["isError"] == true,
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
            .map(|file| parts::file(&file["path"], &file["content"]))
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
            "thinking" => response.think(reasoning(block)),
            "toolCall" => response.say(parts::call(&block["id"], &block["name"], &block["arguments"])),
            _ => response.say(parts::message(
                if is_cut_off { Role::AssistantAborted } else { Role::Assistant },
                [block],
            )),
        }
    }
    let mut messages = response.finish();
    if message["stopReason"] == "error" {
        messages.push(parts::failure(&message["errorMessage"]));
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
