//! The small things that every format has, read leniently: what is absent or misshapen reads as nothing.

use std::io::Read;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde_json::Value;

use super::lines::MAX_LINE_BYTES;
use crate::model::id::SessionId;
use crate::model::message::{Call, Image, Message, Reasoning, Role};
use crate::model::usage::Usage;

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A time in RFC 3339, Unix milliseconds as a number, or Unix seconds as a string.
pub(super) fn time(value: &Value) -> Option<Timestamp> {
    match value {
        Value::String(text) => text.parse().ok().or_else(|| Timestamp::from_second(text.parse().ok()?).ok()),
        number => Timestamp::from_millisecond(number.as_f64()? as i64).ok(),
    }
}

/// A time in Unix seconds, whole or not.
pub(super) fn seconds(value: &Value) -> Option<Timestamp> {
    Timestamp::from_millisecond((value.as_f64()? * 1000.0).round() as i64).ok()
}

/// A time in UTC that may not say so.
pub(super) fn utc(value: &Value) -> Option<Timestamp> {
    let civil = || jiff::tz::Offset::UTC.to_timestamp(text(value).parse().ok()?).ok();
    time(value).or_else(civil)
}

pub(super) fn modified_at(path: &Path) -> Option<Timestamp> {
    path.metadata().ok()?.modified().ok()?.try_into().ok()
}

/// The first of `values` that is not null or an empty string.
pub(super) fn first<const N: usize>(values: [&Value; N]) -> &Value {
    values.into_iter().find(|value| !value.is_null() && *value != "").unwrap_or(&Value::Null)
}

/// The JSON in a string. Anything else is taken as it is.
pub(super) fn parsed(value: &Value) -> Value {
    value
        .as_str()
        .map_or_else(|| value.clone(), |json| crate::sys::json::parse(json.as_bytes()).unwrap_or_default())
}

/// A string as it is, and other values as JSON.
pub(super) fn spelled(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// The place in `value` that a path of keys and indices leads to. Only its last step may be new.
pub(super) fn place_in<'a>(value: &'a mut Value, path: &[Value]) -> Option<&'a mut Value> {
    // No parser would have taken a deeper value, and dropping one could overflow the stack.
    const MAX_DEPTH: usize = 128;
    path.get(MAX_DEPTH).is_none().then_some(())?;
    path.iter().try_fold(value, |value, step| match (value, step) {
        (Value::Object(fields), Value::String(key)) => Some(fields.entry(key).or_insert(Value::Null)),
        (Value::Array(elements), index) => {
            let index = usize::try_from(index.as_u64()?).ok()?;
            elements.extend((index == elements.len()).then_some(Value::Null));
            elements.get_mut(index)
        }
        _ => None,
    })
}

/// A name that a source may have left empty.
pub(super) fn name(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}

/// The UUID that a file's name ends in, extensions aside.
pub(super) fn last_uuid(path: &Path) -> Option<SessionId> {
    let stem = super::walk::name_of(path).split('.').next()?;
    stem.get(stem.len().checked_sub(36)?..)?.parse().ok()
}

/// A count, also if it is written as `9001.0` or in quotes.
pub(super) fn tokens(value: &Value) -> Option<u64> {
    let spelled = || value.as_f64().or_else(|| value.as_str()?.parse().ok()).filter(|count| *count >= 0.0);
    value.as_u64().or_else(|| Some(spelled()? as u64))
}

/// Usage from a format whose input count leaves out the cache.
pub(super) fn usage(input_read_written_output: [&Value; 4]) -> Usage {
    Usage::from_parts(input_read_written_output.map(tokens))
}

/// The same, from one that passes on its provider's count either way. Only a count that is too small tells.
pub(super) fn usage_either_way(counts @ [input, read, written, _]: [&Value; 4]) -> Usage {
    let apart = usage(counts);
    let cached = [read, written].into_iter().filter_map(tokens).fold(0, u64::saturating_add);
    Usage { input_tokens: tokens(input).filter(|&input| input >= cached).or(apart.input_tokens), ..apart }
}

