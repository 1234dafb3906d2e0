//! Decoding single Codex response items. Nothing here depends on the items before.

use serde_json::{Value, json};

use super::outputs;
use crate::import::draft::parts::{self, list, text};
use crate::import::source::file;
use crate::model::message::{Message, Role};

const INJECTED_TAGS: &str = "environment_context turn_aborted user_instructions skill user_shell_command \
    subagent_notification recommended_plugins external_* agent_message_board_notification codex_internal_context \
    user_action heartbeat codex_delegation realtime_delegation hook_prompt goal_context";
const INJECTED_STARTS: [&str; 5] = [
    "# AGENTS.md instructions",
    "Warning: apply_patch was requested via",
    "Warning: The maximum number of unified exec",
    "Warning: Your account was flagged",
    "Another language model started",
];
/// An editor or the Codex app puts injected text before one of these headings, and the typed prompt after it.
const REQUEST_HEADINGS: [&str; 2] = ["\n## My request for Codex:", "\n## My request:"];
const ENCRYPTED: &str = "[encrypted]";

/// Whether a `user` item looks injected and not typed. `message` is the item's decoded message.
pub(super) fn is_injected(item: &Value, message: &Message) -> bool {
    let kinds = list(&item["internal_chat_message_metadata_passthrough"]["content_item_kinds"]);
    let words = parts::text_of(message).trim_start();
    !kinds.is_empty() && !kinds.iter().any(|kind| file::is_among(text(kind), "user.* unknown"))
        || INJECTED_STARTS.iter().any(|start| words.starts_with(start))
        || parts::opening_tag(words).is_some_and(|tag| file::is_among(tag, INJECTED_TAGS))
}

/// How many bytes at the start of a prompt were not typed.
pub(super) fn injected_start(prompt: &str) -> usize {
    if !prompt.trim_start().starts_with(['#', '<']) {
        return 0;
    }
    let end = REQUEST_HEADINGS.iter().find_map(|heading| Some(prompt.rfind(heading)? + heading.len()));
    // If nothing follows the heading, the person typed comments in the text before it, so all of it is kept
    // as the prompt.
    end.filter(|&end| !prompt[end..].trim().is_empty()).unwrap_or(0)
}

/// The message of an item, or `None` for a tool output, reasoning or an unknown kind. It may hold ciphertext.
pub(super) fn message(item: &Value) -> Option<Message> {
    let kind = text(&item["type"]);
    let blocks = list(&item["content"]);
    let has_image = blocks.iter().any(|block| block["type"] == "input_image");
    let is_image_tag =
        |block: &&Value| text(&block["text"]).starts_with("<image") || block["text"] == "</image>";
    let content =
        |role| parts::message(role, blocks.iter().filter(|block| !(has_image && is_image_tag(block))));
    Some(match (kind, text(&item["role"])) {
        ("message", "user") => content(Role::User),
        ("message", "assistant") => content(Role::Assistant),
        ("message", _) => content(Role::Notice),
        ("agent_message", _) => parts::message(
            Role::Notice,
            blocks.iter().map(|block| block.get("encrypted_content").unwrap_or(block)),
        ),
        _ if kind.ends_with("_call") => {
            let arguments = ["arguments", "input", "action"].iter().find_map(|key| item.get(key));
            let id = item.get("call_id").unwrap_or(&item["id"]);
            let tool = item.get("name").unwrap_or(&item["type"]);
            parts::call(id, tool, arguments.unwrap_or(&Value::Null))
        }
        _ => return None,
    })
}

/// The call and the result of a tool that the provider ran. No output item follows such a call.
pub(super) fn server_call(item: &Value) -> Option<[Message; 2]> {
    let (tool, arguments, mut result) = match text(&item["type"]) {
        "web_search_call" => (
            "web_search",
            item["action"].clone(),
            Message::new(Role::ToolResult, "(Codex does not keep the results.)"),
        ),
        "image_generation_call" => (
            "image_generation",
            json!({ "prompt": item["revised_prompt"] }),
            Message::new(Role::ToolResult, ""),
        ),
        _ => return None,
    };
    result
        .images
        .extend(item["result"].as_str().and_then(|data| parts::image_from_base64("image/png", data)));
    let id = Value::from(item["id"].as_str().unwrap_or(tool));
    Some([
        parts::call(&id, &tool.into(), &arguments),
        parts::into_result(result, &id, item["status"] == "failed"),
    ])
}

/// A copy of `message` with a placeholder for the ciphertext in which agents write to each other. `None` if
/// there is no ciphertext.
pub(super) fn without_ciphertext(item: &Value, message: &Message) -> Option<Message> {
    const START: &str = "gAAAAA";
    const LEAST_CHARS: usize = 100;
    if !is_between_agents(item) {
        return None;
    }
    let mut rest = parts::text_of(message);
    let mut plain = String::new();
    while let Some(start) = rest.find(START) {
        let length = rest[start..]
            .bytes()
            .take_while(|&byte| byte.is_ascii_alphanumeric() || b"-_=".contains(&byte))
            .count();
        let is_whole_field =
            rest[..start].chars().next_back().is_none_or(|before| matches!(before, '"' | '\n'));
        plain += &rest[..start];
        plain +=
            if is_whole_field && length >= LEAST_CHARS { ENCRYPTED } else { &rest[start..start + length] };
        rest = &rest[start + length..];
    }
    let has_changed = plain.len() + rest.len() != parts::text_of(message).len();
    has_changed.then(|| Message { content: (plain + rest).into(), ..message.clone() })
}

/// An item's messages, for the context of a compaction that keeps the item.
pub(super) fn as_context(item: &Value) -> Vec<Message> {
    if item["role"] == "developer" {
        return Vec::new();
    }
    if text(&item["type"]).ends_with("_output") {
        let result = outputs::result(item, &Value::Null);
        return vec![outputs::unwrapped(&result, false).unwrap_or(result)];
    }
    if let Some(call_and_result) = server_call(item) {
        return call_and_result.into();
    }
    let Some(message) = message(item) else { return Vec::new() };
    vec![without_ciphertext(item, &message).unwrap_or(message)]
}

/// Whether agents write to each other in this item.
fn is_between_agents(item: &Value) -> bool {
    item["type"] == "agent_message"
        || file::is_among(text(&item["name"]), "spawn_agent send_message send_input *_task")
}
