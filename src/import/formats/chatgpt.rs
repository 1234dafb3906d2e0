//! ChatGPT's export: lists of conversations, each a tree in which edits and retries are siblings.

use std::path::Path;

use serde_json::{Value, json};

use super::importer::Importer;
use crate::import::draft::Draft;
use crate::import::draft::parts::{self, list, text};
use crate::import::draft::start::SessionStart;
use crate::import::draft::tree::{self, Node};
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::source::probe::FileProbe;
use crate::model::message::Message;

const NAME: &str = "chatgpt";
/// A marker in an answer is a kind and its fields, set off by these private-use characters. Only ChatGPT's page
/// can show it.
const MARKER_START: char = '\u{e200}';
const MARKER_END: char = '\u{e201}';
const MARKER_SEPARATOR: char = '\u{e202}';

pub(super) struct ChatGpt;

impl Importer for ChatGpt {
    fn name(&self) -> &'static str {
        NAME
    }

    fn version(&self) -> u32 {
        2
    }

    fn owns_file(&self, file: &FileProbe) -> bool {
        file.is_list()
            && file.has_keys(&["mapping"])
            && ["title", "create_time", "conversation_id", "current_node"]
                .iter()
                .any(|key| file.has_keys(&[key]))
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        sink.each_conversation(path, |conversation, sink| {
            let (Some(id), Some(mapping)) = (
                parts::first_present([&conversation["conversation_id"], &conversation["id"]]).as_str(),
                conversation["mapping"].as_object(),
            ) else {
                sink.report.skipped_records += 1;
                return Ok(());
            };
            let nodes = mapping.iter().map(|(id, node)| {
                let message = &node["message"];
                Node {
                    id,
                    parent: node["parent"].as_str(),
                    time: parts::seconds(&message["create_time"]),
                    record: message,
                }
            });
            let mut nodes = Vec::from_iter(nodes);
            nodes.sort_by_key(|node| node.time);
            sink.session(SessionStart::named(NAME, id, ""), |draft| {
                draft.set_title(&conversation["title"], &["New chat"]);
                draft.set_time(parts::seconds(&conversation["create_time"]));
                tree::write(&nodes, conversation["current_node"].as_str(), draft, take)
            })
        })
    }
}

fn take(message: &Value, parent: Option<&Value>, draft: &mut Draft) -> SourceResult {
    let content = &message["content"];
    let metadata = &message["metadata"];
    let kind = text(&content["content_type"]);
    let words = words_in(content);
    draft.set_model("openai", text(&metadata["model_slug"]));
    match text(&message["author"]["role"]) {
        // These are the person's profile and memories, which every conversation repeats.
        _ if kind.ends_with("_editable_context") || kind == "reasoning_recap" => Ok(()),
        // Calls have no ids. A result is the child of its call, so the call's message id serves as one.
        "tool" if parent.and_then(tool_of).is_some() => {
            let failed = kind == "system_error"
                || metadata["aggregate_result"]["status"] == "failed_with_in_kernel_exception";
            draft.push(parts::result(parent.map_or(&Value::Null, |call| &call["id"]), &words, failed))
        }
        "assistant" if kind == "thoughts" => {
            draft.add_reasoning(parts::thought(&words.into()));
            Ok(())
        }
        "assistant" if let Some(tool) = tool_of(message) => {
            let arguments = Some(parts::parsed(&json!(words))).filter(Value::is_object);
            draft.push(parts::call(
                &message["id"],
                tool,
                &arguments.unwrap_or_else(|| json!({ "input": words })),
            ))
        }
        _ if metadata["is_visually_hidden_from_conversation"] == true => Ok(()),
        "assistant" => {
            let as_release_0_2 = Message::assistant(without_citations(&words));
            draft.push_instead_of(Message::assistant(without_markers(&words)), as_release_0_2, None)
        }
        "user" => draft.add_message(Message::user(words.trim())),
        _ => draft.notice(&words),
    }
}

fn tool_of(message: &Value) -> Option<&Value> {
    Some(&message["recipient"])
        .filter(|tool| message["author"]["role"] == "assistant" && tool.is_string() && *tool != "all")
}

fn words_in(content: &Value) -> String {
    let pieces = list(&content["parts"]).iter().map(|part| part.get("text").unwrap_or(part));
    let thoughts =
        list(&content["thoughts"]).iter().flat_map(|thought| [&thought["summary"], &thought["content"]]);
    let all = pieces.chain(thoughts).chain([&content["text"], &content["result"]]).filter_map(Value::as_str);
    Vec::from_iter(all.filter(|words| !words.is_empty())).join("\n")
}

/// Replaces each marker with the words that it stands for.
fn without_markers(answer: &str) -> String {
    let mut pieces = answer.split(MARKER_START);
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once(MARKER_END) {
            Some((marker, after)) => plain += &(name_in(marker).unwrap_or_default() + after),
            None => plain += &piece.replace(MARKER_SEPARATOR, " "),
        }
    }
    plain
}

/// The name in the marker of an entity, whose field is a list such as `["people","Ada Lovelace",0]`. Other
/// markers, such as citations, have only ids.
fn name_in(marker: &str) -> Option<String> {
    let (_, fields) = marker.split_once(MARKER_SEPARATOR).filter(|(kind, _)| kind.ends_with("entity"))?;
    parts::parsed(&fields.into())[1].as_str().map(String::from)
}

/// The answer with only the markers of web citations removed.
fn without_citations(answer: &str) -> String {
    let mut pieces = answer.split("\u{e200}cite");
    let rest = |piece| str::split_once(piece, '\u{e201}').map_or(piece, |(_, after)| after);
    pieces.next().into_iter().chain(pieces.map(rest)).collect()
}
