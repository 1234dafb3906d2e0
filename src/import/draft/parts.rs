//! Helpers that turn JSON values into texts, times, counts and messages.
//!
//! They are lenient: a value that is missing or of the wrong type reads as empty or `None`, never as an
//! error.

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde_json::Value;

use crate::model::message::{Call, Image, Message, Reasoning, Role};
use crate::model::usage::Usage;

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A time in RFC 3339, Unix milliseconds as a number, or Unix seconds as a string.
pub(crate) fn time(value: &Value) -> Option<Timestamp> {
    match value {
        Value::String(text) => text.parse().ok().or_else(|| Timestamp::from_second(text.parse().ok()?).ok()),
        number => Timestamp::from_millisecond(number.as_f64()? as i64).ok(),
    }
}

/// A time in Unix seconds, whole or not.
pub(crate) fn seconds(value: &Value) -> Option<Timestamp> {
    Timestamp::from_millisecond((value.as_f64()? * 1000.0).round() as i64).ok()
}

/// Like [`time`], but also accepts a date and time with no offset, and takes it as UTC.
pub(crate) fn time_or_utc(value: &Value) -> Option<Timestamp> {
    let civil = || jiff::tz::Offset::UTC.to_timestamp(text(value).parse().ok()?).ok();
    time(value).or_else(civil)
}

/// Like [`time_or_utc`], but a date and time with no offset is taken to be in the system's time zone.
pub(crate) fn time_or_local(value: &Value) -> Option<Timestamp> {
    let civil = || jiff::tz::TimeZone::system().to_timestamp(text(value).parse().ok()?).ok();
    time(value).or_else(civil)
}

/// The first of `values` that is not null or an empty string.
pub(crate) fn first_present<const N: usize>(values: [&Value; N]) -> &Value {
    values.into_iter().find(|value| !value.is_null() && *value != "").unwrap_or(&Value::Null)
}

/// Parses the JSON in a string, or gives null if it is malformed. A value that is not a string is returned
/// unchanged.
pub(crate) fn parsed(value: &Value) -> Value {
    value
        .as_str()
        .map_or_else(|| value.clone(), |json| crate::sys::json::parse(json.as_bytes()).unwrap_or_default())
}

/// A value as text: a string unchanged, null as nothing, and anything else as JSON.
pub(crate) fn to_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// The place in `value` that a path of keys and indices leads to. If only the last step is missing, that
/// place is created as null. An array can only grow by one element.
pub(crate) fn place_in<'a>(value: &'a mut Value, path: &[Value]) -> Option<&'a mut Value> {
    // No parser would have taken a deeper value, and dropping one could overflow the stack.
    const MAX_DEPTH: usize = 128;
    if path.len() > MAX_DEPTH {
        return None;
    }
    path.iter().try_fold(value, |value, step| match (value, step) {
        (Value::Object(fields), Value::String(key)) => Some(fields.entry(key).or_insert(Value::Null)),
        (Value::Array(elements), index) => {
            let index = usize::try_from(index.as_u64()?).ok()?;
            if index == elements.len() {
                elements.push(Value::Null);
            }
            elements.get_mut(index)
        }
        _ => None,
    })
}

/// `text` as an owned name, or `None` if it is empty.
pub(crate) fn non_empty(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}

/// A count of tokens. It may also be written as `9001.0` or in quotes.
pub(crate) fn tokens(value: &Value) -> Option<u64> {
    let spelled = || value.as_f64().or_else(|| value.as_str()?.parse().ok()).filter(|count| *count >= 0.0);
    value.as_u64().or_else(|| Some(spelled()? as u64))
}

/// Usage from a format whose input count excludes cached tokens.
///
/// The counts are input, cache read, cache write and output, in that order.
pub(crate) fn usage(counts: [&Value; 4]) -> Usage {
    Usage::from_parts(counts.map(tokens))
}

/// Like [`usage`], for a format whose input count may or may not include cached tokens, depending on the
/// provider.
///
/// The input count is taken to include them, unless it is smaller than they are.
pub(crate) fn usage_either_way(counts @ [input, read, written, _]: [&Value; 4]) -> Usage {
    let mut usage = usage(counts);
    let cached = [read, written].into_iter().filter_map(tokens).fold(0, u64::saturating_add);
    if let Some(input) = tokens(input)
        && input >= cached
    {
        usage.input_tokens = Some(input);
    }
    usage
}

/// A block of reasoning, unless it has nothing in it.
pub(crate) fn reasoning(words: &str, signature: &Value, encrypted: &Value) -> Option<Reasoning> {
    let words = if words.trim().is_empty() { "" } else { words };
    let block = Reasoning {
        signature: non_empty(text(signature)),
        encrypted: non_empty(text(encrypted)),
        ..Reasoning::new(words)
    };
    (block != Reasoning::new("")).then_some(block)
}

