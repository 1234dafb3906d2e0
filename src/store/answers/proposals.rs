//! Text that an agent was the first to come up with, in an answer, a plan or a change to some other file.

use jiff::Timestamp;
use serde_json::Value;

use super::changes::{ItemPlace, Lineages, Within};
use crate::model::edit::{self, Mark};
use crate::model::error::Result;
use crate::model::message::{Message, Role};
use crate::model::time::Millis;
use crate::store::Store;
use crate::store::db::queries::Queries;
use crate::store::read::records::RecordReader;

/// How many of the items that have a text's words are read to see whether they have the text.
const ITEMS_TRIED: usize = 12;
const MAX_ITEM_BYTES: u64 = 1 << 20;

pub(crate) struct Proposal {
    pub(crate) place: ItemPlace,
    pub(crate) created_at: Timestamp,
    /// All that the item says, with no secret masked.
    pub(crate) text: String,
}

impl Store {
    /// The first item up to a time that has all of `lines`, if an agent wrote it. If a prompt or a tool's output had them
    /// first, an agent could only quote them.
    pub(crate) fn proposal_of(
        &self,
        lines: &[&str],
        within: Within,
        until: Timestamp,
    ) -> Result<Option<Proposal>> {
        let sql = "SELECT id, role, created_at, record FROM items WHERE id = ?";
        let mut reader = RecordReader::default();
        self.view(|view| {
            for row in view.earliest_with(lines, until.into(), ITEMS_TRIED)? {
                let item =
                    view.first(sql, [row], |row| Ok((reader.message(view, row)?, row.get::<_, Millis>(2)?)))?;
                let Some((Some(message), created_at)) = item else { continue };
                let is_agents = message.role.is_from_model() && !message.is_prompt();
                if message.content.len() > MAX_ITEM_BYTES {
                    return Ok(None);
                }
                let text = words_of(&message, &self.exact_bytes(&message.content).unwrap_or_default());
                if lines.iter().all(|line| text.contains(line)) {
                    let place = Lineages::new(view, within).of(row)?.map(|lineage| lineage.place_of(row));
                    return Ok(place.filter(|_| is_agents).map(|place| Proposal {
                        place,
                        created_at: created_at.into(),
                        text,
                    }));
                }
            }
            Ok(None)
        })
    }
}

/// A message's text. Of an edit it is the added lines, and of another call the strings among its arguments.
fn words_of(message: &Message, content: &[u8]) -> String {
    let mut text = String::new();
    let edits = if message.role == Role::ToolCall { edit::in_message(message, content) } else { Vec::new() };
    for (mark, line) in edits.iter().flat_map(|edit| &edit.hunks).flat_map(|hunk| hunk.lines()) {
        text.extend([if mark == Mark::Added { line } else { "" }, "\n"]);
    }
    if edits.is_empty() {
        match serde_json::from_slice(content) {
            Ok(value) if message.call.is_some() => add_strings(&value, &mut text),
            _ => text += &String::from_utf8_lossy(content),
        }
    }
    text
}

fn add_strings(value: &Value, text: &mut String) {
    match value {
        Value::String(string) => text.extend([string, "\n"]),
        Value::Array(values) => values.iter().for_each(|value| add_strings(value, text)),
        Value::Object(fields) => fields.values().for_each(|value| add_strings(value, text)),
        _ => {}
    }
}