/// A block of reasoning, unless it has nothing in it.
pub(super) fn reasoning(words: &str, signature: &Value, encrypted: &Value) -> Option<Reasoning> {
    let words = if words.trim().is_empty() { "" } else { words };
    let block = Reasoning {
        signature: name(text(signature)),
        encrypted: name(text(encrypted)),
        ..Reasoning::new(words)
    };
    (block != Reasoning::new("")).then_some(block)
}

/// A block of reasoning that has no signature.
pub(super) fn thought(words: &Value) -> Option<Reasoning> {
    reasoning(text(words), &Value::Null, &Value::Null)
}

pub(super) fn is_readable(reasoning: &[Reasoning]) -> bool {
    reasoning.iter().any(|block| !block.text.is_empty())
}

pub(super) fn call(id: &Value, tool: &Value, arguments: &Value) -> Message {
    let arguments = match arguments {
        Value::String(text) => text.clone(),
        Value::Null => "{}".to_owned(),
        other => other.to_string(),
    };
    Message::tool_call(Call::new(text(id), text(tool)), arguments)
}

/// Makes `message` the result of the call with that id. The draft fills in the tool's name.
pub(super) fn into_result(message: Message, id: &Value, failed: bool) -> Message {
    Message {
        role: if failed { Role::ToolError } else { Role::ToolResult },
        call: Some(Call::new(text(id), "")),
        ..message
    }
}

/// A message from a string, or from a list of text and image blocks.
pub(super) fn message<'a>(role: Role, blocks: impl IntoIterator<Item = &'a Value>) -> Message {
    let (mut texts, mut images) = (Vec::new(), Vec::new());
    for block in blocks {
        texts.extend(block.as_str().or(block["text"].as_str()).or(block["Text"].as_str()));
        images.extend(image(block));
    }
    Message { images, ..Message::new(role, texts.join("\n")) }
}

/// The blocks of content that is either a list of them, or one.
pub(super) fn blocks(content: &Value) -> &[Value] {
    content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice)
}

pub(super) fn image(block: &Value) -> Option<Image> {
    let in_url = |url: &Value| {
        url.as_str()?.strip_prefix("data:")?.split_once(";base64,").map(|(kind, data)| decode(kind, data))?
    };
    let in_fields = |holder: &Value| {
        let media_type =
            ["media_type", "mimeType", "mime_type", "mime"].iter().find_map(|key| holder[key].as_str())?;
        decode(media_type, holder["data"].as_str()?)
    };
    ([&block["source"], &block["Image"], block].into_iter().find_map(in_fields))
        .or_else(|| [&block["image_url"], &block["url"], &block["uri"]].into_iter().find_map(in_url))
}

pub(super) fn decode(media_type: &str, base64: &str) -> Option<Image> {
    Some(Image::new(media_type, BASE64_STANDARD.decode(base64).ok()?))
}

/// Whether it has no text, call, image or reasoning.
pub(super) fn is_blank(message: &Message) -> bool {
    message.content.inline().is_some_and(|bytes| bytes.trim_ascii().is_empty())
        && message.call.is_none()
        && message.images.is_empty()
        && message.reasoning.is_empty()
}

pub(super) fn text_of(message: &Message) -> &str {
    str::from_utf8(message.content.inline().unwrap_or_default()).unwrap_or_default()
}

/// What is between `<tag …>` and the last `</tag>`, as the text within may have such tags too.
pub(super) fn wrapped<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let (attributes, rest) = text.split_once(&format!("<{tag}"))?.1.split_once('>')?;
    let within = rest.rsplit_once(&format!("</{tag}>"))?.0;
    (attributes.is_empty() || attributes.starts_with(' ')).then_some(within.trim())
}

/// The text between `<tag>` and `</tag>`.
pub(super) fn tagged<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    Some(text.split_once(&format!("<{tag}>"))?.1.split_once(&format!("</{tag}>"))?.0)
}

/// The name of the tag that `text` opens with, as in `<name>` or `<name key="value">`.
pub(super) fn opening_tag(text: &str) -> Option<&str> {
    let rest = text.trim_start().strip_prefix('<')?;
    let end = rest.find(|char: char| !char.is_ascii_alphanumeric() && !matches!(char, '-' | '_'))?;
    rest[end..].starts_with(['>', ' ', '\n']).then(|| &rest[..end])
}