/// A block of reasoning that has no signature.
pub(crate) fn thought(words: &Value) -> Option<Reasoning> {
    reasoning(text(words), &Value::Null, &Value::Null)
}

pub(crate) fn is_readable(reasoning: &[Reasoning]) -> bool {
    reasoning.iter().any(|block| !block.text.is_empty())
}

pub(crate) fn call(id: &Value, tool: &Value, arguments: &Value) -> Message {
    let arguments = match arguments {
        Value::String(text) => text.clone(),
        Value::Null => "{}".to_owned(),
        other => other.to_string(),
    };
    Message::tool_call(Call::new(text(id), text(tool)), arguments)
}

/// Makes `message` the result of the call with that id. The draft fills in the tool's name.
pub(crate) fn into_result(message: Message, id: &Value, failed: bool) -> Message {
    Message {
        role: if failed { Role::ToolError } else { Role::ToolResult },
        call: Some(Call::new(text(id), "")),
        ..message
    }
}

/// A message from a string, or from a list of text and image blocks.
pub(crate) fn message<'a>(role: Role, blocks: impl IntoIterator<Item = &'a Value>) -> Message {
    let mut texts = Vec::new();
    let mut images = Vec::new();
    for block in blocks {
        texts.extend(block.as_str().or(block["text"].as_str()).or(block["Text"].as_str()));
        images.extend(image(block));
    }
    Message { images, ..Message::new(role, texts.join("\n")) }
}

/// The blocks of `content`, which is either a list of blocks or a single block.
pub(crate) fn blocks(content: &Value) -> &[Value] {
    content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice)
}

/// The picture in a block, from base64 fields or from a `data:` URL.
pub(crate) fn image(block: &Value) -> Option<Image> {
    let in_url = |url: &Value| {
        let (media_type, data) = url.as_str()?.strip_prefix("data:")?.split_once(";base64,")?;
        image_from_base64(media_type, data)
    };
    let in_fields = |holder: &Value| {
        let media_type =
            ["media_type", "mimeType", "mime_type", "mime"].iter().find_map(|key| holder[key].as_str())?;
        image_from_base64(media_type, holder["data"].as_str()?)
    };
    let holders = [&block["source"], &block["Image"], block];
    let urls = [
        &block["image_url"],
        &block["image_url"]["url"],
        &block["imageUrl"]["url"],
        &block["url"],
        &block["uri"],
    ];
    holders.into_iter().find_map(in_fields).or_else(|| urls.into_iter().find_map(in_url))
}

pub(crate) fn image_from_base64(media_type: &str, base64: &str) -> Option<Image> {
    Some(Image::new(media_type, BASE64_STANDARD.decode(base64).ok()?))
}

/// Whether `message` has no text, call, image or reasoning.
pub(crate) fn is_blank(message: &Message) -> bool {
    message.content.inline().is_some_and(|bytes| bytes.trim_ascii().is_empty())
        && message.call.is_none()
        && message.images.is_empty()
        && message.reasoning.is_empty()
}

pub(crate) fn text_of(message: &Message) -> &str {
    str::from_utf8(message.content.inline().unwrap_or_default()).unwrap_or_default()
}

/// The trimmed text between `<tag …>` and the last `</tag>`. The last is used because the text may contain
/// such tags too.
pub(crate) fn outermost_tag_text<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let opening = format!("<{tag}");
    let mut after_name = text.match_indices(&opening).map(|(at, _)| &text[at + opening.len()..]);
    // Another tag's name may start with this one, as `task_progress` starts with `task`.
    let (_attributes, rest) = after_name.find(|rest| rest.starts_with(['>', ' ']))?.split_once('>')?;
    Some(rest.rsplit_once(&format!("</{tag}>"))?.0.trim())
}

/// The text between `<tag>` and the first `</tag>` after it.
pub(crate) fn first_tag_text<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    Some(text.split_once(&format!("<{tag}>"))?.1.split_once(&format!("</{tag}>"))?.0)
}

/// The name of the tag that `text` opens with, as in `<name>` or `<name key="value">`.
pub(crate) fn opening_tag(text: &str) -> Option<&str> {
    let rest = text.trim_start().strip_prefix('<')?;
    let end = rest.find(|char: char| !char.is_ascii_alphanumeric() && !matches!(char, '-' | '_'))?;
    rest[end..].starts_with(['>', ' ', '\n']).then(|| &rest[..end])
}

pub(crate) fn notice(text: &str) -> Message {
    Message::new(Role::Notice, text.trim())
}

