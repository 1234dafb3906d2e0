//! pi: a header, then entries that each name their parent (from version 2) or follow the last.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::import::graph::{Graph, Name, TimedMessages};
use crate::import::lines::Lines;
use crate::import::parts::{self, Response, text};
use crate::import::sink::{SessionStart, Sink};
use crate::import::{Importer, SourceResult, folder_in, invalid};
use crate::model::identity::Uid;
use crate::model::message::{Message, Reasoning, Role};

pub(in crate::import) struct Pi;

impl Importer for Pi {
    fn name(&self) -> &'static str {
        "pi"
    }

    fn usual_places(&self, home: &Path) -> Vec<PathBuf> {
        let root = folder_in("PI_CODING_AGENT_DIR").unwrap_or(home.join(".pi/agent"));
        let in_settings = || {
            let settings: Value =
                crate::sys::json::parse(&parts::sidecar(&root.join("settings.json"))?).ok()?;
            let folder = Path::new(settings["sessionDir"].as_str()?);
            Some(folder.strip_prefix("~").map_or(folder.to_owned(), |rest| home.join(rest)))
        };
        folder_in("PI_CODING_AGENT_SESSION_DIR")
            .or_else(in_settings)
            .into_iter()
            .chain([root.join("sessions")])
            .collect()
    }

    fn owns_record(&self, record: &Value) -> bool {
        record["type"] == "session" && text(&record["timestamp"]).contains('T')
            || record["type"] == "message" && record["message"]["role"].is_string()
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        let mut lines = Lines::open(path)?;
        let header = lines.next()?.filter(|first| first["type"] == "session" && first["id"].is_string());
        let header = header.ok_or_else(|| invalid("its first line is not the session's header"))?;
        let id = parts::session_id(self.name(), text(&header["id"]));
        sink.session(SessionStart::new(self.name(), id, text(&header["cwd"])), |draft| {
            let (mut graph, mut index) = (Graph::new(path, decode), 0);
            draft.at(None, parts::time(&header["timestamp"]));
            while let Some(entry) = lines.next()? {
                index += 1;
                let name = entry["id"].as_str().map_or_else(|| Name::Place(index.to_string()), Name::Id);
                let parent =
                    if entry["id"].is_string() { graph.find(&entry["parentId"]) } else { graph.last() };
                let (message, time) = (&entry["message"], parts::time(&entry["timestamp"]));
                draft.set_model(text(&message["provider"]), text(&message["model"]));
                graph.add(draft, name, parent, lines.offset, decode(&entry))?;

                match text(&entry["type"]) {
                    "session_info" => {
                        draft.ending.title = entry["name"].as_str().map(String::from);
                        draft.ending.revisions += 1;
                    }
                    "compaction" => {
                        let first = entry["firstKeptEntryId"]
                            .as_str()
                            .map_or(entry["firstKeptEntryIndex"].to_string(), String::from);
                        let summary = text(&entry["summary"]);
                        let context =
                            [vec![Message::new(Role::Compaction, summary)], graph.messages_since(&first)?]
                                .concat();
                        graph.compact(draft, time, summary, context)?;
                    }
                    "message" if message["usage"].is_object() => {
                        let usage = parts::usage(
                            ["input", "cacheRead", "cacheWrite", "output"].map(|key| &message["usage"][key]),
                        )
                        .costing(message["usage"]["cost"]["total"].as_f64());
                        // A fork copies its entries as they are.
                        let request =
                            Uid::of_names(&["pi", text(&entry["timestamp"]), &message["usage"].to_string()]);
                        draft.record_usage(request, text(&message["model"]), usage);
                    }
                    _ => {}
                }
            }
            Ok(())
        })?;
        sink.note_skipped(lines);
        Ok(())
    }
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
        ("message", "bashExecution") => {
            vec![Message::new(
                Role::Notice,
                format!("$ {}\n{}", text(&message["command"]), text(&message["output"])),
            )]
        }
        ("message", "custom" | "hookMessage") => vec![content(Role::Notice)],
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
    response.finish()
}

/// pi keeps reasoning that only its provider can read where a signature would be.
fn reasoning(block: &Value) -> Option<Reasoning> {
    let (words, opaque) = (text(&block["thinking"]), &block["thinkingSignature"]);
    match block["redacted"] == true {
        true => parts::reasoning(words, &Value::Null, opaque),
        false => parts::reasoning(words, opaque, &Value::Null),
    }
}