/// Whether one of the space-separated `patterns` is `name`. Each may start or end with `*`.
pub(super) fn is_among(name: &str, patterns: &str) -> bool {
    patterns.split_ascii_whitespace().any(|pattern| {
        match (pattern.strip_prefix('*'), pattern.strip_suffix('*')) {
            (Some(end), _) => name.ends_with(end),
            (_, Some(start)) => name.starts_with(start),
            _ => name == pattern,
        }
    })
}

pub(super) fn notice(text: &str) -> Message {
    Message::new(Role::Notice, text.trim())
}

/// What a person typed. A slash command is for the agent and not for its model, and so is a notice.
pub(super) fn typed(text: &str) -> Message {
    Message::new(if is_command(text) { Role::Notice } else { Role::User }, text.trim())
}

pub(super) fn is_command(text: &str) -> bool {
    let name = text.split_whitespace().next().and_then(|word| word.strip_prefix('/')).unwrap_or_default();
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_:".contains(&byte))
}

/// The result of the call with that id.
pub(super) fn result(id: &Value, output: &str, failed: bool) -> Message {
    into_result(Message::new(Role::ToolResult, output), id, failed)
}

/// Whether a command's output has a line like `Exit code 3`, given what comes before the number.
pub(super) fn has_failed(output: &str, label: &str) -> bool {
    let status = output.lines().rev().find_map(|line| line.strip_prefix(label)?.trim().parse::<i32>().ok());
    status.is_some_and(|status| status != 0)
}

/// A file that came with a prompt, as a notice. It is blank if the file has no text.
pub(super) fn file(name: &Value, contents: &Value) -> Message {
    let words = contents.as_str().map(|contents| format!("Contents of {}:\n{contents}", text(name)));
    Message::new(Role::Notice, words.unwrap_or_default())
}

/// Why a request failed, as a notice. It is blank if `error` says nothing.
pub(super) fn failure(error: &Value) -> Message {
    let words = [error, &error["message"], &error["data"]["message"], &error["name"], &error["type"]];
    let words = words.into_iter().find_map(|words| words.as_str().filter(|words| !words.is_empty()));
    Message::new(Role::Notice, words.map(|words| format!("The request failed: {words}")).unwrap_or_default())
}

/// A sidecar's bytes, if it is a regular file, not a symlink, within the limit on a line.
pub(super) fn sidecar(path: &Path) -> Option<Vec<u8>> {
    let is_linked = |path: &Path| path.is_symlink();
    let size = path
        .symlink_metadata()
        .ok()
        .filter(|file| file.is_file() && !path.parent().is_some_and(is_linked))?
        .len();
    let mut bytes = Vec::new();
    (size <= MAX_LINE_BYTES)
        .then(|| std::fs::File::open(path).ok()?.take(size).read_to_end(&mut bytes).ok())??;
    Some(bytes)
}

/// The whole of an output that a transcript only names. Only its file name is trusted.
pub(super) fn spilled_output(folder: &Path, named: &str) -> Option<Vec<u8>> {
    sidecar(&folder.join(Path::new(named).file_name()?))
}

/// A model's response that comes whole. Each message takes the reasoning just before it.
#[derive(Default)]
pub(super) struct Response {
    messages: Vec<Message>,
    reasoning: Vec<Reasoning>,
}

impl Response {
    pub(super) fn think(&mut self, reasoning: Option<Reasoning>) {
        self.reasoning.extend(reasoning);
    }

    pub(super) fn say(&mut self, message: Message) {
        if message.call.is_some() || !text_of(&message).trim().is_empty() {
            self.messages.push(Message { reasoning: std::mem::take(&mut self.reasoning), ..message });
        }
    }

    pub(super) fn finish(mut self) -> Vec<Message> {
        if is_readable(&self.reasoning) {
            self.messages
                .push(Message { reasoning: self.reasoning, ..Message::new(Role::AssistantAborted, "") });
        }
        self.messages
    }
}
