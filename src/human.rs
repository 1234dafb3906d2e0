//! Sizes, times and counts as people read them.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::message::{Message, Role, Usage};
use crate::store::Session;

/// `1 session`, `2 sessions`.
pub(crate) fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        number => format!("{} {noun}s", grouped(number)),
    }
}

/// `1,234,567`.
pub(crate) fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

pub(crate) fn bytes(bytes: u64) -> String {
    match bytes {
        0..1000 => format!("{bytes} B"),
        1000..999_950 => format!("{:.1} kB", bytes as f64 / 1e3),
        999_950..999_950_000 => format!("{:.1} MB", bytes as f64 / 1e6),
        _ => format!("{:.1} GB", bytes as f64 / 1e9),
    }
}

/// `1,200 tokens in (800 cached), 35 out`, if any count is known.
pub(crate) fn tokens(usage: Usage) -> Option<String> {
    let known = |count: Option<u64>| count.map_or("unknown".to_owned(), grouped);
    let cached = usage
        .cached_tokens
        .filter(|&cached| cached > 0)
        .map(|cached| format!(" ({} cached)", grouped(cached)));
    let text = format!(
        "{} tokens in{}, {} out",
        known(usage.input_tokens),
        cached.unwrap_or_default(),
        known(usage.output_tokens)
    );
    (usage != Usage::default()).then_some(text)
}

/// `just now`, `5m ago`, `3d ago`.
pub(crate) fn age(time: Timestamp) -> String {
    match Timestamp::now().as_second() - time.as_second() {
        ..60 => "just now".to_owned(),
        seconds => format!("{} ago", span(seconds)),
    }
}

/// `pinned`, `never`, `in 7d`.
pub(crate) fn expiry(session: &Session) -> String {
    match session.expires_at.map(|time| time.as_second() - Timestamp::now().as_second()) {
        None if session.pinned => "pinned".to_owned(),
        None if session.parent.is_some() => "with its parent".to_owned(),
        None => "never".to_owned(),
        Some(..=0) => "once released".to_owned(),
        Some(seconds) => format!("in {}", span(seconds)),
    }
}

/// `pinned`, `never expires`, `expires in 7d`.
pub(crate) fn expiry_phrase(session: &Session) -> String {
    match expiry(session).as_str() {
        "pinned" => "pinned".to_owned(),
        "never" => "never expires".to_owned(),
        when => format!("expires {when}"),
    }
}

/// `2026-12-25 14:03`, in the system's time zone.
pub(crate) fn local_time(time: Timestamp) -> String {
    TimeZone::system().to_datetime(time).strftime("%Y-%m-%d %H:%M").to_string()
}

/// Starts finding the system's time zone for [`local_time`], which takes about as long as opening the store.
pub(crate) fn preload_time_zone() {
    // If no thread can be had, `local_time` does the work itself.
    let _ = std::thread::Builder::new().spawn(TimeZone::system);
}

fn span(seconds: i64) -> String {
    let rounded = |unit: i64| ((seconds + unit / 2) / unit).max(1);
    match seconds {
        ..3570 => format!("{}m", rounded(60)),
        3570..84_600 => format!("{}h", rounded(3600)),
        _ => format!("{}d", rounded(86_400)),
    }
}

/// What a call does, in the fewest words: its command, path or address, or else its arguments.
pub(crate) fn call_subject(arguments: &str) -> String {
    let fields: serde_json::Value = serde_json::from_str(arguments).unwrap_or_default();
    let names = ["command", "cmd", "path", "file_path", "filePath", "url", "query", "task"];
    names.iter().find_map(|name| fields[name].as_str()).unwrap_or(arguments).to_owned()
}

/// Who speaks in a message: `you`, `assistant`, `bash`, `bash result`.
pub(crate) fn speaker(message: &Message) -> String {
    let tool = message.tool().filter(|tool| !tool.is_empty()).unwrap_or("tool");
    match message.role {
        Role::User => "you".to_owned(),
        Role::ToolCall if message.opens_exchange() => "you ran".to_owned(),
        Role::ToolCall => tool.to_owned(),
        Role::ToolResult => format!("{tool} result"),
        Role::ToolError => format!("{tool} failed"),
        Role::AssistantAborted => "assistant (cut off)".to_owned(),
        Role::Assistant | Role::Compaction | Role::Notice => message.role.to_string(),
    }
}

/// An error followed by each of its causes.
pub(crate) fn causes(error: &dyn std::error::Error) -> String {
    std::iter::successors(Some(error), |error| error.source())
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(": ")
}

/// A call's arguments as a person reads them: each on its own line, with strings as they are.
pub(crate) fn spelled_out(arguments: &str) -> String {
    let Ok(serde_json::Value::Object(fields)) = serde_json::from_str(arguments) else {
        return arguments.to_owned();
    };
    let line = |(name, value): (&String, &serde_json::Value)| match value.as_str() {
        Some(text) if fields.len() == 1 && matches!(name.as_str(), "command" | "cmd") => text.to_owned(),
        Some(text) => format!("{name}:{}{text}", if text.contains('\n') { "\n" } else { " " }),
        None => format!("{name}: {value}"),
    };
    fields.iter().map(line).collect::<Vec<_>>().join("\n")
}
