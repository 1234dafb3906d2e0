//! Decoding single Claude Code records. Nothing here depends on the records before.

use serde_json::Value;

use super::NAME;
use crate::import::draft::parts::{self, list, text};
use crate::import::source::fields::Fields;
use crate::import::source::file;
use crate::model::identity::Uid;
use crate::model::message::{Image, Message, Role};
use crate::model::usage::{Usage, UsageDetails};

/// The tags that open text which nobody typed.
const INJECTED_TAGS: &str = "local-command-* bash-stdout bash-stderr bash-exit-code ide_opened_file ide_selection \
    system-reminder system_reminder task-notification teammate-message cross-session-message agent-message \
    slack-tag-message slack-ping channel remote-review tick fetched-web-content untrusted-widget-state \
    coordinator-relay artifact-* cowritten-artifact-html fork-boilerplate browser_instruction \
    user-prompt-submit-hook post-tool-use-hook mcp-resource-update mcp-polling-update uploaded_files scheduled-task";
/// The tags of injected text that a typed prompt may follow in the same block.
const PREFACE_TAGS: &str = "system-reminder system_reminder ide_opened_file ide_selection uploaded_files";
const NOT_TYPED_FLAGS: [&str; 4] = ["isMeta", "isVirtual", "isVisibleInTranscriptOnly", "textNotTyped"];

/// The kinds of record that are ignored, because they hold nothing of the conversation or only repeat it.
pub(super) const OTHER_RECORDS: &str = "progress tag last-prompt cost-state continued-in relocated \
    file-history-* content-replacement fork-* resume-head-vouch data-flow-* derived-from api-request* frame-link \
    ended-by-model agent-* artifact-* bridge-session history-suppression attribution-snapshot mode *-mode *-latch \
    session-owner dev-mods tools-used worktree-state observer-ref host-row hybrid-organization";
const OTHER_SYSTEM_RECORDS: &str = "compact_boundary microcompact_boundary api_error turn_duration \
    stop_hook_summary memory_saved agents_killed bridge_status cloud_session_status file_snapshot permission_retry \
    rewind_stand_in placed";
const OTHER_ATTACHMENTS: &str = "*_reminder *_delta *_mention *_notice *_note *_listing *_record *_change *_snapshot \
    *_usage *_context *_memory *_memories *_permissions plan_mode* auto_mode* hook_* async_hook_* date model \
    environment instructions credential_org diagnostics edited_* opened_file_in_ide compact_file_reference \
    invoked_skills todo output_style task_status task_progress goal_status poll_events teammate_mailbox";

/// The fields of a record that are read. Three quarters of a transcript are in the others, which the original keeps.
pub(super) const WANTED_FIELDS: Fields = Fields::AllWithExceptions(&[
    ("toolUseResult", RESULT_FIELDS),
    (
        "data",
        Fields::Only(&[
            ("agentId", Fields::All),
            ("message", Fields::AllWithExceptions(&[("toolUseResult", RESULT_FIELDS)])),
        ]),
    ),
    ("snapshot", Fields::None),
    ("cwd", Fields::None),
    ("version", Fields::None),
    ("slug", Fields::None),
    ("userType", Fields::None),
    ("requestId", Fields::None),
    ("toolUseID", Fields::None),
    ("parentToolUseID", Fields::None),
    ("sourceToolAssistantUUID", Fields::None),
]);
const RESULT_FIELDS: Fields = Fields::Only(&[("persistedOutputPath", Fields::All)]);

/// One block of a `user` record.
pub(super) enum UserBlock {
    Result,
    /// A slash command or a shell escape, as it was typed.
    Command(String),
    Injected,
    Typed,
}

impl UserBlock {
    /// Classifies a block. `holder` is the record or the attachment that contains it.
    pub(super) fn of(block: &Value, holder: &Value) -> Self {
        let words = block.as_str().unwrap_or(text(&block["text"])).trim_start();
        let is_injected = || {
            NOT_TYPED_FLAGS.iter().any(|flag| holder[flag] == true)
                || holder["origin"]["kind"]
                    .as_str()
                    .is_some_and(|kind| !matches!(kind, "human" | "voice-call"))
                || holder["commandMode"].as_str().is_some_and(|mode| !matches!(mode, "prompt" | "bash"))
                || ["wakeupSource", "scheduledTaskId"].iter().any(|key| !holder[key].is_null())
                || words.starts_with("[Request interrupted")
                || parts::opening_tag(words).is_some_and(|tag| file::is_among(tag, INJECTED_TAGS))
        };
        match command_in(words) {
            _ if block["type"] == "tool_result" => Self::Result,
            Some(command) => Self::Command(command),
            None if is_injected() => Self::Injected,
            None => Self::Typed,
        }
    }
}

