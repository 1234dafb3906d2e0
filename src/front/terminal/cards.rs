//! Showing a reply of the `sessions` tool, as one line or in full.

use serde_json::Value;

use crate::model::message::{Message, Role};
use crate::store::{SESSIONS_TOOL, Store};
use crate::sys::{human, text};

const MAX_REPLY_BYTES: u64 = 1 << 20;
const SHORT_ID_CHARS: usize = 8;

/// The reply to a search, read or recall that succeeded.
pub(crate) struct Card(Value);

impl Card {
    pub(crate) fn of(store: &Store, result: &Message) -> Option<Self> {
        let is_reply = result.role == Role::ToolResult
            && result.tool() == Some(SESSIONS_TOOL)
            && result.content.len() <= MAX_REPLY_BYTES;
        if !is_reply {
            return None;
        }
        let bytes = store.bytes(&result.content).ok()?;
        let reply: Value = serde_json::from_slice(&bytes).ok()?;
        (reply["sessions"].is_array() || reply["text"].is_string()).then_some(Self(reply))
    }

    pub(crate) fn line(&self) -> String {
        let reply = &self.0;
        match reply["total_sessions"].as_u64() {
            Some(total) => {
                let total = human::count(total, "session");
                let scope = str_of(&reply["scope"]);
                format!("search {}: {total}, scope {scope}", reply["query"])
            }
            None => format!("read {}", range(reply)),
        }
    }

    /// Everything that was retrieved, with the anchors and offsets that lead to more.
    pub(crate) fn details(&self) -> String {
        let reply = &self.0;
        let mut lines = vec![self.line()];
        for found in list(&reply["sessions"]) {
            let mark = if found["match"] == "some" { "  (partial match)" } else { "" };
            lines.push(format!(
                "  {}  {}{mark}",
                text::split_chars(str_of(&found["session"]), SHORT_ID_CHARS).0,
                text::one_line(str_of(&found["title"]), 80)
            ));
            for excerpt in list(&found["excerpts"]) {
                lines.push(format!("    {} {}", str_of(&excerpt["anchor"]), range(excerpt)));
                lines.push(format!("      {}", text::one_line(str_of(&excerpt["text"]), usize::MAX)));
            }
            if let Some(omitted @ 1..) = found["omitted_matches"].as_u64() {
                lines.push(format!("    and {}", human::count(omitted, "more item")));
            }
        }
        if let Some(anchor) = reply["anchor"].as_str() {
            lines.push(format!("  {} {anchor}", str_of(&reply["session"])));
        }
        lines.extend(str_of(&reply["text"]).lines().map(|line| format!("    {line}")));
        lines.push(match (reply["next_offset"].as_u64(), reply["next_start"].as_u64()) {
            (Some(offset), _) => format!("  more sessions from offset {offset}"),
            (_, Some(start)) => format!("  more text from character {start}"),
            _ => "  there is no more".to_owned(),
        });
        lines.join("\n")
    }
}

fn str_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn range(passage: &Value) -> String {
    let start = passage["start"].as_u64().unwrap_or(0);
    let end = start.saturating_add(str_of(&passage["text"]).chars().count() as u64);
    let total = passage["total_chars"].as_u64().unwrap_or(end);
    format!("{}, characters {start} to {end} of {total}", str_of(&passage["role"]))
}
