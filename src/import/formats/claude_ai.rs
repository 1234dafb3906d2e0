//! Claude.ai's export: a list of conversations. An answer holds its calls and their results.

use std::path::Path;

use serde_json::Value;

use super::importer::Importer;
use crate::import::draft::parts::{self, list, text};
use crate::import::draft::start::SessionStart;
use crate::import::draft::tree::{self, Node};
use crate::import::draft::{Draft, blocks};
use crate::import::error::{SourceResult, invalid};
use crate::import::sink::Sink;
use crate::import::source::documents;
use crate::import::source::probe::FileProbe;
use crate::model::message::{Message, Role};

const NAME: &str = "claude-ai";
const MANIFEST_KEYS: [&str; 2] = ["data_files", "total_files"];

pub(super) struct ClaudeAi;

impl Importer for ClaudeAi {
    fn name(&self) -> &'static str {
        NAME
    }

    fn owns_file(&self, file: &FileProbe) -> bool {
        file.is_list() && file.has_keys(&["chat_messages"]) || file.named && file.has_keys(&MANIFEST_KEYS)
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        if documents::first_keys(path).iter().any(|key| key == MANIFEST_KEYS[0]) {
            return Err(invalid(
                "it only lists the files of a Claude.ai export; download conversations-000.zip, and any further \
                 parts, from the links in it, and import those",
            ));
        }
        sink.each_conversation(path, |conversation, sink| {
            let Some(id) = conversation["uuid"].as_str() else {
                sink.report.skipped_records += 1;
                return Ok(());
            };
            let mut last = None;
            // Where no parents are given, an edit or a retry reads as a later turn.
            let nodes = Vec::from_iter(list(&conversation["chat_messages"]).iter().map(|record| {
                let id = text(&record["uuid"]);
                let before = last.replace(id);
                let parent = record.get("parent_message_uuid").map_or(before, Value::as_str);
                Node { id, parent, time: parts::time(&record["created_at"]), record }
            }));
            sink.session(SessionStart::named(NAME, id, ""), |draft| {
                draft.set_title(&conversation["name"], &[]);
                draft.set_model("anthropic", text(&conversation["model"]));
                draft.set_time(parts::time(&conversation["created_at"]));
                tree::write(
                    &nodes,
                    conversation["current_leaf_message_uuid"].as_str(),
                    draft,
                    |message, _, draft| take(message, draft),
                )
            })
        })
    }
}

fn take(message: &Value, draft: &mut Draft) -> SourceResult {
    let content = if list(&message["content"]).is_empty() { &message["text"] } else { &message["content"] };
    if message["sender"] != "human" {
        return draft.add_messages(blocks::anthropic(content));
    }
    let said = parts::message(Role::User, parts::blocks(content));
    draft.add_message(Message::user(parts::text_of(&said).trim()))?;
    draft.add_messages(
        list(&message["attachments"])
            .iter()
            .map(|file| parts::file_notice(&file["file_name"], &file["extracted_content"])),
    )
}
