//! Converting the provider formats that many agents save unchanged: Anthropic's blocks, OpenAI's chat messages and
//! Google's parts.

use serde_json::Value;

use super::parts::{self, Response, text};
use crate::model::message::{Image, Message, Role};

/// The messages of a response in Anthropic's blocks, including any tool results among them.
///
/// A call that has no id gets its tool's name as its id.
pub(crate) fn anthropic(content: &Value) -> Vec<Message> {
    let mut response = Response::default();
    for block in parts::blocks(content) {
        match text(&block["type"]) {
            "thinking" => response.add_reasoning(parts::reasoning(
                text(&block["thinking"]),
                &block["signature"],
                &Value::Null,
            )),
            "redacted_thinking" => response.add_reasoning(parts::reasoning("", &Value::Null, &block["data"])),
            "reasoning" => response.add_reasoning(parts::thought(&block["text"])),
            "tool_use" => {
                let id = parts::first_present([&block["id"], &block["name"]]);
                response.push(parts::call(id, &block["name"], &block["input"]));
            }
            "tool_result" => response.push(anthropic_result(block)),
            _ => response.push(parts::message(Role::Assistant, [block])),
        }
    }
    response.finish()
}

pub(crate) fn anthropic_result(block: &Value) -> Message {
    let output = parts::message(Role::ToolResult, parts::blocks(&block["content"]));
    parts::into_result(
        output,
        parts::first_present([&block["tool_use_id"], &block["name"]]),
        block["is_error"] == true,
    )
}

/// The messages in one of OpenAI's chat messages. It has no way to say that a call has failed.
pub(crate) fn openai(message: &Value) -> Vec<Message> {
    let blocks = parts::blocks(&message["content"]);
    let has_block = |kind: &str| blocks.iter().any(|block| block["type"] == kind);
    let content = |role| match &message["content"] {
        data @ Value::Object(fields) if !fields.contains_key("text") => Message::new(role, data.to_string()),
        _ => parts::message(role, blocks),
    };
    match text(&message["role"]) {
        // Gateways pass on Anthropic's blocks as they are.
        "assistant" if has_block("tool_use") => anthropic(&message["content"]),
        "user" if has_block("tool_result") => {
            let (results, said): (Vec<_>, Vec<_>) =
                blocks.iter().partition(|block| block["type"] == "tool_result");
            results.into_iter().map(anthropic_result).chain([parts::message(Role::User, said)]).collect()
        }
        "user" => vec![content(Role::User)],
        "assistant" => {
            let mut response = Response::default();
            response.add_reasoning(parts::thought(parts::first_present([
                &message["reasoning_content"],
                &message["reasoning"],
            ])));
            response.push(content(Role::Assistant));
            response.push(Message::assistant(text(&message["refusal"])));
            for call in parts::list(&message["tool_calls"]) {
                response.push(openai_call(call));
            }
            // In the older form a call has no id, and its result names the function.
            if let call @ Value::Object(_) = &message["function_call"] {
                response.push(parts::call(&call["name"], &call["name"], &call["arguments"]));
            }
            response.finish()
        }
        "tool" => vec![parts::into_result(content(Role::ToolResult), &message["tool_call_id"], false)],
        "function" => vec![parts::into_result(content(Role::ToolResult), &message["name"], false)],
        _ => vec![content(Role::Notice)],
    }
}

pub(crate) fn openai_call(call: &Value) -> Message {
    match &call["custom"] {
        Value::Null => parts::call(&call["id"], &call["function"]["name"], &call["function"]["arguments"]),
        custom => parts::call(&call["id"], &custom["name"], &custom["input"]),
    }
}

/// The kinds of the blocks in `content` that no message keeps, such as a file, or a picture that is only a link.
pub(crate) fn kinds_left_out(content: &Value) -> impl Iterator<Item = &str> {
    let is_kept = |block: &Value| {
        block.is_string()
            || block["text"].is_string()
            || parts::image(block).is_some()
            || matches!(text(&block["type"]), "tool_use" | "tool_result")
    };
    parts::list(content).iter().filter(move |block| !is_kept(block)).map(|block| text(&block["type"]))
}