/// The message for text that a person typed. It is a prompt, except that a slash command is a notice, because
/// it is meant for the agent and not for the model.
pub(crate) fn typed(text: &str) -> Message {
    Message::new(if is_command(text) { Role::Notice } else { Role::User }, text.trim())
}

/// Whether `text` starts with a slash command, such as `/compact`, and not with a path.
pub(crate) fn is_command(text: &str) -> bool {
    let name = text.split_whitespace().next().and_then(|word| word.strip_prefix('/')).unwrap_or_default();
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_:".contains(&byte))
}

/// The result of the call with that id.
pub(crate) fn result(id: &Value, output: &str, failed: bool) -> Message {
    into_result(Message::new(Role::ToolResult, output), id, failed)
}

/// `message` as an error, if it is a result and its call has `failed`.
pub(crate) fn mark_failed(message: Message, failed: bool) -> Message {
    if failed && message.role.is_result() { Message { role: Role::ToolError, ..message } } else { message }
}

/// `result` with a note of the exit status that its agent recorded beside it, unless that is 0.
pub(crate) fn with_exit_status(result: Message, status: Option<i64>) -> Message {
    let note = status.filter(|&status| status != 0).map(|status| format!("exit status {status}"));
    Message { note: note.or(result.note), ..result }
}

/// What a command printed, and then its exit code unless that is 0.
pub(crate) fn command_output(streams: &[&Value], exit_code: Option<i64>) -> String {
    let status = exit_code.filter(|&code| code != 0).map(|code| format!("Exit code: {code}"));
    let printed =
        streams.iter().map(|stream| text(stream).trim_end_matches('\n')).filter(|text| !text.is_empty());
    Vec::from_iter(printed.chain(status.as_deref())).join("\n")
}

/// Whether a command's output reports a status other than 0. The last line that is `label` and a number
/// counts, as in `Exit code 3`.
pub(crate) fn has_failed(output: &str, label: &str) -> bool {
    let status = output.lines().rev().find_map(|line| line.strip_prefix(label)?.trim().parse::<i32>().ok());
    status.is_some_and(|status| status != 0)
}

/// A file that came with a prompt, as a notice. It is blank if the file has no text.
pub(crate) fn file_notice(name: &Value, contents: &Value) -> Message {
    let words = contents.as_str().map(|contents| format!("Contents of {}:\n{contents}", text(name)));
    Message::new(Role::Notice, words.unwrap_or_default())
}

/// Why a request failed, as a notice. It is blank if `error` says nothing.
pub(crate) fn failure_notice(error: &Value) -> Message {
    let words = [error, &error["message"], &error["data"]["message"], &error["name"], &error["type"]];
    let words = words.into_iter().find_map(|words| words.as_str().filter(|words| !words.is_empty()));
    Message::new(Role::Notice, words.map(|words| format!("The request failed: {words}")).unwrap_or_default())
}

/// Collects the messages of one model response. Each message gets the reasoning that came just before it.
#[derive(Default)]
pub(crate) struct Response {
    messages: Vec<Message>,
    reasoning: Vec<Reasoning>,
}

impl Response {
    pub(crate) fn add_reasoning(&mut self, reasoning: Option<Reasoning>) {
        self.reasoning.extend(reasoning);
    }

    pub(crate) fn push(&mut self, message: Message) {
        if message.call.is_some() || !message.images.is_empty() || !text_of(&message).trim().is_empty() {
            self.messages.push(Message { reasoning: std::mem::take(&mut self.reasoning), ..message });
        }
    }