/// Splits a block in which a typed prompt follows injected text, into a block for each.
pub(super) fn split_preface(block: &Value, holder: &Value) -> Option<[Value; 2]> {
    let words = block.as_str().unwrap_or(text(&block["text"]));
    let mut rest = words;
    while let Some(tag) = parts::opening_tag(rest).filter(|tag| file::is_among(tag, PREFACE_TAGS)) {
        rest = rest.split_once(&format!("</{tag}>"))?.1;
    }
    let preface = &words[..words.len() - rest.len()];
    if preface.is_empty() || rest.trim().is_empty() {
        return None;
    }
    let prompt = Value::from(rest.trim());
    matches!(UserBlock::of(&prompt, holder), UserBlock::Typed).then(|| [preface.trim().into(), prompt])
}

fn command_in(words: &str) -> Option<String> {
    if words.starts_with("<bash-input>") {
        return Some(format!("$ {}", parts::first_tag_text(words, "bash-input")?));
    }
    if !words.starts_with("<command-") {
        return None;
    }
    let name = parts::first_tag_text(words, "command-name")?;
    Some(
        format!("{name} {}", parts::first_tag_text(words, "command-args").unwrap_or_default())
            .trim()
            .to_owned(),
    )
}

pub(super) fn blocks(record: &Value) -> &[Value] {
    parts::blocks(&record["message"]["content"])
}

pub(super) fn whole(role: Role, record: &Value) -> Message {
    parts::message(role, blocks(record))
}

/// Whether the record is an API error, or another `assistant` message that no model wrote.
pub(super) fn is_synthetic(record: &Value) -> bool {
    record["message"]["model"] == "<synthetic>"
}

pub(super) fn result(block: &Value) -> Message {
    let content = &block["content"];
    let mut output = parts::message(Role::ToolResult, parts::blocks(content));
    if block["type"] != "tool_result" && output.content.is_empty() {
        // This is the result of a tool that the provider ran. Each such tool has its own fields, so they are
        // kept as JSON, without the long encrypted ones.
        let mut readable = content.clone();
        let objects = readable.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut);
        objects.for_each(|fields| fields.retain(|name, _| !name.starts_with("encrypted")));
        if let Some(fields) = readable.as_object_mut() {
            fields.remove("encrypted_content");
        }
        output.content = readable.to_string().into();
    }
    let failed = block["is_error"] == true || text(&content["type"]).ends_with("_error");
    parts::into_result(output, &block["tool_use_id"], failed)
}

/// A block of an `assistant` record, other than reasoning. `None` if it is of an unknown kind.
pub(super) fn of_assistant(block: &Value, record: &Value) -> Option<Message> {
    Some(match text(&block["type"]) {
        "tool_use" | "server_tool_use" | "mcp_tool_use" => {
            parts::call(&block["id"], &block["name"], &block["input"])
        }
        kind if kind.ends_with("_tool_result") => result(block),
        "compaction" => Message::new(Role::Notice, text(&block["content"])),
        "" | "text" | "image" | "fallback" | "mcp_tool_listing" => {
            parts::message(if is_synthetic(record) { Role::Notice } else { Role::Assistant }, [block])
        }
        _ => return None,
    })
}

/// A text document that came with a prompt.
pub(super) fn document(block: &Value) -> Option<Message> {
    let source = &block["source"];
    if source["type"] != "text" {
        return None;
    }
    let title = block["title"].as_str().unwrap_or("a document");
    Some(parts::file_notice(&title.into(), &source["data"]))
}

/// The notice for a `system` record, which is blank if there is nothing to keep. `None` if it is of an unknown kind.
pub(super) fn of_system(record: &Value) -> Option<Message> {
    let words = match text(&record["subtype"]) {
        "away_summary" | "informational" | "scheduled_task_fire" => text(&record["content"]),
        kind if kind.starts_with("model_") => text(&record["content"]),
        kind if kind.is_empty() || file::is_among(kind, OTHER_SYSTEM_RECORDS) => "",
        _ => return None,
    };
    Some(Message::new(Role::Notice, words))
}