/// The messages of a response in Google's parts.
pub(crate) fn google(content: &Value) -> Vec<Message> {
    let mut response = Response::default();
    for part in parts::blocks(content) {
        match &part["functionCall"] {
            Value::Null if part["thought"] == true => response.add_reasoning(parts::thought(&part["text"])),
            Value::Null => response.push(parts::message(Role::Assistant, [part])),
            call => response.push(parts::call(
                parts::first_present([&call["id"], &call["name"]]),
                &call["name"],
                &call["args"],
            )),
        }
    }
    response.finish()
}

/// The tool result in one of Google's parts, if it has one. Only the output tells whether a shell command
/// failed.
pub(crate) fn google_result(part: &Value) -> Option<Message> {
    let answer = part.get("functionResponse")?;
    let response = &answer["response"];
    let output = parts::to_text(
        ["error", "output", "content"].iter().find_map(|key| response.get(key)).unwrap_or(response),
    );
    let failed = !response["error"].is_null()
        || answer["name"] == "run_shell_command" && parts::has_failed(&output, "Exit Code:");
    let result = parts::result(parts::first_present([&answer["id"], &answer["name"]]), &output, failed);
    Some(Message { images: google_images(parts::list(&answer["parts"])), ..result })
}

fn google_images(content: &[Value]) -> Vec<Image> {
    let is_picture = |data: &&Value| text(&data["mimeType"]).starts_with("image/");
    content.iter().map(|part| &part["inlineData"]).filter(is_picture).filter_map(parts::image).collect()
}

/// Gemini CLI puts what a hook said at the start of a session before the first prompt, in the same part.
fn split_hook_context(words: &str) -> (Option<&str>, &str) {
    const END: &str = "</hook_context>";
    match words.find(END).filter(|_| words.trim_start().starts_with("<hook_context>")) {
        Some(end) => (Some(&words[..end + END.len()]), words[end + END.len()..].trim_start()),
        None => (None, words),
    }
}

/// The messages of a `user` entry in Google's parts: tool results, then the prompt, then a notice with the
/// text that the agent injected.
///
/// `shown` is the prompt as the agent displayed it, or empty if that was not recorded.
pub(crate) fn google_user(content: &Value, shown: &str) -> Vec<Message> {
    const FILES: &str = "--- Content from referenced files ---";
    const INJECTED: [&str; 7] = [
        "<hook_context>",
        "<system-reminder>",
        "System: ",
        "I ran the following shell command:",
        "Here is the user's editor context",
        "Here is a summary of changes in the user's editor context",
        "Binary content provided",
    ];
    let content = parts::blocks(content);
    let mut typed = String::new();
    let mut injected = Vec::new();
    let mut is_in_files = false;
    for words in content.iter().filter_map(|part| part.as_str().or(part["text"].as_str())) {
        let (from_hook, words) = split_hook_context(words);
        injected.extend(from_hook);
        let start = words.trim_start();
        is_in_files |= start.starts_with(FILES);
        if is_in_files || INJECTED.iter().any(|mark| start.starts_with(mark)) {
            injected.push(words);
        } else if !start.starts_with("<session_context>") {
            typed.push_str(words);
        }
    }
    // The agent has expanded a command or a skill, so the expansion is injected text too.
    if !shown.is_empty() && parts::is_command(shown) && shown.trim() != typed.trim() {
        injected.insert(0, &typed);
    }
    let mut messages = Vec::from_iter(content.iter().filter_map(google_result));
    let prompt = parts::typed(if shown.is_empty() { &typed } else { shown });
    let role = if messages.is_empty() || !typed.trim().is_empty() { prompt.role } else { Role::Notice };
    messages.push(Message { role, images: google_images(content), ..prompt });
    messages.push(parts::notice(&injected.join("\n")));
    messages
}