    /// The messages. Readable reasoning that no message has followed becomes an aborted answer.
    pub(crate) fn finish(mut self) -> Vec<Message> {
        if is_readable(&self.reasoning) {
            self.messages
                .push(Message { reasoning: self.reasoning, ..Message::new(Role::AssistantAborted, "") });
        }
        self.messages
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_answer_that_is_only_a_picture_is_kept() {
        let picture = Message { images: vec![Image::new("image/png", "hi")], ..Message::assistant("") };
        let mut response = Response::default();
        response.push(picture.clone());
        assert_eq!(response.finish(), [picture]);
    }

    #[test]
    fn a_time_is_read_in_each_notation() {
        let expected = Timestamp::from_second(1_700_000_000).ok();
        for value in [json!("2023-11-14T23:13:20+01:00"), json!(1_700_000_000_000_i64), json!("1700000000")] {
            assert_eq!(time(&value), expected, "{value}");
        }
        assert_eq!(time_or_utc(&json!("2023-11-14 22:13:20")), expected);
        assert_eq!(seconds(&json!(1.5)), Timestamp::from_millisecond(1500).ok());
        for value in [json!(null), json!("soon"), json!("2023-11-14 22:13:20"), json!(1e30)] {
            assert_eq!(time(&value), None, "{value}");
        }
    }

    #[test]
    fn a_token_count_may_be_a_float_or_a_string_but_not_negative() {
        for (value, count) in [
            (json!(u64::MAX), Some(u64::MAX)),
            (json!(9001.0), Some(9001)),
            (json!("12"), Some(12)),
            (json!(-1), None),
            (json!("many"), None),
            (json!(null), None),
        ] {
            assert_eq!(tokens(&value), count, "{value}");
        }
    }

    #[test]
    fn cached_tokens_are_added_to_an_input_count_that_cannot_include_them() {
        for (input, always_added, added_if_too_small) in [(100, 150, 100), (50, 100, 50), (49, 99, 99)] {
            let counts = [&json!(input), &json!(30), &json!(20), &json!(5)];
            assert_eq!(usage(counts).input_tokens, Some(always_added));
            assert_eq!(usage_either_way(counts).input_tokens, Some(added_if_too_small));
        }
    }

    #[test]
    fn a_path_may_add_only_its_last_step() {
        for (path, after) in [
            (json!(["a", 0]), Some(json!({ "a": [9] }))),
            (json!(["a", 1]), Some(json!({ "a": [1, 9] }))),
            (json!(["b"]), Some(json!({ "a": [1], "b": 9 }))),
            (json!(["a", 2]), None),
            (json!(["b", "c"]), None),
        ] {
            let mut value = json!({ "a": [1] });
            match place_in(&mut value, list(&path)) {
                Some(place) => *place = json!(9),
                None => value = Value::Null,
            }
            assert_eq!(value, after.unwrap_or_default(), "{path}");
        }
    }

    #[test]
    fn a_message_joins_its_texts_and_takes_pictures_in_any_shape() {
        let content = json!([
            "a",
            { "text": "b" },
            { "source": { "media_type": "image/png", "data": "aGk=" } },
            { "image_url": "data:image/gif;base64,aGk=" },
            { "url": "https://example.com/a.png" },
            { "mimeType": "image/png", "data": "not base64" },
        ]);
        let images = vec![Image::new("image/png", "hi"), Image::new("image/gif", "hi")];
        assert_eq!(message(Role::User, blocks(&content)), Message { images, ..Message::user("a\nb") });
    }

    #[test]
    fn wrapped_text_runs_to_the_last_closing_tag() {
        for (text, within) in [
            ("x <task> a </task> y", Some("a")),
            ("<task id=\"1\">a</task>b</task>", Some("a</task>b")),
            ("<task_progress>a</task>", None),
            ("<task_progress>a</task_progress><task>b</task>", Some("b")),
            ("<task>a", None),
        ] {
            assert_eq!(outermost_tag_text(text, "task"), within, "{text}");
        }
        assert_eq!(first_tag_text("<task>a</task>b</task>", "task"), Some("a"));
    }

    #[test]
    fn only_a_tag_at_the_start_is_an_opening_tag() {
        for (text, tag) in [
            ("\n<a-b_1>", Some("a-b_1")),
            ("<a k=\"v\">", Some("a")),
            ("x <a>", None),
            ("<a", None),
            ("<a@b>", None),
        ] {
            assert_eq!(opening_tag(text), tag, "{text}");
        }
    }

    #[test]
    fn a_slash_command_is_a_notice_but_a_path_is_a_prompt() {
        for (text, role) in [
            (" /compact ", Role::Notice),
            ("/skill:fix-it now", Role::Notice),
            ("/etc/hosts is wrong", Role::User),
            ("/ or not", Role::User),
        ] {
            assert_eq!(typed(text), Message::new(role, text.trim()));
        }
    }

    #[test]
    fn the_last_exit_code_in_an_output_decides() {
        for (output, failed) in [
            ("Exit code 3", true),
            ("Exit code 3\nExit code 0\n", false),
            ("Exit code -1\nExit code unknown", true),
            ("see Exit code 3", false),
        ] {
            assert_eq!(has_failed(output, "Exit code"), failed, "{output}");
        }
    }

    #[test]
    fn reasoning_goes_with_the_next_message_or_becomes_an_aborted_answer() {
        let mut response = Response::default();
        response.add_reasoning(thought(&json!("first")));
        response.push(Message::assistant(" \n"));
        response.push(Message::assistant("answer"));
        response.add_reasoning(thought(&json!(" ")));
        response.add_reasoning(thought(&json!("second")));
        let after = |words: &str, message| Message { reasoning: vec![Reasoning::new(words)], ..message };
        assert_eq!(
            response.finish(),
            [
                after("first", Message::assistant("answer")),
                after("second", Message::new(Role::AssistantAborted, ""))
            ]
        );
    }
}