/// The notice for an attachment, which is blank if there is nothing to keep. `None` if it is of an unknown
/// kind.
pub(super) fn of_attachment(attachment: &Value) -> Option<Message> {
    let content = &attachment["content"];
    let name = attachment.get("filename").unwrap_or(&attachment["filePath"]);
    let notice = |words| parts::message(Role::Notice, parts::blocks(words));
    Some(match text(&attachment["type"]) {
        "file" | "already_read_file" => mentioned_file(name, &content["file"]),
        "directory" => parts::file_notice(&attachment["path"], content),
        "selected_lines_in_ide" | "selected_lines_in_diff" => {
            parts::file_notice(&format!("the lines selected in {}", text(name)).into(), content)
        }
        "plan_file_reference" => parts::file_notice(&attachment["planFilePath"], &attachment["planContent"]),
        "mcp_resource" => {
            let resource = parts::message(Role::Notice, list(&content["contents"]));
            parts::file_notice(&attachment["uri"], &parts::text_of(&resource).into())
        }
        "pdf_reference" => Message::new(Role::Notice, format!("Attached: {}", text(name))),
        "structured_output" => Message::new(Role::Notice, attachment["data"].to_string()),
        "hook_additional_context" => notice(content),
        "hook_stopped_continuation" => notice(&attachment["message"]),
        "hook_blocking_error" => {
            notice(attachment["blockingError"].get("blockingError").unwrap_or(&attachment["blockingError"]))
        }
        kind if file::is_among(kind, OTHER_ATTACHMENTS) => Message::new(Role::Notice, ""),
        _ => return None,
    })
}

fn mentioned_file(name: &Value, file: &Value) -> Message {
    let contents =
        file.get("cells").map_or_else(|| file["content"].clone(), |cells| cells.to_string().into());
    let picture =
        file["base64"].as_str().and_then(|data| parts::image_from_base64(text(&file["type"]), data));
    Message { images: Vec::<Image>::from_iter(picture), ..parts::file_notice(name, &contents) }
}

/// A record's messages as the model was sent them, for the context of a compaction that keeps the record.
pub(super) fn as_context(record: &Value) -> Vec<Message> {
    let of_user = |block, holder| match UserBlock::of(block, holder) {
        UserBlock::Result => result(block),
        UserBlock::Command(command) => Message::new(Role::Notice, command),
        UserBlock::Injected => parts::message(Role::Notice, [block]),
        UserBlock::Typed => parts::message(Role::User, [block]),
    };
    let attachment = &record["attachment"];
    let mut messages: Vec<Message> = match text(&record["type"]) {
        "user" => blocks(record).iter().map(|block| of_user(block, record)).collect(),
        "assistant" => blocks(record).iter().filter_map(|block| of_assistant(block, record)).collect(),
        "attachment" if attachment["type"] == "queued_command" => {
            parts::blocks(&attachment["prompt"]).iter().map(|block| of_user(block, attachment)).collect()
        }
        "attachment" => Vec::from_iter(of_attachment(attachment)),
        _ => Vec::new(),
    };
    messages.retain(|message| !parts::is_blank(message));
    messages
}

/// The service that the requests of an `assistant` record were made for.
pub(super) fn service(record: &Value) -> UsageDetails {
    let usage = &record["message"]["usage"];
    // Its `service_tier` is not used: `priority` there is capacity that was paid for in advance.
    UsageDetails::on_tier(text(&usage["speed"]))
}

/// The requests that an `assistant` record counts, each with its model.
pub(super) fn requests(record: &Value) -> Vec<(Uid, &str, Usage)> {
    let message = &record["message"];
    if !message["usage"].is_object() || is_synthetic(record) {
        return Vec::new();
    }
    let names = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens"];
    let usage = |counts: &Value| parts::usage(names.map(|name| &counts[name])).with_1h_cache_writes(counts);
    // Every line of one response repeats its id and its usage.
    let id = message["id"].as_str().unwrap_or(text(&record["uuid"]));
    let model = text(&message["model"]);
    let own_usage = usage(&message["usage"]).with_cost(record["costUSD"].as_f64());
    let mut requests = vec![(Uid::of_names(&[NAME, id]), model, own_usage)];
    for (index, step) in list(&message["usage"]["iterations"]).iter().enumerate() {
        // The response's own counts leave out steps of these kinds.
        if matches!(text(&step["type"]), "advisor_message" | "compaction") {
            let uid = Uid::of_names(&[NAME, id, &index.to_string()]);
            requests.push((uid, step["model"].as_str().unwrap_or(model), usage(step)));
        }
    }
    requests
}
